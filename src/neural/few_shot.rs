//! Predictions of classes, given a few examples of each.

use super::design::Design;
use super::network::TaughtClassifier;
use super::set::Set;
use super::task::Table;
use super::{FewShot, NeuralProcess};
use crate::Result;
use crate::classification::ClassPrediction;
use crate::data::{Classes, Inputs, Label};
use crate::linalg::memory;
use nalgebra::DMatrix;
use std::fmt;
use std::sync::Arc;

/// A few-shot [`NeuralProcess`] that has read some labelled examples.
///
/// ```
/// use covary::neural::{Architecture, NeuralProcess, Task, Tasks, TrainingOptions};
///
/// // Ten classes of four examples. The first column tells them apart, and the second misleads.
/// let x: Vec<[f64; 2]> = (0..40).map(|i| [f64::from(i / 4), f64::from(i % 4)]).collect();
/// let labels: Vec<i32> = (0..40).map(|i| i / 4).collect();
/// let tasks = Tasks::new([Task::labeled(&x, &labels)?]);
/// let mut model = NeuralProcess::few_shot(Architecture::new().with_width(32), &tasks)?;
/// model.train(&tasks, TrainingOptions::new(200))?;
///
/// let posterior = model.condition(&[[2.0, 0.0], [3.0, 3.0]], &["cat", "dog"])?;
/// assert_eq!(posterior.predict(&[[2.0, 3.0]])?.labels(), ["cat"]);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone)]
pub struct FewShotPosterior<L> {
    design: Design,
    classes: Vec<L>,
    network: Arc<TaughtClassifier>,
}

impl<L: Label> fmt::Debug for FewShotPosterior<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FewShotPosterior").field("classes", &self.classes).finish_non_exhaustive()
    }
}

impl NeuralProcess<FewShot> {
    /// Reads one example or more of each of some classes.
    ///
    /// # Errors
    /// If `x` is invalid, has other columns than the tasks had, or holds a value over 10,000
    /// standard deviations from theirs; or if the labels are not one for each row, or are of fewer
    /// than 2 classes or more than 1,024.
    pub fn condition<L: Label>(
        &self,
        x: &(impl Inputs + ?Sized),
        labels: &[L],
    ) -> Result<FewShotPosterior<L>> {
        let points = self.design.read(&Table::of_points(x)?)?;
        let Classes { labels: classes, of_row } = Classes::new(labels, points.len)?;
        let numbers = points.len as f64 * (classes.len() + 4 * self.architecture().width) as f64;
        memory::check("the context", numbers, memory::DEFAULT_LIMIT, "use fewer examples")?;
        let network = TaughtClassifier::new(&self.loaded(), &Set { classes: of_row, ..points });
        Ok(FewShotPosterior { design: self.design.clone(), classes, network: network.into() })
    }
}

impl<L: Label> FewShotPosterior<L> {
    /// The context's classes, in ascending order.
    pub fn classes(&self) -> &[L] {
        &self.classes
    }

    /// The probability of each of the context's classes. A query from another class gets a less
    /// confident answer on the whole, but no class of its own.
    ///
    /// # Errors
    /// If `x` is invalid, has other columns than the tasks had, or holds a value over 10,000
    /// standard deviations from theirs; or if the result would take over 16 GiB.
    pub fn predict(&self, x: &(impl Inputs + ?Sized)) -> Result<ClassPrediction<L>> {
        let (queries, classes) = (self.design.read(&Table::of_points(x)?)?, self.classes.len());
        let (numbers, advice) = (2.0 * (queries.len * classes) as f64, "ask for fewer at a time");
        memory::check("the prediction", numbers, memory::DEFAULT_LIMIT, advice)?;
        let logs = if queries.len == 0 { Vec::new() } else { self.network.predict(&queries) };
        let logs =
            DMatrix::from_row_iterator(queries.len, classes, logs.into_iter().map(f64::from));
        ClassPrediction::normalised(&self.classes, logs)
    }
}
