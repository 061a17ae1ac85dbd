//! Φ(y·f), for labels of ±1.

use super::{Datum, Expansion, ObservationModel};
use crate::numeric::Bend;
use crate::numeric::normal::{self, LogCdf};

pub(crate) struct Probit;

impl ObservationModel for Probit {
    fn log_density(&self, _: &[f64], Datum { y, .. }: Datum, f: f64) -> (Expansion, f64) {
        let LogCdf { value, slope, excess } = normal::log_cdf(y * f);
        let curvature = slope * excess;
        (
            Expansion { log: value, slope: y * slope, curvature },
            y * (slope * (1.0 - curvature) - curvature * excess),
        )
    }

    fn bend(&self, _: &[f64], _: Datum) -> Bend {
        Bend { at: 0.0, width: 2.5 }
    }

    /// Rasmussen & Williams (3.82).
    fn tilted(&self, theta: &[f64], datum: Datum, mean: f64, variance: f64) -> Expansion {
        let width = (1.0 + variance).sqrt();
        let (at, _) = self.log_density(theta, datum, mean / width);
        Expansion {
            log: at.log,
            slope: at.slope / width,
            curvature: at.curvature / (1.0 + variance),
        }
    }
}
