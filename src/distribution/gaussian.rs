//! A Gaussian at one point, and a mixture of them.

use super::marginal::{Marginal, Tail, crps_by_quadrature};
use crate::numeric::{log_sum_exp, quadrature};
use std::borrow::Cow;
use std::f64::consts::{PI, SQRT_2, TAU};

/// One of a [`Mixture`](super::Mixture)'s Gaussians at one point.
///
/// ```
/// use covary::prelude::*;
///
/// let around = |mean: f64| Gp::new(Rbf::new(1.0)).with_mean(mean).predict(&[0.0]);
/// let either = Mixture::new([(3.0, around(0.0)?), (1.0, around(20.0)?)])?;
/// let rare = either.gaussians().next().unwrap()[1];
/// assert_eq!((rare.weight(), rare.mean(), rare.variance()), (0.25, 20.0, 1.0));
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gaussian {
    pub(crate) weight: f64,
    pub(crate) mean: f64,
    pub(crate) variance: f64,
}

impl Gaussian {
    /// Its share of the probability. Those at one point add up to 1.
    pub fn weight(&self) -> f64 {
        self.weight
    }

    /// Its mean.
    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// Its variance.
    pub fn variance(&self) -> f64 {
        self.variance
    }

    /// Its standard deviation.
    pub fn std_dev(&self) -> f64 {
        self.variance.sqrt()
    }
}

/// Past this many parts, the sum over their pairs costs more than quadrature.
const MOST_PAIRED: usize = 128;

/// E|X| for X ~ N(mean, variance).
fn expected_magnitude(mean: f64, variance: f64) -> f64 {
    let z = mean / (SQRT_2 * variance.sqrt());
    if z.is_nan() {
        0.0
    } else {
        mean * libm::erf(z) + (2.0 / PI * variance).sqrt() * (-z * z).exp()
    }
}

/// Values beyond which no tail holds a probability that `f64` can express.
fn support(parts: &[Gaussian]) -> [f64; 2] {
    let reach =
        |deviations: f64| parts.iter().map(move |part| part.mean + deviations * part.std_dev());
    [reach(-40.0).fold(f64::MAX, f64::min), reach(40.0).fold(f64::MIN, f64::max)]
}

/// Gaussians whose weights add up to 1.
pub(super) trait Parts: AsRef<[Gaussian]> {}

impl Parts for [Gaussian; 1] {}
impl Parts for Cow<'_, [Gaussian]> {}

impl<P: Parts> Marginal for P {
    fn log_density(&self, y: f64) -> Option<f64> {
        let logs = self.as_ref().iter().map(|&Gaussian { weight, mean, variance }| {
            weight.ln() - 0.5 * (((y - mean) / variance.sqrt()).powi(2) + TAU.ln() + variance.ln())
        });
        self.as_ref().iter().all(|part| part.variance > 0.0).then(|| log_sum_exp(logs))
    }

    fn tail(&self, tail: Tail, y: f64) -> f64 {
        let share = |part: &Gaussian| {
            let z = (part.mean - y) / (SQRT_2 * part.std_dev());
            // With no variance, all of it lies at the mean.
            part.weight
                * if z.is_nan() {
                    1.0
                } else {
                    0.5 * libm::erfc(if tail == Tail::Lower { z } else { -z })
                }
        };
        self.as_ref().iter().map(share).sum()
    }

    fn tail_end(&self, tail: Tail, probability: f64) -> f64 {
        let is_lower = tail == Tail::Lower;
        let is_before = |y| (self.tail(tail, y) < probability) == is_lower;
        quadrature::bisect(support(self.as_ref()), is_before)[usize::from(is_lower)]
    }

    /// E|X − y| − ½·E|X − X′|.
    fn crps(&self, y: f64) -> f64 {
        let parts = self.as_ref();
        if parts.len() > MOST_PAIRED {
            return crps_by_quadrature(self, support(parts), y);
        }
        let distance = |mean: f64, variance: f64| -> f64 {
            parts
                .iter()
                .map(|part| {
                    part.weight * expected_magnitude(part.mean - mean, part.variance + variance)
                })
                .sum()
        };
        distance(y, 0.0)
            - 0.5
                * parts
                    .iter()
                    .map(|part| part.weight * distance(part.mean, part.variance))
                    .sum::<f64>()
    }
}
