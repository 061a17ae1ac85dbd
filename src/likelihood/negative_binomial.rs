//! Counts whose mean is μ = exposure·exp(f), and whose variance is μ + α·μ² for the dispersion α.
//!
//! They are the successes before failure number r = 1/α, at odds of α·μ.

use super::binomial::{log_odds_constant, log_odds_density};
use super::family::dispersion;
use super::link::{Log, sigmoids};
use super::poisson::{Poisson, mean_count};
use super::{Conditional, Datum, Description, Expansion, ObservationModel, Scatter, Support};
use crate::data::Known;
use crate::numeric::Bend;
use crate::numeric::special::beta_tails;
use rand::{Rng, RngExt};

pub(crate) static NEGATIVE_BINOMIAL: Description = Description {
    name: "negative_binomial",
    support: Support::Counts,
    accepts: Known::Exposures,
    link: &Log,
    scatter: Scatter::Own(&NegativeBinomial),
    params: dispersion,
};

struct NegativeBinomial;

/// r. Past this, the counts are Poisson to rounding.
fn failures(theta: &[f64]) -> f64 {
    theta[0].recip().min(1e30)
}

fn log_odds(theta: &[f64], exposure: f64, f: f64) -> f64 {
    f + (exposure / failures(theta)).ln()
}

impl ObservationModel for NegativeBinomial {
    fn log_density(&self, theta: &[f64], Datum { y, known }: Datum, f: f64) -> (Expansion, f64) {
        log_odds_density([y, failures(theta)], log_odds(theta, known, f))
    }

    fn log_constant(&self, theta: &[f64], Datum { y, .. }: Datum) -> f64 {
        log_odds_constant([y, failures(theta)]) - (y / failures(theta)).ln_1p()
    }

    fn bend(&self, theta: &[f64], datum: Datum) -> Bend {
        let Bend { at, width } = Poisson.bend(theta, datum);
        Bend { at, width: width.hypot(2.0 * theta[0].sqrt()).min(1.0) }
    }
}

impl Conditional for NegativeBinomial {
    fn tails(&self, theta: &[f64], Datum { y, known }: Datum, f: f64) -> [f64; 2] {
        let about =
            |least: f64| beta_tails([least, failures(theta)], sigmoids(log_odds(theta, known, f)));
        [about(y + 1.0)[1], if y == 0.0 { 1.0 } else { about(y)[0] }]
    }

    fn moments(&self, theta: &[f64], exposure: f64, [rate, variance]: [f64; 2]) -> [f64; 2] {
        Poisson.moments(
            theta,
            exposure,
            [rate, variance + (variance + rate * rate) / failures(theta)],
        )
    }

    fn draw(&self, theta: &[f64], exposure: f64, f: f64, rng: &mut dyn Rng) -> f64 {
        let r = failures(theta);
        let frailty = rand_distr::Gamma::new(r, r.recip()).map_or(1.0, |gamma| rng.sample(gamma));
        Poisson.draw(theta, mean_count(exposure, f) * frailty, 0.0, rng)
    }
}
