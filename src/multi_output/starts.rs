//! Where the search for the outputs' covariance begins.

use super::coupled::{Coupled, Coupling};
use crate::data::MultiObservations;
use crate::fit::TargetScale;
use crate::params::Table;
use nalgebra::DMatrix;
use std::collections::HashMap;

/// Starts for W, κ and V, by parameter and in units of each output's size, from the leading principal
/// components of the targets' correlations. W = 0 would be a saddle point. A fidelity's multiple starts at ±1.
pub(super) fn mixing(
    coupled: &Coupled,
    table: &Table,
    data: &MultiObservations,
    scales: &[TargetScale],
) -> HashMap<usize, f64> {
    if coupled.coupling == Coupling::Shared {
        return HashMap::new();
    }
    let (rank, noise_rank) = (coupled.rank(), coupled.noise_rank);
    let (layout, filled) = (coupled.layout(), filled(data, scales));
    let mut correlations = filled.tr_mul(&filled) / filled.nrows() as f64;
    correlations.fill_diagonal(1.0);
    let signs = (1..coupled.outputs).map(|j| correlations[(j, j - 1)].signum()).collect();
    let loadings = components(correlations, rank, 0.05);
    let own = loadings.row_iter().map(|row| (0.9 - row.norm_squared()).max(0.1));
    let of_signal = match coupled.coupling {
        Coupling::Fidelities => signs,
        _ => [
            loadings.transpose().as_slice().repeat(coupled.terms),
            Vec::from_iter(own).repeat(coupled.terms),
        ]
        .concat(),
    };
    let mut starts = Vec::from_iter((layout.loadings.start..).zip(of_signal));
    if noise_rank > 0 {
        // What differs between neighbours is mostly noise.
        let (rows, distance) = (sampled_rows(data), distances(data));
        let nearest = |i: usize| {
            let others = (0..rows.len()).filter(|&k| k != i);
            others
                .min_by(|&a, &b| distance(rows[a], rows[i]).total_cmp(&distance(rows[b], rows[i])))
                .unwrap_or(i)
        };
        let gaps = filled.select_rows(&Vec::from_iter((0..rows.len()).map(nearest))) - &filled;
        let loadings = components(gaps.tr_mul(&gaps) / (2 * rows.len()) as f64, noise_rank, 1e-4);
        starts.extend(layout.noise_loadings.zip(loadings.transpose().iter().copied()));
    }
    starts.into_iter().map(|(slot, start)| (table.owners()[slot], start)).collect()
}

/// Loadings for most of the variance of the leading components, each of which has at least the `least`.
fn components(covariance: DMatrix<f64>, count: usize, least: f64) -> DMatrix<f64> {
    let (m, eigen) = (covariance.nrows(), covariance.symmetric_eigen());
    let mut order: Vec<usize> = (0..m).collect();
    order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
    DMatrix::from_fn(m, count, |j, r| {
        0.8 * eigen.eigenvectors[(j, order[r])] * eigen.eigenvalues[order[r]].max(least).sqrt()
    })
}

fn sampled_rows(data: &MultiObservations) -> Vec<usize> {
    (0..data.len()).step_by(data.len().div_ceil(500)).collect()
}

/// The squared distance between two rows, in units of each column's span.
fn distances(data: &MultiObservations) -> impl Fn(usize, usize) -> f64 {
    let spans = Vec::from_iter(
        data.x.column_iter().map(|column| (column.max() - column.min()).max(f64::MIN_POSITIVE)),
    );
    move |a, b| {
        spans
            .iter()
            .enumerate()
            .map(|(j, span)| ((data.x[(a, j)] - data.x[(b, j)]) / span).powi(2))
            .sum()
    }
}

/// Some rows of the standardised targets, with each gap filled from the nearest point that has none.
fn filled(data: &MultiObservations, scales: &[TargetScale]) -> DMatrix<f64> {
    let (rows, distance) = (sampled_rows(data), distances(data));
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
