//! The conditional and the latent neural process, which differ only by z.

use super::Loaded;
use super::attention::{Attention, Memory};
use super::embedding::Embedding;
use super::layers::{BEFORE_RELU, DenseLayer, FAINT, Gated, Modulation, Residual};
use super::tensors::{numbers, padded, spread, tensor};
use super::weights::{Start, Supply};
use crate::neural::design::{Design, VariantKind};
use crate::neural::set::{Episode, Set};
use crate::numeric::parallel;
use burn_flex::Flex;
use burn_tensor::Tensor;
use burn_tensor::activation::log_sigmoid;
use burn_tensor::backend::Backend;
use rand::RngExt;
use rand::rngs::StdRng;
use rand_distr::StandardNormal;
use std::f32::consts::TAU;
use std::ops::Range;

pub(super) struct Regressor<B: Backend> {
    inputs: usize,
    floors: Vec<f32>,
    embedding: Embedding<B>,
    encoder: Coder<B>,
    /// Counted in every mean as one more point. It stands for the prior, and its share tells the
    /// decoder how much data there is.
    blank: Tensor<B, 2>,
    summary: [Gated<B>; 2],
    latent: Option<LatentPath<B>>,
    attention: Option<Attention<B>>,
    decoder: Coder<B>,
    output: DenseLayer<B>,
}

/// Layers on an input's features, under a condition: its y to encode, and a summary to decode.
struct Coder<B: Backend> {
    first: DenseLayer<B>,
    modulation: Modulation<B>,
    rest: Residual<B>,
}

struct LatentPath<B: Backend> {
    belief: DenseLayer<B>,
    lift: DenseLayer<B>,
}

/// The sum of each set's codes and its count of points, as [set, 1, unit] and [set, 1, 1].
#[derive(Clone)]
struct Total<B: Backend>(Tensor<B, 3>, Tensor<B, 3>);

struct Normal<B: Backend> {
    mean: Tensor<B, 3>,
    std_dev: Tensor<B, 3>,
}

impl<B: Backend> Coder<B> {
    fn new(supply: &mut Supply<'_, B>, name: &str, design: &Design, from: [usize; 2]) -> Self {
        let ([features, condition], width) = (from, design.architecture.width);
        let depth = design.architecture.depth;
        Self {
            first: DenseLayer::new(
                supply,
                &format!("{name}.first"),
                [features, width],
                BEFORE_RELU,
            ),
            modulation: Modulation::new(supply, name, [condition, width]),
            rest: Residual::new(supply, name, width, depth - 1),
        }
    }
}

impl<B: Backend> Total<B> {
    fn plus(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

impl<B: Backend> Normal<B> {
    /// From means followed by as many numbers that `positive` turns into standard deviations.
    fn of(halves: Tensor<B, 3>, positive: impl FnOnce(Tensor<B, 3>) -> Tensor<B, 3>) -> Self {
        let half = halves.dims()[2] / 2;
        let mean = halves.clone().narrow(2, 0, half);
        Self { mean, std_dev: positive(halves.narrow(2, half, half)) }
    }

    fn at(&self, deviations: Tensor<B, 3>) -> Tensor<B, 3> {
        deviations * self.std_dev.clone() + self.mean.clone()
    }

    fn surprise(self, y: Tensor<B, 3>) -> Tensor<B, 3> {
        ((y - self.mean) / self.std_dev.clone()).square() * 0.5
            + self.std_dev.log()
            + 0.5 * TAU.ln()
    }

    /// KL(self ‖ other), for each dimension.
    fn divergence(self, other: Self) -> Tensor<B, 3> {
        let ratio = self.std_dev / other.std_dev.clone();
        let gap = (self.mean - other.mean) / other.std_dev;
        (ratio.clone().square() + gap.square() - 1.0) * 0.5 - ratio.log()
    }
}

impl<B: Backend> Regressor<B> {
    pub fn new(design: &Design, supply: &mut Supply<'_, B>) -> Self {
        let (width, z) = (design.architecture.width, design.architecture.latent_size);
        let (embedding, features) = Embedding::new(design, supply);
        Self {
            inputs: design.inputs(),
            floors: design.floors().collect(),
            embedding,
            encoder: Coder::new(supply, "encoder", design, [features, design.outputs()]),
            blank: supply.take("blank".into(), [1, width], Start::Normal(1.0)),
            summary: ["summary.0", "summary.1"].map(|name| Gated::new(supply, name, width)),
            latent: (design.kind == VariantKind::Latent).then(|| LatentPath {
                belief: DenseLayer::new(supply, "latent.belief", [width, 2 * z], FAINT),
                lift: DenseLayer::new(supply, "latent.lift", [z, width], 1.0),
            }),
            attention: (design.architecture.attention)
                .then(|| Attention::new(supply, features, width, 1.0)),
            decoder: Coder::new(supply, "decoder", design, [features, width]),
            output: DenseLayer::new(supply, "output", [width, 2 * design.outputs()], FAINT),
        }
    }

    fn features(&self, sets: &[&Set]) -> Tensor<B, 3> {
        let x = padded(sets.iter().map(|set| &set.x[..]), longest(sets), self.inputs);
        self.embedding.apply(x)
    }

    fn outputs(&self, sets: &[&Set]) -> Tensor<B, 3> {
        padded(sets.iter().map(|set| &set.y[..]), longest(sets), self.floors.len())
    }

    /// Each point's code, and their total.
    fn encode(&self, features: Tensor<B, 3>, sets: &[&Set]) -> (Tensor<B, 3>, Total<B>) {
        let Coder { first, modulation, rest } = &self.encoder;
        let codes = rest.apply(modulation.apply(first.apply(features), self.outputs(sets)));
        let sums = presence(sets).matmul(codes.clone());
        (codes, Total(sums, counts(sets)))
    }

    fn read_context(&self, contexts: &[&Set]) -> (Total<B>, Option<Memory<B>>) {
        let features = self.features(contexts);
        let (codes, total) = self.encode(features.clone(), contexts);
        (total, self.attention.as_ref().map(|attention| attention.remember(features, codes)))
    }

    fn summarise(&self, Total(sums, counts): Total<B>) -> Tensor<B, 3> {
        let mean = (sums + self.blank.clone().unsqueeze()) / (counts + 1.0);
        self.summary.iter().fold(mean, |units, block| block.apply(units))
    }

    /// The decoder's first units, and what attention adds to them. Neither depends on z.
    fn prepare(
        &self,
        queries: (Tensor<B, 3>, &[&Set]),
        (memory, contexts): (Option<&Memory<B>>, &[&Set]),
    ) -> (Tensor<B, 3>, Option<Tensor<B, 3>>) {
        let units = self.decoder.first.apply(queries.0.clone());
        let attention = self.attention.as_ref().zip(memory);
        (units, attention.map(|(attention, memory)| attention.attend(queries, (memory, contexts))))
    }

    fn decode(
        &self,
        (units, attended): (Tensor<B, 3>, Option<Tensor<B, 3>>),
        summary: Tensor<B, 3>,
    ) -> Normal<B> {
        let units = self.decoder.modulation.apply(units, summary);
        let [sets, points, _] = units.dims();
        let units =
            attended.into_iter().fold(units, |sum, read| sum + spread(read, [sets, points]));
        let floors = tensor(self.floors.clone(), [1, 1, self.floors.len()]);
        // The softplus, in a form that cannot overflow.
        let positive = |raw: Tensor<B, 3>| floors - log_sigmoid(-raw);
        Normal::of(self.output.apply(self.decoder.rest.apply(units)), positive)
    }

    /// −log p(targets | context), or with z the negative of its lower bound
    /// E[log p(targets | z, context)] − KL(q(z | context, targets) ‖ q(z | context)), where
    /// the divergence counts `kl_weight` times.
    pub fn loss(&self, episodes: &[Episode], kl_weight: f32, rng: &mut StdRng) -> Tensor<B, 1> {
        let (contexts, targets): (Vec<_>, Vec<_>) =
            episodes.iter().map(|episode| (&episode.context, &episode.targets)).unzip();
        let (total, memory) = self.read_context(&contexts);
        let features = self.features(&targets);
        let (mut summary, mut divergence) = (self.summarise(total.clone()), None);
        if let Some(latent) = &self.latent {
            let of_all = self.summarise(total.plus(self.encode(features.clone(), &targets).1));
            let (prior, posterior) = (latent.belief(summary.clone()), latent.belief(of_all));
            let shape = posterior.mean.dims();
            let noise = rng.sample_iter(StandardNormal).take(shape.iter().product()).collect();
            summary = summary + latent.lift.apply(posterior.at(tensor(noise, shape)));
            divergence = Some(posterior.divergence(prior).sum_dim(2) * kl_weight);
        }
        let prepared = self.prepare((features, &targets), (memory.as_ref(), &contexts));
        let surprises = self.decode(prepared, summary).surprise(self.outputs(&targets));
        let surprise = presence(&targets).matmul(surprises).sum_dim(2);
        let values = counts(&targets) * self.floors.len() as f32;
        (divergence.into_iter().fold(surprise, Tensor::add) / values).sum()
    }
}

impl<B: Backend> LatentPath<B> {
    /// q(z | the points behind a summary). Its width has no ceiling within reach: under the usual
    /// sigmoid, the means for different tasks spread wider than the prior can cover.
    fn belief(&self, summary: Tensor<B, 3>) -> Normal<B> {
        Normal::of(self.belief.apply(summary), |raw| raw.clamp(-20.0, 8.0).exp() + 0.01)
    }
}

/// The length to which sets are padded. No tensor is empty.
fn longest(sets: &[&Set]) -> usize {
    sets.iter().map(|set| set.len).fold(1, usize::max)
}

/// 1 for a point and 0 for padding, as [set, 1, point].
fn presence<B: Backend>(sets: &[&Set]) -> Tensor<B, 3> {
    let ones = vec![1.0; longest(sets)];
    padded(sets.iter().map(|set| &ones[..set.len]), 1, ones.len())
}

fn counts<B: Backend>(sets: &[&Set]) -> Tensor<B, 3> {
    tensor(sets.iter().map(|set| set.len as f32).collect(), [sets.len(), 1, 1])
}

/// Points that pass through the layers together, few enough to stay in the cache.
const ROWS: usize = 256;

/// A network that has read one context.
pub struct InformedRegressor {
    network: Regressor<Flex>,
    summary: Tensor<Flex, 3>,
    /// With attention, the context's keys and values, and its points.
    memory: Option<(Memory<Flex>, Set)>,
    flops_per_point: f64,
}

/// Standardised predictions at some queries, as [draw, query, output].
pub struct Gaussians {
    pub means: Vec<f32>,
    pub std_devs: Vec<f32>,
}

impl InformedRegressor {
    pub(in crate::neural) fn new(loaded: &Loaded<'_>, context: Set) -> Self {
        let network = loaded.build(Regressor::new);
        let flops_per_point = 8.0 * loaded.design.architecture.width.pow(2) as f64;
        let parts =
            parallel::map(context.parts(ROWS), flops_per_point * context.len as f64, |rows| {
                network.read_context(&[&context.part(rows)])
            });
        let (totals, memories): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        let total = totals.into_iter().reduce(Total::plus).expect("a set has at least one part");
        let memories: Option<Vec<_>> = memories.into_iter().collect();
        let memory = memories.map(|parts| (Memory::join(parts), context));
        Self { summary: network.summarise(total), network, memory, flops_per_point }
    }

    /// The predictions at each run of queries, of which there is at least one. `noise` holds a
    /// standard normal z for each draw. Without z there is one draw.
    pub(in crate::neural) fn predict(
        &self,
        queries: &Set,
        noise: &[f32],
    ) -> Vec<(Range<usize>, Gaussians)> {
        let summaries = self.network.latent.as_ref().map_or(self.summary.clone(), |latent| {
            let belief = latent.belief(self.summary.clone());
            let size = belief.mean.dims()[2];
            let z = belief.at(tensor(noise.into(), [noise.len() / size, 1, size]));
            latent.lift.apply(z) + self.summary.clone()
        });
        let draws = summaries.dims()[0];
        let (memory, context) = self.memory.as_ref().map(|(memory, set)| (memory, set)).unzip();
        // Attention's scores take room for every pair of a query and a point.
        let rows = ((1 << 16) / context.map_or(1, |context| context.len + 1)).clamp(16, ROWS);
        let flops = self.flops_per_point * queries.len as f64 * draws as f64;
        parallel::map(queries.parts(rows), flops, |rows| {
            let part = queries.part(rows.clone());
            let queries = (self.network.features(&[&part]), &[&part][..]);
            let prepared = self.network.prepare(queries, (memory, context.as_slice()));
            let room = || Vec::with_capacity(draws * part.len * self.network.floors.len());
            let mut all = Gaussians { means: room(), std_devs: room() };
            for summaries in summaries.clone().split(ROWS / part.len, 0) {
                let normal = self.network.decode(prepared.clone(), summaries);
                all.means.extend(numbers(normal.mean));
                all.std_devs.extend(numbers(normal.std_dev));
            }
            (rows, all)
        })
    }
}
