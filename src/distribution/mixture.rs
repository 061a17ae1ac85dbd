//! Predictions that are mixtures of Gaussians.

use super::marginal::Marginal;
use super::scores::{Marginals, distribution_methods, replace_noise};
use super::{Gaussian, Prediction};
use crate::data::{Inputs, Outputs};
use crate::{Error, Result};
use nalgebra::DVector;
use std::borrow::Cow;

/// A mixture of Gaussians at each of some points, in the order in which they were given.
///
/// Its quantiles and density are those of the mixture, which may be skewed or have several modes,
/// and not those of a Gaussian with the same moments.
///
/// ```
/// use covary::prelude::*;
///
/// let around = |mean: f64| Gp::new(Rbf::new(1.0)).with_mean(mean).predict(&[0.0]);
/// let either = Mixture::new([(3.0, around(0.0)?), (1.0, around(20.0)?)])?;
/// assert_eq!(either.mean()[0], 5.0);
/// approx::assert_relative_eq!(either.quantile(0.875)?[0], 20.0, epsilon = 1e-12);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Mixture {
    /// Each point's parts, whose weights add up to 1.
    points: Vec<Vec<Gaussian>>,
    mean: DVector<f64>,
    variance: DVector<f64>,
    /// The known noise within each point's variances, or nothing.
    known_noise: Vec<f64>,
}

impl Mixture {
    /// The average of several models' predictions at the same points, each with a relative weight.
    ///
    /// # Errors
    /// If a weight is negative or not finite, none is positive, or the predictions differ in length.
    pub fn new(predictions: impl IntoIterator<Item = (f64, Prediction)>) -> Result<Self> {
        let (mut points, mut total) = (None::<Vec<Vec<Gaussian>>>, 0.0);
        let mut known_noise = None::<Vec<f64>>;
        for (index, (weight, prediction)) in predictions.into_iter().enumerate() {
            total += weight;
            if !(weight >= 0.0 && f64::is_finite(total)) {
                return Err(Error::argument(
                    "weights",
                    format!("weight {index} is {weight:?}; give finite ones, none negative"),
                ));
            }
            let points = points.get_or_insert_with(|| vec![Vec::new(); prediction.len()]);
            if points.len() != prediction.len() {
                let expected = points.len();
                let found = prediction.len();
                let advice = "predict at the same points";
                return Err(Error::Mismatch {
                    what: "points in each prediction",
                    expected,
                    found,
                    advice,
                });
            }
            // What all the parts have in common.
            let known = known_noise.get_or_insert_with(|| prediction.known_noise.clone());
            known.truncate(prediction.known_noise.len());
            known
                .iter_mut()
                .zip(&prediction.known_noise)
                .for_each(|(all, own)| *all = all.min(*own));
            for (row, parts) in points.iter_mut().enumerate().filter(|_| weight > 0.0) {
                parts.push(Gaussian {
                    weight,
                    mean: prediction.mean[row],
                    variance: prediction.variance[row],
                });
            }
        }
        let mut points = points
            .filter(|_| total > 0.0)
            .ok_or(Error::argument("weights", "none is positive; give at least one that is"))?;
        points.iter_mut().flatten().for_each(|part| part.weight /= total);
        Self::of_parts(points, known_noise.unwrap_or_default())
    }

    fn with_known(self, known_noise: Vec<f64>) -> Result<Self> {
        let points =
            known_noise.iter().enumerate().map(|(row, &known)| self.parts(row, Some(known)).into());
        Self::of_parts(points.collect(), known_noise)
    }

    fn parts(&self, row: usize, known: Option<f64>) -> Cow<'_, [Gaussian]> {
        let replaced = |part: &Gaussian| Gaussian {
            variance: replace_noise(part.variance, self.known_noise.get(row), known),
            ..*part
        };
        if known.is_some() {
            self.points[row].iter().map(replaced).collect()
        } else {
            Cow::from(&self.points[row])
        }
    }

    pub(crate) fn of_parts(points: Vec<Vec<Gaussian>>, known_noise: Vec<f64>) -> Result<Self> {
        let expectation = |f: &dyn Fn(usize, &Gaussian) -> f64| {
            DVector::from_fn(points.len(), |row, _| {
                points[row].iter().map(|part| part.weight * f(row, part)).sum()
            })
        };
        let mean: DVector<f64> = expectation(&|_, part| part.mean);
        let variance = expectation(&|row, part| part.variance + (part.mean - mean[row]).powi(2));
        crate::error::ensure_finite("the variance", variance.as_slice())?;
        Ok(Self { points, mean, variance, known_noise })
    }

    /// For each point, its Gaussians.
    pub fn gaussians(&self) -> impl ExactSizeIterator<Item = &[Gaussian]> {
        self.points.iter().map(Vec::as_slice)
    }

    distribution_methods!();
}

impl Marginals for Mixture {
    fn len(&self) -> usize {
        self.points.len()
    }

    fn error(&self, row: usize, _: Option<f64>, y: f64) -> f64 {
        self.points[row].iter().map(|part| part.weight * (y - part.mean)).sum()
    }

    fn at(&self, row: usize, known: Option<f64>) -> impl Marginal {
        self.parts(row, known)
    }
}
