//! The quantiles of every predictive distribution, and its scores against targets.

use super::marginal::{Marginal, Tail};
use crate::data::{Known, Outputs, Targets, read_targets};
use crate::numeric::{blocks, parallel};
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

    fn accepts(&self) -> Known {
        Known::Noise
    }

    /// Refuses a target that has no density under the distribution at a `row`, with what is `known` of it.
    fn check_support(&self, _row: usize, _y: f64, _known: Option<f64>) -> Result<()> {
        Ok(())
    }

    /// y less the mean at a `row`.
    fn error(&self, row: usize, known: Option<f64>, y: f64) -> f64;

    /// The cost of one score.
    fn flops(&self) -> f64 {
        0.0
    }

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
pub(crate) fn replace_noise(variance: f64, old: Option<&f64>, new: Option<f64>) -> f64 {
    new.map_or(variance, |new| (variance - old.unwrap_or(&0.0)).max(0.0) + new)
}

pub(crate) fn quantile(marginals: &impl Marginals, probability: f64) -> Result<DVector<f64>> {
    check_probability("probability", probability)?;
    Ok(match probability <= 0.5 {
        true => marginals.tail_ends(Tail::Lower, probability),
        false => marginals.tail_ends(Tail::Upper, 1.0 - probability),
    })
}

/// `score` for each target that is kept, given its row and its distribution with its known noise.
pub(crate) fn each(
    marginals: &impl Marginals,
    y: &(impl Outputs + ?Sized),
    score: impl Fn(usize, Option<f64>, &dyn Marginal, f64) -> Result<f64> + Sync,
) -> Result<DVector<f64>> {
    let targets = read_targets(y, marginals.len(), marginals.accepts())?;
    let count = targets.rows.len();
    let kept = parallel::map(blocks(0..count, 16), marginals.flops() * count as f64, |part| {
        let one = |i: usize| {
            let (row, known) = (targets.rows[i], targets.has_known.then(|| targets.known[i]));
            score(row, known, &marginals.at(row, known), targets.values[i])
        };
        part.map(one).collect::<Result<Vec<_>>>()
    });
    let kept = kept.into_iter().collect::<Result<Vec<_>>>()?.concat();
    match kept.iter().position(|score| !score.is_finite()) {
        Some(i) => Err(Error::Overflow { what: "the score", row: Some(targets.rows[i]) }),
        None => Ok(kept.into()),
    }
}

/// Checks what `attach` tells of a target at each point.
pub(crate) fn read_known(
    marginals: &impl Marginals,
    attach: impl FnOnce(Targets) -> Targets,
) -> Result<Vec<f64>> {
    let targets = attach(Targets::new(&vec![0.0; marginals.len()]));
    Ok(read_targets(&targets, marginals.len(), marginals.accepts())?.known)
}

pub(crate) fn average(scores: DVector<f64>) -> Result<f64> {
    match scores.len() {
        0 => Err(Error::argument("y", "there are no targets to score; give at least one")),
        _ => Some(scores.mean())
            .filter(|mean| mean.is_finite())
            .ok_or(Error::Overflow { what: "the score", row: None }),
    }
}

pub(crate) fn log_density(
    marginals: &impl Marginals,
    y: &(impl Outputs + ?Sized),
) -> Result<DVector<f64>> {
    each(marginals, y, |row, known, marginal, y| {
        marginals.check_support(row, y, known)?;
        marginal.log_density(y).ok_or_else(|| Error::argument("prediction", format!("its variance is 0 at row {row}, so it has no density; give the model or the targets some noise")))
    })
}

pub(crate) fn rmse(marginals: &impl Marginals, y: &(impl Outputs + ?Sized)) -> Result<f64> {
    let errors = each(marginals, y, |row, known, _, y| Ok(marginals.error(row, known, y)))?;
    let largest = errors.amax().max(f64::MIN_POSITIVE);
    Ok(largest * average(errors.map(|error| (error / largest).powi(2)))?.sqrt())
}

pub(crate) fn coverage(
    marginals: &impl Marginals,
    y: &(impl Outputs + ?Sized),
    level: f64,
) -> Result<f64> {
    check_probability("level", level)?;
    average(each(marginals, y, |_, _, marginal, y| {
        Ok(f64::from(
            marginal.tail(Tail::Lower, y).min(marginal.tail(Tail::Upper, y)) >= 0.5 * (1.0 - level),
        ))
    })?)
}

/// The public methods of a type of [`Marginals`] that has the fields `mean` and `variance`.
macro_rules! distribution_methods {
    () => {
        distribution_methods!(with no known noise);

        /// The same with each point's own known noise variance, in place of the typical one that
        /// `predict_observed` included.
        ///
        /// # Errors
        /// If the variances are not one for each point, or one is negative or not finite.
        pub fn with_noise_variances(self, variances: &(impl Inputs + ?Sized)) -> Result<Self> {
            let noise = $crate::distribution::scores::read_known(&self, |y| {
                y.with_noise_variances(variances)
            })?;
            self.with_known(noise)
        }

        /// The same for standard deviations, such as error bars.
        ///
        /// # Errors
        /// As [`with_noise_variances`](Self::with_noise_variances).
        pub fn with_noise_std_devs(self, std_devs: &(impl Inputs + ?Sized)) -> Result<Self> {
            let noise = $crate::distribution::scores::read_known(&self, |y| {
                y.with_noise_std_devs(std_devs)
            })?;
            self.with_known(noise)
        }
    };
    (with no known noise) => {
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
            $crate::distribution::scores::quantile(self, probability)
        }

        /// The lower and upper ends of the central interval that holds `level` of the probability.
        ///
        /// # Errors
        /// If `level` is not strictly between 0 and 1.
        pub fn interval(&self, level: f64) -> Result<(DVector<f64>, DVector<f64>)> {
            $crate::distribution::scores::check_probability("level", level)?;
            Ok(self.central_interval(level).into())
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
            $crate::distribution::scores::log_density(self, y)
        }

        /// The average of [`log_density`](Self::log_density), which rewards both accuracy and honest
        /// error bars. Higher is better.
        ///
        /// # Errors
        /// As [`log_density`](Self::log_density), and if there are no targets.
        pub fn mean_log_density(&self, y: &(impl Outputs + ?Sized)) -> Result<f64> {
            $crate::distribution::scores::average(self.log_density(y)?)
        }

        /// The root mean square error of the mean.
        ///
        /// # Errors
        /// If the targets are invalid, are not one for each point, or are none.
        pub fn rmse(&self, y: &(impl Outputs + ?Sized)) -> Result<f64> {
            $crate::distribution::scores::rmse(self, y)
        }

        /// The fraction of the targets that lie within the [`interval`](Self::interval) for `level`,
        /// with their own known noise if they carry any. For honest error bars it is near `level`.
        ///
        /// # Errors
        /// As [`rmse`](Self::rmse), and if `level` is not strictly between 0 and 1.
        pub fn coverage(&self, y: &(impl Outputs + ?Sized), level: f64) -> Result<f64> {
            $crate::distribution::scores::coverage(self, y, level)
        }

        /// The average continuous ranked probability score, in the targets' units. It is to a distribution
        /// what the absolute error is to a single value, and one far target cannot swamp it. Lower is better.
        ///
        /// # Errors
        /// As [`rmse`](Self::rmse).
        pub fn crps(&self, y: &(impl Outputs + ?Sized)) -> Result<f64> {
            $crate::distribution::scores::average($crate::distribution::scores::each(
                self,
                y,
                |_, _, marginal, y| Ok(marginal.crps(y)),
            )?)
        }
    };
}

pub(crate) use distribution_methods;
