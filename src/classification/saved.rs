//! The saved forms of classifiers.

use super::{ClassPosterior, Classifier, Examples, Inference, Likelihood};
use crate::Result;
use crate::data::{Classes, Label};
use crate::fit::{Doubt, FitReport};
use crate::kernels::{BoxedKernel, SavedKernel};
use crate::saved::{self, Limit, Saved, SavedParam, Version, saved_type};
use crate::solver::{InducingPoints, SavedInducing};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedClassifier {
    #[serde(default)]
    covary_format: Version,
    kernel: SavedKernel,
    #[serde(default)]
    inference: Inference,
    #[serde(skip_serializing_if = "Option::is_none")]
    likelihood: Option<Likelihood>,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    mean: Option<SavedParam>,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    noise_variance: Option<SavedParam>,
    #[serde(default, skip_serializing_if = "Limit::is_default")]
    memory_limit: Limit,
    #[serde(skip_serializing_if = "Option::is_none")]
    inducing: Option<SavedInducing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    neighbors: Option<usize>,
}

impl Saved for Classifier {
    type Form = SavedClassifier;

    fn size(&self) -> f64 {
        self.inducing.as_ref().map_or(0.0, InducingPoints::saved_size)
    }

    fn to_form(&self) -> Result<SavedClassifier> {
        self.check(0)?;
        let mut kernel = self.kernel.to_form()?;
        kernel.covary_format = None;
        Ok(SavedClassifier {
            covary_format: Version,
            kernel,
            inference: self.inference,
            likelihood: self.likelihood,
            mean: SavedParam::if_written(&self.mean),
            noise_variance: SavedParam::if_written(&self.noise_variance),
            memory_limit: Limit(self.memory_limit),
            inducing: self.inducing.as_ref().map(InducingPoints::to_form).transpose()?,
            neighbors: self.neighbors,
        })
    }

    fn from_form(form: SavedClassifier) -> Result<Self> {
        let mut model =
            Self::new(BoxedKernel::from_form(form.kernel)?).with_memory_limit(form.memory_limit.0);
        (model.likelihood, model.neighbors) = (form.likelihood, form.neighbors);
        model.inducing = form.inducing.map(InducingPoints::from_form).transpose()?;
        for (param, saved) in
            [(&mut model.mean, form.mean), (&mut model.noise_variance, form.noise_variance)]
        {
            if saved.is_some() {
                *param = SavedParam::or_default(saved, 0.0);
            }
        }
        let model = model.with_inference(form.inference);
        model.check(0).map(|()| model)
    }
}

/// Each label is saved once, and each row as its place among them.
pub(crate) fn restore_labels<L: Label>(classes: &[L], indices: &[usize]) -> Result<Vec<L>> {
    saved::check_order(classes)?;
    let labels: Option<Vec<L>> = indices.iter().map(|&index| classes.get(index).cloned()).collect();
    match labels {
        Some(labels) if Classes::new(&labels, labels.len())?.labels == classes => Ok(labels),
        _ => Err(saved::damaged("its labels do not match its classes")),
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedClassPosterior<L> {
    covary_format: Version,
    prior: SavedClassifier,
    classes: Vec<L>,
    inputs: Vec<Vec<f64>>,
    labels: Vec<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fit_report: Option<FitReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    doubt: Option<Doubt>,
}

impl<L: Label> Saved for ClassPosterior<L> {
    type Form = SavedClassPosterior<L>;

    fn size(&self) -> f64 {
        self.model.size()
            + saved::size_of_rows(self.inputs().shape())
            + self.examples.of_row.len() as f64
    }

    fn to_form(&self) -> Result<Self::Form> {
        Ok(SavedClassPosterior {
            covary_format: Version,
            prior: self.model.to_form()?,
            classes: self.classes.clone(),
            inputs: saved::rows(self.inputs()),
            labels: self.examples.of_row.clone(),
            fit_report: self.report.clone().filter(|report| report.suits(self.model.params())),
            doubt: self.doubt.as_ref().map(|ensemble| ensemble.doubt.clone()),
        })
    }

    fn from_form(form: Self::Form) -> Result<Self> {
        let model = Classifier::from_form(form.prior)?;
        let report = form.fit_report.map(|report| report.checked(model.params())).transpose()?;
        let (classes, examples) =
            Examples::read(&form.inputs, &restore_labels(&form.classes, &form.labels)?)?;
        let mut posterior = Self::new(model, classes, examples)?;
        posterior.report =
            report.map(|own| own.restored(&*posterior.latents()[0].solved.factor)).transpose()?;
        let doubt =
            form.doubt.map(|doubt| doubt.checked(posterior.model.params(), 0)).transpose()?;
        doubt.into_iter().try_fold(posterior, Self::with_doubt)
    }
}

saved_type!(Classifier);
saved_type!(labelled ClassPosterior);
