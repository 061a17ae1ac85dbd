//! Rising maps from the latent function to the targets' scale.

use super::Datum;
use crate::numeric::{Bend, quadrature};

pub(crate) trait Link: Sync {
    /// The inverse link.
    fn response(&self, theta: &[f64], f: f64) -> f64;

    /// The link less an `origin`, and the log of its slope. Outside its range the link is infinite.
    fn latent(&self, theta: &[f64], y: f64, origin: f64) -> [f64; 2];

    /// The same for many targets.
    fn latents(&self, theta: &[f64], data: &[Datum], origin: f64) -> Vec<[f64; 2]> {
        data.iter().map(|datum| self.latent(theta, datum.y, origin)).collect()
    }

    /// If so, a Gaussian's upper tail has a great say in the response's mean.
    fn is_logarithm(&self) -> bool {
        false
    }

    /// Where the response changes its slope fastest, unless it is a straight line.
    fn bend(&self, theta: &[f64]) -> Option<Bend>;

    /// The mean and the variance over a Gaussian f of the response's average at f plus Gaussian `noise`.
    fn moments(&self, theta: &[f64], [mean, variance]: [f64; 2], noise: f64) -> [f64; 2] {
        let Some(bend) = self.bend(theta) else { return [mean, variance] };
        let average = |f: f64| {
            let mut sum = 0.0;
            quadrature::over_gaussian(f, noise, bend, |f, weight| {
                sum += weight * self.response(theta, f)
            });
            sum
        };
        let (centre, mut first, mut second) = (average(mean), 0.0, 0.0);
        if variance > 0.0 {
            quadrature::over_gaussian(mean, variance, bend, |f, weight| {
                let gap = average(f) - centre;
                (first, second) = (first + weight * gap, second + weight * gap * gap);
            });
        }
        [centre + first, (second - first * first).max(0.0)]
    }
}

pub(super) struct Identity;

impl Link for Identity {
    fn response(&self, _: &[f64], f: f64) -> f64 {
        f
    }

    fn latent(&self, _: &[f64], y: f64, origin: f64) -> [f64; 2] {
        [y - origin, 0.0]
    }

    fn bend(&self, _: &[f64]) -> Option<Bend> {
        None
    }
}

pub(super) struct Log;

impl Link for Log {
    fn is_logarithm(&self) -> bool {
        true
    }

    fn response(&self, _: &[f64], f: f64) -> f64 {
        f.exp().max(f64::MIN_POSITIVE)
    }

    fn latent(&self, _: &[f64], y: f64, origin: f64) -> [f64; 2] {
        let log = y.max(0.0).ln();
        [log - origin, -log]
    }

    fn bend(&self, _: &[f64]) -> Option<Bend> {
        Some(Bend { at: 0.0, width: 1.0 })
    }

    fn moments(&self, _: &[f64], [mean, variance]: [f64; 2], noise: f64) -> [f64; 2] {
        let log = mean + 0.5 * (variance + noise);
        [log.exp(), (2.0 * log + variance + (-(-variance).exp_m1()).ln()).exp()]
    }
}

pub(super) struct Logit;

/// σ(f) and 1 − σ(f), each with all its digits.
pub(super) fn sigmoids(f: f64) -> [f64; 2] {
    let odds = (-f.abs()).exp();
    let (likelier, other) = (1.0 / (1.0 + odds), odds / (1.0 + odds));
    if f < 0.0 { [other, likelier] } else { [likelier, other] }
}

impl Link for Logit {
    fn response(&self, _: &[f64], f: f64) -> f64 {
        sigmoids(f)[0].clamp(f64::MIN_POSITIVE, 1f64.next_down())
    }

    fn latent(&self, _: &[f64], y: f64, origin: f64) -> [f64; 2] {
        let (log, of_rest) = (y.max(0.0).ln(), (-y.min(1.0)).ln_1p());
        [log - of_rest - origin, -log - of_rest]
    }

    fn bend(&self, _: &[f64]) -> Option<Bend> {
        Some(Bend { at: 0.0, width: 2.5 })
    }
}
