//! Cross-validation against conditioning without the rows, and scores against their formulas.

use crate::common::*;
use approx::assert_relative_eq;
use covary::fit::Objective;
use covary::prelude::*;
use nalgebra::DVector;
use std::f64::consts::TAU;

#[test]
fn held_out_rows_are_predicted_as_if_they_had_never_been_seen() {
    let n = 45;
    let x = scatter(n, 2, 1);
    let y = DVector::from(observe(x.row_iter(), |x| x[0].sin() * x[1], 0.2, 1));
    let known = DVector::from(grid(0.0, 0.3, n));
    for mean in [Mean::from(0.4), Mean::linear(), Mean::function(|x| x[1])] {
        for kernel in all_kernels(2) {
            let gp = Gp::new(kernel).with_noise_variance(0.05).with_mean(mean.clone());
            let posterior = gp.condition(&x, &Targets::new(&y).with_noise_variances(&known));
            let posterior = posterior.unwrap();
            let (singles, uneven): (Vec<_>, Vec<_>) = (0..n).map(|i| (i, i * i % 7)).unzip();
            for (groups, found) in [
                (&singles, posterior.leave_one_out().unwrap()),
                (&uneven, posterior.cross_validate(&uneven).unwrap()),
            ] {
                for row in (0..n).step_by(4) {
                    let rest: Vec<usize> = (0..n).filter(|&i| groups[i] != groups[row]).collect();
                    let targets = Targets::new(&y.select_rows(&rest))
                        .with_noise_variances(&known.select_rows(&rest));
                    let without = gp.condition(&x.select_rows(&rest), &targets).unwrap();
                    let expected = without.predict(&x.rows(row, 1)).unwrap();
                    assert_relative_eq!(found.mean()[row], expected.mean()[0], epsilon = 1e-9);
                    let variance = expected.variance()[0] + 0.05 + known[row];
                    assert_relative_eq!(found.variance()[row], variance, epsilon = 1e-9);
                }
            }
        }
    }
}

#[test]
fn large_groups_are_held_out_too() {
    let x = grid(0.0, 30.0, 500);
    let y = observe(&x, |x| x.sin(), 0.1, 1);
    let gp = Gp::new(Matern::new(3.0)).with_noise_variance(0.01);
    let posterior = gp.condition(&x, &y).unwrap();
    let found = posterior.cross_validate((0..500).map(|row| row < 290)).unwrap();
    let expected = gp.condition(&x[290..], &y[290..]).unwrap().predict_observed(&x[..290]).unwrap();
    assert_relative_eq!(found.mean().as_slice()[..290], expected.mean().as_slice(), epsilon = 1e-9);
    let variances = &found.variance().as_slice()[..290];
    assert_relative_eq!(variances, expected.variance().as_slice(), epsilon = 1e-9);

    let all = posterior.cross_validate([(); 500]).unwrap();
    assert_relative_eq!(all.variance(), &DVector::repeat(500, 1.01), epsilon = 1e-9);
}

#[test]
fn groups_that_cannot_be_held_out_are_refused() {
    let gp = Gp::new(Rbf::new(1.0)).with_noise_variance(0.1).with_mean(Mean::linear());
    let posterior = gp.condition(&[0.0, 0.0, 1.0], &[1.0, 2.0, 3.0]).unwrap();
    assert_says(posterior.leave_one_out(), &["row 2", "coefficients"]);
    assert_says(posterior.cross_validate([0, 0, 1]), &["row 0", "coefficients"]);
    assert_says(posterior.cross_validate([0, 1]), &["expected 3", "found 2"]);
    assert_says(posterior.cross_validate(0..), &["expected 3"]);
}

#[test]
fn scores_follow_their_formulas() {
    let gp = Gp::new(Rbf::new(1.0).with_variance(4.0)).with_mean(1.0);
    let (prediction, y) = (gp.predict(&[0.0, 1.0, 2.0, 3.0]).unwrap(), [1.0, 3.0, -3.0, 4.0]);
    assert_relative_eq!(prediction.rmse(&y).unwrap(), (29.0f64 / 4.0).sqrt());
    let log_density = -0.5 * (29.0 / 16.0 + (TAU * 4.0).ln());
    assert_relative_eq!(prediction.mean_log_density(&y).unwrap(), log_density, epsilon = 1e-15);
    for (level, fraction) in [(0.5, 0.25), (0.7, 0.5), (0.95, 0.75), (0.96, 1.0)] {
        assert_eq!(prediction.coverage(&y, level).unwrap(), fraction);
    }
    let noisy = Targets::new(&y).with_noise_variances(&[100.0; 4]);
    assert_eq!(prediction.coverage(&noisy, 0.5).unwrap(), 1.0);
    let gappy = Targets::new(&[f64::NAN, 3.0, f64::NAN, f64::NAN]).skip_missing();
    assert_eq!(prediction.rmse(&gappy).unwrap(), 2.0);

    assert_says(prediction.coverage(&y, 95.0), &["0.95"]);
    assert_says(prediction.rmse(&[1.0]), &["expected 4"]);
    assert_says(prediction.rmse(&Targets::new(&[f64::NAN; 4]).skip_missing()), &["no targets"]);
}

#[test]
fn a_validation_of_data_with_gaps_says_what_to_score_against() {
    let y = Targets::new(&[0.1, f64::NAN, 0.3]).skip_missing();
    let posterior = Gp::new(Rbf::new(1.0)).condition(&[0.0, 1.0, 2.0], &y).unwrap();
    assert_says(posterior.leave_one_out().unwrap().rmse(&y), &["`targets()`"]);
}

#[test]
fn a_mixture_has_its_own_quantiles_and_density() {
    let gaussian = |mean: f64, variance: f64| {
        Gp::new(Constant::new(variance)).with_mean(mean).predict(&[0.0]).unwrap()
    };
    let mixture = Mixture::new([(1.0, gaussian(-1.0, 0.25)), (3.0, gaussian(2.0, 4.0))]).unwrap();
    assert_relative_eq!(mixture.variance()[0], 0.25 * 1.25 + 0.75 * 8.0 - 1.25 * 1.25);
    assert_relative_eq!(mixture.rmse(&[0.0]).unwrap(), 1.25);
    let density = |y: f64| mixture.log_density(&[y]).unwrap()[0].exp();
    for probability in [1e-3, 0.2, 0.5, 0.99] {
        let nodes = grid(-20.0, mixture.quantile(probability).unwrap()[0], 4001);
        let mass =
            nodes.windows(2).map(|pair| (pair[1] - pair[0]) * density(pair[0].midpoint(pair[1])));
        assert_relative_eq!(mass.sum::<f64>(), probability, max_relative = 1e-5);
    }
    assert_says(Mixture::new([(-1.0, gaussian(0.0, 1.0))]), &["weight 0"]);
    assert_says(Mixture::new([]), &["none is positive"]);
}

#[test]
fn leave_one_out_as_the_objective_ends_at_its_maximum_in_any_units() {
    let options = || FitOptions::new().with_objective(Objective::LeaveOneOut);
    let x = scatter(70, 2, 4);
    let y = DVector::from(observe(x.row_iter(), |x| (2.0 * x[0]).sin() + x[1].abs(), 0.2, 4));
    let score = |posterior: &Posterior| {
        posterior.leave_one_out().unwrap().log_density(posterior.targets()).unwrap().sum()
    };
    let plain = Gp::new(Matern::ard([1.0, 1.0]));
    for gp in [plain.clone(), plain.with_mean(Mean::linear())] {
        let fitted = gp.fit_with(&x, &y, options()).unwrap();
        assert!(fitted.fit_report().unwrap().converged(), "{fitted}");
        assert!(score(&fitted) > score(&gp.fit(&x, &y).unwrap()));
        for param in fitted.gp().params() {
            for factor in [0.98, 1.02] {
                let mut moved = fitted.gp().clone();
                moved.set_param(param.name(), param.value() * factor).unwrap();
                let gain = score(&moved.condition(&x, &y).unwrap()) - score(&fitted);
                assert!(gain < 1e-4, "{} gains {gain} in {fitted}", param.name());
            }
        }
        let rescaled = gp.fit_with(&(&x * 1e6), &(&y * 1e-6), options()).unwrap();
        assert_relative_eq!(score(&rescaled) + 70.0 * 1e-6f64.ln(), score(&fitted), epsilon = 1e-3);
    }
}
