//! One task's data.

use super::set::members;
use crate::data::{
    Classes, Inputs, Label, MultiObservations, MultiOutputs, ensure_columns, read_points,
};
use crate::{Error, Result};
use nalgebra::DMatrix;

/// Observations of one function, or labelled examples of some classes, in their own units.
///
/// Training shows the model a part of a task, the context, and scores it on another, the targets.
///
/// ```
/// use covary::neural::Task;
///
/// let curve = Task::new(&[0.0, 1.0, 2.0], &[20.1, 20.9, 22.3])?;
/// let forecast = Task::split((&[0.0, 1.0], &[20.1, 20.9]), (&[2.0], &[22.3]))?;
/// let kinds = Task::labeled(&[0.1, 0.2, 0.8, 0.9], &["low", "low", "high", "high"])?;
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Task {
    pub(super) data: TaskTable,
    pub(super) layout: TaskLayout,
}

#[derive(Clone, Debug)]
pub(super) enum TaskLayout {
    /// Any point can be in the context.
    Free,
    /// This many points at the start are the context.
    Split(usize),
    /// The points of each class.
    Classes(Vec<Vec<usize>>),
}

/// Checked data with a column for each point, so that a point's numbers lie together.
#[derive(Clone, Debug)]
pub(super) struct TaskTable {
    pub x: DMatrix<f64>,
    /// It has no rows if the points have no outputs.
    pub y: DMatrix<f64>,
    /// Where each point stood among those given.
    pub rows: Vec<usize>,
}

impl TaskTable {
    pub fn of_points(x: &(impl Inputs + ?Sized)) -> Result<Self> {
        let x = read_points(x, "x")?.transpose();
        Ok(Self { y: DMatrix::zeros(0, x.ncols()), rows: (0..x.ncols()).collect(), x })
    }

    pub fn observed(x: &(impl Inputs + ?Sized), y: &(impl MultiOutputs + ?Sized)) -> Result<Self> {
        let data = MultiObservations::of_any_outputs(x, y)?;
        if data.has_known_noise() {
            let reason = "a neural process learns the noise from its tasks; pass y without it";
            return Err(Error::argument("known noise", reason));
        }
        data.ensure_no_gaps()?;
        Ok(Self { x: data.x.transpose(), y: data.y.transpose(), rows: data.rows })
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Refuses other columns than these, unless there are no points.
    pub fn ensure_shape(&self, inputs: usize, outputs: usize) -> Result<()> {
        if self.len() == 0 {
            return Ok(());
        }
        ensure_columns("columns in x", inputs, self.x.nrows())?;
        ensure_columns("columns in y", outputs, self.y.nrows())
    }
}

impl Task {
    /// Observations that training splits at random. `y` has a column for each output.
    ///
    /// # Errors
    /// If the data is invalid or empty, has known noise, or lacks only some of a row's outputs.
    pub fn new(x: &(impl Inputs + ?Sized), y: &(impl MultiOutputs + ?Sized)) -> Result<Self> {
        let data = TaskTable::observed(x, y)?;
        if data.len() == 0 {
            return Err(Error::argument("task", "it has no points to predict; give at least one"));
        }
        Ok(Self { data, layout: TaskLayout::Free })
    }

    /// A context and its targets, each as (x, y), that training takes whole. Use it where the model
    /// will meet a pattern, such as the past and the future. The context may be empty.
    ///
    /// # Errors
    /// As [`new`](Self::new), and if the two differ in their columns.
    pub fn split(
        context: (&(impl Inputs + ?Sized), &(impl MultiOutputs + ?Sized)),
        targets: (&(impl Inputs + ?Sized), &(impl MultiOutputs + ?Sized)),
    ) -> Result<Self> {
        let context = TaskTable::observed(context.0, context.1)?;
        let targets = Self::new(targets.0, targets.1)?.data;
        context.ensure_shape(targets.x.nrows(), targets.y.nrows())?;
        let joined = |first: &DMatrix<f64>, second: &DMatrix<f64>| {
            let values = first.iter().chain(second).copied();
            DMatrix::from_iterator(second.nrows(), context.len() + targets.len(), values)
        };
        let data = TaskTable {
            x: joined(&context.x, &targets.x),
            y: joined(&context.y, &targets.y),
            rows: [&context.rows[..], &targets.rows].concat(),
        };
        Ok(Self { data, layout: TaskLayout::Split(context.len()) })
    }

    /// Examples of two classes or more. Only their grouping matters, so one task may hold all the
    /// classes that you have, in any number: each step picks some.
    ///
    /// # Errors
    /// If `x` is invalid, the labels are not one for each row, there is only one class, or a class
    /// has only one example.
    pub fn labeled<L: Label>(x: &(impl Inputs + ?Sized), labels: &[L]) -> Result<Self> {
        let data = TaskTable::of_points(x)?;
        let classes = Classes::unlimited(labels, data.len())?;
        let members = members(&classes.of_row);
        if let Some(class) = members.iter().position(|rows| rows.len() < 2) {
            let reason = format!(
                "{:?} has only the example at row {}; give two or more, to learn from one and \
                 to test on another",
                classes.labels[class], members[class][0]
            );
            return Err(Error::argument("labels", reason));
        }
        Ok(Self { data, layout: TaskLayout::Classes(members) })
    }

    pub(super) fn is_labelled(&self) -> bool {
        matches!(self.layout, TaskLayout::Classes(_))
    }
}
