//! What a run of rows says of the state at its end, and how two runs join.
//!
//! Several vectors of values go through the filter together, so that any combination w of them has the mean M·w and
//! the sum of squared innovations wᵀGw. For a run that follows others, the unknown state before it is so many more
//! entries of w: de Jong's augmented filter. Such runs are associative, as in Särkkä & García-Fernández's parallel filter.

use super::dynamics::Dynamics;
use super::states::*;
use super::timeline::{SEGMENT, gap};
use crate::numeric::blocks;
use nalgebra::{DMatrix, DVector};
use std::ops::Range;

/// An innovation's variance must clear rounding by this much, so that a fresh filter would surely accept it too.
const MARGIN: f64 = 16.0;
/// Past this ratio of what one run leaves unknown to what the next does, joining them loses too many digits.
const MOST_GAIN: f64 = 1e9;

/// Rows for the filter, with a column of `values` for the targets and one for each basis function.
pub(crate) struct Readings {
    pub times: Vec<f64>,
    pub noise: Vec<f64>,
    pub values: DMatrix<f64>,
}

#[derive(Clone)]
pub(super) struct Filtered {
    /// That of the last row.
    pub time: Option<f64>,
    /// P, M and G.
    pub covariance: DMatrix<f64>,
    pub means: DMatrix<f64>,
    pub gram: DMatrix<f64>,
}

impl Filtered {
    /// Of no rows: at the start, or else after some unknown state at a `time`.
    pub fn empty(width: usize, vectors: usize, time: Option<f64>) -> Self {
        let all = vectors + if time.is_some() { width } else { 0 };
        let means = DMatrix::from_fn(width, all, |i, j| f64::from(i + vectors == j));
        let [covariance, gram] = [width, all].map(|order| DMatrix::zeros(order, order));
        Self { time, covariance, means, gram }
    }

    /// With some more `rows`, unless they are out of order, or rounding or overflow is near.
    pub fn followed_by(
        mut self,
        dynamics: &Dynamics,
        readings: &Readings,
        rows: Range<usize>,
    ) -> Option<Self> {
        for rows in blocks(rows, SEGMENT) {
            sized!(dynamics.width, N => self.take_in::<N>(dynamics, readings, rows))?;
        }
        self.gram.iter().all(|entry| entry.abs() < 1e280).then_some(self)
    }

    fn take_in<const N: usize>(
        &mut self,
        dynamics: &Dynamics,
        readings: &Readings,
        rows: Range<usize>,
    ) -> Option<()> {
        let times = &readings.times[rows.clone()];
        let gaps = Vec::from_iter(
            times.iter().map(|time| gap(self.time.replace(*time).as_ref(), Some(time))),
        );
        gaps.iter().all(|&gap| gap >= 0.0).then_some(())?;
        let (steps, h) = (dynamics.steps(&gaps, times, true), dynamics.observer::<N>());
        let ((phis, qs), least) = (steps.get::<N>(), MARGIN * dynamics.rounding(times));
        let mut errors = DVector::zeros(self.means.ncols());
        for (j, row) in rows.enumerate() {
            let p = &mut squares_mut(self.covariance.as_mut_slice())[0];
            *p = dynamics.predicted(&phis[j], &qs[j], p);
            let with_row = transpose_times(p, &h);
            let variance =
                Some(dot(&h, &with_row) + readings.noise[row]).filter(|&own| own > least)?;
            let gain = scaled(variance.recip(), with_row);
            subtract_outer(p, &gain, &with_row);
            self.observe(&mut errors, &readings.values, row, variance, [&h, &gain], &phis[j]);
        }
        Some(())
    }

    /// Takes one `row` of `values` into M and G. The `errors` are working space.
    #[inline(always)]
    pub fn observe<const N: usize>(
        &mut self,
        errors: &mut DVector<f64>,
        values: &DMatrix<f64>,
        row: usize,
        variance: f64,
        [h, gain]: [&Vector<N>; 2],
        phi: &Square<N>,
    ) {
        for (column, mean) in vectors_mut(self.means.as_mut_slice()).iter_mut().enumerate() {
            let value = values.get((row, column)).copied().unwrap_or(0.0);
            errors[column] = innovation(mean, phi, h, gain, value);
        }
        self.gram.ger(variance.recip(), errors, errors, 1.0);
    }

    /// Its rows and then those of a `later` run, which starts from the state at its end.
    pub fn joined(&self, later: &Self) -> Option<Self> {
        let (width, own) = self.means.shape();
        let vectors = later.means.ncols() - width;
        // T takes w to the later run's, with the state at its mean.
        let mut t = DMatrix::identity(vectors + width, own);
        t.rows_mut(vectors, width).copy_from(&self.means);
        let moved = &later.gram * &t;
        let (pull, carried) = (moved.rows(vectors, width), later.means.columns(vectors, width));

        // The state's covariance given both is Σ = (I + PJ)⁻¹P, found in units of its own deviations.
        let units = self.covariance.map_diagonal(|variance| variance.max(0.0).sqrt());
        let units = &units * units.transpose();
        let p = self.covariance.zip_map(&units, |p, unit| if unit > 0.0 { p / unit } else { 0.0 });
        let gain = &p * later.gram.view((vectors, vectors), (width, width)).component_mul(&units);
        gain.iter().all(|entry| entry.abs() < MOST_GAIN).then_some(())?;
        let sigma = (gain + DMatrix::identity(width, width)).lu().solve(&p)?.component_mul(&units);
        let sigma = sigma.symmetric_part();

        let shift = &sigma * pull;
        Some(Self {
            time: later.time,
            covariance: (&later.covariance + carried * sigma * carried.transpose())
                .symmetric_part(),
            means: &later.means * &t - carried * &shift,
            gram: (&self.gram + t.tr_mul(&moved) - pull.tr_mul(&shift)).symmetric_part(),
        })
    }
}
