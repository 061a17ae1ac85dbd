//! What carries over from a `Gp`, and what is refused.

use super::*;
use crate::common::*;
use approx::assert_relative_eq;
use covary::classification::Classifier;
use covary::generalized::Family;
use covary::multi_output::MultiGp;
use nalgebra::DMatrix;

#[test]
fn log_normal_is_a_gp_on_logarithms() {
    let (x, queries) = (grid(0.0, 6.0, 30), [-1.0, 2.2]);
    let logs = observe(&x, |x| 0.5 * x + x.sin(), 0.2, 1);
    let y = Vec::from_iter(logs.iter().map(|log| log.exp()));
    let gp = Gp::new(Rbf::new(1.0).named("fast") + Matern::new(5.0))
        .with_noise_variance(0.04)
        .with_mean(Mean::linear());
    let (plain, ours) = (
        gp.condition(&x, &logs).unwrap(),
        GeneralizedGp::new(gp, Family::log_normal()).condition(&x, &y).unwrap(),
    );
    assert_relative_eq!(
        ours.log_marginal_likelihood(),
        plain.log_marginal_likelihood() - logs.iter().sum::<f64>(),
        epsilon = 1e-8
    );
    assert_relative_eq!(
        ours.latent().mean_coefficients().unwrap().covariance(),
        plain.mean_coefficients().unwrap().covariance(),
        epsilon = 1e-9
    );
    for name in ["fast", "mean"] {
        let [a, b] = [ours.latent().component(name), plain.component(name)]
            .map(|part| part.unwrap().predict(&queries).unwrap());
        assert_relative_eq!(a.mean(), b.mean(), epsilon = 1e-9);
        assert_relative_eq!(a.variance(), b.variance(), epsilon = 1e-9);
    }
    assert_relative_eq!(
        ours.leave_one_out().unwrap().quantile(0.8).unwrap(),
        plain.leave_one_out().unwrap().quantile(0.8).unwrap().map(f64::exp),
        max_relative = 1e-8
    );
    // The expected target is exp(f + σ²/2).
    let (expected, upper) = (
        ours.predict(&queries).unwrap(),
        plain.predict(&queries).unwrap().quantile(0.9).unwrap().map(|f| (f + 0.02).exp()),
    );
    assert_relative_eq!(expected.quantile(0.9).unwrap(), upper, max_relative = 1e-8);
    assert_eq!([0.79, 0.81].map(|level| expected.coverage(&upper, level).unwrap()), [0.0, 1.0]);
}

#[test]
fn leave_one_out_is_near_to_conditioning_without_the_row() {
    for source in EACH {
        let (rows, model) = written(source, 50, Matern::new);
        let posterior = model.condition(&rows.x, &rows.targets).unwrap();
        let ours = posterior.leave_one_out().unwrap().log_density(&rows.y).unwrap();
        for row in [0, 17, 31] {
            let [without, only] = [true, false].map(|is_left| {
                rows.with_values(|i, y| if (i == row) == is_left { f64::NAN } else { y })
                    .skip_missing()
            });
            let others = posterior.model().condition(&rows.x, &without).unwrap();
            let exact = others.predict_observed(&rows.x).unwrap().mean_log_density(&only).unwrap();
            assert!(
                (ours[row] - exact).abs() < 0.05 && !others.given_rows().contains(&row),
                "{source} {row}: {} {exact}",
                ours[row]
            );
        }
    }
}

#[test]
fn draws_follow_the_predictions() {
    for source in EACH {
        let rows = draw(source, 25, 1, 5);
        let posterior = crate::family_data::model(source, 1).fit(&rows.x, &rows.targets).unwrap();
        let (at, mut rng) = ([1.71e9], rng(1));
        let observed = posterior.predict_observed(&at).unwrap();
        let (observed, draws) = match source {
            "binomial" => (
                observed.with_trials(&[500.0]).unwrap(),
                posterior.sample_counts(&at, &[500.0], 4000, &mut rng),
            ),
            "poisson" | "negative_binomial" => (
                observed.with_exposures(&[1e8]).unwrap(),
                posterior.sample_counts(&at, &[1e8], 4000, &mut rng),
            ),
            _ => (observed, posterior.sample_observed(&at, 4000, &mut rng)),
        };
        for (prediction, draws) in [
            (observed, draws),
            (posterior.predict(&at).unwrap(), posterior.sample(&at, 4000, &mut rng)),
        ] {
            let draws = draws.unwrap();
            for level in [0.1, 0.5, 0.95] {
                let quantile = prediction.quantile(level).unwrap()[0];
                let share = draws.iter().filter(|&&draw| draw <= quantile).count() as f64 / 4000.0;
                assert!((share - level).abs() < 0.03, "{source} {level}: {share}");
            }
        }
    }
}

#[test]
fn an_update_is_conditioning_on_all_the_rows_and_a_failed_one_is_nothing() {
    for source in EACH {
        let (rows, model) = written(source, 30, Matern::new);
        let part = |is_early: bool| {
            rows.with_values(|i, y| if (i < 20) == is_early { y } else { f64::NAN }).skip_missing()
        };
        let mut posterior = model.condition(&rows.x, &part(true)).unwrap();
        let afresh = posterior.model().condition(&rows.x, &rows.targets).unwrap();
        posterior.update(&rows.x, &part(false)).unwrap();
        assert_says(
            posterior.update(&rows.x.clone().insert_column(1, 0.0), &rows.targets),
            &["columns"],
        );
        assert_eq!(posterior.latent().predict(&QUERIES), afresh.latent().predict(&QUERIES));
        assert_eq!(posterior.given_rows()[20], 50);
    }
    let (rows, model) = written("poisson", 9, Matern::new);
    assert_says(
        model.condition(&rows.x, &rows.targets).unwrap().update(&[1.7e9], &[3.0]),
        &["exposures"],
    );
    let mut fitted = crate::family_data::model("poisson", 1)
        .fit(&[0.0, 1.0, 2.0, 3.0], &[1.0, 4.0, 9.0, 7.0])
        .unwrap();
    fitted.update(&[4.0], &[3.0]).unwrap();
    assert_says(fitted.update(&[5.0, 6.0], &[3.0, -1.0]), &["row 1 has -1.0", "whole number"]);
    let variance = |posterior: &covary::generalized::GeneralizedPosterior| {
        posterior.latent().predict_at(&[9.0]).unwrap().1
    };
    assert!(
        fitted.fit_report().is_none()
            && fitted.targets().len() == 5
            && variance(&fitted) > variance(&fitted.plug_in().unwrap())
    );
}

#[test]
fn classifiers_and_several_outputs_take_updates() {
    let (x, queries) = (scatter(24, 2, 1), scatter(3, 2, 2));
    let (early, late) = (x.rows(0, 16), x.rows(16, 8));
    let labels = Vec::from_iter((0..24).map(|i| {
        if i > 20 {
            'a'
        } else if x[(i, 0)] > 0.0 {
            'b'
        } else {
            'c'
        }
    }));
    let mut posterior = Classifier::new(Rbf::new(1.0)).fit(&early, &labels[..16]).unwrap();
    assert_says(posterior.update(&late, &labels), &["8", "24"]);
    posterior.update(&late, &labels[16..]).unwrap();
    let [updated, plain, afresh] = [
        posterior.clone(),
        posterior.plug_in().unwrap(),
        posterior.model().condition(&x, &labels).unwrap(),
    ]
    .map(|own| own.predict(&queries).unwrap().probabilities().clone());
    assert!(plain == afresh && updated != afresh && posterior.classes() == ['a', 'b', 'c']);

    let y = DMatrix::from_fn(24, 2, |i, j| {
        (x[(i, 0)] + j as f64).sin() + 0.1 * ((i * i + j) as f64).sin()
    });
    for model in [
        MultiGp::independent(Rbf::new(1.0), 2),
        MultiGp::shared(Rbf::new(1.0), 2),
        MultiGp::coregionalized(Rbf::new(1.0), 2, 1),
    ] {
        let mut posterior = model.fit(&early, &y.rows(0, 16)).unwrap();
        assert_says(posterior.update(&late, &y.view((16, 0), (8, 1))), &["columns in y"]);
        posterior.update(&late, &y.rows(16, 8)).unwrap();
        let [updated, afresh] = [&posterior, &posterior.model().condition(&x, &y).unwrap()]
            .map(|own| own.predict(&queries).unwrap().remove(1));
        assert_relative_eq!(updated.mean(), afresh.mean(), epsilon = 1e-7);
        assert!(updated.variance() > afresh.variance() && posterior.targets() == &y);
    }
}

#[test]
fn a_target_outside_the_support_is_an_error_that_names_its_row() {
    let fit = |family, y: Targets| {
        GeneralizedGp::new(Gp::new(Rbf::new(1.0)), family)
            .fit(&[0.0, 1.0, 2.0, 3.0], &y.skip_missing())
    };
    let ending = |first: f64, last: f64| Targets::new(&[first, f64::NAN, first, last]);
    for (family, y, advice) in [
        (Family::poisson(), ending(1.0, -1.0), "whole number"),
        (Family::negative_binomial(), ending(1.0, 2.5), "with_exposures"),
        (
            Family::poisson(),
            ending(1.0, 2.0).with_exposures(&[1.0, -1.0, 1.0, 0.0]),
            "exposure of 0",
        ),
        (Family::poisson(), ending(1.0, 2.0).with_exposures(&[1.0, 1.0, 1.0, f64::NAN]), "finite"),
        (Family::binomial(), ending(1.0, 2.0), "with_trials"),
        (Family::binomial(), ending(1.0, 0.5), "`beta`"),
        (Family::binomial(), ending(1.0, 2.0).with_trials(&[3.0, 3.0, 3.0, 2.5]), "whole"),
        (Family::beta(), ending(0.5, 1.0), "`binomial`"),
        (Family::beta(), ending(0.5, 35.0), "percentages"),
        (Family::log_normal(), ending(0.5, 0.0), "positive"),
    ] {
        assert_says(fit(family, y), &["row 3", advice]);
    }
    let mut positive = fit(Family::warped(), ending(0.5, 3.0)).unwrap();
    assert_says(
        positive.predict_observed(&[0.0, 1.0]).unwrap().log_density(&[1.0, -2.0]),
        &["row 1", "positive"],
    );
    assert_says(positive.update(&[5.0], &[0.0]), &["row 0", "positive"]);
}

#[test]
fn what_belongs_to_another_family_is_refused() {
    let (gp, x, y) = (Gp::new(Rbf::new(1.0)), [0.0, 1.0], || Targets::new(&[1.0, 2.0]));
    let condition = |family, y: Targets| GeneralizedGp::new(gp.clone(), family).condition(&x, &y);
    assert_says(gp.fit(&x, &y().with_exposures(&x)), &["exposures", "poisson"]);
    assert_says(
        condition(Family::poisson(), y().with_trials(&[2.0, 2.0])),
        &["trials", "binomial"],
    );
    assert_says(
        condition(Family::log_normal(), y().with_noise_variances(&x)),
        &["known noise", "student_t"],
    );
    assert_says(condition(Family::poisson().with_dispersion(0.1), y()), &["poisson", "dispersion"]);
    assert_says(
        condition(Family::warped().with_noise_kernel(Rbf::new(1.0)), y()),
        &["warped", "noise kernel"],
    );
    assert_says(condition(Family::student_t(), y()), &["noise_variance", "student_t"]);
    let counts = condition(Family::poisson(), y()).unwrap();
    assert_says(counts.log_noise(), &["varying_noise"]);
    assert_says(counts.row_weights(), &["student_t"]);
    assert_says(counts.predict_observed(&x).unwrap().with_exposures(&[1.0]), &["exposures"]);

    let x = grid(0.0, 1.0, 20);
    let separated = Vec::from_iter(x.iter().map(|&x| f64::from(x > 0.5)));
    assert_says(
        GeneralizedGp::new(gp.with_mean(Mean::linear()), Family::binomial()).fit(&x, &separated),
        &["do not bound", "Linear"],
    );
}
