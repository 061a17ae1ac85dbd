//! Blocks of the inverse of a factored matrix, made as they are needed.

use super::cholesky::Cholesky;
use super::panels::{BAND, Panels, Shape};
use super::parallel;
use crate::Result;
use std::ops::Range;

/// The upper triangular U = L⁻ᵀ, for which A⁻¹ = UUᵀ.
pub struct InverseFactor {
    upper: Panels,
    order: usize,
}

impl InverseFactor {
    pub fn new(factor: &Cholesky) -> Result<Self> {
        let n = factor.order;
        let mut upper = Panels::zeros(factor.lower.isa(), Shape::Upper, 0..n, 0..n)?;
        parallel::map(upper.bands(BAND), (n as f64).powi(3) / 3.0, |mut band| {
            band.clear();
            band.rows().for_each(|i| *band.get_mut(i, i) = 1.0);
            factor.solve_rows(&mut band);
        });
        Ok(Self { upper, order: n })
    }

    /// The diagonal of A⁻¹.
    pub fn inverse_diagonal(&self) -> Vec<f64> {
        let mut diagonal = vec![0.0; self.order];
        self.upper.row_squares(&mut diagonal);
        diagonal
    }

    /// A block of −A⁻¹ that lies below the diagonal, or the lower triangle of one that is on it.
    pub fn negated_inverse(&self, rows: Range<usize>, columns: Range<usize>) -> Result<Panels> {
        let shape = if rows == columns { Shape::Lower } else { Shape::Full };
        let mut block = Panels::zeros(self.upper.isa(), shape, rows.clone(), columns.clone())?;
        block.subtract_product(&self.upper.view_of(rows), &self.upper.view_of(columns));
        Ok(block)
    }
}
