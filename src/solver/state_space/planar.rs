//! Products with the derivatives of the covariance, for blocks that are [planar processes](PlanarProcess).
//!
//! Those need not be stationary. For a row i after a row j, Kᵢⱼ is the first entry of Φ(i ← j)·pⱼ, where pⱼ is the first
//! column of the state's prior covariance at j.

use super::dynamics::TermStates;
use super::kalman::Kalman;
use super::timeline::gap;
use crate::kernels::PlanarProcess;
use crate::numeric::Dual;

type Pair = [Dual<2>; 2];

fn dot(a: Pair, b: Pair) -> Dual<2> {
    a[0] * b[0] + a[1] * b[1]
}

impl TermStates {
    /// p, for unit variance.
    fn loadings_at(&self, process: &dyn PlanarProcess, time: f64) -> Pair {
        process.differentiated_step(self.term.planar_values(), time, f64::INFINITY).disturbance[0]
    }

    /// The derivatives of v times something, by v and by the process's values.
    fn scaled_slopes(&self, Dual { value, slopes: [a, b] }: Dual<2>) -> [f64; 3] {
        [value, self.variance * a, self.variance * b]
    }
}

impl Kalman {
    /// Adds their part of (∂K/∂θ)·weights for each slot, in order of time.
    pub(super) fn add_planar_products(&self, weights: &[f64], products: &mut [f64]) {
        let (times, n) = (&self.timeline.times, weights.len());
        for block in &self.dynamics.blocks {
            let Some(process) = block.term.planar else { continue };
            let transition = |row: usize| {
                let gap = gap(times.get(row.wrapping_sub(1)), times.get(row));
                process.differentiated_step(block.term.planar_values(), times[row], gap).transition
            };
            let mut add = |row: usize, sum: Dual<2>| {
                let slopes = block.scaled_slopes(sum);
                block.each_slot(|slot, index, rate| {
                    products[slot * n + row] += rate * slopes[index]
                });
            };
            let (mut earlier, mut later) = ([Dual::ZERO; 2], [Dual::ZERO; 2]);
            for row in 0..n {
                let (phi, p) = (transition(row), block.loadings_at(process, times[row]));
                earlier = [0, 1].map(|i| dot(phi[i], earlier) + p[i] * weights[row]);
                add(row, earlier[0]);
            }
            for row in (0..n).rev() {
                add(row, dot(block.loadings_at(process, times[row]), later));
                let (phi, with_own) = (transition(row), [later[0] + weights[row], later[1]]);
                later = [0, 1].map(|k| dot([phi[0][k], phi[1][k]], with_own));
            }
        }
    }

    /// The derivatives of Σ wᵢ·Kᵢᵢ by any block's values, given the `weights` as the rows were given, and their `total`.
    pub(super) fn diagonal_slopes(
        &self,
        block: &TermStates,
        weights: &[f64],
        total: f64,
    ) -> [f64; 3] {
        let Some(process) = block.term.planar.filter(|process| !process.is_stationary()) else {
            return [total, 0.0, 0.0];
        };
        let terms = self.timeline.times.iter().enumerate().map(|(row, &time)| {
            block.loadings_at(process, time)[0] * weights[self.timeline.order.given(row)]
        });
        block.scaled_slopes(terms.fold(Dual::ZERO, |sum, term| sum + term))
    }
}
