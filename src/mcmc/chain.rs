//! One chain of the No-U-Turn sampler.

use super::McmcOptions;
use super::coordinates::Coordinates;
use crate::data::Observations;
use crate::params::Tabulated;
use crate::{Error, Gp, Posterior, Result};
use nuts_rs::{
    Chain, CpuLogpFunc, CpuMath, CpuMathError, DiagNutsSettings, HasDims, LogpError, Settings,
};
use rand::Rng;
use rand::rngs::Xoshiro256PlusPlus;
use std::collections::HashMap;
use std::fmt::Display;

/// The posterior density of the coordinates.
#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    pub gp: &'a Gp,
    pub data: &'a Observations,
    pub coordinates: &'a Coordinates,
}

pub(super) struct Draws {
    /// Every parameter's value, draw after draw.
    pub values: Vec<f64>,
    pub divergences: usize,
}

pub(super) fn run(
    target: Target<'_>,
    index: usize,
    options: &McmcOptions,
    mut rng: Xoshiro256PlusPlus,
) -> Result<Draws> {
    let mut settings = DiagNutsSettings {
        num_tune: options.warm_up as u64,
        num_draws: options.draws as u64,
        ..Default::default()
    };
    settings.adapt_options.step_size_settings.target_accept = options.target_acceptance;
    let mut chain =
        settings.new_chain(index as u64, CpuMath::new(target), &mut rng).map_err(failure)?;
    let mut start = || chain.set_position(&target.coordinates.start(index, &mut rng));
    (0..100).fold(start(), |outcome, _| outcome.or_else(|_| start())).map_err(failure)?;

    let mut draws = Draws { values: Vec::new(), divergences: 0 };
    for step in 0..options.warm_up + options.draws {
        let (position, progress) = chain.draw().map_err(failure)?;
        if step >= options.warm_up {
            draws.values.extend(target.coordinates.values(&position));
            draws.divergences += usize::from(progress.diverging);
        }
    }
    Ok(draws)
}

fn failure(cause: impl Display) -> Error {
    Error::argument(
        "model",
        format!(
            "the sampler could not go on ({cause:#}); give narrower priors, and let the model have some noise"
        ),
    )
}

/// A position at which the model cannot be conditioned.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub(super) struct NoDensity(#[from] Error);

impl LogpError for NoDensity {
    fn is_recoverable(&self) -> bool {
        !matches!(self.0, Error::TooLarge { .. })
    }
}

impl HasDims for Target<'_> {
    fn dim_sizes(&self) -> HashMap<String, u64> {
        HashMap::from([("unconstrained_parameter".into(), self.dim() as u64)])
    }
}

impl CpuLogpFunc for Target<'_> {
    type LogpError = NoDensity;
    type FlowParameters = ();
    type ExpandedVector = Vec<f64>;

    fn dim(&self) -> usize {
        self.coordinates.len()
    }

    fn logp(&mut self, position: &[f64], gradient: &mut [f64]) -> Result<f64, NoDensity> {
        let posterior = Posterior::new(
            self.gp.with_values(&self.coordinates.values(position)),
            self.data.clone(),
        )?;
        let by_param = posterior.log_marginal_likelihood_gradient()?;
        let density = posterior.log_marginal_likelihood()
            + self.coordinates.log_prior(position, by_param.as_slice(), gradient);
        match gradient.iter().chain([&density]).all(|number| number.is_finite()) {
            true => Ok(density),
            false => Err(Error::Overflow { what: "the log prior", row: None }.into()),
        }
    }

    fn expand_vector<R: Rng + ?Sized>(
        &mut self,
        _: &mut R,
        position: &[f64],
    ) -> Result<Vec<f64>, CpuMathError> {
        Ok(position.to_vec())
    }
}
