//! A solver that gives nothing but a root, and not a triangular one, predicts as the textbook does.

use super::{Moments, Query, Root, Solution, Solved};
use crate::kernels::{Kernel, Rbf};
use crate::numeric::Points;
use nalgebra::{DMatrix, DVector};
use std::sync::Arc;

/// The symmetric root of A⁻¹.
impl Root for DMatrix<f64> {
    fn whiten(&self, b: &mut [f64]) {
        b.copy_from_slice((self * DVector::from_column_slice(b)).as_slice());
    }

    fn weigh(&self, b: &mut [f64]) {
        self.whiten(b);
    }
}

#[test]
fn any_root_gives_the_posterior_covariance() {
    let (x, at) = (
        DMatrix::from_fn(30, 1, |i, _| i as f64 / 3.0),
        DMatrix::from_fn(100, 1, |i, _| i as f64 / 9.0),
    );
    let (kernel, y) = (Rbf::new(1.0).boxed(), x.column(0).map(f64::sin));
    let [own, cross, prior] =
        [(&x, &x), (&at, &x), (&at, &at)].map(|(a, b)| kernel.matrix(a, b).unwrap());
    let inverse = (own + DMatrix::identity(30, 30) * 0.1).try_inverse().unwrap();
    let mut eigen = inverse.clone().symmetric_eigen();
    eigen.eigenvalues.apply(|value| *value = value.sqrt());
    let solved = Solved::<dyn Root> {
        factor: Arc::new(eigen.recompose()),
        solution: Solution::of_weights(&inverse * &y),
    };

    let (kernel, solution) = (kernel.term(&[1.0, 1.0]), &solved.solution);
    let query = Query {
        x: Points::of(&at),
        kernel,
        first_slot: 0,
        by: None,
        solution,
        memory_limit: u64::MAX,
    };
    let (mut means, mut variances, mut covariance) =
        ([0.0; 100], [0.0; 100], DMatrix::zeros(100, 100));
    let out = Moments { means: &mut means, variances: &mut variances, loadings: &mut [] };
    let lower = solved.at(Points::of(&x)).method().joint(query, out).unwrap();
    lower.read_block(0..100, 0..100, covariance.as_mut_slice());
    let expected = prior - &cross * &inverse * cross.transpose();
    approx::assert_relative_eq!(&means[..], (cross * inverse * y).as_slice(), epsilon = 1e-12);
    approx::assert_relative_eq!(&variances[..], expected.diagonal().as_slice(), epsilon = 1e-12);
    approx::assert_relative_eq!(
        covariance.lower_triangle(),
        expected.lower_triangle(),
        epsilon = 1e-12
    );
}
