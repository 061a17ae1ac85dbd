//! A thin stand-in for a root of A⁻¹, with which a gradient costs little more than the factor does.
//!
//! If E[ZZᵀ] = I then U = L⁻ᵀZ has E[UUᵀ] = A⁻¹, so the trace in the gradient is Hutchinson's estimate. With p columns its error has
//! at most 1/p of the Fisher information as its covariance. So however ill-conditioned A is, the point where that gradient
//! vanishes is expected to lie 1/(2p) nats below the optimum for each parameter.

use crate::Result;
use crate::numeric::{Cholesky, EDGE, Panels, memory};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// The number of Z's columns.
#[derive(Clone, Copy)]
pub(crate) struct Probes(pub(super) usize);

impl Probes {
    /// Those for so many `parameters`, if they save work on these `rows`. They cost 2n²p operations in place of ⅔n³.
    pub fn new(rows: usize, parameters: usize) -> Option<Self> {
        let count = (rows / 36).max(2 * parameters).next_multiple_of(EDGE);
        (8 * count <= rows).then_some(Self(count))
    }

    /// The nats that their error is expected to cost.
    pub fn loss(self, parameters: usize) -> f64 {
        0.5 * parameters as f64 / self.0 as f64
    }

    /// U. Each row of Z has one entry, of random sign, so that the diagonal of ZZᵀ is exact. The signs are the same
    /// at each call, which keeps the gradient smooth.
    pub(super) fn root(self, factor: &Cholesky) -> Result<Panels> {
        let (n, mut rng) = (factor.order(), Xoshiro256PlusPlus::seed_from_u64(0));
        let mut probes = memory::zero_matrix(n, self.0)?;
        (0..n).for_each(|i| probes[(i, i % self.0)] = if rng.random() { 1.0 } else { -1.0 });
        factor.solve_upper_columns(probes.as_mut_slice());
        Panels::of(&probes)
    }
}
