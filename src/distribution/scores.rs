//! The quantiles of every predictive distribution, and its scores against targets.

use super::marginal::{Marginal, Tail};
use crate::data::{Outputs, Targets, read_targets};
use crate::error::ensure_finite;
use crate::numeric::parallel;
use crate::{Error, Result};
use nalgebra::DVector;

pub(crate) fn check_probability(what: &'static str, value: f64) -> Result<()> {
    match value > 0.0 && value < 1.0 {
        true => Ok(()),
        false => Err(Error::argument(
            what,
            format!("it is {value}, but must lie between 0 and 1, such as 0.95"),
        )),
    }
}

/// A distribution at each of some points.
pub(crate) trait Marginals: Sync {
    fn len(&self) -> usize;

    /// The distribution at one point, with any `known` noise in place of what it had.
    fn at(&self, row: usize, known: Option<f64>) -> impl Marginal;

    /// Where a tail holds this `probability`, at each point.
    fn tail_ends(&self, tail: Tail, probability: f64) -> DVector<f64> {
        let flops = 1e6 * self.len() as f64;
        parallel::map(0..self.len(), flops, |row| self.at(row, None).tail_end(tail, probability))
            .into()
    }

    fn central_interval(&self, level: f64) -> [DVector<f64>; 2] {
        [Tail::Lower, Tail::Upper].map(|tail| self.tail_ends(tail, 0.5 * (1.0 - level)))
    }
}

/// A `variance` that had some known noise in it, or none, with a `new` one in its place.
pub(super) fn replace_noise(variance: f64, old: Option<&f64>, new: Option<f64>) -> f64 {
    new.map_or(variance, |new| (variance - old.unwrap_or(&0.0)).max(0.0) + new)
}

pub(super) fn quantile(marginals: &impl Marginals, probability: f64) -> Result<DVector<f64>> {
    check_probability("probability", probability)?;
    Ok(match probability <= 0.5 {
        true => marginals.tail_ends(Tail::Lower, probability),
        false => marginals.tail_ends(Tail::Upper, 1.0 - probability),
    })
}

/// `score` for each target that is kept, given its row and its distribution with its known noise.
pub(super) fn each(
    marginals: &impl Marginals,
    y: &(impl Outputs + ?Sized),
    score: impl Fn(usize, &dyn Marginal, f64) -> Result<f64>,
) -> Result<DVector<f64>> {
    let targets = read_targets(y, marginals.len())?;
    let mut scores = DVector::zeros(marginals.len());
    for ((&row, target), noise) in
        targets.rows.iter().zip(targets.values).zip(targets.noise_variances)
    {
        scores[row] = score(row, &marginals.at(row, targets.has_noise.then_some(noise)), target)?;
    }
    ensure_finite("the score", scores.as_slice())?;
    Ok(scores.select_rows(&targets.rows))
}

/// Checks the noise that `attach` gives to targets at this many points.
pub(super) fn read_noise(
    points: usize,
    attach: impl FnOnce(Targets) -> Targets,
) -> Result<Vec<f64>> {
    Ok(read_targets(&attach(Targets::new(&vec![0.0; points])), points)?.noise_variances)
}

pub(super) fn average(scores: DVector<f64>) -> Result<f64> {
    match scores.len() {
        0 => Err(Error::argument("y", "there are no targets to score; give at least one")),
        _ => Some(scores.mean())
            .filter(|mean| mean.is_finite())
            .ok_or(Error::Overflow { what: "the score", row: None }),
    }
}

pub(super) fn log_density(
    marginals: &impl Marginals,
    y: &(impl Outputs + ?Sized),
) -> Result<DVector<f64>> {
    each(marginals, y, |row, marginal, y| {
        marginal.log_density(y).ok_or_else(|| Error::argument("prediction", format!("its variance is 0 at row {row}, so it has no density; give the model or the targets some noise")))
    })
}

pub(super) fn rmse(marginals: &impl Marginals, y: &(impl Outputs + ?Sized)) -> Result<f64> {
    let errors = each(marginals, y, |_, marginal, y| Ok(marginal.error(y)))?;
    let largest = errors.amax().max(f64::MIN_POSITIVE);
    Ok(largest * average(errors.map(|error| (error / largest).powi(2)))?.sqrt())
}

pub(super) fn coverage(
    marginals: &impl Marginals,
    y: &(impl Outputs + ?Sized),
    level: f64,
) -> Result<f64> {
    check_probability("level", level)?;
    average(each(marginals, y, |_, marginal, y| {
        Ok(f64::from(
            marginal.tail(Tail::Lower, y).min(marginal.tail(Tail::Upper, y)) >= 0.5 * (1.0 - level),
        ))
    })?)
}

/// The public methods of a type of [`Marginals`] that has the fields `mean` and `variance`.
macro_rules! distribution_methods {
    () => {
        /// The mean at each point.
        pub fn mean(&self) -> &DVector<f64> {
            &self.mean
        }

        /// The variance at each point, which is never negative.
        pub fn variance(&self) -> &DVector<f64> {
            &self.variance
        }

        /// The standard deviation at each point.
        pub fn std_dev(&self) -> DVector<f64> {
            self.variance.map(f64::sqrt)
        }

        /// The value at each point that has this `probability` below it.
        ///
        /// # Errors
        /// If `probability` is not strictly between 0 and 1.
        pub fn quantile(&self, probability: f64) -> Result<DVector<f64>> {
            super::scores::quantile(self, probability)
        }

        /// The lower and upper ends of the central interval that holds `level` of the probability.
        ///
        /// # Errors
        /// If `level` is not strictly between 0 and 1.
        pub fn interval(&self, level: f64) -> Result<(DVector<f64>, DVector<f64>)> {
            super::scores::check_probability("level", level)?;
            Ok(self.central_interval(level).into())
        }

        /// The same with each point's own known noise variance, in place of the typical one that
        /// `predict_observed` included.
        ///
        /// # Errors
        /// If the variances are not one for each point, or one is negative or not finite.
        pub fn with_noise_variances(self, variances: &(impl Inputs + ?Sized)) -> Result<Self> {
            let noise =
                super::scores::read_noise(self.len(), |y| y.with_noise_variances(variances))?;
            self.with_known_noise(noise)
        }

        /// The same for standard deviations, such as error bars.
        ///
        /// # Errors
        /// As [`with_noise_variances`](Self::with_noise_variances).
        pub fn with_noise_std_devs(self, std_devs: &(impl Inputs + ?Sized)) -> Result<Self> {
            let noise = super::scores::read_noise(self.len(), |y| y.with_noise_std_devs(std_devs))?;
            self.with_known_noise(noise)
        }

        /// The log density of each target. Known noise that [`Targets`](crate::Targets) carries takes
        /// the place of any in the prediction, so it counts once. Rows that it skips are left out of
        /// the result.
        ///
        /// To score observations, predict them with `predict_observed`.
        ///
        /// # Errors
        /// If the targets are invalid or are not one for each point, or a variance is 0, where there
        /// is no density.
        pub fn log_density(&self, y: &(impl Outputs + ?Sized)) -> Result<DVector<f64>> {
            super::scores::log_density(self, y)
        }

        /// The average of [`log_density`](Self::log_density), which rewards both accuracy and honest
        /// error bars. Higher is better.
        ///
        /// # Errors
        /// As [`log_density`](Self::log_density), and if there are no targets.
        pub fn mean_log_density(&self, y: &(impl Outputs + ?Sized)) -> Result<f64> {
            super::scores::average(self.log_density(y)?)
        }

        /// The root mean square error of the mean.
        ///
        /// # Errors
        /// If the targets are invalid, are not one for each point, or are none.
        pub fn rmse(&self, y: &(impl Outputs + ?Sized)) -> Result<f64> {
            super::scores::rmse(self, y)
        }

        /// The fraction of the targets that lie within the [`interval`](Self::interval) for `level`,
        /// with their own known noise if they carry any. For honest error bars it is near `level`.
        ///
        /// # Errors
        /// As [`rmse`](Self::rmse), and if `level` is not strictly between 0 and 1.
        pub fn coverage(&self, y: &(impl Outputs + ?Sized), level: f64) -> Result<f64> {
            super::scores::coverage(self, y, level)
        }

        /// The average continuous ranked probability score, in the targets' units. It is to a distribution
        /// what the absolute error is to a single value, and one far target cannot swamp it. Lower is better.
        ///
        /// # Errors
        /// As [`rmse`](Self::rmse).
        pub fn crps(&self, y: &(impl Outputs + ?Sized)) -> Result<f64> {
            super::scores::average(super::scores::each(self, y, |_, marginal, y| {
                Ok(marginal.crps(y))
            })?)
        }
    };
}

pub(super) use distribution_methods;
