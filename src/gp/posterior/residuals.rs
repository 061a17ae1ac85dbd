//! What a fitted model's leave-one-out residuals say about it.

use super::Posterior;
use crate::Result;
use crate::data::Observations;
use crate::fit::{self, FitReport, Warning};
use crate::params::{NamedParam, Role};
use crate::solver::{Solved, Workspace};
use nalgebra::DVector;
use std::f64::consts::TAU;

/// Whether the kernel has not earned its parameters over white noise, by the Bayesian information
/// criterion, and a row's neighbours say little about it.
///
/// A free period is chosen among at least n² that the points can tell apart, and more if it is
/// sharply known. One of those will predict noise well, so then the criterion alone decides, and
/// charges for the choice.
fn explains_nothing(posterior: &Posterior, report: &FitReport, precisions: &DVector<f64>) -> bool {
    let (y, known) = (posterior.targets(), &posterior.data.known_noise);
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
    if for_periods == 0.0 && unexplained < 0.5 * deviations.norm_squared() {
        return false;
    }
    let unknown =
        ((deviations.norm_squared() - known.iter().sum::<f64>()) / n).max(f64::MIN_POSITIVE);
    let white: f64 = deviations
        .iter()
        .zip(known)
        .map(|(d, known)| -0.5 * (d * d / (known + unknown) + (TAU * (known + unknown)).ln()))
        .sum();
    let of_kernel = free()
        .filter(|param| !matches!(param.kind.role, Role::Noise | Role::Mean | Role::Origin))
        .count();
    posterior.log_marginal_likelihood() - white < 0.5 * of_kernel as f64 * n.ln() + for_periods
}

impl Posterior {
    /// Adds the warnings that are particular to regression.
    pub(crate) fn examine(&self, report: &mut FitReport) -> Result<()> {
        if report.warnings().contains(&Warning::ConstantTargets) {
            return Ok(());
        }
        // Row i's residual is αᵢ/Pᵢᵢ, with variance 1/Pᵢᵢ: Rasmussen & Williams (5.12).
        let precisions = self.precision_diagonal()?;
        // Any other mean may explain the data itself.
        if self.gp.mean.constant().is_some() && explains_nothing(self, report, &precisions) {
            report.warn(Warning::AllNoise);
        }
        let data = Observations {
            y: self.gp.mean.without_function(&self.data)?,
            ..Observations::clone(&self.data)
        };
        let column = |row| Ok(self.precision_column(row));
        if let Some(warning) = fit::outliers(&data, self.weights().clone(), precisions, &column)? {
            report.warn(warning);
        }
        Ok(())
    }

    /// The diagonal of the targets' precision P.
    pub(crate) fn precision_diagonal(&self) -> Result<DVector<f64>> {
        let Solved { factor, solution } = &*self.solved;
        factor.check_inverse_memory("leave-one-out", solution, self.gp.memory_limit)?;
        Ok(self.solved.precisions(factor.inverse_diagonal(&mut Workspace::default())?))
    }

    pub(crate) fn precision_column(&self, row: usize) -> DVector<f64> {
        let mut column = DVector::from_fn(self.data.len(), |i, _| f64::from(i == row));
        self.solved.solve(&mut column);
        column
    }
}
