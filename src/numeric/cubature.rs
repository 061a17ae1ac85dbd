//! Points for averages over many dimensions.

use super::normal::deviations_holding;
use nalgebra::DMatrix;
use std::f64::consts::TAU;

/// A coordinate, in (0, 1), of one of the first 65,536 points of an Owen-scrambled Sobol sequence.
pub fn sobol(index: usize, dimension: usize, seed: u32) -> f64 {
    // Each further block of dimensions is shuffled and scrambled afresh.
    let (dimension, block) = (dimension as u32, sobol_burley::NUM_DIMENSIONS);
    let seed = seed.wrapping_add((dimension / block).wrapping_mul(0x9e37_79b9));
    f64::from(sobol_burley::sample(index as u32, dimension % block, seed)) + 0.5f64.powi(25)
}

/// Nodes, a row each, and weights for an average over a standard normal vector. Its first two moments are exact.
///
/// In up to three dimensions it is the trapezoid rule, which unlike Gauss's bears a function that changes
/// quickly. In more it is Sobol's points and their mirror images.
pub fn over_normal(dimensions: usize) -> (DMatrix<f64>, Vec<f64>) {
    let (nodes, mut weights): (DMatrix<f64>, Vec<f64>) = match dimensions {
        0 => return (DMatrix::zeros(1, 0), vec![1.0]),
        1..=3 => {
            let side: usize = [512, 64, 16][dimensions - 1];
            // This spacing balances the tails that are left out against aliasing.
            let spacing = (TAU / side as f64).sqrt().min(17.0 / side as f64);
            let nodes = DMatrix::from_fn(side.pow(dimensions as u32), dimensions, |row, d| {
                ((row / side.pow(d as u32) % side) as f64 - 0.5 * (side - 1) as f64) * spacing
            });
            let weights = nodes.row_iter().map(|node| (-0.5 * node.norm_squared()).exp()).collect();
            (nodes, weights)
        }
        _ => {
            // The first half of the sequence has one point in each of so many equal parts of each dimension.
            let half = (4 * dimensions).next_power_of_two().clamp(2048, 1 << 16);
            let sizes = Vec::from_iter((0..half / 2).map(|part| {
                let inside = (2 * part + 1) as f64 / half as f64;
                deviations_holding(inside, 1.0 - inside)
            }));
            let nodes = DMatrix::from_fn(2 * half, dimensions, |row, d| {
                let share = 2.0 * sobol(row / 2, d, 0) - 1.0;
                let size =
                    sizes[((share.abs() * sizes.len() as f64) as usize).min(sizes.len() - 1)];
                size.copysign(share) * if row % 2 == 0 { 1.0 } else { -1.0 }
            });
            (nodes, vec![1.0; 2 * half])
        }
    };
    let total: f64 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= total);
    let weighted = nodes.map_with_location(|row, _, z| z * weights[row]);
    let whitened = weighted.tr_mul(&nodes).cholesky();
    let whitened = whitened.and_then(|own| own.l().solve_lower_triangular(&nodes.transpose()));
    (whitened.map_or(nodes, |own| own.transpose()), weights)
}
