//! A balanced k-d tree.

use std::collections::BinaryHeap;
use std::ops::Range;

const LEAF: usize = 16;

/// A range of its points is split at the middle one, which belongs to neither half.
#[derive(Clone)]
pub struct KdTree {
    pub(super) columns: usize,
    /// One point after another.
    pub(super) points: Vec<f64>,
    pub(super) rows: Vec<usize>,
    /// For a point that splits, the column by which it does, and the least row in its range.
    splits: Vec<(u32, u32)>,
}

/// What a walk through the tree looks for.
trait Visitor {
    /// The squared distance, and the row, beyond which it wants no point.
    fn limits(&self) -> (f64, usize);

    fn visit(&mut self, index: usize, row: usize, distance: f64);
}

pub(super) struct NearestSoFar {
    count: usize,
    limits: (f64, usize),
    /// The bits of a squared distance, which sort as it does, then a scrambled row, then the row. So
    /// ties depend neither on the trees' shapes nor on the order in which the rows came.
    nearest: BinaryHeap<(u64, u64, usize)>,
}

struct Within<F>(f64, F);

pub fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

impl KdTree {
    /// For `points` that come one after another, with these `rows`.
    pub fn new(points: &[f64], columns: usize, rows: &[usize]) -> Self {
        let (mut order, mut splits) = (Vec::from_iter(0..rows.len()), vec![(0, 0); rows.len()]);
        split(points, columns, &mut order, &mut splits);
        let mut sorted = Vec::with_capacity(points.len());
        order.iter().for_each(|i| sorted.extend_from_slice(&points[i * columns..][..columns]));
        let rows = order.iter().map(|&i| rows[i]).collect();
        let mut tree = Self { columns, points: sorted, rows, splits };
        tree.find_least_row(0..order.len());
        tree
    }

    pub(super) fn find_least_row(&mut self, range: Range<usize>) -> usize {
        if range.len() <= LEAF {
            return self.rows[range].iter().copied().min().unwrap_or(usize::MAX);
        }
        let middle = range.start + range.len() / 2;
        let halves =
            [range.start..middle, middle + 1..range.end].map(|own| self.find_least_row(own));
        let least = self.rows[middle].min(halves[0]).min(halves[1]);
        self.splits[middle].1 = least.try_into().unwrap_or(u32::MAX);
        least
    }

    pub(super) fn point(&self, index: usize) -> &[f64] {
        &self.points[index * self.columns..][..self.columns]
    }

    /// Up to `count` of the rows that are `before` some row, each with its squared distance, the nearest first.
    pub fn nearest(&self, point: &[f64], count: usize, before: usize) -> Vec<(usize, f64)> {
        let mut found = NearestSoFar::new(count, before);
        found.search(self, point);
        found.sorted()
    }

    /// Passes `visit` each point within a squared `distance`: its index in the tree, its row and its own such distance.
    pub fn within(&self, point: &[f64], distance: f64, visit: impl FnMut(usize, usize, f64)) {
        self.search(point, &mut Within(distance, visit));
    }

    fn search(&self, point: &[f64], visitor: &mut impl Visitor) {
        self.walk(0..self.rows.len(), point, &mut vec![0.0; self.columns], visitor);
    }

    /// `offsets` are the distances to the present cell, along each column.
    fn walk(
        &self,
        range: Range<usize>,
        point: &[f64],
        offsets: &mut [f64],
        visitor: &mut impl Visitor,
    ) {
        if range.len() <= LEAF {
            return range.for_each(|index| self.offer(index, point, visitor));
        }
        let middle = range.start + range.len() / 2;
        let (axis, least) = self.splits[middle];
        if least as usize >= visitor.limits().1 {
            return;
        }
        let offset = point[axis as usize] - self.point(middle)[axis as usize];
        let (lower, upper) = (range.start..middle, middle + 1..range.end);
        let (near, far) = if offset < 0.0 { (lower, upper) } else { (upper, lower) };
        self.walk(near, point, offsets, visitor);
        let outer = std::mem::replace(&mut offsets[axis as usize], offset);
        if offsets.iter().map(|offset| offset * offset).sum::<f64>() <= visitor.limits().0 {
            self.offer(middle, point, visitor);
            self.walk(far, point, offsets, visitor);
        }
        offsets[axis as usize] = outer;
    }

    #[inline(always)]
    fn offer(&self, index: usize, point: &[f64], visitor: &mut impl Visitor) {
        let (reach, before) = visitor.limits();
        let (distance, row) = (squared_distance(point, self.point(index)), self.rows[index]);
        if (distance <= reach) & (row < before) {
            visitor.visit(index, row, distance);
        }
    }
}

fn split(points: &[f64], columns: usize, order: &mut [usize], splits: &mut [(u32, u32)]) {
    if order.len() <= LEAF {
        return;
    }
    let (at, middle) = (|i: &usize, axis: usize| points[i * columns + axis], order.len() / 2);
    let width = |axis: usize| {
        let values = order.iter().step_by(order.len().div_ceil(32)).map(|i| at(i, axis));
        values.clone().fold(f64::MIN, f64::max) - values.fold(f64::MAX, f64::min)
    };
    let widest = (0..columns).map(|axis| (width(axis), axis)).max_by(|a, b| a.0.total_cmp(&b.0));
    let axis = widest.map_or(0, |(_, axis)| axis);
    let (lower, _, upper) =
        order.select_nth_unstable_by(middle, |a, b| at(a, axis).total_cmp(&at(b, axis)));
    splits[middle].0 = axis as u32;
    split(points, columns, lower, &mut splits[..middle]);
    split(points, columns, upper, &mut splits[middle + 1..]);
}

impl NearestSoFar {
    pub fn new(count: usize, before: usize) -> Self {
        let nearest = BinaryHeap::with_capacity(count.min(1024));
        Self { count, limits: (f64::INFINITY, before), nearest }
    }

    pub fn search(&mut self, tree: &KdTree, point: &[f64]) {
        tree.search(point, self);
    }

    pub fn sorted(self) -> Vec<(usize, f64)> {
        let mut nearest = self.nearest.into_vec();
        nearest.sort_unstable();
        nearest.iter().map(|&(bits, _, row)| (row, f64::from_bits(bits))).collect()
    }
}

impl Visitor for NearestSoFar {
    fn limits(&self) -> (f64, usize) {
        self.limits
    }

    fn visit(&mut self, _: usize, row: usize, distance: f64) {
        let new = (distance.to_bits(), (row as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15), row);
        if self.nearest.len() < self.count {
            self.nearest.push(new);
        } else if let Some(mut worst) = self.nearest.peek_mut().filter(|worst| new < **worst) {
            *worst = new;
        }
        if let Some(worst) = self.nearest.peek().filter(|_| self.nearest.len() == self.count) {
            self.limits.0 = f64::from_bits(worst.0);
        }
    }
}

impl<F: FnMut(usize, usize, f64)> Visitor for Within<F> {
    fn limits(&self) -> (f64, usize) {
        (self.0, usize::MAX)
    }

    fn visit(&mut self, index: usize, row: usize, distance: f64) {
        self.1(index, row, distance);
    }
}
