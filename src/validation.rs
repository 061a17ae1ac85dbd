//! Ways to divide rows into folds, for [`Gp::cross_validate`](crate::Gp::cross_validate) or a loop of your own
//! around any model.
//!
//! Each gives a fold, counted from 0, for each row.

use crate::Result;
use crate::data::{Inputs, read_points};
use crate::error::ensure_within;
use nalgebra::DMatrix;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{SeedableRng, seq::SliceRandom};

/// `count` folds of nearly equal size, at random but the same on every run. They show how well a model predicts
/// among its rows.
///
/// ```
/// let folds = covary::validation::shuffled(&[0.0, 1.0, 2.0, 3.0, 4.0, 5.0], 3)?;
/// assert_eq!(folds.iter().filter(|&&fold| fold == 2).count(), 2);
/// # Ok::<(), covary::Error>(())
/// ```
///
/// # Errors
/// If the points are invalid, or `count` is not from 2 to their number.
pub fn shuffled(x: &(impl Inputs + ?Sized), count: usize) -> Result<Vec<usize>> {
    let rows = checked(x, count)?.nrows();
    let mut folds = Vec::from_iter((0..rows).map(|row| row % count));
    folds.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(0));
    Ok(folds)
}

/// `count` compact blocks of nearly equal size: stretches of a series, or tiles of a map. They show how well a
/// model predicts away from its rows, where near neighbours cannot flatter it.
///
/// Give only the columns of time or place, in like units. Each cut is across the widest, and rows that
/// share a value there stay together, so a block may be empty.
///
/// ```
/// let folds = covary::validation::blocks(&[5.0, 0.0, 1.0, 4.0, 2.0, 3.0], 3)?;
/// assert_eq!(folds, [2, 0, 0, 2, 1, 1]);
/// # Ok::<(), covary::Error>(())
/// ```
///
/// # Errors
/// As [`shuffled`].
pub fn blocks(x: &(impl Inputs + ?Sized), count: usize) -> Result<Vec<usize>> {
    let x = checked(x, count)?;
    let mut folds = vec![0; x.nrows()];
    divide(&x, &mut Vec::from_iter(0..x.nrows()), 0..count, &mut folds);
    Ok(folds)
}

fn checked(x: &(impl Inputs + ?Sized), count: usize) -> Result<DMatrix<f64>> {
    let x = read_points(x, "x")?;
    ensure_within("number of folds", count, 2..=x.nrows()).map(|()| x)
}

/// Shares some `rows` among these `blocks`.
fn divide(
    x: &DMatrix<f64>,
    rows: &mut [usize],
    blocks: std::ops::Range<usize>,
    folds: &mut [usize],
) {
    if blocks.len() == 1 || rows.is_empty() {
        return rows.iter().for_each(|&row| folds[row] = blocks.start);
    }
    let span = |column: usize| {
        let values = rows.iter().map(|&row| x[(row, column)]);
        values.clone().fold(f64::MIN, f64::max) - values.fold(f64::MAX, f64::min)
    };
    let widest = (0..x.ncols()).max_by(|&a, &b| span(a).total_cmp(&span(b))).unwrap_or(0);
    rows.sort_by(|&a, &b| x[(a, widest)].total_cmp(&x[(b, widest)]));
    let half = blocks.len() / 2;
    let wanted = rows.len() * half / blocks.len();
    let edge = x[(rows[wanted], widest)];
    let [before, after] = [
        rows.partition_point(|&row| x[(row, widest)] < edge),
        rows.partition_point(|&row| x[(row, widest)] <= edge),
    ];
    let is_before = after == rows.len() || (before > 0 && wanted - before <= after - wanted);
    let (first, second) = rows.split_at_mut(if is_before { before } else { after });
    divide(x, first, blocks.start..blocks.start + half, folds);
    divide(x, second, blocks.start + half..blocks.end, folds);
}
