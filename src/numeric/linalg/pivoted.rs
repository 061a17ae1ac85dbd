//! The pivoted Cholesky factorisation, for matrices that may be singular.

use super::panels::Storage;
use super::{BAND, Panels, blocks, vector};
use crate::numeric::{memory, parallel};
use crate::{Error, Result};
use nalgebra::DMatrix;

/// An F with FFᵀ = A to rounding, and no more columns than A's numerical rank.
pub struct PivotedFactor {
    /// The columns of F, [`BAND`] at a time.
    blocks: Vec<Panels>,
    order: usize,
    rank: usize,
}

impl PivotedFactor {
    /// Factors the positive semi-definite matrix whose lower triangle is `residual`.
    ///
    /// `scales` are the sizes of the numbers from which its diagonal was computed, which tell
    /// what is left of a row from rounding error. `what` names the rows in an error.
    pub fn new(mut residual: Panels, scales: &[f64], what: &'static str) -> Result<Self> {
        let order = scales.len();
        let tolerance = (order as f64 + 16.0) * f64::EPSILON;
        let mut left: Vec<f64> = (0..order).map(|i| residual.get(i, i)).collect();
        let next_pivot = |left: &[f64]| {
            let live = (0..order).filter(|&i| left[i] > tolerance * scales[i].abs());
            live.max_by(|&i, &j| (left[i] / scales[i]).total_cmp(&(left[j] / scales[j])))
        };
        let mut factor = Self { blocks: Vec::new(), order, rank: 0 };
        let mut columns = memory::zeros(order * BAND)?;
        let entry = |matrix: &Panels, i: usize, j: usize| matrix.get(i.max(j), i.min(j));

        while next_pivot(&left).is_some() {
            let mut width = 0;
            while let Some(pivot) = next_pivot(&left).filter(|_| width < BAND) {
                let (finished, rest) = columns.split_at_mut(width * order);
                let column = &mut rest[..order];
                (0..order).for_each(|i| column[i] = entry(&residual, i, pivot));
                for earlier in finished.chunks_exact(order) {
                    vector::add_scaled(column, -earlier[pivot], earlier);
                }
                let root = left[pivot].sqrt();
                for i in 0..order {
                    // No entry of an exact factor passes this bound, but noise over a small
                    // pivot can.
                    let bound = (left[i].max(0.0) + tolerance * scales[i].abs()).sqrt();
                    column[i] = (column[i] / root).max(-bound).min(bound);
                    left[i] -= column[i] * column[i];
                }
                left[pivot] = 0.0;
                width += 1;
            }
            let mut block = Panels::zeros(residual.isa(), Storage::Full, 0..order, 0..width)?;
            block.write_block(0..order, 0..width, &columns);
            let flops = (order as f64).powi(2) * width as f64;
            parallel::map(residual.bands(BAND).into_iter().rev(), flops, |mut band| {
                band.subtract_product(&block, &block);
            });
            factor.blocks.push(block);
            factor.rank += width;
        }

        // Of a positive semi-definite matrix, nothing is left but error.
        let roots: Vec<f64> = scales.iter().map(|scale| scale.abs().sqrt()).collect();
        let is_spent = |i: usize, j: usize| residual.get(i, j).abs() <= 1e-4 * roots[i] * roots[j];
        match (0..order).find(|&i| !(0..=i).all(|j| is_spent(i, j))) {
            Some(row) => Err(Error::NotPositiveDefinite { what, row }),
            None => Ok(factor),
        }
    }

    /// FZ, where Z has `count` columns whose entries are drawn from `next`, a column at a time.
    pub fn times_draws(&self, count: usize, next: &mut dyn FnMut() -> f64) -> Result<DMatrix<f64>> {
        let mut product = memory::zero_matrix(self.order, count)?;
        let Some(isa) = self.blocks.first().map(Panels::isa) else {
            return Ok(product);
        };
        for (draws, out) in
            blocks(0..count, BAND).zip(product.as_mut_slice().chunks_mut(self.order * BAND))
        {
            let zeros = |rows, columns| Panels::zeros(isa, Storage::Full, 0..rows, 0..columns);
            let negated = self.blocks.iter().map(|_| zeros(draws.len(), BAND));
            let mut negated = negated.collect::<Result<Vec<_>>>()?;
            for draw in 0..draws.len() {
                (0..self.rank).for_each(|k| *negated[k / BAND].get_mut(draw, k % BAND) = -next());
            }
            let mut sum = zeros(self.order, draws.len())?;
            let flops = 2.0 * (self.order * draws.len()) as f64 * self.rank as f64;
            parallel::map(sum.bands(BAND), flops, |mut band| {
                self.blocks.iter().zip(&negated).for_each(|(f, z)| band.subtract_product(f, z));
            });
            sum.read_block(0..self.order, 0..draws.len(), out);
        }
        Ok(product)
    }
}
