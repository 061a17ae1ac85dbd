//! The structure of a kernel expression.

use super::leaf::Leaf;
use crate::params::{NamedParam, UniqueNames};
use crate::{Error, Result};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// An expression without its parameters' values. Those fill its *slots*, leaf after leaf.
#[derive(Clone)]
pub(crate) struct Tree {
    pub node: Node,
    pub slots: usize,
    pub size: usize,
    pub depth: usize,
}

#[derive(Clone)]
pub(crate) enum Node {
    Leaf(Arc<dyn Leaf>),
    Sum(Vec<Tree>),
    Product(Vec<Tree>),
    Columns(Vec<usize>, Box<Tree>),
    Named(String, Box<Tree>),
    /// Stands for an expression that passed a limit, and says which.
    Refused(String),
}

/// Each of `trees` with its first slot, where the first of them starts at `first`.
pub(super) fn placed(trees: &[Tree], first: usize) -> impl Iterator<Item = (usize, &Tree)> {
    trees.iter().scan(first, |next, tree| Some((std::mem::replace(next, *next + tree.slots), tree)))
}

impl Tree {
    pub fn children(&self) -> &[Tree] {
        match &self.node {
            Node::Sum(children) | Node::Product(children) => children,
            Node::Columns(_, child) | Node::Named(_, child) => std::slice::from_ref(child),
            Node::Leaf(_) | Node::Refused(_) => &[],
        }
    }

    /// Each child with its first slot, where this tree's slots start at `first`.
    pub fn placed_children(&self, first: usize) -> impl Iterator<Item = (usize, &Tree)> {
        placed(self.children(), first)
    }

    /// The slots of each leaf, where this tree's start at `first`.
    pub fn leaf_slots(&self, first: usize) -> Vec<Range<usize>> {
        let own = matches!(self.node, Node::Leaf(_)).then_some(first..first + self.slots);
        let below = self.placed_children(first).flat_map(|(first, child)| child.leaf_slots(first));
        own.into_iter().chain(below).collect()
    }

    /// Checks that every term can work on the columns that reach it.
    pub fn validate(&self, mut columns: usize) -> Result<()> {
        let fault = match &self.node {
            Node::Leaf(leaf) => leaf.accepts(columns).err(),
            Node::Refused(reason) => Some(reason.clone()),
            Node::Columns(selected, _) if selected.is_empty() => {
                Some("`on` was given no columns; give at least one".into())
            }
            Node::Columns(selected, _) => {
                let available = std::mem::replace(&mut columns, selected.len());
                selected.iter().find(|&&column| column >= available).map(|column| {
                    format!(
                        "it asks for column {column} of {available} columns, which count from 0"
                    )
                })
            }
            _ => None,
        };
        if let Some(reason) = fault {
            return Err(Error::kernel(&self.to_string(), reason));
        }
        let outcome = self.children().iter().try_for_each(|child| child.validate(columns));
        match (outcome, &self.node) {
            (Err(Error::InvalidKernel { name, reason }), Node::Named(outer, _)) => {
                Err(Error::kernel(&format!("{outer}.{name}"), reason))
            }
            (outcome, _) => outcome,
        }
    }

    /// Gives `params`, as the leaves declared them, their full names and their input columns.
    pub fn qualify(&self, params: &mut [NamedParam]) {
        self.qualify_under("", &mut UniqueNames::default(), false, params);
    }

    /// `is_named` says that the last part of `prefix` names this very term.
    fn qualify_under(
        &self,
        prefix: &str,
        names: &mut UniqueNames,
        is_named: bool,
        params: &mut [NamedParam],
    ) {
        let mut extended = |part: &str| format!("{}.", names.claim(&format!("{prefix}{part}")));
        match &self.node {
            Node::Leaf(leaf) => {
                let prefix = if is_named { prefix.to_owned() } else { extended(&leaf.label()) };
                params.iter_mut().for_each(|param| param.name.insert_str(0, &prefix));
            }
            Node::Named(name, child) => child.qualify_under(&extended(name), names, true, params),
            Node::Columns(selected, child) => {
                child.qualify_under(prefix, names, is_named, params);
                params.iter_mut().for_each(|param| param.kind.seen_through(selected));
            }
            _ => {
                for (first, child) in self.placed_children(0) {
                    child.qualify_under(prefix, names, false, &mut params[first..][..child.slots]);
                }
            }
        }
    }
}

/// The expression as a formula, such as `trend: rbf + season: (periodic * rbf)`.
impl fmt::Display for Tree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let operand = |f: &mut fmt::Formatter<'_>, child: &Tree| match (&self.node, &child.node) {
            (Node::Sum(_), _) => write!(f, "{child}"),
            (_, Node::Sum(_) | Node::Product(_) | Node::Named(..)) => write!(f, "({child})"),
            _ => write!(f, "{child}"),
        };
        let mut join = |operator: &str, identity: &str| {
            let Some((first, rest)) = self.children().split_first() else {
                return f.write_str(identity);
            };
            operand(f, first)?;
            rest.iter().try_for_each(|child| f.write_str(operator).and_then(|()| operand(f, child)))
        };
        match &self.node {
            Node::Sum(_) => join(" + ", "0"),
            Node::Product(_) => join(" * ", "1"),
            Node::Leaf(leaf) => write!(f, "{}", leaf.label().escape_debug()),
            Node::Columns(selected, child) => {
                operand(f, child).and_then(|()| write!(f, " on {selected:?}"))
            }
            Node::Named(name, child) => {
                write!(f, "{}: ", name.escape_debug()).and_then(|()| operand(f, child))
            }
            Node::Refused(_) => f.write_str("too large"),
        }
    }
}
