//! Finds rows that were entered more than once.
//!
//! Two equal targets at one point have a likelihood that grows without bound as the noise falls, so
//! one copied row can outweigh all the evidence for noise.

use super::rounding::without_rounding;
use super::{MultiObservations, Observations, other_rows};
use std::cmp::Ordering;
use std::collections::BTreeMap;

/// Targets are told apart by their values if under this share of all pairs of them are equal.
const RARE_TIES: f64 = 0.05;
/// One row in this many is few. So few copies hardly narrow a posterior, and no designed grid has them.
pub(crate) const FEW_COPIES: usize = 10;

fn pairs(rows: &[usize]) -> f64 {
    0.5 * rows.len() as f64 * (rows.len() - 1) as f64
}

/// Whether a column could be a serial number or a time of entry: all different, and whole or in order.
fn numbers_the_rows(values: &[f64]) -> bool {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.is_sorted_by(|a, b| a < b)
        && (sorted == values || values.iter().all(|value| value.fract() == 0.0))
}

impl Observations {
    /// The rows, in ascending order, that repeat an earlier one and are not replicates. A copy may have
    /// been rounded, or have its own row number among its inputs, or if copies are few, its own batch.
    pub fn copies(&self) -> Vec<usize> {
        let (y, points) = (self.y.as_slice(), self.points());
        let mut by_target = Vec::from_iter(0..self.len());
        by_target.sort_by(|&a, &b| y[a].total_cmp(&y[b]));
        let columns = Vec::from_iter(0..points.columns());
        let (copies, _) = without_rounding(self, &by_target).equal_rows(&columns);
        let ties = || by_target.chunk_by(|&a, &b| y[a] == y[b]);
        if self.len() < 2 || ties().map(pairs).sum::<f64>() > RARE_TIES * pairs(&by_target) {
            return copies;
        }

        // The columns that label a row are those in which rows with one target most often differ.
        let mut counts = BTreeMap::<Vec<usize>, usize>::new();
        for pair in ties().flat_map(|tie| tie.windows(2)) {
            let differs = |&j: &usize| points.column(j)[pair[0]] != points.column(j)[pair[1]];
            let labels = Vec::from_iter(columns.iter().copied().filter(differs));
            if (1..columns.len()).contains(&labels.len()) {
                *counts.entry(labels).or_default() += 1;
            }
        }
        let Some((labels, _)) = counts.into_iter().max_by_key(|&(_, count)| count) else {
            return copies;
        };
        let (relabelled, has_replicates) = self.equal_rows(&other_rows(columns.len(), &labels));
        // A simulator's grid with an input that has no effect looks like a table in several batches.
        let is_labelled = FEW_COPIES * relabelled.len() <= self.len()
            || labels.iter().any(|&j| numbers_the_rows(points.column(j)));
        if is_labelled && !has_replicates && relabelled.len() > copies.len() {
            relabelled
        } else {
            copies
        }
    }

    /// The rows that equal an earlier one in these `columns` and their targets, and whether any repeated
    /// points have different targets.
    ///
    /// If some do, the noise has a floor and equal targets may be chance. They then count only if they
    /// are many, and chance is unlikely.
    fn equal_rows(&self, columns: &[usize]) -> (Vec<usize>, bool) {
        let (y, points) = (self.y.as_slice(), self.points());
        let by_point = |&a: &usize, &b: &usize| {
            let mut columns = columns.iter().map(|&column| points.column(column));
            let differing = columns.find(|column| column[a] != column[b]);
            differing.map_or(Ordering::Equal, |column| column[a].total_cmp(&column[b]))
        };
        let by_target = |&a: &usize, &b: &usize| {
            y[a].total_cmp(&y[b]).then(self.known_noise[a].total_cmp(&self.known_noise[b]))
        };
        let mut order = Vec::from_iter(0..self.len());
        order.sort_by(|a, b| by_point(a, b).then_with(|| by_target(a, b)));
        let sites = || order.chunk_by(|a, b| by_point(a, b).is_eq());
        let groups = || sites().flat_map(|site| site.chunk_by(|a, b| by_target(a, b).is_eq()));
        let mut copies = Vec::from_iter(groups().flat_map(|group| &group[1..]).copied());
        copies.sort_unstable();
        let has_replicates = sites().count() + copies.len() < self.len();
        if !has_replicates {
            return (copies, false);
        } else if 2 * FEW_COPIES * copies.len() <= self.len() {
            return (Vec::new(), true);
        }

        // Copying ties over two thirds of a point's distinct targets. A list price or a zero ties one.
        let distinct =
            sites().map(|site| Vec::from_iter(site.chunk_by(|a, b| by_target(a, b).is_eq())));
        let replicates = Vec::from_iter(distinct.filter(|groups| groups.len() > 1).flatten());
        if 3 * replicates.iter().filter(|group| group.len() > 1).count() <= 2 * replicates.len() {
            return (Vec::new(), true);
        }
        let mut values = Vec::from_iter(groups().map(|group| y[group[0]]));
        values.sort_by(f64::total_cmp);

        // Two normal draws that are rounded to a step q are equal with probability q/(2√π·σ).
        let gaps = values.windows(2).map(|pair| pair[1] - pair[0]);
        let step = gaps.filter(|&gap| gap > 0.0).fold(f64::INFINITY, f64::min);
        let squares = sites().map(|site| site.len() as f64 * self.y.select_rows(site).variance());
        let std_dev = (squares.sum::<f64>() / (self.len() - sites().count()) as f64).sqrt();
        let by_chance =
            sites().map(pairs).sum::<f64>() * step / (2.0 * std::f64::consts::PI.sqrt() * std_dev);
        (if groups().map(pairs).sum::<f64>() > 3.0 * by_chance { copies } else { Vec::new() }, true)
    }
}

impl MultiObservations {
    /// The rows that are [copies](Observations::copies) in every output that they have.
    pub fn copies(&self) -> Vec<usize> {
        let mut copies = Vec::from_iter(0..self.len());
        for output in 0..self.outputs() {
            let observed = self.observed(output);
            let own = Vec::from_iter(self.output(output).copies().into_iter().map(|i| observed[i]));
            copies.retain(|row| self.y[(*row, output)].is_nan() || own.binary_search(row).is_ok());
            if copies.is_empty() {
                break;
            }
        }
        copies
    }
}
