//! The probability of each class for some examples.

use crate::data::{Label, ensure_one_each};
use crate::error::ensure_finite;
use crate::numeric::log_sum_exp;
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};
use std::fmt::Debug;

/// The probability of each class for each of some examples, in the order in which they were given.
///
/// ```
/// use covary::{classification::Classifier, prelude::*};
///
/// let model = Classifier::new(Rbf::new(1.0).with_variance(9.0));
/// let prediction = model.condition(&[-1.0, 1.0], &["left", "right"])?.predict(&[0.9])?;
/// assert_eq!(prediction.labels(), ["right"]);
/// assert!(prediction.probability_of(&"right")?[0] > 0.7);
/// assert_eq!(prediction.accuracy(&["right"])?, 1.0);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct ClassPrediction<L> {
    classes: Vec<L>,
    /// The logs of numbers in proportion to the classes' shares, which the probabilities take as their prior.
    log_shares: Vec<f64>,
    /// In logs, so that a confident mistake still has a finite score.
    pub(super) logs: DMatrix<f64>,
}

impl<L: Label> ClassPrediction<L> {
    /// From logs of numbers that are in proportion to the probabilities, a row for each example. The `shares` of the classes may be counts.
    pub(crate) fn normalised(classes: &[L], shares: &[f64], logs: DMatrix<f64>) -> Result<Self> {
        let log_shares = shares.iter().map(|share| share.ln()).collect();
        Self { classes: classes.into(), log_shares, logs }.renormalised()
    }

    fn renormalised(mut self) -> Result<Self> {
        let logs = &mut self.logs;
        for mut row in logs.row_iter_mut() {
            // First, so that huge logs do not swallow the sum's last bits.
            row.add_scalar_mut(-row.max());
            row.add_scalar_mut(-log_sum_exp((0..row.len()).map(|class| row[class])));
        }
        ensure_finite("the probability", logs.column_sum().as_slice())?;
        Ok(self)
    }

    /// The probabilities where the classes have these shares, and not those of the training examples. Bayes' rule gives them if
    /// each class looks as it did. Only the shares' ratios matter, and equal ones treat the classes as balanced.
    ///
    /// ```
    /// use covary::{classification::Classifier, prelude::*};
    ///
    /// // Half of those in the study were ill, but one in a hundred of those who come.
    /// let study = Classifier::new(Rbf::new(1.0)).condition(&[-1.0, 1.0], &["well", "ill"])?;
    /// let clinic = study.predict(&[0.0])?.with_class_shares([("ill", 1.0), ("well", 99.0)])?;
    /// approx::assert_relative_eq!(clinic.probability_of(&"ill")?[0], 0.01, epsilon = 1e-6);
    /// # Ok::<(), covary::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`with_class_weights`](Self::with_class_weights), and if a class is left out.
    pub fn with_class_shares<Q: Debug>(
        self,
        shares: impl IntoIterator<Item = (Q, f64)>,
    ) -> Result<Self>
    where
        L: PartialEq<Q>,
    {
        let logs = self.logs_by_class("class shares", shares)?;
        if let Some(class) = logs.iter().position(Option::is_none) {
            let reason =
                format!("{:?} has none; give a share for every class", self.classes[class]);
            return Err(Error::argument("class shares", reason));
        }
        let log_shares = Vec::from_iter(logs.into_iter().flatten());
        let ratios =
            Vec::from_iter(log_shares.iter().zip(&self.log_shares).map(|(new, old)| new - old));
        Self { log_shares, ..self }.tilted(&ratios)
    }

    /// Multiplies each class's probability by its weight, and scales them to add up to 1 again. A class that is left out has a weight of 1.
    ///
    /// If a weight is the cost of missing its class, [`labels`](Self::labels) are then the choices of least expected cost.
    ///
    /// ```
    /// use covary::{classification::Classifier, prelude::*};
    ///
    /// let model = Classifier::new(Rbf::new(1.0)).condition(&[-1.0, 1.0], &["sound", "cracked"])?;
    /// let prediction = model.predict(&[-0.3])?;
    /// assert_eq!(prediction.labels(), ["sound"]);
    /// assert_eq!(prediction.with_class_weights([("cracked", 20.0)])?.labels(), ["cracked"]);
    /// # Ok::<(), covary::Error>(())
    /// ```
    ///
    /// # Errors
    /// If no training example had one of the labels, one is given twice, or a number is not positive and finite.
    pub fn with_class_weights<Q: Debug>(
        self,
        weights: impl IntoIterator<Item = (Q, f64)>,
    ) -> Result<Self>
    where
        L: PartialEq<Q>,
    {
        let logs = self.logs_by_class("class weights", weights)?;
        self.tilted(&Vec::from_iter(logs.into_iter().map(Option::unwrap_or_default)))
    }

    fn logs_by_class<Q: Debug>(
        &self,
        what: &'static str,
        numbers: impl IntoIterator<Item = (Q, f64)>,
    ) -> Result<Vec<Option<f64>>>
    where
        L: PartialEq<Q>,
    {
        let mut logs = vec![None; self.classes.len()];
        for (label, number) in numbers {
            if !(number > 0.0 && number.is_finite()) {
                return Err(Error::argument(
                    what,
                    format!("{label:?} has {number:?}; give a positive, finite number"),
                ));
            }
            if logs[self.class_of(&label)?].replace(number.ln()).is_some() {
                return Err(Error::argument(
                    what,
                    format!("{label:?} is there twice; give it once"),
                ));
            }
        }
        Ok(logs)
    }

    /// With the log of a factor added to each class.
    fn tilted(mut self, logs: &[f64]) -> Result<Self> {
        for (class, &log) in logs.iter().enumerate() {
            self.logs.column_mut(class).add_scalar_mut(log);
        }
        self.renormalised()
    }

    /// The classes, in the order of the columns of [`probabilities`](Self::probabilities).
    pub fn classes(&self) -> &[L] {
        &self.classes
    }

    /// A row for each example and a column for each class. Each row sums to 1.
    pub fn probabilities(&self) -> DMatrix<f64> {
        self.logs.map(f64::exp)
    }

    /// Each example's most probable class, or the first of those that tie.
    pub fn labels(&self) -> Vec<L> {
        self.logs.row_iter().map(|row| self.classes[row.transpose().argmax().0].clone()).collect()
    }

    /// Each example's probability of one class. A `&str` names a class that is a `String`.
    ///
    /// # Errors
    /// If no training example had this label.
    pub fn probability_of<Q: Debug + ?Sized>(&self, label: &Q) -> Result<DVector<f64>>
    where
        L: PartialEq<Q>,
    {
        Ok(self.logs.column(self.class_of(label)?).map(f64::exp))
    }

    /// The fraction of the examples whose most probable class is the true one. A label that no
    /// training example had counts as a miss.
    ///
    /// # Errors
    /// If the labels are not one for each example, or are none.
    pub fn accuracy(&self, truth: &[L]) -> Result<f64> {
        let predicted = self.labels();
        self.average(truth, |row, label| Ok(f64::from(predicted[row] == *label)))
    }

    /// The average natural logarithm of the true class's probability, which rewards both accuracy
    /// and honest doubt. Higher is better.
    ///
    /// # Errors
    /// As [`accuracy`](Self::accuracy), and if no training example had one of the labels.
    pub fn mean_log_probability(&self, truth: &[L]) -> Result<f64> {
        self.average(truth, |row, label| Ok(self.logs[(row, self.class_of(label)?)]))
    }

    fn class_of<Q: Debug + ?Sized>(&self, label: &Q) -> Result<usize>
    where
        L: PartialEq<Q>,
    {
        let unknown = || {
            Error::argument(
                "label",
                format!("no class is {label:?}; use one of {:?}", self.classes),
            )
        };
        self.classes.iter().position(|class| class == label).ok_or_else(unknown)
    }

    fn average(&self, truth: &[L], score: impl Fn(usize, &L) -> Result<f64>) -> Result<f64> {
        ensure_one_each(self.logs.nrows(), truth.len())?;
        if truth.is_empty() {
            return Err(Error::argument("labels", "there are none to score; give at least one"));
        }
        let scores = truth.iter().enumerate().map(|(row, label)| score(row, label));
        Ok(scores.sum::<Result<f64>>()? / truth.len() as f64)
    }
}
