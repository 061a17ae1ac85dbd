//! What a solver makes of some targets.

use crate::numeric::LeastSquares;
use nalgebra::{DMatrix, DVector};
use std::any::Any;
use std::sync::{Arc, OnceLock};

/// For one or more columns of targets, which follow one another in each vector.
///
/// The targets' precision is P = A⁻¹ − GGᵀ. The *corrections* G come from a basis H whose coefficients are
/// unknown, for which P = A⁻¹ − A⁻¹H(HᵀA⁻¹H)⁻¹HᵀA⁻¹, or from anything else that adds doubt of low rank.
#[derive(Clone)]
pub(crate) struct Solution {
    pub columns: usize,
    /// W·(y − m), where m includes the basis's fit.
    pub whitened: DVector<f64>,
    /// α = P(y − m). After an update it waits until it is needed, since it costs as much again.
    pub(super) weights: OnceLock<DVector<f64>>,
    pub terms: LikelihoodTerms,
    pub corrections: Arc<Corrections>,
    /// The basis's coefficients, by generalised least squares.
    pub coefficients: Option<DVector<f64>>,
    /// Whatever the solver derives from this for its predictions.
    pub(super) cache: OnceLock<Arc<dyn Any + Send + Sync>>,
}

pub(crate) struct Corrections {
    /// G = WᵀQ.
    pub matrix: DMatrix<f64>,
    /// Q, which only a root that has no [predictions](super::Root::predictions) of its own may leave empty.
    /// For a basis, WH = QR, and this has R⁻¹ too.
    pub whitened: LeastSquares,
}

impl Corrections {
    pub fn none(rows: usize) -> Self {
        let empty = DMatrix::zeros(rows, 0);
        Self {
            matrix: empty.clone(),
            whitened: LeastSquares { q: empty, inverse: DMatrix::zeros(0, 0) },
        }
    }

    pub fn rank(&self) -> usize {
        self.matrix.ncols()
    }

    /// The columns of G.
    pub fn iter(&self) -> impl Iterator<Item = &[f64]> {
        self.matrix.as_slice().chunks_exact(self.matrix.nrows().max(1))
    }
}

impl Solution {
    /// With no corrections.
    pub(super) fn new(whitened: DVector<f64>, columns: usize, terms: LikelihoodTerms) -> Self {
        let corrections = Corrections::none(whitened.len() / columns).into();
        Self {
            columns,
            whitened,
            weights: OnceLock::new(),
            terms,
            corrections,
            coefficients: None,
            cache: OnceLock::new(),
        }
    }

    /// One of which only the weights are known, and so has no likelihood.
    pub(super) fn of_weights(weights: DVector<f64>) -> Self {
        let terms =
            LikelihoodTerms { data_fit: f64::NAN, complexity: f64::NAN, constant: f64::NAN };
        Self { weights: weights.into(), ..Self::new(DVector::zeros(0), 1, terms) }
    }

    /// For a root that makes its own predictions, with corrections of this `rank`.
    pub(super) fn without_rows(rank: usize) -> Self {
        let corrections = Corrections { matrix: DMatrix::zeros(0, rank), ..Corrections::none(0) };
        Self { corrections: corrections.into(), ..Self::of_weights(DVector::zeros(0)) }
    }

    /// Takes any basis's fit from other `whitened` targets, and returns its coefficients.
    pub(super) fn take_basis_from(&self, whitened: &mut DVector<f64>) -> Option<DVector<f64>> {
        self.coefficients.as_ref().map(|_| self.corrections.whitened.take_from(whitened))
    }

    /// Draws the size of each correction, and passes it to `add` with its index. Returns what [`Deviations`](super::query::Deviations) do.
    pub(super) fn draw_corrections(
        &self,
        normal: &mut dyn FnMut() -> f64,
        mut add: impl FnMut(usize, f64),
    ) -> Option<DVector<f64>> {
        let sizes = DVector::from_fn(self.corrections.rank(), |_, _| normal());
        sizes.iter().enumerate().for_each(|(index, &size)| add(index, size));
        self.coefficients.as_ref().map(|_| -(&self.corrections.whitened.inverse * sizes))
    }

    pub fn rows(&self) -> usize {
        self.whitened.len() / self.columns
    }
}

/// Why a matrix has no solution.
pub(crate) enum Singular {
    /// A is not positive definite at this row.
    Row(usize),
    /// This basis function's coefficient is not determined.
    Function(usize),
}

/// The terms of the log marginal likelihood: Rasmussen & Williams (5.8), with A = K + σ²I.
/// With a [`Mean::basis`](crate::Mean::basis) they have the further parts of (2.45).
///
/// ```
/// use covary::prelude::*;
///
/// let posterior = Gp::new(Rbf::new(1.0)).condition(&[0.0], &[2.0])?;
/// let terms = posterior.log_marginal_likelihood_terms();
/// assert_eq!((terms.data_fit(), terms.complexity()), (-2.0, 0.0));
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LikelihoodTerms {
    pub(super) data_fit: f64,
    pub(super) complexity: f64,
    pub(super) constant: f64,
}

impl LikelihoodTerms {
    /// −½·(y − m)ᵀA⁻¹(y − m).
    pub fn data_fit(&self) -> f64 {
        self.data_fit
    }

    /// −½·log det A.
    pub fn complexity(&self) -> f64 {
        self.complexity
    }

    /// −½·n·log 2π.
    pub fn constant(&self) -> f64 {
        self.constant
    }

    pub(crate) fn total(&self) -> f64 {
        self.data_fit + self.complexity + self.constant
    }
}
