//! A classifier meets its labels.

use super::evidence::Labelled;
use super::{ClassPosterior, Classifier, Examples, Inference, LeastSquaresModel};
use crate::Result;
use crate::data::{Inputs, Label};
use crate::fit::{self, Breadth, Doubt, FitOptions, Found, Learned, Model};
use crate::inference::Thinned;
use crate::params::Tabulated;

impl Classifier {
    /// The posterior given a label for each point, with every parameter as written.
    ///
    /// # Errors
    /// If the points or a parameter is invalid, if the labels are not one for each point or are all
    /// the same, if a setting does not belong to the method, or if the work would pass the memory
    /// limit.
    pub fn condition<L: Label>(
        &self,
        x: &(impl Inputs + ?Sized),
        labels: &[L],
    ) -> Result<ClassPosterior<L>> {
        let (classes, examples) = Examples::read(x, labels)?;
        self.check_examples(&examples)?;
        ClassPosterior::new(self.thinned(&examples.data)?, classes, examples)
    }

    /// The posterior at the parameters that maximise the method's marginal likelihood, times any
    /// priors. The search and its report are those of [`Gp::fit`](crate::Gp::fit).
    ///
    /// # Errors
    /// As [`condition`](Self::condition).
    pub fn fit<L: Label>(
        &self,
        x: &(impl Inputs + ?Sized),
        labels: &[L],
    ) -> Result<ClassPosterior<L>> {
        self.fit_with(x, labels, FitOptions::new())
    }

    /// [`fit`](Self::fit), with options.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), and if a limit in the options is 0 or the objective is not the default.
    pub fn fit_with<L: Label>(
        &self,
        x: &(impl Inputs + ?Sized),
        labels: &[L],
        options: FitOptions<'_>,
    ) -> Result<ClassPosterior<L>> {
        let (classes, examples) = Examples::read(x, labels)?;
        options.ensure_likelihood("a classifier")?;
        self.check_examples(&examples)?;
        let mut model = self.clone();
        if let Some(kernel) =
            self.kernel.centred_on(examples.data.points()).filter(|_| !self.mean.is_fixed)
        {
            model = Self { kernel, ..model }.tabulated();
        }
        let options = &options.timed();
        let (Found { values, report }, draws) = match model.inference {
            Inference::LeastSquares => {
                let regression = LeastSquaresModel::new(
                    &model.kernel,
                    &model.table,
                    examples.without_copies(),
                    model.memory_limit,
                )?;
                model.with_draws(&regression, fit::search(&regression, options)?, options)?
            }
            _ => {
                let found;
                (model, found) = model.searched(&examples.data, options, |model, options| {
                    fit::search(&Labelled::new(model, examples.clone())?, options)
                })?;
                model.with_draws(&Labelled::new(&model, examples.clone())?, found, options)?
            }
        };
        let condition = |model| ClassPosterior::new(model, classes.clone(), examples.clone());
        let posterior = fit::conditioned(&model, values, condition)?;
        let doubt = options.carries_doubt().then(|| Doubt::at(draws));
        doubt.into_iter().try_fold(posterior, ClassPosterior::with_doubt)?.reported(report)
    }

    /// What a search `found`, and draws of the values if the rows are few.
    fn with_draws(
        &self,
        evidence: &impl Model,
        mut found: Found,
        options: &FitOptions<'_>,
    ) -> Result<(Found, Vec<Vec<f64>>)> {
        let learned = Learned::new(self.params(), &found.report);
        // At the extremes that vague priors reach, Laplace's method says ½ everywhere and least squares interpolates.
        let breadth = match self.inference {
            Inference::ExpectationPropagation | Inference::Variational => Breadth::Vague,
            Inference::Laplace | Inference::LeastSquares => Breadth::Weak,
        };
        let draws = match options.carries_doubt()
            && fit::needs_draws(evidence.effort().rows, learned.total())
        {
            true => fit::draws(evidence, &found.values, breadth, &mut found.report, options)?,
            false => Vec::new(),
        };
        Ok((found, draws))
    }
}
