//! The generalised model before any data.

use super::Family;
use crate::data::{Inputs, Known, Observations, Outputs};
use crate::fit::{ParamTable, model_methods};
use crate::gp::Gp;
use crate::inference::Thinned;
use crate::kernels::{BoxedKernel, Term};
use crate::likelihood::{Datum, Scatter};
use crate::numeric::memory;
use crate::params::{NamedParam, Param, Table, Tabulated};
use crate::solver::{InducingPoints, check_neighbors};
use crate::{Error, Result};
use std::fmt;

/// A [`Gp`] for a latent function, and the [`Family`] through which that is observed.
///
/// The kernel and the mean are in the latent function's units, such as those of a log rate. The `Gp`'s
/// [memory limit](Gp::with_memory_limit) applies. Counts and proportions have no noise variance unless the `Gp` was given
/// one, which is then that of an effect of each row on the latent function.
///
/// ```
/// use covary::generalized::{Family, GeneralizedGp};
/// use covary::prelude::*;
///
/// let x: Vec<f64> = (0..40).map(|i| f64::from(i) / 4.0).collect();
/// let mut y: Vec<f64> = x.iter().map(|x| x.sin() + 0.1 * (1e3 * x * x).sin()).collect();
/// y[20] = -9999.0;
/// let posterior = GeneralizedGp::new(Gp::new(Rbf::new(1.0)), Family::student_t()).fit(&x, &y)?;
/// assert!((posterior.predict(&[5.0])?.mean()[0] - 5f64.sin()).abs() < 0.1);
/// assert!(posterior.row_weights()?[20] < 1e-6);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GeneralizedGp {
    pub(super) gp: Gp,
    pub(super) family: Family,
    pub(super) inducing: Option<InducingPoints>,
    pub(super) neighbors: Option<usize>,
    /// The variance by which a fit found the targets to be rounded. It adds to any known noise.
    pub(super) rounding: f64,
    /// Its slots are the kernel's, any noise variance, the family's, and any constant mean.
    pub(super) table: Table,
}

/// The model's values, in the form that the formulas use.
#[derive(Clone, Copy)]
pub(super) struct Values<'a> {
    pub kernel: Term<'a>,
    /// The noise variance, or 0, and what there is of it on the latent function.
    pub noise_variance: f64,
    pub nugget: f64,
    /// The likelihood's, the link's, or the noise kernel's.
    pub theta: &'a [f64],
    pub mean: f64,
}

impl GeneralizedGp {
    /// A model whose latent function has the prior `gp`.
    pub fn new(gp: Gp, family: Family) -> Self {
        Self { gp, family, inducing: None, neighbors: None, rounding: 0.0, table: Table::default() }
            .tabulated()
    }

    model_methods!(with_inducing_points);

    /// The latent function's prior, with the present values in it.
    pub fn gp(&self) -> &Gp {
        &self.gp
    }

    /// The family, likewise.
    pub fn family(&self) -> &Family {
        &self.family
    }

    /// The kernel's parameters, any `noise_variance`, the family's, and then any constant `mean`.
    pub fn params(&self) -> &[NamedParam] {
        self.table.params()
    }

    model_methods!(param of table);

    model_methods!(set_param);

    pub(super) fn scatter(&self) -> Scatter {
        self.family.description.scatter
    }

    pub(super) fn has_noise_variance(&self) -> bool {
        !matches!(self.scatter(), Scatter::Own(_)) || self.gp.noise_variance.is_written
    }

    pub(super) fn values_from<'a>(&'a self, slots: &'a [f64]) -> Values<'a> {
        let kernel = self.gp.kernel().term(slots);
        let (rest, mean) = slots[kernel.theta.len()..].split_at(
            slots.len() - kernel.theta.len() - usize::from(self.gp.mean.constant().is_some()),
        );
        let (noise, own) = rest.split_at(usize::from(self.has_noise_variance()));
        let noise_variance = noise.first().copied().unwrap_or(0.0);
        let (nugget, theta) = match self.scatter() {
            Scatter::Own(_) | Scatter::Gaussian => (noise_variance, own),
            Scatter::ScaleMixture(_) => (0.0, rest),
            Scatter::Varying => (0.0, own),
        };
        Values { kernel, noise_variance, nugget, theta, mean: mean.first().copied().unwrap_or(0.0) }
    }

    pub(super) fn values(&self) -> Values<'_> {
        self.values_from(self.table.slot_values())
    }

    /// With the level of its mean integrated out. It has the same parameters, but for the mean, which is last.
    pub(super) fn without_level(&self) -> Self {
        Self { gp: self.gp.without_level().into_owned(), ..self.clone() }.tabulated()
    }

    pub(super) fn suited_to(&self, data: &Observations) -> Self {
        Self { family: self.family.suited_to(data), ..self.clone() }.tabulated()
    }

    /// Rows with no exposures or trials have this `size`, if there is one.
    pub(super) fn read(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
        size: Option<f64>,
    ) -> Result<Observations> {
        let accepts = self.family.description.accepts;
        let (mut data, has_known) = Observations::knowing(x, y, accepts)?;
        // The rows are copied before a solver is chosen, whose own check comes later.
        memory::check("the rows", 4.0 * data.size(), self.gp.memory_limit, "use fewer rows")?;
        if !has_known && matches!(accepts, Known::Exposures | Known::Trials) {
            let reason = "the rows that are held have exposures or trials that differ; give these rows theirs too, in `Targets`";
            let size =
                size.or((data.len() == 0).then_some(1.0)).ok_or(Error::argument("y", reason))?;
            data.known_noise.fill(size);
        }
        Ok(data)
    }

    pub(super) fn check(&self, columns: usize) -> Result<()> {
        self.family.check()?;
        check_neighbors(self.neighbors)?;
        self.table.check()?;
        let kernels = [self.gp.kernel()].into_iter().chain(&self.family.noise_kernel);
        kernels.into_iter().try_for_each(|kernel| {
            kernel.check_columns(columns)?;
            self.inducing.iter().try_for_each(|points| points.check_for(kernel, columns))
        })
    }

    pub(super) fn check_data(&self, data: &Observations) -> Result<()> {
        self.check(data.points().columns())?;
        let mut kernels = [self.gp.kernel()].into_iter().chain(&self.family.noise_kernel);
        kernels
            .try_for_each(|kernel| kernel.check_points(data.points(), "x", |row| data.rows[row]))?;
        let theta = self.values().theta;
        (0..data.len()).try_for_each(|i| {
            self.family.description.check(
                theta,
                data.rows[i],
                Datum { y: data.y[i], known: data.known_noise[i] },
            )
        })
    }

    /// Refuses values that leave a row no scatter. A fit may start from them.
    pub(super) fn check_scatter(&self, data: &Observations) -> Result<()> {
        let (values, name) = (self.values(), self.family.description.name);
        let param = match self.scatter() {
            Scatter::Varying if values.noise_variance == 0.0 => "noise_variance",
            Scatter::ScaleMixture(_)
                if values.noise_variance + self.rounding == 0.0
                    && data.known_noise.contains(&0.0) =>
            {
                "noise_variance"
            }
            Scatter::Own(_)
                if !self.family.description.support.is_discrete() && values.theta[0] == 0.0 =>
            {
                "dispersion"
            }
            _ => return Ok(()),
        };
        Err(Error::param(
            param,
            format!("it is 0, but `{name}` needs some; set it, or leave it free for `fit`"),
        ))
    }

    /// Writes a line for the family, the kernels and any inducing points.
    pub(super) fn describe(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "family: {}", self.family)?;
        self.gp.describe(f)?;
        self.neighbors.iter().try_for_each(|count| writeln!(f, "neighbours: {count}"))?;
        if self.rounding > 0.0 {
            writeln!(f, "least noise variance, from rounding: {:.3e}", self.rounding)?;
        }
        self.family
            .noise_kernel
            .iter()
            .try_for_each(|kernel| writeln!(f, "noise kernel: {kernel}"))?;
        self.inducing
            .iter()
            .try_for_each(|points| writeln!(f, "inducing points: {}", points.count()))
    }
}

impl Tabulated for GeneralizedGp {
    fn table(&self) -> &Table {
        &self.table
    }

    fn slots_mut(&mut self) -> impl Iterator<Item = &mut Param> {
        let (first, has_noise) = (self.gp.kernel().tree().slots, self.has_noise_variance());
        let mut slots = Vec::from_iter(self.gp.slots_mut());
        slots.splice(first + usize::from(has_noise)..first + 1, self.family.slots_mut());
        slots.into_iter()
    }

    fn reaching_to(&self, name: &str) -> Self {
        Self { gp: self.gp.reaching_to(name), ..self.clone() }.tabulated()
    }

    fn tabulated(self) -> Self {
        let (first, mut slots) = (self.gp.kernel().tree().slots, self.gp.named_slots());
        slots.splice(
            first + usize::from(self.has_noise_variance())..first + 1,
            self.family.params(),
        );
        Self { table: Table::new(slots), gp: self.gp.tabulated(), ..self }
    }
}

impl Thinned for GeneralizedGp {
    fn parts(&self) -> (&BoxedKernel, Option<&InducingPoints>, u64) {
        (self.gp.kernel(), self.inducing.as_ref(), self.gp.memory_limit)
    }

    fn neighbors(&self) -> Option<usize> {
        self.neighbors
    }

    fn with_inducing(&self, inducing: Option<InducingPoints>) -> Self {
        Self { inducing, ..self.clone() }
    }
}

/// The family, the kernel's formula and a table of the parameters.
impl fmt::Display for GeneralizedGp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Generalized Gaussian process prior")?;
        self.describe(f)?;
        ParamTable::new(self.params(), None).fmt(f)
    }
}
