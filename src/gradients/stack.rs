//! Values and derivatives as the rows of one regression.

use super::GradientGp;
use crate::data::{Inputs, MultiObservations, MultiOutputs, Observations, Outputs, ensure_columns};
use crate::gp::{Centred, Direction};
use crate::numeric::memory;
use crate::{Error, Result};
use nalgebra::DMatrix;

/// The values, and then the derivatives by each column in turn.
#[derive(Clone, Debug)]
pub(super) struct Stack {
    pub rows: Observations,
    /// The column by which each row is differentiated, if it is.
    pub by: Vec<Option<usize>>,
}

impl Stack {
    pub fn new(
        model: &GradientGp,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
        gradients: &(impl MultiOutputs + ?Sized),
    ) -> Result<Self> {
        model.check()?;
        let values = Observations::new(x, y)?;
        let slopes = MultiObservations::new(x, gradients, model.columns).map_err(of_gradients)?;
        Self::of(
            model,
            &Vec::from_iter(
                [values].into_iter().chain((0..model.columns).map(|j| slopes.output(j))),
            ),
        )
    }

    /// From the [`part`](Self::part) of each kind.
    pub fn of(model: &GradientGp, parts: &[Observations]) -> Result<Self> {
        let (d, n) = (model.columns, parts.iter().map(Observations::len).sum::<usize>());
        let limit = model.gp.memory_limit;
        memory::check("the gradients", (n * (4 * d + 8)) as f64, limit, "use fewer of them")?;
        for part in parts {
            ensure_columns("columns in x", d, part.points().columns())?;
            model.gp.check_data(part)?;
        }
        let cells =
            parts.iter().enumerate().flat_map(|(k, part)| (0..part.len()).map(move |i| (k, i)));
        let cells = Vec::from_iter(cells);
        let rows = Observations {
            x: DMatrix::from_fn(n, d, |row, column| parts[cells[row].0].x[(cells[row].1, column)]),
            y: Vec::from_iter(cells.iter().map(|&(k, i)| parts[k].y[i])).into(),
            known_noise: cells.iter().map(|&(k, i)| parts[k].known_noise[i]).collect(),
            rows: cells.iter().map(|&(k, i)| parts[k].rows[i]).collect(),
            skipped_at_end: 0,
        };
        Ok(Self { rows, by: cells.iter().map(|(k, _)| k.checked_sub(1)).collect() })
    }

    /// The values, or the derivatives `by` a column.
    pub fn part(&self, by: Option<usize>) -> Observations {
        self.rows.select(&Vec::from_iter(self.range(by)))
    }

    pub fn range(&self, by: Option<usize>) -> std::ops::Range<usize> {
        self.by.partition_point(|&own| own < by)..self.by.partition_point(|&own| own <= by)
    }

    /// `rows` must ascend.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self { rows: self.rows.select(rows), by: rows.iter().map(|&row| self.by[row]).collect() }
    }

    /// The points with their directions, each of which is as long as its `step`.
    pub fn directed(&self, steps: &[f64]) -> DMatrix<f64> {
        let (n, d) = self.rows.x.shape();
        DMatrix::from_fn(n, 2 * d, |row, column| match column.checked_sub(d) {
            None => self.rows.x[(row, column)],
            along => f64::from(self.by[row] == along) * steps[row],
        })
    }

    /// The targets along those directions, less the model's mean.
    pub fn centred(&self, model: &GradientGp, steps: &[f64]) -> Result<Centred> {
        let direction = |(by, &step): (&Option<usize>, &f64)| by.map(|column| (column, step));
        let directions: Vec<Direction> = self.by.iter().zip(steps).map(direction).collect();
        let y = self.rows.y.map_with_location(|row, _, y| y * steps[row]);
        let scaled = Observations { y, ..self.rows.clone() };
        model.gp.mean.centre_along(&scaled, &directions, model.gp.memory_limit)
    }

    /// Each row's noise variance, given the value in each slot.
    pub fn noise(&self, model: &GradientGp, slots: &[f64], row: usize) -> f64 {
        slots[model.noise_slot(self.by[row])] + self.rows.known_noise[row]
    }
}

/// A fault in a table of targets, as one in the gradients.
fn of_gradients(mut error: Error) -> Error {
    match &mut error {
        Error::Mismatch { what, advice, .. } => {
            *what = match *what {
                "rows in y" => "rows of gradients",
                "columns in y" => "columns of gradients",
                other => other,
            };
            *advice =
                "give the gradients a row for each point, and a column for each of the model's";
        }
        Error::NotFinite { what, .. } | Error::Ragged { what, .. } if *what == "y" => {
            *what = "the table of gradients";
        }
        _ => {}
    }
    error
}
