//! What the later rows say of the state, in the form of Bryson and Frazier, which inverts nothing.
//!
//! If the earlier rows leave the state a covariance P⁻, then all the rows leave it P⁻ − P⁻NP⁻.

use super::dynamics::{PerState, Transitions, narrowed};
use super::kalman::Kalman;
use super::states::*;
use super::timeline::{QueryBatch, SEGMENT};
use crate::numeric::{Scratch, blocks};
use std::ops::Range;

/// One segment, smoothed.
pub(super) struct Smoothed {
    pub rows: Range<usize>,
    pub gaps: Scratch,
    pub steps: Transitions,
    /// N at each row, and at the row after the last.
    pub adjoints: Scratch,
    /// Each row's entry on the diagonal of A⁻¹.
    pub precisions: Scratch,
}

impl Smoothed {
    /// (I − NP)·a for a `reader` a, at a query that the transition Φ takes to the row at this `place`, given
    /// the `carried` ΦPa.
    #[inline(always)]
    pub fn unexplained<const N: usize>(
        &self,
        place: usize,
        phi: &Square<N>,
        reader: Vector<N>,
        carried: &Vector<N>,
    ) -> Vector<N> {
        let explained = transpose_times(&squares(&self.adjoints)[place], carried);
        plus(reader, -1.0, &backward(phi, &explained))
    }
}

/// Takes a query's number, and two vectors whose product is a posterior covariance there.
type VisitQuery<'a> = dyn FnMut(usize, &[f64], &[f64]) + 'a;

impl Kalman {
    fn smooth<const N: usize>(
        &self,
        rows: Range<usize>,
        after: &Square<N>,
        with_disturbances: bool,
    ) -> Smoothed {
        let (h, gaps) = (self.dynamics.observer::<N>(), self.timeline.gaps(&rows));
        let steps = self.dynamics.steps(&gaps, self.timeline.ends(&rows), with_disturbances);
        let mut flat = Scratch::new(gaps.len() * N * N);
        let mut precisions = Scratch::new(rows.len());
        let (adjoints, phis) = (squares_mut(&mut flat), steps.get().0);
        adjoints[rows.len()] = *after;
        for (j, row) in rows.clone().enumerate().rev() {
            // N = (I − Khᵀ)ᵀ·ΦᵀNΦ·(I − Khᵀ) + hhᵀ/S, one side at a time.
            let (gain, precision) = (&vectors(&self.gains)[row], self.variances[row].recip());
            let mut adjoint =
                sandwich(&transposed(&phis[j + 1]), &self.dynamics.spans, &adjoints[j + 1]);
            let with_gain = transpose_times(&adjoint, gain);
            precisions[j] = precision + dot(gain, &with_gain);
            subtract_outer(&mut adjoint, &with_gain, &h);
            let left = plus(transpose_times(&adjoint, gain), -precision, &h);
            subtract_outer(&mut adjoint, &h, &left);
            adjoints[j] = adjoint;
        }
        Smoothed { rows, gaps, steps, adjoints: flat, precisions }
    }

    /// Smooths the segments of some `rows`, the last first, given N `after` them.
    fn sweep_part(
        &self,
        rows: Range<usize>,
        mut after: Vec<f64>,
        with_disturbances: bool,
        visit: &mut dyn FnMut(&Smoothed),
    ) {
        for rows in blocks(rows, SEGMENT).rev() {
            let smoothed = sized!(self.dynamics.width, N => self.smooth::<N>(rows, &squares(&after)[0], with_disturbances));
            after.iter_mut().zip(&*smoothed.adjoints).for_each(|(after, first)| *after = *first);
            visit(&smoothed);
        }
    }

    /// Smooths every segment, the last first.
    pub(super) fn sweep(&self, visit: &mut dyn FnMut(&Smoothed)) {
        self.sweep_part(0..self.noise.len(), vec![0.0; self.dynamics.width.pow(2)], false, visit);
    }

    /// Smooths the segments of some `rows`, with their disturbances. Unless those are the last, it takes the [`adjoints`](Self::adjoints).
    pub(super) fn sweep_stretch(&self, rows: Range<usize>, visit: &mut dyn FnMut(&Smoothed)) {
        let area = self.dynamics.width.pow(2);
        let after = match rows.end < self.noise.len() {
            true => self.adjoints()[(rows.end / SEGMENT - 1) * area..][..area].into(),
            false => vec![0.0; area],
        };
        self.sweep_part(rows, after, true, visit);
    }

    pub(super) fn adjoints(&self) -> &[f64] {
        self.adjoints.get_or_init(|| {
            let area = self.dynamics.width.pow(2);
            let mut kept = vec![0.0; self.noise.len().div_ceil(SEGMENT) * area];
            self.sweep(&mut |Smoothed { rows, adjoints, .. }| {
                kept[rows.start / SEGMENT * area..][..area]
                    .copy_from_slice(&adjoints[rows.len() * area..]);
            });
            kept
        })
    }

    /// The segment in which a `batch` of queries lies.
    pub(super) fn smoothed<const N: usize>(&self, batch: &QueryBatch<'_>) -> Smoothed {
        self.smooth::<N>(batch.rows.clone(), &squares(self.adjoints())[batch.segment], true)
    }

    /// For each of the sorted `times`, visits (I − NP)·a and P·b, where P is the state's covariance
    /// given the rows up to then. Their product is the covariance of the two `readers`' values.
    pub(super) fn each_query(
        &self,
        times: &[f64],
        readers: [&PerState; 2],
        visit: &mut VisitQuery<'_>,
    ) {
        sized!(self.dynamics.width, N => self.each_query_sized::<N>(times, readers.map(narrowed), visit));
    }

    fn each_query_sized<const N: usize>(
        &self,
        queries: &[f64],
        readers: [Vector<N>; 2],
        visit: &mut VisitQuery<'_>,
    ) {
        self.timeline.each_batch(queries, &mut |batch| {
            let smoothed = self.smoothed::<N>(&batch);
            let covariances = self.covariances_in::<N>(&batch.rows, &smoothed.steps);
            let steps = self.dynamics.steps(batch.gaps, batch.ends, true);
            let (phis, qs) = steps.get::<N>();
            for (i, (query, &place)) in batch.queries.zip(batch.places).enumerate() {
                let (before, after) = (&phis[2 * i], &phis[2 * i + 1]);
                let [a, b] = readers.map(|reader| {
                    self.dynamics.predicted_times(
                        before,
                        &qs[2 * i],
                        &squares(&covariances)[place],
                        &reader,
                    )
                });
                visit(
                    query,
                    &smoothed.unexplained(place, after, readers[0], &forward(after, &a)),
                    &b,
                );
            }
        });
    }
}
