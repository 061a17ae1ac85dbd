//! Where solvers get their matrices.

use crate::kernels::{Contraction, FLOPS_PER_ENTRY, Term};
use crate::numeric::{
    BAND, Cholesky, EDGE, Panels, Points, Scratch, blocks, parallel, tiles, vector,
};
use crate::{Error, Result};
use nalgebra::DVector;
use std::any::Any;
use std::ops::Range;

/// A symmetric matrix with parameters, which is read a cache-sized block at a time.
pub(crate) trait Covariance: Sync {
    fn order(&self) -> usize;

    fn slots(&self) -> usize;

    fn diagonal(&self) -> Vec<f64>;

    /// Sets the column-major `block` to these entries.
    fn fill(&self, rows: Range<usize>, columns: Range<usize>, block: &mut [f64]);

    /// Passes their derivative by each slot to `sink`.
    fn differentiate(&self, rows: Range<usize>, columns: Range<usize>, sink: &mut Contraction<'_>);

    /// The kernel and the points that it comes from, if it does.
    fn gram(&self) -> Option<&Gram<'_>> {
        None
    }

    /// What its solver has [cached](super::Plan::cached) in place of its entries.
    fn kept(&self) -> Option<&dyn Any> {
        None
    }

    /// K·`vector`.
    fn times(&self, vector: &[f64]) -> DVector<f64> {
        let n = self.order();
        let mut product = DVector::zeros(n);
        for (rows, columns) in tiles(n, n) {
            let mut block = Scratch::new(rows.len() * columns.len());
            self.fill(rows.clone(), columns.clone(), &mut block);
            vector::add_product(&mut product.as_mut_slice()[rows], &block, &vector[columns]);
        }
        product
    }

    /// The lower triangle, stored.
    fn lower(&self) -> Result<Panels> {
        lower_triangle(self.order(), &|rows, columns, block| self.fill(rows, columns, block))
    }
}

type Fill<'a> = dyn Fn(Range<usize>, Range<usize>, &mut [f64]) + Sync + 'a;

/// Stores the lower triangle of the matrix of order `n` whose blocks `fill` gives.
pub(crate) fn lower_triangle(n: usize, fill: &Fill<'_>) -> Result<Panels> {
    let mut lower = Panels::lower(n)?;
    let flops = 0.5 * (n as f64).powi(2) * FLOPS_PER_ENTRY;
    parallel::map(lower.bands(BAND).into_iter().rev(), flops, |mut band| {
        let rows = band.rows().start..band.rows().end.min(n);
        for (rows, columns) in lower_blocks(rows.clone(), 0..rows.end) {
            let mut block = Scratch::new(rows.len() * columns.len());
            fill(rows.clone(), columns.clone(), &mut block);
            band.write_block(rows, columns, &block);
        }
    });
    Ok(lower)
}

/// Cache-sized blocks that cover what a band of `rows` has of the lower triangle in `columns`.
pub(crate) fn lower_blocks(
    rows: Range<usize>,
    columns: Range<usize>,
) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    blocks(columns, EDGE).map(move |columns| (rows.start.max(columns.start)..rows.end, columns))
}

/// A kernel's matrix on a set of points.
#[derive(Clone, Copy)]
pub(crate) struct Gram<'a> {
    pub kernel: Term<'a>,
    pub points: Points<'a>,
}

impl Covariance for Gram<'_> {
    fn gram(&self) -> Option<&Gram<'_>> {
        Some(self)
    }

    fn order(&self) -> usize {
        self.points.len()
    }

    fn slots(&self) -> usize {
        self.kernel.theta.len()
    }

    fn diagonal(&self) -> Vec<f64> {
        let mut diagonal = vec![0.0; self.order()];
        for rows in blocks(0..self.order(), BAND * EDGE) {
            self.kernel.diagonal(self.points.rows(rows.clone()), &mut diagonal[rows]);
        }
        diagonal
    }

    fn fill(&self, rows: Range<usize>, columns: Range<usize>, block: &mut [f64]) {
        self.kernel.fill(self.points.rows(rows), self.points.rows(columns), block);
    }

    fn differentiate(&self, rows: Range<usize>, columns: Range<usize>, sink: &mut Contraction<'_>) {
        self.kernel.differentiate(self.points.rows(rows), self.points.rows(columns), sink);
    }
}

impl Gram<'_> {
    /// Adds the derivative by each slot of the diagonal's sum, with a `weight` for each row.
    pub fn add_diagonal_gradient(&self, weight: impl Fn(usize) -> f64, gradient: &mut [f64]) {
        const SIDE: usize = 8;
        for rows in blocks(0..self.order(), SIDE) {
            let block = &mut [0.0; SIDE * SIDE][..rows.len().pow(2)];
            block
                .iter_mut()
                .step_by(rows.len() + 1)
                .zip(rows.clone())
                .for_each(|(entry, row)| *entry = weight(row));
            self.differentiate(rows.clone(), rows, &mut Contraction::new(block, gradient, None));
        }
    }

    /// Factors the matrix of some inducing points, with its diagonal scaled by 1 + `jitter`.
    pub fn factor_inducing(&self, jitter: f64) -> Result<Result<Cholesky>> {
        let (m, mut lower) = (self.order(), self.lower()?);
        for i in 0..m {
            // A point of no variance has no features, whatever stands here.
            let entry = lower.get_mut(i, i);
            *entry = if *entry == 0.0 { 1.0 } else { *entry * (1.0 + jitter) };
        }
        Ok(Cholesky::new(lower, m)
            .map_err(|row| Error::NotPositiveDefinite { what: "the inducing points", row }))
    }
}
