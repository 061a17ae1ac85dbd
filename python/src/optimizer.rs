//! The optimiser. Each step gives a new one, so a call that is interrupted changes nothing.

use crate::call::{Failure, run, settings};
use covary::bayes_opt::{Best, Optimizer};
use pyo3::prelude::*;
use pyo3::types::PyType;

/// A point, the values of the objectives there, their standard deviations, and the excesses.
type Answer = [Vec<f64>; 4];

fn answer(best: &Best) -> Answer {
    [best.point(), best.values(), best.std_devs(), best.excesses()].map(Vec::from)
}

#[pyclass(frozen, module = "covary._native")]
pub struct Search(Optimizer);

#[pymethods]
impl Search {
    #[new]
    fn new(py: Python<'_>, text: String) -> PyResult<Self> {
        run(py, move |_| Ok(Self(settings(&text)?)))
    }

    fn json(&self) -> PyResult<String> {
        Ok(serde_json::to_string(&self.0).map_err(Failure::from)?)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyType>, (String,))> {
        Ok((py.get_type::<Self>(), (self.json()?,)))
    }

    fn asked(&self, py: Python<'_>) -> PyResult<(Self, Vec<f64>)> {
        let mut next = self.0.clone();
        run(py, move |_| Ok(next.ask().map(|point| (Self(next), point))?))
    }

    fn told(
        &self,
        point: Vec<f64>,
        values: Option<Vec<f64>>,
        excesses: Vec<f64>,
    ) -> PyResult<Self> {
        let mut next = self.0.clone();
        next.tell_constrained(&point, values.ok_or(()), &excesses).map_err(Failure::from)?;
        Ok(Self(next))
    }

    fn withdrawn(&self, point: Vec<f64>) -> PyResult<Self> {
        let mut next = self.0.clone();
        next.withdraw(&point).map_err(Failure::from)?;
        Ok(Self(next))
    }

    fn pending(&self) -> Vec<Vec<f64>> {
        self.0.pending().into()
    }

    fn trials(&self) -> Vec<[Vec<f64>; 3]> {
        let trials = self.0.trials().iter();
        trials.map(|own| [own.point(), own.values(), own.excesses()].map(Vec::from)).collect()
    }

    fn best(&self, py: Python<'_>) -> PyResult<Answer> {
        let own = self.0.clone();
        run(py, move |_| Ok(answer(&own.best()?)))
    }

    fn front(&self, py: Python<'_>) -> PyResult<Vec<Answer>> {
        let own = self.0.clone();
        run(py, move |_| Ok(own.front()?.points().iter().map(answer).collect()))
    }
}
