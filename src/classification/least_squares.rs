//! Regression on targets of ±1, with one covariance for all classes: Rasmussen & Williams, section 6.5.

use super::calibration::Calibration;
use super::{ClassPrediction, Examples};
use crate::data::Label;
use crate::fit::{FitReport, Hints, Model, Request, Warning};
use crate::gp::{LatentFunction, MultipleTargets};
use crate::inference::GaussianLikelihood;
use crate::kernels::BoxedKernel;
use crate::numeric::{Evaluation, Points};
use crate::params::Table;
use crate::solver::{Covariance, Effort, Gram, Plan};
use crate::{Gp, Posterior, ProcessExt, Result};
use nalgebra::{DMatrix, DVector};

impl Examples {
    /// The average target of each class that is modelled.
    fn averages(&self) -> Vec<f64> {
        self.modelled().map(|class| 2.0 * self.shares[class] - 1.0).collect()
    }

    /// Their targets less those averages, a column each.
    pub fn centred_targets(&self) -> DMatrix<f64> {
        let columns = self
            .modelled()
            .zip(self.averages())
            .map(|(class, average)| self.signs(class).add_scalar(-average));
        DMatrix::from_columns(&Vec::from_iter(columns))
    }
}

/// The regression's posterior, and how it becomes probabilities.
#[derive(Clone)]
pub(crate) struct Regressed {
    /// Its own targets are zero.
    pub posterior: std::sync::Arc<Posterior>,
    targets: MultipleTargets,
    averages: Vec<f64>,
    shares: Vec<f64>,
    calibration: Calibration,
    pub log_likelihood: f64,
}

impl Regressed {
    pub fn new(gp: Gp, examples: &Examples) -> Result<Self> {
        let (centred, averages) = (examples.centred_targets(), examples.averages());
        let (posterior, targets) =
            Posterior::of_columns(gp, &examples.data, &centred, |_, error| error)?;
        let (weights, log_likelihood) = (targets.weights(), targets.log_likelihood());
        // Rasmussen & Williams (5.12).
        let variances = posterior.leave_one_out()?.variance;
        let means =
            centred.map_with_location(|i, j, y| averages[j] + y - weights[(i, j)] * variances[i]);
        let calibration = Calibration::fit(&means, &variances, examples);
        Ok(Self {
            posterior: posterior.into(),
            targets,
            averages,
            shares: examples.shares.clone(),
            calibration,
            log_likelihood,
        })
    }

    /// Warns unless held-out labels are predicted clearly better than by the classes' shares.
    pub fn examine(&self, examples: &Examples, report: &mut FitReport) {
        if self.calibration.score() < examples.log_base_rate() + 2.0 {
            report.warn(Warning::AllNoise);
        }
    }

    pub fn latents(&self) -> Vec<LatentFunction> {
        self.targets.latents(&self.posterior, &self.averages)
    }

    /// `posterior` is its own, or the same with a kernel that reaches other points.
    pub fn predict<L: Label>(
        &self,
        posterior: &Posterior,
        classes: &[L],
        x: &DMatrix<f64>,
    ) -> Result<ClassPrediction<L>> {
        let variances = posterior.predict_observed(x)?.variance;
        let means = self
            .targets
            .means(posterior, Points::of(x))?
            .map_with_location(|_, j, mean| mean + self.averages[j]);
        ClassPrediction::normalised(
            classes,
            &self.shares,
            self.calibration.logits(&means, &variances),
        )
    }
}

/// The regression's likelihood. Its slots are the kernel's, and then the noise variance.
pub(crate) struct LeastSquaresModel<'a> {
    kernel: &'a BoxedKernel,
    table: &'a Table,
    pub examples: Examples,
    plan: Plan,
    most_at_once: usize,
}

impl<'a> LeastSquaresModel<'a> {
    pub fn new(
        kernel: &'a BoxedKernel,
        table: &'a Table,
        examples: Examples,
        limit: u64,
    ) -> Result<Self> {
        let plan = Plan::new(kernel.term(table.slot_values()), examples.data.points(), limit);
        let most_at_once = plan.check_search_memory(
            1.0,
            table.owners().len(),
            3.0 * examples.data.size()
                + MultipleTargets::COPIES
                    * (examples.data.len() * examples.modelled().len()) as f64,
        )?;
        Ok(Self { kernel, table, examples, plan, most_at_once })
    }

    fn gram<'b>(&'b self, slots: &'b [f64]) -> Gram<'b> {
        Gram { kernel: self.kernel.term(slots), points: self.examples.data.points() }
    }
}

impl Model for LeastSquaresModel<'_> {
    fn hints(&self) -> Hints<'_> {
        self.examples.hints(self.table, self.kernel, 1.0, true, self.most_at_once)
    }

    fn effort(&self) -> Effort {
        self.plan.cost.effort
    }

    fn subset(&self, rows: &[usize]) -> Self {
        let examples = self.examples.select(rows);
        let plan = Plan::new(
            self.kernel.term(self.table.slot_values()),
            examples.data.points(),
            self.plan.memory_limit,
        );
        Self { examples, plan, ..*self }
    }

    fn fold_jitter_into_noise(&self, values: &mut [f64]) {
        let variance = DVector::from(self.gram(&self.table.spread(values)).diagonal()).mean();
        self.table.raise(values, self.kernel.tree().slots, self.plan.search_jitter() * variance);
    }

    fn evaluate(&self, request: &Request<'_>) -> Result<Option<Evaluation>> {
        let (gram, targets) =
            (self.gram(request.slots), self.examples.centred_targets().data.into());
        let noise = |_| request.slots[gram.slots()];
        let likelihood = GaussianLikelihood::new(
            &self.plan,
            &gram,
            self.plan.search_jitter(),
            noise,
            targets,
            None,
        )?;
        likelihood.map_or(Ok(None), |likelihood| {
            request.answer(likelihood.value(), || likelihood.slopes(request, false))
        })
    }
}
