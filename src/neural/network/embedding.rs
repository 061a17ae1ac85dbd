//! Features of an input.

use super::layers::{BEFORE_RELU, Dense};
use super::weights::{Start, Supply};
use crate::neural::architecture::Image;
use crate::neural::design::Design;
use burn_tensor::Tensor;
use burn_tensor::activation::relu;
use burn_tensor::backend::Backend;
use burn_tensor::module::{conv2d, max_pool2d};
use burn_tensor::ops::ConvOptions;

pub(super) enum Embedding<B: Backend> {
    /// The input with its sines and cosines at these frequencies. From the input alone, a ReLU
    /// network is slow to learn fine detail.
    Waves(Tensor<B, 2>),
    /// Filters of 3 × 3 pixels, each layer halving the sides, until the longer is under 6.
    Convolutions(Image, Vec<Dense<B>>),
}

impl<B: Backend> Embedding<B> {
    /// With the number of features.
    pub fn new(design: &Design, supply: &mut Supply<'_, B>) -> (Self, usize) {
        let (inputs, width) = (design.inputs(), design.architecture.width);
        let Some(image) = design.architecture.image else {
            // The more columns, the less detail a context can resolve along any.
            let start = Start::Frequencies(20.0 / inputs as f32);
            let frequencies = supply.take("frequencies".into(), [inputs, width / 4], start);
            return (Self::Waves(frequencies), inputs + width / 2);
        };
        let (mut sides, mut channels) = ([image.height, image.width], image.channels);
        let mut layers = Vec::new();
        while layers.is_empty() || sides[0].max(sides[1]) >= 6 {
            let filters = if layers.is_empty() { width / 4 } else { width / 2 };
            let name = format!("convolution.{}", layers.len());
            layers.push(Dense::new(supply, &name, [9 * channels, filters], BEFORE_RELU));
            (sides, channels) = (sides.map(|side| side / pool(side)), filters);
        }
        (Self::Convolutions(image, layers), sides[0] * sides[1] * channels)
    }

    pub fn apply(&self, x: Tensor<B, 3>) -> Tensor<B, 3> {
        let [sets, points, inputs] = x.dims();
        let x = x.reshape([sets * points, inputs]);
        let features = match self {
            Self::Waves(frequencies) => {
                let phases = x.clone().matmul(frequencies.clone());
                Tensor::cat(vec![x, phases.clone().sin(), phases.cos()], 1)
            }
            Self::Convolutions(image, layers) => {
                let pixels = x.reshape([sets * points, image.height, image.width, image.channels]);
                layers.iter().fold(pixels.permute([0, 3, 1, 2]), convolve).flatten(1, 3)
            }
        };
        let [_, count] = features.dims();
        features.reshape([sets, points, count])
    }
}

fn pool(side: usize) -> usize {
    side.min(2)
}

fn convolve<B: Backend>(maps: Tensor<B, 4>, layer: &Dense<B>) -> Tensor<B, 4> {
    let ([_, channels, height, width], [_, filters]) = (maps.dims(), layer.weight.dims());
    let weight = layer.weight.clone().transpose().reshape([filters, channels, 3, 3]);
    let maps = conv2d(maps, weight, None, ConvOptions::new([1, 1], [1, 1], [1, 1], 1));
    // The bias and the ReLU commute with the maximum, and after it have a quarter of the work.
    let window = [pool(height), pool(width)];
    let pooled = max_pool2d(maps, window, window, [0, 0], [1, 1], false);
    relu(pooled + layer.bias.clone().reshape([1, filters, 1, 1]))
}
