//! Bayesian optimisation: the best settings of something slow, noisy or rough, in few tries.
//!
//! [`minimize`] and [`maximize`] do it in one call. An [`Optimizer`] has the options, and
//! [`ask`](Optimizer::ask) and [`tell`](Optimizer::tell) for an experiment that runs elsewhere.
//!
//! ```
//! use covary::bayes_opt::{Dimension, minimize};
//!
//! let (rate, layers) = (Dimension::log(1e-6, 1.0), Dimension::integer(1, 8));
//! let loss = |x: &[f64]| (x[0].log10() + 3.0).powi(2) + (x[1] - 5.0).powi(2);
//! let best = minimize([rate, layers], 25, loss)?;
//! assert!((best.point()[0] / 1e-3 - 1.0).abs() < 0.1 && best.point()[1] == 5.0);
//! # Ok::<(), covary::Error>(())
//! ```
//!
//! The first points fill the [`SearchSpace`]. Each later one maximises an [`Acquisition`] of a GP
//! that is fitted to the results so far. Constraints and failures each have a model too.

mod acquisition;
mod answer;
mod ask;
mod basins;
mod best;
mod climb;
mod constraint;
mod design;
mod dimension;
mod edge;
mod estimates;
mod extremes;
mod filling;
mod history;
mod hypervolume;
mod known;
mod models;
mod moments;
mod names;
mod optimizer;
mod outcome;
mod proposal;
mod repeats;
#[cfg(feature = "serde")]
mod saved;
mod situation;
mod space;
mod surface;
mod surrogate;

pub use acquisition::{Acquisition, Belief};
pub use best::{Best, Front};
pub use dimension::Dimension;
pub use history::Trial;
pub use optimizer::{Goal, Optimizer};
pub use outcome::Outcome;
pub use space::SearchSpace;

use crate::Result;

/// The point with the lowest `objective` that `budget` evaluations find.
///
/// # Errors
/// As [`Optimizer::run`].
pub fn minimize<O: Outcome>(
    space: impl Into<SearchSpace>,
    budget: usize,
    objective: impl FnMut(&[f64]) -> O,
) -> Result<Best> {
    Optimizer::minimizing(space).run(budget, objective)
}

/// The point with the highest `objective` that `budget` evaluations find.
///
/// # Errors
/// As [`Optimizer::run`].
pub fn maximize<O: Outcome>(
    space: impl Into<SearchSpace>,
    budget: usize,
    objective: impl FnMut(&[f64]) -> O,
) -> Result<Best> {
    Optimizer::maximizing(space).run(budget, objective)
}
