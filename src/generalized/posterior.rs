//! The generalised model given data.

use super::GeneralizedGp;
use super::solution::GeneralizedSolution;
use crate::data::Observations;
use crate::fit::{Doubt, FitReport, ParamTable, Warning, model_methods};
use crate::gp::LatentFunction;
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};
use std::fmt;
use std::sync::Arc;

/// A [`GeneralizedGp`] given data. It prints as a table of its parameters.
///
/// | Call | Is about |
/// |---|---|
/// | [`predict_observed`](Self::predict_observed) | A new target |
/// | [`predict`](Self::predict) | Its expected value, such as a rate or a probability |
/// | [`latent`](Self::latent) | The latent function, with its slopes and components |
///
/// ```
/// use covary::generalized::{Family, GeneralizedGp};
/// use covary::prelude::*;
///
/// let (dose, dead) = ([1.0, 2.0, 3.0, 4.0, 5.0, 6.0], [0.0, 2.0, 7.0, 14.0, 19.0, 20.0]);
/// let model = GeneralizedGp::new(Gp::new(Matern::new(1.0)), Family::binomial());
/// let posterior = model.fit(&dose, &Targets::new(&dead).with_trials(&[20.0; 6]))?;
/// println!("{posterior}");
///
/// let (lower, upper) = posterior.predict(&[3.4])?.interval(0.95)?;
/// assert!(lower[0] < 0.5 && 0.5 < upper[0]);
/// assert_eq!(posterior.predict_observed(&[6.0])?.quantile(0.99)?[0], 20.0);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone)]
pub struct GeneralizedPosterior {
    pub(super) model: GeneralizedGp,
    pub(super) data: Arc<Observations>,
    pub(super) solution: Arc<GeneralizedSolution>,
    /// The solution's processes and the model's slots, with any doubt about fitted values in them.
    pub(super) latent: LatentFunction,
    pub(super) log_noise: Option<LatentFunction>,
    pub(super) slots: Vec<f64>,
    /// If the warp is in doubt, the model and its latent function at each draw.
    pub(super) alternatives: Arc<[(GeneralizedGp, LatentFunction)]>,
    pub(super) report: Option<FitReport>,
}

impl GeneralizedPosterior {
    /// If it `has_levels`, it carries the doubt about its constant means.
    pub(super) fn new(
        model: GeneralizedGp,
        data: Arc<Observations>,
        has_levels: bool,
    ) -> Result<Self> {
        let solution = Arc::new(GeneralizedSolution::new(&model, &data, has_levels, 0)?);
        Ok(Self {
            latent: solution.latent.process.clone(),
            log_noise: solution.log_noise.as_ref().map(|own| own.process.clone()),
            alternatives: Arc::new([]),
            slots: model.table.slot_values().into(),
            model,
            data,
            solution,
            report: None,
        })
    }

    pub(super) fn doubt(&self) -> Option<&Doubt> {
        self.latent.doubt.as_deref().map(|ensemble| &ensemble.doubt)
    }

    /// The prior, with any fitted values and any inducing points in it.
    pub fn model(&self) -> &GeneralizedGp {
        &self.model
    }

    /// The training points, a row each, in the order given and less any that were skipped.
    pub fn inputs(&self) -> &DMatrix<f64> {
        &self.data.x
    }

    /// Their targets.
    pub fn targets(&self) -> &DVector<f64> {
        &self.data.y
    }

    /// Where each stands among all the rows given, as in [`Posterior::given_rows`](crate::Posterior::given_rows).
    pub fn given_rows(&self) -> &[usize] {
        &self.data.rows
    }

    /// log p(y | x), in the targets' own units, so that it compares with another family's and with a
    /// [`Gp`](crate::Gp)'s. A probability of counts does not compare with a density.
    ///
    /// It is exact for `log_normal` and `warped`, by Laplace's method for `varying_noise`, and otherwise by expectation propagation.
    pub fn log_marginal_likelihood(&self) -> f64 {
        self.solution.log_evidence
    }

    /// Whether the inner iteration settled. If not, the posterior is its last step, and says so when printed.
    pub fn converged(&self) -> bool {
        self.solution.has_converged
    }

    model_methods!(fit_report);

    /// The latent function, which is a [`Process`](crate::Process).
    pub fn latent(&self) -> &LatentFunction {
        &self.latent
    }

    /// The logarithm of the noise variance, beside any that is known.
    ///
    /// # Errors
    /// Unless the family is [`varying_noise`](super::Family::varying_noise).
    pub fn log_noise(&self) -> Result<&LatentFunction> {
        self.log_noise.as_ref().ok_or_else(|| self.lacking("second process", "varying_noise"))
    }

    /// How much each of the [`inputs`](Self::inputs) counts. It is about 1 for a typical row, and near 0 for an outlier.
    ///
    /// # Errors
    /// Unless the family is [`student_t`](super::Family::student_t).
    pub fn row_weights(&self) -> Result<&DVector<f64>> {
        self.solution.row_weights.as_ref().ok_or_else(|| self.lacking("weights", "student_t"))
    }

    fn lacking(&self, what: &str, family: &str) -> Error {
        Error::argument("family", format!("`{}` has no {what}; use `{family}`", self.model.family))
    }
}

/// The family, the kernel, the likelihood, a table of the parameters and any warnings.
impl fmt::Display for GeneralizedPosterior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Generalized Gaussian process posterior on {}", self.data)?;
        self.model.describe(f)?;
        writeln!(f, "log marginal likelihood: {:.4}", self.log_marginal_likelihood())?;
        self.latent.describe_trend(f)?;
        ParamTable::new(self.model.params(), self.fit_report()).fmt(f)?;
        if self.converged() || self.report.is_some() {
            Ok(())
        } else {
            write!(f, "\n\nwarning: {}", Warning::InferenceNotConverged)
        }
    }
}

impl fmt::Debug for GeneralizedPosterior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GeneralizedPosterior")
            .field("model", &self.model)
            .field("points", &self.data.len())
            .finish_non_exhaustive()
    }
}
