//! The posterior: a prior, its data and their solver.

use super::covariance::Gram;
use super::factored::Factored;
use super::jitter::System;
use super::line::{Dynamics, Line};
use super::mean::Centred;
use super::solver::Solver;
use super::{Gp, JointPrediction, Trend};
use crate::data::Observations;
use crate::fit::{FitReport, Summary};
use crate::kernels::BoxedKernel;
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};
use std::fmt;
use std::sync::Arc;

/// A Gaussian process given data, from [`Gp::condition`] or [`Gp::fit`].
///
/// It predicts and draws samples through [`ProcessExt`](super::ProcessExt), and prints as a table
/// of its parameters.
///
/// ```
/// use covary::prelude::*;
///
/// let (x, y) = ([0.0, 1.0, 2.0, 3.0], [0.0, 0.8, 0.9, 0.1]);
/// let posterior = Gp::new(Matern::new(1.5)).with_noise_variance(0.01).condition(&x, &y)?;
/// println!("{posterior}");
///
/// let gradient = posterior.log_marginal_likelihood_gradient()?;
/// for (param, slope) in posterior.gp().params().iter().zip(&gradient) {
///     println!("{}: {slope}", param.name());
/// }
/// # Ok::<(), covary::Error>(())
/// ```
pub struct Posterior {
    pub(super) gp: Gp,
    pub(crate) data: Arc<Observations>,
    /// Shared with components, derivatives and draws, which so need no lifetime and no copy.
    pub(super) solver: Arc<Solver>,
    pub(super) jitter: f64,
    /// The posterior of the mean's basis, if it has one.
    pub(super) trend: Option<Trend>,
    pub(super) report: Option<FitReport>,
}

/// Copies a dense factor, so that neither model's next update has to.
impl Clone for Posterior {
    fn clone(&self) -> Self {
        match *self.solver {
            Solver::Dense(_) => Self { solver: Solver::clone(&self.solver).into(), ..self.share() },
            Solver::Line(_) => self.share(),
        }
    }
}

pub(super) fn trend(centred: Centred, solver: &Factored) -> Option<Trend> {
    let (design, (fit, coefficients)) = centred.design.zip(solver.solution.basis.as_ref())?;
    Some(Trend {
        features: design.features,
        coefficients: design.removed + coefficients,
        spread: fit.inverse.clone(),
    })
}

impl Posterior {
    pub(crate) fn new(gp: Gp, data: impl Into<Arc<Observations>>) -> Result<Self> {
        let data: Arc<Observations> = data.into();
        gp.check_data(&data)?;
        let Some(dynamics) = Dynamics::if_faster(gp.values().kernel, data.points()) else {
            let columns = data.x.ncols();
            return Self::dense(gp, data)
                .map_err(|error| super::dense::with_ways_on(error, columns));
        };
        dynamics.check_memory(data.len(), gp.mean.working_size(&data)?, gp.memory_limit)?;
        let centred = gp.mean.centre(&data, gp.memory_limit)?;
        let (line, jitter) = Line::solve(&gp, &data, &dynamics, &centred)?;
        let (trend, solver) = (trend(centred, &line.factored), Solver::Line(line.into()).into());
        Ok(Self { gp, data, solver, jitter, trend, report: None })
    }

    /// With the dense solver, whatever the kernel.
    pub(crate) fn dense(gp: Gp, data: impl Into<Arc<Observations>>) -> Result<Self> {
        let data: Arc<Observations> = data.into();
        System::check_memory("conditioning", [0.0, 1.0], &gp, &data)?;
        let system = System::new(&gp, &data)?;
        let (dense, jitter) = system.solve()?;
        // Solved for now, so that the first prediction is as quick as any other.
        dense.weights();
        let (trend, solver) = (trend(system.centred, &dense), Solver::Dense(dense.into()).into());
        Ok(Self { gp, data, solver, jitter, trend, report: None })
    }

    /// A copy that shares the factor.
    pub(super) fn share(&self) -> Self {
        Self {
            gp: self.gp.clone(),
            data: self.data.clone(),
            solver: Arc::clone(&self.solver),
            jitter: self.jitter,
            trend: self.trend.clone(),
            report: self.report.clone(),
        }
    }

    /// The same with a kernel that agrees with its own on the training points, and reaches others.
    pub(crate) fn reaching(&self, kernel: BoxedKernel) -> Self {
        let gp = Gp::new(kernel)
            .with_noise_variance(&self.gp.noise_variance)
            .with_mean(self.gp.mean.clone());
        Self { gp: gp.with_memory_limit(self.gp.memory_limit), ..self.share() }
    }

    /// The prior, with any fitted values in it.
    pub fn gp(&self) -> &Gp {
        &self.gp
    }

    /// The training points, a row each, in the order given and less any that were skipped.
    pub fn inputs(&self) -> &DMatrix<f64> {
        &self.data.x
    }

    /// Their targets.
    pub fn targets(&self) -> &DVector<f64> {
        &self.data.y
    }

    /// The number by which errors, warnings and [`remove`](Self::remove) know each of the
    /// [`inputs`](Self::inputs): where it stands among all the rows given, with any that were skipped.
    ///
    /// ```
    /// use covary::prelude::*;
    ///
    /// let y = Targets::new(&[1.0, f64::NAN, 3.0]).skip_missing();
    /// assert_eq!(Gp::new(Rbf::new(1.0)).condition(&[0.0, 1.0, 2.0], &y)?.given_rows(), [0, 2]);
    /// # Ok::<(), covary::Error>(())
    /// ```
    pub fn given_rows(&self) -> &[usize] {
        &self.data.rows
    }

    /// α = (K + σ²I)⁻¹(y − m), so that the mean at x is m + Σ αᵢ·k(x, xᵢ).
    pub fn weights(&self) -> &DVector<f64> {
        self.solver.weights()
    }

    /// The posterior of the coefficients of a [`Mean::basis`](super::Mean::basis), in the order of its
    /// functions. For [`Mean::linear`](super::Mean::linear), the intercept and then each slope.
    ///
    /// ```
    /// use covary::prelude::*;
    ///
    /// let gp = Gp::new(Rbf::new(1.0)).with_mean(Mean::linear());
    /// let line = gp.condition(&[1.0, 2.0, 4.0], &[5.0, 7.0, 11.0])?.mean_coefficients()?;
    /// approx::assert_relative_eq!(line.mean().as_slice(), &[3.0, 2.0][..], epsilon = 1e-12);
    /// # Ok::<(), covary::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the mean has no basis, or a coefficient is beyond the range of `f64`.
    pub fn mean_coefficients(&self) -> Result<JointPrediction> {
        let reason = "it has no coefficients; use `Mean::linear` or `Mean::basis`";
        self.trend.as_ref().ok_or_else(|| Error::argument("mean", reason))?.distribution()
    }

    /// The variance that was added to each diagonal entry so that the matrix would factor.
    ///
    /// It is 0 unless the matrix is singular to rounding, and then about 10·n·ε of the largest
    /// prior variance, with n as 128 for the state-space solver.
    /// It never moves a training mean by more than 1e-4 of the targets' size.
    pub fn jitter(&self) -> f64 {
        self.jitter
    }

    /// log p(y | x), with no prior on the parameters in it.
    pub fn log_marginal_likelihood(&self) -> f64 {
        self.solver.solution.terms.total()
    }

    /// The three terms whose sum is the log marginal likelihood.
    pub fn log_marginal_likelihood_terms(&self) -> LikelihoodTerms {
        self.solver.solution.terms
    }

    /// The log marginal likelihood's derivative by each item of [`Gp::params`], fixed or not, by
    /// the value itself and not its logarithm. It costs about twice as much as conditioning.
    ///
    /// # Errors
    /// If a derivative is not finite, or the work would pass the
    /// [memory limit](Gp::with_memory_limit).
    pub fn log_marginal_likelihood_gradient(&self) -> Result<DVector<f64>> {
        let gram = Gram { kernel: self.gp.values().kernel, points: self.data.points() };
        self.solver.check_gradient_memory(self.data.len(), self.gp.memory_limit)?;
        let gradient = self.gp.table.gather(&self.solver.derivatives(&gram, 0.0, false)?.gradient);
        if gradient.iter().any(|slope| !slope.is_finite()) {
            return Err(Error::Overflow { what: "the likelihood's gradient", row: None });
        }
        Ok(gradient.into())
    }

    /// How the fit went, or `None` if this came from [`Gp::condition`] or its rows have changed since.
    pub fn fit_report(&self) -> Option<&FitReport> {
        self.report.as_ref()
    }
}

/// The kernel's formula, the likelihood, a table of the parameters and any warnings.
impl fmt::Display for Posterior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Gaussian process posterior on {}", self.data)?;
        self.gp.describe(f)?;
        writeln!(f, "log marginal likelihood: {:.4}", self.log_marginal_likelihood())?;
        if self.jitter > 0.0 {
            writeln!(f, "jitter: {:.3e}", self.jitter)?;
        }
        Summary::new(self.gp.params(), self.fit_report()).fmt(f)
    }
}

impl fmt::Debug for Posterior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Posterior")
            .field("gp", &self.gp)
            .field("points", &self.data.len())
            .field("terms", &self.solver.solution.terms)
            .field("jitter", &self.jitter)
            .field("report", &self.report)
            .finish_non_exhaustive()
    }
}

/// The terms of the log marginal likelihood: Rasmussen & Williams (5.8), with A = K + σ²I.
/// With a [`Mean::basis`](super::Mean::basis) they have the further parts of (2.45).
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
