//! The sparse triangle W of the sites, and products and solves with it.

use super::blocks::Blocks;
use super::graph::{Graph, TASK};
use super::repeats::Pooling;
use crate::Result;
use crate::kernels::{FLOPS_PER_ENTRY, Term, Tree};
use crate::numeric::lanes::LANES;
use crate::numeric::{KdTree, Points, blocks, memory, parallel, vector};
use crate::solver::{Covariance, Gram, Solution};
use std::sync::{Arc, OnceLock};

pub(super) struct SparseFactor {
    pub graph: Arc<Graph>,
    tree: Tree,
    theta: Vec<f64>,
    pub pooling: Pooling,
    /// For each site, its row of W in the columns of its set.
    rows: Vec<f64>,
    /// The function's variance at each site, given its neighbours.
    pub variances: Vec<f64>,
    /// For predictions, once they are needed.
    pub precise: OnceLock<Vec<KdTree>>,
}

/// The cost of one site's block, and of an entry of a product with W.
pub(super) fn block_flops(width: usize) -> f64 {
    (width * width) as f64 * (0.5 * FLOPS_PER_ENTRY + width as f64)
}
pub(super) const ENTRY_FLOPS: f64 = 60.0;

/// Σ `weights`·`values` over a `set`.
pub(super) fn gathered(set: &[u32], weights: &[f64], values: &[f64]) -> f64 {
    let mut sums = [0.0; 4];
    let ((set, set_rest), (weights, rest)) = (set.as_chunks::<4>(), weights.as_chunks::<4>());
    for (set, weights) in set.iter().zip(weights) {
        (0..4).for_each(|k| sums[k] += weights[k] * values[set[k] as usize]);
    }
    let rest = set_rest.iter().zip(rest).map(|(&other, weight)| weight * values[other as usize]);
    (sums[0] + sums[1]) + (sums[2] + sums[3]) + rest.sum::<f64>()
}

fn scatter(set: &[u32], weights: &[f64], scale: f64, sums: &mut [f64]) {
    set.iter().zip(weights).for_each(|(&other, weight)| sums[other as usize] += scale * weight);
}

impl SparseFactor {
    /// Fails with a row whose block is singular to rounding.
    pub fn new(graph: Arc<Graph>, gram: Gram<'_>, noise: &[f64]) -> Result<Result<Self, usize>> {
        let (n, width, kernel) = (graph.len(), graph.width, gram.kernel);
        let (precision, diagonal) =
            (width as f64 * f64::EPSILON, std::cell::LazyCell::new(|| gram.diagonal()));
        let pooling = match Pooling::new(&graph, noise, |row| precision * diagonal[row]) {
            Ok(pooling) => pooling,
            Err(row) => return Ok(Err(row)),
        };
        let (mut rows, mut variances) = (memory::zeros(n * width)?, memory::zeros(n)?);
        let tasks = rows.chunks_mut(TASK * width).zip(variances.chunks_mut(TASK)).enumerate();
        let outcomes =
            parallel::map(tasks, n as f64 * block_flops(width), |(task, (rows, variances))| {
                let batches = rows.chunks_mut(LANES * width).zip(variances.chunks_mut(LANES));
                for ((rows, variances), first) in batches.zip((task * TASK..).step_by(LANES)) {
                    let blocks = Blocks::new(&graph, kernel, &pooling.noise, first, 0);
                    // 1/‖u‖² bounds the block's least eigenvalue.
                    let squares = crate::numeric::lanes::dot(blocks.row(), blocks.row());
                    for (lane, row) in rows.chunks_exact_mut(width).enumerate() {
                        row.iter_mut()
                            .zip(blocks.row())
                            .for_each(|(entry, all)| *entry = all[lane]);
                        variances[lane] = blocks.variances[lane].max(0.0);
                        if !(row[width - 1] > 0.0
                            && squares[lane] * precision * blocks.prior_variances[lane] < 1.0)
                        {
                            return Err(graph.rows[first + lane]);
                        }
                    }
                }
                Ok(())
            });
        let (tree, theta) = (kernel.tree.clone(), kernel.theta.into());
        Ok(outcomes.into_iter().collect::<Result<(), usize>>().map(|()| Self {
            graph,
            tree,
            theta,
            pooling,
            rows,
            variances,
            precise: OnceLock::new(),
        }))
    }

    pub fn kernel(&self) -> Term<'_> {
        Term { tree: &self.tree, theta: &self.theta }
    }

    pub fn points(&self) -> Points<'_> {
        Points::of(&self.graph.points)
    }

    pub fn row(&self, site: usize) -> &[f64] {
        &self.rows[site * self.graph.width..][..self.graph.width]
    }

    /// A site's neighbours with their entries, and its own entry.
    pub fn parts(&self, site: usize) -> (&[u32], &[f64], f64) {
        let (set, row) = (self.graph.neighbours(site), self.row(site));
        (set, &row[..set.len()], row[row.len() - 1])
    }

    pub fn log_determinant_of_sites(&self) -> f64 {
        -2.0 * vector::log_product(&Vec::from_iter(
            (0..self.graph.len()).map(|site| self.parts(site).2),
        ))
    }

    /// `product = Wb`.
    pub fn multiply(&self, b: &[f64], product: &mut [f64]) {
        let tasks = blocks(0..product.len(), 8 * TASK).zip(product.chunks_mut(8 * TASK));
        parallel::map(tasks, ENTRY_FLOPS * self.rows.len() as f64, |(sites, product)| {
            sites.zip(product).for_each(|(site, entry)| {
                *entry = gathered(self.graph.set(site), self.row(site), b)
            });
        });
    }

    /// Wᵀb.
    pub fn transposed_product(&self, b: &[f64]) -> Vec<f64> {
        let mut product = vec![0.0; b.len()];
        b.iter().enumerate().for_each(|(site, &own)| {
            scatter(self.graph.set(site), self.row(site), own, &mut product)
        });
        product
    }

    /// W⁻¹b, for the sites at the start of `b`.
    pub fn solve(&self, b: &[f64]) -> Vec<f64> {
        let mut x = b[..self.graph.len()].to_vec();
        for site in 0..x.len() {
            let (set, weights, own) = self.parts(site);
            x[site] = (x[site] - gathered(set, weights, &x)) / own;
        }
        x
    }

    /// W⁻ᵀb.
    pub fn solve_transposed(&self, mut b: Vec<f64>) -> Vec<f64> {
        for site in (0..b.len()).rev() {
            let (set, weights, own) = self.parts(site);
            b[site] /= own;
            scatter(set, weights, -b[site], &mut b);
        }
        b
    }

    /// The whitened targets of a `solution` and then its corrections, each with what it is at the sites before whitening.
    pub fn unwhitened<'a>(&self, solution: &'a Solution) -> Vec<(&'a [f64], Vec<f64>)> {
        let vectors = [solution.whitened.as_slice(), solution.corrections.whitened.q.as_slice()];
        let vectors =
            Vec::from_iter(vectors.into_iter().flat_map(|all| all.chunks(solution.rows())));
        parallel::map(vectors, ENTRY_FLOPS * self.rows.len() as f64, |own| (own, self.solve(own)))
    }

    /// The posterior mean at each site, r − noise·α, in a form that keeps its digits under any noise.
    pub fn fitted_sites(&self, whitened: &[f64]) -> Vec<f64> {
        let (targets, mut means) = (self.solve(whitened), vec![0.0; self.graph.len()]);
        for site in (0..means.len()).rev() {
            let (set, weights, own) = self.parts(site);
            let predicted = -gathered(set, weights, &targets) / own;
            means[site] = predicted + self.variances[site] * own * whitened[site]
                - self.pooling.noise[site] * means[site];
            scatter(set, weights, whitened[site], &mut means);
        }
        means
    }

    /// The diagonal of WᵀW.
    pub fn precisions(&self) -> Vec<f64> {
        let mut sums = vec![0.0; self.graph.len()];
        for site in 0..sums.len() {
            self.graph
                .set(site)
                .iter()
                .zip(self.row(site))
                .for_each(|(&other, weight)| sums[other as usize] += weight * weight);
        }
        sums
    }

    /// What leaves the function at each site a small part of the variance that it has at the sites which depend on that one.
    pub fn most_precisions(&self) -> Vec<f64> {
        let mut least = self.variances.clone();
        for (site, variance) in self.variances.iter().enumerate() {
            self.graph
                .neighbours(site)
                .iter()
                .for_each(|&other| least[other as usize] = least[other as usize].min(*variance));
        }
        self.pooling
            .noise
            .iter()
            .zip(least)
            .map(|(noise, least)| (noise + (0.25 * least).min(0.05 * noise)).recip())
            .collect()
    }
}
