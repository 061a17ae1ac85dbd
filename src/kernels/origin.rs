//! The origin of the kernels of dot products, which `fit` moves to the middle of the data.
//!
//! Beside a learned intercept, the origin does not change which functions they can be. But a fitted
//! intercept is then taken as known, and far from the data that would fix the slope as well. Far
//! from the origin, too, rounding takes the differences between the dot products.

use super::leaf::Leaf;
use super::{BoxedKernel, Constant, Contraction, Kernel, Linear, Node, Polynomial, Tree};
use crate::data::Points;
use crate::linalg::{Scratch, vector};
use crate::params::{Kind, NamedParam, Param, Role};
use std::any::Any;

/// A parameter for each of the first columns, in the slots after a kernel's own. The rest are 0.
#[derive(Clone, Debug, Default)]
pub(super) struct Origin(pub Vec<Param>);

impl Origin {
    /// The kernel's `own` parameters, and then these.
    pub fn declare(&self, mut own: Vec<NamedParam>) -> Vec<NamedParam> {
        own.iter_mut().for_each(|named| named.kind.is_centred = !self.0.is_empty());
        let kind = Kind::location().with_role(Role::Origin);
        let named =
            |(column, param)| NamedParam::new(format!("origin[{column}]"), param, kind.clone());
        own.extend(self.0.iter().enumerate().map(named));
        own
    }

    /// Its values, in a `theta` that goes on from the kernel's own.
    pub fn values<'a>(&self, theta: &'a [f64]) -> &'a [f64] {
        &theta[..self.0.len()]
    }

    /// Runs `work` on the points less the origin.
    pub fn around<const N: usize>(
        &self,
        theta: &[f64],
        points: [Points<'_>; N],
        work: impl FnOnce([Points<'_>; N]),
    ) {
        if self.0.is_empty() {
            return work(points);
        }
        let copies = points.map(|x| {
            let mut copy = super::evaluate::select(x, 0..x.columns());
            for (column, &origin) in copy.chunks_exact_mut(x.len()).zip(self.values(theta)) {
                vector::map(column, move |x| x - origin);
            }
            copy
        });
        work(std::array::from_fn(|i| Points::from_columns(&copies[i], points[i].len())));
    }

    /// Passes on the derivatives by the origin, given that `by_dot` and the points less the origin.
    pub fn differentiate(
        &self,
        by_dot: &[f64],
        [a, b]: [Points<'_>; 2],
        sink: &mut Contraction<'_>,
    ) {
        for column in 0..self.0.len().min(a.columns()) {
            let mut block = Scratch::copy_of(by_dot);
            vector::outer_map(&mut block, a.column(column), b.column(column), |by_dot, a, b| {
                -by_dot * (a + b)
            });
            sink.add(column, &mut block);
        }
    }
}

/// Where a leaf's origin is to be, and the offset that goes with it if the leaf is `Linear`.
#[derive(Clone)]
struct Placement {
    origin: Vec<Param>,
    offset: Param,
}

/// A kernel of dot products about another origin, with the values that it was built with.
fn about(leaf: &dyn Any, Placement { origin, offset }: Placement) -> Option<BoxedKernel> {
    let origin = Origin(origin);
    match (leaf.downcast_ref::<Linear>(), leaf.downcast_ref::<Polynomial>()) {
        (Some(linear), _) => Some(Linear { origin, offset, ..linear.clone() }.boxed()),
        (_, polynomial) => Some(Polynomial { origin, ..polynomial?.clone() }.boxed()),
    }
}

/// Those of a leaf's `slots` that are its origin.
pub(super) fn origin_among(slots: &[NamedParam]) -> impl Iterator<Item = Param> {
    let own = slots
        .iter()
        .filter(|slot| slot.kind.role == Role::Origin && slot.name.starts_with("origin["));
    own.map(|slot| slot.param.clone())
}

fn is_constant(tree: &Tree) -> bool {
    match &tree.node {
        Node::Leaf(leaf) => (&**leaf as &dyn Any).is::<Constant>(),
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
            let (leaf, slots): (&dyn Any, _) = (&**leaf, &self.slots[first..][..tree.slots]);
            // A polynomial's lower terms come from its offset.
            let may_move = (leaf.is::<Linear>() && has_intercept)
                || (leaf.is::<Polynomial>() && (slots[1].is_free() || slots[1].value() > 0.0));
            if may_move && slots.iter().all(|slot| slot.kind.role != Role::Origin || slot.is_free())
            {
                let centre = Vec::from_iter(
                    (0..x.columns()).map(|column| vector::average(x.column(column))),
                );
                let squares = centre.iter().enumerate().flat_map(|(column, centre)| {
                    x.column(column).iter().map(move |x| (x - centre).powi(2))
                });
                let offset = Param::new((squares.sum::<f64>() / x.len() as f64).min(f64::MAX));
                origins.push((
                    first,
                    Placement { origin: centre.into_iter().map(Param::new).collect(), offset },
                ));
            }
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

    /// The same with an origin, at 0 for now, that reaches to the parameter of this name. So values
    /// can be copied by name from a fitted model to one that is built afresh.
    pub(crate) fn with_origin_named(&self, name: &str) -> Option<Self> {
        let (leaf_name, column) = match name.strip_suffix("offset") {
            Some(leaf_name) => (leaf_name, "0"),
            None => name.strip_suffix(']')?.rsplit_once("origin[")?,
        };
        let column =
            column.parse::<usize>().ok().filter(|&column| column < super::radial::MOST_COLUMNS)?;
        let (params, variance) = (self.params(), format!("{leaf_name}variance"));
        if params.iter().any(|param| param.name == name) {
            return None;
        }
        let is_named = |slots: &std::ops::Range<usize>| {
            params[slots.clone()].first().is_some_and(|first| first.name == variance)
        };
        let slots = self.tree.leaf_slots(0).into_iter().find(is_named)?;
        let own = &self.slots[slots.clone()];
        let offset = own.get(1).map_or(Param::new(0.0), |slot| slot.param.clone());
        let mut origin = Vec::from_iter(origin_among(own));
        origin.resize(origin.len().max(column + 1), Param::new(0.0));
        let mut kernel = self.clone();
        kernel.set_origin(slots.start, Placement { origin, offset });
        Some(kernel)
    }

    /// Gives an origin to the leaf whose slots start at `first`, if it is one that takes one.
    fn set_origin(&mut self, first: usize, placement: Placement) {
        replace_leaf(&mut self.tree, first, &mut |leaf, count| {
            let mut moved = about(leaf, placement.clone())?;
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
