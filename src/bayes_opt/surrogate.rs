//! The model of the objective: its default form, and how it is kept fitted.

use super::Trial;
use super::extremes::drawn_in;
use super::repeats::{NoiseEvidence, by_point};
use super::space::UnitCube;
use crate::data::{Observations, Targets};
use crate::gp::{Gp, Posterior, ProcessExt};
use crate::kernels::{Kernel, Matern};
use crate::numeric::Points;
use crate::params::{Param, Prior, Tabulated};
use crate::solver::search_jitter;
use crate::{Error, FitOptions, Result};
use nalgebra::DVector;
use std::borrow::Cow;

/// Values that differ by less are as one.
pub(super) const LEAST_RANGE: f64 = f64::MIN_POSITIVE;

/// The default model takes values with a smaller range in a unit of their own size, since the fit's
/// squares and reciprocals of them would leave the range of `f64`.
const LEAST_PLAIN_RANGE: f64 = 1e-60;

/// The parameters from the last fit, and the number of results that it saw.
#[derive(Clone, Debug)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(deny_unknown_fields)
)]
pub(super) struct LastFit {
    pub results: usize,
    pub values: Vec<f64>,
    /// The targets' standard deviation, by which a later fit knows that the values are out of scale.
    #[cfg_attr(
        feature = "serde",
        serde(
            default,
            deserialize_with = "crate::saved::given",
            skip_serializing_if = "Option::is_none"
        )
    )]
    pub spread: Option<f64>,
}

/// Its values and variances are in its own `unit`.
#[derive(Clone, Debug)]
pub(super) struct Surrogate {
    pub posterior: Posterior,
    pub fitted: LastFit,
    /// 1 to maximise, and −1 to minimise.
    pub sign: f64,
    /// A power of 2, in the user's units. It is 1 for all but tiny values.
    pub unit: f64,
    /// The posterior in the user's units, if they differ.
    unscaled: Option<Result<Posterior>>,
    pub noise: NoiseEvidence,
    /// Each trial's value as the model takes it. Failures and penalties have none.
    pub targets: Vec<Option<f64>>,
    /// The targets' standard deviation, or a stand-in if they are all one.
    pub spread: f64,
    /// At each of the posterior's rows.
    pub means: DVector<f64>,
    /// The rows, best mean first.
    pub ranking: Vec<usize>,
}

/// What a search has been told, and how it is set up.
pub(super) struct Told<'a> {
    pub trials: &'a [Trial],
    pub sign: f64,
    pub noise: NoiseEvidence,
    pub gp: Option<&'a Gp>,
    pub fitted: Option<&'a LastFit>,
    /// Whether a value is no penalty.
    pub is_ordinary: &'a dyn Fn(f64) -> bool,
}

impl Surrogate {
    /// Fits the user's model, or else the default one, from where the last fit ended. There must be
    /// a result.
    pub fn new(space: &UnitCube, search: &Told<'_>) -> Result<Self> {
        let (&Told { trials, sign, noise, .. }, is_default) = (search, search.gp.is_none());
        let (of_trials, unit) = targets(space, search);
        let mut rows = Vec::from_iter((0..trials.len()).filter(|&i| of_trials[i].is_some()));
        let results = trials.iter().filter_map(|trial| trial.value).count();
        if !matches!(noise, NoiseEvidence::AtMost(_)) {
            // A repeat that agrees adds nothing, and would deny the model its roughness.
            for group in by_point(trials) {
                rows.retain(|i| {
                    !(group[1..].contains(i) && trials[*i].agrees_with(&trials[group[0]]))
                });
            }
        }
        let places = space.places(rows.iter().map(|&i| trials[i].point()));
        let y = DVector::from(Vec::from_iter(rows.iter().filter_map(|&i| of_trials[i])));
        // The square of a smaller spread would underflow.
        let least = 1e-140;
        let is_flat = y.max() - y.min() < least;
        let spread = match is_flat {
            false => y.add_scalar(-y.mean()).norm() / (y.len() as f64).sqrt(),
            true => y[0].abs().max(1.0),
        };
        let default = || Cow::Owned(default_gp(space, spread, noise == NoiseEvidence::Absent));
        let gp = search.gp.map_or_else(default, |gp| gp.centred_on(Points::of(&places)));
        let level = if y[0].abs() < least { 0.0 } else { y[0] };
        let targets = y.map(|value| if is_flat { level } else { value });
        let is_in_scale =
            |last: &&LastFit| last.spread.is_none_or(|last| (0.1..10.0).contains(&(last / spread)));
        let last = search.fitted.filter(is_in_scale);
        let mut posterior = refit(&gp, Observations::new(&places, &targets)?, results, last)?;
        let gp = posterior.gp().clone();
        let values = gp.params().iter().map(|param| param.value()).collect();
        let fitted = LastFit { results, values, spread: Some(spread) };

        // If the only noise is the jitter that the fit needed, the values are nearer to the truth.
        let (variance, place) = (gp.noise_variance.value, places.rows(0, 1));
        let rounding = 4.0 * search_jitter(y.len()) * gp.kernel().matrix(&place, &place)?[0];
        let has_only_jitter = variance <= rounding.min(1e-6 * spread * spread);
        if has_only_jitter && is_default {
            let sharper = gp.with_noise_variance(variance / 64.0).condition(&places, &targets);
            posterior = sharper.unwrap_or(posterior);
        }
        let means = if has_only_jitter || is_flat { y } else { posterior.predict_mean(&places)? };
        let mut ranking = Vec::from_iter(0..means.len());
        ranking.sort_by(|&i, &j| (sign * means[j]).total_cmp(&(sign * means[i])));
        let unscaled = (unit != 1.0).then(|| unscaled(&posterior, unit));
        let targets = of_trials;
        Ok(Self { posterior, fitted, sign, unit, unscaled, noise, targets, spread, means, ranking })
    }

    pub fn in_users_units(&self) -> Result<&Posterior> {
        self.unscaled.as_ref().map_or(Ok(&self.posterior), |own| own.as_ref().map_err(Clone::clone))
    }

    /// The model's noise variance in two parts: what repeats have not shown to be noise, and the rest.
    pub fn roughness_and_noise(&self) -> (f64, f64) {
        let total = self.posterior.gp().noise_variance.value;
        let noise = match self.noise {
            NoiseEvidence::AtMost(bound) => total.min((bound / self.unit).powi(2)),
            NoiseEvidence::Absent | NoiseEvidence::Unknown => 0.0,
        };
        (total - noise, noise)
    }

    /// Whether a second evaluation of a point could say anything new.
    pub fn is_noisy(&self) -> bool {
        self.could_be_noise(self.posterior.gp().noise_variance.value)
    }

    /// Whether it is worth a repeat to learn if the model's roughness is noise: there is much of it,
    /// or it changes which result is the best.
    pub fn needs_repeat(&self) -> bool {
        let (roughness, gains) =
            (self.roughness_and_noise().0, self.posterior.targets() * self.sign);
        self.could_be_noise(roughness)
            && (roughness > (0.03 * self.spread).powi(2) || gains[self.ranking[0]] < gains.max())
    }

    fn could_be_noise(&self, variance: f64) -> bool {
        self.noise != NoiseEvidence::Absent && variance > (1e-3 * self.spread).powi(2)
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
        let (mut data, gp) = (Observations::clone(real.data()), real.gp());
        data.known_noise.fill(gp.noise_variance.value + real.jitter());
        let believed = real.predict(&places)?;
        // Enough noise that the matrix factors, however close the places are.
        let rounding = 16.0 * search_jitter(data.len() + places.len());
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

/// Each trial's value as the model takes it, and their unit.
fn targets(space: &UnitCube, search: &Told<'_>) -> (Vec<Option<f64>>, f64) {
    let is_ordinary = search.is_ordinary;
    let values = search.trials.iter().map(|trial| trial.value.filter(|&value| is_ordinary(value)));
    let mut values = Vec::from_iter(values);
    if search.gp.is_some() {
        return (values, 1.0);
    }
    let gains = Vec::from_iter(values.iter().flatten().map(|value| search.sign * value));
    let gains = DVector::from(drawn_in(&gains, space.columns()));
    let size = if gains.max() > gains.min() { gains.max() - gains.min() } else { gains[0].abs() };
    let is_tiny = (LEAST_RANGE..LEAST_PLAIN_RANGE).contains(&size);
    let unit = if is_tiny { size.log2().ceil().exp2() } else { 1.0 };
    for (value, gain) in values.iter_mut().flatten().zip(&gains) {
        *value = search.sign * gain / unit;
    }
    (values, unit)
}

/// The default model's posterior, with its targets multiplied by `unit`.
fn unscaled(posterior: &Posterior, unit: f64) -> Result<Posterior> {
    let values = Vec::from_iter(posterior.gp().params().iter().map(|param| param.value()));
    let reason = "their variance is too small for a `Posterior` to hold; use `predict`, or tell them in smaller units";
    let scaled = match values[..] {
        [variance, ref lengths @ .., noise, mean] if (variance * unit * unit).is_normal() => {
            let kernel = Matern::ard(lengths.iter().copied()).with_variance(variance * unit * unit);
            let gp =
                Gp::new(kernel).with_noise_variance(noise * unit * unit).with_mean(mean * unit);
            gp.condition(posterior.inputs(), &(posterior.targets() * unit)).ok()
        }
        _ => None,
    };
    scaled.ok_or_else(|| Error::argument("results", reason))
}

/// A Matérn 5/2 kernel with a length scale for each column, and priors on the scale of the box and
/// the targets, which keep the first fits sensible.
pub(super) fn default_gp(space: &UnitCube, spread: f64, is_noise_free: bool) -> Gp {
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
fn refit(gp: &Gp, data: Observations, results: usize, last: Option<&LastFit>) -> Result<Posterior> {
    let stage = |results: usize| (results as f64).log(1.2) as usize;
    let global = FitOptions::new().with_max_starts(8).without_doubt();
    let warm = last.and_then(|last| {
        let (gp, data) = (gp.with_values(&last.values), data.clone());
        let posterior = if last.results == results {
            Posterior::new(gp, data)
        } else if stage(last.results) < stage(results) {
            gp.fit_to(data, &global)
        } else {
            gp.fit_to(data, &FitOptions::local().reviving().without_doubt())
        };
        posterior.ok()
    });
    warm.map_or_else(|| gp.fit_to(data, &global), Ok)
}
