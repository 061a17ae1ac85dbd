//! Points paired with their targets.

use super::inputs::ensure_finite_rows;
use super::{Inputs, Outputs, Points, read_targets};
use crate::Result;
use nalgebra::{DMatrix, DVector};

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

    pub fn len(&self) -> usize {
        self.y.len()
    }

    pub fn points(&self) -> Points<'_> {
        Points::of(&self.x)
    }
}
