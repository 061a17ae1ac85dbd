//! Outputs that are weighted sums of independent processes.

use super::posterior::Solver;
use crate::data::Points;
use crate::gp::sealed::Process as _;
use crate::linalg::memory;
use crate::{Posterior, ProcessExt, Result};
use nalgebra::{DMatrix, DVector};
use rand::Rng;

/// Independent processes with the same posterior covariance.
pub(super) struct Group {
    pub posterior: Posterior,
    /// A column for each process, if there are several. The posterior's own targets are then zero.
    pub weights: Option<DMatrix<f64>>,
    /// For each process, the outputs that it adds to, and its factor in each.
    pub loadings: Vec<Vec<(usize, f64)>>,
}

impl Group {
    pub fn single(posterior: Posterior, loadings: Vec<(usize, f64)>) -> Self {
        Self { posterior, weights: None, loadings: vec![loadings] }
    }

    /// Each process's index, an output, and its factor there.
    fn terms(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        let each = self.loadings.iter().enumerate();
        each.flat_map(|(process, loadings)| {
            loadings.iter().map(move |&(output, factor)| (process, output, factor))
        })
    }

    /// Adds the processes' means to the outputs', given those of `posterior` itself if they are known.
    fn add_means(
        &self,
        x: &DMatrix<f64>,
        own: Option<&DVector<f64>>,
        outputs: &mut DMatrix<f64>,
    ) -> Result<()> {
        let column =
            |mean: &DVector<f64>| DMatrix::from_column_slice(mean.len(), 1, mean.as_slice());
        let means = match (&self.weights, own) {
            (Some(weights), _) => {
                self.posterior.predictor(Points::of(x))?;
                self.posterior.means_for(Points::of(x), weights)?
            }
            (None, Some(own)) => column(own),
            (None, None) => column(&self.posterior.predict_mean(x)?),
        };
        for (process, output, factor) in self.terms() {
            outputs.column_mut(output).axpy(factor, &means.column(process), 1.0);
        }
        Ok(())
    }
}

pub(super) struct Latents {
    pub outputs: usize,
    pub groups: Vec<Group>,
}

impl Solver for Latents {
    fn posteriors(&self) -> Vec<&Posterior> {
        self.groups.iter().map(|group| &group.posterior).collect()
    }

    fn means(&self, x: &DMatrix<f64>) -> Result<DMatrix<f64>> {
        let mut means = memory::zero_matrix(x.nrows(), self.outputs)?;
        self.groups.iter().try_for_each(|group| group.add_means(x, None, &mut means))?;
        Ok(means)
    }

    fn marginals(&self, x: &DMatrix<f64>) -> Result<[DMatrix<f64>; 2]> {
        let zeros = || memory::zero_matrix(x.nrows(), self.outputs);
        let (mut means, mut variances) = (zeros()?, zeros()?);
        for group in &self.groups {
            let own = group.posterior.predict(x)?;
            group.add_means(x, Some(own.mean()), &mut means)?;
            for (_, output, factor) in group.terms() {
                variances.column_mut(output).axpy(factor * factor, own.variance(), 1.0);
            }
        }
        Ok([means, variances])
    }

    fn covariance(&self, x: &DMatrix<f64>) -> Result<DMatrix<f64>> {
        let q = x.nrows();
        let mut covariance = memory::zero_matrix(q * self.outputs, q * self.outputs)?;
        for group in &self.groups {
            let own = group.posterior.predict_joint(x)?.covariance;
            for (process, a, a_factor) in group.terms() {
                for &(b, b_factor) in &group.loadings[process] {
                    let mut block = covariance.view_mut((a * q, b * q), (q, q));
                    block.zip_apply(&own, |sum, own| *sum += a_factor * b_factor * own);
                }
            }
        }
        Ok(covariance)
    }

    fn sample(
        &self,
        x: &DMatrix<f64>,
        count: usize,
        rng: &mut dyn Rng,
    ) -> Result<Vec<DMatrix<f64>>> {
        let draws = (0..self.outputs).map(|_| memory::zero_matrix(x.nrows(), count));
        let mut draws = draws.collect::<Result<Vec<_>>>()?;
        let mut means = memory::zero_matrix(x.nrows(), self.outputs)?;
        for group in &self.groups {
            let own = group.posterior.sample(x, count.saturating_mul(group.loadings.len()), rng)?;
            for (process, output, factor) in group.terms() {
                draws[output].zip_apply(&own.columns(process * count, count), |sum, own| {
                    *sum += factor * own
                });
            }
            if group.weights.is_some() {
                group.add_means(x, None, &mut means)?;
            }
        }
        for (draws, mean) in draws.iter_mut().zip(means.column_iter()).filter(|_| !x.is_empty()) {
            draws.column_iter_mut().for_each(|mut draw| draw += mean);
        }
        Ok(draws)
    }
}
