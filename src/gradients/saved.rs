//! The saved forms of the model with gradients.

use super::stack::Stack;
use super::{GradientGp, GradientPosterior};
use crate::Result;
use crate::fit::{Doubt, FitReport};
use crate::gp::{Gp, SavedGp};
use crate::params::Tabulated;
use crate::saved::{Saved, SavedData, SavedParam, Version, damaged, saved_type};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedGradientGp {
    #[serde(default)]
    covary_format: Version,
    gp: SavedGp,
    columns: usize,
    /// The gradients' noise variances that were set, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    params: BTreeMap<String, SavedParam>,
}

impl Saved for GradientGp {
    type Form = SavedGradientGp;

    fn to_form(&self) -> Result<SavedGradientGp> {
        self.check()?;
        let written =
            |own: crate::NamedParam| Some((own.name, SavedParam::if_written(&own.param)?));
        let params = self.named_noises().filter_map(written).collect();
        Ok(SavedGradientGp {
            covary_format: Version,
            gp: self.gp.to_form()?,
            columns: self.columns,
            params,
        })
    }

    fn from_form(mut form: SavedGradientGp) -> Result<Self> {
        let mut model = Self::new(Gp::from_form(form.gp)?, form.columns);
        let read =
            |own: crate::NamedParam| SavedParam::or_default(form.params.remove(&own.name), 0.0);
        model.gradient_noises = model.named_noises().map(read).collect();
        if let Some(name) = form.params.keys().next() {
            return Err(damaged(&format!("{name:?} is not the noise variance of a gradient")));
        }
        let model = model.tabulated();
        model.check().map(|()| model)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedGradientPosterior {
    covary_format: Version,
    prior: SavedGradientGp,
    values: SavedData,
    /// By each column.
    derivatives: Vec<SavedData>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fit_report: Option<FitReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    doubt: Option<Doubt>,
}

impl Saved for GradientPosterior {
    type Form = SavedGradientPosterior;

    fn size(&self) -> f64 {
        SavedData::size(&self.stack.rows)
    }

    fn to_form(&self) -> Result<SavedGradientPosterior> {
        let part = |by| SavedData::of(&self.stack.part(by));
        Ok(SavedGradientPosterior {
            covary_format: Version,
            prior: self.model.to_form()?,
            values: part(None),
            derivatives: (0..self.model.columns).map(Some).map(part).collect(),
            fit_report: self.report.clone().filter(|report| report.suits(self.model.params())),
            doubt: self.doubt.as_ref().map(|ensemble| ensemble.doubt.clone()),
        })
    }

    fn from_form(form: SavedGradientPosterior) -> Result<Self> {
        let model = GradientGp::from_form(form.prior)?;
        if form.derivatives.len() != model.columns {
            return Err(damaged("it does not have a list of derivatives for each column"));
        }
        let parts = [form.values].into_iter().chain(form.derivatives).map(SavedData::restore);
        let stack = Stack::of(&model, &parts.collect::<Result<Vec<_>>>()?)?;
        let report = form.fit_report.map(|report| report.checked(model.params())).transpose()?;
        let doubt = form.doubt.filter(|_| stack.rows.len() > 0);
        let doubt = doubt.map(|doubt| doubt.checked(model.params(), 1)).transpose()?;
        let mut posterior =
            doubt.into_iter().try_fold(Self::new(model, stack.into())?, Self::with_doubt)?;
        posterior.report = report;
        Ok(posterior)
    }
}

saved_type!(GradientGp, GradientPosterior);
