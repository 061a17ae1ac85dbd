//! Conditioning on a matrix that may be singular to rounding.
//!
//! Jitter is the least noise that lets the matrix factor. It is only ever a cure for rounding: if
//! it changes the answer, the model needs real noise, and that is the user's choice.

use super::covariance::Covariance;
use super::dense::Dense;
use crate::linalg::{BAND, EDGE, Scratch, blocks, vector};
use crate::{Error, Result};
use nalgebra::DVector;

/// How far jitter and rounding may move a training mean, as a fraction of the targets' size.
pub(super) const LARGEST_MISS: f64 = 1e-4;

/// The jitters to try, in units of n·ε times the largest prior variance.
const LADDER: [f64; 5] = [0.0, 1e1, 1e2, 1e3, 1e4];

/// The solver and the jitter that it needed. `rows` are the numbers that errors give the points.
pub(super) fn solve(
    covariance: &dyn Covariance,
    noise: &[f64],
    centred: &DVector<f64>,
    rows: &[usize],
) -> Result<(Dense, f64)> {
    let n = covariance.order();
    let largest_variance = covariance.diagonal().into_iter().fold(0.0, f64::max);
    let precision = n as f64 * f64::EPSILON;
    let is_noisy = noise.iter().all(|&noise| noise > LADDER[1] * precision * largest_variance);
    let tolerance = LARGEST_MISS * centred.amax();
    let mut failed_row = 0;

    for rung in LADDER {
        let jitter = if rung == 0.0 { 0.0 } else { rung * precision * largest_variance };
        let jittered: Vec<f64> = noise.iter().map(|noise| noise + jitter).collect();
        let dense = match Dense::new(covariance, &jittered, centred)? {
            Ok(dense) => dense,
            Err(row) if has_finite_row(covariance, row, jittered[row]) => {
                failed_row = row;
                continue;
            }
            Err(row) => {
                return Err(Error::Overflow { what: "the covariance of x", row: Some(rows[row]) });
            }
        };
        if rung == 0.0 && !is_noisy && dense.factor.least_scaled_eigenvalue() < precision {
            continue;
        }
        if !dense.is_finite() {
            return Err(Error::Overflow { what: "the log marginal likelihood", row: None });
        }
        let rounding = 4.0 * f64::EPSILON * largest_variance * dense.weights.lp_norm(1);
        if jitter * dense.weights.amax() + rounding > tolerance {
            check_misses(&misses(covariance, noise, centred, &dense.weights), tolerance, rows)?;
        }
        return Ok((dense, jitter));
    }
    Err(Error::NotPositiveDefinite { what: "x", row: rows[failed_row] })
}

fn has_finite_row(covariance: &dyn Covariance, row: usize, noise: f64) -> bool {
    blocks(0..row + 1, BAND * EDGE).all(|others| {
        let mut entries = Scratch::new(others.len());
        covariance.fill(others, row..row + 1, &mut entries);
        entries.iter().all(|entry| (entry + noise).is_finite())
    })
}

/// |(K + diag(noise))·α − (y − m)|, which exact weights would make zero.
fn misses(
    covariance: &dyn Covariance,
    noise: &[f64],
    centred: &DVector<f64>,
    weights: &DVector<f64>,
) -> Vec<f64> {
    let n = covariance.order();
    let mut reached: Vec<f64> = (0..n).map(|i| noise[i] * weights[i]).collect();
    for rows in blocks(0..n, BAND) {
        for columns in blocks(0..n, EDGE) {
            let mut block = Scratch::new(rows.len() * columns.len());
            covariance.fill(rows.clone(), columns.clone(), &mut block);
            vector::add_product(&mut reached[rows.clone()], &block, &weights.as_slice()[columns]);
        }
    }
    reached.iter().zip(centred).map(|(reached, target)| (reached - target).abs()).collect()
}

fn check_misses(misses: &[f64], tolerance: f64, rows: &[usize]) -> Result<()> {
    let mut worst: Vec<usize> = (0..misses.len()).filter(|&i| misses[i] > tolerance).collect();
    worst.sort_by(|&i, &j| misses[j].total_cmp(&misses[i]));
    let Some(miss) = worst.first().map(|&i| misses[i]) else { return Ok(()) };
    let worst = worst.iter().take(5).filter(|&&i| misses[i] > 0.1 * miss);
    let mut rows: Vec<usize> = worst.map(|&i| rows[i]).collect();
    rows.sort_unstable();
    Err(Error::NeedsNoise { rows, miss })
}
