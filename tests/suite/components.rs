//! The terms of a sum, and the mean, against the textbook's formulas.

use crate::common::*;
use approx::assert_relative_eq;
use covary::prelude::*;
use nalgebra::{DMatrix, DVector};
use std::f64::consts::TAU;

fn data() -> (DMatrix<f64>, DVector<f64>, DMatrix<f64>) {
    let x = scatter(40, 2, 1);
    let y = observe(x.row_iter(), |x| 3.0 + x[0] + (3.0 * x[1]).sin(), 0.1, 1);
    (x, y.into(), scatter(7, 2, 2) * 1.5)
}

#[test]
fn a_component_is_its_term_conditioned_on_the_sum() {
    let (x, y, queries) = data();
    let terms = [
        ("trend", Rbf::new(3.0).on([0]).named("trend")),
        ("season", (Periodic::new(2.0) * Rbf::new(5.0)).on([1]).named("season")),
        ("matern", Matern::new(0.5).boxed()),
    ];
    let kernel: BoxedKernel = terms.iter().map(|(_, term)| term.clone()).sum();
    let covariance = kernel.matrix(&x, &x).unwrap() + DMatrix::identity(40, 40) * 0.1;
    let precision = covariance.try_inverse().unwrap();
    let posterior = Gp::new(kernel).with_noise_variance(0.1).with_mean(2.0).condition(&x, &y);
    let posterior = posterior.unwrap();
    for (name, term) in terms {
        let cross = term.matrix(&queries, &x).unwrap();
        let found = posterior.component(name).unwrap().predict_joint(&queries).unwrap();
        let mean = &cross * &precision * y.add_scalar(-2.0);
        let left =
            term.matrix(&queries, &queries).unwrap() - &cross * &precision * cross.transpose();
        assert_relative_eq!(found.mean(), &mean, epsilon = 1e-11);
        assert_relative_eq!(found.covariance(), &left, epsilon = 1e-11);
    }
    assert_eq!(posterior.component("mean").unwrap().predict_at(&[0.0, 0.0]).unwrap(), (2.0, 0.0));
    assert_says(posterior.component("trend").unwrap().predict_observed(&x), &["never observed"]);
    assert_says(posterior.component("seasn"), &["\"seasn\"", "trend", "season", "matern"]);
    assert_says(posterior.component("season.periodic"), &["within a product"]);
}

#[test]
fn a_term_within_columns_or_a_named_sum_is_a_component_too() {
    let (x, y, queries) = data();
    let (slow, fast) = (Rbf::new(3.0).named("slow"), Rbf::new(0.3).named("fast"));
    let nested = (slow.clone() + fast.clone()).on([1]).named("both") + Linear::new();
    let flat = slow.on([1]) + fast.on([1]) + Linear::new();
    let [nested, flat] = [nested, flat]
        .map(|kernel| Gp::new(kernel).with_noise_variance(0.1).condition(&x, &y).unwrap());
    let mean = |posterior: &Posterior, name| {
        posterior.component(name).unwrap().predict_mean(&queries).unwrap()
    };
    assert_relative_eq!(mean(&nested, "both.fast"), mean(&flat, "fast"), epsilon = 1e-11);
    assert_relative_eq!(
        mean(&nested, "both") + mean(&nested, "linear"),
        flat.predict_mean(&queries).unwrap(),
        epsilon = 1e-11
    );
}

#[test]
fn a_known_mean_is_taken_from_the_targets_and_added_back() {
    let (x, y, queries) = data();
    let bowl = |x: &DMatrix<f64>| x.column(0).component_mul(&x.column(1));
    let gp = Gp::new(Rbf::new(1.0)).with_mean(Param::fixed(0.0));
    let ours = gp.clone().with_mean(Mean::function(|x| x[0] * x[1])).fit(&x, &y).unwrap();
    let theirs = gp.fit(&x, &(y - bowl(&x))).unwrap();
    let expected = theirs.predict_mean(&queries).unwrap() + bowl(&queries);
    assert_relative_eq!(ours.predict_mean(&queries).unwrap(), expected, epsilon = 1e-9);
    assert_eq!(names(ours.gp()), ["rbf.variance", "rbf.length_scale", "noise_variance"]);
}

/// Rasmussen & Williams (2.42) and (2.45) are the limit of a kernel with a wide prior on the coefficients.
#[test]
fn a_basis_is_the_limit_of_a_vague_prior() {
    const VAGUE: f64 = 1e6;
    let (x, y, queries) = data();
    let kernel = Matern::new(0.7).named("rest");
    let wide = Polynomial::new(1).with_variance(VAGUE).named("mean_line");
    let limit = Gp::new(kernel.clone() + wide).with_noise_variance(0.1).condition(&x, &y).unwrap();
    for mean in [Mean::linear(), Basis::new(|x| [1.0, x[0], x[1]]).into()] {
        let gp = Gp::new(kernel.clone()).with_noise_variance(0.1).with_mean(mean);
        let posterior = gp.condition(&x, &y).unwrap();
        let part = |posterior: &Posterior, name| Box::new(posterior.component(name).unwrap());
        let pairs: [[Box<dyn Process>; 2]; 3] = [
            [Box::new(posterior.clone()), Box::new(limit.clone())],
            [part(&posterior, "rest"), part(&limit, "rest")],
            [part(&posterior, "mean"), part(&limit, "mean_line")],
        ];
        for pair in &pairs {
            let [ours, theirs] =
                pair.each_ref().map(|model| model.predict_joint(&queries).unwrap());
            assert_relative_eq!(ours.mean(), theirs.mean(), epsilon = 1e-5);
            assert_relative_eq!(ours.covariance(), theirs.covariance(), epsilon = 1e-5);
            let one = pair[0].predict_at(&[queries[(0, 0)], queries[(0, 1)]]).unwrap();
            assert_relative_eq!(one.1, ours.covariance()[(0, 0)], epsilon = 1e-12);
        }
        assert_relative_eq!(
            posterior.log_marginal_likelihood(),
            limit.log_marginal_likelihood() + 1.5 * (TAU * VAGUE).ln(),
            epsilon = 1e-4
        );
        let [ours, theirs] =
            [&posterior, &limit].map(|model| model.log_marginal_likelihood_gradient().unwrap());
        assert_relative_eq!(ours.as_slice()[..2], theirs.as_slice()[..2], epsilon = 1e-4);
        assert_relative_eq!(ours[2], theirs[4], epsilon = 1e-3);
    }
}

#[test]
fn coefficients_are_those_of_generalised_least_squares() {
    let (x, y, _) = data();
    let (x, kernel) = (x.add_scalar(3.0), Rbf::new(0.5));
    let design = DMatrix::from_fn(40, 6, |i, j| {
        let (a, b) = (x[(i, 0)], x[(i, 1)]);
        [1.0, a, b, a * a, a * b, b * b][j]
    });
    let covariance = kernel.matrix(&x, &x).unwrap() + DMatrix::identity(40, 40) * 0.1;
    let weighted = design.transpose() * covariance.try_inverse().unwrap();
    let spread = (&weighted * design).try_inverse().unwrap();
    let gp = Gp::new(kernel).with_noise_variance(0.1).with_mean(Basis::polynomial(2));
    let found = gp.condition(&x, &y).unwrap().mean_coefficients().unwrap();
    assert_relative_eq!(found.mean(), &(&spread * weighted * y), epsilon = 1e-9);
    assert_relative_eq!(found.covariance(), &spread, epsilon = 1e-9);
}

#[test]
fn a_trend_on_timestamps_fits_as_one_on_small_numbers() {
    let days = grid(0.0, 20.0, 80);
    let y = observe(&days, |day| 1e3 + 40.0 * day - day * day + day.sin(), 0.1, 1);
    let seconds: Vec<f64> = days.iter().map(|day| 1.7e9 + 86_400.0 * day).collect();
    let gp = Gp::new(Rbf::new(1.0)).with_mean(Basis::polynomial(2));
    let (small, large) = (gp.fit(&days, &y).unwrap(), gp.fit(&seconds, &y).unwrap());
    assert_eq!(large.fit_report().unwrap().warnings(), [], "{large}");
    let ahead = large.mean_at(&[1.7e9 + 86_400.0 * 25.0]).unwrap();
    assert_relative_eq!(ahead, small.mean_at(&[25.0]).unwrap(), epsilon = 1e-3);
    assert_relative_eq!(ahead, 1375.0, epsilon = 5.0);
}

#[test]
fn a_faulty_mean_is_named() {
    let (x, y) = ([0.0, 1.0, 2.0], [1.0, 2.0, 4.0]);
    let with = |mean: Mean| Gp::new(Rbf::new(1.0)).with_noise_variance(0.1).with_mean(mean);
    let refusal = |mean: Mean| with(mean).condition(&x, &y);
    assert_says(refusal(Mean::function(|x| x[0].ln())), &["mean function", "-inf", "row 0"]);
    assert_says(refusal(Basis::polynomial(3).into()), &["3 points", "4 or more"]);
    assert_says(refusal(Basis::polynomial(u32::MAX).into()), &["too many"]);
    assert_says(refusal(Basis::new(|x| [x[0], 2.0 * x[0]]).into()), &["function 1", "combination"]);
    assert_says(refusal(Basis::new(|x| vec![1.0; 1 + x[0] as usize]).into()), &["row 1"]);
    assert_says(refusal(Basis::new(|_| []).into()), &["no functions"]);
    assert_says(with(Mean::linear()).predict(&x), &["flat prior"]);
    assert_says(refusal(0.0.into()).unwrap().mean_coefficients(), &["Mean::linear"]);
}
