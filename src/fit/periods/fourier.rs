//! Fourier sums at irregular points, by spreading each point over a grid and transforming that.

use crate::numeric::{cos_pi, sin_pi};
use rustfft::{FftPlanner, num_complex::Complex64};
use std::ops::Range;

/// Σ w·exp(−2πi·k·t) over the pairs (t, w), for each k in `cycles`, to 5e-4 of Σ|w|.
pub(super) fn sums(
    pairs: impl Iterator<Item = (f64, f64)>,
    cycles: Range<usize>,
) -> Vec<Complex64> {
    let size = (4 * cycles.len()).next_power_of_two();
    let (centre, mut grid) = (cycles.start.midpoint(cycles.end), vec![Complex64::ZERO; size]);
    for (time, weight) in pairs {
        // The middle of the band is moved to frequency 0, where the grid is most faithful.
        let half_turns = -2.0 * centre as f64 * time;
        let value = weight * Complex64::new(cos_pi(half_turns), sin_pi(half_turns));
        let place = time * size as f64;
        let (cell, a) = (place as usize, place - (place as usize) as f64);
        let b = 1.0 - a;
        let spline =
            [b * b * b, 4.0 - 3.0 * a * a * (1.0 + b), 4.0 - 3.0 * b * b * (1.0 + a), a * a * a];
        for (step, share) in spline.into_iter().enumerate() {
            grid[(cell + step + size - 1) & (size - 1)] += value * (share / 6.0);
        }
    }
    FftPlanner::new().plan_fft_forward(size).process(&mut grid);
    // The transform of the cubic B-spline is sinc⁴.
    let undone = |k: usize| {
        let offset = (k as f64 - centre as f64) / size as f64;
        let sinc = if k == centre { 1.0 } else { sin_pi(offset) / (std::f64::consts::PI * offset) };
        grid[k.wrapping_sub(centre) & (size - 1)] / sinc.powi(4)
    };
    cycles.map(undone).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_match_the_direct_sums() {
        let pairs = || (0..50).map(f64::from).map(|i| (0.2 * (i * i).sin().abs(), i.cos()));
        for cycles in [3..4, 3..259, 100_000..100_077] {
            for (k, sum) in cycles.clone().zip(sums(pairs(), cycles)) {
                let wave = |(t, w)| Complex64::from_polar(w, -std::f64::consts::TAU * k as f64 * t);
                assert!((pairs().map(wave).sum::<Complex64>() - sum).norm() < 5e-3);
            }
        }
    }
}
