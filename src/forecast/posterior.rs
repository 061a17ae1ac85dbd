//! The fitted models of a series, and their forecasts.

use super::member::{Member, Model};
use super::prediction::{Forecast, Mixed};
use super::prior::{Forecaster, Scale};
use super::series::SAMPLE;
use super::structure::{Structure, period_name};
use super::transform::Transformed;
use crate::data::{Inputs, Observations, QUERY, ensure_columns, read_points};
use crate::fit::FitReport;
use crate::gp::ProcessExt;
use crate::numeric::{Points, memory};
use crate::params::NamedParam;
use crate::{Error, Result};
use nalgebra::DMatrix;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;
use std::fmt;
use std::sync::Arc;

/// A forecaster given a series, from [`Forecaster::fit`].
///
/// It prints what it found in plain words, and then the parameters of its likeliest model. Its forecasts are of the series
/// as it now goes: they allow for no new outliers or level shifts.
///
/// ```
/// use covary::forecast::Forecaster;
///
/// let days = Vec::from_iter((0..50).map(f64::from));
/// let mut load = Vec::from_iter(days.iter().map(|day| 20.0 + (day * day).sin() + if *day < 30.0 { 0.0 } else { 15.0 }));
/// (load[7], load[12]) = (f64::NAN, 999.0);
///
/// let posterior = Forecaster::new().fit(&days, &load)?;
/// println!("{posterior}");
/// assert_eq!((posterior.outliers(), posterior.level_shifts()), (&[12][..], &[30.0][..]));
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone)]
pub struct ForecastPosterior {
    pub(super) forecaster: Forecaster,
    pub(super) structure: Structure,
    /// The weightiest first.
    pub(super) members: Vec<Member>,
    /// The rows that were fitted, and those that came later, as given.
    pub(super) fitted: Arc<Observations>,
    pub(super) later: Vec<Observations>,
    /// The numbers of all those, without and with any that were missing.
    pub(super) counts: [usize; 2],
    pub(super) outliers: Vec<usize>,
}

impl ForecastPosterior {
    pub(super) fn new(
        forecaster: Forecaster,
        structure: Structure,
        members: Vec<Member>,
        fitted: Observations,
        outliers: Vec<usize>,
    ) -> Self {
        let counts = [fitted.len(), fitted.given_len()];
        Self {
            forecaster,
            structure,
            members,
            fitted: fitted.into(),
            later: Vec::new(),
            counts,
            outliers,
        }
    }

    /// All its rows, as given.
    pub(super) fn data(&self) -> Result<Observations> {
        // Joined in pairs, so that the time is not quadratic.
        fn joined(parts: &[Observations]) -> Result<Observations> {
            match parts.split_at(parts.len() / 2) {
                ([], [one]) => Ok(one.clone()),
                (first, second) => joined(first)?.followed_by(&joined(second)?),
            }
        }
        match self.later.is_empty() {
            true => Ok(Observations::clone(&self.fitted)),
            false => self.fitted.followed_by(&joined(&self.later)?),
        }
    }

    /// The doubt about the variances that were fitted, as three multiples of them with their weights: Gauss–Hermite nodes
    /// for a log-normal factor, which is about what a χ² of ν degrees leaves. The rows share those among several variances.
    fn variance_scales(&self) -> [(f64, f64); 3] {
        let rows = (self.fitted.len() - self.structure.medians.len()) as f64;
        let (step, bias) = ((6.0 / (0.2 * rows).clamp(2.0, 30.0)).sqrt().exp(), 1.0 + 5.0 / rows);
        // A profile has taken up some of the noise, and will repeat it.
        let bias =
            bias * (1.0 + 2.0 * self.structure.profile_size() as f64 / rows.min(SAMPLE as f64));
        [(1.0 / 6.0, bias / step), (2.0 / 3.0, bias), (1.0 / 6.0, bias * step)]
    }

    fn noise_factors(&self, x: &DMatrix<f64>) -> Vec<f64> {
        (0..x.nrows())
            .map(|row| self.structure.noise_factors.at(&self.structure, Points::of(x), row))
            .collect()
    }

    pub(super) fn read_query(&self, x: &(impl Inputs + ?Sized)) -> Result<DMatrix<f64>> {
        let x = read_points(x, QUERY)?;
        if x.nrows() > 0 {
            ensure_columns("columns in the query", self.fitted.x.ncols(), x.ncols())?;
        }
        Ok(x)
    }

    pub(super) fn forecast_by(
        &self,
        models: &[Member],
        x: &DMatrix<f64>,
        is_observed: bool,
    ) -> Result<Forecast> {
        let mut members = Vec::new();
        for Member { choice, model } in models {
            let (latent, noise) = match (model, is_observed) {
                (Model::Counts(posterior), true) => {
                    return posterior.predict_observed(x).and_then(Forecast::of_counts);
                }
                (Model::Counts(posterior), false) => {
                    return posterior.predict(x).and_then(Forecast::of_counts);
                }
                (Model::Gaussian(posterior), true) => {
                    (posterior.predict_observed(x)?, posterior.expected_noise_variance())
                }
                (Model::Gaussian(posterior), false) => (posterior.predict(x)?, 0.0),
            };
            members.push((choice.weight, choice.transform, latent, noise));
        }
        let is_rounded = is_observed && models[0].choice.transform.is_rounded;
        Forecast::mixing(Mixed {
            members,
            scales: self.variance_scales(),
            factors: self.noise_factors(x),
            is_rounded,
        })
    }

    /// The forecast of new observations at the times in `x`, which also has any covariates. Times may lie anywhere, so it fills
    /// gaps too.
    ///
    /// # Errors
    /// If the points are invalid or have other columns than the series, or the work would pass the memory limit.
    pub fn predict_observed(&self, x: &(impl Inputs + ?Sized)) -> Result<Forecast> {
        self.forecast_by(&self.members, &self.read_query(x)?, true)
    }

    /// The same for the series without its noise.
    ///
    /// # Errors
    /// As [`predict_observed`](Self::predict_observed).
    pub fn predict(&self, x: &(impl Inputs + ?Sized)) -> Result<Forecast> {
        self.forecast_by(&self.members, &self.read_query(x)?, false)
    }

    /// Paths that the observations may take, a column each. Add up a path for the total over some times.
    ///
    /// # Errors
    /// As [`predict_observed`](Self::predict_observed).
    pub fn sample_observed(
        &self,
        x: &(impl Inputs + ?Sized),
        count: usize,
        rng: &mut (impl Rng + ?Sized),
    ) -> Result<DMatrix<f64>> {
        self.paths(&self.read_query(x)?, count, true, &mut &mut *rng)
    }

    /// The same for the series without its noise.
    ///
    /// # Errors
    /// As [`predict_observed`](Self::predict_observed).
    pub fn sample(
        &self,
        x: &(impl Inputs + ?Sized),
        count: usize,
        rng: &mut (impl Rng + ?Sized),
    ) -> Result<DMatrix<f64>> {
        self.paths(&self.read_query(x)?, count, false, &mut &mut *rng)
    }

    fn paths(
        &self,
        x: &DMatrix<f64>,
        count: usize,
        is_observed: bool,
        rng: &mut dyn Rng,
    ) -> Result<DMatrix<f64>> {
        let numbers = (2 * x.nrows() + 1) as f64 * count as f64;
        memory::check("sampling", numbers, self.forecaster.memory_limit, "draw fewer at a time")?;
        let weights = Vec::from_iter(self.members.iter().map(|member| member.choice.weight));
        let factors = self.noise_factors(x);
        let picks = Vec::from_iter((0..count).map(|_| pick(&weights, rng)));
        let (mut paths, scales) = (memory::zero_matrix(x.nrows(), count)?, self.variance_scales());
        for (index, Member { choice, model }) in self.members.iter().enumerate() {
            let posterior = match model {
                Model::Counts(posterior) if is_observed => {
                    return posterior.sample_observed(x, count, rng);
                }
                Model::Counts(posterior) => return posterior.sample(x, count, rng),
                Model::Gaussian(posterior) => posterior,
            };
            let own = Vec::from_iter((0..count).filter(|&path| picks[path] == index));
            let (draws, latent) = (posterior.sample(x, own.len(), rng)?, posterior.predict(x)?);
            let noise = if is_observed { posterior.expected_noise_variance() } else { 0.0 };
            for (draw, path) in draws.column_iter().zip(own) {
                let (_, scale) = scales[pick(&scales.map(|(weight, _)| weight), rng)];
                for (row, scale) in factors.iter().map(|factor| factor * scale).enumerate() {
                    let (mean, variance) = (latent.mean()[row], latent.variance()[row] + noise);
                    let centre =
                        Transformed::new(choice.transform, [mean, scale * variance], noise).mean;
                    let gap =
                        draw[row] - mean + noise.sqrt() * rng.sample::<f64, _>(StandardNormal);
                    let value = choice.transform.response(centre + scale.sqrt() * gap);
                    paths[(row, path)] = if is_observed && choice.transform.is_rounded {
                        value.round()
                    } else {
                        value
                    };
                }
            }
        }
        Ok(paths)
    }

    /// The settings that it came from. The fitted values are in [`params`](Self::params).
    pub fn model(&self) -> &Forecaster {
        &self.forecaster
    }

    /// The periods of its seasons, the shortest first.
    pub fn periods(&self) -> Vec<f64> {
        let names = (0..self.structure.seasons.len()).map(period_name);
        names.filter_map(|name| self.param(&name).ok()).collect()
    }

    /// The scales that it averages over, each with its weight, the greatest first.
    pub fn scales(&self) -> Vec<(Scale, f64)> {
        let mut scales = Vec::<(Scale, f64)>::new();
        for Member { choice, .. } in &self.members {
            match scales.iter_mut().find(|(scale, _)| *scale == choice.transform.shown()) {
                Some((_, weight)) => *weight += choice.weight,
                None => scales.push((choice.transform.shown(), choice.weight)),
            }
        }
        scales.sort_by(|a, b| b.1.total_cmp(&a.1));
        scales
    }

    /// The rows that it has set aside as outliers, counted among all those given.
    pub fn outliers(&self) -> &[usize] {
        &self.outliers
    }

    /// The first time at each new level.
    pub fn level_shifts(&self) -> &[f64] {
        &self.structure.shifts
    }

    /// The parameters of the model with the most weight. Variances are on its scale.
    pub fn params(&self) -> &[NamedParam] {
        self.members[0].params()
    }

    /// The value of one of the [`params`](Self::params).
    ///
    /// # Errors
    /// If no parameter has this name. The error lists those that exist.
    pub fn param(&self, name: &str) -> Result<f64> {
        let known = || self.params().iter().map(|param| param.name().to_owned()).collect();
        let found = self.params().iter().find(|param| param.name() == name);
        found
            .map(NamedParam::value)
            .ok_or_else(|| Error::UnknownParam { name: name.into(), known: known() })
    }

    /// How the search for those went, or `None` if rows have come since.
    pub fn fit_report(&self) -> Option<&FitReport> {
        self.later.is_empty().then_some(&self.members[0].choice.fit_report)
    }
}

/// An index, with these probabilities.
fn pick(weights: &[f64], rng: &mut dyn Rng) -> usize {
    let mut left = rng.random::<f64>();
    weights[1..]
        .iter()
        .position(|weight| {
            left -= weight;
            left < 0.0
        })
        .map_or(0, |index| index + 1)
}

impl fmt::Debug for ForecastPosterior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ForecastPosterior")
            .field("points", &self.counts[0])
            .field("periods", &self.periods())
            .field("scales", &self.scales())
            .finish_non_exhaustive()
    }
}
