//! The first points, which fill the space.
//!
//! Each is the best of some random places, given all that are taken. So earlier results, pending
//! points, failures and finite sets need no case of their own, and a design can always grow.

use super::history::Taken;
use super::space::UnitCube;
use crate::Result;
use crate::numeric::{blocks, log_sum_exp};
use nalgebra::DVector;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

const CHOICES: usize = 256;

/// The points in a design, unless the user says.
pub(super) fn default_size(columns: usize) -> usize {
    (2 * columns + 2).clamp(5, 30)
}

/// A new place that `accepts` takes, or `None` if none is found.
pub(super) fn next(
    space: &UnitCube,
    taken: &Taken<'_>,
    accepts: impl Fn(&DVector<f64>) -> bool,
    rng: &mut Xoshiro256PlusPlus,
) -> Result<Option<DVector<f64>>> {
    let places: Box<dyn Iterator<Item = DVector<f64>>> = match &space.listed {
        Some(listed) => {
            let mut rows = Vec::from_iter(0..listed.nrows());
            rows.shuffle(rng);
            Box::new(rows.into_iter().map(|row| listed.row(row).transpose()))
        }
        None if space.known.is_empty() => Box::new((0..16 * CHOICES).map(|_| space.draw(rng))),
        None => Box::new(space.draws(2 * CHOICES, taken.all(), rng)?.into_iter()),
    };
    let choices = places.filter(|place| taken.allows(place, false) && accepts(place)).take(CHOICES);
    let rated = choices.map(|place| (crowding(space, taken, &place), place));
    Ok(rated.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, place)| place))
}

/// The logarithm of the maximum projection criterion, Σᵢ Π_d 1/Δ², which is Joseph, Gul and Ba's.
/// It keeps points apart in every subset of the columns, of which perhaps few matter.
fn crowding(space: &UnitCube, taken: &Taken<'_>, place: &DVector<f64>) -> f64 {
    let count = 1 + taken.all().count();
    log_sum_exp(
        Vec::from_iter(taken.all().map(|other| closeness(space, place, other, count))).into_iter(),
    )
}

/// The logarithm of one pair's term in that sum, in a design of `count` points.
pub(super) fn closeness(space: &UnitCube, a: &DVector<f64>, b: &DVector<f64>, count: usize) -> f64 {
    // Discrete columns must tie at times.
    let least_gap = 0.25 / count as f64;
    // Gaps wrap round, or the faces of the box would always be the least crowded.
    let gap = |d: usize| {
        let gap = space.gap(a, b, d);
        let gap = if gap < 1.0 { gap } else { gap.fract() };
        gap.min(1.0 - gap) + least_gap
    };
    // A logarithm for each 32 columns, whose product cannot underflow.
    blocks(0..a.len(), 32).map(|columns| -2.0 * columns.map(gap).product::<f64>().ln()).sum()
}
