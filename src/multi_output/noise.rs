//! Whether outputs share their noise, as when two sensors feel one vibration, or two fidelities use one random seed.
//!
//! Taken for independent, shared noise looks like a rough signal, and the fit follows it.

use super::coupled::{Coupled, Coupling};
use super::search::with_search;
use crate::data::MultiObservations;
use crate::fit::{self, FitOptions, Found};
use crate::params::{Param, Table};
use crate::{Gp, Result};

/// With more outputs the search would be too slow, and with fewer rows it can tell only of twins.
const MOST_OUTPUTS: usize = 64;
const LEAST_ROWS: usize = 10;
const MOST_RANK: usize = 4;
/// A larger table is tried on this many of its rows first.
const PILOT_ROWS: usize = 100;
const STARTS: usize = 6;
/// In nats for each row, about what a correlation of 0.45 gains. Taken for signal, what two outputs share at a
/// row helps to fill a gap in that row, and taken for noise it does not. So a weak sharing is left as signal.
const LEAST_GAIN_WITH_GAPS: f64 = 0.11;

/// The model with as many sources of shared noise as the Bayesian information criterion supports, and its
/// best values, given those that were `found` with none.
pub(super) fn with_shared_noise(
    mut coupled: Coupled,
    mut found: Found,
    data: &MultiObservations,
    limit: u64,
    options: &FitOptions<'_>,
) -> Result<(Coupled, Found)> {
    let are_related =
        matches!(coupled.coupling, Coupling::Correlated { rank: 1.. } | Coupling::Fidelities);
    if !are_related || coupled.noise_rank > 0 {
        return Ok((coupled, found));
    }
    let is_paired = |row: &usize| data.y.row(*row).iter().filter(|y| !y.is_nan()).count() > 1;
    let paired = Vec::from_iter((0..data.len()).filter(is_paired));
    let is_open = coupled.own(coupled.layout().noises).iter().all(Param::is_plain);
    if !is_open || coupled.outputs > MOST_OUTPUTS {
        return Ok((coupled, found));
    }
    let has_twins = has_twins(data);
    if paired.len() < LEAST_ROWS && !has_twins {
        return Ok((coupled, found));
    }
    let ranks = 1..coupled.outputs.min(MOST_RANK + 1);
    let further = |starts| options.further(&found.report, 4 * ranks.len().max(1), starts);
    let (Some(brief), Some(thorough)) = (further(2), further(STARTS)) else {
        return Ok((coupled, found));
    };
    // What a search finds, and its height, which is NaN if it was cut short.
    let search = |coupled: &Coupled, data: &MultiObservations, options: &FitOptions<'_>| {
        with_search(coupled, data, limit, true, |search| {
            let found = fit::search(search, options)?;
            let height = if found.report.is_complete() { search.height(&found)? } else { f64::NAN };
            Ok((found, height))
        })
    };
    let pilot = (paired.len() > 2 * PILOT_ROWS).then(|| data.select(&paired[..PILOT_ROWS]));
    let pilot =
        pilot.filter(|pilot| (0..data.outputs()).all(|output| !pilot.observed(output).is_empty()));
    let for_gaps = if data.has_gaps() { LEAST_GAIN_WITH_GAPS * paired.len() as f64 } else { 0.0 };
    for noise_rank in ranks {
        let richer = coupled.with_noise_rank(noise_rank);
        // The correlations that one more source can set, and one to spare.
        let cost =
            |rows: usize| 0.5 * (coupled.outputs + 1 - noise_rank) as f64 * (rows as f64).ln();
        if let Some(pilot) = &pilot {
            let gain = search(&richer, pilot, &brief)?.1 - search(&coupled, pilot, &brief)?.1;
            if gain < 0.5 * cost(PILOT_ROWS) {
                break;
            }
        }
        let Ok((better, height)) = search(&richer, data, &thorough) else { break };
        let mut before = with_search(&coupled, data, limit, true, |search| search.height(&found))?;
        let was_noise_free = before.is_nan();
        if was_noise_free {
            before = search(&coupled, data, &thorough)?.1;
        }
        // Twins have no noise of their own, so that which they share only takes its place.
        let price = if has_twins && noise_rank == 1 { 0.5 } else { cost(paired.len()) };
        let gain = height - before;
        if gain.is_nan() || gain < price.max(for_gaps) {
            break;
        }
        // Outputs that differ by something smooth are likelier if all their detail is called shared noise,
        // even when it is not noise at all. So some output must show noise of that size by itself.
        let slots = Table::new(richer.named_slots()).spread(&better.values);
        let is_noisy_alone = |j: usize| {
            let gp = Gp::new(coupled.kernel.clone()).with_memory_limit(limit);
            gp.fit_to(data.output(j), &thorough.clone().plug_in()).is_ok_and(|alone| {
                alone.gp.values().noise_variance > 0.25 * richer.noise_covariance(&slots, j, j)
            })
        };
        if was_noise_free && !(0..coupled.outputs).any(is_noisy_alone) {
            break;
        }
        (coupled, found) = (richer, better);
    }
    Ok((coupled, found))
}

/// Whether two outputs are one reading in different units: in a line, to 1%, on four or more rows.
fn has_twins(data: &MultiObservations) -> bool {
    let are_twins = |a: usize, b: usize| {
        let mut rows = data.observed(a);
        rows.retain(|&row| !data.y[(row, b)].is_nan());
        let standard = |output: usize| {
            let values = data.y.column(output).select_rows(&rows);
            values.add_scalar(-values.mean()).normalize()
        };
        rows.len() >= 4 && standard(a).dot(&standard(b)).powi(2) > 1.0 - 1e-4
    };
    (0..data.outputs()).any(|a| (0..a).any(|b| are_twins(a, b)))
}
