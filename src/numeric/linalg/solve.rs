//! Triangular solves with a Cholesky factor.

use super::cholesky::solve_columns;
use super::panels::Storage;
use super::tile::Place;
use super::{BAND, Band, Cholesky, EDGE, Panels, blocks, vector};
use crate::numeric::{Scratch, parallel};
use nalgebra::DMatrixView;
use std::ops::DerefMut;

impl Cholesky {
    /// `rows = rows·L⁻ᵀ`: each row b becomes L⁻¹b.
    pub fn solve_rows(&self, rows: &mut Panels<impl DerefMut<Target = [f64]>>) {
        let mut rows = rows.band();
        for columns in blocks(rows.all_columns(), BAND) {
            solve_columns(&mut rows, &self.lower.view(), columns, self.negligible);
        }
    }

    /// `rows = rows·L⁻¹`: each row b becomes L⁻ᵀb.
    fn solve_rows_upper(&self, rows: &mut Band<'_>) {
        let (isa, height) = (self.lower.isa(), self.lower.height());
        let mut transposed = Scratch::new(height * height);
        for i in self.lower.panel_rows().rev() {
            for row in rows.panel_rows() {
                let tile = rows.tile_mut(row, i);
                for (j, column) in self.lower.tile(i, i).chunks_exact(height).enumerate().rev() {
                    let (x, solved) = tile[j * height..].split_at_mut(height);
                    vector::subtract_columns(x, solved, height, &column[j + 1..]);
                    x.iter_mut().for_each(|x| *x /= column[j]);
                }
            }
            for j in (0..i).step_by(height) {
                for (k, column) in self.lower.tile(i, j).chunks_exact(height).enumerate() {
                    let places = transposed.chunks_exact_mut(height);
                    places.zip(column).for_each(|(place, entry)| place[k] = *entry);
                }
                for row in rows.panel_rows() {
                    let (tile, solved) =
                        rows.strip_mut(row, j..i + height).split_at_mut((i - j) * height);
                    isa.subtract_product(
                        &mut tile[..height * height],
                        solved,
                        &transposed,
                        Place::ALONE,
                    );
                }
            }
        }
    }

    /// `b = L⁻¹b` for each of some columns, which follow one another.
    pub fn solve_lower_columns(&self, columns: &mut [f64]) {
        self.solve_each(columns, Self::solve_lower, |factor, rows| factor.solve_rows(rows));
    }

    /// Likewise `b = L⁻ᵀb`.
    pub fn solve_upper_columns(&self, columns: &mut [f64]) {
        self.solve_each(columns, Self::solve_upper, Self::solve_rows_upper);
    }

    /// Likewise `b = (LLᵀ)⁻¹b`.
    pub fn solve_columns(&self, columns: &mut [f64]) {
        self.solve_lower_columns(columns);
        self.solve_upper_columns(columns);
    }

    /// Solves a panel's worth of columns in each task. A few are quicker one by one, which needs no memory.
    fn solve_each(
        &self,
        columns: &mut [f64],
        one: fn(&Self, &mut [f64]),
        many: fn(&Self, &mut Band<'_>),
    ) {
        let (n, flops) = (self.order.max(1), self.order as f64 * columns.len() as f64);
        if columns.len() == n {
            return one(self, columns);
        }
        parallel::map(columns.chunks_mut(EDGE * n), flops, |columns| {
            let count = columns.len() / n;
            let rows = (count >= 4)
                .then(|| Panels::zeros(self.lower.isa(), Storage::Full, 0..count, 0..n));
            let Some(Ok(mut rows)) = rows else {
                return columns.chunks_exact_mut(n).for_each(|column| one(self, column));
            };
            let mut block = DMatrixView::from_slice(columns, n, count).transpose();
            rows.write_block(0..count, 0..n, block.as_slice());
            many(self, &mut rows.band());
            rows.read_block(0..count, 0..n, block.as_mut_slice());
            columns.copy_from_slice(block.transpose().as_slice());
        });
    }

    /// `b = L⁻¹b`.
    pub fn solve_lower(&self, b: &mut [f64]) {
        self.solve_lower_from(0, b);
    }

    /// Finishes `b = L⁻¹b`, given that the entries before `first` are finished.
    pub fn solve_lower_from(&self, first: usize, b: &mut [f64]) {
        self.finish_lower(first, 0, b);
    }

    /// `b = L⁻¹b` on all threads, since one cannot read a large factor as fast as memory gives it.
    pub fn solve_lower_threaded(&self, b: &mut [f64]) {
        let height = self.lower.height();
        for rows in blocks(0..b.len(), 4 * BAND) {
            let (solved, open) = b[..rows.end].split_at_mut(rows.start);
            let panels = rows.clone().step_by(height).zip(open.chunks_mut(height));
            parallel::map(panels, 16.0 * (rows.len() * rows.start) as f64, |(row, open)| {
                vector::subtract_columns(
                    open,
                    self.lower.strip(row, 0..rows.start),
                    height,
                    solved,
                );
            });
            self.finish_lower(rows.start, rows.start, &mut b[..rows.end]);
        }
    }

    /// Solves for the entries from `first` on, which have had the first `taken` columns taken from them.
    fn finish_lower(&self, first: usize, taken: usize, b: &mut [f64]) {
        let height = self.lower.height();
        let mut x = Scratch::new(height);
        for rows in blocks(first - first % height..b.len(), height) {
            let (solved, b) = b[..rows.end].split_at_mut(rows.start);
            let x = &mut x[..b.len()];
            x.copy_from_slice(b);
            let left = self.lower.strip(rows.start, taken..rows.start);
            vector::subtract_columns(x, left, height, &solved[taken..]);
            let tile = self.lower.tile(rows.start, rows.start);
            for (j, column) in tile.chunks_exact(height).take(b.len()).enumerate() {
                if rows.start + j >= first {
                    b[j] = x[j] * column[j].recip();
                }
                for (x, entry) in x[j + 1..].iter_mut().zip(&column[j + 1..]) {
                    *x -= entry * b[j];
                }
            }
        }
    }

    /// `b = L⁻ᵀb`.
    pub fn solve_upper(&self, b: &mut [f64]) {
        let height = self.lower.height();
        let mut x = Scratch::new(height);
        for rows in blocks(0..b.len(), height).rev() {
            x.fill(0.0);
            let tile = self.lower.tile(rows.start, rows.start);
            for (j, column) in tile.chunks_exact(height).take(rows.len()).enumerate().rev() {
                let known: f64 = (j + 1..rows.len()).map(|i| column[i] * x[i]).sum();
                x[j] = (b[rows.start + j] - known) / column[j];
            }
            b[rows.clone()].copy_from_slice(&x[..rows.len()]);
            let left = self.lower.strip(rows.start, 0..rows.start);
            vector::subtract_column_dots(&mut b[..rows.start], left, &x);
        }
    }

    /// `b = (LLᵀ)⁻¹b`.
    pub fn solve(&self, b: &mut [f64]) {
        self.solve_lower(b);
        self.solve_upper(b);
    }
}
