//! The marginal likelihood of any family, as a model for `fit`.

use super::GeneralizedGp;
use super::training::{Instance, Training};
use crate::Result;
use crate::data::Observations;
use crate::fit::{Hints, Model, Replan, Request};
use crate::inference::{Method, Sites};
use crate::likelihood::Scatter;
use crate::numeric::{Evaluation, GradientAndCurvature};
use crate::solver::{Effort, Plan};
use std::borrow::Cow;

/// The inner iteration's tolerance in a trial of the search.
const TOLERANCE: f64 = 1e-5;
/// Expectation propagation's evidence is not quite stationary in a site whose precision was floored, so its gradient leads only
/// to within about so many nats of the optimum.
const ROUGHNESS: f64 = 0.01;
/// On a log or logit scale. With no limit, a search would inflate the kernel until its jitter explained the counts' scatter.
const MOST_JITTER: f64 = 1e-5;
/// About how many evaluations of a regression an iteration is worth.
const ITERATION: f64 = 5.0;

pub(super) struct Observed<'a> {
    model: &'a GeneralizedGp,
    training: Training,
    most_at_once: usize,
    /// Whether the evidence is that of expectation propagation, in place of a rougher one.
    is_refined: bool,
}

impl<'a> Observed<'a> {
    pub fn new(model: &'a GeneralizedGp, data: &Observations, is_refined: bool) -> Result<Self> {
        let (training, _) = Training::new(model, data)?;
        Ok(Self { most_at_once: training.check_memory(model, 0)?, model, training, is_refined })
    }
}

impl Model for Observed<'_> {
    fn hints(&self) -> Hints<'_> {
        let (signal, scale, row_worth) = self.training.signal(self.model);
        let hints = Hints::new(
            &self.model.table,
            self.model.gp.kernel().tree(),
            &self.training.x,
            Cow::Owned(signal),
            scale,
            self.most_at_once,
        );
        Hints { row_worth, ..hints }
    }

    fn effort(&self) -> Effort {
        let effort = self.training.plan.cost.effort;
        Effort {
            flops: effort.flops
                * if matches!(self.model.scatter(), Scatter::Gaussian) { 1.0 } else { ITERATION },
            ..effort
        }
    }

    fn subset(&self, rows: &[usize]) -> Self {
        Self { training: self.training.select(self.model, rows), ..*self }
    }

    fn plan(&self) -> Option<&Plan> {
        Some(&self.training.plan)
    }

    fn replanned(&self, values: &[f64], change: Replan) -> Option<Self> {
        let slots = self.model.table.spread(values);
        Some(Self { training: self.training.replanned(self.model, &slots, change)?, ..*self })
    }

    fn evaluate(&self, request: &Request<'_>) -> Result<Option<Evaluation>> {
        if matches!(self.model.scatter(), Scatter::Own(_))
            && self.training.jitter(self.model.values_from(request.slots).kernel) > MOST_JITTER
        {
            return Ok(None);
        }
        let directions = &self.model.directions(request);
        let request = &Request { directions, ..*request };
        let warm = (!request.warm.is_empty()).then(|| Sites::from_column_slice(request.warm));
        let answer =
            |value, sites: Sites, slopes: &mut dyn FnMut() -> Result<GradientAndCurvature>| {
                Ok(request
                    .answer(value, slopes)?
                    .map(|evaluation| Evaluation { warm: sites.data.into(), ..evaluation }))
            };
        self.training.instance(self.model, request.slots, TOLERANCE, |instance| match instance {
            Instance::Latent(latent, method) if self.is_refined => {
                let rough = || {
                    Ok(latent
                        .approximate(method, Some(self.training.first_sites(&latent, method)))?
                        .map(|found| found.posterior.sites))
                };
                let Some(start) = warm.map_or_else(rough, |warm| Ok(Some(warm)))? else {
                    return Ok(None);
                };
                let Some(mut found) = latent.refined(start, 10.0 * TOLERANCE)? else {
                    return Ok(None);
                };
                answer(found.log_evidence, found.posterior.sites.clone(), &mut || {
                    let slopes =
                        latent.slopes(Method::ExpectationPropagation, &mut found, request)?;
                    Ok(GradientAndCurvature { resolution: slopes.resolution + ROUGHNESS, ..slopes })
                })
            }
            Instance::Latent(latent, method) => {
                let start = warm.unwrap_or_else(|| self.training.first_sites(&latent, method));
                let Some(mut found) =
                    latent.approximate(method, Some(start))?.filter(|found| found.has_converged)
                else {
                    return Ok(None);
                };
                answer(found.log_evidence, found.posterior.sites.clone(), &mut || {
                    latent.slopes(method, &mut found, request)
                })
            }
            Instance::Warped(warped) => {
                let Some(mut found) = warped.condition()? else { return Ok(None) };
                answer(found.log_evidence, Sites::zeros(0), &mut || {
                    warped.slopes(&mut found, request)
                })
            }
            Instance::Varying(varying) => {
                let Some(mut found) =
                    varying.approximate(warm)?.filter(|found| found.has_converged)
                else {
                    return Ok(None);
                };
                answer(found.log_evidence, found.log_noise.sites.clone(), &mut || {
                    varying.slopes(&mut found, request)
                })
            }
        })
    }
}
