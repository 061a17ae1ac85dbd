//! A view of checked points.

use crate::numeric::Scratch;
use nalgebra::DMatrix;
use std::ops::Range;

/// Finite points stored a column at a time, as [`Kernel::block`](crate::Kernel::block) sees them.
///
/// ```
/// use covary::data::Points;
///
/// /// The product of the first coordinates, for every pair of points.
/// fn products(a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
///     for (column, b) in block.chunks_mut(a.len()).zip(b.column(0)) {
///         column.iter_mut().zip(a.column(0)).for_each(|(entry, a)| *entry = a * b);
///     }
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Points<'a> {
    values: &'a [f64],
    stride: usize,
    len: usize,
    columns: usize,
}

impl<'a> Points<'a> {
    pub(crate) const NONE: Self = Self { values: &[], stride: 0, len: 0, columns: 0 };

    /// Points whose columns, each `len` long, follow one another in `values`.
    pub(crate) fn from_columns(values: &'a [f64], len: usize) -> Self {
        let columns = values.len().checked_div(len).unwrap_or(0);
        Self { values, stride: len, len, columns }
    }

    pub(crate) fn of(matrix: &'a DMatrix<f64>) -> Self {
        Self::from_columns(matrix.as_slice(), matrix.nrows())
    }

    pub(crate) fn one(point: &'a [f64]) -> Self {
        Self::from_columns(point, 1)
    }

    pub(crate) fn rows(self, rows: Range<usize>) -> Self {
        debug_assert!(rows.end <= self.len);
        Self { values: &self.values[rows.start..], len: rows.len(), ..self }
    }

    pub(crate) fn first_columns(self, columns: usize) -> Self {
        Self { columns, ..self }
    }

    pub(crate) fn row(self, row: usize) -> Self {
        self.rows(row..row + 1)
    }

    /// The least and the greatest value in a column, if there are any points.
    pub(crate) fn range(self, column: usize) -> Option<[f64; 2]> {
        let [least, most] =
            [f64::min, f64::max].map(|pick| self.column(column).iter().copied().reduce(pick));
        Some([least?, most?])
    }

    /// The number of points.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no points.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The number of coordinates in a point.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// One coordinate of every point.
    ///
    /// # Panics
    /// Like a slice, if `column` is not below [`columns`](Self::columns).
    #[inline(always)]
    pub fn column(&self, column: usize) -> &'a [f64] {
        &self.values[column * self.stride..][..self.len]
    }
}

/// A copy with one point after another.
pub fn row_major(x: Points<'_>) -> Scratch {
    let mut rows = Scratch::new(x.len() * x.columns());
    for column in 0..x.columns() {
        let places = rows[column..].iter_mut().step_by(x.columns());
        places.zip(x.column(column)).for_each(|(place, value)| *place = *value);
    }
    rows
}

/// A copy of some columns.
pub fn select_columns(x: Points<'_>, columns: impl ExactSizeIterator<Item = usize>) -> Scratch {
    let mut copy = Scratch::new(x.len() * columns.len());
    for (place, column) in copy.chunks_exact_mut(x.len()).zip(columns) {
        place.copy_from_slice(x.column(column));
    }
    copy
}
