//! What a fitted model's leave-one-out residuals say about it.

use super::Posterior;
use crate::Result;
use crate::data::Observations;
use crate::fit::{self, FitReport, HeldOut, Residuals, Warning};
use crate::params::{NamedParam, Role};
use crate::solver::{Solved, Workspace};
use nalgebra::DVector;
use std::f64::consts::TAU;

/// Whether the kernel has not earned its parameters over white noise. With only a few, a row's
/// neighbours must also say little about it; many can be tuned until they seem to say much.
///
/// A free period is chosen among at least n² that the points can tell apart, and more if it is
/// sharply known. One of those will predict noise well, so then the criterion alone decides, and
/// charges for the choice.
fn explains_nothing(posterior: &Posterior, report: &FitReport, precisions: &DVector<f64>) -> bool {
    let (y, known) = (posterior.targets(), &posterior.data().known_noise);
    let n = y.len() as f64;
    let deviations = y.add_scalar(-y.mean());
    let free = || posterior.gp().params().iter().filter(|param| param.is_free());
    let choices = |period: &NamedParam| {
        let error = report.standard_error(period.name()).ok().flatten();
        error.map_or(0.0, |error| period.value() / error).max(n * n)
    };
    let for_periods: f64 = free()
        .filter(|param| param.kind.role == Role::Period)
        .map(|period| choices(period).ln())
        .sum();
    let unexplained = posterior.weights().component_div(precisions).norm_squared();
    let of_kernel = free()
        .filter(|param| !matches!(param.kind.role, Role::Noise | Role::Mean | Role::Origin))
        .count() as f64;
    if for_periods == 0.0 && of_kernel < 5.0 && unexplained < 0.5 * deviations.norm_squared() {
        return false;
    }
    let unknown =
        ((deviations.norm_squared() - known.iter().sum::<f64>()) / n).max(f64::MIN_POSITIVE);
    let white: f64 = deviations
        .iter()
        .zip(known)
        .map(|(d, known)| -0.5 * (d * d / (known + unknown) + (TAU * (known + unknown)).ln()))
        .sum();
    // By chance, each parameter gains half a nat.
    let chance = (0.5 * of_kernel * n.ln()).min(0.5 * of_kernel.min(2.0 * n) + 2.5);
    posterior.log_marginal_likelihood() - white < chance + for_periods
}

impl Posterior {
    /// Adds the warnings that are particular to regression. `lacks_a_term` is a dearer test for correlated
    /// residuals, which the kernel may have taken up.
    pub(crate) fn examine(
        &self,
        report: &mut FitReport,
        held_out: &HeldOut,
        lacks_a_term: impl FnOnce() -> bool,
    ) -> Result<()> {
        if report.warnings().contains(&Warning::ConstantTargets) {
            return Ok(());
        }
        // Any other mean may explain the data itself.
        if self.gp.mean.constant().is_some() && explains_nothing(self, report, &held_out.precisions)
        {
            report.warn(Warning::AllNoise);
        }
        let data = Observations {
            y: self.gp.mean.without_function(self.data())?,
            ..Observations::clone(self.data())
        };
        let solve = |vector| Ok(self.precision_times(vector));
        let is_correlated =
            || fit::are_correlated(self.solved().solution.whitened.as_slice()) || lacks_a_term();
        let warnings =
            Residuals { data: &data, held_out, solve: &solve }.warnings(report, is_correlated)?;
        warnings.into_iter().for_each(|warning| report.warn(warning));
        Ok(())
    }

    pub(crate) fn held_out(&self) -> Result<HeldOut> {
        let noise = self.gp.values().noise_variance + self.jitter;
        Ok(HeldOut::new(
            self.weights().clone(),
            self.precision_diagonal()?,
            noise,
            &self.data().known_noise,
        ))
    }

    /// The diagonal of the targets' precision P.
    pub(crate) fn precision_diagonal(&self) -> Result<DVector<f64>> {
        let Solved { factor, solution } = &**self.solved();
        factor.check_inverse_memory("leave-one-out", solution, self.gp.memory_limit)?;
        Ok(self.solved().precisions(factor.inverse_diagonal(&mut Workspace::default())?))
    }

    /// P times a `vector`.
    pub(crate) fn precision_times(&self, mut vector: DVector<f64>) -> DVector<f64> {
        self.solved().solve(&mut vector);
        vector
    }
}
