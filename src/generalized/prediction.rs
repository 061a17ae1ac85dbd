//! Predictions in the targets' own units.

use super::marginals::{Compound, Mapped};
use crate::Result;
use crate::data::{Inputs, Known, Outputs};
use crate::distribution::scores::{Marginals, distribution_methods, read_known};
use crate::distribution::{Blend, Gaussian, Marginal, Prediction};
use crate::likelihood::{Datum, Description, Scatter, noise_mixture};
use crate::numeric::{blocks, parallel};
use nalgebra::DVector;
use std::borrow::Cow;
use std::fmt;

/// The distribution of a new target, or of its expected value, at each of some points.
///
/// Its quantiles and scores are those of the [`Family`](super::Family) itself, averaged over the latent function. Counts
/// have whole quantiles, so their intervals hold at least their level. A mean or a variance is infinite if the tail is
/// that heavy. Where the latent function is a logarithm, the uncertainty about fitted values raises a mean by at most √e.
///
/// ```
/// use covary::generalized::{Family, GeneralizedGp};
/// use covary::prelude::*;
///
/// let cases = Targets::new(&[18.0, 210.0, 41.0]).with_exposures(&[1e4, 1e5, 2e4]);
/// let model = GeneralizedGp::new(Gp::new(Rbf::new(5.0)).with_mean(-6.0), Family::poisson());
/// let town = model.condition(&[0.0, 1.0, 2.0], &cases)?.predict_observed(&[1.5])?.with_exposures(&[5e4])?;
/// let (fewest, most) = town.interval(0.9)?;
/// assert!(fewest[0] > 75.0 && most[0] < 130.0 && most[0].fract() == 0.0);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone)]
pub struct GeneralizedPrediction {
    law: Law,
    /// Each point's known noise, exposure or trials.
    known: Vec<f64>,
    mean: DVector<f64>,
    variance: DVector<f64>,
}

/// All else that the distributions depend on.
#[derive(Clone)]
pub(super) struct Law {
    pub family: &'static Description,
    pub theta: Vec<f64>,
    pub nugget: f64,
    pub rounding: f64,
    pub latent: Prediction,
    /// Any other variances of the latent function from which the moments are to come.
    pub tamed_variances: Option<DVector<f64>>,
    pub log_noise: Option<Prediction>,
    /// Whether it is of targets, and not of their expected values.
    pub is_observed: bool,
    /// If the warp is in doubt, those whose average stands in its place.
    pub alternatives: Vec<Law>,
}

enum Distribution<'a> {
    Compound(Compound<'a>),
    Mapped(Mapped<'a>),
    Blend(Blend<Mapped<'a>>),
    Gaussians(Vec<Gaussian>),
}

impl Law {
    /// For a latent function of this `variance` there.
    fn at(&self, row: usize, variance: f64, known: f64) -> Distribution<'_> {
        let (&Self { family, nugget, .. }, theta) = (self, &self.theta[..]);
        let moments = |of: &Prediction| [of.mean[row], of.variance[row]];
        let (mean, link, known) = (self.latent.mean[row], family.link, known + self.rounding);
        let size = if family.support.is_discrete() { known } else { 1.0 };
        let gaussian = |mean, variance| {
            Distribution::Gaussians(vec![Gaussian { weight: 1.0, mean, variance }])
        };
        match (family.scatter, &self.log_noise) {
            _ if !self.alternatives.is_empty() => Distribution::Blend(Blend(
                self.alternatives
                    .iter()
                    .map(|law| ((self.alternatives.len() as f64).recip(), law.unwarped(row)))
                    .collect(),
            )),
            _ if !self.is_observed && size == 0.0 => gaussian(0.0, 0.0),
            _ if !self.is_observed && link.bend(theta).is_none() => gaussian(mean, variance),
            _ if !self.is_observed => Distribution::Mapped(Mapped {
                link,
                theta,
                size,
                latent: [mean, variance],
                noise: nugget,
            }),
            (Scatter::Own(likelihood) | Scatter::ScaleMixture(likelihood), _) => {
                Distribution::Compound(Compound {
                    family,
                    likelihood,
                    theta,
                    known,
                    latent: [mean, variance + nugget],
                })
            }
            (_, Some(log_noise)) => {
                Distribution::Gaussians(noise_mixture([mean, variance], moments(log_noise), known))
            }
            _ => Distribution::Mapped(Mapped {
                link,
                theta,
                size,
                latent: [mean, variance + nugget],
                noise: 0.0,
            }),
        }
    }

    /// One of the alternatives. For an expected value, the noise counts as the shift in the latent function that has the same
    /// effect at its mean, since a blend's quantile takes many tails.
    fn unwarped(&self, row: usize) -> Mapped<'_> {
        let (link, theta, mut latent) =
            (self.family.link, &self.theta[..], [self.latent.mean[row], self.latent.variance[row]]);
        if self.is_observed {
            latent[1] += self.nugget;
        } else {
            let shifted =
                link.latent(theta, link.moments(theta, [latent[0], 0.0], self.nugget)[0], 0.0)[0];
            latent[0] = if shifted.is_finite() { shifted } else { latent[0] };
        }
        Mapped { link, theta, size: 1.0, latent, noise: 0.0 }
    }

    fn moments(&self, row: usize, known: f64) -> [f64; 2] {
        let variances = self.tamed_variances.as_ref().unwrap_or(&self.latent.variance);
        let moments = match self.at(row, variances[row], known) {
            Distribution::Compound(compound) => compound.moments(),
            Distribution::Mapped(mapped) => mapped.moments(),
            Distribution::Blend(blend) => blend.moments(Mapped::moments),
            Distribution::Gaussians(parts) => {
                [parts[0].mean, parts.iter().map(|part| part.weight * part.variance).sum()]
            }
        };
        // Infinity less infinity, or times 0, is from a tail too heavy for `f64`.
        moments.map(|moment| if moment.is_nan() { f64::INFINITY } else { moment })
    }

    pub fn predicting(self, known: Vec<f64>) -> GeneralizedPrediction {
        let n = known.len();
        let all = parallel::map(blocks(0..n, 64), 1e5 * n as f64, |rows| {
            Vec::from_iter(rows.map(|row| self.moments(row, known[row])))
        })
        .concat();
        let [mean, variance] = [0, 1].map(|k| DVector::from_fn(n, |row, _| all[row][k]));
        GeneralizedPrediction { law: self, known, mean, variance }
    }
}

impl GeneralizedPrediction {
    fn with_known(self, known: Vec<f64>) -> Result<Self> {
        Ok(self.law.predicting(known))
    }

    /// The same for counts over these exposures. Scores take any that the [`Targets`](crate::Targets) carry instead.
    ///
    /// # Errors
    /// If the family has none, they are not one for each point, or one is negative or not finite.
    pub fn with_exposures(self, exposures: &(impl Inputs + ?Sized)) -> Result<Self> {
        let exposures = read_known(&self, |y| y.with_exposures(exposures))?;
        self.with_known(exposures)
    }

    /// The same for the successes in so many trials.
    ///
    /// # Errors
    /// As [`with_exposures`](Self::with_exposures), and if one is not whole.
    pub fn with_trials(self, trials: &(impl Inputs + ?Sized)) -> Result<Self> {
        let trials = read_known(&self, |y| y.with_trials(trials))?;
        self.with_known(trials)
    }

    distribution_methods!();
}

impl Marginals for GeneralizedPrediction {
    fn len(&self) -> usize {
        self.known.len()
    }

    fn accepts(&self) -> Known {
        self.law.family.accepts
    }

    fn check_support(&self, row: usize, y: f64, known: Option<f64>) -> Result<()> {
        let datum = Datum { y, known: known.unwrap_or(self.known[row]) };
        if self.law.is_observed {
            self.law.family.check(&self.law.theta, row, datum)
        } else {
            Ok(())
        }
    }

    fn error(&self, row: usize, known: Option<f64>, y: f64) -> f64 {
        y - known.map_or(self.mean[row], |known| self.law.moments(row, known)[0])
    }

    fn flops(&self) -> f64 {
        1e5
    }

    fn at(&self, row: usize, known: Option<f64>) -> impl Marginal {
        let marginal: Box<dyn Marginal + '_> =
            match self.law.at(row, self.law.latent.variance[row], known.unwrap_or(self.known[row]))
            {
                Distribution::Compound(compound) => Box::new(compound),
                Distribution::Mapped(mapped) => Box::new(mapped),
                Distribution::Blend(blend) => Box::new(blend),
                Distribution::Gaussians(parts) => Box::new(Cow::<[Gaussian]>::Owned(parts)),
            };
        marginal
    }
}

impl fmt::Debug for GeneralizedPrediction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GeneralizedPrediction")
            .field("family", &self.law.family.name)
            .field("mean", &self.mean.as_slice())
            .field("variance", &self.variance.as_slice())
            .finish_non_exhaustive()
    }
}
