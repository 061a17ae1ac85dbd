//! Proportions whose mean is μ = σ(f), with the shapes φ·μ and φ·(1 − μ). The dispersion is 1/φ.

use super::family::dispersion;
use super::link::{Logit, sigmoids};
use super::{Conditional, Datum, Description, Expansion, Link, ObservationModel, Scatter, Support};
use crate::data::Known;
use crate::numeric::Bend;
use crate::numeric::special::{beta_tails, half_deviance, log_gamma_excess, polygamma};
use rand::{Rng, RngExt};

pub(crate) static BETA: Description = Description {
    name: "beta",
    support: Support::Proportions,
    accepts: Known::Nothing,
    link: &Logit,
    scatter: Scatter::Own(&Beta),
    params: dispersion,
};

struct Beta;

/// φ, μ and 1 − μ, kept where the cubes of the shapes are in range.
fn shape(theta: &[f64], f: f64) -> [f64; 3] {
    let [mean, rest] = sigmoids(f.clamp(-150.0, 150.0));
    [theta[0].recip().clamp(1e-30, 1e30), mean, rest]
}

impl ObservationModel for Beta {
    fn log_density(&self, theta: &[f64], Datum { y, .. }: Datum, f: f64) -> (Expansion, f64) {
        let [phi, mean, rest] = shape(theta, f);
        let (a, b) = (phi * mean, phi * rest);
        let part = |shape: f64, ratio: f64| shape * half_deviance(ratio) + log_gamma_excess(shape);
        let log = -part(a, y / mean) - part(b, (1.0 - y) / rest);
        // The derivatives of a by f, and of the log density by a.
        let (first, turn) = (a * rest, rest - mean);
        let (second, third) = (first * turn, first * (1.0 - 6.0 * mean * rest));
        let (of_a, of_b) = (polygamma(a), polygamma(b));
        let (pull, information) = ((y / (1.0 - y)).ln() - of_a[0] + of_b[0], of_a[1] + of_b[1]);
        let curvature = first * first * information - second * pull;
        let rate =
            first.powi(3) * (of_a[2] - of_b[2]) + 3.0 * first * second * information - third * pull;
        (Expansion { log, slope: first * pull, curvature }, rate)
    }

    fn log_constant(&self, theta: &[f64], Datum { y, .. }: Datum) -> f64 {
        log_gamma_excess(shape(theta, 0.0)[0]) - y.ln() - (-y).ln_1p()
    }

    fn bend(&self, theta: &[f64], Datum { y, .. }: Datum) -> Bend {
        // A target very near an end is explained by a shape of about 1/|ln y|, and not by a mean as near.
        let (phi, odds) = (shape(theta, 0.0)[0], (y / (1.0 - y)).ln());
        let furthest = (phi * (1.0 + odds.abs())).ln_1p();
        let at = odds.clamp(-furthest, furthest);
        let [_, mean, rest] = shape(theta, at);
        Bend { at, width: (2.0 / (phi * mean * rest).sqrt()).min(1.0) }
    }
}

impl Conditional for Beta {
    fn tails(&self, theta: &[f64], Datum { y, .. }: Datum, f: f64) -> [f64; 2] {
        let [phi, mean, rest] = shape(theta, f);
        beta_tails([phi * mean, phi * rest], [y, 1.0 - y])
    }

    fn moments(&self, theta: &[f64], _: f64, [mean, variance]: [f64; 2]) -> [f64; 2] {
        [mean, (variance + theta[0] * mean * (1.0 - mean)) / (1.0 + theta[0])]
    }

    fn draw(&self, theta: &[f64], _: f64, f: f64, rng: &mut dyn Rng) -> f64 {
        let [phi, mean, rest] = shape(theta, f);
        let y = rand_distr::Beta::new(phi * mean, phi * rest).map_or(mean, |beta| rng.sample(beta));
        Logit.response(theta, Logit.latent(theta, y, 0.0)[0])
    }
}
