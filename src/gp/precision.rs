//! The precision P of the targets: A⁻¹, less GGᵀ if the mean has a basis.

use super::dense::Dense;
use crate::Result;
use crate::linalg::{BAND, InverseFactor, Panels, parallel};
use nalgebra::{DMatrix, DVector};

pub(super) struct Precision {
    inverse: InverseFactor,
    corrections: DMatrix<f64>,
    /// Zero in a row without which the basis would not be determined.
    pub diagonal: DVector<f64>,
}

impl Precision {
    pub fn new(dense: &Dense) -> Result<Self> {
        let inverse = InverseFactor::new(&dense.factor)?;
        let corrections = dense.solution.corrections.clone();
        let diagonal = dense.precisions(inverse.inverse_diagonal());
        Ok(Self { inverse, corrections, diagonal })
    }

    /// The lower triangle of P in these rows and the same columns.
    pub fn submatrix(&self, rows: &[usize]) -> Result<Panels> {
        let (k, selected) = (rows.len(), self.inverse.select_rows(rows)?);
        let mut lower = Panels::lower(k)?;
        let flops = (k as f64).powi(2) * self.diagonal.len() as f64;
        parallel::map(lower.bands(BAND).into_iter().rev(), flops, |mut band| {
            band.subtract_product(&selected, &selected);
        });
        lower.add_square(&self.corrections.select_rows(rows))?;
        lower.negate();
        Ok(lower)
    }

    /// All of −P.
    pub fn negated(&self) -> Result<Panels> {
        let (n, upper) = (self.diagonal.len(), self.inverse.upper());
        let mut negated = Panels::full(0..n, 0..n)?;
        parallel::map(negated.bands(BAND), (n as f64).powi(3), |mut band| {
            band.subtract_product(upper, upper)
        });
        negated.add_square(&self.corrections)?;
        Ok(negated)
    }
}
