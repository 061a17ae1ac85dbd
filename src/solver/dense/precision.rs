//! The whole precision P of the targets, for cross-validation in closed form.

use super::cholesky::as_cholesky;
use super::{FEWER_POINTS, Weights};
use crate::Result;
use crate::numeric::{BAND, Cholesky, InverseFactor, Panels, memory, parallel};
use crate::solver::{Covariance, Derivatives, Solved};
use nalgebra::DVector;
use std::f64::consts::TAU;

pub(crate) struct Precision {
    inverse: InverseFactor,
    /// Zero in a row without which the basis would not be determined.
    diagonal: DVector<f64>,
}

/// Each method takes the solution that this was made from, or another on the same factor and basis.
impl Precision {
    /// `None` if the solver holds no whole matrix. It is refused unless there is room to take from it
    /// [groups](Self::held_out) of this `share` of the rows.
    pub fn new(solved: &Solved, share: f64, limit: u64) -> Result<Option<Self>> {
        let Some(factor) = as_cholesky(&*solved.factor) else { return Ok(None) };
        let size = Panels::triangle_size(factor.order());
        memory::check_beside(
            "cross-validation",
            size,
            size * (1.0 + share * (2.0 + share)),
            limit,
            FEWER_POINTS,
        )?;
        let inverse = InverseFactor::new(factor)?;
        Ok(Some(Self { diagonal: solved.precisions(inverse.inverse_diagonal()), inverse }))
    }

    /// The residuals of some rows given all the others, and their variances, unless the rest cannot predict
    /// them. Their covariance is C = (their block of P)⁻¹, and they are C times their part of α.
    pub fn held_out(&self, solved: &Solved, rows: &[usize]) -> Result<Option<[Vec<f64>; 2]>> {
        let (k, selected) = (rows.len(), self.inverse.select_rows(rows)?);
        let (mut lower, flops) =
            (Panels::lower(k)?, (k as f64).powi(2) * self.diagonal.len() as f64);
        parallel::map(lower.bands(BAND).into_iter().rev(), flops, |mut band| {
            band.subtract_product(&selected, &selected)
        });
        lower.add_square(&solved.solution.corrections.matrix.select_rows(rows))?;
        lower.negate();
        drop(selected);
        let Ok(factor) = Cholesky::new(lower, k) else { return Ok(None) };
        let mut residuals = Vec::from_iter(rows.iter().map(|&row| solved.weights()[row]));
        factor.solve(&mut residuals);
        Ok(Some([residuals, InverseFactor::new(&factor)?.inverse_diagonal()]))
    }

    /// Σ log p(yᵢ | the other rows), Rasmussen & Williams (5.11).
    pub fn leave_one_out(&self, solved: &Solved) -> f64 {
        solved
            .weights()
            .zip_map(&self.diagonal, |alpha, p| 0.5 * ((p / TAU).ln() - alpha * (alpha / p)))
            .sum()
    }

    /// How far a constant mean lies from the value that maximises that, which is quadratic in it.
    pub fn mean_shift(&self, solved: &Solved) -> f64 {
        let mut rates = DVector::repeat(self.diagonal.len(), 1.0);
        solved.solve(&mut rates);
        let weighted = rates.component_div(&self.diagonal);
        weighted.dot(solved.weights()) / weighted.dot(&rates)
    }

    /// Those of [`leave_one_out`](Self::leave_one_out). With residuals rᵢ = αᵢ/Pᵢᵢ, u = Pr and
    /// C = diag(1/Pᵢᵢ + rᵢ²), the sum in their (5.13) is one contraction, with W = uαᵀ + αuᵀ − PCP.
    pub fn derivatives(
        &self,
        solved: &Solved,
        covariance: &dyn Covariance,
        jitter: f64,
    ) -> Result<Derivatives> {
        let (n, upper) = (self.diagonal.len(), self.inverse.upper());
        let mut u = solved.weights().component_div(&self.diagonal);
        let scales =
            u.zip_map(&self.diagonal, |residual, p| (p.recip() + residual * residual).sqrt());
        solved.solve(&mut u);
        let (mut root, flops) = (Panels::full(0..n, 0..n)?, (n as f64).powi(3));
        parallel::map(root.bands(BAND), flops, |mut band| band.subtract_product(upper, upper));
        root.add_square(&solved.solution.corrections.matrix)?;
        root.scale_columns(scales.as_slice());
        let (alpha, u) = (solved.weights().as_slice(), u.as_slice());
        let weights = Weights {
            outer: vec![[u, alpha], [alpha, u]],
            root: &root,
            flops,
            multiplicand: Some(alpha),
        };
        weights.contract(covariance, jitter, u.iter().sum())
    }
}
