//! The squared-exponential kernel.

use crate::Result;
use crate::kernels::leaf::{
    BuiltIn, DrawPrecision, KernelSpec, KeyType, Radial, Scales, Shape, with_angle,
};
use crate::numeric::{exp, vector};
use crate::params::{NamedParam, Param};

/// The radial basis function, or squared-exponential, kernel: v·exp(−r²/2), where
/// r² = Σ (Δ_d / l_d)².
///
/// Its functions have derivatives of every order. For much real data that is too smooth, and
/// [`Matern`](crate::Matern) predicts better.
///
/// ```
/// use covary::prelude::*;
///
/// let k = Rbf::new(2.0).with_variance(3.0).matrix(&[0.0], &[2.0])?;
/// approx::assert_relative_eq!(k[(0, 0)], 3.0 * (-0.5f64).exp());
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Rbf {
    scales: Scales,
}

impl Rbf {
    /// One length scale for all columns.
    pub fn new(length_scale: impl Into<Param>) -> Self {
        Self { scales: Scales::isotropic(length_scale.into()) }
    }

    /// A length scale for each column, in that column's units.
    pub fn ard(length_scales: impl IntoIterator<Item: Into<Param>>) -> Self {
        Self { scales: Scales::per_column(length_scales) }
    }

    with_angle!();

    /// Sets the variance v, which is 1 by default.
    #[must_use]
    pub fn with_variance(mut self, variance: impl Into<Param>) -> Self {
        self.scales.variance = variance.into();
        self
    }
}

impl Radial for Rbf {
    const NAME: &str = "rbf";
    const IS_SEPARABLE: bool = true;
    const RBF_MIXTURE: Option<DrawPrecision<Self>> = Some(|_, _, _| (1.0, 1.0));

    fn scales(&self) -> &Scales {
        &self.scales
    }

    fn profile(&self, variance: f64, _: Shape<'_>, block: &mut [f64]) {
        vector::map(
            block,
            #[inline(always)]
            move |r2| variance * exp(-0.5 * r2),
        );
    }

    fn slope(&self, _: Shape<'_>, profile: &[f64], block: &mut [f64]) {
        block.copy_from_slice(profile);
    }

    fn second_derivative(&self, _: Shape<'_>, profile: &[f64], block: &mut [f64]) {
        block.copy_from_slice(profile);
    }

    fn third_derivative(&self) -> Option<fn(f64, f64) -> f64> {
        Some(|_, f| f)
    }
}

impl BuiltIn for Rbf {
    const KEYS: &[(&str, KeyType)] = &[
        ("variance", KeyType::Param),
        ("length_scale", KeyType::Params),
        ("angle", KeyType::Param),
    ];

    fn declare(&self) -> Vec<NamedParam> {
        self.scales.declare()
    }

    fn restore(spec: &KernelSpec) -> Result<Self, String> {
        Ok(Self { scales: Scales::restore(spec) })
    }
}
