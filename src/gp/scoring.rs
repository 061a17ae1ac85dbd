//! Scores of predictions against targets, for a Gaussian or a mixture of them at each point.

use super::Gaussian;
use crate::data::{Outputs, Targets, read_targets};
use crate::error::ensure_finite;
use crate::linalg::log_sum_exp;
use crate::{Error, Result};
use nalgebra::DVector;
use std::f64::consts::TAU;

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
pub(super) trait Marginals {
    fn len(&self) -> usize;

    fn parts(&self, row: usize) -> impl Iterator<Item = Gaussian>;

    /// The known noise within each point's variances, or nothing.
    fn known_noise(&self) -> &[f64];

    /// A point's `variance`, with this `known` noise in place of what it had.
    fn replace_noise(&self, row: usize, variance: f64, known: f64) -> f64 {
        (variance - self.known_noise().get(row).unwrap_or(&0.0)).max(0.0) + known
    }
}

/// `score` for each target that is kept, given its row and its distribution with its known noise.
fn each(
    marginals: &impl Marginals,
    y: &(impl Outputs + ?Sized),
    score: impl Fn(usize, &[Gaussian], f64) -> Result<f64>,
) -> Result<DVector<f64>> {
    let targets = read_targets(y, marginals.len())?;
    let (mut scores, mut parts) = (DVector::zeros(marginals.len()), Vec::new());
    for ((&row, target), noise) in
        targets.rows.iter().zip(targets.values).zip(targets.noise_variances)
    {
        parts.clear();
        parts.extend(marginals.parts(row));
        for part in parts.iter_mut().filter(|_| targets.has_noise) {
            part.variance = marginals.replace_noise(row, part.variance, noise);
        }
        scores[row] = score(row, &parts, target)?;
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
    each(marginals, y, |row, parts, y| {
        if parts.iter().any(|part| part.variance == 0.0) {
            let reason = format!(
                "its variance is 0 at row {row}, so it has no density; give the model or the targets some noise"
            );
            return Err(Error::argument("prediction", reason));
        }
        let logs = parts.iter().map(|&Gaussian { weight, mean, variance }| {
            weight.ln() - 0.5 * (((y - mean) / variance.sqrt()).powi(2) + TAU.ln() + variance.ln())
        });
        Ok(log_sum_exp(logs))
    })
}

pub(super) fn rmse(marginals: &impl Marginals, y: &(impl Outputs + ?Sized)) -> Result<f64> {
    let errors = each(marginals, y, |_, parts, y| {
        Ok(parts.iter().map(|part| part.weight * (y - part.mean)).sum())
    })?;
    let largest = errors.amax().max(f64::MIN_POSITIVE);
    Ok(largest * average(errors.map(|error| (error / largest).powi(2)))?.sqrt())
}

pub(super) fn coverage(
    marginals: &impl Marginals,
    y: &(impl Outputs + ?Sized),
    level: f64,
) -> Result<f64> {
    check_probability("level", level)?;
    average(each(marginals, y, |_, parts, y| {
        let tail = |side: usize| parts.iter().map(|part| part.tail(side, y)).sum::<f64>();
        Ok(f64::from(tail(0).min(tail(1)) >= 0.5 * (1.0 - level)))
    })?)
}

/// The methods that score a type of [`Marginals`], and that set its known noise.
macro_rules! scoring_methods {
    () => {
        /// The same with each point's own known noise variance, in place of the typical one that
        /// `predict_observed` included.
        ///
        /// # Errors
        /// If the variances are not one for each point, or one is negative or not finite.
        pub fn with_noise_variances(self, variances: &(impl Inputs + ?Sized)) -> Result<Self> {
            let noise = scoring::read_noise(self.len(), |y| y.with_noise_variances(variances))?;
            self.with_known_noise(noise)
        }

        /// The same for standard deviations, such as error bars.
        ///
        /// # Errors
        /// As [`with_noise_variances`](Self::with_noise_variances).
        pub fn with_noise_std_devs(self, std_devs: &(impl Inputs + ?Sized)) -> Result<Self> {
            let noise = scoring::read_noise(self.len(), |y| y.with_noise_std_devs(std_devs))?;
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
            scoring::log_density(self, y)
        }

        /// The average of [`log_density`](Self::log_density), which rewards both accuracy and honest
        /// error bars. Higher is better.
        ///
        /// # Errors
        /// As [`log_density`](Self::log_density), and if there are no targets.
        pub fn mean_log_density(&self, y: &(impl Outputs + ?Sized)) -> Result<f64> {
            scoring::average(self.log_density(y)?)
        }

        /// The root mean square error of the mean.
        ///
        /// # Errors
        /// If the targets are invalid, are not one for each point, or are none.
        pub fn rmse(&self, y: &(impl Outputs + ?Sized)) -> Result<f64> {
            scoring::rmse(self, y)
        }

        /// The fraction of the targets that lie within the [`interval`](Self::interval) for `level`,
        /// with their own known noise if they carry any. For honest error bars it is near `level`.
        ///
        /// # Errors
        /// As [`rmse`](Self::rmse), and if `level` is not strictly between 0 and 1.
        pub fn coverage(&self, y: &(impl Outputs + ?Sized), level: f64) -> Result<f64> {
            scoring::coverage(self, y, level)
        }
    };
}

pub(super) use scoring_methods;
