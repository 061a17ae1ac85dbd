//! The Cholesky solver: Rasmussen & Williams, algorithm 2.1, and section 2.7 for a basis.

use super::LikelihoodTerms;
use super::covariance::Covariance;
use super::gradient::stripes;
use crate::Result;
use crate::linalg::{BAND, Cholesky, LeastSquares, Panels, memory, vector};
use nalgebra::{DMatrix, DVector};
use std::f64::consts::TAU;
use std::sync::OnceLock;

/// The factor of A = K + diag(noise), and what follows from it for one vector of targets.
///
/// With a basis H, the precision P = A⁻¹ − A⁻¹H(HᵀA⁻¹H)⁻¹HᵀA⁻¹ = A⁻¹ − GGᵀ takes the place of A⁻¹.
#[derive(Clone)]
pub(crate) struct Dense {
    pub factor: Cholesky,
    pub solution: Solution,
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
        factor: &Cholesky,
        centred: &DVector<f64>,
        basis: Option<&DMatrix<f64>>,
    ) -> Result<Self, Singular> {
        let (n, mut whitened) = (centred.len(), centred.clone());
        factor.solve_lower(whitened.as_mut_slice());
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
    pub fn of_whitened(factor: &Cholesky, whitened: DVector<f64>) -> Self {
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

impl Dense {
    /// Refuses to hold this many triangular `matrices` of order `n` beyond the memory limit.
    pub fn check_memory(what: &'static str, matrices: f64, n: usize, limit: u64) -> Result<()> {
        memory::check(what, matrices * triangle(n), limit, FEWER_POINTS)
    }

    /// Likewise for a gradient, with the products for `slots` parameters. Returns the bytes that it
    /// needs.
    pub fn check_gradient_memory(matrices: f64, n: usize, slots: usize, limit: u64) -> Result<f64> {
        let numbers =
            matrices * triangle(n) + (stripes(n, slots) + 2) as f64 * n as f64 * slots as f64;
        memory::check("the likelihood's gradient", numbers, limit, FEWER_POINTS)?;
        Ok(numbers * size_of::<f64>() as f64)
    }

    /// Factors K + diag(`noise`).
    pub fn new(
        covariance: &dyn Covariance,
        noise: &[f64],
        centred: &DVector<f64>,
        basis: Option<&DMatrix<f64>>,
    ) -> Result<Result<Self, Singular>> {
        let mut lower = covariance.lower()?;
        noise.iter().enumerate().for_each(|(i, noise)| *lower.get_mut(i, i) += noise);
        let factor = Cholesky::new(lower, covariance.order()).map_err(Singular::Row);
        Ok(factor.and_then(|factor| {
            Ok(Self { solution: Solution::new(&factor, centred, basis)?, factor })
        }))
    }

    /// α.
    pub fn weights(&self) -> &DVector<f64> {
        self.solution.weights.get_or_init(|| {
            let mut weights = self.solution.whitened.clone();
            self.factor.solve_upper(weights.as_mut_slice());
            weights
        })
    }

    /// The columns of G.
    pub fn corrections(&self) -> impl Iterator<Item = &[f64]> {
        let corrections = &self.solution.corrections;
        corrections.as_slice().chunks_exact(corrections.nrows().max(1))
    }

    /// Turns other `targets` into their weights, P·targets, and returns the basis's coefficients.
    pub fn solve(&self, targets: &mut DVector<f64>) -> Option<DVector<f64>> {
        self.factor.solve_lower(targets.as_mut_slice());
        let coefficients = self.solution.basis.as_ref().map(|(fit, _)| fit.take_from(targets));
        self.factor.solve_upper(targets.as_mut_slice());
        coefficients
    }

    /// ½·VᵀPV, for V = `columns`.
    pub fn information(&self, columns: &DMatrix<f64>) -> Result<DMatrix<f64>> {
        let (count, mut rows) = (columns.ncols(), Panels::of(&columns.transpose())?);
        self.factor.solve_rows(&mut rows);
        let mut negated = rows.negated_square(0..count, 0..count)?;
        negated.add_square(&columns.tr_mul(&self.solution.corrections))?;
        Ok(DMatrix::from_fn(count, count, |i, j| -0.5 * negated.get(i.max(j), i.min(j))))
    }

    /// How far a constant mean lies from its generalised least-squares estimate: 1ᵀα / 1ᵀA⁻¹1.
    pub fn best_mean_shift(&self) -> f64 {
        let mut ones = vec![1.0; self.factor.order()];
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
}

const FEWER_POINTS: &str = "use a subset of the rows, average rows that lie close together, or raise the limit with `Gp::with_memory_limit`";

/// The numbers stored for a triangular matrix.
pub(crate) fn triangle(n: usize) -> f64 {
    0.5 * n as f64 * (n + BAND) as f64
}
