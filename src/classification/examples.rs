//! Points paired with their classes.

use crate::Result;
use crate::data::{Classes, Inputs, Label, Observations, other_rows, read_points};
use nalgebra::{DMatrix, DVector};
use std::ops::Range;

/// Checked points, each with the index of its class.
#[derive(Clone, Debug)]
pub(crate) struct Examples {
    /// Its targets stand in for the labels when a fit chooses its starts.
    pub data: Observations,
    pub of_row: Vec<usize>,
    /// Each class's share of the rows. A subset keeps those of the whole.
    pub shares: Vec<f64>,
}

impl Examples {
    pub fn read<L: Label>(x: &(impl Inputs + ?Sized), labels: &[L]) -> Result<(Vec<L>, Self)> {
        let x = read_points(x, "x")?;
        let classes = Classes::new(labels, x.nrows())?;
        Ok((classes.labels, Self::new(x, classes.of_row)))
    }

    /// Every class up to the last must have a row.
    pub fn new(x: DMatrix<f64>, of_row: Vec<usize>) -> Self {
        let (n, mut counts) =
            (of_row.len(), vec![0.0; of_row.iter().max().map_or(0, |last| last + 1)]);
        of_row.iter().for_each(|&class| counts[class] += 1.0);
        let data = Observations {
            x,
            y: DVector::zeros(n),
            known_noise: vec![0.0; n],
            rows: (0..n).collect(),
            skipped_at_end: 0,
        };
        let mut examples =
            Self { data, of_row, shares: counts.iter().map(|count| count / n as f64).collect() };
        examples.data.y = examples.signs(examples.shares.len() - 1);
        examples
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            data: self.data.select(rows),
            of_row: rows.iter().map(|&row| self.of_row[row]).collect(),
            shares: self.shares.clone(),
        }
    }

    /// For a search that learns noise, which [copies](Observations::copies) would drive to 0.
    pub fn without_copies(&self) -> Self {
        let classes = DVector::from_iterator(
            self.of_row.len(),
            self.of_row.iter().map(|&class| class as f64),
        );
        let copies = Observations { y: classes, ..self.data.clone() }.copies();
        self.select(&other_rows(self.of_row.len(), &copies))
    }

    /// The classes that have a latent function. Of two, the second's serves both.
    pub fn modelled(&self) -> Range<usize> {
        usize::from(self.shares.len() == 2)..self.shares.len()
    }

    /// 1 in a class's rows, and −1 in the others.
    pub fn signs(&self, class: usize) -> DVector<f64> {
        DVector::from_iterator(
            self.of_row.len(),
            self.of_row.iter().map(|&own| if own == class { 1.0 } else { -1.0 }),
        )
    }

    /// The log probability of the labels from the classes' shares alone.
    pub fn log_base_rate(&self) -> f64 {
        self.of_row.iter().map(|&class| self.shares[class].ln()).sum()
    }
}
