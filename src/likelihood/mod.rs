//! Observation models: p(y | f) for one row, a file each.

mod logistic;
mod model;
mod probit;
#[cfg(test)]
pub(crate) mod tests;

pub(crate) use logistic::Logistic;
pub(crate) use model::{Expansion, ObservationModel};
pub(crate) use probit::Probit;
