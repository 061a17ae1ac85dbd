//! A classifier meets its labels.

use super::evidence::Labelled;
use super::{ClassPosterior, Classifier, Examples, Inference, LeastSquaresModel};
use crate::Result;
use crate::data::{Inputs, Label};
use crate::fit::{self, FitOptions, Found};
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
        ClassPosterior::new(self.clone(), classes, examples)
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
        let Found { values, report } = model.search(&examples, &options)?;
        let condition = |model| ClassPosterior::new(model, classes.clone(), examples.clone());
        fit::conditioned(&model, values, condition)?.reported(report)
    }

    fn search(&self, examples: &Examples, options: &FitOptions<'_>) -> Result<Found> {
        match self.inference {
            Inference::LeastSquares => fit::search(
                &LeastSquaresModel::new(
                    &self.kernel,
                    &self.table,
                    examples.without_copies(),
                    self.memory_limit,
                )?,
                options,
            ),
            _ => fit::search(&Labelled::new(self, examples.clone())?, options),
        }
    }
}
