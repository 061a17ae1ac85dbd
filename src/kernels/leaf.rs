//! What the tree asks of a single kernel, and the public face that built-in ones get from it.

use super::Contraction;
use crate::data::Points;
use crate::linalg::Scratch;

/// A single kernel, which works on a cache-sized, column-major block of pairs at each call.
pub(crate) trait Leaf: Send + Sync + 'static {
    fn label(&self) -> String;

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
}

/// A copy with one point after another.
pub(super) fn row_major(x: Points<'_>) -> Scratch {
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
