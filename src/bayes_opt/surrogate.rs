//! The model of the objective: its default form, and how it is kept fitted.

use super::design;
use super::space::Space;
use crate::data::{Observations, Targets};
use crate::gp::{Gp, Posterior, ProcessExt, nugget};
use crate::kernels::{Kernel, Matern};
use crate::params::{Param, Prior, Tabulated};
use crate::{FitOptions, Result};
use nalgebra::{DMatrix, DVector};
use std::borrow::Cow;
use std::collections::HashSet;

/// Values that differ by less are as one, since the square of their spread would underflow.
pub(super) const LEAST_RANGE: f64 = 1e-140;

/// The parameters from the last fit, and the number of results that it saw.
#[derive(Clone, Debug)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(deny_unknown_fields)
)]
pub(super) struct Fitted {
    pub results: usize,
    pub values: Vec<f64>,
}

#[derive(Clone, Debug)]
pub(super) struct Surrogate {
    pub posterior: Posterior,
    pub fitted: Fitted,
    /// 1 to maximise, and −1 to minimise.
    pub sign: f64,
    /// The targets' standard deviation, or a stand-in if they are all one.
    pub spread: f64,
    /// At each result.
    pub means: DVector<f64>,
    /// The results, best mean first.
    pub ranking: Vec<usize>,
}

impl Surrogate {
    /// Fits the user's `gp`, or else the default one, from where the `last` fit ended.
    pub fn new(
        space: &Space,
        (gp, is_noise_free): (Option<&Gp>, bool),
        sign: f64,
        (places, values): (DMatrix<f64>, Vec<f64>),
        last: Option<&Fitted>,
    ) -> Result<Self> {
        let first = design::default_size(space.columns()) + 2;
        let is_default = gp.is_none();
        let y = DVector::from(if is_default { tamed(&values, sign, first) } else { values });
        let is_flat = y.max() - y.min() < LEAST_RANGE;
        let spread = match is_flat {
            false => y.add_scalar(-y.mean()).norm() / (y.len() as f64).sqrt(),
            true => y[0].abs().max(1.0),
        };
        let gp =
            gp.map_or_else(|| Cow::Owned(default_gp(space, spread, is_noise_free)), Cow::Borrowed);
        let level = if y[0].abs() < LEAST_RANGE { 0.0 } else { y[0] };
        let targets = y.map(|value| if is_flat { level } else { value });
        let mut posterior = refit(&gp, Observations::new(&places, &targets)?, last)?;
        let gp = posterior.gp().clone();
        let fitted = Fitted {
            results: y.len(),
            values: gp.params().iter().map(|param| param.value()).collect(),
        };

        // If the only noise is the nugget that the fit needed, the values are nearer to the truth.
        let (noise, place) = (gp.noise_variance.value, places.rows(0, 1));
        let rounding = 4.0 * nugget(y.len()) * gp.kernel().matrix(&place, &place)?[0];
        let has_only_nugget = noise <= rounding.min(1e-6 * spread * spread);
        if has_only_nugget && is_default {
            let sharper = gp.with_noise_variance(noise / 64.0).condition(&places, &targets);
            posterior = sharper.unwrap_or(posterior);
        }
        let means = if has_only_nugget || is_flat { y } else { posterior.predict_mean(&places)? };
        let mut ranking = Vec::from_iter(0..means.len());
        ranking.sort_by(|&i, &j| (sign * means[j]).total_cmp(&(sign * means[i])));
        Ok(Self { posterior, fitted, sign, spread, means, ranking })
    }

    /// Whether a second evaluation of a point could say anything new.
    pub fn is_noisy(&self) -> bool {
        self.posterior.gp().noise_variance.value > (1e-3 * self.spread).powi(2)
    }

    /// The posterior if the objective at these places were known to be its present mean: the
    /// *kriging believer*. Its mean is the same, but nothing is left to learn there.
    pub fn believing<'p>(
        &self,
        places: impl Iterator<Item = &'p DVector<f64>>,
    ) -> Result<Cow<'_, Posterior>> {
        let (places, real) = (Vec::from_iter(places), &self.posterior);
        if places.is_empty() {
            return Ok(Cow::Borrowed(real));
        }
        let (mut data, gp) = (Observations::clone(&real.data), real.gp());
        data.known_noise.fill(gp.noise_variance.value + real.jitter());
        let believed = real.predict(&places)?;
        // Enough noise that the matrix factors, however close the places are.
        let rounding = 16.0 * nugget(data.len() + places.len());
        let noise =
            places.iter().map(|place| Ok(rounding * gp.kernel().matrix(&[place], &[place])?[0]));
        let noise = noise.collect::<Result<Vec<f64>>>()?;
        let believed = Observations::new(
            &places,
            &Targets::new(believed.mean()).with_noise_variances(&noise),
        )?;
        Posterior::new(gp.clone().with_noise_variance(0.0), data.followed_by(&believed)?)
            .map(Cow::Owned)
    }
}

/// A Matérn 5/2 kernel with a length scale for each column, and priors on the scale of the box and
/// the targets, which keep the first fits sensible.
pub(super) fn default_gp(space: &Space, spread: f64, is_noise_free: bool) -> Gp {
    let about = |mode: f64, sigma: f64| {
        Param::new(mode).with_prior(Prior::log_normal(mode.ln() + sigma * sigma, sigma))
    };
    // Points lie further apart in more dimensions, by √d.
    let share = 0.25 * (space.columns() as f64).sqrt();
    let kernel = Matern::ard(space.widths.iter().map(|width| about(share * width, 1.5)));
    // A few noisy values can always be interpolated. With a shape of 2 the noise falls to nothing only
    // once several of them have been predicted exactly.
    let (variance, shape) = (spread * spread, if is_noise_free { 1.0 } else { 2.0 });
    let noise = Param::new(1e-3 * variance).with_prior(Prior::gamma(shape, 5.0 / variance));
    Gp::new(kernel.with_variance(about(variance, 2.0))).with_noise_variance(noise)
}

/// A local search from the last fit, and a global one each time the results have grown by a fifth.
fn refit(gp: &Gp, data: Observations, last: Option<&Fitted>) -> Result<Posterior> {
    let stage = |results: usize| (results as f64).log(1.2) as usize;
    let global = FitOptions::new().with_max_starts(8);
    let warm = last.and_then(|last| {
        let (gp, data) = (gp.with_values(&last.values), data.clone());
        let posterior = if last.results == data.len() {
            Posterior::new(gp, data)
        } else if stage(last.results) < stage(data.len()) {
            gp.fit_to(data, &global)
        } else {
            gp.fit_to(data, &FitOptions::local().reviving())
        };
        posterior.ok()
    });
    warm.map_or_else(|| gp.fit_to(data, &global), Ok)
}

/// Draws in the values that are far worse than usual, in their order. A diverged run or a penalty
/// would otherwise set the model's scale, and leave no detail among the good values.
///
/// What is usual is the median of the `first` that differ, since later ones crowd around the best.
fn tamed(values: &[f64], sign: f64, first: usize) -> Vec<f64> {
    let mut seen = HashSet::new();
    let distinct = values.iter().filter(|value| seen.insert(value.to_bits()));
    let mut usual = Vec::from_iter(distinct.take(first).map(|value| sign * value));
    usual.sort_by(|a, b| b.total_cmp(a));
    let median = usual[(usual.len() - 1) / 2];
    let best = values.iter().fold(median, |best, value| best.max(sign * value));
    let reach = 3.0 * (best - median);
    let tame = |&value: &f64| match (median - sign * value) / reach {
        beyond if beyond > 1.0 && reach > 0.0 => sign * (median - reach * (2.0 - beyond.recip())),
        _ => value,
    };
    values.iter().map(tame).collect()
}
