//! The standard normal distribution, far into its lower tail.

use super::quadrature;
use std::f64::consts::{SQRT_2, TAU};

/// Φ(z).
pub fn cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z / SQRT_2)
}

/// log Φ(z) and its neighbours.
pub struct LogCdf {
    pub value: f64,
    /// φ(z)/Φ(z).
    pub slope: f64,
    /// z + φ(z)/Φ(z), which is positive, and which subtraction would lose in the tail.
    pub excess: f64,
}

pub fn log_cdf(z: f64) -> LogCdf {
    let log_density = -0.5 * (z * z + TAU.ln());
    if z < -5.0 {
        // Laplace's continued fraction for Mills' ratio.
        let terms = (7.0 + 900.0 / (z * z)) as u32;
        let excess = (1..=terms).rev().fold(0.0, |tail, k| f64::from(k) / (tail - z));
        return LogCdf { value: log_density - (excess - z).ln(), slope: excess - z, excess };
    }
    let tail = 0.5 * libm::erfc(z.abs() / SQRT_2);
    let (cdf, value) = if z < 0.0 { (tail, tail.ln()) } else { (1.0 - tail, (-tail).ln_1p()) };
    let slope = log_density.exp() / cdf;
    LogCdf { value, slope, excess: z + slope }
}

/// The z for which |Z| ≤ z has the probability `inside`, and the rest is `outside`. The lesser of the two
/// has the more digits.
pub fn deviations_holding(inside: f64, outside: f64) -> f64 {
    let is_short = |x| if inside < 0.5 { libm::erf(x) < inside } else { libm::erfc(x) > outside };
    SQRT_2 * quadrature::bisect([0.0, 32.0], is_short)[1]
}
