//! The sizes of things in the data, from which the search takes its units.

use crate::numeric::vector::average;

/// The root mean square, safe from overflow and underflow.
fn rms(values: impl ExactSizeIterator<Item = f64> + Clone) -> f64 {
    let count = values.len() as f64;
    let largest = values.clone().fold(0.0, |largest, value| value.abs().max(largest));
    if largest == 0.0 {
        return 0.0;
    }
    largest * (values.map(|value| (value / largest).powi(2)).sum::<f64>() / count).sqrt()
}

fn median(mut values: Vec<f64>) -> f64 {
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}

#[derive(Clone, Copy)]
pub(crate) struct TargetScale {
    pub average: f64,
    /// The root mean square about the average. Never zero.
    pub spread: f64,
    /// The same about the model's mean, if that is fixed: what the kernel has to account for.
    pub size: f64,
    pub is_constant: bool,
    pub has_free_mean: bool,
}

impl TargetScale {
    /// There may be no `known_noise`.
    pub fn new(y: &[f64], known_noise: &[f64], fixed_mean: Option<f64>) -> Self {
        let known_noise = || known_noise.iter().chain(std::iter::repeat(&0.0));
        // A target whose known noise is far above the others' says nothing about their scale.
        let middle = median(y.to_vec());
        let typical = median(
            y.iter()
                .zip(known_noise())
                .map(|(y, known)| (y - middle).abs() + known.sqrt())
                .collect(),
        );
        // Targets that have overflowed are all kept, and give a scale that the search refuses.
        let is_informative =
            |&(_, known): &(&f64, &f64)| known.sqrt() <= 100.0 * typical || typical.is_nan();
        let y: Vec<f64> =
            y.iter().zip(known_noise()).filter(is_informative).map(|(y, _)| *y).collect();
        let average = average(&y);
        let spread = rms(y.iter().map(|y| y - average));
        let is_constant = spread <= 2.0 * f64::EPSILON * average.abs();
        let spread = match is_constant {
            false => spread,
            true if average == 0.0 => 1.0,
            true => average.abs(),
        };
        let size = spread.hypot(fixed_mean.map_or(0.0, |mean| mean - average));
        Self { average, spread, size, is_constant, has_free_mean: fixed_mean.is_none() }
    }

    /// The scale of the same deviations, multiplied by `factor`.
    pub(super) fn times(self, factor: f64) -> Self {
        Self { spread: self.spread * factor, size: self.size * factor, ..self }
    }
}

/// The layout of the points in one column, or in several taken together.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Extent {
    pub least: f64,
    /// From the least value to the greatest. Zero for a constant column.
    pub span: f64,
    /// The span that evenly spread values would have for the same standard deviation.
    pub width: f64,
    /// The width without the gaps between clusters and the reach of stray values.
    pub bulk: f64,
    /// The median and the least gap between neighbouring distinct values.
    pub spacing: f64,
    pub finest: f64,
    /// The root mean square distance from the origin.
    pub magnitude: f64,
}

impl Extent {
    pub fn of_column(values: &[f64]) -> Self {
        let mut sorted = values.to_vec();
        sorted.sort_by(f64::total_cmp);
        let mut gaps: Vec<f64> =
            sorted.windows(2).map(|pair| pair[1] - pair[0]).filter(|&gap| gap > 0.0).collect();
        gaps.sort_by(f64::total_cmp);
        let centre = average(values);
        let width = 12f64.sqrt() * rms(values.iter().map(|value| value - centre));
        let spacing = gaps.get(gaps.len() / 2).copied().unwrap_or(f64::INFINITY);
        Self {
            least: sorted[0],
            span: sorted[sorted.len() - 1] - sorted[0],
            width,
            // Values spread at random have a median gap of ln 2 times their mean gap.
            bulk: width.min(spacing * (gaps.len() + 1) as f64 / std::f64::consts::LN_2),
            spacing,
            finest: gaps.first().copied().unwrap_or(f64::INFINITY),
            magnitude: rms(values.iter().copied()),
        }
    }

    pub fn merge(self, other: Self) -> Self {
        Self {
            least: self.least.min(other.least),
            span: self.span.hypot(other.span),
            width: self.width.hypot(other.width),
            bulk: self.bulk.hypot(other.bulk),
            spacing: self.spacing.min(other.spacing),
            finest: self.finest.min(other.finest),
            magnitude: self.magnitude.hypot(other.magnitude),
        }
    }
}
