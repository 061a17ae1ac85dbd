//! Linear regression as a model for `fit`.

use super::scan::likely_weight_variance;
use super::solver::{self, Solved};
use super::{LinearModel, LinearPosterior};
use crate::Result;
use crate::data::Observations;
use crate::fit::{self, FitOptions, Model, Request};
use crate::gp::Trend;
use crate::kernels::{BoxedKernel, Kernel, Linear};
use crate::optimize::{Evaluation, Slopes};
use crate::params::{Table, Tabulated};
use nalgebra::{DMatrix, DVector};

pub(super) fn fit(
    model: &LinearModel,
    data: Observations,
    options: &FitOptions<'_>,
) -> Result<LinearPosterior> {
    options.ensure_likelihood("a linear model")?;
    fit::ensure_points(&data)?;
    let unit = model.unit_prior(data.points().row(0))?;
    let mut scales = Observations { x: DMatrix::zeros(data.len(), 1), ..data.clone() };
    for chunk in solver::chunks(&unit, &data) {
        let (rows, values) = chunk?;
        let (expected, loadings) = (&values * &unit.coefficients, values * &unit.spread);
        for (i, row) in rows.enumerate() {
            (scales.x[row], scales.y[row]) = (loadings.row(i).norm(), data.y[row] - expected[i]);
        }
    }
    let stretch = scales.y.norm() / scales.x.norm() / likely_weight_variance(&unit, &data)?.sqrt();
    if stretch.is_normal() {
        scales.x *= stretch;
    }
    let search = Regression {
        table: &model.table,
        unit: &unit,
        observed: data,
        scales,
        kernel: &Linear::new().boxed(),
    };
    let found = fit::search(&search, options)?;
    let mut posterior = LinearPosterior::new(model.with_values(&found.values), search.observed)?;
    posterior.report = Some(found.report);
    Ok(posterior)
}

struct Regression<'a> {
    table: &'a Table,
    unit: &'a Trend,
    observed: Observations,
    /// What the search takes its scales from: a linear `kernel` on each row's prior standard
    /// deviation, stretched so that the likely weight variance accounts for the targets.
    scales: Observations,
    kernel: &'a BoxedKernel,
}

impl Model for Regression<'_> {
    fn table(&self) -> &Table {
        self.table
    }

    fn kernel(&self) -> &BoxedKernel {
        self.kernel
    }

    fn data(&self) -> &Observations {
        &self.scales
    }

    fn most_at_once(&self) -> usize {
        1
    }

    fn subset(&self, rows: &[usize]) -> Self {
        Self { observed: self.observed.select(rows), scales: self.scales.select(rows), ..*self }
    }

    fn evaluate(&self, request: &Request<'_>) -> Result<Option<Evaluation>> {
        let (weight_variance, noise_variance) = (request.slots[0], request.slots[1]);
        let Ok(Solved { posterior, log_evidence, weight_size, freedom }) =
            solver::solve(self.unit, &self.observed, weight_variance, noise_variance)
        else {
            return Ok(None);
        };
        // By the noise, the slope is ½ Σ (αᵢ² − Pᵢᵢ), and the information about ½ Σ Pᵢᵢ². Both are
        // summed per unit of its coordinate, which keeps them in range.
        let rate = |slot: usize| request.directions[slot].map_or(0.0, |(_, rate)| rate);
        let (mut by_noise, mut noise_information, mut rounding) = (0.0, 0.0, log_evidence.abs());
        for chunk in solver::chunks(&posterior, &self.observed) {
            let (rows, values) = chunk?;
            let (means, loadings) = (&values * &posterior.coefficients, values * &posterior.spread);
            for (i, row) in rows.enumerate() {
                let noise = noise_variance + self.observed.known_noise[row];
                let (share, residual) = (rate(1) / noise, self.observed.y[row] - means[i]);
                let precision = 1.0 - loadings.row(i).norm_squared() / noise;
                by_noise += 0.5 * share * (residual * residual / noise - precision);
                noise_information += 0.5 * (share * precision).powi(2);
                rounding += (residual * self.observed.y[row] / noise).abs();
            }
        }
        let zeros = DVector::zeros(request.coordinates);
        let (mut gradient, mut information) = (zeros.clone(), zeros);
        let by_slot = [
            (0.5 * (weight_size - freedom), 0.5 * freedom.max(0.0)),
            (by_noise, noise_information),
        ];
        for (direction, (slope, curvature)) in request.directions.iter().zip(by_slot) {
            if let Some((coordinate, _)) = *direction {
                gradient[coordinate] += slope;
                information[coordinate] += curvature;
            }
        }
        let slopes = Slopes {
            gradient,
            curvature: DMatrix::from_diagonal(&information),
            resolution: 16.0 * f64::EPSILON * rounding,
        };
        request.answer(log_evidence, || Ok(slopes))
    }
}
