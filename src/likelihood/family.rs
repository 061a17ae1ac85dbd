//! What a family of targets gives `generalized`.

use super::{Datum, Link, ObservationModel};
use crate::data::{Known, Observations};
use crate::params::{Kind, NamedParam, Param};
use crate::{Error, Result};
use rand::Rng;

pub(crate) struct Description {
    /// That of its constructor, which is also how it is saved.
    pub name: &'static str,
    pub support: Support,
    pub accepts: Known,
    /// From the latent function to the mean of a target, or for Gaussian scatter to the target itself.
    pub link: &'static dyn Link,
    pub scatter: Scatter,
    /// Its own parameters, with their defaults, which suit any rows that there are.
    pub params: fn(Option<&Observations>) -> Vec<NamedParam>,
}

impl Description {
    /// Refuses a target that is impossible. A learned link may narrow the support.
    pub fn check(&self, theta: &[f64], row: usize, datum: Datum) -> Result<()> {
        let is_unlinked = || {
            self.support == Support::Real
                && datum.y <= 0.0
                && !self.link.latent(theta, datum.y, 0.0)[0].is_finite()
        };
        let Some(fault) = if is_unlinked() { Support::Positive } else { self.support }.fault(datum)
        else {
            return Ok(());
        };
        Err(Error::argument(
            "y",
            format!("row {row} has {:?}, but for `{}` {fault}", datum.y, self.name),
        ))
    }
}

/// How targets lie about the latent function.
#[derive(Clone, Copy)]
pub(crate) enum Scatter {
    /// By their own distribution. Any noise variance is that of an effect of each row on the latent function.
    Own(&'static dyn Conditional),
    /// By Gaussian noise whose precision is drawn for each row. The first of its θ is the noise variance.
    ScaleMixture(&'static dyn Conditional),
    /// Their link has Gaussian noise.
    Gaussian,
    /// By Gaussian noise whose log variance is a second process.
    Varying,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Support {
    Real,
    Positive,
    Counts,
    Successes,
    Proportions,
}

impl Support {
    pub fn is_discrete(self) -> bool {
        matches!(self, Self::Counts | Self::Successes)
    }

    /// Why a target is impossible, and the way on.
    fn fault(self, Datum { y, known }: Datum) -> Option<String> {
        let is_count = (0.0..=9e15).contains(&y) && y.fract() == 0.0;
        let fault = match self {
            Self::Positive if y <= 0.0 => {
                "it must be positive; for counts use `poisson`, and for either sign a new `warped`"
            }
            Self::Counts if !is_count => {
                "a count is a whole number from 0 to 9e15; for a rate, give the count and `Targets::with_exposures`"
            }
            Self::Counts if known == 0.0 && y > 0.0 => {
                "an exposure of 0 allows no count; correct one, or drop the row"
            }
            Self::Successes if !is_count => {
                "successes are a whole number from 0 to 9e15; for a proportion, give them and `Targets::with_trials`, or use `beta`"
            }
            Self::Successes if y > known => {
                return Some(format!(
                    "it can be no more than its trials, which are {known}; give those with `Targets::with_trials`"
                ));
            }
            Self::Proportions if y == 0.0 || y == 1.0 => {
                "exactly 0 or 1 has no density; if it is a share of some trials use `binomial`, or else move all n targets inwards, to (y·(n − 1) + ½)/n"
            }
            Self::Proportions if !(0.0..1.0).contains(&y) => {
                "a proportion lies between 0 and 1; divide percentages by 100"
            }
            _ => return None,
        };
        Some(fault.into())
    }
}

/// The distribution of a target given the latent function, as predictions need it.
pub(crate) trait Conditional: ObservationModel {
    /// The probability of the target and all below it, and of it and all above. It lies within the support.
    fn tails(&self, theta: &[f64], datum: Datum, f: f64) -> [f64; 2];

    /// A target's mean and variance, from those of the response.
    fn moments(&self, theta: &[f64], known: f64, response: [f64; 2]) -> [f64; 2];

    fn draw(&self, theta: &[f64], known: f64, f: f64, rng: &mut dyn Rng) -> f64;
}

/// It acts on the latent scale much as a noise variance does.
pub(super) fn dispersion(_: Option<&Observations>) -> Vec<NamedParam> {
    vec![NamedParam::new("dispersion", Param::default_of(0.1), Kind::noise_variance())]
}
