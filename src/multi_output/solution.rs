//! What every kind of model makes of its data.

use crate::data::MultiObservations;
use crate::fit::HeldOut;
use crate::gp::Posterior;
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};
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
    /// Each cell of each output, as all the others predict it.
    pub fn held_out(&self, data: &MultiObservations) -> Result<Vec<HeldOut>> {
        let each = self
            .solver
            .weights_and_precisions(data)?
            .into_iter()
            .zip(&self.noise_variances)
            .enumerate();
        let held_out =
            |(output, ([weights, precisions], &noise)): (usize, ([DVector<f64>; 2], &f64))| {
                HeldOut::new(weights, precisions, noise, &data.output(output).known_noise)
            };
        Ok(each.map(held_out).collect())
    }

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

    /// For each output, α and P's diagonal at its rows of the `data` that it was given.
    fn weights_and_precisions(&self, data: &MultiObservations) -> Result<Vec<[DVector<f64>; 2]>>;

    /// One output's block of P, times a `vector`.
    fn precision_times(&self, output: usize, vector: &DVector<f64>) -> DVector<f64>;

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
