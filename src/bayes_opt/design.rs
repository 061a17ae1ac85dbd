//! The first points, which fill the space.
//!
//! Each is the best of some random places, given all that are taken. So earlier results, pending
//! points, failures and finite sets need no case of their own, and a design can always grow.

use super::history::Taken;
use super::space::UnitCube;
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
) -> Option<DVector<f64>> {
    let places: Box<dyn Iterator<Item = DVector<f64>>> = match &space.listed {
        Some(listed) => {
            let mut rows = Vec::from_iter(0..listed.nrows());
            rows.shuffle(rng);
            Box::new(rows.into_iter().map(|row| listed.row(row).transpose()))
        }
        None => Box::new((0..16 * CHOICES).map(|_| space.draw(rng))),
    };
    let choices = places.filter(|place| taken.allows(place, false) && accepts(place)).take(CHOICES);
    let rated = choices.map(|place| (crowding(space, taken, &place), place));
    rated.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, place)| place)
}

/// The logarithm of the maximum projection criterion, Σᵢ Π_d 1/Δ², which is Joseph, Gul and Ba's.
/// It keeps points apart in every subset of the columns, of which perhaps few matter.
fn crowding(space: &UnitCube, taken: &Taken<'_>, place: &DVector<f64>) -> f64 {
    // Discrete columns must tie at times.
    let least_gap = 0.25 / (1 + taken.all().count()) as f64;
    let logs = Vec::from_iter(taken.all().map(|other| {
        // Gaps wrap round, or the faces of the box would always be the least crowded.
        let gaps = (0..place.len()).map(|d| ((place[d] - other[d]) / space.widths[d]).abs() % 1.0);
        gaps.map(|gap| -2.0 * (gap.min(1.0 - gap) + least_gap).ln()).sum::<f64>()
    }));
    let most = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    most + logs.iter().map(|log| (log - most).exp()).sum::<f64>().ln()
}
