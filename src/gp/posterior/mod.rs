//! A prior given data.

mod conditioned;
mod doubt;
mod multiple_targets;
mod residuals;
mod rows;
mod stream;
mod update;
mod validation;

pub use conditioned::Posterior;

pub(crate) use doubt::MOST_ROWS_WITH_DRAWS;
pub(crate) use multiple_targets::MultipleTargets;
pub(crate) use validation::grouped;
