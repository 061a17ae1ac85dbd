//! f plus Student's t noise. θ holds its squared scale s², to which any known noise adds, and its degrees of freedom ν.

use super::link::Identity;
use super::{Conditional, Datum, Description, Expansion, ObservationModel, Scatter, Support};
use crate::data::Known;
use crate::numeric::Bend;
use crate::numeric::special::{beta_tails, log_gamma_excess};
use crate::params::{Kind, NamedParam, Param, Prior};
use rand::{Rng, RngExt};
use std::f64::consts::TAU;

pub(crate) static STUDENT_T: Description = Description {
    name: "student_t",
    support: Support::Real,
    accepts: Known::Noise,
    link: &Identity,
    scatter: Scatter::ScaleMixture(&StudentT),
    // The variance is finite above 2, and at 100 the tails are all but Gaussian. The prior is Juárez and Steel's.
    params: |_| {
        vec![NamedParam::new(
            "degrees_of_freedom",
            Param::default_of(4.0).with_bounds(2.1, 100.0).with_prior(Prior::gamma(2.0, 0.1)),
            Kind::number(),
        )]
    },
};

struct StudentT;

/// s² and ν.
fn shape(theta: &[f64], known: f64) -> [f64; 2] {
    [theta[0] + known, theta[1]]
}

/// The mean of a row's precision, as a multiple of 1/s², given its target and its cavity.
pub(crate) fn row_weight(theta: &[f64], datum: Datum, mean: f64, variance: f64) -> f64 {
    if !(mean + variance).is_finite() {
        return 1.0;
    }
    // The density for ν + 2 and a scale with the same ν·s² has one more factor of ν/(ν + (y − f)²/s²).
    let [s2, nu] = shape(theta, datum.known);
    let tilted = |theta: [f64; 2]| StudentT.tilted(&theta, datum.y.into(), mean, variance).log;
    (nu + 1.0) / nu * (tilted([nu * s2 / (nu + 2.0), nu + 2.0]) - tilted([s2, nu])).exp()
}

impl ObservationModel for StudentT {
    fn log_density(&self, theta: &[f64], datum: Datum, f: f64) -> (Expansion, f64) {
        let ([s2, nu], r) = (shape(theta, datum.known), datum.y - f);
        let (at, share) = (self.expected(theta, datum, f, 0.0), r * r / (nu * s2 + r * r));
        let rate = 2.0 * at.slope * at.curvature * (3.0 - 4.0 * share) / (nu + 1.0);
        (Expansion { curvature: at.curvature * (1.0 - 2.0 * share), ..at }, rate)
    }

    fn log_constant(&self, theta: &[f64], datum: Datum) -> f64 {
        let [s2, nu] = shape(theta, datum.known);
        let gammas = log_gamma_excess(0.5 * (nu + 1.0)) - log_gamma_excess(0.5 * nu);
        gammas + 0.5 * ((nu + 1.0) * nu.recip().ln_1p() - 1.0 - (TAU * s2).ln())
    }

    fn bend(&self, theta: &[f64], datum: Datum) -> Bend {
        let [s2, nu] = shape(theta, datum.known);
        Bend { at: datum.y, width: (s2 * nu.min(2.0)).sqrt() }
    }

    /// Jensen's bound, which is that of variational EM on the rows' precisions. Its curvature is always positive.
    fn expected(
        &self,
        theta: &[f64],
        Datum { y, known }: Datum,
        mean: f64,
        variance: f64,
    ) -> Expansion {
        let ([s2, nu], square) = (shape(theta, known), (y - mean).powi(2) + variance);
        let curvature = (nu + 1.0) / (nu * s2 + square);
        let log = -0.5 * (nu + 1.0) * (square / (nu * s2)).ln_1p();
        Expansion { log, slope: curvature * (y - mean), curvature }
    }
}

impl Conditional for StudentT {
    fn tails(&self, theta: &[f64], Datum { y, known }: Datum, f: f64) -> [f64; 2] {
        let [s2, nu] = shape(theta, known);
        let odds = (y - f).powi(2) / (nu * s2);
        let far =
            0.5 * beta_tails([0.5 * nu, 0.5], [1.0 / (1.0 + odds), 1.0 / (1.0 + odds.recip())])[0];
        if y < f { [far, 1.0 - far] } else { [1.0 - far, far] }
    }

    fn moments(&self, theta: &[f64], known: f64, [mean, variance]: [f64; 2]) -> [f64; 2] {
        let [s2, nu] = shape(theta, known);
        [mean, variance + s2 * nu / (nu - 2.0).max(0.0)]
    }

    fn draw(&self, theta: &[f64], known: f64, f: f64, rng: &mut dyn Rng) -> f64 {
        let [s2, nu] = shape(theta, known);
        rand_distr::StudentT::new(nu).map_or(f, |t| f + s2.sqrt() * rng.sample(t))
    }
}
