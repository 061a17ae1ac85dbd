//! How long to sample.

use crate::Result;
use crate::error::ensure_within;

/// Options for [`Gp::mcmc_with`](crate::Gp::mcmc_with).
///
/// ```
/// use covary::mcmc::McmcOptions;
///
/// let thorough = McmcOptions::new().with_draws(2000).with_target_acceptance(0.95);
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct McmcOptions {
    pub(super) chains: usize,
    pub(super) warm_up: usize,
    pub(super) draws: usize,
    pub(super) target_acceptance: f64,
}

impl Default for McmcOptions {
    fn default() -> Self {
        Self::new()
    }
}

pub(super) const FEWEST_DRAWS: usize = 8;

impl McmcOptions {
    /// Four chains, each with 500 steps of warm-up and then 500 draws, aiming to accept 0.9.
    pub fn new() -> Self {
        Self { chains: 4, warm_up: 500, draws: 500, target_acceptance: 0.9 }
    }

    /// Sets the number of chains, from 1 to 1,024. They run in parallel.
    #[must_use]
    pub fn with_chains(self, chains: usize) -> Self {
        Self { chains, ..self }
    }

    /// Sets the steps, from 20 to a million, in which each chain tunes itself and keeps no draw.
    #[must_use]
    pub fn with_warm_up(self, steps: usize) -> Self {
        Self { warm_up: steps, ..self }
    }

    /// Sets the draws in each chain, from 8 to a million.
    #[must_use]
    pub fn with_draws(self, draws: usize) -> Self {
        Self { draws, ..self }
    }

    /// Sets the acceptance rate at which the step size aims, from 0.5 to 0.999. Raise it if there
    /// are divergences.
    #[must_use]
    pub fn with_target_acceptance(self, rate: f64) -> Self {
        Self { target_acceptance: rate, ..self }
    }

    pub(super) fn check(&self) -> Result<()> {
        ensure_within("number of chains", self.chains, 1..=1024)?;
        ensure_within("warm-up", self.warm_up, 20..=1_000_000)?;
        ensure_within("number of draws", self.draws, FEWEST_DRAWS..=1_000_000)?;
        ensure_within("target acceptance", self.target_acceptance, 0.5..=0.999)
    }
}
