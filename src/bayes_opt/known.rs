//! Constraints that are known as functions of the point, and places that meet them.

use super::space::UnitCube;
use crate::{Error, Result};
use nalgebra::DVector;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;

/// The draws that may be rejected for each one that is wanted.
const REJECTIONS: usize = 16;
/// The places from which Newton's method looks for a region that draws miss, and its steps from each.
const REPAIRS: (usize, usize) = (64, 50);
const SHRINKAGES: usize = 64;

impl UnitCube {
    /// Whether a point meets every known constraint. NaN does not.
    pub fn admits(&self, point: &[f64]) -> bool {
        self.known.iter().all(|excess| excess.0(point) <= 0.0)
    }

    pub fn admits_place(&self, place: &DVector<f64>) -> bool {
        self.known.is_empty() || self.admits(&self.point(place.as_slice()))
    }

    /// Σ ln(−excess) and its gradient, if the place is inside.
    pub fn barrier(&self, place: &DVector<f64>) -> Option<(f64, DVector<f64>)> {
        let mut barrier = (0.0, DVector::zeros(place.len()));
        for index in 0..self.known.len() {
            let (excess, gradient) = self.linearised(index, place, false);
            match excess {
                ..0.0 => {
                    barrier = (barrier.0 + (-excess).ln().min(1e3), barrier.1 + gradient / excess)
                }
                // A flag, or an excess that is clamped, is 0 all over the inside.
                0.0 => {}
                _ => return None,
            }
        }
        Some(barrier)
    }

    /// One constraint's excess, and its gradient by differences, perhaps across `whole` numbers too.
    fn linearised(&self, index: usize, place: &DVector<f64>, whole: bool) -> (f64, DVector<f64>) {
        let mut point = self.point(place.as_slice());
        let (excess, function) = (self.known[index].0(&point), &self.known[index].0);
        let gradient = DVector::from_fn(place.len(), |d, _| {
            let (side, value) = (self.dimensions[d], point[d]);
            let step = if side.is_discrete() { 0.0 } else { 1e-7 * self.widths[d] };
            let near = [step, -step].map(|step| side.value(place[d] + step)).into_iter();
            let hops = side.hops(value).filter(|_| whole && side.categories().is_none());
            let Some(other) = near.chain(hops).find(|&other| other != value) else { return 0.0 };
            point[d] = other;
            let slope = (function(&point) - excess) / (side.place(other) - side.place(value));
            point[d] = value;
            if slope.is_finite() { slope } else { 0.0 }
        });
        (excess, gradient)
    }

    /// A place that meets them, found by stepping a little past each that is violated, in turn.
    fn repaired(&self, mut place: DVector<f64>) -> Option<DVector<f64>> {
        for _ in 0..REPAIRS.1 {
            let point = self.point(place.as_slice());
            let is_met = |&index: &usize| self.known[index].0(&point) <= 0.0;
            let Some(index) = (0..self.known.len()).find(|index| !is_met(index)) else {
                return Some(self.place(&point));
            };
            let (excess, gradient) = self.linearised(index, &place, true);
            let gradient = gradient.component_mul(&self.widths);
            let step =
                gradient.component_mul(&self.widths) * (1.01 * excess / gradient.norm_squared());
            if !step.iter().all(|entry| entry.is_finite()) {
                return None;
            }
            place = (place - step).map_with_location(|d, _, at| {
                let (lower, upper) = self.dimensions[d].cell();
                at.clamp(lower, upper)
            });
        }
        None
    }

    /// `count` places of a box that meet them, about uniformly. `anchors` may be of help in a small region.
    pub fn draws<'a>(
        &self,
        count: usize,
        anchors: impl Iterator<Item = &'a DVector<f64>>,
        rng: &mut Xoshiro256PlusPlus,
    ) -> Result<Vec<DVector<f64>>> {
        let draws = (0..REJECTIONS * count).map(|_| self.draw(rng));
        let mut places = Vec::from_iter(draws.filter(|own| self.admits_place(own)).take(count));
        if places.len() == count {
            return Ok(places);
        }
        let mut chains = places.clone();
        chains.extend(anchors.filter(|own| self.admits_place(own)).cloned());
        if chains.len() < REPAIRS.0 {
            chains.extend((0..REPAIRS.0).filter_map(|_| self.repaired(self.draw(rng))));
        }
        while places.len() < count {
            let from = chains.choose(rng).ok_or_else(none_admitted)?;
            let next = self.slice_step(from, rng);
            chains.push(next.clone());
            places.push(next);
        }
        Ok(places)
    }

    /// Neal's slice sampler: draws from a box that shrinks towards `from` until one is admitted.
    fn slice_step(&self, from: &DVector<f64>, rng: &mut Xoshiro256PlusPlus) -> DVector<f64> {
        let mut cells = Vec::from_iter(self.dimensions.iter().map(|side| side.cell()));
        for _ in 0..SHRINKAGES {
            let trial = Self::draw_within(&cells, rng);
            if self.admits(&self.point(&trial)) {
                return self.snapped(&trial);
            }
            for (d, (lower, upper)) in cells.iter_mut().enumerate() {
                *if trial[d] < from[d] { lower } else { upper } = trial[d];
            }
        }
        from.clone()
    }
}

pub(super) fn none_admitted() -> Error {
    let reason = "no point was found at which all are at most 0; check their signs, and write an equality by leaving a dimension out";
    Error::argument("known constraints", reason)
}
