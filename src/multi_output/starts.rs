//! Where the search for the outputs' covariance begins.

use super::coupled::{Coupled, Coupling};
use crate::data::MultiObservations;
use crate::fit::TargetScale;
use crate::params::Table;
use nalgebra::DMatrix;
use std::collections::HashMap;

/// Starts for W and κ, by parameter and in units of each output's size, from the leading principal
/// components of the targets' correlations. W = 0 would be a saddle point.
pub(super) fn mixing(
    coupled: &Coupled,
    table: &Table,
    data: &MultiObservations,
    scales: &[TargetScale],
) -> HashMap<usize, f64> {
    let Coupling::Correlated { rank } = coupled.coupling else { return HashMap::new() };
    let (m, layout, filled) = (coupled.outputs, coupled.layout(), filled(data, scales));
    let mut correlations = filled.tr_mul(&filled) / filled.nrows() as f64;
    correlations.fill_diagonal(1.0);
    let eigen = correlations.symmetric_eigen();
    let mut order: Vec<usize> = (0..m).collect();
    order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
    let loadings = DMatrix::from_fn(m, rank, |j, r| {
        0.8 * eigen.eigenvectors[(j, order[r])] * eigen.eigenvalues[order[r]].max(0.05).sqrt()
    });
    let own = (0..m).map(|j| (0.9 - loadings.row(j).norm_squared()).max(0.1));
    let starts = loadings.transpose().iter().copied().chain(own).collect::<Vec<_>>();
    layout.coregion().map(|slot| table.owners()[slot]).zip(starts).collect()
}

/// Some rows of the standardised targets, with each gap filled from the nearest point that has none.
fn filled(data: &MultiObservations, scales: &[TargetScale]) -> DMatrix<f64> {
    let rows: Vec<usize> = (0..data.len()).step_by(data.len().div_ceil(500)).collect();
    let spans: Vec<f64> = data
        .x
        .column_iter()
        .map(|column| (column.max() - column.min()).max(f64::MIN_POSITIVE))
        .collect();
    let distance = |a: usize, b: usize| {
        spans
            .iter()
            .enumerate()
            .map(|(j, span)| ((data.x[(a, j)] - data.x[(b, j)]) / span).powi(2))
            .sum::<f64>()
    };
    let observed: Vec<Vec<usize>> =
        (0..data.outputs()).map(|output| data.observed(output)).collect();
    DMatrix::from_fn(rows.len(), data.outputs(), |i, output| {
        let nearest = || {
            observed[output]
                .iter()
                .copied()
                .min_by(|&a, &b| distance(a, rows[i]).total_cmp(&distance(b, rows[i])))
        };
        let row = if data.y[(rows[i], output)].is_nan() { nearest().unwrap_or(0) } else { rows[i] };
        (data.y[(row, output)] - scales[output].average) / scales[output].spread
    })
}
