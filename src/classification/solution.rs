//! The latent functions of all classes at one set of values, and the probabilities that they give.

use super::evidence::{TOLERANCE, check_iteration, slopes_of};
use super::softmax::Softmax;
use super::{ClassPrediction, Classifier, Examples, Inference, LeastSquaresModel, Regressed};
use crate::data::Label;
use crate::error::ensure_finite;
use crate::fit::{FitReport, Model, Request, Warning};
use crate::gp::{LatentFunction, PriorAt};
use crate::inference::{Approximation, LatentModel, Sites, Thinned};
use crate::numeric::memory;
use crate::{Error, ProcessExt, Result};
use nalgebra::{DMatrix, DVector};
use std::sync::Arc;

#[derive(Clone)]
pub(super) struct ClassSolution {
    pub latents: Vec<LatentFunction>,
    pub log_evidence: f64,
    pub has_converged: bool,
    /// Each latent's sites, or else the regression.
    sites: Vec<Sites>,
    regressed: Option<Regressed>,
    pub softmax: Option<Softmax>,
}

impl ClassSolution {
    pub fn new(model: &Classifier, examples: &Examples) -> Result<Self> {
        model.check_examples(examples)?;
        let slots = model.table.slot_values();
        let mut solution = Self {
            latents: Vec::new(),
            log_evidence: 0.0,
            has_converged: true,
            sites: Vec::new(),
            regressed: None,
            softmax: None,
        };
        if model.inference == Inference::LeastSquares {
            let regressed =
                Regressed::new(model.gp().with_noise_variance(slots[slots.len() - 1]), examples)?;
            return Ok(Self {
                latents: regressed.latents(),
                log_evidence: regressed.log_likelihood,
                regressed: Some(regressed),
                ..solution
            });
        }
        let plan = model.plan(&examples.data.x);
        check_iteration(&plan, "a factor for each class", [0, examples.modelled().len() - 1])?;
        let points = model
            .inducing
            .as_ref()
            .and_then(|points| points.chosen())
            .map_or(&examples.data.x, |points| points)
            .clone();
        let prior = Arc::new(PriorAt { gp: model.gp(), points });
        model.each_class(&plan, examples, slots, TOLERANCE, |latent, method| {
            let found =
                latent.approximate(method, None)?.filter(|found| found.log_evidence.is_finite());
            let Approximation { posterior, log_evidence, has_converged } =
                found.ok_or_else(|| unsolvable(model, latent))?;
            solution.log_evidence += log_evidence;
            solution.has_converged &= has_converged;
            solution.sites.push(posterior.sites);
            solution.latents.push(LatentFunction::new(
                prior.clone(),
                posterior.solved.predictive().1,
                slots[slots.len() - 1],
            ));
            Ok(Some(()))
        })?;
        Ok(solution)
    }

    pub fn predict<L: Label>(
        &self,
        model: &Classifier,
        classes: &[L],
        shares: &[f64],
        x: &DMatrix<f64>,
    ) -> Result<ClassPrediction<L>> {
        memory::check(
            "the prediction",
            3.0 * x.nrows() as f64 * classes.len() as f64,
            model.memory_limit,
            "ask for fewer at a time",
        )?;
        if let Some(regressed) = &self.regressed {
            return regressed.predict(&regressed.posterior, classes, x);
        }
        let latents =
            self.latents.iter().map(|latent| latent.predict(x)).collect::<Result<Vec<_>>>()?;
        let logs = DMatrix::from_fn(x.nrows(), classes.len(), |i, class| {
            let (latent, sign) = if classes.len() == 2 {
                (&latents[0], [-1.0, 1.0][class])
            } else {
                (&latents[class], 1.0)
            };
            // Rasmussen & Williams (3.10).
            model
                .likelihood
                .unwrap_or_default()
                .model()
                .tilted(&[], sign.into(), latent.mean[i], latent.variance[i])
                .log
        });
        ClassPrediction::normalised(
            classes,
            shares,
            self.softmax.iter().fold(logs, |logs, softmax| softmax.logits(&logs)),
        )
    }

    /// Each class against the rest leaves every other class a little probability, and with many classes that adds
    /// up. So their logs are rescaled to suit the cavities, which predict each label from the others.
    pub fn calibrated(self, model: &Classifier, examples: &Examples) -> Result<Self> {
        if self.sites.len() < 3 {
            return Ok(self);
        }
        let (plan, mut sites) = (model.plan(&examples.data.x), self.sites.iter());
        let each = model.each_class(
            &plan,
            examples,
            model.table.slot_values(),
            TOLERANCE,
            |latent, _| {
                let posterior = sites
                    .next()
                    .map(|sites| latent.prior.posterior(sites.clone()))
                    .transpose()?
                    .flatten();
                let cavities = posterior
                    .map(|mut posterior| latent.prior.cavities(&mut posterior))
                    .transpose()?;
                Ok(cavities.map(|all| {
                    all.means.zip_map(&all.variances, |mean, variance| {
                        latent.likelihood.tilted(&[], 1.0.into(), mean, variance).log
                    })
                }))
            },
        )?;
        let Some(logs) = each.map(|columns| DMatrix::from_columns(&columns)) else {
            return Ok(self);
        };
        let softmax = logs
            .iter()
            .all(|log| log.is_finite())
            .then(|| Softmax::fit(&logs, examples, 1.0, 0.25));
        Ok(Self { softmax, ..self })
    }

    /// How much of a training label's probability the first latent function's variance takes away, on
    /// average.
    pub fn lost_confidence(&self, model: &Classifier, examples: &Examples) -> Result<f64> {
        let latent = self.latents[0].predict(&examples.data.x)?;
        let likelihood = model.likelihood.unwrap_or_default().model();
        let margins = latent.mean.component_mul(&examples.signs(examples.modelled().start));
        let loss = |margin, variance| {
            likelihood.log_density(&[], 1.0.into(), margin).0.log.exp()
                - likelihood.tilted(&[], 1.0.into(), margin, variance).log.exp()
        };
        Ok(margins.zip_map(&latent.variance, loss).mean())
    }

    /// Adds the warnings that are particular to classification.
    pub fn examine(&self, examples: &Examples, report: &mut FitReport) {
        let by_share = |share: f64| share * share.ln() + (1.0 - share) * (-share).ln_1p();
        let by_shares: f64 =
            examples.modelled().map(|class| by_share(examples.shares[class])).sum();
        match &self.regressed {
            Some(regressed) => regressed.examine(examples, report),
            None if !self.has_converged => report.warn(Warning::InferenceNotConverged),
            None if self.log_evidence < by_shares * examples.data.len() as f64 + 1.0 => {
                report.warn(Warning::AllNoise)
            }
            None => {}
        }
    }
}

fn unsolvable(model: &Classifier, latent: &LatentModel<'_>) -> Error {
    let variances = latent.prior.variances();
    if let Err(error) =
        ensure_finite("the covariance of x", (variances * latent.len() as f64).as_slice())
    {
        return error;
    }
    let largest = variances.max();
    let reason = format!(
        "with a variance of {largest:.1e} and a mean of {:.1e}, it gives no posterior; use latent values nearer to 1, and test any kernel of your own with `check_kernel`",
        latent.prior.mean[0]
    );
    Error::kernel(&model.kernel.to_string(), reason)
}

pub(super) fn gradient(
    model: &Classifier,
    examples: &Examples,
    solution: &ClassSolution,
) -> Result<DVector<f64>> {
    let (table, slots) = (&model.table, model.table.slot_values());
    let not_finite = || Error::Overflow { what: "the likelihood's gradient", row: None };
    let mut gradient = DVector::zeros(table.params().len());
    let directions = &Vec::from_iter(table.owners().iter().map(|&owner| Some((owner, 1.0))));
    let request = Request {
        directions,
        coordinates: gradient.len(),
        worth_above: f64::NEG_INFINITY,
        ..Request::value_at(slots)
    };
    if solution.regressed.is_some() {
        let evaluation =
            LeastSquaresModel::new(&model.kernel, table, examples.clone(), model.memory_limit)?
                .evaluate(&request)?;
        gradient =
            evaluation.and_then(|evaluation| evaluation.slopes).ok_or_else(not_finite)?.gradient;
    } else {
        let (plan, mut sites) = (model.plan(&examples.data.x), solution.sites.iter().cloned());
        check_iteration(&plan, "the likelihood's gradient", [solution.sites.len(), 0])?;
        model.each_class(&plan, examples, slots, TOLERANCE, |latent, method| {
            let mut found = latent.approximate(method, sites.next())?.ok_or_else(not_finite)?;
            gradient += slopes_of(latent, method, &mut found, &request)?.gradient;
            Ok(Some(()))
        })?;
    }
    Some(gradient)
        .filter(|gradient| gradient.iter().all(|slope| slope.is_finite()))
        .ok_or_else(not_finite)
}
