//! The blocked, threaded Cholesky factorisation.

use super::panels::{PanelView, overlap};
use super::tile::Place;
use super::{BAND, Band, Panels, blocks};
use crate::Result;
use crate::numeric::{Scratch, parallel};
use std::ops::Range;

/// The lower triangular L with LLᵀ = A.
#[derive(Clone, Debug)]
pub struct Cholesky {
    pub(super) lower: Panels,
    pub(super) order: usize,
    /// Solves set smaller entries to zero, since their products would be slow subnormals.
    pub(super) negligible: f64,
}

impl Cholesky {
    /// Factors the matrix of this `order` whose lower triangle is `lower`.
    ///
    /// Fails with the first row whose pivot is not above n·ε of its diagonal entry: such a pivot
    /// is rounding error, whatever its sign.
    pub fn new(mut lower: Panels, order: usize) -> Result<Self, usize> {
        for padding in order..lower.rows().end {
            *lower.get_mut(padding, padding) = 1.0;
        }
        let diagonal: Vec<f64> = lower.rows().map(|i| lower.get(i, i)).collect();
        let is_moderate = diagonal.iter().all(|entry| (1e-100..1e100).contains(entry));
        let negligible = if is_moderate { f64::MIN_POSITIVE.sqrt() } else { 0.0 };
        let tolerance = order as f64 * f64::EPSILON;
        let finish = |band: Band<'_>| factor_diagonal_block(band, &diagonal, tolerance, negligible);
        factor(lower.band(), negligible, &finish)?;
        Ok(Self { lower, order, negligible })
    }

    /// log det A.
    pub fn log_determinant(&self) -> f64 {
        2.0 * (0..self.order).map(|i| self.lower.get(i, i).ln()).sum::<f64>()
    }

    /// An upper bound on the least eigenvalue of A scaled to a unit diagonal, by inverse
    /// iteration. Pivots can all look healthy while this is far below rounding error.
    pub fn least_scaled_eigenvalue(&self) -> f64 {
        let mut scales = vec![0.0; self.order];
        self.lower.row_squares(&mut scales);
        scales.iter_mut().for_each(|scale| *scale = scale.sqrt());
        // Any start will do that has no pattern in common with the data.
        let mut x: Vec<f64> = (1..=self.order).map(|i| ((i * i) as f64).sin()).collect();
        let mut growth = super::vector::dot(&x, &x).sqrt();
        for _ in 0..3 {
            x.iter_mut().zip(&scales).for_each(|(x, scale)| *x *= scale / growth);
            self.solve(&mut x);
            x.iter_mut().zip(&scales).for_each(|(x, scale)| *x *= scale);
            growth = super::vector::dot(&x, &x).sqrt();
        }
        growth.recip()
    }
}

/// Left-looking: each step finishes a block of columns in all the rows below it. The task with
/// the next diagonal block goes straight on to `finish` it, so no step runs on one thread alone.
fn factor(
    lower: Band<'_>,
    negligible: f64,
    finish: &(dyn Fn(Band<'_>) -> Result<(), usize> + Sync),
) -> Result<(), usize> {
    let end = lower.rows().end;
    let (mut pivots, mut rest) = lower.split_at(BAND);
    finish(pivots.band())?;
    for columns in blocks(0..end, BAND).take_while(|columns| columns.end < end) {
        let flops = 2.0 * (rest.rows().len() * BAND) as f64 * columns.end as f64;
        let (next, others) = rest.band().split_at(columns.end + BAND);
        let bands = [next].into_iter().chain(others.into_bands(BAND / 2));
        let lower = pivots.view();
        let outcomes = parallel::map(bands, flops, |mut band| {
            solve_columns(&mut band, &lower, columns.clone(), negligible);
            if band.rows().start == columns.end { finish(band) } else { Ok(()) }
        });
        outcomes.into_iter().collect::<Result<(), usize>>()?;
        (pivots, rest) = rest.split_at(columns.end + BAND);
    }
    Ok(())
}

/// Finishes a band whose columns left of the diagonal block are finished.
fn factor_diagonal_block(
    mut band: Band<'_>,
    diagonal: &[f64],
    tolerance: f64,
    negligible: f64,
) -> Result<(), usize> {
    let (isa, first) = (band.isa(), band.rows().start);
    for rows in blocks(band.rows(), band.height()) {
        let (above, rest) = band.band().split_at(rows.start);
        let (mut panel, _) = rest.split_at(rows.end);
        solve_columns(&mut panel, &above.view(), first..rows.start, negligible);
        let (left, tile) = panel.strip_and_tile(rows.start, 0..rows.start, rows.start);
        isa.subtract_product(tile, left, left, Place::ALONE);
        factor_tile(tile, &diagonal[rows.clone()], tolerance).map_err(|row| rows.start + row)?;
    }
    Ok(())
}

/// Factors one tile in place, and clears its upper triangle.
fn factor_tile(tile: &mut [f64], diagonal: &[f64], tolerance: f64) -> Result<(), usize> {
    let height = diagonal.len();
    let mut row = Scratch::new(height);
    for j in 0..height {
        let (finished, rest) = tile.split_at_mut(j * height);
        let column = &mut rest[..height];
        for (entry, finished) in row.iter_mut().zip(finished.chunks_exact(height)) {
            *entry = finished[j];
        }
        super::vector::subtract_columns(column, finished, height, &row[..j]);
        let pivot = column[j];
        if !(pivot.is_finite() && pivot > tolerance * diagonal[j].abs()) {
            return Err(j);
        }
        let root = pivot.sqrt();
        column.iter_mut().for_each(|entry| *entry /= root);
        column[..j].fill(0.0);
        column[j] = root;
    }
    Ok(())
}

/// Finishes `columns` of x·L⁻ᵀ, given that those to their left are finished. `lower` holds the
/// rows of L that have the same indices as `columns`.
pub(super) fn solve_columns(
    x: &mut Band<'_>,
    lower: &PanelView<'_>,
    columns: Range<usize>,
    negligible: f64,
) {
    let (isa, height) = (x.isa(), x.height());
    let subtract = |x: &mut Band<'_>, i: usize, j: usize, depth: &Range<usize>| {
        let depth = overlap(depth, &x.columns(i));
        if !depth.is_empty() {
            let place = x.place(i, j, &columns);
            let (solved, tile) = x.strip_and_tile(i, depth.clone(), j);
            isa.subtract_product(tile, solved, lower.strip(j, depth), place);
        }
    };
    for depth in blocks(x.all_columns().start..columns.start, BAND) {
        for j in columns.clone().step_by(height) {
            for i in x.panel_rows() {
                subtract(x, i, j, &depth);
            }
        }
    }
    for i in x.panel_rows() {
        for j in overlap(&columns, &x.columns(i)).step_by(height) {
            subtract(x, i, j, &(columns.start..j));
            isa.solve(x.tile_mut(i, j), lower.tile(j, j), negligible);
        }
    }
}
