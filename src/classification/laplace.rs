//! Laplace's method: Rasmussen & Williams, algorithms 3.1 and 5.1.

use super::sites::{Approximation, Binary, Gaussian, ROUNDING, Sites};
use crate::Result;
use crate::linalg::InverseFactor;
use nalgebra::DVector;

const MOST_STEPS: usize = 100;

impl Binary<'_> {
    /// Newton's method for the mode, from the posterior mean under some `warm` sites.
    pub fn laplace(&self, warm: Option<Sites>) -> Result<Option<Approximation>> {
        let (n, mut last_change) = (self.len(), f64::INFINITY);
        let (mut weights, mut lift) = (DVector::zeros(n), DVector::zeros(n));
        if let Some(start) = warm.map(|sites| self.gaussian(sites)).transpose()?.flatten()
            && self.log_posterior(&start.weights, &start.lift) > self.log_posterior(&weights, &lift)
        {
            (weights, lift) = self.refine(&start, start.weights.clone(), start.lift.clone());
        }
        for step in 1.. {
            let Some(gaussian) = self.gaussian(self.expansion(&lift))? else { break };
            let change = gaussian
                .lift
                .zip_map(&lift, |new, old| (new - old).abs() / (1.0 + old.abs()))
                .max();
            let value = self.log_posterior(&weights, &lift);
            let between = |fraction: f64| {
                (weights.lerp(&gaussian.weights, fraction), lift.lerp(&gaussian.lift, fraction))
            };
            // Near the mode the gain is below the value's rounding, and Newton's step is safe.
            let mut trials = (0..40).map(|halvings| between(0.5f64.powi(halvings)));
            let next = trials
                .find(|(weights, lift)| change < 1e-2 || self.log_posterior(weights, lift) > value);

            let has_converged =
                change < self.tolerance || (last_change..ROUNDING).contains(&change);
            match next.filter(|_| !has_converged && step < MOST_STEPS) {
                Some(next) => {
                    ((weights, lift), last_change) =
                        (self.refine(&gaussian, next.0, next.1), change);
                }
                None => {
                    // Equation (3.32).
                    let log_evidence = value - gaussian.complexity();
                    let gaussian = if has_converged {
                        gaussian
                    } else {
                        Gaussian { weights, lift, ..gaussian }
                    };
                    return Ok(Some(Approximation {
                        gaussian,
                        inverse: None,
                        log_evidence,
                        has_converged,
                    }));
                }
            }
        }
        Ok(None)
    }

    /// Newton's steps with the curvature of a `nearby` point, for as long as they gain. They need no
    /// new factor, so each costs O(n²).
    fn refine(
        &self,
        nearby: &Gaussian,
        mut weights: DVector<f64>,
        mut lift: DVector<f64>,
    ) -> (DVector<f64>, DVector<f64>) {
        let mut value = self.log_posterior(&weights, &lift);
        for _ in 0..(self.len() / 64).min(12) {
            let slopes = lift.zip_map(self.signs, |lift, y| {
                y * self.likelihood.at(y * (self.mean + lift)).slope
            });
            let step = self.damped(nearby, slopes - &weights);
            let rise = self.covariance.times(&step);
            let next = (&weights + step, &lift + &rise);
            let gain = self.log_posterior(&next.0, &next.1) - value;
            if gain > 0.0 {
                ((weights, lift), value) = (next, value + gain);
            }
            if gain <= 0.0 || rise.amax() < self.tolerance {
                break;
            }
        }
        (weights, lift)
    }

    /// (I + WK)⁻¹·v.
    fn damped(&self, gaussian: &Gaussian, v: DVector<f64>) -> DVector<f64> {
        let mut taken = self.covariance.times(&v);
        gaussian.dense.factor.solve(taken.as_mut_slice());
        v - taken
    }

    /// Ψ, up to a constant: their (3.12).
    fn log_posterior(&self, weights: &DVector<f64>, lift: &DVector<f64>) -> f64 {
        let logs =
            lift.zip_map(self.signs, |lift, y| self.likelihood.at(y * (self.mean + lift)).log);
        logs.sum() - 0.5 * weights.dot(lift)
    }

    /// The sites that match each log likelihood to second order.
    fn expansion(&self, lift: &DVector<f64>) -> Sites {
        let (n, mut sites) = (self.len(), Sites::zeros(2 * self.len()));
        for (i, (lift, y)) in lift.iter().zip(self.signs).enumerate() {
            let at = self.likelihood.at(y * (self.mean + lift));
            (sites[i], sites[n + i]) =
                (at.curvature, y * at.slope + at.curvature * (self.mean + lift));
        }
        sites
    }

    /// The u for which moving the mode adds uᵀ(dK·α + dm) to the log evidence: their (5.23) and (5.24).
    pub fn through_the_mode(&self, gaussian: &Gaussian, inverse: &InverseFactor) -> DVector<f64> {
        let by_mode =
            gaussian.shares(inverse).zip_zip_map(&gaussian.lift, self.signs, |share, lift, y| {
                -0.5 * (1.0 - share) * y * self.likelihood.curvature_rate(y * (self.mean + lift))
            });
        self.damped(gaussian, by_mode)
    }
}
