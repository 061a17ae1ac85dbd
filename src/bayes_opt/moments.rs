//! What an acquisition reads of each model, and the chance that a result is feasible.

use super::constraint::{Constraint, Form};
use super::edge::Edge;
use super::situation::Situation;
use super::surrogate::Surrogate;
use crate::Result;
use crate::gp::{Process, ProcessExt};
use crate::numeric::normal::log_cdf;
use nalgebra::{DMatrix, DVector};

/// So many standard deviations inside a limit, the chance of passing it has no slope worth finding.
const SAFE: f64 = 7.0;

/// A process whose mean is taken with a `sign`, and whose variance has something `added`.
pub(super) struct Model {
    process: Box<dyn Process>,
    pub sign: f64,
    added: f64,
}

impl Model {
    pub fn new(surrogate: &Surrogate, process: impl Process + 'static, sign: f64) -> Self {
        // Rounding can take a variance to 0, where no rule has a slope.
        Self { process: Box::new(process), sign, added: (1e-10 * surrogate.spread).powi(2) }
    }

    /// The mean and the standard deviation at each row.
    pub fn moments(&self, places: &DMatrix<f64>) -> Result<Vec<[f64; 2]>> {
        let all = self.process.predict(places)?;
        Ok(all.mean().iter().zip(all.variance()).map(|(&m, &v)| self.adjusted((m, v))).collect())
    }

    pub fn moments_at(&self, place: &DVector<f64>) -> Result<[f64; 2]> {
        self.process.predict_at(place).map(|own| self.adjusted(own))
    }

    fn adjusted(&self, (mean, variance): (f64, f64)) -> [f64; 2] {
        [self.sign * mean, (variance + self.added).sqrt()]
    }

    /// The gradients of the mean, and of the standard deviation given that.
    pub fn gradients(&self, place: &DVector<f64>, std_dev: f64) -> Result<[DVector<f64>; 2]> {
        let of_mean = self.process.mean_gradient(&[place])?.row(0).transpose();
        let of_variance = self.process.variance_gradient(&[place])?.row(0).transpose();
        Ok([of_mean * self.sign, of_variance / (2.0 * std_dev)])
    }
}

/// Models that are each to be at most 0, with the power to which a score takes the chance of that.
pub(super) struct Limits(Vec<(Model, f64)>);

impl Limits {
    /// The measured constraints, with the pending places in them, and perhaps the failures.
    pub fn new(
        situation: &Situation<'_>,
        pending: &[DVector<f64>],
        with_failures: bool,
    ) -> Result<Self> {
        let mut limits = Vec::new();
        let mut edges = Vec::new();
        for Constraint { surrogate, form, .. } in situation.constraints {
            match form {
                Form::Graded => limits
                    .push((Model::new(surrogate, surrogate.believing(pending.iter())?, 1.0), 1.0)),
                Form::Censored(edge) => edges.extend(edge.clone()),
            }
        }
        edges.extend(situation.failures.filter(|_| with_failures).cloned());
        // Rasmussen & Williams (3.80).
        let probit = |Edge { latent, caution }| {
            (Model { process: Box::new(latent), sign: 1.0, added: 1.0 }, caution)
        };
        Ok(Self(limits.into_iter().chain(edges.into_iter().map(probit)).collect()))
    }

    /// The same with the chances as they are.
    pub fn without_caution(self) -> Self {
        Self(self.0.into_iter().map(|(model, _)| (model, 1.0)).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn log_chances(&self, places: &DMatrix<f64>) -> Result<DVector<f64>> {
        let mut logs = DVector::zeros(places.nrows());
        for (limit, power) in &self.0 {
            let each = logs.iter_mut().zip(limit.moments(places)?);
            each.for_each(|(log, [mean, std_dev])| *log += power * log_cdf(-mean / std_dev).value);
        }
        Ok(logs)
    }

    /// The same at one place, with its gradient.
    pub fn slopes(&self, place: &DVector<f64>) -> Result<(f64, DVector<f64>)> {
        let (mut log, mut gradient) = (0.0, DVector::zeros(place.len()));
        for (limit, power) in &self.0 {
            let [mean, std_dev] = limit.moments_at(place)?;
            let (z, chance) = (-mean / std_dev, log_cdf(-mean / std_dev));
            log += power * chance.value;
            if z < SAFE {
                let [of_mean, of_std_dev] = limit.gradients(place, std_dev)?;
                gradient -= (of_mean + of_std_dev * z) * (power * chance.slope / std_dev);
            }
        }
        Ok((log, gradient))
    }
}
