//! A covariance as inducing points u see it: Q + diag(K − Q), where Q = FᵀF for F = L⁻¹·Kuf and Kuu = LLᵀ.
//!
//! This is FITC (Snelson & Ghahramani 2006). What the points leave out of a row is that row's own, so it
//! does not hold a precise count against them.

use crate::Result;
use crate::kernels::{Contraction, FLOPS_PER_ENTRY};
use crate::numeric::{Cholesky, Points, Scratch, blocks, memory, parallel, tiles, vector};
use crate::solver::{Covariance, Gram};
use nalgebra::{DMatrix, DMatrixView, DVector};
use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

/// A share of each inducing point's variance. The points stay as they are while a search lengthens the kernel's
/// scales, so Kuu is often singular, and the gradient goes through its inverse.
pub(super) const JITTER: f64 = 1e-8;
/// The rows whose features are worked on at once, and the tasks that hold sums over them.
const CHUNK: usize = 480;
pub(super) const STRIPES: usize = 8;

pub(super) struct Features {
    pub points: Arc<DMatrix<f64>>,
    pub factor: Cholesky,
    /// F, with a column for each row.
    pub matrix: DMatrix<f64>,
    /// The diagonal of K − Q.
    pub left_out: Vec<f64>,
}

impl Features {
    /// `None` if Kuu is not positive definite.
    pub fn new(gram: Gram<'_>, points: &Arc<DMatrix<f64>>) -> Result<Option<Arc<Self>>> {
        let (inducing, m, n) = (Points::of(points), points.nrows(), gram.order());
        let Ok(factor) = Gram { points: inducing, ..gram }.factor_inducing(JITTER)? else {
            return Ok(None);
        };
        let (mut matrix, mut left_out) = (memory::zero_matrix(m, n)?, gram.diagonal());
        let chunks = blocks(0..n, CHUNK)
            .zip(matrix.as_mut_slice().chunks_mut(m * CHUNK).zip(left_out.chunks_mut(CHUNK)));
        parallel::map(
            chunks,
            (n * m) as f64 * (m as f64 + FLOPS_PER_ENTRY),
            |(rows, (features, left_out))| {
                for (own, others) in tiles(m, rows.len()) {
                    let mut block = Scratch::new(own.len() * others.len());
                    gram.kernel.fill(
                        inducing.rows(own.clone()),
                        gram.points.rows(rows.clone()).rows(others.clone()),
                        &mut block,
                    );
                    for (row, entries) in others.zip(block.chunks_exact(own.len())) {
                        features[row * m..][own.clone()].copy_from_slice(entries);
                    }
                }
                factor.solve_lower_columns(features);
                for (variance, own) in left_out.iter_mut().zip(features.chunks_exact(m)) {
                    *variance = (*variance - vector::dot(own, own)).max(0.0);
                }
            },
        );
        Ok(Some(Self { points: points.clone(), factor, matrix, left_out }.into()))
    }

    /// F·`b`.
    pub fn times(&self, b: &[f64]) -> DVector<f64> {
        let mut product = DVector::zeros(self.matrix.nrows());
        vector::add_product(product.as_mut_slice(), self.matrix.as_slice(), b);
        product
    }

    /// Fᵀ·`u`.
    pub fn transpose_times(&self, u: &DVector<f64>) -> DVector<f64> {
        let mut product = DVector::zeros(self.matrix.ncols());
        vector::add_transposed_product(
            product.as_mut_slice(),
            self.matrix.as_slice(),
            u.as_slice(),
        );
        product
    }

    /// Runs `work` on each chunk of the rows and their features, with a state for each of a few tasks, which it returns.
    pub fn fold<S: Send>(
        &self,
        start: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, Range<usize>, DMatrixView<'_, f64>) + Sync,
    ) -> Vec<S> {
        let (m, n) = self.matrix.shape();
        let stripes = blocks(0..n, n.div_ceil(STRIPES).next_multiple_of(CHUNK / 4));
        parallel::map(stripes, 4.0 * n as f64 * (m * m) as f64, |stripe| {
            let mut state = start();
            blocks(stripe, CHUNK)
                .for_each(|rows| work(&mut state, rows.clone(), self.matrix.columns_range(rows)));
            state
        })
    }
}

/// A kernel's matrix, with its features kept for many factorizations.
pub(super) struct WithFeatures<'a> {
    pub gram: Gram<'a>,
    pub features: Option<Arc<Features>>,
}

impl Covariance for WithFeatures<'_> {
    fn order(&self) -> usize {
        self.gram.order()
    }

    fn slots(&self) -> usize {
        self.gram.slots()
    }

    fn diagonal(&self) -> Vec<f64> {
        self.gram.diagonal()
    }

    fn fill(&self, rows: Range<usize>, columns: Range<usize>, block: &mut [f64]) {
        self.gram.fill(rows, columns, block);
    }

    fn differentiate(&self, rows: Range<usize>, columns: Range<usize>, sink: &mut Contraction<'_>) {
        self.gram.differentiate(rows, columns, sink);
    }

    fn kept(&self) -> Option<&dyn Any> {
        Some(&self.features)
    }
}
