//! Which models a forecast averages, and with what weights.

use super::anomalies::RUN;
use super::member::{Choice, Member, Model, Trial};
use super::pilot::Pilot;
use super::prior::Scale;
use super::series::SAMPLE;
use super::structure::{Habit, NoiseFactors};
use crate::Result;
use crate::data::Observations;
use crate::fit::Doubt;
use crate::numeric::{parallel, vector};

/// Weights are this power of the evidence. No model is true, and an average does better than the likeliest alone.
const TEMPER: f64 = 0.1;
/// The nats by which a steady model must be the likelier, to have as much weight as the wandering ones.
const STEADY_MARGIN: f64 = 4.0;
/// The nats by which counts must be likelier with a trend, to be given one.
const TREND_MARGIN: f64 = 2.0;
const LEAST_WEIGHT: f64 = 0.03;
/// On more rows only the likeliest model is kept.
const MOST_AVERAGED: usize = 50_000;

impl Pilot<'_> {
    /// Given the wandering model's fit on each scale.
    pub fn members(&mut self, trials: Vec<Trial>) -> Result<Vec<Member>> {
        self.structure.noise_factors = NoiseFactors::of(&trials[0].posterior, &self.structure)?;
        self.structure.settle_covariates(self.data.points());
        let (data, transform) = (self.sampled(), trials[0].choice.transform);
        let others =
            parallel::map([Habit::Steady, Habit::Level], 1e6 * data.len() as f64, |habit| {
                let trial = Trial::new(&self.structure, &data, (transform, habit), &self.options)?;
                Ok((
                    trial.posterior.log_marginal_likelihood()
                        - trials[0].posterior.log_marginal_likelihood(),
                    trial.choice,
                ))
            });
        let others = others.into_iter().collect::<Result<Vec<_>>>()?;

        let are_counts = self.are_counts(&trials)?;
        let is_level = others[1].0 + TREND_MARGIN > others[0].0.max(0.0);
        if are_counts
            && is_level
            && let Some(member) = self.count_member(&data)?
        {
            return Ok(vec![member]);
        }
        let mut choices = weighed(trials, others);
        choices
            .iter_mut()
            .filter(|_| are_counts)
            .for_each(|choice| choice.transform = choice.transform.rounded());
        if self.data.len() > MOST_AVERAGED {
            choices = vec![Choice { weight: 1.0, doubt: Doubt::NONE, ..choices.swap_remove(0) }];
        }
        let members = Member::all(&self.structure, &self.data, choices.clone())?;
        if !self.remove_old_outliers(&members[0]) {
            return Ok(members);
        }
        drop(members);
        Member::all(&self.structure, &self.data, choices)
    }

    /// Whether the targets are small whole numbers that scatter at least about as Poisson's do.
    fn are_counts(&self, trials: &[Trial]) -> Result<bool> {
        if let Some(scale) = self.forecaster.scale {
            return Ok(scale == Scale::Counts);
        }
        let y = &self.data.y;
        let linear = trials
            .iter()
            .find(|own| own.choice.transform.scale == Scale::Linear)
            .expect("no scale was set");
        let is_small = || y.min() == 0.0 || vector::quantiles(y.as_slice(), [0.5])[0] <= 20.0;
        if y.iter().any(|&y| Scale::Counts.fault(y).is_some()) || y.max() == 0.0 || !is_small() {
            return Ok(false);
        }
        let held_out = linear.posterior.held_out()?;
        let squares = Vec::from_iter(held_out.rows().map(|row| held_out.residual(row).powi(2)));
        let noise = linear.posterior.gp().values().noise_variance;
        Ok(vector::average(&squares).min(4.0 * noise) > 0.6 * linear.posterior.targets().mean())
    }

    /// A negative binomial model with no trend, which its logarithm would make exponential. `None` if the `sample` does not bound its
    /// mean, as where there are very few events, or a covariate marks days that are always 0.
    fn count_member(&self, sample: &Observations) -> Result<Option<Member>> {
        let attempt = || {
            let choice = Choice::of_counts(&self.structure, sample, &self.options)?;
            let member = Member::all(&self.structure, &self.data, vec![choice])?.swap_remove(0);
            let Model::Counts(posterior) = &member.model else { return Ok(None) };
            let mut later = sample.x.clone();
            later.column_mut(0).add_scalar_mut(self.structure.span);
            let is_bounded = posterior.predict(&later)?.mean().mean() < 2.0 * sample.y.mean();
            Ok(is_bounded.then_some(member))
        };
        attempt().or_else(
            |error: crate::Error| if error.is_about_memory() { Err(error) } else { Ok(None) },
        )
    }

    /// The rows outside the sample have met no test yet. Returns whether any of them failed that of their innovations.
    fn remove_old_outliers(&mut self, member: &Member) -> bool {
        let Some(scores) = member.innovations().filter(|_| self.data.len() > SAMPLE) else {
            return false;
        };
        let sizes = Vec::from_iter(scores.iter().map(|score| score.abs()));
        let least = 8.0 * vector::quantiles(&sizes, [0.99])[0].max(1.0);
        let rows = Vec::from_iter((1..sizes.len() - RUN).filter(|&row| {
            !self.structure.marks(self.data.points(), row)
                && sizes[row] > least
                && sizes[row] > sizes[row - 1]
        }));
        if !rows.is_empty() {
            self.drop_rows(&rows);
        }
        !rows.is_empty()
    }
}

/// The wandering `trials` and the `others`, each of which comes after what it gains over the likeliest of those. The weightiest is first.
fn weighed(trials: Vec<Trial>, others: Vec<(f64, Choice)>) -> Vec<Choice> {
    let (best, top) =
        (trials[0].evidence, others.iter().fold(STEADY_MARGIN, |top, (gain, _)| gain.max(top)));
    let tempered =
        |trial: Trial| Choice { weight: (TEMPER * (trial.evidence - best)).exp(), ..trial.choice };
    let mut choices = Vec::from_iter(trials.into_iter().map(tempered));
    share_out(&mut choices, (STEADY_MARGIN - top).exp());
    choices.extend(
        others.into_iter().map(|(gain, choice)| Choice { weight: (gain - top).exp(), ..choice }),
    );
    share_out(&mut choices, 1.0);
    choices.retain(|choice| choice.weight >= LEAST_WEIGHT);
    share_out(&mut choices, 1.0);
    choices.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    choices
}

fn share_out(choices: &mut [Choice], whole: f64) {
    let total: f64 = choices.iter().map(|choice| choice.weight).sum();
    choices.iter_mut().for_each(|choice| choice.weight *= whole / total);
}
