//! The predictive equations for one query, with no thread and no fresh allocation.

use super::predictor::{Predictor, subtract_from};
use crate::Result;
use crate::data::Points;
use crate::linalg::{Scratch, vector};

/// One point's mean, v and u.
pub(super) struct Projection {
    pub mean: f64,
    pub solved: Scratch,
    pub loadings: Scratch,
}

impl Predictor<'_> {
    /// The mean at one point, and its covariance with each training point. `loadings` may be empty.
    fn mean_and_cross(
        &self,
        point: Points<'_>,
        row: usize,
        loadings: &mut [f64],
    ) -> Result<(f64, Scratch)> {
        let (points, weights) = self
            .evidence
            .map_or((Points::NONE, &[][..]), |evidence| (evidence.points, evidence.weights));
        let cross = self.fill_one(point, points, false);
        let mut mean = [vector::dot(&cross, weights)];
        for (loading, correction) in loadings
            .iter_mut()
            .zip(self.solver().into_iter().flat_map(|solver| solver.corrections()))
        {
            *loading = -vector::dot(&cross, correction);
        }
        self.add_prior_mean(point, row, &mut mean, loadings)?;
        Ok((mean[0], cross))
    }

    pub(super) fn mean_at(&self, point: Points<'_>) -> Result<f64> {
        let Some(line) = self.on_line() else {
            return Ok(self.mean_and_cross(point, 0, &mut [])?.0);
        };
        let mut mean = [0.0];
        line.moments(point, &mut mean, &mut []).map(|_| mean[0])
    }

    pub(super) fn project_one(&self, point: Points<'_>, row: usize) -> Result<Projection> {
        let mut loadings = Scratch::filled(self.rank(), 0.0);
        let (mut mean, mut solved) = self.mean_and_cross(point, row, &mut loadings)?;
        if let Some(line) = self.on_line() {
            loadings = line.moments(point, std::slice::from_mut(&mut mean), &mut [0.0])?;
        }
        if let Some(solver) = self.solver() {
            solver.factor.solve_lower(&mut solved);
        }
        Ok(Projection { mean, solved, loadings })
    }

    /// One point's variance, and its ceiling.
    pub(super) fn variance_of(
        &self,
        point: Points<'_>,
        row: usize,
        projection: &Projection,
    ) -> Result<(f64, f64)> {
        let ceiling = self.ceilings(point, &projection.loadings);
        let mut variance = [vector::dot(&projection.solved, &projection.solved)];
        subtract_from(&ceiling, row, &mut variance)?;
        Ok((variance[0], ceiling[0]))
    }

    pub(super) fn moments_at(&self, point: Points<'_>) -> Result<(f64, f64)> {
        if let Some(line) = self.on_line() {
            let (mut mean, mut variance) = ([0.0], [0.0]);
            return line.moments(point, &mut mean, &mut variance).map(|_| (mean[0], variance[0]));
        }
        let projection = self.project_one(point, 0)?;
        Ok((projection.mean, self.variance_of(point, 0, &projection)?.0))
    }
}
