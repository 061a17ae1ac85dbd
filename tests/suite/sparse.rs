//! The sparse model against explicit matrices, the exact model and finite differences.

use crate::common::*;
use approx::assert_relative_eq;
use covary::prelude::*;
use covary::sparse::{SparseGp, SparsePosterior};
use nalgebra::{DMatrix, DVector};

fn data(count: usize, seed: u64) -> (DMatrix<f64>, Vec<f64>) {
    let x = scatter(count, 2, seed);
    let y = observe(x.row_iter(), |x| 3.0 + (2.0 * x[0]).sin() * x[1], 0.1, seed);
    (x, y)
}

fn gp() -> Gp {
    Gp::new(Matern::ard([0.9, 1.4]).with_variance(1.5)).with_noise_variance(0.05).with_mean(2.5)
}

#[track_caller]
fn assert_same(a: &SparsePosterior, b: &SparsePosterior) {
    assert_relative_eq!(a.lower_bound(), b.lower_bound(), max_relative = 1e-10);
    assert_relative_eq!(a.upper_bound(), b.upper_bound(), max_relative = 1e-10);
    let [a, b] = [a, b].map(|model| model.predict_joint(&scatter(9, 2, 9)).unwrap());
    assert_relative_eq!(a.mean(), b.mean(), epsilon = 1e-9);
    assert_relative_eq!(a.covariance(), b.covariance(), epsilon = 1e-9);
}

#[test]
fn it_follows_titsias_equations() {
    let ((x, y), z, query) = (data(450, 1), scatter(110, 2, 2), scatter(7, 2, 3));
    let (gp, known) = (gp(), grid(0.0, 0.1, 450));
    let targets = Targets::new(&y).with_noise_variances(&known);
    let sparse = SparseGp::at(gp.clone(), &z).condition(&x, &targets).unwrap();

    let k = |a: &DMatrix<f64>, b: &DMatrix<f64>| gp.kernel().matrix(a, b).unwrap();
    let q = |a, b| k(a, &z) * k(&z, &z).cholesky().unwrap().solve(&k(&z, b));
    let (noise, residuals) =
        (DVector::from(known).add_scalar(0.05), DVector::from(y).add_scalar(-2.5));
    let factor = (q(&x, &x) + DMatrix::from_diagonal(&noise)).cholesky().unwrap();
    let trace = (k(&x, &x) - q(&x, &x)).diagonal().component_div(&noise).sum();
    let constant = 450.0 * std::f64::consts::TAU.ln() + factor.ln_determinant();
    let bound = -0.5 * (constant + residuals.dot(&factor.solve(&residuals)) + trace);
    assert_relative_eq!(sparse.lower_bound(), bound, max_relative = 1e-8);

    let (joint, cross) = (sparse.predict_joint(&query).unwrap(), q(&query, &x));
    assert_relative_eq!(
        joint.mean(),
        &(&cross * factor.solve(&residuals)).add_scalar(2.5),
        epsilon = 1e-8
    );
    let covariance = k(&query, &query) - &cross * factor.solve(&cross.transpose());
    assert_relative_eq!(joint.covariance(), &covariance, epsilon = 1e-8);
    let (mean, variance) = sparse.predict_at(&[query[(0, 0)], query[(0, 1)]]).unwrap();
    assert_relative_eq!(
        [mean, variance][..],
        [joint.mean()[0], covariance[(0, 0)]],
        epsilon = 1e-8
    );
    let observed = sparse.predict_observed(&query).unwrap();
    assert_relative_eq!(
        observed.variance(),
        &covariance.diagonal().add_scalar(noise.mean()),
        epsilon = 1e-8
    );
}

#[test]
fn with_every_point_inducing_it_is_exact() {
    let ((x, y), query) = (data(120, 1), scatter(20, 2, 2));
    for kernel in all_kernels(2) {
        let gp = Gp::new(kernel).with_noise_variance(0.3).with_mean(Mean::function(|x| x[0]));
        let exact = gp.condition(&x, &y).unwrap();
        for model in [SparseGp::at(gp.clone(), &x), SparseGp::new(gp.clone(), usize::MAX)] {
            let sparse = model.condition(&x, &y).unwrap();
            for bound in [sparse.lower_bound(), sparse.upper_bound()] {
                assert_relative_eq!(bound, exact.log_marginal_likelihood(), max_relative = 1e-7);
            }
            let (a, b) = (sparse.predict(&query).unwrap(), exact.predict(&query).unwrap());
            assert_relative_eq!(a.mean(), b.mean(), epsilon = 1e-6);
            assert_relative_eq!(a.variance(), b.variance(), epsilon = 1e-6);
            let gradient = model.lower_bound_and_gradient(&x, &y).unwrap().1;
            let expected = exact.log_marginal_likelihood_gradient().unwrap();
            // Off the inducing points, a kernel of low rank has other features as its period moves.
            if sparse.inducing_points().nrows() == 120 {
                assert_relative_eq!(gradient, expected, epsilon = 1e-4, max_relative = 1e-4);
            }
        }
    }
}

#[test]
fn the_bounds_close_in_on_the_likelihood() {
    let ((x, y), gp) = (data(1000, 1), Gp::new(Rbf::new(0.9)).with_noise_variance(0.01));
    let (exact, mut gap) = (gp.condition(&x, &y).unwrap().log_marginal_likelihood(), f64::INFINITY);
    for count in [1, 10, 40, 90, 160] {
        let sparse = SparseGp::new(gp.clone(), count).condition(&x, &y).unwrap();
        assert!((sparse.lower_bound()..sparse.upper_bound()).contains(&exact));
        assert!(sparse.upper_bound() - sparse.lower_bound() < gap);
        gap = sparse.upper_bound() - sparse.lower_bound();
    }
    assert!(gap < 1.0, "{gap}");
}

#[test]
fn the_gradient_matches_finite_differences() {
    let ((x, y), z) = (data(300, 1), scatter(30, 2, 2));
    let y = Targets::new(&y).with_noise_variances(&grid(0.0, 0.1, 300));
    let shared = || Param::new(1.1).shared("length");
    let mut kernels = all_kernels(2);
    kernels.push(Rbf::new(shared()).on([0]) * Periodic::new(3.0) + Matern::new(shared()));
    for kernel in kernels {
        let gp = Gp::new(kernel).with_noise_variance(0.2).with_mean(1.0);
        let gradient = SparseGp::at(gp.clone(), &z).lower_bound_and_gradient(&x, &y).unwrap().1;
        for (param, slope) in gp.params().iter().zip(&gradient) {
            let bound = |step: f64| {
                let mut gp = gp.clone();
                gp.set_param(param.name(), param.value() + step).unwrap();
                SparseGp::at(gp, &z).condition(&x, &y).unwrap().lower_bound()
            };
            let difference = (bound(1e-4) - bound(-1e-4)) / 2e-4;
            assert!(
                (slope - difference).abs() < 1e-3 * (1.0 + slope.abs()),
                "{gp} {}: {slope}, {difference}",
                param.name()
            );
        }
    }
}

#[test]
fn shards_updates_and_threads_give_one_posterior() {
    let ((x, y), model) = (data(20_000, 1), SparseGp::at(gp(), &scatter(40, 2, 2)));
    let on_threads = |count| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(count).build().unwrap();
        pool.install(|| model.lower_bound_and_gradient(&x, &y).unwrap())
    };
    assert_eq!(on_threads(1), on_threads(3));
    let whole = model.condition(&x, &y).unwrap();
    let [mut first, second] = [0..777, 777..20_000]
        .map(|rows| model.summarize(&x.rows_range(rows.clone()), &y[rows]).unwrap());
    let mut updated = second.posterior().unwrap();
    updated.update(&x.rows(0, 777), &y[..777]).unwrap();
    first.merge(&second).unwrap();
    first.merge(&whole.model().summarize(&x.rows(0, 0), &y[..0]).unwrap()).unwrap();
    assert_eq!(first.rows(), 20_000);
    assert_same(&first.posterior().unwrap(), &whole);
    assert_same(&updated, &whole);
}

#[test]
fn summaries_of_different_models_do_not_merge() {
    let ((x, y), z) = (data(50, 1), scatter(5, 2, 2));
    let summary = |gp: Gp, z| SparseGp::at(gp, z).summarize(&x, &y).unwrap();
    let with = |kernel: BoxedKernel| Gp::new(kernel).with_noise_variance(0.1);
    let base = || with(Matern::new(1.0).on([0]));
    let mut first = summary(base(), &z);
    for (other, words) in [
        (summary(base(), &x), "inducing points"),
        (summary(base().with_noise_variance(0.2), &z), "noise_variance"),
        (summary(base().with_mean(Mean::function(|x| x[0])), &z), "kernels or means"),
        (summary(with(Matern::new(1.0).with_nu(1.5).on([0])), &z), "kernels or means"),
        (summary(with(Matern::new(1.0).on([1])), &z), "kernels or means"),
        (summary(with(Rbf::new(1.0).on([0])), &z), "kernels or means"),
    ] {
        assert_says(first.merge(&other), &["differ", words]);
    }
    let [mut gentle, steep] = [1.0, 5.0].map(|slope| {
        summary(base().with_mean(Mean::function(move |x| slope * (x[0] - 2.0).max(0.0))), &z)
    });
    assert_says(gentle.merge(&steep), &["kernels or means"]);
    assert_eq!(first.rows(), 50);
}

#[test]
fn a_fit_with_enough_points_finds_the_exact_values_in_any_units() {
    let (x, y) = data(900, 1);
    let (x, y) = (x.map(|x| 1e9 + 1e5 * x), Vec::from_iter(y.iter().map(|y| 1e-6 * y)));
    let gp = Gp::new(Rbf::ard([1.0; 2]));
    let (exact, sparse) = (gp.fit(&x, &y).unwrap(), SparseGp::new(gp, 80).fit(&x, &y).unwrap());
    let report = sparse.fit_report().unwrap();
    assert!(report.converged() && report.warnings().is_empty(), "{sparse}");
    assert_relative_eq!(sparse.lower_bound(), exact.log_marginal_likelihood(), epsilon = 0.1);
    assert_relative_eq!(
        sparse.predict_mean(&x).unwrap(),
        exact.predict_mean(&x).unwrap(),
        epsilon = 5e-9
    );
}

#[test]
fn a_fit_finds_detail_that_a_sample_of_the_rows_hides() {
    let x = grid(0.0, 60.0, 20_000);
    let y = observe(&x, |x| 0.12 * x.sin() + (x / 15.0).sin(), 1.0, 1);
    let model = |length| {
        SparseGp::new(Gp::new(Rbf::new(length).with_variance(0.2)).with_noise_variance(1.0), 50)
    };
    let written = model(2.0).condition(&x, &y).unwrap().lower_bound();
    assert!(model(100.0).fit(&x, &y).unwrap().lower_bound() > written + 3.0);
    let cut = model(2.0).fit_with(&x, &y, FitOptions::new().with_max_evaluations(20)).unwrap();
    assert!(cut.lower_bound() > written - 1e-6);
}

#[test]
fn a_fit_with_too_few_points_says_so() {
    let x = grid(0.0, 300.0, 3000);
    let y = observe(&x, |x| x.sin() + 0.4 * (x / 30.0).sin(), 0.1, 1);
    let fitted = SparseGp::new(Gp::new(Rbf::new(1.0)), 40).fit(&x, &y).unwrap();
    assert!(fitted.to_string().contains("too few inducing points"), "{fitted}");
}

#[test]
fn optimised_points_end_where_no_move_gains() {
    let (x, y) = data(400, 1);
    let model = SparseGp::new(Gp::new(Rbf::ard([1.0; 2])), 12);
    let (held, moved) =
        (model.fit(&x, &y).unwrap(), model.with_optimized_points().fit(&x, &y).unwrap());
    assert!(moved.lower_bound() > held.lower_bound() + 10.0);
    for (index, step) in (0..24).flat_map(|index| [(index, -0.05), (index, 0.05)]) {
        let mut points = moved.inducing_points().clone();
        points[index] += step;
        let other = SparseGp::at(moved.gp().clone(), &points).condition(&x, &y).unwrap();
        assert!(other.lower_bound() < moved.lower_bound() + 0.02);
    }
}

#[test]
fn a_fit_keeps_to_its_limits_and_to_what_is_fixed() {
    let ((x, y), z) = (data(300, 1), scatter(15, 2, 2));
    let kernel = Rbf::new(Param::new(3.0).with_bounds(2.0, 4.0)).with_variance(Param::fixed(0.7));
    let model = SparseGp::at(Gp::new(kernel), &z);
    let fitted = model.fit(&x, &y).unwrap();
    assert_eq!((fitted.inducing_points(), fitted.gp().param("rbf.variance")), (&z, Ok(0.7)));
    assert!((2.0..=4.0).contains(&fitted.gp().param("rbf.length_scale").unwrap()));
    for options in [FitOptions::local(), FitOptions::new()] {
        let cut = model.fit_with(&x, &y, options.with_max_evaluations(4)).unwrap();
        assert!(
            cut.fit_report().is_some_and(|report| !report.converged() && report.evaluations() <= 4)
        );
    }
}

#[test]
fn odd_data_has_a_sensible_fit() {
    let model = SparseGp::new(Gp::new(Rbf::new(1.0)), 20).with_optimized_points();
    let x = grid(0.0, 5.0, 200);
    let smooth = Vec::from_iter(x.iter().map(|x| x.sin()));
    for (x, y, expected) in [
        (&x[..], &smooth[..], 2f64.sin()),
        (&x, &[7.0; 200], 7.0),
        (&[2.0; 200], &smooth, smooth.iter().sum::<f64>() / 200.0),
        (&[2.0], &[4.0], 4.0),
    ] {
        assert_relative_eq!(
            model.fit(x, y).unwrap().mean_at(&[2.0]).unwrap(),
            expected,
            epsilon = 1e-3
        );
    }
}

#[test]
fn bad_input_is_refused_and_changes_nothing() {
    let ((x, mut y), model) = (data(20_000, 1), SparseGp::new(gp(), 10));
    assert_says(SparseGp::new(gp(), 0).condition(&x, &y), &["inducing points", "none"]);
    assert_says(
        SparseGp::at(gp(), &[[f64::NAN, 0.0]]).condition(&x, &y),
        &["inducing points", "NaN"],
    );
    assert_says(SparseGp::at(Gp::new(Rbf::new(1.0)), &[0.0]).fit(&x, &y), &["columns"]);
    assert_says(SparseGp::new(Gp::new(Rbf::new(1.0)), 5).condition(&x, &y), &["noise", "row 0"]);
    assert_says(SparseGp::new(gp(), 20_000).condition(&x, &y), &["bytes", "fewer inducing"]);
    assert_says(model.condition(&x, &y[1..]), &["20000", "19999"]);

    let mut posterior = model.condition(&x, &y).unwrap();
    let before = posterior.clone();
    y[19_990] = f64::NAN;
    assert_says(posterior.update(&x, &y), &["19990", "NaN"]);
    assert_says(posterior.update(&[[0.0; 2]], &[1e300]), &["not finite"]);
    assert_says(posterior.update(&[[0.0; 3]], &[0.0]), &["columns"]);
    assert_same(&posterior, &before);
    posterior.update(&x, &Targets::new(&y).skip_missing()).unwrap();
    assert_eq!(posterior.summary().rows(), 39_999);
}

#[cfg(feature = "serde")]
#[test]
fn saved_models_reopen() {
    use crate::saving::{assert_still_opens, reloaded};
    let ((x, y), model) = (data(40, 1), SparseGp::new(gp(), 4).with_optimized_points());
    let fitted = model.fit(&x, &y).unwrap();
    for (again, mut summary) in reloaded(&fitted).into_iter().zip(reloaded(fitted.summary())) {
        assert_eq!(
            (again.predict(&x), again.to_string()),
            (fitted.predict(&x), fitted.to_string())
        );
        summary.merge(fitted.summary()).unwrap();
    }
    let numbers = |posterior: covary::Result<SparsePosterior>| {
        let prediction = posterior.and_then(|posterior| posterior.predict(&[[0.3, -0.4]]));
        prediction.map_or(vec![], |prediction| vec![prediction.mean()[0], prediction.variance()[0]])
    };
    assert_still_opens(
        "1-sparse-gp",
        || fitted.model().clone(),
        |model| numbers(model.condition(&x, &y)),
    );
    assert_still_opens(
        "1-summary",
        || fitted.summary().clone(),
        |summary| numbers(summary.posterior()),
    );
    assert_still_opens(
        "1-sparse-posterior",
        || fitted.clone(),
        |fitted| numbers(Ok(fitted.clone())),
    );
}

#[test]
fn a_fit_that_climbs_on_a_sample_ends_at_the_optimum_of_all_the_rows() {
    let ((x, y), z) = (data(7000, 1), scatter(30, 2, 2));
    let fitted = SparseGp::at(gp(), &z).fit(&x, &y).unwrap();
    assert!(fitted.fit_report().unwrap().converged());
    for (param, factor) in fitted.gp().params().iter().flat_map(|own| [(own, 0.97), (own, 1.03)]) {
        let mut moved = fitted.gp().clone();
        moved.set_param(param.name(), factor * param.value()).unwrap();
        let bound = SparseGp::at(moved, &z).condition(&x, &y).unwrap().lower_bound();
        assert!(bound < fitted.lower_bound() + 0.02, "{}", param.name());
    }
}

#[test]
fn a_fit_puts_its_points_where_the_targets_need_them() {
    let x = scatter(3000, 2, 1);
    let y = observe(x.row_iter(), |x| 5.0 * (-8.0 * (x[0] * x[0] + x[1] * x[1])).exp(), 0.1, 1);
    let kernel = Rbf::new(Param::fixed(0.3)).with_variance(Param::fixed(0.1));
    let fitted = SparseGp::new(Gp::new(kernel), 20).fit(&x, &y).unwrap();
    let blind = SparseGp::new(fitted.gp().clone(), 20).condition(&x, &y).unwrap();
    assert!(fitted.lower_bound() > blind.lower_bound() + 100.0);
}
