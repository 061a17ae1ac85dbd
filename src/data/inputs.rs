//! Collections of points.

use super::point::ensure_one_point;
use super::{Number, Point};
use crate::numeric::memory;
use crate::{Error, Result};
use nalgebra::{DMatrix, Dim, Matrix, RawStorage};
use std::ops::Range;

/// A collection of points, passed by reference.
///
/// | Points | Types |
/// |---|---|
/// | On a line | `[f64]`, `[f64; N]`, `Vec<f64>`, `DVector` |
/// | In d dimensions | slices, arrays and `Vec`s of any [`Point`]; `DMatrix` and its views, where a row is a point; [`Rows`] |
///
/// Any [`Number`] can stand in for `f64`. With the feature `ndarray`, so can that crate's arrays and
/// views of one or two dimensions, in any memory order.
pub trait Inputs: sealed::Inputs {}

impl<T: sealed::Inputs + ?Sized> Inputs for T {}

pub(super) mod sealed {
    use super::{DMatrix, Range, Result};

    pub trait Inputs {
        fn count_rows(&self) -> usize;

        /// Some of the points, a row each, which may hold NaN. `what` names them in an error.
        fn read_rows(&self, what: &'static str, rows: Range<usize>) -> Result<DMatrix<f64>>;

        fn to_matrix(&self, what: &'static str) -> Result<DMatrix<f64>> {
            self.read_rows(what, 0..self.count_rows())
        }
    }
}

/// Points stored one after another in a flat slice.
///
/// ```
/// use covary::prelude::*;
///
/// let flat = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0];
/// let three_points = Rows::new(&flat, 2);
/// assert_eq!(Rbf::new(1.0).matrix(&three_points, &[[0.0, 1.0]])?.shape(), (3, 1));
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a, T = f64> {
    values: &'a [T],
    columns: usize,
}

impl<'a, T: Number> Rows<'a, T> {
    /// Reads `values` as points of `columns` numbers each.
    pub fn new(values: &'a [T], columns: usize) -> Self {
        Self { values, columns }
    }
}

impl<T: Number> sealed::Inputs for Rows<'_, T> {
    fn count_rows(&self) -> usize {
        self.values.len().checked_div(self.columns).unwrap_or(0)
    }

    fn read_rows(&self, what: &'static str, rows: Range<usize>) -> Result<DMatrix<f64>> {
        let (len, columns) = (self.values.len(), self.columns);
        if len.checked_rem(columns) != Some(0) {
            let reason = format!("{len} numbers do not divide into rows of {columns} columns");
            return Err(Error::argument(what, reason));
        }
        convert(what, rows, columns, |row, column| self.values[row * columns + column].exact())
    }
}

impl<P: Point> sealed::Inputs for [P] {
    fn count_rows(&self) -> usize {
        self.len()
    }

    fn read_rows(&self, what: &'static str, rows: Range<usize>) -> Result<DMatrix<f64>> {
        let expected = self.first().map_or(0, P::columns);
        for (row, point) in rows.clone().zip(&self[rows.clone()]) {
            let found = point.columns();
            if found != expected {
                return Err(Error::Ragged { what, row, expected, found });
            }
        }
        self[rows.clone()].iter().try_for_each(|point| ensure_one_point(point, what))?;
        convert(what, rows, expected, |row, column| self[row].coordinate(column))
    }
}

impl<P: Point, const N: usize> sealed::Inputs for [P; N] {
    fn count_rows(&self) -> usize {
        N
    }

    fn read_rows(&self, what: &'static str, rows: Range<usize>) -> Result<DMatrix<f64>> {
        self[..].read_rows(what, rows)
    }
}

impl<P: Point> sealed::Inputs for Vec<P> {
    fn count_rows(&self) -> usize {
        self.len()
    }

    fn read_rows(&self, what: &'static str, rows: Range<usize>) -> Result<DMatrix<f64>> {
        self[..].read_rows(what, rows)
    }
}

impl<T: Number, R: Dim, C: Dim, S: RawStorage<T, R, C>> sealed::Inputs for Matrix<T, R, C, S> {
    fn count_rows(&self) -> usize {
        self.nrows()
    }

    fn read_rows(&self, what: &'static str, rows: Range<usize>) -> Result<DMatrix<f64>> {
        convert(what, rows, self.ncols(), |row, column| self[(row, column)].exact())
    }
}

impl<X: Inputs + ?Sized> sealed::Inputs for &X {
    fn count_rows(&self) -> usize {
        (**self).count_rows()
    }

    fn read_rows(&self, what: &'static str, rows: Range<usize>) -> Result<DMatrix<f64>> {
        (**self).read_rows(what, rows)
    }
}

pub(super) fn convert(
    what: &'static str,
    rows: Range<usize>,
    columns: usize,
    entry: impl Fn(usize, usize) -> Option<f64>,
) -> Result<DMatrix<f64>> {
    if rows.is_empty() {
        return Ok(DMatrix::zeros(0, 0));
    }
    if columns == 0 {
        return Err(Error::argument(what, "its rows are empty; give each at least one number"));
    }
    let mut values = memory::with_capacity(rows.len().saturating_mul(columns))?;
    for column in 0..columns {
        if let Some(row) = rows.clone().find(|&row| entry(row, column).is_none()) {
            return Err(Error::Inexact { what, row, column });
        }
        values.extend(rows.clone().map(|row| entry(row, column).unwrap_or_default()));
    }
    Ok(DMatrix::from_vec(rows.len(), columns, values))
}

/// Finite points, a row each. No points at all have no columns either.
pub(crate) fn read_points(x: &(impl Inputs + ?Sized), what: &'static str) -> Result<DMatrix<f64>> {
    let points = x.to_matrix(what)?;
    ensure_finite_rows(&points, what, |row| row)?;
    Ok(points)
}

pub(super) fn ensure_finite_rows(
    points: &DMatrix<f64>,
    what: &'static str,
    original_row: impl Fn(usize) -> usize,
) -> Result<()> {
    if let Some(index) = points.as_slice().iter().position(|value| !value.is_finite()) {
        let (row, column) = (index % points.nrows(), index / points.nrows());
        super::finite(what, original_row(row), column, points[index])?;
    }
    Ok(())
}

/// Refuses points whose columns differ from those of the points that they will meet. An empty
/// set of points, which has no columns, meets any.
pub(crate) fn ensure_columns(what: &'static str, expected: usize, found: usize) -> Result<()> {
    if expected == found || expected == 0 || found == 0 {
        return Ok(());
    }
    let advice = match found {
        1 => "a flat list means points on a line, so write one point as `&[[a, b]]`",
        _ => "pass the same columns in the same order, with a row for each point",
    };
    Err(Error::Mismatch { what, expected, found, advice })
}
