//! A function that is known only through something else, such as labels.

use super::{Component, Members, Predictor, Process, sealed};
use crate::Result;
use crate::distribution::JointPrediction;
use crate::fit::Ensemble;
use crate::gp::{Gp, Trend};
use crate::numeric::Points;
use crate::solver::{Root, Solved};
use nalgebra::DMatrix;
use std::fmt;
use std::sync::Arc;

/// The Gaussian posterior of a latent function: a classifier's, which is high where its class is likely, or a
/// [generalised](crate::generalized) model's.
///
/// It is a [`Process`] with no observations of its own, so `predict_observed` is an error.
///
/// ```
/// use covary::{classification::Classifier, prelude::*};
///
/// let posterior = Classifier::new(Rbf::new(1.0)).condition(&[-1.0, 1.0], &["no", "yes"])?;
/// let latent = &posterior.latents()[0];
/// assert!(latent.mean_at(&[1.0])? > 0.0 && latent.mean_gradient(&[0.0])?[0] > 0.0);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone)]
pub struct LatentFunction {
    /// All classes share it.
    pub(crate) prior: Arc<PriorAt>,
    pub(crate) solved: Arc<Solved<dyn Root>>,
    pub(crate) mean: f64,
    /// The posterior of its mean's basis or level, and the doubt about fitted values.
    pub(crate) trend: Option<Arc<Trend>>,
    pub(crate) doubt: Option<Arc<Ensemble<Self>>>,
}

impl LatentFunction {
    pub(crate) fn new(
        prior: Arc<PriorAt>,
        solved: impl Into<Arc<Solved<dyn Root>>>,
        mean: f64,
    ) -> Self {
        Self { prior, solved: solved.into(), mean, trend: None, doubt: None }
    }

    /// The posterior of one term of the kernel's sum, as in [`Posterior::component`](crate::Posterior::component).
    ///
    /// # Errors
    /// If no term has this name, or it names a factor of a product. The error lists the terms.
    pub fn component(&self, name: &str) -> Result<Component> {
        Component::new(Arc::new(self.clone()), self.prior.gp.kernel(), name)
    }

    /// The posterior of a trend's coefficients, as in [`Posterior::mean_coefficients`](crate::Posterior::mean_coefficients).
    ///
    /// # Errors
    /// If the mean has no basis, or a coefficient is beyond the range of `f64`.
    pub fn mean_coefficients(&self) -> Result<JointPrediction> {
        let trend = self.trend.as_deref().filter(|_| self.prior.gp.mean.has_basis());
        let members = self
            .doubt
            .iter()
            .flat_map(|all| &all.members)
            .filter_map(|member| member.trend.as_deref());
        Trend::coefficients_of(trend, self.doubt.as_ref().map(|all| &all.doubt), members)
    }

    pub(crate) fn describe_trend(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let trend = self.trend.as_ref().zip(self.mean_coefficients().ok());
        trend.iter().try_for_each(|(trend, coefficients)| trend.describe(coefficients, f))
    }
}

/// A prior, and the points at which something is known of it.
pub(crate) struct PriorAt {
    pub gp: Gp,
    pub points: DMatrix<f64>,
}

impl sealed::Process for LatentFunction {
    fn predictor(&self, x: Points<'_>) -> Result<Predictor<'_>> {
        let PriorAt { gp, points } = &*self.prior;
        let evidence = self.solved.at(Points::of(points));
        Ok(Predictor {
            offset: self.mean,
            noise_variance: None,
            members: self.doubt.as_deref().map(|ensemble| ensemble as &dyn Members),
            ..Predictor::of_gp(gp, x, evidence, self.trend.as_deref())?
        })
    }

    fn shared(&self) -> Arc<dyn Process> {
        Arc::new(self.clone())
    }
}

impl fmt::Debug for LatentFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LatentFunction")
            .field("points", &self.prior.points.nrows())
            .field("mean", &self.mean)
            .finish_non_exhaustive()
    }
}
