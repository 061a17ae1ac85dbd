//! Where the search for the weight variance begins.
//!
//! The evidence has a peak for each size among the basis functions. On raw dates an intercept's lies
//! twenty powers of ten above a slope's, and no local search crosses the valley between.

use super::solver::absorb_rows;
use crate::Result;
use crate::data::Observations;
use crate::gp::Trend;
use nalgebra::DMatrix;

/// The R of [ΦS, y − Φw₀], which stands for all the rows. `unit` is the prior with v = 1.
pub(super) fn condensed(unit: &Trend, data: &Observations) -> Result<DMatrix<f64>> {
    let m = unit.features.count;
    absorb_rows(DMatrix::zeros(m + 1, m + 1), unit, data, |_| Ok(1.0))
}

/// The best weight variance v over a wide grid of ratios λ = v/σ², each with its best noise variance
/// σ², given `n` [`condensed`] rows. Also its log evidence, up to a constant.
pub(super) fn likely_weight_variance(rows: &DMatrix<f64>, n: usize) -> (f64, f64) {
    let (n, m) = (n as f64, rows.ncols() - 1);
    let least_misfit = rows[(m, m)].hypot(16.0 * f64::EPSILON * rows.column(m).norm());
    let mut root_ratio = rows.columns(0, m).norm().recip();
    let (mut best, mut variance, mut last) = (f64::NEG_INFINITY, f64::NAN, f64::NAN);
    for _ in 0..64 {
        let mut stacked = rows.clone().resize_vertically(2 * m + 1, 0.0);
        stacked.view_range_mut(m + 1.., ..m).fill_diagonal(root_ratio.recip());
        let diagonal = stacked.qr().unpack_r().diagonal().abs();
        let complexity = diagonal.rows(0, m).map(|entry| (entry * root_ratio).ln()).sum();
        let evidence = -n * diagonal[m].max(least_misfit).ln() - complexity;
        if evidence > best {
            (best, variance) = (evidence, (root_ratio * diagonal[m]).powi(2) / n);
        }
        // The complexity only grows.
        let has_hope = -n * least_misfit.ln() - complexity > best;
        if !has_hope || (evidence - last).abs() < 1e-6 {
            break;
        }
        (root_ratio, last) = (10.0 * root_ratio, evidence);
    }
    (variance, best)
}
