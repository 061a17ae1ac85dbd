//! The bound's derivatives, by a second pass through the rows.
//!
//! With w = L⁻ᵀB⁻¹·moment, αᵢ = (rᵢ − kᵢᵀw)/σᵢ² and M = L⁻ᵀ(I − B⁻¹)L⁻¹, they are
//!
//! | By | Derivative |
//! |---|---|
//! | kᵢ | αᵢ·w + M·kᵢ/σᵢ² |
//! | Kuu | −½·wwᵀ − ½·L⁻ᵀ(Φ − I + B⁻¹)L⁻¹ |
//! | k(xᵢ, xᵢ) | −½/σᵢ² |
//! | σᵢ² | ½·(αᵢ² − 1/σᵢ² + (k(xᵢ, xᵢ) − kᵢᵀM·kᵢ)/σᵢ⁴) |
//!
//! With a basis, the terms in w and α are summed over the residuals and each column of HS.

use super::bound::{CHUNK, Inducing, InducingPosterior, RowChunk, Sums, TASK};
use crate::Result;
use crate::kernels::Contraction;
use crate::numeric::{BAND, EDGE, Panels, Points, Scratch, parallel, tiles, vector};
use crate::solver::{Gram, search_jitter};
use nalgebra::DMatrix;
use std::ops::Range;

#[derive(Clone)]
pub(super) struct BoundGradient {
    /// By each of the kernel's slots, then by the noise variance, then by a constant mean.
    pub slots: Vec<f64>,
    /// By the inducing points, a row each. It has no columns unless they were asked for.
    pub points: DMatrix<f64>,
}

pub(super) struct Gradient<'a> {
    inducing: Inducing<'a>,
    weights: DMatrix<f64>,
    mixing: DMatrix<f64>,
    /// −M. If Kuu is near to singular M would lose all its digits, so then this is −M·L, which takes
    /// a row's features in place of its k.
    negated_map: Panels,
    takes_features: bool,
    pub slopes: BoundGradient,
}

impl<'a> Gradient<'a> {
    /// The part that is through Kuu.
    pub fn new(
        inducing: Inducing<'a>,
        sums: &Sums,
        solved: &InducingPosterior,
        by_points: bool,
    ) -> Result<Self> {
        let (m, factor) = (inducing.points.len(), inducing.factor);
        let (mut weights, mut map) = (solved.means.clone(), DMatrix::identity(m, m));
        factor.solve_upper_columns(weights.as_mut_slice());
        solved.precision.solve_columns(map.as_mut_slice());
        map -= DMatrix::identity(m, m);
        let mut inner = DMatrix::from_fn(m, m, |i, j| {
            map[(i, j)] - sums.negated_square.get(i.max(j), i.min(j))
        });
        let both_sides = |matrix: &mut DMatrix<f64>| {
            factor.solve_upper_columns(matrix.as_mut_slice());
            matrix.transpose_mut();
            factor.solve_upper_columns(matrix.as_mut_slice())
        };
        both_sides(&mut inner);
        inner.gemm(-0.5, &weights, &weights.transpose(), -0.5);
        (0..m).for_each(|i| inner[(i, i)] *= 1.0 + search_jitter(m));
        let takes_features = factor.least_scaled_eigenvalue() < 1e-6;
        if takes_features {
            factor.solve_upper_columns(map.as_mut_slice())
        } else {
            both_sides(&mut map)
        }

        let columns = if by_points { inducing.points.columns() } else { 0 };
        let mut slopes = BoundGradient {
            slots: vec![0.0; inducing.values.kernel.theta.len() + 2],
            points: DMatrix::zeros(m, columns),
        };
        for (rows, points) in tiles(m, m) {
            let block = inner.view_range(rows.clone(), points.clone()).into_owned();
            slopes.contract(inducing, inducing.points.rows(rows), points, block.as_slice());
        }
        // Each point is on both sides of Kuu.
        slopes.points *= 2.0;
        Ok(Self {
            inducing,
            weights,
            mixing: solved.mixing.clone(),
            negated_map: Panels::of(&map)?,
            takes_features,
            slopes,
        })
    }

    /// The part that is through some rows, each of which has this `weight` in the sums.
    pub fn add(&mut self, rows: RowChunk<'_>, weight: f64) -> Result<()> {
        for chunk in rows.parts(CHUNK) {
            let flops = chunk.y.len() as f64 * self.inducing.flops_per_row();
            for part in parallel::map(chunk.parts(TASK), flops, |rows| self.of_rows(rows)) {
                let part = part?;
                vector::add_scaled(&mut self.slopes.slots, weight, &part.slots);
                self.slopes.points += part.points * weight;
            }
        }
        Ok(())
    }

    fn of_rows(&self, rows: RowChunk<'_>) -> Result<BoundGradient> {
        let (inducing, kernel) = (self.inducing, self.inducing.values.kernel);
        let (n, m) = (rows.y.len(), inducing.points.len());
        let (cross, mut mapped) = (inducing.cross(rows.x)?, Panels::full(0..n, 0..m)?);
        let features = self.takes_features.then(|| {
            let mut features = cross.clone();
            inducing.factor.solve_rows(&mut features);
            features
        });
        mapped.subtract_product(features.as_ref().unwrap_or(&cross), &self.negated_map);

        let (mut alpha, mut left) =
            (-rows.targets(inducing.values.mean) * &self.mixing, Scratch::new(n));
        kernel.diagonal(rows.x, &mut left);
        let (mut block, mut other) = (Scratch::new(BAND * EDGE), Scratch::new(BAND * EDGE));
        for (part, points) in tiles(n, m) {
            let block = &mut block[..part.len() * points.len()];
            let other = &mut other[..part.len() * points.len()];
            cross.read_block(part.clone(), points.clone(), block);
            mapped.read_block(part.clone(), points.clone(), other);
            for (negated, weights) in
                alpha.as_mut_slice().chunks_mut(n).zip(self.weights.as_slice().chunks(m))
            {
                vector::add_product(&mut negated[part.clone()], block, &weights[points.clone()]);
            }
            vector::multiply(block, other);
            vector::add_product(&mut left[part], block, &[-1.0; EDGE][..points.len()]);
        }
        let precisions = Vec::from_iter(
            rows.known_noise.iter().map(|known| (known + inducing.values.noise_variance).recip()),
        );
        alpha.row_iter_mut().zip(&precisions).for_each(|(mut row, precision)| row *= -precision);
        let by_noise = (0..n).map(|i| {
            0.5 * (alpha.row(i).norm_squared() + (left[i] * precisions[i] - 1.0) * precisions[i])
        });
        let slots =
            [vec![0.0; kernel.theta.len()], vec![by_noise.sum(), alpha.column(0).sum()]].concat();
        let mut slopes =
            BoundGradient { slots, points: DMatrix::zeros(m, self.slopes.points.ncols()) };

        for (part, points) in tiles(n, m) {
            let block = &mut block[..part.len() * points.len()];
            let weights = &self.weights.as_slice()[points.clone()];
            mapped.read_block(part.clone(), points.clone(), block);
            vector::outer_map(block, &precisions[part.clone()], weights, |entry, precision, _| {
                entry * precision
            });
            for (alpha, weights) in
                alpha.as_slice().chunks(n).zip(self.weights.as_slice().chunks(m))
            {
                vector::outer_map(
                    block,
                    &alpha[part.clone()],
                    &weights[points.clone()],
                    |entry, alpha, weight| entry + alpha * weight,
                );
            }
            slopes.contract(inducing, rows.x.rows(part), points, block);
        }
        Gram { kernel, points: rows.x }
            .add_diagonal_gradient(|row| -0.5 * precisions[row], &mut slopes.slots);
        Ok(slopes)
    }
}

impl BoundGradient {
    /// Adds what comes through the block of k(x, some inducing `points`), given the derivative by it.
    fn contract(
        &mut self,
        inducing: Inducing<'_>,
        x: Points<'_>,
        points: Range<usize>,
        by_block: &[f64],
    ) {
        let (kernel, z) = (inducing.values.kernel, inducing.points.rows(points.clone()));
        kernel.differentiate(x, z, &mut Contraction::new(by_block, &mut self.slots, None));
        if !self.points.is_empty() {
            let mut by_points = DMatrix::zeros(z.len(), z.columns());
            kernel.pull_back([x, z], by_block, by_points.as_mut_slice());
            let mut rows = self.points.rows_range_mut(points);
            rows += by_points;
        }
    }
}
