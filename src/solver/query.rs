//! What a process asks of a solver in order to predict.

use super::Solution;
use crate::Result;
use crate::kernels::{DerivativeKernel, Term};
use crate::numeric::{BAND, Cholesky, EDGE, Panels, Points, Scratch, blocks};
use nalgebra::{DMatrix, DVector};

/// Some points, and what is to be read at them: a kernel, which may be one term of the solver's, or its
/// derivative.
#[derive(Clone, Copy)]
pub(crate) struct Query<'a> {
    pub x: Points<'a>,
    pub kernel: Term<'a>,
    /// Where its slots start in the solver's kernel.
    pub first_slot: usize,
    /// The column by which the process is differentiated, if it is.
    pub by: Option<usize>,
    pub solution: &'a Solution,
    pub memory_limit: u64,
}

impl Query<'_> {
    pub fn rows(self, rows: std::ops::Range<usize>) -> Self {
        Self { x: self.x.rows(rows), ..self }
    }

    /// The prior covariances of the process with itself at `others`, if `is_own`, or else with the function
    /// there.
    pub fn fill(self, others: Points<'_>, is_own: bool, block: &mut [f64]) {
        match self.by {
            None => self.kernel.fill(self.x, others, block),
            Some(column) => {
                DerivativeKernel { kernel: self.kernel, column }.fill(self.x, others, is_own, block)
            }
        }
    }

    /// The same for a query of one point.
    pub fn covariances(self, others: Points<'_>, is_own: bool) -> Scratch {
        let mut covariances = Scratch::new(others.len());
        for rows in blocks(0..others.len(), BAND * EDGE) {
            let (others, out) = (others.rows(rows.clone()), &mut covariances[rows]);
            // Kernels vectorise over their first argument.
            if self.by.is_none() {
                self.kernel.fill(others, self.x, out)
            } else {
                self.fill(others, is_own, out)
            }
        }
        covariances
    }

    /// k** at each point.
    pub fn prior_variances(self) -> Scratch {
        let mut variances = Scratch::new(self.x.len());
        match self.by {
            None => self.kernel.diagonal(self.x, &mut variances),
            Some(_) => (0..self.x.len())
                .for_each(|i| self.rows(i..i + 1).fill(self.x.row(i), true, &mut variances[i..=i])),
        }
        variances
    }
}

/// A row for each point, in column-major blocks that start at zero. Those that are empty are not wanted.
pub(crate) struct Moments<'a> {
    /// k*ᵀα, for each column of targets.
    pub means: &'a mut [f64],
    /// k** − k*ᵀA⁻¹k*.
    pub variances: &'a mut [f64],
    /// −Gᵀk*, and perhaps room to spare.
    pub loadings: &'a mut [f64],
}

/// Given a source of normal numbers, sets one draw less its mean. With a basis, the draw also lacks the
/// trend with the coefficients that this returns, negated.
pub(crate) type Deviations<'a> =
    Box<dyn FnMut(&mut dyn FnMut() -> f64, &mut [f64]) -> Option<DVector<f64>> + 'a>;

/// A way to predict. No query is empty.
pub(crate) trait Predict: Sync {
    /// How many of the points one call of [`moments`](Self::moments) is to take, and the cost of them all.
    fn bands(&self, query: Query<'_>, with_variances: bool) -> (usize, f64);

    fn moments(&self, query: Query<'_>, out: Moments<'_>) -> Result<()>;

    /// The same for one point, with no thread and no fresh allocation.
    fn moments_at(&self, query: Query<'_>, out: Moments<'_>) -> Result<()> {
        self.moments(query, out)
    }

    /// The numbers that [`joint`](Self::joint) works on for each of so many points, beside its answer.
    fn joint_size(&self, queries: usize) -> f64;

    /// Sets the moments, and returns the lower triangle of K** − k*ᵀA⁻¹k*.
    fn joint(&self, query: Query<'_>, out: Moments<'_>) -> Result<Panels>;

    /// If slopes are better read from the derivative's own process than summed over the rows.
    fn slopes(&self) -> Option<&dyn PredictSlopes> {
        None
    }

    /// If `count` draws are quicker this way than by factoring the points' covariance.
    fn deviations<'a>(
        &'a self,
        _query: Query<'a>,
        _count: usize,
    ) -> Result<Option<Deviations<'a>>> {
        Ok(None)
    }

    /// Whether it predicts each point from some of the rows. The textbook's sums over them all are then not accurate.
    fn is_local(&self) -> bool {
        false
    }

    /// If so, those rows for a query of one point.
    fn neighbourhood(&self, _query: Query<'_>) -> Result<Option<Neighbourhood>> {
        Ok(None)
    }

    /// If so, how far some rows lie from their predictions when each is held out, in standard deviations.
    fn held_out_scores(&self, _solution: &Solution) -> Result<Vec<f64>> {
        Ok(Vec::new())
    }

    /// If so, the share by which twice as many would narrow the function's error bars.
    fn neighbour_gain(&self) -> Result<Option<f64>> {
        Ok(None)
    }
}

/// Some points, with the factor of their covariance and their solution.
pub(crate) type Neighbourhood = (DMatrix<f64>, Cholesky, Solution);

pub(crate) trait PredictSlopes {
    /// The covariance of the process with its derivative `by` a column at each point, without the loadings.
    fn covariances(&self, query: Query<'_>, by: usize, covariances: &mut [f64]);
}
