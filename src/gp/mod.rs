//! Exact Gaussian process regression.
//!
//! A [`Gp`] is the prior. Conditioning or fitting it gives a [`Posterior`]. Both are a
//! [`Process`], and so predict and draw samples through [`ProcessExt`].

mod covariance;
mod dense;
mod gradient;
mod jitter;
mod mean;
mod objective;
mod posterior;
mod prediction;
mod predictor;
mod prior;
mod process;
mod residuals;

pub use mean::Mean;
pub use posterior::{LikelihoodTerms, Posterior};
pub use prediction::{JointPrediction, Prediction};
pub use prior::Gp;
pub use process::{Process, ProcessExt};
