//! The networks. Only this module names the tensor library.
//!
//! Its CPU backend is quick on contiguous tensors, but steps through a broadcast or permuted one of
//! three dimensions ten times as slowly. So values are rearranged by [`gather`], in two.

mod attention;
mod classifier;
mod embedding;
mod layers;
mod regressor;
mod weights;

pub(super) use classifier::TaughtClassifier;
pub(super) use regressor::{Gaussians, InformedRegressor};
pub(super) use weights::{Entry, Weights};

use super::architecture::{Architecture, HEADS};
use super::design::Design;
use super::set::Episode;
use crate::Result;
use crate::linalg::{memory, parallel};
use burn_autodiff::Autodiff;
use burn_flex::Flex;
use burn_tensor::backend::Backend;
use burn_tensor::{Tensor, TensorData};
use classifier::Classifier;
use rand::rngs::StdRng;
use regressor::Regressor;
use weights::Supply;

enum Network<B: Backend> {
    Regressor(Box<Regressor<B>>),
    Classifier(Box<Classifier<B>>),
}

impl<B: Backend> Network<B> {
    fn new(design: &Design, supply: &mut Supply<'_, B>) -> Self {
        if design.is_labelled() {
            Self::Classifier(Classifier::new(design, supply).into())
        } else {
            Self::Regressor(Regressor::new(design, supply).into())
        }
    }

    /// The sum over the episodes of each one's loss per target value.
    fn loss(&self, episodes: &[Episode], kl_weight: f32, rng: &mut StdRng) -> Tensor<B, 1> {
        match self {
            Self::Regressor(network) => network.loss(episodes, kl_weight, rng),
            Self::Classifier(network) => network.loss(episodes),
        }
    }
}

/// Weights as tensors, which threads share.
pub(super) struct Loaded<'a> {
    design: &'a Design,
    tensors: Vec<Tensor<Flex, 2>>,
}

impl<'a> Loaded<'a> {
    pub fn new(design: &'a Design, weights: &Weights) -> Self {
        let entries = Entry::all(design).into_iter().zip(&weights.0);
        let tensors = entries.map(|(entry, values)| tensor(values.clone(), entry.shape)).collect();
        Self { design, tensors }
    }

    fn build<N>(&self, new: impl FnOnce(&Design, &mut Supply<'_, Flex>) -> N) -> N {
        new(self.design, &mut Supply::new(&mut |index, _| self.tensors[index].clone()))
    }

    /// The episodes' summed loss, in standard units.
    pub fn loss(&self, episodes: &[Episode], kl_weight: f32, rng: &mut StdRng) -> f64 {
        self.build(Network::new).loss(episodes, kl_weight, rng).into_scalar().into()
    }

    /// The same, with its gradient.
    pub fn gradient(
        &self,
        episodes: &[Episode],
        kl_weight: f32,
        rng: &mut StdRng,
    ) -> (f64, Weights) {
        let mut leaves = Vec::<Tensor<Autodiff<Flex>, 2>>::new();
        let mut track = |index: usize, entry: Entry| {
            let leaf = Tensor::from_inner(self.tensors[index].clone());
            leaves.push(if entry.is_learned() { leaf.require_grad() } else { leaf });
            leaves[index].clone()
        };
        let loss =
            Network::new(self.design, &mut Supply::new(&mut track)).loss(episodes, kl_weight, rng);
        let mut gradients = loss.backward();
        let slopes = leaves.iter().map(|leaf| match leaf.grad_remove(&mut gradients) {
            Some(slopes) => numbers(slopes),
            None => vec![0.0; leaf.shape().num_elements()],
        });
        (loss.into_scalar().into(), Weights(slopes.collect()))
    }
}

/// Refuses to train on episodes whose intermediate values would not fit in memory together.
pub(super) fn ensure_room(design: &Design, episodes: &[Episode]) -> Result<()> {
    let most = |len: fn(&Episode) -> usize| episodes.iter().map(len).max().unwrap_or(0) as f64;
    let (n, m) = (most(|episode| episode.context.len), most(|episode| episode.targets.len));
    let architecture = &design.architecture;
    let pixels = architecture.image.map_or(0, |image| image.height * image.width);
    let columns = design.inputs() + 4 * design.outputs();
    let per_point = architecture.width * (4 * architecture.depth + 12 + pixels) + 4 * columns;
    let classes = most(|episode| episode.context.classes.iter().max().map_or(0, |last| last + 1));
    let per_pair = if architecture.attention { 8 * HEADS } else { 0 };
    let gradient =
        architecture.width * (architecture.width * (2 * architecture.depth + 16) + 4 * columns);
    let singles = gradient as f64
        + (n + m) * per_point as f64
        + m * (n * per_pair as f64 + classes * (8 * architecture.width) as f64);
    let advice = "use smaller contexts, fewer targets or a smaller batch";
    let doubles = singles * episodes.len() as f64 / 2.0;
    memory::check("a step of training", doubles, memory::DEFAULT_LIMIT, advice)
}

/// Refuses to pass some `points` through a network, if that would not fit in memory along with
/// `numbers` more. `attended` is the size of the context that attention reads for each.
pub(super) fn ensure_room_to_read(
    design: &Design,
    what: &'static str,
    [points, attended]: [usize; 2],
    numbers: f64,
) -> Result<()> {
    let Architecture { width, attention, image, .. } = design.architecture;
    // The points are copied, transposed, numbered and standardised.
    let copies = points as f64 * (3 * (design.inputs() + design.outputs()) + 4) as f64;
    // Each thread works on one part of them, and copies attention's keys and values.
    let pixels = image.map_or(0, |image| (image.height * image.width).max(1 << 16));
    let part = 256 * (8 * width + 4 * design.outputs()) + pixels * (width / 2 + 8) + (1 << 17);
    let scores = if attention { (1 << 20) + attended * (2 * width + 256) } else { 0 };
    let at_work = parallel::threads(points as f64 * (8 * width * width) as f64) * (part + scores);
    let advice = "use fewer points or draws at a time";
    memory::check(what, copies + at_work as f64 + numbers, memory::DEFAULT_LIMIT, advice)
}

fn tensor<B: Backend, const D: usize>(values: Vec<f32>, shape: [usize; D]) -> Tensor<B, D> {
    Tensor::from_data(TensorData::new(values, shape), &Default::default())
}

fn numbers<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> Vec<f32> {
    tensor.into_data().into_vec().expect("every tensor here holds f32")
}

/// The tensor of this `shape` that is made of some `rows` of a matrix, in order.
fn gather<B: Backend, const D: usize>(
    matrix: Tensor<B, 2>,
    rows: impl Iterator<Item = usize>,
    shape: [usize; D],
) -> Tensor<B, D> {
    let count = shape.iter().product::<usize>() / matrix.dims()[1];
    let mut places = Vec::with_capacity(count);
    rows.for_each(|row| places.push(row as i64));
    let places = Tensor::from_data(TensorData::new(places, [count]), &Default::default());
    matrix.select(0, places).reshape(shape)
}

/// Repeats a tensor of [set, point, unit] that has one set or one point, to have this many of each.
fn spread<B: Backend>(tensor: Tensor<B, 3>, [sets, points]: [usize; 2]) -> Tensor<B, 3> {
    let [own_sets, own_points, units] = tensor.dims();
    if [own_sets, own_points] == [sets, points] {
        return tensor;
    }
    let rows =
        pairs(sets, points).map(|(set, point)| set % own_sets * own_points + point % own_points);
    gather(tensor.flatten(0, 1), rows, [sets, points, units])
}

/// Each pair of indices, the second changing fastest.
fn pairs(outer: usize, inner: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..outer).flat_map(move |i| (0..inner).map(move |j| (i, j)))
}

/// Lists of up to `rows` rows each, padded with zeros, as [list, row, column].
fn padded<'a, B: Backend>(
    lists: impl ExactSizeIterator<Item = &'a [f32]>,
    rows: usize,
    columns: usize,
) -> Tensor<B, 3> {
    let shape = [lists.len(), rows, columns];
    let mut values = vec![0.0; shape.iter().product()];
    for (slot, list) in values.chunks_mut(rows * columns).zip(lists) {
        slot[..list.len()].copy_from_slice(list);
    }
    tensor(values, shape)
}

#[cfg(test)]
mod tests;
