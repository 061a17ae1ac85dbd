//! The approximate marginal likelihood of all classes, with its slopes, as a model for `fit`.

use super::{Classifier, Examples, Inference};
use crate::Result;
use crate::fit::{Hints, Model, Replan, Request};
use crate::inference::{Approximation, LatentModel, LatentPrior, Method, Sites, Thinned};
use crate::numeric::{Evaluation, GradientAndCurvature};
use crate::solver::{Covariance, Effort, Gram, Plan};

/// The inner iteration's tolerance for a posterior, and for a trial of the search.
pub(super) const TOLERANCE: f64 = 1e-9;
const SEARCH_TOLERANCE: f64 = 1e-4;

/// The latent values of a fair classifier are of about this size.
const LATENT_SIZE: f64 = 2.0;

impl Classifier {
    /// Runs `work` on the model of each class against the rest, given these values in the slots, until that
    /// gives `None`. It gets the method too.
    pub(super) fn each_class<R>(
        &self,
        plan: &Plan,
        examples: &Examples,
        slots: &[f64],
        tolerance: f64,
        mut work: impl FnMut(&LatentModel<'_>, Method) -> Result<Option<R>>,
    ) -> Result<Option<Vec<R>>> {
        let gram = Gram { kernel: self.kernel.term(slots), points: examples.data.points() };
        let (prior, likelihood) = (
            &LatentPrior::new(plan, gram, slots[gram.slots()])?,
            self.likelihood.unwrap_or_default().model(),
        );
        let method = match self.inference {
            Inference::Laplace => Method::Laplace,
            Inference::Variational => Method::Variational,
            Inference::ExpectationPropagation | Inference::LeastSquares => {
                Method::ExpectationPropagation
            }
        };
        examples
            .modelled()
            .map(|class| {
                let data = &Vec::from_iter(examples.signs(class).iter().map(|&sign| sign.into()));
                // No likelihood of labels has parameters.
                work(&LatentModel { prior, likelihood, theta: &[], data, tolerance }, method)
                    .transpose()
            })
            .collect::<Option<Result<_>>>()
            .transpose()
    }
}

/// For a classifier's slots, among which is no nugget.
pub(super) fn slopes_of(
    latent: &LatentModel<'_>,
    method: Method,
    found: &mut Approximation,
    request: &Request<'_>,
) -> Result<GradientAndCurvature> {
    let (of_kernel, of_mean) = request.directions.split_at(latent.prior.gram.slots());
    latent.slopes(
        method,
        found,
        &Request { directions: &[of_kernel, &[None], of_mean].concat(), ..*request },
    )
}

/// Refuses an iteration on these examples beside some factors that are `held`, and some `new` ones.
pub(super) fn check_iteration(
    plan: &Plan,
    what: &'static str,
    [held, new]: [usize; 2],
) -> Result<()> {
    let more = Method::EACH_ROW * plan.cost.effort.rows as f64;
    plan.check_memory(what, [held as f64, Method::FACTORS + 1.0 + new as f64], more)
}

pub(super) struct Labelled<'a> {
    model: &'a Classifier,
    examples: Examples,
    plan: Plan,
    most_at_once: usize,
}

impl<'a> Labelled<'a> {
    pub fn new(model: &'a Classifier, examples: Examples) -> Result<Self> {
        let (plan, data) = (model.plan(&examples.data.x), &examples.data);
        check_iteration(&plan, "a factor for each class", [0, examples.modelled().len() - 1])?;
        let more = 3.0 * data.size() + Method::EACH_ROW * data.len() as f64;
        let most_at_once =
            plan.check_search_memory(Method::FACTORS, model.table.owners().len(), more)?;
        Ok(Self { model, examples, plan, most_at_once })
    }
}

impl Model for Labelled<'_> {
    fn hints(&self) -> Hints<'_> {
        self.examples.hints(
            &self.model.table,
            &self.model.kernel,
            LATENT_SIZE,
            false,
            self.most_at_once,
        )
    }

    fn effort(&self) -> Effort {
        self.plan.cost.effort
    }

    fn subset(&self, rows: &[usize]) -> Self {
        let examples = self.examples.select(rows);
        Self { plan: self.model.plan(&examples.data.x), examples, ..*self }
    }

    fn plan(&self) -> Option<&Plan> {
        Some(&self.plan)
    }

    fn replanned(&self, values: &[f64], change: Replan) -> Option<Self> {
        let slots = self.model.table.spread(values);
        let gram =
            Gram { kernel: self.model.kernel.term(&slots), points: self.examples.data.points() };
        Some(Self { plan: change(&self.plan, gram)?, examples: self.examples.clone(), ..*self })
    }

    fn evaluate(&self, request: &Request<'_>) -> Result<Option<Evaluation>> {
        let (mut value, mut slopes, mut sites) =
            (0.0, GradientAndCurvature::zero(request.coordinates), Vec::new());
        let mut warm =
            request.warm.chunks_exact(2 * self.examples.data.len()).map(Sites::from_column_slice);
        let outcome = self.model.each_class(
            &self.plan,
            &self.examples,
            request.slots,
            SEARCH_TOLERANCE,
            |latent, method| {
                let Some(mut found) =
                    latent.approximate(method, warm.next())?.filter(|found| found.has_converged)
                else {
                    return Ok(None);
                };
                value += found.log_evidence;
                // The evidence of the other classes can only lower it.
                if value >= request.worth_above {
                    slopes += slopes_of(latent, method, &mut found, request)?;
                    sites.extend(&found.posterior.sites);
                }
                Ok(Some(()))
            },
        )?;
        let evaluation = request.answer(value, || Ok(slopes))?.filter(|_| outcome.is_some());
        Ok(evaluation.map(|evaluation| Evaluation { warm: sites, ..evaluation }))
    }
}
