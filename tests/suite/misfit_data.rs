//! Series that break the model of regression in one way each, and some that keep to it.

use crate::common::{observe, rng};
use covary::fit::Warning;
use covary::prelude::*;
use nalgebra::DMatrix;
use rand::RngExt;
use rand::rngs::StdRng;
use rand_distr::{Exp1, Poisson, StandardNormal, StudentT};

const ROWS: usize = 200;

pub struct Misfit {
    pub name: &'static str,
    /// The target at a row, given its index, the function there, and the noise of the row before.
    target: fn(usize, f64, f64, &mut StdRng) -> f64,
    pub is_named: fn(&Warning) -> bool,
}

fn normal(rng: &mut StdRng) -> f64 {
    rng.sample(StandardNormal)
}

pub const MISFITS: [Misfit; 7] = [
    Misfit {
        name: "counts",
        target: |_, f, _, rng| rng.sample(Poisson::new((1.0 + f).exp()).unwrap()),
        is_named: |warning| *warning == Warning::Counts,
    },
    Misfit {
        name: "skew",
        target: |_, f, _, rng| f + 0.3 * rng.sample::<f64, _>(Exp1),
        is_named: |warning| *warning == Warning::Skew,
    },
    Misfit {
        name: "heavy tails",
        target: |_, f, _, rng| f + 0.2 * rng.sample(StudentT::new(3.0).unwrap()),
        is_named: |warning| *warning == Warning::HeavyTails,
    },
    Misfit {
        name: "noise that varies",
        target: |row, f, _, rng| f + (0.1 + 0.4 * row as f64 / ROWS as f64) * normal(rng),
        is_named: |warning| matches!(warning, Warning::VaryingNoise { column: Some(0), .. }),
    },
    Misfit {
        name: "correlated residuals",
        target: |_, f, before, rng| f + 0.7 * before + 0.2 * normal(rng),
        is_named: |warning| *warning == Warning::CorrelatedResiduals,
    },
    Misfit {
        name: "a lasting level shift",
        target: |row, f, _, rng| f + f64::from(row >= 120) + 0.15 * normal(rng),
        is_named: |warning| matches!(warning, Warning::LevelShift { row: 119..=121, .. }),
    },
    Misfit {
        name: "a run of outliers",
        target: |row, f, _, rng| f + 1.5 * f64::from((70..78).contains(&row)) + 0.15 * normal(rng),
        is_named: |warning| matches!(warning, Warning::RunOfOutliers { rows, .. } if rows.contains(&74)),
    },
];

impl Misfit {
    /// The warnings of the default fit, with a kernel that depends on the `seed`.
    pub fn warnings(&self, seed: u64) -> Vec<Warning> {
        let (mut rng, mut before) = (rng(seed), 0.0);
        let (phase, x) = (rng.random_range(0.0..6.0), crate::common::grid(0.0, 10.0, ROWS));
        let y = Vec::from_iter(x.iter().enumerate().map(|(row, x)| {
            let f = (x + phase).sin();
            let y = (self.target)(row, f, before, &mut rng);
            before = y - f;
            y
        }));
        let gp =
            if seed.is_multiple_of(2) { Gp::new(Rbf::new(1.0)) } else { Gp::new(Matern::new(1.0)) };
        warnings(&gp, &DMatrix::from_vec(ROWS, 1, x), &y)
    }
}

pub fn warnings(gp: &Gp, x: &DMatrix<f64>, y: &[f64]) -> Vec<Warning> {
    gp.fit(x, y).unwrap().fit_report().unwrap().warnings().into()
}

/// For one length scale on two columns that matter alike, in units a thousand apart.
pub fn unequal_columns(seed: u64) -> Vec<Warning> {
    let x = crate::common::scatter(ROWS, 2, seed);
    let y = observe(x.row_iter(), |x| x[0].sin() + x[1].sin(), 0.1, seed);
    warnings(&Gp::new(Matern::new(1.0)), &x.map_with_location(|_, j, x| x * [1e3, 1.0][j]), &y)
}

/// For a draw of the model itself, in one to three columns, with one of several kernels and noises.
pub fn well_specified(seed: u64) -> Vec<Warning> {
    let mut rng = rng(!seed);
    let columns = rng.random_range(1..=3);
    let (x, length) =
        (crate::common::scatter(ROWS, columns, seed), rng.random_range(0.3..1.0) * columns as f64);
    let gp = match rng.random_range(0..3) {
        0 => Gp::new(Rbf::new(length)),
        1 => Gp::new(Matern::new(length).with_nu(1.5)),
        _ => Gp::new(Matern::ard(vec![length; columns])),
    };
    let f = gp.sample(&x, 1, &mut rng).unwrap();
    warnings(&gp, &x, &observe(&f, |f| *f, rng.random_range(0.03..0.4), seed))
}
