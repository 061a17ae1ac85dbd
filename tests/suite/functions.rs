//! Draws that can be evaluated later, against the moments of the process that they come from.

use crate::common::*;
use approx::assert_relative_eq;
use covary::prelude::*;
use nalgebra::{DMatrix, DVector};

/// Asserts that each sample moment is within five of its own standard errors.
#[track_caller]
fn assert_has_moments(
    process: &dyn Process,
    x: &DMatrix<f64>,
    draw: impl FnMut(usize) -> DVector<f64>,
) {
    const DRAWS: usize = 2000;
    let expected = process.predict_joint(x).unwrap();
    let draws: Vec<_> = (0..DRAWS).map(draw).map(|draw| draw - expected.mean()).collect();
    let check = |statistic: &dyn Fn(&DVector<f64>) -> f64, expected: f64| {
        let values = DVector::from_iterator(DRAWS, draws.iter().map(statistic));
        let error = (values.variance() / DRAWS as f64).sqrt();
        assert!(
            (values.mean() - expected).abs() <= 5.0 * error + 1e-9,
            "{process:?}: {} ± {error}, not {expected}",
            values.mean()
        );
    };
    for i in 0..x.nrows() {
        check(&|draw| draw[i], 0.0);
        (0..=i).for_each(|j| check(&|draw| draw[i] * draw[j], expected.covariance()[(i, j)]));
    }
}

fn posteriors() -> [Posterior; 2] {
    let x = scatter(8, 2, 1);
    let y = Targets::new(&observe(x.row_iter(), |x| x[0] * x[1], 0.3, 1));
    let y = y.with_noise_variances(&grid(0.0, 0.4, 8));
    let gp = Gp::new(Matern::new(1.0) + Rbf::new(2.0)).with_noise_variance(0.1);
    [Mean::from(2.0), Mean::linear()]
        .map(|mean| gp.clone().with_mean(mean).condition(&x, &y).unwrap())
}

#[test]
fn exact_draws_have_the_processs_moments() {
    let (x, mut rng) = (scatter(4, 2, 2) * 0.6, rng(1));
    for posterior in posteriors() {
        let (part, slope) = (posterior.component("rbf").unwrap(), posterior.derivative(1).unwrap());
        for process in [&posterior as &dyn Process, &part, &slope] {
            assert_has_moments(process, &x, |_| {
                let mut f = process.sample_function(&mut rng).unwrap();
                f.values(&x.rows(2, 2)).unwrap();
                f.values(&x).unwrap()
            });
        }
    }
}

#[test]
fn an_exact_draw_stays_smooth_on_a_dense_grid_in_any_order() {
    let posterior = Gp::new(Rbf::new(1.0)).condition(&[1.0], &[0.5]).unwrap();
    let x = grid(0.0, 8.0, 801);
    for stride in [1, 337] {
        for seed in 0..5 {
            let mut f = posterior.sample_function(&mut rng(seed)).unwrap();
            (0..801).for_each(|i| _ = f.value_at(&[x[i * stride % 801]]).unwrap());
            let values = f.values(&x).unwrap();
            assert_relative_eq!(values[100], 0.5, epsilon = 1e-5);
            let bends = values.as_slice().windows(3).map(|v| (v[0] - 2.0 * v[1] + v[2]).abs());
            // The second derivative's standard deviation is √3.
            assert!(bends.fold(0.0, f64::max) < 6.0 * 3f64.sqrt() * 1e-4);
            assert!(values.variance() > 0.01);
        }
    }
}

#[test]
fn pathwise_draws_have_every_kernels_covariance() {
    let (x, mut rng) = (scatter(3, 2, 2) * 0.6, rng(2));
    let expressions = [
        (Rbf::new(1.0).on([1]) + Linear::new()) * Periodic::new(2.0).on([0]) * Cosine::new(5.0),
        Polynomial::new(2) * Linear::new() + Constant::new(0.5),
        Matern::new(1.0).on_sphere(50.0),
    ];
    for kernel in all_kernels(2).into_iter().chain(expressions) {
        let gp = Gp::new(kernel).with_mean(1.0);
        assert_has_moments(&gp, &x, |_| {
            gp.sample_approximate_function(16, &mut rng).unwrap().values(&x).unwrap()
        });
    }
    for posterior in posteriors() {
        assert_has_moments(&posterior, &x, |_| {
            posterior.sample_approximate_function(16, &mut rng).unwrap().values(&x).unwrap()
        });
    }
}

/// Increments show a wrong spectrum that covariances, with their larger errors, hide.
#[test]
fn pathwise_draws_have_every_stationary_kernels_variogram() {
    const DRAWS: usize = 6000;
    let (x, mut rng) = ([0.0, 0.2, 0.6, 1.5, 4.0], rng(3));
    for kernel in stationary_kernels(1) {
        let (k, gp) = (kernel.matrix(&x, &x).unwrap(), Gp::new(kernel));
        let mut squares = DMatrix::zeros(x.len(), DRAWS);
        for mut column in squares.column_iter_mut() {
            let f = gp.sample_approximate_function(16, &mut rng).unwrap().values(&x).unwrap();
            column.copy_from(&f.map(|value| (value - f[0]).powi(2)));
        }
        for (i, squares) in squares.row_iter().enumerate() {
            let miss = squares.mean() - 2.0 * (k[(0, 0)] - k[(0, i)]);
            let error = (squares.variance() / DRAWS as f64).sqrt();
            assert!(miss.abs() <= 4.5 * error + 1e-12, "{} at {}: {miss}", gp.kernel(), x[i]);
        }
    }
}

#[test]
fn a_pathwise_draw_does_not_depend_on_the_origin_or_on_what_was_asked() {
    let [near, far] = [0.0, 2f64.powi(40)].map(|origin| {
        let posterior = Gp::new(Matern::new(2.0)).condition(&[origin, origin + 3.0], &[1.0, 2.0]);
        let f = posterior.unwrap().sample_approximate_function(256, &mut rng(1)).unwrap();
        f.values(&[origin + 1.0, origin + 3.0, origin + 9.0]).unwrap()
    });
    assert_relative_eq!(near, far, epsilon = 1e-12);
    assert_relative_eq!(near[1], 2.0, epsilon = 1e-12);

    let draw = || Gp::new(Rbf::new(1.0)).sample_approximate_function(64, &mut rng(1)).unwrap();
    assert_eq!(draw().values(&[5.0, 1.0]).unwrap()[1], draw().value_at(&[1.0]).unwrap());
}

#[test]
fn draws_refuse_what_they_cannot_do() {
    let mine = Formula { params: Vec::new(), value: |_, a, b| a[0] * b[0] };
    let posterior = Gp::new(Rbf::new(1.0) + mine.named("mine")).condition(&[1.0], &[1.0]).unwrap();
    assert_says(
        posterior.sample_approximate_function(64, &mut rng(1)),
        &["mine", "sample_function"],
    );
    assert_says(posterior.sample_approximate_function(0, &mut rng(1)), &["from 1 to"]);

    let gp = Gp::new(Rbf::new(1.0)).with_memory_limit(1 << 20);
    let mut f = gp.sample_function(&mut rng(1)).unwrap();
    let first = f.value_at(&[0.0]).unwrap();
    assert_says(f.value_at(&[0.0, 1.0]), &["expected 1", "found 2"]);
    assert_says(f.values(&[1.0, f64::NAN]), &["row 1"]);
    assert_says(f.values(&grid(0.0, 1e4, 10_000)), &["sample_approximate_function"]);
    assert_eq!(f.value_at(&[-0.0]).unwrap(), first);
}
