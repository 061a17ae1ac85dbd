//! The rational quadratic kernel.

use super::features::Source;
use super::leaf::built_in;
use super::radial::{Radial, Scales};
use crate::linalg::elementary::{exp, ln_1p};
use crate::linalg::vector;
use crate::params::{Kind, NamedParam, Param};

/// The rational quadratic kernel: v·(1 + r²/2α)^−α, where r² = Σ (Δ_d / l_d)².
///
/// It is a mixture of [`Rbf`](super::Rbf) kernels of many length scales. A small α mixes widely,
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

    /// Sets the variance v, which is 1 by default.
    #[must_use]
    pub fn with_variance(mut self, variance: impl Into<Param>) -> Self {
        self.scales.variance = variance.into();
        self
    }

    fn declare(&self) -> Vec<NamedParam> {
        let mut params = self.scales.declare();
        params.push(NamedParam::new("alpha", &self.alpha, Kind::number()));
        params
    }
}

// With u = r²/2α, f = exp(−α·ln(1 + u)), which stays accurate however large α is.
impl Radial for RationalQuadratic {
    const NAME: &str = "rational_quadratic";

    fn scales(&self) -> &Scales {
        &self.scales
    }

    fn profile(&self, variance: f64, shape: &[f64], block: &mut [f64]) {
        let (alpha, to_u) = (shape[0], 0.5 / shape[0]);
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

    fn slope(&self, shape: &[f64], profile: &[f64], block: &mut [f64]) {
        let to_u = 0.5 / shape[0];
        vector::zip_map(block, profile, move |r2, f| f / (1.0 + r2 * to_u));
    }

    fn bend(&self, shape: &[f64], profile: &[f64], block: &mut [f64]) {
        let (scale, to_u) = (1.0 + shape[0].recip(), 0.5 / shape[0]);
        vector::zip_map(block, profile, move |r2, f| scale * f / (1.0 + r2 * to_u).powi(2));
    }

    fn draw_precision(&self, shape: &[f64], source: &mut Source<'_>) -> (f64, f64) {
        (source.gamma(shape[0]), 1.0)
    }

    fn log_slope_by_shape(&self, shape: &[f64], block: &mut [f64]) {
        let to_u = 0.5 / shape[0];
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

built_in!(RationalQuadratic);
