//! The rules that say how much a point is worth trying.

use crate::numeric::normal::log_cdf;
use crate::{Error, Result};
use std::f64::consts::PI;
use std::fmt;
use std::sync::Arc;

/// How to choose the next point. The default is [expected improvement](Self::expected_improvement).
///
/// The formulas are for maximising. To minimise, each is used on the negated objective. Several objectives take only
/// the default, which is then expected hypervolume improvement.
///
/// With measured constraints or failures, the score is the logarithm of the improvement that the rule hopes for, plus
/// that of the [chance](super::Optimizer::feasibility) of a feasible result. Until one is feasible it is the chance alone.
///
/// ```
/// use covary::bayes_opt::{Acquisition, Dimension, Optimizer};
///
/// let optimizer = Optimizer::maximizing([Dimension::linear(0.0, 3.0)]);
/// let best = optimizer.with_acquisition(Acquisition::ucb(4.0)).run(12, |x| x[0].sin())?;
/// assert!(best.value() > 0.999);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Acquisition(pub(super) Rule);

#[derive(Clone, Debug, Default)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(deny_unknown_fields, rename_all = "snake_case")
)]
pub(super) enum Rule {
    #[default]
    ExpectedImprovement,
    Ucb {
        beta: f64,
    },
    ScheduledUcb {
        delta: f64,
        factor: f64,
    },
    Thompson,
    #[cfg_attr(feature = "serde", serde(skip))]
    CustomRule(CustomRule),
}

#[derive(Clone)]
pub(super) struct CustomRule(pub Arc<dyn Fn(&Belief<'_>) -> f64 + Send + Sync>);

impl fmt::Debug for CustomRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl Acquisition {
    /// log E[max(f − best, 0)], where *best* is the best posterior mean at any point tried.
    ///
    /// In log space it keeps its slope however unlikely an improvement is.
    pub fn expected_improvement() -> Self {
        Self(Rule::ExpectedImprovement)
    }

    /// GP-UCB, μ + √β·σ, with a constant β ≥ 0. A β of 4 is two standard deviations.
    pub fn ucb(beta: f64) -> Self {
        Self(Rule::Ucb { beta })
    }

    /// GP-UCB with `factor` times the βₜ of Srinivas et al. (2010), where t counts the points tried
    /// and pending, and this one.
    ///
    /// | Space | βₜ |
    /// |---|---|
    /// | N candidates, or a box of N whole points | 2·ln(N·t²π²/6δ) |
    /// | Any other box, of d dimensions | 2·ln(2t²π²/3δ) + 2d·ln(t²·d·√ln(4d/δ)), which takes their a, b and r as 1 |
    ///
    /// With a `factor` of 1 their bound on the regret fails with probability `delta`, such as 0.1. It
    /// is cautious, and explores for long: 0.2 finds an optimum sooner.
    pub fn scheduled_ucb(delta: f64, factor: f64) -> Self {
        Self(Rule::ScheduledUcb { delta, factor })
    }

    /// Thompson sampling: the best point of a function drawn from the posterior.
    ///
    /// The draw is a [pathwise one](crate::Posterior::sample_approximate_function), so the kernel
    /// must be made of the built-in ones.
    pub fn thompson() -> Self {
        Self(Rule::Thompson)
    }

    /// A score of your own, where higher is better even when minimising. A point whose score is
    /// NaN or −∞ is never proposed, except by the first design, which lasts until two values differ. The logarithm of the chance that any measured constraints hold is added to it.
    ///
    /// It needs no derivative: the model's are analytic, and only `score` is differenced.
    pub fn custom(score: impl Fn(&Belief<'_>) -> f64 + Send + Sync + 'static) -> Self {
        Self(Rule::CustomRule(CustomRule(Arc::new(score))))
    }
}

impl Rule {
    pub fn check(&self, objectives: usize) -> Result<()> {
        let is_size = |value: f64| value.is_finite() && value >= 0.0;
        let reason = match *self {
            Self::ExpectedImprovement => return Ok(()),
            _ if objectives > 1 => {
                "it is for one objective; with several, leave the default".into()
            }
            Self::Ucb { beta } if !is_size(beta) => {
                format!("β is {beta:?}, but must be finite and not negative, such as 4")
            }
            Self::ScheduledUcb { delta, .. } if !(delta > 0.0 && delta < 1.0) => {
                format!("δ is {delta:?}, but must lie between 0 and 1, such as 0.1")
            }
            Self::ScheduledUcb { factor, .. } if !is_size(factor) => {
                format!(
                    "the factor is {factor:?}, but must be finite and not negative, such as 0.2"
                )
            }
            _ => return Ok(()),
        };
        Err(Error::argument("acquisition", reason))
    }
}

/// βₜ, from their theorem 1 if there is a `count` of points, and otherwise from theorem 2.
pub(super) fn scheduled_beta(delta: f64, t: f64, count: Option<f64>, d: f64) -> f64 {
    let union = |events: f64| 2.0 * (events.ln() + (t * t * PI * PI / 6.0).ln() - delta.ln());
    let covering = 2.0 * d * (t * t * d * ((4.0 * d).ln() - delta.ln()).sqrt()).ln();
    count.map_or(union(4.0) + covering, union)
}

/// log E[max(g, 0)] for a normal g, and its derivatives by g's mean and standard deviation.
pub(super) fn log_expected_improvement(mean: f64, std_dev: f64) -> [f64; 3] {
    // The expectation is σ·(φ(z) + z·Φ(z)) = σ·Φ(z)·(z + φ(z)/Φ(z)).
    let at = log_cdf(mean / std_dev);
    let scaled = std_dev * at.excess;
    [at.value + scaled.ln(), scaled.recip(), at.slope / scaled]
}

/// What the model believes of one point, for [`Acquisition::custom`]. All is in the objective's
/// own units and sign, but the default model draws in values that are far worse than usual.
///
/// ```
/// use covary::bayes_opt::{Acquisition, Dimension, Optimizer};
///
/// // The expected improvement for each hour, if a trial takes x hours.
/// let thrifty = Acquisition::custom(|at| at.log_expected_improvement() - at.point()[0].ln());
/// let optimizer = Optimizer::minimizing([Dimension::linear(1.0, 9.0)]);
/// let best = optimizer.with_acquisition(thrifty).run(12, |x| (x[0] - 4.0).powi(2))?;
/// assert!(best.value() < 0.01);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Belief<'a> {
    pub(super) point: &'a [f64],
    pub(super) mean: f64,
    pub(super) std_dev: f64,
    pub(super) best: f64,
    pub(super) sign: f64,
    pub(super) round: usize,
}

impl Belief<'_> {
    /// The point.
    pub fn point(&self) -> &[f64] {
        self.point
    }

    /// The posterior mean of the objective there.
    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// Its standard deviation, without noise. It is never 0.
    pub fn std_dev(&self) -> f64 {
        self.std_dev
    }

    /// How much better the mean is than the best at any point that is tried or pending.
    pub fn improvement(&self) -> f64 {
        self.sign * (self.mean - self.best)
    }

    /// The score of [`Acquisition::expected_improvement`].
    pub fn log_expected_improvement(&self) -> f64 {
        log_expected_improvement(self.improvement(), self.std_dev)[0]
    }

    /// The number that this evaluation would have, counting from 1.
    pub fn round(&self) -> usize {
        self.round
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use approx::assert_relative_eq;

    #[test]
    fn log_expected_improvement_matches_quadrature_far_into_the_tail() {
        for z in [6.0, 0.3, 0.0, -2.0, -4.99, -5.01, -40.0] {
            // ∫ g·φ(g − z) dg over g > 0, with φ(z) taken out.
            let (h, f) = (1e-5, |g: f64| g * (g * z - 0.5 * g * g).exp());
            let integral: f64 = (0..1_600_000).map(|i| f((f64::from(i) + 0.5) * h) * h).sum();
            let expected = 3f64.ln() + integral.ln() - 0.5 * (z * z + (2.0 * PI).ln());
            let [value, by_mean, by_std_dev] = log_expected_improvement(3.0 * z, 3.0);
            assert_relative_eq!(value, expected, epsilon = 1e-7);

            let at = |mean: f64, std_dev: f64| {
                log_expected_improvement(3.0 * z + mean, 3.0 + std_dev)[0]
            };
            assert_relative_eq!(
                by_mean,
                (at(h, 0.0) - at(-h, 0.0)) / (2.0 * h),
                max_relative = 1e-6
            );
            let slope = (at(0.0, h) - at(0.0, -h)) / (2.0 * h);
            assert_relative_eq!(by_std_dev, slope, epsilon = 1e-9, max_relative = 1e-6);
        }
    }
}
