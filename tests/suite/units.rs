//! A change of units changes a fit by that change and no more.

use crate::common::*;
use approx::assert_abs_diff_eq;
use covary::prelude::*;
use nalgebra::{DMatrix, DVector};

/// A factor and an offset for each column, and then for the targets.
type Units = [(f64, f64); 3];

/// The likelihood, means and standard deviations, taken back to the original units.
fn fit_in(kernel: &BoxedKernel, columns: usize, units: Units) -> DVector<f64> {
    let (u, query) = (scatter(70, columns, 1), scatter(9, columns, 2));
    let v = observe(u.row_iter(), |u| (5.0 * u[0]).sin() + u.sum() + f64::from(u[0] > 0.5), 0.1, 1);
    let convert = |u: &DMatrix<f64>| {
        u.map_with_location(|_, column, u| u * units[column].0 + units[column].1)
    };
    let (factor, offset) = units[2];
    let posterior = Gp::new(kernel.clone())
        .fit(&convert(&u), &v.iter().map(|v| v * factor + offset).collect::<Vec<_>>())
        .unwrap();
    let prediction = posterior.predict_observed(&convert(&query)).unwrap();
    let (mean, std_dev) =
        (prediction.mean().add_scalar(-offset) / factor, prediction.std_dev() / factor);
    let likelihood = posterior.log_marginal_likelihood() + 70.0 * factor.ln();
    DVector::from_iterator(19, mean.iter().chain(&std_dev).copied().chain([likelihood]))
}

fn assert_equivariant(kernel: impl Kernel, columns: usize, changes: &[Units]) {
    let kernel = kernel.boxed();
    let expected = fit_in(&kernel, columns, [(1.0, 0.0); 3]);
    for &units in changes {
        let found = fit_in(&kernel, columns, units);
        assert!((&found - &expected).amax() < 1e-3, "{kernel} in {units:?}: {found} {expected}");
    }
}

const SCALED: [Units; 3] = [
    [(1e-9, 0.0), (1e-9, 0.0), (1e9, 0.0)],
    [(3e8, 0.0), (3e8, 0.0), (7e-9, 1e-2)],
    [(1e-30, 0.0), (1e-30, 0.0), (1e-40, 0.0)],
];
const SHIFTED: [Units; 2] = [[(3600.0, 1.7e9), (3600.0, -5e8), (1.0, 1e6)], SCALED[0]];

#[test]
fn stationary_kernels_follow_any_scale_and_shift() {
    assert_equivariant(Matern::new(1.0), 2, &SHIFTED);
    assert_equivariant(RationalQuadratic::new(1.0), 1, &SCALED);
    assert_equivariant(Matern::new(1.0).with_nu(0.5) + Periodic::new(1.0), 1, &SHIFTED);
    assert_equivariant(Matern::new(1.0) + Cosine::new(1.0) * Rbf::new(1.0), 1, &SHIFTED);
}

#[test]
fn each_column_may_have_its_own_units() {
    let changes = [[(1e-9, 0.0), (1e9, 1e12), (1e3, 0.0)], [(1e7, 0.0), (1e-5, 1.0), (1e-3, 0.0)]];
    assert_equivariant(Rbf::ard([1.0, 1.0]), 2, &changes);
    assert_equivariant(Matern::new(1.0).on([0]) + Rbf::new(1.0).on([1]), 2, &changes);
}

#[test]
fn kernels_with_an_origin_follow_any_scale() {
    assert_equivariant(Linear::new() + Matern::new(1.0), 2, &SCALED);
    assert_equivariant(Polynomial::new(3), 1, &SCALED);
    assert_equivariant(Linear::new() * Linear::new() + Matern::new(1.0), 1, &SCALED);
    assert_equivariant(
        (Constant::new(1.0) + Linear::new()) * (Matern::new(1.0) + Linear::new()),
        1,
        &SCALED,
    );
}

#[test]
fn a_users_kernel_follows_them_by_its_kinds() {
    let params = vec![
        NamedParam::new("amplitude", 1.0, Kind::new(1.0, 0.0, Domain::Positive)),
        NamedParam::new("gamma", 1.0, Kind::new(0.0, -2.0, Domain::Positive)),
    ];
    let gaussian =
        Formula { params, value: |t, a, b| t[0] * t[0] * (-t[1] * (a[0] - b[0]).powi(2)).exp() };
    assert_equivariant(gaussian.clone(), 1, &SHIFTED);
    assert_abs_diff_eq!(
        fit_in(&gaussian.boxed(), 1, SCALED[1]),
        fit_in(&Rbf::new(1.0).boxed(), 1, SCALED[0]),
        epsilon = 1e-3
    );
}
