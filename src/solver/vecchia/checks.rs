//! What sites that are held out say of the predictions.

use super::factor::SparseFactor;
use crate::Result;
use crate::numeric::{Points, parallel, vector};
use crate::solver::{Solution, search_jitter};

/// The operations that a check may take.
const BUDGET: f64 = 3e10;

impl SparseFactor {
    /// What `check` gives for up to the `most` sites, each of which costs so many `predictions`.
    fn probe(
        &self,
        most: usize,
        predictions: f64,
        check: impl Fn(usize) -> Result<f64> + Sync,
    ) -> Result<Vec<f64>> {
        let (n, flops) = (self.graph.len(), predictions * self.prediction_flops());
        let count = ((BUDGET / flops) as usize).clamp(most / 16, most);
        let sites = Vec::from_iter((0..n).rev().step_by(n.div_ceil(count)).filter(|_| n > 1));
        parallel::map(sites, count as f64 * flops, check).into_iter().collect()
    }

    /// The others from which a `site` is predicted for this `count` of neighbours, their weights, and the function's variance.
    fn held_out(&self, site: usize, count: usize) -> Result<(Vec<usize>, Vec<f64>, f64)> {
        let point = self.points().row(site);
        let mut sites = self.sites_around(point, count);
        sites.retain(|&other| other != site);
        let ((points, factor), prior) =
            (self.factor_at(&sites)?, self.kernel().value(point, point));
        let mut weights = vec![0.0; sites.len()];
        self.kernel().fill(Points::of(&points), point, &mut weights);
        factor.solve_lower(&mut weights);
        let variance = (prior - vector::dot(&weights, &weights)).max(64.0 * f64::EPSILON * prior);
        factor.solve_upper(&mut weights);
        Ok((sites, weights, variance + f64::MIN_POSITIVE))
    }

    pub fn scores(&self, solution: &Solution) -> Result<Vec<f64>> {
        let targets = &self.residuals(solution).0[0];
        self.probe(1000, 1.0, |site| {
            let (sites, weights, variance) = self.held_out(site, self.graph.width - 1)?;
            let mean: f64 =
                sites.iter().zip(weights).map(|(&other, weight)| weight * targets[other]).sum();
            // Noise that a search's jitter would explain is an error in the function.
            let jitter = search_jitter(self.graph.width)
                * self.kernel().value(self.points().row(site), self.points().row(site));
            Ok((targets[site] - mean).abs()
                / (variance + (self.pooling.noise[site] - 2.0 * jitter).max(0.0)).sqrt())
        })
    }

    /// The share by which twice as many neighbours would narrow the function's error bars.
    pub fn narrowing(&self) -> Result<f64> {
        let logs = self.probe(64, 9.0, |site| {
            let [fewer, more] =
                [1, 2].map(|multiple| self.held_out(site, multiple * (self.graph.width - 1)));
            Ok(0.5 * (more?.2 / fewer?.2).ln().min(0.0))
        })?;
        Ok(0.0 - (logs.iter().sum::<f64>() / logs.len().max(1) as f64).exp_m1())
    }
}
