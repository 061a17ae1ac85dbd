//! The rows, a row at a time so that they can grow.

use crate::Result;
use crate::data::{MultiObservations, Observations, ensure_columns};
use nalgebra::{DMatrix, DVector};
use std::borrow::Cow;

#[derive(Clone)]
pub(super) struct Store {
    pub columns: usize,
    pub outputs: usize,
    pub x: Vec<f64>,
    pub y: Vec<f64>,
    pub known_noise: Vec<f64>,
    /// What each column is multiplied by before a kernel sees it, if anything.
    pub kernel_scales: Option<Vec<f64>>,
}

impl Store {
    pub fn new(data: &MultiObservations) -> Result<Self> {
        data.ensure_no_gaps()?;
        let [x, y, known_noise] =
            [&data.x, &data.y, &data.known_noise].map(|table| table.transpose().data.into());
        Ok(Self {
            columns: data.x.ncols(),
            outputs: data.outputs(),
            x,
            y,
            known_noise,
            kernel_scales: None,
        })
    }

    pub fn append(&mut self, more: Self) -> Result<()> {
        ensure_columns("columns in x", self.columns, more.columns)?;
        self.x.extend(more.x);
        self.y.extend(more.y);
        self.known_noise.extend(more.known_noise);
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.y.len() / self.outputs
    }

    pub fn point(&self, row: usize) -> &[f64] {
        &self.x[row * self.columns..][..self.columns]
    }

    pub fn targets(&self, row: usize) -> &[f64] {
        &self.y[row * self.outputs..][..self.outputs]
    }

    /// All of it, numbered as it is held.
    pub fn rows(&self) -> MultiObservations {
        let [x, y, known_noise] = [&self.x, &self.y, &self.known_noise]
            .map(|table| DMatrix::from_row_slice(self.len(), table.len() / self.len(), table));
        MultiObservations { x, y, known_noise, rows: (0..self.len()).collect() }
    }

    /// A point as the kernels see it.
    pub fn seen<'a>(&self, point: &'a [f64]) -> Cow<'a, [f64]> {
        self.kernel_scales.as_ref().map_or(point.into(), |scales| scaled(point, scales).into())
    }

    /// One output at some rows, likewise.
    pub fn observations(&self, rows: &[usize], output: usize) -> Observations {
        let points = Vec::from_iter(rows.iter().map(|&row| self.seen(self.point(row))));
        Observations {
            x: DMatrix::from_fn(rows.len(), self.columns, |i, column| points[i][column]),
            y: DVector::from_fn(rows.len(), |i, _| self.targets(rows[i])[output]),
            known_noise: rows
                .iter()
                .map(|row| self.known_noise[row * self.outputs + output])
                .collect(),
            rows: rows.into(),
            skipped_at_end: 0,
        }
    }
}

/// Rows one after another, with each column multiplied by its scale.
pub(super) fn scaled(rows: &[f64], scales: &[f64]) -> Vec<f64> {
    rows.iter().zip(scales.iter().cycle()).map(|(value, scale)| value * scale).collect()
}
