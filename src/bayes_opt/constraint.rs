//! The model of a measured constraint, and its verdict on each trial.

use super::edge::Edge;
use super::estimates::Estimates;
use super::history::Reading;
use super::repeats::NoiseEvidence;
use super::space::UnitCube;
use super::surrogate::{Surrogate, Told};
use crate::Result;
use crate::gp::ProcessExt;
use nalgebra::DVector;

/// A noisy constraint is met where it is this many standard deviations inside its limit: with probability 0.95.
const MARGIN: f64 = 1.645;

#[derive(Clone, Debug)]
pub(super) struct Constraint {
    pub surrogate: Surrogate,
    pub form: Form,
    /// How far each trial is from being surely feasible, in spreads, if it measured this.
    pub misses: Vec<Option<f64>>,
}

#[derive(Clone, Debug)]
pub(super) enum Form {
    Graded,
    /// Every pass gives one value, as with max(excess, 0) or a flag. A regression would take those for points on the
    /// limit, so a classifier stands in for it once there is a violation.
    Censored(Option<Edge>),
}

impl Constraint {
    pub fn new(space: &UnitCube, told: &Told<'_>) -> Result<Self> {
        let (surrogate, readings) = (Surrogate::of_constraint(space, told)?, told.trials);
        let measured = readings.iter().filter(|own| own.value.is_some());
        let (passed, violated): (Vec<&Reading>, Vec<_>) =
            measured.partition(|own| own.value <= Some(0.0));
        let is_censored = passed.first().is_some_and(|first| {
            passed.iter().all(|own| own.value == first.value)
                && (first.value == Some(0.0) || passed.iter().any(|own| !own.is_at(&first.point)))
        });
        let places =
            |all: Vec<&Reading>| Vec::from_iter(all.iter().map(|own| space.place(&own.point)));
        let form = match is_censored {
            true => Form::Censored(Edge::new(space, &places(passed), &places(violated))?),
            false => Form::Graded,
        };
        let Surrogate { noise, targets, unit, spread, .. } = &surrogate;
        let estimates = matches!(noise, NoiseEvidence::AtMost(_))
            .then(|| Estimates::new(space, &surrogate))
            .transpose()?;
        let miss = |(reading, target): (&Reading, &Option<f64>)| {
            let &Some(target) = target else { return Ok(None) };
            let excess = match (estimates.as_ref().and_then(|all| all.at(&reading.point)), &form) {
                (Some(own), Form::Graded) => (own.value + MARGIN * own.std_dev) / unit / spread,
                (Some(_), Form::Censored(Some(edge))) => {
                    let (mean, variance) = edge.latent.predict_at(&space.place(&reading.point))?;
                    (MARGIN + mean / (1.0 + variance).sqrt()).max(target / spread)
                }
                _ => target / spread,
            };
            Ok(Some(excess.max(0.0) + 0.0))
        };
        let misses = readings.iter().zip(targets).map(miss).collect::<Result<_>>()?;
        Ok(Self { surrogate, form, misses })
    }

    /// Whether it is likelier to hold at a place than not.
    pub fn is_believed_at(&self, place: &DVector<f64>) -> Result<bool> {
        Ok(match &self.form {
            Form::Graded => self.surrogate.posterior.mean_at(place)? <= 0.0,
            Form::Censored(Some(edge)) => edge.latent.mean_at(place)? <= 0.0,
            Form::Censored(None) => true,
        })
    }
}

/// The most by which a trial at this point misses any constraint, known or measured. It is 0 if the trial is feasible.
pub(super) fn miss(
    space: &UnitCube,
    constraints: &[Constraint],
    trial: usize,
    point: &[f64],
) -> f64 {
    let misses = constraints.iter().filter_map(|own| own.misses[trial]);
    misses.fold(f64::from(!space.admits(point)), f64::max)
}
