//! The distribution of a series at some times.

use super::transform::{Rounded, Transform, Transformed};
use crate::Result;
use crate::data::{Known, Outputs};
use crate::distribution::scores::{Marginals, distribution_methods};
use crate::distribution::{Blend, Marginal};
use crate::error::ensure_finite;
use crate::generalized::GeneralizedPrediction;
use crate::gp::Prediction;
use crate::numeric::{blocks, parallel};
use nalgebra::DVector;
use std::fmt;

/// The forecast at each of some times, in the targets' units.
///
/// It is a mixture over the models and the uncertainty about their scale, so it may be skewed and has heavier tails than a Gaussian.
/// `quantile(0.5)` is the best guess if errors cost in proportion to their size. Counts have whole quantiles.
///
/// ```
/// use covary::forecast::Forecaster;
///
/// let posterior = Forecaster::new().fit(&[1, 2, 3, 4, 5, 6], &[10.2, 11.1, 11.8, 13.1, 14.0, 14.8])?;
/// let forecast = posterior.predict_observed(&[7, 8])?;
/// assert!(forecast.rmse(&[15.9, 16.8])? < 0.5 && forecast.coverage(&[15.9, 16.8], 0.8)? == 1.0);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone)]
pub struct Forecast {
    law: Law,
    mean: DVector<f64>,
    variance: DVector<f64>,
}

#[derive(Clone)]
enum Law {
    Mixture(Mixed),
    Counts(Box<GeneralizedPrediction>),
}

#[derive(Clone)]
pub(super) struct Mixed {
    /// Each model's weight and transform, with its prediction on the latent scale and the noise variance in that.
    pub members: Vec<(f64, Transform, Prediction, f64)>,
    /// Multiples of the variance, each after its weight.
    pub scales: [(f64, f64); 3],
    /// A further multiple at each point.
    pub factors: Vec<f64>,
    pub is_rounded: bool,
}

impl Mixed {
    fn at(&self, row: usize) -> Blend<Transformed> {
        let parts = self.members.iter().flat_map(|&(weight, transform, ref latent, noise)| {
            let (mean, variance) = (latent.mean()[row], latent.variance()[row] * self.factors[row]);
            let part =
                move |scale: f64| Transformed::new(transform, [mean, scale * variance], noise);
            self.scales.map(|(share, scale)| (weight * share, part(scale)))
        });
        Blend(parts.collect())
    }
}

impl Forecast {
    pub(super) fn mixing(mixed: Mixed) -> Result<Self> {
        let n = mixed.members[0].2.len();
        let moments = |rows: std::ops::Range<usize>| {
            Vec::from_iter(rows.map(|row| mixed.at(row).moments(|part| part.moments())))
        };
        let all = parallel::map(blocks(0..n, 64), 1e5 * n as f64, moments).concat();
        let [mean, variance] = [0, 1].map(|k| DVector::from_fn(n, |row, _| all[row][k]));
        ensure_finite("the variance", variance.as_slice())?;
        Ok(Self { law: Law::Mixture(mixed), mean, variance })
    }

    pub(super) fn of_counts(counts: GeneralizedPrediction) -> Result<Self> {
        let (mean, variance) = (counts.mean().clone(), counts.variance().clone());
        ensure_finite("the variance", variance.as_slice())?;
        Ok(Self { law: Law::Counts(counts.into()), mean, variance })
    }

    distribution_methods!(with no known noise);
}

impl Marginals for Forecast {
    fn len(&self) -> usize {
        self.mean.len()
    }

    fn accepts(&self) -> Known {
        Known::Nothing
    }

    fn check_support(&self, row: usize, y: f64, known: Option<f64>) -> Result<()> {
        match &self.law {
            Law::Counts(counts) => counts.check_support(row, y, known),
            Law::Mixture(mixed)
                if mixed.members.iter().any(|&(_, transform, ..)| {
                    Transform { is_rounded: mixed.is_rounded, ..transform }.takes(y)
                }) =>
            {
                Ok(())
            }
            Law::Mixture(_) => {
                let reason = format!(
                    "row {row} is {y}, to which the forecast gives no probability; score it by `crps`"
                );
                Err(crate::Error::argument("y", reason))
            }
        }
    }

    fn error(&self, row: usize, _: Option<f64>, y: f64) -> f64 {
        y - self.mean[row]
    }

    fn flops(&self) -> f64 {
        1e5
    }

    fn at(&self, row: usize, _: Option<f64>) -> impl Marginal {
        let marginal: Box<dyn Marginal + '_> = match &self.law {
            Law::Mixture(mixed) if mixed.is_rounded => Box::new(Rounded(mixed.at(row))),
            Law::Mixture(mixed) => Box::new(mixed.at(row)),
            Law::Counts(counts) => Box::new(counts.at(row, None)),
        };
        marginal
    }
}

impl fmt::Debug for Forecast {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Forecast")
            .field("mean", &self.mean.as_slice())
            .field("variance", &self.variance.as_slice())
            .finish_non_exhaustive()
    }
}
