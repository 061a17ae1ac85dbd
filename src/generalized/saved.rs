//! The saved forms of the generalised model and its posterior.

use super::{Family, GeneralizedGp, GeneralizedPosterior};
use crate::data::Known;
use crate::fit::{Doubt, FitReport};
use crate::gp::{Gp, SavedGp};
use crate::kernels::{BoxedKernel, SavedKernel};
use crate::likelihood::FAMILIES;
use crate::saved::{self, Saved, SavedData, SavedParam, Version, saved_type};
use crate::solver::{InducingPoints, SavedInducing};
use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedGeneralizedGp {
    #[serde(default)]
    covary_format: Version,
    prior: SavedGp,
    family: String,
    /// Those that were written, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    family_params: BTreeMap<String, SavedParam>,
    #[serde(skip_serializing_if = "Option::is_none")]
    noise_kernel: Option<SavedKernel>,
    #[serde(skip_serializing_if = "Option::is_none")]
    inducing: Option<SavedInducing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    neighbors: Option<usize>,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    rounding_variance: Option<f64>,
}

impl Saved for GeneralizedGp {
    type Form = SavedGeneralizedGp;

    fn size(&self) -> f64 {
        self.inducing.as_ref().map_or(0.0, InducingPoints::saved_size)
    }

    fn to_form(&self) -> Result<SavedGeneralizedGp> {
        self.check(0)?;
        let written = self
            .family
            .own
            .iter()
            .filter_map(|own| Some((own.name.clone(), SavedParam::if_written(&own.param)?)));
        let mut noise_kernel = self.family.written_kernel().map(Saved::to_form).transpose()?;
        noise_kernel.iter_mut().for_each(|kernel| kernel.covary_format = None);
        Ok(SavedGeneralizedGp {
            covary_format: Version,
            prior: self.gp.to_form()?,
            family: self.family.to_string(),
            family_params: written.collect(),
            noise_kernel,
            inducing: self.inducing.as_ref().map(InducingPoints::to_form).transpose()?,
            neighbors: self.neighbors,
            rounding_variance: Some(self.rounding).filter(|&variance| variance > 0.0),
        })
    }

    fn from_form(form: SavedGeneralizedGp) -> Result<Self> {
        let unknown = || {
            Error::argument(
                "family",
                format!(
                    "none is named {:?}; use one of {:?}",
                    form.family,
                    FAMILIES.map(|family| family.name)
                ),
            )
        };
        let family = Family::of(
            FAMILIES.into_iter().find(|family| family.name == form.family).ok_or_else(unknown)?,
        );
        let family = form
            .family_params
            .into_iter()
            .fold(family, |family, (name, param)| family.with(&name, param.0));
        let family = form
            .noise_kernel
            .map(BoxedKernel::from_form)
            .transpose()?
            .into_iter()
            .fold(family, Family::with_noise_kernel);
        let inducing = form.inducing.map(InducingPoints::from_form).transpose()?;
        let rounding = form.rounding_variance.unwrap_or(0.0);
        if rounding != 0.0
            && !(rounding > 0.0
                && rounding.is_finite()
                && family.description.accepts == Known::Noise)
        {
            return Err(saved::damaged(
                "its `rounding_variance` is not positive, or its family has none",
            ));
        }
        let model = Self {
            inducing,
            neighbors: form.neighbors,
            rounding,
            ..Self::new(Gp::from_form(form.prior)?, family)
        };
        model.check(0).map(|()| model)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedGeneralizedPosterior {
    covary_format: Version,
    prior: SavedGeneralizedGp,
    data: SavedData,
    /// The exposures or the trials.
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    sizes: Option<Vec<f64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fit_report: Option<FitReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    doubt: Option<Doubt>,
}

impl Saved for GeneralizedPosterior {
    type Form = SavedGeneralizedPosterior;

    fn size(&self) -> f64 {
        self.model.size() + SavedData::size(&self.data)
    }

    fn to_form(&self) -> Result<SavedGeneralizedPosterior> {
        let (mut data, has_sizes) =
            (SavedData::of(&self.data), self.model.family.description.support.is_discrete());
        data.noise_variances.take_if(|_| has_sizes);
        Ok(SavedGeneralizedPosterior {
            covary_format: Version,
            prior: self.model.to_form()?,
            data,
            sizes: has_sizes.then(|| self.data.known_noise.clone()),
            fit_report: self.report.clone().filter(|report| report.suits(self.model.params())),
            doubt: self.doubt().cloned(),
        })
    }

    fn from_form(form: SavedGeneralizedPosterior) -> Result<Self> {
        let model = GeneralizedGp::from_form(form.prior)?;
        let accepts = model.family.description.accepts;
        if form.sizes.is_none() && model.family.description.support.is_discrete() {
            return Err(saved::damaged("its counts have no `sizes`"));
        }
        let data = form.data.restore_knowing(accepts, |targets| match (&form.sizes, accepts) {
            (None, _) => targets,
            (Some(trials), Known::Trials) => targets.with_trials(trials),
            (Some(exposures), _) => targets.with_exposures(exposures),
        })?;
        let report = form.fit_report.map(|report| report.checked(model.params())).transpose()?;
        let doubt =
            form.doubt.map(|doubt| doubt.checked(model.without_level().params(), 1)).transpose()?;
        let mut posterior = Self::new(model, data.into(), doubt.is_some())?;
        posterior.report =
            report.map(|own| own.restored(&*posterior.latent().solved.factor)).transpose()?;
        doubt.into_iter().try_fold(posterior, |posterior, doubt| posterior.with_doubt(doubt, None))
    }
}

saved_type!(GeneralizedGp, GeneralizedPosterior);
