//! Exact Gaussian process regression.
//!
//! A [`Gp`] is the prior. Conditioning or fitting it gives a [`Posterior`]. Both are a
//! [`Process`], and so predict and draw samples through [`ProcessExt`].

mod fitting;
mod mean;
mod posterior;
pub(crate) mod predict;
mod prior;
mod process_ext;
mod refitting;
mod sample;
#[cfg(feature = "serde")]
mod saved;
#[cfg(test)]
mod tests;

pub use crate::distribution::{Gaussian, JointPrediction, Mixture, Prediction};
pub use crate::solver::LikelihoodTerms;
pub use mean::{Basis, Mean};
pub use posterior::Posterior;
pub use predict::{Component, Derivative, Process};
pub use prior::Gp;
pub use process_ext::ProcessExt;
pub use sample::{ApproximateFunction, SampledFunction};

pub(crate) use fitting::search;
pub(crate) use mean::{Centred, DesignMatrix, Direction, Features, Trend};
pub(crate) use posterior::{MOST_ROWS_WITH_DRAWS, MultipleTargets};
pub(crate) use predict::{LatentFunction, Predictor, PriorAt, sealed};
pub(crate) use prior::Values;
#[cfg(feature = "serde")]
pub(crate) use saved::SavedGp;
