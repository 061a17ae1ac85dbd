//! The posterior: a prior, its data and their solver.

use super::stream::{Conditioned, HeldRows};
use crate::data::{Inputs, Observations, Outputs};
use crate::distribution::JointPrediction;
use crate::fit::{Ensemble, FitReport, ParamTable, model_methods};
use crate::gp::mean::Centred;
use crate::gp::{Basis, Component, Gp, Trend, Values};
use crate::kernels::BoxedKernel;
use crate::solver::{Gram, LikelihoodTerms, Plan, Solved, System, Workspace};
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};
use std::fmt;
use std::sync::{Arc, OnceLock};

/// A Gaussian process given data, from [`Gp::condition`] or [`Gp::fit`], or those of a [`VecchiaGp`](crate::vecchia::VecchiaGp).
///
/// It predicts and draws samples through [`ProcessExt`](crate::gp::ProcessExt), and prints as a table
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
    pub(crate) gp: Gp,
    /// For Vecchia's approximation.
    pub(crate) neighbors: Option<usize>,
    pub(super) rows: HeldRows,
    pub(crate) jitter: f64,
    pub(crate) report: Option<FitReport>,
    /// The known noise to expect of a new row, once it has been needed.
    pub(crate) typical_noise: OnceLock<f64>,
    /// The doubt about fitted values.
    pub(crate) doubt: Option<Arc<Ensemble<Posterior>>>,
    pub(super) level: Option<Level>,
}

/// Constant means that were fitted, as basis functions whose coefficients are known to be about 0.
#[derive(Clone)]
pub(super) struct Level {
    pub basis: Basis,
    /// The same means as without it, and the variances of Rasmussen & Williams (2.42). It waits until
    /// it is needed, so that a run of updates does not pay for it.
    pub solved: OnceLock<Option<Arc<(Solved, Trend)>>>,
}

impl Level {
    pub fn new(basis: Basis) -> Self {
        Self { basis, solved: OnceLock::new() }
    }
}

/// Copies the factor if an update would have to.
impl Clone for Posterior {
    fn clone(&self) -> Self {
        let level = self.level.as_ref().map(|level| level.basis.clone());
        let mut copy = self.share();
        if let HeldRows::Conditioned(own) = &mut copy.rows {
            own.solved = own.solved.unshared();
        }
        Self { level: level.map(Level::new), ..copy }
    }
}

impl Gp {
    /// The posterior given `y` at `x`, with every parameter as written. With no points it is the
    /// prior.
    ///
    /// A covariance matrix that is singular to rounding gets a little
    /// [`jitter`](Posterior::jitter), provided that the targets are still met.
    ///
    /// # Errors
    /// If the data or a parameter is invalid, if the targets cannot be met without more noise
    /// ([`Error::NeedsNoise`]), or if the work would pass the
    /// [memory limit](Self::with_memory_limit).
    pub fn condition(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
    ) -> Result<Posterior> {
        Posterior::new(self.clone(), Observations::new(x, y)?)
    }

    /// The solver for checked data.
    pub(crate) fn plan(&self, data: &Observations) -> Plan {
        self.plan_with(None, data)
    }

    pub(crate) fn plan_with(&self, neighbors: Option<usize>, data: &Observations) -> Plan {
        let (kernel, known) = (self.values().kernel, &data.known_noise);
        match neighbors.is_none() && known.iter().all(|noise| *noise == known[0]) {
            true => Plan::with_one_noise(kernel, data.points(), self.memory_limit),
            false => Plan::near(neighbors, kernel, data.points(), self.memory_limit),
        }
    }

    pub(crate) fn system<'a>(
        &'a self,
        plan: &'a Plan,
        data: &'a Observations,
        centred: &'a Centred,
    ) -> System<'a> {
        let Values { kernel, noise_variance, .. } = self.values();
        System::new(plan, kernel, noise_variance, data, &centred.targets, centred.basis())
    }
}

impl Posterior {
    pub(crate) fn new(gp: Gp, data: impl Into<Arc<Observations>>) -> Result<Self> {
        Self::with_neighbors(gp, None, data)
    }

    pub(crate) fn with_neighbors(
        gp: Gp,
        neighbors: Option<usize>,
        data: impl Into<Arc<Observations>>,
    ) -> Result<Self> {
        let data: Arc<Observations> = data.into();
        gp.check_data(&data)?;
        let plan = gp.plan_with(neighbors, &data).of_regression(data.x.ncols());
        Self::by(&plan, gp, data).map(|posterior| Self { neighbors, ..posterior })
    }

    /// The same model on other rows.
    pub(super) fn on(&self, data: impl Into<Arc<Observations>>) -> Result<Self> {
        Self::with_neighbors(self.gp.clone(), self.neighbors, data)
    }

    pub(super) fn by(plan: &Plan, gp: Gp, data: Arc<Observations>) -> Result<Self> {
        plan.check_memory("conditioning", [0.0, 1.0], gp.mean.working_size(&data)?)?;
        let centred = gp.mean.centre(&data, gp.memory_limit)?;
        let (solved, jitter) = gp.system(plan, &data, &centred).solve()?;
        if solved.factor.predictions().is_none() {
            // Solved for now, so that the first prediction is as quick as any other.
            solved.weights();
        }
        let mut posterior = Self::of(gp, data, centred, solved.into(), jitter);
        posterior.rows.conditioned_mut().is_own_factor = true;
        Ok(posterior)
    }

    pub(super) fn of(
        gp: Gp,
        data: Arc<Observations>,
        centred: Centred,
        solved: Arc<Solved>,
        jitter: f64,
    ) -> Self {
        let trend = centred.design.and_then(|design| design.trend(&solved));
        let typical_noise = OnceLock::new();
        Self {
            gp,
            neighbors: None,
            rows: HeldRows::Conditioned(Conditioned {
                data,
                solved,
                trend,
                is_own_factor: false,
                frontier: None,
            }),
            jitter,
            report: None,
            typical_noise,
            doubt: None,
            level: None,
        }
    }

    /// A copy that shares the factor.
    pub(crate) fn share(&self) -> Self {
        Self {
            gp: self.gp.clone(),
            neighbors: self.neighbors,
            rows: self.rows.clone(),
            typical_noise: self.typical_noise.clone(),
            jitter: self.jitter,
            report: self.report.clone(),
            doubt: self.doubt.clone(),
            level: self.level.clone(),
        }
    }

    /// The same with a kernel that agrees with its own on the training points, and reaches others.
    pub(crate) fn with_query_kernel(&self, kernel: BoxedKernel) -> Self {
        let gp = Gp::new(kernel)
            .with_noise_variance(&self.gp.noise_variance)
            .with_mean(self.gp.mean.clone());
        Self { gp: gp.with_memory_limit(self.gp.memory_limit), ..self.share() }
    }

    /// The prior, with any fitted values in it. It is an exact model, whatever this posterior is.
    pub fn gp(&self) -> &Gp {
        &self.gp
    }

    /// The number of neighbours, if it came from a [`VecchiaGp`](crate::vecchia::VecchiaGp).
    pub fn neighbors(&self) -> Option<usize> {
        self.neighbors
    }

    /// The training points, a row each, in the order given and less any that were skipped.
    pub fn inputs(&self) -> &DMatrix<f64> {
        &self.data().x
    }

    /// Their targets.
    pub fn targets(&self) -> &DVector<f64> {
        &self.data().y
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
        &self.data().rows
    }

    /// α = (K + σ²I)⁻¹(y − m), so that the mean at x is m + Σ αᵢ·k(x, xᵢ). Under Vecchia's approximation that holds only roughly.
    pub fn weights(&self) -> &DVector<f64> {
        self.solved().weights()
    }

    /// The posterior of the coefficients of a [`Mean::basis`](crate::gp::Mean::basis), in the order of its
    /// functions. For [`Mean::linear`](crate::gp::Mean::linear), the intercept and then each slope.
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
        self.try_whole()?;
        let members =
            self.doubt.iter().flat_map(|all| &all.members).filter_map(|member| member.trend());
        Trend::coefficients_of(self.trend(), self.doubt.as_ref().map(|all| &all.doubt), members)
    }

    /// The posterior of one term of the kernel's sum.
    ///
    /// A term goes by the name that begins its parameters' names: the one given with
    /// [`named`](crate::Kernel::named), or such as `rbf_2` for a single kernel that has none. The
    /// terms have mean 0 in the prior, and the model's mean is the component `mean`. So the means of
    /// the terms and of `mean` add up to the whole. Their variances do not, since they are correlated.
    ///
    /// # Errors
    /// If no term has this name, or it names a factor of a product. The error lists the terms.
    pub fn component(&self, name: &str) -> Result<Component> {
        Component::new(Arc::new(self.share()), self.gp.kernel(), name)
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
        self.solved().solution.terms.total()
    }

    /// The three terms whose sum is the log marginal likelihood.
    pub fn log_marginal_likelihood_terms(&self) -> LikelihoodTerms {
        self.solved().solution.terms
    }

    /// The log marginal likelihood's derivative by each item of [`Gp::params`], fixed or not, by
    /// the value itself and not its logarithm. It costs about twice as much as conditioning.
    ///
    /// # Errors
    /// If a derivative is not finite, or the work would pass the
    /// [memory limit](Gp::with_memory_limit).
    pub fn log_marginal_likelihood_gradient(&self) -> Result<DVector<f64>> {
        self.try_whole()?;
        let gram = Gram { kernel: self.gp.values().kernel, points: self.data().points() };
        self.solved().factor.check_inverse_memory(
            "the likelihood's gradient",
            &self.solved().solution,
            self.gp.memory_limit,
        )?;
        let gradient = self.gp.table.gather(
            &self.solved().derivatives(&gram, 0.0, None, &mut Workspace::default())?.gradient,
        );
        if gradient.iter().any(|slope| !slope.is_finite()) {
            return Err(Error::Overflow { what: "the likelihood's gradient", row: None });
        }
        Ok(gradient.into())
    }

    model_methods!(fit_report);
}

/// The kernel's formula, the likelihood, a table of the parameters and any warnings.
impl fmt::Display for Posterior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Gaussian process posterior on {}", self.data())?;
        self.gp.describe(f)?;
        self.neighbors.iter().try_for_each(|count| writeln!(f, "neighbours: {count}"))?;
        writeln!(f, "log marginal likelihood: {:.4}", self.log_marginal_likelihood())?;
        if self.jitter > 0.0 {
            writeln!(f, "jitter: {:.3e}", self.jitter)?;
        }
        let trend = self.trend().zip(self.mean_coefficients().ok());
        trend.iter().try_for_each(|(trend, coefficients)| trend.describe(coefficients, f))?;
        ParamTable::new(self.gp.params(), self.fit_report()).fmt(f)
    }
}

impl fmt::Debug for Posterior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Posterior")
            .field("gp", &self.gp)
            .field("points", &self.data().len())
            .field("terms", &self.solved().solution.terms)
            .field("jitter", &self.jitter)
            .field("report", &self.report)
            .finish_non_exhaustive()
    }
}
