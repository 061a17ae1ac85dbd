//! Outputs that share a kernel, with the [doubt about their fitted values](Doubt).

use super::solution::{MultiSolution, OutputProcesses};
use crate::data::MultiObservations;
use crate::fit::{Doubt, Ensemble};
use crate::{Posterior, Result};
use nalgebra::{DMatrix, DVector};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;
use std::sync::Arc;

struct Doubted {
    fitted: MultiSolution,
    doubt: Doubt,
    members: Vec<MultiSolution>,
}

impl MultiSolution {
    pub fn with_doubt(self, Ensemble { doubt, members }: Ensemble<Self>) -> Self {
        let noise = |(output, &fitted): (usize, &f64)| {
            doubt
                .noise_variance(fitted, members.iter().map(|member| member.noise_variances[output]))
        };
        let noise_variances = self.noise_variances.iter().enumerate().map(noise).collect();
        Self {
            noise_variances,
            solver: Arc::new(Doubted { fitted: self.clone(), doubt, members }),
            ..self
        }
    }
}

impl Doubted {
    /// √(t/J)·(mⱼ − m), from what the two solvers give.
    fn disagreement(
        &self,
        member: &MultiSolution,
        theirs: &DMatrix<f64>,
        ours: &DMatrix<f64>,
    ) -> DMatrix<f64> {
        let [_, weight] = self.doubt.weights(0);
        (theirs - ours).map_with_location(|_, j, gap| {
            weight.sqrt() * (gap + (member.means[j] - self.fitted.means[j]))
        })
    }
}

impl OutputProcesses for Doubted {
    fn posteriors(&self) -> Vec<&Posterior> {
        self.fitted.solver.posteriors()
    }

    fn weights_and_precisions(&self, data: &MultiObservations) -> Result<Vec<[DVector<f64>; 2]>> {
        self.fitted.solver.weights_and_precisions(data)
    }

    fn precision_times(&self, output: usize, vector: &DVector<f64>) -> DVector<f64> {
        self.fitted.solver.precision_times(output, vector)
    }

    fn means(&self, x: &DMatrix<f64>) -> Result<DMatrix<f64>> {
        self.fitted.solver.means(x)
    }

    fn marginals(&self, x: &DMatrix<f64>) -> Result<[DMatrix<f64>; 2]> {
        let [means, mut variances] = self.fitted.solver.marginals(x)?;
        variances *= self.doubt.scale;
        for member in &self.members {
            let [others, spreads] = member.solver.marginals(x)?;
            variances +=
                spreads.map_with_location(|_, j, spread| self.doubt.weights(j)[0] * spread);
            variances += self.disagreement(member, &others, &means).map(|gap| gap * gap);
        }
        Ok([means, variances])
    }

    fn covariance(&self, x: &DMatrix<f64>) -> Result<DMatrix<f64>> {
        let (means, mut covariance) = (self.means(x)?, self.fitted.solver.covariance(x)?);
        covariance *= self.doubt.scale;
        let roots =
            DVector::from_fn(means.len(), |i, _| self.doubt.weights(i / x.nrows())[0].sqrt());
        for member in &self.members {
            let (own, gaps) = (
                member.solver.covariance(x)?,
                self.disagreement(member, &member.solver.means(x)?, &means),
            );
            for (b, mut column) in covariance.column_iter_mut().enumerate() {
                (0..column.len()).for_each(|a| {
                    column[a] += roots[a] * roots[b] * own[(a, b)] + gaps[a] * gaps[b]
                });
            }
        }
        Ok(covariance)
    }

    /// Each term of the covariance is an independent draw.
    fn sample(
        &self,
        x: &DMatrix<f64>,
        count: usize,
        rng: &mut dyn Rng,
    ) -> Result<Vec<DMatrix<f64>>> {
        let (means, mut draws) = (self.means(x)?, self.fitted.solver.sample(x, count, rng)?);
        for (draws, mean) in draws.iter_mut().zip(means.column_iter()) {
            *draws = draws.map_with_location(|i, _, value| {
                mean[i] + self.doubt.scale.sqrt() * (value - mean[i])
            });
        }
        for member in self.members.iter().filter(|_| !x.is_empty()) {
            let (others, own) = (member.solver.means(x)?, member.solver.sample(x, count, rng)?);
            let gaps = self.disagreement(member, &others, &means);
            let normals = Vec::from_iter((0..count).map(|_| rng.sample::<f64, _>(StandardNormal)));
            for (j, (draws, own)) in draws.iter_mut().zip(own).enumerate() {
                let root = self.doubt.weights(j)[0].sqrt();
                *draws += own.map_with_location(|i, k, value| {
                    root * (value - others[(i, j)]) + normals[k] * gaps[(i, j)]
                });
            }
        }
        Ok(draws)
    }
}
