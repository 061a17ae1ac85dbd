//! A prior given data.

mod component;
mod conditioned;
mod doubt;
mod multiple_targets;
mod residuals;
mod update;
mod validation;

pub use component::Component;
pub use conditioned::Posterior;

pub(crate) use multiple_targets::MultipleTargets;
pub(crate) use validation::grouped;
