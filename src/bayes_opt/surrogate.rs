//! The model of an objective or a constraint: its default form, and how it is kept fitted.

use super::extremes::{Warp, warp_scales};
use super::history::Reading;
use super::repeats::{NoiseEvidence, by_point};
use super::space::UnitCube;
use crate::data::{Observations, Targets};
use crate::gp::{Gp, Posterior, ProcessExt};
use crate::kernels::{BoxedKernel, Categorical, Kernel, Matern};
use crate::numeric::Points;
use crate::params::{NamedParam, Param, Prior, Tabulated};
use crate::solver::search_jitter;
use crate::{Error, FitOptions, Result};
use nalgebra::DVector;
use std::borrow::Cow;

/// Values that differ by less are as one.
pub(super) const LEAST_RANGE: f64 = f64::MIN_POSITIVE;

/// The default model takes values with a smaller range in a unit of their own size, since the fit's
/// squares and reciprocals of them would leave the range of `f64`.
const LEAST_PLAIN_RANGE: f64 = 1e-60;

/// With more categories in all, a position for each would make every fit slow.
const MOST_PLACED: usize = 64;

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
    /// The scale of a constraint's warp.
    #[cfg_attr(
        feature = "serde",
        serde(
            default,
            deserialize_with = "crate::saved::given",
            skip_serializing_if = "Option::is_none"
        )
    )]
    pub warp: Option<f64>,
}

/// Its values and variances are in its own `unit`.
#[derive(Clone, Debug)]
pub(super) struct Surrogate {
    pub readings: Vec<Reading>,
    pub posterior: Posterior,
    pub fitted: LastFit,
    /// 1 to maximise, and −1 to minimise or for a constraint.
    pub sign: f64,
    /// A power of 2, in the user's units. It is 1 for all but tiny values.
    pub unit: f64,
    warp: Warp,
    /// The posterior in the user's units, if they differ.
    unscaled: Option<Result<Posterior>>,
    pub noise: NoiseEvidence,
    /// Each trial's value as the model takes it. Failures and penalties have none.
    pub targets: Vec<Option<f64>>,
    /// The targets' standard deviation, or a stand-in if they are all one.
    pub spread: f64,
    /// The posterior mean at each trial that has a target.
    pub means: Vec<Option<f64>>,
    /// The trial that gave each of the posterior's rows.
    pub rows: Vec<usize>,
}

/// What a search has been told, and how it is set up.
pub(super) struct Told<'a> {
    pub trials: &'a [Reading],
    pub sign: f64,
    pub noise: NoiseEvidence,
    pub gp: Option<&'a Gp>,
    pub fitted: Option<&'a LastFit>,
    /// The gain below which a value is a penalty.
    pub least_ordinary: f64,
}

impl Surrogate {
    /// There must be a result.
    pub fn of_objective(space: &UnitCube, search: &Told<'_>) -> Result<Self> {
        let gains = Vec::from_iter(search.gains().flatten());
        let warp =
            search.gp.map_or_else(|| Warp::drawing_in(&gains, space.columns()), |_| Warp::None);
        Self::new(space, search, warp)
    }

    /// Excesses often span many powers of ten, though only those near 0 matter. So at each global search it takes
    /// the likeliest of some warps. Noise that is alike everywhere would not be so after one.
    pub fn of_constraint(space: &UnitCube, search: &Told<'_>) -> Result<Self> {
        let gains = Vec::from_iter(search.gains().flatten());
        if matches!(search.noise, NoiseEvidence::AtMost(_)) {
            return Self::new(space, search, Warp::None);
        }
        if let Some(last) = search.fitted.filter(|last| stage(last.results) == stage(gains.len())) {
            return Self::new(space, search, last.warp.map_or(Warp::None, Warp::Asinh));
        }
        let evidence = |own: &Self| {
            let (y, scale) = (own.posterior.targets(), own.fitted.warp.unwrap_or(f64::INFINITY));
            let log_jacobian = y.map(|y| -(own.unit * y / scale).cosh().ln() - own.unit.ln()).sum();
            own.posterior.log_marginal_likelihood() + log_jacobian
        };
        let mut best = Self::new(space, search, Warp::None)?;
        for scale in warp_scales(&gains, space.columns()) {
            let other = Self::new(space, search, Warp::Asinh(scale));
            best = other.ok().filter(|other| evidence(other) > evidence(&best)).unwrap_or(best);
        }
        Ok(best)
    }

    /// Fits the user's model, or else the default one, from where the last fit ended.
    fn new(space: &UnitCube, search: &Told<'_>, warp: Warp) -> Result<Self> {
        let (&Told { trials, sign, noise, .. }, is_default) = (search, search.gp.is_none());
        let (of_trials, unit) = targets(search, warp);
        let mut rows = Vec::from_iter((0..trials.len()).filter(|&i| of_trials[i].is_some()));
        let results = trials.iter().filter_map(|trial| trial.value).count();
        let groups = by_point(trials);
        if !matches!(noise, NoiseEvidence::AtMost(_)) {
            // A repeat that agrees adds nothing, and would deny the model its roughness.
            for group in groups.iter().filter(|group| group.len() > 1) {
                rows.retain(|i| {
                    !(group[1..].contains(i) && trials[*i].agrees_with(&trials[group[0]]))
                });
            }
        }
        let places = space.places(rows.iter().map(|&i| &trials[i].point[..]));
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
        let scale = if let Warp::Asinh(scale) = warp { Some(scale) } else { None };
        let fitted = LastFit { results, values, spread: Some(spread), warp: scale };

        // If the only noise is the jitter that the fit needed, the values are nearer to the truth.
        let (variance, place) = (gp.noise_variance.value, places.rows(0, 1));
        let rounding = 4.0 * search_jitter(y.len()) * gp.kernel().matrix(&place, &place)?[0];
        let has_only_jitter = variance <= rounding.min(1e-6 * spread * spread);
        if has_only_jitter && is_default {
            let sharper = gp.with_noise_variance(variance / 64.0).condition(&places, &targets);
            posterior = sharper.unwrap_or(posterior);
        }
        let smooth =
            if has_only_jitter || is_flat { y } else { posterior.predict_mean(&places)? };
        let mut means = vec![None; trials.len()];
        rows.iter().zip(&smooth).for_each(|(&row, &mean)| means[row] = Some(mean));
        for group in &groups {
            group[1..]
                .iter()
                .for_each(|&i| means[i] = means[i].or(of_trials[i].and(means[group[0]])));
        }
        let unscaled = (unit != 1.0).then(|| unscaled(&posterior, unit));
        let (readings, targets) = (trials.to_vec(), of_trials);
        Ok(Self {
            readings,
            posterior,
            fitted,
            sign,
            unit,
            warp,
            unscaled,
            noise,
            targets,
            spread,
            means,
            rows,
        })
    }

    /// A value in the user's units, as a gain in the model's.
    pub fn gain(&self, value: f64) -> f64 {
        self.warp.apply(self.sign * value) / self.unit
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

    /// Whether a second evaluation of a point is known to say something new.
    pub fn is_noisy(&self) -> bool {
        matches!(self.noise, NoiseEvidence::AtMost(_))
            && self.could_be_noise(self.posterior.gp().noise_variance.value)
    }

    /// Whether it is worth a repeat to learn if the model's roughness is noise: there is much of it,
    /// or it changes which result is the best, or for a constraint which are feasible.
    pub fn needs_repeat(&self, is_constraint: bool) -> bool {
        let both = |(mean, target): (&Option<f64>, &Option<f64>)| {
            Some([(*mean)?, (*target)?].map(|own| self.sign * own))
        };
        let mut gains = Vec::from_iter(self.means.iter().zip(&self.targets).filter_map(both));
        gains.sort_by(|a, b| b[0].total_cmp(&a[0]));
        let changes = |&[mean, target]: &[f64; 2]| match is_constraint {
            true => (mean < 0.0) != (target < 0.0),
            false => target > gains[0][1],
        };
        let roughness = self.roughness_and_noise().0;
        self.could_be_noise(roughness)
            && (roughness > (0.03 * self.spread).powi(2) || gains.iter().any(changes))
    }

    fn could_be_noise(&self, variance: f64) -> bool {
        self.noise != NoiseEvidence::Absent && variance > (1e-3 * self.spread).powi(2)
    }

    /// The posterior if the objective at these places were known to be its present mean: the
    /// *kriging believer*. Its mean is the same, but nothing is left to learn there.
    pub fn believing<'p>(
        &self,
        places: impl Iterator<Item = &'p DVector<f64>>,
    ) -> Result<Posterior> {
        let (places, real) = (Vec::from_iter(places), &self.posterior);
        if places.is_empty() {
            return Ok(real.share());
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
    }
}

impl Told<'_> {
    /// Failures and penalties have none.
    fn gains(&self) -> impl Iterator<Item = Option<f64>> {
        let gains = self.trials.iter().map(|trial| trial.value.map(|value| self.sign * value));
        gains.map(|gain| gain.filter(|&gain| gain >= self.least_ordinary))
    }
}

/// Each trial's value as the model takes it, and their unit.
fn targets(search: &Told<'_>, warp: Warp) -> (Vec<Option<f64>>, f64) {
    let warped = Vec::from_iter(search.gains().map(|gain| gain.map(|gain| warp.apply(gain))));
    let gains = DVector::from(Vec::from_iter(warped.iter().flatten().copied()));
    let size = if gains.max() > gains.min() { gains.max() - gains.min() } else { gains[0].abs() };
    let is_tiny = search.gp.is_none() && (LEAST_RANGE..LEAST_PLAIN_RANGE).contains(&size);
    let unit = if is_tiny { size.log2().ceil().exp2() } else { 1.0 };
    (warped.into_iter().map(|gain| gain.map(|gain| search.sign * gain / unit)).collect(), unit)
}

/// The default model's posterior, with its targets multiplied by `unit`.
fn unscaled(posterior: &Posterior, unit: f64) -> Result<Posterior> {
    let in_units = |param: &NamedParam| match param.is_fixed() {
        true => param.value(),
        false => param.value() * unit.powf(param.kind.y_power),
    };
    let values = Vec::from_iter(posterior.gp().params().iter().map(in_units));
    let reason = "their variance is too small for a `Posterior` to hold; use `predict`, or tell them in smaller units";
    let gp = posterior.gp().with_values(&values);
    let scaled = values[0]
        .is_normal()
        .then(|| gp.condition(posterior.inputs(), &(posterior.targets() * unit)));
    scaled.and_then(Result::ok).ok_or_else(|| Error::argument("results", reason))
}

/// A positive parameter with a log-normal prior that has this `mode`.
pub(super) fn about(mode: f64, sigma: f64) -> Param {
    Param::new(mode).with_prior(Prior::log_normal(mode.ln() + sigma * sigma, sigma))
}

/// A Matérn 5/2 kernel with a length scale for each number, times a kernel for each column of categories. Priors keep the
/// first fits sensible: lengths are about `reach`·√d of the box, since points lie further apart in more dimensions.
/// Its first parameter is the `variance`.
pub(super) fn default_kernel(space: &UnitCube, reach: f64, variance: Param) -> BoxedKernel {
    let (share, numbers) = (reach * (space.columns() as f64).sqrt(), space.numbers());
    let mut variance = Some(variance);
    let mut next = || variance.take().unwrap_or(Param::fixed(1.0));
    let lengths = numbers.iter().map(|&d| about(share * space.widths[d], 1.5));
    let matern = (!numbers.is_empty()).then(|| Matern::ard(lengths).with_variance(next()));
    if let Some(matern) = matern.clone().filter(|_| numbers.len() == space.columns()) {
        return matern.boxed();
    }
    // A search has few rows for each category, so the prior is tight: two lie about as far apart as two numbers do.
    let all: usize = (0..space.columns()).filter_map(|d| space.categories(d)).sum();
    let categorical = (0..space.columns()).filter_map(|d| {
        let count = space.categories(d)?;
        let kernel =
            Categorical::new(count).with_rank(usize::from(count > 2 && all <= MOST_PLACED));
        let kernel = kernel.with_distance(about(0.3 / share, 0.45));
        Some(kernel.with_variance(next()).on([d]))
    });
    matern.map(|matern| matern.on(&numbers)).into_iter().chain(categorical).product()
}

pub(super) fn default_gp(space: &UnitCube, spread: f64, is_noise_free: bool) -> Gp {
    // A few noisy values can always be interpolated. With a shape of 2 the noise falls to nothing only
    // once several of them have been predicted exactly.
    let (variance, shape) = (spread * spread, if is_noise_free { 1.0 } else { 2.0 });
    let noise = Param::new(1e-3 * variance).with_prior(Prior::gamma(shape, 5.0 / variance));
    Gp::new(default_kernel(space, 0.25, about(variance, 2.0))).with_noise_variance(noise)
}

fn stage(results: usize) -> usize {
    (results as f64).log(1.2) as usize
}

/// A local search from the last fit, and a global one each time the results have grown by a fifth.
fn refit(gp: &Gp, data: Observations, results: usize, last: Option<&LastFit>) -> Result<Posterior> {
    let global = FitOptions::new().with_max_starts(8).plug_in();
    let warm = last.and_then(|last| {
        let (gp, data) = (gp.with_values(&last.values), data.clone());
        let posterior = if last.results == results {
            Posterior::new(gp, data)
        } else if stage(last.results) < stage(results) {
            gp.fit_to(data, &global)
        } else {
            gp.fit_to(data, &FitOptions::local().reviving().plug_in())
        };
        posterior.ok()
    });
    warm.map_or_else(|| gp.fit_to(data, &global), Ok)
}
