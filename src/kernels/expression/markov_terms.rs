//! An expression on a line as a sum of Markov terms.

use super::{Node, Term};
use crate::kernels::MarkovTerm;

/// The most states of a kernel that is taken this way. A step costs about their square.
pub(crate) const MOST_STATES: usize = 48;

impl Term<'_> {
    /// The terms whose sum is this kernel, where its slots start at `first`. It sees one `column`, or else several.
    pub(crate) fn markov_terms(
        self,
        first: usize,
        column: Option<usize>,
    ) -> Option<Vec<MarkovTerm>> {
        let within_limit = |terms: Vec<MarkovTerm>| {
            (terms.iter().map(MarkovTerm::states).sum::<usize>() <= MOST_STATES).then_some(terms)
        };
        let column = match &self.tree.node {
            Node::Columns(selected, _) if selected.len() > 1 => return None,
            Node::Columns(selected, _) => column.or(selected.first().copied()),
            _ => column,
        };
        let mut children =
            self.children().map(|(own, child)| child.markov_terms(first + own, column));
        match &self.tree.node {
            Node::Leaf(leaf) => {
                let terms = within_limit(leaf.markov_terms(self.theta)?)?;
                terms.into_iter().map(|term| term.placed(first, column)).collect()
            }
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
            Node::Columns(..) | Node::Named(..) => children.next()?,
            _ => None,
        }
    }
}
