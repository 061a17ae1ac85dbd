//! Fully connected layers, on tensors of [set, point, unit].

use super::spread;
use super::weights::{Start, Supply};
use burn_tensor::Tensor;
use burn_tensor::activation::relu;
use burn_tensor::backend::Backend;
use std::f32::consts::SQRT_2;

/// Starting gains: He's before a ReLU, and a small one for a term that should begin as no change.
pub(super) const BEFORE_RELU: f32 = SQRT_2;
pub(super) const FAINT: f32 = 0.1;

pub(super) struct Dense<B: Backend> {
    weight: Tensor<B, 2>,
    bias: Tensor<B, 2>,
}

impl<B: Backend> Dense<B> {
    pub fn new(supply: &mut Supply<'_, B>, name: &str, [from, to]: [usize; 2], gain: f32) -> Self {
        let start = Start::Normal(gain / (from as f32).sqrt());
        Self {
            weight: supply.take(format!("{name}.weight"), [from, to], start),
            bias: supply.take(format!("{name}.bias"), [1, to], Start::Normal(0.0)),
        }
    }

    pub fn apply(&self, x: Tensor<B, 3>) -> Tensor<B, 3> {
        let ([sets, points, from], [_, to]) = (x.dims(), self.weight.dims());
        // One product serves all the sets, in the gradient too.
        let rows = x.reshape([sets * points, from]).matmul(self.weight.clone());
        (rows + self.bias.clone()).reshape([sets, points, to])
    }
}

/// Layers of one width, each followed by a ReLU.
pub(super) struct Stack<B: Backend>(Vec<Dense<B>>);

impl<B: Backend> Stack<B> {
    pub fn new(supply: &mut Supply<'_, B>, name: &str, [from, to]: [usize; 2], depth: usize) -> Self {
        let layers = (0..depth).map(|layer| {
            let shape = [if layer == 0 { from } else { to }, to];
            Dense::new(supply, &format!("{name}.{layer}"), shape, BEFORE_RELU)
        });
        Self(layers.collect())
    }

    pub fn apply(&self, x: Tensor<B, 3>) -> Tensor<B, 3> {
        self.0.iter().fold(x, |x, layer| relu(layer.apply(x)))
    }
}

/// h ∘ (1 + g(c)) + s(c), for units h and a condition c.
///
/// Regression is made of products: of features with targets, and of features with coefficients.
/// A ReLU network is slow to learn a product, so this one is given it.
pub(super) struct Modulation<B: Backend> {
    gain: Dense<B>,
    shift: Dense<B>,
}

impl<B: Backend> Modulation<B> {
    pub fn new(supply: &mut Supply<'_, B>, name: &str, shape: [usize; 2]) -> Self {
        Self {
            gain: Dense::new(supply, &format!("{name}.gain"), shape, 0.7),
            shift: Dense::new(supply, &format!("{name}.shift"), shape, 0.5),
        }
    }

    pub fn apply(&self, units: Tensor<B, 3>, condition: Tensor<B, 3>) -> Tensor<B, 3> {
        let shape = [condition.dims()[0], units.dims()[1]];
        let gain = spread(self.gain.apply(condition.clone()) + 1.0, shape);
        spread(units, shape) * gain + spread(self.shift.apply(condition), shape)
    }
}
