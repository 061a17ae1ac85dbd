//! ndarray's arrays as points and targets.

use super::inputs::{self, convert};
use super::{Number, point};
use crate::{Error, Result};
use nalgebra::DMatrix;
use ndarray::{ArrayBase, ArrayRef, Data, Dimension, Ix1, Ix2};
use std::ops::Range;

impl<T: Number, D: Dimension> inputs::sealed::Inputs for ArrayRef<T, D> {
    fn count_rows(&self) -> usize {
        self.shape().first().copied().unwrap_or(0)
    }

    fn read_rows(&self, what: &'static str, rows: Range<usize>) -> Result<DMatrix<f64>> {
        if let Ok(line) = self.view().into_dimensionality::<Ix1>() {
            return convert(what, rows, 1, |row, _| line[row].exact());
        }
        let table = self.view().into_dimensionality::<Ix2>().map_err(|_| {
            let shape = self.shape();
            Error::argument(
                what,
                format!(
                    "its shape is {shape:?}; give one or two dimensions, with a row for each point"
                ),
            )
        })?;
        convert(what, rows, table.ncols(), |row, column| table[(row, column)].exact())
    }
}

impl<S: Data<Elem: Number>, D: Dimension> inputs::sealed::Inputs for ArrayBase<S, D> {
    fn count_rows(&self) -> usize {
        (**self).count_rows()
    }

    fn read_rows(&self, what: &'static str, rows: Range<usize>) -> Result<DMatrix<f64>> {
        (**self).read_rows(what, rows)
    }
}

impl<T: Number> point::sealed::Point for ArrayRef<T, Ix1> {
    fn columns(&self) -> usize {
        self.len()
    }

    fn coordinate(&self, column: usize) -> Option<f64> {
        self[column].exact()
    }
}

impl<S: Data<Elem: Number>> point::sealed::Point for ArrayBase<S, Ix1> {
    fn columns(&self) -> usize {
        self.len()
    }

    fn coordinate(&self, column: usize) -> Option<f64> {
        (**self).coordinate(column)
    }
}
