//! Sines of the differences between points, for the kernels that repeat.
//!
//! By the angle-difference formulas, a block needs a sine and a cosine for each point and not for
//! each pair. Points are first reduced modulo the period exactly, so none loses a digit by lying far
//! from the origin.

use super::{HyperDual, Moving, hyper_dual};
use crate::numeric::{Scratch, cos_pi, sin_pi, vector};
use std::f64::consts::PI;

/// One column of a block's points, as angles of π per period.
pub(crate) struct Phases<'a> {
    a: Angles<'a>,
    b: Angles<'a>,
    frequency: f64,
}

struct Angles<'a> {
    x: &'a [f64],
    sin: Scratch,
    cos: Scratch,
}

/// A pair of points that are t = Δ/p periods apart.
pub(crate) struct Pair {
    pub turns: f64,
    /// sin πt and cos πt, or both negated.
    pub sin: f64,
    pub cos: f64,
}

impl<'a> Angles<'a> {
    fn new(x: &'a [f64], period: f64) -> Self {
        let mut sin = Scratch::new(x.len());
        vector::zip_map(
            &mut sin,
            x,
            #[inline(always)]
            move |_, x| reduced_turns(x, period),
        );
        let mut cos = Scratch::new(x.len());
        vector::vectorized(
            #[inline(always)]
            || {
                for (turns, cos) in sin.iter_mut().zip(cos.iter_mut()) {
                    (*turns, *cos) = (sin_pi(*turns), cos_pi(*turns));
                }
            },
        );
        Self { x, sin, cos }
    }
}

impl<'a> Phases<'a> {
    pub fn new(a: &'a [f64], b: &'a [f64], period: f64) -> Self {
        Self { a: Angles::new(a, period), b: Angles::new(b, period), frequency: period.recip() }
    }

    /// `entry = f(entry, pair)` over a column-major block, for an `f` that is inlined.
    #[inline(always)]
    pub fn map(&self, block: &mut [f64], f: impl Fn(f64, Pair) -> f64) {
        let Self { a, b, frequency } = self;
        let (xs, sines, cosines, frequency) = (a.x, &*a.sin, &*a.cos, *frequency);
        vector::vectorized(
            #[inline(always)]
            || {
                for (j, column) in block.chunks_exact_mut(xs.len()).enumerate() {
                    let (b_x, b_sin, b_cos) = (b.x[j], b.sin[j], b.cos[j]);
                    for (entry, (x, (sin, cos))) in
                        column.iter_mut().zip(xs.iter().zip(sines.iter().zip(cosines)))
                    {
                        let pair = Pair {
                            turns: (x - b_x) * frequency,
                            sin: sin * b_cos - cos * b_sin,
                            cos: cos * b_cos + sin * b_sin,
                        };
                        *entry = f(*entry, pair);
                    }
                }
            },
        );
    }
}

/// x/p less the nearest integer, with no digit lost however large x is.
#[inline(always)]
pub(crate) fn reduced_turns(x: f64, period: f64) -> f64 {
    (x / period).round_ties_even().mul_add(-period, x) / period
}

/// `entry = f(entry, sin²(π Δ / p))` for one column of moving points.
pub(crate) fn fold_squared_sines(
    block: &mut [HyperDual],
    a: Moving<'_>,
    b: Moving<'_>,
    column: usize,
    period: f64,
    f: impl Fn(HyperDual, HyperDual) -> HyperDual,
) {
    let phases = Phases::new(a.at.column(column), b.at.column(column), period);
    let (mut sines, mut cosines) = (Scratch::new(block.len()), Scratch::new(block.len()));
    phases.map(&mut sines, |_, pair| pair.sin);
    phases.map(&mut cosines, |_, pair| pair.cos);
    let (rate, mut pair) = (PI / period, 0);
    hyper_dual::map_pairs(block, a, b, column, |entry, a, b| {
        let (sin, cos) = (sines[pair], cosines[pair]);
        pair += 1;
        let angle = hyper_dual::scale(rate, hyper_dual::add(a, hyper_dual::scale(-1.0, b)));
        f(entry, hyper_dual::chain([sin * sin, 2.0 * sin * cos, 2.0 - 4.0 * sin * sin], angle))
    });
}
