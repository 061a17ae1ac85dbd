//! Gamma and beta functions, in forms that keep their digits for counts in the billions.

use super::normal;
use statrs::function::{beta::beta_reg, gamma};
use std::f64::consts::TAU;

/// From this shape on, series and continued fractions are slow, and the saddle point is right to 1e-8.
const LARGE: f64 = 2e3;

/// r − 1 − ln r, which is half a Poisson deviance for each count.
pub fn half_deviance(ratio: f64) -> f64 {
    match ratio - 1.0 {
        d if d.abs() < 1e-3 => d * d * (0.5 - d * (1.0 / 3.0 - d * (0.25 - d * (0.2 - d / 6.0)))),
        f64::INFINITY => ratio,
        d => d - ratio.ln(),
    }
}

/// ln Γ(x) − x·ln x + x. The terms that it leaves out cancel in a density, and take its digits with them.
pub fn log_gamma_excess(x: f64) -> f64 {
    if x < 20.0 {
        return libm::lgamma(x) - x * x.ln() + x;
    }
    let s = (x * x).recip();
    0.5 * (TAU / x).ln() + (1.0 / 12.0 - s * (1.0 / 360.0 - s * (1.0 / 1260.0 - s / 1680.0))) / x
}

/// The first three derivatives of ln Γ, by recurrence and then Stirling's series.
pub fn polygamma(mut x: f64) -> [f64; 3] {
    let mut sums = [0.0; 3];
    while x < 12.0 {
        let r = x.recip();
        (sums, x) = ([sums[0] - r, sums[1] + r * r, sums[2] - 2.0 * r * r * r], x + 1.0);
    }
    let (r, s) = (x.recip(), (x * x).recip());
    let series = |terms: [f64; 5]| terms.iter().rev().fold(0.0, |sum, term| s * (term - sum));
    let first = series([1.0 / 12.0, 1.0 / 120.0, 1.0 / 252.0, 1.0 / 240.0, 1.0 / 132.0]);
    let second = series([1.0 / 6.0, 1.0 / 30.0, 1.0 / 42.0, 1.0 / 30.0, 5.0 / 66.0]);
    let third = series([0.5, 1.0 / 6.0, 1.0 / 6.0, 0.3, 5.0 / 6.0]);
    [
        sums[0] + x.ln() - 0.5 * r - first,
        sums[1] + r * (1.0 + 0.5 * r + second),
        sums[2] - s * (1.0 + r + third),
    ]
}

/// Lugannani and Rice's tails, from the half deviance, the standardised value `u` and the skewness.
fn saddle_point(half_deviance: f64, u: f64, skewness: f64) -> [f64; 2] {
    let w = (2.0 * half_deviance).sqrt().copysign(u).clamp(-1e3, 1e3);
    let gap = if u.abs() < 1e-4 { skewness / 6.0 } else { w.recip() - u.recip() };
    let shift = gap * (-0.5 * w * w).exp() / TAU.sqrt();
    [normal::cdf(w) + shift, normal::cdf(-w) - shift].map(|tail| tail.clamp(0.0, 1.0))
}

/// The probability that a gamma variable of shape `a` is below `x`, and that it is above.
pub fn gamma_tails(a: f64, x: f64) -> [f64; 2] {
    if x <= 0.0 {
        [0.0, 1.0]
    } else if x == f64::INFINITY {
        [1.0, 0.0]
    } else if a >= LARGE {
        saddle_point(a * half_deviance(x / a), (x - a) / a.sqrt(), 2.0 / a.sqrt())
    } else if x <= a.max(1.0) {
        let below = gamma::gamma_lr(a, x);
        [below, 1.0 - below]
    } else {
        let above = gamma::gamma_ur(a, x);
        [1.0 - above, above]
    }
}

/// The same for a beta variable, given x and 1 − x.
pub fn beta_tails([a, b]: [f64; 2], [x, rest]: [f64; 2]) -> [f64; 2] {
    let swapped = || {
        let [above, below] = beta_tails([b, a], [rest, x]);
        [below, above]
    };
    let (p, q) = (a / (a + b), b / (a + b));
    if x <= 0.0 {
        [0.0, 1.0]
    } else if rest <= 0.0 {
        [1.0, 0.0]
    } else if a.min(b) >= LARGE {
        let (deviance, gap) =
            (a * half_deviance(x / p) + b * half_deviance(rest / q), x * q - rest * p);
        saddle_point(deviance, gap * ((a + b) / (p * q)).sqrt(), 2.0 * (q - p) / (a * q).sqrt())
    } else if a > 1e6 {
        swapped()
    } else if b > 1e6 {
        // The limit in which −ln(1 − x) is a gamma variable.
        gamma_tails(a, -(b + 0.5 * (a - 1.0)) * if x < 0.5 { (-x).ln_1p() } else { rest.ln() })
    } else {
        // The continued fraction gives the tail that lies away from the mean.
        let (a, b, is_below) = (a.max(1e-300), b.max(1e-300), x * (b + 1.0) < rest * (a + 1.0));
        let far = if is_below { beta_reg(a, b, x) } else { beta_reg(b, a, rest) }.clamp(0.0, 1.0);
        if is_below { [far, 1.0 - far] } else { [1.0 - far, far] }
    }
}
