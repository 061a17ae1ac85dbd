//! Kinds of data on which fits are known to go wrong, each drawn at random in size, layout and
//! units. The tests run a few dozen seeds of each, and the accuracy benchmark hundreds.

use crate::common::{grid, observe, rng};
use covary::fit::{Finding, Warning};
use covary::prelude::*;
use rand::{RngExt, rngs::StdRng};
use std::f64::consts::TAU;

/// On failure, a description of the fit.
type Verdict = Result<(), String>;
type Trial = fn(u64) -> Verdict;

pub const TRIALS: [(&str, Trial); 12] = [
    ("a smooth function with no noise is interpolated", smooth_function),
    ("a fast wave is signal, not noise", fast_wave),
    ("the period of irregular points, not a multiple", irregular_period),
    ("a yearly cycle in monthly data, not an alias", monthly_cycle),
    ("a period below the spacing of irregular points", period_below_spacing),
    ("two points give a warning that names a parameter", two_points),
    ("constant targets are predicted, with a warning", constant_targets),
    ("a constant column is held, with a warning", constant_column),
    ("trials that do not factor are survived", singular_trials),
    ("a shared prior counts once", shared_prior),
    ("an ordinary fit has no warning", ordinary_fit),
    ("a gross outlier is named", gross_outlier),
];

/// A random change of units: factors from 1e-9 to 1e9, and half the time a large offset.
struct Units {
    rng: StdRng,
    x: (f64, f64),
    y: (f64, f64),
}

impl Units {
    fn new(seed: u64) -> Self {
        let mut rng = rng(seed);
        let mut draw = || {
            let factor = 10f64.powf(rng.random_range(-9.0..9.0));
            (factor, if rng.random() { 1e6 * factor } else { 0.0 })
        };
        Self { x: draw(), y: draw(), rng }
    }

    fn irregular(&mut self, span: f64, count: usize) -> Vec<f64> {
        (0..count).map(|_| self.rng.random_range(0.0..span)).collect()
    }

    fn fit(&self, kernel: impl Kernel, u: &[f64], v: &[f64]) -> Result<Posterior, String> {
        self.fit_gp(Gp::new(kernel), u, v)
    }

    fn fit_gp(&self, gp: Gp, u: &[f64], v: &[f64]) -> Result<Posterior, String> {
        let convert = |values: &[f64], (factor, offset): (f64, f64)| {
            values.iter().map(|value| value * factor + offset).collect::<Vec<_>>()
        };
        gp.fit(&convert(u, self.x), &convert(v, self.y)).map_err(|error| error.to_string())
    }

    /// The largest miss of `f` at these points, in the original units.
    fn miss(&self, posterior: &Posterior, u: &[f64], f: impl Fn(f64) -> f64) -> f64 {
        let mean =
            |u: f64| (posterior.mean_at(&(u * self.x.0 + self.x.1)).unwrap() - self.y.1) / self.y.0;
        u.iter().map(|&u| (mean(u) - f(u)).abs()).fold(0.0, f64::max)
    }

    fn has_period(&self, posterior: &Posterior, period: f64) -> Verdict {
        let found = posterior.gp().param("periodic.period").unwrap() / self.x.0;
        verdict((found / period - 1.0).abs() < 0.02, posterior)
            .map_err(|fit| format!("period {found}, not {period}: {fit}"))
    }
}

fn verdict(is_right: bool, posterior: &Posterior) -> Verdict {
    if is_right { Ok(()) } else { Err(posterior.to_string()) }
}

fn warnings(posterior: &Posterior) -> &[Warning] {
    posterior.fit_report().unwrap().warnings()
}

fn smooth_function(seed: u64) -> Verdict {
    let mut units = Units::new(seed);
    let u = grid(0.0, 6.0, units.rng.random_range(10..80));
    let posterior = units.fit(Rbf::new(1.0), &u, &observe(&u, |u| u.sin(), 0.0, seed))?;
    verdict(
        units.miss(&posterior, &[1.5, 4.0], f64::sin) < 4e-4 && warnings(&posterior).is_empty(),
        &posterior,
    )
}

fn fast_wave(seed: u64) -> Verdict {
    let mut units = Units::new(seed);
    let n = units.rng.random_range(60..200);
    let (u, rate) = (grid(0.0, 1.0, n), n as f64 * units.rng.random_range(0.3..0.9));
    let f = |u: f64| (rate * u).sin();
    let posterior = units.fit(
        Rbf::new(1.0),
        &u,
        &observe(u.clone(), f, [0.0, 0.05][seed as usize % 2], seed),
    )?;
    verdict(units.miss(&posterior, &grid(0.1, 0.9, 37), f) < 0.2, &posterior)
}

/// A wave of period 1 with a second harmonic that may be the stronger.
fn cycle(rng: &mut StdRng) -> impl Fn(f64) -> f64 + use<> {
    let (phase, harmonic) = (rng.random_range(0.0..TAU), [0.0, 0.4, 1.3][rng.random_range(0..3)]);
    move |turns| (TAU * turns + phase).sin() + harmonic * (2.0 * TAU * turns).cos()
}

fn irregular_period(seed: u64) -> Verdict {
    let mut units = Units::new(seed);
    let (n, period) = (units.rng.random_range(35..120), units.rng.random_range(3.0..9.0));
    let (u, f) = (units.irregular(30.0, n), cycle(&mut units.rng));
    let v = observe(&u, |u| f(u / period), [0.0, 0.1][seed as usize % 2], seed);
    units.has_period(&units.fit(Periodic::new(2.0), &u, &v)?, period)
}

fn monthly_cycle(seed: u64) -> Verdict {
    const DAYS: [f64; 12] =
        [0.0, 31.0, 59.0, 90.0, 120.0, 151.0, 181.0, 212.0, 243.0, 273.0, 304.0, 334.0];
    let mut units = Units::new(seed);
    let (months, f) = (units.rng.random_range(48..180), cycle(&mut units.rng));
    // Even months, calendar months, or even months with some missing.
    let time = |month: usize| {
        if seed % 3 == 1 {
            (month / 12) as f64 + DAYS[month % 12] / 365.0
        } else {
            month as f64 / 12.0
        }
    };
    let u: Vec<f64> =
        (0..months).filter(|_| seed % 3 != 2 || units.rng.random_bool(0.8)).map(time).collect();
    let written = [1.0, units.x.0 / 11.0, units.x.0 / 13.0][units.rng.random_range(0..3)];
    let posterior = match seed % 2 {
        0 => units.fit(Periodic::new(written), &u, &observe(&u, |&u| f(u), 0.1, seed))?,
        _ => units.fit(
            Rbf::new(1.0) + Periodic::new(written),
            &u,
            &observe(&u, |&u| f(u) + u * u, 0.1, seed),
        )?,
    };
    units.has_period(&posterior, 1.0)
}

fn period_below_spacing(seed: u64) -> Verdict {
    let mut units = Units::new(seed);
    let (n, period) = (units.rng.random_range(50..120), units.rng.random_range(0.5..1.0));
    let u = units.irregular(n as f64, n);
    let v = observe(&u, |u| (TAU * u / period).sin(), 0.1, seed);
    units.has_period(&units.fit(Periodic::new(1.0), &u, &v)?, period)
}

fn two_points(seed: u64) -> Verdict {
    let mut units = Units::new(seed);
    let second = units.rng.random_range(-2.0..2.0);
    let posterior = units.fit(Rbf::new(1.0), &[0.0, 1.0], &[3.0, second])?;
    let names_the_length = |warning: &Warning| matches!(warning, Warning::Undetermined { name, .. } if name == "rbf.length_scale");
    verdict(warnings(&posterior).iter().any(names_the_length), &posterior)
}

fn constant_targets(seed: u64) -> Verdict {
    let mut units = Units::new(seed);
    let (n, value) = (units.rng.random_range(1..50), [5.0, 0.1, 0.0][seed as usize % 3]);
    let u = units.irregular(5.0, n);
    let posterior = units.fit(Matern::new(1.0), &u, &vec![value; n])?;
    let is_predicted = units.miss(&posterior, &[-9.0, 1.0, 90.0], |_| value) < 1e-9;
    verdict(is_predicted && warnings(&posterior) == [Warning::ConstantTargets], &posterior)
}

fn constant_column(seed: u64) -> Verdict {
    let mut units = Units::new(seed);
    let u = grid(0.0, 4.0, units.rng.random_range(3..60));
    let x: Vec<[f64; 2]> = u.iter().map(|u| [u * units.x.0, 7.0 * units.y.0]).collect();
    let posterior = Gp::new(Rbf::ard([1.0, 1.0]))
        .fit(&x, &observe(&u, |u| u.sin(), 0.05, seed))
        .map_err(|error| error.to_string())?;
    let is_held = posterior.gp().param("rbf.length_scale[1]") == Ok(1.0)
        && posterior.fit_report().unwrap().finding("rbf.length_scale[1]").unwrap()
            == Some(Finding::Held);
    verdict(
        is_held
            && warnings(&posterior)
                .iter()
                .any(|warning| matches!(warning, Warning::ConstantColumn { column: 1, .. })),
        &posterior,
    )
}

/// With the noise fixed at zero, smooth data pulls the search towards singular matrices.
fn singular_trials(seed: u64) -> Verdict {
    let mut units = Units::new(seed);
    let u = grid(0.0, 3.0, units.rng.random_range(12..80));
    let f = [f64::sin, f64::exp, |u: f64| u * u][seed as usize % 3];
    let gp = Gp::new(Rbf::new(1.0)).with_noise_variance(Param::fixed(0.0));
    let posterior = units.fit_gp(gp, &u, &observe(u.clone(), f, 0.0, seed))?;
    verdict(units.miss(&posterior, &grid(0.1, 2.9, 17), f) < 2e-3, &posterior)
}

/// Two copies of a kernel that share a length scale are that kernel, prior and all.
fn shared_prior(seed: u64) -> Verdict {
    let mut units = Units::new(seed);
    let n = units.rng.random_range(10..40);
    let u = units.irregular(10.0, n);
    let v = observe(&u, |u| u.sin(), 0.2, seed);
    let length =
        Param::new(1.0).with_prior(Prior::log_normal((0.5 * units.x.0).ln(), 0.3)).shared("l");
    let once = units.fit(Rbf::new(&length), &u, &v)?;
    let twice = units.fit(Rbf::new(&length) + Rbf::new(&length), &u, &v)?;
    let ratio = twice.gp().param("l").unwrap() / once.gp().param("l").unwrap();
    let log_prior = |posterior: &Posterior| posterior.fit_report().unwrap().log_prior();
    verdict(
        (ratio - 1.0).abs() < 2e-3 && (log_prior(&twice) - log_prior(&once)).abs() < 0.02,
        &twice,
    )
}

/// Smooth signal, Gaussian noise or none, and one irrelevant column.
fn ordinary_fit(seed: u64) -> Verdict {
    let mut units = Units::new(seed);
    let n = units.rng.random_range(40..130);
    let u: Vec<[f64; 3]> =
        (0..n).map(|_| [(); 3].map(|()| units.rng.random_range(0.0..5.0))).collect();
    let y = observe(
        &u,
        |u| units.y.0 * (u[0].sin() + (0.8 * u[1]).cos()),
        units.y.0 * [0.0, 0.03, 0.2][seed as usize % 3],
        seed,
    );
    let x: Vec<[f64; 3]> = u.iter().map(|u| [u[0] * units.x.0, u[1], u[2] / units.x.0]).collect();
    let kernel = if seed.is_multiple_of(2) {
        Rbf::ard([1.0; 3]).boxed()
    } else {
        Matern::ard([1.0; 3]).boxed()
    };
    let posterior = Gp::new(kernel).fit(&x, &y).map_err(|error| error.to_string())?;
    verdict(warnings(&posterior).is_empty(), &posterior)
}

fn gross_outlier(seed: u64) -> Verdict {
    let mut units = Units::new(seed);
    let n = units.rng.random_range(40..120);
    let (u, row) = (grid(0.0, 10.0, n), units.rng.random_range(2..n - 2));
    let mut v = observe(&u, |u| u.sin(), 0.05, seed);
    v[row] += units.rng.random_range(0.7..3.0);
    let posterior = units.fit(Matern::new(1.0), &u, &v)?;
    verdict(
        matches!(warnings(&posterior), [Warning::Outliers { rows, .. }] if rows == &[row]),
        &posterior,
    )
}
