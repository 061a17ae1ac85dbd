//! The draws, and the predictions that average over them.

use super::diagnostics::Diagnostics;
use crate::data::{Inputs, Observations, QUERY, read_points};
use crate::fit::{Warning, write_table};
use crate::numeric::{blocks, memory, parallel};
use crate::params::{Tabulated, significant};
use crate::{Error, Gp, Mixture, Posterior, Prediction, ProcessExt, Result};
use nalgebra::{DMatrix, DVector};
use rand::{Rng, RngExt};
use std::fmt;

/// Draws of a Gaussian process's parameters given data, from [`Gp::mcmc`].
///
/// It holds no factor, so a prediction conditions once for each draw. Ask for many points in one
/// call, or [`thin`](Self::thin) the draws. It prints as a table of the parameters.
///
/// ```
/// use covary::prelude::*;
/// use covary::rand::{SeedableRng, rngs::StdRng};
///
/// let about = |value: f64| Param::new(value).with_prior(Prior::log_normal(value.ln(), 1.0));
/// let gp = Gp::new(Rbf::new(about(1.0)).with_variance(about(1.0))).with_noise_variance(about(0.01));
/// let (x, y) = ([0.0, 1.0, 2.0, 3.0, 4.0], [0.0, 0.8, 0.9, 0.1, -0.8]);
/// let posterior = gp.mcmc(&x, &y, &mut StdRng::seed_from_u64(1))?;
/// println!("{posterior}");
/// assert!(posterior.r_hat("rbf.length_scale")? < 1.05);
///
/// let (lower, upper) = posterior.predict(&[2.5])?.interval(0.95)?;
/// assert!(lower[0] < 0.6 && 0.6 < upper[0]);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone)]
pub struct McmcPosterior {
    gp: Gp,
    pub(super) data: Observations,
    draws: DMatrix<f64>,
    chains: usize,
    /// For each parameter that was drawn.
    pub(super) diagnostics: Vec<Option<Diagnostics>>,
    divergences: usize,
    pub(super) warnings: Vec<Warning>,
}

impl McmcPosterior {
    pub(super) fn new(
        gp: Gp,
        data: Observations,
        draws: DMatrix<f64>,
        chains: usize,
        sampled: &[usize],
        divergences: usize,
    ) -> Self {
        let diagnose = |param| {
            sampled
                .contains(&param)
                .then(|| Diagnostics::new(draws.column(param).as_slice(), chains))
        };
        let diagnostics = (0..draws.ncols()).map(diagnose).collect();
        Self { gp, data, draws, chains, diagnostics, divergences, warnings: Vec::new() }
    }

    /// The prior, as it was written.
    pub fn gp(&self) -> &Gp {
        &self.gp
    }

    /// A row for each draw, chain after chain, and a column for each item of [`Gp::params`].
    pub fn draws(&self) -> &DMatrix<f64> {
        &self.draws
    }

    /// The draws of one parameter.
    ///
    /// # Errors
    /// If no parameter has this name.
    pub fn param(&self, name: &str) -> Result<DVector<f64>> {
        Ok(self.draws.column(self.gp.table.index_of(name)?).into())
    }

    /// The number of chains.
    pub fn chains(&self) -> usize {
        self.chains
    }

    /// The rank-normalised split R-hat of one parameter. Above 1.01, the chains disagree. It is
    /// infinite if they never moved.
    ///
    /// # Errors
    /// If no parameter has this name, or it was not drawn.
    pub fn r_hat(&self, name: &str) -> Result<f64> {
        Ok(self.diagnostics_of(name)?.r_hat)
    }

    /// How many independent draws would locate the bulk of one parameter's posterior as well.
    ///
    /// # Errors
    /// As [`r_hat`](Self::r_hat).
    pub fn effective_sample_size(&self, name: &str) -> Result<f64> {
        Ok(self.diagnostics_of(name)?.effective_size)
    }

    /// The draws whose trajectory broke down, which hints at a region that the chains cannot enter.
    pub fn divergences(&self) -> usize {
        self.divergences
    }

    /// Doubts about the data: outliers, and copies of rows, which were skipped.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Whether every R-hat is at most 1.01, every effective size at least 400, and nothing diverged.
    pub fn converged(&self) -> bool {
        self.has_mixed() && self.divergences == 0
    }

    /// The function's value at each point, as the mixture over the draws.
    ///
    /// # Errors
    /// As [`ProcessExt::predict`], and if the mixture would pass the [memory limit](Gp::with_memory_limit).
    pub fn predict(&self, x: &(impl Inputs + ?Sized)) -> Result<Mixture> {
        self.mixture(&read_points(x, QUERY)?, Posterior::predict)
    }

    /// A new observation at each point: [`predict`](Self::predict) with each draw's noise added.
    ///
    /// # Errors
    /// As [`predict`](Self::predict).
    pub fn predict_observed(&self, x: &(impl Inputs + ?Sized)) -> Result<Mixture> {
        self.mixture(&read_points(x, QUERY)?, Posterior::predict_observed)
    }

    /// `count` draws of the function at the points, a column each, and each under parameters of its own.
    ///
    /// # Errors
    /// As [`ProcessExt::sample`].
    pub fn sample(
        &self,
        x: &(impl Inputs + ?Sized),
        count: usize,
        rng: &mut (impl Rng + ?Sized),
    ) -> Result<DMatrix<f64>> {
        let x = read_points(x, QUERY)?;
        memory::check(
            "sampling",
            x.nrows() as f64 * count as f64,
            self.gp.memory_limit,
            "draw fewer at a time",
        )?;
        let mut samples = memory::zero_matrix(x.nrows(), count)?;
        for sample in samples.as_mut_slice().chunks_mut(x.nrows().max(1)) {
            let posterior = self.posterior(rng.random_range(0..self.draws.nrows()))?;
            sample.copy_from_slice(posterior.sample(&x, 1, rng)?.as_slice());
        }
        Ok(samples)
    }

    /// The posterior at the parameters of one row of [`draws`](Self::draws), for its components,
    /// slopes and the rest.
    ///
    /// # Errors
    /// If there is no such row.
    pub fn posterior(&self, draw: usize) -> Result<Posterior> {
        if draw >= self.draws.nrows() {
            let reason = format!(
                "it is {draw}, but there are {} draws, which count from 0",
                self.draws.nrows()
            );
            return Err(Error::argument("draw", reason));
        }
        Posterior::new(
            self.gp.with_values(self.draws.row(draw).transpose().as_slice()),
            self.data.clone(),
        )
    }

    /// A copy with every `step`th draw of each chain, which predicts that many times faster. Its
    /// diagnostics are those of the draws kept.
    ///
    /// # Errors
    /// If `step` is 0, or would leave a chain fewer than 8 draws.
    pub fn thin(&self, step: usize) -> Result<Self> {
        let length = self.draws.nrows() / self.chains;
        let most = length / super::options::FEWEST_DRAWS;
        if !(1..=most).contains(&step) {
            return Err(Error::argument(
                "step",
                format!("it is {step}, but must be from 1 to {most} for chains of {length} draws"),
            ));
        }
        let rows: Vec<usize> =
            (0..self.draws.nrows()).filter(|row| (row % length).is_multiple_of(step)).collect();
        let thinned = Self::new(
            self.gp.clone(),
            self.data.clone(),
            self.draws.select_rows(&rows),
            self.chains,
            &self.sampled(),
            self.divergences,
        );
        Ok(Self { warnings: self.warnings.clone(), ..thinned })
    }

    pub(super) fn sampled(&self) -> Vec<usize> {
        (0..self.diagnostics.len()).filter(|&param| self.diagnostics[param].is_some()).collect()
    }

    fn has_mixed(&self) -> bool {
        self.diagnostics
            .iter()
            .flatten()
            .all(|found| found.r_hat <= 1.01 && found.effective_size >= 400.0)
    }

    fn diagnostics_of(&self, name: &str) -> Result<Diagnostics> {
        let found = self.diagnostics[self.gp.table.index_of(name)?];
        found.ok_or_else(|| {
            Error::param(name, "it is fixed or held, so it was not drawn; ask about a free one")
        })
    }

    fn mixture(
        &self,
        x: &DMatrix<f64>,
        predict: fn(&Posterior, &DMatrix<f64>) -> Result<Prediction>,
    ) -> Result<Mixture> {
        let (count, n) = (self.draws.nrows(), self.data.len());
        let advice = "predict at fewer points at a time, or `thin` the draws";
        memory::check(
            "the mixture",
            8.0 * count as f64 * x.nrows() as f64,
            self.gp.memory_limit,
            advice,
        )?;
        let mut predictions = Vec::with_capacity(count);
        for draws in blocks(0..count, 64) {
            let flops = if n <= 1500 {
                draws.len() as f64 * self.gp.plan(&self.data).cost.effort.flops
            } else {
                0.0
            };
            for prediction in parallel::map(draws, flops, |draw| predict(&self.posterior(draw)?, x))
            {
                predictions.push((1.0, prediction?));
            }
        }
        Mixture::new(predictions)
    }
}

/// Each parameter's median, central 90% interval and diagnostics, and any warnings.
impl fmt::Display for McmcPosterior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Gaussian process posterior on {}, by MCMC", self.data)?;
        self.gp.describe(f)?;
        writeln!(
            f,
            "chains: {}, draws: {}, divergences: {}",
            self.chains,
            self.draws.nrows(),
            self.divergences
        )?;
        let rows = self.gp.params().iter().enumerate().map(|(index, param)| {
            let mut sorted = self.draws.column(index).as_slice().to_vec();
            sorted.sort_by(f64::total_cmp);
            let [median, low, high] =
                [50, 5, 95].map(|percent| significant(sorted[sorted.len() * percent / 100], 5));
            let (name, blank) = (param.name().escape_debug().to_string(), String::new);
            match self.diagnostics[index] {
                Some(found) => [
                    name,
                    median,
                    low,
                    high,
                    format!("{:.3}", found.r_hat),
                    format!("{:.0}", found.effective_size),
                    blank(),
                ],
                None => [
                    name,
                    median,
                    blank(),
                    blank(),
                    blank(),
                    blank(),
                    if param.is_fixed() { "fixed" } else { "held" }.into(),
                ],
            }
        });
        write_table(f, ["parameter", "median", "5%", "95%", "R-hat", "eff. size", ""], rows)?;
        if !self.has_mixed() {
            write!(
                f,
                "\n\nwarning: the chains have not mixed well; take more draws, or give narrower priors"
            )?;
        }
        if self.divergences > 0 {
            write!(
                f,
                "\n\nwarning: some draws diverged; raise the target acceptance, or give narrower priors"
            )?;
        }
        self.warnings.iter().try_for_each(|warning| write!(f, "\n\nwarning: {warning}"))
    }
}

impl fmt::Debug for McmcPosterior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McmcPosterior")
            .field("gp", &self.gp)
            .field("draws", &self.draws.nrows())
            .finish_non_exhaustive()
    }
}
