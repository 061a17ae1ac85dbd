//! The prior meets its values and gradients.

use super::search::GradientSearch;
use super::stack::Stack;
use super::{GradientGp, GradientPosterior};
use crate::data::{Inputs, MultiOutputs, Outputs};
use crate::fit::{self, Breadth, Doubt, FitOptions, Found, Learned};
use crate::params::Tabulated;
use crate::{Error, Result};
use std::sync::Arc;

impl GradientGp {
    /// The posterior given the values `y` and the `gradients` at `x`, with every parameter as written.
    ///
    /// # Errors
    /// As [`Gp::condition`](crate::Gp::condition), if `x` or the gradients do not have the model's columns, and if the kernel
    /// has no derivative by one.
    pub fn condition(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
        gradients: &(impl MultiOutputs + ?Sized),
    ) -> Result<GradientPosterior> {
        GradientPosterior::new(self.clone(), Stack::new(self, x, y, gradients)?.into())
    }

    /// The posterior at the parameters that maximise the likelihood of both, as in [`Gp::fit`](crate::Gp::fit).
    ///
    /// # Errors
    /// As [`condition`](Self::condition) and `Gp::fit`, and if the mean is to be learned but no value is given.
    pub fn fit(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
        gradients: &(impl MultiOutputs + ?Sized),
    ) -> Result<GradientPosterior> {
        self.fit_with(x, y, gradients, FitOptions::new())
    }

    /// [`fit`](Self::fit), with options.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), if a limit is 0, and if the objective is leave-one-out.
    pub fn fit_with(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
        gradients: &(impl MultiOutputs + ?Sized),
        options: FitOptions<'_>,
    ) -> Result<GradientPosterior> {
        self.fit_to(Stack::new(self, x, y, gradients)?.into(), &options.timed())
    }

    fn fit_to(&self, stack: Arc<Stack>, options: &FitOptions<'_>) -> Result<GradientPosterior> {
        options.ensure_likelihood("a model with gradients")?;
        fit::ensure_points(stack.rows.len())?;
        if stack.range(None).is_empty() && self.gp.mean.has_intercept() {
            let reason = "gradients alone say nothing of the function's level; give one value, or fix the mean";
            return Err(Error::argument("data", reason));
        }
        let model = self.with_gp(self.gp.centred_on(stack.rows.points()).into_owned());
        let search = GradientSearch::new(&model, &stack)?;
        let Found { values, mut report } = fit::search(&search, options)?;
        let learned = Learned::new(search.model.params(), &report);
        let draws =
            match options.carries_doubt() && fit::needs_draws(stack.rows.len(), learned.total()) {
                true => fit::draws(&search, &values, Breadth::Vague, &mut report, options)?,
                false => Vec::new(),
            };
        let fitted = model.with_values(&values);
        let mut posterior =
            fit::conditioned(&fitted, values, |own| GradientPosterior::new(own, stack.clone()))?;
        if options.carries_doubt() {
            let held_out = [posterior.held_out()?];
            let has_draws = !draws.is_empty();
            let doubt = match draws.is_empty() {
                true => {
                    Doubt::of_many_rows(&held_out, learned).with_periods(fitted.params(), &report)
                }
                false => Doubt::at(draws),
            };
            posterior = posterior.with_doubt(doubt)?;
            if let Some(all) = posterior.doubt.as_mut().filter(|_| has_draws).map(Arc::make_mut) {
                all.weigh(&held_out, learned, |member| Ok(vec![member.held_out()?]))?;
            }
        }
        posterior.report = Some(report);
        Ok(posterior)
    }
}
