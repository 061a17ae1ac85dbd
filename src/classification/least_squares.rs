//! Regression on targets of ±1, with one covariance for all classes: Rasmussen & Williams, section 6.5.

use super::calibration::Calibration;
use super::{ClassPrediction, Examples};
use crate::data::{Label, Observations, Points};
use crate::fit::{FitReport, Model, Request, Warning};
use crate::gp::latent::LatentFunction;
use crate::gp::{Covariance, Dense, Gram, Several, nugget};
use crate::kernels::BoxedKernel;
use crate::linalg::memory;
use crate::optimize::Evaluation;
use crate::params::Table;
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
#[derive(Clone, Debug)]
pub(crate) struct Regressed {
    /// Its own targets are zero.
    pub posterior: std::sync::Arc<Posterior>,
    weights: DMatrix<f64>,
    averages: Vec<f64>,
    calibration: Calibration,
    pub log_likelihood: f64,
}

impl Regressed {
    pub fn new(gp: Gp, examples: &Examples) -> Result<Self> {
        let (n, averages) = (examples.data.len(), examples.averages());
        let posterior =
            Posterior::dense(gp, Observations { y: DVector::zeros(n), ..examples.data.clone() })?;
        let targets = examples.centred_targets();
        let (weights, log_likelihood) =
            posterior.solve_several(&targets)?.map_err(|(_, error)| error)?;
        // Rasmussen & Williams (5.12).
        let variances = posterior.leave_one_out()?.variance;
        let means =
            targets.map_with_location(|i, j, y| averages[j] + y - weights[(i, j)] * variances[i]);
        let calibration = Calibration::fit(&means, &variances, examples);
        Ok(Self { posterior: posterior.into(), weights, averages, calibration, log_likelihood })
    }

    /// Warns unless held-out labels are predicted clearly better than by the classes' shares.
    pub fn examine(&self, examples: &Examples, report: &mut FitReport) {
        if self.calibration.score < examples.log_base_rate() + 2.0 {
            report.warn(Warning::AllNoise);
        }
    }

    pub fn latents(&self) -> Vec<LatentFunction> {
        self.posterior.latents(&self.weights, &self.averages)
    }

    /// `posterior` is its own, or the same with a kernel that reaches other points.
    pub fn predict<L: Label>(
        &self,
        posterior: &Posterior,
        classes: &[L],
        x: &DMatrix<f64>,
    ) -> Result<ClassPrediction<L>> {
        let variances = posterior.predict_observed(x)?.variance;
        let means = posterior
            .means_for(Points::of(x), &self.weights)?
            .map_with_location(|_, j, mean| mean + self.averages[j]);
        ClassPrediction::normalised(classes, self.calibration.logits(&means, &variances))
    }
}

/// The regression's likelihood. Its slots are the kernel's, and then the noise variance.
pub(crate) struct LeastSquaresModel<'a> {
    kernel: &'a BoxedKernel,
    table: &'a Table,
    examples: Examples,
    most_at_once: usize,
}

impl<'a> LeastSquaresModel<'a> {
    pub fn new(
        kernel: &'a BoxedKernel,
        table: &'a Table,
        mut examples: Examples,
        limit: u64,
    ) -> Result<Self> {
        let bytes = Dense::check_fit_memory(2.0, &examples.data, table.owners().len(), 0.0, limit)?;
        examples.data.y.add_scalar_mut(-examples.data.y.mean());
        Ok(Self { kernel, table, examples, most_at_once: memory::most_at_once(bytes, limit) })
    }

    fn gram<'b>(&'b self, slots: &'b [f64]) -> Gram<'b> {
        Gram { kernel: self.kernel.term(slots), points: self.examples.data.points() }
    }

    /// What the search adds to each row's noise.
    fn nuggets(&self, slots: &[f64]) -> DVector<f64> {
        DVector::from(self.gram(slots).diagonal()) * nugget(self.examples.data.len())
    }
}

impl Model for LeastSquaresModel<'_> {
    fn table(&self) -> &Table {
        self.table
    }

    fn kernel(&self) -> &BoxedKernel {
        self.kernel
    }

    fn data(&self) -> &Observations {
        &self.examples.data
    }

    fn most_at_once(&self) -> usize {
        self.most_at_once
    }

    fn subset(&self, rows: &[usize]) -> Self {
        Self { examples: self.examples.select(rows), ..*self }
    }

    fn settle(&self, values: &mut [f64]) {
        let nugget = self.nuggets(&self.table.spread(values)).mean();
        self.table.raise(values, self.kernel.tree().slots, nugget);
    }

    fn evaluate(&self, request: &Request<'_>) -> Result<Option<Evaluation>> {
        let (gram, n) = (self.gram(request.slots), self.data().len());
        let noise = self.nuggets(request.slots).add_scalar(request.slots[gram.slots()]);
        let Ok(dense) = Dense::new(&gram, noise.as_slice(), &DVector::zeros(n), None)? else {
            return Ok(None);
        };
        let several = Several::new(&dense, self.examples.centred_targets())?;
        request
            .answer(several.log_likelihood(), || several.slopes(&gram, nugget(n), request, false))
    }
}
