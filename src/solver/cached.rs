//! A covariance that is read many times, and so is kept.

use super::Covariance;
use crate::Result;
use crate::kernels::{Contraction, FLOPS_PER_ENTRY};
use crate::numeric::{BAND, EDGE, Scratch, blocks, memory, parallel, vector};
use nalgebra::{DMatrix, DVector};
use std::ops::Range;

/// A whole symmetric matrix, with no parameters.
pub(crate) struct CachedCovariance(DMatrix<f64>);

impl CachedCovariance {
    pub fn of(covariance: &dyn Covariance) -> Result<Self> {
        let n = covariance.order();
        let mut matrix = memory::zero_matrix(n, n)?;
        let strips = blocks(0..n, EDGE).zip(matrix.as_mut_slice().chunks_mut(EDGE * n.max(1)));
        parallel::map(strips, 0.5 * (n as f64).powi(2) * FLOPS_PER_ENTRY, |(columns, strip)| {
            for rows in blocks(columns.start..n, BAND) {
                let mut block = Scratch::new(rows.len() * columns.len());
                covariance.fill(rows.clone(), columns.clone(), &mut block);
                for (column, entries) in
                    strip.chunks_exact_mut(n).zip(block.chunks_exact(rows.len()))
                {
                    column[rows.clone()].copy_from_slice(entries);
                }
            }
        });
        Ok(Self::from_lower(matrix))
    }

    /// Takes a square matrix's lower triangle for the whole.
    pub fn from_lower(mut matrix: DMatrix<f64>) -> Self {
        let n = matrix.nrows();
        for columns in blocks(0..n, EDGE) {
            (columns.start..n).for_each(|i| {
                (columns.start..columns.end.min(i)).for_each(|j| matrix[(j, i)] = matrix[(i, j)])
            });
        }
        Self(matrix)
    }

    pub fn into_matrix(self) -> DMatrix<f64> {
        self.0
    }
}

impl Covariance for CachedCovariance {
    fn order(&self) -> usize {
        self.0.nrows()
    }

    fn times(&self, vector: &[f64]) -> DVector<f64> {
        let (n, mut product) = (self.order().max(1), DVector::zeros(self.order()));
        let strips =
            product.as_mut_slice().chunks_mut(BAND).zip(self.0.as_slice().chunks(BAND * n));
        // It waits on memory, so takes as long as many more operations.
        parallel::map(strips, 16.0 * self.0.len() as f64, |(sums, strip)| {
            vector::add_transposed_product(sums, strip, vector)
        });
        product
    }

    fn slots(&self) -> usize {
        0
    }

    fn diagonal(&self) -> Vec<f64> {
        self.0.diagonal().data.into()
    }

    fn fill(&self, rows: Range<usize>, columns: Range<usize>, block: &mut [f64]) {
        for (entries, column) in block.chunks_exact_mut(rows.len()).zip(columns) {
            entries.copy_from_slice(&self.0.as_slice()[column * self.order()..][rows.clone()]);
        }
    }

    fn differentiate(&self, _: Range<usize>, _: Range<usize>, _: &mut Contraction<'_>) {}
}
