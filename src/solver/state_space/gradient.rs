//! The likelihood's gradient, by what each step changes: the state's predicted mean m⁻, by which the
//! slope is λ, and its covariance P⁻, by which it is ½(λλᵀ − N). Each column of G adds a λ of its own.
//!
//! A block's rate λ and frequency ω enter only as λΔ and ωΔ. So by the logarithm of either, Φ changes
//! by Δ·FΦ, where F is that part of its generator.

use super::dynamics::{Dynamics, PerState, TermStates, narrowed};
use super::kalman::Kalman;
use super::means::{SegmentMeans, StateMeans};
use super::smoother::Smoothed;
use super::states::*;
use super::timeline::SEGMENT;
use crate::Result;
use crate::kernels::{FORGOTTEN, MOST_STATES};
use crate::numeric::{blocks, memory, parallel, vector};
use crate::solver::Derivatives;
use crate::solver::factorization::Differentiation;

/// The rows of one task.
const STRETCH: usize = 512 * SEGMENT;

/// The derivatives of something by a block's variance, and by ln λ and ln ω or a planar process's two values.
pub(super) type ByBlock = [f64; 3];

impl TermStates {
    /// Visits each slot that changes one of those three, with the index of that one and the rate.
    pub(super) fn each_slot(&self, mut visit: impl FnMut(usize, usize, f64)) {
        let term = &self.term;
        for (index, derived) in [&term.variance].into_iter().chain(&term.values).enumerate() {
            derived.slopes.iter().for_each(|&(slot, rate)| visit(slot, index, rate));
        }
        for (index, inverse) in [(1, &term.length), (2, &term.period)] {
            let Some(inverse) = inverse else { continue };
            inverse
                .slopes
                .iter()
                .for_each(|&(slot, rate)| visit(slot, index, -rate / inverse.value));
        }
    }
}

impl Dynamics {
    /// For each slot, the a and b for which ∂k(Δ)/∂θ = (a + Δ·b)ᵀΦ·loadings.
    fn slot_readers(&self) -> Vec<[PerState; 2]> {
        let mut readers = vec![[[0.0; MOST_STATES]; 2]; self.slots];
        for block in self.blocks.iter().filter(|block| block.term.planar.is_none()) {
            block.each_slot(|slot, index, rate| {
                let ([a, b], scale) = (&mut readers[slot], block.variance * rate);
                match index {
                    0 => a[block.first] += rate,
                    1 => block.add_slope(b, scale * block.rate, 0.0),
                    _ => block.add_slope(b, 0.0, scale * block.frequency()),
                }
            });
        }
        readers
    }
}

impl Kalman {
    /// (∂K/∂θ)·weights for each slot, one after another.
    fn products(&self, weights: &[f64]) -> Result<Vec<f64>> {
        let (n, order) = (weights.len(), &self.timeline.order);
        let weights = order.sorted(weights);
        let mut products = memory::zeros(n * self.dynamics.slots)?;
        for is_backward in [false, true] {
            sized!(self.dynamics.width, N => self.add_products::<N>(&weights, is_backward, &mut products));
        }
        self.add_planar_products(&weights, &mut products);
        products.chunks_mut(n).for_each(|product| order.unsort(product));
        Ok(products)
    }

    /// The part of each product that comes from the rows on one side, with half of the row's own.
    fn add_products<const N: usize>(
        &self,
        weights: &[f64],
        is_backward: bool,
        products: &mut [f64],
    ) {
        let readers = Vec::from_iter(
            self.dynamics.slot_readers().iter().map(|pair| pair.each_ref().map(narrowed::<N>)),
        );
        let (loadings, mut sum, mut times_gaps) =
            (narrowed(&self.dynamics.loadings()), [0.0; N], [0.0; N]);
        self.each_row(is_backward, |row, gap, phi| {
            let carried = forward(phi, &sum);
            times_gaps = plus(forward(phi, &times_gaps), gap.min(f64::MAX), &carried);
            let halfway = plus(carried, 0.5 * weights[row], &loadings);
            for (slot, [a, b]) in readers.iter().enumerate() {
                products[slot * weights.len() + row] += dot(a, &halfway) + dot(b, &times_gaps);
            }
            sum = plus(carried, weights[row], &loadings);
        });
    }

    /// Adds a segment's part of the slopes.
    fn add_slopes<const N: usize>(
        &self,
        smoothed: &Smoothed,
        means: &[StateMeans],
        slopes: &mut [ByBlock],
    ) {
        let (phis, qs) = smoothed.steps.get::<N>();
        let covariances = self.covariances_in::<N>(&smoothed.rows, &smoothed.steps);
        let means =
            Vec::from_iter(means.iter().map(|means| self.means_in(means, &smoothed.rows, phis)));
        for (j, row) in smoothed.rows.clone().enumerate() {
            let (mut p, gain) = (squares(&covariances)[j + 1], &vectors::<N>(&self.gains)[row]);
            subtract_outer(&mut p, gain, &scaled(-self.variances[row], *gain));
            let (mut n, gap) = (squares::<N>(&smoothed.adjoints)[j], smoothed.gaps[j]);
            // `n` becomes N − λλᵀ, and this −λ·m⁻ᵀ.
            let mut of_means = [[0.0; N]; N];
            for SegmentMeans { filtered, adjoints } in &means {
                subtract_outer(&mut n, &adjoints[j], &adjoints[j]);
                subtract_outer(&mut of_means, &adjoints[j], &forward(&phis[j], &filtered[j]));
            }
            // An entry of the generator F moves m⁻ by Δ·Fm⁻, and P⁻ by Δ·(FP⁻ + P⁻Fᵀ).
            let by_generator = |i: usize, k: usize| -dot(&n[i], &p[k]) - of_means[i][k];
            for (block, [by_variance, by_rate, by_frequency]) in
                self.dynamics.blocks.iter().zip(&mut *slopes)
            {
                let order = block.order;
                let states = block.first..block.first + block.term.states();
                *by_variance -= 0.5 * states.clone().map(|i| dot(&n[i], &qs[j][i])).sum::<f64>();
                if let Some(process) = block.term.planar {
                    let (values, end) = (block.term.planar_values(), self.timeline.times[row]);
                    let (step, before) = (
                        process.differentiated_step(values, end, gap),
                        &squares::<N>(&covariances)[j],
                    );
                    for k in states.clone() {
                        let carried = forward(&phis[j], &before[k]);
                        for i in states.clone() {
                            // Φ moves m⁻ by dΦ·m, and P⁻ by dΦ·PΦᵀ and its transpose.
                            let of_mean =
                                means.iter().map(|own| own.adjoints[j][i] * own.filtered[j][k]);
                            let by_transition = of_mean.sum::<f64>() - dot(&n[i], &carried);
                            let [phi, q] = [&step.transition, &step.disturbance]
                                .map(|of| of[i - block.first][k - block.first].slopes);
                            let by_disturbance = -0.5 * block.variance * n[i][k];
                            *by_rate += by_transition * phi[0] + by_disturbance * q[0];
                            *by_frequency += by_transition * phi[1] + by_disturbance * q[1];
                        }
                    }
                    continue;
                }
                if gap == f64::INFINITY || block.rate * gap >= FORGOTTEN {
                    continue;
                }
                let (mut decay, mut turn) = (0.0, 0.0);
                for first in states.step_by(order) {
                    decay += block
                        .generator
                        .iter()
                        .map(|&(i, k, entry)| entry * by_generator(first + i, first + k))
                        .sum::<f64>();
                    // The rate also sets how fast noise enters.
                    decay -= block
                        .diffusion
                        .iter()
                        .map(|&(i, inflow)| block.variance * inflow * n[first + i][first + i])
                        .sum::<f64>();
                    if first > block.first {
                        turn = (first..first + order)
                            .map(|i| by_generator(i, i - order) - by_generator(i - order, i))
                            .sum();
                    }
                }
                *by_rate += (block.rate * gap) * decay;
                *by_frequency += block.frequency() * (gap * turn);
            }
        }
    }
}

impl Kalman {
    pub(super) fn likelihood_derivatives(
        &self,
        request: Differentiation<'_>,
    ) -> Result<Derivatives> {
        let Differentiation { solution, weights: alphas, jitter, multiplicand, .. } = request;
        let (dynamics, n) = (&self.dynamics, self.noise.len());
        let flops = n as f64 * dynamics.flops_per_row();
        if n > STRETCH {
            // Fills both caches. Each waits row by row, but not for the other.
            parallel::map([true, false], flops, |is_first| {
                if is_first { self.all_state_means(solution).len() } else { self.adjoints().len() }
            });
        }
        let (means, mut by_noise) = (self.all_state_means(solution), memory::zeros(n)?);
        let stretches = blocks(0..n, STRETCH).zip(by_noise.chunks_mut(STRETCH));
        let parts = parallel::map(stretches, flops, |(rows, by_noise)| {
            let mut slopes = vec![[0.0; 3]; dynamics.blocks.len()];
            self.sweep_stretch(rows.clone(), &mut |smoothed| {
                let own = &mut by_noise[smoothed.rows.start - rows.start..][..smoothed.rows.len()];
                vector::add_scaled(own, -0.5, &smoothed.precisions);
                sized!(dynamics.width, N => self.add_slopes::<N>(smoothed, means, &mut slopes));
            });
            slopes
        });
        let mut slopes = vec![[0.0; 3]; dynamics.blocks.len()];
        for part in parts {
            vector::add_scaled(slopes.as_flattened_mut(), 1.0, part.as_flattened());
        }
        self.timeline.order.unsort(&mut by_noise);
        let half_trace = -vector::sum(&by_noise);
        for a in solution.corrections.iter().chain(alphas.chunks(n)) {
            vector::zip_map(&mut by_noise, a, |slope, a| slope + 0.5 * a * a);
        }
        let (of_noise, mut gradient) = (vector::sum(&by_noise), vec![0.0; dynamics.slots]);
        for (block, slopes) in dynamics.blocks.iter().zip(&slopes) {
            let by_jitter = self.diagonal_slopes(block, &by_noise, of_noise);
            block.each_slot(|slot, index, rate| {
                gradient[slot] += rate * (slopes[index] + jitter * by_jitter[index])
            });
        }
        gradient.extend([of_noise, vector::sum(alphas)]);
        let sensitivity = (of_noise + 2.0 * half_trace) * dynamics.variance(&self.timeline.times);
        let products = multiplicand.map_or(Ok(Vec::new()), |vector| self.products(vector))?;
        Ok(Derivatives { gradient, sensitivity, by_noise, products })
    }
}
