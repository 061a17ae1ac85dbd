//! Wendland's kernels and Brownian motion, against their closed forms.

use crate::common::*;
use approx::assert_relative_eq;
use covary::prelude::*;
use nalgebra::{DMatrix, DVector};

/// Rasmussen & Williams (4.21).
fn piecewise_polynomial(q: u32, columns: usize, r: f64) -> f64 {
    let j = (columns / 2) as f64 + f64::from(q) + 1.0;
    let polynomial = match q {
        0 => 1.0,
        1 => (j + 1.0) * r + 1.0,
        2 => ((j * j + 4.0 * j + 3.0) * r * r + (3.0 * j + 6.0) * r + 3.0) / 3.0,
        _ => {
            ((j.powi(3) + 9.0 * j * j + 23.0 * j + 15.0) * r.powi(3)
                + (6.0 * j * j + 36.0 * j + 45.0) * r * r
                + (15.0 * j + 45.0) * r
                + 15.0)
                / 15.0
        }
    };
    (1.0 - r).max(0.0).powf(j + f64::from(q)) * polynomial
}

#[test]
fn wendland_is_the_textbooks_in_any_dimension() {
    for (q, columns) in (0..4).flat_map(|q| [1, 2, 3, 6].map(|columns| (q, columns))) {
        let (x, length) = (scatter(30, columns, 0), 1.7 * (columns as f64).sqrt());
        let kernel = Wendland::new(length).with_smoothness(q).with_variance(2.0);
        let entry =
            |i, j| 2.0 * piecewise_polynomial(q, columns, (x.row(i) - x.row(j)).norm() / length);
        let matrix = kernel.matrix(&x, &x).unwrap();
        assert_relative_eq!(matrix, DMatrix::from_fn(30, 30, entry), epsilon = 1e-13);
        assert!(matrix.iter().any(|&entry| entry == 0.0));
        check_kernel(kernel, &x).unwrap();
        check_kernel(Wendland::ard((0..columns).map(|j| length + j as f64)).with_smoothness(q), &x)
            .unwrap();
    }
    assert_says(Wendland::new(1.0).with_smoothness(4).matrix(&[0.0], &[0.0]), &["smoothness is 4"]);
}

#[test]
fn wendland_fits_a_function_and_its_slope() {
    let (x, at) = (grid(1.7e9, 1.7e9 + 6e4, 120), grid(1.7e9 + 5e3, 1.7e9 + 55e3, 9));
    let phase = |t: &f64| (t - 1.7e9) / 1e4;
    let posterior =
        Gp::new(Wendland::new(1.0)).fit(&x, &observe(&x, |t| phase(t).sin(), 0.01, 0)).unwrap();
    assert!(
        posterior.predict(&at).unwrap().rmse(&observe(&at, |t| phase(t).sin(), 0.0, 0)).unwrap()
            < 0.006
    );
    let slopes = posterior.derivative(0).unwrap().predict(&at).unwrap();
    assert!(slopes.rmse(&observe(&at, |t| phase(t).cos() / 1e4, 0.0, 0)).unwrap() < 0.03 / 1e4);
    assert_relative_eq!(
        posterior.mean_gradient(&at).unwrap().as_slice(),
        slopes.mean().as_slice(),
        epsilon = 1e-10
    );
    assert_says(
        posterior.sample_approximate_function(8, &mut rng(0)),
        &["wendland", "sample_function"],
    );
}

#[test]
fn brownian_motion_between_two_points_is_a_bridge() {
    let posterior =
        Gp::new(Brownian::new().with_variance(2.0)).condition(&[1.0, 5.0], &[3.0, 7.0]).unwrap();
    let at = [-2.0, 2.0, 8.0];
    let prediction = posterior.predict(&at).unwrap();
    assert_relative_eq!(prediction.mean().as_slice(), &[0.0, 4.0, 7.0][..], epsilon = 1e-12);
    assert_relative_eq!(prediction.variance().as_slice(), &[4.0, 1.5, 6.0][..], epsilon = 1e-12);
    assert_relative_eq!(
        posterior.mean_gradient(&at).unwrap().as_slice(),
        &[0.0, 1.0, 0.0][..],
        epsilon = 1e-12
    );
    assert_relative_eq!(
        posterior.variance_gradient(&at).unwrap().as_slice(),
        &[-2.0, 1.0, 2.0][..],
        epsilon = 1e-12
    );
    assert_says(posterior.mean_gradient(&[5.0]), &["corner"]);
    assert_says(posterior.derivative(0), &["rough"]);
    assert_says(Brownian::new().matrix(&[[0.0, 1.0]], &[[0.0, 1.0]]), &["one column", "`on`"]);

    let mut moved = Gp::new(Brownian::new());
    check_kernel(moved.kernel().clone(), &scatter(30, 1, 0)).unwrap();
    for (name, value) in [("origin[0]", 0.3), ("offset", 0.7), ("unit[0]", 1.3)] {
        moved.set_param(&format!("brownian.{name}"), value).unwrap();
        check_kernel(moved.kernel().clone(), &scatter(30, 1, 0)).unwrap();
    }
}

#[test]
fn a_walk_is_fitted_the_same_wherever_the_origin_is() {
    let steps = observe(0..300, |_| 0.0, 0.5, 0);
    let y = Vec::from_iter(
        steps.iter().scan(40.0, |level, step| Some(*level + step).inspect(|next| *level = *next)),
    );
    // With no noise, the estimate is the mean square step.
    let rate = DVector::from_column_slice(&steps[1..]).norm_squared() / 299.0;
    for (origin, unit) in [(0.0, 1.0), (-150.0, 1.0), (1.7e12, 1.0), (1.7e9, 86_400.0)] {
        let x = Vec::from_iter((0..300).map(|i| origin + unit * f64::from(i)));
        let posterior =
            Gp::new(Brownian::new()).with_noise_variance(Param::fixed(0.0)).fit(&x, &y).unwrap();
        let outside = posterior
            .plug_in()
            .unwrap()
            .predict(&[origin - 10.0 * unit, origin + 309.0 * unit])
            .unwrap();
        assert_relative_eq!(outside.mean().as_slice(), &[y[0], y[299]][..], epsilon = 1e-6);
        assert_relative_eq!(
            outside.variance().as_slice(),
            &[10.0 * rate; 2][..],
            max_relative = 0.01
        );
    }
}

#[test]
fn a_walk_within_a_product_keeps_its_noise() {
    let x = grid(0.0, 79.0, 80);
    for seed in 0..8 {
        let walk = Gp::new(Brownian::new()).sample(&x, 1, &mut rng(seed)).unwrap();
        let posterior = Gp::new(Brownian::new() * Rbf::new(1.0))
            .fit(&x, &observe(&walk, |y| *y, 1.0, seed))
            .unwrap();
        assert!(posterior.gp().param("noise_variance").unwrap() > 0.1, "{posterior}");
    }
}

#[cfg(feature = "serde")]
#[test]
fn both_are_saved() {
    let x = scatter(40, 2, 0);
    let kernel = Brownian::new().on([0]) + Wendland::ard([2.0, 3.0]).with_smoothness(1);
    let posterior =
        Gp::new(kernel).fit(&x, &observe(x.row_iter(), |x| x[0] + x[1].sin(), 0.1, 0)).unwrap();
    let loaded: Posterior = ron::from_str(&ron::to_string(&posterior).unwrap()).unwrap();
    assert_eq!(loaded.predict(&x), posterior.predict(&x));
    let written: Wendland =
        toml::from_str("type = 'wendland'\nsmoothness = 0\nlength_scale = 4").unwrap();
    assert_eq!(written.matrix(&[0.0], &[1.0]).unwrap()[0], 0.75);
    let error = toml::from_str::<BoxedKernel>("type = 'brownian'\nsmoothness = 1").unwrap_err();
    assert!(error.to_string().contains("a brownian kernel has no `smoothness`"), "{error}");
}
