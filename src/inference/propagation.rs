//! Expectation propagation and the variational bound, which are both fixed points of the sites.
//!
//! All sites move at once, so a sweep is one factorisation and not n rank-one updates.
//! Anderson's acceleration then extrapolates from the last few sweeps.

use super::sites::{ROUNDING, SitePosterior, floored, is_weak};
use super::{Approximation, LatentModel, Sites};
use crate::Result;
use crate::likelihood::{Datum, Expansion, ObservationModel};
use crate::numeric::{LeastSquares, parallel};
use nalgebra::{DMatrix, DVector};
use std::collections::VecDeque;

/// The sweeps before which a step that does not shrink may yet do so.
const PATIENCE: usize = 30;
/// The sweeps that the extrapolation looks back on.
const MEMORY: usize = 8;

/// One row under the present posterior.
#[derive(Clone, Copy)]
pub(super) struct RowMarginal {
    datum: Datum,
    mean: f64,
    variance: f64,
    /// αᵢ, and 1 − τᵢΣᵢᵢ.
    weight: f64,
    share: f64,
}

impl RowMarginal {
    fn cavity(self) -> [f64; 2] {
        let variance = self.variance / self.share;
        [self.mean - self.weight * variance, variance]
    }

    /// What takes the cavity to a tilted distribution. See [`SiteUpdate`].
    fn site(self, Expansion { log, slope, curvature }: Expansion) -> [f64; 3] {
        let [mean, variance] = self.cavity();
        let narrowing = (1.0 - variance * curvature).max(f64::EPSILON);
        let term = log + 0.5 * (self.weight * self.weight * variance - self.share.ln());
        let precision = floored(curvature / narrowing, variance);
        [precision, slope + precision * (mean + variance * slope), term]
    }
}

/// A row's new τ and ν, and its term of the log evidence, given the likelihood and its parameters.
pub(super) type SiteUpdate = fn(&dyn ObservationModel, &[f64], RowMarginal) -> [f64; 3];

/// Matches the moments of the cavity times the likelihood: Rasmussen & Williams (3.56) to (3.59).
pub(super) fn match_moments(
    likelihood: &dyn ObservationModel,
    theta: &[f64],
    row: RowMarginal,
) -> [f64; 3] {
    let [mean, variance] = row.cavity();
    row.site(likelihood.tilted(theta, row.datum, mean, variance))
}

/// The variance up to which a log rate's Gaussian is left as it is.
pub(super) const WIDE: f64 = 1.0;

/// The same for a log rate. A count of 0 cuts off the upper tail, which a Gaussian of the same variance would keep, and in which
/// exp(f) has its mean. So where the variance is wide, the Gaussian matches that mean instead.
pub(super) fn match_rates(
    likelihood: &dyn ObservationModel,
    theta: &[f64],
    row: RowMarginal,
) -> [f64; 3] {
    let [mean, variance] = row.cavity();
    let mut tilted = likelihood.tilted(theta, row.datum, mean, variance);
    let narrowed = variance * (1.0 - variance * tilted.curvature);
    if narrowed > WIDE {
        // exp(f)·N(f | m, v) = exp(m + v/2)·N(f | m + v, v).
        let raised = likelihood.tilted(theta, row.datum, mean + variance, variance).log;
        let matched = variance + 2.0 * (raised - tilted.log - variance * tilted.slope);
        tilted.curvature = (1.0 - matched.max(WIDE).min(narrowed) / variance) / variance;
    }
    row.site(tilted)
}

/// The natural-gradient step for E[log p(y | f)] − KL(q ‖ prior), the KL method of Nickisch &
/// Rasmussen (2008).
pub(super) fn raise_bound(
    likelihood: &dyn ObservationModel,
    theta: &[f64],
    row: RowMarginal,
) -> [f64; 3] {
    let Expansion { log, slope, curvature } =
        likelihood.expected(theta, row.datum, row.mean, row.variance);
    [curvature, slope + row.mean * curvature, log + 0.5 * (1.0 - row.share)]
}

impl LatentModel<'_> {
    /// A row whose site counts for nothing keeps any `earlier` variance under Vecchia's approximation, where predicting it would
    /// cost far more than the sweep. Should that be too wide, its site grows, and gives the variance again.
    pub(super) fn row_marginals(
        &self,
        posterior: &mut SitePosterior,
        earlier: Option<&DVector<f64>>,
    ) -> Result<Vec<RowMarginal>> {
        let earlier = earlier.filter(|_| self.prior.plan.is_local());
        let [mut variances, shares] = self.prior.marginals(posterior, |_| earlier.is_none())?;
        if let Some(earlier) = earlier {
            (0..self.len())
                .filter(|&row| is_weak(shares[row]))
                .for_each(|row| variances[row] = earlier[row]);
        }
        let (lift, weights) = (&posterior.lift, posterior.solved.weights());
        let row = |i: usize| RowMarginal {
            datum: self.data[i],
            mean: self.prior.mean[i] + lift[i],
            variance: variances[i],
            weight: weights[i],
            share: shares[i],
        };
        Ok((0..self.len()).map(row).collect())
    }

    /// Sweeps until `update` leaves the sites as they are.
    pub(super) fn propagate(
        &self,
        update: SiteUpdate,
        warm: Option<Sites>,
        most_sweeps: usize,
    ) -> Result<Option<Approximation>> {
        let n = self.len();
        let mut sites = warm.unwrap_or_else(|| Sites::zeros(2 * n));
        let (mut history, mut damping) = (VecDeque::<Sweep>::new(), 1.0f64);
        let (mut is_extrapolated, mut accepted) = (false, None);
        for count in 1..=most_sweeps {
            let outcome = self.sweep(update, sites, history.back())?;
            let last = history.back().map_or(f64::INFINITY, |last| last.change);
            // From a wide prior the sites grow for many sweeps, by steps that do not shrink. Only steps
            // that turn back call for damping.
            let holds_course = outcome.as_ref().is_some_and(|(sweep, _)| {
                history.back().is_none_or(|last| sweep.is_along(&last.step))
            });
            let is_forced =
                history.len() == 1 && damping < 0.01 || holds_course && !is_extrapolated;
            let factor = match outcome {
                Some((sweep, approximation))
                    if sweep.change < self.tolerance
                        || (last..ROUNDING).contains(&sweep.change) && count > PATIENCE =>
                {
                    return Ok(Some(approximation));
                }
                Some((sweep, _)) if sweep.change < 2.0 * last || is_forced => {
                    accepted = Some(sweep.sites.clone());
                    history.push_back(sweep);
                    history.drain(..history.len().saturating_sub(MEMORY));
                    if holds_course { 1.25 } else { 0.7 }
                }
                _ if history.is_empty() => break,
                _ => {
                    history.drain(..history.len() - 1);
                    0.5
                }
            };
            if !is_extrapolated {
                damping = (factor * damping).min(1.0);
            }
            let extrapolated = extrapolate(history.make_contiguous(), damping);
            is_extrapolated = extrapolated.is_some();
            sites = extrapolated.unwrap_or_else(|| {
                history.drain(..history.len() - 1);
                history[0].damped(damping)
            });
        }
        let last =
            accepted.map(|sites| self.sweep(update, sites, history.back())).transpose()?.flatten();
        Ok(last.map(|(_, approximation)| Approximation { has_converged: false, ..approximation }))
    }

    fn sweep(
        &self,
        update: SiteUpdate,
        sites: Sites,
        last: Option<&Sweep>,
    ) -> Result<Option<(Sweep, Approximation)>> {
        let Some(mut posterior) = self.prior.posterior(sites)? else { return Ok(None) };
        let (n, rows) =
            (self.len(), self.row_marginals(&mut posterior, last.map(|last| &last.variances))?);
        let updates = parallel::map(rows.chunks(64), 2e4 * n as f64, |rows| {
            Vec::from_iter(rows.iter().map(|&row| update(self.likelihood, self.theta, row)))
        })
        .concat();

        let (means, variances) =
            (&self.prior.mean + &posterior.lift, DVector::from_fn(n, |i, _| rows[i].variance));
        let step = Sites::from_fn(2 * n, |k, _| updates[k % n][k / n]) - &posterior.sites;
        let mut sweep =
            Sweep { sites: posterior.sites.clone(), step, means, variances, change: 0.0 };
        sweep.change = sweep.effect(&sweep.step).norm();
        let log_evidence = updates.iter().map(|[.., term]| term).sum::<f64>()
            - 0.5 * posterior.solved.weights().dot(&posterior.lift)
            - posterior.complexity;
        let is_finite = (sweep.change + log_evidence).is_finite();
        Ok(is_finite
            .then_some((sweep, Approximation { posterior, log_evidence, has_converged: true })))
    }
}

struct Sweep {
    sites: Sites,
    /// To the updated sites, and the size of its effect.
    step: Sites,
    change: f64,
    means: DVector<f64>,
    variances: DVector<f64>,
}

impl Sweep {
    fn damped(&self, damping: f64) -> Sites {
        &self.sites + &self.step * damping
    }

    fn is_along(&self, step: &Sites) -> bool {
        self.effect(&self.step).dot(&self.effect(step)) > 0.0
    }

    /// What a step of each site alone would do to its row: to the precision as a fraction, and to the
    /// mean in deviations.
    fn effect(&self, step: &Sites) -> DVector<f64> {
        let n = self.means.len();
        step.map_with_location(|k, _, own| match k.checked_sub(n) {
            None => own * self.variances[k],
            Some(i) => (own - step[i] * self.means[i]) * self.variances[i].sqrt(),
        })
    }
}

/// A damped step from the mix of the `history`'s sites whose step is least, unless that leads
/// backwards.
fn extrapolate(history: &[Sweep], damping: f64) -> Option<Sites> {
    let damped = |sweep: &Sweep| sweep.damped(damping);
    let (latest, earlier) = (&history[history.len() - 1], &history[..history.len() - 1]);
    let (plain, n) = (damped(latest), latest.means.len());
    // The oldest sweeps are dropped until the rest are independent.
    let fit = (0..earlier.len()).find_map(|first| {
        let changes = Vec::from_iter(
            earlier[first..].iter().map(|sweep| latest.effect(&(&latest.step - &sweep.step))),
        );
        Some((first, LeastSquares::new(DMatrix::from_columns(&changes)).ok()?))
    });
    let (first, fit) = fit?;
    let mix = fit.take_from(&mut latest.effect(&latest.step));
    let mut sites = earlier[first..]
        .iter()
        .zip(&mix)
        .fold(plain.clone(), |sites, (sweep, &share)| sites - (&plain - damped(sweep)) * share);
    for i in 0..n {
        if sites[i] <= 0.0 {
            (sites[i], sites[n + i]) = (plain[i], plain[n + i]);
        }
    }
    latest.is_along(&(&sites - &latest.sites)).then_some(sites)
}
