//! The prior: a kernel, a mean and noise.

use super::mean::Form;
use super::{Mean, Posterior, fitting};
use crate::data::{Inputs, Observations, Outputs, Points};
use crate::fit::{FitOptions, Summary};
use crate::kernels::{BoxedKernel, Kernel, Term};
use crate::linalg::memory;
use crate::params::{Kind, NamedParam, Param, ParamChange, Role, Table, Tabulated};
use crate::{Error, Result};
use std::borrow::Cow;
use std::fmt;

/// A Gaussian process prior: y = f(x) + noise, where f has this kernel and a [`Mean`].
///
/// [`condition`](Self::condition) uses the values as written, and [`fit`](Self::fit) learns every
/// value that is not fixed. The mean and the noise variance start at 0 and are both free.
///
/// ```
/// use covary::prelude::*;
///
/// let gp = Gp::new(Rbf::new(1.0)).with_noise_variance(0.25);
/// let posterior = gp.condition(&[0.0], &[1.0])?;
/// approx::assert_relative_eq!(posterior.mean_at(&[0.0])?, 0.8);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone)]
pub struct Gp {
    kernel: BoxedKernel,
    pub(crate) noise_variance: Param,
    pub(crate) mean: Mean,
    pub(crate) memory_limit: u64,
    /// Derived from the above. Its slots are the kernel's, then the noise variance, then any constant mean.
    pub(crate) table: Table,
}

/// A prior's values, in the form that the formulas use.
#[derive(Clone, Copy)]
pub(crate) struct Values<'a> {
    pub kernel: Term<'a>,
    pub noise_variance: f64,
    pub mean: f64,
}

impl Gp {
    /// A prior with this kernel, mean 0 and no noise.
    pub fn new(kernel: impl Kernel) -> Self {
        let gp = Self {
            kernel: kernel.boxed(),
            noise_variance: Param::default_of(0.0),
            mean: Param::default_of(0.0).into(),
            memory_limit: memory::DEFAULT_LIMIT,
            table: Table::default(),
        };
        gp.tabulated()
    }

    /// Sets the variance of the noise on every observation. Noise that differs from row to row
    /// goes with the [`Targets`](crate::Targets).
    #[must_use]
    pub fn with_noise_variance(self, variance: impl Into<Param>) -> Self {
        Self { noise_variance: variance.into(), ..self }.tabulated()
    }

    /// Sets the mean.
    #[must_use]
    pub fn with_mean(self, mean: impl Into<Mean>) -> Self {
        Self { mean: mean.into(), ..self }.tabulated()
    }

    /// Sets the most memory that one call on this model or its posteriors may need. With or without a
    /// limit, work is refused before it starts if it needs more than the process can have.
    ///
    /// With the dense solver, conditioning on n points takes about 4n² bytes, and a gradient or a fit 8n².
    #[must_use]
    pub fn with_memory_limit(self, bytes: u64) -> Self {
        Self { memory_limit: bytes, ..self }
    }

    /// The kernel, with the present values in it.
    pub fn kernel(&self) -> &BoxedKernel {
        &self.kernel
    }

    /// The kernel's parameters in the order written, then `noise_variance`, and `mean` if that is
    /// a constant. A shared parameter is listed once.
    ///
    /// Names are such as `rbf.variance` and `matern.length_scale[3]`, or under a name
    /// `trend.length_scale` and `season.periodic.period`. Repeats are numbered: `rbf`, `rbf_2`.
    pub fn params(&self) -> &[NamedParam] {
        self.table.params()
    }

    /// The value of one parameter.
    ///
    /// # Errors
    /// If no parameter has this name. The error lists those that exist.
    pub fn param(&self, name: &str) -> Result<f64> {
        self.table.value_of(name)
    }

    /// Changes one parameter. An `f64` changes only its value. A [`Param`] replaces it whole,
    /// though a shared parameter stays shared.
    ///
    /// # Errors
    /// If no parameter has this name, or the new one is invalid or outside its bounds. The model
    /// is then as it was.
    pub fn set_param(&mut self, name: &str, change: impl ParamChange) -> Result<()> {
        let kernel = self.kernel.with_origin_named(name).unwrap_or_else(|| self.kernel.clone());
        let mut gp = Self { kernel, ..self.clone() }.tabulated();
        gp.change(name, change).map(|()| *self = gp)
    }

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

    /// The posterior at the parameters that maximise the marginal likelihood, times any priors.
    ///
    /// The data can be in any units, and the values written need not be good. The [`fit`](crate::fit)
    /// module describes the search, and [`Posterior::fit_report`] says how it went.
    ///
    /// # Errors
    /// As [`condition`](Self::condition), and if there are no points or more than 1,024 free
    /// parameters.
    pub fn fit(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
    ) -> Result<Posterior> {
        self.fit_with(x, y, FitOptions::new())
    }

    /// [`fit`](Self::fit), with options.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), and if a limit in the options is 0.
    pub fn fit_with(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
        options: FitOptions<'_>,
    ) -> Result<Posterior> {
        self.fit_to(Observations::new(x, y)?, &options)
    }

    pub(crate) fn fit_to(&self, data: Observations, options: &FitOptions<'_>) -> Result<Posterior> {
        fitting::fit(self, data, options)
    }

    /// The model that is fitted to these points: if it learns an intercept, with its origins among them.
    pub(crate) fn centred_on(&self, x: Points<'_>) -> Cow<'_, Self> {
        match self.mean.has_intercept().then(|| self.kernel.centred_on(x)).flatten() {
            Some(kernel) => Cow::Owned(Self { kernel, ..self.clone() }.tabulated()),
            None => Cow::Borrowed(self),
        }
    }

    /// Checks the parameters, and that the kernel suits points with these columns.
    pub(crate) fn check(&self, columns: usize) -> Result<()> {
        self.table.check()?;
        self.kernel.check_columns(columns)
    }

    pub(crate) fn check_data(&self, data: &Observations) -> Result<()> {
        self.check(data.points().columns())?;
        self.kernel.check_places(data.points(), "x", |row| data.rows[row])
    }

    /// Checks that the prior itself can predict.
    pub(super) fn check_proper(&self, columns: usize) -> Result<()> {
        if let Form::Basis(_) = self.mean.0 {
            let reason = "its coefficients have a flat prior, so before any data the variance is infinite; predict from `condition` or `fit`";
            return Err(Error::argument("mean", reason));
        }
        self.check(columns)
    }

    /// Writes a line for the kernel, and one for a mean that is not in the table.
    pub(crate) fn describe(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "kernel: {}", self.kernel)?;
        if self.mean.constant().is_some() { Ok(()) } else { writeln!(f, "mean: {}", self.mean) }
    }

    /// The index of the noise variance or the mean, if it is free and has no other use.
    pub(super) fn unshared(&self, role: Role) -> Option<usize> {
        self.params().iter().position(|named| {
            named.kind.role == role && named.is_free() && named.param.shared.is_none()
        })
    }

    pub(crate) fn values(&self) -> Values<'_> {
        self.values_from(self.table.slot_values())
    }

    pub(crate) fn values_from<'a>(&'a self, slots: &'a [f64]) -> Values<'a> {
        let kernel = self.kernel.term(slots);
        let rest = &slots[kernel.theta.len()..];
        Values { kernel, noise_variance: rest[0], mean: rest.get(1).copied().unwrap_or(0.0) }
    }
}

impl Tabulated for Gp {
    fn table(&self) -> &Table {
        &self.table
    }

    fn slots_mut(&mut self) -> impl Iterator<Item = &mut Param> {
        self.kernel.slots_mut().chain([&mut self.noise_variance]).chain(self.mean.constant_mut())
    }

    fn tabulated(self) -> Self {
        let noise = NamedParam::new("noise_variance", &self.noise_variance, Kind::noise_variance());
        let mean =
            self.mean.constant().map(|constant| NamedParam::new("mean", constant, Kind::mean()));
        Self {
            table: Table::new(self.kernel.params().into_iter().chain([noise]).chain(mean)),
            ..self
        }
    }
}

/// The kernel's formula and a table of the parameters.
impl fmt::Display for Gp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Gaussian process prior")?;
        self.describe(f)?;
        Summary::new(self.params(), None).fmt(f)
    }
}

impl fmt::Debug for Gp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gp")
            .field("kernel", &format_args!("{}", self.kernel))
            .field("mean", &self.mean)
            .field("params", &self.params())
            .field("memory_limit", &self.memory_limit)
            .finish()
    }
}
