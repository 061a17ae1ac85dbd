//! A mixture of any distributions at one point.

use super::marginal::{Marginal, Tail, crps_outwards};
use crate::numeric::{log_sum_exp, quadrature};

/// Each part comes after its weight, and those add up to 1.
pub(crate) struct Blend<M>(pub Vec<(f64, M)>);

impl<M> Blend<M> {
    /// The mean and the variance, given those of a part.
    pub fn moments(&self, of_part: impl Fn(&M) -> [f64; 2]) -> [f64; 2] {
        let each = Vec::from_iter(self.0.iter().map(|(weight, part)| (weight, of_part(part))));
        let mean: f64 = each.iter().map(|(weight, [mean, _])| *weight * mean).sum();
        [
            mean,
            each.iter()
                .map(|(weight, [own, variance])| *weight * (variance + (own - mean).powi(2)))
                .sum(),
        ]
    }
}

impl<M: Marginal> Marginal for Blend<M> {
    fn log_density(&self, y: f64) -> Option<f64> {
        let logs = self.0.iter().map(|(weight, part)| Some(weight.ln() + part.log_density(y)?));
        Some(log_sum_exp(logs.collect::<Option<Vec<_>>>()?.into_iter()))
    }

    fn tail(&self, tail: Tail, y: f64) -> f64 {
        self.0.iter().map(|(weight, part)| weight * part.tail(tail, y)).sum()
    }

    fn crps(&self, y: f64) -> f64 {
        crps_outwards(self, y, 0.0)
    }

    fn tail_end(&self, tail: Tail, probability: f64) -> f64 {
        let mut ends = Vec::from_iter(
            self.0.iter().map(|(_, part)| part.tail_end(tail, probability).min(f64::MAX)),
        );
        ends.sort_by(f64::total_cmp);
        // The parts' own quantiles may lie many powers of ten apart, so the search is first among those.
        let is_before = |y| (self.tail(tail, y) < probability) == (tail == Tail::Lower);
        let next = ends.partition_point(|&y| is_before(y)).min(ends.len() - 1);
        // Of the two neighbours that are left, this is the one that may hold a probability of its own.
        quadrature::bisect([ends[next.saturating_sub(1)], ends[next]], is_before)
            [usize::from(tail == Tail::Lower)]
    }
}
