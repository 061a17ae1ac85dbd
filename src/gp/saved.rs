//! The saved forms of the prior and the posterior.

use super::mean::MeanForm;
use super::{Basis, Gp, Mean, Posterior};
use crate::fit::{Doubt, FitReport};
use crate::kernels::{BoxedKernel, SavedKernel};
use crate::saved::{self, Limit, Saved, SavedData, SavedParam, Version, saved_type};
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
        let noise_variance = SavedParam::if_written(&self.noise_variance);
        let memory_limit = Limit(self.memory_limit);
        Ok(SavedGp {
            covary_format: Version,
            kernel,
            noise_variance,
            mean,
            mean_degree,
            memory_limit,
        })
    }

    fn from_form(form: SavedGp) -> Result<Self> {
        let mean: Mean = match (form.mean, form.mean_degree) {
            (constant, None) => SavedParam::or_default(constant, 0.0).into(),
            (None, Some(degree)) => Basis::polynomial(degree).into(),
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
        let mut posterior = Self::new(gp, form.data.restore()?)?;
        posterior.report = report;
        doubt.into_iter().try_fold(posterior, Self::with_doubt)
    }
}

saved_type!(Gp, Posterior);
