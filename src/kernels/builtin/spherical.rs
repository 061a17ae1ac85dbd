//! The spherical kernel.

use crate::Result;
use crate::kernels::leaf::{BuiltIn, KernelSpec, KeyType, Radial, Scales, Shape, with_angle};
use crate::numeric::vector;
use crate::params::{NamedParam, Param};

/// The spherical model of geostatistics, on up to three columns: v·(1 − 3r/2 + r³/2) where r is below 1 and 0 beyond, with
/// r² = Σ (Δ_d / l_d)².
///
/// Its length scale is the range, its variance the partial sill, and the model's noise variance the nugget. Its functions are
/// as rough as those of a [`Matern`](crate::Matern) kernel with ν = ½. For places on a globe, see [`on_sphere`](crate::Kernel::on_sphere).
///
/// ```
/// use covary::prelude::*;
///
/// let k = Spherical::new(2.0).matrix(&[0.0], &[1.0, 2.5])?;
/// assert_eq!(k.as_slice(), [0.3125, 0.0]);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Spherical {
    scales: Scales,
}

impl Spherical {
    /// One range for all columns.
    pub fn new(length_scale: impl Into<Param>) -> Self {
        Self { scales: Scales::isotropic(length_scale.into()) }
    }

    /// A range for each column, in that column's units.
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

impl Radial for Spherical {
    const NAME: &str = "spherical";
    const MOST_DIMENSIONS: usize = 3;

    fn scales(&self) -> &Scales {
        &self.scales
    }

    fn profile(&self, variance: f64, _: Shape<'_>, block: &mut [f64]) {
        vector::map(block, move |r2| {
            let r = r2.min(1.0).sqrt();
            variance * ((1.0 - r).powi(2) * (1.0 + 0.5 * r))
        });
    }

    fn slope(&self, _: Shape<'_>, _: &[f64], block: &mut [f64]) {
        vector::map(
            block,
            |r2| if r2 > 0.0 && r2 < 1.0 { 1.5 * (1.0 - r2) / r2.sqrt() } else { 0.0 },
        );
    }

    fn second_derivative(&self, _: Shape<'_>, _: &[f64], block: &mut [f64]) {
        block.fill(f64::NAN);
    }

    fn has_corner(&self) -> bool {
        true
    }
}

impl BuiltIn for Spherical {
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
