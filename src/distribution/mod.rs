//! Predictive distributions, with one set of quantiles and scores.

mod blend;
mod gaussian;
mod marginal;
mod mixture;
mod prediction;
pub(crate) mod scores;

pub use gaussian::Gaussian;
pub use mixture::Mixture;
pub use prediction::{JointPrediction, Prediction};

pub(crate) use blend::Blend;
pub(crate) use marginal::{Marginal, Tail, crps_outwards};
pub(crate) use scores::check_probability;
