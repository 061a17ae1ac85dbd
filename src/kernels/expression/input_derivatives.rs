//! Derivatives of a kernel expression by its inputs.

use super::evaluate::fold;
use super::{Node, Term, Tree, sphere};
use crate::error::counted;
use crate::kernels::leaf::{
    HyperDual, HyperDualSink, HyperDuals, Moving, hyper_dual, unit_tangents,
};
use crate::kernels::{Contraction, Leaf, finite_difference};
use crate::numeric::{Points, Scratch, select_columns, vector};
use crate::params::Domain;
use crate::{Error, Result};

/// The covariances of ∂f/∂x for one column, where f has this kernel.
#[derive(Clone, Copy)]
pub(crate) struct DerivativeKernel<'a> {
    pub kernel: Term<'a>,
    pub column: usize,
}

impl DerivativeKernel<'_> {
    /// Checks that the derivative exists, for points with this many columns.
    pub fn check(self, columns: usize) -> Result<()> {
        if self.column >= columns {
            let reason = format!(
                "it is {}, but the points have {}, and they count from 0",
                self.column,
                counted(columns, "column")
            );
            return Err(Error::argument("column", reason));
        }
        let origin = Scratch::filled(columns, 0.0);
        let moved = unit_tangents(Points::one(&origin), Some(self.column));
        self.kernel.check_leaves([Points::one(&origin), Points::one(&moved)], &|leaf, theta, [a, b]| {
            match leaf.input_derivatives() {
                _ if meet(a, b) => None,
                Some(leaf) if leaf.is_rough() => Some("its functions are too rough to have a derivative; use a Matérn kernel with ν above 1".into()),
                Some(leaf) if leaf.has_second_derivatives(theta, a.columns()) => None,
                _ => Some("the derivative of its functions needs `Kernel::input_derivative`; implement that".into()),
            }
        })
    }

    /// The block of covariances between the derivative at `a` and the function at `b`, or the
    /// derivative there too if `is_both`.
    pub fn fill(self, a: Points<'_>, b: Points<'_>, is_both: bool, block: &mut [f64]) {
        self.kernel.derivatives(a, b, self.column, is_both.then_some(self.column), block);
    }
}

/// Whether any of the points `a` is one of the points `b`.
fn meet(a: Points<'_>, b: Points<'_>) -> bool {
    let is_same = |i, j| (0..a.columns()).all(|column| a.column(column)[i] == b.column(column)[j]);
    (0..b.len()).any(|j| (0..a.len()).any(|i| is_same(i, j)))
}

type Fault<'f> = dyn Fn(&dyn Leaf, &[f64], [Points<'_>; 2]) -> Option<String> + 'f;

impl Term<'_> {
    /// Asks each leaf for a `fault`, given the points as it sees them.
    fn check_leaves(self, points: [Points<'_>; 2], fault: &Fault<'_>) -> Result<()> {
        if let Node::Leaf(leaf) = &self.tree.node {
            let reason = fault(&**leaf, self.theta, points);
            return reason.map_or(Ok(()), |reason| Err(Error::kernel(&leaf.label(), reason)));
        }
        self.tree.blame(self.tree.with_inputs(points, |points| {
            self.children().try_for_each(|(_, child)| child.check_leaves(points, fault))
        }))
    }

    /// Checks that the mean has a gradient at this `row` of the query. A rough term puts corners in it.
    pub fn check_no_corner(
        self,
        training: Points<'_>,
        query: Points<'_>,
        row: usize,
    ) -> Result<()> {
        self.check_leaves([training, query], &|leaf, _, [a, b]| {
            let Some(leaf) = leaf.input_derivatives() else { return Some("it has no derivative by its inputs".into()) };
(leaf.is_rough() && meet(a, b)).then(|| format!(
                "it has a corner, and so no gradient, where row {row} of the query meets a training point; move the query, or use a Matérn kernel with ν above 1",
            ))
        })
    }

    /// See [`Kernel::input_derivative`](crate::Kernel::input_derivative).
    pub(crate) fn input_derivative(
        self,
        a: Points<'_>,
        b: Points<'_>,
        of_a: usize,
        of_b: Option<usize>,
    ) -> Option<f64> {
        for column in [of_a].into_iter().chain(of_b) {
            DerivativeKernel { kernel: self, column }.check(a.columns()).ok()?;
        }
        let mut derivative = [0.0];
        self.derivatives(a, b, of_a, of_b, &mut derivative);
        Some(derivative[0])
    }

    fn derivatives(
        self,
        a: Points<'_>,
        b: Points<'_>,
        of_a: usize,
        of_b: Option<usize>,
        block: &mut [f64],
    ) {
        let (a_along, b_along) = (unit_tangents(a, Some(of_a)), unit_tangents(b, of_b));
        let mut hyper_duals = HyperDuals::new(block.len());
        self.hyper_duals(Moving::new(a, &a_along), Moving::new(b, &b_along), &mut hyper_duals);
        for (entry, &[_, by_a, _, by_both]) in block.iter_mut().zip(&*hyper_duals) {
            *entry = if of_b.is_some() { by_both } else { by_a };
        }
    }

    pub(super) fn hyper_duals(self, a: Moving<'_>, b: Moving<'_>, block: &mut [HyperDual]) {
        if a.is_still() && b.is_still() {
            let mut values = Scratch::new(block.len());
            self.fill(a.at, b.at, &mut values);
            return block
                .iter_mut()
                .zip(&*values)
                .for_each(|(hyper_dual, &k)| *hyper_dual = hyper_dual::constant(k));
        }
        let (identity, combine): (f64, fn(HyperDual, HyperDual) -> HyperDual) =
            match &self.tree.node {
                Node::Leaf(leaf) => {
                    return leaf
                        .input_derivatives()
                        .into_iter()
                        .for_each(|leaf| leaf.hyper_duals(self.theta, a, b, block));
                }
                Node::Product(_) => (1.0, hyper_dual::multiply),
                _ => (0.0, hyper_dual::add),
            };
        let [a_along, b_along] = [a, b].map(|x| self.inner_tangents(x));
        block.fill(hyper_dual::constant(identity));
        let mut next = HyperDuals::new(block.len());
        self.tree.with_inputs([a.at, b.at], |[a, b]| {
            for (_, child) in self.children() {
                child.hyper_duals(Moving::new(a, &a_along), Moving::new(b, &b_along), &mut next);
                block.iter_mut().zip(&*next).for_each(|(all, next)| *all = combine(*all, *next));
            }
        });
    }

    /// Passes the derivative of [`hyper_duals`](Self::hyper_duals) by each slot to `sink`.
    pub(super) fn differentiate_hyper_duals(
        self,
        domains: &[Domain],
        [a, b]: [Moving<'_>; 2],
        sink: &mut HyperDualSink<'_>,
    ) {
        let len = a.at.len() * b.at.len();
        let mut block = HyperDuals::new(len);
        if a.is_still() && b.is_still() {
            let mut all = Scratch::new(len * self.theta.len());
            self.differentiate(a.at, b.at, &mut Contraction::storing(len, &mut all, len));
            for (slot, own) in all.chunks_exact(len).enumerate() {
                block.iter_mut().zip(own).for_each(|(entry, &k)| *entry = hyper_dual::constant(k));
                sink(slot, &mut block);
            }
            return;
        }
        if let Node::Leaf(leaf) = &self.tree.node {
            let is_analytic = leaf
                .input_derivatives()
                .is_some_and(|own| own.differentiate_hyper_duals(self.theta, [a, b], sink));
            let fill = |theta: &[f64], out: &mut [f64]| {
                Term { theta, ..self }.hyper_duals(a, b, out.as_chunks_mut().0)
            };
            for slot in (0..self.theta.len()).filter(|_| !is_analytic) {
                finite_difference(&fill, self.theta, slot, domains[slot], block.as_flattened_mut());
                sink(slot, &mut block);
            }
            return;
        }
        let [a_along, b_along] = [a, b].map(|x| self.inner_tangents(x));
        self.tree.with_inputs([a.at, b.at], |[a, b]| {
            let (a, b) = (Moving::new(a, &a_along), Moving::new(b, &b_along));
            let factors = self.children().filter(|_| matches!(self.tree.node, Node::Product(_)));
            let factors = Vec::from_iter(factors.map(|(_, factor)| {
                let mut own = HyperDuals::new(len);
                factor.hyper_duals(a, b, &mut own);
                own
            }));
            for (index, (first, child)) in self.children().enumerate() {
                child.differentiate_hyper_duals(&domains[first..], [a, b], &mut |slot, block| {
                    for (_, other) in factors.iter().enumerate().filter(|&(own, _)| own != index) {
                        let pairs = block.iter_mut().zip(other.iter());
                        pairs.for_each(|(all, own)| *all = hyper_dual::multiply(*all, *own));
                    }
                    sink(first + slot, block);
                });
            }
        });
    }

    /// The directions in which this node's children see the points move.
    fn inner_tangents(self, x: Moving<'_>) -> Scratch {
        let n = x.at.len();
        match self.tree.node {
            Node::Columns(ref selected, _) => select_columns(x.along, selected.iter().copied()),
            Node::Sphere(radius, _) => {
                let mut tangents = Scratch::new(3 * n);
                for i in 0..n {
                    for (axis, [north, east]) in
                        sphere::jacobian(x.at, i, radius).iter().enumerate()
                    {
                        tangents[axis * n + i] =
                            north * x.along.column(0)[i] + east * x.along.column(1)[i];
                    }
                }
                tangents
            }
            _ => select_columns(x.along, 0..x.at.columns()),
        }
    }

    /// Adds Σᵢ weights[i, j]·∂k(aᵢ, bⱼ)/∂bⱼ to row j of the column-major `gradient`.
    pub fn pull_back(self, [a, b]: [Points<'_>; 2], weights: &[f64], gradient: &mut [f64]) {
        match &self.tree.node {
            Node::Leaf(leaf) => leaf
                .input_derivatives()
                .into_iter()
                .for_each(|leaf| leaf.pull_back(self.theta, [a, b], weights, gradient)),
            Node::Product(_) => {
                let mut weighted = Scratch::new(weights.len());
                for (own, (_, factor)) in self.children().enumerate() {
                    let others = self.children().enumerate().filter(|&(i, _)| i != own);
                    fold(others.map(|(_, other)| other), true, &mut weighted, &|term, out| {
                        term.fill(a, b, out)
                    });
                    vector::multiply(&mut weighted, weights);
                    factor.pull_back([a, b], &weighted, gradient);
                }
            }
            _ => self.tree.with_inputs([a, b], |inner_points| {
                let mut inner = Scratch::filled(b.len() * inner_points[1].columns(), 0.0);
                self.children()
                    .for_each(|(_, child)| child.pull_back(inner_points, weights, &mut inner));
                self.tree.add_outer_gradient(b, &inner, gradient);
            }),
        }
    }
}

impl Tree {
    /// Adds to the `gradient` by `x` what is given by the points that this node's children see.
    pub(crate) fn add_outer_gradient(&self, x: Points<'_>, inner: &[f64], gradient: &mut [f64]) {
        let n = x.len();
        match self.node {
            Node::Columns(ref selected, _) => {
                for (inner, column) in inner.chunks_exact(n).zip(selected) {
                    vector::add_scaled(&mut gradient[column * n..][..n], 1.0, inner);
                }
            }
            Node::Sphere(radius, _) => {
                for i in 0..n {
                    for (axis, [north, east]) in sphere::jacobian(x, i, radius).iter().enumerate() {
                        gradient[i] += north * inner[axis * n + i];
                        gradient[n + i] += east * inner[axis * n + i];
                    }
                }
            }
            _ => vector::add_scaled(gradient, 1.0, inner),
        }
    }
}
