//! The runs that most reduce a process's variance: Cohn's criterion.

use crate::bayes_opt::SearchSpace;
use crate::distribution::JointPrediction;
use crate::error::{ensure_count, ensure_within};
use crate::gp::{Process, ProcessExt};
use crate::numeric::Points;
use crate::{Error, Result};
use nalgebra::DMatrix;
use rand::Rng;

const MOST_RUNS: usize = 512;
/// The points that stand for the space, among which the runs are chosen.
const POINTS: usize = 1024;

/// Up to 512 points of the `space` that together most reduce the process's average variance over it, a row each.
///
/// They are chosen one at a time, each given those before, among 1,024 or more that fill the space. The parameters stay as
/// they are, so fit again after each batch.
///
/// ```
/// use covary::rand::{SeedableRng, rngs::StdRng};
/// use covary::{bayes_opt::Dimension, prelude::*, surrogate};
///
/// let posterior = Gp::new(Rbf::new(0.3)).condition(&[0.0, 0.1, 0.2, 0.8, 0.9, 1.0], &[0.0; 6])?;
/// let runs = surrogate::next_runs(&posterior, [Dimension::linear(0.0, 1.0)], 1, &mut StdRng::seed_from_u64(1))?;
/// assert!((runs[0] - 0.5).abs() < 0.02);
/// # Ok::<(), covary::Error>(())
/// ```
///
/// # Errors
/// If the space is invalid or has fewer than `count` points, and as [`ProcessExt::predict_joint`].
pub fn next_runs(
    process: &(impl Process + ?Sized),
    space: impl Into<SearchSpace>,
    count: usize,
    rng: &mut (impl Rng + ?Sized),
) -> Result<DMatrix<f64>> {
    ensure_within("number of runs", count, 0..=MOST_RUNS)?;
    let points = space.into().representatives(POINTS.max(4 * count), count, rng)?;
    ensure_dimensions(process, points.ncols())?;
    let JointPrediction { mut covariance, .. } = process.predict_joint(&points)?;
    let noise = match process.predict_observed(&points.rows(0, 1)) {
        Ok(observed) => (observed.variance()[0] - covariance[0]).max(0.0),
        // A latent function is never observed.
        Err(Error::InvalidArgument { .. }) => 0.0,
        Err(error) => return Err(error),
    };
    // In a unit of its own, so that its squares neither overflow nor underflow.
    let unit = covariance.diagonal().max().max(f64::MIN_POSITIVE);
    let noise = noise / unit + 1e-10;
    covariance /= unit;
    let (mut open, mut chosen) = (Vec::from_iter(0..points.nrows()), Vec::new());
    while chosen.len() < count {
        // A run at x takes Σ C(x, u)² / (C(x, x) + σ²) from the variances at the points u.
        let spread = |row: usize| covariance[(row, row)].max(0.0) + noise;
        let gains = open.iter().map(|&row| covariance.column(row).norm_squared() / spread(row));
        let best = gains.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |own| own.0);
        let row = open.remove(best);
        let (column, spread) = (covariance.column(row).into_owned(), spread(row));
        covariance.ger(-spread.recip(), &column, &column, 1.0);
        chosen.push(row);
    }
    Ok(points.select_rows(&chosen))
}

/// Checks that a space with these `dimensions` suits the process.
pub(super) fn ensure_dimensions(
    process: &(impl Process + ?Sized),
    dimensions: usize,
) -> Result<()> {
    match process.predictor(Points::NONE)?.columns {
        0 => Ok(()),
        columns => ensure_count(
            "dimensions in the space",
            columns,
            dimensions,
            "give one for each column of the model",
        ),
    }
}
