//! One of the models that a forecast averages.

use super::prior::Scale;
use super::structure::{Habit, Structure};
use super::transform::Transform;
use crate::Result;
use crate::data::Observations;
use crate::fit::{self, Doubt, FitOptions, FitReport};
use crate::generalized::{Family, GeneralizedGp, GeneralizedPosterior};
use crate::gp::{self, Component, Gp, Posterior};
use crate::params::{NamedParam, Param, Tabulated};
use std::sync::Arc;

/// The deviation of a log rate that the priors for counts are scaled by.
const LOG_RATE_SPREAD: f64 = 0.5;

/// What defines a member, beside its structure and rows.
#[derive(Clone, Debug)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(deny_unknown_fields)
)]
pub(super) struct Choice {
    pub weight: f64,
    pub transform: Transform,
    pub habit: Habit,
    pub spread: f64,
    pub values: Vec<f64>,
    pub doubt: Doubt,
    pub fit_report: FitReport,
}

#[derive(Clone)]
pub(super) struct Member {
    pub choice: Arc<Choice>,
    pub model: Model,
}

#[derive(Clone)]
pub(super) enum Model {
    Gaussian(Box<Posterior>),
    Counts(Box<GeneralizedPosterior>),
}

/// A member before it has met all the rows.
pub(super) struct Trial {
    pub choice: Choice,
    /// On the rows that it was fitted to, and on the latent scale.
    pub posterior: Posterior,
    /// The log likelihood of the targets themselves.
    pub evidence: f64,
}

pub(super) fn transformed(data: &Observations, transform: Transform) -> Observations {
    Observations { y: data.y.map(|y| transform.latent(y)[0]), ..data.clone() }
}

impl Trial {
    pub fn new(
        structure: &Structure,
        data: &Observations,
        (transform, habit): (Transform, Habit),
        options: &FitOptions<'_>,
    ) -> Result<Self> {
        let latent = Arc::new(transformed(data, transform));
        let spread = structure.spread(&latent);
        let gp = structure.prior(data.points(), spread, habit);
        let fit::Found { values, report } = gp::search(&gp, &latent, options)?;
        let posterior = fit::conditioned(&gp, values, |gp| Posterior::new(gp, latent.clone()))?;
        // The likelihood is of what the mean leaves, which has fewer dimensions than there are rows.
        let free = 1.0
            - posterior.trend().map_or(0, |trend| trend.features.count) as f64 / data.len() as f64;
        let slopes = data.y.iter().filter(|&&y| y != 0.0).map(|&y| transform.latent(y)[1]);
        let evidence = posterior.log_marginal_likelihood() + free * slopes.sum::<f64>();
        let params = posterior.gp().params();
        let choice = Choice {
            weight: 1.0,
            transform,
            habit,
            spread,
            values: params.iter().map(NamedParam::value).collect(),
            doubt: Doubt::NONE.with_periods(params, &report),
            fit_report: report,
        };
        Ok(Self { choice, posterior, evidence })
    }
}

fn counting(gp: Gp) -> GeneralizedGp {
    GeneralizedGp::new(gp.with_noise_variance(Param::fixed(0.0)), Family::negative_binomial())
}

impl Choice {
    pub fn of_counts(
        structure: &Structure,
        data: &Observations,
        options: &FitOptions<'_>,
    ) -> Result<Self> {
        let (habit, most) = (Habit::Level, (data.len() as f64 / 6.0).max(1.0));
        // At a dispersion near the number of rows, zeros no longer bound the mean.
        let mut model = counting(structure.prior(data.points(), LOG_RATE_SPREAD, habit));
        model.set_param("dispersion", Param::new(0.3).with_bounds(1e-8, most))?;
        let posterior = model.fit_with(&data.x, &data.y, options.clone())?;
        Ok(Self {
            weight: 1.0,
            transform: Transform::new(Scale::Counts, data.y.as_slice()),
            habit,
            spread: LOG_RATE_SPREAD,
            values: posterior.model().params().iter().map(NamedParam::value).collect(),
            doubt: Doubt::NONE,
            fit_report: posterior.fit_report().expect("it was fitted").clone(),
        })
    }

    /// A `model` with its values, which may come from a file.
    fn filled<M: Tabulated>(&self, model: M) -> Result<M> {
        let count = model.table().params().len();
        match self.doubt.values.iter().chain([&self.values]).all(|values| values.len() == count) {
            true => Ok(model.with_values(&self.values)),
            false => Err(crate::Error::argument(
                "saved model",
                "its values do not match its parameters; the data is damaged",
            )),
        }
    }
}

impl Member {
    /// Each on some sorted rows.
    pub fn all(
        structure: &Structure,
        data: &Observations,
        choices: Vec<Choice>,
    ) -> Result<Vec<Self>> {
        let data = Observations { rows: (0..data.len()).collect(), ..data.clone() };
        choices.into_iter().map(|choice| Self::new(structure, &data, choice)).collect()
    }

    fn new(structure: &Structure, data: &Observations, choice: Choice) -> Result<Self> {
        let gp = structure.prior(data.points(), choice.spread, choice.habit);
        let model = match choice.transform.scale {
            Scale::Counts => {
                Model::Counts(choice.filled(counting(gp))?.condition(&data.x, &data.y)?.into())
            }
            _ => {
                let posterior =
                    Posterior::new(choice.filled(gp)?, transformed(data, choice.transform))?;
                Model::Gaussian(posterior.with_doubt(choice.doubt.clone())?.streaming()?.into())
            }
        };
        Ok(Self { choice: choice.into(), model })
    }

    /// The same with `more` rows.
    pub fn followed_by(&self, more: &Observations) -> Result<Self> {
        let model = match &self.model {
            Model::Gaussian(posterior) => {
                let mut posterior = posterior.share();
                posterior.take_in(&transformed(more, self.choice.transform))?;
                Model::Gaussian(posterior.into())
            }
            Model::Counts(posterior) => {
                let mut posterior = posterior.clone();
                posterior.update(&more.x, &more.y)?;
                Model::Counts(posterior)
            }
        };
        Ok(Self { choice: self.choice.clone(), model })
    }

    /// Each row's surprise, given those before it.
    pub fn innovations(&self) -> Option<&[f64]> {
        let Model::Gaussian(posterior) = &self.model else { return None };
        Some(posterior.solved().solution.whitened.as_slice())
    }

    pub fn params(&self) -> &[NamedParam] {
        match &self.model {
            Model::Gaussian(posterior) => posterior.gp().params(),
            Model::Counts(posterior) => posterior.model().params(),
        }
    }

    /// The coefficient of its first regressor, or 0 if it has none.
    pub fn first_effect(&self) -> Result<f64> {
        let coefficients = match &self.model {
            Model::Gaussian(posterior) => posterior.mean_coefficients()?,
            Model::Counts(posterior) => posterior.latent().mean_coefficients()?,
        };
        Ok(coefficients.mean().get(1).copied().unwrap_or(0.0))
    }

    pub fn component(&self, name: &str) -> Result<Component> {
        match &self.model {
            Model::Gaussian(posterior) => posterior.component(name),
            Model::Counts(posterior) => posterior.latent().component(name),
        }
    }
}
