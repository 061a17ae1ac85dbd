//! Panel-major storage: a matrix as a stack of short, wide, column-major panels.
//!
//! Rows and columns are padded to a multiple of the panel's height. A triangular matrix stores
//! only the tiles that touch its triangle, so it takes half the memory of a square one.

use super::tile::{Isa, Place};
use crate::Result;
use crate::numeric::memory::Aligned;
use std::ops::{Deref, DerefMut, Range};

/// A multiple of every panel height, so blocks that start on a multiple of it start on an edge.
pub const EDGE: usize = 24;

/// The rows in one task, and the columns in one step of a product: two strips this long fit in the
/// first-level cache.
pub const BAND: usize = 4 * EDGE;

/// Cuts `range` into consecutive pieces of `size`; the last may be shorter.
pub fn blocks(
    range: Range<usize>,
    size: usize,
) -> impl DoubleEndedIterator<Item = Range<usize>> + Clone {
    let end = range.end;
    range.step_by(size).map(move |start| start..end.min(start + size))
}

/// The cache-sized blocks of a matrix of this size.
pub fn tiles(rows: usize, columns: usize) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    blocks(0..rows, BAND)
        .flat_map(move |rows| blocks(0..columns, EDGE).map(move |columns| (rows.clone(), columns)))
}

pub(super) fn overlap(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    let start = a.start.max(b.start);
    start..a.end.min(b.end).max(start)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Storage {
    Full,
    Lower,
    Upper,
}

/// Which tiles are stored, and where.
#[derive(Clone, Copy, Debug)]
struct Layout {
    isa: Isa,
    height: usize,
    shape: Storage,
    first_column: usize,
    end_column: usize,
}

impl Layout {
    /// The columns stored in the panel that starts at `row`.
    fn columns(&self, row: usize) -> Range<usize> {
        match self.shape {
            Storage::Full => self.first_column..self.end_column,
            Storage::Lower => self.first_column..row + self.height,
            Storage::Upper => row..self.end_column,
        }
    }

    /// The numbers stored in the panels that cover `rows`, whose widths change linearly.
    fn len(&self, rows: Range<usize>) -> usize {
        if rows.is_empty() {
            return 0;
        }
        let widths = self.columns(rows.start).len() + self.columns(rows.end - self.height).len();
        (rows.len() / 2).saturating_mul(widths)
    }
}

/// A matrix in panel-major storage, or some of its panels. Indices are those of the whole matrix.
#[derive(Clone, Debug)]
pub struct Panels<D = Aligned> {
    layout: Layout,
    rows: Range<usize>,
    data: D,
}

/// Consecutive panels of a matrix, borrowed for writing.
pub type Band<'a> = Panels<&'a mut [f64]>;

/// Consecutive panels of a matrix, borrowed for reading.
pub(super) type PanelView<'a> = Panels<&'a [f64]>;

impl Panels {
    /// Zeros, with these rows and columns. Both must start on a multiple of [`EDGE`].
    pub fn full(rows: Range<usize>, columns: Range<usize>) -> Result<Self> {
        Self::zeros(Isa::detect(), Storage::Full, rows, columns)
    }

    /// The numbers that a [`lower`](Self::lower) triangle stores.
    pub fn triangle_size(n: usize) -> f64 {
        0.5 * n as f64 * (n + BAND) as f64
    }

    /// Zeros, for the lower triangle of a matrix of order `n`.
    pub fn lower(n: usize) -> Result<Self> {
        Self::zeros(Isa::detect(), Storage::Lower, 0..n, 0..n)
    }

    pub(super) fn zeros(
        isa: Isa,
        shape: Storage,
        rows: Range<usize>,
        columns: Range<usize>,
    ) -> Result<Self> {
        let height = isa.panel_height();
        let (first_column, end_column) = (columns.start, columns.end.next_multiple_of(height));
        let layout = Layout { isa, height, shape, first_column, end_column };
        let rows = rows.start..rows.end.next_multiple_of(height);
        let data = Aligned::zeros(layout.len(rows.clone()))?;
        Ok(Self { layout, rows, data })
    }

    /// Adds rows of zeros to a lower triangle, up to this order.
    pub(super) fn grow(&mut self, order: usize) -> Result<()> {
        let end = order.next_multiple_of(self.height());
        self.data.grow(self.layout.len(0..end))?;
        (self.rows.end, self.layout.end_column) = (end, end);
        Ok(())
    }

    /// Drops the panels of a lower triangle that lie beyond this order.
    pub(super) fn truncate(&mut self, order: usize) {
        let end = order.next_multiple_of(self.height());
        self.data.truncate(self.layout.len(0..end));
        (self.rows.end, self.layout.end_column) = (end, end);
    }
}

impl<D: Deref<Target = [f64]>> Panels<D> {
    /// The rows held, padding included.
    pub fn rows(&self) -> Range<usize> {
        self.rows.clone()
    }

    pub(super) fn isa(&self) -> Isa {
        self.layout.isa
    }

    pub(super) fn height(&self) -> usize {
        self.layout.height
    }

    /// The first row of each panel.
    pub(super) fn panel_rows(&self) -> impl DoubleEndedIterator<Item = usize> + use<D> {
        self.rows().step_by(self.height())
    }

    /// The columns stored in the panel that starts at `row`.
    pub(super) fn columns(&self, row: usize) -> Range<usize> {
        self.layout.columns(row)
    }

    /// Where a tile lies among those of these `columns`.
    pub(super) fn place(&self, row: usize, column: usize, columns: &Range<usize>) -> Place {
        let among = |at: usize, all: &Range<usize>| {
            ((at - all.start) / self.height(), all.len().div_ceil(self.height()))
        };
        Place { row: among(row, &self.rows), column: among(column, columns) }
    }

    /// The columns stored in any panel.
    pub(super) fn all_columns(&self) -> Range<usize> {
        let last = self.rows.end.saturating_sub(self.height());
        self.columns(self.rows.start).start..self.columns(last).end
    }

    pub(super) fn view(&self) -> PanelView<'_> {
        Panels { layout: self.layout, rows: self.rows(), data: &self.data }
    }

    /// The panels that cover `rows`, which start on a panel's edge.
    pub(super) fn view_of(&self, rows: Range<usize>) -> PanelView<'_> {
        let rows = rows.start..rows.end.next_multiple_of(self.height());
        let start = self.layout.len(self.rows.start..rows.start);
        let data = &self.data[start..][..self.layout.len(rows.clone())];
        Panels { layout: self.layout, rows, data }
    }

    fn locate(&self, row: usize, columns: &Range<usize>) -> Range<usize> {
        let stored = self.columns(row);
        debug_assert!(stored.start <= columns.start && columns.end <= stored.end);
        let start =
            self.layout.len(self.rows.start..row) + (columns.start - stored.start) * self.height();
        start..start + columns.len() * self.height()
    }

    /// These columns of the panel that starts at `row`.
    pub(super) fn strip(&self, row: usize, columns: Range<usize>) -> &[f64] {
        &self.data[self.locate(row, &columns)]
    }

    pub(super) fn tile(&self, row: usize, column: usize) -> &[f64] {
        self.strip(row, column..column + self.height())
    }

    pub fn is_finite(&self) -> bool {
        self.data.iter().all(|entry| entry.is_finite())
    }

    /// One stored entry.
    pub fn get(&self, row: usize, column: usize) -> f64 {
        let within = row % self.height();
        self.strip(row - within, column..column + 1)[within]
    }

    /// Copies the stored entries of a block into the column-major `block`, and zeros the rest.
    /// `rows` start on a panel's edge.
    pub fn read_block(&self, rows: Range<usize>, columns: Range<usize>, block: &mut [f64]) {
        block.fill(0.0);
        for piece in self.pieces(rows, columns) {
            let targets = block[piece.in_block..].chunks_mut(piece.stride);
            for (target, source) in targets.zip(self.data[piece.stored].chunks_exact(self.height()))
            {
                copy(&mut target[..piece.rows], &source[..piece.rows]);
            }
        }
    }

    /// Where each panel meets a block.
    fn pieces(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
    ) -> impl Iterator<Item = Piece> + use<D> {
        let shape = Panels { layout: self.layout, rows: self.rows(), data: &[][..] };
        blocks(rows.clone(), self.height()).filter_map(move |panel| {
            let shared = overlap(&shape.columns(panel.start), &columns);
            (!shared.is_empty()).then(|| Piece {
                stored: shape.locate(panel.start, &shared),
                in_block: (shared.start - columns.start) * rows.len() + panel.start - rows.start,
                stride: rows.len(),
                rows: panel.len(),
            })
        })
    }

    /// The sum of squares of each row, for the first `sums.len()` rows held.
    pub fn row_squares(&self, sums: &mut [f64]) {
        for (row, sums) in self.panel_rows().zip(sums.chunks_mut(self.height())) {
            let strip = self.strip(row, self.columns(row));
            super::vector::row_squares(strip, self.height(), sums);
        }
    }
}

impl<D: DerefMut<Target = [f64]>> Panels<D> {
    /// All the panels, as one band.
    pub fn band(&mut self) -> Band<'_> {
        Panels { layout: self.layout, rows: self.rows.clone(), data: &mut self.data }
    }

    /// Disjoint bands of this many rows, a multiple of [`EDGE`], top first.
    pub fn bands(&mut self, rows: usize) -> Vec<Band<'_>> {
        self.band().into_bands(rows)
    }

    pub fn negate(&mut self) {
        self.data.iter_mut().for_each(|entry| *entry = -*entry);
    }

    pub fn scale(&mut self, factor: f64) {
        self.data.iter_mut().for_each(|entry| *entry *= factor);
    }

    /// Adds a multiple of a matrix of the same shape.
    pub fn add_scaled(&mut self, factor: f64, other: &Self) {
        self.data.iter_mut().zip(&*other.data).for_each(|(sum, entry)| *sum += factor * entry);
    }

    /// Multiplies the first columns of a full matrix by `scales`.
    pub fn scale_columns(&mut self, scales: &[f64]) {
        let height = self.height();
        for row in self.panel_rows() {
            let columns = self.strip_mut(row, 0..scales.len()).chunks_exact_mut(height);
            for (column, scale) in columns.zip(scales) {
                column.iter_mut().for_each(|entry| *entry *= scale);
            }
        }
    }

    /// Writes zeros. A fresh page that is read before it is written faults twice.
    pub(super) fn clear(&mut self) {
        self.data.fill(0.0);
    }

    pub(super) fn strip_mut(&mut self, row: usize, columns: Range<usize>) -> &mut [f64] {
        let place = self.locate(row, &columns);
        &mut self.data[place]
    }

    pub(super) fn tile_mut(&mut self, row: usize, column: usize) -> &mut [f64] {
        self.strip_mut(row, column..column + self.height())
    }

    /// A strip for reading, and a tile to its right in the same panel for writing.
    pub(super) fn strip_and_tile(
        &mut self,
        row: usize,
        columns: Range<usize>,
        column: usize,
    ) -> (&[f64], &mut [f64]) {
        let height = self.height();
        let both = self.strip_mut(row, columns.start..column + height);
        let (left, tile) = both.split_at_mut((column - columns.start) * height);
        (&left[..columns.len() * height], tile)
    }

    /// One stored entry.
    pub fn get_mut(&mut self, row: usize, column: usize) -> &mut f64 {
        let within = row % self.height();
        &mut self.strip_mut(row - within, column..column + 1)[within]
    }

    /// Copies the column-major `block` to wherever its entries are stored. `rows` start on a
    /// panel's edge.
    pub fn write_block(&mut self, rows: Range<usize>, columns: Range<usize>, block: &[f64]) {
        let height = self.height();
        for piece in self.pieces(rows, columns) {
            let sources = block[piece.in_block..].chunks(piece.stride);
            for (target, source) in self.data[piece.stored].chunks_exact_mut(height).zip(sources) {
                copy(&mut target[..piece.rows], &source[..piece.rows]);
            }
        }
    }
}

impl<'a> Band<'a> {
    /// The panels above `row`, and the rest.
    pub(super) fn split_at(self, row: usize) -> (Band<'a>, Band<'a>) {
        let (layout, row) = (self.layout, row.min(self.rows.end));
        let (above, below) = self.data.split_at_mut(layout.len(self.rows.start..row));
        (
            Panels { layout, rows: self.rows.start..row, data: above },
            Panels { layout, rows: row..self.rows.end, data: below },
        )
    }

    pub(super) fn into_bands(mut self, rows: usize) -> Vec<Band<'a>> {
        let mut bands = Vec::new();
        for rows in blocks(self.rows(), rows) {
            let band;
            (band, self) = self.split_at(rows.end);
            bands.push(band);
        }
        bands
    }
}

/// The part of a column-major block that lies in one panel.
struct Piece {
    stored: Range<usize>,
    in_block: usize,
    stride: usize,
    rows: usize,
}

/// Copies a panel's column. A length known to the compiler saves a call to `memcpy`.
#[inline(always)]
fn copy(target: &mut [f64], source: &[f64]) {
    match (<&mut [f64; 12]>::try_from(&mut *target), <&[f64; 12]>::try_from(source)) {
        (Ok(target), Ok(source)) => *target = *source,
        _ => target.copy_from_slice(source),
    }
}
