//! The other solvers and models, each on a problem whose answer is known.

use covary::bayes_opt::{Dimension, minimize};
use covary::generalized::{Family, GeneralizedGp};
use covary::nalgebra::{DMatrix, DVector};
use covary::{Error, Result, prelude::*};
use covary::{classification::Classifier, forecast::Forecaster};
use covary::{kernel_search::KernelSearch, sparse::SparseGp, vecchia::VecchiaGp};
use std::f64::consts::TAU;
use std::time::Duration;

const CHECKS: [fn() -> Result<bool>; 11] = [
    textbook, line, neighbors, sparse, classes, counts, forecast, search, optimum, no_clock,
    no_room,
];

#[unsafe(no_mangle)]
pub extern "C" fn checks() -> usize {
    CHECKS.len()
}

#[unsafe(no_mangle)]
pub extern "C" fn passes(check: usize) -> bool {
    CHECKS[check]() == Ok(true)
}

fn map(rows: u32) -> (Vec<[f64; 2]>, Vec<f64>) {
    let x = Vec::from_iter(
        (0..rows).map(f64::from).map(|i| [(0.7549 * i).fract(), (0.5698 * i).fract()]),
    );
    let y = x
        .iter()
        .enumerate()
        .map(|(i, [a, b])| (3.0 * a).sin() + b + 0.02 * (i as f64).powi(2).sin());
    (x.clone(), y.collect())
}

fn knows_the_map(process: &impl Process) -> Result<bool> {
    Ok((process.mean_at(&[0.5, 0.5])? - (1.5f64.sin() + 0.5)).abs() < 0.02)
}

fn series(rows: u32) -> (Vec<f64>, Vec<f64>) {
    let value = |t: f64| 100.0 + 10.0 * (TAU * t / 12.0).sin() + 0.3 * (t * t).sin();
    (0..rows).map(f64::from).map(|t| (t, value(t))).unzip()
}

/// Against nalgebra's own factorisation.
fn textbook() -> Result<bool> {
    let (x, y) = map(301);
    let squared = |i: usize, j: usize| (x[i][0] - x[j][0]).powi(2) + (x[i][1] - x[j][1]).powi(2);
    let k =
        DMatrix::from_fn(301, 301, |i, j| (-2.0 * squared(i, j)).exp() + 0.1 * f64::from(i == j));
    let weights = k.cholesky().expect("it has noise").solve(&DVector::from_column_slice(&y));
    let posterior = Gp::new(Rbf::new(0.5)).with_noise_variance(0.1).condition(&x, &y)?;
    Ok((posterior.weights() - weights).amax() < 1e-10)
}

/// The square of these rows overflows a `usize`.
fn line() -> Result<bool> {
    let (t, y) = series(70_000);
    Ok((Gp::new(Matern::new(3.0)).fit(&t, &y)?.mean_at(&[603.0])? - 110.0).abs() < 0.5)
}

fn neighbors() -> Result<bool> {
    let (x, y) = map(70_000);
    let gp = Gp::new(Matern::new(1.0)).with_noise_variance(2e-4);
    knows_the_map(&VecchiaGp::new(gp, 10).condition(&x, &y)?)
}

fn sparse() -> Result<bool> {
    let (x, y) = map(2000);
    knows_the_map(&SparseGp::new(Gp::new(Rbf::new(1.0)), 20).fit(&x, &y)?)
}

fn classes() -> Result<bool> {
    let (x, _) = map(60);
    let labels = Vec::from_iter(x.iter().map(|[a, b]| a > b));
    let posterior = Classifier::new(Rbf::new(1.0)).fit(&x, &labels)?;
    Ok(posterior.predict(&[[0.8, 0.2], [0.2, 0.8]])?.labels() == [true, false])
}

fn counts() -> Result<bool> {
    let (t, y) = series(60);
    let counts = Vec::from_iter(y.iter().map(|y| (10.0 * y).round()));
    let posterior =
        GeneralizedGp::new(Gp::new(Matern::new(3.0)), Family::poisson()).fit(&t, &counts)?;
    Ok((posterior.predict(&[27.0])?.mean()[0] - 1100.0).abs() < 40.0)
}

fn forecast() -> Result<bool> {
    let (t, y) = series(120);
    Ok((Forecaster::new().fit(&t, &y)?.predict(&[123.0])?.mean()[0] - 110.0).abs() < 1.0)
}

fn search() -> Result<bool> {
    let (t, y) = series(60);
    Ok(KernelSearch::new().with_max_terms(1).fit(&t, &y)?.description()[0].contains("period"))
}

fn optimum() -> Result<bool> {
    Ok(minimize([Dimension::linear(0.0, 5.0)], 12, |x| (x[0] - 2.0).powi(2))?.value() < 1e-3)
}

fn no_clock() -> Result<bool> {
    let ((t, y), options) = (series(10), FitOptions::new().with_time_limit(Duration::from_secs(1)));
    Ok(matches!(
        Gp::new(Rbf::new(1.0)).fit_with(&t, &y, options),
        Err(Error::InvalidArgument { .. })
    ))
}

fn no_room() -> Result<bool> {
    let ((x, y), gp) = (map(70_000), Gp::new(Rbf::new(1.0)));
    Ok([gp.condition(&x, &y), gp.fit(&x, &y)]
        .iter()
        .all(|own| matches!(own, Err(Error::TooLarge { .. }))))
}
