//! The known noise to expect of a new row.

use std::collections::BTreeMap;

/// A histogram of known noise variances, which shards can merge.
#[derive(Clone, Debug, Default)]
pub(crate) struct NoiseLevels {
    /// For each binary exponent, the number of positive variances that have it, and their average.
    bins: BTreeMap<u64, (f64, f64)>,
}

impl NoiseLevels {
    pub fn of(variances: &[f64]) -> Self {
        let mut levels = Self::default();
        levels.add(variances);
        levels
    }

    pub fn add(&mut self, variances: &[f64]) {
        self.merge(variances.iter().map(|&variance| (1.0, variance)));
    }

    /// Takes in each count of rows with its average variance. A negative count takes rows out.
    pub fn merge(&mut self, bins: impl IntoIterator<Item = (f64, f64)>) {
        for (count, variance) in bins.into_iter().filter(|&(_, variance)| variance > 0.0) {
            let (total, average) = self.bins.entry(variance.to_bits() >> 52).or_default();
            *total += count;
            *average += (variance - *average) * (count / *total);
            if *total == 0.0 {
                self.bins.remove(&(variance.to_bits() >> 52));
            }
        }
    }

    /// Each count of rows with its average variance, the least first.
    pub fn bins(&self) -> impl DoubleEndedIterator<Item = (f64, f64)> {
        self.bins.values().copied()
    }

    /// The average over this many `rows`, of which any that it has not counted have none.
    ///
    /// A huge variance is how a bad row is discounted, and says nothing of the next. So rows do not
    /// count whose deviation is ten times that which nine in ten stay within, or a hundred times the
    /// median row's, with the model's own `noise` variance.
    pub fn typical(&self, rows: f64, noise: f64) -> f64 {
        let below_the_top = |top: f64| {
            let mut above = 0.0;
            let bin = self.bins().rfind(|(count, _)| {
                above += count;
                above > top
            });
            bin.map_or(0.0, |(_, variance)| variance)
        };
        let most = f64::min(
            1e2 * (below_the_top(0.1 * rows) + noise),
            1e4 * (below_the_top(0.5 * rows) + noise),
        );
        let (kept, discounted): (Vec<_>, Vec<_>) =
            self.bins().partition(|&(_, variance)| variance <= most);
        let rows = rows - discounted.iter().map(|(count, _)| count).sum::<f64>();
        kept.iter().fold(0.0, |sum, (count, variance)| sum + variance * (count / rows))
    }
}

/// As [`NoiseLevels::typical`].
pub(crate) fn typical_noise(variances: &[f64], noise: f64) -> f64 {
    NoiseLevels::of(variances).typical(variances.len() as f64, noise)
}

/// Rows that may have known noise.
pub(crate) trait KnownNoise: Sync {
    /// As [`NoiseLevels::typical`].
    fn typical(&self, noise: f64) -> f64;
}

impl KnownNoise for Vec<f64> {
    fn typical(&self, noise: f64) -> f64 {
        typical_noise(self, noise)
    }
}
