//! From a prior, in its saved form, to a fitted model.

use crate::arrays::{Matrix, Vector};
use crate::call::{Interruption, refuse, run, settings};
use crate::model::{Fitted, Model};
use covary::classification::Classifier;
use covary::{FitOptions, Gp, Targets, kernel_search};
use covary::{forecast::Forecaster, generalized::GeneralizedGp, vecchia::VecchiaGp};
use pyo3::prelude::*;
use std::ops::ControlFlow;

/// What is known of each row beside its target.
#[derive(FromPyObject)]
pub struct Known {
    pub noise_std: Option<Vector>,
    pub exposures: Option<Vector>,
    pub trials: Option<Vector>,
}

impl Known {
    fn of(self, y: &Vector) -> Targets {
        let y = Targets::new(&y.0);
        let y = self.noise_std.iter().fold(y, |y, own| y.with_noise_std_devs(&own.0));
        let y = self.exposures.iter().fold(y, |y, own| y.with_exposures(&own.0));
        self.trials.iter().fold(y, |y, own| y.with_trials(&own.0))
    }
}

/// How far to search.
#[derive(FromPyObject)]
pub struct Effort {
    searches: bool,
    is_local: bool,
    max_starts: Option<usize>,
}

impl Effort {
    fn options(&self, interruption: Interruption) -> Option<FitOptions<'static>> {
        let options = if self.is_local { FitOptions::local() } else { FitOptions::new() };
        let options = self.max_starts.into_iter().fold(options, FitOptions::with_max_starts);
        self.searches.then_some(options.with_progress(move |_| {
            interruption.leave_if_set();
            ControlFlow::Continue(())
        }))
    }
}

/// `prior` is the JSON of the type that `kind` names. A classifier's `y` holds the index of each label.
#[pyfunction]
pub fn fit(
    py: Python<'_>,
    kind: String,
    prior: String,
    data: (Matrix, Vector, Known),
    effort: Effort,
) -> PyResult<Model> {
    let (Matrix(x), y, known) = data;
    run(py, move |interruption| {
        let (options, targets) = (effort.options(interruption), known.of(&y));
        macro_rules! meet {
            ($prior:ty, $y:expr) => {
                match (settings::<$prior>(&prior)?, options) {
                    (prior, Some(options)) => prior.fit_with(&x, $y, options)?,
                    (prior, None) => prior.condition(&x, $y)?,
                }
            };
        }
        Ok(Model::from(match kind.as_str() {
            "auto" => Fitted::Gaussian(Gp::auto_with(&x, &targets, options.unwrap_or_default())?),
            "Gp" => Fitted::Gaussian(meet!(Gp, &targets)),
            "VecchiaGp" => Fitted::Gaussian(meet!(VecchiaGp, &targets)),
            "GeneralizedGp" => Fitted::Generalized(meet!(GeneralizedGp, &targets)),
            "Classifier" => {
                let labels = Vec::from_iter(y.0.iter().map(|&index| index as usize));
                Fitted::Classes(meet!(Classifier, &labels))
            }
            // Watching would make it repeat its last fits, which are on a few thousand rows at most.
            "Forecaster" => Fitted::Forecast(settings::<Forecaster>(&prior)?.fit(&x, &targets)?),
            _ => return refuse(format!("there is no prior called {kind:?}")),
        }))
    })
}

#[pyfunction]
pub fn default_kernel(py: Python<'_>, x: Matrix) -> PyResult<String> {
    run(py, move |_| Ok(serde_json::to_string(&kernel_search::default_kernel(&x.0)?)?))
}
