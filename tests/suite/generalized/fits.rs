//! Fits to raw data, judged on fresh rows.

use super::*;
use crate::common::*;
use crate::family_data::{SOURCES, model};
use approx::assert_relative_eq;
use covary::fit::Warning;
use covary::generalized::Family;
use rand::RngExt;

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
        let scattered = model("negative_binomial", 1).fit(&x, &vec![0.0; rows]).unwrap();
        assert!(scattered.predict_observed(&[0.5]).unwrap().mean()[0] < 3.0 / rows as f64);
        let posterior = model("binomial", 1).fit(&x, &vec![1.0; rows]).unwrap();
        assert!(
            posterior.predict(&[0.5]).unwrap().quantile(0.5).unwrap()[0] > 1.0 - 1.0 / rows as f64
        );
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

/// Counts at `x` with this `mean` and `dispersion`.
fn counts(x: &[f64], mean: impl Fn(f64) -> f64, dispersion: f64, seed: u64) -> Vec<f64> {
    let (mut rng, frailty) =
        (rng(seed), rand_distr::Gamma::new(dispersion.recip(), dispersion).unwrap());
    let mut count = |x: &f64| {
        let rate = mean(*x) * rng.sample(frailty);
        rand_distr::Poisson::new(rate).map_or(0.0, |counts| rng.sample(counts))
    };
    x.iter().map(&mut count).collect()
}

fn uniform(rows: usize, seed: u64) -> Vec<f64> {
    scatter(rows, 1, seed).iter().map(|x| 5.0 + 2.5 * x).collect()
}

#[test]
fn neither_jitter_nor_a_collapsed_kernel_hides_overdispersion() {
    let (x, queries) = (uniform(200, 1), uniform(400, 2));
    for mean in [|x: f64| (16.0 - (x - 5.0).powi(2)).exp(), |x: f64| (6.0 + x.sin()).exp()] {
        let posterior = model("poisson", 1).fit(&x, &counts(&x, mean, 0.2, 3)).unwrap();
        let coverage = posterior
            .predict_observed(&queries)
            .unwrap()
            .coverage(&counts(&queries, mean, 0.2, 4), 0.9)
            .unwrap();
        assert!(
            coverage > 0.75
                && posterior.fit_report().unwrap().warnings().contains(&Warning::Overdispersion),
            "{coverage} {posterior}"
        );
    }
}

#[test]
fn the_rate_within_a_run_of_zeros_is_small() {
    for (source, level, seed) in
        [("poisson", 500.0, 1), ("poisson", 5000.0, 2), ("negative_binomial", 500.0, 3)]
    {
        let x = uniform(200, seed);
        let posterior = model(source, 1)
            .fit(&x, &counts(&x, |x| if x < 5.0 { 0.0 } else { level }, 1e-9, seed))
            .unwrap();
        let rates = posterior.predict(&[1.0, 2.0, 3.0, 8.0]).unwrap();
        assert!(
            rates.mean().rows(0, 3).max() < 1.0 && (rates.mean()[3] / level - 1.0).abs() < 0.1,
            "{rates:?} {posterior}"
        );
    }
}

#[test]
fn rounded_targets_do_not_collapse_the_noise() {
    let (x, queries, gp) = (uniform(200, 1), uniform(1000, 2), Gp::new(Matern::new(1.0)));
    for (amplitude, seed) in [(1.0, 1), (1.0, 2), (0.3, 3)] {
        let rounded = |x: &[f64], seed| {
            Vec::from_iter(
                observe(x, |x| 20.0 + amplitude * x.sin(), 0.3, seed).into_iter().map(f64::round),
            )
        };
        let (y, fresh) = (rounded(&x, seed), rounded(&queries, seed + 10));
        let plain = gp
            .fit(&x, &y)
            .unwrap()
            .predict_observed(&queries)
            .unwrap()
            .mean_log_density(&fresh)
            .unwrap();
        for family in [Family::student_t(), Family::warped(), Family::varying_noise()] {
            let posterior = GeneralizedGp::new(gp.clone(), family).fit(&x, &y).unwrap();
            let score =
                posterior.predict_observed(&queries).unwrap().mean_log_density(&fresh).unwrap();
            assert!(score > plain - 0.1, "{score} {plain} {posterior}");
        }
    }
}

#[test]
fn a_fit_to_very_few_rows_predicts() {
    let queries = grid(0.0, 10.0, 7);
    for (rows, seed) in
        [1, 2, 3, 5].into_iter().flat_map(|rows| (0..4).map(move |seed| (rows, seed)))
    {
        let x = uniform(rows, seed);
        for source in ["poisson", "negative_binomial"] {
            let posterior = model(source, 1)
                .fit(&x, &counts(&x, |x| (1.0 + x.sin()).exp(), 1e-9, seed))
                .unwrap();
            let prediction = posterior
                .predict_observed(&queries)
                .unwrap_or_else(|error| panic!("{error} {posterior}"));
            assert!(prediction.mean().max() < 1e3, "{prediction:?} {posterior}");
        }
        let posterior =
            model("varying_noise", 1).fit(&x, &observe(&x, |_| 0.4, 0.1, seed)).unwrap();
        assert!(
            posterior.predict_observed(&queries).unwrap().variance().sum().is_finite(),
            "{posterior}"
        );
    }
}

#[test]
fn a_refit_keeps_nothing_that_was_chosen_for_other_rows() {
    let (early, all) = (grid(0.0, 5.0, 150), grid(0.0, 10.0, 320));
    let (fresh, y) = (
        model("poisson", 1).with_inducing_points(12),
        counts(&all, |x| (6.0 + x.sin()).exp(), 1e-9, 1),
    );
    let first = fresh.fit(&early, &[0.0; 150]).unwrap();
    let [again, afresh] =
        [first.model(), &fresh].map(|model| model.fit(&all, &y).unwrap().log_marginal_likelihood());
    assert_relative_eq!(again, afresh, epsilon = 0.1);
}

#[test]
fn tails_too_heavy_for_the_default_bound_are_named() {
    let (x, mut rng) = (uniform(600, 1), rng(1));
    let y =
        Vec::from_iter(x.iter().map(|x| {
            x.sin() + 0.1 * rng.sample::<f64, _>(rand_distr::StudentT::new(0.8).unwrap())
        }));
    let warnings = |family| {
        GeneralizedGp::new(Gp::new(Matern::new(1.0)), family)
            .fit(&x, &y)
            .unwrap()
            .fit_report()
            .unwrap()
            .warnings()
            .to_vec()
    };
    assert!(matches!(warnings(Family::student_t())[..], [Warning::AtBound { bound: 2.1, .. }]));
    assert_eq!(warnings(Family::student_t().with_degrees_of_freedom(1.0)), []);
}
