//! The derivatives of the approximation itself, by a second pass through the blocks.
//!
//! A site's term is ln uᵢ − ½ Σ (uᵀr)², over the targets and the corrections r. So its differential is tᵀdu, with
//! t = eᵢ/uᵢ − Σ (uᵀr)·r.
//!
//! The curvature is the information in each site's own mean μ and variance s, Σ dμ²/s + ½·(d ln s)². The exact model's average
//! information would take in covariances over long distances, which the approximation leaves free to be far off.

use super::blocks::{Blocks, as_lanes};
use super::factor::{ENTRY_FLOPS, SparseFactor, block_flops};
use crate::Result;
use crate::numeric::lanes::{self, LANES, Lane};
use crate::numeric::{Scratch, blocks, memory, parallel, vector};
use crate::solver::factorization::Differentiation;
use crate::solver::{Covariance, Derivatives, Gram};
use std::f64::consts::SQRT_2;

/// The numbers that the threads leave before one of them adds those up, in the order of the sites.
pub(super) const WAVE: usize = 1 << 18;

/// A vector at the sites, whitened and not.
type Pair = [Vec<f64>; 2];

struct Pass<'a> {
    factor: &'a SparseFactor,
    vectors: Vec<(&'a [f64], Vec<f64>)>,
    /// For any multiplicand a, W⁻ᵀa and the targets whose weights a is. Likewise for any partner.
    multiplicand: Option<Pair>,
    partner: Option<Pair>,
    /// How each site's noise moves with that of all rows.
    noise_rates: Vec<f64>,
    slots: usize,
}

impl Pass<'_> {
    /// The lanes that a batch gives: the derivative by each member's noise; that by each slot, and the sensitivity; and for each
    /// slot and the noise, √2·dμ/√s + z·d ln s.
    fn size(&self) -> usize {
        self.factor.graph.width + 2 * (self.slots + 1)
    }

    fn run(&self, first: usize, out: &mut [Lane]) {
        let (graph, width) = (&*self.factor.graph, self.factor.graph.width);
        let blocks =
            Blocks::new(graph, self.factor.kernel(), &self.factor.pooling.noise, first, self.slots);
        let (t, rest) = out.split_at_mut(width);
        let (slopes, informants) = rest.split_at_mut(self.slots + 1);
        let mut buffers = [(); 3].map(|()| Scratch::new(width * LANES));
        let ([gathered, du, whole], u) =
            (buffers.each_mut().map(|own| as_lanes(own)), blocks.row());
        let at_sites = |values: &[f64]| blocks.sites.map(|site| values[site]);
        let mut subtract = |t: &mut [Lane], whitened: &[f64], residuals: &[f64]| {
            graph.gather(blocks.sites, residuals, gathered);
            lanes::subtract_multiple(t, at_sites(whitened), gathered);
        };

        t.fill([0.0; LANES]);
        t[width - 1] = u[width - 1].map(f64::recip);
        self.vectors.iter().for_each(|(whitened, residuals)| subtract(t, whitened, residuals));
        whole.copy_from_slice(t);
        if let Some(([z, y], [other_z, other_y])) =
            self.multiplicand.as_ref().zip(self.partner.as_ref())
        {
            subtract(whole, z, other_y);
            subtract(whole, other_z, y);
        }
        self.multiplicand.iter().for_each(|[_, y]| graph.gather(blocks.sites, y, gathered));
        for slot in 0..self.slots + usize::from(self.multiplicand.is_some()) {
            if slot < self.slots {
                blocks.derivative_product(slot, du);
            } else {
                graph.gather(blocks.sites, &self.noise_rates, du);
                vector::multiply(du.as_flattened_mut(), u.as_flattened());
            }
            blocks.respond(du);
            slopes[slot] = lanes::dot(du, whole);
            if let Some([z, _]) = &self.multiplicand {
                let (moved, z) = (lanes::dot(du, gathered), at_sites(z));
                informants[slot] = std::array::from_fn(|l| {
                    -SQRT_2 * moved[l] - (2.0 - SQRT_2) * z[l] * du[width - 1][l] / u[width - 1][l]
                });
            }
        }
        blocks.respond(t);
        vector::multiply(t.as_flattened_mut(), u.as_flattened());
        let (sizes, z) = (lanes::dot(u, u), at_sites(self.vectors[0].0));
        slopes[self.slots] = std::array::from_fn(|l| {
            0.5 * sizes[l] * (1.0 + z[l] * z[l]) * blocks.prior_variances[l]
        });
    }
}

impl SparseFactor {
    pub fn differentiate(&self, request: Differentiation<'_>) -> Result<Derivatives> {
        let (graph, slots, shares) =
            (&*self.graph, request.covariance.slots(), self.pooling.shares(&self.graph));
        let (n, width, vectors) = (graph.len(), graph.width, self.unwhitened(request.solution));
        let pair = |a: &[f64]| {
            if a == request.weights {
                return [vectors[0].0[..n].to_vec(), vectors[0].1.clone()];
            }
            let z = self.solve_transposed(graph.totals(a));
            let y = self.solve(&z);
            [z, y]
        };
        let [multiplicand, partner] =
            [request.multiplicand, request.partner].map(|own| own.map(pair));
        let noise_rates =
            graph.totals(&Vec::from_iter(shares.iter().map(|(_, share, _)| share * share)));
        let pass = Pass { factor: self, vectors, multiplicand, partner, noise_rates, slots };

        let count = request.multiplicand.map_or(0, |_| slots + 1);
        let (mut of_sites, mut informants, mut sums) =
            (memory::zeros(n)?, memory::zeros(n * count)?, vec![0.0; slots + 1]);
        let (size, batches) = (pass.size() * LANES, (WAVE / (pass.size() * LANES)).max(16));
        let mut wave = memory::zeros(size * batches.min(n.div_ceil(LANES)))?;
        for sites in blocks(0..n, batches * LANES) {
            let tasks = sites.clone().step_by(LANES).zip(wave.chunks_exact_mut(size));
            parallel::map(tasks, 3.0 * sites.len() as f64 * block_flops(width), |(first, out)| {
                pass.run(first, as_lanes(out))
            });
            for (sites, out) in
                blocks(sites, LANES).zip(wave.as_chunks::<LANES>().0.chunks_exact(pass.size()))
            {
                for (lane, site) in sites.enumerate() {
                    graph
                        .set(site)
                        .iter()
                        .zip(out)
                        .for_each(|(&other, slope)| of_sites[other as usize] += slope[lane]);
                    sums.iter_mut().zip(&out[width..]).for_each(|(sum, slope)| *sum += slope[lane]);
                    (0..count).for_each(|slot| {
                        informants[slot * n + site] = out[width + slots + 1 + slot][lane]
                    });
                }
            }
        }

        let mut products = memory::zeros(shares.len() * count)?;
        parallel::map(
            products.chunks_mut(shares.len()).zip(informants.chunks(n)),
            ENTRY_FLOPS * (count * n * width) as f64,
            |(product, own)| graph.spread(&self.solve(own), product),
        );
        if let Some(a) = request.multiplicand.filter(|_| !graph.repeats.is_empty()) {
            // The contrasts tell of the noise too.
            let (means, of_noise) = (self.pooling.pool(graph, a), &mut products[slots * a.len()..]);
            of_noise
                .iter_mut()
                .zip(a.iter().zip(&shares))
                .for_each(|(entry, (a, &(site, ..)))| *entry += a - means[site]);
        }

        let (by_noise, sensitivity) =
            (self.by_each_noise(&of_sites, &shares, request), sums[slots]);
        let mut gradient = sums;
        gradient[slots] = vector::sum(&by_noise);
        // The jitter matters only where it is a fair part of the noise.
        let variances = Gram { kernel: self.kernel(), points: self.points() }.diagonal();
        let counts = |(variance, noise): (&f64, &f64)| request.jitter * variance > 1e-7 * noise;
        if let Some(gram) = request
            .covariance
            .gram()
            .filter(|_| variances.iter().zip(&self.pooling.noise).any(counts))
        {
            gram.add_diagonal_gradient(|row| request.jitter * by_noise[row], &mut gradient);
        }
        gradient.push(vector::sum(request.weights));
        Ok(Derivatives { gradient, sensitivity, by_noise, products })
    }

    /// From the derivative by the noise of each site's mean, with what ½·(α² − P) has beside that.
    fn by_each_noise(
        &self,
        of_sites: &[f64],
        shares: &[(usize, f64, f64)],
        Differentiation { solution, weights, .. }: Differentiation<'_>,
    ) -> Vec<f64> {
        let mut slopes = Vec::from_iter(
            shares
                .iter()
                .map(|&(site, share, precision)| share * share * of_sites[site] - 0.5 * precision),
        );
        for alpha in weights
            .chunks(slopes.len())
            .chain(solution.corrections.iter())
            .filter(|_| !self.graph.repeats.is_empty())
        {
            let totals = self.graph.totals(alpha);
            for ((slope, alpha), &(site, share, _)) in slopes.iter_mut().zip(alpha).zip(shares) {
                *slope += 0.5 * (alpha * alpha - (share * totals[site]).powi(2));
            }
        }
        slopes
    }
}
