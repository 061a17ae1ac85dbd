//! The prior of a function whose gradients are observed too.

use crate::Result;
use crate::error::ensure_within;
use crate::fit::{ParamTable, model_methods};
use crate::gp::Gp;
use crate::kernels::DerivativeKernel;
use crate::params::{Domain, Kind, NamedParam, Param, Role, Table, Tabulated};
use std::fmt;

const MOST_COLUMNS: usize = 512;

/// A [`Gp`] that is given gradients beside its values: gradient-enhanced kriging.
///
/// The gradients are a table with a row for each point and a column for each of its columns. As
/// [`MultiTargets`](crate::multi_output::MultiTargets) they may have gaps and known noise, and so may the values, as
/// [`Targets`](crate::Targets). The kernel must be smooth in every column, as all are but a Matérn with ν ≤ 1 and its like.
///
/// ```
/// use covary::{gradients::GradientGp, prelude::*};
///
/// let x = [0.0, 1.5, 3.0, 4.5, 6.0];
/// let posterior = GradientGp::new(Gp::new(Rbf::new(1.0)), 1).fit(&x, &x.map(f64::sin), &x.map(f64::cos))?;
/// assert!((posterior.mean_at(&[2.2])? - 2.2f64.sin()).abs() < 1e-3);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GradientGp {
    pub(super) gp: Gp,
    pub(super) columns: usize,
    pub(super) gradient_noises: Vec<Param>,
    /// Its slots are the `gp`'s, and then those noises.
    pub(super) table: Table,
}

impl GradientGp {
    /// For points of 1 to 512 `columns`. The gradients' noise variances start at 0 and are free.
    pub fn new(gp: Gp, columns: usize) -> Self {
        let gradient_noises = vec![Param::default_of(0.0); columns.min(MOST_COLUMNS)];
        Self { gp, columns, gradient_noises, table: Table::default() }.tabulated()
    }

    /// Sets the noise variance of the derivative by every column. Each is in its own units, y²/x², so unless it is 0
    /// or the columns are alike, give each to [`set_param`](Self::set_param).
    #[must_use]
    pub fn with_gradient_noise_variance(mut self, variance: impl Into<Param>) -> Self {
        self.gradient_noises.fill(variance.into());
        self.tabulated()
    }

    /// The prior of the function and its values.
    pub fn gp(&self) -> &Gp {
        &self.gp
    }

    /// Those of the [`gp`](Self::gp), and then `gradient_noise_variance[j]` for each column.
    pub fn params(&self) -> &[NamedParam] {
        self.table.params()
    }

    model_methods!(param of table);

    model_methods!(set_param);

    pub(super) fn with_gp(&self, gp: Gp) -> Self {
        Self { gp, ..self.clone() }.tabulated()
    }

    pub(super) fn check(&self) -> Result<()> {
        ensure_within("number of columns", self.columns, 1..=MOST_COLUMNS)?;
        self.table.check()?;
        self.gp.check(self.columns)?;
        let kernel = self.gp.values().kernel;
        (0..self.columns)
            .try_for_each(|column| DerivativeKernel { kernel, column }.check(self.columns))
    }

    pub(super) fn named_noises(&self) -> impl Iterator<Item = NamedParam> {
        self.gradient_noises.iter().enumerate().map(|(column, noise)| {
            let kind = Kind::new(2.0, -2.0, Domain::NonNegative).with_role(Role::Noise);
            NamedParam::new(
                format!("gradient_noise_variance[{column}]"),
                noise,
                kind.in_column(column),
            )
        })
    }

    /// The slot of the noise variance of the values, or of the derivative `by` a column.
    pub(super) fn noise_slot(&self, by: Option<usize>) -> usize {
        by.map_or(self.gp.kernel().tree().slots, |column| self.gp.table.owners().len() + column)
    }
}

impl Tabulated for GradientGp {
    fn table(&self) -> &Table {
        &self.table
    }

    fn slots_mut(&mut self) -> impl Iterator<Item = &mut Param> {
        self.gp.slots_mut().chain(&mut self.gradient_noises)
    }

    fn reaching_to(&self, name: &str) -> Self {
        self.with_gp(self.gp.reaching_to(name))
    }

    fn tabulated(self) -> Self {
        let model = Self { gp: self.gp.tabulated(), ..self };
        let table = Table::new(model.gp.named_slots().into_iter().chain(model.named_noises()));
        Self { table, ..model }
    }
}

/// The kernel's formula and a table of the parameters.
impl fmt::Display for GradientGp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Gaussian process prior, with gradients")?;
        self.gp.describe(f)?;
        ParamTable::new(self.params(), None).fmt(f)
    }
}
