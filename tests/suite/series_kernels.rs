//! The kernels for time series, against celerite2, their closed forms and the dense solver.

use crate::common::*;
use crate::state_space::{
    assert_same, assert_same_predictions, assert_same_processes, dense, widened,
};
use approx::assert_relative_eq;
use covary::kernels::{change_point, spectral_mixture, window};
use covary::prelude::*;
use nalgebra::DMatrix;
use std::f64::consts::TAU;

fn smooth_kernels() -> Vec<BoxedKernel> {
    vec![
        Sho::new(3.0).with_quality(4.0).with_variance(1.3).boxed(),
        Sho::new(3.0).with_quality(0.5) + Sho::new(9.0).with_quality(0.05) * Constant::new(0.4),
        Linear::new().with_variance(0.02).boxed(),
        IntegratedBrownian::new().with_variance(0.003).boxed(),
        Seasonal::new(4.1).with_harmonics(3).with_falloff(1.4) * Matern::new(30.0).with_nu(1.5),
    ]
}

fn rough_kernels() -> Vec<BoxedKernel> {
    vec![
        Brownian::new().with_variance(0.2).boxed(),
        Rotation::new(3.7).with_length_scale(5.0).with_baseline(0.3)
            + Brownian::new()
            + Linear::new(),
    ]
}

#[test]
fn oscillators_agree_with_celerite2() {
    let file: serde_json::Value =
        serde_json::from_str(include_str!("../fixtures/celerite.json")).unwrap();
    let list =
        |value: &serde_json::Value| serde_json::from_value::<Vec<f64>>(value.clone()).unwrap();
    let [times, y, queries] = ["times", "y", "queries"].map(|key| list(&file[key]));
    for case in file["cases"].as_array().unwrap() {
        let kernel = match case["quality"].as_f64() {
            Some(quality) => Sho::new(3.7).with_quality(quality).with_variance(2.25).boxed(),
            None => Rotation::new(3.7).with_length_scale(5.0).with_variance(2.25).boxed(),
        };
        let line = Gp::new(kernel.clone()).with_noise_variance(0.09).condition(&times, &y).unwrap();
        let matrix = Gp::new(dense(&kernel))
            .with_noise_variance(0.09)
            .condition(&widened(&times), &y)
            .unwrap();
        for (posterior, prediction) in
            [(&line, line.predict(&queries)), (&matrix, matrix.predict(&widened(&queries)))]
        {
            assert_relative_eq!(
                posterior.log_marginal_likelihood(),
                case["likelihood"].as_f64().unwrap(),
                max_relative = 1e-11
            );
            assert_same(prediction.as_ref().unwrap().mean().as_slice(), &list(&case["mean"]));
            assert_same(prediction.unwrap().variance().as_slice(), &list(&case["variance"]));
        }
    }
}

#[test]
fn their_derivatives_match_differences() {
    let x = scatter(12, 1, 0) * 3.0;
    let others = [
        Matern::new(1.3).with_learned_nu(0.4).boxed(),
        Matern::new(1.3).with_learned_nu(7.0).boxed(),
        change_point("c", Rbf::new(1.0), Linear::new(), 0.4, 0.7),
        window("w", Rbf::new(1.0), Constant::new(2.0), [-1.0, 2.0], 0.7),
        spectral_mixture(2, 1),
    ];
    for kernel in smooth_kernels().into_iter().chain(rough_kernels()).chain(others) {
        check_kernel(kernel.clone(), &x).unwrap_or_else(|error| panic!("{kernel}: {error}"));
    }
}

#[test]
fn they_match_their_formulas() {
    let k = |kernel: BoxedKernel, a: f64, b: f64| kernel.matrix(&[a], &[b]).unwrap()[0];
    let season: f64 = (1..=6).map(|j| (TAU * f64::from(j) * 2.3 / 7.0).cos() / f64::from(j)).sum();
    assert_relative_eq!(
        k(Seasonal::new(7.0).boxed(), 1.7e9, 1.7e9 + 2.3),
        season / 2.45,
        epsilon = 1e-6
    );
    // The double integral of min(s, t), by the midpoint rule.
    let cells = |end: f64| (0..400).map(move |i| (f64::from(i) + 0.5) * end / 400.0);
    let integral: f64 = cells(2.0).flat_map(|s| cells(3.0).map(move |t| s.min(t))).sum();
    assert_relative_eq!(
        k(IntegratedBrownian::new().boxed(), -2.0, -3.0),
        integral * 6.0 / 16e4,
        epsilon = 1e-4
    );
    let learned = k(Matern::new(2.0).with_learned_nu(1.5).boxed(), 0.0, 1.1);
    assert_relative_eq!(
        learned,
        k(Matern::new(2.0).with_nu(1.5).boxed(), 0.0, 1.1),
        epsilon = 1e-14
    );
    assert_says(
        Seasonal::new(7.0).with_harmonics(0).matrix(&[0.0], &[0.0]),
        &["1 to 1000 harmonics"],
    );
    assert_says(Sho::new(1.0).matrix(&[[0.0, 1.0]], &[[0.0, 1.0]]), &["one column"]);
}

/// The times lie on both sides of the origin, with repeats and a tight pair.
#[test]
fn both_solvers_agree() {
    let mut times = Vec::from_iter(scatter(330, 1, 1).iter().map(|x| 5.0 + 9.0 * x));
    (times[1], times[2]) = (times[0], times[0] + 1e-9);
    let (y, x) = (
        observe(&times, |t| t.sin() + 0.1 * t, 0.2, 1),
        [-30.0, -7.3, 0.0, 0.9, times[0], 11.0, 40.0],
    );
    let kernels = smooth_kernels()
        .into_iter()
        .map(|own| (own, true))
        .chain(rough_kernels().into_iter().map(|own| (own, false)));
    for ((kernel, is_smooth), is_placed) in
        kernels.flat_map(|own| [(own.clone(), false), (own, true)])
    {
        let [mut line, mut matrix] = [kernel.clone(), dense(&kernel)]
            .map(|kernel| Gp::new(kernel).with_noise_variance(0.04));
        for gp in [&mut line, &mut matrix].into_iter().filter(|_| is_placed) {
            for name in ["linear", "brownian", "integrated_brownian"] {
                if gp.param(&format!("{name}.variance")).is_ok() {
                    gp.set_param(&format!("{name}.origin[0]"), 1.25).unwrap();
                    gp.set_param(&format!("{name}.offset"), 3.0).unwrap();
                }
            }
        }
        // There is no room for a matrix.
        let line = line.with_memory_limit(330 * 330 * 3).condition(&times, &y).unwrap();
        let matrix = matrix.condition(&widened(&times), &y).unwrap();
        assert_same(&[line.log_marginal_likelihood()], &[matrix.log_marginal_likelihood()]);
        let [a, b] = [&line, &matrix].map(|own| own.log_marginal_likelihood_gradient().unwrap());
        assert_relative_eq!(a, b, epsilon = 1e-6, max_relative = 1e-7);
        assert_same_processes(&line, &matrix, &x);
        assert_same_predictions(line.leave_one_out(), matrix.leave_one_out());
        if is_smooth {
            assert_same_processes(&line.derivative(0).unwrap(), &matrix.derivative(0).unwrap(), &x);
        }
    }
}

/// Standard errors come from the products with the covariance's derivatives.
#[test]
fn both_solvers_fit_a_trend_and_a_cycle_alike() {
    let times = Vec::from_iter(scatter(330, 1, 2).iter().map(|x| 2000.0 + 10.0 * x));
    let kernel = IntegratedBrownian::new().with_variance(0.01) + Sho::new(2.0).with_quality(5.0);
    let signal = Gp::new(kernel.clone())
        .sample(&Vec::from_iter(times.iter().map(|t| t - 1970.0)), 1, &mut rng(0))
        .unwrap();
    let y = observe(&signal, |f| *f, 0.2, 0);
    let line = Gp::new(kernel.clone()).fit_with(&times, &y, FitOptions::local()).unwrap();
    let matrix =
        Gp::new(dense(&kernel)).fit_with(&widened(&times), &y, FitOptions::local()).unwrap();
    for name in ["integrated_brownian.variance", "sho.period", "sho.quality", "sho.variance"] {
        let [a, b] = [&line, &matrix].map(|own| {
            [
                own.gp().param(name).unwrap(),
                own.fit_report().unwrap().standard_error(name).unwrap().unwrap(),
            ]
        });
        assert_relative_eq!(a[..], b[..], max_relative = 1e-3);
    }
    assert_relative_eq!(line.gp().param("sho.period").unwrap(), 2.0, epsilon = 0.2);
}

#[test]
fn walks_through_many_times_have_the_priors_covariance() {
    let (times, picked) = (grid(-3.0, 4.0, 4200), [0, 900, 1700, 2500, 4199]);
    for kernel in [IntegratedBrownian::new() + Sho::new(2.0), Brownian::new() + Linear::new()] {
        let draws =
            Gp::new(kernel.clone()).sample(&times, 150, &mut rng(0)).unwrap().select_rows(&picked);
        let at = picked.map(|row| times[row]);
        let whitened = kernel
            .matrix(&at, &at)
            .unwrap()
            .cholesky()
            .unwrap()
            .l()
            .solve_lower_triangular(&draws)
            .unwrap();
        assert!((&whitened * whitened.transpose() / 150.0 - DMatrix::identity(5, 5)).amax() < 0.35);
    }
}

#[test]
fn a_table_with_a_column_of_times_takes_linear_time() {
    let x = scatter(20_000, 2, 3) * 100.0;
    let y = observe(x.row_iter(), |x| 3.0 * x[0] + (x[1] / 5.0).sin(), 0.1, 0);
    let gp = Gp::new(Matern::new(10.0).on([1])).with_mean(Mean::linear()).with_noise_variance(0.01);
    let posterior = gp.with_memory_limit(20 << 20).condition(&x, &y).unwrap();
    let slopes = posterior.mean_gradient(&[[1.0, 0.0]]).unwrap();
    assert_relative_eq!(slopes.as_slice(), &[3.0, 0.2][..], epsilon = 0.03);
}

#[test]
fn fits_find_a_smoothness_two_waves_and_a_window() {
    let x = grid(0.0, 10.0, 150);
    for (nu, range) in [(0.5, 0.3..0.8), (2.5, 1.6..5.0)] {
        let y = Gp::new(Matern::new(1.0).with_nu(nu)).sample(&x, 1, &mut rng(1)).unwrap();
        let gp =
            Gp::new(Matern::new(1.0).with_learned_nu(1.0)).with_noise_variance(Param::fixed(1e-8));
        let found = gp
            .fit_with(&x, &y, FitOptions::local().plug_in())
            .unwrap()
            .gp()
            .param("matern.nu")
            .unwrap();
        assert!(range.contains(&found), "{found} for {nu}");
    }
    let quick = || FitOptions::new().plug_in();
    let waves = |x: &f64| (TAU * x / 1.3).sin() + 0.5 * (TAU * x / 0.37).cos();
    let posterior =
        Gp::new(spectral_mixture(2, 1)).fit_with(&x, &observe(&x, waves, 0.1, 0), quick()).unwrap();
    let far = grid(12.0, 14.0, 30);
    assert!(
        posterior.predict(&far).unwrap().rmse(&observe(&far, waves, 0.0, 0)).unwrap() < 0.1,
        "{posterior}"
    );

    let y = observe(&x, |x| if (6.0..7.5).contains(x) { 2.0 } else { 0.0 }, 0.2, 0);
    let kernel = window("w", Constant::new(1.0), Constant::new(1.0), [1.0, 2.0], 1.0);
    let posterior = Gp::new(kernel).fit_with(&x, &y, quick()).unwrap();
    let ends = ["w.start", "w.end"].map(|name| posterior.gp().param(name).unwrap());
    assert_relative_eq!(
        [ends[0].min(ends[1]), ends[0].max(ends[1])][..],
        [6.0, 7.5][..],
        epsilon = 0.1
    );
}

#[cfg(feature = "serde")]
#[test]
fn they_are_saved() {
    let x = scatter(9, 1, 0);
    let others = Matern::new(1.0).with_learned_nu(0.8)
        + window("w", spectral_mixture(1, 1), Gate::before(0.3), [0.0, 1.0], 0.2);
    for kernel in smooth_kernels().into_iter().chain(rough_kernels()).chain([others]) {
        let loaded: BoxedKernel =
            serde_json::from_str(&serde_json::to_string(&kernel).unwrap()).unwrap();
        assert_eq!(
            (loaded.params(), loaded.matrix(&x, &x)),
            (kernel.params(), kernel.matrix(&x, &x))
        );
    }
}
