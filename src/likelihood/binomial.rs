//! Successes out of some trials, each with the probability σ(f).

use super::link::{Logit, sigmoids};
use super::{Conditional, Datum, Description, Expansion, ObservationModel, Scatter, Support};
use crate::data::Known;
use crate::numeric::Bend;
use crate::numeric::special::{beta_tails, half_deviance, log_gamma_excess};
use rand::{Rng, RngExt};

pub(crate) static BINOMIAL: Description = Description {
    name: "binomial",
    support: Support::Successes,
    accepts: Known::Trials,
    link: &Logit,
    scatter: Scatter::Own(&Binomial),
    params: |_| Vec::new(),
};

struct Binomial;

/// ln pᵃ(1 − p)ᵇ for p = σ(f), less its greatest value.
pub(super) fn log_odds_density([a, b]: [f64; 2], f: f64) -> (Expansion, f64) {
    let ([p, q], total) = (sigmoids(f.clamp(-600.0, 600.0)), a + b);
    let deviance = |count: f64, mean: f64| {
        if count == 0.0 { mean } else { count * half_deviance(mean / count) }
    };
    let (log, curvature) = (-deviance(a, total * p) - deviance(b, total * q), total * p * q);
    (Expansion { log, slope: a * q - b * p, curvature }, curvature * (q - p))
}

/// That greatest value, with the log of the binomial coefficient.
pub(super) fn log_odds_constant([a, b]: [f64; 2]) -> f64 {
    let factorial =
        |count: f64| if count == 0.0 { 0.0 } else { log_gamma_excess(count) + count.ln() };
    factorial(a + b) - factorial(a) - factorial(b)
}

impl ObservationModel for Binomial {
    fn log_density(&self, _: &[f64], Datum { y, known }: Datum, f: f64) -> (Expansion, f64) {
        log_odds_density([y, known - y], f)
    }

    fn log_constant(&self, _: &[f64], Datum { y, known }: Datum) -> f64 {
        log_odds_constant([y, known - y])
    }

    fn bend(&self, _: &[f64], Datum { y, known }: Datum) -> Bend {
        let (a, b) = (y + 0.5, known - y + 0.5);
        Bend { at: (a / b).ln(), width: (2.0 * (a.recip() + b.recip()).sqrt()).min(1.5) }
    }
}

impl Conditional for Binomial {
    fn tails(&self, _: &[f64], Datum { y, known }: Datum, f: f64) -> [f64; 2] {
        let about = |least: f64| beta_tails([least, known - least + 1.0], sigmoids(f));
        [if y == known { 1.0 } else { about(y + 1.0)[1] }, if y == 0.0 { 1.0 } else { about(y)[0] }]
    }

    fn moments(&self, _: &[f64], trials: f64, [p, variance]: [f64; 2]) -> [f64; 2] {
        [trials * p, trials * (p * (1.0 - p) + (trials - 1.0) * variance)]
    }

    fn draw(&self, _: &[f64], trials: f64, f: f64, rng: &mut dyn Rng) -> f64 {
        rand_distr::Binomial::new(trials as u64, sigmoids(f)[0])
            .map_or(0.0, |successes| rng.sample(successes) as f64)
    }
}
