//! The parts of a series' model, and the Gaussian process that they make.

use crate::data::Observations;
use crate::fit::TargetScale;
use crate::gp::{Basis, Gp};
use crate::kernels::{
    BoxedKernel, Cosine, IntegratedBrownian, Kernel, Linear, Matern, Seasonal, reduced_turns,
};
use crate::numeric::{LeastSquares, Points, vector};
use crate::params::{Param, Prior};
use nalgebra::{Complex, DMatrix};
use std::f64::consts::TAU;

/// The log of a prior's mode, and the deviation of that log. Variances are shares of the targets', and lengths of their span.
/// They were chosen on every second series of the M3 competition.
type Belief = (f64, f64);

const SLOPE_VARIANCE: Belief = (1.0, 0.67);
/// A variance and a length scale.
const LEVEL: [Belief; 2] = [(-1.75, 1.0), (-0.5, 1.0)];
const BENDS: [Belief; 2] = [(-1.75, 0.67), (-1.0, 1.0)];
const SHORT: [Belief; 2] = [(-3.75, 1.5), (-2.5, 1.0)];
const SEASON: [Belief; 2] = [(-4.0, 2.25), (1.5, 1.0)];
const FALLOFF: Belief = (-0.75, 1.0);
const TRADING_DAYS: Belief = (-6.5, 2.0);
const NOISE: Belief = (-2.5, 1.5);

/// For a series that is steadier than those, whatever wanders is believed to be so much smaller or slower, and that loosely.
const STEADIER: Belief = (3.0, 2.5);
const SLOPE_CHANGES: Belief = (-2.0, 2.5);

/// What is believed of a series before its values are seen.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
pub(super) enum Habit {
    /// It has a trend that bends and wanders, as in business.
    Wandering,
    /// It may keep close to a trend whose slope is a random walk.
    Steady,
    /// It may keep close to one level.
    Level,
}

/// Monthly totals vary with the weekdays that a month holds, at these cycles a month: the aliases of a week.
const TRADING_FREQUENCIES: [f64; 2] = [0.348, 0.432];

/// Short-lived changes are measured against a span of at most this many gaps.
const SHORT_SPAN: f64 = 150.0;

#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(deny_unknown_fields)
)]
pub(super) struct Season {
    pub period: f64,
    pub is_learned: bool,
    pub harmonics: Vec<u32>,
    /// The further harmonics that it has no states for.
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "Vec::is_empty"))]
    pub profile: Vec<Wave>,
}

/// A harmonic that does not drift: its order, and the amplitudes of its cosine and sine about the time 0.
pub(super) type Wave = (u32, [f64; 2]);

impl Season {
    pub fn new(period: f64, is_learned: bool) -> Self {
        Self { period, is_learned, harmonics: Vec::new(), profile: Vec::new() }
    }

    /// The waves are in ascending order.
    pub fn profile_at(&self, time: f64) -> f64 {
        let turn = Complex::from_polar(1.0, TAU * reduced_turns(time, self.period));
        let (mut order, mut wave) = (0, Complex::new(1.0, 0.0));
        let term = |&(own, [cosine, sine]): &Wave| {
            wave *= turn.powu(own - std::mem::replace(&mut order, own));
            cosine * wave.re + sine * wave.im
        };
        self.profile.iter().map(term).sum()
    }
}

#[derive(Clone, Debug)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(deny_unknown_fields)
)]
pub(super) struct Structure {
    /// Of the times, and the typical gap between them.
    pub span: f64,
    pub spacing: f64,
    pub seasons: Vec<Season>,
    /// The first time at each new level.
    pub shifts: Vec<f64>,
    /// The median of each covariate, at which it has no effect.
    pub medians: Vec<f64>,
    /// The columns that were at their median in nine rows of ten, such as holidays, and those that the rows did not determine.
    pub events: Vec<usize>,
    pub ignored: Vec<usize>,
    pub noise_factors: NoiseFactors,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub memory_limit: u64,
}

/// Multiples of a forecast's variance.
#[derive(Clone, Debug, Default)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(deny_unknown_fields)
)]
pub(super) struct NoiseFactors {
    /// The time from which it holds, and the factor.
    pub recent: Option<(f64, f64)>,
    pub of_events: Option<f64>,
}

/// A function in the mean, beside the constant.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Regressor {
    /// The sum of the seasons' profiles. Its coefficient suits it to each scale.
    Profiles,
    Covariate {
        column: usize,
        median: f64,
    },
    Step(f64),
}

impl Regressor {
    fn at(self, seasons: &[Season], point: impl Fn(usize) -> f64) -> f64 {
        match self {
            Self::Profiles => seasons.iter().map(|season| season.profile_at(point(0))).sum(),
            Self::Covariate { column, median } => point(column) - median,
            Self::Step(time) => f64::from(point(0) >= time),
        }
    }
}

fn believed(unit: f64, (log_mode, deviation): Belief) -> Param {
    let mode = unit * log_mode.exp();
    Param::new(mode).with_prior(Prior::log_normal(mode.ln() + deviation * deviation, deviation))
}

pub(super) fn season_name(index: usize) -> String {
    format!("season_{}", index + 1)
}

pub(super) fn period_name(index: usize) -> String {
    season_name(index) + ".shape.period"
}

impl Structure {
    /// With no seasons or shifts, for sorted rows at more than one time.
    pub fn new(data: &Observations, memory_limit: u64) -> Self {
        let (x, times) = (data.points(), data.points().column(0));
        let gaps =
            Vec::from_iter(times.windows(2).map(|pair| pair[1] - pair[0]).filter(|&gap| gap > 0.0));
        let [spacing] = vector::quantiles(&gaps, [0.25]);
        let medians =
            Vec::from_iter((1..x.columns()).map(|j| vector::quantiles(x.column(j), [0.5])[0]));
        let is_rare = |&j: &usize| {
            10 * x.column(j).iter().filter(|&&own| own != medians[j - 1]).count() <= x.len()
        };
        let events = (1..x.columns()).filter(is_rare).collect();
        let span = times[times.len() - 1] - times[0] + spacing;
        let (seasons, shifts, ignored, noise_factors) = Default::default();
        Self {
            span,
            spacing,
            seasons,
            shifts,
            medians,
            events,
            ignored,
            noise_factors,
            memory_limit,
        }
    }

    /// The number of amplitudes in the seasons' profiles.
    pub fn profile_size(&self) -> usize {
        self.seasons.iter().map(|season| 2 * season.profile.len()).sum()
    }

    /// Whether an event falls on a `row`.
    pub fn marks(&self, x: Points<'_>, row: usize) -> bool {
        self.events.iter().any(|&column| x.column(column)[row] != self.medians[column - 1])
    }

    /// Ignores for good the covariates that these points do not determine. Of those, only one that is constant stays an event.
    pub fn settle_covariates(&mut self, x: Points<'_>) {
        let (used, _) = self.regressors(x);
        let is_used = |&column: &usize| {
            used.contains(&Regressor::Covariate { column, median: self.medians[column - 1] })
        };
        self.ignored = (1..x.columns()).filter(|column| !is_used(column)).collect();
        self.events.retain(|&column| {
            !self.ignored.contains(&column)
                || x.column(column).iter().all(|&own| own == self.medians[column - 1])
        });
    }

    /// Those that the rows determine, and the least squares on them.
    pub fn regressors(&self, x: Points<'_>) -> (Vec<Regressor>, Option<LeastSquares>) {
        let covariates = self
            .medians
            .iter()
            .zip(1..)
            .filter(|(_, column)| !self.ignored.contains(column))
            .map(|(&median, column)| Regressor::Covariate { column, median });
        let profiles = (self.profile_size() > 0).then_some(Regressor::Profiles);
        let steps = self.shifts.iter().copied().map(Regressor::Step);
        let mut all = Vec::from_iter(profiles.into_iter().chain(covariates).chain(steps));
        loop {
            let entry = |i, j: usize| {
                j.checked_sub(1)
                    .map_or(1.0, |j| all[j].at(&self.seasons, |column| x.column(column)[i]))
            };
            match LeastSquares::new(DMatrix::from_fn(x.len(), all.len() + 1, entry)) {
                Ok(fit) => return (all, Some(fit)),
                Err(0) => return (all, None),
                Err(function) => _ = all.remove(function - 1),
            }
        }
    }

    /// The deviation of the targets about their mean's fit, which is never 0.
    pub fn spread(&self, data: &Observations) -> f64 {
        let (whole, mut left) = (TargetScale::new(data.y.as_slice(), &[], None), data.y.clone());
        self.regressors(data.points()).1.iter().for_each(|fit| _ = fit.take_from(&mut left));
        let own = TargetScale::new(left.as_slice(), &[], None);
        match whole.is_constant || own.is_constant {
            true => 1e-6 * whole.spread,
            false => own.spread.max(1e-6 * whole.spread),
        }
    }

    pub fn basis(&self, x: Points<'_>) -> Basis {
        let (regressors, _) = self.regressors(x);
        if regressors.is_empty() {
            return Basis::polynomial(0);
        }
        let seasons = self.seasons.clone();
        Basis::new(move |point| {
            Vec::from_iter(
                [1.0]
                    .into_iter()
                    .chain(regressors.iter().map(|own| own.at(&seasons, |j| point[j]))),
            )
        })
    }

    /// The prior at its mode, for targets of this `spread` at these points.
    pub fn prior(&self, x: Points<'_>, spread: f64, habit: Habit) -> Gp {
        let (span, variance) = (self.span, spread * spread);
        let eased = |(log_mode, deviation): Belief, sign: f64| match habit {
            Habit::Wandering => (log_mode, deviation),
            _ => (log_mode + sign * STEADIER.0, STEADIER.1),
        };
        let matern = |nu, span, [size, length]: [Belief; 2]| {
            Matern::new(believed(span, length))
                .with_nu(nu)
                .with_variance(believed(variance, eased(size, -1.0)))
        };
        let mut trend = matern(0.5, span, LEVEL).named("level");
        match habit {
            Habit::Wandering => trend += matern(1.5, span, BENDS).named("bends"),
            Habit::Steady => {
                let rate = believed((spread / span).powi(2) / span, SLOPE_CHANGES);
                trend += IntegratedBrownian::new().with_variance(rate).named("bends");
            }
            Habit::Level => {}
        }
        if habit != Habit::Level {
            trend += Linear::new()
                .with_variance(believed((spread / span).powi(2), SLOPE_VARIANCE))
                .named("slope");
        }
        let seasons = self.seasons.iter().enumerate().map(|(index, season)| {
            let period = match season.is_learned {
                true => believed(season.period, (0.0, (season.period / span).max(1e-4))),
                false => Param::fixed(season.period),
            };
            let shape = Seasonal::new(period)
                .with_orders(&season.harmonics)
                .with_falloff(believed(1.0, FALLOFF));
            let drift = Matern::new(believed(span, eased(SEASON[1], 1.0)))
                .with_nu(0.5)
                .with_variance(Param::fixed(1.0));
            let shape = shape.with_variance(believed(variance, SEASON[0]));
            (shape.named("shape") * drift.named("drift")).named(season_name(index))
        });
        let mut short = matern(0.5, span.min(SHORT_SPAN * self.spacing), SHORT).named("changes");
        if let [Season { period: year, is_learned: false, harmonics, .. }] = &self.seasons[..]
            && harmonics.len() == 6
        {
            let size = believed(variance, TRADING_DAYS).shared("short.trading_days.variance");
            for cycles in TRADING_FREQUENCIES {
                short += Cosine::new(Param::fixed(year / 12.0 / cycles))
                    .with_variance(&size)
                    .named("trading_days");
            }
        }
        let kernel: BoxedKernel =
            [trend.named("trend")].into_iter().chain(seasons).chain([short.named("short")]).sum();
        let kernel = if x.columns() > 1 { kernel.on([0]) } else { kernel };
        Gp::new(kernel.centred_on(x).unwrap_or(kernel))
            .with_noise_variance(believed(variance, eased(NOISE, 0.0)))
            .with_mean(self.basis(x))
            .with_memory_limit(self.memory_limit)
    }
}
