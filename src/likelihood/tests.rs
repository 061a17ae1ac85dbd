//! Integrals against brute force, and derivatives against differences.

use super::*;
use crate::numeric::{log_sum_exp, normal::log_cdf};
use approx::assert_relative_eq;
use std::f64::consts::TAU;

type Integral = fn(&dyn ObservationModel, &[f64], Datum, f64, f64) -> Expansion;

/// Compares an integral with the trapezoid rule on a very fine grid, which for these integrands is exact to rounding.
fn check(
    is_tilted: bool,
    (likelihood, theta, datum): Case,
    [mean, deviation]: [f64; 2],
    step: f64,
    tolerance: f64,
) {
    let nodes = || (0..(60.0 / step) as u32).map(move |i| f64::from(i) * step - 30.0);
    let log_weight = |z: f64| step.ln() - 0.5 * (z * z + TAU.ln());
    let log = |z: f64| likelihood.log_density(theta, datum, mean + deviation * z).0.log;
    let (integral, reference): (Integral, f64) = match is_tilted {
        true => (
            |model, theta, datum, m, v| model.tilted(theta, datum, m, v),
            log_sum_exp(nodes().map(|z| log_weight(z) + log(z))),
        ),
        false => (
            |model, theta, datum, m, v| model.expected(theta, datum, m, v),
            nodes().map(|z| log_weight(z).exp() * log(z)).sum(),
        ),
    };
    let h = 1e-4 * (1.0 + deviation).min(100.0 * deviation);
    let [below, at, above] = [-h, 0.0, h]
        .map(|shift| integral(likelihood, theta, datum, mean + shift, deviation * deviation));
    assert_relative_eq!(at.log, reference, epsilon = 0.1 * tolerance, max_relative = tolerance);
    assert_relative_eq!(
        at.slope,
        (above.log - below.log) / (2.0 * h),
        max_relative = 1e4 * tolerance
    );
    assert_relative_eq!(
        at.curvature,
        (below.slope - above.slope) / (2.0 * h),
        epsilon = 0.1 * tolerance,
        max_relative = 1e5 * tolerance
    );
}

#[test]
fn the_integrals_of_labels_match_brute_force_at_every_width() {
    for likelihood in [&Probit as &dyn ObservationModel, &Logistic] {
        for [mean, deviation] in [
            [0.3, 0.01],
            [-2.0, 1.0],
            [-40.0, 2.0],
            [9.0, 3.0],
            [-300.0, 30.0],
            [500.0, 1e3],
            [-2e4, 1e3],
        ] {
            for is_tilted in [true, false] {
                check(
                    is_tilted,
                    (likelihood, &[], 1.0.into()),
                    [mean, deviation],
                    f64::min(0.2 / deviation, 0.2),
                    1e-10,
                );
            }
        }
    }
}

type Case = (&'static dyn ObservationModel, &'static [f64], Datum);

fn cases() -> Vec<Case> {
    let case = |family: &Description, theta: &'static [f64], y, known| -> Case {
        let (Scatter::Own(likelihood) | Scatter::ScaleMixture(likelihood)) = family.scatter else {
            unreachable!()
        };
        (likelihood, theta, Datum { y, known })
    };
    vec![
        case(&STUDENT_T, &[0.01, 3.0], 0.5, 0.02),
        case(&STUDENT_T, &[1e-4, 100.0], 3.3, 0.0),
        case(&POISSON, &[], 0.0, 2.0),
        case(&POISSON, &[], 7.0, 3.0),
        case(&POISSON, &[], 2e6, 1e6),
        case(&NEGATIVE_BINOMIAL, &[2.0], 0.0, 5.0),
        case(&NEGATIVE_BINOMIAL, &[0.01], 3e6, 1e6),
        case(&BINOMIAL, &[], 0.0, 12.0),
        case(&BINOMIAL, &[], 6e4, 1e5),
        case(&BETA, &[0.3], 1e-20, 0.0),
        case(&BETA, &[0.002], 0.7, 0.0),
    ]
}

#[test]
fn the_integrals_of_families_match_brute_force_at_every_width() {
    for case in cases() {
        for latent in [[0.6, 0.02], [0.0, 0.3], [-2.0, 1.0], [4.0, 6.0]] {
            let width = case.0.bend(case.1, case.2).width;
            check(true, case, latent, f64::min(0.1 * width / latent[1], 0.1), 1e-6);
        }
    }
}

#[test]
fn the_derivatives_of_families_match_differences() {
    for (likelihood, theta, datum) in cases() {
        for f in [-3.0, 0.4, 2.5] {
            let [(below, _), (at, rate), (above, _)] =
                [-1e-5, 0.0, 1e-5].map(|shift| likelihood.log_density(theta, datum, f + shift));
            let found = [at.slope, at.curvature, rate];
            let differences = [
                above.log - below.log,
                below.slope - above.slope,
                above.curvature - below.curvature,
            ]
            .map(|gap| gap / 2e-5);
            assert_relative_eq!(found[..], differences, max_relative = 1e-6);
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
