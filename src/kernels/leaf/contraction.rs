//! Where kernels send their derivatives.
//!
//! No model needs ∂K/∂θ itself, only Σ W∘∂K/∂θ for weights W of its choosing, and (∂K/∂θ)·α for
//! its curvature. So each block of each derivative is reduced at once. Only solvers whose blocks are all small store them.

use crate::numeric::{Points, Scratch, differences, vector};
use std::ops::Range;

/// Reduces the derivatives of one block.
pub(crate) struct Contraction<'a> {
    /// The number of entries in the block.
    len: usize,
    weights: &'a [f64],
    /// If the derivatives are to be stored in place of their sums, the distance from each to the next.
    stride: Option<usize>,
    /// What multiplies the present term: by the product rule, the factors around it.
    factor: Option<&'a [f64]>,
    /// Σ W∘∂K/∂θ for each parameter of the present term.
    sums: &'a mut [f64],
    products: Option<Products<'a>>,
}

/// Accumulates (∂K/∂θ)·α for a symmetric K, from a block and its mirror image.
pub(crate) struct Products<'a> {
    pub alpha: &'a [f64],
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    /// A vector as long as α for each parameter.
    pub vectors: &'a mut [f64],
}

impl<'a> Contraction<'a> {
    pub fn new(weights: &'a [f64], sums: &'a mut [f64], products: Option<Products<'a>>) -> Self {
        Self { len: weights.len(), weights, stride: None, factor: None, sums, products }
    }

    /// One that sets the first `len` numbers of each `stride` of the `blocks` to a derivative.
    pub fn storing(len: usize, blocks: &'a mut [f64], stride: usize) -> Self {
        blocks.chunks_mut(stride).for_each(|block| block[..len].fill(0.0));
        Self { len, stride: Some(stride), ..Self::new(&[], blocks, None) }
    }

    /// The derivative at `index`, of the `count` that `differentiate` sends for a single pair.
    pub fn of_one_pair(
        count: usize,
        index: usize,
        differentiate: &dyn Fn(&mut Contraction<'_>),
    ) -> Option<f64> {
        let mut sums = Scratch::filled(count, 0.0);
        differentiate(&mut Contraction::new(&[1.0], &mut sums, None));
        sums.get(index).copied()
    }

    /// The number of entries in the block.
    pub fn len(&self) -> usize {
        self.len
    }

    /// The contraction for a term whose parameters start at `first`.
    pub fn starting_at(&mut self, first: usize) -> Contraction<'_> {
        let products = self.products.as_mut().map(|products| Products {
            alpha: products.alpha,
            rows: products.rows.clone(),
            columns: products.columns.clone(),
            vectors: &mut products.vectors[first * products.alpha.len()..],
        });
        Contraction { sums: &mut self.sums[first * self.stride.unwrap_or(1)..], products, ..*self }
    }

    /// The contraction for a term that is multiplied by `factor`, which is overwritten.
    pub fn times<'b>(&'b mut self, factor: &'b mut [f64]) -> Contraction<'b> {
        self.apply_factor(factor);
        Contraction { factor: Some(factor), ..self.starting_at(0) }
    }

    /// Takes the derivative by the parameter at `index`, and may overwrite it.
    pub fn add(&mut self, index: usize, derivative: &mut [f64]) {
        self.apply_factor(derivative);
        self.reduce(index, derivative);
    }

    /// Takes `scale·a∘b` as the derivative by the parameter at `index`, and overwrites `a`.
    pub fn add_product(&mut self, index: usize, scale: f64, a: &mut [f64], b: &[f64]) {
        vector::zip_map(a, b, move |a, b| scale * (a * b));
        self.add(index, a);
    }

    /// Takes `slope·v·(Δ_d/l_d)²/l_d` as the derivative by each length scale l_d, of which the first
    /// has the index `first`. Overwrites `slope`.
    pub fn add_by_length_scales(
        &mut self,
        first: usize,
        slope: &mut [f64],
        variance: f64,
        lengths: &[f64],
        [a, b]: [Points<'_>; 2],
    ) {
        self.apply_factor(slope);
        let columns = lengths
            .iter()
            .enumerate()
            .map(|(d, length)| (first + d, length.recip(), a.column(d), b.column(d)));
        // With many columns this is most of the work, so the derivative is formed only if it is to be stored.
        if let Some(Products { alpha, rows, columns: others, vectors }) = &mut self.products {
            let (multiplicands, mut mirrored) =
                ([&alpha[rows.clone()], &alpha[others.clone()]], Scratch::new(others.len()));
            for (index, inverse, a, b) in columns {
                let product = &mut vectors[index * alpha.len()..];
                mirrored.fill(0.0);
                self.sums[index] += differences::weighted_squares_and_products(
                    [slope, self.weights],
                    [a, b],
                    [inverse, variance * inverse],
                    multiplicands,
                    [&mut product[rows.clone()], &mut mirrored],
                );
                product[others.clone()]
                    .iter_mut()
                    .zip(&*mirrored)
                    .for_each(|(sum, own)| *sum += own);
            }
            return;
        }
        if self.stride.is_none() {
            vector::multiply(slope, self.weights);
            for (index, inverse, a, b) in columns {
                self.sums[index] +=
                    variance * inverse * differences::weighted_squares(slope, a, b, inverse);
            }
            return;
        }
        let mut derivative = Scratch::new(slope.len());
        for (index, inverse, a, b) in columns {
            vector::outer_scale(&mut derivative, slope, a, b, move |a, b| {
                variance * inverse * ((a - b) * inverse).powi(2)
            });
            self.reduce(index, &derivative);
        }
    }

    fn apply_factor(&self, block: &mut [f64]) {
        if let Some(factor) = self.factor {
            vector::multiply(block, factor);
        }
    }

    fn reduce(&mut self, index: usize, derivative: &[f64]) {
        if let Some(stride) = self.stride {
            return vector::add_scaled(
                &mut self.sums[index * stride..][..self.len],
                1.0,
                derivative,
            );
        }
        self.sums[index] += vector::dot(self.weights, derivative);
        if let Some(Products { alpha, rows, columns, vectors }) = &mut self.products {
            let product = &mut vectors[index * alpha.len()..];
            vector::add_product(&mut product[rows.clone()], derivative, &alpha[columns.clone()]);
            vector::add_transposed_product(
                &mut product[columns.clone()],
                derivative,
                &alpha[rows.clone()],
            );
        }
    }
}
