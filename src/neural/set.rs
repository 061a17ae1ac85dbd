//! Points as a network reads them: standardised, in single precision, one after another.

use crate::{Error, Result};
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// The most standard deviations from the training tasks' mean at which a value is accepted.
pub(super) const REACH: f64 = 1e4;

/// Each column's mean and standard deviation over the training tasks. The columns of a picture
/// take these in turn, since all its pixels share one for each channel.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Units {
    pub centres: Vec<f64>,
    pub spreads: Vec<f64>,
}

impl Units {
    /// From tables with a column for each point, whose numbers repeat their units every `period`.
    pub fn measure(tables: &[&DMatrix<f64>], period: usize) -> Self {
        let over_all = |combine: &dyn Fn(f64, usize, f64) -> f64| {
            let mut totals = vec![0.0; period];
            for values in tables.iter().flat_map(|table| table.as_slice().chunks(period)) {
                for (column, (total, &value)) in totals.iter_mut().zip(values).enumerate() {
                    *total = combine(*total, column, value);
                }
            }
            totals
        };
        let count = (tables.iter().map(|table| table.len()).sum::<usize>() / period) as f64;
        // Relative to the first point a constant column is exactly 0, and halves cannot overflow.
        let first = &tables[0].as_slice()[..period];
        let offset = |column: usize, value: f64| 0.5 * value - 0.5 * first[column];
        let most = over_all(&|most, column, value| most.max(offset(column, value).abs()));
        let scaled = |column: usize, value: f64| offset(column, value) / most[column];
        let means = over_all(&|sum, column, value| sum + scaled(column, value) / count);
        let variances = over_all(&|sum, column, value| {
            sum + (scaled(column, value) - means[column]).powi(2) / count
        });
        let (centres, spreads) = (0..period)
            .map(|column| match (most[column], first[column]) {
                (0.0, 0.0) => (0.0, 1.0),
                (0.0, constant) => (constant, constant.abs()),
                (most, first) => (
                    2.0 * (0.5 * first + most * means[column]),
                    (2.0 * (most * variances[column].sqrt())).max(f64::MIN_POSITIVE),
                ),
            })
            .unzip();
        Self { centres, spreads }
    }

    pub fn len(&self) -> usize {
        self.centres.len()
    }

    pub fn is_sound(&self) -> bool {
        self.centres.len() == self.spreads.len() && self.spreads.iter().all(|&spread| spread > 0.0)
    }

    /// Some of a table's points, each with the row that names it in an error.
    pub fn standardise(
        &self,
        what: &'static str,
        table: &DMatrix<f64>,
        points: impl Iterator<Item = (usize, usize)>,
    ) -> Result<Vec<f32>> {
        let mut standard = Vec::with_capacity(points.size_hint().0 * table.nrows());
        for (point, row) in points {
            let units = self.centres.iter().zip(&self.spreads).cycle();
            for (column, (value, (centre, spread))) in
                table.column(point).iter().zip(units).enumerate()
            {
                let deviations = (value - centre) / spread;
                if deviations.abs() > REACH {
                    let reason = format!(
                        "row {row}, column {column} has {value:?}, but the training tasks had \
                         {centre:.4e} ± {spread:.2e}; use their units, or train on tasks like this one"
                    );
                    return Err(Error::argument(what, reason));
                }
                standard.push(deviations as f32);
            }
        }
        Ok(standard)
    }
}

/// Some points, with their outputs or classes if they have any.
#[derive(Clone, Debug, Default)]
pub(super) struct Set {
    pub len: usize,
    pub x: Vec<f32>,
    pub y: Vec<f32>,
    pub classes: Vec<usize>,
}

impl Set {
    pub fn part(&self, rows: Range<usize>) -> Self {
        fn cut<T: Clone>(values: &[T], rows: &Range<usize>, len: usize) -> Vec<T> {
            let each = values.len() / len.max(1);
            values[rows.start * each..rows.end * each].into()
        }
        Self {
            len: rows.len(),
            x: cut(&self.x, &rows, self.len),
            y: cut(&self.y, &rows, self.len),
            classes: cut(&self.classes, &rows, self.len),
        }
    }

    /// The rows of each part of at most `size` points, or fewer if they are as wide as large
    /// pictures. No points make one empty part.
    pub fn parts(&self, size: usize) -> impl Iterator<Item = Range<usize>> + Send + use<> {
        let (len, columns) = (self.len, self.points().next().map_or(1, <[f32]>::len));
        let size = ((1 << 16) / columns).clamp(1, size);
        (0..len.max(1)).step_by(size).map(move |start| start..len.min(start + size))
    }

    /// Keeps those points of a set without classes whose inputs pass a test.
    pub fn retain(&mut self, keeps: impl Fn(&[f32]) -> bool) {
        let kept = Vec::from_iter(self.points().map(keeps));
        for values in [&mut self.x, &mut self.y] {
            let each = values.len() / self.len.max(1);
            let mut verdicts = kept.iter().flat_map(|&is_kept| std::iter::repeat_n(is_kept, each));
            values.retain(|_| verdicts.next() == Some(true));
        }
        self.len = kept.iter().filter(|&&is_kept| is_kept).count();
    }

    pub fn points(&self) -> impl Iterator<Item = &[f32]> + Clone {
        self.x.chunks((self.x.len() / self.len.max(1)).max(1))
    }
}

/// One task, split for one step of training.
#[derive(Debug)]
pub(super) struct Episode {
    pub context: Set,
    pub targets: Set,
}

/// The rows of each class, from each row's class.
pub(super) fn members(classes: &[usize]) -> Vec<Vec<usize>> {
    let mut members = vec![Vec::new(); classes.iter().max().map_or(0, |last| last + 1)];
    classes.iter().enumerate().for_each(|(row, &class)| members[class].push(row));
    members
}
