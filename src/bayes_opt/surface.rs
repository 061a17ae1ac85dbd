//! An acquisition as a function of the place, for one choice.

use super::Belief;
use super::acquisition::{CustomRule, Rule, log_expected_improvement, scheduled_beta};
use super::history::Taken;
use super::space::UnitCube;
use super::surrogate::Surrogate;
use crate::Result;
use crate::gp::{ApproximateFunction, Posterior, ProcessExt};
use nalgebra::{DMatrix, DVector};
use rand::rngs::Xoshiro256PlusPlus;
use std::borrow::Cow;

const FEATURES: usize = 1024;

pub(super) struct Surface<'a> {
    space: &'a UnitCube,
    /// With the pending and failed places in it.
    posterior: Cow<'a, Posterior>,
    score: Score<'a>,
    sign: f64,
    /// Of the surrogate's values. Only a custom score sees the user's units.
    unit: f64,
    /// The best posterior mean at a place that is tried or pending.
    best: f64,
    round: usize,
    /// Rounding can take a variance to 0, where no rule has a slope.
    least_variance: f64,
}

enum Score<'a> {
    ExpectedImprovement,
    /// With √β.
    Ucb(f64),
    Draw(Box<ApproximateFunction>),
    CustomRule(&'a CustomRule),
}

impl<'a> Surface<'a> {
    pub fn new(
        space: &'a UnitCube,
        surrogate: &'a Surrogate,
        taken: &Taken<'_>,
        rule: &'a Rule,
        rng: &mut Xoshiro256PlusPlus,
    ) -> Result<Self> {
        let (sign, round) = (surrogate.sign, taken.all().count() + 1);
        let posterior = surrogate.believing(taken.pending.iter().chain(&taken.failed))?;
        let mut best = surrogate.means[surrogate.ranking[0]];
        for place in &taken.pending {
            best = sign * (sign * best).max(sign * posterior.mean_at(place)?);
        }
        let score = match *rule {
            Rule::ExpectedImprovement => Score::ExpectedImprovement,
            Rule::Ucb { beta } => Score::Ucb(beta.sqrt()),
            Rule::ScheduledUcb { delta, factor } => {
                let beta =
                    scheduled_beta(delta, round as f64, space.count(), space.columns() as f64);
                Score::Ucb(factor.sqrt() * beta.sqrt())
            }
            Rule::Thompson => {
                Score::Draw(posterior.sample_approximate_function(FEATURES, rng)?.into())
            }
            Rule::CustomRule(ref custom) => Score::CustomRule(custom),
        };
        let least_variance = (1e-10 * surrogate.spread).powi(2);
        Ok(Self {
            space,
            posterior,
            score,
            sign,
            unit: surrogate.unit,
            best,
            round,
            least_variance,
        })
    }

    /// Whether a difference of 1 means the same in every problem.
    pub fn is_logarithmic(&self) -> bool {
        matches!(self.score, Score::ExpectedImprovement)
    }

    /// A score as it would be if the surrogate had the user's units.
    pub fn in_users_units(&self, score: f64) -> f64 {
        match self.score {
            Score::ExpectedImprovement => score + self.unit.ln(),
            Score::Ucb(_) | Score::Draw(_) => score * self.unit,
            Score::CustomRule(_) => score,
        }
    }

    /// The score at each row, with −∞ for NaN.
    pub fn scores(&self, places: &DMatrix<f64>) -> Result<DVector<f64>> {
        if let Score::Draw(draw) = &self.score {
            return Ok(draw.values(places)? * self.sign);
        }
        let prediction = self.posterior.predict(places)?;
        Ok(DVector::from_fn(places.nrows(), |row, _| {
            let mean = prediction.mean()[row];
            let std_dev = self.std_dev(prediction.variance()[row]);
            let score = match self.score {
                Score::CustomRule(custom) => {
                    self.custom(custom, &places.row(row).transpose(), mean, std_dev)
                }
                _ => self.formula(mean, std_dev)[0],
            };
            score.max(f64::NEG_INFINITY)
        }))
    }

    /// The score at one place, and its gradient.
    pub fn slopes(&self, place: &DVector<f64>) -> Result<(f64, DVector<f64>)> {
        if let Score::Draw(draw) = &self.score {
            return Ok((
                self.sign * draw.value_at(place)?,
                draw.gradient_at(place.as_slice())? * self.sign,
            ));
        }
        let (mean, variance) = self.posterior.predict_at(place)?;
        let std_dev = self.std_dev(variance);
        let of_mean = self.posterior.mean_gradient(&[place])?.row(0).transpose();
        let of_std_dev =
            self.posterior.variance_gradient(&[place])?.row(0).transpose() / (2.0 * std_dev);
        let Score::CustomRule(custom) = self.score else {
            let [score, by_mean, by_std_dev] = self.formula(mean, std_dev);
            return Ok((score, of_mean * by_mean + of_std_dev * by_std_dev));
        };
        let gradient = DVector::from_fn(place.len(), |d, _| {
            let step = (1e-6 * self.space.widths[d]).min(1e-3 * std_dev / of_std_dev[d].abs());
            let [above, below] = [step, -step].map(|step| {
                let mut moved = place.clone();
                moved[d] += step;
                self.custom(
                    custom,
                    &moved,
                    mean + step * of_mean[d],
                    std_dev + step * of_std_dev[d],
                )
            });
            (above - below) / (2.0 * step)
        });
        Ok((self.custom(custom, place, mean, std_dev), gradient))
    }

    fn std_dev(&self, variance: f64) -> f64 {
        (variance + self.least_variance).sqrt()
    }

    /// A built-in score, and its derivatives by the mean and the standard deviation.
    fn formula(&self, mean: f64, std_dev: f64) -> [f64; 3] {
        let [score, by_gain, by_std_dev] = match self.score {
            Score::Ucb(width) => [self.sign * mean + width * std_dev, 1.0, width],
            _ => log_expected_improvement(self.sign * (mean - self.best), std_dev),
        };
        [score, self.sign * by_gain, by_std_dev]
    }

    fn custom(&self, custom: &CustomRule, place: &DVector<f64>, mean: f64, std_dev: f64) -> f64 {
        let point = &self.space.point(place.as_slice());
        let [mean, std_dev, best] = [mean, std_dev, self.best].map(|value| value * self.unit);
        custom.0(&Belief { point, mean, std_dev, best, sign: self.sign, round: self.round })
    }
}
