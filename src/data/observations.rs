//! Points paired with their targets.

use super::inputs::{ensure_columns, ensure_finite_rows};
use super::{Inputs, Outputs, Points, read_targets};
use crate::Result;
use nalgebra::{DMatrix, DVector};
use std::fmt;

/// Checked training data, in the order given.
#[derive(Clone, Debug)]
pub(crate) struct Observations {
    pub x: DMatrix<f64>,
    pub y: DVector<f64>,
    pub known_noise: Vec<f64>,
    /// Where each row stood before missing ones were skipped. Messages use these numbers.
    pub rows: Vec<usize>,
}

impl Observations {
    pub fn new(x: &(impl Inputs + ?Sized), y: &(impl Outputs + ?Sized)) -> Result<Self> {
        let mut x = x.to_matrix("x")?;
        let targets = read_targets(y, x.nrows())?;
        let rows = targets.rows;
        if rows.len() < x.nrows() {
            x = x.select_rows(&rows);
        }
        ensure_finite_rows(&x, "x", |row| rows[row])?;
        Ok(Self { x, y: targets.values.into(), known_noise: targets.noise_variances, rows })
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            x: self.x.select_rows(rows),
            y: self.y.select_rows(rows),
            known_noise: rows.iter().map(|&row| self.known_noise[row]).collect(),
            rows: rows.iter().map(|&row| self.rows[row]).collect(),
        }
    }

    /// These rows and then `more`, numbered afresh.
    pub fn followed_by(&self, more: &Self) -> Result<Self> {
        let columns = [self, more].map(|data| if data.len() == 0 { 0 } else { data.x.ncols() });
        ensure_columns("columns in x", columns[0], columns[1])?;
        let (n, columns) = (self.len() + more.len(), columns[0].max(columns[1]));
        let mut x = Vec::with_capacity(n * columns);
        for column in 0..columns {
            let parts = [self, more].into_iter().filter(|data| data.len() > 0);
            parts.for_each(|data| x.extend(data.points().column(column)));
        }
        Ok(Self {
            x: DMatrix::from_vec(n, columns, x),
            y: [self.y.as_slice(), more.y.as_slice()].concat().into(),
            known_noise: [&self.known_noise[..], &more.known_noise].concat(),
            rows: (0..n).collect(),
        })
    }

    pub fn len(&self) -> usize {
        self.y.len()
    }

    pub fn points(&self) -> Points<'_> {
        Points::of(&self.x)
    }
}

/// How many points there are, in words.
impl fmt::Display for Observations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} point{}", self.len(), if self.len() == 1 { "" } else { "s" })
    }
}
