//! What a fitted model's leave-one-out residuals say about it.

use super::Posterior;
use crate::Result;
use crate::fit::{FitReport, Warning};
use crate::params::{NamedParam, Role};
use nalgebra::DVector;
use std::f64::consts::TAU;

/// Adds the warnings that are particular to regression.
pub(super) fn examine(posterior: &Posterior, report: &mut FitReport) -> Result<()> {
    if report.warnings().contains(&Warning::ConstantTargets) {
        return Ok(());
    }
    // Row i's residual is αᵢ/Pᵢᵢ, with variance 1/Pᵢᵢ: Rasmussen & Williams (5.12).
    let precisions = posterior.solver.precision_diagonal(&posterior.gp)?;
    // Any other mean may explain the data itself.
    if posterior.gp.mean.constant().is_some() && explains_nothing(posterior, report, &precisions) {
        report.warn(Warning::AllNoise);
    }
    let rows = outliers(posterior, precisions);
    if !rows.is_empty() {
        report.warn(Warning::Outliers { rows });
    }
    Ok(())
}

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
    let of_kernel =
        free().filter(|param| !matches!(param.kind.role, Role::Noise | Role::Mean)).count();
    posterior.log_marginal_likelihood() - white < 0.5 * of_kernel as f64 * n.ln() + for_periods
}

/// Rows whose residual is extreme by the model's own error bars, by the other rows' residuals
/// (since outliers inflate the fitted noise) and against the targets' spread.
///
/// An outlier spoils its neighbours' residuals, so each is removed before the next is sought.
fn outliers(posterior: &Posterior, mut precisions: DVector<f64>) -> Vec<usize> {
    const MOST: usize = 20;
    let n = precisions.len();
    let spread =
        posterior.targets().add_scalar(-posterior.targets().mean()).norm() / (n as f64).sqrt();
    let mut weights = posterior.weights().clone();
    let mut removed: Vec<(usize, DVector<f64>)> = Vec::new();

    while removed.len() < MOST.min(n / 5) {
        let kept =
            (0..n).filter(|&i| precisions[i] > 0.0 && removed.iter().all(|(row, _)| *row != i));
        let mut scores: Vec<(f64, usize)> =
            kept.map(|i| (weights[i].abs() / precisions[i].sqrt(), i)).collect();
        scores.sort_by(|a, b| a.0.total_cmp(&b.0));
        let Some(&(score, worst)) = scores.last() else { break };
        let (median, _) = scores[scores.len() / 2];
        let robust_std_dev = median / 0.6745;
        let miss = (weights[worst] / precisions[worst]).abs();
        let is_outlier = score > 3.5 && score > 6.0 * robust_std_dev && miss > 0.02 * spread;
        // Real noise has heavier tails than a Gaussian, so the first row has a higher bar. It is
        // lower for few rows, among which no score can pass √n.
        let is_gross = score > (0.55 * (n as f64).sqrt()).min(7.0) || score > 12.0 * robust_std_dev;
        if !is_outlier || (removed.is_empty() && !is_gross) {
            break;
        }
        // Removing a row takes c·cᵀ from P, where c is its column over the root of its diagonal.
        let mut column = DVector::from_fn(n, |i, _| f64::from(i == worst));
        posterior.solver.solve(&mut column);
        removed.iter().for_each(|(_, earlier)| column.axpy(-earlier[worst], earlier, 1.0));
        column /= precisions[worst].sqrt();
        weights.axpy(-weights[worst] / column[worst], &column, 1.0);
        precisions -= column.component_mul(&column);
        removed.push((worst, column));
    }
    let mut rows: Vec<usize> = removed.iter().map(|&(row, _)| posterior.data.rows[row]).collect();
    rows.sort_unstable();
    rows
}
