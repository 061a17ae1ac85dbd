//! The prior: a basis, Gaussian weights and noise.

use crate::data::{Inputs, ensure_columns, read_points};
use crate::fit::{ParamTable, model_methods};
use crate::gp::{Basis, Predictor, Process, Trend, sealed};
use crate::numeric::{Points, memory};
use crate::params::{Kind, NamedParam, Param, Table, Tabulated};
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};
use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

/// y = φ(x)ᵀw + noise, where the weights w are Gaussian with mean w₀ and covariance v·Σ.
///
/// By default w₀ = 0, v = 1, Σ = I and there is no noise, which [`condition`](Self::condition)
/// needs and [`fit`](Self::fit) learns. Its parameters are v, named `weight_variance`, and
/// `noise_variance`. It is a [`Process`].
///
/// Σ = I suits functions of like size. So unless you set Σ, or fix, bound or give a prior to v, `fit`
/// chooses Σ too. A polynomial's is that of standardised columns, so the fit is the same in any units
/// and from any origin. Other functions are made orthonormal, if the evidence is clearly better so.
///
/// ```
/// use covary::{linear::LinearModel, prelude::*};
///
/// let model = LinearModel::new(Basis::polynomial(1)).with_weight_variance(100.0).with_noise_variance(0.01);
/// let posterior = model.condition(&[0.0, 1.0, 2.0, 3.0], &[1.0, 3.1, 4.9, 7.0])?;
/// assert!((posterior.weights()?.mean()[1] - 2.0).abs() < 0.05);
/// assert!((posterior.mean_at(&[10.0])? - 21.0).abs() < 0.5);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone)]
pub struct LinearModel {
    pub(super) basis: Basis,
    pub(super) weight_mean: Option<Result<DMatrix<f64>>>,
    /// Σ, and an S with S·Sᵀ = Σ.
    pub(super) weight_covariance: Option<Result<[DMatrix<f64>; 2]>>,
    /// For a polynomial with no Σ, each column's origin and unit, in which Σ = I. Empty for 0 and 1.
    pub(super) standard: Vec<[f64; 2]>,
    /// The weight variance and the noise variance.
    pub(super) slots: [Param; 2],
    pub(super) memory_limit: u64,
    pub(super) table: Table,
}

impl LinearModel {
    /// A model on these basis functions. Include a constant among them for an intercept.
    pub fn new(basis: Basis) -> Self {
        let model = Self {
            basis,
            weight_mean: None,
            weight_covariance: None,
            standard: Vec::new(),
            slots: [1.0, 0.0].map(Param::default_of),
            memory_limit: memory::DEFAULT_LIMIT,
            table: Table::default(),
        };
        model.tabulated()
    }

    /// Sets v, which scales the weights' covariance.
    #[must_use]
    pub fn with_weight_variance(mut self, variance: impl Into<Param>) -> Self {
        self.slots[0] = variance.into();
        self.tabulated()
    }

    /// Sets Σ, a symmetric and positive semi-definite matrix with a row for each basis function.
    #[must_use]
    pub fn with_weight_covariance(self, covariance: &(impl Inputs + ?Sized)) -> Self {
        let covariance = read_points(covariance, "the weight covariance");
        let with_root =
            covariance.and_then(|covariance| root(&covariance).map(|root| [covariance, root]));
        Self { weight_covariance: Some(with_root), standard: Vec::new(), ..self }
    }

    /// Sets w₀, with a number for each basis function.
    #[must_use]
    pub fn with_weight_mean(self, mean: &(impl Inputs + ?Sized)) -> Self {
        Self { weight_mean: Some(read_points(mean, "the weight mean")), ..self }
    }

    /// Sets the variance of the noise on every observation.
    #[must_use]
    pub fn with_noise_variance(mut self, variance: impl Into<Param>) -> Self {
        self.slots[1] = variance.into();
        self.tabulated()
    }

    model_methods!(with_memory_limit);

    /// `weight_variance` and `noise_variance`.
    pub fn params(&self) -> &[NamedParam] {
        self.table.params()
    }

    model_methods!(param of table);

    model_methods!(set_param);

    /// Checks all that needs no points, and returns w₀ and [Σ, S] if they were given.
    pub(super) fn checked(&self) -> Result<WeightPrior<'_>> {
        self.table.check()?;
        let mean =
            self.weight_mean.as_ref().map(Result::as_ref).transpose().map_err(Error::clone)?;
        let covariance = self
            .weight_covariance
            .as_ref()
            .map(Result::as_ref)
            .transpose()
            .map_err(Error::clone)?;
        Ok((mean, covariance))
    }

    /// The prior with v = 1, for points like `example`.
    pub(super) fn unit_prior(&self, example: Points<'_>) -> Result<Trend> {
        let (mean, covariance) = self.checked()?;
        ensure_columns("columns in x", self.standard.len(), example.columns())?;
        let (origin, scales): (Vec<f64>, Vec<f64>) =
            self.standard.iter().map(|&[origin, unit]| (origin, unit.recip())).unzip();
        let features = self.basis.features(example, &origin)?;
        let m = features.count;
        memory::check(
            "linear regression",
            16.0 * (m as f64).powi(2),
            self.memory_limit,
            "use fewer basis functions",
        )?;
        let mut coefficients = mean
            .map_or_else(|| DVector::zeros(m), |mean| DVector::from_column_slice(mean.as_slice()));
        let mut spread =
            covariance.map_or_else(|| DMatrix::identity(m, m), |[_, root]| root.clone());
        for (what, found) in [
            ("numbers in the weight mean", coefficients.len()),
            ("rows in the weight covariance", spread.nrows()),
        ] {
            if found != m {
                return Err(Error::Mismatch {
                    what,
                    expected: m,
                    found,
                    advice: "give one for each basis function",
                });
            }
        }
        if !self.standard.is_empty() {
            // Each monomial's scale is that monomial of the columns' scales.
            let sizes = self.basis.features(example, &[])?.matrix(Points::one(&scales), &[0])?;
            spread.set_diagonal(&sizes.row(0).transpose());
            if mean.is_some() {
                features.uncentring().solve_upper_triangular_mut(&mut coefficients);
            }
        }
        Ok(Trend { features, coefficients, spread })
    }

    pub(super) fn predictor_of<'a>(
        &self,
        trend: Option<Cow<'a, Trend>>,
        columns: usize,
    ) -> Predictor<'a> {
        Predictor::of_trend(trend, columns, self.slots[1].value, self.memory_limit)
    }
}

type WeightPrior<'a> = (Option<&'a DMatrix<f64>>, Option<&'a [DMatrix<f64>; 2]>);

/// By the eigenvectors of the correlations, so that Σ may be singular and in any units.
fn root(covariance: &DMatrix<f64>) -> Result<DMatrix<f64>> {
    let fault = |reason: &str| {
        Err(Error::argument(
            "weight covariance",
            format!("it is not {reason}; give a symmetric, positive semi-definite matrix"),
        ))
    };
    if covariance.is_empty() || !covariance.is_square() {
        return fault("square");
    }
    let m = covariance.nrows();
    let sizes = covariance.diagonal().map(|variance| variance.abs().sqrt());
    let correlations =
        covariance.map_with_location(
            |i, j, entry| if entry == 0.0 { 0.0 } else { entry / sizes[i] / sizes[j] },
        );
    if correlations.amax() > 1.0 + 1e-9 {
        return fault("positive semi-definite");
    }
    if (&correlations - correlations.transpose()).amax() > 1e-9 {
        return fault("symmetric");
    }
    let eigen = correlations.symmetric_eigen();
    if eigen.eigenvalues.min() < -1e-12 * m as f64 {
        return fault("positive semi-definite");
    }
    Ok(eigen
        .eigenvectors
        .map_with_location(|i, j, entry| sizes[i] * entry * eigen.eigenvalues[j].max(0.0).sqrt()))
}

impl sealed::Process for LinearModel {
    fn predictor(&self, x: Points<'_>) -> Result<Predictor<'_>> {
        self.checked()?;
        let mut prior = (!x.is_empty()).then(|| self.unit_prior(x.row(0))).transpose()?;
        prior.iter_mut().for_each(|prior| prior.spread *= self.slots[0].value.sqrt());
        Ok(self.predictor_of(prior.map(Cow::Owned), x.columns()))
    }

    fn shared(&self) -> Arc<dyn Process> {
        Arc::new(self.clone())
    }
}

impl Tabulated for LinearModel {
    fn table(&self) -> &Table {
        &self.table
    }

    fn slots_mut(&mut self) -> impl Iterator<Item = &mut Param> {
        self.slots.iter_mut()
    }

    fn tabulated(self) -> Self {
        let slots = [
            NamedParam::new("weight_variance", &self.slots[0], Kind::slope_variance()),
            NamedParam::new("noise_variance", &self.slots[1], Kind::noise_variance()),
        ];
        Self { table: Table::new(slots), ..self }
    }
}

/// The basis and a table of the parameters.
impl fmt::Display for LinearModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Linear regression prior\nbasis: {}", self.basis)?;
        ParamTable::new(self.params(), None).fmt(f)
    }
}

impl fmt::Debug for LinearModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LinearModel")
            .field("basis", &self.basis)
            .field("params", &self.params())
            .finish_non_exhaustive()
    }
}
