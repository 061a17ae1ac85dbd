//! A table of targets, with a column for each output.

use super::inputs::ensure_finite_rows;
use super::{Inputs, Observations, Outputs, Targets, ensure_columns};
use crate::{Error, Result};
use nalgebra::DMatrix;

/// Several outputs' targets, passed by reference: any [`Inputs`] with a row for each point and a
/// column for each output, or [`MultiTargets`]. [`Targets`] serve for a single output.
pub trait MultiOutputs: sealed::MultiOutputs {}

impl<T: sealed::MultiOutputs + ?Sized> MultiOutputs for T {}

mod sealed {
    pub trait MultiOutputs {
        fn to_table(&self) -> super::MultiTargets;
    }
}

impl<T: Inputs + ?Sized> sealed::MultiOutputs for T {
    fn to_table(&self) -> MultiTargets {
        MultiTargets::new(self)
    }
}

impl sealed::MultiOutputs for MultiTargets {
    fn to_table(&self) -> MultiTargets {
        self.clone()
    }
}

impl sealed::MultiOutputs for Targets {
    fn to_table(&self) -> MultiTargets {
        let column = |values: Vec<f64>| DMatrix::from_vec(values.len(), 1, values);
        let noise_variances = self.noise.clone().map(|noise| {
            let variance = |value: f64| if noise.is_std_dev { squared(value) } else { value };
            noise.values.map(|values| column(values).map(variance))
        });
        MultiTargets {
            values: self.values.clone().map(column),
            noise_variances,
            skip_missing: self.skip_missing,
        }
    }
}

impl sealed::MultiOutputs for &MultiTargets {
    fn to_table(&self) -> MultiTargets {
        (*self).clone()
    }
}

/// A table of targets that has gaps, or noise of a known size. It is to several outputs what
/// [`Targets`](super::Targets) is to one.
///
/// ```
/// use covary::multi_output::{MultiGp, MultiTargets};
/// use covary::prelude::*;
///
/// let model = MultiGp::independent(Rbf::new(1.0), 2);
/// let y = MultiTargets::new(&[[1.0, 10.0], [2.0, f64::NAN]]).skip_missing();
/// let from_a_table = model.condition(&[0.0, 1.0], &y)?;
///
/// let (x, y) = MultiTargets::stack([(&vec![0.0, 1.0], &vec![1.0, 2.0]), (&vec![0.0], &vec![10.0])])?;
/// assert_eq!(model.condition(&x, &y)?.predict(&[0.5])?, from_a_table.predict(&[0.5])?);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct MultiTargets {
    values: Result<DMatrix<f64>>,
    noise_variances: Option<Result<DMatrix<f64>>>,
    skip_missing: bool,
}

const NOISE: &str = "the known noise variance";

/// The sign stays, so that a negative deviation is still refused.
fn squared(std_dev: f64) -> f64 {
    std_dev * std_dev.abs()
}

impl MultiTargets {
    /// A copy of `y`, which has a row for each point and a column for each output.
    pub fn new(y: &(impl Inputs + ?Sized)) -> Self {
        Self { values: y.to_matrix("y"), noise_variances: None, skip_missing: false }
    }

    /// The points and the table for outputs that each come with points of their own. Unless all have
    /// the same points, each output's rows follow those of the one before.
    ///
    /// # Errors
    /// If an output's data is invalid, or its columns differ from the others'.
    pub fn stack<'a, X, Y>(
        outputs: impl IntoIterator<Item = (&'a X, &'a Y)>,
    ) -> Result<(DMatrix<f64>, Self)>
    where
        X: Inputs + ?Sized + 'a,
        Y: Outputs + ?Sized + 'a,
    {
        let (mut parts, mut columns) = (Vec::new(), 0);
        for (output, (x, y)) in outputs.into_iter().enumerate() {
            let part = Observations::new(x, y).and_then(|part| {
                ensure_columns("columns in x", columns, part.x.ncols()).map(|()| part)
            });
            parts.push(part.map_err(|error| error.within("output", output))?);
            columns = columns.max(parts[output].x.ncols());
        }
        let is_aligned = parts.windows(2).all(|pair| pair[0].x == pair[1].x);
        let lengths = parts.iter().map(Observations::len);
        let n = if is_aligned { lengths.max().unwrap_or(0) } else { lengths.sum() };
        let mut x = DMatrix::zeros(n, columns);
        let mut y = DMatrix::repeat(n, parts.len(), f64::NAN);
        let mut noise = DMatrix::zeros(n, parts.len());
        let mut first = 0;
        for (output, part) in parts.iter().enumerate().filter(|(_, part)| part.len() > 0) {
            x.rows_mut(first, part.len()).copy_from(&part.x);
            y.view_mut((first, output), (part.len(), 1)).copy_from(&part.y);
            noise.view_mut((first, output), (part.len(), 1)).copy_from_slice(&part.known_noise);
            first += if is_aligned { 0 } else { part.len() };
        }
        Ok((x, Self::new(&y).with_noise_variances(&noise).skip_missing()))
    }

    /// Sets each target's known noise variance, in a table of the same shape.
    #[must_use]
    pub fn with_noise_variances(self, variances: &(impl Inputs + ?Sized)) -> Self {
        Self { noise_variances: Some(variances.to_matrix(NOISE)), ..self }
    }

    /// The same as standard deviations.
    #[must_use]
    pub fn with_noise_std_devs(self, std_devs: &(impl Inputs + ?Sized)) -> Self {
        let variances = std_devs.to_matrix(NOISE).map(|table| table.map(squared));
        Self { noise_variances: Some(variances), ..self }
    }

    /// Takes NaN to mean that an output was not observed at that point.
    #[must_use]
    pub fn skip_missing(self) -> Self {
        Self { skip_missing: true, ..self }
    }
}

/// Checked training data for several outputs, less the rows that have no target.
#[derive(Clone, Debug)]
pub(crate) struct MultiObservations {
    pub x: DMatrix<f64>,
    /// NaN where an output was not observed.
    pub y: DMatrix<f64>,
    pub known_noise: DMatrix<f64>,
    /// Where each row stood among those given.
    pub rows: Vec<usize>,
}

impl MultiObservations {
    pub fn new(
        x: &(impl Inputs + ?Sized),
        y: &(impl MultiOutputs + ?Sized),
        outputs: usize,
    ) -> Result<Self> {
        Self::checked(x.to_matrix("x")?, y.to_table(), outputs)
    }

    /// With as many outputs as `y` has columns.
    pub fn of_any_outputs(
        x: &(impl Inputs + ?Sized),
        y: &(impl MultiOutputs + ?Sized),
    ) -> Result<Self> {
        let targets = y.to_table();
        let outputs = targets.values.as_ref().map_or(1, |values| values.ncols().max(1));
        Self::checked(x.to_matrix("x")?, targets, outputs)
    }

    fn checked(x: DMatrix<f64>, targets: MultiTargets, outputs: usize) -> Result<Self> {
        let n = x.nrows();
        let numbers = x.len() as f64 + n as f64 * (3.0 * outputs as f64 + 4.0);
        super::check_copy(numbers)?;
        let shaped = |table: DMatrix<f64>, [rows, columns]: [&'static str; 2]| {
            let advice = "give a row for each point, and a column for each output";
            match table.shape() {
                (found, _) if found != n => {
                    Err(Error::Mismatch { what: rows, expected: n, found, advice })
                }
                (0, _) => Ok(DMatrix::zeros(0, outputs)),
                (_, found) if found != outputs => {
                    Err(Error::Mismatch { what: columns, expected: outputs, found, advice })
                }
                _ => Ok(table),
            }
        };
        let y = shaped(targets.values?, ["rows in y", "columns in y"])?;
        let mut known_noise = match targets.noise_variances {
            Some(noise) => shaped(noise?, ["rows of known noise", "columns of known noise"])?,
            None => DMatrix::zeros(n, outputs),
        };
        for (index, (&value, noise)) in y.iter().zip(&mut known_noise).enumerate() {
            let (row, column) = (index % n, index / n);
            if value.is_nan() && targets.skip_missing {
                *noise = 0.0;
            } else if value.is_nan() {
                let advice = "if it was not observed, pass `MultiTargets::new(&y).skip_missing()`";
                return Err(Error::NotFinite { what: "y", row, column, value, advice });
            } else if super::finite(NOISE, row, column, *noise)? < 0.0 {
                let reason =
                    format!("row {row}, column {column} has {noise}, but noise cannot be negative");
                return Err(Error::argument("known noise", reason));
            } else {
                super::finite("y", row, column, value)?;
            }
        }
        let data = Self { x, y, known_noise, rows: (0..n).collect() }.without_empty_rows();
        ensure_finite_rows(&data.x, "x", |row| data.rows[row])?;
        Ok(data)
    }

    pub fn without_empty_rows(&self) -> Self {
        let has_target = |&row: &usize| self.y.row(row).iter().any(|y| !y.is_nan());
        self.select(&Vec::from_iter((0..self.len()).filter(has_target)))
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn outputs(&self) -> usize {
        self.y.ncols()
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            x: self.x.select_rows(rows),
            y: self.y.select_rows(rows),
            known_noise: self.known_noise.select_rows(rows),
            rows: rows.iter().map(|&row| self.rows[row]).collect(),
        }
    }

    /// These rows and then `more`, whose numbers go on from the last of these.
    pub fn followed_by(&self, more: &Self) -> Result<Self> {
        let rows = self
            .with_targets(vec![0.0; self.len()])
            .followed_by(&more.with_targets(vec![0.0; more.len()]))?;
        super::check_copy(2.0 * (self.y.len() + more.y.len()) as f64)?;
        let [y, known_noise] =
            [[&self.y, &more.y], [&self.known_noise, &more.known_noise]].map(|[first, second]| {
                DMatrix::from_fn(rows.len(), self.outputs(), |i, j| {
                    i.checked_sub(self.len()).map_or_else(|| first[(i, j)], |i| second[(i, j)])
                })
            });
        Ok(Self { x: rows.x, y, known_noise, rows: rows.rows })
    }

    /// The rows at which an output was observed.
    pub fn observed(&self, output: usize) -> Vec<usize> {
        (0..self.len()).filter(|&row| !self.y[(row, output)].is_nan()).collect()
    }

    /// One output's observations.
    pub fn output(&self, output: usize) -> Observations {
        let rows = self.observed(output);
        Observations {
            x: self.x.select_rows(&rows),
            y: self.y.column(output).select_rows(&rows),
            known_noise: rows.iter().map(|&row| self.known_noise[(row, output)]).collect(),
            rows: rows.iter().map(|&row| self.rows[row]).collect(),
            skipped_at_end: self.rows.last().map_or(0, |last| last + 1)
                - rows.last().map_or(0, |&row| self.rows[row] + 1),
        }
    }

    /// All the points, with these targets and no known noise.
    pub fn with_targets(&self, y: Vec<f64>) -> Observations {
        Observations {
            x: self.x.clone(),
            y: y.into(),
            known_noise: vec![0.0; self.len()],
            rows: self.rows.clone(),
            skipped_at_end: 0,
        }
    }

    pub fn has_gaps(&self) -> bool {
        self.y.iter().any(|y| y.is_nan())
    }

    /// Refuses a row that lacks some of its outputs.
    pub fn ensure_no_gaps(&self) -> Result<()> {
        let Some(index) = self.y.iter().position(|y| y.is_nan()) else { return Ok(()) };
        let (row, column) = (self.rows[index % self.len()], index / self.len());
        let advice = "this model needs all of a row's outputs or none, so drop the row";
        Err(Error::NotFinite { what: "y", row, column, value: f64::NAN, advice })
    }

    /// The known noise to expect of a new observation of an output, beside the model's own `noise`.
    pub fn typical_noise(&self, output: usize, noise: f64) -> f64 {
        super::typical_noise(
            self.known_noise.column(output).select_rows(&self.observed(output)).as_slice(),
            noise,
        )
    }

    pub fn has_known_noise(&self) -> bool {
        self.known_noise.iter().any(|&noise| noise > 0.0)
    }
}
