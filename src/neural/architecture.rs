//! The choices that shape a network.

use crate::error::ensure_within;
use crate::{Error, Result};
use serde::{Deserialize, Serialize};

/// The size and the parts of a [`NeuralProcess`](super::NeuralProcess).
///
/// ```
/// use covary::neural::Architecture;
///
/// let for_curves = Architecture::new().with_attention();
/// let for_pictures = Architecture::new().with_image_inputs(28, 28, 1).with_width(64);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Architecture {
    pub(super) width: usize,
    pub(super) depth: usize,
    pub(super) latent_size: usize,
    pub(super) attention: bool,
    pub(super) image: Option<Image>,
    pub(super) min_std_dev: Option<f64>,
    pub(super) seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Image {
    pub height: usize,
    pub width: usize,
    pub channels: usize,
}

pub(super) const HEADS: usize = 8;

impl Default for Architecture {
    fn default() -> Self {
        Self::new()
    }
}

impl Architecture {
    /// Layers of 128 units, three deep, with no attention.
    pub fn new() -> Self {
        Self {
            width: 128,
            depth: 3,
            latent_size: 64,
            attention: false,
            image: None,
            min_std_dev: None,
            seed: 0,
        }
    }

    /// Sets the units in a layer: a multiple of 8, up to 1,024. Time grows as its square.
    #[must_use]
    pub fn with_width(self, width: usize) -> Self {
        Self { width, ..self }
    }

    /// Sets the hidden layers in the encoder, and again in a regression model's decoder: 2 to 16.
    #[must_use]
    pub fn with_depth(self, depth: usize) -> Self {
        Self { depth, ..self }
    }

    /// Sets the dimension of a latent model's z, which is 64 by default: 1 to 1,024.
    #[must_use]
    pub fn with_latent_size(self, latent_size: usize) -> Self {
        Self { latent_size, ..self }
    }

    /// Lets each query weigh the context's points for itself, with eight heads.
    ///
    /// In regression the mean alone blurs the context, so that predictions miss even the points that were given.
    /// Attention cures that, and takes O(nm) time. The method's origin is Kim et al. (2019).
    #[must_use]
    pub fn with_attention(self) -> Self {
        Self { attention: true, ..self }
    }

    /// Reads each input as a picture, through convolutions. Its columns are the pixels row by row,
    /// with a pixel's channels together. A side has 4 to 512 pixels, and a pixel 1 to 16 channels.
    ///
    /// This is not for completing a picture, where an input is one pixel's place.
    #[must_use]
    pub fn with_image_inputs(self, height: usize, width: usize, channels: usize) -> Self {
        Self { image: Some(Image { height, width, channels }), ..self }
    }

    /// Sets a floor under each predicted standard deviation, in the outputs' units. By default it
    /// is 1% of each output's standard deviation over the tasks, and it is never under 0.0001%.
    ///
    /// Raise it where some targets are certain, such as a picture's blank margin. Training would
    /// otherwise spend itself on narrowing those.
    #[must_use]
    pub fn with_min_std_dev(self, std_dev: f64) -> Self {
        Self { min_std_dev: Some(std_dev), ..self }
    }

    /// Sets the seed of the starting weights, which is 0 by default.
    #[must_use]
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    pub(super) fn check(&self) -> Result<()> {
        ensure_within("width", self.width, HEADS..=1024)?;
        if !self.width.is_multiple_of(HEADS) {
            let reason = format!("it is {}; use a multiple of {HEADS}", self.width);
            return Err(Error::argument("width", reason));
        }
        ensure_within("depth", self.depth, 2..=16)?;
        ensure_within("latent size", self.latent_size, 1..=1024)?;
        if let Some(Image { height, width, channels }) = self.image {
            ensure_within("image height", height, 4..=512)?;
            ensure_within("image width", width, 4..=512)?;
            ensure_within("number of channels", channels, 1..=16)?;
        }
        self.min_std_dev.map_or(Ok(()), |floor| ensure_positive("least standard deviation", floor))
    }
}

pub(super) fn ensure_positive(what: &'static str, value: f64) -> Result<()> {
    if value > 0.0 && value.is_finite() {
        return Ok(());
    }
    Err(Error::argument(what, format!("it is {value:?}; use a finite number above 0")))
}
