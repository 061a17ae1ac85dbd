//! One kernel a file, and their registry.

use super::leaf::BuiltIn;
#[cfg(feature = "serde")]
use super::leaf::{KernelSpec, KeyType, Settings};
use super::{BoxedKernel, Contraction, Kernel, Leaf};
use crate::Result;
use crate::numeric::Points;
use crate::params::NamedParam;

/// Makes each kernel public, and gives it the trait `Kernel`, the operators and a saved form.
macro_rules! registry {
    ($($file:ident::$type:ident,)*) => {
        $(mod $file;)*

        pub(crate) mod public {
            $(pub use super::$file::$type;)*
        }

        #[cfg(feature = "serde")]
        pub(super) const REGISTRY: &[Registration] = &[$(Registration::of::<$file::$type>(stringify!($file))),*];

        /// Gives the macro `then` every kernel's type.
        #[cfg(feature = "serde")]
        macro_rules! each_kernel {
            ($then:ident) => { $then!($($type),*); };
        }
        #[cfg(feature = "serde")]
        pub(super) use each_kernel;

        $(public_traits!($file::$type);)*
    };
}

macro_rules! public_traits {
    ($type:ty) => {
        impl Kernel for $type {
            fn params(&self) -> Vec<NamedParam> {
                self.declare()
            }

            fn value(&self, theta: &[f64], a: &[f64], b: &[f64]) -> f64 {
                self.entry(theta, Points::one(a), Points::one(b))
            }

            fn derivative(&self, theta: &[f64], index: usize, a: &[f64], b: &[f64]) -> Option<f64> {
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
}

registry! {
    rbf::Rbf,
    matern::Matern,
    rational_quadratic::RationalQuadratic,
    periodic::Periodic,
    cosine::Cosine,
    linear::Linear,
    polynomial::Polynomial,
    constant::Constant,
    brownian::Brownian,
    wendland::Wendland,
    integrated_brownian::IntegratedBrownian,
    seasonal::Seasonal,
    sho::Sho,
    rotation::Rotation,
    gate::Gate,
    spherical::Spherical,
    categorical::Categorical,
}

/// How one type of kernel is saved and restored.
#[cfg(feature = "serde")]
pub(super) struct Registration {
    pub name: &'static str,
    pub keys: &'static [(&'static str, KeyType)],
    /// `None` for a leaf of another type.
    pub settings: fn(&dyn std::any::Any) -> Option<Settings>,
    pub restore: fn(&KernelSpec) -> Result<BoxedKernel, String>,
}

#[cfg(feature = "serde")]
impl Registration {
    const fn of<K: BuiltIn + Kernel>(name: &'static str) -> Self {
        let settings = |leaf: &dyn std::any::Any| leaf.downcast_ref().map(K::settings);
        Self { name, keys: K::KEYS, settings, restore: |spec| K::restore(spec).map(K::boxed) }
    }
}
