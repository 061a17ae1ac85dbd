//! Several queries together, by a walk through them and the rows in order of time.

use super::dynamics::{PerState, narrowed};
use super::kalman::Kalman;
use super::states::*;
use super::timeline::{SEGMENT, TimeOrder, gap};
use crate::Result;
use crate::numeric::Panels;
use std::ops::Range;

#[derive(Clone, Copy)]
enum Waypoint {
    Row(usize),
    Query(usize),
}

/// Takes a stop, with Φ and Q for the gap before it.
type VisitWaypoint<'a> = dyn FnMut(Waypoint, &[f64], &[f64]) + 'a;

impl Kalman {
    /// Goes through these `rows` and the sorted `queries`. At one time, the rows come first.
    fn walk(&self, mut rows: Range<usize>, queries: &[f64], visit: &mut VisitWaypoint<'_>) {
        let times = &self.timeline.times;
        let (mut query, mut last) = (0, None);
        let mut stops = std::iter::from_fn(|| {
            let is_row = !rows.is_empty()
                && queries.get(query).is_none_or(|&time| times[rows.start] <= time);
            let (stop, time) = match is_row {
                true => rows.next().map(|row| (Waypoint::Row(row), &times[row]))?,
                false => (Waypoint::Query(query), queries.get(query)?),
            };
            query += usize::from(!is_row);
            Some((stop, gap(last.replace(time), Some(time)), *time))
        });
        loop {
            let (stops, gaps, ends): (Vec<Waypoint>, Vec<f64>, Vec<f64>) =
                stops.by_ref().take(SEGMENT).collect();
            if stops.is_empty() {
                break;
            }
            let steps = self.dynamics.steps(&gaps, &ends, true);
            let matrices = steps.flat(self.dynamics.width);
            stops.into_iter().zip(matrices).for_each(|(stop, (phi, q))| visit(stop, phi, q));
        }
    }

    /// The lower triangle of K** − k*ᵀA⁻¹k* for a `reader` at `times`, in any order.
    pub(super) fn joint_lower(&self, reader: &PerState, times: &[f64]) -> Result<Panels> {
        let (order, mut lower) = (TimeOrder::of(times), Panels::lower(times.len())?);
        let (times, mut left, mut right) = (order.sorted(times), Vec::new(), Vec::new());
        self.each_query(&times, [reader; 2], &mut |_, a, b| {
            left.extend_from_slice(a);
            right.extend_from_slice(b);
        });
        let mut set = |i: usize, j: usize, covariance: f64| {
            let (i, j) = (order.given(i), order.given(j));
            *lower.get_mut(i.max(j), i.min(j)) = covariance;
        };
        sized!(self.dynamics.width, N => self.join::<N>(&times, vectors(&left), vectors_mut(&mut right), &mut set));
        Ok(lower)
    }

    /// An earlier query's vector reaches a later one as the filter's error does: by Φ over each gap,
    /// and by I − Khᵀ at each row.
    fn join<const N: usize>(
        &self,
        queries: &[f64],
        left: &[Vector<N>],
        right: &mut [Vector<N>],
        set: &mut dyn FnMut(usize, usize, f64),
    ) {
        let Some((&first, &last)) = queries.first().zip(queries.last()) else { return };
        let identity: Square<N> =
            std::array::from_fn(|i| std::array::from_fn(|j| f64::from(i == j)));
        let (h, mut transfer) = (self.dynamics.observer(), identity);
        self.walk(
            self.timeline.place(first)..self.timeline.place(last),
            queries,
            &mut |stop, phi, _| {
                transfer = product(&squares(phi)[0], &self.dynamics.spans, &transfer);
                match stop {
                    Waypoint::Row(row) => {
                        let seen = transpose_times(&transfer, &h);
                        subtract_outer(&mut transfer, &vectors(&self.gains)[row], &seen);
                    }
                    Waypoint::Query(i) => {
                        right[..i].iter_mut().for_each(|vector| *vector = times(&transfer, vector));
                        (0..=i).for_each(|j| set(i, j, dot(&left[i], &right[j])));
                        transfer = identity;
                    }
                }
            },
        );
    }

    /// One draw of the prior. Sets `values` to what a `reader` sees at sorted `times`, and returns
    /// the observations that go with them.
    pub(super) fn draw(
        &self,
        reader: &PerState,
        times: &[f64],
        values: &mut [f64],
        normal: &mut dyn FnMut() -> f64,
    ) -> Vec<f64> {
        let mut observed = vec![0.0; self.noise.len()];
        sized!(self.dynamics.width, N => self.draw_sized::<N>(narrowed(reader), times, [values, &mut observed], normal));
        self.timeline.order.unsort(&mut observed);
        observed
            .iter_mut()
            .zip(&self.noise)
            .for_each(|(value, noise)| *value += noise.sqrt() * normal());
        observed
    }

    fn draw_sized<const N: usize>(
        &self,
        reader: Vector<N>,
        queries: &[f64],
        [values, observed]: [&mut [f64]; 2],
        normal: &mut dyn FnMut() -> f64,
    ) {
        let (h, mut state) = (self.dynamics.observer(), [0.0; N]);
        self.walk(0..observed.len(), queries, &mut |stop, phi, q| {
            state = times(&squares(phi)[0], &state);
            // Cholesky's method, a column at a time. Q is zero over no gap.
            let mut q = squares::<N>(q)[0];
            for (i, span) in self.dynamics.spans.iter().enumerate() {
                if q[i][i] >= f64::MIN_POSITIVE {
                    let mut column = scaled(q[i][i].sqrt().recip(), q[i]);
                    column[..i].fill(0.0);
                    (i + 1..span.end).for_each(|k| q[k] = plus(q[k], -column[k], &column));
                    state = plus(state, self.dynamics.variances[i].sqrt() * normal(), &column);
                }
            }
            match stop {
                Waypoint::Row(row) => observed[row] = dot(&h, &state),
                Waypoint::Query(query) => values[query] = dot(&reader, &state),
            }
        });
    }
}
