//! Every method on every solver, with a likelihood that has a parameter and is not log-concave.

use super::{Approximation, LatentModel, Method};
use crate::kernels::{Kernel, Matern};
use crate::likelihood::tests::StudentT;
use crate::numeric::Points;
use crate::solver::{Gram, Plan};
use approx::assert_relative_eq;
use nalgebra::{DMatrix, DVector};

const ROWS: usize = 200;

/// `slots` are the variance, the length scale, the likelihood's scale and the mean.
fn infer(
    is_structured: bool,
    method: Method,
    slots: [f64; 4],
) -> (Approximation, Vec<f64>, DMatrix<f64>) {
    let x = DMatrix::from_fn(ROWS, 1, |i, _| (i * 37 % ROWS) as f64 / 20.0);
    let noise = |i: usize| if i % 29 == 3 { 1.5 } else { 0.2 * (i as f64).powi(2).sin() };
    let (kernel, points) = (Matern::new(1.0).boxed(), Points::of(&x));
    let gram = Gram { kernel: kernel.term(&slots), points };
    let plan = if is_structured {
        Plan::new(gram.kernel, points, u64::MAX)
    } else {
        Plan::unstructured(ROWS, u64::MAX)
    };
    assert_eq!(plan.cost.rounding_rows < ROWS, is_structured);
    let targets = DVector::from_fn(ROWS, |i, _| x[i].sin() + noise(i));
    let covariance = &*plan.cached(gram).unwrap();
    let model = LatentModel {
        plan: &plan,
        gram,
        covariance,
        mean: slots[3],
        likelihood: &StudentT,
        theta: &slots[2..3],
        targets,
        tolerance: 1e-9,
    };
    let mut found = model.approximate(method, None).unwrap().unwrap();
    let gradient = model.derivatives(method, &mut found.posterior).unwrap().gradient;
    (found, gradient, Matern::new(slots[1]).with_variance(slots[0]).matrix(&x, &x).unwrap())
}

#[test]
fn negative_sites_and_the_likelihoods_parameters_are_right_on_every_solver() {
    let slots = [0.8, 1.5, 0.3, 0.1];
    for method in [Method::Laplace, Method::ExpectationPropagation, Method::Variational] {
        for is_structured in [false, true] {
            let (Approximation { posterior, has_converged, .. }, gradient, k) =
                infer(is_structured, method, slots);
            let (tau, nu) = (posterior.sites.rows(0, ROWS), posterior.sites.rows(ROWS, ROWS));
            assert!(has_converged && tau.iter().filter(|&&tau| tau < 0.0).count() >= 5);
            let b = (DMatrix::identity(ROWS, ROWS) + &k * DMatrix::from_diagonal(&tau)).lu();
            assert_relative_eq!(posterior.complexity, 0.5 * b.determinant().ln(), epsilon = 1e-9);
            assert_relative_eq!(
                posterior.lift,
                b.solve(&(k * (nu - tau * slots[3]))).unwrap(),
                epsilon = 1e-9
            );
            for (slot, slope) in gradient.into_iter().enumerate() {
                let [up, down] = [1e-5, -1e-5].map(|step| {
                    let mut moved = slots;
                    moved[slot] += step;
                    infer(is_structured, method, moved).0.log_evidence
                });
                assert_relative_eq!(slope, (up - down) / 2e-5, epsilon = 1e-4, max_relative = 1e-6);
            }
        }
    }
}
