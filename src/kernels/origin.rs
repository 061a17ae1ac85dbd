//! The axes of the kernels of dot products, which `fit` moves to the middle of the data.
//!
//! Beside a learned intercept, the origin does not change which functions they can be. But a fitted
//! intercept is then taken as known, and far from the data that would fix the slope as well. Far
//! from the origin, too, rounding takes the differences between the dot products. Likewise a column
//! that is tiny beside another would be lost, so it gets a unit of its own.

use super::jet::Moving;
use super::leaf::Leaf;
use super::{BoxedKernel, Constant, Contraction, Kernel, Linear, Node, Polynomial, Tree};
use crate::data::Points;
use crate::linalg::{Scratch, vector};
use crate::params::{Kind, NamedParam, Param, Role};
use std::any::Any;

/// A column that reaches less than this share as far as the widest gets a unit.
const TINY: f64 = 1.0 / 30.0;
/// Unless fewer rows than this rise above its least value, as at the edge of an image.
const LEAST_ROWS: usize = 4;

/// Parameters for the first columns, in the slots after a kernel's own. For the rest the origin is 0
/// and the unit 1.
#[derive(Clone, Debug, Default)]
pub(super) struct Frame {
    pub origin: Vec<Param>,
    pub unit: Vec<Param>,
}

impl Frame {
    /// The one that a leaf's `slots` hold.
    pub fn among(slots: &[NamedParam]) -> Self {
        let list = |prefix| {
            let own = slots.iter().filter(|slot| slot.kind.role == Role::Origin);
            own.filter(|slot| slot.name.starts_with(prefix))
                .map(|slot| slot.param.clone())
                .collect()
        };
        Self { origin: list("origin["), unit: list("unit[") }
    }

    /// The one that suits these points, and their mean square distance from its origin.
    fn of_points(x: Points<'_>, may_rescale: bool) -> (Self, f64) {
        let columns = || (0..x.columns()).map(|column| x.column(column));
        let origin = Vec::from_iter(columns().map(vector::average));
        let reaches = Vec::from_iter(
            columns()
                .zip(&origin)
                .map(|(x, origin)| x.iter().fold(0.0, |reach, x| (x - origin).abs().max(reach))),
        );
        let widest = reaches.iter().copied().fold(0.0, f64::max);
        let mut unit = Vec::from_iter(columns().zip(&reaches).map(|(x, reach)| {
            let (share, least) = (reach / widest, x.iter().copied().fold(f64::INFINITY, f64::min));
            let is_tiny = share < TINY && x.iter().filter(|&&x| x > least).count() >= LEAST_ROWS;
            if may_rescale && is_tiny && share.is_normal() { share } else { 1.0 }
        }));
        let squares = columns()
            .zip(origin.iter().zip(&unit))
            .flat_map(|(x, (origin, unit))| x.iter().map(move |x| ((x - origin) / unit).powi(2)));
        let mean_square = (squares.sum::<f64>() / x.len() as f64).min(f64::MAX);
        unit.truncate(unit.iter().rposition(|&unit| unit != 1.0).map_or(0, |last| last + 1));
        let [origin, unit] = [origin, unit].map(|list| list.into_iter().map(Param::new).collect());
        (Self { origin, unit }, mean_square)
    }

    pub fn is_empty(&self) -> bool {
        self.origin.is_empty() && self.unit.is_empty()
    }

    /// The kernel's `own` parameters, and then these.
    pub fn declare(&self, mut own: Vec<NamedParam>) -> Vec<NamedParam> {
        own.iter_mut().for_each(|named| named.kind.is_centred = !self.origin.is_empty());
        let lists =
            [("origin", &self.origin, Kind::location()), ("unit", &self.unit, Kind::number())];
        for (name, list, kind) in lists {
            own.extend(list.iter().enumerate().map(|(column, param)| {
                NamedParam::new(
                    format!("{name}[{column}]"),
                    param,
                    kind.clone().with_role(Role::Origin),
                )
            }));
        }
        own
    }

    /// The origin and the units, in a `theta` that goes on from the kernel's own.
    pub fn values<'a>(&self, theta: &'a [f64]) -> [&'a [f64]; 2] {
        theta[..self.origin.len() + self.unit.len()].split_at(self.origin.len()).into()
    }

    /// Runs `work` on the points in this frame.
    pub fn around<const N: usize>(
        &self,
        theta: &[f64],
        points: [Points<'_>; N],
        work: impl FnOnce([Points<'_>; N]),
    ) {
        if self.is_empty() {
            return work(points);
        }
        let copies = points.map(|x| transformed(x, self.values(theta)));
        work(std::array::from_fn(|i| Points::from_columns(&copies[i], points[i].len())));
    }

    /// The same for points that move.
    pub fn around_moving(
        &self,
        theta: &[f64],
        points: [Moving<'_>; 2],
        work: impl FnOnce([Moving<'_>; 2]),
    ) {
        let along = points.map(|x| transformed(x.along, [&[], self.values(theta)[1]]));
        self.around(theta, points.map(|x| x.at), |at| {
            work([0, 1].map(|i| Moving::new(at[i], &along[i])))
        });
    }

    /// Passes on the derivatives by its parameters, given that `by_dot` and the points in this frame.
    pub fn differentiate(
        &self,
        theta: &[f64],
        by_dot: &[f64],
        [a, b]: [Points<'_>; 2],
        sink: &mut Contraction<'_>,
    ) {
        let [origin, unit] = self.values(theta);
        for j in 0..a.columns() {
            let rate = -unit.get(j).map_or(1.0, |unit| unit.recip());
            if j < origin.len() {
                let mut block = Scratch::copy_of(by_dot);
                vector::outer_map(&mut block, a.column(j), b.column(j), move |by_dot, a, b| {
                    rate * by_dot * (a + b)
                });
                sink.add(j, &mut block);
            }
            if j < unit.len() {
                let mut block = Scratch::copy_of(by_dot);
                vector::outer_map(&mut block, a.column(j), b.column(j), move |by_dot, a, b| {
                    2.0 * rate * by_dot * a * b
                });
                sink.add(origin.len() + j, &mut block);
            }
        }
    }
}

/// (x − origin)/unit.
fn transformed(x: Points<'_>, [origin, unit]: [&[f64]; 2]) -> Scratch {
    let mut copy = super::evaluate::select(x, 0..x.columns());
    for (j, column) in copy.chunks_exact_mut(x.len()).enumerate() {
        let (origin, rate) =
            (*origin.get(j).unwrap_or(&0.0), unit.get(j).map_or(1.0, |unit| unit.recip()));
        vector::map(column, move |x| (x - origin) * rate);
    }
    copy
}

/// A leaf's new frame, and the offset that goes with it if the leaf is `Linear`.
#[derive(Clone)]
struct Placement {
    frame: Frame,
    offset: Param,
}

/// A kernel of dot products in another frame, with the values that it was built with.
fn about(leaf: &dyn Any, Placement { frame, offset }: Placement) -> Option<BoxedKernel> {
    match (leaf.downcast_ref::<Linear>(), leaf.downcast_ref::<Polynomial>()) {
        (Some(linear), _) => Some(Linear { frame, offset, ..linear.clone() }.boxed()),
        (_, polynomial) => Some(Polynomial { frame, ..polynomial?.clone() }.boxed()),
    }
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
                // A variance that the user has tied down is in the columns' own units.
                let (frame, offset) = Frame::of_points(x, slots[0].param.is_plain());
                origins.push((first, Placement { frame, offset: Param::new(offset) }));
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

    /// The same with a frame, neutral for now, that reaches to the parameter of this name. So values
    /// can be copied by name from a fitted model to one that is built afresh.
    pub(crate) fn with_origin_named(&self, name: &str) -> Option<Self> {
        let (leaf_name, column) = match name.strip_suffix("offset") {
            Some(leaf_name) => (leaf_name, "0"),
            None => {
                let name = name.strip_suffix(']')?;
                name.rsplit_once("origin[").or(name.rsplit_once("unit["))?
            }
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
