//! Where a search stands, as its models see it: which places are feasible, and what is left to improve on.

use super::acquisition::Rule;
use super::constraint::{self, Constraint};
use super::edge::Edge;
use super::history::Trial;
use super::hypervolume::{Undominated, default_reference};
use super::space::UnitCube;
use super::surrogate::Surrogate;
use crate::Result;
use crate::gp::ProcessExt;
use nalgebra::DVector;

/// What an acquisition is made from.
pub(super) struct Situation<'a> {
    pub space: &'a UnitCube,
    pub trials: &'a [Trial],
    /// There are none until an evaluation has succeeded.
    pub objectives: &'a [Surrogate],
    pub constraints: &'a [Constraint],
    pub failures: Option<&'a Edge>,
    pub rule: &'a Rule,
    /// In the user's units.
    pub reference_point: Option<&'a [f64]>,
}

/// A place that is tried, as the models see it.
pub(super) struct Held {
    pub place: DVector<f64>,
    /// There are none if the objective failed.
    pub gains: Vec<f64>,
    /// The greatest excess, in spreads, or 0 if it is feasible.
    pub miss: f64,
}

impl Situation<'_> {
    /// Those that are tried, the least miss and then the best gain first.
    pub fn tried(&self) -> Vec<Held> {
        let mut tried =
            Vec::from_iter(self.trials.iter().enumerate().filter_map(|(index, trial)| {
                let gain = |own: &Surrogate| Some(own.sign * own.means[index]?);
                let gains: Vec<f64> =
                    self.objectives.iter().map(gain).collect::<Option<_>>().unwrap_or_default();
                let miss = constraint::miss(self.space, self.constraints, index, &trial.point);
                let is_of_use = !gains.is_empty() || (trial.is_violated() && miss > 0.0);
                is_of_use.then(|| Held { place: self.space.place(&trial.point), gains, miss })
            }));
        let gain = |own: &Held| own.gains.first().copied().unwrap_or(f64::MIN);
        tried.sort_by(|a, b| a.miss.total_cmp(&b.miss).then(gain(b).total_cmp(&gain(a))));
        tried
    }

    /// The gains of the `tried` places that are feasible, and of the pending ones that are believed to be.
    pub fn feasible_gains(
        &self,
        tried: &[Held],
        pending: &[DVector<f64>],
    ) -> Result<Vec<Vec<f64>>> {
        let feasible = tried.iter().filter(|own| own.miss == 0.0);
        let mut gains = Vec::from_iter(feasible.map(|own| own.gains.clone()));
        for place in pending.iter().filter(|_| !self.objectives.is_empty()) {
            let beliefs = self.constraints.iter().map(|own| own.is_believed_at(place));
            if !beliefs.collect::<Result<Vec<_>>>()?.contains(&false) {
                let gain = |own: &Surrogate| Ok(own.sign * own.posterior.mean_at(place)?);
                gains.push(self.objectives.iter().map(gain).collect::<Result<_>>()?);
            }
        }
        Ok(gains)
    }

    pub fn undominated(&self, front: &[Vec<f64>], feasible: &[Vec<f64>]) -> Undominated {
        let reference = match self.reference_point {
            _ if self.objectives.len() == 1 => front[0].clone(),
            Some(given) => {
                self.objectives.iter().zip(given).map(|(own, &at)| own.gain(at)).collect()
            }
            None => default_reference(front, feasible),
        };
        Undominated::new(front, &reference)
    }
}
