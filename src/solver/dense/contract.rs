//! Contracts a covariance's derivatives with symmetric weights, block by block.

use crate::Result;
use crate::kernels::{Contraction, FLOPS_PER_ENTRY, Products};
use crate::numeric::{BAND, Panels, Scratch, blocks, memory, parallel, vector};
use crate::solver::covariance::lower_blocks;
use crate::solver::{Covariance, Derivatives};
use std::ops::Range;

/// The number of tasks, each with its own partial sums and `vectors` partial products. Were this the
/// number of threads, the order of the additions, and so the last bits, would depend on it.
pub(crate) fn stripes(n: usize, vectors: usize) -> usize {
    // Together the products stay within an eighth of a matrix.
    let affordable = 1 << (n / (8 * vectors.max(1))).clamp(4, 32).ilog2();
    n.div_ceil(BAND).min(affordable)
}

/// The symmetric W = Σ a·bᵀ − root·rootᵀ, which is made a block at a time and never held whole.
pub(crate) struct Weights<'a> {
    /// Each a and b.
    pub outer: Vec<[&'a [f64]; 2]>,
    pub root: &'a Panels,
    /// The cost of root·rootᵀ.
    pub flops: f64,
    /// A vector by which to multiply each derivative too.
    pub multiplicand: Option<&'a [f64]>,
}

struct Contracted {
    /// Σ W∘∂K/∂θ for each slot.
    pub sums: Vec<f64>,
    /// (∂K/∂θ)·multiplicand for each slot, one after another, or nothing.
    pub products: Vec<f64>,
    /// The diagonal of W.
    pub diagonal: Vec<f64>,
}

impl Weights<'_> {
    /// The derivatives of an objective whose differential is ½ tr(W·dA), where K's diagonal is scaled by
    /// 1 + `jitter`.
    pub fn contract(
        &self,
        covariance: &dyn Covariance,
        jitter: f64,
        by_mean: f64,
    ) -> Result<Derivatives> {
        let Contracted { sums, products, diagonal } = contracted(covariance, self, jitter)?;
        let mut gradient: Vec<f64> = sums.iter().map(|sum| 0.5 * sum).collect();
        gradient.extend([0.5 * diagonal.iter().sum::<f64>(), by_mean]);
        let sizes = covariance.diagonal().into_iter().zip(&diagonal).enumerate().map(
            |(i, (variance, whole))| {
                let outer: f64 = self.outer.iter().map(|[a, b]| a[i] * b[i]).sum();
                0.5 * (outer.abs() + (outer - whole)) * variance
            },
        );
        let by_noise = diagonal.iter().map(|entry| 0.5 * entry).collect();
        Ok(Derivatives { gradient, sensitivity: sizes.sum(), by_noise, products })
    }
}

fn contracted(
    covariance: &dyn Covariance,
    weights: &Weights<'_>,
    jitter: f64,
) -> Result<Contracted> {
    let (n, slots) = (covariance.order(), covariance.slots());
    let vectors = if weights.multiplicand.is_some() { slots } else { 0 };
    let count = stripes(n, vectors);
    let zeros = || -> Result<Contracted> {
        let products = memory::zeros(vectors * n)?;
        Ok(Contracted { sums: vec![0.0; slots], products, diagonal: vec![0.0; n] })
    };
    let flops = weights.flops + (n as f64).powi(2) * FLOPS_PER_ENTRY;
    let partials = parallel::map(0..count, flops, |stripe| {
        let mut partial = zeros()?;
        for rows in blocks(0..n, BAND).rev().skip(stripe).step_by(count) {
            for columns in blocks(0..rows.end, BAND) {
                let stored = weights.root.negated_square(rows.clone(), columns.clone())?;
                for (rows, columns) in lower_blocks(rows.clone(), columns) {
                    partial.add_block(covariance, &stored, weights, jitter, rows, columns);
                }
            }
        }
        Ok(partial)
    });
    let mut total = zeros()?;
    for stripe in partials {
        let stripe: Contracted = stripe?;
        // Each entry below the diagonal stands for its mirror image too.
        vector::add_scaled(&mut total.sums, 2.0, &stripe.sums);
        vector::add_scaled(&mut total.products, 1.0, &stripe.products);
        vector::add_scaled(&mut total.diagonal, 1.0, &stripe.diagonal);
    }
    Ok(total)
}

impl Contracted {
    fn add_block(
        &mut self,
        covariance: &dyn Covariance,
        stored: &Panels,
        Weights { outer, multiplicand, .. }: &Weights<'_>,
        jitter: f64,
        rows: Range<usize>,
        columns: Range<usize>,
    ) {
        let mut weights = Scratch::new(rows.len() * columns.len());
        stored.read_block(rows.clone(), columns.clone(), &mut weights);
        for [a, b] in outer {
            vector::outer_map(&mut weights, &a[rows.clone()], &b[columns.clone()], |w, a, b| {
                w + a * b
            });
        }
        let products = multiplicand.map(|alpha| Products {
            alpha,
            rows: rows.clone(),
            columns: columns.clone(),
            vectors: &mut self.products,
        });
        let mut sink = Contraction::new(&weights, &mut self.sums, products);
        if rows.start > columns.start {
            return covariance.differentiate(rows, columns, &mut sink);
        }
        // The diagonal is its own mirror image, so counts for half; what is above it, for nothing.
        let mut share = Scratch::filled(weights.len(), 1.0);
        for (j, column) in share.chunks_exact_mut(rows.len()).enumerate() {
            column[..j].fill(0.0);
            column[j] = 0.5 * (1.0 + jitter);
            self.diagonal[columns.start + j] = weights[j * rows.len() + j];
        }
        covariance.differentiate(rows, columns, &mut sink.times(&mut share));
    }
}
