//! Kernels on a line that are the covariance of a Markov process with a few states.

use super::{Node, Tree};

/// The most states of a kernel that is taken this way. A step costs about their square.
pub(crate) const MOST_STATES: usize = 24;

/// A Matérn kernel with ν = `order` − ½, times a cosine, times some variances. All are slots.
#[derive(Clone, Debug)]
pub(crate) struct Mode {
    pub order: usize,
    pub variances: Vec<usize>,
    /// Without one the mode never decays, and its order is 1.
    pub length: Option<usize>,
    pub period: Option<usize>,
}

impl Mode {
    /// A leaf whose first slot is its variance, and that has no other.
    pub(super) fn constant() -> Self {
        Self { order: 1, variances: vec![0], length: None, period: None }
    }

    pub fn states(&self) -> usize {
        self.order * if self.period.is_some() { 2 } else { 1 }
    }

    fn times(&self, other: &Self) -> Option<Self> {
        let clash = self.length.and(other.length).or(self.period.and(other.period));
        clash.is_none().then(|| Self {
            order: self.order.max(other.order),
            variances: [&self.variances[..], &other.variances].concat(),
            length: self.length.or(other.length),
            period: self.period.or(other.period),
        })
    }
}

impl Tree {
    /// The modes whose sum is this kernel on one column, where its slots start at `first`.
    pub(crate) fn modes(&self, first: usize) -> Option<Vec<Mode>> {
        let within_limit = |modes: Vec<Mode>| {
            (modes.iter().map(Mode::states).sum::<usize>() <= MOST_STATES).then_some(modes)
        };
        let mut children = self.placed_children(first).map(|(first, child)| child.modes(first));
        match &self.node {
            Node::Leaf(leaf) => leaf.mode().map(|mut mode| {
                let slots =
                    mode.variances.iter_mut().chain(&mut mode.length).chain(&mut mode.period);
                slots.for_each(|slot| *slot += first);
                vec![mode]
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
