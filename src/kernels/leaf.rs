//! What the tree asks of a single kernel, and the public face that built-in ones get from it.

use super::features::{Factor, Source};
use super::jet::{self, Jet, Jets, Moving, unit_tangents};
use super::{Contraction, Mode};
use crate::data::Points;
use crate::linalg::Scratch;
use std::any::Any;

/// A single kernel, which works on a cache-sized, column-major block of pairs at each call.
pub(crate) trait Leaf: Any + Send + Sync {
    fn label(&self) -> String;

    /// Says whether it can work on this many columns. 0 stands for a number not yet known.
    fn accepts(&self, _columns: usize) -> Result<(), String> {
        Ok(())
    }

    fn fill(&self, theta: &[f64], a: Points<'_>, b: Points<'_>, block: &mut [f64]);

    /// k(a, b) for one pair of points.
    fn entry(&self, theta: &[f64], a: Points<'_>, b: Points<'_>) -> f64 {
        let mut value = [0.0];
        self.fill(theta, a, b, &mut value);
        value[0]
    }

    /// k(x, x) at each point. The default suits a stationary kernel whose variance comes first.
    fn diagonal(&self, theta: &[f64], _x: Points<'_>, diagonal: &mut [f64]) {
        diagonal.fill(theta[0]);
    }

    /// Passes the block's derivative by each parameter to `sink`.
    fn differentiate(
        &self,
        theta: &[f64],
        a: Points<'_>,
        b: Points<'_>,
        sink: &mut Contraction<'_>,
    );

    /// The block with its derivatives as the points move. The default suits a kernel on indices.
    fn jets(&self, _theta: &[f64], _a: Moving<'_>, _b: Moving<'_>, block: &mut [Jet]) {
        block.fill(jet::constant(f64::NAN));
    }

    /// Adds Σᵢ weights[i, j]·∂k(aᵢ, bⱼ)/∂bⱼ to row j of the column-major `gradient`.
    fn pull_back(
        &self,
        theta: &[f64],
        [a, b]: [Points<'_>; 2],
        weights: &[f64],
        gradient: &mut [f64],
    ) {
        let (still, mut jets) = (unit_tangents(a, None), Jets::new(weights.len()));
        for (column, gradient) in gradient.chunks_exact_mut(b.len()).enumerate() {
            let along = unit_tangents(b, Some(column));
            self.jets(theta, Moving::new(a, &still), Moving::new(b, &along), &mut jets);
            for (pair, (weight, [_, _, by_b, _])) in weights.iter().zip(&*jets).enumerate() {
                gradient[pair / a.len()] += weight * by_b;
            }
        }
    }

    /// Whether it has a corner where two points meet, so that its functions have no derivative.
    fn is_rough(&self) -> bool {
        false
    }

    /// Whether [`jets`](Self::jets) works on points with this many columns.
    fn has_jets(&self, _theta: &[f64], _columns: usize) -> bool {
        true
    }

    /// Its state-space form on one column, if it has one.
    fn mode(&self) -> Option<Mode> {
        None
    }

    /// Random features whose product has this covariance, or why there are none.
    fn features(&self, _theta: &[f64], _source: &mut Source<'_>) -> Result<Vec<Factor>, String> {
        Err("it has no random features".into())
    }
}

/// A copy with one point after another.
pub(crate) fn row_major(x: Points<'_>) -> Scratch {
    let mut rows = Scratch::new(x.len() * x.columns());
    for column in 0..x.columns() {
        let places = rows[column..].iter_mut().step_by(x.columns());
        places.zip(x.column(column)).for_each(|(place, value)| *place = *value);
    }
    rows
}

/// Implements `Kernel` and the operators for a `Leaf` that has a method `declare`, which lists its
/// parameters.
macro_rules! built_in {
    ($type:ty) => {
        const _: () = {
            use $crate::data::Points;
            use $crate::kernels::leaf::Leaf;
            use $crate::kernels::{BoxedKernel, Contraction, Kernel};

            impl Kernel for $type {
                fn params(&self) -> Vec<$crate::params::NamedParam> {
                    self.declare()
                }

                fn value(&self, theta: &[f64], a: &[f64], b: &[f64]) -> f64 {
                    self.entry(theta, Points::one(a), Points::one(b))
                }

                fn derivative(
                    &self,
                    theta: &[f64],
                    index: usize,
                    a: &[f64],
                    b: &[f64],
                ) -> Option<f64> {
                    Contraction::of_one_pair(theta.len(), index, &|sink| {
                        self.differentiate(theta, Points::one(a), Points::one(b), sink);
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
                    self.clone().boxed().input_derivative(theta, a, b, of_a, of_b)
                }

                fn block(&self, theta: &[f64], a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
                    self.fill(theta, a, b, block);
                }

                fn validate(&self, columns: usize) -> Result<(), String> {
                    self.accepts(columns)
                }

                fn name(&self) -> String {
                    self.label()
                }

                fn boxed(self) -> BoxedKernel {
                    BoxedKernel::leaf(self.declare(), self)
                }
            }

            impl<K: Kernel> std::ops::Add<K> for $type {
                type Output = BoxedKernel;

                fn add(self, other: K) -> BoxedKernel {
                    self.boxed() + other
                }
            }

            impl<K: Kernel> std::ops::Mul<K> for $type {
                type Output = BoxedKernel;

                fn mul(self, other: K) -> BoxedKernel {
                    self.boxed() * other
                }
            }
        };
    };
}

pub(super) use built_in;
