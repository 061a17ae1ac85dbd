//! Priors on hyperparameters.

use super::significant;
use std::f64::consts::TAU;
use std::fmt;

/// A prior density on a parameter's value, in the data's own units.
///
/// `fit` maximises the log marginal likelihood plus the log densities of the free parameters. The
/// density is that of the value, not of its logarithm, so with no data to speak of a parameter
/// goes to its prior's mode.
///
/// ```
/// use covary::prelude::*;
///
/// let about_three = Prior::log_normal(3f64.ln(), 0.1);
/// let gp = Gp::new(Rbf::new(Param::new(1.0).with_prior(about_three)));
/// let posterior = gp.fit(&[0.0, 1.0, 2.0, 3.0], &[0.1, 0.5, 0.8, 0.9])?;
/// assert!((posterior.gp().param("rbf.length_scale")? - 3.0).abs() < 0.3);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Prior(pub(crate) Family);

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(deny_unknown_fields, rename_all = "snake_case")
)]
pub(crate) enum Family {
    Normal { mean: f64, std_dev: f64 },
    LogNormal { mu: f64, sigma: f64 },
    Gamma { shape: f64, rate: f64 },
}

impl Prior {
    /// The value is normal.
    pub fn normal(mean: f64, std_dev: f64) -> Self {
        Self(Family::Normal { mean, std_dev })
    }

    /// The value's natural logarithm is normal, with mean `mu` and standard deviation `sigma`.
    pub fn log_normal(mu: f64, sigma: f64) -> Self {
        Self(Family::LogNormal { mu, sigma })
    }

    /// The density is proportional to θ^(shape − 1)·exp(−rate·θ), so the mean is shape / rate.
    ///
    /// With a shape below 1 it has no mode, and pulls a parameter towards its lower bound.
    pub fn gamma(shape: f64, rate: f64) -> Self {
        Self(Family::Gamma { shape, rate })
    }

    /// Why this cannot be the prior of a parameter with this upper bound.
    pub(super) fn fault(&self, upper: f64) -> Option<String> {
        let is_positive = |value: f64| value.is_normal() && value > 0.0;
        let (is_valid, need) = match self.0 {
            Family::Normal { mean: centre, std_dev: width }
            | Family::LogNormal { mu: centre, sigma: width } => {
                (centre.is_finite() && is_positive(width), "a finite centre and a positive width")
            }
            Family::Gamma { shape, rate } => {
                (is_positive(shape) && is_positive(rate), "a positive shape and rate")
            }
        };
        if !is_valid {
            return Some(format!("its prior is {self}, which needs {need}"));
        }
        (self.needs_positive() && upper <= 0.0)
            .then(|| format!("its prior {self} needs positive values, which its bounds rule out"))
    }

    pub(crate) fn needs_positive(&self) -> bool {
        !matches!(self.0, Family::Normal { .. })
    }

    /// A value in the bulk of the density.
    pub(crate) fn centre(&self) -> f64 {
        match self.0 {
            Family::Normal { mean, .. } => mean,
            Family::LogNormal { mu, .. } => mu.exp(),
            Family::Gamma { shape, rate } => shape / rate,
        }
    }

    pub(crate) fn log_density(&self, value: f64) -> f64 {
        let normal = |x: f64, mean: f64, std_dev: f64| {
            -0.5 * (((x - mean) / std_dev).powi(2) + TAU.ln()) - std_dev.ln()
        };
        match self.0 {
            Family::Normal { mean, std_dev } => normal(value, mean, std_dev),
            _ if value <= 0.0 => f64::NEG_INFINITY,
            Family::LogNormal { mu, sigma } => normal(value.ln(), mu, sigma) - value.ln(),
            Family::Gamma { shape, rate } => {
                shape * rate.ln() - libm::lgamma(shape) + (shape - 1.0) * value.ln() - rate * value
            }
        }
    }

    /// The log density's slope, and a positive stand-in for minus its second derivative that is
    /// exact at the mode. Both are per `unit` of the value.
    pub(crate) fn slope_and_curvature(&self, value: f64, unit: f64) -> (f64, f64) {
        let relative = unit / value;
        match self.0 {
            Family::Normal { mean, std_dev } => {
                ((mean - value) / std_dev * (unit / std_dev), (unit / std_dev).powi(2))
            }
            Family::LogNormal { mu, sigma } => {
                (((mu - value.ln()) / (sigma * sigma) - 1.0) * relative, (relative / sigma).powi(2))
            }
            Family::Gamma { shape, rate } => {
                ((shape - 1.0) * relative - rate * unit, rate * unit * relative)
            }
        }
    }
}

impl fmt::Display for Prior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, first, second) = match self.0 {
            Family::Normal { mean, std_dev } => ("normal", mean, std_dev),
            Family::LogNormal { mu, sigma } => ("log-normal", mu, sigma),
            Family::Gamma { shape, rate } => ("gamma", shape, rate),
        };
        write!(f, "{name}({}, {})", significant(first, 6), significant(second, 6))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use approx::assert_relative_eq;

    fn priors() -> [Prior; 3] {
        [Prior::normal(6.0, 0.7), Prior::log_normal(0.3, 0.4), Prior::gamma(3.5, 2.0)]
    }

    #[test]
    fn densities_integrate_to_one() {
        for prior in priors() {
            let mass: f64 =
                (0..40_000).map(|i| prior.log_density(f64::from(i) * 1e-3).exp() * 1e-3).sum();
            assert_relative_eq!(mass, 1.0, max_relative = 1e-7);
        }
    }

    #[test]
    fn slopes_and_curvatures_match_differences() {
        let modes = [6.0, (0.3f64 - 0.16).exp(), 1.25];
        for (prior, mode) in priors().into_iter().zip(modes) {
            let (f, h) = (|value| prior.log_density(value), 1e-4);
            let slope = (f(2.0 + h) - f(2.0 - h)) / (2.0 * h);
            assert_relative_eq!(
                prior.slope_and_curvature(2.0, 3.0).0,
                3.0 * slope,
                max_relative = 1e-7
            );
            let curvature = (2.0 * f(mode) - f(mode + h) - f(mode - h)) / (h * h);
            assert_relative_eq!(
                prior.slope_and_curvature(mode, 3.0).1,
                9.0 * curvature,
                max_relative = 1e-5
            );
        }
    }
}
