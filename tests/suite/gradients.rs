//! Gradients as observations.

use crate::common::*;
use crate::emulation::with_gradients;
use crate::scant::BOREHOLE;
use approx::assert_relative_eq;
use covary::gradients::{GradientGp, GradientPosterior};
use covary::multi_output::MultiTargets;
use covary::prelude::*;
use nalgebra::{DMatrix, DVector};

/// Points, values and gradients, all with this much noise.
fn data(rows: usize, noise: f64) -> (DMatrix<f64>, Vec<f64>, DMatrix<f64>) {
    let x = scatter(rows, 2, 1);
    let y = observe(x.row_iter(), |x| x[0].sin() * x[1].cos() + 0.5 * x[0], noise, 1);
    let slope =
        |i, j| [x[(i, 0)].cos() * x[(i, 1)].cos() + 0.5, -x[(i, 0)].sin() * x[(i, 1)].sin()][j];
    let gradients = DMatrix::from_fn(rows, 2, slope);
    let noisy = DMatrix::from_vec(rows, 2, observe(gradients.iter(), |slope| *slope, noise, 2));
    (x, y, noisy)
}

fn kernels() -> [BoxedKernel; 6] {
    [
        Rbf::ard([1.2, 0.8]).boxed(),
        Matern::new(1.5).with_variance(2.0).boxed(),
        Matern::ard([2.0, 3.0]).with_nu(1.5).boxed(),
        RationalQuadratic::ard([1.0, 2.0]).with_angle(20.0).boxed(),
        Periodic::new(6.0).on([1]) * Rbf::new(1.0).on([0]) + Polynomial::new(1),
        Rbf::new(1.0).on([0]) * Matern::new(2.0).on([1]) + Constant::new(0.5),
    ]
}

/// A derivative is the limit of a difference of two values, which a plain kernel gives the covariances of.
#[test]
fn it_matches_conditioning_on_differences() {
    let ((x, mut y, mut gradients), queries, step) = (data(5, 0.1), scatter(3, 2, 2), 1e-4);
    (y[1], gradients[(0, 1)], gradients[(2, 0)], gradients[(2, 1)]) =
        (f64::NAN, f64::NAN, f64::NAN, f64::NAN);
    // The points, and then each moved both ways along each column.
    let shift = |i: usize, j: usize| {
        [0.0, step, -step, step, -step][i / 5] * f64::from(j + 1 == (i / 5).div_ceil(2))
    };
    let nodes = DMatrix::from_fn(25, 2, |i, j| x[(i % 5, j)] + shift(i, j));
    let all = Vec::from_iter(y.iter().chain(&gradients).copied());
    let kept = Vec::from_iter((0..15).filter(|&row| !all[row].is_nan()));
    let functionals = DMatrix::from_fn(15, 25, |row, node| match (row / 5, node / 5) {
        _ if row % 5 != node % 5 => 0.0,
        (0, 0) => 1.0,
        (1, 1) | (2, 3) => 0.5 / step,
        (1, 2) | (2, 4) => -0.5 / step,
        _ => 0.0,
    })
    .select_rows(&kept);
    let noise = DVector::from_fn(15, |row, _| [0.01, 0.12, 0.42][row / 5]).select_rows(&kept);
    let means = DVector::from_fn(25, |i, _| 0.3 + nodes[(i, 0)].powi(2));
    let centred = DVector::from(all).select_rows(&kept) - &functionals * means;
    for kernel in kernels() {
        let gp = Gp::new(kernel.clone())
            .with_noise_variance(0.01)
            .with_mean(Mean::function(|x| 0.3 + x[0] * x[0]));
        let mut model = GradientGp::new(gp, 2).with_gradient_noise_variance(0.1);
        model.set_param("gradient_noise_variance[1]", 0.4).unwrap();
        let slopes =
            MultiTargets::new(&gradients).with_noise_variances(&[[0.02; 2]; 5]).skip_missing();
        let posterior = model.condition(&x, &Targets::new(&y).skip_missing(), &slopes).unwrap();

        let own = &functionals * kernel.matrix(&nodes, &nodes).unwrap() * functionals.transpose();
        let factor = (own + DMatrix::from_diagonal(&noise)).cholesky().unwrap();
        let cross = kernel.matrix(&queries, &nodes).unwrap() * functionals.transpose();
        let joint = posterior.predict_joint(&queries).unwrap();
        let mean = &cross * factor.solve(&centred) + queries.column(0).map(|x| 0.3 + x * x);
        assert_relative_eq!(*joint.mean(), mean, epsilon = 1e-3);
        let covariance =
            kernel.matrix(&queries, &queries).unwrap() - &cross * factor.solve(&cross.transpose());
        assert_relative_eq!(*joint.covariance(), covariance, epsilon = 1e-3);
        let fit =
            centred.dot(&factor.solve(&centred)) + kept.len() as f64 * std::f64::consts::TAU.ln();
        assert_relative_eq!(
            posterior.log_marginal_likelihood(),
            -0.5 * (fit + factor.ln_determinant()),
            max_relative = 1e-3
        );
    }
}

#[test]
fn exact_gradients_are_met_and_its_own_slopes_are_right() {
    let (x, y, gradients) = data(6, 0.0);
    for mean in [Mean::from(0.4), Mean::linear()] {
        let posterior = GradientGp::new(Gp::new(Rbf::new(1.0)).with_mean(mean), 2)
            .condition(&x, &y, &gradients)
            .unwrap();
        assert_relative_eq!(posterior.mean_gradient(&x).unwrap(), gradients, epsilon = 1e-8);
        let slope = posterior.derivative(1).unwrap().predict(&x).unwrap();
        assert_relative_eq!(
            slope.mean().as_slice(),
            gradients.column(1).as_slice(),
            epsilon = 1e-8
        );
        assert!(slope.variance().max() < 1e-8);
        let [above, below] =
            [1e-5, -1e-5].map(|step| posterior.predict_at(&[1.9 + step, 0.2]).unwrap().1);
        assert_relative_eq!(
            posterior.variance_gradient(&[[1.9, 0.2]]).unwrap()[0],
            (above - below) / 2e-5,
            epsilon = 1e-7
        );
        let mut draw = posterior.sample_function(&mut rng(1)).unwrap();
        assert_relative_eq!(draw.values(&x).unwrap().as_slice(), &y[..], epsilon = 1e-5);
    }
}

#[test]
fn no_small_change_improves_on_a_fit() {
    let (x, y, gradients) = data(14, 0.1);
    for (kernel, index) in kernels().into_iter().zip(0..) {
        let mean = [Mean::from(0.0), Mean::linear(), Param::new(0.0).with_bounds(-9.0, 9.0).into()]
            [index % 3]
            .clone();
        let model = GradientGp::new(Gp::new(kernel).with_mean(mean), 2);
        let posterior = model.fit_with(&x, &y, &gradients, FitOptions::local().plug_in()).unwrap();
        for (param, factor) in
            posterior.model().params().iter().flat_map(|own| [(own, 0.98), (own, 1.02)])
        {
            let mut moved = posterior.model().clone();
            if !param.name().contains("origin")
                && moved.set_param(param.name(), factor * param.value()).is_ok()
            {
                let gain = moved.condition(&x, &y, &gradients).unwrap().log_marginal_likelihood()
                    - posterior.log_marginal_likelihood();
                assert!(gain < 2e-3, "{} gains {gain}\n{posterior}", param.name());
            }
        }
    }
}

#[test]
fn each_noise_is_learned_in_its_own_units() {
    let (mut x, y, mut gradients) = data(40, 0.05);
    x.column_mut(1).apply(|x| *x = 1.7e9 + 1e5 * *x);
    gradients.column_mut(1).apply(|slope| *slope /= 1e5);
    let posterior =
        GradientGp::new(Gp::new(Rbf::ard([1.0; 2])), 2).fit(&x, &y, &gradients).unwrap();
    for (name, noise) in [
        ("noise_variance", 0.05),
        ("gradient_noise_variance[0]", 0.05),
        ("gradient_noise_variance[1]", 5e-7),
    ] {
        assert_relative_eq!(
            posterior.model().param(name).unwrap().sqrt(),
            noise,
            max_relative = 0.35
        );
    }
    let at = [[0.3, 1.7e9]];
    let (doubted, plain) =
        (posterior.predict(&at).unwrap(), posterior.plug_in().unwrap().predict(&at).unwrap());
    assert_relative_eq!(doubted.mean()[0], plain.mean()[0], epsilon = 1e-8);
    assert!(
        doubted.variance()[0] > plain.variance()[0]
            && (plain.mean()[0] - 0.3f64.sin() - 0.15).abs() < 0.05
    );
}

#[test]
fn with_no_gradients_it_is_a_plain_fit_and_with_one_value_it_integrates() {
    let (x, y, gradients) = data(25, 0.05);
    let (gp, none) =
        (Gp::new(Matern::new(1.0)), MultiTargets::new(&gradients.map(|_| f64::NAN)).skip_missing());
    let model = GradientGp::new(gp.clone(), 2);
    let (ours, plain) = (model.fit(&x, &y, &none).unwrap(), gp.fit(&x, &y).unwrap());
    assert_relative_eq!(
        ours.log_marginal_likelihood(),
        plain.log_marginal_likelihood(),
        epsilon = 1e-4
    );

    let first = Vec::from_iter((0..25).map(|row| if row == 0 { y[0] } else { f64::NAN }));
    let integrated = model.fit(&x, &Targets::new(&first).skip_missing(), &gradients).unwrap();
    assert!(integrated.predict(&x).unwrap().rmse(&y).unwrap() < 0.2, "{integrated}");
    assert_says(
        model.fit(&x, &Targets::new(&[f64::NAN; 25]).skip_missing(), &gradients),
        &["level", "fix the mean"],
    );
}

#[test]
fn gradients_halve_the_boreholes_error() {
    let [alone, error, coverage] = with_gradients(&BOREHOLE, 20, 100).unwrap();
    assert!(error < 0.5 * alone && coverage > 0.85, "{alone} {error} {coverage}");
}

#[test]
fn faults_are_named() {
    let (x, y, mut gradients) = data(4, 0.0);
    let model = |kernel: Matern, columns| GradientGp::new(Gp::new(kernel), columns);
    let sound = model(Matern::new(1.0), 2);
    assert_says(
        model(Matern::new(1.0).with_nu(0.5), 2).condition(&x, &y, &gradients),
        &["too rough"],
    );
    assert_says(model(Matern::new(1.0), 1).condition(&x, &y, &y), &["columns in x"]);
    assert_says(model(Matern::new(1.0), usize::MAX).condition(&x, &y, &gradients), &["512"]);
    assert_says(sound.condition(&x, &y, &y), &["gradients", "expected 2"]);
    assert_says(
        sound.condition(&x, &y, &gradients).unwrap().predict(&[0.0]),
        &["columns in the query"],
    );
    let small = GradientGp::new(Gp::new(Rbf::new(1.0)).with_memory_limit(1 << 20), 2);
    let (many, values, slopes) = data(500, 0.0);
    assert_says(small.fit(&many, &values, &slopes), &["bytes"]);
    assert_says(
        sound.condition(&[[0.0; 2]; 2], &[0.0; 2], &[[1.0, 0.0], [2.0, 0.0]]),
        &["rows [0, 1]", "noise"],
    );
    gradients[(2, 1)] = f64::NAN;
    assert_says(sound.condition(&x, &y, &gradients), &["gradients", "row 2, column 1"]);
    let empty: GradientPosterior =
        sound.condition(&[[0.0; 2]; 0], &[0.0; 0], &[[0.0; 2]; 0]).unwrap();
    assert_eq!(empty.predict_at(&[0.0; 2]).unwrap(), (0.0, 1.0));
}

#[cfg(feature = "serde")]
#[test]
fn kept_models_still_open() {
    use crate::saving::{assert_still_opens, reloaded};
    let (x, y, mut gradients) = data(3, 0.1);
    gradients[(1, 0)] = f64::NAN;
    let gradients = MultiTargets::new(&gradients).skip_missing();
    let model = GradientGp::new(Gp::new(Rbf::new(1.0)), 2).with_gradient_noise_variance(0.1);
    let answer = |own: covary::Result<(f64, f64)>| own.map_or(Vec::new(), |own| vec![own.0, own.1]);
    assert_still_opens(
        "2-gradient-gp",
        || model.clone(),
        |own| answer(own.condition(&x, &y, &gradients).and_then(|own| own.predict_at(&[0.1, 0.2]))),
    );
    let fitted = model.fit(&x, &y, &gradients).unwrap();
    for copy in reloaded(&fitted) {
        assert_eq!(
            (copy.predict_observed(&x), copy.to_string()),
            (fitted.predict_observed(&x), fitted.to_string())
        );
    }
    assert_still_opens(
        "2-gradient-posterior",
        || fitted,
        |own| answer(own.predict_at(&[0.1, 0.2])),
    );
}
