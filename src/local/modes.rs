//! Candidate splits of some outputs, by k-means.

use crate::numeric::{kmeans, squared_distance};

const MOST_ROUNDS: usize = 20;

/// A split of some points into groups, which gains a group at each step.
pub(super) struct Splits<'a> {
    points: Vec<&'a [f64]>,
    groups: Vec<Vec<usize>>,
    centres: Vec<Vec<f64>>,
}

impl<'a> Splits<'a> {
    /// `points` follow one another, each with this many `columns`.
    pub fn new(points: &'a [f64], columns: usize) -> Self {
        Self { points: points.chunks(columns).collect(), groups: Vec::new(), centres: Vec::new() }
    }

    fn centre(&self, group: &[usize]) -> Vec<f64> {
        let mean = |column: usize| {
            group.iter().map(|&i| self.points[i][column]).sum::<f64>() / group.len() as f64
        };
        (0..self.points[0].len()).map(mean).collect()
    }

    /// Each group's members and its centre.
    pub fn groups(&self) -> impl Iterator<Item = (&[usize], &[f64])> {
        self.groups.iter().map(Vec::as_slice).zip(self.centres.iter().map(Vec::as_slice))
    }

    /// Goes on to one more group, and says whether it could.
    pub fn advance(&mut self) -> bool {
        let Some(groups) = self.next_split() else { return false };
        self.centres = groups.iter().map(|group| self.centre(group)).collect();
        self.groups = groups;
        true
    }

    /// The best of the splits that begin by halving each group that there is.
    fn next_split(&self) -> Option<Vec<Vec<usize>>> {
        if self.groups.is_empty() {
            return Some(vec![(0..self.points.len()).collect()]);
        }
        let centres = &self.centres;
        let splits = self.groups.iter().enumerate().filter_map(|(index, group)| {
            let farthest = |from: &[f64]| {
                let points = group.iter().map(|&i| self.points[i]);
                points
                    .max_by(|a, b| squared_distance(a, from).total_cmp(&squared_distance(b, from)))
            };
            let (mut centres, end) = (centres.clone(), farthest(&centres[index])?);
            centres[index] = farthest(end)?.into();
            centres.push(end.into());
            self.converged(centres)
        });
        splits.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, groups)| groups)
    }

    /// Whether each two groups are over three deviations apart, along the line that joins them. The
    /// halves of one Gaussian are 2.65 apart.
    pub fn are_apart(&self) -> bool {
        let centres = &self.centres;
        // As a share of the squared gap.
        let variance = |own: usize, other: usize| {
            let gap = squared_distance(&centres[own], &centres[other]);
            let along = |&i: &usize| {
                let ends = self.points[i].iter().zip(centres[own].iter().zip(&centres[other]));
                ends.map(|(point, (from, to))| (point - from) * (to - from)).sum::<f64>() / gap
            };
            let group = &self.groups[own];
            group.iter().map(|i| along(i).powi(2)).sum::<f64>() / group.len() as f64
        };
        (0..centres.len())
            .all(|a| (0..a).all(|b| variance(a, b).midpoint(variance(b, a)) < 1.0 / 9.0))
    }

    /// What the groups' Gaussians gain in log likelihood when a point may come from any of them, and
    /// not only from its own. Without it, modes that touch would seldom be told apart.
    pub fn overlap(&self) -> f64 {
        let centres = &self.centres;
        let squares = Vec::from_iter(self.groups().map(|(group, centre)| {
            group.iter().map(|&i| squared_distance(self.points[i], centre)).sum::<f64>()
        }));
        let pooled = squares.iter().sum::<f64>() / self.points.len() as f64;
        let log_density = |group: usize, i: usize| {
            let (size, columns) = (self.groups[group].len() as f64, centres[group].len() as f64);
            let spread = (squares[group] + pooled) / (size + 1.0);
            let distance = squared_distance(self.points[i], &centres[group]);
            size.ln() - 0.5 * columns * (spread.ln() + distance / spread)
        };
        let gain = |own: usize, i: usize| {
            let ratio = |group| (log_density(group, i) - log_density(own, i)).exp();
            (0..centres.len()).map(ratio).sum::<f64>().ln()
        };
        let groups = self.groups.iter().enumerate();
        let total: f64 =
            groups.flat_map(|(own, group)| group.iter().map(move |&i| gain(own, i))).sum();
        if total.is_finite() { total } else { 0.0 }
    }

    /// The sum of squares and the groups that k-means reaches from these `centres`, unless one is left empty.
    fn converged(&self, centres: Vec<Vec<f64>>) -> Option<(f64, Vec<Vec<usize>>)> {
        let nearest = |centres: &Vec<Vec<f64>>| {
            let distances = |point| {
                centres.iter().map(move |centre| squared_distance(point, centre)).enumerate()
            };
            let least = |point: &&'a [f64]| distances(*point).min_by(|a, b| a.1.total_cmp(&b.1));
            Vec::from_iter(self.points.iter().filter_map(least).map(|(group, _)| group))
        };
        let members = |of_point: &[usize]| {
            let mut groups = vec![Vec::new(); centres.len()];
            of_point.iter().enumerate().for_each(|(i, &group)| groups[group].push(i));
            groups
        };
        let means = |of_point: &mut [usize]| {
            members(of_point)
                .iter()
                .map(|group| (!group.is_empty()).then(|| self.centre(group)))
                .collect()
        };
        let (of_point, means) = kmeans::lloyd(nearest(&centres), MOST_ROUNDS, means, nearest)?;
        let squares = self
            .points
            .iter()
            .zip(&of_point)
            .map(|(point, &group)| squared_distance(point, &means[group]));
        Some((squares.sum(), members(&of_point)))
    }
}
