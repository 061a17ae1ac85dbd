//! Bad input gets an error that says what and where.

use crate::common::*;
use covary::Error;
use covary::prelude::*;
use nalgebra::DMatrix;

const NOT_FINITE: [f64; 3] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY];

/// Asserts that every way of using a prior fails, and says each of `parts`.
#[track_caller]
fn assert_unusable(gp: &Gp, parts: &[&str]) {
    let (x, y) = ([[0.0, 0.0, 0.0], [1.0, 2.0, 3.0]], [0.0, 1.0]);
    assert_says(gp.condition(&x, &y), parts);
    assert_says(gp.fit(&x, &y), parts);
    assert_unanswerable(gp, &x, parts);
    assert_says(gp.mean_at(&x[0]), parts);
    assert_says(gp.predict_at(&x[0]), parts);
    assert!(!format!("{gp}{gp:?}").is_empty());
}

#[track_caller]
fn assert_unanswerable(process: &dyn Process, query: &impl covary::data::Inputs, parts: &[&str]) {
    assert_says(process.predict(query), parts);
    assert_says(process.predict_observed(query), parts);
    assert_says(process.predict_mean(query), parts);
    assert_says(process.predict_joint(query), parts);
    assert_says(process.sample(query, 1, &mut rng(0)), parts);
}

#[test]
fn values_that_are_not_finite_are_located() {
    let gp = Gp::new(Rbf::new(1.0));
    let (x, y) = ([[0.0, 0.0], [1.0, 1.0], [2.0, 2.0]], [0.0, 1.0, 2.0]);
    let posterior = gp.condition(&x, &y).unwrap();
    for bad in NOT_FINITE {
        let bad_x = [[0.0, 0.0], [1.0, 1.0], [2.0, bad]];
        assert_says(gp.condition(&bad_x, &y), &["x has", "row 2, column 1"]);
        assert_says(gp.fit(&x, &[0.0, bad, 2.0]), &["y has", "row 1"]);
        assert_says(
            gp.condition(&x, &Targets::new(&y).with_noise_std_devs(&[0.0, 0.0, bad])),
            &["noise", "row 2"],
        );
        assert_says(
            gp.condition(&bad_x, &Targets::new(&[f64::NAN, 0.0, 0.0]).skip_missing()),
            &["row 2, column 1"],
        );
        assert_unanswerable(&posterior, &bad_x, &["query", "row 2, column 1"]);
        assert_says(posterior.predict_at(&[0.0, bad]), &["column 1"]);
        assert_says(Rbf::new(1.0).matrix(&x, &bad_x), &["b has", "row 2"]);
        assert_says(gp.predict(&x).unwrap().log_density(&[bad, 0.0, 0.0]), &["row 0"]);
    }
    assert_says(
        gp.condition(&x, &Targets::new(&[0.0, f64::INFINITY, 0.0]).skip_missing()),
        &["row 1"],
    );
    assert_says(
        gp.condition(&x, &Targets::new(&y).with_noise_std_devs(&[0.0, -1.0, 0.0])),
        &["row 1", "negative"],
    );
}

#[test]
fn sizes_that_disagree_are_given() {
    let gp = Gp::new(Rbf::new(1.0));
    assert_says(gp.condition(&[0.0, 1.0, 2.0], &[0.0, 1.0]), &["targets: expected 3", "found 2"]);
    assert_says(
        gp.condition(&[0.0], &Targets::new(&[0.0]).with_noise_variances(&[1.0, 1.0])),
        &["known noise values: expected 1", "found 2"],
    );
    assert_says(gp.condition(&[0.0], &[[0.0, 1.0]]), &["y", "2 columns"]);
    assert_says(
        gp.condition(&[vec![0.0, 1.0], vec![0.0]], &[0.0, 1.0]),
        &["row 1", "1 column but", "has 2"],
    );
    assert_says(gp.condition(&[Vec::<f64>::new()], &[0.0]), &["at least one number"]);
    assert_says(gp.predict(&DMatrix::<f64>::zeros(2, 0)), &["at least one number"]);
    assert_says(gp.predict(&Rows::new(&[0.0; 5], 2)), &["5 numbers", "2 columns"]);
    assert_says(gp.predict(&Rows::new(&[0.0; 5], 0)), &["0 columns"]);
    assert_says(gp.mean_at(&DMatrix::<f64>::zeros(2, 2)), &["one row"]);
    assert_says(Rbf::new(1.0).matrix(&[[0.0, 1.0]], &[[0.0; 3]]), &["expected 2", "found 3"]);

    let posterior = gp.condition(&scatter(5, 8, 0), &[0.0; 5]).unwrap();
    assert_unanswerable(&posterior, &[0.0; 8], &["number of columns", "expected 8", "found 1"]);
    assert_says(posterior.clone().update(&[0.0; 8], &[1.0]), &["`&[[a, b]]`"]);
    assert_says(posterior.mean_at(&[0.0; 7]), &["number of columns", "expected 8", "found 7"]);
}

#[test]
fn integers_convert_exactly_or_not_at_all() {
    let gp = Gp::new(Rbf::new(1.0));
    assert!(gp.predict(&[i64::MIN, 1 << 53, (1 << 53) + 2, 0]).is_ok());
    assert_says(gp.predict(&[0, (1i64 << 53) + 1]), &["row 1", "exact"]);
    assert_says(gp.mean_at(&[0, u64::MAX]), &["column 1", "exact"]);
    assert_says(gp.condition(&[0.0], &[i128::MAX]), &["y", "exact"]);
}

#[test]
fn invalid_parameters_are_named() {
    for bad in NOT_FINITE.into_iter().chain([-1.0]) {
        assert_unusable(&Gp::new(Rbf::new(1.0).with_variance(bad)), &["rbf.variance"]);
        assert_unusable(&Gp::new(Polynomial::new(2).with_offset(bad)), &["polynomial.offset"]);
        assert_unusable(&Gp::new(Rbf::new(1.0)).with_noise_variance(bad), &["noise_variance"]);
    }
    for bad in NOT_FINITE.into_iter().chain([-1.0, 0.0, 1e-320]) {
        assert_unusable(
            &Gp::new(Matern::ard([1.0, 1.0, bad])),
            &["matern.length_scale[2]", "positive"],
        );
        assert_unusable(&Gp::new(Periodic::new(bad).named("season")), &["season.period"]);
        assert_unusable(&Gp::new(Matern::new(1.0).with_nu(bad).named("rough")), &["rough", "nu"]);
        assert_says(RationalQuadratic::new(1.0).with_alpha(bad).matrix(&[0.0], &[0.0]), &["alpha"]);
        for prior in [Prior::normal(0.0, bad), Prior::log_normal(0.0, bad), Prior::gamma(bad, 1.0)]
        {
            assert_unusable(
                &Gp::new(Rbf::new(Param::new(1.0).with_prior(prior))),
                &["rbf.length_scale", "prior"],
            );
        }
    }
    assert_unusable(&Gp::new(Rbf::new(1.0)).with_mean(f64::NAN), &["\"mean\""]);
    for (lower, upper) in [(2.0, 3.0), (2.0, 0.5), (f64::NAN, 2.0)] {
        assert_unusable(
            &Gp::new(Rbf::new(Param::new(1.0).with_bounds(lower, upper))),
            &["rbf.length_scale", "bounds"],
        );
    }
}

#[test]
fn shared_parameters_must_agree() {
    let pair = |a: Param, b: Param| Gp::new(Rbf::new(a.shared("l")) + Rbf::new(b.shared("l")));
    assert_unusable(&pair(Param::new(1.0), Param::new(2.0)), &["\"l\"", "value"]);
    assert_unusable(&pair(Param::new(1.0), Param::fixed(1.0)), &["\"l\"", "fixed"]);
    assert_eq!(
        pair(Param::new(1.0), Param::new(1.0).with_bounds(0.5, 2.0)).params()[1].bounds(),
        Some((0.5, 2.0))
    );
    assert_unusable(&Gp::new(Rbf::new(Param::new(1.0).shared("mean"))), &["\"mean\"", "rename"]);
    let zero = Param::new(0.0).shared("s");
    assert_unusable(&Gp::new(Rbf::new(zero.clone()).with_variance(zero)), &["\"s\"", "positive"]);
}

#[test]
fn kernels_must_suit_the_columns() {
    assert_unusable(&Gp::new(Rbf::new(1.0).on([3])), &["column 3 of 3"]);
    assert_unusable(&Gp::new(Rbf::new(1.0).on([2]).on([0, 1])), &["column 2 of 2"]);
    assert_unusable(&Gp::new(Rbf::new(1.0).on(0..0)), &["no columns"]);
    assert_unusable(
        &Gp::new(Rbf::ard([1.0]).named("few") + Linear::new()),
        &["few", "1 length scale but", "3 columns"],
    );
    assert_unusable(&Gp::new(Rbf::ard([1.0; 0])), &["no length scales"]);
    assert_says((Linear::new() + Rbf::new(1.0).on([1])).matrix(&[0.0], &[0.0]), &["column 1 of 1"]);
}

#[test]
fn kernels_past_a_limit_are_refused() {
    let nested = |levels: usize| {
        (1..levels).fold(Constant::new(1.0).boxed(), |kernel, level| match level % 2 {
            0 => kernel + Constant::new(1.0),
            _ => kernel * Constant::new(1.0),
        })
    };
    assert!(
        Gp::new(nested(128))
            .condition(&[0.0], &[1.0])
            .unwrap()
            .log_marginal_likelihood_gradient()
            .is_ok()
    );
    assert_unusable(&Gp::new(nested(100_000)), &["128 levels"]);
    assert_unusable(
        &Gp::new((0..60).fold(Rbf::new(1.0).boxed(), |kernel, _| kernel.clone() + kernel)),
        &["16384 kernels"],
    );
    assert_unusable(
        &Gp::new(std::iter::repeat_n(Rbf::new(1.0), usize::MAX).sum::<BoxedKernel>()),
        &["16384 kernels"],
    );
    assert_unusable(&Gp::new(Rbf::new(1.0).on(0..)), &["65536 columns"]);
    assert_unusable(&Gp::new(Rbf::ard(std::iter::repeat(1.0))), &["65536 length scales"]);
    assert_says(Gp::new(Rbf::ard([1.0; 2000])).fit(&[[0.0; 2000]], &[0.0]), &["1024"]);
}

#[test]
fn levels_and_densities_that_do_not_exist_are_errors() {
    let prediction = Gp::new(Linear::new()).predict(&[1.0, 0.0]).unwrap();
    for level in [0.0, 1.0, 95.0, -0.5, f64::NAN] {
        assert_says(prediction.interval(level), &["between 0 and 1"]);
    }
    assert_says(prediction.log_density(&[0.0, 0.0]), &["row 1", "noise"]);
    assert_says(prediction.log_density(&[0.0]), &["targets: expected 2"]);
}

#[test]
fn overflow_is_an_error_and_never_a_nan() {
    let is_overflow = |error: Error| assert!(matches!(error, Error::Overflow { .. }), "{error}");
    let cubic = Gp::new(Polynomial::new(3)).with_noise_variance(1.0);
    is_overflow(cubic.condition(&[1.0, 1e100], &[0.0, 1.0]).unwrap_err());
    is_overflow(cubic.condition(&[1.0], &[1e200]).unwrap_err());
    is_overflow(cubic.fit(&[1.0, 2.0], &[1e200, -1e200]).unwrap_err());
    is_overflow(cubic.kernel().matrix(&[1e100], &[1e100]).unwrap_err());
    assert_unanswerable(
        &cubic.condition(&[1.0], &[1.0]).unwrap(),
        &[0.0, 1e200],
        &["not finite", "row 1"],
    );
}

#[test]
fn work_past_the_memory_limit_is_refused_at_once() {
    let gp = Gp::new(Rbf::new(1.0));
    let (x, y) = (vec![[0.0; 3]; 500_000], vec![0.0; 500_000]);
    let parts = ["bytes", "over the limit", "with_memory_limit"];
    assert_says(gp.condition(&x, &y), &parts);
    assert_says(gp.fit(&x, &y), &parts);
    assert_says(gp.predict_joint(&x), &parts);
    assert_says(gp.sample(&x, 1, &mut rng(0)), &parts);
    assert_says(gp.sample(&[0.0], usize::MAX, &mut rng(0)), &["draw fewer"]);
    assert_says(Rbf::new(1.0).matrix(&x, &x), &["bytes"]);

    let (x, small) = (grid(0.0, 500.0, 500), gp.clone().with_memory_limit(1_500_000));
    assert_says(
        small.condition(&x, &x).unwrap().log_marginal_likelihood_gradient(),
        &["gradient", "1500000"],
    );
    assert_says(
        gp.with_memory_limit(u64::MAX).sample(&[0.0], 1 << 57, &mut rng(0)),
        &["what is free"],
    );
}
