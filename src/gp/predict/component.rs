//! One term of a sum, given the data.

use super::predictor::Part;
use super::{Predictor, Process, sealed};
use crate::kernels::{BoxedKernel, Tree};
use crate::numeric::Points;
use crate::{Error, Result};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// The posterior of one term of the kernel's sum, from [`Posterior::component`](crate::Posterior::component).
///
/// It is a [`Process`] with no observations of its own, so `predict_observed` is an error. It shares
/// the posterior's factor, and stays as it is if the posterior later changes.
///
/// Terms can trade a constant, so a component's level may be far less certain than its shape, and its
/// error bars include that. Its draws, each less its own average, show how well the shape is known.
///
/// ```
/// use covary::prelude::*;
///
/// let x: Vec<f64> = (0..60).map(|month| f64::from(month) / 12.0).collect();
/// let y: Vec<f64> = x.iter().map(|year| 0.5 * year + (6.2832 * year).sin()).collect();
/// let kernel = Rbf::new(10.0).named("trend") + Periodic::new(1.0).named("season");
/// let posterior = Gp::new(kernel).with_noise_variance(1e-4).condition(&x, &y)?;
///
/// let season = posterior.component("season")?.predict_mean(&[0.25, 0.75])?;
/// approx::assert_relative_eq!(season[0] - season[1], 2.0, epsilon = 0.01);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone)]
pub struct Component {
    name: String,
    whole: Arc<dyn Process>,
    /// The term and its slots, or `None` for the mean.
    term: Option<(Tree, Range<usize>)>,
}

impl Component {
    /// Of a process with this `kernel`.
    pub(crate) fn new(whole: Arc<dyn Process>, kernel: &BoxedKernel, name: &str) -> Result<Self> {
        let term = kernel.named_term(name);
        if term.is_some() && name == "mean" {
            return Err(Error::argument(
                "component",
                "\"mean\" is both a term and the model's mean; rename the term",
            ));
        }
        if term.is_some() || name == "mean" {
            return Ok(Self { name: name.into(), whole, term });
        }
        let fault = match kernel.has_factor(name) {
            true => "is within a product, so it has no posterior of its own",
            false => "is not the name of a term",
        };
        let known = [kernel.term_names(), vec!["mean".into()]].concat();
        Err(Error::argument(
            "component",
            format!("{name:?} {fault}; use one of {known:?}, or name a term with `named`"),
        ))
    }

    fn part(&self) -> Part<'_> {
        match &self.term {
            Some((tree, slots)) => Part::Term { tree, first_slot: slots.start },
            None => Part::Mean,
        }
    }
}

impl sealed::Process for Component {
    fn predictor(&self, x: Points<'_>) -> Result<Predictor<'_>> {
        Ok(self.whole.predictor(x)?.of_part(self.part()))
    }

    fn predictor_at(&self, x: Points<'_>) -> Result<Predictor<'_>> {
        Ok(self.whole.predictor_at(x)?.of_part(self.part()))
    }

    fn shared(&self) -> Arc<dyn Process> {
        Arc::new(self.clone())
    }
}

impl fmt::Debug for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Component").field("name", &self.name).finish_non_exhaustive()
    }
}
