//! Nearest neighbours among points that keep arriving, by Bentley and Saxe's logarithmic method.
//!
//! It holds a few balanced k-d trees, each at least twice the size of the next. A single tree that
//! took points one by one would grow as deep as it is large when they come in order, as times do.

use super::tree::{KdTree, NearestSoFar};

#[derive(Clone)]
pub struct KdForest {
    columns: usize,
    trees: Vec<KdTree>,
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
        self.trees.push(KdTree::new(&points, self.columns, &rows));
    }

    /// Up to `count` rows, each with its squared distance, the nearest first.
    pub fn nearest(&self, point: &[f64], count: usize) -> Vec<(usize, f64)> {
        let mut found = NearestSoFar::new(count, usize::MAX);
        self.trees.iter().for_each(|tree| found.search(tree, point));
        found.sorted()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::squared_distance;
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
