//! Problems with few rows for their parameters, on which intervals are judged.
//!
//! The simulators and their ranges are those of Surjanovic and Bingham's virtual library.

use crate::common::{grid, observe, rng};
use covary::classification::Classifier;
use covary::multi_output::{MultiGp, MultiTargets};
use covary::prelude::*;
use nalgebra::DMatrix;
use rand::{RngExt, seq::SliceRandom};
use std::f64::consts::{PI, TAU};

/// Rows to fit, and fresh ones to predict.
pub struct Trial {
    pub x: DMatrix<f64>,
    pub y: Vec<f64>,
    pub queries: DMatrix<f64>,
    /// The function at the queries, and new observations of it.
    pub truth: Vec<f64>,
    pub observed: Vec<f64>,
}

const QUERIES: usize = 300;

impl Trial {
    /// The first `rows` of the points are for fitting.
    fn new(points: DMatrix<f64>, values: &[f64], rows: usize, noise: f64, seed: u64) -> Self {
        let mut y = observe(values, |value| *value, noise, seed);
        let (x, queries) = (points.rows(0, rows).into(), points.rows(rows, QUERIES).into());
        Self { x, queries, truth: values[rows..].into(), observed: y.split_off(rows), y }
    }

    fn of(points: DMatrix<f64>, f: fn(&[f64]) -> f64, rows: usize, noise: f64, seed: u64) -> Self {
        let values = Vec::from_iter(points.transpose().as_slice().chunks(points.ncols()).map(f));
        Self::new(points, &values, rows, noise, seed)
    }
}

fn uniform(rows: usize, columns: usize, seed: u64) -> DMatrix<f64> {
    let mut rng = rng(seed);
    DMatrix::from_fn(rows + QUERIES, columns, |_, _| rng.random())
}

/// A draw of a Matérn process on the unit cube, with noise of a tenth of its deviation.
pub fn own_draw(rows: usize, columns: usize, seed: u64) -> Trial {
    let (points, length) = (uniform(rows, columns, seed), 0.25 * (columns as f64).sqrt());
    let values = Gp::new(Matern::new(length)).sample(&points, 1, &mut rng(!seed)).unwrap();
    Trial::new(points, values.as_slice(), rows, 0.1, seed)
}

/// Three columns matter.
pub fn wide_table(rows: usize, columns: usize, seed: u64) -> Trial {
    let points = uniform(rows, columns, seed).map(|x| 2.0 * x - 1.0);
    Trial::of(points, |x| (3.0 * x[0]).sin() + x[1] + x[2] * x[2], rows, 0.2, seed)
}

pub struct Simulator {
    pub name: &'static str,
    pub ranges: &'static [(f64, f64)],
    pub function: fn(&[f64]) -> f64,
}

impl Simulator {
    /// A Latin hypercube of this many `runs`, in the simulator's own units.
    pub fn trial(&self, runs: usize, seed: u64) -> Trial {
        let (mut points, mut rng) = (uniform(runs, self.ranges.len(), seed), rng(!seed));
        for (mut column, (low, high)) in points.column_iter_mut().zip(self.ranges) {
            let mut strata = Vec::from_iter(0..runs);
            strata.shuffle(&mut rng);
            column
                .iter_mut()
                .zip(strata)
                .for_each(|(x, stratum)| *x = (stratum as f64 + *x) / runs as f64);
            column.apply(|x| *x = low + (high - low) * *x);
        }
        Trial::of(points, self.function, runs, 0.0, seed)
    }
}

pub const BOREHOLE: Simulator = Simulator {
    name: "borehole",
    ranges: &[
        (0.05, 0.15),
        (100.0, 5e4),
        (63070.0, 115600.0),
        (990.0, 1110.0),
        (63.1, 116.0),
        (700.0, 820.0),
        (1120.0, 1680.0),
        (9855.0, 12045.0),
    ],
    function: |x| {
        let [rw, r, tu, hu, tl, hl, length, kw] = x.try_into().unwrap();
        let log = (r / rw).ln();
        TAU * tu * (hu - hl) / (log * (1.0 + 2.0 * length * tu / (log * rw * rw * kw) + tu / tl))
    },
};

pub const OTL: Simulator = Simulator {
    name: "OTL circuit",
    ranges: &[(50.0, 150.0), (25.0, 70.0), (0.5, 3.0), (1.2, 2.5), (0.25, 1.2), (50.0, 300.0)],
    function: |x| {
        let [rb1, rb2, rf, rc1, rc2, beta] = x.try_into().unwrap();
        let (base, gain) = (12.0 * rb2 / (rb1 + rb2), beta * (rc2 + 9.0));
        ((base + 0.74) * gain + 11.35 * rf + 0.74 * rf * gain / rc1) / (gain + rf)
    },
};

pub const PISTON: Simulator = Simulator {
    name: "piston",
    ranges: &[
        (30.0, 60.0),
        (0.005, 0.02),
        (0.002, 0.01),
        (1e3, 5e3),
        (9e4, 1.1e5),
        (290.0, 296.0),
        (340.0, 360.0),
    ],
    function: |x| {
        let [mass, area, v0, k, p0, ambient, t0] = x.try_into().unwrap();
        let (a, gas) = (p0 * area + 19.62 * mass - k * v0 / area, p0 * v0 * ambient / t0);
        let volume = area / (2.0 * k) * ((a * a + 4.0 * k * gas).sqrt() - a);
        TAU * (mass / (k + gas * (area / volume).powi(2))).sqrt()
    },
};

pub const WING: Simulator = Simulator {
    name: "wing weight",
    ranges: &[
        (150.0, 200.0),
        (220.0, 300.0),
        (6.0, 10.0),
        (-10.0, 10.0),
        (16.0, 45.0),
        (0.5, 1.0),
        (0.08, 0.18),
        (2.5, 6.0),
        (1700.0, 2500.0),
        (0.025, 0.08),
    ],
    function: |x| {
        let [area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint] =
            x.try_into().unwrap();
        let cos = sweep.to_radians().cos();
        let shape = (aspect / (cos * cos)).powf(0.6)
            * taper.powf(0.04)
            * (100.0 * thickness / cos).powf(-0.3);
        let duty = fuel.powf(0.0035) * pressure.powf(0.006) * (load * gross).powf(0.49);
        0.036 * area.powf(0.758) * shape * duty + area * paint
    },
};

pub const ISHIGAMI: Simulator = Simulator {
    name: "Ishigami",
    ranges: &[(-PI, PI); 3],
    function: |x| x[0].sin() * (1.0 + 0.1 * x[2].powi(4)) + 7.0 * x[1].sin().powi(2),
};

/// One noisy reading in °C and in °F, which may each be rounded to a hundredth: the coverage of the first
/// function and its error, for this `model`.
pub fn two_thermometers(model: &MultiGp, is_rounded: bool, seed: u64) -> [f64; 2] {
    let trial = Trial::of(uniform(60, 1, seed), |x| 20.0 + 3.0 * (6.0 * x[0]).sin(), 60, 0.5, seed);
    let rounded =
        |degrees: f64| if is_rounded { (100.0 * degrees).round() / 100.0 } else { degrees };
    let y =
        Vec::from_iter(trial.y.iter().map(|&celsius| [celsius, 1.8 * celsius + 32.0].map(rounded)));
    let first = model.fit(&trial.x, &y).unwrap().predict(&trial.queries).unwrap().remove(0);
    [first.coverage(&trial.truth, 0.95).unwrap(), first.rmse(&trial.truth).unwrap()]
}

/// Forrester's function at two points, beside its cheap version at eleven: the coverage of the first.
pub fn scarce_output(seen: [usize; 2]) -> f64 {
    let dear = |x: f64| (6.0 * x - 2.0).powi(2) * (12.0 * x - 4.0).sin();
    let (x, queries) = (grid(0.0, 1.0, 11), grid(0.005, 0.995, 100));
    let row = |(i, &x): (usize, &f64)| {
        [0.5 * dear(x) + 10.0 * x - 10.0, if seen.contains(&i) { dear(x) } else { f64::NAN }]
    };
    let y = MultiTargets::new(&Vec::from_iter(x.iter().enumerate().map(row))).skip_missing();
    let posterior = MultiGp::coregionalized(Rbf::new(1.0), 2, 1).fit(&x, &y).unwrap();
    posterior.predict(&queries).unwrap()[1]
        .coverage(&observe(&queries, |x| dear(*x), 0.0, 0), 0.95)
        .unwrap()
}

/// The log loss on fresh rows of a classifier whose 40 labels in 10 columns are tosses of a coin.
pub fn coin_flips(model: &Classifier, seed: u64) -> f64 {
    let (points, mut rng) = (uniform(40, 10, seed), rng(!seed));
    let labels = Vec::from_iter((0..40).map(|_| rng.random_bool(0.5)));
    let posterior = model.fit(&points.rows(0, 40), &labels).unwrap();
    -posterior.predict(&points.rows(40, QUERIES)).unwrap().probabilities().map(f64::ln).mean()
}
