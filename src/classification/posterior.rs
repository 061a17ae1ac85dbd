//! A classifier given labels.

use super::evidence::{TOLERANCE, check_iteration};
use super::{ClassPrediction, Classifier, Examples, Inference, LeastSquaresModel, Regressed};
use crate::data::{Inputs, Label, QUERY, read_points};
use crate::error::ensure_finite;
use crate::fit::{FitReport, Model, ParamTable, Request, Warning, model_methods};
use crate::gp::{LatentFunction, PriorAt};
use crate::inference::{Approximation, LatentModel, Sites};
use crate::numeric::memory;
use crate::solver::Covariance;
use crate::{Error, ProcessExt, Result};
use nalgebra::{DMatrix, DVector};
use std::fmt;
use std::sync::Arc;

/// A [`Classifier`] given labels of your own type `L`. It prints as a table of its parameters.
///
/// ```
/// use covary::{classification::Classifier, prelude::*};
///
/// #[derive(Clone, Debug, PartialEq, PartialOrd)]
/// enum Verdict { Fail, Pass }
/// use Verdict::*;
///
/// let model = Classifier::new(Rbf::new(2.0).with_variance(9.0));
/// let posterior = model.condition(&[0.0, 1.0, 3.0, 4.0], &[Fail, Fail, Pass, Pass])?;
/// println!("{posterior}");
///
/// let chances = posterior.predict(&[4.0, 40.0])?.probability_of(&Pass)?;
/// assert!(chances[0] > 0.9 && (chances[1] - 0.5).abs() < 1e-9);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone)]
pub struct ClassPosterior<L> {
    pub(super) model: Classifier,
    pub(super) classes: Vec<L>,
    pub(super) examples: Examples,
    solution: ClassSolution,
    pub(super) report: Option<FitReport>,
}

#[derive(Clone)]
struct ClassSolution {
    latents: Vec<LatentFunction>,
    log_evidence: f64,
    has_converged: bool,
    /// Each latent's sites, or else the regression.
    sites: Vec<Sites>,
    regressed: Option<Regressed>,
}

impl ClassSolution {
    fn new(model: &Classifier, examples: &Examples) -> Result<Self> {
        model.check_examples(examples)?;
        let slots = model.table.slot_values();
        let mut solution = Self {
            latents: Vec::new(),
            log_evidence: 0.0,
            has_converged: true,
            sites: Vec::new(),
            regressed: None,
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
        let plan = model.plan(examples);
        check_iteration(&plan, "a factor for each class", [0, examples.modelled().len() - 1])?;
        let prior = Arc::new(PriorAt { gp: model.gp(), points: examples.data.x.clone() });
        model.each_class(&plan, examples, slots, TOLERANCE, |latent, method| {
            let found =
                latent.approximate(method, None)?.filter(|found| found.log_evidence.is_finite());
            let Approximation { posterior, log_evidence, has_converged } =
                found.ok_or_else(|| unsolvable(model, latent))?;
            solution.log_evidence += log_evidence;
            solution.has_converged &= has_converged;
            solution.sites.push(posterior.sites);
            solution.latents.push(LatentFunction {
                prior: prior.clone(),
                solved: posterior.solved.into_root().into(),
                mean: latent.mean,
            });
            Ok(Some(()))
        })?;
        Ok(solution)
    }

    fn predict<L: Label>(
        &self,
        model: &Classifier,
        classes: &[L],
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
                .tilted(&[], sign, latent.mean[i], latent.variance[i])
                .log
        });
        ClassPrediction::normalised(classes, logs)
    }

    /// How much of a training label's probability the first latent function's variance takes away, on
    /// average.
    fn lost_confidence(&self, model: &Classifier, examples: &Examples) -> Result<f64> {
        let latent = self.latents[0].predict(&examples.data.x)?;
        let likelihood = model.likelihood.unwrap_or_default().model();
        let margins = latent.mean.component_mul(&examples.signs(examples.modelled().start));
        let loss = |margin, variance| {
            likelihood.log_density(&[], 1.0, margin).0.log.exp()
                - likelihood.tilted(&[], 1.0, margin, variance).log.exp()
        };
        Ok(margins.zip_map(&latent.variance, loss).mean())
    }

    /// Adds the warnings that are particular to classification.
    fn examine(&self, examples: &Examples, report: &mut FitReport) {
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
    let variances = DVector::from(latent.gram.diagonal());
    if let Err(error) =
        ensure_finite("the covariance of x", (&variances * latent.len() as f64).as_slice())
    {
        return error;
    }
    let largest = variances.max();
    let reason = format!(
        "with a variance of {largest:.1e} and a mean of {:.1e}, it gives no posterior; use latent values nearer to 1, and test any kernel of your own with `check_kernel`",
        latent.mean
    );
    Error::kernel(&model.kernel.to_string(), reason)
}

impl<L: Label> ClassPosterior<L> {
    pub(super) fn new(model: Classifier, classes: Vec<L>, examples: Examples) -> Result<Self> {
        Ok(Self {
            solution: ClassSolution::new(&model, &examples)?,
            model,
            classes,
            examples,
            report: None,
        })
    }

    pub(super) fn reported(self, mut report: FitReport) -> Result<Self> {
        if self.model.inference == Inference::Laplace
            && self.solution.lost_confidence(&self.model, &self.examples)? > 0.1
        {
            report.warn(Warning::Underconfident);
        }
        self.solution.examine(&self.examples, &mut report);
        Ok(Self { report: Some(report), ..self })
    }

    /// The prior, with any fitted values in it.
    pub fn model(&self) -> &Classifier {
        &self.model
    }

    /// The distinct labels, in ascending order.
    pub fn classes(&self) -> &[L] {
        &self.classes
    }

    /// The training points, a row each, in the order given.
    pub fn inputs(&self) -> &DMatrix<f64> {
        &self.examples.data.x
    }

    /// Their labels.
    pub fn labels(&self) -> Vec<L> {
        self.examples.of_row.iter().map(|&class| self.classes[class].clone()).collect()
    }

    /// The latent function of each class. Two classes have only the second's.
    pub fn latents(&self) -> &[LatentFunction] {
        &self.solution.latents
    }

    /// The probability of each class at each point, averaged over the latent function's posterior.
    /// With more than two classes, each one's probability against the rest is divided by their sum.
    ///
    /// # Errors
    /// As [`ProcessExt::predict`], and if the answer would pass the memory limit.
    pub fn predict(&self, x: &(impl Inputs + ?Sized)) -> Result<ClassPrediction<L>> {
        self.solution.predict(&self.model, &self.classes, &read_points(x, QUERY)?)
    }

    /// The method's approximation to log p(labels | x), summed over the [`latents`](Self::latents). For
    /// least squares it is the regression's, which does not compare with the others.
    pub fn log_marginal_likelihood(&self) -> f64 {
        self.solution.log_evidence
    }

    /// Its derivative by each item of [`Classifier::params`], fixed or not, by the value itself and not
    /// its logarithm.
    ///
    /// # Errors
    /// If a derivative is not finite, or the work would pass the memory limit.
    pub fn log_marginal_likelihood_gradient(&self) -> Result<DVector<f64>> {
        gradient(&self.model, &self.examples, &self.solution)
    }

    /// Whether the method's inner iteration settled. If not, the posterior is its last step, and says
    /// so when printed.
    pub fn converged(&self) -> bool {
        self.solution.has_converged
    }

    model_methods!(fit_report);
}

fn gradient(
    model: &Classifier,
    examples: &Examples,
    solution: &ClassSolution,
) -> Result<DVector<f64>> {
    let (table, slots) = (&model.table, model.table.slot_values());
    let not_finite = || Error::Overflow { what: "the likelihood's gradient", row: None };
    let mut gradient = DVector::zeros(table.params().len());
    if solution.regressed.is_some() {
        let directions = Vec::from_iter(table.owners().iter().map(|&owner| Some((owner, 1.0))));
        let request = Request {
            slots,
            directions: &directions,
            coordinates: gradient.len(),
            worth_above: f64::NEG_INFINITY,
            warm: &[],
            extra: &[],
        };
        let evaluation =
            LeastSquaresModel::new(&model.kernel, table, examples.clone(), model.memory_limit)?
                .evaluate(&request)?;
        gradient =
            evaluation.and_then(|evaluation| evaluation.slopes).ok_or_else(not_finite)?.gradient;
    } else {
        let (plan, mut sites) = (model.plan(examples), solution.sites.iter().cloned());
        check_iteration(&plan, "the likelihood's gradient", [solution.sites.len(), 0])?;
        model.each_class(&plan, examples, slots, TOLERANCE, |latent, method| {
            let mut found = latent.approximate(method, sites.next())?.ok_or_else(not_finite)?;
            gradient += DVector::from(
                table.gather(&latent.derivatives(method, &mut found.posterior)?.gradient),
            );
            Ok(Some(()))
        })?;
    }
    Some(gradient)
        .filter(|gradient| gradient.iter().all(|slope| slope.is_finite()))
        .ok_or_else(not_finite)
}

/// The kernel, the method, the likelihood, a table of the parameters and any warnings.
impl<L: Label> fmt::Display for ClassPosterior<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "Gaussian process classifier on {}\nclasses: {:?}",
            self.examples.data, self.classes
        )?;
        self.model.describe(f)?;
        writeln!(f, "log marginal likelihood: {:.4}", self.log_marginal_likelihood())?;
        ParamTable::new(self.model.params(), self.fit_report()).fmt(f)?;
        if self.converged() || self.report.is_some() {
            Ok(())
        } else {
            write!(f, "\n\nwarning: {}", Warning::InferenceNotConverged)
        }
    }
}

impl<L: Label> fmt::Debug for ClassPosterior<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClassPosterior")
            .field("model", &self.model)
            .field("classes", &self.classes)
            .field("points", &self.examples.data.len())
            .finish_non_exhaustive()
    }
}
