//! A search's models, and what they predict.

use super::acquisition::Rule;
use super::constraint::{self, Constraint};
use super::dimension::is_same_point;
use super::edge::Edge;
use super::estimates::Estimates;
use super::extremes::least_ordinary;
use super::history::{Reading, Taken, Trial};
use super::moments::Limits;
use super::optimizer::Models;
use super::repeats::NoiseEvidence;
use super::situation::Situation;
use super::space::UnitCube;
use super::surrogate::{Surrogate, Told};
use super::{Optimizer, basins};
use crate::Result;
use crate::data::Inputs;
use crate::distribution::Prediction;
use crate::gp::{Gp, Posterior};
use crate::numeric::parallel;
use nalgebra::DVector;

/// While the search looks for another optimum, one ask in so many still goes to the best.
const POLISH_EVERY: u64 = 4;

impl Optimizer {
    /// The model of the objective, or of the first of several. The default one leaves out penalties, and draws in other
    /// values that are far worse than usual. [`predict`](Self::predict) puts both back.
    ///
    /// It takes the natural logarithm of each [logarithmic](super::Dimension::log) dimension, where
    /// `predict` takes points as they are. It may have no report of its fit.
    ///
    /// # Errors
    /// If no evaluation has succeeded, a model cannot be fitted, or the values are so tiny that their variance underflows.
    pub fn posterior(&self) -> Result<&Posterior> {
        self.ensure_results()?;
        self.models()?.objectives[0].in_users_units()
    }

    /// The objective, or the first of several, without noise and in its own units, at some points of the space. At a point
    /// that was told it is the value told, unless repeats have shown noise.
    ///
    /// # Errors
    /// If no evaluation has succeeded, a model cannot be fitted, or a point is not in the space.
    pub fn predict(&self, x: &(impl Inputs + ?Sized)) -> Result<Prediction> {
        self.predict_objective(0, x)
    }

    /// The same for each objective.
    ///
    /// # Errors
    /// As [`predict`](Self::predict).
    pub fn predict_each(&self, x: &(impl Inputs + ?Sized)) -> Result<Vec<Prediction>> {
        self.checked()?;
        (0..self.goals.len()).map(|m| self.predict_objective(m, x)).collect()
    }

    fn predict_objective(&self, m: usize, x: &(impl Inputs + ?Sized)) -> Result<Prediction> {
        self.ensure_results()?;
        let space = self.checked()?;
        Estimates::new(space, &self.models()?.objectives[m])?.predict(&space.read_all(x)?)
    }

    /// The probability that an evaluation at each point would succeed, and that every constraint holds there. At a point that
    /// was told it is 0 or 1, unless repeats have shown noise.
    ///
    /// # Errors
    /// As [`predict`](Self::predict).
    pub fn feasibility(&self, x: &(impl Inputs + ?Sized)) -> Result<DVector<f64>> {
        let situation = self.situation()?;
        let (space, points) = (situation.space, situation.space.read_all(x)?);
        let places = space.places(points.iter().map(Vec::as_slice));
        let logs = Limits::new(&situation, &[], true)?.without_caution().log_chances(&places)?;
        let is_noisy = situation
            .constraints
            .iter()
            .any(|own| matches!(own.surrogate.noise, NoiseEvidence::AtMost(_)));
        let told = |point: &[f64]| {
            let (index, trial) =
                self.trials.iter().enumerate().find(|(_, own)| is_same_point(&own.point, point))?;
            (!is_noisy).then(|| {
                trial.value().is_some()
                    && constraint::miss(space, situation.constraints, index, point) == 0.0
            })
        };
        Ok(logs.map_with_location(|row, _, log| {
            told(&points[row]).map_or(f64::from(space.admits(&points[row])) * log.exp(), f64::from)
        }))
    }

    pub(super) fn situation(&self) -> Result<Situation<'_>> {
        let (space, models) = (self.checked()?, self.models()?);
        let Models { objectives, constraints, failures, levelled } = models;
        let (rule, reference_point) = (&self.acquisition.0, self.reference_point.as_deref());
        let elsewhere = levelled.as_ref().filter(|_| !self.asked.is_multiple_of(POLISH_EVERY));
        let objectives = elsewhere.map_or(&objectives[..], std::slice::from_ref);
        Ok(Situation {
            space,
            trials: &self.trials,
            objectives,
            constraints,
            failures: failures.as_ref(),
            rule,
            reference_point,
        })
    }

    /// The user's model of an output, if there is one.
    pub(super) fn gp_of(&self, output: usize) -> Option<&Gp> {
        self.gp.as_ref().filter(|_| output < self.goals.len())
    }

    pub(super) fn noise(&self, output: usize, readings: &[Reading]) -> NoiseEvidence {
        let is_fixed = |gp: &Gp| gp.noise_variance.is_fixed && gp.noise_variance.value > 0.0;
        if self.is_noise_free {
            return NoiseEvidence::Absent;
        }
        match NoiseEvidence::from_repeats(readings) {
            NoiseEvidence::Absent => NoiseEvidence::Absent,
            _ if self.gp_of(output).is_some_and(is_fixed) => NoiseEvidence::AtMost(f64::INFINITY),
            shown => shown,
        }
    }

    /// For each objective, the gain below which a value is a penalty. A model of the user's own takes every value.
    ///
    /// A penalty marks the whole evaluation, so with several objectives it must be one in all of them. A cliff in only
    /// one may be a part of the trade-off.
    fn least_ordinary(&self, space: &UnitCube) -> Vec<f64> {
        let results = self.trials.iter().filter(|trial| trial.value().is_some());
        let gains = Vec::from_iter(results.map(|trial| self.signed(&trial.values)));
        let least = Vec::from_iter((0..self.goals.len()).map(|m| {
            least_ordinary(&Vec::from_iter(gains.iter().map(|own| own[m])), space.columns())
        }));
        let is_alike =
            |own: &Vec<f64>| own.iter().zip(&least).all(|(g, l)| (g < l) == (own[0] < least[0]));
        match self.gp.is_none() && gains.iter().all(is_alike) {
            true => least,
            false => vec![f64::NEG_INFINITY; least.len()],
        }
    }

    pub(super) fn taken<'a>(&self, space: &'a UnitCube) -> Taken<'a> {
        let (least, sign) = (self.least_ordinary(space)[0], self.goals[0].sign());
        Taken::new(space, &self.trials, &self.pending, |values| sign * values[0] >= least)
    }

    pub(super) fn models(&self) -> Result<&Models> {
        if let Some(models) = self.models.get() {
            return Ok(models);
        }
        let (space, count) = (self.checked()?, self.goals.len());
        let modelled = match self.ensure_results() {
            Ok(()) => count,
            Err(_) if self.trials.iter().any(Trial::is_violated) => 0,
            Err(error) => return Err(error),
        };
        let (least, readings) = (
            self.least_ordinary(space),
            Vec::from_iter((0..self.outputs()).map(|m| self.readings(m))),
        );
        let told = |output: usize| Told {
            trials: &readings[output],
            sign: self.goals.get(output).map_or(-1.0, |goal| goal.sign()),
            noise: self.noise(output, &readings[output]),
            gp: self.gp_of(output),
            fitted: self.fitted.get(output),
            least_ordinary: least.get(output).copied().unwrap_or(f64::NEG_INFINITY),
        };
        let flops = |models: usize| (models * self.trials.len().pow(2)) as f64 * 1e4;
        let objectives = parallel::map(0..modelled, flops(modelled), |m| {
            Surrogate::of_objective(space, &told(m))
        });
        let constraints = parallel::map(count..self.outputs(), flops(self.constraints), |m| {
            Constraint::new(space, &told(m))
        });
        let (objectives, taken) =
            (objectives.into_iter().collect::<Result<Vec<_>>>()?, self.taken(space));
        let models = Models {
            levelled: match (&objectives[..], &self.acquisition.0) {
                ([only], Rule::ExpectedImprovement) if self.constraints == 0 => {
                    basins::levelled(space, only, &told(0))?
                }
                _ => None,
            },
            objectives,
            failures: Edge::new(space, &taken.succeeded, &taken.failed)?,
            constraints: constraints.into_iter().collect::<Result<_>>()?,
        };
        Ok(self.models.get_or_init(|| models))
    }
}
