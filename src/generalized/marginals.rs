//! The distribution at one point: of a target, or of a rising map of the latent function.

use crate::distribution::{Marginal, Tail, crps_outwards};
use crate::likelihood::{Conditional, Datum, Description, Link, Support};
use crate::numeric::{normal, quadrature};
use std::f64::consts::TAU;

/// A target with its own distribution, given a Gaussian latent value.
pub(super) struct Compound<'a> {
    pub family: &'a Description,
    pub likelihood: &'a dyn Conditional,
    pub theta: &'a [f64],
    pub known: f64,
    /// The mean and the variance.
    pub latent: [f64; 2],
}

impl Compound<'_> {
    fn moments_for(&self, latent: [f64; 2]) -> [f64; 2] {
        self.likelihood.moments(
            self.theta,
            self.known,
            self.family.link.moments(self.theta, latent, 0.0),
        )
    }

    pub fn moments(&self) -> [f64; 2] {
        self.moments_for(self.latent)
    }
}

impl Marginal for Compound<'_> {
    fn log_density(&self, y: f64) -> Option<f64> {
        let (datum, [mean, variance]) = (Datum { y, known: self.known }, self.latent);
        Some(
            self.likelihood.tilted(self.theta, datum, mean, variance).log
                + self.likelihood.log_constant(self.theta, datum),
        )
    }

    fn tail(&self, tail: Tail, y: f64) -> f64 {
        let (is_lower, support) = (tail == Tail::Lower, self.family.support);
        let y = match support.is_discrete() {
            true if is_lower => y.floor(),
            true => y.ceil(),
            false => y,
        };
        let (is_below, is_above) = match support {
            Support::Proportions => (y <= 0.0, y >= 1.0),
            Support::Successes => (y < 0.0, y > self.known),
            Support::Counts => (y < 0.0, y == f64::INFINITY),
            Support::Real | Support::Positive => (false, false),
        };
        if is_below || is_above {
            return f64::from(is_above == is_lower);
        }
        let (datum, [mean, variance], mut sum) = (Datum { y, known: self.known }, self.latent, 0.0);
        quadrature::over_gaussian(
            mean,
            variance,
            self.likelihood.bend(self.theta, datum),
            |f, weight| {
                sum += weight * self.likelihood.tails(self.theta, datum, f)[usize::from(!is_lower)];
            },
        );
        sum
    }

    fn crps(&self, y: f64) -> f64 {
        crps_outwards(self, y, f64::from(self.family.support.is_discrete()))
    }

    fn tail_end(&self, tail: Tail, probability: f64) -> f64 {
        let ([mean, variance], link) = (self.latent, self.family.link);
        let f = mean + tail.deviations(probability) * variance.sqrt();
        // It rises with y, and is not negative from the quantile on.
        let excess = |y: f64, unit: f64| match tail {
            Tail::Lower => (self.tail(tail, y) / probability).ln(),
            Tail::Upper => (probability / self.tail(tail, y + unit)).ln(),
        };
        if !self.family.support.is_discrete() {
            let width = self
                .likelihood
                .bend(self.theta, Datum { y: link.response(self.theta, f), known: self.known })
                .width;
            return link.response(
                self.theta,
                quadrature::root(
                    |f| excess(link.response(self.theta, f), 0.0),
                    f,
                    width.hypot(0.1 * variance.sqrt()),
                ),
            );
        }
        let [guess, spread] = self.moments_for([f.min(300.0), 0.0]);
        let [(mut below, _), (mut above, _)] = quadrature::bracket(
            &|count| excess(count, 1.0),
            guess.round(),
            spread.sqrt().ceil().max(1.0),
        );
        while above - below > 1f64.max(1e-15 * above) && below.is_finite() {
            let middle = below.midpoint(above).floor();
            *(if excess(middle, 1.0) < 0.0 { &mut below } else { &mut above }) = middle;
        }
        above + 0.0
    }
}

/// `size` times the response to a Gaussian latent value, on average over any further Gaussian `noise`.
pub(super) struct Mapped<'a> {
    pub link: &'a dyn Link,
    pub theta: &'a [f64],
    pub size: f64,
    pub latent: [f64; 2],
    pub noise: f64,
}

impl Mapped<'_> {
    pub fn moments(&self) -> [f64; 2] {
        let [mean, variance] = self.link.moments(self.theta, self.latent, self.noise);
        [self.size * mean, self.size * self.size * variance]
    }

    fn value(&self, f: f64) -> f64 {
        self.size
            * if self.noise == 0.0 {
                self.link.response(self.theta, f)
            } else {
                self.link.moments(self.theta, [f, 0.0], self.noise)[0]
            }
    }

    /// The latent value that gives `y`, in deviations from its mean, and the log of its slope by y.
    fn standardised(&self, y: f64) -> [f64; 2] {
        let [mut f, mut log_slope] = self.link.latent(self.theta, y / self.size, 0.0);
        log_slope -= self.size.ln();
        if self.noise > 0.0 && f.is_finite() {
            let (width, step) = (self.noise.sqrt(), 1e-4 * self.noise.sqrt());
            f = quadrature::root(|f| self.value(f) - y, f, width);
            log_slope = (2.0 * step / (self.value(f + step) - self.value(f - step))).ln();
        }
        [(f - self.latent[0]) / self.latent[1].sqrt(), log_slope]
    }
}

impl Marginal for Mapped<'_> {
    fn log_density(&self, y: f64) -> Option<f64> {
        let [z, log_slope] = self.standardised(y);
        (self.latent[1] > 0.0).then(|| log_slope - 0.5 * (z * z + (TAU * self.latent[1]).ln()))
    }

    fn tail(&self, tail: Tail, y: f64) -> f64 {
        match self.standardised(y) {
            // With no variance, all of it lies at one value.
            [z, _] if z.is_nan() => 1.0,
            [z, _] => normal::cdf(if tail == Tail::Lower { z } else { -z }),
        }
    }

    fn crps(&self, y: f64) -> f64 {
        crps_outwards(self, y, 0.0)
    }

    fn tail_end(&self, tail: Tail, probability: f64) -> f64 {
        self.value(self.latent[0] + tail.deviations(probability) * self.latent[1].sqrt())
    }
}
