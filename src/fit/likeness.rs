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

/// Whether any kind of neighbour `is_like`: each row's nearest, or the next two along some column, which shows what irrelevant
/// columns would hide.
pub(crate) fn have_like_neighbours(
    x: &DMatrix<f64>,
    residuals: &DVector<f64>,
    is_like: impl Fn(Likeness) -> bool,
) -> bool {
    let are_like = |pairs: &mut dyn Iterator<Item = (usize, usize)>| {
        let (mut products, mut squares, mut scatter, size) = (0.0, 0.0, 0.0, residuals.amax());
        for (a, b) in pairs.map(|(a, b)| (residuals[a] / size, residuals[b] / size)) {
            products += a * b;
            squares += 0.5 * (a * a + b * b);
            scatter += (a * b).powi(2);
        }
        is_like(Likeness { correlation: products / squares, score: products / scatter.sqrt() })
    };
    let mut rows = Vec::from_iter(0..x.nrows());
    rows.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(0));
    let is_along = |column: usize| {
        let (values, mut rows) = (Points::of(x).column(column), rows.clone());
        rows.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
        // A wave may be a quarter of a turn on at the next row, but is then half a turn on at the second.
        (1..=2).any(|lag| are_like(&mut rows.windows(lag + 1).map(|run| (run[0], run[lag]))))
    };
    (0..x.ncols()).any(is_along) || {
        let probes = &rows[..rows.len().min(PROBES)];
        let scales = Vec::from_iter(x.column_iter().map(|column| column.variance().sqrt().recip()));
        let flops = 16.0 * probes.len() as f64 * x.len() as f64;
        are_like(
            &mut parallel::map(probes, flops, |&row| (row, nearest(x, &scales, row))).into_iter(),
        )
    }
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
