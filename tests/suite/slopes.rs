//! Derivatives by the input, against finite differences.

use crate::common::*;
use approx::assert_relative_eq;
use covary::linear::LinearModel;
use covary::prelude::*;
use nalgebra::DMatrix;

const STEP: f64 = 1e-4;

fn shifted(x: &DMatrix<f64>, column: usize, by: f64) -> DMatrix<f64> {
    x.map_with_location(|_, j, value| if j == column { value + by } else { value })
}

#[track_caller]
fn assert_has_gradients(process: &dyn Process, x: &DMatrix<f64>) {
    let gradients = [process.mean_gradient(x).unwrap(), process.variance_gradient(x).unwrap()];
    for column in 0..x.ncols() {
        let [ahead, behind] =
            [1e-6, -1e-6].map(|by| process.predict(&shifted(x, column, by)).unwrap());
        let rises = [ahead.mean() - behind.mean(), ahead.variance() - behind.variance()];
        for (gradient, rise) in gradients.iter().zip(rises) {
            let (found, expected) = (gradient.column(column).into_owned(), rise / 2e-6);
            assert!(
                (&found - &expected).amax() < 1e-5 * (1.0 + expected.amax()),
                "{process:?}: {found}{expected}"
            );
        }
    }
}

/// The derivative is the limit of a difference of the function's values.
#[track_caller]
fn assert_has_derivatives(process: &dyn Process, x: &DMatrix<f64>) {
    let m = x.nrows();
    let difference = DMatrix::from_fn(m, 2 * m, |i, j| {
        (f64::from(j == i) - f64::from(j == i + m)) / (2.0 * STEP)
    });
    for column in 0..x.ncols() {
        let mut both = shifted(x, column, STEP).resize_vertically(2 * m, 0.0);
        both.rows_mut(m, m).copy_from(&shifted(x, column, -STEP));
        let values = process.predict_joint(&both).unwrap();
        let derivative = process.derivative(column).unwrap();
        let found = derivative.predict_joint(x).unwrap();
        let expected = &difference * values.covariance() * difference.transpose();
        assert_relative_eq!(
            found.mean(),
            &(&difference * values.mean()),
            epsilon = 1e-5,
            max_relative = 1e-5
        );
        // A Matérn kernel with ν = 3/2 leaves an error of the order of the step.
        assert!(
            (found.covariance() - &expected).amax() < 1e-3 * (0.1 + expected.amax()),
            "{process:?}: {}{expected}",
            found.covariance()
        );
        let (mean, variance) = derivative.predict_at(x.row(0).transpose().as_slice()).unwrap();
        assert_relative_eq!(mean, found.mean()[0], epsilon = 1e-9);
        assert_relative_eq!(variance, found.covariance()[(0, 0)], epsilon = 1e-9);
    }
}

fn posterior_of(gp: Gp) -> Posterior {
    let x = scatter(30, 2, 1);
    let y = observe(x.row_iter(), |x| x[0].sin() * x[1], 0.1, 1);
    gp.with_noise_variance(0.1).condition(&x, &y).unwrap()
}

fn expressions() -> [BoxedKernel; 3] {
    [
        Rbf::new(1.0).on([1]) * Periodic::new(2.0).on([0]) + Linear::new().on([1, 1, 0]),
        (Cosine::new(3.0) + Polynomial::new(2))
            * RationalQuadratic::ard([1.0, 2.0])
            * Linear::new(),
        Matern::ard([1.0, 2.0, 3.0]).on_sphere(50.0).on([1, 0]) * Rbf::new(2.0).on([0]),
    ]
}

#[test]
fn every_kernel_has_slopes_where_the_mathematics_allows() {
    let queries = scatter(4, 2, 2);
    let mut rough = 0;
    for kernel in all_kernels(2).into_iter().chain(expressions()) {
        let posterior = posterior_of(Gp::new(kernel.clone()));
        assert_has_gradients(&posterior, &queries);
        assert_has_gradients(posterior.gp(), &queries);
        if posterior.derivative(0).is_ok() {
            assert_has_derivatives(&posterior, &queries);
            assert_has_derivatives(posterior.gp(), &queries);
        } else {
            assert_says(posterior.derivative(0), &["matern", "ν"]);
            rough += 1;
        }
    }
    assert_eq!(rough, 6, "ν = 0.3, 0.5 and 1, each with one length scale and with two");
}

#[test]
fn means_components_and_linear_models_have_slopes() {
    let queries = scatter(4, 2, 2);
    let waves = Basis::new(|x| [1.0, x[0].sin(), x[0] * x[1].exp()]);
    for mean in [Basis::polynomial(2).into(), waves.clone().into(), Mean::function(|x| x[1].cos())]
    {
        let posterior = posterior_of(Gp::new(Rbf::new(1.0) + Matern::new(0.5)).with_mean(mean));
        let [rbf, mean] = ["rbf", "mean"].map(|name| posterior.component(name).unwrap());
        let model = LinearModel::new(waves.clone()).with_noise_variance(0.1);
        let linear = model.condition(posterior.inputs(), posterior.targets()).unwrap();
        for process in [&posterior as &dyn Process, &rbf, &mean, &model, &linear] {
            assert_has_gradients(process, &queries);
            assert_has_derivatives(process, &queries);
        }
    }
}

#[test]
fn a_users_kernel_has_gradients_unasked_and_a_derivative_if_it_gives_one() {
    struct Bell;
    impl Kernel for Bell {
        fn params(&self) -> Vec<NamedParam> {
            Vec::new()
        }

        fn value(&self, _: &[f64], a: &[f64], b: &[f64]) -> f64 {
            (-0.5 * (a[0] - b[0]).powi(2)).exp()
        }

        fn input_derivative(
            &self,
            theta: &[f64],
            a: &[f64],
            b: &[f64],
            _: usize,
            of_b: Option<usize>,
        ) -> Option<f64> {
            let gap = a[0] - b[0];
            Some(self.value(theta, a, b) * if of_b.is_some() { 1.0 - gap * gap } else { -gap })
        }
    }
    let plain = Formula { params: Vec::new(), value: |theta, a, b| Bell.value(theta, a, b) };
    let queries = scatter(4, 2, 2);
    let posterior = posterior_of(Gp::new(plain.on([0]) * Rbf::new(2.0)));
    assert_has_gradients(&posterior, &queries);
    assert_says(posterior.derivative(0), &["formula", "input_derivative"]);
    assert!(posterior.derivative(1).is_ok());
    assert_has_derivatives(&posterior_of(Gp::new(Bell.on([0]) * Rbf::new(2.0))), &queries);
}

#[test]
fn slopes_at_training_points_are_right_or_refused() {
    let smooth = posterior_of(Gp::new(Matern::new(1.0) + Matern::new(2.0).with_nu(3.3)));
    let on_data = smooth.inputs().rows(0, 3).into_owned();
    assert_has_gradients(&smooth, &on_data);
    assert_has_derivatives(&smooth, &on_data);
    let rough = posterior_of(Gp::new(Rbf::new(1.0) + Matern::new(1.0).with_nu(0.5).named("rough")));
    assert_says(rough.mean_gradient(&on_data), &["rough", "row 0"]);
    assert_says(smooth.derivative(2), &["column", "2"]);
    assert_says(smooth.derivative(0).unwrap().derivative(0), &["second derivatives"]);
}

#[test]
fn slopes_are_in_the_datas_units() {
    let seconds: Vec<f64> = (0..50).map(|i| 1.7e9 + 600.0 * f64::from(i)).collect();
    let metres: Vec<f64> = seconds.iter().map(|t| 1e-6 * ((t - 1.7e9) / 4e3).sin()).collect();
    let posterior = Gp::new(Rbf::new(1.0)).fit(&seconds, &metres).unwrap();
    let speed = posterior.mean_gradient(&[1.7e9 + 8e3]).unwrap()[0];
    assert_relative_eq!(speed, 1e-6 / 4e3 * 2f64.cos(), max_relative = 1e-5, epsilon = 0.0);
}

#[test]
fn a_users_waves_keep_their_slopes_far_from_the_origin() {
    use std::f64::consts::TAU;
    for (origin, period) in
        [(2010.0, 1.0), (2010.0, 0.125), (1.7e9, 86400.0), (1.7e9, 1024.0), (0.0, 1e-6)]
    {
        let omega = TAU / period;
        let wave = move |t: f64| 0.7 * omega * (t - origin) + 3.0 * (omega * t).sin();
        let times = grid(origin, origin + 5.0 * period, 61);
        let known = Gp::new(Rbf::new(period)).with_mean(Mean::function(move |t| wave(t[0])));
        let basis = Basis::new(move |t| [1.0, t[0], (omega * t[0]).sin(), (omega * t[0]).cos()]);
        let gp = Gp::new(Constant::new(1.0)).with_noise_variance(0.1).with_mean(basis);
        let learned =
            gp.condition(&times, &Vec::from_iter(times.iter().map(|&t| wave(t)))).unwrap();
        for &t in &times {
            let expected = 0.7 + 3.0 * (omega * t).cos();
            for process in [&known as &dyn Process, &learned] {
                assert_relative_eq!(
                    process.mean_gradient(&[t]).unwrap()[0] / omega,
                    expected,
                    epsilon = 1e-5
                );
            }
        }
    }
}
