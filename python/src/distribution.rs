//! One Python class for every predictive distribution.

use crate::arrays::Vector;
use crate::call::{Outcome, run};
use covary::nalgebra::DVector;
use covary::{Prediction, Result, forecast::Forecast, generalized::GeneralizedPrediction};
use pyo3::prelude::*;
use std::sync::Arc;

pub enum Marginals {
    Gaussian(Prediction),
    Generalized(Box<GeneralizedPrediction>),
    Forecast(Box<Forecast>),
}

/// They have the same methods, but no trait.
macro_rules! each {
    ($marginals:expr, $own:ident => $call:expr) => {
        match $marginals {
            Marginals::Gaussian($own) => $call,
            Marginals::Generalized($own) => $call,
            Marginals::Forecast($own) => $call,
        }
    };
}

#[pyclass(frozen, module = "covary._native")]
pub struct Distribution(pub Arc<Marginals>);

impl Distribution {
    fn run<T: Send + 'static>(
        &self,
        py: Python<'_>,
        job: impl FnOnce(&Marginals) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let marginals = Arc::clone(&self.0);
        run(py, move |_| -> Outcome<T> { Ok(job(&marginals)?) })
    }
}

#[pymethods]
impl Distribution {
    fn moments(&self) -> (Vector, Vector) {
        let copy = |values: &DVector<f64>| Vector(values.clone());
        each!(&*self.0, own => (copy(own.mean()), copy(own.variance())))
    }

    fn quantile(&self, py: Python<'_>, probability: f64) -> PyResult<Vector> {
        self.run(py, move |all| each!(all, own => own.quantile(probability))).map(Vector)
    }

    fn interval(&self, py: Python<'_>, level: f64) -> PyResult<(Vector, Vector)> {
        let (lower, upper) = self.run(py, move |all| each!(all, own => own.interval(level)))?;
        Ok((Vector(lower), Vector(upper)))
    }

    fn log_density(&self, py: Python<'_>, y: Vector) -> PyResult<Vector> {
        self.run(py, move |all| each!(all, own => own.log_density(&y.0))).map(Vector)
    }

    fn coverage(&self, py: Python<'_>, y: Vector, level: f64) -> PyResult<f64> {
        self.run(py, move |all| each!(all, own => own.coverage(&y.0, level)))
    }

    fn crps(&self, py: Python<'_>, y: Vector) -> PyResult<f64> {
        self.run(py, move |all| each!(all, own => own.crps(&y.0)))
    }
}
