//! Fitted models carry the doubt about their values, and all their answers agree about it.

use crate::common::*;
use crate::scant::{self, Trial};
use approx::assert_relative_eq;
use covary::classification::Classifier;
use covary::linear::LinearModel;
use covary::local::LocalGp;
use covary::multi_output::{MultiGp, MultiPosterior, MultiTargets};
use covary::prelude::*;
use covary::sparse::SparseGp;
use covary::validation;
use nalgebra::{DMatrix, DVector};

fn average(seeds: u64, figure: impl Fn(u64) -> f64) -> f64 {
    (0..seeds).map(figure).sum::<f64>() / seeds as f64
}

fn ard(trial: &Trial) -> Gp {
    Gp::new(Matern::ard(vec![1.0; trial.x.ncols()]))
}

#[test]
fn intervals_hold_on_few_rows_where_plug_in_fails() {
    let trials: [fn(u64) -> Trial; _] = [
        |seed| scant::OTL.trial(18, seed),
        |seed| scant::ISHIGAMI.trial(15, seed),
        |seed| scant::own_draw(10, 1, seed),
        |seed| scant::wide_table(30, 50, seed),
    ];
    for (index, trial) in trials.into_iter().enumerate() {
        let (mut carried, mut plain) = (0.0, 0.0);
        for trial in (0..12).map(trial) {
            let posterior = ard(&trial).fit(&trial.x, &trial.y).unwrap();
            let coverage = |of: &Posterior| {
                of.predict_observed(&trial.queries)
                    .unwrap()
                    .coverage(&trial.observed, 0.95)
                    .unwrap()
                    / 12.0
            };
            (carried, plain) =
                (carried + coverage(&posterior), plain + coverage(&posterior.plug_in().unwrap()));
        }
        assert!(carried > 0.88 && plain < carried - 0.05, "{index}: {carried}, {plain}");
    }
}

/// With draws on each solver, with a trend, and with many rows and a period.
fn posteriors() -> Vec<Posterior> {
    let fit = |gp: Gp, rows| {
        let x = grid(0.0, 6.0, rows);
        gp.fit(&x, &observe(&x, |x| 50.0 + 0.3 * x + (3.0 * x).sin(), 0.2, 1)).unwrap()
    };
    vec![
        fit(Gp::new(Rbf::new(1.0).named("first") + Linear::new()), 12),
        fit(Gp::new(Matern::new(1.0).named("first")), 80),
        fit(Gp::new(Matern::new(1.0).named("first")).with_mean(Mean::linear()), 14),
        fit(Gp::new(Periodic::new(2.0).named("first") + Rbf::new(9.0)), 320),
    ]
}

/// Asserts that draws, a column each, have the moments of `joint` to five standard errors.
#[track_caller]
fn assert_moments(draws: &DMatrix<f64>, joint: &covary::gp::JointPrediction) {
    let (count, covariance) = (draws.ncols() as f64, joint.covariance());
    let centred = draws
        .map_with_location(|i, _, value| (value - joint.mean()[i]) / covariance[(i, i)].sqrt());
    let expected = covariance
        .map_with_location(|a, b, entry| entry / (covariance[(a, a)] * covariance[(b, b)]).sqrt());
    assert!(centred.column_mean().amax() < 5.0 / count.sqrt());
    assert!(
        (&centred * centred.transpose() / count - expected).amax() < 5.0 * (2.0 / count).sqrt()
    );
}

const QUERIES: [f64; 4] = [0.7, 3.3, 6.5, 9.0];

#[test]
fn variances_covariances_and_draws_agree() {
    for posterior in posteriors() {
        let parts = ["first", "mean"].map(|name| posterior.component(name).unwrap());
        let slope = posterior.derivative(0).unwrap();
        for process in [&posterior as &dyn Process, &parts[0], &parts[1], &slope] {
            let (each, joint) =
                (process.predict(&QUERIES).unwrap(), process.predict_joint(&QUERIES).unwrap());
            assert_relative_eq!(
                joint.covariance().diagonal(),
                each.variance(),
                max_relative = 1e-7
            );
            assert_relative_eq!(
                process.predict_at(&[6.5]).unwrap().1,
                each.variance()[2],
                max_relative = 1e-7
            );
            if each.variance().min() > 0.0 {
                let mut rng = rng(0);
                assert_moments(&process.sample(&QUERIES, 20_000, &mut rng).unwrap(), &joint);
                let functions = (0..600)
                    .map(|_| process.sample_function(&mut rng).unwrap().values(&QUERIES).unwrap());
                assert_moments(&DMatrix::from_columns(&Vec::from_iter(functions)), &joint);
            }
        }
        let mut rng = rng(1);
        let paths = (0..1000).map(|_| {
            posterior.sample_approximate_function(64, &mut rng).unwrap().values(&QUERIES).unwrap()
        });
        assert_moments(
            &DMatrix::from_columns(&Vec::from_iter(paths)),
            &posterior.predict_joint(&QUERIES).unwrap(),
        );
    }
}

#[test]
fn draws_on_a_long_grid_agree_too() {
    let (posterior, queries) = (posteriors().remove(1), grid(0.0, 9.0, 3000));
    let draws =
        posterior.sample(&queries, 400, &mut rng(0)).unwrap().select_rows(&[500, 2100, 2999]);
    assert_moments(&draws, &posterior.predict_joint(&[queries[500], queries[2100], 9.0]).unwrap());
}

#[test]
fn slopes_match_differences_of_the_joint_distribution() {
    for posterior in posteriors() {
        let (at, step) = (6.4, 1e-3f64);
        let pair = posterior.predict_joint(&[at - step, at + step]).unwrap();
        let c = pair.covariance();
        let of_slope = (c[(0, 0)] + c[(1, 1)] - 2.0 * c[(0, 1)]) / (2.0 * step).powi(2);
        assert_relative_eq!(
            posterior.derivative(0).unwrap().predict_at(&[at]).unwrap().1,
            of_slope,
            max_relative = 2e-2
        );
        let slope = (c[(1, 1)] - c[(0, 0)]) / (2.0 * step);
        assert_relative_eq!(
            posterior.variance_gradient(&[at]).unwrap()[0],
            slope,
            max_relative = 1e-3
        );
    }
}

#[test]
fn plug_in_is_the_textbook_and_never_wider() {
    for posterior in posteriors() {
        let textbook = posterior
            .gp()
            .condition(posterior.inputs(), posterior.targets())
            .unwrap()
            .predict(&QUERIES)
            .unwrap();
        assert_eq!(posterior.plug_in().unwrap().predict(&QUERIES).unwrap(), textbook);
        let carried = posterior.predict(&QUERIES).unwrap();
        assert_eq!(carried.mean(), textbook.mean());
        assert!(
            carried.variance().iter().zip(textbook.variance()).all(|(ours, theirs)| ours > theirs)
        );
    }
}

#[test]
fn a_learned_mean_alone_has_the_doubt_of_ordinary_kriging() {
    let (x, y) = ([0.0, 1.0, 2.5], [3.0, 4.0, 2.0]);
    let gp = Gp::new(Rbf::new(Param::fixed(1.0)).with_variance(Param::fixed(2.0)))
        .with_noise_variance(Param::fixed(0.1));
    let kriging = gp
        .clone()
        .with_mean(Basis::polynomial(0))
        .condition(&x, &y)
        .unwrap()
        .predict_joint(&QUERIES)
        .unwrap();
    assert_relative_eq!(
        gp.fit(&x, &y).unwrap().predict_joint(&QUERIES).unwrap().covariance(),
        kriging.covariance(),
        epsilon = 1e-12
    );
}

#[test]
fn a_period_that_is_learned_lets_the_phase_drift() {
    let (x, far) = (grid(0.0, 20.0, 350), grid(80.0, 83.0, 30));
    let coverage = average(20, |seed| {
        let posterior = Gp::new(Cosine::new(3.0)).fit_with(
            &x,
            &observe(&x, |x| (2.1 * x).sin(), 0.3, seed),
            FitOptions::local(),
        );
        posterior
            .unwrap()
            .predict(&far)
            .unwrap()
            .coverage(&observe(&far, |x| (2.1 * x).sin(), 0.0, 0), 0.95)
            .unwrap()
    });
    assert!(coverage > 0.88, "{coverage}");
}

#[test]
fn the_doubt_survives_updates_and_failures() {
    for mut posterior in posteriors() {
        let (before, rows) =
            (posterior.predict_observed(&QUERIES).unwrap(), posterior.targets().len());
        assert!(posterior.update(&[[1.0, 2.0]], &[0.0]).is_err());
        assert_eq!(posterior.predict_observed(&QUERIES).unwrap(), before);
        posterior.update(&[6.2], &[51.6]).unwrap();
        assert!(
            posterior.predict_at(&[9.0]).unwrap().1
                > 1.01 * posterior.plug_in().unwrap().predict_at(&[9.0]).unwrap().1
        );
        posterior.remove([rows]).unwrap();
        assert_relative_eq!(
            posterior.predict_observed(&QUERIES).unwrap().variance(),
            before.variance(),
            max_relative = 1e-6
        );
    }
}

#[test]
fn a_fit_to_few_rows_stays_honest_when_many_more_come() {
    let coverage = |first: Trial, more: Trial| {
        let mut posterior = ard(&first).fit(&first.x, &first.y).unwrap();
        posterior.update(&more.x, &more.y).unwrap();
        posterior.predict_observed(&more.queries).unwrap().coverage(&more.observed, 0.95).unwrap()
    };
    assert!(coverage(scant::wide_table(12, 4, 0), scant::wide_table(1100, 4, 1)) > 0.88);
    for rows in [100, 1100] {
        let mean = average(4, |seed| {
            coverage(scant::wide_table(8, 4, seed), scant::wide_table(rows, 4, !seed))
        });
        assert!(mean > 0.88, "{rows}: {mean}");
    }
}

#[cfg(feature = "serde")]
#[test]
fn the_doubt_survives_saving() {
    use crate::saving::reloaded;
    for posterior in posteriors() {
        assert_eq!(
            reloaded(&posterior)[0].predict_observed(&QUERIES).unwrap(),
            posterior.predict_observed(&QUERIES).unwrap()
        );
    }
    for posterior in several_outputs() {
        assert_eq!(
            reloaded(&posterior)[0].predict_observed(&QUERIES).unwrap(),
            posterior.predict_observed(&QUERIES).unwrap()
        );
    }
}

#[cfg(feature = "serde")]
#[test]
fn kept_files_still_have_their_doubt() {
    use crate::saving::assert_still_opens;
    let (x, labels) = ([0.0, 1.0, 2.0, 3.0, 4.0, 5.0], [0, 0, 1, 1, 2, 2]);
    let y = x.map(f64::sin);
    let moments = |all: Prediction| [all.mean()[0], all.variance()[0]];
    assert_still_opens(
        "2-doubted-posterior",
        || Gp::new(Matern::new(1.0)).fit(&x, &y).unwrap(),
        |posterior| posterior.predict_observed(&[6.5]).into_iter().flat_map(moments).collect(),
    );
    assert_still_opens(
        "2-doubted-linear-posterior",
        || LinearModel::new(Basis::polynomial(1)).fit(&x, &y).unwrap(),
        |posterior| posterior.predict_observed(&[6.5]).into_iter().flat_map(moments).collect(),
    );
    assert_still_opens(
        "2-doubted-shared-noise",
        || several_outputs().remove(2),
        |posterior| {
            posterior.predict_observed(&[6.5]).into_iter().flatten().flat_map(moments).collect()
        },
    );
    assert_still_opens(
        "2-doubted-class-posterior",
        || Classifier::new(Rbf::new(1.0)).fit(&x, &labels).unwrap(),
        |posterior| {
            posterior.predict(&[2.4]).map_or(Vec::new(), |all| all.probabilities().data.into())
        },
    );
}

#[cfg(feature = "mcmc")]
#[test]
fn the_doubt_is_about_that_of_mcmc_which_needs_no_priors() {
    let log_ratio = average(4, |seed| {
        let trial = scant::own_draw(20, 2, seed);
        let options = covary::mcmc::McmcOptions::new().with_draws(150);
        let full = ard(&trial)
            .mcmc_with(&trial.x, &trial.y, options, &mut rng(0))
            .unwrap()
            .predict(&trial.queries)
            .unwrap();
        let ours = ard(&trial).fit(&trial.x, &trial.y).unwrap().predict(&trial.queries).unwrap();
        // Ours is the square error of the fitted mean, which is not the full posterior's mean.
        let error = full.variance() + (full.mean() - ours.mean()).map(|gap| gap * gap);
        0.5 * ours.variance().component_div(&error).map(f64::ln).mean()
    });
    assert!((-0.1..0.35).contains(&log_ratio), "{log_ratio}");
}

#[test]
fn default_priors_follow_the_units_and_help_on_wide_tables() {
    let ratio = average(6, |seed| {
        let Trial { x, y, queries, truth, .. } = &scant::wide_table(40, 20, seed);
        let gp = Gp::new(Matern::ard([1.0; 20]));
        let error = |gp: &Gp| gp.fit(x, y).unwrap().predict(queries).unwrap().rmse(truth).unwrap();
        error(&gp.with_default_priors(x, y).unwrap()) / error(&gp)
    });
    assert!(ratio < 1.0, "{ratio}");

    let Trial { x, y, .. } = scant::own_draw(15, 1, 0);
    let length = |unit: f64| {
        let (x, y) = (&x * unit, DVector::from(y.clone()) / unit);
        let gp = Gp::new(Rbf::new(1.0)).with_default_priors(&x, &y).unwrap();
        gp.fit(&x, &y).unwrap().gp().param("rbf.length_scale").unwrap() / unit
    };
    assert_relative_eq!(length(1e6), length(1.0), max_relative = 1e-2);
}

#[test]
fn a_line_through_few_points_has_students_intervals() {
    let (x, far) = (grid(0.0, 1.0, 6), [-1.0, 0.5, 2.0]);
    let [carried, plain] = [false, true].map(|plugs_in| {
        average(150, |seed| {
            let posterior = LinearModel::new(Basis::polynomial(1))
                .fit(&x, &observe(&x, |x| 3.0 + 4.0 * x, 0.3, seed))
                .unwrap();
            let posterior = if plugs_in { posterior.plug_in().unwrap() } else { posterior };
            posterior.predict(&far).unwrap().coverage(&far.map(|x| 3.0 + 4.0 * x), 0.95).unwrap()
        })
    });
    assert!(carried > 0.92 && plain < 0.92, "{carried}, {plain}");
}

#[test]
fn a_sparse_fit_carries_its_doubt_through_updates() {
    let Trial { x, y, queries, .. } = scant::own_draw(100, 1, 0);
    let mut posterior = SparseGp::new(Gp::new(Matern::new(1.0)), 25).fit(&x, &y).unwrap();
    posterior.update(&[0.5], &[y[0]]).unwrap();
    let [carried, plain] =
        [&posterior, &posterior.plug_in().unwrap()].map(|of| of.predict(&queries).unwrap());
    assert!((1.05..2.0).contains(&(carried.variance()[0] / plain.variance()[0])));
}

/// Each kind, with shared noise, and with gaps.
fn several_outputs() -> Vec<MultiPosterior> {
    let x = grid(0.0, 6.0, 24);
    let [shared, own] = [0.3, 0.02].map(|size: f64| observe(&x, |_| 0.0, size, size.to_bits()));
    let mut y = DMatrix::from_fn(24, 2, |i, j| {
        [x[i].sin() + shared[i], 9.0 + x[i].cos() - 2.0 * shared[i] + own[i]][j]
    });
    let models = [
        MultiGp::independent(Rbf::new(1.0), 2),
        MultiGp::shared(Rbf::new(1.0), 2),
        MultiGp::coregionalized(Rbf::new(1.0), 2, 1),
    ];
    let mut posteriors = Vec::from_iter(models.iter().map(|model| model.fit(&x, &y).unwrap()));
    y.view_mut((20, 1), (4, 1)).fill(f64::NAN);
    posteriors.push(models[2].fit(&x, &MultiTargets::new(&y).skip_missing()).unwrap());
    posteriors
}

#[test]
fn several_outputs_agree_about_their_doubt() {
    for (index, posterior) in several_outputs().into_iter().enumerate() {
        let (each, joint) =
            (posterior.predict(&QUERIES).unwrap(), posterior.predict_joint(&QUERIES).unwrap());
        let plain = posterior.plug_in().unwrap().predict(&QUERIES).unwrap();
        for j in 0..2 {
            assert_relative_eq!(
                &joint.covariance().diagonal().rows(4 * j, 4).into_owned(),
                each[j].variance(),
                max_relative = 1e-8
            );
            assert!(
                each[j]
                    .variance()
                    .iter()
                    .zip(plain[j].variance())
                    .all(|(ours, theirs)| ours > theirs)
            );
        }
        let draws = posterior.sample(&QUERIES, 10_000, &mut rng(0)).unwrap();
        assert_moments(&DMatrix::from_fn(8, 10_000, |i, k| draws[i / 4][(i % 4, k)]), &joint);
        let noise = posterior.noise_covariance();
        let correlation = noise[(0, 1)] / (noise[(0, 0)] * noise[(1, 1)]).sqrt();
        assert!(
            if index < 2 { correlation == 0.0 } else { correlation < -0.99 },
            "{index}: {noise}"
        );
    }
}

#[test]
fn shared_noise_matches_the_explicit_matrix() {
    let (x, kernel) = (grid(0.0, 3.0, 5), Rbf::new(1.0));
    let mut model = MultiGp::coregionalized(kernel.clone(), 2, 1).with_noise_variance(0.05);
    let (w, v) = ([0.8, -0.5], [0.3, 0.6]);
    for j in 0..2 {
        model.set_param(&format!("output[{j}].loading[0]"), w[j]).unwrap();
        model.set_param(&format!("output[{j}].noise_loading[0]"), v[j]).unwrap();
    }
    let k = kernel.matrix(&x, &x).unwrap();
    for cells in [10, 8] {
        let y = DMatrix::from_fn(5, 2, |i, j| {
            if 5 * j + i < cells { (x[i] + j as f64).sin() } else { f64::NAN }
        });
        let covariance = DMatrix::from_fn(cells, cells, |a, b| {
            let ((i, p), (j, q)) = ((a % 5, a / 5), (b % 5, b / 5));
            (w[p] * w[q] + f64::from(p == q)) * k[(i, j)]
                + f64::from(i == j) * (v[p] * v[q] + 0.05 * f64::from(p == q))
        });
        let targets = DVector::from_column_slice(&y.as_slice()[..cells]);
        let fit = targets.dot(&covariance.clone().cholesky().unwrap().solve(&targets));
        let expected = -0.5 * (fit + (covariance * std::f64::consts::TAU).determinant().ln());
        let posterior = model.condition(&x, &MultiTargets::new(&y).skip_missing()).unwrap();
        assert_relative_eq!(posterior.log_marginal_likelihood(), expected, max_relative = 1e-10);
        let [function, observed] = [posterior.predict(&x), posterior.predict_observed(&x)]
            .map(|all| all.unwrap()[1].variance()[0]);
        assert_relative_eq!(observed - function, 0.41, max_relative = 1e-10);
    }
}

#[test]
fn one_reading_in_two_units_is_not_taken_for_two() {
    let models =
        [MultiGp::coregionalized(Rbf::new(1.0), 2, 1), MultiGp::independent(Rbf::new(1.0), 2)];
    for is_rounded in [false, true] {
        let [together, apart] = models.each_ref().map(|model| {
            let figures = |seed| scant::two_thermometers(model, is_rounded, seed);
            (0..6).map(|seed| DVector::from_row_slice(&figures(seed)) / 6.0).sum::<DVector<f64>>()
        });
        assert!(together[0] > 0.88 && together[1] < 1.1 * apart[1], "{together} {apart}");
    }
}

#[test]
fn one_reading_in_two_units_needs_few_rows_in_common() {
    let x = grid(0.0, 6.0, 30);
    let readings = observe(&x, |x| x.sin(), 0.2, 0).into_iter().enumerate();
    let y = Vec::from_iter(readings.map(|(i, y)| [y, if i % 5 == 0 { 2.0 * y } else { f64::NAN }]));
    let model = MultiGp::coregionalized(Rbf::new(1.0), 2, 1);
    let posterior = model.fit(&x, &MultiTargets::new(&y).skip_missing()).unwrap();
    assert_relative_eq!(posterior.noise_covariance()[(0, 1)], 0.08, max_relative = 0.5);
}

#[test]
fn detail_that_two_simulators_share_is_not_noise() {
    let dear = |x: f64| (6.0 * x - 2.0).powi(2) * (12.0 * x - 4.0).sin();
    let (x, queries) = (grid(0.0, 1.0, 11), grid(0.005, 0.995, 100));
    let y = Vec::from_iter(x.iter().map(|&x| [0.5 * dear(x) + 10.0 * x - 10.0, dear(x)]));
    let posterior = MultiGp::coregionalized(Rbf::new(1.0), 2, 1).fit(&x, &y).unwrap();
    let truth = Vec::from_iter(queries.iter().map(|&x| dear(x)));
    assert!(posterior.predict(&queries).unwrap()[1].rmse(&truth).unwrap() < 1.0);
}

#[test]
fn limits_that_are_not_reached_do_not_hide_shared_noise() {
    let x = grid(0.0, 6.0, 40);
    let y = Vec::from_iter(observe(&x, |x| x.sin(), 0.2, 0).into_iter().map(|y| [y, 2.0 * y]));
    let options = FitOptions::new()
        .with_max_evaluations(100_000)
        .with_time_limit(std::time::Duration::from_secs(3600));
    let posterior = MultiGp::coregionalized(Rbf::new(1.0), 2, 1).fit_with(&x, &y, options).unwrap();
    assert_relative_eq!(posterior.noise_covariance()[(0, 1)], 0.08, max_relative = 0.5);
}

#[test]
fn noise_that_is_not_shared_gets_no_loadings() {
    let x = grid(0.0, 6.0, 60);
    let y = DMatrix::from_fn(60, 2, |i, j| observe(&x, |x| x.sin(), 0.2, j as u64)[i]);
    assert_eq!(
        MultiGp::coregionalized(Rbf::new(1.0), 2, 1).fit(&x, &y).unwrap().noise_covariance()
            [(0, 1)],
        0.0
    );
}

#[test]
fn an_output_seen_twice_is_in_doubt() {
    for seen in [[0, 4], [0, 10], [6, 10], [2, 9]] {
        assert!(scant::scarce_output(seen) > 0.88, "{seen:?}");
    }
}

#[test]
fn local_experts_are_in_doubt_within_a_gap() {
    // The experts see only the finest of these scales, and a sample from all over only the coarsest.
    let kernel =
        Rbf::new(150.0).with_variance(9.0) + Rbf::new(12.0) + Rbf::new(2.0).with_variance(0.2);
    let field = Gp::new(kernel).sample_approximate_function(100, &mut rng(0)).unwrap();
    let points = DMatrix::from_fn(160_000, 2, |i, j| [i / 400, i % 400][j] as f64);
    let is_hidden =
        |row: &usize| [row / 400, row % 400].iter().all(|place| (20..60).contains(&(place % 80)));
    let (hidden, seen): (Vec<usize>, Vec<usize>) = (0..160_000).partition(is_hidden);
    let hidden = Vec::from_iter(hidden.into_iter().step_by(37));
    let y = DVector::from(observe(&field.values(&points).unwrap(), |f| *f, 0.1, 0));
    let experts = LocalGp::new().fit(&points.select_rows(&seen), &y.select_rows(&seen)).unwrap();
    let prediction = experts.predict_observed(&points.select_rows(&hidden)).unwrap().remove(0);
    let coverage = prediction.coverage(&y.select_rows(&hidden), 0.95).unwrap();
    assert!(coverage > 0.9, "{coverage}");
}

#[test]
fn coin_flips_are_not_predicted() {
    let loss = average(6, |seed| scant::coin_flips(&Classifier::new(Rbf::ard([1.0; 10])), seed));
    assert!(loss < 0.73, "{loss}");
}

#[test]
fn many_classes_are_not_each_left_a_little() {
    let blobs = |rows, seed| {
        let labels = Vec::from_iter((0..rows).map(|row| row % 6));
        let noise = observe(0..6 * rows, |_| 0.0, 0.25, seed);
        (DMatrix::from_fn(rows, 6, |i, j| f64::from(labels[i] == j) + noise[6 * i + j]), labels)
    };
    let ((x, labels), (queries, truth)) = (blobs(66, 0), blobs(600, 1));
    let posterior = Classifier::new(Rbf::new(1.0)).fit(&x, &labels).unwrap();
    let [ours, plain] = [&posterior, &posterior.plug_in().unwrap()]
        .map(|of| -of.predict(&queries).unwrap().mean_log_probability(&truth).unwrap());
    assert!(ours < 0.8 * plain, "{ours}, {plain}");
}

#[test]
fn refitted_folds_see_the_over_fitting_that_leave_one_out_misses() {
    let trial = scant::wide_table(30, 50, 0);
    let (gp, Trial { x, y, queries, observed, .. }) = (ard(&trial), &trial);
    let posterior = gp.fit(x, y).unwrap();
    let fresh = posterior.predict(queries).unwrap().rmse(observed).unwrap();
    let refitted = gp.cross_validate(x, y, validation::shuffled(x, 5).unwrap()).unwrap();
    assert!(posterior.leave_one_out().unwrap().rmse(y).unwrap() < 0.5 * fresh);
    assert!((0.7..2.0).contains(&(refitted.rmse(y).unwrap() / fresh)));
}

#[test]
fn a_fold_is_a_fit_to_the_other_rows() {
    let x = grid(0.0, 6.0, 20);
    let mut y = observe(&x, |x| x.sin(), 0.1, 0);
    let (gp, folds) = (Gp::new(Rbf::new(1.0)), validation::blocks(&x, 2).unwrap());
    let expected = gp.fit(&x[10..], &y[10..]).unwrap().predict_observed(&x[1..10]).unwrap();
    y[0] = f64::NAN;
    let held_out = gp.cross_validate(&x, &Targets::new(&y).skip_missing(), &folds).unwrap();
    assert_eq!(held_out.variance().rows(0, 9), *expected.variance());
    assert_says(gp.cross_validate(&x[1..], &y[1..], &folds), &["19", "20"]);
    assert_says(gp.cross_validate(&x[1..], &y[1..], [0; 19]), &["fewer than two"]);
    assert_says(validation::blocks(&x, 21), &["number of folds"]);
}

#[test]
fn blocks_tile_a_map_and_keep_repeats_together() {
    let map = DMatrix::from_fn(64, 2, |i, j| [i / 8, i % 8][j] as f64);
    let folds = validation::blocks(&map, 4).unwrap();
    assert!((0..64).all(|i| folds[i] == folds[i / 32 * 32 + i % 8 / 4 * 4]));
    assert!((0..4).all(|fold| folds.iter().filter(|&&own| own == fold).count() == 16));
    assert_eq!(validation::blocks(&[0.0, 1.0, 1.0, 1.0, 1.0, 2.0], 2).unwrap(), [0, 1, 1, 1, 1, 1]);
    let days = [1.0, 1.0, 1.0, 1.0, 2.0, 2.0, 3.0, 3.0];
    assert_eq!(validation::blocks(&days, 3).unwrap(), [0, 0, 0, 0, 1, 1, 2, 2]);
}
