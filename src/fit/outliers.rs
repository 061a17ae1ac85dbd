//! Names the rows whose targets look wrong, in any model of regression.

use super::{HeldOut, Warning};
use crate::Result;
use crate::data::{Observations, other_rows};
use crate::numeric::memory;
use nalgebra::DVector;

/// The most rows that are found by their residuals. Each holds a vector as long as the data.
const MOST_OUTLIERS: usize = 20;

/// Gives a column of the targets' precision P.
type PrecisionColumn<'a> = dyn Fn(usize) -> Result<DVector<f64>> + 'a;

/// A warning about any rows that are [`sentinels`], or that the others do not predict. Those of the second
/// kind are taken out of `held_out`.
pub(crate) fn outliers(
    data: &Observations,
    held_out: &mut HeldOut,
    column: &PrecisionColumn<'_>,
) -> Result<Option<Warning>> {
    let mut found = sentinels(data);
    // Sentinels ruin a fit, whose residuals then blame their neighbours.
    if found.is_empty() {
        found = unpredicted(&data.y, held_out, column)?;
    }
    Ok(about_outliers(found.into_iter().map(|row| data.rows[row])))
}

pub(crate) fn about_outliers(rows: impl IntoIterator<Item = usize>) -> Option<Warning> {
    let rows = Vec::from_iter(std::collections::BTreeSet::from_iter(rows));
    (!rows.is_empty()).then_some(Warning::Outliers { rows })
}

/// Rows with one or two values that lie beyond the others: up to a tenth of the rows by ten times the
/// others' range, or up to half by half of it if the value is a [code](is_code). No model is needed, so
/// it holds wherever they lie, and however they have ruined the fit.
pub(crate) fn sentinels(data: &Observations) -> Vec<usize> {
    let (n, mut found) = (data.len(), Vec::new());
    for sign in [1.0, -1.0].into_iter().filter(|_| n >= 5) {
        let mut sorted = Vec::from_iter(data.y.iter().map(|y| sign * y));
        sorted.sort_unstable_by(f64::total_cmp);
        let gap = |last: usize| sorted[last + 1] - sorted[last];
        let highest = (0..n - 1).rev().take(n / 2).filter(|&last| gap(last) > 0.0).take(2);
        let range = |last: usize| sorted[last] - sorted[n / 5];
        let is_apart = |&last: &usize| {
            let is_few = n - 1 - last <= (n / 10).max(2);
            let is_gross = is_few && range(last) > 0.0 && gap(last) > 10.0 * range(last);
            is_gross || (is_code(sorted[last + 1]) && gap(last) > 0.5 * range(last))
        };
        if let Some(last) = highest.filter(is_apart).last() {
            let is_beyond = |&row: &usize| {
                sign * data.y[row] > sorted[last] && 3.0 * data.known_noise[row].sqrt() < gap(last)
            };
            found.extend((0..n).filter(is_beyond));
        }
    }
    found.sort_unstable();
    // A point that is itself far from the others may well have such a target.
    let others = if found.is_empty() { Vec::new() } else { other_rows(n, &found) };
    for column in data.x.column_iter().filter(|_| !others.is_empty()) {
        let usual = column.select_rows(&others);
        let (least, most) = (usual.min(), usual.max());
        found.retain(|&row| {
            least == most || (least - column[row]).max(column[row] - most) <= most - least
        });
    }
    found
}

/// Whether it is two or more nines, such as −9999 or 99.9, which by custom mark a missing value.
fn is_code(value: f64) -> bool {
    let digits = value.abs().to_string().replace('.', "");
    digits.len() >= 2 && digits.bytes().all(|digit| digit == b'9')
}

/// Rows whose leave-one-out residual is extreme by the model's own error bars, by the other rows'
/// residuals (since outliers inflate the fitted noise) and against the targets' spread.
///
/// An outlier spoils its neighbours' residuals, so each is removed before the next is sought.
fn unpredicted(
    y: &DVector<f64>,
    HeldOut { weights, precisions, .. }: &mut HeldOut,
    column: &PrecisionColumn<'_>,
) -> Result<Vec<usize>> {
    let n = y.len();
    let spread = y.add_scalar(-y.mean()).norm() / (n as f64).sqrt();
    let mut removed: Vec<(usize, DVector<f64>)> = Vec::new();
    while removed.len() < MOST_OUTLIERS.min(n / 5) {
        let kept = (0..n).filter(|&i| precisions[i] > 0.0);
        let mut scores: Vec<(f64, usize)> =
            kept.map(|i| (weights[i].abs() / precisions[i].sqrt(), i)).collect();
        scores.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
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
        memory::check(
            "naming the outliers",
            6.0 * n as f64,
            memory::DEFAULT_LIMIT,
            "use fewer rows",
        )?;
        // Removing a row takes c·cᵀ from P, where c is its column over the root of its diagonal.
        let mut column = column(worst)?;
        removed.iter().for_each(|(_, earlier)| column.axpy(-earlier[worst], earlier, 1.0));
        column /= precisions[worst].sqrt();
        weights.axpy(-weights[worst] / column[worst], &column, 1.0);
        *precisions -= column.component_mul(&column);
        precisions[worst] = 0.0;
        removed.push((worst, column));
    }
    Ok(removed.into_iter().map(|(row, _)| row).collect())
}
