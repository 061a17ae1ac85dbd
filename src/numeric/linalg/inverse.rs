//! Blocks of the inverse of a factored matrix, made as they are needed.

use super::panels::Storage;
use super::{BAND, Cholesky, Panels};
use crate::Result;
use crate::numeric::parallel;

/// The upper triangular U = L⁻ᵀ, for which A⁻¹ = UUᵀ.
pub struct InverseFactor {
    upper: Panels,
    order: usize,
}

impl InverseFactor {
    pub fn new(factor: &Cholesky) -> Result<Self> {
        let n = factor.order;
        let mut upper = Panels::zeros(factor.lower.isa(), Storage::Upper, 0..n, 0..n)?;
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

    /// U itself.
    pub fn upper(&self) -> &Panels {
        &self.upper
    }

    /// These rows of U, in this order.
    pub fn select_rows(&self, rows: &[usize]) -> Result<Panels> {
        let mut selected =
            Panels::zeros(self.upper.isa(), Storage::Full, 0..rows.len(), 0..self.order)?;
        for (i, &row) in rows.iter().enumerate() {
            (row..self.order).for_each(|j| *selected.get_mut(i, j) = self.upper.get(row, j));
        }
        Ok(selected)
    }
}
