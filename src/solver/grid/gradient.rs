//! The likelihood's derivatives on a grid.
//!
//! With Kₐ the kernel on one axis's points and D axes, dK = Σₐ dKₐ ⊗ (the other C) − (D − 1)·dv·⊗C.

use super::eigenbasis::{Eigenbasis, axis_matrix, kronecker_product, outer};
use crate::Result;
use crate::kernels::{Contraction, Term};
use crate::numeric::{EDGE, Points, blocks, memory, product_with_transpose, vector};
use crate::solver::Derivatives;
use crate::solver::factorization::Differentiation;
use nalgebra::DMatrix;

/// The derivative of the kernel on some `points` by each slot, one after another.
fn slopes(kernel: Term<'_>, points: Points<'_>) -> Result<Vec<f64>> {
    let (n, mut all) = (points.len(), memory::zeros(kernel.theta.len() * points.len().pow(2))?);
    for columns in blocks(0..n, EDGE).filter(|_| !kernel.theta.is_empty()) {
        let mut sink =
            Contraction::storing(n * columns.len(), &mut all[n * columns.start..], n * n);
        kernel.differentiate(points, points.rows(columns), &mut sink);
    }
    Ok(all)
}

impl Eigenbasis {
    /// ααᵀ − A⁻¹, summed over the other axes with their C. Its `weights` are in the eigenbasis.
    fn axis_weights(&self, axis: usize, weights: &[Vec<f64>]) -> Result<Vec<f64>> {
        let (size, inner) =
            (self.values[axis].len(), self.axes.sizes().take(axis).product::<usize>());
        let others = outer(
            self.values
                .iter()
                .enumerate()
                .filter(|(other, _)| *other != axis)
                .map(|(_, own)| &own[..]),
        );
        // The cells, with this axis first.
        let cells =
            || (0..others.len()).map(|rest| (rest, rest % inner + rest / inner * inner * size));
        let mut square = vec![0.0; size * size];
        for (rest, first) in cells() {
            (0..size).for_each(|i| {
                square[i * (size + 1)] -= others[rest] * self.scales[first + i * inner].powi(2)
            });
        }
        for alpha in weights {
            let mut unfolded = memory::with_capacity(alpha.len())?;
            for (rest, first) in cells() {
                let root = others[rest].sqrt();
                unfolded
                    .extend(alpha[first..].iter().step_by(inner).take(size).map(|own| root * own));
            }
            vector::add_scaled(
                &mut square,
                1.0,
                &product_with_transpose(&unfolded, &unfolded, others.len())?,
            );
        }
        kronecker_product([&self.vectors[axis]; 2].into_iter(), square)
    }

    pub fn differentiate(&self, request: Differentiation<'_>) -> Result<Derivatives> {
        let (kernel, solution) = (
            request.covariance.gram().expect("it was chosen for a kernel").kernel,
            request.solution,
        );
        let (n, slots, spare) =
            (self.scales.len(), kernel.theta.len(), (self.values.len() - 1) as f64);
        let whitened = solution
            .whitened
            .as_slice()
            .chunks(n)
            .chain(solution.corrections.whitened.q.as_slice().chunks(n));
        let weights = Vec::from_iter(whitened.map(|own| self.scaled(own)));
        let [mut by_noise, mut by_scale, mut sensitivity] = [0.0; 3];
        for (cell, (scale, value)) in self.scales.iter().zip(&self.spectrum).enumerate() {
            let [explained, precision] = [
                0.5 * weights.iter().map(|own| own[cell].powi(2)).sum::<f64>(),
                0.5 * scale * scale,
            ];
            by_noise += explained - precision;
            by_scale += (explained - precision) * value / self.variance;
            sensitivity += (explained + precision) * self.variance;
        }
        let of_variance = slopes(kernel, Points::one(&self.axes.reference))?;
        let mut gradient = Vec::from_iter(
            of_variance.iter().map(|slope| slope * (request.jitter * by_noise - spare * by_scale)),
        );

        let multiplicand = request.multiplicand.map(|own| self.axes.tensor_of(own));
        let mut products = memory::zeros(multiplicand.as_ref().map_or(0, |_| slots * n))?;
        let each = self.axes.all.iter().filter(|_| multiplicand.is_some());
        let matrices =
            each.map(|axis| Ok(axis_matrix(kernel, Points::of(&axis.points))? / self.variance));
        let matrices = matrices.collect::<Result<Vec<_>>>()?;
        for (index, axis) in self.axes.all.iter().enumerate() {
            let (all, own) =
                (slopes(kernel, Points::of(&axis.points))?, self.axis_weights(index, &weights)?);
            for (slot, slope) in all.chunks(own.len()).enumerate() {
                gradient[slot] += 0.5 * vector::dot(slope, &own);
                let Some(multiplicand) = &multiplicand else { continue };
                // Each axis but the first takes one of the terms in dv, which leaves nothing for a slot that is not its own.
                let mut slope =
                    DMatrix::from_column_slice(axis.points.nrows(), axis.points.nrows(), slope);
                if index > 0 {
                    vector::add_scaled(
                        slope.as_mut_slice(),
                        -of_variance[slot],
                        matrices[index].as_slice(),
                    );
                }
                if slope.amax() > 1e-13 * of_variance[slot].abs() {
                    let factors = matrices
                        .iter()
                        .enumerate()
                        .map(|(other, matrix)| if other == index { &slope } else { matrix });
                    let product = kronecker_product(factors, multiplicand.clone())?;
                    products[slot * n..]
                        .iter_mut()
                        .zip(&self.axes.cells)
                        .for_each(|(sum, &cell)| *sum += product[cell]);
                }
            }
        }
        gradient.extend([by_noise, vector::sum(request.weights)]);
        Ok(Derivatives { gradient, sensitivity, by_noise: Vec::new(), products }
            .partnered(request.partner))
    }
}
