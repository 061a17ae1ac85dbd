//! Gaussian predictions, point by point and jointly.

use super::Gaussian;
use super::scoring::{self, Marginals, check_probability, scoring_methods};
use crate::Result;
use crate::data::{Inputs, Outputs};
use crate::error::ensure_finite;
use crate::linalg::memory;
use nalgebra::{DMatrix, DVector};
use std::f64::consts::SQRT_2;

/// A Gaussian at each of some points, in the order in which they were given.
///
/// ```
/// use covary::prelude::*;
///
/// let prediction = Gp::new(Rbf::new(1.0).with_variance(4.0)).predict(&[0.0, 1.0])?;
/// assert_eq!(prediction.std_dev()[0], 2.0);
/// let (lower, upper) = prediction.interval(0.95)?;
/// approx::assert_relative_eq!(upper[0], 2.0 * 1.959964, epsilon = 1e-6);
/// assert_eq!(lower, -upper);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    pub(crate) mean: DVector<f64>,
    pub(crate) variance: DVector<f64>,
    /// The known noise within each variance, or nothing.
    pub(crate) known_noise: Vec<f64>,
}

impl Prediction {
    pub(crate) fn new(mean: DVector<f64>, variance: DVector<f64>) -> Self {
        Self { mean, variance, known_noise: Vec::new() }
    }

    /// Observations of these values, with the model's `noise` and a `known` one.
    pub(crate) fn observed(mut self, noise: f64, known: f64) -> Result<Self> {
        self.variance.add_scalar_mut(noise + known);
        ensure_finite("the variance", self.variance.as_slice())?;
        if known > 0.0 {
            self.known_noise = memory::collect(std::iter::repeat_n(known, self.mean.len()))?;
        }
        Ok(self)
    }

    fn with_known_noise(mut self, known_noise: Vec<f64>) -> Result<Self> {
        for (row, known) in known_noise.iter().enumerate() {
            self.variance[row] = self.replace_noise(row, self.variance[row], *known);
        }
        ensure_finite("the variance", self.variance.as_slice())?;
        Ok(Self { known_noise, ..self })
    }

    /// The mean at each point.
    pub fn mean(&self) -> &DVector<f64> {
        &self.mean
    }

    /// The variance at each point, which is never negative.
    pub fn variance(&self) -> &DVector<f64> {
        &self.variance
    }

    /// The standard deviation at each point.
    pub fn std_dev(&self) -> DVector<f64> {
        self.variance.map(f64::sqrt)
    }

    /// The lower and upper ends of the central interval that holds `level` of the probability.
    ///
    /// # Errors
    /// If `level` is not strictly between 0 and 1.
    pub fn interval(&self, level: f64) -> Result<(DVector<f64>, DVector<f64>)> {
        check_probability("level", level)?;
        let half_width = self.std_dev() * deviations_holding(level);
        Ok((&self.mean - &half_width, &self.mean + half_width))
    }

    scoring_methods!();
}

impl Marginals for Prediction {
    fn len(&self) -> usize {
        self.mean.len()
    }

    fn known_noise(&self) -> &[f64] {
        &self.known_noise
    }

    fn parts(&self, row: usize) -> impl Iterator<Item = Gaussian> {
        std::iter::once(Gaussian {
            weight: 1.0,
            mean: self.mean[row],
            variance: self.variance[row],
        })
    }
}

/// The z with P(|Z| ≤ z) = `level`, by bisection. Each tail uses the function that is accurate there.
pub(crate) fn deviations_holding(level: f64) -> f64 {
    let is_short = |x| if level < 0.5 { libm::erf(x) < level } else { libm::erfc(x) > 1.0 - level };
    let (mut low, mut high) = (0.0, 8.0);
    for _ in 0..80 {
        let middle = 0.5 * (low + high);
        *(if is_short(middle) { &mut low } else { &mut high }) = middle;
    }
    SQRT_2 * high
}

/// A joint Gaussian: of the function's values at some points, or of a basis's coefficients.
///
/// ```
/// use covary::prelude::*;
///
/// let joint = Gp::new(Rbf::new(1.0)).predict_joint(&[0.0, 1.0])?;
/// approx::assert_relative_eq!(joint.covariance()[(0, 1)], (-0.5f64).exp());
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct JointPrediction {
    pub(crate) mean: DVector<f64>,
    pub(crate) covariance: DMatrix<f64>,
}

impl JointPrediction {
    /// The mean at each point.
    pub fn mean(&self) -> &DVector<f64> {
        &self.mean
    }

    /// The covariance of each pair. It is exactly symmetric, and its diagonal is the variance that
    /// [`predict`](super::ProcessExt::predict) gives.
    pub fn covariance(&self) -> &DMatrix<f64> {
        &self.covariance
    }
}
