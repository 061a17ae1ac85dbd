//! What priors and posteriors have in common.

use super::Predictor;
use crate::Result;
use crate::gp::Gp;
use crate::numeric::Points;
use crate::solver::Evidence;
use std::fmt::Debug;
use std::sync::Arc;

/// A distribution over functions: a prior such as [`Gp`], a posterior, a
/// [`Component`](crate::gp::Component) or a [`Derivative`](crate::gp::Derivative).
///
/// Its methods are in [`ProcessExt`](crate::ProcessExt), which the prelude brings with it. They are generic over the
/// type of the points, so they stand apart to let `dyn Process` exist.
///
/// ```
/// use covary::prelude::*;
///
/// let prior = Gp::new(Rbf::new(1.0));
/// let posterior = prior.condition(&[0.0], &[1.0])?;
/// let both: Vec<Box<dyn Process>> = vec![Box::new(prior), Box::new(posterior)];
/// assert_eq!(both[0].mean_at(&[0.0])?, 0.0);
/// assert_eq!(both[1].mean_at(&[0.0])?, 1.0);
/// # Ok::<(), covary::Error>(())
/// ```
pub trait Process: sealed::Process + Debug + Send + Sync {}

impl<P: sealed::Process + Debug + Send + Sync + ?Sized> Process for P {}

pub(crate) mod sealed {
    use super::{Arc, Points, Predictor, Result};

    pub trait Process {
        /// Checks that the process can be asked about these points.
        fn predictor(&self, x: Points<'_>) -> Result<Predictor<'_>>;

        /// One that need give only moments and draws, and only at these points.
        fn predictor_at(&self, x: Points<'_>) -> Result<Predictor<'_>> {
            self.predictor(x)
        }

        /// A copy that shares whatever is large.
        fn shared(&self) -> Arc<dyn super::Process>;
    }
}

impl sealed::Process for Gp {
    fn predictor(&self, x: Points<'_>) -> Result<Predictor<'_>> {
        Predictor::of_gp(self, x, Evidence::none(), None)
    }

    fn shared(&self) -> Arc<dyn Process> {
        Arc::new(self.clone())
    }
}

impl<P: Process + ?Sized> sealed::Process for Box<P> {
    fn predictor(&self, x: Points<'_>) -> Result<Predictor<'_>> {
        (**self).predictor(x)
    }

    fn predictor_at(&self, x: Points<'_>) -> Result<Predictor<'_>> {
        (**self).predictor_at(x)
    }

    fn shared(&self) -> Arc<dyn Process> {
        (**self).shared()
    }
}
