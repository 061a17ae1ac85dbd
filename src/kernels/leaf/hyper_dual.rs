//! Forward differentiation by the two points of a pair.

use crate::numeric::{Points, Scratch};
use std::ops::{Deref, DerefMut};

/// A function of a pair (a, b), with its derivatives as a moves, as b moves, and as both do.
pub(crate) type HyperDual = [f64; 4];

/// Takes a block's derivative by the parameter at an index, and may overwrite it.
pub(crate) type HyperDualSink<'a> = dyn FnMut(usize, &mut [HyperDual]) + 'a;

pub(crate) const ZERO: HyperDual = [0.0; 4];

pub(crate) fn constant(value: f64) -> HyperDual {
    [value, 0.0, 0.0, 0.0]
}

pub(crate) fn add(f: HyperDual, g: HyperDual) -> HyperDual {
    std::array::from_fn(|i| f[i] + g[i])
}

pub(crate) fn scale(factor: f64, f: HyperDual) -> HyperDual {
    f.map(|part| factor * part)
}

pub(crate) fn multiply(
    [f, f_a, f_b, f_ab]: HyperDual,
    [g, g_a, g_b, g_ab]: HyperDual,
) -> HyperDual {
    [f * g, f_a * g + f * g_a, f_b * g + f * g_b, f_ab * g + f_a * g_b + f_b * g_a + f * g_ab]
}

/// f(g), given f, f′ and f″ there. Where all three have underflowed, g may have overflowed.
pub(crate) fn chain(outer: [f64; 3], [_, g_a, g_b, g_ab]: HyperDual) -> HyperDual {
    match outer {
        [0.0, 0.0, 0.0] => ZERO,
        [f, slope, second_derivative] => {
            [f, slope * g_a, slope * g_b, second_derivative * g_a * g_b + slope * g_ab]
        }
    }
}

/// Points, each with the direction in which it moves.
#[derive(Clone, Copy)]
pub(crate) struct Moving<'a> {
    pub at: Points<'a>,
    pub along: Points<'a>,
}

impl<'a> Moving<'a> {
    pub(crate) fn new(at: Points<'a>, along: &'a [f64]) -> Self {
        Self { at, along: Points::from_columns(along, at.len()) }
    }

    pub(crate) fn is_still(self) -> bool {
        (0..self.at.columns())
            .all(|column| self.along.column(column).iter().all(|&rate| rate == 0.0))
    }
}

/// The directions of points that all move along one column, or not at all.
pub(crate) fn unit_tangents(x: Points<'_>, column: Option<usize>) -> Scratch {
    let mut tangents = Scratch::filled(x.len() * x.columns(), 0.0);
    if let Some(column) = column {
        tangents[column * x.len()..][..x.len()].fill(1.0);
    }
    tangents
}

/// `entry = f(entry, a, b)` through a column-major block, with the pair's coordinates in one column.
pub(crate) fn map_pairs(
    block: &mut [HyperDual],
    a: Moving<'_>,
    b: Moving<'_>,
    column: usize,
    mut f: impl FnMut(HyperDual, HyperDual, HyperDual) -> HyperDual,
) {
    let [a, a_along, b, b_along] = [a.at, a.along, b.at, b.along].map(|x| x.column(column));
    for (entries, (&b, &db)) in block.chunks_exact_mut(a.len()).zip(b.iter().zip(b_along)) {
        for (entry, (&a, &da)) in entries.iter_mut().zip(a.iter().zip(a_along)) {
            *entry = f(*entry, [a, da, 0.0, 0.0], [b, 0.0, db, 0.0]);
        }
    }
}

/// Sets a block to a function of the difference on one column, given that with its first two derivatives.
pub(crate) fn of_difference(
    block: &mut [HyperDual],
    a: Moving<'_>,
    b: Moving<'_>,
    f: impl Fn(f64) -> [f64; 3],
) {
    map_pairs(block, a, b, 0, |_, a, b| chain(f(a[0] - b[0]), add(a, scale(-1.0, b))));
}

/// A working block of hyper-dual numbers.
pub(crate) struct HyperDuals(Scratch);

impl HyperDuals {
    pub fn new(len: usize) -> Self {
        Self(Scratch::new(4 * len))
    }
}

impl Deref for HyperDuals {
    type Target = [HyperDual];

    fn deref(&self) -> &[HyperDual] {
        self.0.as_chunks().0
    }
}

impl DerefMut for HyperDuals {
    fn deref_mut(&mut self) -> &mut [HyperDual] {
        self.0.as_chunks_mut().0
    }
}
