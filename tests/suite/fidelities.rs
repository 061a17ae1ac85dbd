//! Outputs with several kernels: sums of coregionalised terms, and fidelities.

use crate::common::*;
use crate::emulation::{bare_wing, two_fidelities};
use approx::assert_relative_eq;
use covary::multi_output::{MultiGp, MultiPosterior, MultiTargets};
use covary::prelude::*;
use nalgebra::{DMatrix, DVector};

fn kernels() -> [BoxedKernel; 3] {
    [
        Rbf::new(1.5).boxed(),
        Matern::new(0.7) + Constant::new(0.3),
        Rbf::new(0.4).with_variance(0.5).boxed(),
    ]
}

fn with(mut model: MultiGp, values: &[(&str, f64)]) -> MultiGp {
    values.iter().for_each(|&(name, value)| model.set_param(name, value).unwrap());
    model.with_noise_variance(0.05).with_mean(0.3)
}

/// Each model, with the B of each of its terms.
fn models() -> [(MultiGp, Vec<DMatrix<f64>>); 2] {
    let square = |w: [f64; 3]| DMatrix::from_fn(3, 3, |a, b| w[a] * w[b]);
    let chain = with(
        MultiGp::multi_fidelity(kernels()),
        &[
            ("output[1].multiple", -2.0),
            ("output[2].multiple", 0.7),
            ("output[1].own_variance", 0.25),
        ],
    );
    let sum = with(
        MultiGp::coregionalized_sum(kernels().into_iter().take(2), 3, 1),
        &[
            ("term[0].output[0].loading[0]", 0.5),
            ("term[0].output[2].loading[0]", -3.0),
            ("term[1].output[1].loading[0]", 2.0),
            ("term[1].output[2].loading[0]", 1.0),
        ],
    );
    let own = DMatrix::identity(3, 3);
    [
        (chain, vec![square([1.0, -2.0, -1.4]), square([0.0, 0.5, 0.35]), square([0.0, 0.0, 1.0])]),
        (sum, vec![square([0.5, 0.0, -3.0]) + &own, square([0.0, 2.0, 1.0]) + &own]),
    ]
}

fn table(rows: usize) -> (DMatrix<f64>, DMatrix<f64>) {
    let (x, noise) = (scatter(rows, 1, 1), scatter(rows, 3, 2) / 10.0);
    let y = DMatrix::from_fn(rows, 3, |i, j| {
        (1.0 + j as f64) * (2.0 * x[i]).sin() + (3.0 * j as f64 * x[i]).cos()
    });
    (x, y + noise)
}

#[test]
fn they_match_the_textbook_on_the_whole_covariance() {
    let ((x, y), queries) = (table(7), scatter(2, 1, 3));
    for (model, factors) in models() {
        let whole = |a: &DMatrix<f64>, b: &DMatrix<f64>| {
            let terms = factors
                .iter()
                .zip(kernels())
                .map(|(own, k)| own.kronecker(&k.matrix(a, b).unwrap()));
            terms.reduce(|sum, term| sum + term).unwrap()
        };
        let factor = (whole(&x, &x) + DMatrix::identity(21, 21) * 0.05).cholesky().unwrap();
        let (centred, cross) =
            (DVector::from_column_slice(y.as_slice()).add_scalar(-0.3), whole(&queries, &x));
        let posterior = model.condition(&x, &y).unwrap();
        let joint = posterior.predict_joint(&queries).unwrap();
        assert_relative_eq!(
            *joint.mean(),
            (&cross * factor.solve(&centred)).add_scalar(0.3),
            epsilon = 1e-10
        );
        let covariance = whole(&queries, &queries) - &cross * factor.solve(&cross.transpose());
        assert_relative_eq!(*joint.covariance(), covariance, epsilon = 1e-10);
        let fit = centred.dot(&factor.solve(&centred)) + 21.0 * std::f64::consts::TAU.ln();
        assert_relative_eq!(
            posterior.log_marginal_likelihood(),
            -0.5 * (fit + factor.ln_determinant()),
            epsilon = 1e-9
        );
        let at_one = whole(&x.rows(0, 1).into(), &x.rows(0, 1).into());
        assert_relative_eq!(
            posterior.correlations()[(1, 2)],
            at_one[(1, 2)] / (at_one[(1, 1)] * at_one[(2, 2)]).sqrt(),
            epsilon = 1e-12
        );
    }
}

#[test]
fn no_small_change_improves_on_a_fit() {
    let (x, y) = table(25);
    for (model, _) in models() {
        let posterior = model.fit_with(&x, &y, FitOptions::local().plug_in()).unwrap();
        for param in posterior.model().params() {
            for factor in [0.98, 1.02] {
                let mut moved = posterior.model().clone();
                moved.set_param(param.name(), factor * param.value()).unwrap();
                let gain = moved.condition(&x, &y).unwrap().log_marginal_likelihood()
                    - posterior.log_marginal_likelihood();
                assert!(gain < 5e-3, "{} gains {gain}\n{posterior}", param.name());
            }
        }
    }
}

fn fitted(units: [f64; 2]) -> MultiPosterior {
    let (cheap, dear) = (grid(0.0, 1.0, 25), grid(0.02, 0.97, 9));
    let of_cheap = observe(&cheap, |x| units[0] * (12.0 * x).sin(), 0.01 * units[0].abs(), 1);
    let of_dear =
        observe(&dear, |x| units[1] * (2.0 * (12.0 * x).sin() + x * x), 0.01 * units[1].abs(), 2);
    let (x, y) = MultiTargets::stack([(&cheap, &of_cheap), (&dear, &of_dear)]).unwrap();
    MultiGp::multi_fidelity([Rbf::new(1.0), Rbf::new(1.0)]).fit(&x, &y).unwrap()
}

/// The discrepancy is the smoother term, which in a plain sum would be moved to the front.
#[test]
fn each_fidelity_keeps_its_kernel_and_its_units() {
    for units in [[1.0, 1.0], [1e-6, -1e8]] {
        let posterior = fitted(units);
        let param = |name| posterior.model().param(name).unwrap();
        assert!(
            param("fidelity[0].length_scale") < 0.5 * param("fidelity[1].length_scale"),
            "{posterior}"
        );
        assert_relative_eq!(
            param("output[1].multiple"),
            2.0 * units[1] / units[0],
            max_relative = 0.02
        );
        let mean = posterior.predict_mean(&[0.55]).unwrap()[1];
        assert_relative_eq!(mean / units[1], 2.0 * 6.6f64.sin() + 0.3025, epsilon = 0.05);
    }
}

#[test]
fn a_cheap_wing_halves_the_error_and_intervals_hold() {
    let [alone, error, coverage] = two_fidelities(|x| bare_wing(x, 0.8), 100).unwrap();
    assert!(error < 0.5 * alone && coverage > 0.88, "{alone} {error} {coverage}");
}

#[test]
fn intervals_hold_with_five_dear_runs() {
    let dear = |x: &[f64]| (2.0 * x[0]).sin() * (2.0 + x[1]) + 0.3 * (x[0] * x[1]).cos();
    let cheap = |x: &[f64]| 0.9 * dear(x) + 0.3 * (x[0] * x[1]).cos() + 0.1 * x[1] * x[1];
    let at = |x: &DMatrix<f64>, f: &dyn Fn(&[f64]) -> f64| {
        observe(x.row_iter(), |x| f(&[x[0], x[1]]), 0.0, 0)
    };
    let coverage = |seed: u64| {
        let [many, few, fresh] =
            [40, 5, 100].map(|count| scatter(count, 2, 1000 * seed + count as u64));
        let (x, y) =
            MultiTargets::stack([(&many, &at(&many, &cheap)), (&few, &at(&few, &dear))]).unwrap();
        let posterior =
            MultiGp::multi_fidelity([(); 2].map(|()| Matern::ard([1.0; 2]))).fit(&x, &y).unwrap();
        posterior.predict(&fresh).unwrap()[1].coverage(&at(&fresh, &dear), 0.95).unwrap()
    };
    let mean = (0..8).map(coverage).sum::<f64>() / 8.0;
    assert!(mean > 0.88, "{mean}");
}

/// A simulation by Monte Carlo, whose fidelities use the same random numbers.
fn with_one_seed(seed: u64, may_share: bool) -> (MultiPosterior, f64) {
    let truth = |x: f64| (3.0 * x).sin() + x;
    let (x, fresh) = (scatter(60, 1, seed), grid(-1.8, 1.8, 50));
    let noisy = observe(x.iter(), |&x| truth(x), 0.3, seed);
    let y = Vec::from_iter(
        (0..60).map(|i| [0.7 * noisy[i] + x[i] * x[i], if i < 25 { noisy[i] } else { f64::NAN }]),
    );
    let mut model = MultiGp::multi_fidelity([Matern::new(1.0), Matern::new(1.0)]);
    if !may_share {
        model.set_param("output[0].noise_variance", Param::new(0.1).with_bounds(0.0, 1e3)).unwrap();
    }
    let posterior = model.fit(&x, &MultiTargets::new(&y).skip_missing()).unwrap();
    let error = posterior.predict(&fresh).unwrap()[1].rmse(&observe(&fresh, |&x| truth(x), 0.0, 0));
    (posterior, error.unwrap())
}

#[test]
fn noise_that_fidelities_share_is_not_taken_for_signal() {
    let mut totals = [0.0; 2];
    for seed in 0..6 {
        let [(posterior, error), (_, apart)] =
            [true, false].map(|may_share| with_one_seed(seed, may_share));
        let noise = posterior.noise_covariance();
        assert_relative_eq!(noise[(0, 1)], 0.7 * 0.09, max_relative = 0.5);
        totals = [totals[0] + error, totals[1] + apart];
    }
    assert!(totals[0] < 0.8 * totals[1], "{totals:?}");
}

#[test]
fn too_few_or_too_many_kernels_are_refused() {
    let rbfs = |count| std::iter::repeat_n(Rbf::new(1.0), count);
    for count in [0, 17, usize::MAX] {
        assert_says(
            MultiGp::multi_fidelity(rbfs(count)).fit(&[0.0], &[0.0]),
            &["number of kernels"],
        );
        assert_says(
            MultiGp::coregionalized_sum(rbfs(count), 1, 1).fit(&[0.0], &[0.0]),
            &["number of kernels"],
        );
    }
    let two_runs = MultiTargets::new(&[[0.0, 1.0], [1.0, 3.0], [0.5, f64::NAN]]).skip_missing();
    assert_says(
        MultiGp::multi_fidelity(rbfs(2)).fit(&[0.0, 1.0, 2.0], &two_runs),
        &["output 1", "three runs"],
    );
    let one = MultiGp::multi_fidelity(rbfs(1)).condition(&[0.0], &[1.0]).unwrap();
    assert_relative_eq!(one.predict_mean(&[1.0]).unwrap()[0], (-0.5f64).exp());
}

#[cfg(feature = "serde")]
#[test]
fn kept_models_still_open() {
    let (x, y) = table(3);
    for ((model, _), name) in models().into_iter().zip(["2-multi-fidelity", "2-multi-terms"]) {
        crate::saving::assert_still_opens(
            name,
            || model.condition(&x, &y).unwrap(),
            |own| own.predict_mean(&[0.4]).map_or(Vec::new(), |means| means.data.into()),
        );
    }
    crate::saving::assert_still_opens(
        "2-multi-fidelity-shared-noise",
        || with_one_seed(0, true).0,
        |own| {
            own.predict_observed(&[0.4])
                .unwrap()
                .iter()
                .flat_map(|own| [own.mean()[0], own.variance()[0]])
                .collect()
        },
    );
    let posterior = fitted([1.0, 3.0]);
    for copy in crate::saving::reloaded(&posterior) {
        assert_eq!(
            (copy.predict(&[0.4]), copy.to_string()),
            (posterior.predict(&[0.4]), posterior.to_string())
        );
    }
}
