//! Elementary functions with no branch or table, so that loops over them vectorise.
//!
//! Each reduces its argument and sums a short series, to within a few units in the last place.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, PI};

/// ln 2 in two parts. The first is short enough that its product with any exponent is exact.
const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() & !0xffff_ffff);
const LN_2_LOW: f64 = (LN_2 - LN_2_HIGH) + 2.319_046_813_846_299_6e-17;

/// Adding this rounds a small number to an integer, which then fills the low bits of the sum.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// Below this, [`exp`] gives zero and not a subnormal number, whose arithmetic is slow.
pub const LEAST_EXPONENT: f64 = -708.0;

/// eˣ for x ≤ 709.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    // x = k·ln 2 + r with |r| ≤ ½ ln 2.
    let rounded = x * LOG2_E + ROUNDER;
    let k = rounded - ROUNDER;
    let r = (x - k * LN_2_HIGH) - k * LN_2_LOW;
    let two_to_k = f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52);
    // The (6, 6) Padé approximant, eʳ = (even + odd) / (even − odd), is good to 2e-19 there.
    let r2 = r * r;
    let even = 665_280.0 + r2 * (75_600.0 + r2 * (840.0 + r2));
    let odd = r * (332_640.0 + r2 * (10_080.0 + r2 * 42.0));
    let value = (1.0 + (odd + odd) / (even - odd)) * two_to_k;
    if x < LEAST_EXPONENT { 0.0 } else { value }
}

/// ln(1 + x) for x ≥ 0.
#[inline(always)]
pub fn ln_1p(x: f64) -> f64 {
    const SERIES: [f64; 12] = {
        let (mut series, mut i) = ([0.0; 12], 0);
        while i < 12 {
            series[i] = 2.0 / (2 * i + 3) as f64;
            i += 1;
        }
        series
    };
    // 1 + x = 2ᵏ(1 + f) with 1 + f between √½ and √2. For k = 0, x itself is the exact f.
    let bits = (1.0 + x).to_bits();
    let exponent = bits.wrapping_sub(FRAC_1_SQRT_2.to_bits()) >> 52;
    let k = f64::from_bits(ROUNDER.to_bits() + exponent) - ROUNDER;
    let reduced = f64::from_bits(bits.wrapping_sub(exponent << 52)) - 1.0;
    let f = if k == 0.0 { x } else { reduced };
    // ln(1 + f) = 2 atanh s, and 2s = f − fs.
    let s = f / (2.0 + f);
    let value = k * LN_2 + (f - s * (f - s * s * polynomial(s * s, &SERIES)));
    if x < f64::INFINITY { value } else { x }
}

/// sin πx.
#[inline(always)]
pub fn sin_pi(x: f64) -> f64 {
    let turn = within_one(x);
    let mirrored = 1f64.copysign(turn) - turn;
    central_sin_pi(if turn.abs() > 0.5 { mirrored } else { turn })
}

/// cos πx.
#[inline(always)]
pub fn cos_pi(x: f64) -> f64 {
    central_sin_pi(0.5 - within_one(x).abs())
}

/// x less the nearest even number, which is exact.
#[inline(always)]
fn within_one(x: f64) -> f64 {
    x - 2.0 * (0.5 * x).round_ties_even()
}

/// sin πx for |x| ≤ ½.
#[inline(always)]
fn central_sin_pi(x: f64) -> f64 {
    // 1/3!, −1/5!, 1/7!, …
    const SERIES: [f64; 12] = {
        let (mut series, mut i) = ([1.0 / 6.0; 12], 1);
        while i < 12 {
            series[i] = -series[i - 1] / ((2 * i + 2) * (2 * i + 3)) as f64;
            i += 1;
        }
        series
    };
    let angle = PI * x;
    let square = angle * angle;
    angle - angle * square * polynomial(square, &SERIES)
}

/// Σ cᵢxⁱ by Estrin's scheme, whose short chains of dependence keep the pipeline full.
#[inline(always)]
fn polynomial(x: f64, c: &[f64; 12]) -> f64 {
    let x2 = x * x;
    let x4 = x2 * x2;
    let cubic = |i: usize| (c[i] + c[i + 1] * x) + (c[i + 2] + c[i + 3] * x) * x2;
    cubic(0) + (cubic(4) + cubic(8) * x4) * x4
}

/// log Σ exp, with no overflow.
pub fn log_sum_exp(logs: impl Iterator<Item = f64> + Clone) -> f64 {
    let largest = logs.clone().fold(f64::NEG_INFINITY, f64::max);
    largest + logs.map(|log| (log - largest).exp()).sum::<f64>().ln()
}

#[cfg(test)]
mod tests {
    use super::*;
    use approx::{assert_abs_diff_eq, assert_relative_eq};

    const EPSILON: f64 = f64::EPSILON;

    fn sweep(from: f64, to: f64) -> impl Iterator<Item = f64> {
        (0..=100_003).map(move |i| from + (to - from) * f64::from(i) / 100_003.0)
    }

    #[test]
    fn exp_matches_the_standard_library() {
        for x in sweep(-707.9, 709.0).chain(sweep(-1.0, 1.0)) {
            assert_relative_eq!(exp(x), x.exp(), epsilon = 0.0, max_relative = 2.0 * EPSILON);
        }
        assert_eq!(
            [exp(0.0), exp(-709.0), exp(-1e300), exp(f64::NEG_INFINITY)],
            [1.0, 0.0, 0.0, 0.0]
        );
        assert!(exp(f64::NAN).is_nan());
    }

    #[test]
    fn ln_1p_matches_the_standard_library() {
        for x in sweep(-700.0, 709.0).map(f64::exp).chain(sweep(0.0, 4.0)) {
            assert_relative_eq!(ln_1p(x), x.ln_1p(), epsilon = 0.0, max_relative = 3.0 * EPSILON);
        }
        assert_eq!(ln_1p(f64::INFINITY), f64::INFINITY);
        assert!(ln_1p(f64::NAN).is_nan());
    }

    #[test]
    fn sines_match_the_standard_library_in_every_period() {
        for x in (-1024..=1024).map(|i| f64::from(i) / 1024.0) {
            for shift in [0.0, -2.0, 1e9] {
                assert_abs_diff_eq!(sin_pi(x + shift), (PI * x).sin(), epsilon = 3.0 * EPSILON);
                assert_abs_diff_eq!(cos_pi(x + shift), (PI * x).cos(), epsilon = 3.0 * EPSILON);
            }
        }
        assert_eq!([sin_pi(7.0), cos_pi(0.0), cos_pi(3.0), cos_pi(1e300)], [0.0, 1.0, -1.0, 1.0]);
    }
}
