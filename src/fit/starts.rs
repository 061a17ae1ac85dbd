//! Where local searches begin.

use super::periodogram::Spectrum;
use super::space::{Axis, Space};
use crate::params::Role;
use nalgebra::DVector;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

/// The middle of each likely range, or of the prior where there is one.
pub(super) fn central(space: &Space<'_>) -> DVector<f64> {
    let point = space.point(|axis| prior_centre(space, axis).unwrap_or(axis.centre()));
    balanced(space, &point, |axis| prior_centre(space, axis).is_none(), &mut even_share)
}

/// The values as written. Those never set, and zeros that have no logarithm, come from the data.
pub(super) fn written(space: &Space<'_>) -> DVector<f64> {
    let own = |axis: &Axis| {
        let named = &space.table.params()[axis.param];
        let is_possible =
            named.prior().is_none_or(|prior| prior.log_density(named.value()).is_finite());
        axis.coordinate(named.value()).filter(|_| named.param.is_written && is_possible)
    };
    let point =
        space.point(|axis| own(axis).or(prior_centre(space, axis)).unwrap_or(axis.centre()));
    balanced(space, &point, |axis| own(axis).is_none(), &mut even_share)
}

fn prior_centre(space: &Space<'_>, axis: &Axis) -> Option<f64> {
    let centre = space.table.params()[axis.param].prior()?.centre();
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
    share: &mut dyn FnMut(usize) -> f64,
) -> DVector<f64> {
    let mut values = space.values(point);
    space.balance(&mut values, &chosen, share);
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
    space: &'a Space<'a>,
    /// The spectrum of each column that a period measures.
    spectra: Vec<Option<Spectrum>>,
    rng: Xoshiro256PlusPlus,
}

impl<'a> Sampler<'a> {
    pub fn new(space: &'a Space<'a>) -> Self {
        let mut sampler =
            Self { space, spectra: Vec::new(), rng: Xoshiro256PlusPlus::seed_from_u64(0) };
        sampler.spectra.resize_with(space.extents.len(), || None);
        let y = space.data.y.map(|y| (y - space.targets.average) / space.targets.spread);
        for axis in space.axes.iter().filter(|axis| axis.role == Role::Period) {
            for column in sampler.columns(axis) {
                let (x, spacing) =
                    (space.data.points().column(column), space.extents[column].spacing);
                sampler.spectra[column]
                    .get_or_insert_with(|| Spectrum::new(x, y.as_slice(), spacing));
            }
        }
        sampler
    }

    fn columns(&self, axis: &Axis) -> Vec<usize> {
        let mut columns = self.space.columns(&self.space.table.params()[axis.param].kind);
        columns.retain(|&column| self.space.extents[column].span > 0.0);
        columns
    }

    /// The coordinates of the periodogram's peaks that the axis can reach, likeliest first.
    fn peaks(&self, axis: &Axis) -> Vec<f64> {
        if axis.role != Role::Period {
            return Vec::new();
        }
        let spectra =
            self.columns(axis).into_iter().filter_map(|column| self.spectra[column].as_ref());
        let mut peaks: Vec<_> =
            spectra.flat_map(|spectrum| spectrum.peaks.iter().enumerate()).collect();
        peaks.sort_by(|(rank, a), (other_rank, b)| rank.cmp(other_rank).then(b.1.total_cmp(&a.1)));
        peaks
            .iter()
            .filter_map(|(_, (period, _))| axis.coordinate(*period))
            .filter(|&z| axis.clamp(z) == z)
            .collect()
    }

    /// `count` starts: the central one, then a Latin hypercube over the likely ranges.
    pub fn spread(&mut self, count: usize) -> Vec<DVector<f64>> {
        let space = self.space;
        let mut points = vec![central(space); count];
        let mut by_leaf = std::collections::HashMap::new();
        let mut periods = 0;
        for (i, axis) in space
            .axes
            .iter()
            .enumerate()
            .filter(|(_, axis)| !axis.is_amplitude && axis.role != Role::Mean)
        {
            let own = self.strata(count - 1);
            let common = by_leaf.entry(axis.leaf).or_insert_with(|| self.strata(count - 1));
            let (peaks, prior) = (self.peaks(axis), prior_centre(space, axis));
            for (k, point) in points.iter_mut().enumerate().skip(1) {
                // Were each column's length drawn alone, the shortest would always dominate.
                let is_one_of_many = axis.dimensions > 1 && axis.role == Role::Scale;
                let fraction =
                    if is_one_of_many { 0.5 * (own[k - 1] + common[k - 1]) } else { own[k - 1] };
                point[i] = prior.filter(|_| k % 2 == 1).unwrap_or(axis.likely_at(fraction));
            }
            // The strongest peaks get the most starts. Each further period begins one peak later.
            const RANKS: [usize; 12] = [0, 1, 0, 2, 1, 3, 0, 4, usize::MAX, 2, 5, usize::MAX];
            for (k, point) in
                points.iter_mut().enumerate().filter(|&(k, _)| prior.is_none() || k % 2 == 0)
            {
                let rank = RANKS[(k + periods * (1 + k / RANKS.len())) % RANKS.len()];
                point[i] = peaks.get(rank).copied().unwrap_or(point[i]);
            }
            periods += usize::from(!peaks.is_empty());
        }
        for point in &mut points[1..] {
            let mut share = |terms: usize| {
                if terms == 1 { 1.0 } else { 10f64.powf(self.rng.random_range(-2.0..0.0)) }
            };
            *point = balanced(space, point, |_| true, &mut share);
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

    /// `point` with each period replaced by its longest alias that the bounds allow.
    pub fn without_aliases(&self, point: &DVector<f64>) -> DVector<f64> {
        let mut point = point.clone();
        for (z, axis) in
            point.iter_mut().zip(&self.space.axes).filter(|(_, axis)| axis.role == Role::Period)
        {
            let spectra =
                self.columns(axis).into_iter().filter_map(|column| self.spectra[column].as_ref());
            let alias = spectra
                .map(|spectrum| spectrum.longest_alias(axis.value(*z)))
                .fold(f64::INFINITY, f64::min);
            if alias > axis.value(*z) {
                *z = axis
                    .coordinate(alias)
                    .filter(|&alias| axis.clamp(alias) == alias)
                    .unwrap_or(*z);
            }
        }
        point
    }

    /// Starts with each period at a simple multiple or fraction of its value in `best`. The
    /// strongest peak may be a harmonic, and twice the true period fits nearly as well as it does.
    pub fn harmonics(&self, best: &DVector<f64>) -> Vec<DVector<f64>> {
        let periods =
            self.space.axes.iter().enumerate().filter(|(_, axis)| axis.role == Role::Period);
        let moved = |(i, axis): (usize, &Axis), ratio: f64| {
            let mut point = self.revived(best);
            point[i] = best[i] + ratio.ln();
            (axis.clamp(point[i]) == point[i]).then(|| self.without_aliases(&point))
        };
        periods
            .flat_map(|period| {
                [0.5, 2.0, 1.0 / 3.0, 3.0].into_iter().filter_map(move |ratio| moved(period, ratio))
            })
            .collect()
    }

    /// `best` with what has run off to nothing or to infinity brought back to where it has a slope.
    pub fn revived(&self, best: &DVector<f64>) -> DVector<f64> {
        let mut z = best.iter();
        self.space.point(|axis| {
            let z = z.next().copied().unwrap_or_default();
            match axis.role {
                Role::Mean | Role::Period => z,
                _ if axis.is_amplitude || axis.role == Role::Noise => {
                    axis.clamp(z.max(axis.likely.0 - 7.0))
                }
                _ => axis.clamp(z.clamp(axis.likely.0 - 1.0, axis.likely.1 + 1.0)),
            }
        })
    }

    /// Starts that keep most of `best` and draw the rest afresh.
    pub fn neighbours(&mut self, best: &DVector<f64>, count: usize) -> Vec<DVector<f64>> {
        let shapes: Vec<usize> = (0..best.len())
            .filter(|&i| !self.space.axes[i].is_amplitude && self.space.axes[i].role != Role::Mean)
            .collect();
        let mut fresh = self.spread(count + 1);
        let revived = self.revived(best);
        for point in &mut fresh[1..] {
            let mut redrawn = shapes.clone();
            redrawn.shuffle(&mut self.rng);
            redrawn.truncate(self.rng.random_range(1..=shapes.len().div_ceil(3).max(1)));
            let mut moved = revived.clone();
            redrawn.iter().for_each(|&i| moved[i] = point[i]);
            *point = moved;
        }
        fresh.split_off(1)
    }
}
