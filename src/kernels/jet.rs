//! Forward differentiation by the two points of a pair.

use crate::data::Points;
use crate::linalg::Scratch;
use std::ops::{Deref, DerefMut};

/// A function of a pair (a, b), with its derivatives as a moves, as b moves, and as both do.
pub(crate) type Jet = [f64; 4];

pub(super) const ZERO: Jet = [0.0; 4];

pub(super) fn constant(value: f64) -> Jet {
    [value, 0.0, 0.0, 0.0]
}

pub(super) fn add(f: Jet, g: Jet) -> Jet {
    std::array::from_fn(|i| f[i] + g[i])
}

pub(super) fn scale(factor: f64, f: Jet) -> Jet {
    f.map(|part| factor * part)
}

pub(super) fn multiply([f, f_a, f_b, f_ab]: Jet, [g, g_a, g_b, g_ab]: Jet) -> Jet {
    [f * g, f_a * g + f * g_a, f_b * g + f * g_b, f_ab * g + f_a * g_b + f_b * g_a + f * g_ab]
}

/// f(g), given f, f′ and f″ there. Where all three have underflowed, g may have overflowed.
pub(super) fn chain(outer: [f64; 3], [_, g_a, g_b, g_ab]: Jet) -> Jet {
    match outer {
        [0.0, 0.0, 0.0] => ZERO,
        [f, slope, bend] => [f, slope * g_a, slope * g_b, bend * g_a * g_b + slope * g_ab],
    }
}

/// Points, each with the direction in which it moves.
#[derive(Clone, Copy)]
pub(crate) struct Moving<'a> {
    pub at: Points<'a>,
    pub along: Points<'a>,
}

impl<'a> Moving<'a> {
    pub(super) fn new(at: Points<'a>, along: &'a [f64]) -> Self {
        Self { at, along: Points::from_columns(along, at.len()) }
    }

    pub(super) fn is_still(self) -> bool {
        (0..self.at.columns())
            .all(|column| self.along.column(column).iter().all(|&rate| rate == 0.0))
    }
}

/// The directions of points that all move along one column, or not at all.
pub(super) fn unit_tangents(x: Points<'_>, column: Option<usize>) -> Scratch {
    let mut tangents = Scratch::filled(x.len() * x.columns(), 0.0);
    if let Some(column) = column {
        tangents[column * x.len()..][..x.len()].fill(1.0);
    }
    tangents
}

/// `entry = f(entry, a, b)` through a column-major block, with the pair's coordinates in one column.
pub(super) fn map_pairs(
    block: &mut [Jet],
    a: Moving<'_>,
    b: Moving<'_>,
    column: usize,
    mut f: impl FnMut(Jet, Jet, Jet) -> Jet,
) {
    let [a, a_along, b, b_along] = [a.at, a.along, b.at, b.along].map(|x| x.column(column));
    for (entries, (&b, &db)) in block.chunks_exact_mut(a.len()).zip(b.iter().zip(b_along)) {
        for (entry, (&a, &da)) in entries.iter_mut().zip(a.iter().zip(a_along)) {
            *entry = f(*entry, [a, da, 0.0, 0.0], [b, 0.0, db, 0.0]);
        }
    }
}

/// A working block of jets.
pub(super) struct Jets(Scratch);

impl Jets {
    pub fn new(len: usize) -> Self {
        Self(Scratch::new(4 * len))
    }
}

impl Deref for Jets {
    type Target = [Jet];

    fn deref(&self) -> &[Jet] {
        self.0.as_chunks().0
    }
}

impl DerefMut for Jets {
    fn deref_mut(&mut self) -> &mut [Jet] {
        self.0.as_chunks_mut().0
    }
}
