//! Blocks and derivatives of a kernel expression.

use super::{Node, Tree, cartesian, placed};
use crate::kernels::Contraction;
use crate::numeric::{Points, Scratch, select_columns, vector};

/// An expression with values in its slots. It must have been validated for the points' columns.
#[derive(Clone, Copy)]
pub(crate) struct Term<'a> {
    pub tree: &'a Tree,
    pub theta: &'a [f64],
}

static EMPTY_SUM: Tree = Tree { node: Node::Sum(Vec::new()), slots: 0, size: 1, depth: 1 };

/// Each of `trees` with its part of `theta`, and the slot at which that part starts.
fn terms<'a>(trees: &'a [Tree], theta: &'a [f64]) -> impl Iterator<Item = (usize, Term<'a>)> {
    placed(trees, 0)
        .map(|(first, tree)| (first, Term { tree, theta: &theta[first..][..tree.slots] }))
}

impl<'a> Term<'a> {
    /// The kernel that is zero everywhere.
    pub const ZERO: Self = Self { tree: &EMPTY_SUM, theta: &[] };

    pub fn is_zero(self) -> bool {
        matches!(&self.tree.node, Node::Sum(terms) if terms.is_empty())
    }

    /// Its children, each with the slot at which it starts.
    pub(crate) fn children(self) -> impl Iterator<Item = (usize, Term<'a>)> {
        terms(self.tree.children(), self.theta)
    }

    /// Sets the column-major `block` to k(aᵢ, bⱼ). It should be small enough to stay in cache.
    pub fn fill(self, a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
        match &self.tree.node {
            Node::Leaf(leaf) => leaf.fill(self.theta, a, b, block),
            _ => self.tree.with_inputs([a, b], |[a, b]| {
                self.combine(block, &|child, out| child.fill(a, b, out))
            }),
        }
    }

    /// k(a, b) for one pair of points, by the route that a user's kernel must provide.
    pub fn value(self, a: Points<'_>, b: Points<'_>) -> f64 {
        let mut value = [0.0];
        match &self.tree.node {
            Node::Leaf(leaf) => value[0] = leaf.entry(self.theta, a, b),
            _ => self.tree.with_inputs([a, b], |[a, b]| {
                self.combine(&mut value, &|child, out| out[0] = child.value(a, b))
            }),
        }
        value[0]
    }

    /// Sets `diagonal` to k(xᵢ, xᵢ).
    pub fn diagonal(self, x: Points<'_>, diagonal: &mut [f64]) {
        match &self.tree.node {
            Node::Leaf(leaf) => leaf.diagonal(self.theta, x, diagonal),
            _ => self.tree.with_inputs([x], |[x]| {
                self.combine(diagonal, &|child, out| child.diagonal(x, out))
            }),
        }
    }

    /// Passes the block's derivative by each slot to `sink`.
    pub fn differentiate(self, a: Points<'_>, b: Points<'_>, sink: &mut Contraction<'_>) {
        match &self.tree.node {
            _ if self.theta.is_empty() => {}
            Node::Leaf(leaf) => leaf.differentiate(self.theta, a, b, sink),
            Node::Product(factors) => differentiate_product(factors, self.theta, a, b, sink),
            _ => self.tree.with_inputs([a, b], |[a, b]| {
                for (first, child) in self.children() {
                    child.differentiate(a, b, &mut sink.starting_at(first));
                }
            }),
        }
    }

    fn combine(self, out: &mut [f64], evaluate: &dyn Fn(Term<'_>, &mut [f64])) {
        let is_product = matches!(self.tree.node, Node::Product(_));
        fold(self.children(), is_product, out, evaluate);
    }
}

impl Tree {
    /// Runs `work` on the points as this node's children see them.
    pub fn with_inputs<const N: usize, R>(
        &self,
        points: [Points<'_>; N],
        work: impl FnOnce([Points<'_>; N]) -> R,
    ) -> R {
        let copies = match &self.node {
            Node::Columns(selected, _) => {
                points.map(|x| select_columns(x, selected.iter().copied()))
            }
            Node::Sphere(radius, _) => points.map(|x| cartesian(x.column(0), x.column(1), *radius)),
            _ => return work(points),
        };
        work(std::array::from_fn(|i| Points::from_columns(&copies[i], points[i].len())))
    }
}

/// The sum or the product of what `evaluate` gives for each term.
pub(crate) fn fold<'a>(
    mut terms: impl Iterator<Item = (usize, Term<'a>)>,
    is_product: bool,
    out: &mut [f64],
    evaluate: &dyn Fn(Term<'_>, &mut [f64]),
) {
    match terms.next() {
        Some((_, first)) => evaluate(first, out),
        None => out.fill(if is_product { 1.0 } else { 0.0 }),
    }
    for (_, term) in terms {
        let mut next = Scratch::new(out.len());
        evaluate(term, &mut next);
        match is_product {
            true => vector::multiply(out, &next),
            false => vector::add_scaled(out, 1.0, &next),
        }
    }
}

/// The product rule, by halves: m factors need log m buffers, and nothing is divided by a factor
/// that may be zero.
fn differentiate_product(
    factors: &[Tree],
    theta: &[f64],
    a: Points<'_>,
    b: Points<'_>,
    sink: &mut Contraction<'_>,
) {
    if let [tree] = factors {
        return Term { tree, theta }.differentiate(a, b, sink);
    }
    let (left, right) = factors.split_at(factors.len() / 2);
    let (left_theta, right_theta) = theta.split_at(left.iter().map(|tree| tree.slots).sum());
    let halves = [(0, left, left_theta), (left_theta.len(), right, right_theta)];
    let mut others = Scratch::new(sink.len());
    for ((first, own, own_theta), (_, other, other_theta)) in
        halves.into_iter().zip(halves.into_iter().rev())
    {
        fold(terms(other, other_theta), true, &mut others, &|term, out| term.fill(a, b, out));
        differentiate_product(
            own,
            own_theta,
            a,
            b,
            &mut sink.starting_at(first).times(&mut others),
        );
    }
}
