//! The model of a region that is known only by which places lie outside it, as where evaluations fail.

use super::space::UnitCube;
use super::surrogate::{about, default_kernel};
use crate::classification::Classifier;
use crate::gp::LatentFunction;
use crate::{FitOptions, Result};
use nalgebra::DVector;

/// The power of the chance of success by which a score is multiplied, once failures are seen to lie in a region.
///
/// The objective there goes on promising more than any result, and a failure does not say how far out it was. With a power of 1, two tries in
/// three go to that promise. With this one the edge is closed in on from inside, which also finds it sooner.
const CAUTION: f64 = 10.0;

/// The nats by which a region must explain the failures better than one rate for all places does.
const LEAST_EVIDENCE: f64 = 1.0;

#[derive(Clone, Debug)]
pub(super) struct Edge {
    /// A probit classifier's latent function, which is high outside.
    pub latent: LatentFunction,
    pub caution: f64,
}

impl Edge {
    /// `None` unless there are places on both sides.
    pub fn new(
        space: &UnitCube,
        inside: &[DVector<f64>],
        outside: &[DVector<f64>],
    ) -> Result<Option<Self>> {
        if outside.is_empty() || inside.is_empty() {
            return Ok(None);
        }
        let places = Vec::from_iter(inside.iter().chain(outside));
        let labels = Vec::from_iter((0..places.len()).map(|row| row >= inside.len()));
        // Long lengths and a large variance make an edge that is smooth and sharp.
        let kernel = default_kernel(space, 1.0, about(1e4, 3.0));
        let options = FitOptions::local().plug_in().with_max_evaluations(30);
        let posterior = Classifier::new(kernel).fit_with(&places, &labels, options)?;
        // Under a uniform prior on the rate, the labels have the probability s!·f!/(s + f + 1)!.
        let [s, f] = [inside, outside].map(|own| own.len() as f64);
        let by_chance = libm::lgamma(s + 1.0) + libm::lgamma(f + 1.0) - libm::lgamma(s + f + 2.0);
        let is_region = posterior.log_marginal_likelihood() > by_chance + LEAST_EVIDENCE;
        let caution = if is_region { CAUTION } else { 1.0 };
        Ok(posterior.latents().first().map(|latent| Self { latent: latent.clone(), caution }))
    }
}
