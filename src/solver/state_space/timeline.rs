//! The rows in order of time.

use crate::numeric::{Scratch, blocks, memory, vector};
use std::borrow::Cow;
use std::ops::Range;

/// The rows in a segment.
pub(super) const SEGMENT: usize = 64;

/// Where each of some sorted times was given, unless they came sorted.
pub(super) struct TimeOrder(Option<Vec<usize>>);

impl TimeOrder {
    pub fn of(times: &[f64]) -> Self {
        Self((!times.is_sorted()).then(|| {
            let mut pairs = Vec::from_iter(times.iter().copied().zip(0..));
            pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
            pairs.iter().map(|&(_, row)| row).collect()
        }))
    }

    pub fn given(&self, row: usize) -> usize {
        self.0.as_ref().map_or(row, |order| order[row])
    }

    pub fn sorted<'a>(&self, values: &'a [f64]) -> Cow<'a, [f64]> {
        self.0
            .as_ref()
            .map_or(values.into(), |order| order.iter().map(|&row| values[row]).collect())
    }

    pub fn sort(&self, values: &mut [f64]) {
        if let Cow::Owned(sorted) = self.sorted(values) {
            values.copy_from_slice(&sorted);
        }
    }

    pub fn unsort(&self, values: &mut [f64]) {
        if let Some(order) = &self.0 {
            order.iter().zip(values.to_vec()).for_each(|(&row, value)| values[row] = value);
        }
    }
}

pub(super) struct Timeline {
    pub(super) times: Vec<f64>,
    pub(super) order: TimeOrder,
}

/// Some queries that fall in one segment.
pub(super) struct QueryBatch<'a> {
    pub segment: usize,
    pub rows: Range<usize>,
    pub queries: Range<usize>,
    /// For each query, how many of the segment's rows are no later than it.
    pub places: &'a [usize],
    /// For each query, the gap from the row before and then the gap to the row after.
    pub gaps: &'a [f64],
    /// The times at which those end.
    pub ends: &'a [f64],
}

/// It is infinite only if a time is missing. Nothing is carried over such a gap.
#[inline(always)]
pub(super) fn gap(earlier: Option<&f64>, later: Option<&f64>) -> f64 {
    earlier.zip(later).map_or(f64::INFINITY, |(earlier, later)| (later - earlier).min(f64::MAX))
}

impl Timeline {
    pub fn new(times: &[f64]) -> Self {
        let order = TimeOrder::of(times);
        Self { times: memory::copy(&order.sorted(times)), order }
    }

    pub(super) fn segments(&self) -> impl DoubleEndedIterator<Item = Range<usize>> + use<> {
        blocks(0..self.times.len(), SEGMENT)
    }

    /// The gap before each of these rows, and the gap after the last.
    pub(super) fn gaps(&self, rows: &Range<usize>) -> Scratch {
        let mut gaps = Scratch::new(rows.len() + 1);
        if let [_, later @ ..] = &self.times[rows.clone()] {
            let within = &mut gaps[1..rows.len()];
            within.copy_from_slice(later);
            vector::zip_map(within, &self.times[rows.start..rows.end - 1], |later, earlier| {
                gap(Some(&earlier), Some(&later))
            });
        }
        for row in [rows.start, rows.end] {
            gaps[row - rows.start] = gap(self.times.get(row.wrapping_sub(1)), self.times.get(row));
        }
        gaps
    }

    /// The times at which those gaps end, and any later ones.
    pub(super) fn ends(&self, rows: &Range<usize>) -> &[f64] {
        &self.times[rows.start..]
    }

    /// The number of rows that are no later than `time`.
    pub(super) fn place(&self, time: f64) -> usize {
        self.times.partition_point(|&other| other <= time)
    }

    /// Goes through sorted `queries`. There must be at least one row.
    pub(super) fn each_batch(&self, queries: &[f64], visit: &mut dyn FnMut(QueryBatch<'_>)) {
        let (times, mut first) = (&self.times, 0);
        let (mut places, mut gaps) = ([0; SEGMENT], [0.0; 2 * SEGMENT]);
        let mut ends = gaps;
        while first < queries.len() {
            let segment = self.place(queries[first]).min(times.len() - 1) / SEGMENT;
            let rows = segment * SEGMENT..times.len().min((segment + 1) * SEGMENT);
            let is_within = |time: &&f64| rows.end == times.len() || **time < times[rows.end - 1];
            let count = queries[first..].iter().take(SEGMENT).take_while(is_within).count();
            for (i, time) in queries[first..][..count].iter().enumerate() {
                places[i] = times[rows.clone()].partition_point(|other| other <= time);
                let next = rows.start + places[i];
                gaps[2 * i] = gap(times.get(next.wrapping_sub(1)), Some(time));
                gaps[2 * i + 1] = gap(Some(time), times.get(next));
                (ends[2 * i], ends[2 * i + 1]) = (*time, *times.get(next).unwrap_or(time));
            }
            let (places, gaps, ends) = (&places[..count], &gaps[..2 * count], &ends[..]);
            visit(QueryBatch { segment, rows, queries: first..first + count, places, gaps, ends });
            first += count;
        }
    }
}
