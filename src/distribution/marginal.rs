//! What quantiles and scores need of the distribution at one point.

use crate::numeric::{normal, quadrature};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tail {
    Lower,
    Upper,
}

impl Tail {
    /// The z at which this tail of a standard normal variable has a `probability` of at most ½.
    pub fn deviations(self, probability: f64) -> f64 {
        let z = normal::deviations_holding(1.0 - 2.0 * probability, 2.0 * probability);
        if self == Self::Lower { -z } else { z }
    }
}

pub(crate) trait Marginal {
    /// `None` if a single value has a probability of its own.
    fn log_density(&self, y: f64) -> Option<f64>;

    /// The probability of `y` and all beyond it.
    fn tail(&self, tail: Tail, y: f64) -> f64;

    /// The continuous ranked probability score, ∫ (F(x) − [x ≥ y])² dx.
    fn crps(&self, y: f64) -> f64;

    /// Where a tail holds this `probability`.
    fn tail_end(&self, tail: Tail, probability: f64) -> f64;
}

/// For a distribution that lies between two values.
pub(super) fn crps_by_quadrature(marginal: &impl Marginal, [least, most]: [f64; 2], y: f64) -> f64 {
    let within = y.clamp(least, most);
    // The score is of the size of the distance to a quartile, however far a faint part lies.
    let [lower, upper] =
        [Tail::Lower, Tail::Upper].map(|tail| (marginal.tail_end(tail, 0.25) - within).abs());
    let tolerance = (1e-12 * lower.max(upper)).max(1e-30 * (most - least));
    let side =
        |tail, ends| quadrature::monotone(&|x| marginal.tail(tail, x).powi(2), ends, tolerance);
    side(Tail::Lower, [least, within]) + side(Tail::Upper, [within, most]) + (y - within).abs()
}

/// The same to about seven digits, for a distribution whose tails are dear or have no end. The `unit` is 1 for whole
/// numbers, and otherwise 0.
pub(crate) fn crps_outwards(marginal: &impl Marginal, y: f64, unit: f64) -> f64 {
    let [lower, upper] = [Tail::Lower, Tail::Upper].map(|tail| marginal.tail_end(tail, 0.25));
    let scale = (upper - lower).max(unit).max(1e-3 * (lower - y).abs());
    if !scale.is_normal() {
        return scale;
    }
    let side = |tail, from: f64, sign: f64| {
        let square = |distance: f64| marginal.tail(tail, from + sign * (unit + distance)).powi(2);
        quadrature::falling(&square, scale, unit, 1e-7 * scale)
    };
    let at = |y: f64| side(Tail::Lower, y, -1.0) + side(Tail::Upper, y, 1.0);
    // Between whole numbers the score is linear.
    match unit * (y - y.floor()) {
        0.0 => at(y),
        past => (1.0 - past) * at(y.floor()) + past * at(y.ceil()),
    }
}

impl Marginal for Box<dyn Marginal + '_> {
    fn log_density(&self, y: f64) -> Option<f64> {
        (**self).log_density(y)
    }

    fn tail(&self, tail: Tail, y: f64) -> f64 {
        (**self).tail(tail, y)
    }

    fn crps(&self, y: f64) -> f64 {
        (**self).crps(y)
    }

    fn tail_end(&self, tail: Tail, probability: f64) -> f64 {
        (**self).tail_end(tail, probability)
    }
}
