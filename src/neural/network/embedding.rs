//! Features of an input.

use super::layers::{BEFORE_RELU, DenseLayer};
use super::tensors::{gather, pairs, tensor};
use super::weights::{Start, Supply};
use crate::neural::architecture::Image;
use crate::neural::design::Design;
use burn_tensor::Tensor;
use burn_tensor::activation::relu;
use burn_tensor::backend::Backend;

pub(super) enum Embedding<B: Backend> {
    /// The input with its sines and cosines at these frequencies. From the input alone, a ReLU
    /// network is slow to learn fine detail.
    Waves(Tensor<B, 2>),
    /// Layers of filters, each halving the sides, until the longer is under 6.
    Convolutions(Image, Vec<DenseLayer<B>>),
}

impl<B: Backend> Embedding<B> {
    /// With the number of features.
    pub fn new(design: &Design, supply: &mut Supply<'_, B>) -> (Self, usize) {
        let (inputs, width) = (design.inputs(), design.architecture.width);
        let Some(image) = design.architecture.image else {
            // The more columns, the less detail a context can resolve along any.
            let start = Start::Frequencies(16.0 / inputs as f32);
            let frequencies = supply.take("frequencies".into(), [inputs, width / 4], start);
            return (Self::Waves(frequencies), inputs + width / 2);
        };
        let (mut sides, mut channels) = ([image.height, image.width], image.channels);
        let mut layers = Vec::new();
        while layers.is_empty() || sides[0].max(sides[1]) >= 6 {
            let filters = width.min((width / 4) << layers.len());
            let name = format!("convolution.{}", layers.len());
            layers.push(DenseLayer::new(
                supply,
                &name,
                [WINDOW * WINDOW * channels, filters],
                BEFORE_RELU,
            ));
            (sides, channels) = (sides.map(halved), filters);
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
                layers.iter().fold(pixels, convolve).flatten(1, 3)
            }
        };
        let [_, count] = features.dims();
        features.reshape([sets, points, count])
    }
}

/// A filter's side. It moves two pixels at a time, and starts one outside the picture.
const WINDOW: usize = 4;

fn halved(side: usize) -> usize {
    (side / 2).max(1)
}

/// On maps of [picture, row, column, channel], as one product with all the windows.
fn convolve<B: Backend>(maps: Tensor<B, 4>, layer: &DenseLayer<B>) -> Tensor<B, 4> {
    let [pictures, height, width, channels] = maps.dims();
    let (rows, columns) = (halved(height), halved(width));
    let pixel = |row: usize, column: usize| {
        let (row, column) = (row.checked_sub(1)?, column.checked_sub(1)?);
        (row < height && column < width).then_some(row * width + column)
    };
    let windows: Vec<Option<usize>> = pairs(rows, columns)
        .flat_map(|(y, x)| pairs(WINDOW, WINDOW).map(move |(v, u)| pixel(2 * y + v, 2 * x + u)))
        .collect();
    let outside = pictures * height * width;
    let places = (0..outside).step_by(height * width).flat_map(|first| {
        windows.iter().map(move |pixel| pixel.map_or(outside, |pixel| first + pixel))
    });
    let pixels =
        Tensor::cat(vec![maps.flatten(0, 2), tensor(vec![0.0; channels], [1, channels])], 0);
    let shape = [pictures, rows * columns, WINDOW * WINDOW * channels];
    let maps = relu(layer.apply(gather(pixels, places, shape)));
    let filters = maps.dims()[2];
    maps.reshape([pictures, rows, columns, filters])
}
