//! The Cholesky solver.

use super::covariance::Covariance;
use super::factored::{Factor, Factored, Singular, Solution};
use super::gradient::stripes;
use crate::data::Observations;
use crate::fit::MOST_ROWS_TOGETHER;
use crate::linalg::{BAND, Cholesky, Panels, memory};
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};

pub(crate) type Dense = Factored<Cholesky>;

impl Factor for Cholesky {
    fn solve_lower(&self, b: &mut [f64]) {
        self.solve_lower(b);
    }

    fn solve_upper(&self, b: &mut [f64]) {
        self.solve_upper(b);
    }

    fn log_determinant(&self) -> f64 {
        self.log_determinant()
    }

    fn negated_square(&self, columns: &DMatrix<f64>) -> Result<Panels> {
        let (count, mut rows) = (columns.ncols(), Panels::of(&columns.transpose())?);
        self.solve_rows(&mut rows);
        rows.negated_square(0..count, 0..count)
    }
}

impl Dense {
    /// Refuses to hold this many triangular `matrices` of order `n` beyond the memory limit.
    pub fn check_memory(what: &'static str, matrices: f64, n: usize, limit: u64) -> Result<()> {
        memory::check(what, matrices * triangle(n), limit, FEWER_POINTS)
    }

    /// The same beside some that are `held` already. Those count only against the user's own limit.
    pub fn check_beside(
        what: &'static str,
        held: f64,
        matrices: f64,
        n: usize,
        limit: u64,
    ) -> Result<()> {
        memory::check_beside(what, held * triangle(n), matrices * triangle(n), limit, FEWER_POINTS)
    }

    /// Likewise for a fit, with its copies of the `data`, the products for `slots` parameters, and `more`
    /// numbers. Returns the bytes of the largest evaluation that may run beside another.
    pub fn check_fit_memory(
        matrices: f64,
        data: &Observations,
        slots: usize,
        more: f64,
        limit: u64,
    ) -> Result<f64> {
        let n = data.len();
        let products = (stripes(n, slots) + 2) as f64 * n as f64 * slots as f64;
        let numbers = matrices * triangle(n) + products + 3.0 * data.size() + 2.0 * more;
        memory::check("the likelihood's gradient", numbers, limit, FEWER_POINTS)?;
        Ok(numbers
            * size_of::<f64>() as f64
            * (MOST_ROWS_TOGETHER as f64 / n as f64).powi(2).min(1.0))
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
}

const FEWER_POINTS: &str = "use a subset of the rows";

/// Where a plain regression on this many `columns` is too large, says what suits its data instead.
pub(super) fn with_ways_on(mut error: Error, columns: usize) -> Error {
    if let Error::TooLarge { advice: advice @ FEWER_POINTS, .. } = &mut error {
        *advice = match columns {
            1 => {
                "on one column `Gp` is exact in linear time, if it is fitted by marginal likelihood and its kernel is a sum of a few Matérn terms with ν = ½, 3/2 or 5/2, each perhaps times a `Cosine`; for other kernels use `sparse::SparseGp`"
            }
            _ => {
                "for a smooth function use `sparse::SparseGp`, and for a detailed one `local::LocalGp`; or use a subset of the rows"
            }
        };
    }
    error
}

/// The numbers stored for a triangular matrix.
pub(crate) fn triangle(n: usize) -> f64 {
    0.5 * n as f64 * (n + BAND) as f64
}
