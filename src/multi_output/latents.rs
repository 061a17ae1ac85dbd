//! Outputs that are weighted sums of independent processes.

use super::solution::OutputProcesses;
use crate::data::MultiObservations;
use crate::fit::{self, Warning};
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
    fn outliers(&self, data: &MultiObservations) -> Result<Vec<(usize, Warning)>> {
        let (mut terms, mut diagonals) = (vec![Vec::new(); self.outputs], Vec::new());
        for (index, group) in self.groups.iter().enumerate() {
            diagonals.push(group.posterior.precision_diagonal()?);
            for (process, loadings) in group.loadings.iter().enumerate() {
                loadings.iter().for_each(|loading| {
                    terms[loading.output].push((index, process, loading.inverse))
                });
            }
        }
        let mut found = Vec::new();
        for (output, terms) in terms.iter().enumerate() {
            let own = data.output(output);
            let sum = |power, of: &dyn Fn(usize, usize) -> DVector<f64>| {
                let each = terms
                    .iter()
                    .map(|&(group, process, inverse)| of(group, process) * inverse.powi(power));
                each.fold(DVector::zeros(own.len()), |sum, term| sum + term)
            };
            let weights = sum(1, &|group, process| match &self.groups[group] {
                Group { targets: Some(targets), .. } => targets.weights().column(process).into(),
                Group { posterior, .. } => posterior.weights().clone(),
            });
            let column =
                |row| Ok(sum(2, &|group, _| self.groups[group].posterior.precision_column(row)));
            let warning = fit::outliers(
                &own,
                weights,
                sum(2, &|group, _| diagonals[group].clone()),
                &column,
            )?;
            found.extend(warning.map(|warning| (output, warning)));
        }
        Ok(found)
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
