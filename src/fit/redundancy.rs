//! Finds the variances that a product makes redundant.
//!
//! Multiply each free amplitude by exp(δ). A leaf's logarithm then moves by a linear form in δ, and
//! a product's by the sum of its factors' forms. The kernel is unchanged if the terms of every sum
//! move together and the whole does not move. Each solution of those equations is a redundancy.

use crate::kernels::{Node, Tree};
use crate::params::{NamedParam, Table};
use nalgebra::{DMatrix, DVector};

/// One parameter to hold for each redundancy. `free` lists the parameters that could move. The model
/// has other ways to scale `carried_terms`: none, the whole kernel, or each term of its sum.
pub(super) fn held_amplitudes(
    tree: &Tree,
    table: &Table,
    free: &[usize],
    carried_terms: usize,
) -> Vec<usize> {
    let params = table.params();
    let mut unknowns: Vec<usize> =
        free.iter().copied().filter(|&index| params[index].kind.y_power != 0.0).collect();
    // The last of a dependent set is the one held, so put last those that the user cares least for.
    unknowns.sort_by_key(|&index| (may_hold(&params[index]), !params[index].param.is_written));

    let mut system = Redundancies { table, unknowns: &unknowns, equations: Vec::new() };
    if carried_terms > 1 {
        tree.placed_children(0).for_each(|(first, term)| drop(system.form(term, first)));
    } else {
        let whole = system.form(tree, 0);
        system.equations.extend(Some(whole).filter(|_| carried_terms == 0));
    }
    for slot in tree.slots..table.owners().len() {
        system.equations.push(system.slot_form(slot));
    }
    let equations =
        DMatrix::from_fn(system.equations.len(), unknowns.len(), |i, j| system.equations[i][j]);

    let mut basis: Vec<DVector<f64>> = Vec::new();
    let mut held = Vec::new();
    for (column, &index) in equations.column_iter().zip(&unknowns) {
        let rest =
            basis.iter().fold(column.into_owned(), |rest, unit| &rest - unit * unit.dot(&rest));
        match rest.try_normalize(1e-9) {
            Some(unit) => basis.push(unit),
            None if may_hold(&params[index]) => held.push(index),
            None => {}
        }
    }
    held
}

fn may_hold(named: &NamedParam) -> bool {
    let param = &named.param;
    param.prior.is_none() && param.bounds.is_none() && param.shared.is_none() && param.value != 0.0
}

struct Redundancies<'a> {
    table: &'a Table,
    unknowns: &'a [usize],
    /// Forms that must be zero.
    equations: Vec<DVector<f64>>,
}

impl Redundancies<'_> {
    fn slot_form(&self, slot: usize) -> DVector<f64> {
        let owner = self.table.owners()[slot];
        DVector::from_fn(self.unknowns.len(), |i, _| f64::from(self.unknowns[i] == owner))
    }

    /// How the logarithm of `tree`, whose slots start at `first`, moves with δ.
    fn form(&mut self, tree: &Tree, first: usize) -> DVector<f64> {
        let zero = DVector::zeros(self.unknowns.len());
        let parts: Vec<DVector<f64>> = match tree.node {
            Node::Leaf(_) => {
                let is_amplitude = |&slot: &usize| self.table.in_slot(slot).kind.y_power != 0.0;
                (first..first + tree.slots)
                    .filter(is_amplitude)
                    .map(|slot| self.slot_form(slot))
                    .collect()
            }
            _ => {
                tree.placed_children(first).map(|(first, child)| self.form(child, first)).collect()
            }
        };
        if let Node::Product(_) = tree.node {
            return parts.into_iter().fold(zero, |sum, part| sum + part);
        }
        let differences = parts.windows(2).map(|pair| &pair[0] - &pair[1]);
        self.equations.extend(differences.filter(|difference| *difference != zero));
        parts.into_iter().next().unwrap_or(zero)
    }
}
