//! A function that is known only through something else, such as labels.

use super::{Predictor, Process, sealed};
use crate::Result;
use crate::gp::Gp;
use crate::numeric::Points;
use crate::solver::{Root, Solved};
use nalgebra::DMatrix;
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
    pub(crate) solved: Arc<Solved<dyn Root>>,
    pub(crate) mean: f64,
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
            ..Predictor::of_gp(gp, x, evidence, None)?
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
