//! The prior of a classifier.

use super::{Examples, Likelihood};
use crate::fit::{ParamTable, model_methods};
use crate::inference::Thinned;
use crate::kernels::{BoxedKernel, Kernel};
use crate::numeric::memory;
use crate::params::{Kind, NamedParam, Param, Prior, Table, Tabulated};
use crate::solver::{InducingPoints, check_neighbors};
use crate::{Error, Gp, Result};
use std::fmt;

/// How a classifier's posterior is found. The [module](super) compares the methods.
///
/// ```
/// use covary::classification::{Classifier, Inference};
/// use covary::prelude::*;
///
/// let evidence = |inference| {
///     let model = Classifier::new(Rbf::new(1.0).with_variance(9.0)).with_inference(inference);
///     Ok(model.condition(&[0.0, 1.0, 2.0], &[true, true, false])?.log_marginal_likelihood())
/// };
/// assert!(evidence(Inference::Variational)? < evidence(Inference::ExpectationPropagation)?);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
#[non_exhaustive]
pub enum Inference {
    /// The Gaussian that matches each row's mean and variance.
    #[default]
    ExpectationPropagation,
    /// The Gaussian at the posterior's mode.
    Laplace,
    /// The Gaussian that maximises the evidence lower bound.
    Variational,
    /// Regression on targets of ±1 about each class's average, with a `noise_variance` in place of the
    /// [`Likelihood`]. A softmax, fitted to the leave-one-out predictions, gives the probabilities.
    LeastSquares,
}

/// A Gaussian process classifier, before any data.
///
/// As for a [`Gp`], [`condition`](Self::condition) uses the values as written, and [`fit`](Self::fit)
/// learns every value that is not fixed.
///
/// ```
/// use covary::{classification::Classifier, prelude::*};
///
/// let celsius: Vec<f64> = (0..40).map(|i| 5.0 * f64::from(i) - 47.5).collect();
/// let state = |&t: &f64| if t < 0.0 { "ice" } else if t < 100.0 { "water" } else { "steam" };
/// let states: Vec<&str> = celsius.iter().map(state).collect();
/// let posterior = Classifier::new(Rbf::new(1.0)).fit(&celsius, &states)?;
///
/// let prediction = posterior.predict(&[-20.0, 37.0, 130.0])?;
/// assert_eq!(prediction.labels(), ["ice", "water", "steam"]);
/// assert!(prediction.probability_of(&"water")?[1] > 0.9);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Classifier {
    pub(crate) kernel: BoxedKernel,
    pub(super) inference: Inference,
    pub(super) likelihood: Option<Likelihood>,
    pub(super) mean: Param,
    pub(super) noise_variance: Param,
    pub(crate) memory_limit: u64,
    pub(super) inducing: Option<InducingPoints>,
    pub(super) neighbors: Option<usize>,
    /// Its slots are the kernel's, and then the mean, or for least squares the noise variance.
    pub(crate) table: Table,
}

impl Classifier {
    /// A classifier with this kernel, the probit likelihood and expectation propagation.
    pub fn new(kernel: impl Kernel) -> Self {
        let model = Self {
            kernel: kernel.boxed(),
            inference: Inference::default(),
            likelihood: None,
            mean: Param::default_of(0.0).with_prior(Prior::normal(0.0, 5.0)),
            noise_variance: Param::default_of(0.1),
            memory_limit: memory::DEFAULT_LIMIT,
            inducing: None,
            neighbors: None,
            table: Table::default(),
        };
        model.tabulated()
    }

    /// Sets the method of inference.
    #[must_use]
    pub fn with_inference(self, inference: Inference) -> Self {
        Self { inference, ..self }.tabulated()
    }

    /// Sets the likelihood. Least squares has none.
    #[must_use]
    pub fn with_likelihood(self, likelihood: Likelihood) -> Self {
        Self { likelihood: Some(likelihood), ..self }
    }

    /// Sets the latent mean, to which the latent function returns far from the data. Least squares
    /// has none.
    ///
    /// By default it is 0 and free, with a normal prior of deviation 5: where classes separate, the
    /// labels alone do not bound it.
    #[must_use]
    pub fn with_mean(self, mean: impl Into<Param>) -> Self {
        Self { mean: mean.into(), ..self }.tabulated()
    }

    /// Sets the noise variance of [`Inference::LeastSquares`], which is 0.1 and free by default.
    #[must_use]
    pub fn with_noise_variance(self, variance: impl Into<Param>) -> Self {
        Self { noise_variance: variance.into(), ..self }.tabulated()
    }

    model_methods!(with_inducing_points);

    model_methods!(with_memory_limit);

    /// The kernel, with the present values in it.
    pub fn kernel(&self) -> &BoxedKernel {
        &self.kernel
    }

    /// The kernel's parameters, and then `mean`, or for least squares `noise_variance`.
    pub fn params(&self) -> &[NamedParam] {
        self.table.params()
    }

    model_methods!(param of table);

    model_methods!(set_param);

    /// Checks the settings, and that the kernel suits points with these columns.
    pub(super) fn check(&self, columns: usize) -> Result<()> {
        let (what, reason) = match self.inference {
            Inference::LeastSquares if self.likelihood.is_some() => {
                ("likelihood", "least squares has none; leave it out")
            }
            Inference::LeastSquares if self.mean.is_written => {
                ("mean", "least squares uses each class's average; leave it out")
            }
            Inference::ExpectationPropagation | Inference::Laplace | Inference::Variational
                if self.noise_variance.is_written =>
            {
                ("noise variance", "only `Inference::LeastSquares` has one; leave it out")
            }
            Inference::LeastSquares if self.inducing.is_some() => {
                ("inducing points", "least squares takes none; use `Inference::Laplace`")
            }
            Inference::LeastSquares if self.neighbors.is_some() => {
                ("neighbours", "least squares takes none; use `Inference::Laplace`")
            }
            _ => {
                check_neighbors(self.neighbors)?;
                self.table.check()?;
                self.kernel.check_columns(columns)?;
                return self
                    .inducing
                    .iter()
                    .try_for_each(|points| points.check_for(&self.kernel, columns));
            }
        };
        Err(Error::argument(what, reason))
    }

    pub(super) fn check_examples(&self, examples: &Examples) -> Result<()> {
        self.check(examples.data.x.ncols())?;
        self.kernel.check_points(examples.data.points(), "x", |row| row)
    }

    /// The prior of one latent function, less its mean.
    pub(super) fn gp(&self) -> Gp {
        Gp::new(self.kernel.with_slots_fixed(self.table.slot_values()))
            .with_memory_limit(self.memory_limit)
    }

    /// Writes a line for the kernel, and one for the method.
    pub(super) fn describe(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "kernel: {}", self.kernel)?;
        self.neighbors.iter().try_for_each(|count| writeln!(f, "neighbours: {count}"))?;
        self.inducing
            .iter()
            .try_for_each(|points| writeln!(f, "inducing points: {}", points.count()))?;
        let method = match self.inference {
            Inference::ExpectationPropagation => "expectation propagation",
            Inference::Laplace => "Laplace",
            Inference::Variational => "variational",
            Inference::LeastSquares => return writeln!(f, "inference: least squares"),
        };
        let likelihood = match self.likelihood.unwrap_or_default() {
            Likelihood::Logistic => "logistic",
            Likelihood::Probit => "probit",
        };
        writeln!(f, "inference: {method}, {likelihood}")
    }
}

impl Tabulated for Classifier {
    fn table(&self) -> &Table {
        &self.table
    }

    fn slots_mut(&mut self) -> impl Iterator<Item = &mut Param> {
        let last = if self.inference == Inference::LeastSquares {
            &mut self.noise_variance
        } else {
            &mut self.mean
        };
        self.kernel.slots_mut().chain([last])
    }

    fn reaching_to(&self, name: &str) -> Self {
        Self { kernel: self.kernel.with_frame_for(name), ..self.clone() }.tabulated()
    }

    fn tabulated(self) -> Self {
        let last = match self.inference {
            Inference::LeastSquares => {
                NamedParam::new("noise_variance", &self.noise_variance, Kind::noise_variance())
            }
            _ => NamedParam::new("mean", &self.mean, Kind::mean()),
        };
        Self { table: Table::new(self.kernel.params().into_iter().chain([last])), ..self }
    }
}

impl Thinned for Classifier {
    fn parts(&self) -> (&BoxedKernel, Option<&InducingPoints>, u64) {
        (&self.kernel, self.inducing.as_ref(), self.memory_limit)
    }

    fn neighbors(&self) -> Option<usize> {
        self.neighbors
    }

    fn with_inducing(&self, inducing: Option<InducingPoints>) -> Self {
        Self { inducing, ..self.clone() }
    }
}

/// The kernel's formula, the method and a table of the parameters.
impl fmt::Display for Classifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Gaussian process classifier")?;
        self.describe(f)?;
        ParamTable::new(self.params(), None).fmt(f)
    }
}
