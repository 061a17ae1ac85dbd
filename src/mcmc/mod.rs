//! Hyperparameters integrated out, by Markov chain Monte Carlo. Needs the feature `mcmc`.
//!
//! [`Gp::fit`] predicts a Gaussian around the best values. [`Gp::mcmc`] draws the parameters from their posterior with the No-U-Turn sampler of
//! nuts-rs, and predicts with the mixture over those draws.

mod chain;
mod coordinates;
mod diagnostics;
mod options;
mod posterior;
#[cfg(feature = "serde")]
mod saved;

pub use options::McmcOptions;
pub use posterior::McmcPosterior;

use crate::data::{Inputs, Observations, Outputs};
use crate::fit::{FitOptions, Warning};
use crate::numeric::{memory, parallel};
use crate::params::{NamedParam, Role};
use crate::{Gp, Result};
use coordinates::Coordinates;
use nalgebra::DMatrix;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

impl Gp {
    /// Draws the parameters from their posterior given `y` at `x`. Needs the feature `mcmc`.
    ///
    /// A free parameter with no prior is uniform between its bounds, if they are finite, and otherwise gets its
    /// [default prior](Self::with_default_priors). A constant mean with neither has a flat one, and a variance that `fit` would hold is held.
    /// Chains start around the optima that `fit` finds. The default run takes some 30,000 gradients of
    /// the likelihood, so it suits up to a few hundred points.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), and if no parameter is free.
    pub fn mcmc(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
        rng: &mut (impl Rng + ?Sized),
    ) -> Result<McmcPosterior> {
        self.mcmc_with(x, y, McmcOptions::new(), rng)
    }

    /// [`mcmc`](Self::mcmc), with options.
    ///
    /// # Errors
    /// As [`mcmc`](Self::mcmc), and if an option is out of its range.
    pub fn mcmc_with(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
        options: McmcOptions,
        rng: &mut (impl Rng + ?Sized),
    ) -> Result<McmcPosterior> {
        run(self, Observations::new(x, y)?, &options, Xoshiro256PlusPlus::from_rng(rng))
    }
}

fn run(
    gp: &Gp,
    data: Observations,
    options: &McmcOptions,
    mut rng: Xoshiro256PlusPlus,
) -> Result<McmcPosterior> {
    options.check()?;
    let total = options.chains * options.draws;
    memory::check(
        "the draws",
        3.0 * total as f64 * gp.params().len() as f64,
        gp.memory_limit,
        "draw fewer",
    )?;
    let is_improper = |param: &NamedParam| {
        param.kind.role != Role::Mean
            && !param.bounds().is_some_and(|(lower, upper)| (upper - lower).is_finite())
    };
    let gp = &gp.with_priors_for(&data, is_improper)?;
    let fitted = gp.fit_to(data.clone(), &FitOptions::new().plug_in())?;
    let is_about_rows =
        |warning: &&Warning| matches!(warning, Warning::Outliers { .. } | Warning::Copies { .. });
    let warnings = fitted
        .fit_report()
        .iter()
        .flat_map(|report| report.warnings())
        .filter(is_about_rows)
        .cloned()
        .collect();
    let data = data.skipping(&data.copies()).into_owned();
    let gp = &*gp.centred_on(data.points());
    let coordinates = Coordinates::new(&fitted)?;
    drop(fitted);

    let seeds: Vec<_> =
        (0..options.chains).map(|chain| (chain, Xoshiro256PlusPlus::from_rng(&mut rng))).collect();
    // Large problems keep the threads busy within each gradient, and hold one factor at a time.
    let flops =
        if data.len() <= 1500 { gp.plan(&data).cost.effort.flops * total as f64 } else { 0.0 };
    let chains = parallel::map(seeds, flops, |(index, rng)| {
        chain::run(
            chain::Target { gp, data: &data, coordinates: &coordinates },
            index,
            options,
            rng,
        )
    });
    let chains = chains.into_iter().collect::<Result<Vec<_>>>()?;
    let draws = DMatrix::from_row_iterator(
        total,
        gp.params().len(),
        chains.iter().flat_map(|chain| &chain.values).copied(),
    );
    let divergences = chains.iter().map(|chain| chain.divergences).sum();
    let mut posterior = McmcPosterior::new(
        gp.clone(),
        data,
        draws,
        options.chains,
        &coordinates.sampled(),
        divergences,
    );
    posterior.warnings = warnings;
    Ok(posterior)
}
