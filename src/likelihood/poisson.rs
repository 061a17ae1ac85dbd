//! Counts whose mean is μ = exposure·exp(f).

use super::link::Log;
use super::{Conditional, Datum, Description, Expansion, ObservationModel, Scatter, Support};
use crate::data::Known;
use crate::numeric::Bend;
use crate::numeric::special::{gamma_tails, half_deviance, log_gamma_excess};
use rand::{Rng, RngExt};

pub(crate) static POISSON: Description = Description {
    name: "poisson",
    support: Support::Counts,
    accepts: Known::Exposures,
    link: &Log,
    scatter: Scatter::Own(&Poisson),
    params: |_| Vec::new(),
};

pub(super) struct Poisson;

/// μ, kept where its square is finite.
pub(super) fn mean_count(exposure: f64, f: f64) -> f64 {
    if exposure == 0.0 { 0.0 } else { (exposure * f.exp()).clamp(1e-300, 1e150) }
}

impl ObservationModel for Poisson {
    /// As a deviance, since y·ln μ − μ would leave a large count few digits.
    fn log_density(&self, _: &[f64], Datum { y, known }: Datum, f: f64) -> (Expansion, f64) {
        let mean = mean_count(known, f);
        let log = if y == 0.0 { -mean } else { -y * half_deviance(mean / y) };
        (Expansion { log, slope: y - mean, curvature: mean }, mean)
    }

    fn log_constant(&self, _: &[f64], Datum { y, .. }: Datum) -> f64 {
        if y == 0.0 { 0.0 } else { -log_gamma_excess(y) - y.ln() }
    }

    fn bend(&self, _: &[f64], Datum { y, known }: Datum) -> Bend {
        Bend { at: ((y + 0.5) / known.max(1e-200)).ln(), width: (2.0 / (y + 1.0).sqrt()).min(1.0) }
    }
}

impl Conditional for Poisson {
    fn tails(&self, _: &[f64], Datum { y, known }: Datum, f: f64) -> [f64; 2] {
        let mean = mean_count(known, f);
        [gamma_tails(y + 1.0, mean)[1], if y == 0.0 { 1.0 } else { gamma_tails(y, mean)[0] }]
    }

    fn moments(&self, _: &[f64], exposure: f64, [rate, variance]: [f64; 2]) -> [f64; 2] {
        [exposure * rate, exposure * (rate + exposure * variance)]
    }

    fn draw(&self, _: &[f64], exposure: f64, f: f64, rng: &mut dyn Rng) -> f64 {
        let mean = mean_count(exposure, f);
        rand_distr::Poisson::new(mean).map_or(mean.round(), |counts| rng.sample(counts))
    }
}
