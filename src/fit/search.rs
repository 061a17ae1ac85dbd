//! One search, from its starts to its report.

use super::polish::polish;
use super::race::{self, Race};
use super::space::Space;
use super::{
    FitOptions, FitReport, Model, Optimum, Progress, Stop, diagnose, global, order, stages, starts,
};
use crate::numeric::{Search, State};
use crate::params::{Role, Tabulated};
use crate::{Error, Result};
use nalgebra::DMatrix;

/// On fewer rows a sketch saves no more than its polishing costs.
const LEAST_SKETCHED: usize = 450;

/// A value for each of a model's parameters, and how they were found.
pub(crate) struct Found {
    pub values: Vec<f64>,
    pub report: FitReport,
}

pub(crate) fn ensure_points(rows: usize) -> Result<()> {
    let reason = "there are no points to fit; `condition` on none gives the prior";
    if rows == 0 { Err(Error::argument("data", reason)) } else { Ok(()) }
}

/// Finds the model's best parameters.
///
/// If the objective has no value at any start, this gives a start, at which the model can say why.
pub(crate) fn search(model: &impl Model, options: &FitOptions<'_>) -> Result<Found> {
    options.check()?;
    ensure_points(model.effort().rows)?;
    let space = Space::new(model)?;
    let mut race = Race::new(model, &space, options);
    let sketch = (space.rows() >= LEAST_SKETCHED).then(|| space.sketch(model)).flatten();
    let rough = sketch.as_ref().unwrap_or(model);
    let (mut searches, unranked) =
        match model.plan().and_then(|plan| Some((plan, plan.pilot_rows()?))) {
            Some(plan) => stages::search(model, plan, &space, &mut race, |pilot, options| {
                search(pilot, options).map(|found| (found.values, found.report))
            })?,
            None if options.is_local => (local(rough, &space, &mut race, options.revives)?, None),
            None => global::search(rough, &space, &mut race)?,
        };
    if let Some(sketch) = &sketch {
        searches = polish([model, sketch], &mut race, searches)?;
    }

    let best = searches.first().filter(|_| unranked.is_none());
    let stop = race.stop(best.map(Search::state));
    let optimum = |search: &Search| {
        let mut values = space.values(search.point());
        order::restore(&space, &mut values);
        model.fold_jitter_into_noise(&mut values);
        Optimum::new(search.value(), space.log_prior(&values), values)
    };
    let optima =
        searches.iter().filter(|search| search.state() == State::Converged).map(optimum).collect();

    let point = unranked.or(best.map(|best| best.point().clone()));
    let mut values = space.values(&point.unwrap_or_else(|| starts::written(&space)));
    let swaps = order::restore(&space, &mut values);
    model.fold_jitter_into_noise(&mut values);
    let curvature = best.map(|best| {
        let mut curvature = best.curvature().clone();
        for (a, b) in swaps {
            curvature.swap_rows(a, b);
            curvature.swap_columns(a, b);
        }
        curvature
    });
    let report = report_on(&space, &race, &values, optima, curvature.as_ref(), stop);
    Ok(Found { values, report })
}

/// What `condition` makes of the `model` with the `values` that a search found.
///
/// The search keeps clear of rounding by an estimate. Should that fall short, free noise is raised.
pub(crate) fn conditioned<M: Tabulated, P>(
    model: &M,
    mut values: Vec<f64>,
    condition: impl Fn(M) -> Result<P>,
) -> Result<P> {
    let table = model.table();
    for _ in 0..16 {
        let (outcome, before) = (condition(model.with_values(&values)), values.clone());
        if outcome.as_ref().is_err_and(Error::needs_noise) {
            for slot in (0..table.owners().len())
                .filter(|&slot| table.in_slot(slot).kind.role == Role::Noise)
            {
                table.raise(&mut values, slot, 3.0 * before[table.owners()[slot]]);
            }
        }
        if values == before {
            return outcome;
        }
    }
    condition(model.with_values(&values))
}

pub(super) fn report_on(
    space: &Space<'_>,
    race: &Race<'_, '_>,
    values: &[f64],
    optima: Vec<Optimum>,
    curvature: Option<&DMatrix<f64>>,
    stop: Stop,
) -> FitReport {
    let (estimates, warnings) = diagnose::diagnose(space, values, curvature, stop);
    FitReport {
        objective: race.options.objective(),
        stop,
        evaluations: race.evaluations(),
        starts: race.starts(),
        log_prior: space.log_prior(values),
        optima,
        estimates,
        warnings,
        warning_outputs: Vec::new(),
        neighbor_gain: None,
    }
}

/// One search from the written values, and if it `revives`, another where some have run off.
fn local(
    model: &impl Model,
    space: &Space<'_>,
    race: &mut Race<'_, '_>,
    revives: bool,
) -> Result<Vec<Search>> {
    let written = starts::written(space);
    let revived = starts::revived(space, &written);
    let searches = race.climb(model, written.clone(), &[])?;
    if !revives || revived == written {
        return Ok(searches);
    }
    let others = race.climb(model, revived, &searches)?;
    Ok(race::ranked(searches, others))
}

impl FitOptions<'_> {
    /// For a search on a few rows, which is only the start of the whole.
    pub(super) fn piloting(&self) -> Self {
        let (whole, max_evaluations) =
            (self.clone(), self.max_evaluations.map(|most| most.div_ceil(2)));
        Self { max_evaluations, ..self.clone() }.with_progress(move |progress| {
            whole.tell(&Progress { fraction: 0.0, best: None, ..progress.clone() })
        })
    }

    /// For a search that goes on from the one that made this `report`, unless that was cut short or spent the limits.
    pub(crate) fn following(&self, report: &FitReport) -> Option<Self> {
        let (whole, done) = (self.clone(), report.evaluations());
        let max_evaluations = self.max_evaluations.map(|most| most.saturating_sub(done));
        let own = Self { max_evaluations, ..self.clone() }.with_progress(move |progress| {
            whole.tell(&Progress {
                evaluations: done + progress.evaluations,
                fraction: 1.0,
                ..progress.clone()
            })
        });
        (report.is_complete() && max_evaluations != Some(0)).then_some(own)
    }

    /// For each of some more `searches` from this many `starts`, within what the one that made this `report`
    /// has left of the limits. There are none after a local search, or one that was cut short.
    pub(crate) fn further(
        &self,
        report: &FitReport,
        searches: usize,
        starts: usize,
    ) -> Option<Self> {
        let share = |most: usize| most.saturating_sub(report.evaluations) / searches;
        let max_evaluations = self.max_evaluations.map(share);
        let max_starts = Some(self.max_starts.map_or(starts, |most| most.min(starts)));
        (!self.is_local && report.is_complete() && max_evaluations != Some(0)).then(|| Self {
            max_starts,
            max_evaluations,
            time_limit: self.time_limit,
            began: self.began,
            ..Self::new()
        })
    }
}
