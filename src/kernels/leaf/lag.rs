//! Stationary kernels on one column that are a short formula in |Δ|, which is differentiated forwards.

use super::Contraction;
use crate::numeric::{Dual, Points, Scratch, vector};

pub(crate) fn fill(a: Points<'_>, b: Points<'_>, block: &mut [f64], at: impl Fn(f64) -> Dual<0>) {
    vector::outer_map(block, a.column(0), b.column(0), |_, a, b| at((a - b).abs()).value);
}

pub(crate) fn differentiate<const N: usize>(
    [a, b]: [Points<'_>; 2],
    sink: &mut Contraction<'_>,
    at: impl Fn(f64) -> Dual<N>,
) {
    let mut blocks = [(); N].map(|()| Scratch::new(sink.len()));
    let lags = b.column(0).iter().flat_map(|b| a.column(0).iter().map(move |a| (a - b).abs()));
    for (pair, lag) in lags.enumerate() {
        blocks.iter_mut().zip(at(lag).slopes).for_each(|(block, slope)| block[pair] = slope);
    }
    blocks.iter_mut().enumerate().for_each(|(slot, block)| sink.add(slot, block));
}
