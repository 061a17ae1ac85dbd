//! Sets a kernel's amplitudes so that it has a given variance.
//!
//! Units alone do not give a product's or a polynomial's variance, so it is measured.

use crate::kernels::{Node, Term, Tree};
use crate::numeric::Points;

pub(super) struct Balance<'a> {
    /// The value in each slot.
    pub slots: &'a mut [f64],
    /// The power of y in each slot that may be changed, and 0 in the others.
    pub powers: &'a [f64],
    /// Draws the part of a sum's variance that one of this many terms gets.
    pub share: &'a mut dyn FnMut(usize) -> f64,
}

impl Balance<'_> {
    /// Like [`set`](Self::set), but brings near `target` only the variance of each term about its
    /// own average. Far from the origin, that is a sliver of a linear kernel's variance. A term that
    /// does not vary gets its share of `offset`.
    pub fn set_variation(
        &mut self,
        tree: &Tree,
        first: usize,
        points: Points<'_>,
        target: f64,
        offset: f64,
    ) {
        if !matches!(tree.node, Node::Leaf(_) | Node::Product(_)) {
            return tree.with_inputs([points], |[points]| {
                for (first, child) in tree.placed_children(first) {
                    let share = (self.share)(tree.children().len());
                    self.set_variation(child, first, points, share * target, share * offset);
                }
            });
        }
        self.set(tree, first, points, target);
        let mut matrix = vec![0.0; points.len().pow(2)];
        Term { tree, theta: &self.slots[first..][..tree.slots] }.fill(points, points, &mut matrix);
        let common = matrix.iter().sum::<f64>() / matrix.len() as f64;
        let varying = 1.0 - common / level(tree, &self.slots[first..], points);
        self.set(tree, first, points, if varying > 1e-13 { target / varying } else { offset });
    }

    /// Brings the mean variance of `tree`, whose slots start at `first`, near `target`.
    pub fn set(&mut self, tree: &Tree, first: usize, points: Points<'_>, target: f64) {
        match tree.node {
            _ if !self.is_adjustable(tree, first) => {}
            Node::Leaf(_) => {
                let ratio = target / level(tree, &self.slots[first..], points);
                if ratio.is_normal() && ratio > 0.0 {
                    (first..first + tree.slots)
                        .for_each(|slot| self.slots[slot] *= ratio.powf(self.powers[slot] / 2.0));
                }
            }
            Node::Product(_) => self.set_product(tree, first, points, target),
            _ => tree.with_inputs([points], |[points]| {
                for (first, child) in tree.placed_children(first) {
                    let share = (self.share)(tree.children().len());
                    self.set(child, first, points, share * target);
                }
            }),
        }
    }

    /// One factor carries the product's scale. The others match whatever is pinned in them, or 1.
    fn set_product(&mut self, tree: &Tree, first: usize, points: Points<'_>, mut target: f64) {
        let factors = tree.placed_children(first);
        let mut factors: Vec<_> = factors
            .map(|(first, factor)| (first, factor, self.pinned_level(factor, first, points)))
            .collect();
        factors.sort_by_key(|&(first, factor, pinned)| {
            (self.is_adjustable(factor, first), pinned.is_none())
        });
        let Some((carrier_first, carrier, _)) = factors.pop() else { return };
        for (first, factor, pinned) in factors {
            self.set(factor, first, points, pinned.unwrap_or(1.0));
            target /= level(factor, &self.slots[first..], points);
        }
        self.set(carrier, carrier_first, points, target);
    }

    fn is_adjustable(&self, tree: &Tree, first: usize) -> bool {
        self.powers[first..][..tree.slots].iter().any(|&power| power != 0.0)
    }

    /// The variance that is left with the adjustable amplitudes at zero, if any is.
    pub fn pinned_level(&self, tree: &Tree, first: usize, points: Points<'_>) -> Option<f64> {
        let pinned = |slot: usize| if self.powers[slot] == 0.0 { self.slots[slot] } else { 0.0 };
        let slots: Vec<f64> = (first..first + tree.slots).map(pinned).collect();
        Some(level(tree, &slots, points)).filter(|level| level.is_normal())
    }
}

fn level(tree: &Tree, slots: &[f64], points: Points<'_>) -> f64 {
    let mut variances = vec![0.0; points.len()];
    Term { tree, theta: &slots[..tree.slots] }.diagonal(points, &mut variances);
    variances.iter().sum::<f64>() / points.len() as f64
}
