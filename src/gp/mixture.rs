//! Predictions that are mixtures of Gaussians.

use super::Gaussian;
use super::Prediction;
use super::scoring::{self, Marginals, check_probability, scoring_methods};
use crate::data::{Inputs, Outputs};
use crate::linalg::parallel;
use crate::{Error, Result};
use nalgebra::DVector;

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
                parts.extend(prediction.parts(row).map(|part| Gaussian { weight, ..part }));
            }
        }
        let mut points = points
            .filter(|_| total > 0.0)
            .ok_or(Error::argument("weights", "none is positive; give at least one that is"))?;
        points.iter_mut().flatten().for_each(|part| part.weight /= total);
        Self::of_parts(points, known_noise.unwrap_or_default())
    }

    fn with_known_noise(mut self, known_noise: Vec<f64>) -> Result<Self> {
        let mut points = std::mem::take(&mut self.points);
        for (row, (parts, &known)) in points.iter_mut().zip(&known_noise).enumerate() {
            parts
                .iter_mut()
                .for_each(|part| part.variance = self.replace_noise(row, part.variance, known));
        }
        Self::of_parts(points, known_noise)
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

    /// The mean at each point.
    pub fn mean(&self) -> &DVector<f64> {
        &self.mean
    }

    /// The variance at each point, within and between the Gaussians.
    pub fn variance(&self) -> &DVector<f64> {
        &self.variance
    }

    /// The standard deviation at each point.
    pub fn std_dev(&self) -> DVector<f64> {
        self.variance.map(f64::sqrt)
    }

    /// For each point, its Gaussians.
    pub fn gaussians(&self) -> impl ExactSizeIterator<Item = &[Gaussian]> {
        self.points.iter().map(Vec::as_slice)
    }

    /// The value at each point that has this `probability` below it.
    ///
    /// # Errors
    /// If `probability` is not strictly between 0 and 1.
    pub fn quantile(&self, probability: f64) -> Result<DVector<f64>> {
        check_probability("probability", probability)?;
        Ok(if probability <= 0.5 {
            self.tail_ends(0, probability)
        } else {
            self.tail_ends(1, 1.0 - probability)
        })
    }

    /// The lower and upper ends of the central interval that holds `level` of the probability.
    ///
    /// # Errors
    /// If `level` is not strictly between 0 and 1.
    pub fn interval(&self, level: f64) -> Result<(DVector<f64>, DVector<f64>)> {
        check_probability("level", level)?;
        Ok([0, 1].map(|side| self.tail_ends(side, 0.5 * (1.0 - level))).into())
    }

    /// Where the lower (`side` 0) or upper tail holds this `probability`, by bisection.
    fn tail_ends(&self, side: usize, probability: f64) -> DVector<f64> {
        let flops = 2e4 * self.points.iter().map(Vec::len).sum::<usize>() as f64;
        let ends = parallel::map(&self.points, flops, |parts| {
            // No tail that `f64` can express reaches past 40 standard deviations.
            let reach = |sign: f64| {
                parts.iter().map(move |part| part.mean + sign * 40.0 * part.variance.sqrt())
            };
            let mut ends =
                [reach(-1.0).fold(f64::MAX, f64::min), reach(1.0).fold(f64::MIN, f64::max)];
            for _ in 0..200 {
                let middle = ends[0].midpoint(ends[1]);
                if ends.contains(&middle) {
                    break;
                }
                let tail: f64 = parts.iter().map(|part| part.tail(side, middle)).sum();
                ends[if tail < probability { side } else { 1 - side }] = middle;
            }
            ends[1 - side]
        });
        ends.into()
    }

    scoring_methods!();
}

impl Marginals for Mixture {
    fn len(&self) -> usize {
        self.points.len()
    }

    fn known_noise(&self) -> &[f64] {
        &self.known_noise
    }

    fn parts(&self, row: usize) -> impl Iterator<Item = Gaussian> {
        self.points[row].iter().copied()
    }
}
