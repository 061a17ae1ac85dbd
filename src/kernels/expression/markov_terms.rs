//! An expression on a line as a sum of Markov terms.

use super::{Node, Tree};
use crate::kernels::MarkovTerm;

/// The most states of a kernel that is taken this way. A step costs about their square.
pub(crate) const MOST_STATES: usize = 24;

impl Tree {
    /// The terms whose sum is this kernel on one column, where its slots start at `first`.
    pub(crate) fn markov_terms(&self, first: usize) -> Option<Vec<MarkovTerm>> {
        let within_limit = |terms: Vec<MarkovTerm>| {
            (terms.iter().map(MarkovTerm::states).sum::<usize>() <= MOST_STATES).then_some(terms)
        };
        let mut children =
            self.placed_children(first).map(|(first, child)| child.markov_terms(first));
        match &self.node {
            Node::Leaf(leaf) => leaf.markov_term().map(|mut term| {
                let slots =
                    term.variances.iter_mut().chain(&mut term.length).chain(&mut term.period);
                slots.for_each(|slot| *slot += first);
                vec![term]
            }),
            Node::Sum(_) => {
                let first = children.next()??;
                children.try_fold(first, |sum, term| within_limit([sum, term?].concat()))
            }
            Node::Product(_) => {
                let first = children.next()??;
                children.try_fold(first, |product, factor| {
                    let factor = factor?;
                    let pairs = product.iter().flat_map(|a| factor.iter().map(|b| a.times(b)));
                    within_limit(pairs.collect::<Option<_>>()?)
                })
            }
            Node::Columns(selected, _) if selected.len() == 1 => children.next()?,
            Node::Named(..) => children.next()?,
            _ => None,
        }
    }
}
