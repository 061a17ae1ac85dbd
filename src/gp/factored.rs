//! What follows from any factor of the covariance: Rasmussen & Williams, algorithm 2.1, and section
//! 2.7 for a basis.

use super::LikelihoodTerms;
use crate::Result;
use crate::linalg::{LeastSquares, Panels, memory, vector};
use nalgebra::{DMatrix, DVector};
use std::f64::consts::TAU;
use std::sync::OnceLock;

/// An L for which LLᵀ = A = K + diag(noise).
pub(crate) trait Factor: Sync {
    /// `b = L⁻¹b`.
    fn solve_lower(&self, b: &mut [f64]);

    /// `b = L⁻ᵀb`.
    fn solve_upper(&self, b: &mut [f64]);

    /// log det A.
    fn log_determinant(&self) -> f64;

    /// The lower triangle of −VᵀA⁻¹V, for V = `columns`.
    fn negated_square(&self, columns: &DMatrix<f64>) -> Result<Panels>;
}

/// A factor, and what follows from it for one vector of targets.
///
/// With a basis H, the precision P = A⁻¹ − A⁻¹H(HᵀA⁻¹H)⁻¹HᵀA⁻¹ = A⁻¹ − GGᵀ takes the place of A⁻¹.
#[derive(Clone)]
pub(crate) struct Factored<F: ?Sized = dyn Factor> {
    pub solution: Solution,
    pub factor: F,
}

#[derive(Clone)]
pub(crate) struct Solution {
    /// L⁻¹(y − m), where m includes the basis's fit.
    pub whitened: DVector<f64>,
    /// α = P(y − m). After an update it waits until it is needed, since it costs as much again.
    weights: OnceLock<DVector<f64>>,
    pub terms: LikelihoodTerms,
    /// The generalised least squares of the basis, on L⁻¹H, and its coefficients.
    pub basis: Option<(LeastSquares, DVector<f64>)>,
    /// G, which has no columns without a basis.
    pub corrections: DMatrix<f64>,
}

/// Why a matrix has no solver.
pub(crate) enum Singular {
    /// A is not positive definite at this row.
    Row(usize),
    /// This basis function's coefficient is not determined.
    Function(usize),
}

impl Solution {
    pub fn new(
        factor: &(impl Factor + ?Sized),
        centred: &DVector<f64>,
        basis: Option<&DMatrix<f64>>,
    ) -> Result<Self, Singular> {
        let mut whitened = centred.clone();
        factor.solve_lower(whitened.as_mut_slice());
        Self::with_basis(factor, whitened, basis)
    }

    /// From L⁻¹ times the centred targets.
    pub fn with_basis(
        factor: &(impl Factor + ?Sized),
        mut whitened: DVector<f64>,
        basis: Option<&DMatrix<f64>>,
    ) -> Result<Self, Singular> {
        let n = whitened.len();
        let Some(basis) = basis else { return Ok(Self::of_whitened(factor, whitened)) };

        let mut basis = basis.clone();
        basis.as_mut_slice().chunks_exact_mut(n).for_each(|column| factor.solve_lower(column));
        let fit = LeastSquares::new(basis).map_err(Singular::Function)?;
        let coefficients = fit.take_from(&mut whitened);
        let mut solution = Self::of_whitened(factor, whitened);
        // Equation (2.45).
        solution.terms.complexity -= 0.5 * fit.log_determinant();
        solution.terms.constant += 0.5 * coefficients.len() as f64 * TAU.ln();
        let mut corrections = fit.q.clone();
        corrections
            .as_mut_slice()
            .chunks_exact_mut(n)
            .for_each(|column| factor.solve_upper(column));
        Ok(Self { basis: Some((fit, coefficients)), corrections, ..solution })
    }

    /// With no basis.
    pub fn of_whitened(factor: &(impl Factor + ?Sized), whitened: DVector<f64>) -> Self {
        let n = whitened.len();
        let terms = LikelihoodTerms {
            data_fit: -0.5 * whitened.norm_squared(),
            complexity: -0.5 * factor.log_determinant(),
            constant: -0.5 * n as f64 * TAU.ln(),
        };
        Self {
            whitened,
            weights: OnceLock::new(),
            terms,
            basis: None,
            corrections: DMatrix::zeros(n, 0),
        }
    }
}

impl<F: Factor + ?Sized> Factored<F> {
    /// α.
    pub fn weights(&self) -> &DVector<f64> {
        self.solution.weights.get_or_init(|| {
            let mut weights = DVector::from(memory::copy(self.solution.whitened.as_slice()));
            self.factor.solve_upper(weights.as_mut_slice());
            weights
        })
    }

    /// The columns of G.
    pub fn corrections(&self) -> impl Iterator<Item = &[f64]> {
        let corrections = &self.solution.corrections;
        corrections.as_slice().chunks_exact(corrections.nrows().max(1))
    }

    /// Takes the basis's fit from other `targets`, multiplies them by L⁻¹, and returns its coefficients.
    pub fn whiten(&self, targets: &mut DVector<f64>) -> Option<DVector<f64>> {
        self.factor.solve_lower(targets.as_mut_slice());
        self.solution.basis.as_ref().map(|(fit, _)| fit.take_from(targets))
    }

    /// Turns other `targets` into their weights, P·targets, and returns the basis's coefficients.
    pub fn solve(&self, targets: &mut DVector<f64>) -> Option<DVector<f64>> {
        let coefficients = self.whiten(targets);
        self.factor.solve_upper(targets.as_mut_slice());
        coefficients
    }

    /// ½·VᵀPV, for V = `columns`.
    pub fn information(&self, columns: &DMatrix<f64>) -> Result<DMatrix<f64>> {
        let (count, mut negated) = (columns.ncols(), self.factor.negated_square(columns)?);
        negated.add_square(&columns.tr_mul(&self.solution.corrections))?;
        Ok(DMatrix::from_fn(count, count, |i, j| -0.5 * negated.get(i.max(j), i.min(j))))
    }

    /// How far a constant mean lies from its generalised least-squares estimate: 1ᵀα / 1ᵀA⁻¹1.
    pub fn best_mean_shift(&self) -> f64 {
        let mut ones = vec![1.0; self.solution.whitened.len()];
        self.factor.solve_lower(&mut ones);
        vector::dot(&ones, self.solution.whitened.as_slice()) / vector::dot(&ones, &ones)
    }

    /// Takes new targets, with no basis.
    pub fn set_targets(&mut self, mut centred: DVector<f64>) {
        self.factor.solve_lower(centred.as_mut_slice());
        self.solution = Solution::of_whitened(&self.factor, centred);
    }

    pub fn is_finite(&self) -> bool {
        self.solution.terms.total().is_finite()
            && self.weights().iter().all(|weight| weight.is_finite())
    }

    /// The diagonal of P from that of A⁻¹. It is zero in a row without which the basis would not be
    /// determined.
    pub fn precisions(&self, of_inverse: Vec<f64>) -> DVector<f64> {
        let mut diagonal = DVector::from(of_inverse);
        for (entry, row) in diagonal.iter_mut().zip(self.solution.corrections.row_iter()) {
            let left = *entry - row.norm_squared();
            *entry = if left > 1e-12 * *entry { left } else { 0.0 };
        }
        diagonal
    }
}
