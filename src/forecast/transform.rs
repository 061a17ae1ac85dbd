//! The map from a latent value to a target, and the distribution that it makes of a Gaussian.

use super::prior::Scale;
use crate::distribution::{Marginal, Tail, crps_outwards};
use crate::numeric::{Bend, normal, quadrature};
use std::f64::consts::TAU;

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(deny_unknown_fields)
)]
pub(super) struct Transform {
    pub scale: Scale,
    /// Whether latent values below 0 give a target of 0.
    pub has_floor: bool,
    /// Whether an observation is rounded to a count.
    pub is_rounded: bool,
    /// The logarithm above which the exponential goes on as its tangent. Far ahead, a log-normal's mean would be all tail.
    pub knee: f64,
}

impl Transform {
    /// The targets must suit the scale. Those that have been 0 more than once and never below are taken to stop there.
    pub fn new(scale: Scale, y: &[f64]) -> Self {
        let stops = y.iter().all(|&y| y >= 0.0) && y.iter().filter(|&&y| y == 0.0).count() > 1;
        let has_floor = scale == Scale::SquareRoot || scale == Scale::Linear && stops;
        Self {
            scale,
            has_floor,
            is_rounded: false,
            knee: y.iter().copied().fold(f64::MIN_POSITIVE, f64::max).ln() + 10f64.ln(),
        }
    }

    pub fn rounded(self) -> Self {
        Self { is_rounded: true, has_floor: self.scale != Scale::Log, ..self }
    }

    /// As the user knows it.
    pub fn shown(self) -> Scale {
        if self.is_rounded { Scale::Counts } else { self.scale }
    }

    pub fn takes(self, y: f64) -> bool {
        self.scale.fault(y).or(self.shown().fault(y)).is_none() && !(self.has_floor && y < 0.0)
    }

    pub fn response(self, f: f64) -> f64 {
        let f = if self.has_floor { f.max(0.0) } else { f };
        match self.scale {
            Scale::Linear => f,
            Scale::SquareRoot => f * f,
            Scale::Log | Scale::Counts => f.min(self.knee).exp() * (1.0 + (f - self.knee).max(0.0)),
        }
    }

    /// The inverse of that, and the log of its slope.
    pub fn latent(self, y: f64) -> [f64; 2] {
        match self.scale {
            _ if self.has_floor && y < 0.0 => [f64::NEG_INFINITY, 0.0],
            Scale::Linear => [y, 0.0],
            Scale::SquareRoot => [y.sqrt(), -0.5 * (4.0 * y).ln()],
            _ if y <= 0.0 => [f64::NEG_INFINITY, 0.0],
            _ if y.ln() <= self.knee => [y.ln(), -y.ln()],
            _ => [self.knee + y / self.knee.exp() - 1.0, -self.knee],
        }
    }
}

/// The response to a Gaussian latent value.
#[derive(Clone, Copy)]
pub(super) struct Transformed {
    pub transform: Transform,
    pub mean: f64,
    pub variance: f64,
}

impl Transformed {
    /// With its centre lowered so that only the `noise` within its variance raises its mean, as in a multiplicative state-space
    /// model. Doubt about a level is no reason to expect growth.
    pub fn new(transform: Transform, [mean, variance]: [f64; 2], noise: f64) -> Self {
        if transform.scale == Scale::Linear && transform.has_floor && variance > 0.0 {
            let std_dev = variance.sqrt();
            return Self { transform, mean: mean - std_dev * lowering(mean / std_dev), variance };
        }
        let convexity = match transform.scale {
            Scale::SquareRoot if mean > 0.0 => mean.recip(),
            Scale::Log => 1.0,
            _ => 0.0,
        };
        // This holds only to second order, so a wide distribution is moved little.
        let shift = (0.5 * convexity * (variance - noise).max(0.0)).min(0.25 * variance.sqrt());
        Self { transform, mean: mean - shift, variance }
    }

    pub fn moments(self) -> [f64; 2] {
        let Self { transform, mean, variance } = self;
        let (centre, mut first, mut second) = (transform.response(mean), 0.0, 0.0);
        let bend = match transform.scale {
            _ if variance == 0.0 => return [centre, 0.0],
            _ if transform.has_floor => Bend { at: 0.0, width: variance.sqrt() },
            Scale::Linear => return [mean, variance],
            _ => Bend { at: transform.knee, width: 1.0 },
        };
        quadrature::over_gaussian(mean, variance, bend, |f, weight| {
            let gap = transform.response(f) - centre;
            (first, second) = (first + weight * gap, second + weight * gap * gap);
        });
        [centre + first, (second - first * first).max(0.0)]
    }

    fn score(&self, y: f64) -> f64 {
        (self.transform.latent(y)[0] - self.mean) / self.variance.sqrt()
    }
}

/// The deviations by which to lower a Gaussian that lies `z` of them above 0, so that cutting it off there leaves its mean as it was.
/// The model was fitted to the values as they are, so that mean is already theirs. It is at most a half, to keep the upper tail.
fn lowering(z: f64) -> f64 {
    // Newton's method on E[max(f, 0)] = u·Φ(u) + φ(u), which is convex.
    let step = |shift: f64| {
        let (u, below) = (z - shift, normal::cdf(shift - z));
        let excess = (-0.5 * u * u).exp() / TAU.sqrt() - u * below - shift;
        (shift + excess / (1.0 - below)).min(0.5)
    };
    if z > 0.0 { step(step(step(0.0))) } else { 0.5 }
}

impl Marginal for Transformed {
    /// At a floor, that of its probability.
    fn log_density(&self, y: f64) -> Option<f64> {
        let z = self.score(y);
        (self.variance > 0.0).then(|| match self.transform.has_floor && y == 0.0 {
            true => normal::log_cdf(z).value,
            false => self.transform.latent(y)[1] - 0.5 * (z * z + (TAU * self.variance).ln()),
        })
    }

    fn tail(&self, tail: Tail, y: f64) -> f64 {
        match (self.score(y), tail) {
            (z, _) if z.is_nan() => 1.0,
            (z, Tail::Lower) => normal::cdf(z),
            _ if self.transform.has_floor && y <= 0.0 => 1.0,
            (z, Tail::Upper) => normal::cdf(-z),
        }
    }

    fn crps(&self, y: f64) -> f64 {
        crps_outwards(self, y, 0.0)
    }

    fn tail_end(&self, tail: Tail, probability: f64) -> f64 {
        self.transform.response(self.mean + tail.deviations(probability) * self.variance.sqrt())
    }
}

/// The nearest whole number to something.
pub(super) struct Rounded<M>(pub M);

impl<M: Marginal> Marginal for Rounded<M> {
    fn log_density(&self, y: f64) -> Option<f64> {
        // From the lesser tail, which has the more digits.
        let (tail, outwards) =
            if self.tail(Tail::Lower, y) < 0.5 { (Tail::Lower, -1.0) } else { (Tail::Upper, 1.0) };
        Some((self.tail(tail, y) - self.tail(tail, y + outwards)).ln())
    }

    fn tail(&self, tail: Tail, y: f64) -> f64 {
        self.0.tail(tail, if tail == Tail::Lower { y.floor() + 0.5 } else { y.ceil() - 0.5 })
    }

    fn crps(&self, y: f64) -> f64 {
        crps_outwards(self, y, 1.0)
    }

    fn tail_end(&self, tail: Tail, probability: f64) -> f64 {
        self.0.tail_end(tail, probability).round()
    }
}
