//! Starts made from an optimum, to look for a better one nearby.

use super::likeness;
use super::periods::Periods;
use super::space::Axis;
use super::starts::{Sampler, revived};
use crate::params::Role;
use nalgebra::DVector;
use rand::RngExt;
use rand::seq::SliceRandom;

impl Sampler<'_> {
    /// Starts with one period moved: to one that is easily taken for it, or to a peak in what `best`
    /// leaves unexplained, which stronger waves may have hidden.
    pub fn other_periods(
        &self,
        best: &DVector<f64>,
        residuals: &DVector<f64>,
    ) -> Vec<DVector<f64>> {
        let unexplained = Periods::new(self.space, residuals);
        let mut points = Vec::new();
        for (i, axis) in self.space.periods() {
            for z in self
                .periods
                .relatives(axis, best[i])
                .into_iter()
                .chain(unexplained.peaks(axis).into_iter().take(2))
            {
                let mut point = revived(self.space, best);
                point[i] = z;
                points.push(point);
            }
        }
        points
    }

    /// Starts with one location moved to where the running sum of the `residuals` turns, as it does at a step that `best` has
    /// missed. Between rows a sharp step has no slope to follow.
    pub fn other_locations(
        &self,
        best: &DVector<f64>,
        residuals: &DVector<f64>,
    ) -> Vec<DVector<f64>> {
        let (space, mean, mut points) = (self.space, residuals.mean(), Vec::new());
        for (i, axis) in
            space.axes.iter().enumerate().filter(|(_, axis)| axis.role == Role::Location)
        {
            let Some(&column) = space.varying_columns(axis).first() else { continue };
            let mut rows =
                Vec::from_iter(space.points.column(column).iter().copied().zip(residuals));
            rows.sort_by(|a, b| a.0.total_cmp(&b.0));
            let sums = rows.windows(2).scan(0.0, |sum, pair| {
                *sum += pair[0].1 - mean;
                Some((*sum, pair[0].0.midpoint(pair[1].0)))
            });
            let by_sum = |a: &(f64, f64), b: &(f64, f64)| a.0.total_cmp(&b.0);
            let turns = sums.clone().min_by(by_sum).into_iter().chain(sums.max_by(by_sum));
            for z in turns.filter_map(|(_, place)| axis.reachable(place)) {
                let mut point = revived(space, best);
                point[i] = z;
                points.push(point);
            }
        }
        points
    }

    /// Starts with one leaf's length scales far shorter than in `best`, and with less noise. What
    /// passes for noise may be fine detail, and no slope leads from the one reading to the other.
    pub fn sharpened(&self, best: &DVector<f64>) -> Vec<DVector<f64>> {
        let is_length = |axis: &&Axis| axis.fine.is_some();
        let mut leaves: Vec<usize> =
            self.space.axes.iter().filter(is_length).map(|axis| axis.leaf).collect();
        leaves.dedup();
        let sharpen = |leaf: usize| {
            let mut point = revived(self.space, best);
            for (z, axis) in point.iter_mut().zip(&self.space.axes) {
                match axis.fine {
                    Some(fine) if axis.leaf == leaf => *z = axis.clamp(fine),
                    _ if axis.role == Role::Noise => *z = axis.clamp(*z - 1.5),
                    _ => {}
                }
            }
            point
        };
        leaves.into_iter().map(sharpen).collect()
    }

    /// Starts with one column's length scale far shorter than in `best`, for each along which the `residuals` have structure. That
    /// can be much finer than what the points resolve in all the columns together.
    pub fn sharpened_along(
        &self,
        best: &DVector<f64>,
        residuals: &DVector<f64>,
    ) -> Vec<DVector<f64>> {
        let (space, mut points) = (self.space, Vec::new());
        let neighbours = likeness::of_weights(&space.points, residuals);
        for (i, axis) in space.axes.iter().enumerate().filter(|(_, axis)| axis.dimensions > 1) {
            let (Some(fine), &[column]) = (axis.fine, &space.varying_columns(axis)[..]) else {
                continue;
            };
            if axis.role == Role::Scale && neighbours.are_like_along(column) {
                points.extend([4f64, 16.0].map(|shorter| {
                    let mut point = best.clone();
                    point[i] = axis.clamp(fine - space.param(axis).kind.x_power * shorter.ln());
                    point
                }));
            }
        }
        points
    }

    /// Starts that keep most of `best` and draw the rest afresh.
    pub fn neighbours(&mut self, best: &DVector<f64>, count: usize) -> Vec<DVector<f64>> {
        let shapes: Vec<usize> = (0..best.len())
            .filter(|&i| !self.space.axes[i].is_amplitude && self.space.axes[i].role != Role::Mean)
            .collect();
        let mut fresh = self.spread(count + 1);
        let revived = revived(self.space, best);
        for point in &mut fresh[1..] {
            let mut redrawn = shapes.clone();
            redrawn.shuffle(&mut self.rng);
            redrawn.truncate(self.rng.random_range(1..=shapes.len().div_ceil(3).max(2)));
            let mut moved = revived.clone();
            redrawn.iter().for_each(|&i| moved[i] = point[i]);
            *point = moved;
        }
        fresh.split_off(1)
    }
}
