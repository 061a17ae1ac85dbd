//! Gaussian processes: exact to rounding, fast, and at home on raw data.
//!
//! ```
//! use covary::prelude::*;
//! use covary::rand::{SeedableRng, rngs::StdRng};
//!
//! // Hourly readings, with Unix timestamps. Nothing needs to be standardised.
//! let times: Vec<f64> = (0..48).map(|hour| 1.7e9 + 3600.0 * f64::from(hour)).collect();
//! let pascals: Vec<f64> = times.iter().map(|t| 101_325.0 + 80.0 * (t / 2e4).sin()).collect();
//!
//! let posterior = Gp::new(Matern::new(3600.0)).fit(&times, &pascals)?;
//! println!("{posterior}"); // a table of parameters, and any warnings
//!
//! let queries = [1.7e9 + 5400.0, 1.7e9 + 2e5];
//! let forecast = posterior.predict(&queries)?;
//! let (lower, upper) = forecast.interval(0.95)?;
//! assert!(upper[0] - lower[0] < upper[1] - lower[1]);
//!
//! let draws = posterior.sample(&queries, 5, &mut StdRng::seed_from_u64(1))?;
//! assert_eq!(draws.shape(), (2, 5));
//! # Ok::<(), covary::Error>(())
//! ```
//!
//! # The one rule
//!
//! [`Gp::condition`] uses the values as written. [`Gp::fit`] learns every value that is not
//! [`Param::fixed`], the mean and the noise among them. Every number that goes in or comes out is
//! in the data's own units.
//!
//! # Where to look
//!
//! | For | See |
//! |---|---|
//! | Kernels, how to combine them, and how to write one | [`kernels`] |
//! | The prior and the posterior | [`Gp`], [`Posterior`] |
//! | Updates, cross-validation and components | [`Posterior`] |
//! | Predictions, samples and slopes | [`ProcessExt`] |
//! | Trends and known means | [`Mean`] |
//! | Regression on basis functions | [`linear`] |
//! | Several outputs or fidelities | [`multi_output`] |
//! | Millions of rows | [`sparse`], [`local`], or on a line a plain [`Gp`] with [`Matern`] kernels |
//! | Time series, with no kernel to choose | [`forecast`] |
//! | A kernel chosen from the data | [`Gp::auto`], [`kernel_search`] |
//! | Counts, proportions, outliers, skew and noise that varies | [`generalized`] |
//! | Labels and their probabilities | [`classification`] |
//! | Examples with several descriptions | [`multi_view`] |
//! | Tracks and flow fields | [`flow`] |
//! | The best settings of something slow, in few tries | [`bayes_opt`] |
//! | A stand-in for a simulator | [`surrogate`], [`gradients`] |
//! | A prior learned from many related tasks | `neural`, with that feature |
//! | Bounds, priors and shared parameters | [`Param`] |
//! | The search, its options and its report | [`fit`] |
//! | The types that points and targets can have | [`data`] |
//!
//! Builders never fail. Values are checked where a model meets data, and every [`Error`] says
//! what is wrong, where, and what to do.
//!
//! # Features
//!
//! | Feature | What it adds |
//! |---|---|
//! | `parallel` (default) | Large jobs use the caller's rayon pool. Results are the same to the last bit without it, and with any number of threads |
//! | `serde` | Kernels and models go through any serde format |
//! | `ndarray` | ndarray's arrays serve as points and targets, in any memory order |
//! | `mcmc` | Hyperparameters are integrated out by the No-U-Turn sampler |
//! | `neural` | Neural processes, on the tensor library burn. It turns on `serde` |
//!
//! Vector instructions are chosen at run time, so no `target-cpu` is needed. Optimisation is: to
//! keep debug builds fast, put this in your `Cargo.toml`.
//!
//! ```toml
//! [profile.dev.package."*"]
//! opt-level = 2
//! ```

pub mod bayes_opt;
pub mod classification;
pub mod data;
mod distribution;
mod error;
pub mod fit;
pub mod flow;
pub mod forecast;
pub mod generalized;
pub mod gp;
pub mod gradients;
mod inference;
pub mod kernel_search;
pub mod kernels;
mod likelihood;
pub mod linear;
pub mod local;
#[cfg(feature = "mcmc")]
pub mod mcmc;
pub mod multi_output;
pub mod multi_view;
#[cfg(feature = "neural")]
pub mod neural;
mod numeric;
pub mod params;
#[cfg(feature = "serde")]
mod saved;
mod solver;
pub mod sparse;
pub mod surrogate;
pub mod validation;
pub mod variogram;
pub mod vecchia;

pub use error::{Error, Result};
pub use prelude::*;
pub use {nalgebra, rand};

/// What most programs need: `use covary::prelude::*`.
pub mod prelude {
    pub use crate::data::{Rows, Targets};
    pub use crate::fit::{FitOptions, Warning};
    pub use crate::gp::{Basis, Gp, Mean, Mixture, Posterior, Prediction, Process, ProcessExt};
    pub use crate::kernels::builtin::public::*;
    pub use crate::kernels::{BoxedKernel, Kernel, check_kernel};
    pub use crate::params::{Domain, Kind, NamedParam, Param, Prior};
}

/// Compiles and runs the manual's snippets.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/package.md")]
#[doc = include_str!("../docs/models.md")]
#[doc = include_str!("../docs/regression.md")]
#[doc = include_str!("../docs/forecast.md")]
#[doc = include_str!("../docs/maps.md")]
#[doc = include_str!("../docs/surrogates.md")]
#[doc = include_str!("../docs/optimisation.md")]
#[doc = include_str!("../docs/classification.md")]
#[doc = include_str!("../docs/families.md")]
#[doc = include_str!("../docs/outputs.md")]
#[doc = include_str!("../docs/large.md")]
#[doc = include_str!("../docs/flow.md")]
#[doc = include_str!("../docs/kernels.md")]
#[doc = include_str!("../docs/fitting.md")]
#[doc = include_str!("../docs/python.md")]
#[cfg_attr(feature = "serde", doc = include_str!("../docs/saving.md"))]
#[cfg_attr(feature = "neural", doc = include_str!("../docs/neural.md"))]
struct Manual;
