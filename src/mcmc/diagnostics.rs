//! Rank-normalised split R-hat and bulk effective sample size, the diagnostics of Vehtari et al. (2021).

use crate::numeric::normal;
use nalgebra::DMatrix;

#[derive(Clone, Copy, Debug)]
pub(super) struct Diagnostics {
    pub r_hat: f64,
    pub effective_size: f64,
}

impl Diagnostics {
    /// For one parameter's draws, chain after chain.
    pub fn new(draws: &[f64], chains: usize) -> Self {
        // A chain that drifts shows as two halves that disagree.
        let (length, half) = (draws.len() / chains, draws.len() / chains / 2);
        let halves = DMatrix::from_fn(half, 2 * chains, |i, j| {
            draws[j / 2 * length + j % 2 * (length - half) + i]
        });
        let bulk = normal_scores(&halves);
        // Distances from the middle show chains that differ only in their spread.
        let (within, total) = variances(&bulk);
        let (tail_within, tail_total) = variances(&normal_scores(&bulk.abs()));
        if within == 0.0 {
            return Self { r_hat: f64::INFINITY, effective_size: 1.0 };
        }
        Self {
            r_hat: (total / within).max(tail_total / tail_within).sqrt(),
            effective_size: effective_size(bulk),
        }
    }
}

/// Each draw's rank among them all, as a normal quantile. Ties share their average rank.
fn normal_scores(draws: &DMatrix<f64>) -> DMatrix<f64> {
    let mut sorted = draws.as_slice().to_vec();
    sorted.sort_by(f64::total_cmp);
    draws.map(|draw| {
        let ends = sorted.partition_point(|&other| other < draw)
            + sorted.partition_point(|&other| other <= draw);
        let centred = (ends as f64 - sorted.len() as f64) / (sorted.len() as f64 + 0.25);
        if centred == 0.0 {
            0.0
        } else {
            normal::deviations_holding(centred.abs(), 1.0 - centred.abs()).copysign(centred)
        }
    })
}

/// The mean variance within the columns, and the estimate of the whole variance that adds what lies between them.
fn variances(chains: &DMatrix<f64>) -> (f64, f64) {
    let (n, m) = (chains.nrows() as f64, chains.ncols() as f64);
    let within = chains.row_variance().mean();
    let between = chains.row_mean().variance() * m / (m - 1.0);
    (within * n / (n - 1.0), within + between)
}

/// Sums autocorrelations in pairs while they stay positive and falling, as Geyer proposed.
fn effective_size(mut chains: DMatrix<f64>) -> f64 {
    let ((within, total), n, count) = (variances(&chains), chains.nrows(), chains.len() as f64);
    chains.column_iter_mut().for_each(|mut chain| chain.add_scalar_mut(-chain.mean()));
    let correlation = |lag: usize| match lag {
        0 => 1.0,
        _ => {
            1.0 - (within - chains.rows(0, n - lag).dot(&chains.rows(lag, n - lag)) / count) / total
        }
    };
    let pairs = (0..n / 2)
        .map(|pair| correlation(2 * pair) + correlation(2 * pair + 1))
        .take_while(|&sum| sum > 0.0);
    let (sum, _) = pairs
        .fold((0.0, f64::INFINITY), |(sum, least), pair| (sum + pair.min(least), pair.min(least)));
    count / (2.0 * sum - 1.0).max(count.log10().recip())
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng, rngs::StdRng};
    use rand_distr::StandardNormal;

    /// Four stationary autoregressive chains, for which the effective size is n·(1 − ρ)/(1 + ρ).
    fn chains(rho: f64) -> Vec<f64> {
        let (mut rng, mut x) = (StdRng::seed_from_u64(0), 0.0);
        let step = |_| {
            x = rho * x + (1.0 - rho * rho).sqrt() * rng.sample::<f64, _>(StandardNormal);
            x
        };
        (0..20_000).map(step).collect()
    }

    #[test]
    fn mixed_chains_have_the_effective_size_of_theory() {
        for rho in [-0.3, 0.0, 0.8] {
            let found = Diagnostics::new(&chains(rho), 4);
            approx::assert_relative_eq!(
                found.effective_size,
                2e4 * (1.0 - rho) / (1.0 + rho),
                max_relative = 0.12
            );
            assert!((0.999..1.005).contains(&found.r_hat), "{found:?}");
        }
    }

    #[test]
    fn chains_that_differ_in_place_or_spread_or_that_drift_or_stick_are_caught() {
        let faults: [fn(usize, f64) -> f64; 4] = [
            |i, x| if i < 5000 { x + 1.0 } else { x },
            |i, x| if i < 5000 { x * 3.0 } else { x },
            |i, x| x + (i % 5000) as f64 / 3000.0,
            |_, _| 1.0,
        ];
        for fault in faults {
            let draws: Vec<f64> =
                chains(0.0).into_iter().enumerate().map(|(i, x)| fault(i, x)).collect();
            assert!(Diagnostics::new(&draws, 4).r_hat > 1.05);
        }
    }
}
