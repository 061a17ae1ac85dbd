//! The constant kernel.

use crate::Result;
use crate::kernels::leaf::{
    BuiltIn, FeatureFactor, FeatureSampler, HyperDual, InputDerivatives, KernelSpec, KeyType,
    Moving, Spectrum, hyper_dual, provides,
};
use crate::kernels::{Contraction, Leaf, MarkovTerm};
use crate::numeric::{Dual, Points, Scratch};
use crate::params::{Kind, NamedParam, Param};

/// The constant kernel: v, for every pair of points.
///
/// In a sum it is an unknown offset of variance v, whose uncertainty reaches the predictions. In a
/// product it scales the other factors.
///
/// ```
/// use covary::prelude::*;
///
/// let affine = Constant::new(4.0) + Linear::new();
/// assert_eq!(affine.matrix(&[2.0], &[3.0])?[(0, 0)], 10.0);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Constant {
    variance: Param,
}

impl Constant {
    /// A kernel whose value is `variance`.
    pub fn new(variance: impl Into<Param>) -> Self {
        Self { variance: variance.into() }
    }
}

impl Leaf for Constant {
    provides!(input_derivatives: InputDerivatives, spectrum: Spectrum);

    fn label(&self) -> String {
        "constant".into()
    }

    fn fill(&self, theta: &[f64], _: Points<'_>, _: Points<'_>, block: &mut [f64]) {
        block.fill(theta[0]);
    }

    fn differentiate(&self, _: &[f64], _: Points<'_>, _: Points<'_>, sink: &mut Contraction<'_>) {
        sink.add(0, &mut Scratch::filled(sink.len(), 1.0));
    }

    fn markov_terms(&self, theta: &[f64]) -> Option<Vec<MarkovTerm>> {
        Some(Dual::<1>::variables::<1>(theta).map(MarkovTerm::constant).into())
    }

    fn diagonal(&self, theta: &[f64], _: Points<'_>, diagonal: &mut [f64]) {
        diagonal.fill(theta[0]);
    }
}

impl InputDerivatives for Constant {
    fn hyper_duals(&self, theta: &[f64], _: Moving<'_>, _: Moving<'_>, block: &mut [HyperDual]) {
        block.fill(hyper_dual::constant(theta[0]));
    }
}

impl Spectrum for Constant {
    fn features(
        &self,
        theta: &[f64],
        source: &mut FeatureSampler<'_>,
    ) -> Result<Vec<FeatureFactor>, String> {
        Ok(vec![source.planes(0.0, theta[0])])
    }
}

impl BuiltIn for Constant {
    const KEYS: &[(&str, KeyType)] = &[("variance", KeyType::Param)];

    fn declare(&self) -> Vec<NamedParam> {
        vec![NamedParam::new("variance", &self.variance, Kind::variance())]
    }

    fn restore(spec: &KernelSpec) -> Result<Self, String> {
        Ok(Self::new(spec.param("variance")))
    }
}
