//! The families, as users choose them.

use crate::data::Observations;
use crate::kernels::{BoxedKernel, Kernel};
use crate::likelihood::{self, Description, Scatter, default_noise_kernel};
use crate::numeric::Points;
use crate::params::{NamedParam, Param, Role};
use crate::{Error, Result};
use std::fmt;

/// How targets come from the latent function f of a [`GeneralizedGp`](super::GeneralizedGp).
///
/// A setting that belongs to another family is an error where the model meets data.
///
/// ```
/// use covary::generalized::{Family, GeneralizedGp};
/// use covary::prelude::*;
///
/// let family = Family::student_t().with_degrees_of_freedom(Param::fixed(3.0));
/// assert_eq!(GeneralizedGp::new(Gp::new(Rbf::new(1.0)), family).param("degrees_of_freedom")?, 3.0);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone)]
pub struct Family {
    pub(super) description: &'static Description,
    pub(super) own: Vec<NamedParam>,
    pub(super) noise_kernel: Option<BoxedKernel>,
    /// A setting that it does not have.
    stray: Option<String>,
}

impl Family {
    pub(super) fn of(description: &'static Description) -> Self {
        let noise_kernel = matches!(description.scatter, Scatter::Varying)
            .then(|| default_noise_kernel(Points::NONE));
        Self { description, own: (description.params)(None), noise_kernel, stray: None }
    }

    /// For outliers: f plus Student's t noise, whose squared scale is the `noise_variance` plus any that is known.
    ///
    /// Its `degrees_of_freedom` start at 4, and are learned between 2.1 and 100, under a wide prior whose mode is 10.
    pub fn student_t() -> Self {
        Self::of(&likelihood::STUDENT_T)
    }

    /// For counts, whose mean and variance are exp(f) times any [exposure](crate::Targets::with_exposures).
    pub fn poisson() -> Self {
        Self::of(&likelihood::POISSON)
    }

    /// For counts that scatter more. Their mean μ is as for [`poisson`](Self::poisson), and their variance is
    /// μ + `dispersion`·μ².
    pub fn negative_binomial() -> Self {
        Self::of(&likelihood::NEGATIVE_BINOMIAL)
    }

    /// For the successes in some [trials](crate::Targets::with_trials), or else in one. Each has the probability
    /// 1/(1 + exp(−f)).
    pub fn binomial() -> Self {
        Self::of(&likelihood::BINOMIAL)
    }

    /// For proportions strictly between 0 and 1. Their mean is μ = 1/(1 + exp(−f)), and their shapes are μ and 1 − μ
    /// over the `dispersion`.
    pub fn beta() -> Self {
        Self::of(&likelihood::BETA)
    }

    /// For positive targets whose logarithm is f plus Gaussian noise.
    pub fn log_normal() -> Self {
        Self::of(&likelihood::LOG_NORMAL)
    }

    /// For skewed targets, which a learned rising map turns into f plus Gaussian noise. If all are positive, so are
    /// its predictions.
    ///
    /// The map's parameters begin with `warp.`, and come from the data unless they are set.
    pub fn warped() -> Self {
        Self::of(&likelihood::WARPED)
    }

    /// For f plus Gaussian noise whose log variance is a [second process](super::GeneralizedPosterior::log_noise), about
    /// the log of the `noise_variance`. Any known noise adds to it. Rows at one point cost as much as one.
    pub fn varying_noise() -> Self {
        Self::of(&likelihood::VARYING_NOISE)
    }

    /// Sets the ν of [`student_t`](Self::student_t). At 2 or below, predictions have an infinite variance.
    #[must_use]
    pub fn with_degrees_of_freedom(self, nu: impl Into<Param>) -> Self {
        let (nu, default) = (nu.into(), (likelihood::STUDENT_T.params)(None).remove(0).param);
        let holds =
            |&(lower, upper): &(f64, f64)| !nu.is_fixed && (lower..=upper).contains(&nu.value);
        let bounds = nu.bounds.or(default.bounds.filter(holds));
        self.with("degrees_of_freedom", Param { bounds, ..nu })
    }

    /// Sets that of [`negative_binomial`](Self::negative_binomial) or [`beta`](Self::beta), which is 0.1 and free by default.
    #[must_use]
    pub fn with_dispersion(self, dispersion: impl Into<Param>) -> Self {
        self.with("dispersion", dispersion.into())
    }

    /// Sets the kernel of the log variance in [`varying_noise`](Self::varying_noise). Its parameters begin with `noise.`.
    ///
    /// By default it is a Matérn 3/2 with a length scale for each column, under priors that favour a slow change.
    #[must_use]
    pub fn with_noise_kernel(self, kernel: impl Kernel) -> Self {
        match self.noise_kernel {
            Some(_) => Self { noise_kernel: Some(kernel.boxed()), ..self },
            None => Self { stray: Some("noise kernel".into()), ..self },
        }
    }

    pub(super) fn with(mut self, name: &str, param: Param) -> Self {
        match self.own.iter_mut().find(|own| own.name == name) {
            Some(own) => own.param = param,
            None => self.stray = Some(name.into()),
        }
        self
    }

    pub(super) fn check(&self) -> Result<()> {
        let refusal =
            |stray| Error::argument("family", format!("`{self}` has no {stray:?}; leave it out"));
        self.stray.as_ref().map(refusal).map_or(Ok(()), Err)
    }

    /// What fills each of its slots.
    pub(super) fn params(&self) -> impl Iterator<Item = NamedParam> {
        let of_noise = self.noise_kernel.iter().flat_map(Kernel::params).map(|mut named| {
            // A logarithm has no unit, and the targets' periodogram says nothing of the noise.
            named.kind.y_power = 0.0;
            named.kind.role =
                if named.kind.role == Role::Period { Role::Scale } else { named.kind.role };
            NamedParam { name: format!("noise.{}", named.name), ..named }
        });
        self.own.iter().cloned().chain(of_noise)
    }

    pub(super) fn slots_mut(&mut self) -> impl Iterator<Item = &mut Param> {
        self.own
            .iter_mut()
            .map(|own| &mut own.param)
            .chain(self.noise_kernel.iter_mut().flat_map(BoxedKernel::slots_mut))
    }

    /// Its noise kernel, if that is no longer the default.
    pub(super) fn written_kernel(&self) -> Option<&BoxedKernel> {
        self.noise_kernel.as_ref().filter(|kernel| {
            kernel.params().iter().any(|named| named.param.is_written) || kernel.tree().slots == 0
        })
    }

    /// With whatever was not written taken from the data.
    pub(super) fn suited_to(&self, data: &Observations) -> Self {
        let own = self.own.iter().zip((self.description.params)(Some(data)));
        let noise_kernel = self
            .written_kernel()
            .cloned()
            .or_else(|| self.noise_kernel.as_ref().map(|_| default_noise_kernel(data.points())));
        Self {
            own: own
                .map(|(own, default)| if own.param.is_written { own.clone() } else { default })
                .collect(),
            noise_kernel,
            ..self.clone()
        }
    }
}

/// The name of its constructor.
impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.description.name)
    }
}

impl fmt::Debug for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Family")
            .field("name", &self.description.name)
            .field("params", &Vec::from_iter(self.params()))
            .finish()
    }
}
