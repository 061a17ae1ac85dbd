//! The prior of several outputs.

use super::coupled::{Coupled, Coupling, prefix};
use crate::error::ensure_within;
use crate::fit::ParamTable;
use crate::numeric::memory::DEFAULT_LIMIT;
use crate::params::{NamedParam, Param, ParamChange, Table, Tabulated};
use crate::{BoxedKernel, Error, Gp, Kernel, Result};
use std::fmt;

const MOST_OUTPUTS: usize = 1 << 16;
const MOST_CORRELATED: usize = 256;
const MOST_TERMS: usize = 16;

/// A Gaussian process prior on several outputs. The [module](super) compares its kinds.
///
/// As for a [`Gp`], [`condition`](Self::condition) uses the values as written, and
/// [`fit`](Self::fit) learns every value that is not fixed. The targets are a table with a row for
/// each point and a column for each output.
///
/// ```
/// use covary::{multi_output::MultiGp, prelude::*};
///
/// let x: Vec<f64> = (0..30).map(|i| f64::from(i) / 5.0).collect();
/// let y: Vec<[f64; 2]> = x.iter().map(|x| [x.sin(), 5e3 + 1e3 * x.cos()]).collect();
/// let posterior = MultiGp::shared(Rbf::new(1.0), 2).fit(&x, &y)?;
///
/// let outputs = posterior.predict(&[2.5])?;
/// assert!((outputs[1].mean()[0] - (5e3 + 1e3 * 2.5f64.cos())).abs() < 0.1);
/// assert!(outputs[1].std_dev()[0] > 100.0 * outputs[0].std_dev()[0]);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone)]
pub struct MultiGp {
    /// Builders cannot fail, so a refusal waits here until the model is used.
    pub(super) form: Result<MultiForm>,
    pub(crate) memory_limit: u64,
    pub(super) table: Table,
}

#[derive(Clone)]
pub(super) enum MultiForm {
    Independent(Vec<Gp>),
    Coupled(Coupled),
}

fn check_count(outputs: usize, most: usize) -> Result<()> {
    ensure_within("number of outputs", outputs, 1..=most)
}

/// The sum of some kernels, each named by its index if there are several, and their number.
fn sum_of(kernels: impl IntoIterator<Item: Kernel>, name: &str) -> (BoxedKernel, usize) {
    let mut kernels = Vec::from_iter(kernels.into_iter().take(1024).map(Kernel::boxed));
    match kernels.len() {
        1 => (kernels.remove(0), 1),
        count => (
            kernels.into_iter().zip(0..).map(|(own, q)| own.named(format!("{name}[{q}]"))).sum(),
            count,
        ),
    }
}

impl MultiGp {
    /// A separate [`Gp`] with this kernel for each of up to 65,536 `outputs`.
    ///
    /// Output j's parameters are named as a `Gp`'s, after `output[j].`.
    pub fn independent(kernel: impl Kernel, outputs: usize) -> Self {
        let gp = Gp::new(kernel);
        Self::of(
            check_count(outputs, MOST_OUTPUTS).map(|()| MultiForm::Independent(vec![gp; outputs])),
        )
    }

    /// [`independent`](Self::independent) outputs, each with a prior of its own.
    pub fn from_gps(gps: impl IntoIterator<Item = Gp>) -> Self {
        let gps: Vec<Gp> = gps.into_iter().take(MOST_OUTPUTS + 1).collect();
        let memory_limit = gps.iter().map(|gp| gp.memory_limit).min().unwrap_or(DEFAULT_LIMIT);
        Self::of(check_count(gps.len(), MOST_OUTPUTS).map(|()| MultiForm::Independent(gps)))
            .with_memory_limit(memory_limit)
    }

    /// Up to 65,536 uncorrelated `outputs` with one kernel: output j has the covariance
    /// sⱼ·(k + σ²δ). So one factorisation serves them all, or one for each pattern of gaps.
    ///
    /// Beside the kernel's, its parameters are σ² as `relative_noise_variance`, sⱼ as
    /// `output[j].scale`, and `output[j].mean`. It takes no known noise. Where some outputs are much
    /// noisier than others, use [`coregionalized`](Self::coregionalized) with rank 0.
    pub fn shared(kernel: impl Kernel, outputs: usize) -> Self {
        let coupled =
            || MultiForm::Coupled(Coupled::new(kernel.boxed(), Coupling::Shared, outputs, 1));
        Self::of(check_count(outputs, MOST_OUTPUTS).map(|()| coupled()))
    }

    /// Up to 256 correlated `outputs`: the covariance of outputs a and b is Bₐᵦ·k, where
    /// B = WWᵀ + diag(κ) and W has `rank` columns. This is intrinsic coregionalisation.
    ///
    /// Beside the kernel's, its parameters are W as `output[j].loading[r]`, which are 0 until set or
    /// fitted, κ as `output[j].own_variance`, `output[j].noise_variance` and `output[j].mean`. A rank
    /// of 1 or 2 suits most data, and `outputs` − 1 allows any correlations.
    ///
    /// If the rank is not 0, the noise variances are free, and the data shows that outputs share their noise,
    /// `fit` adds `output[j].noise_loading[r]`. They are a matrix V, and the noise at a row then has the covariance
    /// VVᵀ + diag(`noise_variance`): see [`noise_covariance`](super::MultiPosterior::noise_covariance).
    pub fn coregionalized(kernel: impl Kernel, outputs: usize, rank: usize) -> Self {
        Self::of_terms(kernel.boxed(), 1, Coupling::Correlated { rank }, outputs)
    }

    /// [Coregionalised](Self::coregionalized) outputs with up to 16 `kernels`, each with a B of its own: the linear model of
    /// coregionalisation. So outputs may share a slow trend, and differ or be opposed in their detail.
    ///
    /// With more than one kernel, the parameters of kernel q and of its B are named after `term[q].`, as in
    /// `term[1].length_scale` and `term[1].output[0].own_variance`.
    ///
    /// ```
    /// use covary::{multi_output::MultiGp, prelude::*};
    ///
    /// let x: Vec<f64> = (0..50).map(|i| f64::from(i) / 5.0).collect();
    /// let both = |x: f64| [1.0, -1.0].map(|sign| (x / 2.0).sin() + sign * 0.2 * (4.0 * x).sin());
    /// let y: Vec<[f64; 2]> = x.iter().map(|&x| both(x)).collect();
    /// let posterior = MultiGp::coregionalized_sum([Rbf::new(3.0), Rbf::new(0.5)], 2, 1).fit(&x, &y)?;
    /// assert!((posterior.predict(&[4.3])?[1].mean()[0] - both(4.3)[1]).abs() < 1e-3);
    /// # Ok::<(), covary::Error>(())
    /// ```
    pub fn coregionalized_sum(
        kernels: impl IntoIterator<Item: Kernel>,
        outputs: usize,
        rank: usize,
    ) -> Self {
        let (kernel, terms) = sum_of(kernels, "term");
        Self::of_terms(kernel, terms, Coupling::Correlated { rank }, outputs)
    }

    /// Up to 16 versions of one thing, from the cheapest to the best, with a kernel for each. Output j is ρⱼ times output j − 1,
    /// plus a discrepancy with the covariance κⱼ·kⱼ: the model of Kennedy and O'Hagan. Each may be seen at points of its own.
    ///
    /// With more than one, kernel j's parameters are named after `fidelity[j].`. The rest are ρ as `output[j].multiple`, which is 1
    /// until set or fitted, κ as `output[j].own_variance`, `output[j].noise_variance` and `output[j].mean`.
    ///
    /// ```
    /// use covary::multi_output::{MultiGp, MultiTargets};
    /// use covary::prelude::*;
    ///
    /// let (cheap_x, dear_x) = (Vec::from_iter((0..30).map(|i| f64::from(i) / 3.0)), vec![0.0, 2.0, 4.0, 6.0, 8.0, 9.5]);
    /// let dear = |x: f64| 3.0 * (2.0 * x).sin() + 0.1 * x;
    /// let cheap_y = Vec::from_iter(cheap_x.iter().map(|x| (2.0 * x).sin()));
    /// let dear_y = Vec::from_iter(dear_x.iter().map(|&x| dear(x)));
    /// let (x, y) = MultiTargets::stack([(&cheap_x, &cheap_y), (&dear_x, &dear_y)])?;
    ///
    /// let posterior = MultiGp::multi_fidelity([Rbf::new(1.0), Rbf::new(1.0)]).fit(&x, &y)?;
    /// assert!((posterior.model().param("output[1].multiple")? - 3.0).abs() < 0.05);
    /// assert!((posterior.predict(&[5.0])?[1].mean()[0] - dear(5.0)).abs() < 0.05);
    /// # Ok::<(), covary::Error>(())
    /// ```
    pub fn multi_fidelity(kernels: impl IntoIterator<Item: Kernel>) -> Self {
        let (kernel, terms) = sum_of(kernels, "fidelity");
        Self::of_terms(kernel, terms, Coupling::Fidelities, terms)
    }

    /// With several `terms`, the `kernel` is their sum.
    pub(super) fn of_terms(
        kernel: BoxedKernel,
        terms: usize,
        coupling: Coupling,
        outputs: usize,
    ) -> Self {
        let checked = || {
            ensure_within("number of kernels", terms, 1..=MOST_TERMS)?;
            check_count(outputs, MOST_CORRELATED)?;
            if terms > 1 {
                kernel.check_columns(0)?;
            }
            match coupling {
                Coupling::Correlated { rank } if rank > outputs => Err(Error::argument(
                    "rank",
                    format!("it is {rank}, but cannot pass the number of outputs, {outputs}"),
                )),
                _ => Ok(()),
            }
        };
        Self::of(
            checked().map(|()| MultiForm::Coupled(Coupled::new(kernel, coupling, outputs, terms))),
        )
    }

    fn of(form: Result<MultiForm>) -> Self {
        Self { form, memory_limit: DEFAULT_LIMIT, table: Table::default() }.tabulated()
    }

    /// Sets the noise variance of every output, or for a [`shared`](Self::shared) kernel the one that
    /// their scales multiply. [`set_param`](Self::set_param) sets one output's.
    #[must_use]
    pub fn with_noise_variance(self, variance: impl Into<Param>) -> Self {
        let variance = variance.into();
        self.with_each(
            |gp| gp.with_noise_variance(&variance),
            |coupled| coupled.noise_mut().fill(variance.clone()),
        )
    }

    /// Sets the constant mean of every output.
    #[must_use]
    pub fn with_mean(self, mean: impl Into<Param>) -> Self {
        let mean = mean.into();
        self.with_each(
            |gp| gp.with_mean(mean.clone()),
            |coupled| coupled.means_mut().fill(mean.clone()),
        )
    }

    /// Sets the most memory that one call may need, as [`Gp::with_memory_limit`].
    #[must_use]
    pub fn with_memory_limit(self, bytes: u64) -> Self {
        Self { memory_limit: bytes, ..self }.with_each(|gp| gp.with_memory_limit(bytes), |_| ())
    }

    fn with_each(
        mut self,
        change_gp: impl Fn(Gp) -> Gp,
        change_coupled: impl Fn(&mut Coupled),
    ) -> Self {
        match &mut self.form {
            Ok(MultiForm::Independent(gps)) => *gps = gps.drain(..).map(change_gp).collect(),
            Ok(MultiForm::Coupled(coupled)) => change_coupled(coupled),
            Err(_) => {}
        }
        self.tabulated()
    }

    /// The number of outputs, or 0 if the number given is refused.
    pub fn outputs(&self) -> usize {
        match &self.form {
            Ok(MultiForm::Independent(gps)) => gps.len(),
            Ok(MultiForm::Coupled(coupled)) => coupled.outputs,
            Err(_) => 0,
        }
    }

    /// Every parameter, under the names that each constructor describes.
    pub fn params(&self) -> &[NamedParam] {
        self.table.params()
    }

    /// The value of one parameter.
    ///
    /// # Errors
    /// If no parameter has this name. The error lists those that exist.
    pub fn param(&self, name: &str) -> Result<f64> {
        self.form()?;
        self.table.value_of(name)
    }

    /// Changes one parameter, as [`Gp::set_param`].
    ///
    /// # Errors
    /// If no parameter has this name, or the new one is invalid. The model is then as it was.
    pub fn set_param(&mut self, name: &str, change: impl ParamChange) -> Result<()> {
        self.reaching_to(name).param(name)?;
        let Ok(MultiForm::Independent(gps)) = &mut self.form else {
            return self.reaching_to(name).changed(name, change).map(|changed| *self = changed);
        };
        let own = |(output, gp)| Some((output, gp, name.strip_prefix(&prefix(output))?));
        if let Some((output, gp, name)) = gps.iter_mut().enumerate().find_map(own) {
            Gp::set_param(gp, name, change).map_err(|error| error.within("output", output))?;
        }
        *self = self.clone().tabulated();
        Ok(())
    }

    pub(super) fn form(&self) -> Result<&MultiForm> {
        self.form.as_ref().map_err(Error::clone)
    }

    pub(super) fn with_form(&self, form: MultiForm) -> Self {
        Self { memory_limit: self.memory_limit, ..Self::of(Ok(form)) }
    }

    /// Writes a line for the kind of model, and one for each different kernel.
    pub(super) fn describe(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.form {
            Ok(MultiForm::Independent(gps)) => {
                writeln!(f, "outputs: {}, independent", gps.len())?;
                let differs = |gp: &Gp| {
                    gp.mean.constant().is_none()
                        || gp.kernel().to_string() != gps[0].kernel().to_string()
                };
                let shown = if gps.iter().any(differs) { gps.len() } else { 1 };
                gps[..shown].iter().try_for_each(|gp| gp.describe(f))
            }
            Ok(MultiForm::Coupled(Coupled { kernel, coupling, outputs, noise_rank, .. })) => {
                write!(f, "outputs: {outputs}, {coupling}")?;
                if *noise_rank > 0 {
                    write!(f, ", and shared noise of rank {noise_rank}")?;
                }
                writeln!(f, "\nkernel: {kernel}")
            }
            Err(error) => writeln!(f, "{error}"),
        }
    }
}

impl Tabulated for MultiGp {
    fn table(&self) -> &Table {
        &self.table
    }

    /// Independent outputs have none: each is changed through its own prior.
    fn slots_mut(&mut self) -> impl Iterator<Item = &mut Param> {
        let coupled =
            if let Ok(MultiForm::Coupled(coupled)) = &mut self.form { Some(coupled) } else { None };
        coupled.into_iter().flat_map(Coupled::slots_mut)
    }

    fn reaching_to(&self, name: &str) -> Self {
        let source = name
            .split_once(".noise_loading[")
            .and_then(|(_, rest)| rest.strip_suffix(']')?.parse().ok());
        match (&self.form, source) {
            (Ok(MultiForm::Coupled(coupled)), Some(source))
                if coupled.coupling != Coupling::Shared
                    && (coupled.noise_rank..coupled.outputs).contains(&source) =>
            {
                self.with_form(MultiForm::Coupled(coupled.with_noise_rank(source + 1)))
            }
            _ => self.clone(),
        }
    }

    fn tabulated(self) -> Self {
        let table = match &self.form {
            Ok(MultiForm::Independent(gps)) => {
                Table::new(gps.iter().enumerate().flat_map(|(output, gp)| {
                    gp.params().iter().map(move |named| {
                        let param = Param { shared: None, ..named.param.clone() };
                        NamedParam::new(prefix(output) + named.name(), param, named.kind.clone())
                    })
                }))
            }
            Ok(MultiForm::Coupled(coupled)) => Table::new(coupled.named_slots()),
            Err(_) => Table::default(),
        };
        Self { table, ..self }
    }
}

/// The kind of model, its kernel and a table of the parameters.
impl fmt::Display for MultiGp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Gaussian process prior")?;
        self.describe(f)?;
        ParamTable::new(self.params(), None).fmt(f)
    }
}

impl fmt::Debug for MultiGp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MultiGp")
            .field("outputs", &self.outputs())
            .field("params", &self.params())
            .finish_non_exhaustive()
    }
}
