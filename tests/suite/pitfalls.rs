//! The ways in which GP libraries are known to fail, tried alike on the models that stand beside the plain `Gp`.

use crate::common::*;
use approx::assert_relative_eq;
use covary::Result;
use covary::forecast::Forecaster;
use covary::generalized::{Family, GeneralizedGp};
use covary::gradients::GradientGp;
use covary::kernel_search::KernelSearch;
use covary::multi_output::{MultiGp, MultiTargets};
use covary::prelude::*;
use covary::vecchia::VecchiaGp;
use nalgebra::{DMatrix, DVector};
use std::f64::consts::TAU;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Model {
    Vecchia,
    Gradients,
    Fidelities,
    StudentT,
    Warped,
    VaryingNoise,
    Auto,
    Search,
    Forecaster,
}

const WITH_A_KERNEL: [Model; 6] = {
    use Model::*;
    [Vecchia, Gradients, Fidelities, StudentT, Warped, VaryingNoise]
};

fn every_model() -> impl Iterator<Item = Model> {
    WITH_A_KERNEL.into_iter().chain([Model::Auto, Model::Search, Model::Forecaster])
}

type Moments = [DVector<f64>; 2];
type Predict = dyn Fn(&DMatrix<f64>) -> Result<Moments>;

/// What a posterior prints, and its means and variances.
struct Fitted {
    text: String,
    predict: Box<Predict>,
}

/// The models share their calls' names, but no trait.
macro_rules! fitted {
    ($posterior:expr $(, $output:literal)?) => {{
        let posterior = $posterior;
        Fitted {
            text: posterior.to_string(),
            predict: Box::new(move |x| {
                let own = &posterior.predict(x)?$([$output])?;
                Ok([own.mean().clone(), own.variance().clone()])
            }),
        }
    }};
}

fn column(x: &[f64]) -> DMatrix<f64> {
    DMatrix::from_column_slice(x.len(), 1, x)
}

impl Model {
    fn fit(self, kernel: impl Kernel + Clone, x: &DMatrix<f64>, y: &[f64]) -> Result<Fitted> {
        let gp = Gp::new(kernel.clone());
        let family = |family| GeneralizedGp::new(gp.clone(), family).fit(x, y);
        Ok(match self {
            Self::Vecchia => fitted!(VecchiaGp::new(gp, 10).fit(x, y)?),
            Self::Gradients => {
                let unknown = MultiTargets::new(&x.map(|_| f64::NAN)).skip_missing();
                fitted!(GradientGp::new(gp, x.ncols()).fit(x, y, &unknown)?)
            }
            Self::Fidelities => {
                let both = Vec::from_iter(y.iter().map(|&y| [0.5 * y, y]));
                fitted!(MultiGp::multi_fidelity([kernel.clone(), kernel]).fit(x, &both)?, 1)
            }
            Self::StudentT => fitted!(family(Family::student_t())?),
            Self::Warped => fitted!(family(Family::warped())?),
            Self::VaryingNoise => fitted!(family(Family::varying_noise())?),
            Self::Auto => fitted!(Gp::auto(x, y)?),
            Self::Search => {
                fitted!(KernelSearch::new().with_max_terms(1).fit(x, y)?.into_posterior())
            }
            Self::Forecaster => fitted!(Forecaster::new().fit(x, y)?),
        })
    }
}

impl Fitted {
    fn mean_at(&self, x: f64) -> f64 {
        (self.predict)(&column(&[x])).unwrap()[0][0]
    }
}

/// Tries every one of the `models`, and reports all that fail.
fn for_each(
    models: impl IntoIterator<Item = Model>,
    check: impl Fn(Model) + std::panic::RefUnwindSafe,
) {
    let fails = |&model: &Model| std::panic::catch_unwind(|| check(model)).is_err();
    assert_eq!(Vec::from_iter(models.into_iter().filter(fails)), []);
}

#[test]
fn units_and_origins_need_no_care() {
    let u = grid(0.0, 6.0, 20);
    for_each(every_model(), |model| {
        for [unit, origin, size, level] in [
            [1e3, 0.0, 1.0, 0.0],
            [3600.0, 1.7e9, 1e6, 0.0],
            [1.0, 0.0, 1e-6, 0.0],
            [1.0, 0.0, 1.0, 1e6],
        ] {
            let x = column(&u).map(|u| origin + unit * u);
            let y = Vec::from_iter(u.iter().map(|u| level + size * u.sin()));
            let mean = model.fit(Rbf::new(1.0), &x, &y).unwrap().mean_at(origin + unit * 1.5);
            assert_relative_eq!((mean - level) / size, 1.5f64.sin(), epsilon = 0.003);
        }
    });
}

#[test]
fn a_fast_wave_is_signal() {
    let x = grid(0.0, 1.0, 100);
    let y = Vec::from_iter(x.iter().map(|x| (40.0 * x).sin()));
    for_each(every_model(), |model| {
        let mean = model.fit(Rbf::new(1.0), &column(&x), &y).unwrap().mean_at(0.5);
        assert_relative_eq!(mean, 20f64.sin(), epsilon = 0.01);
    });
}

#[test]
fn a_period_is_not_a_multiple_or_an_alias() {
    let irregular = Vec::from_iter(scatter(45, 1, 3).iter().map(|u| 15.0 + 7.5 * u));
    let monthly = Vec::from_iter((0..48).map(|month| f64::from(month) / 12.0));
    for_each(every_model().filter(|&model| model != Model::Auto), |model| {
        for (x, period) in [(&irregular, 7.0), (&monthly, 1.0)] {
            let y = observe(x.iter(), |x| (TAU * x / period).sin(), 0.05, 4);
            let text = model.fit(Periodic::new(2.0), &column(x), &y).unwrap().text;
            let row = text.lines().find(|line| line.contains(".period ")).expect(&text);
            let found: f64 = row.split_whitespace().nth(1).unwrap().parse().expect(row);
            assert!((found / period - 1.0).abs() < 0.01, "{text}");
        }
    });
}

#[test]
fn constant_targets_are_predicted_with_a_warning() {
    for_each(every_model(), |model| {
        for value in [5.0, 0.1] {
            let fitted = model.fit(Rbf::new(1.0), &column(&[0.0, 1.0, 2.0]), &[value; 3]).unwrap();
            assert_relative_eq!(fitted.mean_at(1.5), value, max_relative = 1e-6);
            assert!(fitted.text.contains(&Warning::ConstantTargets.to_string()), "{}", fitted.text);
        }
    });
}

#[test]
fn two_points_give_a_warning_or_an_error() {
    // A search says in its own words that it found only noise.
    for_each(every_model().filter(|&model| model != Model::Search), |model| {
        match model.fit(Rbf::new(1.0), &column(&[0.0, 1.0]), &[3.0, -0.01]) {
            Ok(Fitted { text, .. }) => assert!(text.contains("warning"), "{text}"),
            Err(error) => {
                assert!([Model::Fidelities, Model::Forecaster].contains(&model), "{error}")
            }
        }
    });
}

#[test]
fn a_constant_column_is_named() {
    let x = DMatrix::from_fn(6, 2, |i, j| [i as f64, 7.0][j]);
    for_each(every_model().filter(|&model| model != Model::Search), |model| {
        let fitted =
            model.fit(Rbf::ard([1.0, 1.0]), &x, &[0.0, 0.8, 0.9, 0.1, -0.8, -0.9]).unwrap();
        assert!(fitted.text.contains("column 1"), "{}", fitted.text);
    });
}

#[test]
fn an_answer_depends_on_neither_the_other_queries_nor_the_order_of_the_rows() {
    let x = scatter(30, 2, 5);
    let y = observe(x.row_iter(), |x| x.sum().sin(), 0.1, 6);
    let queries = scatter(6, 2, 7);
    for_each(every_model(), |model| {
        let predict = model.fit(Matern::new(1.0), &x, &y).unwrap().predict;
        let [means, variances] = predict(&queries).unwrap();
        for (row, query) in queries.row_iter().enumerate() {
            let [mean, variance] =
                predict(&DMatrix::from_rows(&[query]).columns(0, 2).into()).unwrap();
            assert_relative_eq!(mean[0], means[row], epsilon = 1e-9);
            assert_relative_eq!(variance[0], variances[row], epsilon = 1e-9);
        }
        let order = Vec::from_iter((0..30).rev());
        let reversed = Vec::from_iter(y.iter().rev().copied());
        let other = model.fit(Matern::new(1.0), &x.select_rows(&order), &reversed).unwrap();
        let gaps = (other.predict)(&queries).unwrap()[0].clone() - means;
        assert!(gaps.component_div(&variances.map(f64::sqrt)).amax() < 0.2, "{gaps}");
    });
}

#[test]
fn bad_input_is_named() {
    let x = scatter(12, 2, 5);
    let y = observe(x.row_iter(), |x| x.sum().sin(), 0.1, 6);
    for_each(every_model(), |model| {
        let fit = |x: &DMatrix<f64>, y: &[f64]| model.fit(Matern::new(1.0), x, y);
        let (mut bad_x, mut bad_y) = (x.clone(), y.clone());
        (bad_x[(7, 1)], bad_y[9]) = (f64::NAN, f64::INFINITY);
        assert_says(fit(&bad_x, &y).map(drop), &["row 7", "column 1"]);
        assert_says(fit(&x, &bad_y).map(drop), &["row 9"]);
        assert_says(fit(&x, &y[..11]).map(drop), &["12", "11"]);
        assert!(fit(&DMatrix::zeros(0, 2), &[]).is_err());

        let predict = fit(&x, &y).unwrap().predict;
        assert_says(predict(&bad_x), &["row 7", "column 1"]);
        assert_says(predict(&column(&[0.5])), &["columns", "2", "1"]);
    });
    for_each(WITH_A_KERNEL, |model| {
        assert_says(model.fit(Rbf::new(1.0).on([2]), &x, &y).map(drop), &["column 2"])
    });
}

/// Those whose posterior is a plain `Gp`'s on so few rows.
fn conditioned(gp: &Gp, x: &[f64], y: &[f64]) -> [Result<Fitted>; 2] {
    let unknown = MultiTargets::new(&vec![f64::NAN; x.len()]).skip_missing();
    [
        VecchiaGp::new(gp.clone(), 5).condition(x, y).map(|posterior| fitted!(posterior)),
        GradientGp::new(gp.clone(), 1)
            .condition(x, y, &unknown)
            .map(|posterior| fitted!(posterior)),
    ]
}

#[test]
fn repeated_points_with_no_noise_must_agree() {
    for variance in [1e-12, 1.0, 1e8] {
        let (gp, size) = (Gp::new(Rbf::new(1.0).with_variance(variance)), f64::sqrt(variance));
        for origin in [0.0, 1.7e9] {
            let x = [0.0, 1.0, 1.0, 2.0].map(|x| origin + x);
            for fitted in conditioned(&gp, &x, &[0.0, size, size, 0.0]) {
                assert_relative_eq!(
                    fitted.unwrap().mean_at(origin + 1.0),
                    size,
                    max_relative = 1e-6
                );
            }
            for fitted in conditioned(&gp, &x, &[0.0, size, 1.2 * size, 0.0]) {
                assert_says(fitted.map(drop), &["rows [1, 2]", "noise"]);
            }
        }
    }
}

#[test]
fn one_noisy_point_gives_the_textbooks_answer() {
    let gp = Gp::new(Rbf::new(1.0)).with_noise_variance(0.25);
    for fitted in conditioned(&gp, &[0.0], &[1.0]) {
        let [mean, variance] = (fitted.unwrap().predict)(&column(&[0.0])).unwrap();
        assert_relative_eq!(mean[0], 0.8, epsilon = 1e-6);
        assert_relative_eq!(variance[0], 0.2, epsilon = 1e-6);
    }
}

#[test]
fn too_many_rows_are_refused_at_once() {
    let x = scatter(500_000, 3, 1);
    let y = Vec::from_iter(x.row_iter().map(|x| (x[0] * x[1] + x[2]).sin()));
    let is_dense = |model: &Model| ![Model::Vecchia, Model::Forecaster].contains(model);
    for_each(every_model().filter(is_dense), |model| {
        assert_says(model.fit(Rbf::new(1.0), &x, &y).map(drop), &["bytes"]);
    });
}
