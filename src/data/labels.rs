//! Users' labels become class indices here.

use crate::{Error, Result};
use std::fmt::Debug;

const MOST_CLASSES: usize = 1024;

/// A class label of your own: a `bool`, an integer, a string or an enum. Up to 1,024 different ones
/// can be used, and classes come in ascending order.
pub trait Label: Clone + PartialOrd + Debug {}

impl<L: Clone + PartialOrd + Debug> Label for L {}

/// The distinct labels, and each row's place among them.
#[derive(Clone)]
pub(crate) struct Classes<L> {
    pub labels: Vec<L>,
    pub of_row: Vec<usize>,
}

impl<L: Label> Classes<L> {
    /// Checks that there is a label for each of `rows`, and at least two classes.
    pub fn new(given: &[L], rows: usize) -> Result<Self> {
        ensure_one_each(rows, given.len()).and_then(|()| Self::at_rows(given, |row| row))
    }

    /// Likewise for classes that no model holds all at once, and so can be of any number.
    #[cfg(feature = "neural")]
    pub fn unlimited(given: &[L], rows: usize) -> Result<Self> {
        ensure_one_each(rows, given.len()).and_then(|()| Self::up_to(usize::MAX, given, |row| row))
    }

    /// Likewise for the labels of some rows, each at its `original_row`.
    pub fn at_rows(given: &[L], original_row: impl Fn(usize) -> usize) -> Result<Self> {
        Self::up_to(MOST_CLASSES, given, original_row)
    }

    fn up_to(most: usize, given: &[L], original_row: impl Fn(usize) -> usize) -> Result<Self> {
        let mut labels = Vec::<L>::new();
        for (row, label) in given.iter().enumerate() {
            let class = labels.partition_point(|known| known < label);
            if labels.get(class) != Some(label) {
                labels.insert(class, label.clone());
            }
            if labels[class] != *label {
                let reason = format!(
                    "row {} has {label:?}, which is not equal to itself; drop the row",
                    original_row(row)
                );
                return Err(Error::argument("labels", reason));
            }
            if labels.len() > most {
                let reason =
                    format!("there are more than {most} classes; merge some, or use regression");
                return Err(Error::argument("labels", reason));
            }
        }
        if !labels.is_sorted_by(|a, b| a < b) {
            return Err(Error::argument(
                "labels",
                "some cannot be compared; use a type with a total order",
            ));
        }
        let of_row =
            given.iter().map(|label| labels.partition_point(|known| known < label)).collect();
        let reason = match &labels[..] {
            [] => "there are none; give examples of at least two classes".into(),
            [only] => format!("there is only one class, {only:?}; give examples of at least two"),
            _ => return Ok(Self { labels, of_row }),
        };
        Err(Error::argument("labels", reason))
    }

    /// The rows of one class.
    pub fn rows(&self, class: usize) -> impl Iterator<Item = usize> {
        (0..self.of_row.len()).filter(move |&row| self.of_row[row] == class)
    }
}

pub(crate) fn ensure_one_each(expected: usize, found: usize) -> Result<()> {
    let advice = "give one for each example";
    if expected == found {
        Ok(())
    } else {
        Err(Error::Mismatch { what: "labels", expected, found, advice })
    }
}
