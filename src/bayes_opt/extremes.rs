//! Values that are far from the rest. A diverged run, a penalty or a gross violation would set the default
//! model's scale, and leave no detail among the good values.

use super::design;
use std::collections::HashSet;

/// How many times the range of the ordinary values a penalty that varies lies beyond them.
const PENALTY_RANGES: f64 = 10.0;

/// A constraint is warped only if its largest size is so many times the warp's scale.
const WIDE_RANGE: f64 = 30.0;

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

/// How an output's gains are changed for its model. Their order is kept.
#[derive(Clone, Copy, Debug)]
pub(super) enum Warp {
    None,
    /// Those that lie more than `reach` below the `usual` are drawn in, to within twice that.
    DrawnIn {
        usual: f64,
        reach: f64,
    },
    /// s·asinh(gain/s), which keeps a constraint's sign, and takes the logarithm of sizes well above s.
    Asinh(f64),
}

impl Warp {
    /// For an objective. What is usual is the median of the first that differ, since later ones crowd around the best.
    pub fn drawing_in(gains: &[f64], columns: usize) -> Self {
        let first = first_distinct(gains, design::default_size(columns) + 2);
        let usual = first[(first.len() - 1) / 2];
        Self::DrawnIn { usual, reach: 3.0 * (gains.iter().copied().fold(usual, f64::max) - usual) }
    }

    pub fn apply(self, gain: f64) -> f64 {
        match self {
            Self::DrawnIn { usual, reach } if usual - gain > reach && reach > 0.0 => {
                usual - reach * (2.0 - reach / (usual - gain))
            }
            Self::Asinh(scale) => scale * (gain / scale).asinh(),
            _ => gain,
        }
    }
}

/// The scales of [`Warp::Asinh`] that are worth trying for a constraint with these `excesses`.
pub(super) fn warp_scales(excesses: &[f64], columns: usize) -> Vec<f64> {
    let sizes = Vec::from_iter(excesses.iter().map(|own| own.abs()).filter(|&size| size > 0.0));
    let first = first_distinct(&sizes, design::default_size(columns) + 2);
    let Some(usual) = first.get(3 * first.len() / 4) else { return Vec::new() };
    let largest = sizes.iter().copied().fold(0.0, f64::max);
    let scales = [1.0, 0.1].map(|share| share * usual);
    scales.into_iter().filter(|scale| scale.is_normal() && largest > WIDE_RANGE * scale).collect()
}
