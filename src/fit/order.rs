//! Keeps terms of one shape in the roles that the user gave them.
//!
//! In `trend + wiggles`, both RBF, the likelihood is the same if the two swap their values, and
//! which way round the search ends is chance.

use super::space::Space;
use crate::kernels::{Term, Tree};
use crate::numeric::Points;
use crate::params::{NamedParam, Role};
use std::cmp::Ordering;

/// Makes the swaps in `values` that put the terms' length scales in their written order. Where
/// those tie, the first term is the longest. Returns the pairs of axes that it swapped.
pub(super) fn restore(space: &Space<'_>, values: &mut [f64]) -> Vec<(usize, usize)> {
    let written = space.table.params().iter().map(NamedParam::value).collect();
    let mut sorter = Sorter { space, written, values, swaps: Vec::new() };
    // Terms that each have their own covariance of the outputs cannot trade places.
    let wholes = match space.outputs.is_some_and(|all| all.terms > 1) {
        true => Vec::from_iter(space.tree.placed_children(0)),
        false => vec![(0, space.tree)],
    };
    wholes
        .into_iter()
        .for_each(|(first, tree)| sorter.sort_children(tree, first, Points::of(&space.probes)));
    sorter.swaps
}

struct Sorter<'a> {
    space: &'a Space<'a>,
    written: Vec<f64>,
    values: &'a mut [f64],
    swaps: Vec<(usize, usize)>,
}

/// A term, and the slot at which it starts.
type Placed<'a> = (usize, &'a Tree);

impl Sorter<'_> {
    fn sort_children(&mut self, tree: &Tree, first: usize, points: Points<'_>) {
        let is_searched = |&term: &Placed<'_>| {
            self.owners(term).iter().any(|&owner| self.space.axis_of(owner).is_some())
        };
        let mut children: Vec<Placed<'_>> =
            tree.placed_children(first).filter(is_searched).collect();
        children.sort_by(|&a, &b| self.compare(&self.written, b, a));
        tree.with_inputs([points], |[points]| {
            for (i, &longer) in children.iter().enumerate() {
                for &shorter in &children[i + 1..] {
                    if self.compare(self.values, longer, shorter).is_lt()
                        && self.can_swap(longer, shorter, points)
                    {
                        self.swap(longer, shorter);
                    }
                }
                self.sort_children(longer.1, longer.0, points);
            }
        });
    }

    fn owners(&self, (first, tree): Placed<'_>) -> &[usize] {
        &self.space.table.owners()[first..][..tree.slots]
    }

    /// Orders two terms by their periods, then by the product of their length scales.
    fn compare(&self, values: &[f64], a: Placed<'_>, b: Placed<'_>) -> Ordering {
        let log_product = |term, role| {
            let kind = |owner: usize| &self.space.table.params()[owner].kind;
            let lengths = self.owners(term).iter().filter(|&&owner| {
                kind(owner).role == role && kind(owner).y_power == 0.0 && kind(owner).x_power != 0.0
            });
            lengths.map(|&owner| values[owner].abs().ln() / kind(owner).x_power).sum::<f64>()
        };
        let by = |role| log_product(a, role).total_cmp(&log_product(b, role));
        by(Role::Period).then(by(Role::Scale))
    }

    /// Whether the terms are the same function of their values, and each may take the other's.
    fn can_swap(&self, a: Placed<'_>, b: Placed<'_>, points: Points<'_>) -> bool {
        let params = self.space.table.params();
        let may_take = |to: usize, from: usize| {
            let (lower, upper) = params[to].bounds().unwrap_or((f64::MIN, f64::MAX));
            let is_movable = self.space.axis_of(to).is_some() && params[to].param.shared.is_none();
            let is_alike =
                params[to].kind == params[from].kind && params[to].prior() == params[from].prior();
            self.values[to] == self.values[from]
                || (is_movable && is_alike && (lower..=upper).contains(&self.values[from]))
        };
        let matrix = |tree: &Tree, values_of: Placed<'_>| {
            let theta: Vec<f64> =
                self.owners(values_of).iter().map(|&owner| self.values[owner]).collect();
            let mut matrix = vec![0.0; points.len().pow(2)];
            Term { tree, theta: &theta }.fill(points, points, &mut matrix);
            matrix
        };
        a.1.slots == b.1.slots
            && self
                .owners(a)
                .iter()
                .zip(self.owners(b))
                .all(|(&a, &b)| may_take(a, b) && may_take(b, a))
            && [a, b].into_iter().all(|values_of| matrix(a.1, values_of) == matrix(b.1, values_of))
    }

    fn swap(&mut self, a: Placed<'_>, b: Placed<'_>) {
        let pairs: Vec<_> =
            self.owners(a).iter().copied().zip(self.owners(b).iter().copied()).collect();
        for (a, b) in pairs {
            self.values.swap(a, b);
            self.swaps.extend(self.space.axis_of(a).zip(self.space.axis_of(b)));
        }
    }
}
