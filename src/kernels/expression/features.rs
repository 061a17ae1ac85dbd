//! Random features: complex functions φ with E[φ(a)·conj φ(b)] = k(a, b).
//!
//! Each has a uniform phase, so independent ones are uncorrelated: a sum's feature is the sum of its terms',
//! and a product's the product of its factors'.

use super::{Node, Term, Tree};
use crate::kernels::leaf::{FeatureFactor, FeatureSampler};
use crate::numeric::{Points, Scratch, row_major};
use crate::{Error, Result};
use rand::rngs::Xoshiro256PlusPlus;

/// The same number of features for each leaf of an expression.
#[derive(Clone)]
pub(crate) struct RandomFeatures {
    children: Vec<RandomFeatures>,
    factors: Vec<FeatureFactor>,
}

impl RandomFeatures {
    /// Draws `count` features. Phases count from `origin`, so they are most accurate near it.
    pub fn new(
        term: Term<'_>,
        origin: Points<'_>,
        count: usize,
        rng: &mut Xoshiro256PlusPlus,
    ) -> Result<Self> {
        if let Node::Leaf(leaf) = &term.tree.node {
            let mut source = FeatureSampler { count, origin: &row_major(origin), rng };
            let spectrum = leaf.spectrum().ok_or("it has no random features".into());
            let factors = spectrum
                .and_then(|spectrum| spectrum.features(term.theta, &mut source))
                .map_err(|reason| {
                    Error::kernel(
                        &leaf.label(),
                        format!("{reason}; use the exact `sample_function`"),
                    )
                })?;
            return Ok(Self { children: Vec::new(), factors });
        }
        let children = term.tree.with_inputs([origin], |[origin]| {
            term.children().map(|(_, child)| Self::new(child, origin, count, rng)).collect()
        });
        Ok(Self { children: term.tree.blame(children)?, factors: Vec::new() })
    }

    /// Sets the real and imaginary parts of each feature at one point.
    pub fn evaluate(&self, tree: &Tree, point: Points<'_>, out: [&mut [f64]; 2]) {
        self.combine(tree, point, 0..self.factors.len() + self.children.len(), out);
    }

    /// The sum or the product of some of the factors or children.
    fn combine(
        &self,
        tree: &Tree,
        point: Points<'_>,
        mut parts: impl Iterator<Item = usize>,
        [real, imaginary]: [&mut [f64]; 2],
    ) {
        let evaluate = |part: usize, out: [&mut [f64]; 2]| match self.factors.get(part) {
            Some(factor) => factor.evaluate(&row_major(point), out),
            None => tree.with_inputs([point], |[point]| {
                self.children[part].evaluate(&tree.children()[part], point, out)
            }),
        };
        let is_product = is_product(tree);
        let Some(first) = parts.next() else {
            real.fill(f64::from(is_product));
            return imaginary.fill(0.0);
        };
        evaluate(first, [real, imaginary]);
        for part in parts {
            let (mut c, mut d) = (Scratch::new(real.len()), Scratch::new(real.len()));
            evaluate(part, [&mut c, &mut d]);
            for ((a, b), (c, d)) in real.iter_mut().zip(&mut *imaginary).zip(c.iter().zip(&*d)) {
                (*a, *b) =
                    if is_product { (*a * c - *b * d, *a * d + *b * c) } else { (*a + c, *b + d) };
            }
        }
    }

    /// Adds the gradient of Σ Re(conj wⱼ·φⱼ) at one point, for complex `weights` w.
    pub fn pull_back(
        &self,
        tree: &Tree,
        point: Points<'_>,
        weights: [&[f64]; 2],
        gradient: &mut [f64],
    ) {
        let parts = 0..self.factors.len() + self.children.len();
        for part in parts.clone() {
            let [mut real, mut imaginary] = weights.map(Scratch::copy_of);
            if is_product(tree) {
                // A factor's weight is w times the conjugate of the other factors.
                let others = parts.clone().filter(|&other| other != part);
                self.combine(tree, point, others, [&mut real, &mut imaginary]);
                for (j, (c, d)) in real.iter_mut().zip(&mut *imaginary).enumerate() {
                    let (a, b) = (weights[0][j], weights[1][j]);
                    (*c, *d) = (a * *c + b * *d, b * *c - a * *d);
                }
            }
            match self.factors.get(part) {
                Some(factor) => factor.pull_back(&row_major(point), [&real, &imaginary], gradient),
                None => tree.with_inputs([point], |[seen]| {
                    let mut inner = Scratch::filled(seen.columns(), 0.0);
                    let child = &tree.children()[part];
                    self.children[part].pull_back(child, seen, [&real, &imaginary], &mut inner);
                    tree.add_outer_gradient(point, &inner, gradient);
                }),
            }
        }
    }
}

fn is_product(tree: &Tree) -> bool {
    matches!(tree.node, Node::Product(_) | Node::Leaf(_))
}
