//! The Cholesky solver, which takes any covariance.

mod cholesky;
mod contract;
mod precision;
mod sketch;
mod update;

pub(crate) use cholesky::{DenseSolver, FEWER_POINTS};
pub(crate) use contract::Weights;
pub(crate) use precision::Precision;
pub(crate) use sketch::Probes;
