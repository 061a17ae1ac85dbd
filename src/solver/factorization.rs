//! What a solver implements.

use super::query::Predict;
use super::{Covariance, Gram, Probes, Solution};
use crate::Result;
use crate::kernels::FLOPS_PER_ENTRY;
use crate::numeric::{Band, Scratch, vector};
use nalgebra::{DMatrix, DVector};
use std::any::Any;
use std::sync::Arc;

/// A way to factor A on one set of points.
pub(crate) trait Solver: Any + Send + Sync {
    fn cost(&self) -> Cost;

    /// The numbers that a gradient by this many slots works on, beside the factorization.
    fn gradient_size(&self, slots: usize) -> f64;

    /// Factors K + diag(`noise`), and whitens the `targets`, which may cost less on the way. Fails with the
    /// row at which that is not positive definite.
    fn factor(
        &self,
        covariance: &dyn Covariance,
        noise: Vec<f64>,
        targets: &mut [f64],
    ) -> Result<Result<Arc<dyn Factorization>, usize>>;

    /// The covariance in the form that is quickest to factor many times.
    fn cached<'a>(&self, gram: Gram<'a>) -> Result<Box<dyn Covariance + 'a>> {
        Ok(Box::new(gram))
    }

    /// The rows on which a search is to look for optima, if all of them are too many for that.
    fn pilot_rows(&self) -> Option<usize> {
        None
    }

    /// About `count` rows that have the structure which it needs, if it needs any.
    fn subset(&self, _count: usize) -> Option<Vec<usize>> {
        None
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Cost {
    pub effort: Effort,
    /// The numbers in one factorization.
    pub size: f64,
    /// Its rounding errors are those of a sum of this many terms.
    pub rounding_rows: usize,
    /// The n of a posterior's jitter, which is a multiple of n·ε. It moves in steps, so that most updates
    /// leave the jitter as it is.
    pub jitter_rows: usize,
    /// The error in a mean, for each unit of weight and of prior variance. A solver for which this is 0
    /// must itself refuse a matrix that is singular to rounding.
    pub cancellation: f64,
    /// What to do if there is no room.
    pub advice: &'static str,
}

/// A cubic evaluation on more rows keeps every thread busy by itself.
pub(super) const MOST_ROWS_TOGETHER: usize = 1500;

/// What one evaluation of a likelihood takes, with its gradient.
#[derive(Clone, Copy)]
pub(crate) struct Effort {
    pub rows: usize,
    /// Its time, as operations of a matrix product.
    pub flops: f64,
    /// Whether it keeps every thread busy by itself.
    pub is_threaded: bool,
}

impl Effort {
    /// What any evaluation costs, however small.
    const OVERHEAD: f64 = 1e6;

    /// That of a Cholesky factor and its inverse.
    pub fn cubic(rows: usize) -> Self {
        let flops = (rows as f64).powi(2) * (rows as f64 + 4.0 * FLOPS_PER_ENTRY) + Self::OVERHEAD;
        Self { rows, flops, is_threaded: rows > MOST_ROWS_TOGETHER }
    }

    pub fn linear(rows: usize, flops_per_row: f64) -> Self {
        Self { rows, flops: rows as f64 * flops_per_row + Self::OVERHEAD, is_threaded: false }
    }
}

/// Any W for which WᵀW = A⁻¹. It need not be triangular. This is all that predictions need.
pub(crate) trait Root: Any + Send + Sync {
    /// `b = Wb`, for columns that follow one another.
    fn whiten(&self, b: &mut [f64]);

    /// Likewise `b = Wᵀb`.
    fn weigh(&self, b: &mut [f64]);

    /// Multiplies each of some rows, of this `length`, by W.
    fn whiten_rows(&self, rows: &mut Band<'_>, length: usize) {
        let mut values = Scratch::new(length);
        for row in rows.rows() {
            values.iter_mut().enumerate().for_each(|(j, value)| *value = rows.get(row, j));
            self.whiten(&mut values);
            values.iter().enumerate().for_each(|(j, value)| *rows.get_mut(row, j) = *value);
        }
    }

    /// Its own way to predict, if that beats the textbook's sums over the rows.
    fn predictions(&self) -> Option<&dyn Predict> {
        None
    }
}

/// A root that also gives the likelihood.
pub(crate) trait Factorization: Root {
    /// log det A.
    fn log_determinant(&self) -> f64;

    /// An upper bound on the least eigenvalue of A scaled to a unit diagonal. It may be `None` if the
    /// solver has no [`cancellation`](Cost::cancellation).
    fn least_scaled_eigenvalue(&self) -> Option<f64>;

    /// Refuses the next two if there is no room for them.
    fn check_inverse_memory(
        &self,
        what: &'static str,
        solution: &Solution,
        limit: u64,
    ) -> Result<()>;

    /// The diagonal of A⁻¹.
    fn inverse_diagonal(&self, workspace: &mut Workspace) -> Result<Vec<f64>>;

    /// Where noise is most of a row's variance, an approximation's diagonal can leave the function a negative share of that. If
    /// so, these are the most that it may be taken for.
    fn precision_limits(&self) -> Option<Vec<f64>> {
        None
    }

    /// The derivatives of ½ Σ αᵀAα − ½ tr(PA) by A, with α and P held and the sum over the columns. For one
    /// column those are the log likelihood's: Rasmussen & Williams (5.9).
    fn derivatives(
        &self,
        request: Differentiation<'_>,
        workspace: &mut Workspace,
    ) -> Result<Derivatives>;

    /// If it predicts through other points than the rows: those, and a `solution` with these `weights` there.
    fn condensed(&self, _solution: &Solution, _weights: &[f64]) -> Option<Condensed> {
        None
    }

    /// K·α, the posterior mean at each row, for one column.
    fn fitted(
        &self,
        covariance: &dyn Covariance,
        _solution: &Solution,
        weights: &[f64],
    ) -> DVector<f64> {
        covariance.times(weights)
    }
}

pub(crate) type Condensed = (Arc<DMatrix<f64>>, Arc<dyn Root>, Solution);

/// What one call on a factorization leaves for the next.
#[derive(Default)]
pub(crate) struct Workspace {
    pub(super) kept: Option<Box<dyn Any + Send>>,
    /// If there are any, derivatives need only be estimated.
    pub(super) probes: Option<Probes>,
}

impl Workspace {
    pub fn with_probes(probes: Option<Probes>) -> Self {
        Self { kept: None, probes }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Differentiation<'a> {
    pub covariance: &'a dyn Covariance,
    pub solution: &'a Solution,
    pub weights: &'a [f64],
    /// The fraction of K's diagonal that was counted among the noise.
    pub jitter: f64,
    /// A vector by which to multiply each derivative of K.
    pub multiplicand: Option<&'a [f64]>,
    /// A vector u, for which the gradient is to include uᵀ·dK·multiplicand.
    pub partner: Option<&'a [f64]>,
}

/// The derivatives of an objective whose differential is ½ tr(W·dA).
pub(crate) struct Derivatives {
    /// By each of the covariance's slots, then by the noise variance, then by a constant mean.
    pub gradient: Vec<f64>,
    /// Σ |∂/∂ log Aᵢᵢ|, term by term: what a relative error in the diagonal is multiplied by.
    pub sensitivity: f64,
    /// The derivative by each row's own noise variance, if the solver lets those differ.
    pub by_noise: Vec<f64>,
    /// (∂K/∂θ)·multiplicand for each of the covariance's slots, or nothing. A solver may give other vectors that stand for those in
    /// the curvature, and then one for the noise too.
    pub products: Vec<f64>,
}

impl Derivatives {
    /// With what any [`partner`](Differentiation::partner) adds, given exact products.
    pub(super) fn partnered(mut self, partner: Option<&[f64]>) -> Self {
        if let Some(u) = partner {
            let by_slot = self.gradient.iter_mut().zip(self.products.chunks_exact(u.len()));
            by_slot.for_each(|(slope, product)| *slope += vector::dot(product, u));
        }
        self
    }

    /// The `products` with that for the noise, which is the `multiplicand` itself unless the solver has given one.
    pub fn columns<'a>(&'a self, multiplicand: &'a [f64]) -> impl Iterator<Item = &'a [f64]> {
        self.products
            .chunks_exact(multiplicand.len())
            .chain([multiplicand])
            .take(self.gradient.len() - 1)
    }

    /// The rounding error in an objective of this `value`.
    pub fn resolution(&self, value: f64) -> f64 {
        f64::EPSILON * (self.sensitivity + 16.0 * value.abs())
    }
}
