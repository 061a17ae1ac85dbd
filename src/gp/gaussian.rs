//! One part of a mixture.

use std::f64::consts::SQRT_2;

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

    /// Its share of the probability of `y` or less (`side` 0), or of `y` or more.
    pub(super) fn tail(self, side: usize, y: f64) -> f64 {
        let z = [self.mean - y, y - self.mean][side] / (SQRT_2 * self.variance.sqrt());
        // With no variance, all of it lies at the mean.
        self.weight * if z.is_nan() { 1.0 } else { 0.5 * libm::erfc(z) }
    }
}
