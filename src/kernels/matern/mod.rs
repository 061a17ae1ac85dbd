//! The Matérn kernel.

mod mixture;

use super::features::{Source, Tail};
use super::leaf::built_in;
use super::radial::{Radial, Scales};
use crate::linalg::{elementary::exp, vector};
use crate::params::{NamedParam, Param};
use mixture::Mixture;

/// The Matérn kernel: v·2^(1−ν)/Γ(ν)·s^ν·K_ν(s), where s = √(2ν)·r and r² = Σ (Δ_d / l_d)².
///
/// Its functions have ⌈ν⌉ − 1 derivatives: ν = ½ is as rough as Brownian motion, and as ν grows
/// it becomes the [`Rbf`](super::Rbf) kernel. ν is a choice of model, and `fit` does not learn it.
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
    form: Form,
}

#[derive(Clone, Debug)]
enum Form {
    OneHalf,
    ThreeHalves,
    FiveHalves,
    General(Mixture),
    Invalid(f64),
}

impl Matern {
    /// One length scale for all columns.
    pub fn new(length_scale: impl Into<Param>) -> Self {
        Self { scales: Scales::isotropic(length_scale.into()), form: Form::FiveHalves }
    }

    /// A length scale for each column, in that column's units.
    pub fn ard(length_scales: impl IntoIterator<Item: Into<Param>>) -> Self {
        Self { scales: Scales::per_column(length_scales), form: Form::FiveHalves }
    }

    /// Sets the smoothness ν, which is 5/2 by default.
    #[must_use]
    pub fn with_nu(self, nu: f64) -> Self {
        let form = match nu {
            0.5 => Form::OneHalf,
            1.5 => Form::ThreeHalves,
            2.5 => Form::FiveHalves,
            _ if nu.is_normal() && nu > 0.0 => Form::General(Mixture::new(nu)),
            _ => Form::Invalid(nu),
        };
        Self { form, ..self }
    }

    /// Sets the variance v, which is 1 by default.
    #[must_use]
    pub fn with_variance(mut self, variance: impl Into<Param>) -> Self {
        self.scales.variance = variance.into();
        self
    }

    pub(super) fn nu(&self) -> f64 {
        match self.form {
            Form::OneHalf => 0.5,
            Form::ThreeHalves => 1.5,
            Form::FiveHalves => 2.5,
            Form::General(Mixture { nu, .. }) | Form::Invalid(nu) => nu,
        }
    }

    fn declare(&self) -> Vec<NamedParam> {
        self.scales.declare()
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

    fn scales(&self) -> &Scales {
        &self.scales
    }

    fn check_shape(&self) -> Result<(), String> {
        match self.form {
            Form::Invalid(nu) => Err(format!("nu is {nu:?}, but must be positive and finite")),
            _ => Ok(()),
        }
    }

    fn profile(&self, variance: f64, _: &[f64], block: &mut [f64]) {
        match &self.form {
            Form::OneHalf => vector::map(
                block,
                #[inline(always)]
                move |r2| variance * exp(-r2.sqrt()),
            ),
            Form::ThreeHalves => vector::map(
                block,
                #[inline(always)]
                move |r2| {
                    let s = scaled(1.5, r2);
                    variance * ((1.0 + s) * exp(-s))
                },
            ),
            Form::FiveHalves => vector::map(
                block,
                #[inline(always)]
                move |r2| {
                    let s = scaled(2.5, r2);
                    variance * ((1.0 + s + s * s * (1.0 / 3.0)) * exp(-s))
                },
            ),
            Form::General(mixture) => mixture.profile(variance, block),
            Form::Invalid(_) => block.fill(f64::NAN),
        }
    }

    fn slope(&self, _: &[f64], profile: &[f64], block: &mut [f64]) {
        match &self.form {
            Form::OneHalf => {
                vector::zip_map(block, profile, |r2, f| if r2 > 0.0 { f / r2.sqrt() } else { 0.0 })
            }
            Form::ThreeHalves => {
                vector::zip_map(block, profile, |r2, f| 3.0 * f / (1.0 + scaled(1.5, r2)))
            }
            Form::FiveHalves => vector::zip_map(block, profile, |r2, f| {
                let s = scaled(2.5, r2);
                5.0 * f * (1.0 + s) / (3.0 + 3.0 * s + s * s)
            }),
            Form::General(mixture) => mixture.slope(block),
            Form::Invalid(_) => block.fill(f64::NAN),
        }
    }

    fn bend(&self, _: &[f64], profile: &[f64], block: &mut [f64]) {
        match &self.form {
            Form::ThreeHalves => vector::zip_map(block, profile, |r2, f| {
                let s = scaled(1.5, r2);
                if s > 0.0 { 9.0 * f / (s * (1.0 + s)) } else { 0.0 }
            }),
            Form::FiveHalves => vector::zip_map(block, profile, |r2, f| {
                let s = scaled(2.5, r2);
                25.0 * f / (3.0 + 3.0 * s + s * s)
            }),
            Form::General(mixture) => mixture.bend(block),
            Form::OneHalf | Form::Invalid(_) => block.fill(f64::NAN),
        }
    }

    fn has_corner(&self) -> bool {
        self.nu() <= 1.0
    }

    fn markov_order(&self) -> Option<usize> {
        (1..=3).find(|&order| self.nu() == order as f64 - 0.5)
    }

    fn draw_precision(&self, _: &[f64], source: &mut Source<'_>) -> (f64, f64) {
        let (u, weight) = source.tempered_gamma(self.nu(), Tail::Lower);
        (u.recip(), weight)
    }
}

built_in!(Matern);
