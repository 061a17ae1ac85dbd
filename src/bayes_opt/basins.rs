//! Leaves an optimum that has been found, to look for a better one.
//!
//! Expected improvement does not: a stationary model holds a second peak as high as the first to be most unlikely, and
//! polishes the first for ever. So once the search has converged, the basins that are spent are levelled, and a second model
//! is fitted to what is left. It has its own length scales, since a column that is idle in one basin may matter in the next.

use super::design;
use super::history::Reading;
use super::proposal::stacked;
use super::space::UnitCube;
use super::surrogate::{Surrogate, Told};
use crate::Result;
use crate::gp::ProcessExt;
use crate::kernels::Kernel;
use crate::numeric::vector;
use nalgebra::DMatrix;

/// A second climb takes tens of tries, which a shorter search does better to spend on the first optimum.
const LEAST_RESULTS: usize = 60;
/// The least gain that is progress, as a share of the targets' spread, and the results without any after which a basin is spent.
const PROGRESS: f64 = 1e-3;
const PATIENCE: usize = 8;
/// In a lower basin, progress closes this share of the gap to the best.
const CLOSING: f64 = 0.1;
/// A search has converged once so many results lie within this share of the spread of the best.
const CONVERGED: (usize, f64) = (3, 0.02);
/// The better results towards which a valley is looked for, and the places on the way to each.
const NEIGHBORS: usize = 2;
const PROBES: usize = 3;
/// Levelled rows that are more correlated are thinned out, or they would pass for evidence that the objective is flat.
const MOST_CORRELATION: f64 = 0.7;

/// The model of what is left of an objective, if its search has converged.
pub(super) fn levelled(
    space: &UnitCube,
    surrogate: &Surrogate,
    told: &Told<'_>,
) -> Result<Option<Surrogate>> {
    let (posterior, spread) = (&surrogate.posterior, surrogate.spread);
    let gains = posterior.targets() * surrogate.sign;
    let ((first_best, best), n) = (gains.argmax(), gains.len());
    let has_converged = since_progress(gains.iter(), PROGRESS * spread) >= PATIENCE
        && gains.iter().filter(|&&gain| gain > best - CONVERGED.1 * spread).count() >= CONVERGED.0;
    // Polishing goes on for as long as each try is the best yet.
    if n < LEAST_RESULTS || !has_converged || first_best == n - 1 || surrogate.is_noisy() {
        return Ok(None);
    }
    let covariance = posterior.gp().kernel().matrix(posterior.inputs(), posterior.inputs())?;
    let summits = summits(space, surrogate, gains.as_slice(), &covariance)?;
    let is_spent = |summit: usize| {
        let own = (0..n).filter(|&row| summits[row] == summit).map(|row| &gains[row]);
        let progress = (PROGRESS * spread).max(CLOSING * (best - gains[summit]));
        gains[summit] == best || since_progress(own, progress) >= PATIENCE
    };
    let are_spent = Vec::from_iter(summits.iter().map(|&summit| is_spent(summit)));
    if !are_spent.contains(&false) {
        return Ok(None);
    }

    // The level is that of a typical place, which the first design shows.
    let told_gains = surrogate.rows.iter().filter_map(|&trial| told.trials[trial].value);
    let told_gains = Vec::from_iter(told_gains.map(|value| told.sign * value));
    let [level] =
        vector::quantiles(&told_gains[..n.min(design::default_size(space.columns()))], [0.5]);
    let blank = |own: &Reading| Reading { value: None, ..own.clone() };
    let (mut trials, mut kept) = (Vec::from_iter(told.trials.iter().map(blank)), Vec::new());
    for (row, mut gain) in told_gains.into_iter().enumerate() {
        if are_spent[row] && gain > level {
            let limit = MOST_CORRELATION * covariance[(row, row)];
            if kept.iter().any(|&other| covariance[(row, other)] > limit) {
                continue;
            }
            kept.push(row);
            gain = level;
        }
        trials[surrogate.rows[row]].value = Some(told.sign * gain);
    }
    Ok(Surrogate::of_objective(space, &Told { trials: &trials, fitted: None, ..*told }).ok())
}

/// How many of these `gains` have come since the best of them last rose by more than `progress`.
fn since_progress<'a>(gains: impl Iterator<Item = &'a f64>, progress: f64) -> usize {
    let step = |(mark, count): (f64, usize), &gain: &f64| {
        if gain > mark + progress { (gain, 0) } else { (mark, count + 1) }
    };
    gains.fold((f64::NEG_INFINITY, 0), step).1
}

/// For each of the model's rows, the best row of its basin. This is hill-valley clustering: a row joins one of its nearest
/// betters if the posterior mean has no valley between them.
fn summits(
    space: &UnitCube,
    Surrogate { posterior, sign, spread, .. }: &Surrogate,
    gains: &[f64],
    covariance: &DMatrix<f64>,
) -> Result<Vec<usize>> {
    let (x, mut order) = (posterior.inputs(), Vec::from_iter(0..gains.len()));
    let mut summits = order.clone();
    order.sort_by(|&a, &b| gains[b].total_cmp(&gains[a]));
    for (rank, &row) in order.iter().enumerate() {
        let mut betters = order[..rank].to_vec();
        betters.sort_by(|&a, &b| covariance[(b, row)].total_cmp(&covariance[(a, row)]));
        for other in betters.into_iter().take(NEIGHBORS) {
            let probes = (1..=PROBES).map(|step| {
                let share = step as f64 / (PROBES + 1) as f64;
                space.snapped((x.row(row) * (1.0 - share) + x.row(other) * share).as_slice())
            });
            let lowest = (posterior.predict_mean(&stacked(probes))? * *sign).min();
            if lowest >= gains[row] - PROGRESS * spread {
                summits[row] = summits[other];
                break;
            }
        }
    }
    Ok(summits)
}
