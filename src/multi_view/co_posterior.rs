//! What co-training concludes about the unlabelled examples.

use super::CoTraining;
use super::assembly::Assembly;
use super::co_training::Partial;
use crate::classification::{ClassPrediction, Examples, Regressed};
use crate::data::Label;
use crate::fit::{FitReport, Summary};
use crate::gp::Stored;
use crate::kernels::Precomputed;
use crate::linalg::InverseFactor;
use crate::params::NamedParam;
use crate::{Gp, Result};
use nalgebra::DMatrix;
use std::fmt;

/// The outcome of [`CoTraining`]. It prints as a table of its parameters.
///
/// ```
/// use covary::multi_view::{CoTraining, View};
/// use covary::prelude::*;
///
/// let views = [[0.0, 1.0, 5.0, 6.0], [3.0, 2.0, 9.0, 8.0]].map(|x| View::new(Rbf::new(2.0), &x));
/// let trained = CoTraining::new().condition(&views, &[None, Some(false), Some(true), None])?;
/// assert_eq!(trained.unlabeled_rows(), [0, 3]);
/// assert_eq!(trained.prediction().labels(), [false, true]);
/// assert_eq!(trained.noise_variances()[(3, 1)], 0.1);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone)]
pub struct CoTrainingPosterior<L> {
    pub(super) model: CoTraining,
    pub(super) assembly: Assembly,
    pub(super) labels: Partial<L>,
    prediction: ClassPrediction<L>,
    noise_variances: DMatrix<f64>,
    regressed: Regressed,
    examples: Examples,
    pub(super) report: Option<FitReport>,
}

impl<L: Label> CoTrainingPosterior<L> {
    pub(super) fn new(model: CoTraining, assembly: Assembly, labels: Partial<L>) -> Result<Self> {
        let slots = assembly.table.slot_values();
        let consensus = labels.consensus(&assembly, model.memory_limit)?;
        let (solved, count) = (consensus.solve(slots, 0.0)??, labels.classes.of_row.len());
        let gram = Precomputed {
            training: Stored::from_lower(solved.columns.rows(0, count).into()).into_matrix().into(),
            cross: solved.columns.rows_range(count..).into_owned().into(),
            diagonal: InverseFactor::new(&solved.precision)?.inverse_diagonal().split_off(count),
        };
        let gp = Gp::new(gram.kernel(1.0.into()))
            .with_noise_variance(slots[slots.len() - 1])
            .with_memory_limit(model.memory_limit);
        let examples = Examples::new(gram.indices(false), labels.classes.of_row.clone());
        let regressed = Regressed::new(gp, &examples)?;
        let prediction =
            regressed.predict(&regressed.posterior, &labels.classes.labels, &gram.indices(true))?;

        let mut noise_variances = DMatrix::zeros(labels.order.len(), assembly.terms.len());
        for view in 0..assembly.terms.len() {
            labels
                .order
                .iter()
                .zip(consensus.noises(slots, view))
                .for_each(|(&row, noise)| noise_variances[(row, view)] = noise);
        }
        Ok(Self {
            model,
            assembly,
            labels,
            prediction,
            noise_variances,
            regressed,
            examples,
            report: None,
        })
    }

    pub(super) fn reported(self, mut report: FitReport) -> Self {
        // Holding out one of a class's two or three labels proves nothing.
        if self.examples.of_row.len() > 3 * self.examples.shares.len() {
            self.regressed.examine(&self.examples, &mut report);
        }
        Self { report: Some(report), ..self }
    }

    /// The settings that it came from. The fitted values are in [`params`](Self::params).
    pub fn model(&self) -> &CoTraining {
        &self.model
    }

    /// The probability of each class for each of the [`unlabeled_rows`](Self::unlabeled_rows).
    pub fn prediction(&self) -> &ClassPrediction<L> {
        &self.prediction
    }

    /// The examples that had no label, in ascending order.
    pub fn unlabeled_rows(&self) -> &[usize] {
        &self.labels.order[self.labels.classes.of_row.len()..]
    }

    /// How far each view may stray from the consensus: a row for each example, and a column for each
    /// view. A view is ignored where this is large against its kernel's variance.
    pub fn noise_variances(&self) -> &DMatrix<f64> {
        &self.noise_variances
    }

    /// Each view's parameters, after its name, and then the labels' `noise_variance`.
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

    /// The log marginal likelihood of the labelled examples' ±1 targets.
    pub fn log_marginal_likelihood(&self) -> f64 {
        self.regressed.log_likelihood
    }

    /// How the fit went, or `None` if this came from [`CoTraining::condition`].
    pub fn fit_report(&self) -> Option<&FitReport> {
        self.report.as_ref()
    }
}

/// The classes, the likelihood, a table of the parameters and any warnings.
impl<L: Label> fmt::Display for CoTrainingPosterior<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Partial { classes, order } = &self.labels;
        writeln!(
            f,
            "Co-training on {} examples, {} with labels\nclasses: {:?}",
            order.len(),
            classes.of_row.len(),
            classes.labels
        )?;
        writeln!(f, "log marginal likelihood: {:.4}", self.regressed.log_likelihood)?;
        Summary::new(self.params(), self.fit_report()).fmt(f)
    }
}

impl<L: Label> fmt::Debug for CoTrainingPosterior<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CoTrainingPosterior")
            .field("classes", &self.labels.classes.labels)
            .field("params", &self.params())
            .finish_non_exhaustive()
    }
}
