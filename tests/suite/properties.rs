//! What must hold for random kernel expressions.

use crate::common::*;
use approx::{assert_abs_diff_eq, assert_relative_eq};
use covary::prelude::*;
use nalgebra::DMatrix;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const COLUMNS: usize = 3;

/// An expression, kept apart from the library's tree so that it can be evaluated independently.
#[derive(Clone, Debug)]
enum Expression {
    Leaf(usize),
    Sum(Vec<Expression>),
    Product(Vec<Expression>),
    On([usize; COLUMNS], Box<Expression>),
    Named(Box<Expression>),
}

impl Expression {
    fn kernel(&self) -> BoxedKernel {
        match self {
            Self::Leaf(index) => all_kernels(COLUMNS).swap_remove(*index),
            Self::Sum(terms) => terms.iter().map(Self::kernel).sum(),
            Self::Product(factors) => factors.iter().map(Self::kernel).product(),
            Self::On(columns, inner) => inner.kernel().on(columns),
            Self::Named(inner) => inner.kernel().named("term"),
        }
    }

    fn matrix(&self, x: &DMatrix<f64>) -> DMatrix<f64> {
        match self {
            Self::Leaf(_) => self.kernel().matrix(x, x).unwrap(),
            Self::Sum(terms) => terms.iter().map(|term| term.matrix(x)).sum(),
            Self::Product(factors) => factors
                .iter()
                .map(|factor| factor.matrix(x))
                .reduce(|a, b| a.component_mul(&b))
                .unwrap(),
            Self::On(columns, inner) => inner.matrix(&x.select_columns(columns)),
            Self::Named(inner) => inner.matrix(x),
        }
    }
}

fn expressions() -> impl Strategy<Value = Expression> {
    (0..all_kernels(COLUMNS).len()).prop_map(Expression::Leaf).prop_recursive(3, 8, 3, |inner| {
        prop_oneof![
            3 => prop::collection::vec(inner.clone(), 2..4).prop_map(Expression::Sum),
            3 => prop::collection::vec(inner.clone(), 2..4).prop_map(Expression::Product),
            1 => (prop::array::uniform3(0..COLUMNS), inner.clone()).prop_map(|(columns, inner)| Expression::On(columns, inner.into())),
            1 => inner.prop_map(|inner| Expression::Named(inner.into())),
        ]
    })
}

/// Ordinary numbers, and the most awkward finite ones.
fn awkward() -> impl Strategy<Value = f64> {
    let extremes = vec![
        0.0,
        1.0,
        1e-320,
        1e-300,
        1e-160,
        1e-20,
        1e20,
        1e160,
        1e300,
        f64::MAX,
        -1e300,
        f64::MIN,
    ];
    prop_oneof![3 => -3.0..3.0, 1 => prop::sample::select(extremes)]
}

fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

proptest! {
    #![proptest_config(config(100))]

    #[test]
    fn expressions_are_valid_kernels_and_equal_their_parts(expression in expressions(), seed in 0..1000u64) {
        let x = scatter(12, COLUMNS, seed);
        let expected = expression.matrix(&x);
        assert_abs_diff_eq!(expression.kernel().matrix(&x, &x).unwrap(), expected, epsilon = 1e-14 * expected.amax());
        check_kernel(expression.kernel(), &x).unwrap();
    }

    #[test]
    fn the_gradient_matches_finite_differences(expression in expressions(), n in 1..40usize, seed in 0..1000u64) {
        let x = scatter(n, COLUMNS, seed) / 2.0;
        let y = observe(x.row_iter(), |x| x.sum(), 0.5, seed);
        let gp = Gp::new(expression.kernel()).with_noise_variance(0.3).with_mean(0.7);
        let gradient = gp.condition(&x, &y).unwrap().log_marginal_likelihood_gradient().unwrap();
        assert_eq!(gradient.len(), gp.params().len());
        for (param, slope) in gp.params().iter().zip(&gradient) {
            let likelihood = |step: f64| {
                let mut moved = gp.clone();
                moved.set_param(param.name(), param.value() + step).unwrap();
                moved.condition(&x, &y).unwrap().log_marginal_likelihood()
            };
            assert_relative_eq!(*slope, (likelihood(1e-5) - likelihood(-1e-5)) / 2e-5, epsilon = 1e-5, max_relative = 1e-5);
        }
    }
}

proptest! {
    #![proptest_config(config(600))]

    #[test]
    fn awkward_numbers_give_finite_answers_or_errors(
        expression in expressions(),
        rows in prop::collection::vec((prop::array::uniform3(awkward()), awkward()), 0..5),
        query in prop::array::uniform3(awkward()),
        (index, value) in (any::<prop::sample::Index>(), awkward()),
    ) {
        let (x, y): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        let mut gp = Gp::new(expression.kernel());
        let name = index.get(gp.params()).name().to_owned();
        let _ = gp.set_param(&name, value);
        let fitted = gp.fit_with(&x, &y, FitOptions::new().with_max_evaluations(60));
        for posterior in [gp.condition(&x, &y), fitted].into_iter().flatten() {
            let mut numbers = vec![posterior.log_marginal_likelihood(), posterior.jitter()];
            numbers.extend(posterior.gp().params().iter().map(NamedParam::value));
            numbers.extend(posterior.log_marginal_likelihood_gradient().iter().flatten());
            numbers.extend(posterior.predict_at(&query).iter().flat_map(|&(mean, variance)| [mean, variance.sqrt()]));
            numbers.extend(posterior.sample(&[query, [0.0; 3]], 2, &mut rng(0)).iter().flatten());
            if let Ok(prediction) = posterior.predict_observed(&[query]) {
                numbers.extend(&prediction.interval(0.99).unwrap().1);
                numbers.extend(prediction.log_density(&[value]).iter().flatten());
            }
            assert!(numbers.iter().all(|number| number.is_finite()), "{numbers:?}");
            assert!(!posterior.to_string().contains("NaN"));
        }
    }
}
