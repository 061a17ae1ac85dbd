//! Adds and removes a factor's rows in O(n²) each.

use super::panels::Storage;
use super::{BAND, Cholesky, Panels, blocks, vector};
use crate::Result;
use crate::numeric::Scratch;
use std::ops::Range;

/// Sets these rows of one column of a matrix.
type Column<'a> = dyn Fn(Range<usize>, usize, &mut [f64]) + 'a;

impl Cholesky {
    /// The factor of a matrix with no rows.
    pub fn empty() -> Result<Self> {
        Ok(Self { lower: Panels::lower(0)?, order: 0, negligible: 0.0 })
    }

    pub fn order(&self) -> usize {
        self.order
    }

    /// Adds a last row to L, whose diagonal entry is √`pivot`.
    pub fn push(&mut self, row: &[f64], pivot: f64) -> Result<()> {
        let n = self.order;
        self.lower.grow(n + 1)?;
        if !(1e-100..1e100).contains(&pivot) {
            self.negligible = 0.0;
        }
        for (j, &entry) in row.iter().enumerate() {
            *self.lower.get_mut(n, j) = if entry.abs() < self.negligible { 0.0 } else { entry };
        }
        *self.lower.get_mut(n, n) = pivot.sqrt();
        self.order += 1;
        self.pad();
        Ok(())
    }

    /// Drops the rows from `order` on.
    pub fn truncate(&mut self, order: usize) {
        let held = self.order.min(order.next_multiple_of(self.lower.height()));
        for i in order..held {
            (0..i).for_each(|j| *self.lower.get_mut(i, j) = 0.0);
        }
        self.lower.truncate(order);
        self.order = order;
        self.pad();
    }

    /// Grows A to this `order`. `column` gives some rows of one column, down to the diagonal at most.
    ///
    /// Returns false, with some rows added, at a pivot that [`new`](Self::new) would refuse.
    pub fn extend(&mut self, order: usize, column: &Column<'_>) -> Result<bool> {
        for new in blocks(self.order..order, BAND) {
            let mut row = Scratch::new(new.end);
            // A few rows are quicker one by one than padded to a panel.
            let solved = if new.len() < 4 { 0 } else { new.start };
            let mut band = Panels::zeros(self.lower.isa(), Storage::Full, 0..new.len(), 0..solved)?;
            for (i, j) in new.clone().enumerate().filter(|_| solved > 0) {
                column(0..solved, j, &mut row[..solved]);
                (0..solved).for_each(|k| *band.get_mut(i, k) = row[k]);
            }
            self.solve_rows(&mut band);
            for (i, j) in new.enumerate() {
                (0..solved).for_each(|k| row[k] = band.get(i, k));
                column(solved..j + 1, j, &mut row[solved..=j]);
                let (diagonal, row) = (row[j], &mut row[..j]);
                match solved {
                    0 => self.solve_lower_threaded(row),
                    _ => self.solve_lower_from(solved, row),
                }
                let pivot = diagonal - vector::dot(row, row);
                if !(pivot.is_finite() && pivot > order as f64 * f64::EPSILON * diagonal.abs()) {
                    return Ok(false);
                }
                self.push(row, pivot)?;
            }
        }
        Ok(true)
    }

    /// The factor of A without one row and column.
    ///
    /// The rows below lose a column v of L. Givens rotations fold it back in, since their part of A
    /// is still LLᵀ + vvᵀ. Each panel applies all the earlier rotations, then finds its own.
    pub fn without(&self, gone: usize) -> Result<Self> {
        let (order, height) = (self.order - 1, self.lower.height());
        let mut lower = Panels::zeros(self.lower.isa(), Storage::Lower, 0..order, 0..order)?;
        let mut rotations: Vec<(f64, f64)> = Vec::with_capacity(order - gone);
        let mut lost = Scratch::new(height);
        for rows in blocks(0..order, height) {
            let panel = lower.strip_mut(rows.start, 0..rows.end);
            self.copy_without(gone, rows.clone(), panel);
            if rows.end <= gone {
                continue;
            }
            lost.fill(0.0);
            for i in rows.start.max(gone)..rows.end {
                lost[i - rows.start] = self.lower.get(i + 1, gone);
            }
            let (earlier, own) = panel[gone * height..].split_at_mut(rotations.len() * height);
            vector::rotate_columns(earlier, &mut lost, &rotations, self.negligible);
            for (column, i) in own.chunks_exact_mut(height).zip(gone + rotations.len()..) {
                let i = i - rows.start;
                let length = column[i].hypot(lost[i]);
                let rotation = (column[i] / length, lost[i] / length);
                vector::rotate_columns(column, &mut lost, &[rotation], self.negligible);
                (column[i], lost[i]) = (length, 0.0);
                rotations.push(rotation);
            }
        }
        let mut factor = Self { lower, order, negligible: self.negligible };
        factor.pad();
        Ok(factor)
    }

    /// Sets `panel` to these rows of L as they are numbered once row and column `gone` are out.
    fn copy_without(&self, gone: usize, rows: Range<usize>, panel: &mut [f64]) {
        let height = self.lower.height();
        let unmoved = gone.saturating_sub(rows.start).min(height);
        let columns = |row: usize| {
            let is_held = row < self.lower.rows().end;
            let strip = if is_held { self.lower.strip(row, 0..row + height) } else { &[] };
            let (left, right) = strip.split_at((gone * height).min(strip.len()));
            left.chunks_exact(height).chain(right.chunks_exact(height).skip(1))
        };
        for (target, source) in panel.chunks_exact_mut(height).zip(columns(rows.start)) {
            target[..unmoved].copy_from_slice(&source[..unmoved]);
            if unmoved < rows.len() {
                let end = rows.len().min(height - 1);
                target[unmoved..end].copy_from_slice(&source[unmoved + 1..=end]);
            }
        }
        if unmoved < height && rows.len() == height {
            for (target, below) in panel.chunks_exact_mut(height).zip(columns(rows.end)) {
                target[height - 1] = below[0];
            }
        }
    }

    /// The rows that fill up the last panel are those of the identity.
    fn pad(&mut self) {
        (self.order..self.lower.rows().end).for_each(|i| *self.lower.get_mut(i, i) = 1.0);
    }
}
