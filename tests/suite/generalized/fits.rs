//! Fits to raw data, judged on fresh rows.

use super::*;
use crate::common::*;
use crate::family_data::{SOURCES, model};
use approx::assert_relative_eq;
use covary::fit::Warning;
use covary::generalized::Family;

#[test]
fn four_hundred_rows_come_near_the_true_model() {
    for source in SOURCES {
        let (train, test, model) =
            (draw(source, 400, 1, 11), draw(source, 1000, 1, 11), model(source, 1));
        let posterior = model.fit(&train.x, &train.targets).unwrap();
        let prediction = posterior.predict_observed(&test.x).unwrap();
        let least = match source.ends_with("Gaussian") {
            true => {
                model
                    .gp()
                    .fit(&train.x, &train.y)
                    .unwrap()
                    .predict_observed(&test.x)
                    .unwrap()
                    .mean_log_density(&test.y)
                    .unwrap()
                    - 0.02
            }
            false => test.truth - 0.08,
        };
        let (score, coverage) = (
            prediction.mean_log_density(&test.targets).unwrap(),
            prediction.coverage(&test.targets, 0.95).unwrap(),
        );
        assert!(score > least && coverage > 0.92, "{source}: {score} {least} {coverage}");
        assert!(posterior.fit_report().unwrap().warnings().is_empty(), "{posterior}");
    }
}

#[test]
fn the_doubt_about_fitted_values_widens_few_rows_intervals() {
    for source in EACH {
        let mut totals = [0.0; 2];
        for seed in 0..4 {
            let (train, test) = (draw(source, 12, 1, seed), draw(source, 200, 1, seed));
            let posterior = model(source, 1).fit(&train.x, &train.targets).unwrap();
            for (total, posterior) in
                totals.iter_mut().zip([posterior.plug_in().unwrap(), posterior])
            {
                *total += posterior
                    .predict_observed(&test.x)
                    .unwrap()
                    .coverage(&test.targets, 0.95)
                    .unwrap()
                    / 4.0;
            }
        }
        assert!(totals[1] > totals[0].max(0.85), "{source}: {totals:?}");
    }
}

#[test]
fn a_change_of_units_changes_nothing_else() {
    for source in ["student_t", "warped, sinh", "varying_noise"] {
        let rows = draw(source, 320, 1, 3);
        let fit = |unit: f64| {
            let (x, y) = (&rows.x / unit, Vec::from_iter(rows.y.iter().map(|y| unit * y)));
            let posterior = model(source, 1).fit(&x, &y).unwrap();
            let prediction = posterior.predict_observed(&[1.71e9 / unit]).unwrap();
            (
                posterior.log_marginal_likelihood() + 320.0 * unit.ln(),
                prediction.std_dev()[0] / unit,
            )
        };
        let (plain, tiny, huge) = (fit(1.0), fit(1e-30), fit(1e40));
        for other in [tiny, huge] {
            assert!(
                (other.0 - plain.0).abs() < 0.1 && (other.1 / plain.1 - 1.0).abs() < 0.02,
                "{source}: {plain:?} {other:?}"
            );
        }
    }
}

#[test]
fn gross_outliers_get_no_weight_and_a_narrow_peak_keeps_its_own() {
    let (x, f) = (grid(0.0, 10.0, 320), |x: f64| 50.0 * (-8.0 * (x - 6.0).powi(2)).exp());
    let mut y = observe(x.iter().copied(), f, 0.2, 1);
    let wild = [7, 60, 61, 190, 300];
    wild.into_iter()
        .zip([1e9, -9999.0, -9999.0, 0.0, 30.0])
        .for_each(|(row, value)| y[row] = value);
    let posterior =
        GeneralizedGp::new(Gp::new(Matern::new(1.0)), Family::student_t()).fit(&x, &y).unwrap();
    assert!(
        posterior.predict(&x).unwrap().rmse(&Vec::from_iter(x.iter().copied().map(f))).unwrap()
            < 0.15,
        "{posterior}"
    );
    let weights = posterior.row_weights().unwrap();
    assert_eq!(Vec::from_iter((0..320).filter(|&row| weights[row] < 0.01)), wild);
    assert_relative_eq!(weights.mean(), 1.0, epsilon = 0.1);
}

/// Laplace's evidence is highest where these have a median rate of almost 0, and a huge white variance.
#[test]
fn rare_counts_do_not_end_at_a_false_optimum() {
    let (train, test) = (draw("poisson, rare", 2000, 1, 1), draw("poisson, rare", 1000, 1, 1));
    let posterior = model("poisson", 1).fit(&train.x, &train.targets).unwrap();
    assert!(posterior.model().param("matern.variance").unwrap() < 5.0, "{posterior}");
    assert!(
        posterior.predict_observed(&test.x).unwrap().mean_log_density(&test.targets).unwrap()
            > test.truth - 0.01
    );
}

#[test]
fn counts_that_are_all_0_give_a_small_rate() {
    for rows in [1, 30, 400] {
        let x = grid(0.0, 1.0, rows + 1)[1..].to_vec();
        let posterior = model("poisson", 1).fit(&x, &vec![0.0; rows]).unwrap();
        let total = posterior.predict(&[0.5]).unwrap().quantile(0.5).unwrap()[0] * rows as f64;
        assert!((0.02..1.0).contains(&total), "{total} {posterior}");
        assert!(posterior.fit_report().unwrap().warnings().contains(&Warning::ConstantTargets));
        let posterior = model("binomial", 1).fit(&x, &vec![1.0; rows]).unwrap();
        assert!(posterior.predict(&[0.5]).unwrap().mean()[0] > 1.0 - 1.0 / rows as f64);
    }
}

#[test]
fn overdispersion_is_named_and_a_noise_variance_cures_it() {
    // At repeated points the kernel cannot take it up.
    let (mut rows, test) =
        (draw("negative_binomial", 400, 1, 4), draw("negative_binomial", 500, 1, 4));
    rows.x.apply(|x| *x = (*x / 1e6).round() * 1e6);
    let rigid = model("poisson", 1).fit(&rows.x, &rows.targets).unwrap();
    assert!(rigid.fit_report().unwrap().warnings().contains(&Warning::Overdispersion));
    let loose =
        GeneralizedGp::new(rigid.model().gp().clone().with_noise_variance(1.0), Family::poisson())
            .fit(&rows.x, &rows.targets)
            .unwrap();
    assert!(loose.fit_report().unwrap().warnings().is_empty());
    assert!(
        loose.predict_observed(&test.x).unwrap().mean_log_density(&test.targets).unwrap()
            > test.truth - 0.08
    );
}

/// A dense matrix of all the rows would pass the memory limit.
#[test]
fn replicates_are_collapsed_and_the_noise_can_be_read() {
    let sites = scatter(100, 1, 1);
    let (x, deviation) = (sites.as_slice().repeat(100), |x: f64| 0.3 * x.exp());
    let y = Vec::from_iter(
        x.iter().zip(observe(&x, |_| 0.0, 1.0, 2)).map(|(&x, z)| x.sin() + deviation(x) * z),
    );
    let model = GeneralizedGp::new(
        Gp::new(Rbf::new(1.0)).with_memory_limit(4 << 20),
        Family::varying_noise(),
    );
    let posterior = model.fit_with(&x, &y, FitOptions::local()).unwrap();
    let logs = posterior.log_noise().unwrap().predict(&[-1.5, 0.0, 1.5]).unwrap();
    assert_relative_eq!(
        logs.mean().as_slice(),
        &[-1.5, 0.0, 1.5].map(|x| 2.0 * deviation(x).ln())[..],
        epsilon = 0.1
    );
    assert_relative_eq!(
        posterior.leave_one_out().unwrap().coverage(&y, 0.9).unwrap(),
        0.9,
        epsilon = 0.01
    );

    // With a constant noise, it is the plain model of all the rows.
    let gp = Gp::new(Rbf::new(1.0)).with_noise_variance(0.4);
    let (x, y) = (sites.as_slice()[..7].repeat(5), &y[..35]);
    let constant = GeneralizedGp::new(
        gp.clone(),
        Family::varying_noise().with_noise_kernel(Constant::new(0.0)),
    );
    let (ours, plain) = (constant.condition(&x, y).unwrap(), gp.condition(&x, y).unwrap());
    assert_relative_eq!(
        ours.log_marginal_likelihood(),
        plain.log_marginal_likelihood(),
        epsilon = 1e-8
    );
    assert_relative_eq!(
        ours.leave_one_out().unwrap().log_density(y).unwrap(),
        plain.leave_one_out().unwrap().log_density(y).unwrap(),
        epsilon = 1e-8
    );
}

#[test]
fn a_positive_simulator_with_no_noise_is_interpolated() {
    let (x, queries, f) =
        (grid(0.0, 3.0, 25), grid(0.1, 2.9, 40), |x: &f64| (4.0 * (2.0 * x).sin()).exp());
    let (y, truth) = (Vec::from_iter(x.iter().map(f)), Vec::from_iter(queries.iter().map(f)));
    for family in [Family::log_normal(), Family::warped()] {
        let posterior = GeneralizedGp::new(Gp::new(Rbf::new(1.0)), family).fit(&x, &y).unwrap();
        let prediction = posterior.predict_observed(&queries).unwrap();
        assert!(
            prediction.rmse(&truth).unwrap() < 0.01
                && prediction.coverage(&truth, 0.95).unwrap() > 0.85,
            "{posterior}"
        );
        assert!(posterior.predict_observed(&[50.0]).unwrap().quantile(1e-9).unwrap()[0] > 0.0);
    }
}
