//! The periodogram of two columns together. A wave such as sin x₀·sin x₁ has no power in either alone.

use crate::fit::scales::Extent;
use crate::numeric::{cos_pi, sin_pi};
use nalgebra::DMatrix;

const OVERSAMPLING: f64 = 4.0;
const MOST_ROWS: usize = 1000;

/// The period along each column of the strongest wave in `y`, which has mean 0, and roughly the
/// share of its sum of squares that the wave explains.
pub(super) fn strongest_wave(columns: [(&[f64], Extent); 2], y: &[f64]) -> ([f64; 2], f64) {
    let stride = y.len().div_ceil(MOST_ROWS);
    let n = y.len().div_ceil(stride);
    let cycles = |index: usize| 1.0 + index as f64 / OVERSAMPLING;
    // A row for each point, and a cosine and a sine for each frequency that the points resolve.
    let [mut first, second] = columns.map(|(x, extent)| {
        let most_cycles = (0.5 * extent.span / extent.spacing).min(2.0 * (n as f64).sqrt());
        DMatrix::from_fn(n, 2 * (OVERSAMPLING * most_cycles).max(1.0) as usize, |row, wave| {
            let half_turns =
                2.0 * cycles(wave / 2) * ((x[row * stride] - extent.least) / extent.span);
            if wave % 2 == 0 { cos_pi(half_turns) } else { sin_pi(half_turns) }
        })
    });
    first.row_iter_mut().zip(y.iter().step_by(stride)).for_each(|(mut row, y)| row *= *y);
    let sums = first.transpose() * second;
    let powers = DMatrix::from_fn(sums.nrows() / 2, sums.ncols() / 2, |i, j| {
        sums.fixed_view::<2, 2>(2 * i, 2 * j).norm_squared()
    });
    let (i, j) = powers.iamax_full();
    let squares: f64 = y.iter().step_by(stride).map(|y| y * y).sum();
    (
        [columns[0].1.span / cycles(i), columns[1].1.span / cycles(j)],
        4.0 * powers[(i, j)] / (n as f64 * squares),
    )
}
