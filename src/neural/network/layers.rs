//! Fully connected layers, on tensors of [set, point, unit].

use super::tensors::spread;
use super::weights::{Start, Supply};
use burn_tensor::Tensor;
use burn_tensor::activation::relu;
use burn_tensor::backend::Backend;
use std::f32::consts::SQRT_2;

/// Starting gains: He's before a ReLU, and a small one for a term that should begin as no change.
pub(super) const BEFORE_RELU: f32 = SQRT_2;
pub(super) const FAINT: f32 = 0.1;

pub(super) struct DenseLayer<B: Backend> {
    weight: Tensor<B, 2>,
    bias: Tensor<B, 2>,
}

impl<B: Backend> DenseLayer<B> {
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

/// h + f(h), for f a chain of ReLUs and layers. The direct path keeps regression's linear part
/// linear, which makes training several times as fast.
pub(super) struct Residual<B: Backend>(Vec<DenseLayer<B>>);

impl<B: Backend> Residual<B> {
    pub fn new(supply: &mut Supply<'_, B>, name: &str, width: usize, layers: usize) -> Self {
        let layer = |index| {
            let gain = if index + 1 == layers { 0.5 * BEFORE_RELU } else { BEFORE_RELU };
            DenseLayer::new(supply, &format!("{name}.{index}"), [width, width], gain)
        };
        Self((0..layers).map(layer).collect())
    }

    pub fn apply(&self, units: Tensor<B, 3>) -> Tensor<B, 3> {
        self.0.iter().fold(units.clone(), |units, layer| layer.apply(relu(units))) + units
    }
}

/// h + c(a(h) ∘ tanh b(h)). Its products let a mean of codes be divided by their density.
pub(super) struct Gated<B: Backend> {
    value: DenseLayer<B>,
    gate: DenseLayer<B>,
    output: DenseLayer<B>,
}

impl<B: Backend> Gated<B> {
    pub fn new(supply: &mut Supply<'_, B>, name: &str, width: usize) -> Self {
        let mut layer =
            |part, gain| DenseLayer::new(supply, &format!("{name}.{part}"), [width, width], gain);
        Self {
            value: layer("value", BEFORE_RELU),
            gate: layer("gate", 0.5),
            output: layer("output", 0.5),
        }
    }

    pub fn apply(&self, units: Tensor<B, 3>) -> Tensor<B, 3> {
        let gated = self.value.apply(units.clone()) * self.gate.apply(units.clone()).tanh();
        self.output.apply(gated) + units
    }
}

/// h ∘ (1 + g(c)) + s(c), for units h and a condition c.
///
/// Regression is made of products: of features with targets, and of features with coefficients.
/// A ReLU network is slow to learn a product, so this one is given it.
pub(super) struct Modulation<B: Backend> {
    gain: DenseLayer<B>,
    shift: DenseLayer<B>,
}

impl<B: Backend> Modulation<B> {
    pub fn new(supply: &mut Supply<'_, B>, name: &str, shape: [usize; 2]) -> Self {
        Self {
            gain: DenseLayer::new(supply, &format!("{name}.gain"), shape, 0.7),
            shift: DenseLayer::new(supply, &format!("{name}.shift"), shape, 0.5),
        }
    }

    pub fn apply(&self, units: Tensor<B, 3>, condition: Tensor<B, 3>) -> Tensor<B, 3> {
        let shape = [condition.dims()[0], units.dims()[1]];
        let gain = spread(self.gain.apply(condition.clone()) + 1.0, shape);
        spread(units, shape) * gain + spread(self.shift.apply(condition), shape)
    }
}
