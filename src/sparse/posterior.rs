//! The sparse model given data.

use super::{SparseGp, Summary};
use crate::Result;
use crate::data::{Inputs, Outputs, Points};
use crate::fit::{self, FitReport};
use crate::gp::latent::LatentFunction;
use crate::gp::{Dense, Gp, Predictor, Process, Solution, Solver, sealed};
use crate::linalg::Cholesky;
use nalgebra::DMatrix;
use std::fmt;
use std::sync::Arc;

/// A sparse model given data. It is a [`Process`], whose predictions cost O(m²) each.
///
/// ```
/// use covary::{prelude::*, sparse::SparseGp};
///
/// let x: Vec<f64> = (0..200).map(|i| f64::from(i) / 20.0).collect();
/// let y: Vec<f64> = x.iter().map(|x| x.sin()).collect();
/// let gp = Gp::new(Rbf::new(1.0)).with_noise_variance(0.01);
/// let (exact, sparse) = (gp.condition(&x, &y)?, SparseGp::new(gp, 16).condition(&x, &y)?);
/// println!("{sparse}");
/// assert!((sparse.lower_bound()..sparse.upper_bound()).contains(&exact.log_marginal_likelihood()));
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SparsePosterior {
    model: SparseGp,
    pub(super) summary: Summary,
    function: LatentFunction,
    bounds: [f64; 2],
    /// The known noise to expect of a new row.
    typical_noise: f64,
    pub(super) report: Option<FitReport>,
}

impl SparsePosterior {
    /// The variance is k** − ‖L⁻¹k*‖² + ‖Gᵀk*‖², with GGᵀ = L⁻ᵀB⁻¹L⁻¹. That is an exact posterior's
    /// form, for the inducing points with no noise and a basis.
    pub(super) fn new(summary: Summary) -> Result<Self> {
        let (solved, factor) = (summary.sums.solve()?, Cholesky::clone(&summary.factor));
        let bounds = [solved.lower_bound, summary.sums.upper_bound(&solved)?];
        let mut corrections = DMatrix::identity(factor.order(), factor.order());
        solved.precision.solve_upper_columns(&mut corrections)?;
        factor.solve_upper_columns(&mut corrections)?;
        let mut solution = Solution::of_whitened(&factor, solved.mean);
        solution.corrections = corrections;
        let solver = Solver::Dense(Dense { solution, factor }.into());
        let prior = summary.prior.clone();
        let weights = solver.weights().clone();
        let mean = summary.inducing().values.mean;
        Ok(Self {
            model: SparseGp::at(prior.gp.clone(), &prior.points),
            typical_noise: summary
                .sums
                .known_noise
                .typical(summary.rows() as f64, prior.gp.values().noise_variance),
            summary,
            function: LatentFunction { prior, weights, solver: solver.into(), mean },
            bounds,
            report: None,
        })
    }

    /// The prior, with any fitted values in it.
    pub fn gp(&self) -> &Gp {
        &self.summary.prior.gp
    }

    /// The inducing points, a row each.
    pub fn inducing_points(&self) -> &DMatrix<f64> {
        &self.summary.prior.points
    }

    /// The model with these values and these points, with which to summarise other shards.
    pub fn model(&self) -> &SparseGp {
        &self.model
    }

    /// What it keeps of the data.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// A lower bound on the exact model's log marginal likelihood. It falls short by the
    /// Kullback–Leibler divergence from this posterior to the exact one.
    pub fn lower_bound(&self) -> f64 {
        self.bounds[0]
    }

    /// An upper bound on the same. A gap of a few units shows that the inducing points are enough
    /// for these parameter values. A wide one shows little, since this bound is loose until they nearly are.
    pub fn upper_bound(&self) -> f64 {
        self.bounds[1]
    }

    /// How the fit went, or `None` if this was not fitted or has had rows added since.
    pub fn fit_report(&self) -> Option<&FitReport> {
        self.report.as_ref()
    }

    /// Adds rows, with the parameters and the inducing points as they are. Each call also costs O(m³),
    /// so for a stream [`update`](Summary::update) a summary, and take its posterior when you need one.
    ///
    /// # Errors
    /// As [`SparseGp::condition`]. The model is then as it was.
    pub fn update(
        &mut self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
    ) -> Result<()> {
        let mut summary = self.summary.clone();
        summary.update(x, y)?;
        Self::new(summary).map(|updated| *self = updated)
    }
}

impl sealed::Process for SparsePosterior {
    fn predictor(&self, x: Points<'_>) -> Result<Predictor<'_>> {
        let predictor =
            self.function.predictor(x)?.with_noise_variance(self.gp().values().noise_variance);
        Ok(predictor.with_known_noise(std::slice::from_ref(&self.typical_noise)))
    }

    fn shared(&self) -> Arc<dyn Process> {
        Arc::new(self.clone())
    }
}

/// The kernel's formula, the bounds, a table of the parameters and any warnings.
impl fmt::Display for SparsePosterior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rows, points) = (self.summary.rows(), self.inducing_points().nrows());
        writeln!(f, "Sparse Gaussian process posterior (rows: {rows}, inducing points: {points})")?;
        self.gp().describe(f)?;
        writeln!(
            f,
            "log marginal likelihood: from {:.4} to {:.4}",
            self.bounds[0], self.bounds[1]
        )?;
        fit::Summary::new(self.gp().params(), self.fit_report()).fmt(f)
    }
}
