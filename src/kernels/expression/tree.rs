//! The structure of a kernel expression.

use crate::error::counted;
use crate::kernels::Leaf;
use crate::params::{NamedParam, Sphere};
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
    /// Latitude and longitude become a place on a sphere of this radius.
    Sphere(f64, Box<Tree>),
    Named(String, Box<Tree>),
    /// Stands for an expression that passed a limit, and says which.
    Refused(String),
}

/// Each of `trees` with its first slot, where the first of them starts at `first`.
pub(crate) fn placed(trees: &[Tree], first: usize) -> impl Iterator<Item = (usize, &Tree)> {
    trees.iter().scan(first, |next, tree| Some((std::mem::replace(next, *next + tree.slots), tree)))
}

impl Tree {
    pub fn children(&self) -> &[Tree] {
        match &self.node {
            Node::Sum(children) | Node::Product(children) => children,
            Node::Columns(_, child) | Node::Sphere(_, child) | Node::Named(_, child) => {
                std::slice::from_ref(child)
            }
            Node::Leaf(_) | Node::Refused(_) => &[],
        }
    }

    /// Each child with its first slot, where this tree's slots start at `first`.
    pub fn placed_children(&self, first: usize) -> impl Iterator<Item = (usize, &Tree)> {
        placed(self.children(), first)
    }

    /// An `inner` tree with this node's columns, sphere or name, if it is such a node.
    pub fn around(&self, inner: Self) -> Self {
        let (slots, size, depth) = (inner.slots, inner.size, inner.depth + 1);
        let node = match &self.node {
            Node::Columns(selected, _) => Node::Columns(selected.clone(), inner.into()),
            Node::Sphere(radius, _) => Node::Sphere(*radius, inner.into()),
            Node::Named(name, _) => Node::Named(name.clone(), inner.into()),
            _ => return inner,
        };
        Self { node, slots, size, depth }
    }

    /// The slots of each leaf, where this tree's start at `first`.
    pub fn leaf_slots(&self, first: usize) -> Vec<Range<usize>> {
        let own = matches!(self.node, Node::Leaf(_)).then_some(first..first + self.slots);
        let below = self.placed_children(first).flat_map(|(first, child)| child.leaf_slots(first));
        own.into_iter().chain(below).collect()
    }

    /// Checks that every term can work on the columns that reach it. With 0 for a number not yet
    /// known, it checks the rest.
    pub fn validate(&self, mut columns: usize) -> Result<()> {
        let fault = match &self.node {
            Node::Leaf(leaf) => leaf.accepts(columns).err(),
            Node::Refused(reason) => Some(reason.clone()),
            Node::Columns(selected, _) if selected.is_empty() => {
                Some("`on` was given no columns; give at least one".into())
            }
            Node::Columns(selected, _) => {
                let available = std::mem::replace(&mut columns, selected.len());
                selected.iter().find(|&&column| available > 0 && column >= available).map(
                    |column| {
                        format!(
                            "it asks for column {column} of {}, and they count from 0",
                            counted(available, "column")
                        )
                    },
                )
            }
            Node::Sphere(radius, _) if !(radius.is_normal() && *radius > 0.0) => {
                Some(format!("its radius is {radius:?}, but must be positive and finite"))
            }
            Node::Sphere(..) => match std::mem::replace(&mut columns, 3) {
                0 | 2 => None,
                found => Some(format!(
                    "it takes latitude and longitude but sees {}; choose two with `on`, after `on_sphere`",
                    counted(found, "column")
                )),
            },
            _ => None,
        };
        if let Some(reason) = fault {
            return Err(Error::kernel(&self.to_string(), reason));
        }
        self.blame(self.children().iter().try_for_each(|child| child.validate(columns)))
    }

    /// Puts this node's name, if it has one, in front of that of a term at fault within it.
    pub fn blame<T>(&self, outcome: Result<T>) -> Result<T> {
        match (outcome, &self.node) {
            (Err(Error::InvalidKernel { name, reason }), Node::Named(outer, _)) => {
                Err(Error::kernel(&format!("{outer}.{name}"), reason))
            }
            (outcome, _) => outcome,
        }
    }

    /// Gives `params`, as the leaves declared them, their full names and their input columns.
    pub fn qualify(&self, params: &mut [NamedParam]) {
        let mut prefixes = vec![String::new(); params.len()];
        self.visit_names(&mut |name, _, slots, _| prefixes[slots].fill(format!("{name}.")));
        params
            .iter_mut()
            .zip(prefixes)
            .for_each(|(param, prefix)| param.name.insert_str(0, &prefix));
        self.locate(params);
    }

    fn locate(&self, params: &mut [NamedParam]) {
        for (first, child) in self.placed_children(0) {
            child.locate(&mut params[first..][..child.slots]);
        }
        for NamedParam { kind, .. } in params {
            match self.node {
                Node::Columns(ref selected, _) => kind.seen_through(selected),
                Node::Sphere(radius, _) => {
                    (kind.columns, kind.sphere) = (None, Some(Sphere { columns: [0, 1], radius }));
                }
                _ => {}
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
            Node::Sphere(radius, child) => {
                operand(f, child).and_then(|()| write!(f, " on sphere({radius:?})"))
            }
            Node::Named(name, child) => {
                write!(f, "{}: ", name.escape_debug()).and_then(|()| operand(f, child))
            }
            Node::Refused(_) => f.write_str("refused"),
        }
    }
}
