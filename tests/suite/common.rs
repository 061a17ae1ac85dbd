//! Data and kernels that several tests use.

use covary::prelude::*;
use nalgebra::DMatrix;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use rand_distr::StandardNormal;

pub fn rng(seed: u64) -> StdRng {
    StdRng::seed_from_u64(seed)
}

pub fn grid(from: f64, to: f64, count: usize) -> Vec<f64> {
    (0..count).map(|i| from + (to - from) * i as f64 / (count - 1) as f64).collect()
}

/// Points spread at random over a cube from −2 to 2.
pub fn scatter(count: usize, columns: usize, seed: u64) -> DMatrix<f64> {
    let mut rng = rng(seed);
    DMatrix::from_fn(count, columns, |_, _| rng.random_range(-2.0..2.0))
}

/// `f` at each point, plus Gaussian noise.
pub fn observe<P>(
    x: impl IntoIterator<Item = P>,
    f: impl Fn(P) -> f64,
    std_dev: f64,
    seed: u64,
) -> Vec<f64> {
    let mut rng = rng(seed ^ 0x5eed);
    x.into_iter().map(|x| f(x) + std_dev * rng.sample::<f64, _>(StandardNormal)).collect()
}

pub fn stationary_kernels(columns: usize) -> Vec<BoxedKernel> {
    let lengths = || (0..columns).map(|column| 0.8 + 0.3 * column as f64);
    let mut kernels = vec![
        Rbf::new(1.3).with_variance(2.0).boxed(),
        Rbf::ard(lengths()).boxed(),
        RationalQuadratic::new(1.3).with_alpha(0.6).with_variance(2.0).boxed(),
        RationalQuadratic::ard(lengths()).boxed(),
        Periodic::new(2.7).with_length_scale(0.7).with_variance(2.0).boxed(),
        Cosine::new(2.7).with_variance(2.0).boxed(),
        Constant::new(2.0).boxed(),
    ];
    for nu in [0.5, 1.5, 2.5, 0.3, 1.0, 4.2] {
        kernels.push(Matern::new(1.3).with_nu(nu).with_variance(2.0).boxed());
        kernels.push(Matern::ard(lengths()).with_nu(nu).boxed());
    }
    kernels
}

pub fn all_kernels(columns: usize) -> Vec<BoxedKernel> {
    let mut kernels = stationary_kernels(columns);
    kernels.push(Linear::new().with_variance(2.0).boxed());
    kernels.extend(
        (0..4).map(|degree| Polynomial::new(degree).with_offset(0.6).with_variance(0.3).boxed()),
    );
    kernels
}

/// Asserts that a call failed with a message that holds each of `parts`.
#[track_caller]
pub fn assert_says<T: std::fmt::Debug>(result: covary::Result<T>, parts: &[&str]) {
    let message = result.unwrap_err().to_string();
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in {message:?}");
    }
}

pub fn names(gp: &Gp) -> Vec<&str> {
    gp.params().iter().map(NamedParam::name).collect()
}

/// A kernel from a list of parameters and a formula, as a user would write one.
#[derive(Clone)]
pub struct Formula {
    pub params: Vec<NamedParam>,
    pub value: fn(&[f64], &[f64], &[f64]) -> f64,
}

impl Kernel for Formula {
    fn params(&self) -> Vec<NamedParam> {
        self.params.clone()
    }

    fn value(&self, theta: &[f64], a: &[f64], b: &[f64]) -> f64 {
        (self.value)(theta, a, b)
    }
}

/// Hartmann-6 on the unit cube, less its least value. Its second best optimum is at 0.12.
pub fn hartmann(u: &[f64]) -> f64 {
    let wells = [
        (1.0, [10.0, 3.0, 17.0, 3.5, 1.7, 8.0], [1312, 1696, 5569, 124, 8283, 5886]),
        (1.2, [0.05, 10.0, 17.0, 0.1, 8.0, 14.0], [2329, 4135, 8307, 3736, 1004, 9991]),
        (3.0, [3.0, 3.5, 1.7, 10.0, 17.0, 8.0], [2348, 1451, 3522, 2883, 3047, 6650]),
        (3.2, [17.0, 8.0, 0.05, 10.0, 0.1, 14.0], [4047, 8828, 8732, 5743, 1091, 381]),
    ];
    wells.iter().fold(3.322_368_011_42, |height, (depth, rates, centre)| {
        let squares = (0..6).map(|d| rates[d] * (u[d] - 1e-4 * f64::from(centre[d])).powi(2));
        height - depth * (-squares.sum::<f64>()).exp()
    })
}
