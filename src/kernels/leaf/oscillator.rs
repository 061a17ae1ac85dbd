//! The damped oscillator driven by white noise, f″ + γω·f′ + ω²·f = noise.
//!
//! Its states are f and f′/ω, whose stationary covariance is the identity. Time is s = ωΔ, and γ = 1/Q.

use super::{FORGOTTEN, PlanarFormula, Step};
use crate::numeric::Dual;

/// Its values are ω and γ.
pub(crate) struct Oscillator;

/// Φ = e^(−γs/2)·[cos ηs + (sin ηs)/η·(F + γ/2)], where η² = 1 − γ²/4 may have either sign.
#[inline(always)]
pub(crate) fn transition<const N: usize>(
    [frequency, damping]: [Dual<N>; 2],
    gap: f64,
) -> [[Dual<N>; 2]; 2] {
    let (s, half) = (frequency * gap, damping * 0.5);
    let square = -(half - 1.0) * (half + 1.0);
    let slowest = if half.value <= 1.0 { half.value } else { 0.5 / half.value };
    if slowest * s.value >= FORGOTTEN || s.value == f64::INFINITY {
        return [[Dual::ZERO; 2]; 2];
    }
    let z = square * s * s;
    let [cos, sinc] = if z.value.abs() < 0.1 {
        // Near critical damping η has no derivative, but these series in its square do.
        let series = |first: f64| {
            let orders = (0..7).rev().map(|k| first + 2.0 * f64::from(k));
            orders.fold(Dual::ONE, |sum, k| -(z * sum * (k * (k + 1.0)).recip()) + 1.0)
        };
        let decay = (-half * s).exp();
        [decay * series(1.0), decay * s * series(2.0)]
    } else if z.value > 0.0 {
        let (eta, decay) = (square.sqrt(), (-half * s).exp());
        let [sin, cos] = (eta * s).sin_cos();
        [decay * cos, decay * sin / eta]
    } else {
        let kappa = (half - 1.0).sqrt() * (half + 1.0).sqrt();
        let [slow, fast] = [s / (half + kappa), s * (half + kappa)].map(|x| (-x).exp());
        [(slow + fast) * 0.5, (slow - fast) * 0.5 / kappa]
    };
    [[cos + half * sinc, sinc], [-sinc, cos - half * sinc]]
}

/// Q₁₁ = 2γ∫Φ₁₂², over a gap so short that 1 − Φ₁₁² − Φ₁₂² would lose its digits. The integrand y solves
/// y‴ + 3γy″ + (2γ² + 4)y′ + 4γy = 0, which gives its Taylor series.
fn small_disturbance<const N: usize>(s: Dual<N>, damping: Dual<N>) -> Dual<N> {
    let (square, decay) = (s * s, damping * s);
    let weights = [decay * square * 4.0, decay * decay * 2.0 + square * 4.0, decay * 3.0];
    // Three derivatives of y in a row, each times its power of s.
    let (mut y, mut sum, mut share) = ([Dual::ZERO, Dual::ZERO, square * 2.0], Dual::ZERO, 0.5);
    for k in 3..16 {
        share /= f64::from(k);
        sum = sum + y[2] * share;
        y = [y[1], y[2], -(weights[0] * y[0] + weights[1] * y[1] + weights[2] * y[2])];
    }
    decay * sum * 2.0
}

impl PlanarFormula for Oscillator {
    const IS_STATIONARY: bool = true;

    fn step<const N: usize>(values: [Dual<N>; 2], _: f64, gap: f64) -> Step<N> {
        let (phi, [frequency, damping]) = (transition(values, gap), values);
        let [[a, b], [_, d]] = phi;
        let first = match frequency.value * gap * (1.0 + damping.value) < 0.1 {
            true => small_disturbance(frequency * gap, damping),
            false => -(a * a + b * b) + 1.0,
        };
        Step::new(phi, [first, damping * b * b, first + damping * b * (a + d)])
    }

    fn slope([frequency, _]: [f64; 2]) -> f64 {
        frequency
    }
}
