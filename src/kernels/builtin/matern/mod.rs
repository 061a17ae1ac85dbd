//! The Matérn kernel.

mod mixture;

use crate::Result;
use crate::kernels::leaf::{
    BuiltIn, Cascade, DrawPrecision, HighFrequencies, KernelSpec, KeyType, MarkovProcess, Radial,
    Scales, Settings, Shape, with_angle,
};
use crate::numeric::{exp, vector};
use crate::params::{Kind, NamedParam, Param};
use mixture::RbfMixture;

/// The Matérn kernel: v·2^(1−ν)/Γ(ν)·s^ν·K_ν(s), where s = √(2ν)·r and r² = Σ (Δ_d / l_d)².
///
/// Its functions have ⌈ν⌉ − 1 derivatives: ν = ½ is as rough as Brownian motion, and as ν grows
/// it becomes the [`Rbf`](crate::Rbf) kernel. ν is a choice of model, unless it is [learned](Self::with_learned_nu).
///
/// ν = ½, 3/2 and 5/2 have closed forms. Any other ν > 0 is as accurate, but sums about a hundred
/// exponentials for each entry.
///
/// ```
/// use covary::prelude::*;
///
/// let k = Matern::new(2.0).with_nu(0.5).matrix(&[0.0], &[2.0])?;
/// approx::assert_relative_eq!(k[(0, 0)], (-1f64).exp());
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Matern {
    scales: Scales,
    form: Smoothness,
}

#[derive(Clone, Debug)]
enum Smoothness {
    OneHalf,
    ThreeHalves,
    FiveHalves,
    General(RbfMixture),
    Learned(Param),
    Invalid(f64),
}

impl Matern {
    /// One length scale for all columns.
    pub fn new(length_scale: impl Into<Param>) -> Self {
        Self { scales: Scales::isotropic(length_scale.into()), form: Smoothness::FiveHalves }
    }

    /// A length scale for each column, in that column's units.
    pub fn ard(length_scales: impl IntoIterator<Item: Into<Param>>) -> Self {
        Self { scales: Scales::per_column(length_scales), form: Smoothness::FiveHalves }
    }

    /// Sets the smoothness ν, which is 5/2 by default.
    #[must_use]
    pub fn with_nu(self, nu: f64) -> Self {
        let form = match nu {
            0.5 => Smoothness::OneHalf,
            1.5 => Smoothness::ThreeHalves,
            2.5 => Smoothness::FiveHalves,
            _ if nu.is_normal() && nu > 0.0 => Smoothness::General(RbfMixture::new(nu)),
            _ => Smoothness::Invalid(nu),
        };
        Self { form, ..self }
    }

    /// Makes ν the parameter `nu`, which `fit` learns. Without bounds of its own it has those of 0.1 and 100.
    ///
    /// It is as slow as any ν that has no closed form. Its functions count as having a derivative only if its lower bound is above 1.
    #[must_use]
    pub fn with_learned_nu(self, nu: impl Into<Param>) -> Self {
        let mut nu = nu.into();
        nu.bounds.get_or_insert((nu.value.min(0.1), nu.value.max(100.0)));
        Self { form: Smoothness::Learned(nu), ..self }
    }

    with_angle!();

    /// Sets the variance v, which is 1 by default.
    #[must_use]
    pub fn with_variance(mut self, variance: impl Into<Param>) -> Self {
        self.scales.variance = variance.into();
        self
    }

    /// ν, or the least that it may be.
    fn nu(&self) -> f64 {
        match self.form {
            Smoothness::Learned(Param { bounds: Some((least, _)), is_fixed: false, .. }) => least,
            Smoothness::Learned(Param { value, .. }) => value,
            Smoothness::OneHalf => 0.5,
            Smoothness::ThreeHalves => 1.5,
            Smoothness::FiveHalves => 2.5,
            Smoothness::General(RbfMixture { nu, .. }) | Smoothness::Invalid(nu) => nu,
        }
    }
}

/// s = √(2ν)·r, capped where e⁻ˢ is long since zero so that no polynomial in it overflows.
#[inline(always)]
fn scaled(nu: f64, r2: f64) -> f64 {
    (2.0 * nu * r2).min(1e6).sqrt()
}

// The closed forms are Rasmussen & Williams (4.17).
impl Radial for Matern {
    const NAME: &str = "matern";
    const RBF_MIXTURE: Option<DrawPrecision<Self>> = Some(|kernel, shape, source| {
        let nu = shape.values.first().copied().unwrap_or(kernel.nu());
        let (u, weight) = source.tempered_gamma(nu, HighFrequencies::Lower);
        (u.recip(), weight)
    });

    fn scales(&self) -> &Scales {
        &self.scales
    }

    fn check_shape(&self) -> Result<(), String> {
        match self.form {
            Smoothness::Invalid(nu) => {
                Err(format!("nu is {nu:?}, but must be positive and finite"))
            }
            _ => Ok(()),
        }
    }

    fn profile(&self, variance: f64, shape: Shape<'_>, block: &mut [f64]) {
        match &self.form {
            Smoothness::OneHalf => vector::map(
                block,
                #[inline(always)]
                move |r2| variance * exp(-r2.sqrt()),
            ),
            Smoothness::ThreeHalves => vector::map(
                block,
                #[inline(always)]
                move |r2| {
                    let s = scaled(1.5, r2);
                    variance * ((1.0 + s) * exp(-s))
                },
            ),
            Smoothness::FiveHalves => vector::map(
                block,
                #[inline(always)]
                move |r2| {
                    let s = scaled(2.5, r2);
                    variance * ((1.0 + s + s * s * (1.0 / 3.0)) * exp(-s))
                },
            ),
            Smoothness::General(mixture) => mixture.profile(variance, block),
            Smoothness::Learned(_) => RbfMixture::new(shape.values[0]).profile(variance, block),
            Smoothness::Invalid(_) => block.fill(f64::NAN),
        }
    }

    fn slope(&self, shape: Shape<'_>, profile: &[f64], block: &mut [f64]) {
        match &self.form {
            Smoothness::OneHalf => {
                vector::zip_map(block, profile, |r2, f| if r2 > 0.0 { f / r2.sqrt() } else { 0.0 })
            }
            Smoothness::ThreeHalves => {
                vector::zip_map(block, profile, |r2, f| 3.0 * f / (1.0 + scaled(1.5, r2)))
            }
            Smoothness::FiveHalves => vector::zip_map(block, profile, |r2, f| {
                let s = scaled(2.5, r2);
                5.0 * f * (1.0 + s) / (3.0 + 3.0 * s + s * s)
            }),
            Smoothness::General(mixture) => mixture.slope(block),
            Smoothness::Learned(_) => RbfMixture::new(shape.values[0]).slope(block),
            Smoothness::Invalid(_) => block.fill(f64::NAN),
        }
    }

    fn second_derivative(&self, shape: Shape<'_>, profile: &[f64], block: &mut [f64]) {
        match &self.form {
            Smoothness::ThreeHalves => vector::zip_map(block, profile, |r2, f| {
                let s = scaled(1.5, r2);
                if s > 0.0 { 9.0 * f / (s * (1.0 + s)) } else { 0.0 }
            }),
            Smoothness::FiveHalves => vector::zip_map(block, profile, |r2, f| {
                let s = scaled(2.5, r2);
                25.0 * f / (3.0 + 3.0 * s + s * s)
            }),
            Smoothness::General(mixture) => mixture.second_derivative(block),
            Smoothness::Learned(_) => RbfMixture::new(shape.values[0]).second_derivative(block),
            Smoothness::OneHalf | Smoothness::Invalid(_) => block.fill(f64::NAN),
        }
    }

    fn third_derivative(&self) -> Option<fn(f64, f64) -> f64> {
        match self.form {
            Smoothness::ThreeHalves => {
                Some(|r2, f| if r2 > 1e-100 { 27.0 * f / scaled(1.5, r2).powi(3) } else { 0.0 })
            }
            Smoothness::FiveHalves => Some(|r2, f| {
                let s = scaled(2.5, r2);
                if s > 0.0 { 125.0 * f / (s * (3.0 + 3.0 * s + s * s)) } else { 0.0 }
            }),
            _ => None,
        }
    }

    fn log_slope_by_shape(&self, shape: Shape<'_>, block: &mut [f64]) {
        RbfMixture::new(shape.values[0]).log_slope_by_nu(block);
    }

    fn has_corner(&self) -> bool {
        self.nu() <= 1.0
    }

    fn markov_process(&self) -> Option<&'static dyn MarkovProcess> {
        match self.form {
            Smoothness::OneHalf => Some(&Cascade::<1>),
            Smoothness::ThreeHalves => Some(&Cascade::<2>),
            Smoothness::FiveHalves => Some(&Cascade::<3>),
            _ => None,
        }
    }
}

impl BuiltIn for Matern {
    const KEYS: &[(&str, KeyType)] = &[
        ("nu", KeyType::Number),
        ("learned_nu", KeyType::Param),
        ("variance", KeyType::Param),
        ("length_scale", KeyType::Params),
        ("angle", KeyType::Param),
    ];

    fn declare(&self) -> Vec<NamedParam> {
        let mut params = self.scales.declare();
        if let Smoothness::Learned(nu) = &self.form {
            params.push(NamedParam::new("nu", nu, Kind::number()));
        }
        params
    }

    fn settings(&self) -> Settings {
        match self.form {
            Smoothness::FiveHalves | Smoothness::Learned(_) => Vec::new(),
            _ => vec![("nu", self.nu())],
        }
    }

    fn restore(spec: &KernelSpec) -> Result<Self, String> {
        let kernel = Self { scales: Scales::restore(spec), form: Smoothness::FiveHalves };
        match (spec.number("nu"), spec.list("learned_nu").pop()) {
            (nu, None) => Ok(kernel.with_nu(nu.unwrap_or(2.5))),
            (None, Some(nu)) => Ok(kernel.with_learned_nu(nu)),
            _ => Err("it has both `nu` and `learned_nu`; keep one".into()),
        }
    }
}
