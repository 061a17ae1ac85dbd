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
    /// In logs, so that a confident mistake still has a finite score.
    pub(super) logs: DMatrix<f64>,
}

impl<L: Label> ClassPrediction<L> {
    /// From logs of numbers that are in proportion to the probabilities, a row for each example.
    pub(crate) fn normalised(classes: &[L], mut logs: DMatrix<f64>) -> Result<Self> {
        for mut row in logs.row_iter_mut() {
            // First, so that huge logs do not swallow the sum's last bits.
            row.add_scalar_mut(-row.max());
            row.add_scalar_mut(-log_sum_exp((0..row.len()).map(|class| row[class])));
        }
        ensure_finite("the probability", logs.column_sum().as_slice())?;
        Ok(Self { classes: classes.into(), logs })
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
