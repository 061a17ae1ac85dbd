//! Likely values for the periods of a model, from the spectra of a series.

mod fourier;
mod plane;
mod spectrum;

use super::space::{Axis, Space};
use crate::numeric::Points;
use crate::params::Role;
use nalgebra::DVector;
pub(crate) use spectrum::Periodogram;

/// The peaks that are tried for each period.
const PEAKS: usize = 6;
/// The pairs of columns that are searched together.
const PAIRS: usize = 6;

pub(super) struct Periods<'a> {
    space: &'a Space<'a>,
    /// The spectrum of each column that a period measures.
    spectra: Vec<Option<Periodogram>>,
}

impl<'a> Periods<'a> {
    /// `series` has a value for each row, such as its target or its residual.
    pub fn new(space: &'a Space<'a>, series: &DVector<f64>) -> Self {
        let series = series.add_scalar(-series.mean());
        let series = &series / series.amax().max(f64::MIN_POSITIVE);
        let (x, y) = (Points::of(&space.points), series.as_slice());
        let mut columns: Vec<usize> =
            space.periods().flat_map(|(_, axis)| space.varying_columns(axis)).collect();
        columns.sort_unstable();
        columns.dedup();

        let spectrum =
            |column: usize| Periodogram::new(x.column(column), y, space.extents[column].spacing);
        let spectra =
            (0..x.columns()).map(|column| columns.contains(&column).then(|| spectrum(column)));
        let mut spectra: Vec<Option<Periodogram>> = spectra.collect();
        let pairs = columns
            .iter()
            .enumerate()
            .flat_map(|(i, &b)| columns[..i].iter().map(move |&a| [a, b]));
        for pair in pairs.take(PAIRS) {
            let (periods, power) = plane::strongest_wave(
                pair.map(|column| (x.column(column), space.extents[column])),
                y,
            );
            for (column, period) in pair.into_iter().zip(periods) {
                spectra[column].iter_mut().for_each(|spectrum| spectrum.offer(period, power));
            }
        }
        Self { space, spectra }
    }

    fn spectra(&self, axis: &Axis) -> impl Iterator<Item = &Periodogram> {
        let columns =
            if axis.role == Role::Period { self.space.varying_columns(axis) } else { Vec::new() };
        columns.into_iter().filter_map(|column| self.spectra[column].as_ref())
    }

    /// The coordinates of the peaks that the axis can reach, likeliest first.
    pub fn peaks(&self, axis: &Axis) -> Vec<f64> {
        let mut peaks: Vec<_> =
            self.spectra(axis).flat_map(|spectrum| spectrum.peaks.iter().enumerate()).collect();
        peaks.sort_by(|(rank, a), (other_rank, b)| rank.cmp(other_rank).then(b.1.total_cmp(&a.1)));
        peaks.iter().filter_map(|(_, (period, _))| axis.reachable(*period)).take(PEAKS).collect()
    }

    /// The periods that are easily taken for this one. The strongest peak may be a harmonic or an
    /// alias, and twice the true period fits nearly as well as it does.
    pub fn relatives(&self, axis: &Axis, z: f64) -> Vec<f64> {
        let period = axis.value(z);
        let multiples = [0.5, 2.0, 1.0 / 3.0, 3.0].map(|ratio| ratio * period);
        let aliases = self.spectra(axis).flat_map(|spectrum| spectrum.shorter_aliases(period));
        multiples.into_iter().chain(aliases).filter_map(|period| axis.reachable(period)).collect()
    }

    /// `point` with each period replaced by its longest alias, where the bounds allow that and no
    /// prior says which is meant.
    pub fn without_aliases(&self, point: &DVector<f64>) -> DVector<f64> {
        let mut point = point.clone();
        for (i, axis) in
            self.space.periods().filter(|(_, axis)| self.space.param(axis).prior().is_none())
        {
            let period = axis.value(point[i]);
            let aliases = self.spectra(axis).map(|spectrum| spectrum.longest_alias(period));
            let alias = aliases.fold(f64::INFINITY, f64::min);
            point[i] = axis.reachable(alias).filter(|_| alias > period).unwrap_or(point[i]);
        }
        point
    }
}
