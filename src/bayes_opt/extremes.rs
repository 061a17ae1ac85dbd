//! Values that are far worse than the rest. A diverged run or a penalty would set the default
//! model's scale, and leave no detail among the good values.

use super::design;
use std::collections::HashSet;

/// How many times the range of the ordinary values a penalty that varies lies beyond them.
const PENALTY_RANGES: f64 = 10.0;

/// The first `count` of the gains that differ, best first. A gain is a value with the sign that
/// makes higher better.
fn first_distinct(gains: &[f64], count: usize) -> Vec<f64> {
    let mut seen = HashSet::new();
    let distinct = gains.iter().map(|gain| gain + 0.0).filter(|gain| seen.insert(gain.to_bits()));
    let mut first = Vec::from_iter(distinct.take(count));
    first.sort_by(|a, b| b.total_cmp(a));
    first
}

/// The gain below which a result is a penalty: it says where not to look, and nothing of the
/// objective elsewhere. It is −∞ unless a cliff parts the gains.
///
/// Later results crowd around the best, and so may leave a gap in the gains of any objective. A
/// cliff therefore counts only among the first results, or if the gains below it lie on a ledge.
pub(super) fn least_ordinary(gains: &[f64], columns: usize) -> f64 {
    let best = gains.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let above_cliff = |gains: &[f64], needs_ledge: bool| {
        let sorted = first_distinct(gains, usize::MAX);
        (2..sorted.len()).find_map(|above| {
            let (top, foot, worst) = (sorted[above - 1], sorted[above], sorted[sorted.len() - 1]);
            // A constant penalty needs no great height. But a few gains may lie close by chance.
            let is_constant =
                foot == worst && gains.iter().filter(|&&gain| gain == foot).count() > 1;
            let height = if is_constant { 1.0 } else { PENALTY_RANGES };
            let is_cliff =
                top - foot > height * 100f64.powf(1.0 / (above - 1) as f64) * (best - top);
            let is_ledge = foot - worst < top - foot;
            (is_cliff && (is_ledge || !needs_ledge))
                .then(|| top.midpoint(foot).max(best - PENALTY_RANGES * (best - top)))
        })
    };
    let design = &gains[..gains.len().min(design::default_size(columns))];
    above_cliff(gains, true).or_else(|| above_cliff(design, false)).unwrap_or(f64::NEG_INFINITY)
}

/// Draws in the gains that are far worse than usual, in their order.
///
/// What is usual is the median of the first that differ, since later ones crowd around the best.
pub(super) fn drawn_in(gains: &[f64], columns: usize) -> Vec<f64> {
    let usual = first_distinct(gains, design::default_size(columns) + 2);
    let median = usual[(usual.len() - 1) / 2];
    let reach = 3.0 * (gains.iter().copied().fold(median, f64::max) - median);
    let draw_in = |&gain: &f64| match (median - gain) / reach {
        beyond if beyond > 1.0 && reach > 0.0 => median - reach * (2.0 - beyond.recip()),
        _ => gain,
    };
    gains.iter().map(draw_in).collect()
}
