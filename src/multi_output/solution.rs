//! What every kind of model makes of its data.

use crate::data::MultiObservations;
use crate::fit::Warning;
use crate::gp::Posterior;
use crate::{Error, Result};
use nalgebra::DMatrix;
use rand::Rng;
use std::sync::Arc;

#[derive(Clone)]
pub(super) struct MultiSolution {
    pub solver: Arc<dyn OutputProcesses>,
    /// What each output has beyond the solver's own.
    pub means: Vec<f64>,
    pub noise_variances: Vec<f64>,
    pub log_likelihood: f64,
}

impl MultiSolution {
    pub fn checked(self) -> Result<Self> {
        Some(self)
            .filter(|all| all.log_likelihood.is_finite())
            .ok_or(Error::Overflow { what: "the log marginal likelihood", row: None })
    }
}

/// The outputs' functions at finite points. Tables have a column for each output.
pub(super) trait OutputProcesses: Send + Sync {
    /// The posteriors that it is made of.
    fn posteriors(&self) -> Vec<&Posterior>;

    /// Each output that has outliers among the `data` that it was given, with a warning that names them.
    fn outliers(&self, data: &MultiObservations) -> Result<Vec<(usize, Warning)>>;

    fn means(&self, x: &DMatrix<f64>) -> Result<DMatrix<f64>>;

    /// The means and the variances.
    fn marginals(&self, x: &DMatrix<f64>) -> Result<[DMatrix<f64>; 2]>;

    /// Of all the values, output after output.
    fn covariance(&self, x: &DMatrix<f64>) -> Result<DMatrix<f64>>;

    fn sample(
        &self,
        x: &DMatrix<f64>,
        count: usize,
        rng: &mut dyn Rng,
    ) -> Result<Vec<DMatrix<f64>>>;
}
