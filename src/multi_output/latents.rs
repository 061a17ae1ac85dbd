//! Outputs that are weighted sums of independent processes.

use super::solution::OutputProcesses;
use crate::data::MultiObservations;
use crate::gp::MultipleTargets;
use crate::numeric::{Points, memory};
use crate::{Posterior, ProcessExt, Result};

use nalgebra::{DMatrix, DVector};
use rand::Rng;

/// Independent processes with the same posterior covariance.
pub(super) struct Group {
    pub posterior: Posterior,
    /// If there are several processes. The posterior's own targets are then zero.
    pub targets: Option<MultipleTargets>,
    /// For each process, the outputs that it adds to.
    pub loadings: Vec<Vec<Loading>>,
}

#[derive(Clone, Copy)]
pub(super) struct Loading {
    pub output: usize,
    /// The process's factor in the output, and the output's in the process's targets.
    pub factor: f64,
    pub inverse: f64,
}

impl Loading {
    /// For a process that is this output alone, divided by its `size`.
    pub fn sole(output: usize, size: f64) -> Vec<Self> {
        vec![Self { output, factor: size, inverse: size.recip() }]
    }
}

impl Group {
    pub fn single(posterior: Posterior, loadings: Vec<Loading>) -> Self {
        Self { posterior, targets: None, loadings: vec![loadings] }
    }

    /// Each process's index, an output, and its factor there.
    fn terms(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        let each = self.loadings.iter().enumerate();
        each.flat_map(|(process, loadings)| {
            loadings.iter().map(move |loading| (process, loading.output, loading.factor))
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
        let means = match (&self.targets, own) {
            (Some(targets), _) => targets.means(&self.posterior, Points::of(x))?,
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

impl OutputProcesses for Latents {
    fn posteriors(&self) -> Vec<&Posterior> {
        self.groups.iter().map(|group| &group.posterior).collect()
    }

    /// An output's weights are those of its processes, each times its inverse loading, and its precision
    /// likewise with the squares.
    fn weights_and_precisions(&self, data: &MultiObservations) -> Result<Vec<[DVector<f64>; 2]>> {
        let zeros = |output| [(); 2].map(|()| DVector::zeros(data.observed(output).len()));
        let mut sums = Vec::from_iter((0..self.outputs).map(zeros));
        for Group { posterior, targets, loadings } in &self.groups {
            let diagonal = posterior.precision_diagonal()?;
            for (process, loadings) in loadings.iter().enumerate() {
                let own = targets.as_ref().map_or_else(
                    || posterior.weights().clone(),
                    |all| all.weights().column(process).into(),
                );
                for &Loading { output, inverse, .. } in loadings {
                    sums[output][0].axpy(inverse, &own, 1.0);
                    sums[output][1].axpy(inverse * inverse, &diagonal, 1.0);
                }
            }
        }
        Ok(sums)
    }

    fn precision_times(&self, output: usize, vector: &DVector<f64>) -> DVector<f64> {
        let mut sum = DVector::zeros(vector.len());
        for group in &self.groups {
            for loading in
                group.loadings.iter().flatten().filter(|loading| loading.output == output)
            {
                sum.axpy(
                    loading.inverse.powi(2),
                    &group.posterior.precision_times(vector.clone()),
                    1.0,
                );
            }
        }
        sum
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
                for &Loading { output: b, factor: b_factor, .. } in &group.loadings[process] {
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
            if group.targets.is_some() {
                group.add_means(x, None, &mut means)?;
            }
        }
        for (draws, mean) in draws.iter_mut().zip(means.column_iter()).filter(|_| !x.is_empty()) {
            draws.column_iter_mut().for_each(|mut draw| draw += mean);
        }
        Ok(draws)
    }
}
