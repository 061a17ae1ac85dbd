//! The search for hyperparameters, its options and its report.
//!
//! [`Gp::fit`](crate::Gp::fit) maximises the log marginal likelihood plus the log priors. It never
//! rescales the data. It scales the search, from each parameter's [`Kind`](crate::Kind), so that a
//! change of units changes the answer by that change and no more.
//!
//! 1. It draws starts from the data: length scales from the points' spacing to their span, periods
//!    from a periodogram, variances from the targets' spread.
//! 2. It races them, on a subset if there are many rows, and drops those that fall behind or join
//!    another. The values as written are one more start.
//! 3. It tries moves away from the winner, such as other periods and much shorter length scales,
//!    while they pay.
//! 4. What the rows cannot tell from noise, it takes for noise.
//!
//! Each start climbs by trust-region Newton steps, with the average information matrix as its
//! curvature. Predictions then carry the uncertainty about the values found: by a few draws of them if the rows
//! are few, and otherwise by a first-order correction. The same call gives the same result, on any number of threads.

mod amplitudes;
mod clock;
mod diagnose;
mod doubt;
mod draws;
mod global;
mod held_out;
mod likeness;
mod methods;
mod misfit;
mod model;
mod moves;
mod options;
mod order;
mod outliers;
mod periods;
mod polish;
mod priors;
mod race;
mod redundancy;
mod refine;
mod report;
mod scales;
mod search;
mod space;
mod stages;
mod starts;
mod subset;
mod summary;
mod warning;
mod white;

pub use options::{FitOptions, Objective, Progress};
pub use report::{Finding, FitReport, Optimum, Stop};
pub use warning::Warning;

pub(crate) use clock::Stopwatch;
pub(crate) use doubt::{Doubt, Ensemble, Learned};
pub(crate) use draws::{draws, needs_draws};
pub(crate) use held_out::HeldOut;
pub(crate) use likeness::{Likeness, Neighbours};
pub(crate) use methods::model_methods;
pub(crate) use misfit::{Residuals, are_correlated};
pub(crate) use model::{Hints, Model, OutputScales, Replan, Request};
pub(crate) use outliers::{about_outliers, sentinels};
pub(crate) use periods::Periodogram;
pub(crate) use priors::{Breadth, default_priors};
pub(crate) use refine::{Climber, LocalOptimum, refine};
pub(crate) use scales::TargetScale;
pub(crate) use search::{Found, conditioned, ensure_points, search};
pub(crate) use summary::ParamTable;
pub(crate) use summary::write_table;
pub(crate) use warning::listed;
