//! Exact Gaussian process regression.
//!
//! A [`Gp`] is the prior. Conditioning or fitting it gives a [`Posterior`]. Both are a
//! [`Process`], and so predict and draw samples through [`ProcessExt`].

mod basis;
mod component;
mod covariance;
mod dense;
mod factored;
mod fitting;
mod gaussian;
mod gradient;
mod jitter;
mod joint;
pub(crate) mod latent;
mod line;
mod mean;
mod mixture;
mod objectives;
mod one_point;
mod pathwise;
mod posterior;
mod precision;
mod prediction;
mod predictor;
mod prior;
mod process;
mod residuals;
#[cfg(feature = "serde")]
mod saved;
mod scoring;
mod sequential;
mod several;
mod slopes;
mod solver;
mod stored;
#[cfg(test)]
mod tests;
mod trend;
mod update;
mod validation;

pub use basis::Basis;
pub use component::Component;
pub use gaussian::Gaussian;
pub use mean::Mean;
pub use mixture::Mixture;
pub use pathwise::ApproximateFunction;
pub use posterior::{LikelihoodTerms, Posterior};
pub use prediction::{JointPrediction, Prediction};
pub use prior::Gp;
pub use process::{Process, ProcessExt};
pub use sequential::SampledFunction;
pub use slopes::Derivative;

pub(crate) use covariance::{Covariance, Gram};
pub(crate) use dense::{Dense, triangle};
pub(crate) use factored::Solution;
pub(crate) use fitting::{nugget, search};
pub(crate) use gradient::Weights;
pub(crate) use latent::PriorAt;
pub(crate) use objectives::Derivatives;
#[cfg(feature = "mcmc")]
pub(crate) use prediction::deviations_holding;
pub(crate) use predictor::Predictor;
pub(crate) use prior::Values;
pub(crate) use process::sealed;
#[cfg(feature = "serde")]
pub(crate) use saved::SavedGp;
pub(crate) use scoring::check_probability;
pub(crate) use several::Several;
pub(crate) use solver::Solver;
pub(crate) use stored::Stored;
pub(crate) use trend::Trend;
