//! Lines and polynomials are fitted the same wherever the origin is.

use crate::common::*;
use approx::assert_relative_eq;
use covary::classification::{Classifier, Inference};
use covary::linear::LinearModel;
use covary::local::LocalGp;
use covary::multi_output::MultiGp;
use covary::multi_view::{MultiView, View, ViewQuery};
use covary::prelude::*;
use covary::sparse::SparseGp;
use nalgebra::{DMatrix, DVector};

/// Asserts that `answer`, given the points and the queries, is the same in each layout. Returns it.
#[track_caller]
fn same_anywhere(answer: impl Fn(&[f64], &[f64]) -> DVector<f64>) -> DVector<f64> {
    let layouts = [(0.0, 1.0), (2000.0, 1.0), (1.7e9, 60.0), (1.7e9, 86_400.0)];
    let answers = layouts.map(|(origin, unit)| {
        let moved = |x: Vec<f64>| Vec::from_iter(x.iter().map(|x| origin + unit * x));
        answer(&moved(grid(0.0, 29.0, 30)), &moved(vec![2.0, 27.0, 40.0]))
    });
    answers.iter().for_each(|other| {
        assert_relative_eq!(*other, answers[0], max_relative = 2e-3, epsilon = 1e-6)
    });
    answers[0].clone()
}

fn moments(prediction: &Prediction) -> DVector<f64> {
    prediction.mean().iter().chain(&prediction.std_dev()).copied().collect::<Vec<_>>().into()
}

fn line(seed: u64) -> Vec<f64> {
    observe(0..30, |i| 50.0 + 0.5 * f64::from(i), 1.0, seed)
}

fn parabola() -> Vec<f64> {
    observe(0..30, |i| 50.0 + 0.1 * f64::from(i - 10).powi(2), 0.3, 0)
}

#[test]
fn regression() {
    let (y, linear) = (line(0), Gp::new(Linear::new()));
    let table = Vec::from_iter(y.iter().zip(line(1)).map(|(&a, b)| [a, -b]));
    let several = |model: MultiGp| {
        same_anywhere(|x, at| moments(&model.fit(x, &table).unwrap().predict(at).unwrap()[0]))
    };
    let plain =
        |gp: Gp| same_anywhere(|x, at| moments(&gp.fit(x, &y).unwrap().predict(at).unwrap()));
    for answer in [
        plain(linear.clone()),
        plain(Gp::new(
            (Linear::new() * Constant::new(2.0)).on([0]).named("trend") + Constant::new(1.0),
        )),
        plain(Gp::new(Polynomial::new(1))),
        same_anywhere(|x, at| {
            moments(&SparseGp::new(linear.clone(), 5).fit(x, &y).unwrap().predict(at).unwrap())
        }),
        same_anywhere(|x, at| {
            LocalGp::new().with_gp(linear.clone()).fit(x, &y).unwrap().predict(at).unwrap()[0]
                .mean()
                .clone()
        }),
        several(MultiGp::independent(Linear::new(), 2)),
        several(MultiGp::shared(Linear::new(), 2)),
        several(MultiGp::coregionalized(Linear::new(), 2, 1)),
    ] {
        assert_relative_eq!(answer[2], 70.0, epsilon = 1.5);
    }
    let answer = same_anywhere(|x, at| {
        moments(&Gp::new(Polynomial::new(2)).fit(x, &parabola()).unwrap().predict(at).unwrap())
    });
    assert_relative_eq!(answer[2], 140.0, epsilon = 2.0);
}

#[test]
fn a_line_on_years_has_intervals_that_hold() {
    let years = grid(2000.0, 2019.0, 20);
    let (at, mut held) =
        (DVector::from(vec![2005.0, 2009.5, 2019.0, 2040.0]), DVector::<f64>::zeros(4));
    for seed in 0..100 {
        let posterior = Gp::new(Linear::new()).fit(&years, &line(seed)[..20]).unwrap();
        let prediction = posterior.predict(&at).unwrap();
        let errors = prediction.mean() - at.map(|year| 50.0 + 0.5 * (year - 2000.0));
        held += errors.zip_map(&prediction.std_dev(), |error, std_dev| {
            f64::from(error.abs() < 1.96 * std_dev)
        });
    }
    assert!(held.min() >= 87.0, "{held}");
}

#[test]
fn classification() {
    let labels = Vec::from_iter((0..30).map(|i| i > 17 || i == 14));
    let plain = |inference| {
        same_anywhere(|x, at| {
            let posterior =
                Classifier::new(Linear::new()).with_inference(inference).fit(x, &labels).unwrap();
            posterior.predict(at).unwrap().probability_of(&true).unwrap()
        })
    };
    let by_views = same_anywhere(|x, at| {
        let posterior = MultiView::weighted().fit(&[View::new(Linear::new(), x)], &labels).unwrap();
        posterior.predict(&[ViewQuery::new(at)]).unwrap().probability_of(&true).unwrap()
    });
    for answer in
        [plain(Inference::ExpectationPropagation), plain(Inference::LeastSquares), by_views]
    {
        assert!(answer[0] < 0.1 && answer[1] > 0.9, "{answer}");
    }
}

#[test]
fn linear_models() {
    let fit = |model: &LinearModel, x: &[f64], y: &[f64], at: &[f64]| {
        moments(&model.fit(x, y).unwrap().predict(at).unwrap())
    };
    let answer =
        same_anywhere(|x, at| fit(&LinearModel::new(Basis::polynomial(1)), x, &line(0), at));
    assert_relative_eq!(answer[2], 70.0, epsilon = 1.5);
    let answer =
        same_anywhere(|x, at| fit(&LinearModel::new(Basis::polynomial(3)), x, &parabola(), at));
    assert_relative_eq!(answer[2], 140.0, epsilon = 5.0);

    // Ordinary least squares in closed form, whose slope has a standard error of 4%.
    let (days, y) = (DVector::from(grid(0.0, 29.0, 30)), DVector::from(line(0)));
    let slope = days.add_scalar(-14.5).dot(&y) / days.add_scalar(-14.5).norm_squared() / 86_400.0;
    let seconds = days.map(|day| 1.7e9 + 86_400.0 * day);
    let expected = DVector::from(vec![y.mean() - slope * seconds.mean(), slope]);
    let polynomial = LinearModel::new(Basis::polynomial(1));
    for model in [
        polynomial.clone(),
        polynomial.with_weight_mean(&[50.0, 0.0]),
        LinearModel::new(Basis::new(|x| [1.0, x[0]])),
    ] {
        let posterior = model.fit(&seconds, &y).unwrap();
        assert_relative_eq!(*posterior.weights().unwrap().mean(), expected, max_relative = 0.01);
        assert_relative_eq!(
            posterior.sample_weights(400, &mut rng(0)).unwrap().column_mean(),
            expected,
            max_relative = 0.02
        );
        assert_eq!(
            posterior.model().condition(&seconds, &y).unwrap().predict(&seconds),
            posterior.plug_in().unwrap().predict(&seconds)
        );
    }
}

#[test]
fn an_origin_is_a_parameter_like_any_other() {
    let x = scatter(25, 2, 0).add_scalar(30.0);
    let y = observe(x.row_iter(), |x| x[0] + (x[1] - 30.0).powi(2), 0.1, 0);
    let build = || Gp::new(Linear::new() + Polynomial::new(2).on([1]).named("bend"));
    let fitted = build().fit(&x, &y).unwrap();
    assert_relative_eq!(
        fitted.gp().param("bend.origin[0]").unwrap(),
        x.column(1).mean(),
        epsilon = 1e-12
    );
    assert!(fitted.fit_report().unwrap().warnings().is_empty(), "{fitted}");

    let mut copy = build();
    fitted
        .gp()
        .params()
        .iter()
        .for_each(|param| copy.set_param(param.name(), param.value()).unwrap());
    assert_eq!(copy.condition(&x, &y).unwrap().weights(), fitted.weights());
    assert_says(build().set_param("noise.origin[0]", 1.0), &["no parameter"]);
    covary::kernels::check_kernel(copy.kernel().clone(), &x).unwrap();

    // It is the model on points that were moved by hand.
    let mut moved = build().with_noise_variance(0.1);
    for name in ["linear.origin[0]", "linear.origin[1]", "bend.origin[0]"] {
        moved.set_param(name, 30.0).unwrap();
    }
    let centred = x.add_scalar(-30.0);
    let by_hand = build().with_noise_variance(0.1).condition(&centred, &y).unwrap();
    let moved = moved.condition(&x, &y).unwrap();
    assert_relative_eq!(
        moved.mean_gradient(&x).unwrap(),
        by_hand.mean_gradient(&centred).unwrap(),
        epsilon = 1e-9
    );
    let draw = |posterior: &Posterior, x| {
        posterior.sample_approximate_function(64, &mut rng(0)).unwrap().values(x).unwrap()
    };
    assert_relative_eq!(draw(&moved, &x), draw(&by_hand, &centred), epsilon = 1e-8);
}

#[test]
fn no_column_is_lost_to_its_units() {
    let (x, at) = (scatter(60, 3, 0), scatter(20, 3, 1));
    let plane = |x: &DMatrix<f64>| x.column(0) - x.column(1) + 2.0 * x.column(2);
    let y = observe(&plane(&x), |y| *y, 0.1, 0);
    let labels = Vec::from_iter(y.iter().map(|&y| y > plane(&x).mean()));
    for units in [[1e6, 1.0, 1e-3], [1e-4, 1e3, 1e3], [1.0, 100.0, 1e12]] {
        let [wide, wide_at] =
            [&x, &at].map(|x| x.map_with_location(|_, j, x| (x + 7.0) * units[j]));
        for build in [|| Gp::new(Linear::new()), || Gp::new(Polynomial::new(2))] {
            let fitted = build().fit(&wide, &y).unwrap();
            assert!(
                fitted.predict(&wide_at).unwrap().rmse(&plane(&at)).unwrap() < 0.08,
                "{fitted}"
            );
            let slopes = fitted.mean_gradient(&wide_at).unwrap().row_mean();
            let draw = fitted.sample_approximate_function(64, &mut rng(0)).unwrap();
            assert!((draw.values(&wide_at).unwrap() - plane(&at)).amax() < 0.4);
            for (j, truth) in [1.0, -1.0, 2.0].into_iter().enumerate() {
                assert_relative_eq!(slopes[j] * units[j], truth, epsilon = 0.15);
                let derivative = fitted.derivative(j).unwrap().predict_mean(&wide_at).unwrap();
                assert_relative_eq!(derivative.mean(), slopes[j], max_relative = 1e-6);
            }
            let mut copy = build();
            for param in fitted.gp().params() {
                copy.set_param(param.name(), param.value()).unwrap();
            }
            assert_eq!(copy.condition(&wide, &y).unwrap().weights(), fitted.weights());
            #[cfg(feature = "serde")]
            {
                let loaded: Posterior =
                    serde_json::from_str(&serde_json::to_string(&fitted).unwrap()).unwrap();
                assert_eq!(loaded.predict(&wide_at), fitted.predict(&wide_at));
            }
        }
        let classifier = Classifier::new(Linear::new()).fit(&wide, &labels).unwrap();
        let chances = classifier.predict(&wide).unwrap().probability_of(&true).unwrap();
        assert!(
            chances.iter().zip(&labels).filter(|&(&p, &label)| (p > 0.5) == label).count() >= 56
        );
    }
    let mut gp = Gp::new(Linear::new() + Polynomial::new(2));
    for name in ["linear.unit[1]", "polynomial.unit[2]", "polynomial.origin[2]"] {
        gp.set_param(name, 0.3).unwrap();
    }
    covary::kernels::check_kernel(gp.kernel().clone(), &x).unwrap();
}

#[test]
fn an_origin_that_is_part_of_the_model_stays() {
    let x = grid(1.0, 6.0, 40);
    let y = observe(&x, |x| x * (6.0 * x).sin(), 0.05, 0);
    for gp in [
        Gp::new(Linear::new() * Cosine::new(1.0)),
        Gp::new(Polynomial::new(2).with_offset(Param::fixed(0.0))),
        Gp::new(Linear::new()).with_mean(Param::fixed(0.0)),
    ] {
        assert_eq!(names(gp.fit(&x, &y).unwrap().gp()), names(&gp));
    }
}

#[test]
fn optimisation() {
    use covary::bayes_opt::{Dimension, Optimizer};

    let search = Optimizer::minimizing([Dimension::linear(2000.0, 2030.0)]);
    let best = search.with_gp(Gp::new(Polynomial::new(2))).run(10, |x| (x[0] - 2011.0).powi(2));
    assert_relative_eq!(best.unwrap().point()[0], 2011.0, epsilon = 0.01);
}
