//! The model of the objective: its default form, and how it is kept fitted.

use super::space::Space;
use crate::data::{Observations, Targets};
use crate::gp::{Gp, Posterior, ProcessExt, nugget};
use crate::kernels::{Kernel, Matern};
use crate::params::{Param, Prior};
use crate::{FitOptions, Result};
use nalgebra::{DMatrix, DVector};
use std::borrow::Cow;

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
        gp: Option<&Gp>,
        sign: f64,
        (places, values): (DMatrix<f64>, Vec<f64>),
        last: Option<&Fitted>,
    ) -> Result<Self> {
        let y = DVector::from(if gp.is_some() {
            values
        } else {
            tamed(&values, sign, 10.max(2 * space.columns()))
        });
        let spread = match y.max() > y.min() {
            true => y.add_scalar(-y.mean()).norm() / (y.len() as f64).sqrt(),
            false => y[0].abs().max(1.0),
        };
        let gp = gp.map_or_else(|| Cow::Owned(default_gp(space, spread)), Cow::Borrowed);
        let posterior = refit(&gp, Observations::new(&places, &y)?, last)?;
        // If the only noise is what keeps the matrix regular, the values are nearer to the truth.
        let prior_variance =
            posterior.gp().kernel().matrix(&places.rows(0, 1), &places.rows(0, 1))?[0];
        let is_exact = posterior.gp().noise_variance.value
            <= (4.0 * nugget(y.len()) * prior_variance).min(1e-6 * spread * spread);
        let means = if is_exact { y } else { posterior.predict_mean(&places)? };
        let mut ranking = Vec::from_iter(0..means.len());
        ranking.sort_by(|&i, &j| (sign * means[j]).total_cmp(&(sign * means[i])));
        Ok(Self { posterior, sign, spread, means, ranking })
    }

    pub fn fitted(&self) -> Fitted {
        let values = self.posterior.gp().params().iter().map(|param| param.value()).collect();
        Fitted { results: self.means.len(), values }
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
        let (mut data, gp) = (real.data.clone(), real.gp());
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
pub(super) fn default_gp(space: &Space, spread: f64) -> Gp {
    let about = |mode: f64, sigma: f64| {
        Param::new(mode).with_prior(Prior::log_normal(mode.ln() + sigma * sigma, sigma))
    };
    // Points lie further apart in more dimensions, by √d.
    let share = 0.25 * (space.columns() as f64).sqrt();
    let kernel = Matern::ard(space.widths.iter().map(|width| about(share * width, 1.5)));
    // Flat up to a tenth of the targets' variance, so exact values can drive the noise to nothing.
    let variance = spread * spread;
    let noise = Param::new(1e-3 * variance).with_prior(Prior::gamma(1.0, 10.0 / variance));
    Gp::new(kernel.with_variance(about(variance, 2.0))).with_noise_variance(noise)
}

/// A local search from the last fit, and a global one each time the results have grown by a fifth.
fn refit(gp: &Gp, data: Observations, last: Option<&Fitted>) -> Result<Posterior> {
    let stage = |results: usize| (results as f64).log(1.2) as usize;
    let global = FitOptions::default().with_max_starts(8);
    match last {
        None => gp.fit_to(data, &global),
        Some(last) if last.results == data.len() => {
            Posterior::new(gp.with_values(&last.values), data)
        }
        Some(last) => {
            let is_due = stage(last.results) < stage(data.len());
            let options = if is_due { global } else { FitOptions::local().reviving() };
            gp.with_values(&last.values).fit_to(data, &options)
        }
    }
}

/// Draws in the values that are far worse than usual, in their order. A diverged run or a penalty
/// would otherwise set the model's scale, and leave no detail among the good values.
///
/// What is usual is the median of the `first` values, since later ones crowd around the best.
fn tamed(values: &[f64], sign: f64, first: usize) -> Vec<f64> {
    let mut usual = Vec::from_iter(values.iter().take(first).map(|value| sign * value));
    usual.sort_by(|a, b| b.total_cmp(a));
    usual.dedup();
    let median = usual[(usual.len() - 1) / 2];
    let best = values.iter().fold(median, |best, value| best.max(sign * value));
    let reach = 2.0 * (best - median);
    let tame = |&value: &f64| match (median - sign * value) / reach {
        beyond if beyond > 1.0 && reach > 0.0 => sign * (median - reach * (2.0 - beyond.recip())),
        _ => value,
    };
    values.iter().map(tame).collect()
}
