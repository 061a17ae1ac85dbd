//! The names, shapes and starting values of a network's weights.

use crate::neural::design::Design;
use burn_flex::Flex;
use burn_tensor::Tensor;
use burn_tensor::backend::Backend;
use rand::RngExt;
use rand::rngs::StdRng;
use rand_distr::StandardNormal;

/// A number for each weight, row by row, in the order of [`Entry::all`].
#[derive(Clone, PartialEq)]
pub struct NetworkWeights(pub Vec<Vec<f32>>);

impl NetworkWeights {
    pub fn zeros_like(&self) -> Self {
        Self(self.0.iter().map(|values| vec![0.0; values.len()]).collect())
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(Vec::len).sum()
    }

    pub fn add(&mut self, other: &Self) {
        for (own, other) in self.0.iter_mut().zip(&other.0) {
            own.iter_mut().zip(other).for_each(|(own, other)| *own += other);
        }
    }

    pub fn norm(&self) -> f64 {
        // Separate sums let the compiler use vectors.
        let mut sums = [0.0; 8];
        for values in self.0.iter().flat_map(|values| values.chunks(8)) {
            sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += f64::from(value).powi(2));
        }
        sums.iter().sum::<f64>().sqrt()
    }
}

#[derive(Clone, Copy)]
pub(super) enum Start {
    /// Independent draws with this standard deviation.
    Normal(f32),
    /// 0, 1, 2 and so on, times this.
    Ramp(f32),
    /// Columns in random directions, with lengths evenly spaced up to this. They are never trained.
    Frequencies(f32),
}

/// One matrix of weights.
pub struct Entry {
    pub name: String,
    pub shape: [usize; 2],
    start: Start,
}

impl Entry {
    pub(super) fn is_learned(&self) -> bool {
        !matches!(self.start, Start::Frequencies(_))
    }

    pub(super) fn draw(&self, rng: &mut StdRng) -> Vec<f32> {
        let [rows, columns] = self.shape;
        let mut values: Vec<f32> = rng.sample_iter(StandardNormal).take(rows * columns).collect();
        match self.start {
            Start::Normal(std_dev) => values.iter_mut().for_each(|value| *value *= std_dev),
            Start::Ramp(step) => values = (0..values.len()).map(|i| i as f32 * step).collect(),
            Start::Frequencies(highest) => {
                for column in 0..columns {
                    let squares = values[column..].iter().step_by(columns).map(|v| v * v);
                    let length = squares.sum::<f32>().sqrt().max(f32::EPSILON);
                    let scale = highest * (column + 1) as f32 / columns as f32 / length;
                    values[column..].iter_mut().step_by(columns).for_each(|value| *value *= scale);
                }
            }
        }
        values
    }
}

/// Hands a network its weights, one matrix after another.
pub(super) struct Supply<'a, B: Backend> {
    fetch: &'a mut dyn FnMut(usize, Entry) -> Tensor<B, 2>,
    taken: usize,
}

impl<'a, B: Backend> Supply<'a, B> {
    pub fn new(fetch: &'a mut dyn FnMut(usize, Entry) -> Tensor<B, 2>) -> Self {
        Self { fetch, taken: 0 }
    }

    pub fn take(&mut self, name: String, shape: [usize; 2], start: Start) -> Tensor<B, 2> {
        self.taken += 1;
        (self.fetch)(self.taken - 1, Entry { name, shape, start })
    }
}

/// Weights as tensors, which threads share.
pub(in crate::neural) struct Loaded<'a> {
    pub(super) design: &'a Design,
    pub(super) tensors: Vec<Tensor<Flex, 2>>,
}

impl Loaded<'_> {
    pub(super) fn build<N>(&self, new: impl FnOnce(&Design, &mut Supply<'_, Flex>) -> N) -> N {
        new(self.design, &mut Supply::new(&mut |index, _| self.tensors[index].clone()))
    }
}
