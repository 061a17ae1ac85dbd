//! What to ask of a process that stands in for a simulator: where to run it next, and which inputs matter.
//!
//! The inputs' ranges are a [`SearchSpace`](crate::bayes_opt::SearchSpace), whose
//! [`design`](crate::bayes_opt::SearchSpace::design) gives the first runs. The process is asked about its points as they
//! are, with no logarithms taken.

mod runs;
mod sensitivity;

pub use runs::next_runs;
pub use sensitivity::{Sensitivity, main_effect, sensitivity};
