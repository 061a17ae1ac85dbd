//! The posterior at one set of values.

use super::GeneralizedGp;
use super::training::{Instance, Training};
use crate::data::Observations;
use crate::distribution::Prediction;
use crate::error::ensure_finite;
use crate::fit::HeldOut;
use crate::gp::{Basis, Gp, LatentFunction, PriorAt, Trend};
use crate::inference::{Approximation, Cavities, LatentPrior};
use crate::likelihood::{Scatter, row_weight};
use crate::numeric::Points;
use crate::solver::{Plan, Solved};
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};
use std::sync::Arc;

/// The inner iteration's tolerance, and that of expectation propagation after it, for each row.
const TOLERANCE: f64 = 1e-8;
const REFINEMENT: f64 = 1e-6;

/// A process, and its value at each row as the others predict it, without the nugget.
#[derive(Clone)]
pub(super) struct Inferred {
    pub process: LatentFunction,
    pub cavities: Prediction,
}

#[derive(Clone)]
pub(super) struct GeneralizedSolution {
    pub latent: Inferred,
    pub log_noise: Option<Inferred>,
    pub log_evidence: f64,
    /// How far from that lies the evidence by the quicker method, with which a search begins.
    pub roughness: f64,
    pub has_converged: bool,
    /// The mean variance that was added to each row's latent value, against rounding.
    pub jitter: f64,
    /// The rows as those of a regression.
    pub held_out: HeldOut,
    /// For Student's t.
    pub row_weights: Option<DVector<f64>>,
}

/// What inference found, before it is made into processes.
struct Outcome {
    latent: (Solved, Cavities),
    log_noise: Option<(Solved, Cavities)>,
    log_evidence: f64,
    roughness: f64,
    has_converged: bool,
    /// The precisions of the latent function's sites, if it has any.
    sites: DVector<f64>,
}

/// `groups` are as [`Training::new`] gives them.
fn infer(
    model: &GeneralizedGp,
    training: &Training,
    data: &Observations,
    groups: &[usize],
) -> Result<Outcome> {
    training.instance(model, model.table.slot_values(), TOLERANCE, |instance| match instance {
        Instance::Latent(latent, method) => {
            let found = latent.approximate(method, Some(training.first_sites(&latent, method)))?;
            let found = found
                .filter(|found| found.log_evidence.is_finite())
                .ok_or_else(|| unsolvable(model, latent.prior))?;
            let (rough_evidence, has_converged) = (found.log_evidence, found.has_converged);
            let Approximation { mut posterior, log_evidence, .. } =
                latent.refined(found.posterior.sites.clone(), REFINEMENT)?.unwrap_or(found);
            if model.family.description.link.is_logarithm() {
                posterior = latent.with_sound_rates(posterior, REFINEMENT)?;
            }
            let cavities = latent.prior.cavities(&mut posterior)?;
            let sites = posterior.sites.rows(0, data.len()).into();
            Ok(Outcome {
                latent: (posterior.solved, cavities),
                log_noise: None,
                log_evidence,
                roughness: (rough_evidence - log_evidence).abs(),
                has_converged,
                sites,
            })
        }
        Instance::Warped(warped) => {
            let found = warped
                .condition()?
                .filter(|found| found.log_evidence.is_finite())
                .ok_or_else(|| unsolvable(model, warped.prior))?;
            Ok(Outcome {
                log_evidence: found.log_evidence,
                latent: found.finished()?,
                log_noise: None,
                roughness: 0.0,
                has_converged: true,
                sites: DVector::zeros(0),
            })
        }
        Instance::Varying(varying) => {
            let found =
                varying.approximate(None)?.ok_or_else(|| unsolvable(model, varying.function))?;
            let (log_evidence, has_converged) = (found.log_evidence, found.has_converged);
            let [latent, log_noise] = varying.finished(
                found,
                data.y.iter().map(|y| y - training.origin).zip(groups.iter().copied()),
            )?;
            Ok(Outcome {
                latent,
                log_noise: Some(log_noise),
                log_evidence,
                roughness: 0.0,
                has_converged,
                sites: DVector::zeros(0),
            })
        }
    })
}

fn unsolvable(model: &GeneralizedGp, prior: &LatentPrior<'_>) -> Error {
    let reason = format!(
        "with a kernel of variance {:.1e} and a mean of {:.1e}, `{}` has no posterior for these targets; give values in the latent function's units or leave them to `fit`, and test any kernel of your own with `check_kernel`",
        prior.variances().max(),
        model.values().mean,
        model.family
    );
    ensure_finite("the covariance of x", prior.variances().as_slice())
        .err()
        .unwrap_or(Error::argument("model", reason))
}

/// The process with the prior `gp` and this constant `mean`. It carries the doubt about the coefficients of any `trend`.
fn process(
    gp: Gp,
    mean: f64,
    x: &DMatrix<f64>,
    solved: Solved,
    trend: Option<Trend>,
) -> LatentFunction {
    let (inducing, solved) = solved.predictive();
    let points = inducing.map_or_else(|| x.clone(), Arc::unwrap_or_clone);
    LatentFunction {
        trend: trend.map(Arc::new),
        ..LatentFunction::new(PriorAt { gp, points }.into(), solved, mean)
    }
}

/// With the doubt about a constant mean that was fitted.
fn with_level(solved: Solved, x: &DMatrix<f64>) -> Result<(Solved, Option<Trend>)> {
    let features = Basis::polynomial(0).features(Points::of(x).row(0), &[])?;
    let Some(doubting) = solved.doubting(DMatrix::repeat(x.nrows(), 1, 1.0)) else {
        return Ok((solved, None));
    };
    let trend = Trend::about_zero(features, &doubting);
    Ok((doubting, Some(trend)))
}

impl GeneralizedSolution {
    /// If it `has_levels`, it carries the uncertainty about the constant means that a fit would learn. `held` factors are
    /// in use already.
    pub fn new(
        model: &GeneralizedGp,
        data: &Observations,
        has_levels: bool,
        held: usize,
    ) -> Result<Self> {
        model.check_data(data)?;
        model.check_scatter(data)?;
        let (values, limit) = (model.values(), model.gp.memory_limit);
        let priors = || {
            let of_noise = model.family.noise_kernel.as_ref().map(|kernel| {
                Gp::new(kernel.with_slots_fixed(values.theta)).with_memory_limit(limit)
            });
            (
                model.gp.with_kernel(model.gp.kernel().with_slots_fixed(values.kernel.theta)),
                of_noise,
            )
        };
        if data.len() == 0 {
            return Self::of_prior(model, priors(), data);
        }
        let (mut training, groups) = Training::new(model, data)?;
        training.check_memory(model, held)?;
        let Outcome {
            latent: (solved, cavities),
            log_noise,
            log_evidence,
            roughness,
            has_converged,
            sites,
        } = infer(model, &training, data, &groups)?;
        let (design, x, (gp, of_noise)) = (training.design.take(), &training.x, priors());
        let (solved, trend) = match design {
            Some(_) if !has_converged && matches!(model.scatter(), Scatter::Own(_)) => {
                let reason = "the targets do not bound its coefficients, as where a column separates the zeros from the rest; use a `Linear` kernel in its place";
                return Err(Error::argument("mean", reason));
            }
            Some(design) => {
                let trend = design.trend(&solved);
                (solved, trend)
            }
            None if has_levels && model.gp.level().is_some() => with_level(solved, x)?,
            None => (solved, None),
        };
        let cavities = Prediction::new(
            cavities.means.add_scalar(training.origin),
            cavities.variances.map(|variance| (variance - values.nugget).max(0.0)),
        );
        let latent = Inferred { process: process(gp, values.mean, x, solved, trend), cavities };
        let log_noise = of_noise.zip(log_noise).map(|(gp, (solved, cavities))| {
            let (solved, trend) = if has_levels && !model.gp.noise_variance.is_fixed {
                with_level(solved, x)?
            } else {
                (solved, None)
            };
            Ok(Inferred {
                process: process(gp, values.noise_variance.ln(), x, solved, trend),
                cavities: Prediction::new(cavities.means, cavities.variances),
            })
        });
        let log_noise = log_noise.transpose()?;
        let held_out = held_out(model, data, &latent.cavities, log_noise.as_ref(), &sites);
        let row_weights = matches!(model.scatter(), Scatter::ScaleMixture(_))
            .then(|| row_weights(model, data, &latent.cavities));
        let jitter = training.jitter(values.kernel);
        Ok(Self {
            latent,
            log_noise,
            jitter,
            log_evidence,
            roughness,
            has_converged,
            held_out,
            row_weights,
        })
    }

    fn of_prior(
        model: &GeneralizedGp,
        (gp, of_noise): (Gp, Option<Gp>),
        data: &Observations,
    ) -> Result<Self> {
        gp.check_proper(0)?;
        let none = || DVector::zeros(0);
        let inferred = |gp: Gp, mean| {
            let gram = crate::solver::Gram { kernel: gp.values().kernel, points: data.points() };
            let solved = Plan::unstructured(0, gp.memory_limit)
                .solve(&gram, Vec::new(), Vec::new(), None)?
                .ok()
                .expect("nothing is singular");
            Ok(Inferred {
                process: process(gp, mean, &data.x, solved, None),
                cavities: Prediction::new(none(), none()),
            })
        };
        Ok(Self {
            latent: inferred(gp, model.values().mean)?,
            log_noise: of_noise
                .map(|gp| inferred(gp, model.values().noise_variance.ln()))
                .transpose()?,
            log_evidence: 0.0,
            jitter: 0.0,
            roughness: 0.0,
            has_converged: true,
            held_out: HeldOut::new(none(), none(), 0.0, &[]),
            row_weights: matches!(model.scatter(), Scatter::ScaleMixture(_)).then(none),
        })
    }
}

/// Only Gaussian noise has residuals that test the kernel. Any other row counts as if it lay one deviation away.
fn held_out(
    model: &GeneralizedGp,
    data: &Observations,
    cavities: &Prediction,
    log_noise: Option<&Inferred>,
    sites: &DVector<f64>,
) -> HeldOut {
    let (values, n) = (model.values(), data.len());
    let noises = DVector::from_fn(n, |i, _| match log_noise {
        Some(Inferred { cavities, .. }) => {
            data.known_noise[i]
                + model.rounding
                + (cavities.mean[i] + 0.5 * cavities.variance[i]).exp()
        }
        None => {
            values.nugget
                + sites.get(i).map_or(0.0, |tau| tau.recip().min(1e6 * cavities.variance[i]))
        }
    });
    let precisions = (&cavities.variance + &noises)
        .map(|variance| if variance.is_normal() { variance.recip() } else { 0.0 });
    let weights = DVector::from_fn(n, |i, _| match sites.is_empty() && precisions[i] > 0.0 {
        true => {
            precisions[i]
                * (model.family.description.link.latent(values.theta, data.y[i], 0.0)[0]
                    - cavities.mean[i])
        }
        false => precisions[i].sqrt(),
    });
    HeldOut { weights, precisions, noises }
}

/// The posterior mean of each row's precision, as a multiple of that which its scale alone would give.
fn row_weights(model: &GeneralizedGp, data: &Observations, cavities: &Prediction) -> DVector<f64> {
    DVector::from_fn(data.len(), |i, _| {
        let datum =
            crate::likelihood::Datum { y: data.y[i], known: data.known_noise[i] + model.rounding };
        row_weight(model.values().theta, datum, cavities.mean[i], cavities.variance[i])
    })
}
