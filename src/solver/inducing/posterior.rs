//! The posterior at inducing points, which predicts but has no likelihood of its own.

use crate::numeric::Cholesky;
use crate::solver::solution::Corrections;
use crate::solver::{Root, Solution, Solved};
use nalgebra::{DMatrix, DVector};
use std::sync::Arc;

impl Solved<dyn Root> {
    /// Given Kuu = LLᵀ, and the factored `precision` B of L⁻¹u. The `means` are its own, and then those for each correction of a basis.
    ///
    /// The variance is k** − ‖L⁻¹k*‖² + k*ᵀL⁻ᵀB⁻¹L⁻¹k*. Its last term is the doubt that is left about u.
    pub fn of_inducing_points(
        prior: Cholesky,
        precision: &Cholesky,
        mut means: DMatrix<f64>,
    ) -> Self {
        let m = prior.order();
        let mut matrix = DMatrix::identity(m, m);
        precision.solve_upper_columns(matrix.as_mut_slice());
        prior.solve_upper_columns(matrix.as_mut_slice());
        prior.solve_upper_columns(means.as_mut_slice());
        let (mean, of_basis) = means.as_slice().split_at(m);
        let matrix =
            DMatrix::from_vec(m, m + means.ncols() - 1, [of_basis, matrix.as_slice()].concat());
        let corrections = Corrections { matrix, ..Corrections::none(m) }.into();
        Self {
            factor: Arc::new(prior),
            solution: Solution {
                corrections,
                ..Solution::of_weights(DVector::from_column_slice(mean))
            },
        }
    }
}
