//! Agreement with scikit-learn and with 50-digit arithmetic. `fixtures/generate.py` writes both.

use covary::prelude::*;
use serde_json::{Value, from_str, from_value};

fn kernel(name: &str) -> BoxedKernel {
    let (v, ard) = (1.7, [0.7, 1.3, 2.1]);
    let periodic = Periodic::new(1.9).with_length_scale(0.8).with_variance(v);
    let nu = name.rsplit('_').next().and_then(|nu| nu.parse().ok());
    match (name, nu) {
        (_, Some(nu)) if name.contains("ard") => {
            Matern::ard(ard).with_nu(nu).with_variance(v).boxed()
        }
        (_, Some(nu)) => Matern::new(0.9).with_nu(nu).with_variance(v).boxed(),
        ("rbf", _) => Rbf::new(0.9).with_variance(v).boxed(),
        ("rbf_ard", _) => Rbf::ard(ard).with_variance(v).boxed(),
        ("rational_quadratic", _) => {
            RationalQuadratic::new(0.9).with_alpha(0.6).with_variance(v).boxed()
        }
        ("rational_quadratic_ard", _) => {
            RationalQuadratic::ard(ard).with_alpha(0.6).with_variance(v).boxed()
        }
        ("periodic", _) => periodic.boxed(),
        ("cosine", _) => Cosine::new(1.9).with_variance(v).boxed(),
        ("linear", _) => Linear::new().with_variance(v).boxed(),
        ("polynomial", _) => Polynomial::new(3).with_offset(0.6).with_variance(v).boxed(),
        ("constant", _) => Constant::new(v).boxed(),
        ("composite", _) => periodic * Rbf::new(3.0).with_variance(0.5) + kernel("matern_1.5"),
        _ => panic!("no kernel is named {name}"),
    }
}

/// Checks each result to within `tolerance` of its own size, or of 1 if that is more.
fn check(case: &Value, tolerance: f64) {
    let number = |key: &str| case[key].as_f64().unwrap();
    let list = |key: &str| from_value::<Vec<f64>>(case[key].clone()).unwrap();
    let points = |key: &str| from_value::<Vec<Vec<f64>>>(case[key].clone()).unwrap();
    let name = case["name"].as_str().unwrap();
    let compare = |what: &str, found: &[f64], expected: &[f64], is_one_unit: bool| {
        assert_eq!(found.len(), expected.len(), "{name}: {what}");
        let largest = expected.iter().fold(1.0, |largest, value| value.abs().max(largest));
        for (found, expected) in found.iter().zip(expected) {
            let size = if is_one_unit { largest } else { expected.abs().max(1.0) };
            assert!(
                (found - expected).abs() <= tolerance * size,
                "{name}: {what} is {found}, not {expected}"
            );
        }
    };

    let gp = Gp::new(kernel(name))
        .with_noise_variance(number("noise_variance"))
        .with_mean(number("prior_mean"));
    let targets = Targets::new(&list("y")).with_noise_variances(&list("known_noise"));
    let posterior = gp.condition(&points("x"), &targets).unwrap();
    let joint = posterior.predict_joint(&points("query")).unwrap();
    assert_eq!(posterior.jitter(), 0.0);
    compare("the mean", joint.mean().as_slice(), &list("mean"), true);
    compare("the covariance", joint.covariance().as_slice(), &list("covariance"), true);
    compare("a weight", posterior.weights().as_slice(), &list("weights"), true);
    compare(
        "the likelihood",
        &[posterior.log_marginal_likelihood()],
        &[number("likelihood")],
        true,
    );
    if !case["gradient"].is_null() {
        let gradient = posterior.log_marginal_likelihood_gradient().unwrap();
        // The weights are squared in the gradient, and its terms cancel.
        let cancellation = posterior.weights().norm_squared() * f64::EPSILON * 16.0;
        let expected = list("gradient");
        let excused = gradient.iter().zip(&expected).map(|(&found, &expected)| {
            if (found - expected).abs() <= cancellation { expected } else { found }
        });
        compare("the gradient", &excused.collect::<Vec<_>>(), &expected, false);
    }
}

#[test]
fn matches_scikit_learn() {
    let cases: Vec<Value> = from_str(include_str!("../fixtures/sklearn.json")).unwrap();
    assert_eq!(cases.len(), 15);
    cases.iter().for_each(|case| check(case, 1e-9));
}

#[test]
fn matches_fifty_digits_as_far_as_the_condition_number_allows() {
    let cases: Vec<Value> = from_str(include_str!("../fixtures/mpmath.json")).unwrap();
    let condition = |case: &Value| case["condition_number"].as_f64().unwrap();
    assert!(cases.iter().any(|case| condition(case) > 1e11));
    cases.iter().for_each(|case| check(case, (4.0 * condition(case) + 200.0) * f64::EPSILON));
}

#[test]
fn matern_matches_the_bessel_function_for_any_nu() {
    let cases: Vec<(f64, Vec<(f64, f64)>)> =
        from_str(include_str!("../fixtures/matern.json")).unwrap();
    for (nu, values) in cases {
        for (r, expected) in values {
            let found = Matern::new(1.0).with_nu(nu).matrix(&[0.0], &[r]).unwrap()[(0, 0)];
            let error = (found - expected).abs();
            assert!(
                error <= 1e-14 && error <= 1e-9 * expected,
                "ν = {nu}, r = {r}: {found}, not {expected}"
            );
        }
    }
}
