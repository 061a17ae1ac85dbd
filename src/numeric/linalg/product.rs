//! The blocked matrix product.

use super::panels::{PanelView, Storage, overlap};
use super::{BAND, Band, Panels, blocks};
use crate::Result;
use nalgebra::DMatrix;
use std::ops::{Deref, DerefMut, Range};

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
