//! A sum of views, given labels.

use super::assembly::Assembly;
use super::{MultiView, ViewQuery};
use crate::classification::{ClassPrediction, Examples, Regressed};
use crate::data::{Classes, Label, Points};
use crate::fit::{FitReport, Summary};
use crate::gp::{Covariance, Gram};
use crate::kernels::BoxedKernel;
use crate::params::{NamedParam, significant};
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
            &self.regressed.posterior.reaching(terms.into_iter().sum()),
            &self.classes,
            &x,
        )
    }

    /// Each view's weight α: the prior variance that it gives the average training example.
    pub fn weights(&self) -> DVector<f64> {
        self.assembly.weights(self.assembly.table.slot_values(), &self.assembly.x)
    }

    /// The same for each of some examples: a row for each, and a column for each view.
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

    /// The value of one parameter.
    ///
    /// # Errors
    /// If no parameter has this name. The error lists those that exist.
    pub fn param(&self, name: &str) -> Result<f64> {
        self.assembly.param(name)
    }

    /// The log marginal likelihood of the ±1 targets, with no penalty in it.
    pub fn log_marginal_likelihood(&self) -> f64 {
        self.regressed.log_likelihood
    }

    /// How the fit went, or `None` if this came from [`MultiView::condition`].
    pub fn fit_report(&self) -> Option<&FitReport> {
        self.report.as_ref()
    }
}

/// The classes, the weights, the likelihood, a table of the parameters and any warnings.
impl<L: Label> fmt::Display for MultiViewPosterior<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "Multi-view classifier on {}\nclasses: {:?}",
            self.examples.data, self.classes
        )?;
        for (name, weight) in self.assembly.views.names.iter().zip(&self.weights()) {
            writeln!(f, "weight of {}: {}", name.escape_debug(), significant(*weight, 3))?;
        }
        writeln!(f, "log marginal likelihood: {:.4}", self.log_marginal_likelihood())?;
        Summary::new(self.params(), self.fit_report()).fmt(f)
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
