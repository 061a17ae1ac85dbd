//! Several outputs, against explicit dense matrices and separate models.

use crate::common::*;
use approx::assert_relative_eq;
use covary::fit::{Objective, Stop, Warning};
use covary::multi_output::{MultiGp, MultiPosterior, MultiTargets};
use covary::prelude::*;
use nalgebra::{DMatrix, DVector, dmatrix};
use std::ops::ControlFlow;

const SIZES: [f64; 3] = [1.0, 1e3, 1e-2];

fn kernel() -> BoxedKernel {
    Matern::ard([1.3, 2.0]).with_variance(1.7) + Linear::new().with_variance(0.1)
}

fn data(n: usize, has_gaps: bool) -> (DMatrix<f64>, DMatrix<f64>) {
    let x = scatter(n, 2, 1);
    let signals = Gp::new(Rbf::ard([1.0, 2.0])).sample(&x, 3, &mut rng(2)).unwrap();
    let mixed =
        signals * dmatrix![1.0, -0.8, 0.3; 0.0, 0.5, 0.2; 0.0, 0.0, 0.9] + scatter(n, 3, 3) * 0.1;
    let gap = |i: usize, j: usize| has_gaps && j > 0 && (i + j).is_multiple_of(3);
    (x, mixed.map_with_location(|i, j, y| if gap(i, j) { f64::NAN } else { (y + 5.0) * SIZES[j] }))
}

fn gaps(y: &DMatrix<f64>) -> MultiTargets {
    MultiTargets::new(y).skip_missing()
}

fn kinds(kernel: impl Kernel + Clone, outputs: usize) -> [MultiGp; 3] {
    [
        MultiGp::independent(kernel.clone(), outputs),
        MultiGp::shared(kernel.clone(), outputs),
        MultiGp::coregionalized(kernel, outputs, 1),
    ]
}

/// Each kind with values set, and its B and noise variances.
fn written() -> Vec<(MultiGp, DMatrix<f64>, DVector<f64>)> {
    let squares = DVector::from_iterator(3, SIZES.map(|size| size * size));
    let loadings = dmatrix![0.9, 0.1; -700.0, 300.0; 0.002, -0.008];
    let own = |j: usize| {
        Gp::new(kernel() * Constant::new(squares[j]))
            .with_noise_variance(0.05 * squares[j])
            .with_mean(5.0 * SIZES[j])
    };
    let mut shared = MultiGp::shared(kernel(), 3).with_noise_variance(0.05);
    let mut correlated = MultiGp::coregionalized(kernel(), 3, 2);
    let noises = squares.map_with_location(|j, _, square| 0.02 * (j + 1) as f64 * square);
    for j in 0..3 {
        let name = |name: &str| format!("output[{j}].{name}");
        shared.set_param(&name("scale"), squares[j]).unwrap();
        shared.set_param(&name("mean"), 5.0 * SIZES[j]).unwrap();
        let values =
            [5.0 * SIZES[j], loadings[(j, 0)], loadings[(j, 1)], 0.2 * squares[j], noises[j]];
        for (own, value) in ["mean", "loading[0]", "loading[1]", "own_variance", "noise_variance"]
            .into_iter()
            .zip(values)
        {
            correlated.set_param(&name(own), value).unwrap();
        }
    }
    let diagonal = DMatrix::from_diagonal(&squares);
    vec![
        (MultiGp::from_gps((0..3).map(own)), diagonal.clone(), &squares * 0.05),
        (shared, diagonal.clone(), &squares * 0.05),
        (correlated, &loadings * loadings.transpose() + diagonal * 0.2, noises),
    ]
}

#[test]
fn every_kind_equals_the_explicit_matrix() {
    let (n, q, queries) = (30, 4, scatter(4, 2, 9));
    for (has_gaps, known) in [(false, 0.0), (true, 0.0), (false, 0.01)] {
        let (x, y) = data(n, has_gaps);
        let known = y.map_with_location(|i, j, _| known * (i % 4) as f64 * SIZES[j].powi(2));
        for (model, b, noises) in written() {
            let posterior = model.condition(&x, &gaps(&y).with_noise_variances(&known));
            if known.max() > 0.0 && model.param("relative_noise_variance").is_ok() {
                assert_says(posterior, &["known noise", "coregionalized"]);
                continue;
            }
            let posterior = posterior.unwrap();
            let seen = Vec::from_iter((0..3 * n).filter(|&cell| !y[cell].is_nan()));
            let between =
                |a: &DMatrix<f64>, c: &DMatrix<f64>| b.kronecker(&kernel().matrix(a, c).unwrap());
            let noise = DMatrix::from_diagonal(&DVector::from_fn(3 * n, |cell, _| {
                noises[cell / n] + known[cell]
            }));
            let factor = (between(&x, &x) + noise)
                .select_rows(&seen)
                .select_columns(&seen)
                .cholesky()
                .unwrap();
            let centred = DVector::from_iterator(
                seen.len(),
                seen.iter().map(|&cell| y[cell] - 5.0 * SIZES[cell / n]),
            );
            let cross = between(&x, &queries).select_rows(&seen);
            let mean = cross.tr_mul(&factor.solve(&centred));
            let covariance = between(&queries, &queries) - cross.tr_mul(&factor.solve(&cross));
            let constant = seen.len() as f64 * std::f64::consts::TAU.ln();
            let likelihood =
                -0.5 * (centred.dot(&factor.solve(&centred)) + factor.ln_determinant() + constant);
            assert_relative_eq!(
                posterior.log_marginal_likelihood(),
                likelihood,
                max_relative = 1e-10
            );

            let (joint, means) = (
                posterior.predict_joint(&queries).unwrap(),
                posterior.predict_mean(&queries).unwrap(),
            );
            let (latent, observed) = (
                posterior.predict(&queries).unwrap(),
                posterior.predict_observed(&queries).unwrap(),
            );
            let draws = posterior.sample(&queries, 4000, &mut rng(1)).unwrap();
            let centred_draws =
                |cell: usize| draws[cell / q].row(cell % q).add_scalar(-joint.mean()[cell]);
            for cell in 0..3 * q {
                let (i, j, variance) = (cell % q, cell / q, covariance[(cell, cell)]);
                for found in [joint.mean()[cell], means[cell], latent[j].mean()[i]] {
                    assert_relative_eq!(found, 5.0 * SIZES[j] + mean[cell], max_relative = 1e-10);
                }
                assert_relative_eq!(latent[j].variance()[i], variance, max_relative = 1e-9);
                let own = Vec::from_iter(
                    seen.iter().filter(|&cell| cell / n == j).map(|&cell| known[cell]),
                );
                assert_relative_eq!(
                    observed[j].variance()[i],
                    variance + noises[j] + DVector::from(own).mean(),
                    max_relative = 1e-9
                );
                assert!(centred_draws(cell).mean().abs() < 0.08 * variance.sqrt());
                for other in 0..3 * q {
                    let (expected, size) =
                        (covariance[(cell, other)], (variance * covariance[(other, other)]).sqrt());
                    assert_relative_eq!(
                        joint.covariance()[(cell, other)],
                        expected,
                        epsilon = 1e-9 * size
                    );
                    assert_relative_eq!(
                        centred_draws(cell).dot(&centred_draws(other)) / 4000.0,
                        expected,
                        epsilon = 0.11 * size
                    );
                }
            }
            assert_relative_eq!(
                posterior.correlations()[(0, 1)],
                b[(0, 1)] / (b[(0, 0)] * b[(1, 1)]).sqrt(),
                epsilon = 1e-12
            );
        }
    }
}

#[test]
fn a_fit_ends_at_a_maximum() {
    for has_gaps in [false, true] {
        let (x, y) = data(50, has_gaps);
        for model in kinds(Rbf::ard([1.0; 2]), 3) {
            let posterior = model.fit(&x, &gaps(&y)).unwrap();
            let report = posterior.fit_report().unwrap();
            assert!(report.converged() && report.warnings().is_empty(), "{posterior}");
            for (param, factor) in
                posterior.model().params().iter().flat_map(|param| [(param, 0.98), (param, 1.02)])
            {
                let mut moved = posterior.model().clone();
                moved.set_param(param.name(), param.value() * factor).unwrap();
                let gain = moved.condition(&x, &gaps(&y)).unwrap().log_marginal_likelihood()
                    - posterior.log_marginal_likelihood();
                assert!(gain < 1e-3, "{} gains {gain}: {posterior}", param.name());
            }
        }
    }
}

#[test]
fn the_kronecker_and_the_stacked_fit_agree() {
    let (x, y) = data(60, false);
    let model = MultiGp::coregionalized(Rbf::ard([1.0; 2]), 3, 2);
    let stacked =
        model.fit(&x, &MultiTargets::new(&y).with_noise_variances(&y.map(|_| 1e-300))).unwrap();
    let kronecker = model.fit(&x, &y).unwrap();
    assert_relative_eq!(
        kronecker.log_marginal_likelihood(),
        stacked.log_marginal_likelihood(),
        epsilon = 1e-2
    );
    assert_relative_eq!(kronecker.correlations(), stacked.correlations(), epsilon = 2e-2);
}

#[test]
fn complete_data_needs_no_matrix_of_all_the_targets() {
    let (x, mut y) = (scatter(200, 2, 1), scatter(200, 20, 2));
    let model = MultiGp::coregionalized(Rbf::new(1.0), 20, 2)
        .with_noise_variance(0.1)
        .with_memory_limit(10 << 20);
    assert!(model.condition(&x, &y).is_ok());
    y[0] = f64::NAN;
    assert_says(model.condition(&x, &gaps(&y)), &["bytes", "limit"]);
}

#[test]
fn independent_outputs_are_separate_fits() {
    let (x, y) = data(40, true);
    let posterior = MultiGp::independent(Rbf::new(1.0), 3).fit(&x, &gaps(&y)).unwrap();
    for j in 0..3 {
        let alone =
            Gp::new(Rbf::new(1.0)).fit(&x, &Targets::new(&y.column(j)).skip_missing()).unwrap();
        assert_eq!(posterior.output(j).unwrap().gp().params(), alone.gp().params());
        assert_eq!(posterior.predict(&x).unwrap()[j], alone.predict(&x).unwrap());
    }
}

#[test]
fn fits_do_not_depend_on_units() {
    let (factors, offsets) = ([1e-9, 1e6, 1e9], [0.0, 1e12, -3e7]);
    for has_gaps in [false, true] {
        let (x, y) = data(40, has_gaps);
        let far = x.map_with_location(|_, j, x| [1.7e9 + 3600.0 * x, 1e-6 * x][j]);
        let scaled = y.map_with_location(|_, j, y| factors[j] * y + offsets[j]);
        for model in kinds(Rbf::ard([1.0; 2]), 3) {
            let plain = model.fit(&x, &gaps(&y)).unwrap().predict_observed(&x).unwrap();
            let other = model.fit(&far, &gaps(&scaled)).unwrap().predict_observed(&far).unwrap();
            for j in 0..3 {
                let mean = other[j].mean().add_scalar(-offsets[j]) / factors[j];
                assert_relative_eq!(mean, plain[j].mean(), epsilon = 5e-3 * SIZES[j]);
                assert_relative_eq!(
                    other[j].std_dev() / factors[j],
                    plain[j].std_dev(),
                    max_relative = 2e-2
                );
            }
        }
    }
}

#[test]
fn each_output_has_its_own_scale_and_error_bars() {
    let u = grid(0.0, 6.0, 20);
    let y: Vec<_> = u.iter().map(|u| [u.sin(), 1000.0 * u.sin(), 7.0]).collect();
    for model in kinds(Rbf::new(1.0), 3) {
        let posterior = model.fit(&u, &y).unwrap();
        let at = posterior.predict(&[1.5, 10.0]).unwrap();
        assert_relative_eq!(at[0].mean()[0], 1.5f64.sin(), max_relative = 1e-4);
        assert_relative_eq!(at[1].mean()[0], 1e3 * 1.5f64.sin(), max_relative = 1e-4);
        assert_relative_eq!(at[1].std_dev()[1], 1e3 * at[0].std_dev()[1], max_relative = 0.05);
        assert_relative_eq!(at[2].mean()[1], 7.0, max_relative = 1e-6);
        assert_eq!(
            posterior.fit_report().unwrap().warnings(),
            [Warning::ConstantTargets],
            "{posterior}"
        );
    }
}

#[test]
fn an_output_is_filled_in_from_one_seen_elsewhere() {
    for seed in 0..5 {
        let signal = |x: &f64| x.sin() + 0.5 * (2.3 * x).cos();
        let (everywhere, left) = (grid(0.0, 12.0, 50), grid(0.1, 5.0, 17));
        let (first, second) = (
            observe(&everywhere, signal, 0.05, seed),
            observe(&left, |x| 900.0 - 40.0 * signal(x), 2.0, seed + 9),
        );
        let (x, y) = MultiTargets::stack([(&everywhere, &first), (&left, &second)]).unwrap();
        let right = grid(7.0, 12.0, 20);
        let truth: Vec<f64> = right.iter().map(|x| 900.0 - 40.0 * signal(x)).collect();
        let [alone, _, together] = kinds(Rbf::new(1.0), 2).map(|model| {
            model.fit(&x, &y).unwrap().predict(&right).unwrap()[1].rmse(&truth).unwrap()
        });
        assert!(together < 4.0 && alone > 15.0, "{together} and {alone}");
    }
}

#[test]
fn fixed_values_stay_and_a_callback_stops_every_part() {
    let (x, y) = data(30, true);
    for model in kinds(Rbf::new(Param::fixed(1.5)), 3) {
        let mut model = model.with_noise_variance(Param::new(0.3).with_bounds(0.2, 0.4));
        model.set_param("output[1].mean", Param::fixed(4000.0)).unwrap();
        let fitted = model.fit(&x, &gaps(&y)).unwrap();
        for (before, after) in model.params().iter().zip(fitted.model().params()) {
            assert_eq!((before.is_fixed(), before.bounds()), (after.is_fixed(), after.bounds()));
            assert!(!before.is_fixed() || before.value() == after.value());
            assert!(
                before.bounds().is_none_or(|(low, high)| (low..=high).contains(&after.value()))
            );
        }
        let stopped = model
            .fit_with(&x, &gaps(&y), FitOptions::new().with_progress(|_| ControlFlow::Break(())))
            .unwrap();
        assert_eq!(stopped.fit_report().unwrap().stop(), Stop::Cancelled);
    }
}

#[test]
fn tiny_data_works() {
    let none: [f64; 0] = [];
    let is_finite = |posterior: MultiPosterior| {
        assert!(posterior.predict(&none).unwrap()[1].mean().is_empty());
        assert_eq!(posterior.sample(&none, 2, &mut rng(0)).unwrap()[1].shape(), (0, 2));
        assert_eq!(posterior.sample(&[1.0], 0, &mut rng(0)).unwrap()[1].shape(), (1, 0));
        assert!(
            posterior.predict_joint(&none).unwrap().mean().is_empty()
                && posterior.predict_mean(&none).unwrap().is_empty()
        );
        posterior
            .predict_observed(&[0.3])
            .unwrap()
            .iter()
            .all(|at| (at.mean()[0] + at.variance()[0]).is_finite())
    };
    for model in kinds(Rbf::new(1.0), 2) {
        let prior = model.condition(&none, &none).unwrap();
        assert_eq!(prior.predict(&[0.3]).unwrap()[1].variance()[0], 1.0);
        assert!(is_finite(prior));
        assert!(is_finite(model.condition(&[0.0], &gaps(&dmatrix![1.0, f64::NAN])).unwrap()));
        assert!(is_finite(model.fit(&[0.0], &[[1.0, 2.0]]).unwrap()));
        assert!(is_finite(model.fit(&[0.0, 0.0], &[[1.0, 2.0], [3.0, 2.5]]).unwrap()));
        assert!(is_finite(
            model
                .fit(&[0.0, 1.0, 2.0], &gaps(&dmatrix![1.0, f64::NAN; 2.0, 5.0; 0.0, f64::NAN]))
                .unwrap()
        ));
    }
}

#[test]
fn bad_input_is_located() {
    let (x, nan) = ([0.0, 1.0, 1.0], f64::NAN);
    for mut model in kinds(Rbf::new(1.0), 2) {
        assert_says(
            model.fit(&x, &[[1.0, 2.0], [1.0, nan], [0.0, 0.0]]),
            &["row 1, column 1", "skip_missing"],
        );
        assert_says(model.fit(&x, &[[1.0; 3]; 3]), &["number of columns", "expected 2", "found 3"]);
        assert_says(model.fit(&x, &[[1.0; 2]; 2]), &["number of rows", "expected 3", "found 2"]);
        assert_says(
            model.fit(&x, &gaps(&dmatrix![1.0, nan; 2.0, nan; 2.0, nan])),
            &["output 1", "no targets"],
        );
        assert_says(
            model.condition(&x, &[[0.0, 0.0], [1.0, 1.0], [1.0, 2.0]]),
            &["rows [1, 2]", "noise"],
        );
        for y in [dmatrix![1.0, 2.0; 0.0, 1.0], dmatrix![1.0, 2.0; 0.0, nan]] {
            let posterior = model.condition(&[0.0, 1.0], &gaps(&y)).unwrap();
            assert_says(posterior.predict(&[[0.0, 1.0]]), &["expected 1", "found 2"]);
            assert_says(posterior.predict_mean(&[0.0, nan]), &["row 1"]);
            assert_says(posterior.sample(&[0.0], usize::MAX, &mut rng(0)), &["bytes"]);
            assert_says(posterior.output(2), &["output"]);
        }
        let before = model.to_string();
        assert_says(model.set_param("output[2].mean", 1.0), &["output[1].mean"]);
        assert_says(model.set_param("output[1].mean", nan), &["mean"]);
        assert_eq!(model.to_string(), before);
    }
    for outputs in [0, usize::MAX] {
        kinds(Rbf::new(1.0), outputs)
            .into_iter()
            .for_each(|model| assert_says(model.fit(&x, &x), &["number of outputs"]));
    }
    assert_says(MultiGp::coregionalized(Rbf::new(1.0), 2, 3).fit(&x, &x), &["rank"]);
    let options = FitOptions::new().with_objective(Objective::LeaveOneOut);
    assert_says(MultiGp::shared(Rbf::new(1.0), 1).fit_with(&x, &x, options), &["objective"]);
}

#[cfg(feature = "serde")]
#[test]
fn saved_models_come_back_and_kept_ones_still_open() {
    use crate::saving::{assert_still_opens, reloaded};
    let (x, y) = data(9, true);
    for ((model, ..), name) in
        written().into_iter().zip(["independent", "shared", "coregionalized"])
    {
        reloaded(&model).iter().for_each(|again| assert_eq!(again.params(), model.params()));
        let posterior =
            model.fit_with(&x, &gaps(&y), FitOptions::local().with_max_evaluations(3)).unwrap();
        for again in reloaded(&posterior) {
            assert_eq!(
                (again.predict_observed(&x), again.to_string()),
                (posterior.predict_observed(&x), posterior.to_string())
            );
        }
        let probe = |posterior: &MultiPosterior| {
            assert!(!posterior.to_string().is_empty());
            posterior
                .predict(&[[0.3, 0.4]])
                .iter()
                .flatten()
                .flat_map(|at| [at.mean()[0], at.variance()[0]])
                .collect()
        };
        assert_still_opens(&format!("1-multi-{name}"), || posterior, probe);
    }
    assert_still_opens(
        "1-multi-gp",
        || written().remove(2).0,
        |model| model.params().iter().map(NamedParam::value).collect(),
    );
}

#[test]
fn one_shared_output_has_a_plain_models_standard_error() {
    let x = grid(0.0, 12.0, 60);
    let y = observe(&x, |x| x.sin() + 0.5 * (2.3 * x).cos(), 0.1, 0);
    let plain = Gp::new(Rbf::new(1.0)).fit(&x, &y).unwrap();
    let shared = MultiGp::shared(Rbf::new(1.0), 1).fit(&x, &y).unwrap();
    let [plain, shared] = [plain.fit_report(), shared.fit_report()]
        .map(|report| report.unwrap().standard_error("rbf.length_scale").unwrap().unwrap());
    assert_relative_eq!(shared, plain, max_relative = 0.02);
}
