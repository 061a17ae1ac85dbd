//! The search on rows so many that it looks for optima on a few, and follows those through ever more.
//!
//! At each stage the solver is suited to the values so far.

use super::race::{self, Race};
use super::space::Space;
use super::{FitOptions, FitReport, Model, Stop, starts, subset};
use crate::Result;
use crate::numeric::Search;
use crate::solver::Plan;
use nalgebra::DVector;

/// Each stage has so many times the rows of the last.
const GROWTH: usize = 8;
/// The pilot's optima that go on, and the evaluations that a stage is expected to take.
const PROMOTED: usize = 3;
const USUAL_STEPS: f64 = 5.0;
/// The most searches on all the rows, each with a solver suited to where the last ended.
const MOST_ROUNDS: usize = 3;

/// As [`global::search`](super::global::search), for a model whose `plan` has a pilot of this `size`. `pilot` is a whole search.
pub(super) fn search<M: Model>(
    model: &M,
    (plan, size): (&Plan, usize),
    space: &Space<'_>,
    race: &mut Race<'_, '_>,
    pilot: impl FnOnce(&M, &FitOptions<'_>) -> Result<(Vec<f64>, FitReport)>,
) -> Result<(Vec<Search>, Option<DVector<f64>>)> {
    let (n, options) = (space.rows(), race.options);
    let part = |size: usize| {
        let chosen = || if size < n { subset::choose(space, size) } else { (0..n).collect() };
        model.subset(&plan.subset(size).unwrap_or_else(chosen))
    };
    let (mut points, mut sizes, mut rivals) =
        (vec![starts::written(space)], Vec::new(), Vec::new());
    if options.is_local {
        points.extend(options.revives.then(|| starts::revived(space, &points[0])));
        race.follow(0, 1);
    } else {
        let few = part(size);
        let exact = few.replanned(&space.values(&points[0]), Plan::exact);
        let (values, report) = pilot(exact.as_ref().unwrap_or(&few), &options.piloting())?;
        race.follow(report.evaluations, report.starts);
        if matches!(report.stop, Stop::Cancelled | Stop::TimeLimit) {
            race.interrupt(report.stop);
            return Ok((Vec::new(), Some(space.point_of(&values))));
        }
        let others = report.optima.iter().take(PROMOTED).skip(1).map(|optimum| optimum.values());
        points = [&values[..]]
            .into_iter()
            .chain(others)
            .map(|own| starts::revived(space, &space.point_of(own)))
            .collect();
        // Rows that are worth little may have shown the pilot nothing.
        points.extend((space.row_worth < 1.0).then(|| starts::central(space)));
        // Nor need a few rows show which term of a sum has which scales.
        rivals.push(starts::written(space));
        rivals.extend((!space.is_plain()).then(|| starts::central(space)));
        sizes.extend(
            std::iter::successors(Some(n / GROWTH), |size| Some(size / GROWTH))
                .take_while(|own| *own >= 3 * size),
        );
        race.expect(USUAL_STEPS * model.effort().flops);
    }
    points.dedup();

    // The first climb is also for the rivals. Each needs a solver that suits its own values.
    let mut climb = |model: &M, points: &mut Vec<DVector<f64>>| {
        let entered = race.resume(model, points.clone())?;
        let mut searches = race.run(model, Vec::new(), entered, 1)?;
        for rival in rivals.drain(..) {
            let own = model.replanned(&space.values(&rival), Plan::renewed);
            let own = own.as_ref().unwrap_or(model);
            searches = if space.is_plain() {
                let entered = race.resume(own, vec![rival])?;
                race.run(own, searches, entered, 1)?
            } else {
                // Terms that trade their scales gain slowly at first, so a race would drop them.
                let others = race.climb(own, rival, &searches)?;
                race::ranked(searches, others)
            };
        }
        searches.first().into_iter().for_each(|best| *points = vec![best.point().clone()]);
        Ok(searches)
    };
    for &size in sizes.iter().rev() {
        let part = part(size);
        climb(
            part.replanned(&space.values(&points[0]), Plan::renewed).as_ref().unwrap_or(&part),
            &mut points,
        )?;
    }
    let (mut renewed, mut searches) = (None::<M>, Vec::new());
    for round in 0..MOST_ROUNDS {
        match renewed.as_ref().unwrap_or(model).replanned(&space.values(&points[0]), Plan::renewed)
        {
            None if round > 0 => break,
            next => renewed = next.or(renewed),
        }
        let found = climb(renewed.as_ref().unwrap_or(model), &mut points)?;
        if !found.is_empty() {
            searches = found;
        }
    }
    let unranked = searches.is_empty().then(|| points.swap_remove(0));
    Ok((searches, unranked))
}
