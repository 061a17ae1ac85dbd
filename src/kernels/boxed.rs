//! The one type that holds any kernel, and the operators that build it.

use super::kernel::checked_matrix;
use super::leaf::Leaf;
use super::radial::MOST_COLUMNS;
use super::tree::{Node, Tree};
use super::{Contraction, Kernel, Term};
use crate::data::{Inputs, Points, read_points};
use crate::params::{NamedParam, Param};
use nalgebra::DMatrix;
use std::ops::{Add, AddAssign, Mul, MulAssign};
use std::sync::Arc;
use std::{fmt, iter, mem};

const MOST_LEVELS: usize = 128;
const MOST_TERMS: usize = 1 << 14;

/// Any kernel expression, as one type.
///
/// It is what `+`, `*`, [`on`](Kernel::on), [`named`](Kernel::named) and
/// [`boxed`](Kernel::boxed) give, as do `sum` and `product` of an iterator of kernels.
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
    pub(super) tree: Tree,
    /// What fills each slot, under the name that its leaf gave it.
    pub(super) slots: Vec<NamedParam>,
    /// The input columns that are latitudes.
    latitudes: Vec<usize>,
}

impl BoxedKernel {
    pub(super) fn leaf(slots: Vec<NamedParam>, leaf: impl Leaf) -> Self {
        Self::checked(Node::Leaf(Arc::new(leaf)), slots, 1, 1)
    }

    fn empty(chain: fn(Vec<Tree>) -> Node) -> Self {
        Self::checked(chain(Vec::new()), Vec::new(), 1, 1)
    }

    fn refused(reason: String) -> Self {
        Self::checked(Node::Refused(reason), Vec::new(), 1, 1)
    }

    fn checked(node: Node, slots: Vec<NamedParam>, size: usize, depth: usize) -> Self {
        if depth > MOST_LEVELS {
            Self::refused(format!(
                "it is nested more than {MOST_LEVELS} levels deep; write it as a flatter sum or product"
            ))
        } else if size > MOST_TERMS {
            Self::refused(format!("it holds more than {MOST_TERMS} kernels; use fewer"))
        } else {
            let tree = Tree { node, slots: slots.len(), size, depth };
            Self { tree, slots, latitudes: Vec::new() }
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
        Self { latitudes: self.latitudes, ..wrapped }
    }

    pub(super) fn select(mut self, columns: &mut dyn Iterator<Item = usize>) -> Self {
        let columns: Vec<usize> = columns.take(MOST_COLUMNS + 1).collect();
        if columns.len() > MOST_COLUMNS {
            return Self::refused(format!(
                "`on` was given more than {MOST_COLUMNS} columns; give fewer"
            ));
        }
        self.latitudes = self.latitudes.iter().filter_map(|&i| columns.get(i).copied()).collect();
        self.wrap(|tree| Node::Columns(columns, tree))
    }

    pub(super) fn wrap_around(self, radius: f64) -> Self {
        if !self.latitudes.is_empty() {
            return Self::refused("it has one `on_sphere` inside another; keep one".into());
        }
        Self { latitudes: vec![0], ..self.wrap(|tree| Node::Sphere(radius, tree)) }
    }

    pub(super) fn label(self, name: String) -> Self {
        self.wrap(|tree| Node::Named(name, tree))
    }

    /// Joins two expressions into one flat `chain`, a sum or a product.
    fn join(self, other: Self, chain: fn(Vec<Tree>) -> Node) -> Self {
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
        let mut latitudes = self.latitudes;
        latitudes.extend(other.latitudes);
        let joined = Self::checked(chain(children), slots, size, left_depth.max(right_depth));
        Self { latitudes, ..joined }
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

    /// Checks the latitudes among points whose columns suit the kernel.
    pub(crate) fn check_places(
        &self,
        x: Points<'_>,
        what: &'static str,
        original_row: impl Fn(usize) -> usize,
    ) -> crate::Result<()> {
        for &column in self.latitudes.iter().filter(|_| !x.is_empty()) {
            if let Some(row) = x.column(column).iter().position(|degrees| degrees.abs() > 90.0) {
                let (latitude, row) = (x.column(column)[row], original_row(row));
                let reason = format!(
                    "row {row}, column {column} is the latitude {latitude:?}, beyond ±90; give latitude and then longitude, in degrees"
                );
                return Err(crate::Error::argument(what, reason));
            }
        }
        Ok(())
    }

    /// What fills each slot, under the name that its leaf gave it.
    #[cfg(feature = "serde")]
    pub(super) fn slots(&self) -> &[NamedParam] {
        &self.slots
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

impl Kernel for BoxedKernel {
    fn params(&self) -> Vec<NamedParam> {
        let mut params = self.slots.clone();
        self.tree.qualify(&mut params);
        params
    }

    fn value(&self, theta: &[f64], a: &[f64], b: &[f64]) -> f64 {
        self.term(theta).value(Points::one(a), Points::one(b))
    }

    fn derivative(&self, theta: &[f64], index: usize, a: &[f64], b: &[f64]) -> Option<f64> {
        let term = self.term(theta);
        Contraction::of_one_pair(theta.len(), index, &|sink| {
            term.differentiate(Points::one(a), Points::one(b), sink)
        })
    }

    fn input_derivative(
        &self,
        theta: &[f64],
        a: &[f64],
        b: &[f64],
        of_a: usize,
        of_b: Option<usize>,
    ) -> Option<f64> {
        self.term(theta).input_derivative(Points::one(a), Points::one(b), of_a, of_b)
    }

    fn block(&self, theta: &[f64], a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
        self.term(theta).fill(a, b, block);
    }

    fn validate(&self, columns: usize) -> Result<(), String> {
        self.check_columns(columns).map_err(|error| match error {
            crate::Error::InvalidKernel { name, reason } if name == self.name() => reason,
            inner => format!("in its {inner}"),
        })
    }

    fn name(&self) -> String {
        self.to_string()
    }

    fn boxed(self) -> BoxedKernel {
        self
    }

    fn matrix(
        &self,
        a: &(impl Inputs + ?Sized),
        b: &(impl Inputs + ?Sized),
    ) -> crate::Result<DMatrix<f64>> {
        let (a, b) = (read_points(a, "a")?, read_points(b, "b")?);
        let matrix = checked_matrix(self, &a, &b)?;
        for (x, what) in [(&a, "a"), (&b, "b")].into_iter().filter(|_| !matrix.is_empty()) {
            self.check_places(Points::of(x), what, |row| row)?;
        }
        Ok(matrix)
    }
}

macro_rules! operator {
    ($chain:path, $op:ident::$apply:ident, $op_assign:ident::$assign:ident, $fold:ident::$collect:ident) => {
        impl<K: Kernel> $op<K> for BoxedKernel {
            type Output = Self;

            fn $apply(self, other: K) -> Self {
                self.join(other.boxed(), $chain)
            }
        }

        impl<K: Kernel> $op_assign<K> for BoxedKernel {
            fn $assign(&mut self, other: K) {
                *self = mem::replace(self, Self::empty($chain)).$apply(other);
            }
        }

        impl<K: Kernel> iter::$fold<K> for BoxedKernel {
            fn $collect<I: Iterator<Item = K>>(kernels: I) -> Self {
                let kernels = kernels.take(MOST_TERMS + 1).map(K::boxed);
                kernels.reduce(Self::$apply).unwrap_or_else(|| Self::empty($chain))
            }
        }
    };
}

operator!(Node::Sum, Add::add, AddAssign::add_assign, Sum::sum);
operator!(Node::Product, Mul::mul, MulAssign::mul_assign, Product::product);

/// The expression as a formula, such as `trend: rbf + season: (periodic * rbf)`.
impl fmt::Display for BoxedKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tree.fmt(f)
    }
}

impl fmt::Debug for BoxedKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values = self.params().into_iter().map(|slot| (slot.name, slot.param.value));
        write!(f, "BoxedKernel({self}) ")?;
        f.debug_map().entries(values).finish()
    }
}
