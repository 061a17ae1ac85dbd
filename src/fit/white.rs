//! Finds the parts of a kernel that are standing in for noise.
//!
//! A length scale below the spacing of the points makes a term white. Chance correlations then decide
//! whether it or the noise takes the variance, and if it wins, the "function" runs through every row.

use super::space::{Axis, Space};
use super::starts::revived;
use crate::kernels::{Node, Term, Tree};
use crate::numeric::{BAND, EDGE, Points, Scratch, blocks};
use crate::params::Role;
use nalgebra::DVector;

/// A leaf is white if a point's correlation with its nearest neighbour is below this, on average.
const LEAST_CORRELATION: f64 = 0.6;

/// Another reading of the data, in which the noise does the work of a white leaf.
pub(super) struct AsNoise {
    pub start: DVector<f64>,
    /// Bounds that keep the leaf from turning white again.
    pub lower: DVector<f64>,
    /// By how much the leaf must do better, by the Bayesian information criterion.
    pub margin: f64,
}

/// The leaves whose lengths the search sets, where it learns the noise. A prior is the user's own
/// choice between the two.
pub(super) fn candidates(space: &Space<'_>) -> Vec<usize> {
    let has_noise = space.axes.iter().any(|axis| axis.role == Role::Noise);
    let lengths = space.axes.iter().filter(|axis| has_noise && is_length(space, axis));
    let mut leaves = Vec::from_iter(lengths.map(|axis| axis.leaf));
    leaves.dedup();
    leaves
}

fn is_length(space: &Space<'_>, axis: &Axis) -> bool {
    let param = space.param(axis);
    axis.fine.is_some() && param.kind.x_power >= 0.0 && param.prior().is_none()
}

/// The reading to try, if this `leaf` is white at the `best` point.
pub(super) fn as_noise(space: &Space<'_>, best: &DVector<f64>, leaf: usize) -> Option<AsNoise> {
    let slot = space.tree.leaf_slots(0).get(leaf)?.start;
    let theta = space.table.spread(&space.values(best));
    if neighbours_correlation(space, &theta, slot) >= LEAST_CORRELATION {
        return None;
    }
    let (mut start, mut lower) = (revived(space, best), space.bounds(best).lower);
    let is_own_variance =
        |axis: &Axis| axis.leaf == leaf && axis.is_amplitude && axis.role != Role::Mixing;
    // The coordinates of a variance and of the noise are both logs of a share of the targets' variance.
    let share = space.axes.iter().position(is_own_variance).map_or(0.5, |i| best[i].exp());
    let mut params = 1.0;
    for (i, axis) in space.axes.iter().enumerate() {
        if axis.leaf == leaf && is_length(space, axis) {
            (start[i], lower[i]) = (axis.likely_at(0.75), axis.centre());
            params += 1.0;
        } else if axis.role == Role::Noise {
            start[i] = axis.clamp((best[i].exp() + share).ln());
        } else if is_own_variance(axis) {
            start[i] = axis.clamp(start[i] - 3.0);
        }
    }
    Some(AsNoise { start, lower, margin: 0.5 * params * (space.rows() as f64).ln() })
}

/// Over the probes, the average of the highest correlation with any other point, for the leaf that
/// holds this `slot`.
fn neighbours_correlation(space: &Space<'_>, theta: &[f64], slot: usize) -> f64 {
    let (probes, points) = (Points::of(&space.probes), Points::of(&space.x));
    let mut highest = vec![0.0f64; probes.len()];
    for rows in blocks(0..points.len(), BAND * EDGE / probes.len()) {
        let (others, mut block) =
            (points.rows(rows.clone()), Scratch::new(rows.len() * probes.len()));
        correlations(space.tree, theta, slot, [others, probes], &mut block);
        for (probe, (highest, block)) in
            highest.iter_mut().zip(block.chunks(rows.len())).enumerate()
        {
            for (row, &correlation) in block.iter().enumerate() {
                let differs = |column| others.column(column)[row] != probes.column(column)[probe];
                if correlation > *highest && (0..points.columns()).any(differs) {
                    *highest = correlation;
                }
            }
        }
    }
    highest.iter().sum::<f64>() / highest.len() as f64
}

fn correlations(
    tree: &Tree,
    theta: &[f64],
    slot: usize,
    [a, b]: [Points<'_>; 2],
    block: &mut [f64],
) {
    if let Node::Leaf(_) = tree.node {
        let leaf = Term { tree, theta: &theta[..tree.slots] };
        let [mut of_a, mut of_b] = [a, b].map(|x| Scratch::new(x.len()));
        leaf.fill(a, b, block);
        leaf.diagonal(a, &mut of_a);
        leaf.diagonal(b, &mut of_b);
        return crate::numeric::vector::outer_map(block, &of_a, &of_b, |k, a, b| {
            k / a.sqrt() / b.sqrt()
        });
    }
    for (first, child) in tree
        .placed_children(0)
        .filter(|(first, child)| (*first..first + child.slots).contains(&slot))
    {
        tree.with_inputs([a, b], |points| {
            correlations(child, &theta[first..], slot - first, points, block)
        });
    }
}
