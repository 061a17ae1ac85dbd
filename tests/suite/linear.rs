//! The weight-space view, against the function-space one.

use crate::common::*;
use approx::assert_relative_eq;
use covary::linear::LinearModel;
use covary::prelude::*;
use nalgebra::{DMatrix, DVector, Matrix3, Vector3};

const COVARIANCE: [[f64; 3]; 3] = [[2.0, 0.5, -0.3], [0.5, 1.0, 0.2], [-0.3, 0.2, 0.7]];
const MEAN: [f64; 3] = [0.5, -1.0, 2.0];

fn phi(x: &[f64]) -> Vector3<f64> {
    Vector3::new(1.0, x[0].sin(), x[0] * x[1])
}

fn both_views() -> (LinearModel, Gp) {
    let model = LinearModel::new(Basis::new(|x| <[f64; 3]>::from(phi(x))))
        .with_weight_covariance(&COVARIANCE)
        .with_weight_mean(&MEAN)
        .with_weight_variance(1.5);
    let kernel = Formula {
        params: vec![NamedParam::new("variance", 1.5, Kind::variance())],
        value: |theta, a, b| theta[0] * phi(a).dot(&(Matrix3::from(COVARIANCE) * phi(b))),
    };
    let gp = Gp::new(kernel).with_mean(Mean::function(|x| phi(x).dot(&Vector3::from(MEAN))));
    (model.with_noise_variance(0.1), gp.with_noise_variance(0.1))
}

fn data(n: usize) -> (DMatrix<f64>, Vec<f64>) {
    let x = scatter(n, 2, 1);
    let y = observe(x.row_iter(), |x| 3.0 + x[0].sin() - x[0] * x[1], 0.3, 1);
    (x, y)
}

#[test]
fn it_equals_the_gaussian_process_with_the_same_kernel() {
    let ((model, gp), queries) = (both_views(), scatter(6, 2, 2));
    for n in [0, 2, 600] {
        let (x, y) = data(n);
        let y = Targets::new(&y).with_noise_variances(&grid(0.0, 0.5, 600)[..n]);
        let (ours, theirs) = (model.condition(&x, &y).unwrap(), gp.condition(&x, &y).unwrap());
        assert_relative_eq!(
            ours.log_marginal_likelihood(),
            theirs.log_marginal_likelihood(),
            epsilon = 1e-9
        );
        let both = [&ours as &dyn Process, &theirs];
        let [ours, theirs] = both.map(|view| view.predict_joint(&queries).unwrap());
        assert_relative_eq!(ours.mean(), theirs.mean(), epsilon = 1e-10);
        assert_relative_eq!(ours.covariance(), theirs.covariance(), epsilon = 1e-10);
        let [ours, theirs] = both.map(|view| view.predict_observed(&queries).unwrap());
        assert_relative_eq!(ours.variance(), theirs.variance(), epsilon = 1e-10);
    }
}

#[test]
fn both_views_fit_to_the_same_optimum_in_any_units() {
    let ((model, gp), (x, y)) = (both_views(), data(80));
    let (ours, theirs) = (model.fit(&x, &y).unwrap(), gp.fit(&x, &y).unwrap());
    assert_relative_eq!(
        ours.log_marginal_likelihood(),
        theirs.log_marginal_likelihood(),
        epsilon = 1e-4
    );

    let (plain, y) = (LinearModel::new(Basis::polynomial(2)), DVector::from(y));
    for scale in [1e-9, 1e9] {
        let found = plain.fit(&x, &(&y * scale)).unwrap().log_marginal_likelihood();
        let expected = plain.fit(&x, &y).unwrap().log_marginal_likelihood();
        assert_relative_eq!(found + 80.0 * f64::ln(scale), expected, epsilon = 1e-4);
    }
}

#[test]
fn the_weights_and_their_draws_follow_the_normal_equations() {
    let (x, y) = data(20);
    let posterior = both_views().0.condition(&x, &y).unwrap();
    let mut precision = (Matrix3::from(COVARIANCE) * 1.5).try_inverse().unwrap();
    let mut pull = precision * Vector3::from(MEAN);
    for (x, y) in x.row_iter().zip(&y) {
        let phi = phi(&[x[0], x[1]]);
        precision += phi * phi.transpose() / 0.1;
        pull += phi * *y / 0.1;
    }
    let (covariance, found) = (precision.try_inverse().unwrap(), posterior.weights().unwrap());
    assert_relative_eq!(found.mean().as_slice(), (covariance * pull).as_slice(), epsilon = 1e-12);
    assert_relative_eq!(found.covariance().as_slice(), covariance.as_slice(), epsilon = 1e-12);

    let draws = posterior.sample_weights(20_000, &mut rng(1)).unwrap();
    assert_relative_eq!(&draws.column_mean(), found.mean(), epsilon = 0.004);
    assert_relative_eq!(
        draws.column_variance(),
        found.covariance().diagonal(),
        max_relative = 0.05
    );
    let (draws, expected) =
        (posterior.sample(&x, 20_000, &mut rng(1)).unwrap(), posterior.predict(&x).unwrap());
    assert_relative_eq!(&draws.column_variance(), expected.variance(), max_relative = 0.05);
}

#[test]
fn many_rows_need_no_large_matrix() {
    let (x, y) = data(100_000);
    let posterior = both_views().0.with_memory_limit(1 << 24).fit(&x, &y).unwrap();
    assert_relative_eq!(
        posterior.model().param("noise_variance").unwrap(),
        0.09,
        max_relative = 0.02
    );
    assert_eq!(posterior.sample(&x, 2, &mut rng(1)).unwrap().shape(), (100_000, 2));
}

#[test]
fn a_faulty_prior_is_named() {
    let line = || LinearModel::new(Basis::polynomial(1)).with_noise_variance(0.1);
    let refusal = |model: LinearModel| model.condition(&[0.0, 1.0], &[1.0, 2.0]);
    assert_says(refusal(line().with_noise_variance(0.0)), &["noise_variance", "row 0"]);
    assert_says(refusal(line().with_weight_variance(-1.0)), &["weight_variance"]);
    assert_says(refusal(line().with_weight_mean(&MEAN)), &["expected 2", "found 3"]);
    assert_says(refusal(line().with_weight_covariance(&COVARIANCE)), &["expected 2", "found 3"]);
    assert_says(
        refusal(line().with_weight_covariance(&[[1.0, 2.0], [2.0, 1.0]])),
        &["not positive"],
    );
    assert_says(
        refusal(line().with_weight_covariance(&[[1.0, 0.2], [0.1, 1.0]])),
        &["not symmetric"],
    );
    assert_says(refusal(line()).unwrap().predict(&[[1.0, 2.0]]), &["expected 1", "found 2"]);
}

#[test]
fn a_fit_on_raw_dates_beats_every_point_of_a_grid() {
    for (origin, span) in [(0.0, 1.0), (2010.0, 10.0), (1.7e9, 3e8), (1.7e9, 1e6), (1e-6, 1e-8)] {
        let x = grid(origin, origin + span, 200);
        for (degree, curve, noise) in
            [(1, 0.0, 0.3), (2, 0.0, 0.3), (2, 2.0, 0.01), (1, 0.0, 100.0)]
        {
            let signal = |x: &f64| {
                400.0 + 20.0 * (x - origin) / span + curve * ((x - origin) / span).powi(2)
            };
            let (y, model) =
                (observe(&x, signal, noise, 1), LinearModel::new(Basis::polynomial(degree)));
            let fitted = model.fit(&x, &y).unwrap();
            for (power, ratio) in
                (-40..40).flat_map(|power| [1.0, 10.0, 100.0].map(|ratio| (power, ratio)))
            {
                let other = fitted
                    .model()
                    .clone()
                    .with_weight_variance(10f64.powi(power))
                    .with_noise_variance(ratio * noise * noise);
                let other = other.condition(&x, &y).unwrap().log_marginal_likelihood();
                assert!(
                    fitted.log_marginal_likelihood() > other - 0.01,
                    "{origin}, 1e{power}: {other}, {fitted}"
                );
            }
        }
    }
}

#[test]
fn far_more_functions_than_rows_agree_with_the_kernel_view() {
    let (x, query, y) = (scatter(20, 90, 1), scatter(5, 90, 2), observe(0..20, f64::from, 1.0, 1));
    let scales = DVector::from_fn(90, |i, _| 10f64.powi(i as i32 % 5 - 3));
    let model = LinearModel::new(Basis::new(<[f64]>::to_vec))
        .with_weight_covariance(&DMatrix::from_diagonal(&scales.map(|scale| scale * scale)))
        .with_weight_mean(&[0.1; 90])
        .with_weight_variance(2.0)
        .with_noise_variance(0.3);
    let scaled = |x: &DMatrix<f64>| x * DMatrix::from_diagonal(&scales) * 2f64.sqrt();
    let (a, b) = (scaled(&x), scaled(&query));
    let factor = (&a * a.transpose() + DMatrix::identity(20, 20) * 0.3).cholesky().unwrap();
    let (residuals, cross) = (DVector::from(y.clone()) - x.column_sum() * 0.1, &b * a.transpose());

    let posterior = model.condition(&x, &y).unwrap();
    let joint = posterior.predict_joint(&query).unwrap();
    assert_relative_eq!(
        joint.mean(),
        &(query.column_sum() * 0.1 + &cross * factor.solve(&residuals)),
        epsilon = 1e-9
    );
    let covariance = &b * b.transpose() - &cross * factor.solve(&cross.transpose());
    assert_relative_eq!(joint.covariance(), &covariance, epsilon = 1e-8);
    let evidence = residuals.dot(&factor.solve(&residuals))
        + factor.ln_determinant()
        + 20.0 * std::f64::consts::TAU.ln();
    assert_relative_eq!(posterior.log_marginal_likelihood(), -0.5 * evidence, epsilon = 1e-9);
}

#[test]
fn a_wide_fit_keeps_its_level_and_its_intervals_hold() {
    let x = scatter(560, 300, 1);
    let y = DVector::from(observe(x.row_iter(), |x| 1e3 + 0.1 * x.sum(), 0.5, 1));
    let posterior =
        LinearModel::new(Basis::polynomial(1)).fit(&x.rows(0, 60), &y.as_slice()[..60]).unwrap();
    let (prediction, fresh) =
        (posterior.predict_observed(&x.rows(60, 500)).unwrap(), y.rows(60, 500).into_owned());
    assert!((prediction.mean() - &fresh).norm() < 1.05 * fresh.add_scalar(-1e3).norm());
    assert_relative_eq!(prediction.coverage(&fresh, 0.95).unwrap(), 0.95, epsilon = 0.045);
    #[cfg(feature = "serde")]
    for loaded in crate::saving::reloaded(&posterior) {
        assert_eq!(loaded.predict_observed(&x.rows(60, 500)).unwrap(), prediction);
    }
}
