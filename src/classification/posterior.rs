//! A classifier given labels.

use super::solution::{ClassSolution, gradient};
use super::{ClassPrediction, Classifier, Examples, Inference};
use crate::Result;
use crate::data::{Inputs, Label, Observations, QUERY, ensure_one_each, read_points};
use crate::fit::{Doubt, Ensemble, FitReport, ParamTable, Warning, model_methods};
use crate::gp::{LatentFunction, MOST_ROWS_WITH_DRAWS};
use crate::numeric::log_sum_exp;
use crate::params::Tabulated;
use nalgebra::{DMatrix, DVector};
use std::fmt;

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
    /// Of a fitted classifier. With draws, its probabilities are their average.
    pub(super) doubt: Option<Ensemble<ClassSolution>>,
}

impl<L: Label> ClassPosterior<L> {
    pub(super) fn new(model: Classifier, classes: Vec<L>, examples: Examples) -> Result<Self> {
        Ok(Self {
            solution: ClassSolution::new(&model, &examples)?,
            model,
            classes,
            examples,
            report: None,
            doubt: None,
        })
    }

    /// With the doubt about its values, and about the scale of its scores.
    pub(super) fn with_doubt(self, doubt: Doubt) -> Result<Self> {
        let (model, examples) = (&self.model, &self.examples);
        let ensemble = Ensemble::new(doubt, |_, values| {
            let own = model.with_values(values);
            ClassSolution::new(&own, examples)?.calibrated(&own, examples)
        })?;
        Ok(Self {
            solution: self.solution.calibrated(model, examples)?,
            doubt: Some(ensemble),
            ..self
        })
    }

    /// The same with the fitted values taken as known, as if it came from [`Classifier::condition`].
    ///
    /// # Errors
    /// None for this model. Those that must condition afresh can pass the memory limit.
    pub fn plug_in(&self) -> Result<Self> {
        let mut plain = Self { doubt: None, ..self.clone() };
        plain.solution.softmax = None;
        Ok(plain)
    }

    /// Those whose probabilities it averages. There is at least one.
    fn solutions(&self) -> &[ClassSolution] {
        let drawn = self
            .doubt
            .as_ref()
            .map(|ensemble| &ensemble.members[..])
            .filter(|members| !members.is_empty());
        drawn.unwrap_or(std::slice::from_ref(&self.solution))
    }

    pub(super) fn reported(self, mut report: FitReport) -> Result<Self> {
        if self.model.inference == Inference::Laplace {
            let lost =
                self.solutions().iter().map(|own| own.lost_confidence(&self.model, &self.examples));
            if lost.sum::<Result<f64>>()? > 0.1 * self.solutions().len() as f64 {
                report.warn(Warning::Underconfident);
            }
        }
        self.solution.examine(&self.examples, &mut report);
        report.weigh_neighbors(&*self.latents()[0].solved.factor)?;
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

    /// The latent function of each class, at the fitted values. Two classes have only the second's.
    pub fn latents(&self) -> &[LatentFunction] {
        &self.solution.latents
    }

    /// The probability of each class at each point, averaged over the latent function's posterior.
    /// With more than two classes, each one's probability against the rest is divided by their sum.
    ///
    /// After `fit`, those are first raised to the power that best predicts held-out labels. With few rows for the
    /// parameters, the probabilities are averaged over likely values of those too.
    ///
    /// # Errors
    /// As [`ProcessExt::predict`](crate::ProcessExt::predict), and if the answer would pass the memory limit.
    pub fn predict(&self, x: &(impl Inputs + ?Sized)) -> Result<ClassPrediction<L>> {
        let x = read_points(x, QUERY)?;
        let predict = |solution: &ClassSolution| {
            solution.predict(&self.model, &self.classes, &self.examples.shares, &x)
        };
        let first = predict(&self.solutions()[0])?;
        let others @ [_, ..] = &self.solutions()[1..] else { return Ok(first) };
        let total = others.iter().try_fold(first.logs, |total, member| {
            Ok(total.zip_map(&predict(member)?.logs, |a, b| log_sum_exp([a, b].into_iter())))
        })?;
        ClassPrediction::normalised(&self.classes, &self.examples.shares, total)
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

    /// Adds labelled points after those held, with the parameters and any inducing points as they are. A label may be of a new
    /// class. It conditions afresh, keeps any uncertainty about fitted values, and drops the [`fit_report`](Self::fit_report).
    ///
    /// # Errors
    /// As [`Classifier::condition`], and if the columns differ from those held. The model is then as it was.
    pub fn update(&mut self, x: &(impl Inputs + ?Sized), labels: &[L]) -> Result<()> {
        let x = read_points(x, "x")?;
        ensure_one_each(x.nrows(), labels.len())?;
        let all =
            self.examples.data.followed_by(&Observations::new(&x, &vec![0.0; labels.len()])?)?;
        let (classes, examples) = Examples::read(&all.x, &[&self.labels(), labels].concat())?;
        let mut updated = Self::new(self.model.clone(), classes, examples)?;
        if let Some(Ensemble { doubt, .. }) = &self.doubt {
            updated = updated.with_doubt(if all.len() > MOST_ROWS_WITH_DRAWS {
                Doubt::NONE
            } else {
                doubt.clone()
            })?;
        }
        *self = updated;
        Ok(())
    }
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
