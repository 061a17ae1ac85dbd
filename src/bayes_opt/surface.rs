//! An acquisition as a function of the place, for one choice.
//!
//! It has two parts: what a result would be worth, from the objectives' models, and the chance that there is a
//! feasible one, from the models of the constraints and of failure. Their logarithms add.

use super::Belief;
use super::acquisition::{CustomRule, Rule, scheduled_beta};
use super::history::Taken;
use super::hypervolume::{MOST_OBJECTIVES, Undominated, non_dominated};
use super::moments::{Limits, Model};
use super::situation::Situation;
use super::space::UnitCube;
use crate::Result;
use crate::gp::ApproximateFunction;
use nalgebra::{DMatrix, DVector};
use rand::rngs::Xoshiro256PlusPlus;

const FEATURES: usize = 1024;
/// The best results, around which the search looks closely.
const LEADERS: usize = 4;

pub(super) struct Surface<'a> {
    space: &'a UnitCube,
    /// With the pending and failed places in them.
    objectives: Vec<Model>,
    limits: Limits,
    score: Score<'a>,
    /// Of the surrogates' values. Only a custom score sees the user's units.
    units: Vec<f64>,
    /// The best gain in the first objective at a feasible place that is tried or pending.
    best: f64,
    spread: f64,
    round: usize,
    pub leaders: Vec<DVector<f64>>,
}

enum Score<'a> {
    /// Until some place is feasible, any that is would do.
    Nothing,
    Improvement(Undominated),
    /// With √β.
    Ucb(f64),
    Draw(Box<ApproximateFunction>),
    CustomRule(&'a CustomRule),
}

impl<'a> Surface<'a> {
    pub fn new(
        situation: &Situation<'a>,
        taken: &Taken<'_>,
        rng: &mut Xoshiro256PlusPlus,
    ) -> Result<Self> {
        let &Situation { space, objectives, rule, .. } = situation;
        let (tried, round) = (situation.tried(), taken.all().count() + 1);
        let gains = situation.feasible_gains(&tried, &taken.pending)?;
        let kept = non_dominated(&gains);
        let front = Vec::from_iter(kept.iter().map(|&index| gains[index].clone()));
        let feasible = tried.partition_point(|own| own.miss == 0.0);
        let others = kept.into_iter().filter(|&index| (LEADERS..feasible).contains(&index));
        let leaders = (0..LEADERS.min(tried.len())).chain(others).map(|i| tried[i].place.clone());

        let believers = objectives.iter().map(|own| {
            own.believing(taken.pending.iter().chain(&taken.failed).chain(&taken.violated))
        });
        let believers = believers.collect::<Result<Vec<_>>>()?;
        let score = match *rule {
            _ if front.is_empty() => Score::Nothing,
            Rule::ExpectedImprovement => Score::Improvement(situation.undominated(&front, &gains)),
            Rule::Ucb { beta } => Score::Ucb(beta.sqrt()),
            Rule::ScheduledUcb { delta, factor } => {
                let beta =
                    scheduled_beta(delta, round as f64, space.count(), space.columns() as f64);
                Score::Ucb(factor.sqrt() * beta.sqrt())
            }
            Rule::Thompson => {
                Score::Draw(believers[0].sample_approximate_function(FEATURES, rng)?.into())
            }
            Rule::CustomRule(ref custom) => Score::CustomRule(custom),
        };
        // A custom score may have any scale, so only a constraint that the user has declared may change it.
        let limits =
            Limits::new(situation, &taken.pending, !matches!(score, Score::CustomRule(_)))?;
        let models =
            objectives.iter().zip(believers).map(|(own, it)| Model::new(own, it, own.sign));
        Ok(Self {
            space,
            objectives: models.collect(),
            limits,
            score,
            units: objectives.iter().map(|own| own.unit).collect(),
            best: front.first().map_or(0.0, |gains| gains[0]),
            spread: objectives.first().map_or(1.0, |own| own.spread),
            round,
            leaders: leaders.collect(),
        })
    }

    /// Whether a difference of 1 means the same in every problem.
    pub fn is_logarithmic(&self) -> bool {
        match self.score {
            Score::Nothing | Score::Improvement(_) => true,
            Score::Ucb(_) | Score::Draw(_) => !self.limits.is_empty(),
            Score::CustomRule(_) => false,
        }
    }

    /// A score as it would be if the surrogates had the user's units.
    pub fn in_users_units(&self, score: f64) -> f64 {
        match self.score {
            Score::Nothing | Score::CustomRule(_) => score,
            _ if self.is_logarithmic() => {
                score + self.units.iter().map(|unit| unit.ln()).sum::<f64>()
            }
            _ => score * self.units[0],
        }
    }

    /// The score at each row, with −∞ for NaN.
    pub fn scores(&self, places: &DMatrix<f64>) -> Result<DVector<f64>> {
        let worth = match &self.score {
            Score::Nothing => DVector::zeros(places.nrows()),
            Score::Draw(draw) => {
                draw.values(places)?.map(|value| self.rectified(self.objectives[0].sign * value)[0])
            }
            _ => {
                let each = self.objectives.iter().map(|own| own.moments(places));
                let (each, mut slopes) =
                    (each.collect::<Result<Vec<_>>>()?, [[0.0; 2]; MOST_OBJECTIVES]);
                DVector::from_fn(places.nrows(), |row, _| match self.score {
                    Score::CustomRule(own) => {
                        self.custom(own, &places.row(row).transpose(), each[0][row])
                    }
                    _ => {
                        self.formula(&Vec::from_iter(each.iter().map(|own| own[row])), &mut slopes)
                    }
                })
            }
        };
        Ok((worth + self.limits.log_chances(places)?).map(|score| score.max(f64::NEG_INFINITY)))
    }

    /// The score at one place, and its gradient.
    pub fn slopes(&self, place: &DVector<f64>) -> Result<(f64, DVector<f64>)> {
        let (worth, chance) = (self.worth(place)?, self.limits.slopes(place)?);
        Ok((worth.0 + chance.0, worth.1 + chance.1))
    }

    /// The same without the chance.
    fn worth(&self, place: &DVector<f64>) -> Result<(f64, DVector<f64>)> {
        let mut gradient = DVector::zeros(place.len());
        let Some(first) = self.objectives.first() else { return Ok((0.0, gradient)) };
        match &self.score {
            Score::Nothing => Ok((0.0, gradient)),
            Score::Draw(draw) => {
                let [score, rate] = self.rectified(first.sign * draw.value_at(place)?);
                Ok((score, draw.gradient_at(place.as_slice())? * (first.sign * rate)))
            }
            Score::CustomRule(custom) => {
                let [gain, std_dev] = first.moments_at(place)?;
                let [of_gain, of_std_dev] = first.gradients(place, std_dev)?;
                for d in 0..place.len() {
                    let step =
                        (1e-6 * self.space.widths[d]).min(1e-3 * std_dev / of_std_dev[d].abs());
                    let [above, below] = [step, -step].map(|step| {
                        let mut moved = place.clone();
                        moved[d] += step;
                        self.custom(
                            custom,
                            &moved,
                            [gain + step * of_gain[d], std_dev + step * of_std_dev[d]],
                        )
                    });
                    gradient[d] = (above - below) / (2.0 * step);
                }
                Ok((self.custom(custom, place, [gain, std_dev]), gradient))
            }
            Score::Improvement(_) | Score::Ucb(_) => {
                let moments = self.objectives.iter().map(|own| own.moments_at(place));
                let (moments, mut slopes) =
                    (moments.collect::<Result<Vec<_>>>()?, [[0.0; 2]; MOST_OBJECTIVES]);
                let score = self.formula(&moments, &mut slopes);
                for ((model, [_, std_dev]), [by_gain, by_std_dev]) in
                    self.objectives.iter().zip(moments).zip(slopes)
                {
                    let [of_gain, of_std_dev] = model.gradients(place, std_dev)?;
                    gradient += of_gain * by_gain + of_std_dev * by_std_dev;
                }
                Ok((score, gradient))
            }
        }
    }

    /// A built-in score. It sets the derivatives by each objective's gain and standard deviation.
    fn formula(&self, moments: &[[f64; 2]], slopes: &mut [[f64; 2]]) -> f64 {
        let width = match &self.score {
            Score::Improvement(region) => return region.log_expected_gain(moments, slopes),
            Score::Ucb(width) => *width,
            _ => 0.0,
        };
        let [score, rate] = self.rectified(moments[0][0] + width * moments[0][1]);
        slopes[0] = [rate, rate * width];
        score
    }

    /// A hoped-for gain, with its derivative. If a chance is to multiply it, it is the logarithm of the
    /// improvement, smoothed to fall off as a power so that it never outweighs the chance.
    fn rectified(&self, gain: f64) -> [f64; 2] {
        let softness = 1e-6 * self.spread;
        match (gain - self.best) / softness {
            _ if self.limits.is_empty() => [gain, 1.0],
            u => [(0.5 * softness).ln() + u.asinh(), (softness * u.hypot(1.0)).recip()],
        }
    }

    fn custom(&self, custom: &CustomRule, place: &DVector<f64>, [gain, std_dev]: [f64; 2]) -> f64 {
        let (point, sign) = (&self.space.point(place.as_slice()), self.objectives[0].sign);
        let [mean, std_dev, best] =
            [sign * gain, std_dev, sign * self.best].map(|value| value * self.units[0]);
        custom.0(&Belief { point, mean, std_dev, best, sign, round: self.round })
    }
}
