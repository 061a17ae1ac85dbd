//! One Python class for every fitted model. It never changes, so threads can share it.

use crate::arrays::{Matrix, Vector};
use crate::call::{Outcome, refuse, run};
use crate::distribution::{Distribution, Marginals};
use crate::fitting::Known;
use covary::classification::ClassPosterior;
use covary::forecast::ForecastPosterior;
use covary::generalized::GeneralizedPosterior;
use covary::rand::{SeedableRng, rngs::StdRng};
use covary::{NamedParam, Posterior, ProcessExt};
use pyo3::prelude::*;
use pyo3::types::PyType;
use serde_json::{from_str, to_string};
use std::sync::Arc;

#[expect(clippy::large_enum_variant, reason = "it is only ever held in an `Arc`")]
pub enum Fitted {
    Gaussian(Posterior),
    Generalized(GeneralizedPosterior),
    Classes(ClassPosterior<usize>),
    Forecast(ForecastPosterior),
}

macro_rules! each {
    ($fitted:expr, $own:ident => $call:expr) => {
        match $fitted {
            Fitted::Gaussian($own) => $call,
            Fitted::Generalized($own) => $call,
            Fitted::Classes($own) => $call,
            Fitted::Forecast($own) => $call,
        }
    };
}

impl Fitted {
    fn params(&self) -> &[NamedParam] {
        match self {
            Self::Gaussian(own) => own.gp().params(),
            Self::Generalized(own) => own.model().params(),
            Self::Classes(own) => own.model().params(),
            Self::Forecast(own) => own.params(),
        }
    }

    fn forecaster(&self) -> Outcome<&ForecastPosterior> {
        if let Self::Forecast(own) = self { Ok(own) } else { refuse("it is not a forecaster") }
    }

    fn marginals(&self, Matrix(x): Matrix, noise: bool, known: Known) -> Outcome<Marginals> {
        let Known { noise_std, exposures, trials } = known;
        if !noise && (noise_std.is_some() || exposures.is_some() || trials.is_some()) {
            return refuse(
                "`noise_std`, `exposures` and `trials` are of new targets; leave `noise` on",
            );
        }
        macro_rules! predicted {
            ($own:expr $(, $known:expr => $with:ident)*) => {{
                let all = if noise { $own.predict_observed(&x) } else { $own.predict(&x) }?;
                $(let all = $known.iter().try_fold(all, |all, own| all.$with(&own.0))?;)*
                all
            }};
        }
        Ok(match self {
            Self::Generalized(own) => Marginals::Generalized(Box::new(predicted!(
                own, noise_std => with_noise_std_devs, exposures => with_exposures, trials => with_trials
            ))),
            _ if exposures.is_some() || trials.is_some() => {
                return refuse("`exposures` and `trials` need a family of counts; set `family`");
            }
            Self::Gaussian(own) => {
                Marginals::Gaussian(predicted!(own, noise_std => with_noise_std_devs))
            }
            _ if noise_std.is_some() => {
                return refuse("a forecaster learns its noise; leave out `noise_std`");
            }
            _ => Marginals::Forecast(Box::new(predicted!(self.forecaster()?))),
        })
    }
}

#[pyclass(frozen, module = "covary._native")]
pub struct Model(Arc<Fitted>);

impl From<Fitted> for Model {
    fn from(fitted: Fitted) -> Self {
        Self(Arc::new(fitted))
    }
}

impl Model {
    fn run<T: Send + 'static>(
        &self,
        py: Python<'_>,
        job: impl FnOnce(&Fitted) -> Outcome<T> + Send + 'static,
    ) -> PyResult<T> {
        let fitted = Arc::clone(&self.0);
        run(py, move |_| job(&fitted))
    }
}

#[pymethods]
impl Model {
    /// Loads the JSON of the type that `kind` names.
    #[new]
    fn new(py: Python<'_>, kind: String, text: String) -> PyResult<Self> {
        run(py, move |_| {
            Ok(Self::from(match kind.as_str() {
                "Posterior" => Fitted::Gaussian(from_str(&text)?),
                "GeneralizedPosterior" => Fitted::Generalized(from_str(&text)?),
                "ClassPosterior" => Fitted::Classes(from_str(&text)?),
                "ForecastPosterior" => Fitted::Forecast(from_str(&text)?),
                _ => return refuse(format!("there is no model called {kind:?}")),
            }))
        })
    }

    fn kind(&self) -> &'static str {
        match *self.0 {
            Fitted::Gaussian(_) => "Posterior",
            Fitted::Generalized(_) => "GeneralizedPosterior",
            Fitted::Classes(_) => "ClassPosterior",
            Fitted::Forecast(_) => "ForecastPosterior",
        }
    }

    fn json(&self, py: Python<'_>) -> PyResult<String> {
        self.run(py, |fitted| Ok(each!(fitted, own => to_string(own))?))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyType>, (&str, String))> {
        Ok((py.get_type::<Self>(), (self.kind(), self.json(py)?)))
    }

    fn __deepcopy__(this: Py<Self>, _memo: Py<PyAny>) -> Py<Self> {
        this
    }

    fn report(&self, py: Python<'_>) -> PyResult<String> {
        self.run(py, |fitted| Ok(each!(fitted, own => own.to_string())))
    }

    fn params(&self) -> Vec<(&str, f64, Option<usize>)> {
        self.0.params().iter().map(|own| (own.name(), own.value(), own.column())).collect()
    }

    fn warnings(&self) -> Vec<String> {
        let report = each!(&*self.0, own => own.fit_report());
        report.iter().flat_map(|own| own.warnings()).map(ToString::to_string).collect()
    }

    /// The fitted kernel's JSON, and the log marginal likelihood.
    fn kernel(&self, py: Python<'_>) -> PyResult<(String, f64)> {
        self.run(py, |fitted| {
            let (kernel, evidence) = match fitted {
                Fitted::Gaussian(own) => (own.gp().kernel(), own.log_marginal_likelihood()),
                Fitted::Generalized(own) => {
                    (own.model().gp().kernel(), own.log_marginal_likelihood())
                }
                Fitted::Classes(own) => (own.model().kernel(), own.log_marginal_likelihood()),
                Fitted::Forecast(_) => return refuse("a forecaster has no one kernel"),
            };
            Ok((to_string(kernel)?, evidence))
        })
    }

    fn predict(
        &self,
        py: Python<'_>,
        x: Matrix,
        noise: bool,
        known: Known,
    ) -> PyResult<Distribution> {
        self.run(py, move |fitted| Ok(Distribution(Arc::new(fitted.marginals(x, noise, known)?))))
    }

    /// The mean alone, which costs far less, of a Gaussian model.
    fn mean(&self, py: Python<'_>, x: Matrix) -> PyResult<Vector> {
        self.run(py, move |fitted| match fitted {
            Fitted::Gaussian(own) => Ok(Vector(own.predict_mean(&x.0)?)),
            _ => refuse("it is not Gaussian"),
        })
    }

    /// Of the function, without noise.
    fn covariance(&self, py: Python<'_>, x: Matrix) -> PyResult<Matrix> {
        self.run(py, move |fitted| match fitted {
            Fitted::Gaussian(own) => Ok(Matrix(own.predict_joint(&x.0)?.covariance().clone())),
            _ => refuse("only a Gaussian model has `return_cov`; use `return_std`, or `sample_y` for joint draws"),
        })
    }

    fn sample(
        &self,
        py: Python<'_>,
        x: Matrix,
        count: usize,
        seed: u64,
        noise: bool,
    ) -> PyResult<Matrix> {
        self.run(py, move |fitted| {
            let (x, rng) = (&x.0, &mut StdRng::seed_from_u64(seed));
            Ok(Matrix(match fitted {
                Fitted::Gaussian(own) if noise => own.sample_observed(x, count, rng),
                Fitted::Gaussian(own) => own.sample(x, count, rng),
                Fitted::Generalized(own) if noise => own.sample_observed(x, count, rng),
                Fitted::Generalized(own) => own.sample(x, count, rng),
                _ if noise => fitted.forecaster()?.sample_observed(x, count, rng),
                _ => fitted.forecaster()?.sample(x, count, rng),
            }?))
        })
    }

    /// Any shares and weights are each beside the index of a class.
    fn probabilities(
        &self,
        py: Python<'_>,
        x: Matrix,
        shares: Option<Vec<(usize, f64)>>,
        weights: Vec<(usize, f64)>,
    ) -> PyResult<Matrix> {
        self.run(py, move |fitted| match fitted {
            Fitted::Classes(own) => {
                let mut prediction = own.predict(&x.0)?;
                if let Some(shares) = shares {
                    prediction = prediction.with_class_shares(shares)?;
                }
                Ok(Matrix(prediction.with_class_weights(weights)?.probabilities()))
            }
            _ => refuse("it is not a classifier"),
        })
    }

    /// A forecaster's periods, level shifts and outliers.
    fn findings(&self) -> PyResult<(Vec<f64>, Vec<f64>, Vec<usize>)> {
        let own = self.0.forecaster()?;
        Ok((own.periods(), own.level_shifts().into(), own.outliers().into()))
    }

    /// Its trend, the effect of its covariates, its remainder, and then each season.
    fn components(&self, py: Python<'_>, x: Matrix) -> PyResult<Vec<Vector>> {
        self.run(py, move |fitted| {
            let own = fitted.forecaster()?.components(&x.0)?;
            let all =
                [own.trend(), own.covariates(), own.remainder()].into_iter().chain(own.seasons());
            Ok(all.cloned().map(Vector).collect())
        })
    }

    fn updated(&self, py: Python<'_>, x: Matrix, y: Vector) -> PyResult<Self> {
        self.run(py, move |fitted| {
            let mut own = fitted.forecaster()?.clone();
            own.update(&x.0, &y.0)?;
            Ok(Fitted::Forecast(own).into())
        })
    }
}
