//! Everything that defines a model but its weights.

use super::set::{REACH, Set, Units};
use super::support::Support;
use super::task::TaskTable;
use super::{Architecture, Task};
use crate::data::ensure_columns;
use crate::error::ensure_within;
use crate::{Error, Result};
use serde::{Deserialize, Serialize};

/// The most outputs, and the most inputs that are not a picture's.
const MOST_COLUMNS: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum VariantKind {
    Conditional,
    Latent,
    FewShot,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Design {
    pub kind: VariantKind,
    pub architecture: Architecture,
    pub x: Units,
    /// A classifier has none.
    pub y: Units,
    /// A classifier has none, and nor has a file of format 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub support: Option<Support>,
}

impl Design {
    /// Takes the columns and their units from tasks, of which there is at least one.
    pub fn new(kind: VariantKind, architecture: Architecture, tasks: &[Task]) -> Result<Self> {
        let first = &tasks[0].data;
        let period = architecture.image.map_or(first.x.nrows(), |image| image.channels);
        let unknown = |len| Units { centres: vec![0.0; len], spreads: vec![1.0; len] };
        let mut design = Self {
            kind,
            architecture,
            x: unknown(period),
            y: unknown(first.y.nrows()),
            support: None,
        };
        design.ensure_all_suit(tasks)?;
        let (x, y): (Vec<_>, Vec<_>) =
            tasks.iter().map(|task| (&task.data.x, &task.data.y)).unzip();
        design.x = Units::measure(&x, period);
        if !design.is_labelled() {
            design.y = Units::measure(&y, design.outputs());
        }
        design.check().map(|()| design.covering(tasks, None))
    }

    /// With the support of these tasks, which must suit it, and that of any `earlier` training.
    pub fn covering(&self, tasks: &[Task], earlier: Option<&Support>) -> Self {
        let measured =
            || earlier.into_iter().fold(Support::measure(tasks, &self.x), Support::including);
        Self { support: (!self.is_labelled()).then(measured), ..self.clone() }
    }

    /// All but the architecture, which must have been checked.
    pub fn check(&self) -> Result<()> {
        ensure_within("number of columns in x", self.x.len(), 1..=MOST_COLUMNS)?;
        let outputs = if self.is_labelled() { 0..=0 } else { 1..=MOST_COLUMNS };
        ensure_within("number of columns in y", self.outputs(), outputs)?;
        if let Some(output) = self.floors().position(|floor| f64::from(floor) > REACH) {
            let spread = self.y.spreads[output];
            let reason =
                format!("it dwarfs output {output}, which varies by {spread:.2e}; lower it");
            return Err(Error::argument("least standard deviation", reason));
        }
        Ok(())
    }

    pub fn is_labelled(&self) -> bool {
        self.kind == VariantKind::FewShot
    }

    pub fn inputs(&self) -> usize {
        let image = self.architecture.image;
        image.map_or(self.x.len(), |image| image.height * image.width * image.channels)
    }

    pub fn outputs(&self) -> usize {
        self.y.len()
    }

    /// Each output's least standard deviation, in standard units.
    pub fn floors(&self) -> impl Iterator<Item = f32> {
        let floor = self.architecture.min_std_dev;
        let relative = move |spread| floor.map_or(0.01, |floor| f64::max(floor / spread, 1e-6));
        self.y.spreads.iter().map(move |&spread| relative(spread) as f32)
    }

    /// What a loss in standard units gains in the outputs' own.
    pub fn loss_offset(&self) -> f64 {
        self.y.spreads.iter().map(|spread| spread.ln() / self.outputs() as f64).sum()
    }

    pub fn ensure_suits(&self, task: &Task) -> Result<()> {
        let reason = match (task.is_labelled(), self.is_labelled()) {
            (true, false) => "it has labels; use `NeuralProcess::few_shot`, or `Task::new`",
            (false, true) => "a few-shot classifier needs labels; use `Task::labeled`",
            _ => return self.ensure_shape(&task.data),
        };
        Err(Error::argument("task", reason))
    }

    pub fn ensure_all_suit(&self, tasks: &[Task]) -> Result<()> {
        tasks.iter().enumerate().try_for_each(|(index, task)| {
            self.ensure_suits(task).map_err(|error| error.within("task", index))
        })
    }

    fn ensure_shape(&self, table: &TaskTable) -> Result<()> {
        if self.architecture.image.is_some() {
            let what = "columns in x (height × width × channels)";
            ensure_columns(what, self.inputs(), table.x.nrows())?;
        }
        table.ensure_shape(self.inputs(), self.outputs())
    }

    /// Some points of a table that has the right columns.
    pub fn select(&self, table: &TaskTable, points: &[usize], classes: Vec<usize>) -> Result<Set> {
        let named = || points.iter().map(|&point| (point, table.rows[point]));
        let x = self.x.standardise("x", &table.x, named())?;
        let y = self.y.standardise("y", &table.y, named())?;
        Ok(Set { len: points.len(), x, y, classes })
    }

    /// A user's context or queries.
    pub fn read(&self, table: &TaskTable) -> Result<Set> {
        self.ensure_shape(table)?;
        self.select(table, &Vec::from_iter(0..table.len()), Vec::new())
    }
}
