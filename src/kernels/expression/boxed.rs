//! The one type that holds any kernel.

use super::{Node, Term, Tree};
use crate::kernels::Leaf;
use crate::kernels::leaf::MOST_COLUMNS;
use crate::numeric::Points;
use crate::params::{NamedParam, Param};
use std::sync::Arc;
use std::{fmt, mem};

const MOST_LEVELS: usize = 128;
pub(crate) const MOST_TERMS: usize = 1 << 14;

/// Any kernel expression, as one type.
///
/// It is what `+`, `*`, [`on`](crate::Kernel::on), [`named`](crate::Kernel::named) and
/// [`boxed`](crate::Kernel::boxed) give, as do `sum` and `product` of an iterator of kernels.
///
/// An expression may hold 16,384 kernels, nested 128 levels deep; a chain such as `a + b + c` is
/// one level. One that passes either limit is an error wherever it is used.
///
/// ```
/// use covary::prelude::*;
///
/// let additive: BoxedKernel = (0..3).map(|column| Matern::new(1.0).on([column])).sum();
/// assert_eq!(additive.to_string(), "matern on [0] + matern on [1] + matern on [2]");
/// assert_eq!(Gp::new(additive).param("matern_3.length_scale")?, 1.0);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone)]
pub struct BoxedKernel {
    pub(crate) tree: Tree,
    /// What fills each slot, under the name that its leaf gave it.
    pub(crate) slots: Vec<NamedParam>,
    /// The input columns that cannot hold every number.
    restricted: Vec<(usize, Restriction)>,
}

#[derive(Clone, Copy)]
enum Restriction {
    Latitude,
    Categories(usize),
}

impl Restriction {
    fn fault(self, value: f64) -> Option<String> {
        match self {
            Self::Latitude => (value.abs() > 90.0).then(|| format!(
                "the latitude {value:?}, beyond ±90; give latitude and then longitude, in degrees"
            )),
            Self::Categories(count) => {
                let is_category = value.fract() == 0.0 && (0.0..count as f64).contains(&value);
                (!is_category).then(|| format!(
                    "{value:?}, which is none of the kernel's {count} categories; number them from 0, and count any that only queries have"
                ))
            }
        }
    }
}

impl BoxedKernel {
    pub(crate) fn leaf(slots: Vec<NamedParam>, leaf: impl Leaf) -> Self {
        let restricted = Vec::from_iter(leaf.categories().map(|n| (0, Restriction::Categories(n))));
        Self { restricted, ..Self::checked(Node::Leaf(Arc::new(leaf)), slots, 1, 1) }
    }

    pub(crate) fn empty(chain: fn(Vec<Tree>) -> Node) -> Self {
        Self::checked(chain(Vec::new()), Vec::new(), 1, 1)
    }

    fn refused(reason: String) -> Self {
        Self::checked(Node::Refused(reason), Vec::new(), 1, 1)
    }

    pub(super) fn checked(node: Node, slots: Vec<NamedParam>, size: usize, depth: usize) -> Self {
        if depth > MOST_LEVELS {
            Self::refused(format!(
                "it is nested more than {MOST_LEVELS} levels deep; write it as a flatter sum or product"
            ))
        } else if size > MOST_TERMS {
            Self::refused(format!("it holds more than {MOST_TERMS} kernels; use fewer"))
        } else {
            let tree = Tree { node, slots: slots.len(), size, depth };
            Self { tree, slots, restricted: Vec::new() }
        }
    }

    fn is_refused(&self) -> bool {
        matches!(self.tree.node, Node::Refused(_))
    }

    fn wrap(self, outer: impl FnOnce(Box<Tree>) -> Node) -> Self {
        if self.is_refused() {
            return self;
        }
        let (size, depth) = (self.tree.size, self.tree.depth + 1);
        let wrapped = Self::checked(outer(Box::new(self.tree)), self.slots, size, depth);
        Self { restricted: self.restricted, ..wrapped }
    }

    pub(crate) fn select(mut self, columns: &mut dyn Iterator<Item = usize>) -> Self {
        let columns: Vec<usize> = columns.take(MOST_COLUMNS + 1).collect();
        if columns.len() > MOST_COLUMNS {
            return Self::refused(format!(
                "`on` was given more than {MOST_COLUMNS} columns; give fewer"
            ));
        }
        let outer = |&(inner, rule): &(usize, _)| Some((*columns.get(inner)?, rule));
        self.restricted = self.restricted.iter().filter_map(outer).collect();
        self.wrap(|tree| Node::Columns(columns, tree))
    }

    pub(crate) fn wrap_around(self, radius: f64) -> Self {
        if !self.restricted.is_empty() {
            return Self::refused("it has one `on_sphere` inside another, or categories inside one; keep one, around a kernel on places".into());
        }
        Self {
            restricted: vec![(0, Restriction::Latitude)],
            ..self.wrap(|tree| Node::Sphere(radius, tree))
        }
    }

    pub(crate) fn label(self, name: String) -> Self {
        self.wrap(|tree| Node::Named(name, tree))
    }

    /// Joins two expressions into one flat `chain`, a sum or a product.
    pub(crate) fn join(self, other: Self, chain: fn(Vec<Tree>) -> Node) -> Self {
        if self.is_refused() || other.is_refused() {
            return if self.is_refused() { self } else { other };
        }
        let kind = mem::discriminant(&chain(Vec::new()));
        let operands = |tree: Tree| match (mem::discriminant(&tree.node) == kind, tree.node) {
            (true, Node::Sum(children) | Node::Product(children)) => (children, tree.depth),
            (_, node) => (vec![Tree { node, ..tree }], tree.depth + 1),
        };
        let size = self.tree.size + other.tree.size;
        let (mut children, left_depth) = operands(self.tree);
        let (more, right_depth) = operands(other.tree);
        children.extend(more);
        let mut slots = self.slots;
        slots.extend(other.slots);
        let mut restricted = self.restricted;
        restricted.extend(other.restricted);
        let joined = Self::checked(chain(children), slots, size, left_depth.max(right_depth));
        Self { restricted, ..joined }
    }

    /// The terms of a sum or the factors of a product. They do not check their points.
    pub(crate) fn operands(&self) -> Vec<Self> {
        let operand = |(first, tree): (usize, &Tree)| Self {
            tree: tree.clone(),
            slots: self.slots[first..][..tree.slots].into(),
            restricted: Vec::new(),
        };
        self.tree.placed_children(0).map(operand).collect()
    }

    /// The expression with these values in its slots. Any values after those are ignored.
    pub(crate) fn term<'a>(&'a self, theta: &'a [f64]) -> Term<'a> {
        Term { tree: &self.tree, theta: &theta[..self.slots.len()] }
    }

    pub(crate) fn tree(&self) -> &Tree {
        &self.tree
    }

    pub(crate) fn check_columns(&self, columns: usize) -> crate::Result<()> {
        self.tree.validate(columns)
    }

    /// Checks the latitudes and categories among points whose columns suit the kernel.
    pub(crate) fn check_points(
        &self,
        x: Points<'_>,
        what: &'static str,
        original_row: impl Fn(usize) -> usize,
    ) -> crate::Result<()> {
        for &(column, rule) in self.restricted.iter().filter(|_| !x.is_empty()) {
            let mut values = x.column(column).iter().enumerate();
            if let Some((row, fault)) = values.find_map(|(i, &own)| Some((i, rule.fault(own)?))) {
                let reason = format!("row {}, column {column} is {fault}", original_row(row));
                return Err(crate::Error::argument(what, reason));
            }
        }
        Ok(())
    }

    /// What fills each slot, under its full name.
    pub(crate) fn named_slots(&self) -> Vec<NamedParam> {
        let mut params = self.slots.clone();
        self.tree.qualify(&mut params);
        params
    }

    /// The same with these values in its slots, all fixed. Any values after those are ignored.
    pub(crate) fn with_slots_fixed(&self, values: &[f64]) -> Self {
        let mut kernel = self.clone();
        kernel.slots_mut().zip(values).for_each(|(slot, &value)| *slot = Param::fixed(value));
        kernel
    }

    pub(crate) fn slots_mut(&mut self) -> impl Iterator<Item = &mut Param> {
        self.slots.iter_mut().map(|slot| &mut slot.param)
    }
}

/// The expression as a formula, such as `trend: rbf + season: (periodic * rbf)`.
impl fmt::Display for BoxedKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tree.fmt(f)
    }
}

impl fmt::Debug for BoxedKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values = self.named_slots().into_iter().map(|slot| (slot.name, slot.param.value));
        write!(f, "BoxedKernel({self}) ")?;
        f.debug_map().entries(values).finish()
    }
}
