//! Nearest neighbours among points that keep arriving, by Bentley and Saxe's logarithmic method.
//!
//! It holds a few balanced k-d trees, each at least twice the size of the next. A single tree that
//! took points one by one would grow as deep as it is large when they come in order, as times do.

use std::collections::BinaryHeap;
use std::ops::Range;

const LEAF: usize = 16;

#[derive(Clone)]
pub struct KdForest {
    columns: usize,
    trees: Vec<KdTree>,
}

/// A range of its points is split at the middle one, which belongs to neither half.
#[derive(Clone)]
struct KdTree {
    /// One point after another.
    points: Vec<f64>,
    rows: Vec<usize>,
    /// For a point that splits, the column by which it does.
    axes: Vec<u32>,
}

struct NearestSoFar<'a> {
    point: &'a [f64],
    count: usize,
    /// The bits of a squared distance, which sort as it does, then a scrambled row, then the row. So
    /// ties depend neither on the trees' shapes nor on the order in which the rows came.
    nearest: BinaryHeap<(u64, u64, usize)>,
    /// The distance to the present cell, along each column.
    offsets: Vec<f64>,
}

impl KdForest {
    pub fn new(columns: usize) -> Self {
        Self { columns, trees: Vec::new() }
    }

    /// Adds `points`, one after another, as the next rows. Each costs O(log² n) on average.
    pub fn add(&mut self, mut points: Vec<f64>) {
        let held: usize = self.trees.iter().map(|tree| tree.rows.len()).sum();
        let mut rows = Vec::from_iter(held..held + points.len() / self.columns);
        while let Some(tree) = self.trees.pop_if(|tree| tree.rows.len() < 2 * rows.len()) {
            points.extend(tree.points);
            rows.extend(tree.rows);
        }
        let (mut order, mut axes) = (Vec::from_iter(0..rows.len()), vec![0; rows.len()]);
        self.split(&points, &mut order, &mut axes);
        let points = order
            .iter()
            .flat_map(|i| &points[i * self.columns..][..self.columns])
            .copied()
            .collect();
        self.trees.push(KdTree { points, rows: order.iter().map(|&i| rows[i]).collect(), axes });
    }

    fn split(&self, points: &[f64], order: &mut [usize], axes: &mut [u32]) {
        if order.len() <= LEAF {
            return;
        }
        let (at, middle) =
            (|i: &usize, axis: usize| points[i * self.columns + axis], order.len() / 2);
        let width = |axis: usize| {
            let values = order.iter().step_by(order.len().div_ceil(32)).map(|i| at(i, axis));
            values.clone().fold(f64::MIN, f64::max) - values.fold(f64::MAX, f64::min)
        };
        let widest =
            (0..self.columns).map(|axis| (width(axis), axis)).max_by(|a, b| a.0.total_cmp(&b.0));
        let axis = widest.map_or(0, |(_, axis)| axis);
        let (lower, _, upper) =
            order.select_nth_unstable_by(middle, |a, b| at(a, axis).total_cmp(&at(b, axis)));
        axes[middle] = axis as u32;
        self.split(points, lower, &mut axes[..middle]);
        self.split(points, upper, &mut axes[middle + 1..]);
    }

    /// Up to `count` rows, each with its squared distance, the nearest first.
    pub fn nearest(&self, point: &[f64], count: usize) -> Vec<(usize, f64)> {
        let mut query = NearestSoFar {
            point,
            count,
            nearest: BinaryHeap::new(),
            offsets: vec![0.0; self.columns],
        };
        self.trees.iter().for_each(|tree| query.search(tree, 0..tree.rows.len()));
        query
            .nearest
            .into_sorted_vec()
            .iter()
            .map(|&(bits, _, row)| (row, f64::from_bits(bits)))
            .collect()
    }
}

pub fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

impl NearestSoFar<'_> {
    fn search(&mut self, tree: &KdTree, range: Range<usize>) {
        if range.len() <= LEAF {
            return range.for_each(|i| self.offer(tree, i));
        }
        let middle = range.start + range.len() / 2;
        let axis = tree.axes[middle] as usize;
        let offset = self.point[axis] - tree.points[middle * self.point.len() + axis];
        let (lower, upper) = (range.start..middle, middle + 1..range.end);
        let (near, far) = if offset < 0.0 { (lower, upper) } else { (upper, lower) };
        self.search(tree, near);
        let outer = std::mem::replace(&mut self.offsets[axis], offset);
        if self.reaches(self.offsets.iter().map(|offset| offset * offset).sum()) {
            self.offer(tree, middle);
            self.search(tree, far);
        }
        self.offsets[axis] = outer;
    }

    fn reaches(&self, distance: f64) -> bool {
        self.nearest.len() < self.count
            || self.nearest.peek().is_some_and(|worst| distance.to_bits() <= worst.0)
    }

    fn offer(&mut self, tree: &KdTree, i: usize) {
        let distance = squared_distance(self.point, &tree.points[i * self.point.len()..]);
        let row = tree.rows[i];
        if self.reaches(distance) {
            self.nearest.push((
                distance.to_bits(),
                (row as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15),
                row,
            ));
            if self.nearest.len() > self.count {
                self.nearest.pop();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    #[test]
    fn a_grown_index_finds_what_a_scan_does_and_stays_shallow() {
        let mut rng = StdRng::seed_from_u64(1);
        // In order along the first column, and with many ties.
        let points = Vec::from_iter(
            (0..3000).map(|i| [f64::from(i / 40), f64::from(rng.random_range(0..4)), 0.0]),
        );
        let (mut grown, mut whole) = (KdForest::new(3), KdForest::new(3));
        points.iter().for_each(|point| grown.add(point.to_vec()));
        whole.add(points.concat());
        assert!(grown.trees.len() <= 12);
        for _ in 0..50 {
            let query = [rng.random_range(-5.0..80.0), rng.random_range(0.0..4.0), 1.0];
            let mut scanned =
                Vec::from_iter(points.iter().map(|point| squared_distance(&query, point)));
            scanned.sort_by(f64::total_cmp);
            let found = grown.nearest(&query, 37);
            assert_eq!(found, whole.nearest(&query, 37));
            assert_eq!(
                Vec::from_iter(
                    found.iter().map(|&(row, _)| squared_distance(&query, &points[row]))
                ),
                scanned[..37]
            );
        }
    }
}
