//! What co-training concludes about the unlabelled examples.

use super::assembly::{Assembly, Views};
use super::co_training::Partial;
use super::precomputed::Precomputed;
use super::{CoTraining, View};
use crate::classification::{ClassPrediction, Examples, Regressed};
use crate::data::Label;
use crate::fit::{self, FitOptions, FitReport, Found, ParamTable, model_methods};
use crate::numeric::InverseFactor;
use crate::params::NamedParam;
use crate::solver::CachedCovariance;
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

impl CoTraining {
    /// Predicts the examples whose label is `None`, with every parameter as written.
    ///
    /// # Errors
    /// As [`MultiView::condition`](super::MultiView::condition), and if a view's kernel is singular and
    /// it has no noise.
    pub fn condition<L: Label>(
        &self,
        views: &[View],
        labels: &[Option<L>],
    ) -> Result<CoTrainingPosterior<L>> {
        let (assembly, labels) = self.read(Views::read(views)?, labels)?;
        CoTrainingPosterior::new(self.clone(), assembly, labels)
    }

    /// The same at the parameters that maximise the labels' marginal likelihood.
    ///
    /// A few labels cannot determine a kernel, so every parameter that has no prior of its own gets one
    /// about the scale that the data suggests.
    ///
    /// # Errors
    /// As [`condition`](Self::condition), and if there are more than 1,024 free parameters.
    pub fn fit<L: Label>(
        &self,
        views: &[View],
        labels: &[Option<L>],
    ) -> Result<CoTrainingPosterior<L>> {
        self.fit_with(views, labels, FitOptions::new())
    }

    /// [`fit`](Self::fit), with options.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), and if a limit in the options is 0 or the objective is not the default.
    pub fn fit_with<L: Label>(
        &self,
        views: &[View],
        labels: &[Option<L>],
        options: FitOptions<'_>,
    ) -> Result<CoTrainingPosterior<L>> {
        options.ensure_likelihood("a classifier")?;
        let (assembly, labels) = self.read(Views::read(views)?.centred(), labels)?;
        let Found { values, report } =
            fit::search(&labels.consensus(&assembly, self.memory_limit)?, &options)?;
        Ok(CoTrainingPosterior::new(self.clone(), assembly.with_values(&values)?, labels)?
            .reported(report))
    }

    fn read<L: Label>(
        &self,
        mut views: Views,
        labels: &[Option<L>],
    ) -> Result<(Assembly, Partial<L>)> {
        let labels = Partial::new(labels, views.rows())?;
        if self.is_heteroscedastic {
            let classes = &labels.classes.of_row;
            views = views.examined(&labels.order[..classes.len()], classes, self.memory_limit)?;
        }
        Ok((self.assemble(views)?, labels))
    }
}

impl<L: Label> CoTrainingPosterior<L> {
    pub(super) fn new(model: CoTraining, assembly: Assembly, labels: Partial<L>) -> Result<Self> {
        let slots = assembly.table.slot_values();
        let consensus = labels.consensus(&assembly, model.memory_limit)?;
        let (solved, count) = (consensus.solve(slots, 0.0)??, labels.classes.of_row.len());
        let gram = Precomputed {
            training: CachedCovariance::from_lower(solved.columns.rows(0, count).into())
                .into_matrix()
                .into(),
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

    model_methods!(param of assembly.table);

    /// The log marginal likelihood of the labelled examples' ±1 targets.
    pub fn log_marginal_likelihood(&self) -> f64 {
        self.regressed.log_likelihood
    }

    model_methods!(fit_report);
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
        ParamTable::new(self.params(), self.fit_report()).fmt(f)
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
