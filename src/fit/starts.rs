//! Where local searches begin.

use super::periods::Periods;
use super::space::{Axis, Space};
use crate::params::Role;
use nalgebra::DVector;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use std::collections::HashMap;

/// How far below its likely range, in logs, a variance still has a gradient: about a thousandth.
const FAINTEST: f64 = 7.0;
/// How far outside its likely range any other coordinate still has one.
const MARGIN: f64 = 1.0;
/// The periodogram's peak that each start in turn takes, by rank. The strongest get the most starts, and
/// two in twelve take none, in case the period does not show.
const RANKS: [usize; 12] = [0, 1, 0, 2, 1, 3, 0, 4, usize::MAX, 2, 5, usize::MAX];
/// The powers of ten over which a term's share of the variance is drawn. Fainter terms have little gradient.
const SHARES: std::ops::Range<f64> = -2.0..0.0;

/// The middle of each likely range, or of the prior where there is one.
pub(super) fn central(space: &Space<'_>) -> DVector<f64> {
    let point = space.point(|axis| prior_centre(space, axis).unwrap_or(axis.centre()));
    balanced(
        space,
        &point,
        |axis| prior_centre(space, axis).is_none(),
        space.targets.has_free_mean,
        &mut even_share,
    )
}

/// The reading in which the function is smooth, and much is noise.
pub(super) fn smooth(space: &Space<'_>) -> DVector<f64> {
    let mut point = central(space);
    for (z, axis) in point.iter_mut().zip(&space.axes) {
        if axis.role == Role::Noise
            || (axis.fine.is_some() && space.param(axis).kind.x_power >= 0.0)
        {
            *z = axis.likely.1;
        }
    }
    point
}

/// The reading in which the function has fine detail, and next to nothing is noise.
pub(super) fn rough(space: &Space<'_>) -> DVector<f64> {
    let mut point = central(space);
    for (z, axis) in point.iter_mut().zip(&space.axes) {
        let own = if axis.role == Role::Noise { Some(axis.likely.0 - 4.0) } else { axis.fine };
        *z = axis.clamp(own.unwrap_or(*z));
    }
    point
}

/// The values as written. Those never set, and zeros that have no logarithm, come from the data.
pub(super) fn written(space: &Space<'_>) -> DVector<f64> {
    let own = |axis: &Axis| {
        let named = space.param(axis);
        let is_possible =
            named.prior().is_none_or(|prior| prior.log_density(named.value()).is_finite());
        axis.coordinate(named.value()).filter(|_| named.param.is_written && is_possible)
    };
    let point =
        space.point(|axis| own(axis).or(prior_centre(space, axis)).unwrap_or(axis.centre()));
    balanced(
        space,
        &point,
        |axis| own(axis).is_none(),
        space.targets.has_free_mean,
        &mut even_share,
    )
}

/// `best` with what has run off to nothing or to infinity brought back to where it has a slope.
pub(super) fn revived(space: &Space<'_>, best: &DVector<f64>) -> DVector<f64> {
    let mut z = best.iter();
    space.point(|axis| {
        let z = z.next().copied().unwrap_or_default();
        match axis.role {
            Role::Mean | Role::Period | Role::Angle => z,
            _ if axis.is_amplitude || axis.role == Role::Noise => {
                axis.clamp(z.max(axis.likely.0 - FAINTEST))
            }
            _ => axis.clamp(z.clamp(axis.likely.0 - MARGIN, axis.likely.1 + MARGIN)),
        }
    })
}

/// The same, with no length scale further than this `fraction` through its likely range.
pub(super) fn shortened(space: &Space<'_>, best: &DVector<f64>, fraction: f64) -> DVector<f64> {
    let mut point = revived(space, best);
    for (z, axis) in point.iter_mut().zip(&space.axes) {
        if axis.role == Role::Scale && !axis.is_amplitude {
            *z = axis.clamp(z.min(axis.likely_at(fraction)));
        }
    }
    point
}

fn prior_centre(space: &Space<'_>, axis: &Axis) -> Option<f64> {
    let centre = space.param(axis).prior()?.centre();
    axis.coordinate(centre).map(|z| axis.clamp(z))
}

fn even_share(terms: usize) -> f64 {
    (terms as f64).recip()
}

/// `point` with its `chosen` amplitudes set so that the kernel accounts for the targets.
fn balanced(
    space: &Space<'_>,
    point: &DVector<f64>,
    chosen: impl Fn(&Axis) -> bool,
    is_centred: bool,
    share: &mut dyn FnMut(usize) -> f64,
) -> DVector<f64> {
    let mut values = space.values(point);
    space.balance(&mut values, &chosen, is_centred, share);
    let mut point = point.clone();
    for (z, axis) in
        point.iter_mut().zip(&space.axes).filter(|(_, axis)| axis.is_amplitude && chosen(axis))
    {
        *z = axis.coordinate(values[axis.param]).map_or(*z, |z| axis.clamp(z));
    }
    point
}

/// Draws starts from the data, the same ones on every run.
pub(super) struct Sampler<'a> {
    pub space: &'a Space<'a>,
    pub periods: Periods<'a>,
    pub rng: Xoshiro256PlusPlus,
}

impl<'a> Sampler<'a> {
    pub fn new(space: &'a Space<'a>) -> Self {
        Self {
            space,
            periods: Periods::new(space, &space.signal),
            rng: Xoshiro256PlusPlus::seed_from_u64(0),
        }
    }

    /// `count` starts: the central one, then a Latin hypercube over the likely ranges.
    pub fn spread(&mut self, count: usize) -> Vec<DVector<f64>> {
        let space = self.space;
        let mut points = vec![central(space); count];
        let mut by_leaf = HashMap::new();
        let mut periods_by_columns = HashMap::new();
        for (i, axis) in space
            .axes
            .iter()
            .enumerate()
            .filter(|(_, axis)| !axis.is_amplitude && axis.role != Role::Mean)
        {
            let own = self.strata(count - 1);
            let common = by_leaf.entry(axis.leaf).or_insert_with(|| self.strata(count - 1));
            let (peaks, prior) = (self.periods.peaks(axis), prior_centre(space, axis));
            for (k, point) in points.iter_mut().enumerate().skip(1) {
                // Were each column's length drawn alone, the shortest would always dominate.
                let is_one_of_many = axis.dimensions > 1 && axis.role == Role::Scale;
                let fraction =
                    if is_one_of_many { 0.5 * (own[k - 1] + common[k - 1]) } else { own[k - 1] };
                point[i] = prior.filter(|_| k % 2 == 1).unwrap_or(axis.likely_at(fraction));
            }
            // Each further period on the same columns begins one peak later.
            let periods = periods_by_columns.entry(space.varying_columns(axis)).or_insert(0);
            for (k, point) in
                points.iter_mut().enumerate().filter(|&(k, _)| prior.is_none() || k % 2 == 0)
            {
                let rank = RANKS[(k + *periods * (1 + k / RANKS.len())) % RANKS.len()];
                point[i] = peaks.get(rank).copied().unwrap_or(point[i]);
            }
            *periods += usize::from(!peaks.is_empty());
        }
        for (k, point) in points.iter_mut().enumerate().skip(1) {
            let mut share = |terms: usize| {
                if terms == 1 { 1.0 } else { 10f64.powf(self.rng.random_range(SHARES)) }
            };
            *point = balanced(
                space,
                point,
                |_| true,
                space.targets.has_free_mean || k % 2 == 1,
                &mut share,
            );
        }
        points
    }

    /// One number from each of `count` equal parts of 0 to 1, shuffled.
    fn strata(&mut self, count: usize) -> Vec<f64> {
        let mut strata: Vec<f64> =
            (0..count).map(|part| (part as f64 + 0.5) / count as f64).collect();
        strata.shuffle(&mut self.rng);
        strata
    }
}
