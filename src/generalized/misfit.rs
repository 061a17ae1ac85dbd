//! The warnings that are particular to families.

use super::evidence::Observed;
use super::{GeneralizedGp, GeneralizedPosterior};
use crate::Result;
use crate::fit::{self, Finding, FitOptions, FitReport, Warning};
use crate::likelihood::{Scatter, Support};
use crate::params::Param;

/// A kernel that has taken up the counts' scatter spends a degree of freedom on fewer rows than this.
const ROWS_PER_FREEDOM: f64 = 8.0;
/// The nats by which an effect of each row must then do better.
const MARGIN: f64 = 4.0;

impl GeneralizedPosterior {
    /// The search's evidence `is_refined` if it was that of expectation propagation.
    pub(super) fn examine(
        &self,
        report: &mut FitReport,
        is_refined: bool,
        options: &FitOptions<'_>,
    ) -> Result<()> {
        let defaults = (self.model.family.description.params)(Some(&self.data));
        for (index, param) in self.model.params().iter().enumerate() {
            let is_ours = defaults.iter().any(|default| {
                default.name == param.name
                    && default.bounds().is_some()
                    && default.bounds() == param.bounds()
            });
            if is_ours
                && report.finding(param.name())? == Some(Finding::AtBound)
                && !self.needs_heavier_tails()
            {
                report.excuse_bound(index);
            }
        }
        if !self.converged() {
            report.warn(Warning::InferenceNotConverged);
        } else if self.is_rigid()
            && (self.is_overdispersed() || self.prefers_row_effects(report, is_refined, options)?)
        {
            report.warn(Warning::Overdispersion);
        }
        Ok(())
    }

    /// Whether Student's t holds too few of the held-out rows, by three standard errors and a twentieth.
    fn needs_heavier_tails(&self) -> bool {
        let least = 0.9 - f64::max(0.05, 0.9 / (self.data.len() as f64).sqrt());
        let coverage = || self.leave_one_out()?.coverage(self.targets(), 0.9);
        matches!(self.model.scatter(), Scatter::ScaleMixture(_))
            && coverage().is_ok_and(|share| share < least)
    }

    /// Whether it has no dispersion to learn, although its targets could show one.
    fn is_rigid(&self) -> bool {
        let is_binary = self.model.family.description.support == Support::Successes
            && self.data.known_noise.iter().all(|&trials| trials <= 1.0);
        !self.model.has_noise_variance() && self.model.family.own.is_empty() && !is_binary
    }

    /// Whether the counts lie further from what the others predict than they should: by a fifth, and by three and a half
    /// standard errors.
    fn is_overdispersed(&self) -> bool {
        let Ok(held_out) = self.leave_one_out() else { return false };
        let squares =
            (self.targets() - held_out.mean()).zip_map(held_out.variance(), |gap, variance| {
                if variance > 0.0 { gap * gap / variance } else { 1.0 }
            });
        squares.mean() > 1.2f64.max(1.0 + 3.5 * (squares.variance() / squares.len() as f64).sqrt())
    }

    /// A kernel can take up the scatter by giving up its long scales, and then leaves no trace of it in the residuals.
    fn prefers_row_effects(
        &self,
        report: &FitReport,
        is_refined: bool,
        options: &FitOptions<'_>,
    ) -> Result<bool> {
        let is_busy = self.solution.held_out.freedom() > self.data.len() as f64 / ROWS_PER_FREEDOM;
        let further = options.further(report, 1, 4).filter(|_| is_busy && options.carries_doubt());
        let Some((options, own)) = further.zip(report.optima().first()) else { return Ok(false) };
        let gp = self.model.gp.clone().with_noise_variance(Param::new(0.0));
        let loose = GeneralizedGp {
            inducing: self.model.inducing.clone(),
            neighbors: self.model.neighbors,
            ..GeneralizedGp::new(gp, self.model.family.clone())
        };
        let other = fit::search(&Observed::new(&loose, &self.data, is_refined)?, &options)?.report;
        Ok(other.optima().first().is_some_and(|best| best.objective() > own.objective() + MARGIN))
    }
}
