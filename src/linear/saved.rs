//! The saved forms of linear models.

use super::{LinearModel, LinearPosterior};
use crate::Result;
use crate::fit::{Doubt, FitReport};
use crate::gp::Basis;
use crate::saved::{self, Limit, Saved, SavedData, SavedParam, Version, saved_type};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedLinearModel {
    #[serde(default)]
    covary_format: Version,
    polynomial_degree: u32,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    on: Option<Vec<usize>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    names: Vec<String>,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    weight_variance: Option<SavedParam>,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    weight_mean: Option<Vec<f64>>,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    weight_covariance: Option<Vec<Vec<f64>>>,
    /// Each column's origin and unit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    standard: Vec<[f64; 2]>,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    noise_variance: Option<SavedParam>,
    #[serde(default, skip_serializing_if = "Limit::is_default")]
    memory_limit: Limit,
}

impl Saved for LinearModel {
    type Form = SavedLinearModel;

    fn size(&self) -> f64 {
        let covariance = self.checked().ok().and_then(|(_, covariance)| covariance);
        covariance.map_or(0.0, |[covariance, _]| saved::size_of_rows(covariance.shape()))
    }

    fn to_form(&self) -> Result<SavedLinearModel> {
        let (mean, covariance) = self.checked()?;
        Ok(SavedLinearModel {
            covary_format: Version,
            polynomial_degree: self.basis.degree().ok_or_else(|| saved::users_code("its basis"))?,
            on: self.basis.selection.columns.clone(),
            names: self.basis.selection.names.clone(),
            weight_variance: SavedParam::if_written(&self.slots[0]),
            weight_mean: mean.map(|mean| mean.as_slice().into()),
            weight_covariance: covariance.map(|[covariance, _]| saved::rows(covariance)),
            standard: self.standard.clone(),
            noise_variance: SavedParam::if_written(&self.slots[1]),
            memory_limit: Limit(self.memory_limit),
        })
    }

    fn from_form(form: SavedLinearModel) -> Result<Self> {
        let basis = form.on.into_iter().fold(Basis::polynomial(form.polynomial_degree), Basis::on);
        let mut model = Self::new(basis.with_names(form.names))
            .with_weight_variance(SavedParam::or_default(form.weight_variance, 1.0))
            .with_noise_variance(SavedParam::or_default(form.noise_variance, 0.0))
            .with_memory_limit(form.memory_limit.0);
        if !form.standard.iter().all(|[origin, unit]| origin.is_finite() && unit.is_normal()) {
            return Err(saved::damaged("a column's origin or unit is out of range"));
        }
        model.standard = form.standard;
        if let Some(mean) = form.weight_mean {
            model = model.with_weight_mean(&mean);
        }
        if let Some(covariance) = form.weight_covariance {
            model = model.with_weight_covariance(&covariance);
        }
        model.checked()?;
        Ok(model)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedLinearPosterior {
    covary_format: Version,
    prior: SavedLinearModel,
    data: SavedData,
    #[serde(skip_serializing_if = "Option::is_none")]
    fit_report: Option<FitReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    doubt: Option<Doubt>,
}

impl Saved for LinearPosterior {
    type Form = SavedLinearPosterior;

    fn size(&self) -> f64 {
        self.model().size() + SavedData::size(&self.data)
    }

    fn to_form(&self) -> Result<SavedLinearPosterior> {
        let fit_report = self.report.clone().filter(|report| report.suits(self.model().params()));
        Ok(SavedLinearPosterior {
            covary_format: Version,
            prior: self.model().to_form()?,
            data: SavedData::of(&self.data),
            fit_report,
            doubt: self.doubt.as_ref().map(|(doubt, ..)| doubt.clone()),
        })
    }

    fn from_form(form: SavedLinearPosterior) -> Result<Self> {
        let mut posterior = Self::new(LinearModel::from_form(form.prior)?, form.data.restore()?)?;
        posterior.report =
            form.fit_report.map(|report| report.checked(posterior.model().params())).transpose()?;
        let Some(doubt) = form.doubt else { return Ok(posterior) };
        let ensemble = posterior.ensemble(doubt.checked(posterior.model().params(), 1)?)?;
        Ok(posterior.with_doubt(ensemble))
    }
}

saved_type!(LinearModel, LinearPosterior);
