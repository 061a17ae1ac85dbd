//! The saved forms of multi-view models. Views are saved as given, and fitted values beside them.

use super::assembly::{Assembly, Views};
use super::co_training::Partial;
use super::failures::Failures;
use super::view::Content;
use super::{CoTraining, CoTrainingPosterior, MultiView, MultiViewPosterior, View};
use crate::Result;
use crate::classification::restore_labels;
use crate::data::{Classes, Label};
use crate::fit::FitReport;
use crate::kernels::{BoxedKernel, SavedKernel};
use crate::saved::{self, Limit, Saved, SavedParam, Version, damaged, saved_type};
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedMultiView {
    #[serde(default)]
    covary_format: Version,
    #[serde(default)]
    localised: bool,
    l1_penalty: f64,
    l2_penalty: f64,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    noise_variance: Option<SavedParam>,
    #[serde(default, skip_serializing_if = "Limit::is_default")]
    memory_limit: Limit,
}

impl Saved for MultiView {
    type Form = SavedMultiView;

    fn to_form(&self) -> Result<SavedMultiView> {
        self.check()?;
        Ok(SavedMultiView {
            covary_format: Version,
            localised: self.is_localised,
            l1_penalty: self.penalties[0],
            l2_penalty: self.penalties[1],
            noise_variance: SavedParam::if_written(&self.noise_variance),
            memory_limit: Limit(self.memory_limit),
        })
    }

    fn from_form(form: SavedMultiView) -> Result<Self> {
        let model = Self {
            is_localised: form.localised,
            penalties: [form.l1_penalty, form.l2_penalty],
            noise_variance: SavedParam::or_default(
                form.noise_variance,
                Self::weighted().noise_variance.value,
            ),
            memory_limit: form.memory_limit.0,
        };
        model.check().map(|()| model)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedCoTraining {
    #[serde(default)]
    covary_format: Version,
    #[serde(default)]
    heteroscedastic: bool,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    view_noise_variance: Option<SavedParam>,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    noise_variance: Option<SavedParam>,
    #[serde(default, skip_serializing_if = "Limit::is_default")]
    memory_limit: Limit,
}

impl Saved for CoTraining {
    type Form = SavedCoTraining;

    fn to_form(&self) -> Result<SavedCoTraining> {
        Ok(SavedCoTraining {
            covary_format: Version,
            heteroscedastic: self.is_heteroscedastic,
            view_noise_variance: SavedParam::if_written(&self.view_noise_variance),
            noise_variance: SavedParam::if_written(&self.noise_variance),
            memory_limit: Limit(self.memory_limit),
        })
    }

    fn from_form(form: SavedCoTraining) -> Result<Self> {
        let [view_noise_variance, noise_variance] = [form.view_noise_variance, form.noise_variance]
            .map(|saved| SavedParam::or_default(saved, Self::new().noise_variance.value));
        Ok(Self {
            is_heteroscedastic: form.heteroscedastic,
            view_noise_variance,
            noise_variance,
            memory_limit: form.memory_limit.0,
        })
    }
}

/// `rows` are points, or with no `kernel` a Gram matrix.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedView {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    kernel: Option<SavedKernel>,
    rows: Vec<Vec<f64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    failures: Option<SavedFailures>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedFailures {
    by_crowding: bool,
    /// The cell of each row, and the verdict on each cell.
    cells: Vec<usize>,
    has_failed: Vec<bool>,
}

impl SavedFailures {
    fn of(Failures { cells, has_failed, crowding }: &Failures) -> Self {
        Self {
            by_crowding: crowding.is_some(),
            cells: cells.of_row.clone(),
            has_failed: has_failed.clone(),
        }
    }

    fn restore(self, view: &Content) -> Result<Failures> {
        let used = BTreeSet::from_iter(self.cells.iter().copied());
        if self.cells.len() != view.x.nrows()
            || used.is_empty()
            || used.into_iter().ne(0..self.has_failed.len())
        {
            return Err(damaged("its cells do not match its rows"));
        }
        Ok(Failures {
            has_failed: self.has_failed,
            ..Failures::restore(view, self.by_crowding, self.cells)?
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedViewPosterior<Model, L> {
    covary_format: Version,
    prior: Model,
    classes: Vec<L>,
    labels: Vec<usize>,
    /// Which rows have those labels, unless all do.
    #[serde(skip_serializing_if = "Option::is_none")]
    labelled_rows: Option<Vec<usize>>,
    values: BTreeMap<String, f64>,
    views: Vec<SavedView>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fit_report: Option<FitReport>,
}

impl<Model, L: Label> SavedViewPosterior<Model, L> {
    fn of(
        prior: Model,
        assembly: &Assembly,
        classes: &[L],
        labels: &[usize],
        report: Option<&FitReport>,
    ) -> Result<Self> {
        let Views { names, contents, failures } = &assembly.views;
        let params = assembly.table.params();
        let views = contents.iter().enumerate().map(|(index, content)| {
            Ok(SavedView {
                name: names[index].clone(),
                kernel: content.gram.is_none().then(|| content.kernel.to_form()).transpose()?,
                rows: saved::rows(table(content)),
                failures: failures[index].as_ref().map(SavedFailures::of),
            })
        });
        Ok(Self {
            covary_format: Version,
            prior,
            classes: classes.into(),
            labels: labels.into(),
            labelled_rows: None,
            values: params.iter().map(|param| (param.name().into(), param.value())).collect(),
            views: views.collect::<Result<_>>()?,
            fit_report: report.filter(|report| report.suits(params)).cloned(),
        })
    }
}

fn table(view: &Content) -> &DMatrix<f64> {
    view.gram.as_ref().map_or(&view.x, |gram| &gram.training)
}

/// With a cell for each row of each view, and the labels and their rows.
fn size_of_views(views: &Views) -> f64 {
    let tables = views.contents.iter().map(|view| saved::size_of_rows(table(view).shape()));
    tables.sum::<f64>() + ((views.contents.len() + 2) * views.rows()) as f64
}

/// The views, as `assemble` joins them and with these `values`.
fn restore(
    forms: Vec<SavedView>,
    values: &BTreeMap<String, f64>,
    assemble: impl FnOnce(Views) -> Result<Assembly>,
) -> Result<Assembly> {
    let (mut given, mut all_failures) = (Vec::new(), Vec::new());
    for SavedView { name, kernel, rows, failures } in forms {
        let kernel = kernel.map(BoxedKernel::from_form).transpose()?;
        given.push(
            kernel.map_or_else(|| View::gram(&rows), |kernel| View::new(kernel, &rows)).named(name),
        );
        all_failures.push(failures);
    }
    let mut views = Views::read(&given)?;
    let restored = views
        .contents
        .iter()
        .zip(all_failures)
        .map(|(view, saved)| saved.map(|saved| saved.restore(view)).transpose());
    views.failures = restored.collect::<Result<_>>()?;
    let assembly = assemble(views)?;
    let params = assembly.table.params();
    if values.len() != params.len() || params.iter().any(|param| !values.contains_key(param.name()))
    {
        return Err(damaged("its values do not match its parameters"));
    }
    let values = Vec::from_iter(params.iter().map(|param| values[param.name()]));
    assembly.with_values(&values)
}

impl<L: Label> Saved for MultiViewPosterior<L> {
    type Form = SavedViewPosterior<SavedMultiView, L>;

    fn size(&self) -> f64 {
        size_of_views(&self.assembly.views)
    }

    fn to_form(&self) -> Result<Self::Form> {
        SavedViewPosterior::of(
            self.model.to_form()?,
            &self.assembly,
            &self.classes,
            &self.examples.of_row,
            self.fit_report(),
        )
    }

    fn from_form(form: Self::Form) -> Result<Self> {
        let model = MultiView::from_form(form.prior)?;
        let assembly = restore(form.views, &form.values, |views| model.assemble(views))?;
        let classes =
            Classes::new(&restore_labels(&form.classes, &form.labels)?, assembly.views.rows())?;
        let mut posterior = Self::new(model, assembly, classes)?;
        posterior.report =
            form.fit_report.map(|report| report.checked(posterior.params())).transpose()?;
        Ok(posterior)
    }
}

impl<L: Label> Saved for CoTrainingPosterior<L> {
    type Form = SavedViewPosterior<SavedCoTraining, L>;

    fn size(&self) -> f64 {
        size_of_views(&self.assembly.views)
    }

    fn to_form(&self) -> Result<Self::Form> {
        let Partial { classes, order } = &self.labels;
        let form = SavedViewPosterior::of(
            self.model.to_form()?,
            &self.assembly,
            &classes.labels,
            &classes.of_row,
            self.fit_report(),
        )?;
        Ok(SavedViewPosterior { labelled_rows: Some(order[..classes.of_row.len()].into()), ..form })
    }

    fn from_form(form: Self::Form) -> Result<Self> {
        let model = CoTraining::from_form(form.prior)?;
        let assembly = restore(form.views, &form.values, |views| model.assemble(views))?;
        let (n, known) = (assembly.views.rows(), restore_labels(&form.classes, &form.labels)?);
        let (rows, mut labels) =
            (form.labelled_rows.unwrap_or_else(|| (0..n).collect()), vec![None; n]);
        if rows.len() != known.len()
            || !rows.is_sorted_by(|a, b| a < b)
            || rows.last().is_some_and(|&last| last >= n)
        {
            return Err(damaged("its labelled rows do not match its labels"));
        }
        rows.into_iter().zip(known).for_each(|(row, label)| labels[row] = Some(label));
        let mut trained = Self::new(model, assembly, Partial::new(&labels, n)?)?;
        trained.report =
            form.fit_report.map(|report| report.checked(trained.params())).transpose()?;
        Ok(trained)
    }
}

saved_type!(MultiView, CoTraining);
saved_type!(labelled MultiViewPosterior);
saved_type!(labelled CoTrainingPosterior);
