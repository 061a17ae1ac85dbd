//! Layouts of raw data that defeat simple starts.

use crate::common::*;
use approx::assert_relative_eq;
use covary::fit::Warning;
use covary::prelude::*;
use rand::RngExt;
use std::f64::consts::TAU;

/// Fits, and asserts that the noise found is the `std_dev` that was added and that nothing is doubted.
#[track_caller]
fn assert_recovers<P: covary::data::Point>(
    gp: Gp,
    x: &[P],
    f: impl Fn(&P) -> f64,
    std_dev: f64,
    seed: u64,
) {
    let posterior = gp.fit(x, &observe(x, f, std_dev, seed)).unwrap();
    let ratio = posterior.gp().param("noise_variance").unwrap().sqrt() / std_dev;
    assert!(
        ratio < 1.35 && posterior.fit_report().unwrap().warnings().is_empty(),
        "seed {seed}: {posterior}"
    );
}

fn plane(count: usize, side: f64, seed: u64) -> Vec<[f64; 2]> {
    let mut rng = rng(seed);
    (0..count).map(|_| [(); 2].map(|()| rng.random_range(0.0..side))).collect()
}

#[test]
fn lines_and_parabolas_far_from_the_origin() {
    let (years, month) = (grid(2020.0, 2025.0, 60), grid(1.7e9, 1.7026e9, 60));
    let line = |year: &f64| 2.0 * (year - 2020.0);
    assert_recovers(Gp::new(Linear::new()), &years, line, 0.1, 0);
    assert_recovers(
        Gp::new(Linear::new() + Constant::new(1.0)).with_mean(Param::fixed(0.0)),
        &years,
        line,
        0.1,
        0,
    );
    assert_recovers(
        Gp::new(Linear::new() + Periodic::new(Param::fixed(1.0))),
        &years,
        |year| line(year) + (TAU * year).sin(),
        0.1,
        0,
    );
    assert_recovers(Gp::new(Linear::new()), &month, |time| (time - 1.7e9) / 1e6, 0.01, 0);
    assert_recovers(
        Gp::new(Polynomial::new(2)),
        &grid(100.0, 120.0, 60),
        |x| (x / 10.0 - 11.0).powi(2),
        0.01,
        0,
    );
}

#[test]
fn kernels_near_a_limiting_form_are_not_doubted() {
    for seed in 0..8 {
        let x: Vec<f64> = scatter(80, 1, seed).iter().map(|x| 25.0 * x).collect();
        assert_recovers(Gp::new(Rbf::new(1.0)), &x, |x| x / 10.0, 0.1, seed);
        assert_recovers(Gp::new(Periodic::new(1.0)), &x, |x| (TAU * x / 12.0).sin(), 0.1, seed);
    }
}

#[test]
fn nightly_observations_of_a_fast_cycle() {
    for seed in 0..4 {
        let mut rng = rng(seed);
        let x: Vec<f64> =
            (0..80).map(|night| f64::from(night) + rng.random_range(0.0..0.25)).collect();
        assert_recovers(Gp::new(Periodic::new(0.23)), &x, |x| (TAU * x / 0.23).sin(), 0.1, seed);
        assert_recovers(Gp::new(Periodic::new(1.0)), &x, |x| (TAU * x / 0.37).sin(), 0.1, seed);
    }
}

#[test]
fn waves_with_no_power_in_any_one_column() {
    for seed in 0..4 {
        let x = plane(100, 20.0, seed);
        let product = Periodic::new(1.0).on([0]) * Periodic::new(1.0).on([1]);
        assert_recovers(
            Gp::new(product),
            &x,
            |x| (TAU * x[0] / 3.0).sin() * (TAU * x[1] / 5.0).sin(),
            0.1,
            seed,
        );
        assert_recovers(
            Gp::new(Cosine::new(1.0)),
            &x,
            |x| (TAU * (x[0] + x[1]) / 3.0).sin(),
            0.1,
            seed,
        );
    }
}

#[test]
fn a_weak_wave_behind_strong_ones() {
    for seed in 0..4 {
        let x: Vec<f64> = scatter(100, 1, seed).iter().map(|x| 25.0 * x).collect();
        let waves = |x: &f64| {
            [(10.0, 17.0), (1.0, 5.3), (0.3, 2.3)]
                .iter()
                .map(|(size, period)| size * (TAU * x / period).sin())
                .sum()
        };
        assert_recovers(
            Gp::new((0..3).map(|_| Cosine::new(1.0)).sum::<BoxedKernel>()),
            &x,
            waves,
            0.1,
            seed,
        );
    }
}

#[test]
fn one_stray_input_among_several_columns() {
    let mut x = plane(80, 1e3, 0);
    x[7][0] = 1e9;
    assert_recovers(Gp::new(Rbf::ard([1.0, 1.0])), &x, |x| (x[0] / 100.0).sin(), 0.02, 0);
}

#[test]
fn a_variance_shared_by_the_factors_of_a_product() {
    let variance = Param::new(1.0).shared("v");
    let gp =
        Gp::new(Rbf::new(1.0).with_variance(&variance) * Matern::new(1.0).with_variance(&variance));
    assert_recovers(gp, &grid(0.0, 9.0, 60), |x| 1e9 * x.sin(), 1e7, 0);
}

#[test]
fn a_wild_target_with_a_wild_known_noise_is_ignored() {
    let x = grid(0.0, 9.0, 60);
    let (mut y, mut std_devs) = (observe(&x, |x| x.sin(), 0.01, 0), vec![0.0; 60]);
    (y[30], std_devs[30]) = (1e12, 1e13);
    let posterior =
        Gp::new(Rbf::new(1.0)).fit(&x, &Targets::new(&y).with_noise_std_devs(&std_devs)).unwrap();
    assert_relative_eq!(posterior.mean_at(&x[30]).unwrap(), x[30].sin(), epsilon = 0.02);
}

#[test]
fn noise_that_rounding_has_set_is_a_warning_and_no_finding() {
    let x = grid(0.0, 9.0, 100);
    let y = observe(&x, |x| 1e6 + x.sin(), 0.01, 0);
    let posterior = Gp::new(Rbf::new(1.0)).with_mean(Param::fixed(0.0)).fit(&x, &y).unwrap();
    let report = posterior.fit_report().unwrap();
    assert_eq!(
        (report.warnings(), report.finding("noise_variance").unwrap()),
        (&[Warning::LowPrecision][..], None)
    );
    assert_eq!(report.optima()[0].values()[2], posterior.gp().param("noise_variance").unwrap());
}

#[test]
fn a_period_found_in_pure_noise_is_doubted() {
    for seed in 0..10 {
        let x = scatter(40, 1, seed);
        let posterior =
            Gp::new(Periodic::new(1.0)).fit(&x, &observe(&x, |_| 0.0, 1.0, seed)).unwrap();
        assert!(
            posterior.fit_report().unwrap().warnings().contains(&Warning::AllNoise),
            "{posterior}"
        );
    }
}
