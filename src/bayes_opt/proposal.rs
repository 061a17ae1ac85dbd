//! Maximises an acquisition: scores many places, and climbs from the best of them.

use super::climb::climb;
use super::history::Taken;
use super::space::UnitCube;
use super::surface::Surface;
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rand_distr::StandardNormal;
use std::borrow::Cow;

/// The places that are drawn from the whole box, and the climbs that start from them.
const WIDE: (usize, usize) = (1024, 6);
/// Likewise around the best results, where peaks are too narrow for those to find.
const CLOSE: (usize, usize) = (256, 3);

pub(super) struct Proposal<'a> {
    pub space: &'a UnitCube,
    pub surface: &'a Surface<'a>,
    pub taken: &'a Taken<'a>,
    pub may_repeat: bool,
}

/// A place and its score.
pub(super) type Scored = (DVector<f64>, f64);

impl Proposal<'_> {
    /// The best place, or `None` if none is allowed.
    pub fn choose(&self, rng: &mut Xoshiro256PlusPlus) -> Result<Option<DVector<f64>>> {
        let leaders = &self.surface.leaders;
        let pool = match &self.space.listed {
            Some(listed) => Cow::Borrowed(listed),
            None => {
                Cow::Owned(stacked(self.space.draws(WIDE.0, self.taken.all(), rng)?.into_iter()))
            }
        };
        let (ranked, scale) = self.ranked(&pool)?;
        if ranked.clone().next().is_none() {
            let reason = "its score is NaN or −∞ at every point examined; return a number wherever a point may be tried";
            return Err(Error::argument("acquisition", reason));
        }
        let mut favoured = ranked.clone().filter(|(place, _)| self.accepts(place));
        let choice = match self.space.listed {
            Some(_) => favoured.next(),
            None => {
                let around = leaders.iter().cycle().take(CLOSE.0);
                let close = stacked(around.map(|leader| self.nudged(leader, rng)));
                let close = self.ranked(&close)?.0.filter(|(place, _)| self.accepts(place));
                let starts = favoured.take(WIDE.1).chain(close.take(CLOSE.1));
                let peaks =
                    starts.map(|start| climb(self, start, scale)).collect::<Result<Vec<_>>>()?;
                peaks.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))
            }
        };
        let last_resort =
            || ranked.clone().find(|(place, _)| self.taken.allows(place, self.may_repeat));
        Ok(choice.or_else(last_resort).map(|(place, _)| place))
    }

    pub fn accepts(&self, place: &DVector<f64>) -> bool {
        self.taken.allows(place, self.may_repeat) && self.taken.favours(place)
    }

    /// The rows that have a score, best first, and the size of a large difference in score.
    pub fn ranked<'p>(
        &self,
        places: &'p DMatrix<f64>,
    ) -> Result<(impl Iterator<Item = Scored> + Clone + use<'p>, f64)> {
        let scores = self.surface.scores(places)?;
        let mut rows =
            Vec::from_iter((0..scores.len()).filter(|&row| scores[row] > f64::NEG_INFINITY));
        rows.sort_by(|&i, &j| scores[j].total_cmp(&scores[i]));
        let lead = rows.first().map_or(0.0, |&first| scores[first] - scores[rows[rows.len() / 16]]);
        let scale = if self.surface.is_logarithmic() || !lead.is_normal() { 1.0 } else { lead };
        Ok((rows.into_iter().map(move |row| (places.row(row).transpose(), scores[row])), scale))
    }

    /// A place from a ten-thousandth to a third of the box away, in some of its columns.
    fn nudged(&self, place: &DVector<f64>, rng: &mut Xoshiro256PlusPlus) -> DVector<f64> {
        let size = 10f64.powf(rng.random_range(-4.0..-0.5));
        let share = (8.0 / place.len() as f64).min(1.0);
        let moved = place.map_with_location(|d, _, at| {
            let step = size * self.space.widths[d] * rng.sample::<f64, _>(StandardNormal);
            if let Some(count) = self.space.categories(d) {
                return if rng.random_bool(share * size) {
                    rng.random_range(0..count) as f64
                } else {
                    at
                };
            }
            if rng.random_bool(share) { at + step } else { at }
        });
        self.space.snapped(moved.as_slice())
    }
}

/// A row for each place.
pub(super) fn stacked(places: impl Iterator<Item = DVector<f64>>) -> DMatrix<f64> {
    let places = Vec::from_iter(places);
    DMatrix::from_fn(places.len(), places.first().map_or(0, DVector::len), |row, d| places[row][d])
}
