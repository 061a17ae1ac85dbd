//! How much each wave explains, and so which harmonics a season is given.

use super::profile::amplitudes;
use super::structure::{Season, Structure};
use crate::gp::Posterior;
use crate::kernels::reduced_turns;
use crate::numeric::{cos_pi, sin_pi};
use nalgebra::DVector;

/// The harmonics that fit in the state-space solver beside the trend, and those allowed on rows that are too few to need it.
const BUDGET: usize = 20;
const DENSE_BUDGET: usize = 42;
const DENSE_ROWS: usize = 600;
pub(super) const HIGHEST_ORDER: u32 = 200;
/// The nats at which a harmonic is clearly there.
pub(super) const CLEAR: f64 = 7.0;

/// The cosine and the sine of a `period` about an `origin`, as the `base` model sees them.
fn whitened_waves(base: &Posterior, period: f64, origin: f64) -> [DVector<f64>; 2] {
    let times = base.data().points().column(0);
    [cos_pi, sin_pi].map(|wave| {
        let mut wave = DVector::from_fn(times.len(), |i, _| {
            wave(2.0 * reduced_turns(times[i] - origin, period))
        });
        base.solved().whiten(&mut wave);
        wave
    })
}

/// The nats that waves of these `periods` gain, each beside those before it, by generalised least squares under a `base`
/// model that has none.
pub(super) fn gains(base: &Posterior, periods: impl Iterator<Item = f64>) -> Vec<f64> {
    let (solved, times) = (base.solved(), base.data().points().column(0));
    let (mut left, mut units) = (solved.solution.whitened.clone(), Vec::<DVector<f64>>::new());
    let whole = left.norm_squared().max(f64::MIN_POSITIVE);
    let squares = Vec::from_iter(periods.map(|period| {
        let before = left.norm_squared();
        let waves = whitened_waves(base, period, times[0]);
        // At the Nyquist frequency one of the two vanishes.
        let least = 1e-3 * waves[0].norm().max(waves[1].norm());
        for mut wave in waves {
            units.iter().for_each(|unit| wave.axpy(-unit.dot(&wave), unit, 1.0));
            if let Some(unit) = wave.try_normalize(least) {
                left.axpy(-unit.dot(&left), &unit, 1.0);
                units.push(unit);
            }
        }
        before - left.norm_squared()
    }));
    let variance = left.norm_squared().max(1e-6 * whole)
        / times.len().saturating_sub(units.len() + 2).max(1) as f64;
    squares.into_iter().map(|square| 0.5 * square / variance).collect()
}

impl Structure {
    /// The harmonics of a `period` that the times can show.
    pub fn orders(&self, period: f64) -> impl Iterator<Item = u32> + use<> {
        1..=((0.5 * period / self.spacing + 0.1) as u32).clamp(1, HIGHEST_ORDER)
    }

    /// Gives each season those that no shorter season has. Returns whether so many `rows` can afford them.
    pub fn give_all_harmonics(&mut self, rows: usize) -> bool {
        self.seasons.sort_by(|a, b| a.period.total_cmp(&b.period));
        self.seasons.dedup_by_key(|own| own.period);
        let mut taken = Vec::<f64>::new();
        for index in 0..self.seasons.len() {
            let cycles = self.span / self.seasons[index].period;
            let is_new = |&order: &u32| {
                order == 1 || taken.iter().all(|own| (own - f64::from(order) * cycles).abs() > 0.1)
            };
            let orders = Vec::from_iter(self.orders(self.seasons[index].period).filter(is_new));
            taken.extend(orders.iter().map(|&order| f64::from(order) * cycles));
            self.seasons[index].harmonics = orders;
            self.seasons[index].profile.clear();
        }
        taken.len() <= budget(rows)
    }

    /// Keeps each season's fundamental, then the harmonics that are clearly there, and then the lowest. Any others that matter
    /// make up its profile.
    pub fn thin_harmonics(&mut self, base: &Posterior, rows: usize) {
        let own = |(index, season): (usize, &Season)| {
            Vec::from_iter(season.harmonics.iter().map(|&order| (order, index)))
        };
        let mut all = Vec::from_iter(self.seasons.iter().enumerate().flat_map(own));
        all.sort_unstable();
        all.truncate((base.data().len() / 4).max(BUDGET));
        let gains = gains(
            base,
            all.iter().map(|&(order, index)| self.seasons[index].period / f64::from(order)),
        );
        let rank = |&((order, _), gain): &((u32, usize), f64)| match order {
            1 => f64::INFINITY,
            _ if gain > CLEAR => gain,
            _ => -f64::from(order),
        };
        let mut ranked = Vec::from_iter(all.into_iter().zip(gains));
        ranked.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
        let worthy =
            ranked.iter().filter(|&&((order, _), gain)| order <= 12 || gain > CLEAR).count();
        let mut others = ranked.split_off(worthy.min(budget(rows)));
        ranked.sort_by_key(|&(wave, _)| wave);
        self.seasons.iter_mut().for_each(|season| season.harmonics.clear());
        ranked.iter().for_each(|&((order, index), _)| self.seasons[index].harmonics.push(order));

        // A period that is still to be learned would leave fixed waves out of phase.
        others.retain(|&((_, index), _)| !self.seasons[index].is_learned);
        others.sort_by_key(|&(wave, _)| wave);
        let period = |&((order, index), _): &((u32, usize), f64)| {
            self.seasons[index].period / f64::from(order)
        };
        let waves = ranked.iter().chain(&others).map(|own| whitened_waves(base, period(own), 0.0));
        let found = amplitudes(waves.collect(), ranked.len(), &base.solved().solution.whitened);
        for (((order, index), _), own) in others.into_iter().zip(found) {
            self.seasons[index].profile.extend(own.map(|own| (order, own)));
        }
    }
}

fn budget(rows: usize) -> usize {
    if rows < DENSE_ROWS { DENSE_BUDGET } else { BUDGET }
}
