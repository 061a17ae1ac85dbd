//! The global search: which starts to race, on how many rows, and when to stop.

use super::race::{Race, ranked};
use super::space::Space;
use super::starts::{self, Sampler};
use super::white::{self, AsNoise};
use super::{Model, likeness, subset};
use crate::Result;
use crate::numeric::{Evaluation, Search};
use crate::params::Role;
use nalgebra::DVector;

/// The rows of the first subset. Each later one has three times as many.
const FIRST_SUBSET: usize = 300;
/// If rows are worth little it has more: twice as many, or as many as these operations pay for.
const FIRST_COST: f64 = 2e9;
/// The optima that go on from one subset to the next.
const PROMOTED: usize = 3;
/// The starts in one round of moves, however many terms the kernel has.
const MOST_MOVES: usize = 48;
/// The budget, in evaluations on all the rows: this many rows' worth, within these limits. Few rows have more
/// optima, and can afford to look for them.
const BUDGET: (f64, [f64; 2]) = (2e5, [60.0, 2000.0]);
/// Likewise the starts on the first subset.
const STARTS: (usize, [usize; 2]) = (6000, [16, 48]);
/// But each parameter that shapes the kernel has only so many distinct basins.
const STARTS_PER_SHAPE: usize = 8;
/// Under a limit on evaluations, each start is to have this many.
const STEPS_PER_START: usize = 20;
/// Under a limit on starts, the last few are kept for all the rows.
const LEAST_SPARE_STARTS: usize = 8;
/// A smaller gain, in nats, is the same optimum found again.
const LEAST_GAIN: f64 = 0.1;
/// A shorter alias of a period must be better by this much to be believed.
const ALIAS_MARGIN: f64 = 10.0;

/// The searches on all the rows that lasted, best first. If the race was cut short, the best point
/// may be none of theirs, and then it comes with them.
pub(super) fn search<'a>(
    model: &impl Model,
    space: &'a Space<'a>,
    race: &mut Race<'_, '_>,
) -> Result<(Vec<Search>, Option<DVector<f64>>)> {
    let n = space.rows();
    let budget = model.effort().flops * (BUDGET.0 / n as f64).clamp(BUDGET.1[0], BUDGET.1[1]);
    race.expect(budget);
    let mut global = Global { model, space, sampler: Sampler::new(space), race, budget };
    let written = starts::written(space);
    let Raced { mut searches, leader, is_unanimous } = global.race_from_the_data(&written)?;
    if !(is_unanimous && global.leaves_nothing(&searches[0], &written)?) {
        // The written values never displace a start from the data, so they can only improve the result.
        let from_written = global.race.climb(model, written.clone(), &searches)?;
        searches = global.explore(searches)?;
        let from_data = searches.first().map_or(f64::NEG_INFINITY, Search::value);
        searches = ranked(searches, from_written);
        if searches.first().is_some_and(|best| best.value() > from_data + LEAST_GAIN) {
            searches = global.explore(searches)?;
        }
    }
    let searches = global.prefer_long_periods(searches)?;
    let searches = global.prefer_noise(searches)?;

    let mut unranked = searches.is_empty().then(|| leader.clone());
    if global.race.interruption().is_some() {
        let mut best = searches.first().map_or(f64::NEG_INFINITY, Search::value);
        for point in [leader, written] {
            let evaluation = space.evaluate(model, &point, f64::INFINITY, &[])?;
            if let Some(evaluation) = evaluation.filter(|evaluation| evaluation.value > best) {
                (best, unranked) = (evaluation.value, Some(point + evaluation.shift));
            }
        }
    }
    Ok((searches, unranked))
}

struct Global<'a, 'r, 's, 'o, M> {
    model: &'r M,
    space: &'a Space<'a>,
    sampler: Sampler<'a>,
    race: &'r mut Race<'s, 'o>,
    /// The operations after which no new round of starts begins.
    budget: f64,
}

struct Raced {
    searches: Vec<Search>,
    /// The best point of the last subset, or else the first start.
    leader: DVector<f64>,
    /// Whether a [test](Global::test_on_part) on that subset left one optimum. Moves on all the rows would then cost
    /// many times as much, to no purpose.
    is_unanimous: bool,
}

impl<M: Model> Global<'_, '_, '_, '_, M> {
    /// Races starts drawn from the data, through ever larger subsets to all the rows.
    fn race_from_the_data(&mut self, written: &DVector<f64>) -> Result<Raced> {
        let (space, race, n) = (self.space, &*self.race, self.space.rows());
        let affordable =
            (FIRST_COST / self.model.effort().flops * n as f64).max(2.0 * FIRST_SUBSET as f64);
        let first = (FIRST_SUBSET as f64 / space.row_worth).min(affordable) as usize;
        let sizes = std::iter::successors(Some(first), |size| Some(3 * size));
        let sizes: Vec<usize> = sizes.take_while(|size| size * 3 / 2 <= n).chain([n]).collect();
        let shapes = space.axes.iter().filter(|axis| !axis.is_amplitude).count();
        let wanted =
            (STARTS.0 / sizes[0]).clamp(STARTS.1[0], STARTS.1[1]).min(STARTS_PER_SHAPE * shapes);
        let count = wanted
            .min(race.starts_left() - 1)
            .min(race.evaluations_left() / STEPS_PER_START)
            .max(1);

        let mut points = self.sampler.spread(count);
        let (mut leader, mut searches) = (points[0].clone(), Vec::new());
        let mut has_one = false;
        for (level, &size) in sizes.iter().enumerate() {
            if let Some(best) = searches.first().map(Search::point) {
                leader.clone_from(best);
                points = searches
                    .iter()
                    .take(PROMOTED)
                    .map(|search| starts::revived(space, search.point()))
                    .collect();
                // Rows that are worth little may have shown the last subset nothing.
                points.extend((space.row_worth < 1.0).then(|| starts::central(space)));
            }
            let part = (size < n).then(|| self.model.subset(&subset::choose(space, size)));
            let part = part.map(|part| space.sketch(&part).unwrap_or(part));
            let model = part.as_ref().unwrap_or(self.model);
            let (entered, finalists) = match level {
                0 => (self.race.enter(model, points.clone())?, 4),
                _ => (self.race.resume(model, points.clone())?, 2),
            };
            searches = self.race.run(model, Vec::new(), entered, finalists)?;
            if level + 2 == sizes.len() {
                (searches, has_one) = self.test_on_part(model, searches, written)?;
            }
        }
        let is_unanimous = has_one && !searches.is_empty();
        Ok(Raced { searches, leader, is_unanimous })
    }

    /// Races the `written` values and a round of moves on a `part` of the rows, if the model is a plain one that
    /// suits those. Says whether they all ended in one optimum.
    fn test_on_part(
        &mut self,
        part: &M,
        searches: Vec<Search>,
        written: &DVector<f64>,
    ) -> Result<(Vec<Search>, bool)> {
        let has_starts = self.race.starts_left() >= LEAST_SPARE_STARTS;
        let Some(best) = searches.first().filter(|_| self.space.is_plain() && has_starts) else {
            return Ok((searches, false));
        };
        if !self.has_white_residuals(part, best)? {
            return Ok((searches, false));
        }
        let mut points = self.sampler.neighbours(best.point(), 4);
        points.extend(self.sampler.sharpened(best.point()));
        points.push(written.clone());
        let entered = self.race.enter(part, points)?;
        let searches = self.race.run(part, searches, entered, 2)?;
        let has_one = searches.len() == 1;
        Ok((searches, has_one))
    }

    /// Whether on all the rows the `best` search is higher than the `written` values, and has taken no detail for noise.
    fn leaves_nothing(&mut self, best: &Search, written: &DVector<f64>) -> Result<bool> {
        let at_written =
            self.race.evaluate(self.model, &[(written.clone(), f64::INFINITY, &[])])?;
        let is_higher =
            |own: &Option<Evaluation>| own.as_ref().is_none_or(|own| own.value < best.value());
        Ok(at_written.first().is_some_and(is_higher)
            && self.has_white_residuals(self.model, best)?)
    }

    /// Whether a `model` has residuals at its `best`, and neighbours do not share them.
    fn has_white_residuals(&self, model: &M, best: &Search) -> Result<bool> {
        let residuals = model.residuals(&self.space.values(best.point()), best.warm())?;
        Ok(residuals.is_some_and(|own| !likeness::of_weights(&model.hints().x, &own).are_like()))
    }

    /// Races moves away from the best optimum, until a few rounds in a row find no better.
    fn explore(&mut self, mut searches: Vec<Search>) -> Result<Vec<Search>> {
        let mut idle = 0;
        while let Some(best) = searches.first().cloned() {
            let race = &mut *self.race;
            // Small problems can afford more rounds, and a second optimum suggests a third.
            let patience = if self.space.rows() <= 500 { 4 } else { searches.len().min(2) };
            if idle >= patience
                || race.spent() > self.budget
                || race.starts_left() == 0
                || race.interruption().is_some()
            {
                break;
            }
            let mut points = self.sampler.neighbours(best.point(), 4);
            if idle == 0 {
                let space = self.space;
                let has = |role: Role| space.axes.iter().any(|axis| axis.role == role);
                let has_places = has(Role::Period) || has(Role::Location);
                let residuals = match has_places || space.x.ncols() > 1 {
                    true => self.model.residuals(&space.values(best.point()), best.warm())?,
                    false => None,
                };
                if has_places {
                    let residuals = residuals.as_ref().unwrap_or(&space.signal);
                    points.extend(self.sampler.other_periods(best.point(), residuals));
                    points.extend(self.sampler.other_locations(best.point(), residuals));
                }
                points.extend(self.sampler.sharpened(best.point()));
                points.extend(
                    residuals
                        .iter()
                        .flat_map(|own| self.sampler.sharpened_along(best.point(), own)),
                );
            }
            points.truncate(MOST_MOVES);
            let entered = race.enter(self.model, points)?;
            searches = race.run(self.model, searches, entered, 2)?;
            idle = if searches[0].value() > best.value() + LEAST_GAIN.max(best.resolution()) {
                0
            } else {
                idle + 1
            };
        }
        Ok(searches)
    }

    /// Replaces a winner whose period has a longer alias that fits about as well.
    fn prefer_long_periods(&mut self, searches: Vec<Search>) -> Result<Vec<Search>> {
        let Some(best) = searches.first() else { return Ok(searches) };
        let longest = self.sampler.periods.without_aliases(best.point());
        let to_match = best.value() - ALIAS_MARGIN;
        if longest == *best.point() {
            return Ok(searches);
        }
        let entered = self.race.resume(self.model, vec![longest])?;
        let found = self.race.run(self.model, Vec::new(), entered, 1)?;
        Ok(preferring(found, to_match, searches))
    }

    /// Replaces a winner that has a white term, if noise in its place fits about as well.
    fn prefer_noise(&mut self, mut searches: Vec<Search>) -> Result<Vec<Search>> {
        for leaf in white::candidates(self.space) {
            let Some(best) = searches.first() else { break };
            let Some(AsNoise { start, lower, margin }) =
                white::as_noise(self.space, best.point(), leaf)
            else {
                continue;
            };
            let entered = self.race.resume_above(self.model, vec![start], Some(&lower))?;
            let found = self.race.run(self.model, Vec::new(), entered, 1)?;
            searches = preferring(found, best.value() - margin, searches);
        }
        Ok(searches)
    }
}

/// Ranks what was `found` among the `searches`, and first of all if it passes the value `to_match`.
fn preferring(found: Vec<Search>, to_match: f64, mut searches: Vec<Search>) -> Vec<Search> {
    if let Some(found) = found.first().filter(|found| found.value() > to_match) {
        searches.retain(|search| search.value() < found.value());
    }
    ranked(found, searches)
}
