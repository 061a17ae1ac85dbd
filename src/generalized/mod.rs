//! Targets that are not a function plus Gaussian noise: counts, proportions, outliers, skew and noise that varies.
//!
//! A [`GeneralizedGp`] is a [`Gp`](crate::Gp) for a latent function, and a [`Family`] that says how targets come from it.
//!
//! ```
//! use covary::generalized::{Family, GeneralizedGp};
//! use covary::prelude::*;
//!
//! let years: Vec<f64> = (2001..2021).map(f64::from).collect();
//! let accidents = [9., 7., 12., 8., 6., 7., 4., 5., 2., 3., 4., 1., 2., 0., 1., 0., 2., 0., 0., 1.];
//! let model = GeneralizedGp::new(Gp::new(Matern::new(5.0)), Family::poisson());
//! let posterior = model.fit(&years, &accidents)?;
//!
//! let (fewest, most) = posterior.predict_observed(&[2021.0])?.interval(0.95)?;
//! assert!(fewest[0] == 0.0 && most[0] <= 4.0);
//! assert!(posterior.predict(&[2021.0])?.mean()[0] < 1.0); // the rate
//! # Ok::<(), covary::Error>(())
//! ```

mod doubt;
mod evidence;
mod family;
mod fitting;
mod marginals;
mod misfit;
mod posterior;
mod predicting;
mod prediction;
mod prior;
#[cfg(feature = "serde")]
mod saved;
mod signal;
mod solution;
#[cfg(test)]
mod tests;
mod training;

pub use crate::gp::predict::LatentFunction;
pub use family::Family;
pub use posterior::GeneralizedPosterior;
pub use prediction::GeneralizedPrediction;
pub use prior::GeneralizedGp;
