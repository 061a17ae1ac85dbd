//! One local search of an acquisition in a box.

use super::proposal::{Proposal, Scored, stacked};
use crate::Result;
use crate::numeric::{Bounds, Evaluation, GradientAndCurvature, Search, State};
use nalgebra::{DMatrix, DVector};

/// The search's unit of length, as a share of each width.
const STRIDE: f64 = 0.1;
const MOST_STEPS: usize = 100;
const MOST_HOPS: usize = 16;
/// The weight of the barrier that keeps it within known constraints, which is also what that costs in score.
const BARRIER: f64 = 0.01;

/// The best acceptable place that is uphill from `start`. `scale` is a large difference in score.
///
/// Whole numbers are first relaxed, and categories held. Both are then moved one at a time, and the other
/// columns are searched again around them.
pub(super) fn climb(proposal: &Proposal<'_>, start: Scored, scale: f64) -> Result<Scored> {
    let space = proposal.space;
    let discrete = Vec::from_iter((0..space.columns()).filter(|&d| space.is_discrete(d)));
    let best_of = |places: Vec<DVector<f64>>, best: Scored| -> Result<Scored> {
        let places = stacked(places.iter().map(|place| space.snapped(place.as_slice())));
        let mut better = proposal.ranked(&places)?.0.take_while(|other| other.1 > best.1);
        Ok(better.find(|(place, _)| proposal.accepts(place)).unwrap_or(best))
    };
    // A known constraint has no slope along a whole number, and so would stop a relaxed search dead.
    let is_held = |d: &usize| space.categories(*d).is_some() || !space.known.is_empty();
    let held = Vec::from_iter(discrete.iter().copied().filter(is_held));
    let mut best = best_of(vec![ascend(proposal, &start.0, &held, scale)], start)?;
    if discrete.is_empty() {
        return Ok(best);
    }
    for _ in 0..MOST_HOPS {
        let point = space.point(best.0.as_slice());
        let moves = |&d: &usize| space.dimensions[d].hops(point[d]).map(move |value| (d, value));
        let hops = discrete.iter().flat_map(moves).map(|(d, value)| {
            let mut place = best.0.clone();
            place[d] = space.dimensions[d].place(value);
            place
        });
        let before = best.1;
        best = best_of(hops.collect(), best)?;
        if best.1 == before {
            break;
        }
    }
    best_of(vec![ascend(proposal, &best.0, &discrete, scale)], best)
}

/// Quasi-Newton steps, with the `held` columns as they are.
fn ascend(
    proposal: &Proposal<'_>,
    start: &DVector<f64>,
    held: &[usize],
    scale: f64,
) -> DVector<f64> {
    let (space, n) = (proposal.space, start.len());
    let strides = &space.widths * STRIDE;
    let place = |steps: &DVector<f64>| start + steps.component_mul(&strides);
    let limit = |pick: fn((f64, f64)) -> f64| {
        DVector::from_fn(n, |d, _| {
            let end = space.dimensions[d].place(pick(space.dimensions[d].bounds()));
            if held.contains(&d) { 0.0 } else { (end - start[d]) / strides[d] }
        })
    };
    // A place with no gradient, such as the corner of a rough kernel, is one to step back from.
    let evaluate = |steps: &DVector<f64>| {
        let place = Some(place(steps)).filter(|place| proposal.taken.favours(place))?;
        let (score, gradient) = proposal.surface.slopes(&place).ok()?;
        let (barrier, repulsion) = space.barrier(&place)?;
        let gradient = (gradient / scale + repulsion * BARRIER).component_mul(&strides);
        let slopes =
            GradientAndCurvature { gradient, curvature: DMatrix::identity(n, n), resolution: 0.0 };
        let (shift, warm) = (DVector::zeros(n), Vec::new());
        Some(Evaluation {
            value: score / scale + BARRIER * barrier,
            shift,
            slopes: Some(slopes),
            warm,
        })
    };
    let bounds = Bounds { lower: limit(|ends| ends.0), upper: limit(|ends| ends.1) };
    let origin = DVector::zeros(n);
    let search = evaluate(&origin).and_then(|first| Search::new(origin, first, bounds.clone()));
    let Some(mut search) = search else { return start.clone() };
    while search.state() == State::Climbing && search.steps() < MOST_STEPS {
        search.advance(evaluate(&search.trial()));
    }
    // A step to a bound is to land on it, and not a rounding error short.
    let end = search.point();
    let beyond = |d: usize| {
        f64::from(end[d] >= bounds.upper[d] - 1e-12) - f64::from(end[d] <= bounds.lower[d] + 1e-12)
    };
    place(&DVector::from_fn(n, |d, _| end[d] + beyond(d)))
}
