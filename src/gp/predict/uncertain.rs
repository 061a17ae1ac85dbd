//! The moments of a process at an input that is itself Gaussian: Girard's moment matching, by cubature.

use super::Process;
use crate::data::QUERY;
use crate::distribution::Prediction;
use crate::numeric::{Points, cubature, symmetric_eigen};
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};

const WHAT: &str = "covariance of the input";
const MOST_COLUMNS: usize = 1024;

/// Some R, with a column for each direction of doubt, for which RRᵀ is the `covariance`.
fn root(covariance: &DMatrix<f64>, columns: usize) -> Result<DMatrix<f64>> {
    if covariance.shape() != (columns, columns) || columns > MOST_COLUMNS {
        let (rows, found) = covariance.shape();
        let reason = format!(
            "it is {rows} × {found} but the points have {columns} columns; give a square table of that size, up to {MOST_COLUMNS}"
        );
        return Err(Error::argument(WHAT, reason));
    }
    // The columns may be in any units, so it is judged by its correlations.
    let sizes = covariance.diagonal().map(f64::sqrt);
    let correlations =
        covariance.map_with_location(
            |i, j, entry| if entry == 0.0 { 0.0 } else { entry / sizes[i] / sizes[j] },
        );
    let unfit = || {
        Error::argument(
            WHAT,
            "it is not finite, symmetric and positive semi-definite; give variances on its diagonal, and covariances that imply correlations within ±1",
        )
    };
    if !(covariance.iter().all(|entry| entry.is_finite())
        && sizes.iter().all(|size| size.is_finite()))
    {
        return Err(unfit());
    }
    if !(&correlations - correlations.transpose()).iter().all(|gap| gap.abs() <= 1e-9) {
        return Err(unfit());
    }
    let (values, vectors) = symmetric_eigen(correlations)?;
    if values.iter().any(|&value| value < -1e-9) {
        return Err(unfit());
    }
    let kept = Vec::from_iter((0..columns).filter(|&k| values[k] > 1e-12));
    Ok(DMatrix::from_fn(columns, kept.len(), |i, k| {
        sizes[i] * vectors[(kept[k], i)] * values[kept[k]].sqrt()
    }))
}

/// E[μ], and E[σ²] + Var[μ].
pub(crate) fn at_uncertain(
    process: &(impl Process + ?Sized),
    x: &DMatrix<f64>,
    covariance: &DMatrix<f64>,
) -> Result<Prediction> {
    process.predictor(Points::of(x))?;
    let (mut means, mut variances) = (DVector::zeros(x.nrows()), DVector::zeros(x.nrows()));
    if x.is_empty() {
        return Ok(Prediction::new(means, variances));
    }
    let root = root(covariance, x.ncols())?;
    let (nodes, weights) = cubature::over_normal(root.ncols());
    let (offsets, weights) = (nodes * root.transpose(), DVector::from(weights));
    for row in 0..x.nrows() {
        let around = offsets.map_with_location(|_, column, offset| x[(row, column)] + offset);
        let predictor = process.predictor(Points::of(&around)).map_err(|_| {
            let reason = format!("row {row} may lie where the kernel has no value; give categories no variance, and keep clear of the poles");
            Error::argument(QUERY, reason)
        })?;
        let own = predictor.marginals(Points::of(&around), false)?;
        means[row] = own.mean.dot(&weights);
        variances[row] =
            own.mean.zip_map(&own.variance, |m, v| v + (m - means[row]).powi(2)).dot(&weights);
    }
    crate::error::ensure_finite("the variance", variances.as_slice())?;
    Ok(Prediction::new(means, variances))
}
