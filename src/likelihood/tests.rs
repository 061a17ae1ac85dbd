//! Integrals against brute force.

use super::{Expansion, Logistic, ObservationModel, Probit};
use crate::numeric::{Bend, log_sum_exp, normal::log_cdf};
use crate::params::{Kind, NamedParam};
use approx::assert_relative_eq;
use std::f64::consts::TAU;

/// The trapezoid rule on a very fine grid, which for these integrands is exact to rounding.
#[test]
fn integrals_match_brute_force_at_every_width() {
    for likelihood in [&Probit as &dyn ObservationModel, &Logistic, &StudentT] {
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
            let averaged = log_sum_exp(nodes().map(|z| {
                log_weight(z) + likelihood.log_density(&[3.0], 1.0, mean + deviation * z).0.log
            }));
            let expected: f64 = nodes()
                .map(|z| {
                    log_weight(z).exp()
                        * likelihood.log_density(&[3.0], 1.0, mean + deviation * z).0.log
                })
                .sum();

            let (variance, h) = (deviation * deviation, 1e-4 * (1.0 + deviation));
            for (integral, reference) in [
                (ObservationModel::tilted as fn(_, _, _, _, _) -> Expansion, averaged),
                (ObservationModel::expected, expected),
            ] {
                let [below, at, above] = [-h, 0.0, h]
                    .map(|shift| integral(likelihood, &[3.0][..], 1.0, mean + shift, variance));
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

/// With four degrees of freedom, and a scale. It has a parameter, bends at y, and is not log-concave.
pub(crate) struct StudentT;

impl ObservationModel for StudentT {
    fn params(&self) -> Vec<NamedParam> {
        vec![NamedParam::new("scale", 1.0, Kind::number())]
    }

    fn log_density(&self, theta: &[f64], y: f64, f: f64) -> (Expansion, f64) {
        let (r, s) = (y - f, 4.0 * theta[0] * theta[0]);
        let (log, d) = ((0.375 / theta[0]).ln() - 2.5 * (r * r / s).ln_1p(), s + r * r);
        (
            Expansion { log, slope: 5.0 * r / d, curvature: 5.0 * (s - r * r) / (d * d) },
            10.0 * r * (3.0 * s - r * r) / d.powi(3),
        )
    }

    fn bend(&self, theta: &[f64], y: f64) -> Bend {
        Bend { at: y, width: theta[0] }
    }
}
