//! The global search, priors and the report.

use crate::common::*;
use crate::trials::TRIALS;
use approx::assert_relative_eq;
use covary::fit::{Finding, Warning};
use covary::prelude::*;
use rand::RngExt;
use std::f64::consts::TAU;

#[test]
fn every_kind_of_known_trouble_is_overcome() {
    for (what, trial) in TRIALS {
        for seed in 0..24 {
            trial(seed).unwrap_or_else(|fit| panic!("{what}, seed {seed}: {fit}"));
        }
    }
}

#[test]
fn detail_that_a_random_subset_would_miss_is_found() {
    let x = grid(0.0, 1.0, 1000);
    let f = |x: f64| 3.0 * x + (900.0 * x).sin();
    let posterior = Gp::new(Rbf::new(1.0)).fit(&x, &observe(x.clone(), f, 0.1, 0)).unwrap();
    assert_relative_eq!(posterior.gp().param("noise_variance").unwrap(), 0.01, max_relative = 0.2);
}

#[test]
fn a_period_below_the_step_of_a_jittered_grid_is_found() {
    for seed in 0..6 {
        let mut rng = rng(seed);
        let x: Vec<f64> = (0..80).map(|i| f64::from(i) + rng.random_range(-0.15..0.15)).collect();
        let y = observe(&x, |x| (TAU * x / 0.77).sin(), 0.1, seed);
        let posterior = Gp::new(Periodic::new(3.0)).fit(&x, &y).unwrap();
        assert_relative_eq!(
            posterior.gp().param("periodic.period").unwrap(),
            0.77,
            max_relative = 1e-3
        );
    }
}

#[test]
fn two_periods_are_told_apart_in_their_written_order() {
    let x = grid(0.0, 60.0, 200);
    let y = observe(&x, |x| (TAU * x / 7.0).sin() + 0.6 * (TAU * x / 2.3).cos(), 0.1, 0);
    let posterior = Gp::new(Cosine::new(1.0).named("fast") + Cosine::new(2.0).named("slow"))
        .fit(&x, &y)
        .unwrap();
    assert_relative_eq!(posterior.gp().param("fast.period").unwrap(), 2.3, max_relative = 0.01);
    assert_relative_eq!(posterior.gp().param("slow.period").unwrap(), 7.0, max_relative = 0.01);
}

#[test]
fn the_trend_stays_the_trend() {
    let x = grid(0.0, 3000.0, 120);
    for seed in 0..6 {
        let y = observe(&x, |x| 4.0 * (x / 700.0).sin() + 0.5 * (x / 25.0).sin(), 0.1, seed);
        let (trend, detail) = (Rbf::new(2.0).named("trend"), Rbf::new(1.0).named("detail"));
        let kernel = if seed % 2 == 0 { trend + detail } else { detail + trend };
        let posterior = Gp::new(kernel).fit(&x, &y).unwrap();
        let report = posterior.fit_report().unwrap();
        let length = |name| {
            (posterior.gp().param(name).unwrap(), report.standard_error(name).unwrap().unwrap())
        };
        let (trend, detail) = (length("trend.length_scale"), length("detail.length_scale"));
        assert!(trend.0 > 5.0 * detail.0 && trend.1 > 5.0 * detail.1, "{posterior}");
        assert_relative_eq!(
            report.optima()[0].objective(),
            posterior.log_marginal_likelihood(),
            epsilon = 1e-6
        );
    }
}

#[test]
fn written_values_find_what_the_starts_cannot() {
    // The periodogram does not look this far below the spacing.
    let x = scatter(40, 1, 0);
    let y = observe(&x, |x| (TAU * x / 1e-3).sin(), 0.05, 0);
    let gp = Gp::new(Cosine::new(1e-3));
    let local = gp.fit_with(&x, &y, FitOptions::local()).unwrap().log_marginal_likelihood();
    assert!(local > 30.0 && gp.fit(&x, &y).unwrap().log_marginal_likelihood() > local - 1e-6);
}

#[test]
fn two_readings_of_the_data_are_both_reported() {
    let x = grid(0.0, 10.0, 40);
    let y = observe(&x, |x| (0.6 * x).sin() + 0.25 * (5.0 * x).sin(), 0.08, 0);
    let posterior = Gp::new(Rbf::new(1.0)).fit(&x, &y).unwrap();
    let optima = posterior.fit_report().unwrap().optima();
    let mut lengths: Vec<f64> = optima.iter().map(|optimum| optimum.values()[1]).collect();
    lengths.sort_by(f64::total_cmp);
    assert!(matches!(lengths[..], [short, .., long] if short < 0.8 && long > 1.5), "{optima:?}");
    assert!(optima.is_sorted_by(|a, b| a.objective() > b.objective()));
}

#[test]
fn priors_give_the_posterior_mode_and_are_reported_apart() {
    // With known noise and no kernel, a normal prior on the mean is conjugate.
    let (x, y) = ([0.0, 1.0, 2.0, 3.0], [1.0, 2.0, 4.0, 5.0]);
    let gp = Gp::new(Constant::new(Param::fixed(0.0))).with_noise_variance(Param::fixed(2.0));
    let posterior = gp
        .clone()
        .with_mean(Param::new(0.0).with_prior(Prior::normal(-1.0, 0.5)))
        .fit(&x, &y)
        .unwrap();
    let (report, mode) = (posterior.fit_report().unwrap(), (12.0 / 2.0 - 1.0 / 0.25) / 6.0);
    assert_relative_eq!(posterior.gp().param("mean").unwrap(), mode, epsilon = 1e-6);
    assert_relative_eq!(
        report.standard_error("mean").unwrap().unwrap(),
        6f64.sqrt().recip(),
        epsilon = 1e-6
    );
    assert_relative_eq!(
        report.log_prior(),
        -2.0 * (mode + 1.0).powi(2) - 0.5 * (TAU * 0.25).ln(),
        epsilon = 1e-5
    );
    assert_relative_eq!(
        posterior.log_marginal_likelihood(),
        gp.with_mean(mode).condition(&x, &y).unwrap().log_marginal_likelihood(),
        epsilon = 1e-5
    );

    // A term of no variance leaves its length scale to the prior, however far that is from the data.
    let modes = [
        (Prior::gamma(3.0, 1e-12), 2e12),
        (Prior::log_normal(-30.0, 0.5), (-30.25f64).exp()),
        (Prior::normal(40.0, 2.0), 40.0),
    ];
    for (prior, mode) in modes {
        let idle = Rbf::new(Param::new(1.0).with_prior(prior)).with_variance(Param::fixed(0.0));
        let fitted = Gp::new(idle).fit(&x, &y).unwrap().gp().param("rbf.length_scale").unwrap();
        assert_relative_eq!(fitted, mode, epsilon = 0.0, max_relative = 2e-3);
    }

    // A prior that rules out the written value and the data's average.
    let positive = Param::new(0.0).with_prior(Prior::gamma(4.0, 2.0));
    let posterior = Gp::new(Rbf::new(1.0)).with_mean(positive).fit(&x, &y.map(|y| -y)).unwrap();
    assert!(
        posterior.gp().param("mean").unwrap() > 0.0 && posterior.fit_report().unwrap().converged()
    );
}

#[test]
fn standard_errors_match_the_spread_of_repeated_fits() {
    let truth =
        Gp::new(Matern::new(1.0).with_variance(2.0)).with_noise_variance(0.04).with_mean(3.0);
    let x = grid(0.0, 40.0, 160);
    let draws = truth.sample(&x, 60, &mut rng(0)).unwrap();
    let mut squared_scores = [0.0; 4];
    for (seed, draw) in (0..).zip(draws.column_iter()) {
        let posterior =
            truth.fit_with(&x, &observe(draw, |f| *f, 0.2, seed), FitOptions::local()).unwrap();
        for (sum, param) in squared_scores.iter_mut().zip(truth.params()) {
            let error = posterior.gp().param(param.name()).unwrap() - param.value();
            *sum += (error
                / posterior.fit_report().unwrap().standard_error(param.name()).unwrap().unwrap())
            .powi(2)
                / 60.0;
        }
    }
    assert!(squared_scores.iter().all(|score| (0.55..1.9).contains(score)), "{squared_scores:?}");
}

#[test]
fn pure_noise_is_called_noise() {
    for seed in 0..10 {
        let x = scatter(30 + 20 * seed as usize, 1, seed);
        let posterior = Gp::new(Rbf::new(1.0)).fit(&x, &observe(&x, |_| 7.0, 1.0, seed)).unwrap();
        assert!(
            posterior.fit_report().unwrap().warnings().contains(&Warning::AllNoise),
            "{posterior}"
        );
    }
}

#[test]
fn an_irrelevant_column_and_zero_noise_are_findings() {
    let x = scatter(50, 2, 0);
    let posterior =
        Gp::new(Rbf::ard([1.0, 1.0])).fit(&x, &x.column(0).map(|x| (2.0 * x).sin())).unwrap();
    let report = posterior.fit_report().unwrap();
    assert_eq!(report.finding("rbf.length_scale[1]").unwrap(), Some(Finding::Unbounded));
    assert_eq!(report.finding("noise_variance").unwrap(), Some(Finding::Negligible));
    assert_eq!(report.warnings(), []);
    assert!(posterior.to_string().contains("irrelevant"));
}

#[test]
fn a_needless_term_is_a_finding() {
    let x = grid(0.0, 10.0, 40);
    let y: Vec<f64> = x.iter().enumerate().map(|(i, x)| 2.0 * x + [0.1, -0.1][i % 2]).collect();
    let bounded = Matern::new(Param::new(1.0).with_bounds(0.9, 9.0));
    let posterior = Gp::new(Linear::new() + bounded).fit(&x, &y).unwrap();
    let report = posterior.fit_report().unwrap();
    assert_eq!(report.finding("matern.variance").unwrap(), Some(Finding::Negligible));
    // The errors alternate, and nothing else is wrong.
    assert_eq!(
        (report.finding("matern.length_scale").unwrap(), report.warnings()),
        (Some(Finding::Unused), &[Warning::CorrelatedResiduals][..])
    );
}

#[test]
fn several_outliers_are_named_as_they_were_given() {
    let x = grid(0.0, 10.0, 150);
    let mut y = observe(&x, |x| x.sin(), 0.05, 0);
    (y[3], y[20], y[21], y[99]) = (f64::NAN, 3.0, -2.0, 2.0);
    let posterior = Gp::new(Rbf::new(1.0)).fit(&x, &Targets::new(&y).skip_missing()).unwrap();
    let warnings = posterior.fit_report().unwrap().warnings();
    assert!(
        matches!(warnings, [Warning::Outliers { rows, .. }] if rows == &[20, 21, 99]),
        "{posterior}"
    );
    assert_says(posterior.fit_report().unwrap().finding("noise"), &["noise_variance"]);
    assert_says(posterior.fit_report().unwrap().standard_error("noise"), &["noise_variance"]);

    let mut cleaned = posterior.clone();
    cleaned.remove([20, 21, 99]).unwrap();
    assert!(cleaned.targets().amax() < 1.3);
}
