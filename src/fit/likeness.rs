//! Whether rows that are neighbours have like residuals, as they do where a model has taken detail for noise.

use crate::numeric::{Points, parallel, vector};
use nalgebra::{DMatrix, DVector};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

/// The rows whose nearest neighbours are found.
const PROBES: usize = 2000;

/// Of the residuals in some pairs of rows.
pub(crate) struct Likeness {
    pub correlation: f64,
    /// The same in standard errors, if no pair comes twice.
    pub score: f64,
}

/// Some rows' `residuals`, and the test of whether those of neighbours are alike.
pub(crate) struct Neighbours<'a, F> {
    pub x: &'a DMatrix<f64>,
    pub residuals: &'a DVector<f64>,
    pub is_like: F,
}

impl<F: Fn(Likeness) -> bool> Neighbours<'_, F> {
    /// By either of the next two tests.
    pub fn are_like(&self) -> bool {
        (0..self.x.ncols()).any(|column| self.are_like_along(column)) || self.are_like_the_nearest()
    }

    /// For the next two rows along a `column`, which shows what irrelevant columns would hide.
    pub fn are_like_along(&self, column: usize) -> bool {
        let (values, mut rows) = (Points::of(self.x).column(column), self.shuffled());
        rows.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
        // A wave may be a quarter of a turn on at the next row, but is then half a turn on at the second.
        (1..=2).any(|lag| self.test(rows.windows(lag + 1).map(|run| (run[0], run[lag]))))
    }

    fn are_like_the_nearest(&self) -> bool {
        let (x, rows) = (self.x, self.shuffled());
        let probes = &rows[..rows.len().min(PROBES)];
        let scales = Vec::from_iter(x.column_iter().map(|column| column.variance().sqrt().recip()));
        let flops = 16.0 * probes.len() as f64 * x.len() as f64;
        self.test(parallel::map(probes, flops, |&row| (row, nearest(x, &scales, row))).into_iter())
    }

    fn shuffled(&self) -> Vec<usize> {
        let mut rows = Vec::from_iter(0..self.x.nrows());
        rows.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(0));
        rows
    }

    fn test(&self, pairs: impl Iterator<Item = (usize, usize)>) -> bool {
        let (mut products, mut squares, mut scatter, size) = (0.0, 0.0, 0.0, self.residuals.amax());
        for (a, b) in pairs.map(|(a, b)| (self.residuals[a] / size, self.residuals[b] / size)) {
            products += a * b;
            squares += 0.5 * (a * a + b * b);
            scatter += (a * b).powi(2);
        }
        (self.is_like)(Likeness {
            correlation: products / squares,
            score: products / scatter.sqrt(),
        })
    }
}

/// For the `weights` α of an exact model. Under the right one those of neighbours are unlike, since each row is predicted from the other.
pub(super) fn of_weights<'a>(
    x: &'a DMatrix<f64>,
    weights: &'a DVector<f64>,
) -> Neighbours<'a, impl Fn(Likeness) -> bool> {
    let by_chance = 2.0 + 0.5 * (2.0 * x.ncols() as f64 + 1.0).ln();
    Neighbours { x, residuals: weights, is_like: move |own: Likeness| own.score > by_chance }
}

/// The other row that is nearest, with each column that varies multiplied by its scale.
fn nearest(x: &DMatrix<f64>, scales: &[f64], row: usize) -> usize {
    let mut squares = DVector::zeros(x.nrows());
    for (column, &scale) in scales.iter().enumerate().filter(|(_, scale)| scale.is_finite()) {
        let (values, own) = (Points::of(x).column(column), x[(row, column)]);
        vector::zip_map(squares.as_mut_slice(), values, move |sum, x| {
            sum + ((x - own) * scale).powi(2)
        });
    }
    squares[row] = f64::INFINITY;
    squares.imin()
}
