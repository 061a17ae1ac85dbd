//! What a fit on many rows does to save work must not change where it ends.

use crate::common::*;
use covary::fit::Stop;
use covary::prelude::*;
use nalgebra::{DMatrix, DVector};

fn rough_data(rows: usize, seed: u64) -> (DMatrix<f64>, Vec<f64>) {
    let x = scatter(rows, 3, seed);
    let y = observe(x.row_iter(), |x| (2.0 * x[0]).sin() * x[1] + x[2].abs(), 0.2, seed);
    (x, y)
}

/// What a Newton step in the logarithms would gain, from the exact gradient and its differences.
fn gain_left(posterior: &Posterior) -> f64 {
    let (gp, free) = (posterior.gp(), posterior.gp().params().len() - 1);
    let gradient = |moved: usize, step: f64| {
        let (mut gp, param) = (gp.clone(), &gp.params()[moved]);
        gp.set_param(param.name(), param.value() * step.exp()).unwrap();
        let moved = gp.condition(posterior.inputs(), posterior.targets()).unwrap();
        let slopes = moved.log_marginal_likelihood_gradient().unwrap();
        DVector::from_fn(free, |i, _| slopes[i] * gp.params()[i].value())
    };
    let here = gradient(0, 0.0);
    let columns = Vec::from_iter((0..free).map(|i| (&here - gradient(i, 1e-4)) / 1e-4));
    0.5 * here.dot(&DMatrix::from_columns(&columns).cholesky().unwrap().solve(&here))
}

#[test]
fn estimated_gradients_lead_to_the_exact_optimum() {
    for (seed, options) in [FitOptions::new(), FitOptions::local()].into_iter().enumerate() {
        let (x, y) = rough_data(700, seed as u64);
        let posterior = Gp::new(Matern::ard([1.0; 3])).fit_with(&x, &y, options).unwrap();
        let report = posterior.fit_report().unwrap();
        assert!(report.converged() && report.optima().len() == 1, "{posterior}");
        assert!(
            (report.optima()[0].objective() - posterior.log_marginal_likelihood()).abs() < 1e-6
        );
        assert!(gain_left(&posterior) < 3e-3, "{}", gain_left(&posterior));
    }
}

#[test]
fn a_fit_that_is_cut_short_at_any_stage_is_no_worse_than_its_start() {
    let (x, y) = rough_data(500, 2);
    let start = Gp::new(Matern::ard([1.0; 3])).fit(&x, &y).unwrap();
    let whole = start.gp().fit(&x, &y).unwrap().fit_report().unwrap().evaluations();
    for limit in [1, whole / 2, whole - 8, whole - 3, whole - 1] {
        let cut =
            start.gp().fit_with(&x, &y, FitOptions::new().with_max_evaluations(limit)).unwrap();
        assert!(cut.log_marginal_likelihood() > start.log_marginal_likelihood() - 1e-6, "{limit}");
        assert!(limit > whole / 2 || cut.fit_report().unwrap().stop() == Stop::EvaluationLimit);
    }
}

#[test]
fn a_ripple_along_one_of_many_columns_is_not_taken_for_noise() {
    for seed in 0..3 {
        let x = scatter(900, 8, seed);
        let f = |a: f64, b: f64, c: f64| (0.2 * a * b).sin() + 0.5 * (20.0 * c).sin();
        let y = observe(x.row_iter(), |x| f(x[0], x[1], x[2]), 0.05, seed);
        let posterior = Gp::new(Matern::ard([1.0; 8])).fit(&x, &y).unwrap();
        assert!(posterior.gp().param("noise_variance").unwrap() < 0.02, "{posterior}");
    }
}
