//! Simulators with a cheap version, gradients or known Sobol indices, and how well each is emulated.

use crate::common::rng;
use crate::scant::{ISHIGAMI, Simulator, Trial, WING};
use covary::bayes_opt::{Dimension, SearchSpace};
use covary::gradients::GradientGp;
use covary::multi_output::{MultiGp, MultiTargets};
use covary::prelude::*;
use covary::surrogate::{self, Sensitivity};
use nalgebra::{DMatrix, DVector};
use std::f64::consts::PI;

/// The wing's weight with no paint, and with this `power` of its area in place of 0.758.
pub fn bare_wing(x: &[f64], power: f64) -> f64 {
    (WING.function)(&[&x[..9], &[0.0]].concat()) * x[0].powf(power - 0.758)
}

fn kernel(columns: usize) -> Matern {
    Matern::ard(vec![1.0; columns])
}

/// The error of the values alone, the error of a `prediction`, and how often its 95% intervals hold.
fn judged(trial: &Trial, prediction: &Prediction) -> covary::Result<[f64; 3]> {
    let alone =
        Gp::new(kernel(trial.x.ncols())).fit(&trial.x, &trial.y)?.predict(&trial.queries)?;
    Ok([
        alone.rmse(&trial.truth)?,
        prediction.rmse(&trial.truth)?,
        prediction.coverage(&trial.truth, 0.95)?,
    ])
}

/// With 25 runs of the wing, and 100 of a `cheap` version.
pub fn two_fidelities(cheap: fn(&[f64]) -> f64, seed: u64) -> covary::Result<[f64; 3]> {
    let (dear, cheap) =
        (WING.trial(25, seed), Simulator { function: cheap, ..WING }.trial(100, !seed));
    let (x, y) = MultiTargets::stack([(&cheap.x, &cheap.y), (&dear.x, &dear.y)])?;
    let posterior = MultiGp::multi_fidelity([kernel(10), kernel(10)]).fit(&x, &y)?;
    judged(&dear, &posterior.predict(&dear.queries)?[1])
}

pub fn with_gradients(simulator: &Simulator, runs: usize, seed: u64) -> covary::Result<[f64; 3]> {
    let (trial, d) = (simulator.trial(runs, seed), simulator.ranges.len());
    let gradients = DMatrix::from_fn(runs, d, |row, column| {
        let step = 1e-5 * (simulator.ranges[column].1 - simulator.ranges[column].0);
        let [above, below] = [step, -step].map(|step| {
            let mut point = Vec::from_iter(trial.x.row(row).iter().copied());
            point[column] += step;
            (simulator.function)(&point)
        });
        (above - below) / (2.0 * step)
    });
    let posterior = GradientGp::new(Gp::new(kernel(d)), d).fit(&trial.x, &trial.y, &gradients)?;
    judged(&trial, &posterior.predict(&trial.queries)?)
}

pub fn ishigami(kernel: impl Kernel, runs: usize, seed: u64) -> covary::Result<Sensitivity> {
    let (space, mut rng) = (SearchSpace::new([Dimension::linear(-PI, PI); 3]), rng(seed));
    let x = space.design(runs, &mut rng)?;
    let y = DVector::from_fn(runs, |i, _| (ISHIGAMI.function)(x.row(i).transpose().as_slice()));
    surrogate::sensitivity(&Gp::new(kernel).fit(&x, &y)?, space, &mut rng)
}

/// Its first-order and total indices, in closed form.
pub fn ishigami_indices() -> [[f64; 3]; 2] {
    let first = 0.5 * (1.0 + 0.1 * PI.powi(4) / 5.0).powi(2);
    let (second, both) = (49.0 / 8.0, 0.08 * PI.powi(8) / 225.0);
    [[first, second, 0.0], [first + both, second, both]]
        .map(|own| own.map(|part| part / (first + second + both)))
}
