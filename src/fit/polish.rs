//! The last steps of a search on a sketch, whose values are exact but whose gradients are estimates.
//!
//! The probes are the same at every point, so their error changes slowly. One exact gradient measures it, and
//! nearby it is taken away, as a control variate.

use super::Model;
use super::race::{MOST_STEPS, Race, is_bound_for, ranked};
use crate::Result;
use crate::numeric::{Search, State};

/// An optimum on the sketch that is this many nats behind the best may yet pass it.
const CONTENDING: f64 = 3.0;
/// The error counts as constant while no coordinate has moved further than this.
const REACH: f64 = 0.15;
/// The nats that are worth a step, for each of its operations: a thousandth on 1,000 rows.
const ENOUGH: f64 = 1e-12;
/// But a gain of this much for each row is worth one at any cost.
const ENOUGH_PER_ROW: f64 = 2e-6;

/// Takes the leaders among some ranked `searches` on a `sketch` to the optima of the `model` itself.
pub(super) fn polish<M: Model>(
    [model, sketch]: [&M; 2],
    race: &mut Race<'_, '_>,
    searches: Vec<Search>,
) -> Result<Vec<Search>> {
    let mut polished: Vec<Search> = Vec::new();
    for mut search in searches {
        let is_known = |search: &Search| polished.iter().any(|other| is_bound_for(search, other));
        let to_match = polished.first().map_or(f64::NEG_INFINITY, Search::value);
        if search.value() > to_match - CONTENDING && !is_known(&search) {
            finish([model, sketch], race, &mut search, is_known)?;
        }
        if !is_known(&search) {
            polished = ranked(polished, vec![search]);
        }
    }
    Ok(polished)
}

/// Climbs until the search converges or `is_known`.
fn finish<M: Model>(
    [model, sketch]: [&M; 2],
    race: &mut Race<'_, '_>,
    search: &mut Search,
    is_known: impl Fn(&Search) -> bool,
) -> Result<()> {
    let anchor = search.point().clone();
    let exact = race.evaluate(model, &[(anchor.clone(), f64::NEG_INFINITY, &[])])?.pop();
    let Some((.., slopes, _)) = exact.flatten().and_then(|own| own.finite()) else { return Ok(()) };
    let (resolution, mut is_near) = (slopes.resolution, true);
    let (error, effort) = (search.refine(slopes), model.effort());
    let enough = (ENOUGH * effort.flops).min(ENOUGH_PER_ROW * effort.rows as f64);
    search.settle_for(enough);
    while search.state() == State::Climbing && search.steps() < MOST_STEPS && !is_known(search) {
        is_near &= (search.trial() - &anchor).amax() <= REACH;
        let trial = [(search.trial(), search.worth_above(), &[][..])];
        let Some(mut evaluation) =
            race.evaluate(if is_near { sketch } else { model }, &trial)?.pop()
        else {
            break;
        };
        if let Some(slopes) =
            evaluation.as_mut().and_then(|own| own.slopes.as_mut()).filter(|_| is_near)
        {
            slopes.gradient += &error;
            slopes.resolution = resolution;
        }
        search.advance(evaluation);
        search.settle_for(enough);
    }
    Ok(())
}
