//! A function that is known only through something else, such as labels.

use super::predictor::{Evidence, Predictor};
use super::process::sealed;
use super::solver::Solver;
use super::{Gp, Posterior, Process};
use crate::Result;
use crate::data::Points;
use nalgebra::{DMatrix, DVector};
use std::fmt;
use std::sync::Arc;

/// The Gaussian posterior of a classifier's latent function, which is high where its class is likely.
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
    /// A dense one, since the weights are not its own.
    pub(crate) solver: Arc<Solver>,
    pub(crate) weights: DVector<f64>,
    pub(crate) mean: f64,
}

/// A prior, and the points at which something is known of it.
pub(crate) struct PriorAt {
    pub gp: Gp,
    pub points: DMatrix<f64>,
}

impl Posterior {
    /// The processes that have this posterior's covariance, and each a column of `weights` and a mean.
    pub(crate) fn latents(&self, weights: &DMatrix<f64>, means: &[f64]) -> Vec<LatentFunction> {
        let prior = Arc::new(PriorAt { gp: self.gp.clone(), points: self.data.x.clone() });
        let each = weights.column_iter().zip(means);
        each.map(|(weights, &mean)| LatentFunction {
            prior: prior.clone(),
            solver: self.solver.clone(),
            weights: weights.into(),
            mean,
        })
        .collect()
    }
}

impl sealed::Process for LatentFunction {
    fn predictor(&self, x: Points<'_>) -> Result<Predictor<'_>> {
        let PriorAt { gp, points } = &*self.prior;
        let evidence = Evidence {
            points: Points::of(points),
            weights: self.weights.as_slice(),
            solver: Some(&self.solver),
        };
        Ok(Predictor {
            offset: self.mean,
            noise_variance: None,
            ..Predictor::of_gp(gp, x, Some(evidence), None)?
        })
    }

    fn shared(&self) -> Arc<dyn Process> {
        Arc::new(self.clone())
    }
}

impl fmt::Debug for LatentFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LatentFunction")
            .field("points", &self.weights.len())
            .field("mean", &self.mean)
            .finish_non_exhaustive()
    }
}
