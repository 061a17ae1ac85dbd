//! The prior: a kernel, a mean and noise.

use super::Mean;
use super::mean::MeanForm;
use crate::data::Observations;
use crate::fit::{ParamTable, model_methods};
use crate::kernels::{BoxedKernel, Kernel, Term};
use crate::numeric::{Points, memory};
use crate::params::{Kind, NamedParam, Param, Role, Table, Tabulated};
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
        Self { mean: mean.into().with_places(self.kernel.tree().places()), ..self }.tabulated()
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

    model_methods!(param of table);

    model_methods!(set_param);

    /// The model that is fitted to these points: if it learns an intercept, with its origins among them.
    pub(crate) fn centred_on(&self, x: Points<'_>) -> Cow<'_, Self> {
        match self.mean.has_intercept().then(|| self.kernel.centred_on(x)).flatten() {
            Some(kernel) => Cow::Owned(self.with_kernel(kernel)),
            None => Cow::Borrowed(self),
        }
    }

    /// The same model with another kernel.
    pub(crate) fn with_kernel(&self, kernel: BoxedKernel) -> Self {
        Self { kernel, ..self.clone() }.tabulated()
    }

    /// Checks the parameters, and that the kernel suits points with these columns.
    pub(crate) fn check(&self, columns: usize) -> Result<()> {
        self.table.check()?;
        self.kernel.check_columns(columns)
    }

    pub(crate) fn check_data(&self, data: &Observations) -> Result<()> {
        self.check(data.points().columns())?;
        self.kernel.check_points(data.points(), "x", |row| data.rows[row])
    }

    /// Checks that the prior itself can predict.
    pub(crate) fn check_proper(&self, columns: usize) -> Result<()> {
        if let MeanForm::Basis(_) = self.mean.0 {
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
    pub(crate) fn unshared(&self, role: Role) -> Option<usize> {
        self.params().iter().position(|named| {
            named.kind.role == role && named.is_free() && named.param.shared.is_none()
        })
    }

    /// What fills each slot.
    pub(crate) fn named_slots(&self) -> Vec<NamedParam> {
        let noise = NamedParam::new("noise_variance", &self.noise_variance, Kind::noise_variance());
        let mean =
            self.mean.constant().map(|constant| NamedParam::new("mean", constant, Kind::mean()));
        self.kernel.params().into_iter().chain([noise]).chain(mean).collect()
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

    fn reaching_to(&self, name: &str) -> Self {
        Self { kernel: self.kernel.with_frame_for(name), ..self.clone() }.tabulated()
    }

    fn tabulated(self) -> Self {
        Self { table: Table::new(self.named_slots()), ..self }
    }
}

/// The kernel's formula and a table of the parameters.
impl fmt::Display for Gp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Gaussian process prior")?;
        self.describe(f)?;
        ParamTable::new(self.params(), None).fmt(f)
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
