//! Against GPy, quadrature and SciPy, from `tests/fixtures/families.py`.

use crate::common::*;
use crate::family_data::family;
use approx::assert_relative_eq;
use covary::generalized::{Family, GeneralizedGp, GeneralizedPosterior, GeneralizedPrediction};
use covary::prelude::*;
use serde_json::Value;

fn cases(source: &str) -> Vec<Value> {
    let all: Value = serde_json::from_str(include_str!("../../fixtures/families.json")).unwrap();
    all[source].as_array().unwrap().clone()
}

fn numbers(case: &Value, key: &str) -> Vec<f64> {
    serde_json::from_value(case[key].clone()).unwrap_or_else(|_| vec![case[key].as_f64().unwrap()])
}

fn kernel() -> Rbf {
    Rbf::new(Param::fixed(1.3)).with_variance(Param::fixed(0.6))
}

/// With every value fixed.
fn model(case: &Value, kernel: impl Kernel, mean: f64) -> GeneralizedGp {
    let name = case["family"].as_str().unwrap();
    let gp = Gp::new(kernel).with_mean(Param::fixed(mean));
    let has_noise = matches!(name, "student_t" | "log_normal" | "warped" | "varying_noise");
    let gp = if has_noise { gp.with_noise_variance(Param::fixed(0.09)) } else { gp };
    let mut model = GeneralizedGp::new(gp, family(name));
    let own =
        [("degrees_of_freedom", 4.0), ("dispersion", case["dispersion"].as_f64().unwrap_or(0.08))];
    let warp = [
        ("knee", 0.5),
        ("skew", 0.3),
        ("power", 0.7),
        ("centre", 0.2),
        ("width", 0.8),
        ("lower", 0.5),
        ("span", 2.0),
    ];
    let all = own
        .map(|(name, value)| (name.to_string(), value))
        .into_iter()
        .chain(warp.map(|(name, value)| (format!("warp.{name}"), value)));
    for (name, value) in all {
        if model.param(&name).is_ok() {
            model.set_param(&name, Param::fixed(value)).unwrap();
        }
    }
    model
}

fn sized(case: &Value, y: &[f64], sizes: &[f64]) -> Targets {
    match case["family"].as_str().unwrap() {
        "poisson" | "negative_binomial" => Targets::new(y).with_exposures(sizes),
        "binomial" => Targets::new(y).with_trials(sizes),
        _ => Targets::new(y),
    }
}

/// The means are within so many deviations, and the deviations within that share.
#[track_caller]
fn assert_latent(case: &Value, posterior: &GeneralizedPosterior, tolerance: f64) {
    let latent = posterior.latent().predict(&numbers(case, "queries")).unwrap();
    for (i, (mean, variance)) in
        numbers(case, "means").into_iter().zip(numbers(case, "variances")).enumerate()
    {
        let errors = [latent.mean()[i] - mean, latent.std_dev()[i] - variance.sqrt()]
            .map(|gap| gap.abs() / variance.sqrt());
        assert!(errors.iter().all(|&error| error < tolerance), "{}: {errors:?}", case["family"]);
    }
}

/// GPy's posterior is at the mode, and ours at the mean. Its evidence is that with which our search begins.
#[test]
fn they_agree_with_gpy() {
    for case in cases("gpy") {
        let (x, y, known) = (numbers(&case, "x"), numbers(&case, "y"), numbers(&case, "known"));
        let (mut model, mut targets) = (model(&case, kernel(), 0.0), sized(&case, &y, &known));
        if case["family"] == "varying_noise" {
            model = GeneralizedGp::new(
                model.gp().clone(),
                Family::varying_noise().with_noise_kernel(Constant::new(Param::fixed(0.0))),
            );
            targets = targets.with_noise_variances(&known);
        }
        let (posterior, evidence) = (
            model.fit_with(&x, &targets, FitOptions::local().plug_in()).unwrap(),
            numbers(&case, "evidence")[0],
        );
        let is_exact = case["family"] == "log_normal" || case["family"] == "varying_noise";
        assert_latent(&case, &posterior, if is_exact { 1e-6 } else { 0.2 });
        assert_relative_eq!(
            posterior.log_marginal_likelihood(),
            evidence,
            epsilon = if is_exact { 1e-5 } else { 0.3 }
        );
        if case["family"] != "student_t" {
            assert_relative_eq!(
                posterior.fit_report().unwrap().optima()[0].objective(),
                evidence,
                epsilon = 1e-5
            );
        }
    }
}

#[test]
fn they_agree_with_quadrature_on_three_rows() {
    for case in cases("quadrature") {
        let (sizes, mut model) = (numbers(&case, "known"), model(&case, kernel(), 0.0));
        let tolerance = match case["family"].as_str().unwrap() {
            "log_normal" | "warped" => 1e-6,
            "student_t" => 0.06,
            // The function is that for the likeliest noise, of which three rows say little.
            "varying_noise" => 0.1,
            _ => 0.01,
        };
        if case["family"] == "varying_noise" {
            model = GeneralizedGp::new(
                model.gp().clone(),
                Family::varying_noise().with_noise_kernel(kernel()),
            );
        }
        let posterior = model
            .condition(&numbers(&case, "x"), &sized(&case, &numbers(&case, "y"), &sizes))
            .unwrap();
        let fresh = sized(&case, &numbers(&case, "fresh"), &[sizes[0]; 3]);
        let logs = posterior.predict_observed(&[1.3; 3]).unwrap().log_density(&fresh).unwrap();
        let gaps =
            logs.iter().zip(numbers(&case, "log_densities")).map(|(ours, exact)| ours - exact);
        let gaps = Vec::from_iter(
            gaps.chain([posterior.log_marginal_likelihood() - numbers(&case, "evidence")[0]]),
        );
        assert!(gaps.iter().all(|gap| gap.abs() < 5.0 * tolerance), "{}: {gaps:?}", case["family"]);
        assert_latent(&case, &posterior, tolerance);
    }
}

/// Of the prior, at `count` points.
fn prior(case: &Value, variance: f64, count: usize) -> GeneralizedPrediction {
    let posterior = model(case, Constant::new(variance), numbers(case, "latent")[0])
        .condition(&[0.0; 0], &[0.0; 0])
        .unwrap();
    let (prediction, sizes) = (
        posterior.predict_observed(&vec![0.0; count]).unwrap(),
        numbers(case, "size").repeat(count),
    );
    match case["family"].as_str().unwrap() {
        "poisson" | "negative_binomial" => prediction.with_exposures(&sizes).unwrap(),
        "binomial" => prediction.with_trials(&sizes).unwrap(),
        _ => prediction,
    }
}

#[test]
fn for_a_known_latent_value_they_are_scipys_distributions() {
    for case in cases("scipy") {
        let (prediction, quantiles) = (prior(&case, 0.0, 5), numbers(&case, "quantiles"));
        let ours = Vec::from_iter(
            numbers(&case, "levels")
                .into_iter()
                .map(|level| prediction.quantile(level).unwrap()[0]),
        );
        let is_near = |(ours, theirs): (&f64, &f64)| (ours - theirs).abs() <= 1e-7 * theirs.abs();
        assert!(ours.iter().zip(&quantiles).all(is_near), "{case}: {ours:?}");
        assert_relative_eq!(
            prediction.log_density(&quantiles).unwrap().as_slice(),
            &numbers(&case, "log_densities")[..],
            epsilon = 1e-6
        );
        assert_relative_eq!(
            [prediction.mean()[0], prediction.variance()[0]][..],
            numbers(&case, "moments"),
            max_relative = 1e-8
        );
    }
}

/// Sums of the density are the reference for the moments, the quantiles and the ranked probability score.
#[test]
fn with_a_doubtful_latent_value_their_parts_agree() {
    let counts = |most: u32| Vec::from_iter((0..=most).map(f64::from));
    for (name, size, values) in [
        ("poisson", 40.0, counts(4000)),
        ("negative_binomial", 0.7, counts(200)),
        ("binomial", 300.0, counts(300)),
        ("beta", 1.0, grid(1e-4, 1.0 - 1e-4, 5000)),
        ("log_normal", 1.0, grid(0.005, 99.995, 10_000)),
        ("warped", 1.0, grid(0.001, 19.999, 10_000)),
        ("varying_noise", 1.0, grid(-25.0, 25.0, 10_000)),
    ] {
        let case = serde_json::json!({"family": name, "latent": 0.9 * f64::from(name == "warped"), "size": size});
        let (one, step) = (prior(&case, 0.2, 1), values[1] - values[0]);
        let masses = prior(&case, 0.2, values.len())
            .log_density(&values)
            .unwrap()
            .map(|log| step * log.exp());
        let sum = |of: &dyn Fn(f64) -> f64| {
            values.iter().zip(&masses).map(|(&y, mass)| mass * of(y)).sum::<f64>()
        };
        let (mean, middle) = (sum(&|y| y), one.quantile(0.6).unwrap()[0]);
        assert_relative_eq!(
            [1.0, one.mean()[0], one.variance()[0]][..],
            [sum(&|_| 1.0), mean, sum(&|y| (y - mean).powi(2))],
            epsilon = 1e-6,
            max_relative = 1e-3
        );
        let below = Vec::from_iter(
            masses
                .iter()
                .scan(0.0, |total, mass| Some(std::mem::replace(total, *total + mass) + mass)),
        );
        for level in [0.01, 0.6, 0.99] {
            let first = values[below.partition_point(|&total| total < level)];
            assert!((one.quantile(level).unwrap()[0] - first).abs() < 0.6 * step, "{name} {level}");
        }
        let y = values[values.partition_point(|&y| y < middle) + 3];
        let crps: f64 = values
            .iter()
            .zip(&below)
            .map(|(&at, total)| step * (total - f64::from(at >= y)).powi(2))
            .sum();
        assert_relative_eq!(
            one.crps(&[y]).unwrap(),
            crps,
            max_relative = if step == 1.0 { 1e-5 } else { 1e-3 }
        );
    }
}
