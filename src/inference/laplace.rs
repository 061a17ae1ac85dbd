//! Laplace's method: Rasmussen & Williams, algorithms 3.1 and 5.1.

use super::sites::{ROUNDING, SitePosterior};
use super::{Approximation, LatentModel, Sites};
use crate::Result;
use crate::likelihood::Expansion;
use crate::solver::Solved;
use nalgebra::DVector;

const MOST_STEPS: usize = 100;

/// α and Kα.
type Iterate = (DVector<f64>, DVector<f64>);

impl LatentModel<'_> {
    /// Newton's method for the mode, from the posterior mean under some `warm` sites.
    pub(super) fn laplace(&self, warm: Option<Sites>) -> Result<Option<Approximation>> {
        let (n, mut last_change) = (self.len(), f64::INFINITY);
        let mut at = (DVector::zeros(n), DVector::zeros(n));
        if let Some(start) = warm.map(|sites| self.posterior(sites)).transpose()?.flatten() {
            let from = (start.solved.weights().clone(), start.lift.clone());
            if self.log_posterior(&from) > self.log_posterior(&at) {
                at = self.refine(&start, from);
            }
        }
        for step in 1.. {
            // Away from the mode, negative curvature can leave Newton's step no maximum to aim for.
            let proper = self.posterior(self.expansion(&at.1, f64::MIN))?;
            let is_proper = proper.is_some();
            let Some(mut posterior) = proper.map_or_else(
                || self.posterior(self.expansion(&at.1, 0.0)),
                |found| Ok(Some(found)),
            )?
            else {
                break;
            };
            let change = posterior
                .lift
                .zip_map(&at.1, |new, old| (new - old).abs() / (1.0 + old.abs()))
                .max();
            let value = self.log_posterior(&at);
            let between = |fraction: f64| {
                (
                    at.0.lerp(posterior.solved.weights(), fraction),
                    at.1.lerp(&posterior.lift, fraction),
                )
            };
            // Near the mode the gain is below the value's rounding, and Newton's step is safe.
            let mut trials = (0..40).map(|halvings| between(0.5f64.powi(halvings)));
            let next = trials.find(|trial| change < 1e-2 || self.log_posterior(trial) > value);

            let has_converged =
                is_proper && (change < self.tolerance || (last_change..ROUNDING).contains(&change));
            if let Some(next) = next.filter(|_| !has_converged && step < MOST_STEPS) {
                (at, last_change) = (self.refine(&posterior, next), change);
                continue;
            } else if !has_converged {
                posterior.solved =
                    posterior.for_pulls(&(at.0 + at.1.component_mul(&posterior.sites.rows(0, n))));
                posterior.lift = at.1;
            }
            // Equation (3.32).
            return Ok(Some(Approximation {
                log_evidence: value - posterior.complexity,
                posterior,
                has_converged,
            }));
        }
        Ok(None)
    }

    /// Newton's steps with the curvature of a `nearby` point, for as long as they gain. They need no
    /// new factor.
    fn refine(&self, nearby: &SitePosterior, mut at: Iterate) -> Iterate {
        let mut value = self.log_posterior(&at);
        for _ in 0..(self.len() / 64).min(12) {
            let step = nearby.for_pulls(&(self.at_each_row(&at.1, |(at, _)| at.slope) - &at.0));
            let rise = step.fitted(self.covariance);
            let next = (&at.0 + step.weights(), &at.1 + &rise);
            let gain = self.log_posterior(&next) - value;
            if gain > 0.0 {
                (at, value) = (next, value + gain);
            }
            if gain <= 0.0 || rise.amax() < self.tolerance {
                break;
            }
        }
        at
    }

    /// Some `part` of each row's log likelihood.
    fn at_each_row(
        &self,
        lift: &DVector<f64>,
        part: impl Fn((Expansion, f64)) -> f64,
    ) -> DVector<f64> {
        lift.zip_map(&self.targets, |lift, y| {
            part(self.likelihood.log_density(self.theta, y, self.mean + lift))
        })
    }

    /// Ψ, up to a constant: their (3.12).
    fn log_posterior(&self, (weights, lift): &Iterate) -> f64 {
        self.at_each_row(lift, |(at, _)| at.log).sum() - 0.5 * weights.dot(lift)
    }

    /// The sites that match each log likelihood to second order, with at least this curvature.
    fn expansion(&self, lift: &DVector<f64>, least: f64) -> Sites {
        let (n, mut sites) = (self.len(), Sites::zeros(2 * self.len()));
        for (i, (lift, &y)) in lift.iter().zip(&self.targets).enumerate() {
            let (at, _) = self.likelihood.log_density(self.theta, y, self.mean + lift);
            sites[i] = at.curvature.max(least);
            sites[n + i] = at.slope + sites[i] * (self.mean + lift);
        }
        sites
    }

    /// The solution with weights u, for which moving the mode adds uᵀ(dK·α + dm) to the log evidence: their
    /// (5.23) and (5.24). Also each row's variance.
    pub(super) fn through_the_mode(
        &self,
        posterior: &mut SitePosterior,
    ) -> Result<(Solved, DVector<f64>)> {
        let rates = self.at_each_row(&posterior.lift, |(_, rate)| rate);
        // A weak site's variance has an error of ε/τ, which matters only beside a far larger derivative.
        let is_steep = rates.zip_map(&posterior.sites.rows(0, self.len()), |rate, tau| {
            rate.abs() > 1e3 * tau.abs()
        });
        let [variances, _] =
            self.marginals(posterior, |row| is_steep[row] || !self.theta.is_empty())?;
        Ok((posterior.for_pulls(&(variances.component_mul(&rates) * -0.5)), variances))
    }
}
