//! Finds rows that are other rows, rounded.
//!
//! Nearness alone cannot tell a rounded copy from a second reading that agrees. The digits can: in a
//! copy, every number is exactly what rounding makes of the original.

use super::Observations;
use nalgebra::DVectorView;
use std::borrow::Cow;

/// The coarsest rounding that is looked for, in standard deviations of a column.
const COARSEST: f64 = 0.03;
/// How many of the next larger targets each row is compared with.
const WINDOW: usize = 32;
/// Rounding must have taken this many decimals, which one number in 1,000 lacks by chance.
const LEAST_DECIMALS: usize = 3;
/// So under one match in this many rows is chance. It is also too few to hide the noise.
const ROWS_PER_MATCH: usize = 500;

/// The data with each rounded copy made exact, given the rows in the order of their targets.
pub(super) fn without_rounding<'a>(
    data: &'a Observations,
    by_target: &[usize],
) -> Cow<'a, Observations> {
    if data.len() < 2 {
        return Cow::Borrowed(data);
    }
    let points = data.points();
    let y = Vec::from_iter(by_target.iter().map(|&row| data.y[row]));
    let columns = Vec::from_iter((0..points.columns()).map(|j| points.column(j)));
    let coarsest = |values: &[f64]| COARSEST * DVectorView::from(values).variance().sqrt();
    let (y_tolerance, loose) = (coarsest(&y), Vec::from_iter(columns.iter().map(|x| coarsest(x))));
    let mut strict = None;
    let is_tied = |i: usize| (i > 0 && y[i - 1] == y[i]) || y.get(i + 1) == Some(&y[i]);
    let decimals_of_y = Vec::from_iter(y.iter().map(|&y| decimals(y)));

    let mut matches = Vec::new();
    for i in 0..y.len() {
        for j in (i + 1..y.len()).take(WINDOW).take_while(|&j| y[j] - y[i] <= y_tolerance) {
            let may_be_rounded = y[i] == y[j]
                || y[i] as f32 == y[j] as f32
                || decimals_of_y[i].abs_diff(decimals_of_y[j]) >= LEAST_DECIMALS;
            let (a, b) = (by_target[i].min(by_target[j]), by_target[i].max(by_target[j]));
            let is_within = |tolerances: &[f64]| {
                columns.iter().zip(tolerances).all(|(x, &most)| (x[a] - x[b]).abs() <= most)
            };
            if !may_be_rounded || !is_within(&loose) {
                continue;
            }
            // A common target, such as 0, is no evidence, and on a line smooth data looks rounded. The points
            // must then be closer than neighbours.
            let gaps = || Vec::from_iter(columns.iter().map(|x| 0.3 * usual_gap(x)));
            if (columns.len() == 1 || is_tied(i) || is_tied(j))
                && !is_within(strict.get_or_insert_with(gaps))
            {
                continue;
            }
            let mut numbers = columns.iter().map(|x| [x[a], x[b]]).chain([[y[i], y[j]]]);
            if numbers.clone().any(|[a, b]| a != b)
                && numbers.all(|[a, b]| rounds_to(a, b) || rounds_to(b, a))
            {
                matches.push([a, b]);
            }
        }
    }
    if ROWS_PER_MATCH * matches.len() < data.len() {
        return Cow::Borrowed(data);
    }
    matches.sort_unstable();
    let mut originals = Vec::from_iter(0..data.len());
    matches.iter().for_each(|&[earlier, later]| originals[later] = originals[earlier]);
    Cow::Owned(data.select(&originals))
}

fn decimals(value: f64) -> usize {
    value.to_string().split_once('.').map_or(0, |(_, decimals)| decimals.len())
}

/// Whether `coarse` is `fine` to 12 digits, or what single precision or fewer decimals make of it.
fn rounds_to(fine: f64, coarse: f64) -> bool {
    let (single, kept) = (fine as f32, decimals(coarse));
    (fine - coarse).abs() <= 1e-12 * fine.abs()
        || f64::from(single) == coarse
        || single.to_string().parse() == Ok(coarse)
        || (kept + LEAST_DECIMALS <= decimals(fine)
            && (fine - coarse).abs() <= 0.500_001 * 0.1f64.powi(kept as i32))
}

/// The upper quartile of the gaps between distinct values: up to half may be between copies.
fn usual_gap(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let mut gaps = Vec::from_iter(sorted.windows(2).map(|x| x[1] - x[0]).filter(|&gap| gap > 0.0));
    gaps.sort_by(f64::total_cmp);
    gaps.get(3 * gaps.len() / 4).copied().unwrap_or(0.0)
}

impl Observations {
    /// The least gap between two targets, if so many are equal that they must have been rounded, and otherwise 0.
    pub fn resolution(&self) -> f64 {
        let mut sorted = self.y.as_slice().to_vec();
        sorted.sort_by(f64::total_cmp);
        // Sums and changes of unit leave equal values a few bits apart.
        let gaps = sorted
            .windows(2)
            .filter(|pair| pair[1] - pair[0] > 1e-13 * pair[0].abs())
            .map(|pair| pair[1] - pair[0]);
        let (count, least) =
            gaps.fold((0, f64::INFINITY), |(count, least), gap| (count + 1, least.min(gap)));
        if count > 0 && 4 * (count + 1) <= 3 * sorted.len() { least } else { 0.0 }
    }
}
