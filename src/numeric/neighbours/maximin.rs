//! The max–min ordering, in which each point is about as far from those before it as any that is left.
//!
//! Points come in rounds, each of all that are nearly the furthest. A round sweeps the tree, so it needs no heap, and
//! points that are near in the order are near in memory too.

use super::{KdTree, squared_distance};

/// The share of the greatest squared distance that a point of a round must have.
const ROUND: f64 = 0.75;
/// Below this share of the first, squared distances are too small to order by.
const FINEST: f64 = 1e-26;

impl KdTree {
    /// Numbers its rows in that order, from the one nearest the centre. Returns the row that each had, and its point.
    pub fn order_by_maximin(&mut self) -> (Vec<usize>, Vec<f64>) {
        let n = self.rows.len();
        let mean =
            |j: usize| self.points.iter().skip(j).step_by(self.columns).sum::<f64>() / n as f64;
        let centre = Vec::from_iter((0..self.columns).map(mean));
        let from_centre = |&index: &usize| squared_distance(&centre, self.point(index)).to_bits();
        let mut order = Vec::from_iter((0..n).min_by_key(from_centre));
        // The squared distance to the nearest point so far, or −1 for one of those.
        let mut gaps =
            Vec::from_iter((0..n).map(|i| squared_distance(self.point(order[0]), self.point(i))));
        order.iter().for_each(|&first| gaps[first] = -1.0);

        let (mut left, least) =
            (Vec::from_iter(0..n), FINEST * gaps.iter().copied().fold(0.0, f64::max));
        loop {
            let mut widest = 0.0f64;
            left.retain(|&index| {
                widest = widest.max(gaps[index]);
                gaps[index] >= 0.0
            });
            if widest <= least {
                break;
            }
            for &index in &left {
                if gaps[index] >= ROUND * widest {
                    order.push(index);
                    gaps[index] = -1.0;
                    self.within(self.point(index), widest, |other, _, gap| {
                        gaps[other] = gaps[other].min(gap)
                    });
                }
            }
        }
        order.extend(left);

        let mut points = Vec::with_capacity(self.points.len());
        for (place, index) in order.iter_mut().enumerate() {
            points.extend_from_slice(self.point(*index));
            *index = std::mem::replace(&mut self.rows[*index], place);
        }
        self.find_least_row(0..n);
        (order, points)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_point_is_nearly_the_furthest_and_finds_its_nearest_predecessors() {
        let given = Vec::from_iter((0..900).map(|i| f64::from(i * i).sin().powi(3)));
        let mut tree = KdTree::new(&given, 3, &Vec::from_iter(0..300));
        let (rows, points) = tree.order_by_maximin();
        let points = Vec::from_iter(points.chunks(3));
        assert!(rows.iter().zip(&points).all(|(row, point)| **point == given[3 * row..][..3]));
        let mut gaps = vec![f64::INFINITY; 300];
        for (i, point) in points.iter().enumerate() {
            assert!(gaps[i..].iter().all(|gap| gaps[i] >= ROUND * gap));
            let mut all = Vec::from_iter(points.iter().map(|other| squared_distance(point, other)));
            gaps.iter_mut().zip(&all).for_each(|(gap, new)| *gap = gap.min(*new));
            all[..i].sort_by(f64::total_cmp);
            assert!(
                tree.nearest(point, 7, i)
                    .iter()
                    .map(|own| own.1)
                    .eq(all[..i.min(7)].iter().copied())
            );
        }
    }
}
