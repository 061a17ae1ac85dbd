//! Outliers and level shifts, by the score tests of a fitted model.
//!
//! For a regressor s, the statistic is sᵀα/√(sᵀPs). An outlier's s marks one row, and a shift's every row from one on.

use super::member::Trial;
use super::structure::Structure;
use crate::Result;
use crate::fit::HeldOut;
use crate::kernels::reduced_turns;
use crate::numeric::{normal, vector};
use nalgebra::DVector;

/// The deviations at which an outlier and a shift count, on many rows.
const OUTLIER: f64 = 4.5;
const SHIFT: f64 = 5.0;
/// So many surprises in a row at the end are news, and not outliers.
pub(super) const RUN: usize = 3;
/// The places at which a shift is tested.
const CANDIDATES: usize = 4;

/// The rows on each side from which a local deviation is judged, and the multiple of their median size that is three quarters of it.
const STRETCH: usize = 13;
const LOCAL_SCALE: f64 = 1.1;

pub(super) enum Anomaly {
    /// In ascending order.
    Outliers(Vec<usize>),
    Shift(f64),
}

/// How much further a score must go on this many rows, whose scale is in doubt.
fn allowance(rows: usize) -> f64 {
    1.0 + 6.0 / rows as f64
}

/// The score at which one row is an outlier.
pub(super) fn outlier_score(rows: usize) -> f64 {
    OUTLIER * allowance(rows)
}

/// The deviation of some scores of which a tenth, or four, may be wild. An upper quantile allows for heavy tails too.
fn robust_scale(scores: &[f64]) -> f64 {
    let share = (1.0 - 4.0 / scores.len() as f64).clamp(0.5, 0.9);
    let sizes = Vec::from_iter(scores.iter().map(|score| score.abs()));
    vector::quantiles(&sizes, [share])[0] / normal::deviations_holding(share, 1.0 - share)
}

/// The deviation to expect of each row's score, or `None` if too few rows can tell. Where many targets are one value, such
/// as 0, only the others count, and where the series is noisier for a stretch, that stretch does.
fn scales(scores: &[f64], y: &[f64], held_out: &HeldOut) -> Option<Vec<f64>> {
    let [least, median] = vector::quantiles(y, [0.0, 0.5]);
    let is_common = |value: &f64| 3 * y.iter().filter(|&own| own == value).count() > y.len();
    let common = [least, median].into_iter().find(is_common);
    let telling = Vec::from_iter(
        held_out.rows().filter(|&row| Some(y[row]) != common).map(|row| scores[row]),
    );
    // A few wild rows can explain all the variance, but a score that the model finds small is no surprise.
    let whole = (telling.len() >= 8).then(|| robust_scale(&telling).max(0.2))?;
    let sizes = Vec::from_iter(scores.iter().map(|score| score.abs()));
    let median_from = |first: usize| {
        let first = first.min(y.len().saturating_sub(STRETCH));
        vector::quantiles(&sizes[first..y.len().min(first + STRETCH)], [0.5])[0]
    };
    let local = |row: usize| {
        LOCAL_SCALE * median_from(row).max(median_from((row + 1).saturating_sub(STRETCH)))
    };
    Some((0..y.len()).map(|row| local(row).max(whole)).collect())
}

/// The plainest that a `trial` on sorted rows shows. The rows of events are never outliers.
pub(super) fn plainest(
    trial: &Trial,
    structure: &Structure,
    may_shift: bool,
) -> Result<Option<Anomaly>> {
    let (posterior, slightest) = (&trial.posterior, 1e-4 * trial.choice.spread);
    let (held_out, data) = (posterior.held_out()?, posterior.data());
    let (n, times) = (data.len(), data.points().column(0));
    let scores = Vec::from_iter(
        (0..n).map(|row| Some(held_out.score(row)).filter(|z| z.is_finite()).unwrap_or(0.0)),
    );
    let Some(scales) = scales(&scores, data.y.as_slice(), &held_out) else { return Ok(None) };
    let counts = |row: usize| {
        row < n && held_out.residual(row).abs() > slightest && !structure.marks(data.points(), row)
    };
    let size = |row: usize| if counts(row) { scores[row].abs() / scales[row] } else { 0.0 };
    let worst = (0..n).map(size).fold(0.0, f64::max);

    let sums = held_out
        .weights
        .iter()
        .scan(0.0, |sum, weight| Some(std::mem::replace(sum, *sum + weight)));
    let mut places = Vec::from_iter(
        sums.enumerate()
            .filter(|&(row, _)| (2..n - 1).contains(&row) && times[row - 1] < times[row]),
    );
    places.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    let shifts =
        places.into_iter().take(CANDIDATES * usize::from(may_shift)).map(|(first, sum)| {
            let mut step = DVector::from_fn(n, |row, _| f64::from(row >= first));
            posterior.solved().whiten(&mut step);
            // Where there is a step already, nothing is left of this one.
            let is_new = step.norm_squared() > 1e-8 * held_out.precisions[first];
            let is_real =
                is_new && step.norm() > 0.0 && sum.abs() > slightest * step.norm_squared();
            (first, if is_real { sum.abs() / step.norm() / scales[first] } else { 0.0 })
        });
    let (first, shift) = shifts.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((0, 0.0));
    if shift > worst.max(SHIFT * allowance(n)) {
        return Ok(Some(Anomaly::Shift(times[first])));
    }
    // An outlier makes its neighbours look wrong too, and a shift the rows on each side of it.
    let least = outlier_score(n).max(0.3 * worst).max(shift.min(0.99 * worst));
    let is_peak = |&row: &usize| {
        size(row) > least && size(row) > size(row.wrapping_sub(1)) && size(row) >= size(row + 1)
    };
    let rows = Vec::from_iter((0..n).filter(is_peak));
    Ok((!rows.is_empty()).then_some(Anomaly::Outliers(rows)))
}

/// The largest set of these `rows` that fall at one phase of a `period`, if most of its turns have one, and the `chance` of that
/// among rows at random is low enough.
pub(super) fn recurring(
    times: &[f64],
    rows: &[usize],
    period: f64,
    spacing: f64,
    chance: f64,
) -> Option<Vec<usize>> {
    // Years and months are not all of one length.
    let slack = match period / spacing {
        steps if (steps - steps.round()).abs() < 0.1 => 0.4,
        25.0..35.0 | 85.0..95.0 => 2.5,
        _ => 1.1,
    };
    let in_phase = |&first: &usize| {
        let is_near = |row: &&usize| {
            (reduced_turns(times[**row] - times[first], period) * period).abs() <= slack * spacing
        };
        Vec::from_iter(rows.iter().filter(is_near).copied())
    };
    let peaks = rows.iter().take(64).map(in_phase).max_by_key(Vec::len)?;
    let repeats =
        peaks.windows(2).filter(|pair| times[pair[1]] - times[pair[0]] > 0.5 * period).count();
    let of_one = (rows.len() - 1) as f64 / times.len() as f64 * (2.0 * f64::floor(slack) + 1.0);
    let is_regular =
        (repeats + 1) as f64 >= 0.7 * ((times[times.len() - 1] - times[0]) / period).floor();
    (repeats > 0 && is_regular && rows.len() as f64 * of_one.powi(repeats as i32) < chance)
        .then_some(peaks)
}

/// Sorted targets, with those that stand far from their running median drawn in. A spike still shows where it is.
pub(super) fn winsorised(y: &[f64]) -> DVector<f64> {
    let median =
        |row: usize| vector::quantiles(&y[row.saturating_sub(4)..y.len().min(row + 5)], [0.5])[0];
    let medians = DVector::from_fn(y.len(), |row, _| median(row));
    let gaps = DVector::from_column_slice(y) - &medians;
    let moved = Vec::from_iter(gaps.iter().copied().filter(|&gap| gap != 0.0));
    let limit = if moved.len() < 8 { f64::INFINITY } else { OUTLIER * robust_scale(&moved) };
    gaps.map_with_location(|row, _, gap| {
        if gap.abs() > limit { medians[row] + limit.copysign(gap) } else { y[row] }
    })
}
