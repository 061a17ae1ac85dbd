//! The probability of a label given the latent function, and its integrals against a Gaussian.

use crate::linalg::normal::{LogCdf, log_cdf};
use std::f64::consts::TAU;

/// How the latent function f gives the probability of a class.
///
/// ```
/// use covary::classification::{Classifier, Likelihood};
/// use covary::prelude::*;
///
/// let model = Classifier::new(Rbf::new(1.0)).with_likelihood(Likelihood::Logistic);
/// let prediction = model.condition(&[-1.0, 1.0], &[false, true])?.predict(&[0.0])?;
/// approx::assert_relative_eq!(prediction.probability_of(&true)?[0], 0.5, epsilon = 1e-12);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
#[non_exhaustive]
pub enum Likelihood {
    /// Φ(f), the normal distribution function.
    #[default]
    Probit,
    /// 1/(1 + exp(−f)). Its tails are heavier, so a wrong label pulls less.
    Logistic,
}

/// A logarithm, its derivative, and minus its second derivative.
#[derive(Clone, Copy, Default)]
pub(super) struct Local {
    pub log: f64,
    pub slope: f64,
    pub curvature: f64,
}

impl Likelihood {
    /// log p(+1 | f). A label of −1 is the same at −f.
    pub(super) fn at(self, f: f64) -> Local {
        match self {
            Self::Probit => {
                let LogCdf { value, slope, excess } = log_cdf(f);
                Local { log: value, slope, curvature: slope * excess }
            }
            Self::Logistic => {
                let odds = (-f.abs()).exp();
                let (likelier, other) = (1.0 / (1.0 + odds), odds / (1.0 + odds));
                Local {
                    log: f.min(0.0) - odds.ln_1p(),
                    slope: if f < 0.0 { likelier } else { other },
                    curvature: likelier * other,
                }
            }
        }
    }

    /// The derivative of the logarithm of that curvature.
    pub(super) fn curvature_rate(self, f: f64) -> f64 {
        match self {
            Self::Probit => {
                let LogCdf { slope, excess, .. } = log_cdf(f);
                (1.0 - slope * excess) / excess - excess
            }
            Self::Logistic => -(0.5 * f).tanh(),
        }
    }

    /// E[log p(+1 | f)] for a Gaussian f, with derivatives by its mean.
    pub(super) fn expected(self, mean: f64, variance: f64) -> Local {
        let mut sum = Local::default();
        integrate(mean, variance.sqrt(), |f, z, weight| {
            let (at, weight) = (self.at(f), weight * (-0.5 * z * z).exp());
            sum.log += weight * at.log;
            sum.slope += weight * at.slope;
            sum.curvature += weight * at.curvature;
        });
        sum
    }

    /// log E[p(+1 | f)] for a Gaussian f, with derivatives by its mean.
    pub(super) fn averaged(self, mean: f64, variance: f64) -> Local {
        if self == Self::Probit {
            // Rasmussen & Williams (3.82).
            let width = (1.0 + variance).sqrt();
            let at = self.at(mean / width);
            return Local {
                log: at.log,
                slope: at.slope / width,
                curvature: at.curvature / (1.0 + variance),
            };
        }
        if mean < -0.5 * variance {
            // σ(f)·N(f | m, v) = exp(m + v/2)·σ(−f)·N(f | m + v, v), which keeps the tail's digits.
            let mirrored = self.averaged((-mean - variance).max(-0.5 * variance), variance);
            return Local {
                log: mirrored.log + mean + 0.5 * variance,
                slope: 1.0 - mirrored.slope,
                ..mirrored
            };
        }
        // Now the product's mass lies about the mean, or about 0 if that is higher.
        let offset = if mean < 0.0 { -mean / variance.sqrt() } else { 0.0 };
        let (mut mass, mut first, mut second) = (0.0, 0.0, 0.0);
        integrate(mean.max(0.0), variance.sqrt(), |f, z, weight| {
            let at = self.at(f);
            let weight = weight * (at.log - z * (0.5 * z + offset)).exp();
            mass += weight;
            first += weight * at.slope;
            second += weight * (at.slope * at.slope - at.curvature);
        });
        let slope = first / mass;
        Local {
            log: mass.ln() - 0.5 * offset * offset,
            slope,
            curvature: slope * slope - second / mass,
        }
    }
}

/// The positive nodes of ten-point Gauss–Legendre quadrature, with their weights.
const GAUSS_LEGENDRE: [(f64, f64); 5] = [
    (0.148_874_338_981_631_2, 0.295_524_224_714_752_9),
    (0.433_395_394_129_247_2, 0.269_266_719_309_996_3),
    (0.679_409_568_299_024_4, 0.219_086_362_515_982),
    (0.865_063_366_688_984_5, 0.149_451_349_150_580_6),
    (0.973_906_528_517_171_7, 0.066_671_344_308_688_1),
];

/// Gives `add` each node f = centre + deviation·z within nine deviations, its z, and dz/√(2π).
///
/// Panels are no wider than the Gaussian, nor than their distance from the likelihood's bend at 0.
/// Gauss–Hermite nodes would step over that bend once the deviation passed 3 or so.
fn integrate(centre: f64, deviation: f64, mut add: impl FnMut(f64, f64, f64)) {
    const REACH: f64 = 9.0;
    let mut from = -REACH;
    while from < REACH {
        let f = centre + deviation * from;
        let allowed = (if f < 0.0 { -0.5 * f } else { f }).max(2.5);
        let to = (from + (allowed / deviation).clamp(1e-12, 3.0)).min(REACH);
        let (middle, half) = (0.5 * (from + to), 0.5 * (to - from));
        for (node, weight) in GAUSS_LEGENDRE {
            for z in [middle - half * node, middle + half * node] {
                add(centre + deviation * z, z, half * weight / TAU.sqrt());
            }
        }
        from = to;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::log_sum_exp;
    use approx::assert_relative_eq;

    /// The trapezoid rule on a very fine grid, which for these integrands is exact to rounding.
    #[test]
    fn integrals_match_brute_force_at_every_width() {
        for likelihood in [Likelihood::Probit, Likelihood::Logistic] {
            for (mean, deviation) in [
                (0.3, 0.01),
                (-2.0, 1.0),
                (-40.0, 2.0),
                (9.0, 3.0),
                (-300.0, 30.0),
                (500.0, 1e3),
                (-2e4, 1e3),
            ] {
                let step = f64::min(0.2 / deviation, 0.2);
                let nodes = || (0..(60.0 / step) as u32).map(move |i| f64::from(i) * step - 30.0);
                let log_weight = |z: f64| step.ln() - 0.5 * (z * z + TAU.ln());
                let averaged = log_sum_exp(
                    nodes().map(|z| log_weight(z) + likelihood.at(mean + deviation * z).log),
                );
                let expected: f64 = nodes()
                    .map(|z| log_weight(z).exp() * likelihood.at(mean + deviation * z).log)
                    .sum();

                let (variance, h) = (deviation * deviation, 1e-4 * (1.0 + deviation));
                for (integral, reference) in [
                    (Likelihood::averaged as fn(_, _, _) -> Local, averaged),
                    (Likelihood::expected, expected),
                ] {
                    let [below, at, above] =
                        [-h, 0.0, h].map(|shift| integral(likelihood, mean + shift, variance));
                    assert_relative_eq!(at.log, reference, epsilon = 1e-11, max_relative = 1e-10);
                    assert_relative_eq!(
                        at.slope,
                        (above.log - below.log) / (2.0 * h),
                        max_relative = 1e-6
                    );
                    assert_relative_eq!(
                        at.curvature,
                        (below.slope - above.slope) / (2.0 * h),
                        epsilon = 1e-11,
                        max_relative = 1e-5
                    );
                }
            }
        }
    }

    /// log Φ(−40) is −804.608442013753788…, by the asymptotic series.
    #[test]
    fn the_tail_is_finite_and_joins_the_centre() {
        assert_relative_eq!(log_cdf(-40.0).value, -804.608_442_013_753_8, max_relative = 1e-15);
        let (tail, centre) = (log_cdf((-5f64).next_down()), log_cdf(-5.0));
        assert_relative_eq!(tail.value, centre.value, max_relative = 1e-14);
        assert_relative_eq!(tail.excess, centre.excess, max_relative = 1e-12);
    }
}
