//! Gaussian predictions, point by point and jointly.

use super::Gaussian;
use super::marginal::{Marginal, Tail};
use super::scores::{Marginals, distribution_methods, replace_noise};
use crate::Result;
use crate::data::{Inputs, Outputs};
use crate::error::ensure_finite;
use crate::numeric::{memory, normal};
use nalgebra::{DMatrix, DVector};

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

    fn with_known(mut self, known_noise: Vec<f64>) -> Result<Self> {
        for (row, known) in known_noise.iter().enumerate() {
            self.variance[row] =
                replace_noise(self.variance[row], self.known_noise.get(row), Some(*known));
        }
        ensure_finite("the variance", self.variance.as_slice())?;
        Ok(Self { known_noise, ..self })
    }

    distribution_methods!();
}

impl Marginals for Prediction {
    fn len(&self) -> usize {
        self.mean.len()
    }

    fn error(&self, row: usize, _: Option<f64>, y: f64) -> f64 {
        y - self.mean[row]
    }

    fn at(&self, row: usize, known: Option<f64>) -> impl Marginal {
        let variance = replace_noise(self.variance[row], self.known_noise.get(row), known);
        [Gaussian { weight: 1.0, mean: self.mean[row], variance }]
    }

    fn tail_ends(&self, tail: Tail, probability: f64) -> DVector<f64> {
        let z = normal::deviations_holding(1.0 - 2.0 * probability, 2.0 * probability);
        &self.mean + self.std_dev() * if tail == Tail::Lower { -z } else { z }
    }

    fn central_interval(&self, level: f64) -> [DVector<f64>; 2] {
        let half_width = self.std_dev() * normal::deviations_holding(level, 1.0 - level);
        [&self.mean - &half_width, &self.mean + half_width]
    }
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
    /// [`predict`](crate::ProcessExt::predict) gives.
    pub fn covariance(&self) -> &DMatrix<f64> {
        &self.covariance
    }
}
