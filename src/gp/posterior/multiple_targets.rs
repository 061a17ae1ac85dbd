//! Several columns of targets that share one factor.

use super::Posterior;
use crate::data::Observations;
use crate::error::ensure_finite;
use crate::gp::{Gp, LatentFunction, PriorAt, sealed};
use crate::numeric::{Points, memory};
use crate::solver::{Moments, Query, Solved};
use crate::{Error, Result};
use nalgebra::{DMatrix, DMatrixView, DVector};
use std::sync::Arc;

/// Independent processes with mean zero, which have one posterior covariance.
#[derive(Clone)]
pub(crate) struct MultipleTargets(Solved);

impl Posterior {
    /// The posterior for targets of zero at the points of `data`, and the processes for other `targets`
    /// there, a column each. An error about one of those is passed to `blame`, with its column.
    pub(crate) fn of_columns(
        gp: Gp,
        data: &Observations,
        targets: &DMatrix<f64>,
        blame: impl Fn(usize, Error) -> Error,
    ) -> Result<(Self, MultipleTargets)> {
        gp.check_data(data)?;
        let (plan, data) = (
            gp.plan(data),
            Arc::new(Observations { y: DVector::zeros(data.len()), ..data.clone() }),
        );
        plan.check_memory(
            "conditioning",
            [0.0, 1.0],
            MultipleTargets::COPIES * targets.len() as f64,
        )?;
        let posterior = Self::by(&plan, gp, data.clone())?;
        let solved =
            posterior.solved().for_targets(memory::copy(targets.as_slice()), targets.ncols());
        let centred = posterior.gp.mean.centre(&data, plan.memory_limit)?;
        let system = posterior.gp.system(&plan, &data, &centred);
        for (index, targets) in targets.column_iter().enumerate() {
            let own = solved.column(index);
            ensure_finite("the solution", own.weights().as_slice())
                .and_then(|()| {
                    system.check_weights(&own, &targets.into(), posterior.jitter, targets.amax())
                })
                .map_err(|error| blame(index, error))?;
        }
        Ok((posterior, MultipleTargets(solved)))
    }
}

/// A method's `posterior` is the one that these came with, or that [with a kernel for the
/// queries](Posterior::with_query_kernel).
impl MultipleTargets {
    /// The copies of the targets that are held at the peak of conditioning or of a search, the caller's included.
    pub const COPIES: f64 = 8.0;

    pub fn log_likelihood(&self) -> f64 {
        self.0.log_likelihood()
    }

    /// α, a column each.
    pub fn weights(&self) -> DMatrixView<'_, f64> {
        DMatrixView::from_slice(
            self.0.weights().as_slice(),
            self.0.solution.rows(),
            self.0.solution.columns,
        )
    }

    /// Each process on its own, about one of the `means`.
    pub fn latents(&self, posterior: &Posterior, means: &[f64]) -> Vec<LatentFunction> {
        let prior =
            Arc::new(PriorAt { gp: posterior.gp.clone(), points: posterior.data().x.clone() });
        let latent = |(column, &mean)| {
            LatentFunction::new(prior.clone(), self.0.column(column).into_root(), mean)
        };
        means.iter().enumerate().map(latent).collect()
    }

    /// A row for each point, and a column for each process.
    pub fn means(&self, posterior: &Posterior, x: Points<'_>) -> Result<DMatrix<f64>> {
        let (predictor, count) =
            (sealed::Process::predictor(posterior, x)?, self.0.solution.columns);
        let (evidence, mut means) =
            (self.0.at(posterior.data().points()), memory::zero_matrix(x.len(), count)?);

        let query = Query { solution: evidence.solution, ..predictor.query(x) };
        let bands = evidence.each_band(query, false, |rows| {
            let mut means = memory::zeros(rows.len() * count)?;
            let out = Moments { means: &mut means, variances: &mut [], loadings: &mut [] };
            evidence.method().moments(query.rows(rows), out).map(|()| means)
        })?;
        bands
            .into_iter()
            .for_each(|(rows, band)| means.rows_range_mut(rows).copy_from_slice(&band));
        Ok(means)
    }
}
