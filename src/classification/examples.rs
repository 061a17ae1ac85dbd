//! Points paired with their classes.

use crate::Result;
use crate::data::{Classes, Inputs, Label, Observations, other_rows, read_points};
use crate::fit::{Hints, TargetScale};
use crate::kernels::BoxedKernel;
use crate::numeric::memory;
use crate::params::Table;
use nalgebra::{DMatrix, DVector};
use std::borrow::Cow;
use std::ops::Range;

/// Checked points, each with the index of its class.
#[derive(Clone, Debug)]
pub(crate) struct Examples {
    /// Its targets are the classes, as numbers.
    pub data: Observations,
    pub of_row: Vec<usize>,
    /// Each class's share of the rows. A subset keeps those of the whole.
    pub shares: Vec<f64>,
}

impl Examples {
    pub fn read<L: Label>(x: &(impl Inputs + ?Sized), labels: &[L]) -> Result<(Vec<L>, Self)> {
        let x = read_points(x, "x")?;
        // The rows are copied before a solver is chosen, whose own check comes later.
        let numbers = 3.0 * (x.len() + 4 * x.nrows()) as f64;
        memory::check("the rows", numbers, memory::DEFAULT_LIMIT, "use fewer rows")?;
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
            y: DVector::from_fn(n, |row, _| of_row[row] as f64),
            known_noise: vec![0.0; n],
            rows: (0..n).collect(),
            skipped_at_end: 0,
        };
        Self { data, of_row, shares: counts.iter().map(|count| count / n as f64).collect() }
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
        self.select(&other_rows(self.of_row.len(), &self.data.copies()))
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

    /// For a latent function that is about `size` in the last class's rows, and −`size` in the others. If the
    /// model `is_centred`, it has taken their average from them.
    pub fn hints<'a>(
        &'a self,
        table: &'a Table,
        kernel: &'a BoxedKernel,
        size: f64,
        is_centred: bool,
        most_at_once: usize,
    ) -> Hints<'a> {
        let mut signal = self.signs(self.shares.len() - 1) * size;
        signal.add_scalar_mut(if is_centred { -signal.mean() } else { 0.0 });
        let scale = TargetScale::new(signal.as_slice(), &[], table.fixed_mean());
        Hints::new(table, kernel.tree(), &self.data.x, Cow::Owned(signal), scale, most_at_once)
    }

    /// The log probability of the labels from the classes' shares alone.
    pub fn log_base_rate(&self) -> f64 {
        self.of_row.iter().map(|&class| self.shares[class].ln()).sum()
    }
}
