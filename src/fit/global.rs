//! The global search: which starts to race, on how many rows, and when to stop.

use super::model::Model;
use super::race::{Race, cost};
use super::space::Space;
use super::starts::{self, Sampler};
use super::subset;
use crate::Result;
use crate::optimize::{Search, State};
use nalgebra::DVector;

pub(super) fn knob(name: &str, default: f64) -> f64 {
    std::env::var(name).map_or(default, |v| v.parse().unwrap())
}

/// Optima whose values are closer than this count as one.
const SAME_VALUE: f64 = 0.01;

/// The searches that lasted, best first.
pub(super) fn search<'a>(
    model: &impl Model,
    space: &'a Space<'a>,
    race: &mut Race<'_, '_>,
) -> Result<Vec<Search>> {
    let n = space.data.len();
    let budget = cost(n) * (knob("BUD", 2e5) / n as f64).clamp(60.0, 2000.0);
    race.expect(budget);
    let mut sampler = Sampler::new(space);

    // The sizes of the subsets, smallest first.
    let mut sizes = Vec::new();
    let mut size = knob("SUB", 300.0) as usize;
    while size * 3 / 2 <= n {
        sizes.push(size);
        size *= 3;
    }
    let first_size = sizes.first().copied().unwrap_or(n);
    let shapes = space.axes.iter().filter(|axis| !axis.is_amplitude).count();
    let count = (knob("STARTS", 6000.0) as usize / first_size).clamp(16, 48).min(8 * shapes.max(1));
    let count =
        count.min(race.starts_left().saturating_sub(1)).min(race.evaluations_left() / 20).max(1);

    let mut points = sampler.spread(count);
    let mut searches = Vec::new();
    for (level, &size) in sizes.iter().enumerate() {
        let part = model.subset(&subset::choose(space, size));
        let entered = if level == 0 {
            race.enter(&part, points.clone())?
        } else {
            race.resume(&part, points.clone())?
        };
        let found = run(&part, race, Vec::new(), entered, if level == 0 { 4 } else { 2 })?;
        if std::env::var("TRACE").is_ok() {
            eprintln!(
                "  subset {size}: {:.2?} evals {}",
                found.iter().map(|s| s.value()).collect::<Vec<_>>(),
                race.evaluations()
            );
        }
        if !found.is_empty() {
            points = found
                .iter()
                .take(knob("PROMOTE", 3.0) as usize)
                .map(|search| sampler.revived(search.point()))
                .collect();
            searches = found;
        }
    }
    let entered =
        if sizes.is_empty() { race.enter(model, points)? } else { race.resume(model, points)? };
    if entered.is_empty() && race.interruption().is_some() {
        searches.truncate(1);
        return Ok(searches);
    }
    let mut searches = run(model, race, Vec::new(), entered, if sizes.is_empty() { 4 } else { 2 })?;
    if std::env::var("TRACE").is_ok() {
        eprintln!(
            "  full: {:.2?} evals {}",
            searches.iter().map(|s| s.value()).collect::<Vec<_>>(),
            race.evaluations()
        );
    }

    let reserve = usize::from(race.starts_left() > 0);
    let mut idle = 0;
    while idle < knob("IDLE", 2.0) as usize
        && race.spent() < budget
        && race.starts_left() > reserve
        && race.interruption().is_none()
    {
        let Some(best) = searches.first().cloned() else { break };
        let mut points = if idle == 0 { sampler.harmonics(best.point()) } else { Vec::new() };
        points.extend(sampler.neighbours(best.point(), knob("NEIGH", 4.0) as usize));
        points.truncate(race.starts_left() - reserve);
        let entered = race.enter(model, points)?;
        searches = run(model, race, searches, entered, 2)?;
        if std::env::var("TRACE").is_ok() {
            eprintln!(
                "  hop: {:.2?} evals {}",
                searches.iter().map(|s| s.value()).collect::<Vec<_>>(),
                race.evaluations()
            );
        }
        idle = if searches[0].value() > best.value() + 0.1 { 0 } else { idle + 1 };
    }

    let mut written = race.enter(model, vec![sampler.without_aliases(&starts::written(space))])?;
    while race.step(model, &mut written)? {
        written.retain(|search| !searches.iter().any(|other| is_bound_for(search, other)));
    }
    Ok(ranked(searches, written))
}

/// Races `entered` against each other and against the `finished`. At intervals it keeps the better
/// half, down to `finalists`.
fn run(
    model: &impl Model,
    race: &mut Race<'_, '_>,
    finished: Vec<Search>,
    mut entered: Vec<Search>,
    finalists: usize,
) -> Result<Vec<Search>> {
    let outlook = |search: &Search| search.value() + search.promise();
    let mut steps = 0;
    while race.step(model, &mut entered)? {
        steps += 1;
        entered.sort_by(|a, b| b.value().total_cmp(&a.value()));
        let mut kept: Vec<Search> = Vec::new();
        for search in entered {
            let leader =
                finished.iter().chain(&kept).map(Search::value).fold(f64::NEG_INFINITY, f64::max);
            let is_hopeless = steps >= 4
                && search.value() + knob("HOPE", 10.0) * search.promise() + knob("MARGIN", 3.0)
                    < leader;
            let is_merged = finished.iter().chain(&kept).any(|other| is_bound_for(&search, other));
            if search.state() != State::Climbing || !(is_hopeless || is_merged) {
                kept.push(search);
            }
        }
        let (mut climbing, done): (Vec<_>, Vec<_>) =
            kept.into_iter().partition(|search| search.state() == State::Climbing);
        if steps % knob("RUNG", 4.0) as usize == 0 {
            climbing.sort_by(|a, b| outlook(b).total_cmp(&outlook(a)));
            climbing.truncate(climbing.len().div_ceil(2).max(finalists));
        }
        entered = done;
        entered.extend(climbing);
    }
    entered.sort_by(|a, b| b.value().total_cmp(&a.value()));
    Ok(ranked(finished, entered))
}

/// Whether `search` is behind `other` and so near it, by both their curvatures, that they will end
/// together.
fn is_bound_for(search: &Search, other: &Search) -> bool {
    let gap: DVector<f64> = search.trial() - other.point();
    let distance = |search: &Search| 0.5 * gap.dot(&(search.curvature() * &gap));
    search.value() + search.promise() <= other.value() + other.promise() + knob("SLACK", 0.5)
        && search.value() <= other.value()
        && distance(search).max(distance(other)) < knob("MERGE", 1.0)
}

/// One search for each optimum, best first. Of two that tie, the `earlier` stays.
fn ranked(mut earlier: Vec<Search>, later: Vec<Search>) -> Vec<Search> {
    for search in later {
        match earlier.iter_mut().find(|other| (other.value() - search.value()).abs() < SAME_VALUE) {
            Some(same) if search.value() > same.value() + 1e-4 => *same = search,
            Some(_) => {}
            None => earlier.push(search),
        }
    }
    earlier.sort_by(|a, b| b.value().total_cmp(&a.value()));
    earlier
}
