//! Predictions of classes, given a few examples of each.

use super::design::Design;
use super::network::{TaughtClassifier, ensure_room_to_read};
use super::set::Set;
use super::task::TaskTable;
use super::{FewShot, NeuralProcess};
use crate::Result;
use crate::classification::ClassPrediction;
use crate::data::{Classes, Inputs, Label};
use crate::numeric::parallel;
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
    examples: usize,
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
    /// than 2 classes or more than 1,024; or if memory is short.
    pub fn condition<L: Label>(
        &self,
        x: &(impl Inputs + ?Sized),
        labels: &[L],
    ) -> Result<FewShotPosterior<L>> {
        let Classes { labels: classes, of_row } = Classes::new(labels, x.count_rows())?;
        let (count, each) = (x.count_rows(), classes.len() + 4 * self.architecture().width);
        let numbers = count as f64 * each as f64 + self.weight_count() as f64;
        ensure_room_to_read(&self.design, "the context", [count, 0], numbers)?;
        let points = self.design.read(&TaskTable::of_points(x)?)?;
        let network = TaughtClassifier::new(&self.loaded(), &Set { classes: of_row, ..points });
        Ok(FewShotPosterior {
            design: self.design.clone(),
            classes,
            examples: count,
            network: network.into(),
        })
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
    /// standard deviations from theirs; or if the result would not fit in memory.
    pub fn predict(&self, x: &(impl Inputs + ?Sized)) -> Result<ClassPrediction<L>> {
        let (count, classes) = (x.count_rows(), self.classes.len());
        // Each thread decodes some tens of queries against every class at once.
        let at_work =
            parallel::threads(f64::MAX) * 2 * count.min(32) * self.design.architecture.width;
        let numbers = (2.0 * count as f64 + at_work as f64) * classes as f64;
        ensure_room_to_read(&self.design, "the prediction", [count, self.examples], numbers)?;
        let queries = self.design.read(&TaskTable::of_points(x)?)?;
        let logs = if queries.len == 0 { Vec::new() } else { self.network.predict(&queries) };
        let logs =
            DMatrix::from_row_iterator(queries.len, classes, logs.into_iter().map(f64::from));
        // The network averages each class's examples, and so does not see their number.
        ClassPrediction::normalised(&self.classes, &vec![1.0; classes], logs)
    }
}
