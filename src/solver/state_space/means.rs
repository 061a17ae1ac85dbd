//! The smoothed mean of the state: m + P·λ, for the filter's mean m and covariance P, and the adjoint
//! λ of Bryson and Frazier, which carries what the later rows say.
//!
//! Its value is Σ αᵢ·k(t, tᵢ), but that sum multiplies the rounding in α by the prior's variance, which
//! can be 10¹⁶ times P.

use super::dynamics::{ByGap, PerState, narrowed};
use super::kalman::Kalman;
use super::states::*;
use super::timeline::SEGMENT;
use crate::solver::Solution;
use std::ops::Range;

/// What the filter and the smoother make of one vector of targets.
#[derive(Clone)]
pub(super) struct StateMeans {
    /// Each row's innovation over its variance, in order of time.
    innovations: Vec<f64>,
    /// For each segment, m after the row before it, and λ at the row after it.
    filtered: Vec<f64>,
    adjoints: Vec<f64>,
}

/// The same within a segment.
pub(super) struct SegmentMeans<const N: usize> {
    /// m before the first row, and then after each.
    pub filtered: [Vector<N>; SEGMENT + 1],
    /// λ at each row, and at the row after the last.
    pub adjoints: [Vector<N>; SEGMENT + 1],
}

impl Kalman {
    /// Of each column of targets, and then of each column of G. They wait until they are needed.
    pub(super) fn all_state_means<'a>(&self, solution: &'a Solution) -> &'a [StateMeans] {
        let means = solution.cache.get_or_init(|| {
            let whitened =
                [solution.whitened.as_slice(), solution.corrections.whitened.q.as_slice()];
            let columns = whitened.into_iter().flat_map(|columns| columns.chunks(self.noise.len()));
            std::sync::Arc::new(Vec::from_iter(columns.map(|whitened| self.state_means(whitened))))
        });
        means.downcast_ref::<Vec<_>>().expect("only this solver has filled it")
    }

    /// From L⁻¹ times the targets.
    pub(super) fn state_means(&self, whitened: &[f64]) -> StateMeans {
        let scaled = whitened.iter().zip(&self.variances).map(|(z, variance)| z / variance.sqrt());
        sized!(self.dynamics.width, N => self.state_means_sized::<N>(scaled.collect()))
    }

    fn state_means_sized<const N: usize>(&self, innovations: Vec<f64>) -> StateMeans {
        let mut filtered = vec![[0.0; N]; innovations.len().div_ceil(SEGMENT)];
        let mut adjoints = filtered.clone();
        let (h, mut mean, mut adjoint) = (self.dynamics.observer(), [0.0; N], [0.0; N]);
        self.each_row(false, |row, _, phi| {
            if row % SEGMENT == 0 {
                filtered[row / SEGMENT] = mean;
            }
            mean = self.next_mean(&mean, phi, row, innovations[row]);
        });
        self.each_row(true, |row, _, phi| {
            if row % SEGMENT == SEGMENT - 1 {
                adjoints[row / SEGMENT] = adjoint;
            }
            adjoint = self.previous_adjoint(&adjoint, phi, &h, row, innovations[row]);
        });
        let [filtered, adjoints] = [filtered, adjoints].map(Vec::into_flattened);
        StateMeans { innovations, filtered, adjoints }
    }

    #[inline(always)]
    fn next_mean<const N: usize>(
        &self,
        mean: &Vector<N>,
        phi: &Square<N>,
        row: usize,
        innovation: f64,
    ) -> Vector<N> {
        plus(forward(phi, mean), innovation * self.variances[row], &vectors(&self.gains)[row])
    }

    #[inline(always)]
    fn previous_adjoint<const N: usize>(
        &self,
        adjoint: &Vector<N>,
        phi: &Square<N>,
        h: &Vector<N>,
        row: usize,
        innovation: f64,
    ) -> Vector<N> {
        let carried = backward(phi, adjoint);
        plus(carried, innovation - dot(&vectors(&self.gains)[row], &carried), h)
    }

    /// `phis` are for the gap before each of a segment's `rows`, and the gap after the last.
    pub(super) fn means_in<const N: usize>(
        &self,
        means: &StateMeans,
        rows: &Range<usize>,
        phis: ByGap<'_, N>,
    ) -> SegmentMeans<N> {
        let (h, innovations) = (self.dynamics.observer(), &means.innovations[rows.clone()]);
        let [mut filtered, mut adjoints] = [[[0.0; N]; SEGMENT + 1]; 2];
        filtered[0] = vectors(&means.filtered)[rows.start / SEGMENT];
        adjoints[rows.len()] = vectors(&means.adjoints)[rows.start / SEGMENT];
        for (j, k) in (0..rows.len()).zip((0..rows.len()).rev()) {
            filtered[j + 1] =
                self.next_mean(&filtered[j], &phis[j], rows.start + j, innovations[j]);
            adjoints[k] = self.previous_adjoint(
                &adjoints[k + 1],
                &phis[k + 1],
                &h,
                rows.start + k,
                innovations[k],
            );
        }
        SegmentMeans { filtered, adjoints }
    }

    /// Sets a column for each of the `means` to the posterior mean of what a `reader` sees at sorted `times`,
    /// and any one more to the variance. They share the transitions, which are most of the cost.
    pub(super) fn read(
        &self,
        means: &[StateMeans],
        reader: &PerState,
        times: &[f64],
        columns: &mut [&mut [f64]],
    ) {
        sized!(self.dynamics.width, N => self.read_sized::<N>(means, narrowed(reader), times, columns));
    }

    fn read_sized<const N: usize>(
        &self,
        means: &[StateMeans],
        reader: Vector<N>,
        queries: &[f64],
        columns: &mut [&mut [f64]],
    ) {
        let (columns, variances) = columns.split_at_mut(means.len());
        self.timeline.each_batch(queries, &mut |batch| {
            let smoothed = variances.first().map(|_| self.smoothed::<N>(&batch));
            let rows = match &smoothed {
                Some(smoothed) => &smoothed.steps,
                None => &self.dynamics.steps(
                    &self.timeline.gaps(&batch.rows),
                    self.timeline.ends(&batch.rows),
                    true,
                ),
            };
            let covariances = self.covariances_in::<N>(&batch.rows, rows);
            let steps = self.dynamics.steps(batch.gaps, batch.ends, true);
            let ((phis, qs), mut carried) = (steps.get::<N>(), [[0.0; N]; SEGMENT]);
            let each = || batch.queries.clone().zip(batch.places).enumerate();
            for (i, (query, &place)) in each() {
                let (before, after) = (&phis[2 * i], &phis[2 * i + 1]);
                let with_state = self.dynamics.predicted_times(
                    before,
                    &qs[2 * i],
                    &squares(&covariances)[place],
                    &reader,
                );
                carried[i] = forward(after, &with_state);
                if let Some(smoothed) = &smoothed {
                    let left = smoothed.unexplained(place, after, reader, &carried[i]);
                    variances[0][query] = dot(&left, &with_state);
                }
            }
            for (means, values) in means.iter().zip(&mut *columns) {
                let SegmentMeans { filtered, adjoints } =
                    self.means_in(means, &batch.rows, rows.get().0);
                for (i, (query, &place)) in each() {
                    values[query] = dot(&reader, &forward(&phis[2 * i], &filtered[place]))
                        + dot(&carried[i], &adjoints[place]);
                }
            }
        });
    }
}
