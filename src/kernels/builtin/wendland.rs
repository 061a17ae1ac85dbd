//! Wendland's kernels of compact support.

use crate::Result;
use crate::kernels::leaf::{
    BuiltIn, KernelSpec, KeyType, Radial, Scales, Settings, Shape, with_angle,
};
use crate::numeric::vector;
use crate::params::{NamedParam, Param};

/// Wendland's piecewise polynomial: v·(1 − r)₊^(j+q)·p(r), where r² = Σ (Δ_d / l_d)². It is exactly 0 for
/// points that are over a length scale apart.
///
/// Its functions have q derivatives, like those of a [`Matern`](crate::Matern) kernel with ν = q + ½. On D
/// columns j = ⌊D/2⌋ + q + 1, the least that is positive definite, and p has the degree q: Rasmussen &
/// Williams (4.21). Multiply another kernel by it to cut off that one's reach.
///
/// ```
/// use covary::prelude::*;
///
/// // On a line, with q = 1, it is (1 − r)³·(3r + 1).
/// let k = Wendland::new(2.0).with_smoothness(1).matrix(&[0.0], &[1.0, 2.5])?;
/// assert_eq!(k.as_slice(), [0.3125, 0.0]);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Wendland {
    scales: Scales,
    smoothness: u32,
}

impl Wendland {
    /// One length scale for all columns, which is the radius of its support.
    pub fn new(length_scale: impl Into<Param>) -> Self {
        Self { scales: Scales::isotropic(length_scale.into()), smoothness: 2 }
    }

    /// A length scale for each column, in that column's units.
    pub fn ard(length_scales: impl IntoIterator<Item: Into<Param>>) -> Self {
        Self { scales: Scales::per_column(length_scales), smoothness: 2 }
    }

    /// Sets q, from 0 to 3. It is 2 by default, and `fit` does not learn it.
    #[must_use]
    pub fn with_smoothness(self, smoothness: u32) -> Self {
        Self { smoothness, ..self }
    }

    with_angle!();

    /// Sets the variance v, which is 1 by default.
    #[must_use]
    pub fn with_variance(mut self, variance: impl Into<Param>) -> Self {
        self.scales.variance = variance.into();
        self
    }

    /// Turns each r² into `scale` times the profile, after −(1/r)·d/dr has been applied this many `times`.
    /// That turns the profile for q into a multiple of the one for q − 1, with the same j.
    fn differentiated(&self, times: i32, mut scale: f64, shape: Shape<'_>, block: &mut [f64]) {
        let smoothness = self.smoothness as i32;
        let (power, q) = ((shape.columns / 2) as i32 + smoothness + 1, smoothness - times);
        let j = f64::from(power);
        for passed in (q.max(0) + 1..=smoothness).map(f64::from) {
            scale *= (j + 2.0 * passed - 1.0) * (j + 2.0 * passed) / (2.0 * passed - 1.0);
        }
        let [a, b, c] = match q {
            1 => [j + 1.0, 0.0, 0.0],
            2 => [j + 2.0, (j + 1.0) * (j + 3.0) / 3.0, 0.0],
            3 => [
                j + 3.0,
                (2.0 * j * j + 12.0 * j + 15.0) / 5.0,
                (j + 1.0) * (j + 3.0) * (j + 5.0) / 15.0,
            ],
            _ => [0.0; 3],
        };
        vector::map(block, move |r2| match r2.sqrt() {
            1.0.. => 0.0,
            r if q >= 0 => scale * (1.0 - r).powi(power + q) * (1.0 + r * (a + r * (b + r * c))),
            // One step past q = 0, where there is a corner at r = 0.
            0.0 => 0.0,
            r => scale * j * (1.0 - r).powi(power - 1) / r,
        });
    }
}

impl Radial for Wendland {
    const NAME: &str = "wendland";

    fn scales(&self) -> &Scales {
        &self.scales
    }

    fn check_shape(&self) -> Result<(), String> {
        if self.smoothness <= 3 {
            Ok(())
        } else {
            Err(format!("its smoothness is {}, but must be 0, 1, 2 or 3", self.smoothness))
        }
    }

    fn profile(&self, variance: f64, shape: Shape<'_>, block: &mut [f64]) {
        self.differentiated(0, variance, shape, block);
    }

    fn slope(&self, shape: Shape<'_>, _: &[f64], block: &mut [f64]) {
        self.differentiated(1, 1.0, shape, block);
    }

    fn second_derivative(&self, shape: Shape<'_>, _: &[f64], block: &mut [f64]) {
        self.differentiated(2, 1.0, shape, block);
    }

    fn has_corner(&self) -> bool {
        self.smoothness == 0
    }
}

impl BuiltIn for Wendland {
    const KEYS: &[(&str, KeyType)] = &[
        ("smoothness", KeyType::Count),
        ("variance", KeyType::Param),
        ("length_scale", KeyType::Params),
        ("angle", KeyType::Param),
    ];

    fn declare(&self) -> Vec<NamedParam> {
        self.scales.declare()
    }

    fn settings(&self) -> Settings {
        Vec::from_iter((self.smoothness != 2).then(|| ("smoothness", self.smoothness.into())))
    }

    fn restore(spec: &KernelSpec) -> Result<Self, String> {
        Ok(Self {
            scales: Scales::restore(spec),
            smoothness: spec.count("smoothness").unwrap_or(2),
        })
    }
}
