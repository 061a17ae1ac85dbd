//! The search for a model that approximates an exact one, has no curvature, and may have coordinates
//! of its own beside the parameters.

use super::race::Race;
use super::search::report_on;
use super::space::Space;
use super::{FitOptions, Found, Model, Optimum, Stop, starts};
use crate::Result;
use crate::numeric::{Bounds, Evaluation, LimitedMemory, Secants, State, Tolerance};
use nalgebra::DVector;

const MOST_STEPS: usize = 3000;
/// The nats for each row that three steps must gain: on a sample, whose optimum is further off than that, and then on all the rows.
const APPROACHED: f64 = 1e-3;
const SETTLED: f64 = 5e-5;

/// Where a climb ended.
#[derive(Clone)]
pub(crate) struct LocalOptimum {
    /// For each parameter.
    pub values: Vec<f64>,
    /// For each of the model's own coordinates, or none if it has not moved them.
    pub extra: Vec<f64>,
    pub objective: f64,
    state: Option<State>,
    /// What its climb has learned of the curvature, and what the next is to begin with.
    secants: Secants,
    handed_on: Secants,
}

impl LocalOptimum {
    /// Becomes the `end` of a climb with this `tolerance`, if that is no lower, and says whether it did.
    fn replace(&mut self, end: Option<Self>, tolerance: f64) -> bool {
        let end = end.filter(|end| end.objective >= self.objective - 1e-6 * tolerance);
        end.map(|end| *self = end).is_some()
    }
}

/// Runs climbs within one set of limits.
pub(crate) struct Climber<'a, 'o> {
    space: &'a Space<'a>,
    race: Race<'a, 'o>,
}

/// Runs `climbs` from the values as written and, for a global search, from those that the `pilot` finds.
/// The model can follow about as much detail as this many `points` show.
pub(crate) fn refine(
    model: &impl Model,
    points: usize,
    options: &FitOptions<'_>,
    pilot: impl FnOnce(&FitOptions<'_>) -> Result<Found>,
    climbs: impl FnOnce(&mut Climber<'_, '_>, &[Vec<f64>]) -> Result<LocalOptimum>,
) -> Result<Found> {
    options.check()?;
    let options = options.timed();
    let space = Space::new(model)?;
    let mut race = Race::new(model, &space, &options);
    let mut starts = vec![starts::written(&space)];
    if options.is_local {
        race.follow(0, 1);
    } else {
        let max_evaluations = options.max_evaluations.map(|most| most.div_ceil(2));
        let Found { values, report } =
            pilot(&FitOptions { max_evaluations, progress: None, ..options.clone() })?;
        race.follow(report.evaluations, report.starts);
        // A few rows cannot tell a weak column from a useless one, and may miss faint detail.
        let finest = 1.0 - (0.5 * points as f64).log(1.0 + model.effort().rows as f64);
        let best = space.point_of(&values);
        starts.extend([0.8, finest.min(0.8)].map(|most| starts::shortened(&space, &best, most)));
        starts.dedup();
    }
    race.expect(300.0 * model.effort().flops);

    let starts = Vec::from_iter(starts.iter().map(|start| space.values(start)));
    let mut climber = Climber { space: &space, race };
    let LocalOptimum { mut values, objective, state, .. } = climbs(&mut climber, &starts)?;
    super::order::restore(&space, &mut values);
    let stop = climber.race.stop(state);
    let optima = (stop == Stop::Converged)
        .then(|| Optimum::new(objective, space.log_prior(&values), values.clone()));
    let report =
        report_on(&space, &climber.race, &values, optima.into_iter().collect(), None, stop);
    Ok(Found { values, report })
}

impl Climber<'_, '_> {
    /// These `values` as they stand. It counts against no limit, so that a fit always has an answer.
    pub fn stay(&self, model: &impl Model, values: &[f64]) -> Result<LocalOptimum> {
        let evaluation =
            self.space.evaluate(model, &self.space.point_of(values), f64::INFINITY, &[])?;
        let objective = evaluation.map_or(f64::NEG_INFINITY, |evaluation| evaluation.value);
        Ok(LocalOptimum {
            values: values.into(),
            extra: Vec::new(),
            objective,
            state: None,
            secants: Secants::new(),
            handed_on: Secants::new(),
        })
    }

    /// The same at the end of a climb on a `coarse` stand-in for the `model`, from where another climb had `reached`.
    pub fn approach(
        &mut self,
        [model, coarse]: [&impl Model; 2],
        reached: &LocalOptimum,
    ) -> Result<LocalOptimum> {
        let tolerance = Tolerance { steps: 3, gain: APPROACHED * model.effort().rows as f64 };
        let Some(end) = self.climb(coarse, reached, 0, tolerance)? else {
            return Ok(reached.clone());
        };
        let whole =
            self.race.evaluate(model, &[(self.space.point_of(&end.values), f64::INFINITY, &[])])?;
        let objective = match whole.first() {
            Some(own) => own.as_ref().map_or(f64::NEG_INFINITY, |own| own.value),
            None => self.stay(model, &end.values)?.objective,
        };
        Ok(LocalOptimum { objective, state: None, handed_on: end.secants.clone(), ..end })
    }

    /// Climbs from a `start`, with the model's `extra` coordinates at zero. Replaces `best` if that ends no lower, and
    /// says whether it did.
    pub fn improve(
        &mut self,
        best: &mut LocalOptimum,
        model: &impl Model,
        start: &LocalOptimum,
        extra: usize,
    ) -> Result<bool> {
        // Thousands of coordinates can gain a little for ever, which no prediction shows.
        let per_row = if extra > 0 { 1e-5 } else { 1e-6 };
        let gain = per_row * model.effort().rows as f64;
        Ok(best.replace(self.climb(model, start, extra, Tolerance { steps: 10, gain })?, gain))
    }

    /// Climbs on from where an [`approach`](Self::approach) ended. It stops early, since another choice of inducing points
    /// would change the objective by far more than its last steps.
    pub fn settle(&mut self, best: &mut LocalOptimum, model: &impl Model) -> Result<()> {
        let gain = SETTLED * model.effort().rows as f64;
        let end = self.climb(model, best, 0, Tolerance { steps: 3, gain })?;
        best.replace(end, gain);
        Ok(())
    }

    /// `None` if the `start` has no value, or a limit was spent before it.
    fn climb(
        &mut self,
        model: &impl Model,
        start: &LocalOptimum,
        extra: usize,
        tolerance: Tolerance,
    ) -> Result<Option<LocalOptimum>> {
        let secants = if extra == 0 { start.handed_on.clone() } else { Secants::new() };
        let (start, axes) = (self.space.point_of(&start.values), self.space.axes.len());
        let Bounds { lower, upper } = self.space.bounds(&start);
        let longer = |vector: DVector<f64>, fill| vector.resize_vertically(axes + extra, fill);
        let start = longer(start, 0.0);
        let bounds = Bounds { lower: longer(lower, f64::MIN), upper: longer(upper, f64::MAX) };

        let Some(Some(first)) = self.evaluate(model, start.clone(), f64::NEG_INFINITY)? else {
            return Ok(None);
        };
        let mut search = LimitedMemory::new(start, first, bounds, tolerance, secants);
        for _ in 0..MOST_STEPS {
            if search.state() != State::Climbing {
                break;
            }
            let Some(evaluation) = self.evaluate(model, search.trial(), search.value())? else {
                break;
            };
            search.advance(evaluation);
        }
        Ok(Some(LocalOptimum {
            values: self.space.values(search.point()),
            extra: search.point().as_slice()[axes..].into(),
            objective: search.value(),
            state: Some(search.state()),
            secants: search.secants().clone(),
            handed_on: Secants::new(),
        }))
    }

    /// `None` once the race is interrupted.
    fn evaluate(
        &mut self,
        model: &impl Model,
        point: DVector<f64>,
        worth_above: f64,
    ) -> Result<Option<Sloped>> {
        let evaluation = self.race.evaluate(model, &[(point, worth_above, &[])])?.pop();
        Ok(evaluation.map(|evaluation| {
            evaluation
                .and_then(Evaluation::finite)
                .map(|(value, _, slopes, _)| (value, slopes.gradient))
        }))
    }
}

/// A value and its gradient, if the point has them.
type Sloped = Option<(f64, DVector<f64>)>;
