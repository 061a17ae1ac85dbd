//! A sum of views, given labels.

use super::assembly::{Assembly, Views};
use super::penalty::Penalised;
use super::{MultiView, View, ViewQuery};
use crate::classification::{ClassPrediction, Examples, LeastSquaresModel, Regressed};
use crate::data::{Classes, Label};
use crate::fit::{self, FitOptions, FitReport, ParamTable, model_methods};
use crate::kernels::BoxedKernel;
use crate::numeric::Points;
use crate::params::{NamedParam, significant};
use crate::solver::{Covariance, Gram};
use crate::{Gp, Result};
use nalgebra::{DMatrix, DVector};
use std::fmt;

/// A [`MultiView`] model given labels. It prints as a table of its parameters.
///
/// ```
/// use covary::multi_view::{MultiView, View, ViewQuery};
/// use covary::prelude::*;
///
/// // One table, of which each view takes some columns.
/// let x = [[0.0, 5.0, 1.0], [0.2, 4.0, 1.1], [3.0, 1.0, 0.9], [3.1, 0.0, 1.0]];
/// let views = [View::new(Rbf::new(2.0).on(0..2), &x), View::new(Linear::new().on([2]), &x)];
/// let posterior = MultiView::weighted().condition(&views, &[1, 1, 2, 2])?;
///
/// let query = ViewQuery::new(&[[2.8, 0.5, 1.0]]);
/// assert_eq!(posterior.predict(&[query.clone(), query])?.labels(), [2]);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone)]
pub struct MultiViewPosterior<L> {
    pub(super) model: MultiView,
    pub(super) assembly: Assembly,
    pub(super) classes: Vec<L>,
    pub(super) examples: Examples,
    pub(super) regressed: Regressed,
    pub(super) report: Option<FitReport>,
}

impl MultiView {
    /// The posterior given a label for each example, with every parameter as written.
    ///
    /// # Errors
    /// If a view is invalid, which the error names; if the labels are not one for each example or are
    /// all the same; if a setting is out of range; or if the work would pass the memory limit.
    pub fn condition<L: Label>(
        &self,
        views: &[View],
        labels: &[L],
    ) -> Result<MultiViewPosterior<L>> {
        let (assembly, classes) = self.read(Views::read(views)?, labels)?;
        MultiViewPosterior::new(self.clone(), assembly, classes)
    }

    /// The posterior with every parameter learned that is not fixed.
    ///
    /// # Errors
    /// As [`condition`](Self::condition), and if there are more than 1,024 free parameters.
    pub fn fit<L: Label>(&self, views: &[View], labels: &[L]) -> Result<MultiViewPosterior<L>> {
        self.fit_with(views, labels, FitOptions::new())
    }

    /// [`fit`](Self::fit), with options.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), and if a limit in the options is 0 or the objective is not the default.
    pub fn fit_with<L: Label>(
        &self,
        views: &[View],
        labels: &[L],
        options: FitOptions<'_>,
    ) -> Result<MultiViewPosterior<L>> {
        options.ensure_likelihood("a classifier")?;
        let (assembly, classes) = self.read(Views::read(views)?.centred(), labels)?;
        let (assembly, mut report) = self.search(assembly, &classes.of_row, &options)?;
        let posterior = MultiViewPosterior::new(self.clone(), assembly, classes)?;
        posterior.regressed.examine(&posterior.examples, &mut report);
        Ok(MultiViewPosterior { report: Some(report), ..posterior })
    }

    fn search(
        &self,
        assembly: Assembly,
        classes: &[usize],
        options: &FitOptions<'_>,
    ) -> Result<(Assembly, FitReport)> {
        let examples = Examples::new(assembly.x.clone(), classes.into()).without_copies();
        let likelihood =
            LeastSquaresModel::new(&assembly.kernel, &assembly.table, examples, self.memory_limit)?;
        let model = Penalised { likelihood, assembly: &assembly, penalties: self.penalties };
        let mut found = fit::search(&model, options)?;
        model.prune(&mut found)?;
        Ok((assembly.with_values(&found.values)?, found.report))
    }

    fn read<L: Label>(&self, mut views: Views, labels: &[L]) -> Result<(Assembly, Classes<L>)> {
        self.check()?;
        let classes = Classes::new(labels, views.rows())?;
        if self.is_localised {
            views = views.examined(
                &Vec::from_iter(0..labels.len()),
                &classes.of_row,
                self.memory_limit,
            )?;
        }
        Ok((self.assemble(views)?, classes))
    }
}

impl<L: Label> MultiViewPosterior<L> {
    pub(super) fn new(model: MultiView, assembly: Assembly, classes: Classes<L>) -> Result<Self> {
        let slots = assembly.table.slot_values();
        let examples = Examples::new(assembly.x.clone(), classes.of_row);
        let gp = Gp::new(assembly.kernel.with_slots_fixed(slots))
            .with_noise_variance(slots[slots.len() - 1]);
        let regressed = Regressed::new(gp.with_memory_limit(model.memory_limit), &examples)?;
        Ok(Self { model, assembly, classes: classes.labels, examples, regressed, report: None })
    }

    /// The settings that it came from. The fitted values are in [`params`](Self::params).
    pub fn model(&self) -> &MultiView {
        &self.model
    }

    /// The distinct labels, in ascending order.
    pub fn classes(&self) -> &[L] {
        &self.classes
    }

    /// The probability of each class for some new examples, given a query for each view.
    ///
    /// # Errors
    /// If a query is invalid or does not match its view, which the error names, or if a diagonal is too
    /// small for its cross matrix.
    pub fn predict(&self, queries: &[ViewQuery]) -> Result<ClassPrediction<L>> {
        let (x, terms) = self.assembly.answer(queries)?;
        self.regressed.predict(
            &self.regressed.posterior.with_query_kernel(terms.into_iter().sum()),
            &self.classes,
            &x,
        )
    }

    /// Each view's weight α: the prior variance that it gives the average training example. They are in the views' order, and
    /// the printed posterior has each beside its name.
    pub fn weights(&self) -> DVector<f64> {
        self.assembly.weights(self.assembly.table.slot_values(), &self.assembly.x)
    }

    /// The same, each with its view's name.
    pub fn named_weights(&self) -> Vec<(&str, f64)> {
        self.assembly
            .views
            .names
            .iter()
            .zip(&self.weights())
            .map(|(name, &weight)| (&name[..], weight))
            .collect()
    }

    /// The [`weights`](Self::weights) for each of some examples: a row for each, and a column for each view.
    ///
    /// # Errors
    /// As [`predict`](Self::predict).
    pub fn local_weights(&self, queries: &[ViewQuery]) -> Result<DMatrix<f64>> {
        let (x, terms) = self.assembly.answer(queries)?;
        let variances =
            |(term, (_, own)): (&BoxedKernel, &(BoxedKernel, std::ops::Range<usize>))| {
                Gram {
                    kernel: term.term(&self.assembly.table.slot_values()[own.clone()]),
                    points: Points::of(&x),
                }
                .diagonal()
            };
        let weights = DMatrix::from_iterator(
            x.nrows(),
            self.assembly.terms.len(),
            terms.iter().zip(&self.assembly.terms).flat_map(variances),
        );
        crate::error::ensure_finite("the weight", weights.column_sum().as_slice()).map(|()| weights)
    }

    /// Each view's parameters, after its name, and then `noise_variance`.
    pub fn params(&self) -> &[NamedParam] {
        self.assembly.table.params()
    }

    model_methods!(param of assembly.table);

    /// The log marginal likelihood of the ±1 targets, with no penalty in it.
    pub fn log_marginal_likelihood(&self) -> f64 {
        self.regressed.log_likelihood
    }

    model_methods!(fit_report);
}

/// The classes, the weights, the likelihood, a table of the parameters and any warnings.
impl<L: Label> fmt::Display for MultiViewPosterior<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "Multi-view classifier on {}\nclasses: {:?}",
            self.examples.data, self.classes
        )?;
        for (name, weight) in self.named_weights() {
            writeln!(f, "weight of {}: {}", name.escape_debug(), significant(weight, 3))?;
        }
        writeln!(f, "log marginal likelihood: {:.4}", self.log_marginal_likelihood())?;
        ParamTable::new(self.params(), self.fit_report()).fmt(f)
    }
}

impl<L: Label> fmt::Debug for MultiViewPosterior<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MultiViewPosterior")
            .field("classes", &self.classes)
            .field("params", &self.params())
            .finish_non_exhaustive()
    }
}
