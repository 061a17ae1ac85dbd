//! The saved forms of the prior and the posterior.

use super::mean::{MeanForm, Selection};
use super::{Basis, Gp, Mean, Posterior};
use crate::fit::{Doubt, FitReport};
use crate::kernels::{BoxedKernel, SavedKernel};
use crate::saved::{self, Limit, Saved, SavedData, SavedParam, Version, saved_type};
use crate::solver::check_neighbors;
use crate::{Error, Result};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedGp {
    #[serde(default)]
    covary_format: Version,
    kernel: SavedKernel,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    noise_variance: Option<SavedParam>,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    mean: Option<SavedParam>,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    mean_degree: Option<u32>,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    mean_on: Option<Vec<usize>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    mean_names: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    mean_on_sphere: Vec<[usize; 2]>,
    #[serde(default, skip_serializing_if = "Limit::is_default")]
    memory_limit: Limit,
}

impl Saved for Gp {
    type Form = SavedGp;

    fn to_form(&self) -> Result<SavedGp> {
        self.check(0)?;
        let mut kernel = self.kernel().to_form()?;
        kernel.covary_format = None;
        let (mean, mean_degree) = match &self.mean.0 {
            MeanForm::Constant(constant) => (SavedParam::if_written(constant), None),
            MeanForm::Basis(basis) if basis.degree().is_some() => (None, basis.degree()),
            _ => return Err(saved::users_code("its mean")),
        };
        let Selection { columns: mean_on, names: mean_names, places } = match &self.mean.0 {
            MeanForm::Basis(basis) => basis.selection.clone(),
            _ => Selection::default(),
        };
        let noise_variance = SavedParam::if_written(&self.noise_variance);
        let memory_limit = Limit(self.memory_limit);
        Ok(SavedGp {
            covary_format: Version,
            kernel,
            noise_variance,
            mean,
            mean_degree,
            mean_on,
            mean_names,
            mean_on_sphere: places.unwrap_or_default(),
            memory_limit,
        })
    }

    fn from_form(form: SavedGp) -> Result<Self> {
        let mean: Mean = match (form.mean, form.mean_degree) {
            (constant, None)
                if form.mean_on.is_none()
                    && form.mean_names.is_empty()
                    && form.mean_on_sphere.is_empty() =>
            {
                SavedParam::or_default(constant, 0.0).into()
            }
            (_, None) => {
                return Err(Error::argument(
                    "mean",
                    "its columns are given without `mean_degree`; add that",
                ));
            }
            (None, Some(degree)) => {
                let mut basis = Basis::polynomial(degree);
                basis.selection = Selection {
                    columns: form.mean_on,
                    names: form.mean_names,
                    places: Some(form.mean_on_sphere),
                };
                basis.into()
            }
            _ => {
                return Err(Error::argument(
                    "mean",
                    "it is given as both `mean` and `mean_degree`; keep one",
                ));
            }
        };
        let gp = Self::new(BoxedKernel::from_form(form.kernel)?)
            .with_noise_variance(SavedParam::or_default(form.noise_variance, 0.0))
            .with_mean(mean)
            .with_memory_limit(form.memory_limit.0);
        gp.check(0).map(|()| gp)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedPosterior {
    covary_format: Version,
    prior: SavedGp,
    #[serde(skip_serializing_if = "Option::is_none")]
    neighbors: Option<usize>,
    data: SavedData,
    #[serde(skip_serializing_if = "Option::is_none")]
    fit_report: Option<FitReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    doubt: Option<Doubt>,
}

impl Saved for Posterior {
    type Form = SavedPosterior;

    fn size(&self) -> f64 {
        SavedData::size(self.data())
    }

    fn to_form(&self) -> Result<SavedPosterior> {
        let fit_report = self.report.clone().filter(|report| report.suits(self.gp.params()));
        Ok(SavedPosterior {
            covary_format: Version,
            prior: self.gp.to_form()?,
            neighbors: self.neighbors,
            data: SavedData::of(self.data()),
            fit_report,
            doubt: self.doubt.as_ref().map(|ensemble| ensemble.doubt.clone()),
        })
    }

    fn from_form(form: SavedPosterior) -> Result<Self> {
        let gp = Gp::from_form(form.prior)?;
        let report = form.fit_report.map(|report| report.checked(gp.params())).transpose()?;
        let doubt =
            form.doubt.map(|doubt| doubt.checked(gp.without_level().params(), 1)).transpose()?;
        let mut posterior =
            Self::with_neighbors(gp, check_neighbors(form.neighbors)?, form.data.restore()?)?;
        posterior.report =
            report.map(|own| own.restored(&*posterior.solved().factor)).transpose()?;
        doubt.into_iter().try_fold(posterior, Self::with_doubt)
    }
}

saved_type!(Gp, Posterior);
