//! Laplace's method: Rasmussen & Williams, algorithms 3.1 and 5.1.

use super::sites::{Iterate, ROUNDING, SitePosterior, floored};
use super::{Approximation, LatentModel, Sites};
use crate::Result;
use crate::likelihood::Expansion;
use nalgebra::DVector;

const MOST_STEPS: usize = 100;

impl LatentModel<'_> {
    /// Newton's method for the mode, from the posterior mean under some `warm` sites.
    pub(super) fn laplace(&self, warm: Option<Sites>) -> Result<Option<Approximation>> {
        let (n, prior, mut last_change) = (self.len(), self.prior, f64::INFINITY);
        let mut at = (DVector::zeros(n), DVector::zeros(n));
        let mut value = self.log_posterior(&at);
        if let Some(start) = warm.map(|sites| prior.posterior(sites)).transpose()?.flatten() {
            let from = (start.solved.weights().clone(), start.lift.clone());
            if let Some(better) = Some(self.log_posterior(&from)).filter(|&other| other > value) {
                (at, value) = self.refine(&start, from, better);
            }
        }
        // Under a local solver each step has a prior of its own, so Ψ can only tell of a step that went far wrong.
        let slack = if prior.plan.is_local() { 0.05 * n as f64 } else { 0.0 };
        for step in 1.. {
            let Some(mut posterior) = prior.posterior(self.expansion(&at.1))? else { break };
            let change = posterior
                .lift
                .zip_map(&at.1, |new, old| (new - old).abs() / (1.0 + old.abs()))
                .max();
            let between = |fraction: f64| {
                let trial = (
                    at.0.lerp(posterior.solved.weights(), fraction),
                    at.1.lerp(&posterior.lift, fraction),
                );
                let value = self.log_posterior(&trial);
                (trial, value)
            };
            // Near the mode the gain is below the value's rounding, and Newton's step is safe.
            let mut trials = (0..40).map(|halvings| between(0.5f64.powi(halvings)));
            let next = trials.find(|(_, other)| change < 1e-2 || *other > value - slack);

            let has_converged =
                change < self.tolerance || (last_change..ROUNDING).contains(&change);
            match next {
                Some((_, last)) if has_converged => value = last,
                Some((next, higher)) if step < MOST_STEPS => {
                    ((at, value), last_change) = (self.refine(&posterior, next, higher), change);
                    continue;
                }
                _ => prior.move_to(&mut posterior, at),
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

    /// Newton's steps with the curvature of a `nearby` point, for as long as they gain. They need no new factor, which
    /// pays if that costs many solves.
    fn refine(&self, nearby: &SitePosterior, mut at: Iterate, mut value: f64) -> (Iterate, f64) {
        for _ in 0..(self.prior.plan.cost.rounding_rows / 64).min(12) {
            let (step, rise) =
                self.prior.pulled(nearby, &(self.at_each_row(&at.1, |(at, _)| at.slope) - &at.0));
            let next = (&at.0 + step.weights(), &at.1 + &rise);
            let other = self.log_posterior(&next);
            let has_gained = other > value;
            if has_gained {
                (at, value) = (next, other);
            }
            if !has_gained || rise.amax() < self.tolerance {
                break;
            }
        }
        (at, value)
    }

    /// Some `part` of each row's log likelihood.
    fn at_each_row(
        &self,
        lift: &DVector<f64>,
        part: impl Fn((Expansion, f64)) -> f64 + Sync,
    ) -> DVector<f64> {
        self.each_row(|i| {
            part(self.likelihood.log_density(
                self.theta,
                self.data[i],
                self.prior.mean[i] + lift[i],
            ))
        })
    }

    /// Ψ, up to a constant: their (3.12).
    fn log_posterior(&self, (weights, lift): &Iterate) -> f64 {
        self.at_each_row(lift, |(at, _)| at.log).sum() - 0.5 * weights.dot(lift)
    }

    /// The sites that match each log likelihood to second order.
    fn expansion(&self, lift: &DVector<f64>) -> Sites {
        let (n, mut sites) = (self.len(), Sites::zeros(2 * self.len()));
        for (i, &datum) in self.data.iter().enumerate() {
            let f = self.prior.mean[i] + lift[i];
            let (at, _) = self.likelihood.log_density(self.theta, datum, f);
            sites[i] = floored(at.curvature, 1.0);
            sites[n + i] = at.slope + sites[i] * f;
        }
        sites
    }

    /// The weights u, with their lift, for which moving the mode adds uᵀ(dK·α + dm) to the log evidence: their
    /// (5.23) and (5.24). Also each row's variance.
    pub(super) fn through_the_mode(
        &self,
        posterior: &mut SitePosterior,
    ) -> Result<(Iterate, DVector<f64>)> {
        let rates = self
            .at_each_row(&posterior.lift, |(at, rate)| if at.curvature < 0.0 { 0.0 } else { rate });
        // A weak site's variance has an error of ε/τ, which matters only beside a far larger derivative.
        let is_steep =
            rates.zip_map(&posterior.sites.rows(0, self.len()), |rate, tau| rate.abs() > 1e3 * tau);
        let [variances, _] = self.prior.marginals(posterior, |row| is_steep[row])?;
        let pulls = variances.component_mul(&rates) * -0.5;
        let (mut solved, mut lift) = self.prior.pulled(posterior, &pulls);

        // The mode moves by the true curvature, which the sites overstate where it is negative.
        let excess =
            self.at_each_row(&posterior.lift, |(at, _)| floored(at.curvature, 1.0) - at.curvature);
        for _ in (0..MOST_STEPS).take_while(|_| excess.max() > 0.0) {
            let before = lift;
            (solved, lift) =
                self.prior.pulled(posterior, &(&pulls + excess.component_mul(&before)));
            if (&lift - before).amax() <= 10.0 * self.tolerance * lift.amax() {
                break;
            }
        }
        Ok(((solved.weights().clone(), lift), variances))
    }
}
