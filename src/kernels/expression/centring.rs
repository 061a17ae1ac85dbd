//! Moves the [frames](Frame) of an expression's kernels to the data.

use super::{BoxedKernel, Node, Tree};
use crate::kernels::leaf::{Frame, MOST_COLUMNS, Placement};
use crate::kernels::{Leaf, MarkovTerm};
use crate::numeric::Points;
use crate::params::{Param, Role};

fn is_constant(tree: &Tree) -> bool {
    match &tree.node {
        Node::Leaf(leaf) => {
            let terms = leaf.markov_terms(&vec![1.0; tree.slots]);
            terms.is_some_and(|terms| terms.iter().all(MarkovTerm::is_constant))
        }
        _ => tree.children().iter().all(is_constant),
    }
}

impl BoxedKernel {
    /// For a model that learns its mean: the same with each origin at the average of the points,
    /// wherever that leaves the functions the same. So it stays in `Linear * Periodic`, where it is
    /// the place at which the waves vanish.
    pub(crate) fn centred_on(&self, x: Points<'_>) -> Option<Self> {
        if x.is_empty() || !self.slots.iter().any(|slot| slot.kind.role == Role::Magnitude) {
            return None;
        }
        let mut origins = Vec::new();
        self.find_origins(&self.tree, 0, x, true, &mut origins);
        let mut kernel = self.clone();
        origins.into_iter().rev().for_each(|(first, origin)| kernel.set_origin(first, origin));
        Some(kernel)
    }

    fn find_origins(
        &self,
        tree: &Tree,
        first: usize,
        x: Points<'_>,
        has_intercept: bool,
        origins: &mut Vec<(usize, Placement)>,
    ) {
        if let Node::Leaf(leaf) = &tree.node {
            let slots = &self.slots[first..][..tree.slots];
            let is_free = slots.iter().all(|slot| slot.kind.role != Role::Origin || slot.is_free());
            let placement = leaf
                .framed()
                .filter(|_| is_free)
                .and_then(|leaf| leaf.placement(slots, x, has_intercept));
            origins.extend(placement.map(|placement| (first, placement)));
            return;
        }
        let constants = tree.children().iter().filter(|child| is_constant(child)).count();
        let has_intercept = match tree.node {
            Node::Sum(_) => has_intercept || constants > 0,
            _ => has_intercept && constants + 1 >= tree.children().len(),
        };
        tree.with_inputs([x], |[x]| {
            for (first, child) in tree.placed_children(first) {
                self.find_origins(child, first, x, has_intercept, origins);
            }
        });
    }

    /// The same with a frame, neutral for now, that reaches to the parameter of this name. So values
    /// can be copied by name from a fitted model to one that is built afresh.
    pub(crate) fn with_frame_for(&self, name: &str) -> Self {
        self.reaching_to(name).unwrap_or_else(|| self.clone())
    }

    fn reaching_to(&self, name: &str) -> Option<Self> {
        let (leaf_name, column) = match name.strip_suffix("offset") {
            Some(leaf_name) => (leaf_name, "0"),
            None => {
                let name = name.strip_suffix(']')?;
                name.rsplit_once("origin[").or(name.rsplit_once("unit["))?
            }
        };
        let column = column.parse::<usize>().ok().filter(|&column| column < MOST_COLUMNS)?;
        let (params, variance) = (self.named_slots(), format!("{leaf_name}variance"));
        if params.iter().any(|param| param.name == name) {
            return None;
        }
        let is_named = |slots: &std::ops::Range<usize>| {
            params[slots.clone()].first().is_some_and(|first| first.name == variance)
        };
        let slots = self.tree.leaf_slots(0).into_iter().find(is_named)?;
        let own = &self.slots[slots.clone()];
        let offset = own.get(1).map_or(Param::new(0.0), |slot| slot.param.clone());
        let mut frame = Frame::among(own);
        let (list, neutral) = match name[leaf_name.len()..].starts_with("unit[") {
            true => (&mut frame.unit, 1.0),
            false => (&mut frame.origin, 0.0),
        };
        list.resize(list.len().max(column + 1), Param::new(neutral));
        let mut kernel = self.clone();
        kernel.set_origin(slots.start, Placement { frame, offset });
        Some(kernel)
    }

    /// Gives an origin to the leaf whose slots start at `first`, if it is one that takes one.
    fn set_origin(&mut self, first: usize, placement: Placement) {
        replace_leaf(&mut self.tree, first, &mut |leaf, count| {
            let (slots, leaf) = leaf.framed()?.placed(placement.clone());
            let mut moved = Self::checked(Node::Leaf(leaf), slots, 1, 1);
            for (new, old) in moved.slots.iter_mut().zip(&self.slots[first..][..count]) {
                if new.kind.role != Role::Origin {
                    new.param.clone_from(&old.param);
                }
            }
            self.slots.splice(first..first + count, moved.slots);
            Some(moved.tree)
        });
    }
}

type Replace<'a> = dyn FnMut(&dyn Leaf, usize) -> Option<Tree> + 'a;

/// Replaces the leaf that holds a `slot` by what `replace` makes of it and its number of slots.
fn replace_leaf(tree: &mut Tree, mut slot: usize, replace: &mut Replace<'_>) {
    let children = match &mut tree.node {
        Node::Leaf(leaf) => {
            return replace(&**leaf, tree.slots).into_iter().for_each(|new| *tree = new);
        }
        Node::Sum(children) | Node::Product(children) => children,
        Node::Columns(_, child) | Node::Sphere(_, child) | Node::Named(_, child) => {
            std::slice::from_mut(&mut **child)
        }
        Node::Refused(_) => return,
    };
    for child in children.iter_mut() {
        if slot < child.slots {
            replace_leaf(child, slot, replace);
            break;
        }
        slot -= child.slots;
    }
    tree.slots = children.iter().map(|child| child.slots).sum();
}
