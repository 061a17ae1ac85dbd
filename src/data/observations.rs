//! Points paired with their targets.

use super::inputs::ensure_finite_rows;
use super::targets::{CheckedTargets, check};
use super::{Inputs, Known, Outputs, ensure_columns, other_rows, read_targets};
use crate::Result;
use crate::error::counted;
use crate::numeric::Points;
use nalgebra::{DMatrix, DVector};
use std::borrow::Cow;
use std::fmt;

/// Checked training data, in the order given.
#[derive(Clone, Debug)]
pub(crate) struct Observations {
    pub x: DMatrix<f64>,
    pub y: DVector<f64>,
    /// Or for counts, their exposures or trials.
    pub known_noise: Vec<f64>,
    /// Where each row stood before missing ones were skipped. Messages use these numbers.
    pub rows: Vec<usize>,
    /// How many were skipped after the last of them.
    pub skipped_at_end: usize,
}

impl Observations {
    pub fn new(x: &(impl Inputs + ?Sized), y: &(impl Outputs + ?Sized)) -> Result<Self> {
        Ok(Self::knowing(x, y, Known::Noise)?.0)
    }

    /// For a model to which NaN always means a missing target.
    pub fn with_gaps(x: &(impl Inputs + ?Sized), y: &(impl Outputs + ?Sized)) -> Result<Self> {
        Self::new(x, &y.to_targets().skip_missing())
    }

    /// For a model that `accepts` something else than known noise. Also whether that was given.
    pub fn knowing(
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
        accepts: Known,
    ) -> Result<(Self, bool)> {
        let x = x.to_matrix("x")?;
        super::check_copy(5.0 * x.nrows() as f64)?;
        let targets = read_targets(y, x.nrows(), accepts)?;
        let has_known = targets.has_known;
        Ok((Self::paired(x, targets, 0)?, has_known))
    }

    /// The same, some thousands of rows at a time, so that the whole is never copied.
    pub fn chunks(
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
    ) -> impl Iterator<Item = Result<Self>> {
        const CHUNK: usize = 3 << 13;
        let n = x.count_rows();
        let is_whole = n <= CHUNK || !y.has_rows(n);
        (0..if is_whole { 1 } else { n }).step_by(CHUNK).map(move |first| {
            let rows = first..n.min(first + CHUNK);
            match is_whole {
                true => Self::new(x, y),
                false => Self::paired(
                    x.read_rows("x", rows.clone())?,
                    check(y.part(rows.clone()), rows, Known::Noise)?,
                    first,
                ),
            }
        })
    }

    /// `x` starts at row `first` of those given.
    fn paired(mut x: DMatrix<f64>, targets: CheckedTargets, first: usize) -> Result<Self> {
        let rows = targets.rows;
        let skipped_at_end = first + x.nrows() - rows.last().map_or(first, |last| last + 1);
        if rows.len() < x.nrows() {
            super::check_copy((x.len() + x.nrows()) as f64)?;
            x = x.select_rows(&Vec::from_iter(rows.iter().map(|row| row - first)));
        }
        ensure_finite_rows(&x, "x", |row| rows[row])?;
        Ok(Self { x, y: targets.values.into(), known_noise: targets.known, rows, skipped_at_end })
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            x: self.x.select_rows(rows),
            y: self.y.select_rows(rows),
            known_noise: rows.iter().map(|&row| self.known_noise[row]).collect(),
            rows: rows.iter().map(|&row| self.rows[row]).collect(),
            skipped_at_end: 0,
        }
    }

    /// With these of its rows, in ascending order, skipped as missing ones are.
    pub fn skipping(&self, gone: &[usize]) -> Cow<'_, Self> {
        match gone {
            [] => Cow::Borrowed(self),
            _ => Cow::Owned(self.select(&other_rows(self.len(), gone)).ending_at(self.given_len())),
        }
    }

    /// Less the rows that were given as `gone`, in ascending order. Later ones move up.
    pub fn without(&self, gone: &[usize]) -> Self {
        let is_kept = |&index: &usize| gone.binary_search(&self.rows[index]).is_err();
        let mut rest = self.select(&Vec::from_iter((0..self.len()).filter(is_kept)));
        for row in &mut rest.rows {
            *row -= gone.partition_point(|gone| gone < row);
        }
        rest.ending_at(self.given_len() - gone.len())
    }

    /// The first `count` of the rows as given, and the rest, numbered from 0.
    #[cfg(feature = "serde")]
    pub fn split_at(&self, count: usize) -> (Self, Self) {
        let kept = self.rows.partition_point(|&row| row < count);
        let mut rest = self.select(&Vec::from_iter(kept..self.len()));
        rest.rows.iter_mut().for_each(|row| *row -= count);
        (
            self.select(&Vec::from_iter(0..kept)).ending_at(count),
            rest.ending_at(self.given_len() - count),
        )
    }

    /// These rows and then `more`, whose numbers go on from theirs.
    pub fn followed_by(&self, more: &Self) -> Result<Self> {
        let columns = [self, more].map(|data| if data.len() == 0 { 0 } else { data.x.ncols() });
        ensure_columns("columns in x", columns[0], columns[1])?;
        let (n, columns) = (self.len() + more.len(), columns[0].max(columns[1]));
        let mut x = Vec::with_capacity(n * columns);
        for column in 0..columns {
            let parts = [self, more].into_iter().filter(|data| data.len() > 0);
            parts.for_each(|data| x.extend(data.points().column(column)));
        }
        let later = more.rows.iter().map(|row| self.given_len() + row);
        let whole = Self {
            x: DMatrix::from_vec(n, columns, x),
            y: [self.y.as_slice(), more.y.as_slice()].concat().into(),
            known_noise: [&self.known_noise[..], &more.known_noise].concat(),
            rows: self.rows.iter().copied().chain(later).collect(),
            skipped_at_end: 0,
        };
        Ok(whole.ending_at(self.given_len() + more.given_len()))
    }

    /// Counts as skipped whatever makes up this many rows.
    fn ending_at(mut self, given_len: usize) -> Self {
        self.skipped_at_end += given_len - self.given_len();
        self
    }

    /// The number of rows, with those that were skipped.
    pub fn given_len(&self) -> usize {
        self.rows.last().map_or(0, |last| last + 1) + self.skipped_at_end
    }

    pub fn len(&self) -> usize {
        self.y.len()
    }

    pub fn has_known_noise(&self) -> bool {
        self.known_noise.iter().any(|&noise| noise > 0.0)
    }

    /// The numbers that one copy of it holds.
    pub fn size(&self) -> f64 {
        (self.x.len() + 3 * self.len()) as f64
    }

    pub fn points(&self) -> Points<'_> {
        Points::of(&self.x)
    }
}

/// How many points there are, in words.
impl fmt::Display for Observations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&counted(self.len(), "point"))
    }
}
