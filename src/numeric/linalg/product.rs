//! The blocked matrix product.

use super::panels::{PanelView, Storage, overlap};
use super::{BAND, Band, Panels, blocks};
use crate::Result;
use crate::numeric::{Scratch, memory, parallel, vector};
use nalgebra::DMatrix;
use std::ops::{Deref, DerefMut, Range};

/// A·Bᵀ, for column-major matrices with `depth` columns each.
pub fn product_with_transpose(a: &[f64], b: &[f64], depth: usize) -> Result<Vec<f64>> {
    let (height, width) = (a.len() / depth, b.len() / depth);
    let mut product = memory::zeros(height * width)?;
    let strip = |rows: Range<usize>| {
        let mut strip = Scratch::new(rows.len() * depth);
        for (own, column) in strip.chunks_exact_mut(rows.len()).zip(b.chunks_exact(width)) {
            own.copy_from_slice(&column[rows.clone()]);
        }
        strip
    };
    if width < 4 {
        product
            .chunks_mut(height)
            .enumerate()
            .for_each(|(j, own)| vector::add_product(own, a, &strip(j..j + 1)));
        return Ok(product);
    }
    let mut negated = Panels::full(0..height, 0..depth)?;
    negated.write_block(0..height, 0..depth, a);
    negated.negate();
    let strips = blocks(0..width, BAND).zip(product.chunks_mut(BAND * height));
    let outcomes = parallel::map(strips, 2.0 * a.len() as f64 * width as f64, |(rows, out)| {
        let (own, mut right) = (0..rows.len(), Panels::full(0..rows.len(), 0..depth)?);
        right.write_block(own.clone(), 0..depth, &strip(rows));
        let mut block = Panels::full(0..height, own.clone())?;
        block.subtract_product(&negated, &right);
        block.read_block(0..height, own, out);
        Ok(())
    });
    outcomes.into_iter().collect::<Result<()>>().map(|()| product)
}

impl Panels {
    /// A copy of a matrix.
    pub fn of(matrix: &DMatrix<f64>) -> Result<Self> {
        let (rows, columns) = matrix.shape();
        let mut panels = Self::full(0..rows, 0..columns)?;
        panels.write_block(0..rows, 0..columns, matrix.as_slice());
        Ok(panels)
    }

    /// `self += root·rootᵀ`.
    pub fn add_square(&mut self, root: &DMatrix<f64>) -> Result<()> {
        if !root.is_empty() {
            let (mut negated, root) = (Self::of(root)?, Self::of(root)?);
            negated.negate();
            self.subtract_product(&negated, &root);
        }
        Ok(())
    }

    /// A block of −self·selfᵀ that lies below the diagonal, or the lower triangle of one on it.
    pub fn negated_square(&self, rows: Range<usize>, columns: Range<usize>) -> Result<Self> {
        let shape = if rows == columns { Storage::Lower } else { Storage::Full };
        let mut block = Self::zeros(self.isa(), shape, rows.clone(), columns.clone())?;
        block.subtract_product(&self.view_of(rows), &self.view_of(columns));
        Ok(block)
    }
}

impl<D: DerefMut<Target = [f64]>> Panels<D> {
    /// `self -= a·bᵀ` on the entries that `self` stores. Row i of `self` goes with row i of `a`,
    /// and column j with row j of `b`. Tiles that `a` or `b` does not store count as zero.
    pub fn subtract_product<A, B>(&mut self, a: &Panels<A>, b: &Panels<B>)
    where
        A: Deref<Target = [f64]>,
        B: Deref<Target = [f64]>,
    {
        subtract_product(self.band(), a.view(), b.view());
    }
}

fn subtract_product(mut c: Band<'_>, a: PanelView<'_>, b: PanelView<'_>) {
    let isa = c.isa();
    for columns in blocks(c.all_columns(), BAND) {
        for depth in blocks(overlap(&a.all_columns(), &b.all_columns()), BAND) {
            for j in columns.clone().step_by(c.height()) {
                let depth = overlap(&depth, &b.columns(j));
                for i in c.panel_rows() {
                    let depth = overlap(&depth, &a.columns(i));
                    if !depth.is_empty() && c.columns(i).contains(&j) {
                        let (a, b) = (a.strip(i, depth.clone()), b.strip(j, depth));
                        let place = c.place(i, j, &columns);
                        isa.subtract_product(c.tile_mut(i, j), a, b, place);
                    }
                }
            }
        }
    }
}
