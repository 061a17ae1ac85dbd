//! The rational quadratic kernel.

use crate::Result;
use crate::kernels::leaf::{
    BuiltIn, DrawPrecision, KernelSpec, KeyType, Radial, Scales, Shape, with_angle,
};
use crate::numeric::{exp, ln_1p, vector};
use crate::params::{Kind, NamedParam, Param};

/// The rational quadratic kernel: v·(1 + r²/2α)^−α, where r² = Σ (Δ_d / l_d)².
///
/// It is a mixture of [`Rbf`](crate::Rbf) kernels of many length scales. A small α mixes widely,
/// and as α grows it becomes the RBF kernel.
///
/// ```
/// use covary::prelude::*;
///
/// let k = RationalQuadratic::new(1.0).with_alpha(2.0).matrix(&[0.0], &[2.0])?;
/// approx::assert_relative_eq!(k[(0, 0)], 0.25);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct RationalQuadratic {
    scales: Scales,
    alpha: Param,
}

impl RationalQuadratic {
    /// One length scale for all columns.
    pub fn new(length_scale: impl Into<Param>) -> Self {
        Self { scales: Scales::isotropic(length_scale.into()), alpha: Param::default_of(1.0) }
    }

    /// A length scale for each column, in that column's units.
    pub fn ard(length_scales: impl IntoIterator<Item: Into<Param>>) -> Self {
        Self { scales: Scales::per_column(length_scales), alpha: Param::default_of(1.0) }
    }

    /// Sets α, which is 1 by default.
    #[must_use]
    pub fn with_alpha(self, alpha: impl Into<Param>) -> Self {
        Self { alpha: alpha.into(), ..self }
    }

    with_angle!();

    /// Sets the variance v, which is 1 by default.
    #[must_use]
    pub fn with_variance(mut self, variance: impl Into<Param>) -> Self {
        self.scales.variance = variance.into();
        self
    }
}

// With u = r²/2α, f = exp(−α·ln(1 + u)), which stays accurate however large α is.
impl Radial for RationalQuadratic {
    const NAME: &str = "rational_quadratic";
    const RBF_MIXTURE: Option<DrawPrecision<Self>> =
        Some(|_, shape, source| (source.gamma(shape.values[0]), 1.0));

    fn scales(&self) -> &Scales {
        &self.scales
    }

    fn profile(&self, variance: f64, shape: Shape<'_>, block: &mut [f64]) {
        let (alpha, to_u) = (shape.values[0], 0.5 / shape.values[0]);
        vector::map(
            block,
            #[inline(always)]
            move |r2| ln_1p(r2 * to_u),
        );
        vector::map(
            block,
            #[inline(always)]
            move |log| variance * exp(-alpha * log),
        );
    }

    fn slope(&self, shape: Shape<'_>, profile: &[f64], block: &mut [f64]) {
        let to_u = 0.5 / shape.values[0];
        vector::zip_map(block, profile, move |r2, f| f / (1.0 + r2 * to_u));
    }

    fn second_derivative(&self, shape: Shape<'_>, profile: &[f64], block: &mut [f64]) {
        let (scale, to_u) = (1.0 + shape.values[0].recip(), 0.5 / shape.values[0]);
        vector::zip_map(block, profile, move |r2, f| scale * f / (1.0 + r2 * to_u).powi(2));
    }

    fn log_slope_by_shape(&self, shape: Shape<'_>, block: &mut [f64]) {
        let to_u = 0.5 / shape.values[0];
        vector::map(
            block,
            #[inline(always)]
            move |r2| {
                let u = (r2 * to_u).min(f64::MAX);
                u / (1.0 + u) - ln_1p(u)
            },
        );
    }
}

impl BuiltIn for RationalQuadratic {
    const KEYS: &[(&str, KeyType)] = &[
        ("variance", KeyType::Param),
        ("length_scale", KeyType::Params),
        ("angle", KeyType::Param),
        ("alpha", KeyType::Param),
    ];

    fn declare(&self) -> Vec<NamedParam> {
        let mut params = self.scales.declare();
        params.push(NamedParam::new("alpha", &self.alpha, Kind::number()));
        params
    }

    fn restore(spec: &KernelSpec) -> Result<Self, String> {
        Ok(Self { scales: Scales::restore(spec), alpha: spec.param("alpha") })
    }
}
