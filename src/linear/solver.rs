//! The weights' posterior: Rasmussen & Williams (2.8), by QR so that ΦᵀΦ is never formed.
//!
//! With w = w₀ + S·z the prior on z is standard. Its posterior is then the least-squares problem
//! [I; Ψ]·z = [0; r], where Ψ = ΦS and r = y − Φw₀ have each row divided by its noise.

use crate::data::Observations;
use crate::gp::Trend;
use crate::numeric::{blocks, upper_inverse};
use crate::{Error, Result};
use nalgebra::DMatrix;
use std::f64::consts::TAU;
use std::ops::Range;

pub(super) struct WeightPosterior {
    pub posterior: Trend,
    pub log_evidence: f64,
    /// ‖z‖² at the posterior mean.
    pub weight_size: f64,
    /// The number of weights that the data determines: m − tr cov z.
    pub freedom: f64,
}

/// The basis at a few rows at a time.
pub(super) fn chunks<'a>(
    trend: &'a Trend,
    data: &'a Observations,
) -> impl Iterator<Item = Result<(Range<usize>, DMatrix<f64>)>> {
    blocks(0..data.len(), (2 * trend.features.count).max(256)).map(|rows| {
        let values =
            trend.features.matrix(data.points().rows(rows.clone()), &data.rows[rows.clone()])?;
        Ok((rows, values))
    })
}

/// The R of `triangle` stacked on [ΦS, y − Φw₀], with each row divided by its `noise_std_dev`.
pub(super) fn absorb_rows(
    mut triangle: DMatrix<f64>,
    prior: &Trend,
    data: &Observations,
    mut noise_std_dev: impl FnMut(usize) -> Result<f64>,
) -> Result<DMatrix<f64>> {
    let m = prior.features.count;
    for chunk in chunks(prior, data) {
        let (rows, values) = chunk?;
        let mut stacked = triangle.resize_vertically(m + 1 + rows.len(), 0.0);
        stacked.view_range_mut(m + 1.., ..m).gemm(1.0, &values, &prior.spread, 0.0);
        let expected = values * &prior.coefficients;
        for (i, row) in rows.enumerate() {
            stacked[(m + 1 + i, m)] = data.y[row] - expected[i];
            stacked.row_mut(m + 1 + i).unscale_mut(noise_std_dev(row)?);
        }
        triangle = stacked.qr().unpack_r();
    }
    Ok(triangle)
}

/// `unit` is the prior with a weight variance of 1.
pub(super) fn solve(
    unit: &Trend,
    data: &Observations,
    weight_variance: f64,
    noise_variance: f64,
) -> Result<WeightPosterior> {
    let m = unit.features.count;
    let prior = Trend { spread: &unit.spread * weight_variance.sqrt(), ..unit.clone() };
    let identity = DMatrix::from_fn(m + 1, m + 1, |i, j| f64::from(i == j && i < m));
    let mut log_evidence = 0.0;
    let triangle = absorb_rows(identity, &prior, data, |row| {
        let noise = noise_variance + data.known_noise[row];
        if noise == 0.0 {
            let reason = format!(
                "it is 0, and row {} has no known noise, but linear regression needs some; set it with `with_noise_variance`, or let `fit` learn it",
                data.rows[row]
            );
            return Err(Error::param("noise_variance", reason));
        }
        log_evidence -= 0.5 * (TAU.ln() + noise.ln());
        Ok(noise.sqrt())
    })?;
    let factor = triangle.view_range(..m, ..m).clone_owned();
    log_evidence -=
        0.5 * triangle[(m, m)].powi(2) + factor.diagonal().map(|entry| entry.abs().ln()).sum();
    let inverse = upper_inverse(&factor);
    let z = &inverse * triangle.view_range(..m, m);
    let posterior = Trend {
        coefficients: &prior.coefficients + &prior.spread * &z,
        spread: &prior.spread * &inverse,
        features: prior.features,
    };
    if !posterior
        .coefficients
        .iter()
        .chain(&posterior.spread)
        .chain([&log_evidence])
        .all(|number| number.is_finite())
    {
        return Err(Error::Overflow { what: "the log marginal likelihood", row: None });
    }
    Ok(WeightPosterior {
        posterior,
        log_evidence,
        weight_size: z.norm_squared(),
        freedom: m as f64 - inverse.norm_squared(),
    })
}
