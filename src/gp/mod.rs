//! Exact Gaussian process regression.
//!
//! A [`Gp`] is the prior. Conditioning or fitting it gives a [`Posterior`]. Both are a
//! [`Process`], and so predict and draw samples through [`ProcessExt`].

mod fitting;
mod mean;
mod posterior;
mod predict;
mod prior;
mod process_ext;
mod sample;
#[cfg(feature = "serde")]
mod saved;
#[cfg(test)]
mod tests;

pub use crate::distribution::{Gaussian, JointPrediction, Mixture, Prediction};
pub use crate::solver::LikelihoodTerms;
pub(crate) use fitting::search;
pub(crate) use mean::Trend;
pub use mean::{Basis, Mean};
pub(crate) use posterior::MultipleTargets;
pub use posterior::{Component, Posterior};
pub use predict::{Derivative, LatentFunction, Process};
pub(crate) use predict::{Predictor, PriorAt, sealed};
pub use prior::Gp;
pub(crate) use prior::Values;
pub use process_ext::ProcessExt;
pub use sample::{ApproximateFunction, SampledFunction};
#[cfg(feature = "serde")]
pub(crate) use saved::SavedGp;
