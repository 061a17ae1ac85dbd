//! A factorization with a solution, and what follows from the two.

use super::bands::Identity;
use super::factorization::{Differentiation, Factorization};
use super::solution::{Corrections, Singular};
use super::{Covariance, Derivatives, Evidence, Root, Solution, Workspace, conditioning};
use crate::Result;
use crate::numeric::{LeastSquares, Points, vector};
use nalgebra::{DMatrix, DVector};
use std::f64::consts::TAU;
use std::sync::Arc;

pub(crate) struct Solved<F: ?Sized = dyn Factorization> {
    pub factor: Arc<F>,
    pub solution: Solution,
}

impl Clone for Solved {
    fn clone(&self) -> Self {
        Self { factor: self.factor.clone(), solution: self.solution.clone() }
    }
}

impl Solved<dyn Root> {
    pub fn at<'a>(&'a self, points: Points<'a>) -> Evidence<'a> {
        Evidence { points, root: &*self.factor, solution: &self.solution }
    }
}

impl Solved {
    /// From W times some `columns` of targets.
    pub fn new(factor: Arc<dyn Factorization>, whitened: DVector<f64>, columns: usize) -> Self {
        Self { solution: conditioning::condition(&*factor, whitened, columns), factor }
    }

    /// Integrates out the coefficients of any `basis`: Rasmussen & Williams, section 2.7.
    pub fn with_basis(self, basis: Option<&DMatrix<f64>>) -> Result<Self, Singular> {
        let Some(mut basis) = basis.cloned() else { return Ok(self) };
        self.factor.whiten(basis.as_mut_slice());
        let (fit, mut whitened) =
            (LeastSquares::new(basis).map_err(Singular::Function)?, self.solution.whitened);
        let (coefficients, log_determinant) = (fit.take_from(&mut whitened), fit.log_determinant());
        let mut solved = Self::new(self.factor, whitened, 1).with_corrections(fit);
        // Equation (2.45).
        solved.solution.terms.complexity -= 0.5 * log_determinant;
        solved.solution.terms.constant += 0.5 * coefficients.len() as f64 * TAU.ln();
        solved.solution.coefficients = Some(coefficients);
        Ok(solved)
    }

    /// The same means, with the variances that they would have if the coefficients of a `basis` were unknown.
    /// `None` if the rows do not determine them.
    pub fn doubting(&self, mut basis: DMatrix<f64>) -> Option<Self> {
        self.factor.whiten(basis.as_mut_slice());
        let coefficients = Some(DVector::zeros(basis.ncols()));
        let solution =
            Solution { coefficients, cache: Default::default(), ..self.solution.clone() };
        Some(
            Self { factor: self.factor.clone(), solution }
                .with_corrections(LeastSquares::new(basis).ok()?),
        )
    }

    /// With G = WᵀQ.
    pub fn with_corrections(mut self, whitened: LeastSquares) -> Self {
        let mut matrix = whitened.q.clone();
        self.factor.weigh(matrix.as_mut_slice());
        self.solution.corrections = Corrections { matrix, whitened }.into();
        self
    }

    /// The solution for other `columns` of targets, with no corrections.
    pub fn for_targets(&self, mut targets: Vec<f64>, columns: usize) -> Self {
        self.factor.whiten(&mut targets);
        Self::new(self.factor.clone(), targets.into(), columns)
    }

    /// The solution for one other column of `targets`, with the same basis.
    pub fn for_other(&self, mut targets: DVector<f64>) -> Self {
        let coefficients = self.whiten(&mut targets);
        let mut other = Self::new(self.factor.clone(), targets, 1);
        (other.solution.coefficients, other.solution.corrections) =
            (coefficients, self.solution.corrections.clone());
        other
    }

    /// What predictions are made from, with its points unless those are the rows.
    pub fn predictive(self) -> (Option<Arc<DMatrix<f64>>>, Solved<dyn Root>) {
        match self.factor.condensed(&self.solution, self.weights().as_slice()) {
            Some((points, factor, solution)) => (Some(points), Solved { factor, solution }),
            None => (None, self.into_root()),
        }
    }

    /// The solution for one of the columns alone.
    pub fn column(&self, column: usize) -> Self {
        let n = self.solution.rows();
        let own = |all: &DVector<f64>| all.rows(column * n, n).into_owned();
        let mut solved = Self::new(self.factor.clone(), own(&self.solution.whitened), 1);
        solved.solution.weights = own(self.weights()).into();
        solved
    }

    pub fn at<'a>(&'a self, points: Points<'a>) -> Evidence<'a> {
        Evidence { points, root: &*self.factor, solution: &self.solution }
    }

    pub fn into_root(self) -> Solved<dyn Root> {
        Solved { factor: self.factor, solution: self.solution }
    }

    /// What the means for other `whitened` targets need. It holds no factor that they can do without.
    pub fn means_for(&self, whitened: DVector<f64>) -> Solved<dyn Root> {
        let other = Self::new(self.factor.clone(), whitened, 1);
        match self.factor.predictions() {
            Some(_) => other.into_root(),
            None => Solved {
                factor: Arc::new(Identity),
                solution: Solution::of_weights(other.weights().clone()),
            },
        }
    }

    /// α.
    pub fn weights(&self) -> &DVector<f64> {
        self.at(Points::NONE).weights()
    }

    pub fn log_likelihood(&self) -> f64 {
        self.solution.terms.total()
    }

    pub fn is_finite(&self) -> bool {
        self.log_likelihood().is_finite() && self.weights().iter().all(|weight| weight.is_finite())
    }

    /// K·α.
    pub fn fitted(&self, covariance: &dyn Covariance) -> DVector<f64> {
        self.factor.fitted(covariance, &self.solution, self.weights().as_slice())
    }

    /// Takes the basis's fit from other `targets`, multiplies them by W, and returns its coefficients.
    pub fn whiten(&self, targets: &mut DVector<f64>) -> Option<DVector<f64>> {
        self.factor.whiten(targets.as_mut_slice());
        self.solution.take_basis_from(targets)
    }

    /// Turns other `targets` into their weights, P·targets.
    pub fn solve(&self, targets: &mut DVector<f64>) {
        self.whiten(targets);
        self.factor.weigh(targets.as_mut_slice());
    }

    /// ½·VᵀPV, for V = `columns`.
    pub fn information(&self, mut columns: DMatrix<f64>) -> DMatrix<f64> {
        let (n, count) = columns.shape();
        let loadings = columns.tr_mul(&self.solution.corrections.matrix);
        self.factor.whiten(columns.as_mut_slice());
        let column = |j: usize| &columns.as_slice()[j * n..][..n];
        let mut square = DMatrix::from_fn(count, count, |i, j| {
            if i < j { 0.0 } else { vector::dot(column(i), column(j)) }
        });
        square -= &loadings * loadings.transpose();
        square.fill_upper_triangle_with_lower_triangle();
        square * 0.5
    }

    /// The diagonal of P from that of A⁻¹. It is zero in a row without which the basis would not be
    /// determined.
    pub fn precisions(&self, of_inverse: Vec<f64>) -> DVector<f64> {
        let mut diagonal = DVector::from(of_inverse);
        for (entry, row) in diagonal.iter_mut().zip(self.solution.corrections.matrix.row_iter()) {
            let left = *entry - row.norm_squared();
            *entry = if self.solution.coefficients.is_none() || left > 1e-12 * *entry {
                left
            } else {
                0.0
            };
        }
        diagonal
    }

    /// Those of the log likelihood, averaged over the columns. See [`Differentiation`].
    pub fn derivatives(
        &self,
        covariance: &dyn Covariance,
        jitter: f64,
        multiplicand: Option<&[f64]>,
        workspace: &mut Workspace,
    ) -> Result<Derivatives> {
        self.derivatives_with(covariance, jitter, [multiplicand, None], workspace)
    }

    /// The same with a partner too.
    pub fn derivatives_with(
        &self,
        covariance: &dyn Covariance,
        jitter: f64,
        [multiplicand, partner]: [Option<&[f64]>; 2],
        workspace: &mut Workspace,
    ) -> Result<Derivatives> {
        let (solution, weights) = (&self.solution, self.weights().as_slice());
        let request =
            Differentiation { covariance, solution, weights, jitter, multiplicand, partner };
        if solution.columns == 1 {
            return self.factor.derivatives(request, workspace);
        }
        let scale = (solution.columns as f64).sqrt();
        let (solution, weights) = (
            &Solution::new(&solution.whitened / scale, solution.columns, solution.terms),
            self.weights() / scale,
        );
        self.factor.derivatives(
            Differentiation { solution, weights: weights.as_slice(), ..request },
            workspace,
        )
    }
}
