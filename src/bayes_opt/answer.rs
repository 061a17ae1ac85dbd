//! Which of the points told are feasible, and which of those are best.

use super::constraint;
use super::estimates::{Estimate, Estimates};
use super::hypervolume::{Undominated, default_reference, non_dominated};
use super::repeats::{NoiseEvidence, by_point};
use super::{Best, Front, Optimizer, Trial};
use crate::{Error, Result};

impl Optimizer {
    /// The answer so far. With several objectives it is the point of the [`front`](Self::front) that has the most
    /// hypervolume by itself, which is a compromise between them.
    ///
    /// Where repeats have shown noise in a constraint, a point is feasible if it meets that with probability 0.95.
    ///
    /// # Errors
    /// If no evaluation has succeeded, if none is feasible ([`Error::NoneFeasible`]), or if a model cannot be fitted.
    pub fn best(&self) -> Result<Best> {
        let Front { mut points, reference_point, hypervolume } = self.front()?;
        let gains = Vec::from_iter(points.iter().map(|best| self.signed(&best.values)));
        let reference = if hypervolume > 0.0 {
            self.signed(&reference_point)
        } else {
            default_reference(&gains, &gains)
        };
        let log_volume = |best: &Best| {
            let sides = self.signed(&best.values).into_iter().zip(&reference);
            sides.map(|(gain, reference)| (gain - reference).max(0.0).ln()).sum::<f64>()
        };
        points.sort_by(|a, b| log_volume(b).total_cmp(&log_volume(a)));
        Ok(points.swap_remove(0))
    }

    /// The Pareto front so far. With one objective it has one point. It includes any that lie beyond the reference point, and
    /// if all do, its hypervolume is 0.
    ///
    /// # Errors
    /// As [`best`](Self::best).
    pub fn front(&self) -> Result<Front> {
        if !self.trials.iter().any(Trial::is_violated) {
            self.checked().and(self.ensure_results())?;
        }
        let ranked = self.ranked()?;
        if ranked.first().is_none_or(|(_, miss)| *miss > 0.0) {
            return Err(self.none_feasible()?);
        }
        let feasible = ranked.iter().take_while(|(_, miss)| *miss == 0.0);
        let gains = Vec::from_iter(feasible.map(|(best, _)| self.signed(&best.values)));
        let kept = non_dominated(&gains);
        let front = Vec::from_iter(kept.iter().map(|&index| gains[index].clone()));
        let reference = self
            .reference_point
            .as_ref()
            .map_or_else(|| default_reference(&front, &gains), |given| self.signed(given));
        Ok(Front {
            points: kept.iter().map(|&index| ranked[index].0.clone()).collect(),
            hypervolume: Undominated::new(&front, &reference).hypervolume,
            reference_point: self.signed(&reference),
        })
    }

    fn none_feasible(&self) -> Result<Error> {
        let (space, constraints) = (self.checked()?, &self.models()?.constraints);
        let measured = self
            .trials
            .iter()
            .enumerate()
            .filter(|(_, own)| own.value().is_some() || own.is_violated());
        let misses = measured
            .map(|(index, own)| (constraint::miss(space, constraints, index, &own.point), own));
        Ok(misses.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(Error::Exhausted, |(_, own)| {
            Error::NoneFeasible { nearest: own.point.clone(), excesses: own.excesses.clone() }
        }))
    }

    /// Each point at which an evaluation succeeded, with how far it misses. The feasible ones come first, by the first objective.
    /// The first of any that tie comes first.
    pub(super) fn ranked(&self) -> Result<Vec<(Best, f64)>> {
        let (space, count) = (self.checked()?, self.goals.len());
        let readings = Vec::from_iter((0..self.outputs()).map(|output| self.readings(output)));
        let is_exact =
            (0..self.outputs()).all(|m| self.noise(m, &readings[m]) == NoiseEvidence::Absent);
        let rows: Vec<(usize, Vec<Estimate>)> = if is_exact {
            let row = |i| {
                Some((
                    i,
                    readings
                        .iter()
                        .map(|own: &Vec<_>| Estimate::exact(&own[i]))
                        .collect::<Option<_>>()?,
                ))
            };
            (0..self.trials.len()).filter_map(row).collect()
        } else {
            let each = self.models()?.surrogates().map(|own| Estimates::new(space, own));
            let each = each.collect::<Result<Vec<_>>>()?;
            let at = |i: usize| each.iter().filter_map(move |own| own.at(&self.trials[i].point));
            by_point(&readings[0]).iter().map(|group| (group[0], at(group[0]).collect())).collect()
        };
        let constraints = if self.constraints > 0 { &self.models()?.constraints[..] } else { &[] };
        let mut ranked = Vec::from_iter(rows.into_iter().map(|(index, own)| {
            let list = |own: &[Estimate], of: fn(&Estimate) -> f64| own.iter().map(of).collect();
            let best = Best {
                point: self.trials[index].point.clone(),
                values: list(&own[..count], |own| own.value),
                std_devs: list(&own[..count], |own| own.std_dev),
                observed: own[0].observed,
                excesses: list(&own[count..], |own| own.value),
                names: space.names.clone(),
            };
            let miss = constraint::miss(space, constraints, index, &best.point);
            (best, miss)
        }));
        let gain = |best: &Best| self.goals[0].sign() * best.value();
        ranked.sort_by(|a, b| a.1.total_cmp(&b.1).then(gain(&b.0).total_cmp(&gain(&a.0))));
        Ok(ranked)
    }
}
