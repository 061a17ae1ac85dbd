//! The matrices of several small sets of points at once, in the [lanes](crate::numeric::lanes) of a vector.

use super::{Node, Term};
use crate::kernels::{Contraction, Leaf};
use crate::numeric::lanes::{self, LANES, triangle};
use crate::numeric::{Points, Scratch, vector};

/// The pairs of lanes that a kernel is given at once, so that its buffers stay in the first-level cache.
const RUN: usize = 64;

impl Term<'_> {
    /// Sets `values` to the lower triangles, where point j of set l is row j·`LANES` + l of the `sets`. Unless `derivatives` is
    /// empty, it gets as many numbers again for each slot.
    pub fn fill_sets(self, sets: Points<'_>, values: &mut [f64], derivatives: &mut [f64]) {
        let is_product = match &self.tree.node {
            Node::Leaf(leaf) if leaf.is_stationary() => {
                return self.fill_by_differences(&**leaf, sets, values, derivatives);
            }
            Node::Leaf(_) => return self.fill_each_set(sets, values, derivatives),
            node => matches!(node, Node::Product(_)),
        };
        if self.tree.children().is_empty() {
            values.fill(f64::from(is_product));
        }
        let (len, stride) = (values.len(), if derivatives.is_empty() { 0 } else { values.len() });
        self.tree.with_inputs([sets], |[sets]| {
            for (index, (first, child)) in self.children().enumerate() {
                let (earlier, own) = derivatives[..(first + child.theta.len()) * stride]
                    .split_at_mut(first * stride);
                if index == 0 {
                    child.fill_sets(sets, values, own);
                    continue;
                }
                let mut next = Scratch::new(len);
                child.fill_sets(sets, &mut next, own);
                if is_product {
                    earlier.chunks_mut(len).for_each(|slope| vector::multiply(slope, &next));
                    own.chunks_mut(len).for_each(|slope| vector::multiply(slope, values));
                    vector::multiply(values, &next);
                } else {
                    vector::add_scaled(values, 1.0, &next);
                }
            }
        });
    }

    /// k(a, b) = k(a − b, 0), so all the pairs are one column of a block.
    fn fill_by_differences(
        self,
        leaf: &dyn Leaf,
        sets: Points<'_>,
        values: &mut [f64],
        derivatives: &mut [f64],
    ) {
        let (order, stride, mut first) = (sets.len() / LANES, values.len(), 0);
        let origin = Scratch::filled(sets.columns(), 0.0);
        while first < order {
            let end = (first + 1..order)
                .find(|&end| triangle(end) >= triangle(first) + RUN)
                .unwrap_or(order);
            let entries = triangle(first) * LANES..triangle(end) * LANES;
            let mut gaps = Scratch::new(entries.len() * sets.columns());
            for (column, gaps) in gaps.chunks_exact_mut(entries.len()).enumerate() {
                lanes::differences(
                    &sets.column(column).as_chunks().0[..end],
                    first,
                    gaps.as_chunks_mut().0,
                );
            }
            let (gaps, values) =
                (Points::from_columns(&gaps, entries.len()), &mut values[entries.clone()]);
            if derivatives.is_empty() {
                leaf.fill(self.theta, gaps, Points::one(&origin), values);
            } else {
                let own = &mut derivatives[entries.start..];
                leaf.differentiate(
                    self.theta,
                    gaps,
                    Points::one(&origin),
                    &mut Contraction::storing(values.len(), own, stride),
                );
                vector::zip_map(values, &own[..entries.len()], |_, shape| self.theta[0] * shape);
            }
            first = end;
        }
    }

    fn fill_each_set(self, sets: Points<'_>, values: &mut [f64], derivatives: &mut [f64]) {
        let (order, slots) = (sets.len() / LANES, derivatives.len() / values.len());
        let (mut set, mut blocks) =
            (Scratch::new(order * sets.columns()), Scratch::new((1 + slots) * order * order));
        for lane in 0..LANES {
            for (column, own) in set.chunks_exact_mut(order).enumerate() {
                own.iter_mut()
                    .zip(sets.column(column)[lane..].iter().step_by(LANES))
                    .for_each(|(own, x)| *own = *x);
            }
            let (set, (block, slopes)) =
                (Points::from_columns(&set, order), blocks.split_at_mut(order * order));
            self.fill(set, set, block);
            if slots > 0 {
                self.differentiate(
                    set,
                    set,
                    &mut Contraction::storing(block.len(), slopes, block.len()),
                );
            }
            let triangles = derivatives.chunks_exact_mut(values.len());
            for (lower, block) in
                [&mut *values].into_iter().chain(triangles).zip(blocks.chunks_exact(order * order))
            {
                let entries = block.chunks_exact(order).enumerate().flat_map(|(i, row)| &row[..=i]);
                entries.enumerate().for_each(|(place, entry)| lower[place * LANES + lane] = *entry);
            }
        }
    }
}
