//! Least squares with a few columns, by QR.

use crate::Result;
use nalgebra::{DMatrix, DVector};

/// H = QR, for an H with no more columns than rows.
#[derive(Clone)]
pub struct LeastSquares {
    pub q: DMatrix<f64>,
    /// R⁻¹, so that (HᵀH)⁻¹ = R⁻¹R⁻ᵀ.
    pub inverse: DMatrix<f64>,
}

impl LeastSquares {
    /// Fails with the first column that is a combination of those before it, to rounding.
    pub fn new(mut matrix: DMatrix<f64>) -> Result<Self, usize> {
        let (rows, columns) = matrix.shape();
        if rows < columns {
            return Err(rows);
        }
        // Columns are scaled so that none of their squares overflows.
        let sizes: Vec<f64> =
            matrix.column_iter().map(|column| column.amax().max(f64::MIN_POSITIVE)).collect();
        matrix.column_iter_mut().zip(&sizes).for_each(|(mut column, size)| column /= *size);
        let (q, r) = matrix.qr().unpack();
        let tolerance = 64.0 * f64::EPSILON * (rows as f64).sqrt();
        let stands_apart = |j: usize| r[(j, j)].abs() > tolerance * r.column(j).norm();
        if let Some(column) = (0..columns).find(|&j| !stands_apart(j)) {
            return Err(column);
        }
        let mut inverse = upper_inverse(&r);
        inverse.row_iter_mut().zip(&sizes).for_each(|(mut row, size)| row /= *size);
        Ok(Self { q, inverse })
    }

    /// Leaves the residuals in `targets`, and returns the coefficients.
    pub fn take_from(&self, targets: &mut DVector<f64>) -> DVector<f64> {
        let mut along = DVector::zeros(self.q.ncols());
        // The second pass takes what the first one's rounding left.
        for _ in 0..2 {
            let step = self.q.tr_mul(targets);
            targets.gemv(-1.0, &self.q, &step, 1.0);
            along += step;
        }
        &self.inverse * along
    }

    /// log det HᵀH.
    pub fn log_determinant(&self) -> f64 {
        -2.0 * self.inverse.diagonal().map(|entry| entry.abs().ln()).sum()
    }
}

/// The inverse of an upper triangle with no zero on its diagonal.
pub fn upper_inverse(upper: &DMatrix<f64>) -> DMatrix<f64> {
    let mut inverse = DMatrix::identity(upper.nrows(), upper.nrows());
    upper.solve_upper_triangular_mut(&mut inverse);
    inverse
}
