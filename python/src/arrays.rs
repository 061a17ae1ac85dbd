//! Copies between NumPy's arrays and nalgebra's.

use covary::nalgebra::{DMatrix, DVector};
use numpy::ndarray::{Array2, ShapeBuilder};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use std::convert::Infallible;

pub struct Matrix(pub DMatrix<f64>);

pub struct Vector(pub DVector<f64>);

fn copied<'a>(values: impl ExactSizeIterator<Item = &'a f64>) -> PyResult<Vec<f64>> {
    let (mut copy, count) = (Vec::new(), values.len());
    let refusal = |_| PyMemoryError::new_err(format!("there is no room to copy {count} numbers"));
    copy.try_reserve_exact(count).map_err(refusal)?;
    copy.extend(values);
    Ok(copy)
}

impl FromPyObject<'_, '_> for Matrix {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let array = object.extract::<PyReadonlyArray2<'_, f64>>()?;
        let view = array.as_array();
        Ok(Self(DMatrix::from_vec(view.nrows(), view.ncols(), copied(view.t().iter())?)))
    }
}

impl FromPyObject<'_, '_> for Vector {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        Ok(Self(copied(object.extract::<PyReadonlyArray1<'_, f64>>()?.as_array().iter())?.into()))
    }
}

impl<'py> IntoPyObject<'py> for Matrix {
    type Target = PyArray2<f64>;
    type Output = Bound<'py, Self::Target>;
    type Error = Infallible;

    fn into_pyobject(self, py: Python<'py>) -> Result<Self::Output, Infallible> {
        let array = Array2::from_shape_vec(self.0.shape().f(), self.0.data.into());
        Ok(array.expect("a matrix fills its shape").into_pyarray(py))
    }
}

impl<'py> IntoPyObject<'py> for Vector {
    type Target = PyArray1<f64>;
    type Output = Bound<'py, Self::Target>;
    type Error = Infallible;

    fn into_pyobject(self, py: Python<'py>) -> Result<Self::Output, Infallible> {
        Ok(Vec::from(self.0.data).into_pyarray(py))
    }
}
