//! The prior's mean.

use super::basis::Features;
use super::{Basis, Trend};
use crate::data::Observations;
use crate::numeric::{LeastSquares, Points, memory};
use crate::params::Param;
use crate::solver::{Solved, undetermined};
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};
use std::fmt;

/// The mean of the prior: a constant (from an `f64` or a [`Param`]), a known function, or a trend
/// whose coefficients are unknown.
///
/// Only a constant is a parameter: with the others, the model has none named `mean`.
///
/// ```
/// use covary::prelude::*;
///
/// let gp = Gp::new(Rbf::new(1.0));
/// assert_eq!(gp.clone().with_mean(Param::fixed(20.0)).mean_at(&[3.0])?, 20.0);
/// assert_eq!(gp.clone().with_mean(Mean::function(|x| x[0] * x[0])).mean_at(&[3.0])?, 9.0);
///
/// // A linear trend goes on beyond the data, with error bars that widen.
/// let posterior = gp.with_mean(Mean::linear()).condition(&[0.0, 1.0, 2.0], &[1.0, 3.0, 5.0])?;
/// let far = posterior.predict(&[50.0, 100.0])?;
/// approx::assert_relative_eq!(far.mean()[1], 201.0, epsilon = 1e-9);
/// assert!(far.std_dev()[1] > 1.9 * far.std_dev()[0]);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone)]
pub struct Mean(pub(crate) MeanForm);

#[derive(Clone)]
pub(crate) enum MeanForm {
    Constant(Param),
    /// One function, whose coefficient is known to be 1.
    Function(Trend),
    Basis(Basis),
}

impl Mean {
    /// A known function of a point, such as a physical model. The kernel describes what it misses.
    ///
    /// Its derivative, where a slope needs it, comes from finite differences and keeps about nine
    /// digits.
    pub fn function(function: impl Fn(&[f64]) -> f64 + Send + Sync + 'static) -> Self {
        let (coefficients, spread) = (DVector::repeat(1, 1.0), DMatrix::zeros(1, 0));
        Self(MeanForm::Function(Trend {
            features: Features::of_mean(function),
            coefficients,
            spread,
        }))
    }

    /// An intercept and a slope for each column: [`basis`](Self::basis) with the polynomials of
    /// degree 1. For some columns alone, use [`Basis::on`].
    pub fn linear() -> Self {
        Self::basis(Basis::polynomial(1))
    }

    /// A sum of basis functions whose coefficients are integrated out under a flat prior: universal
    /// kriging, or Rasmussen & Williams (2.42). Their uncertainty reaches every prediction.
    ///
    /// The log marginal likelihood is then the restricted one, (2.45). It compares kernels, but not
    /// different bases. The prior is improper, so only a posterior predicts, and its points must
    /// determine every coefficient. Polynomials are centred on the data, so timestamps are safe.
    pub fn basis(basis: Basis) -> Self {
        Self(MeanForm::Basis(basis))
    }

    /// For a kernel that takes these columns for latitudes and longitudes.
    pub(crate) fn with_places(self, places: Vec<[usize; 2]>) -> Self {
        match self.0 {
            MeanForm::Basis(basis) => basis.with_places(places).into(),
            _ => self,
        }
    }

    pub(crate) fn constant(&self) -> Option<&Param> {
        if let MeanForm::Constant(constant) = &self.0 { Some(constant) } else { None }
    }

    pub(crate) fn constant_mut(&mut self) -> Option<&mut Param> {
        if let MeanForm::Constant(constant) = &mut self.0 { Some(constant) } else { None }
    }

    pub(crate) fn has_basis(&self) -> bool {
        matches!(self.0, MeanForm::Basis(_))
    }

    /// Whether it has a constant to learn, as far as is known.
    pub(crate) fn has_intercept(&self) -> bool {
        match &self.0 {
            MeanForm::Constant(constant) => !constant.is_fixed,
            MeanForm::Function(_) => false,
            MeanForm::Basis(basis) => basis.degree().is_some(),
        }
    }

    /// Any basis's functions, centred on some `points`.
    pub(crate) fn features_about(&self, points: &DMatrix<f64>) -> Result<Option<Features>> {
        let MeanForm::Basis(basis) = &self.0 else { return Ok(None) };
        basis.features(Points::of(points), points.row_mean().as_slice()).map(Some)
    }

    /// The numbers that conditioning on `data` holds for the mean.
    pub(crate) fn working_size(&self, data: &Observations) -> Result<f64> {
        Ok(basis_size(self.functions(data.points())?, data.len()))
    }

    /// The number of its basis functions at some `points`, or 0.
    pub(crate) fn functions(&self, points: Points<'_>) -> Result<usize> {
        match &self.0 {
            MeanForm::Basis(basis) if !points.is_empty() => Ok(basis.features(points, &[])?.count),
            _ => Ok(0),
        }
    }

    /// The targets, less the mean if it is a known function.
    pub(crate) fn without_function(&self, data: &Observations) -> Result<DVector<f64>> {
        match self.known_function().filter(|_| data.len() > 0) {
            Some(trend) => Ok(&data.y - trend.features.matrix(data.points(), &data.rows)?),
            None => Ok(data.y.clone()),
        }
    }

    pub(crate) fn known_function(&self) -> Option<&Trend> {
        if let MeanForm::Function(trend) = &self.0 { Some(trend) } else { None }
    }

    /// Takes the mean from the targets, or for a basis its least-squares fit.
    pub(crate) fn centre(&self, data: &Observations, memory_limit: u64) -> Result<Centred> {
        self.centre_along(data, &[], memory_limit)
    }

    /// The same for rows that may be derivatives. With no `directions`, none is.
    pub(crate) fn centre_along(
        &self,
        data: &Observations,
        directions: &[Direction],
        memory_limit: u64,
    ) -> Result<Centred> {
        let targets = match &self.0 {
            MeanForm::Constant(constant) => {
                let is_value = |row: usize| directions.get(row).is_none_or(Option::is_none);
                let centred = |row| data.y[row] - f64::from(is_value(row)) * constant.value;
                memory::collect((0..data.len()).map(centred))?.into()
            }
            MeanForm::Function(_) if data.len() == 0 => data.y.clone(),
            MeanForm::Function(trend) => &data.y - matrix_along(&trend.features, data, directions)?,
            MeanForm::Basis(basis) => return detrend(basis, data, directions, memory_limit),
        };
        Ok(Centred { targets, design: None })
    }
}

/// For a row that is a derivative, its column and the step over which it is taken.
pub(crate) type Direction = Option<(usize, f64)>;

/// Some functions or their derivatives at the points, a row each.
fn matrix_along(
    features: &Features,
    data: &Observations,
    directions: &[Direction],
) -> Result<DMatrix<f64>> {
    let (mut matrix, mut own) =
        (features.matrix(data.points(), &data.rows)?, vec![0.0; features.count]);
    for (row, direction) in directions.iter().enumerate() {
        if let &Some((column, step)) = direction {
            features.fill(data.points().row(row), Some(column), &|_| data.rows[row], &mut own)?;
            matrix.row_mut(row).iter_mut().zip(&own).for_each(|(entry, own)| *entry = step * own);
        }
    }
    Ok(matrix)
}

/// Targets less their mean.
pub(crate) struct Centred {
    pub targets: DVector<f64>,
    pub design: Option<DesignMatrix>,
}

/// A basis at the training points.
pub(crate) struct DesignMatrix {
    pub features: Features,
    /// H, with a row for each point.
    pub values: DMatrix<f64>,
    /// The coefficients of what was taken from the targets.
    pub removed: DVector<f64>,
}

impl DesignMatrix {
    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            features: self.features.clone(),
            values: self.values.select_rows(rows),
            removed: self.removed.clone(),
        }
    }

    /// The posterior of the basis, if it was `solved` with it.
    pub fn trend(self, solved: &Solved) -> Option<Trend> {
        let coefficients = self.removed + solved.solution.coefficients.as_ref()?;
        Some(Trend { coefficients, ..Trend::about_zero(self.features, solved) })
    }
}

impl Centred {
    pub fn basis(&self) -> Option<&DMatrix<f64>> {
        self.design.as_ref().map(|design| &design.values)
    }
}

/// Under a flat prior, removing any multiple of the basis changes nothing but the rounding.
fn detrend(
    basis: &Basis,
    data: &Observations,
    directions: &[Direction],
    memory_limit: u64,
) -> Result<Centred> {
    let (n, points) = (data.len(), data.points());
    let too_few = |count: usize| {
        let reason = format!(
            "{data} cannot determine {count} or more coefficients; add points, or use fewer basis functions"
        );
        Error::argument("mean", reason)
    };
    if n == 0 {
        return Err(too_few(1));
    }
    let features = basis.features(points, data.x.row_mean().as_slice())?;
    if n < features.count {
        return Err(too_few(features.count));
    }
    let numbers = basis_size(features.count, n);
    memory::check("the mean's basis", numbers, memory_limit, "use fewer basis functions")?;
    let values = matrix_along(&features, data, directions)?;
    let fit = LeastSquares::new(values.clone()).map_err(undetermined)?;
    let mut targets = data.y.clone();
    let removed = fit.take_from(&mut targets);
    if targets.amax() <= 64.0 * f64::EPSILON * data.y.amax() {
        targets.fill(0.0);
    }
    Ok(Centred { targets, design: Some(DesignMatrix { features, values, removed }) })
}

impl From<Param> for Mean {
    fn from(constant: Param) -> Self {
        Self(MeanForm::Constant(constant))
    }
}

impl From<f64> for Mean {
    fn from(constant: f64) -> Self {
        Param::new(constant).into()
    }
}

impl From<Basis> for Mean {
    fn from(basis: Basis) -> Self {
        Self::basis(basis)
    }
}

impl fmt::Display for Mean {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            MeanForm::Constant(constant) => write!(f, "{:?}", constant.value),
            MeanForm::Function(_) => f.write_str("custom function"),
            MeanForm::Basis(basis) => write!(f, "{basis}, integrated out"),
        }
    }
}

impl fmt::Debug for Mean {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mean({self})")
    }
}

/// The numbers that `count` basis functions take on `n` rows: H, L⁻¹H, its Q, and G, with a copy in
/// the making, and a few squares.
fn basis_size(count: usize, n: usize) -> f64 {
    5.0 * count as f64 * (n + count) as f64
}
