//! σ(y·f) = 1/(1 + exp(−y·f)), for labels of ±1.

use super::model::tilted_about;
use super::{Datum, Expansion, ObservationModel};
use crate::numeric::Bend;

pub(crate) struct Logistic;

impl ObservationModel for Logistic {
    fn log_density(&self, _: &[f64], Datum { y, .. }: Datum, f: f64) -> (Expansion, f64) {
        let odds = (-f.abs()).exp();
        let (likelier, other) = (1.0 / (1.0 + odds), odds / (1.0 + odds));
        let (slope, curvature) = (y * if y * f < 0.0 { likelier } else { other }, likelier * other);
        (
            Expansion { log: (y * f).min(0.0) - odds.ln_1p(), slope, curvature },
            -curvature * (likelier - other).copysign(f),
        )
    }

    fn bend(&self, _: &[f64], _: Datum) -> Bend {
        Bend { at: 0.0, width: 2.5 }
    }

    /// It needs no search for the mode.
    fn tilted(&self, theta: &[f64], datum: Datum, mean: f64, variance: f64) -> Expansion {
        let margin = datum.y * mean;
        if margin < -0.5 * variance {
            // σ(f)·N(f | m, v) = exp(m + v/2)·σ(−f)·N(f | m + v, v), which keeps the tail's digits.
            let mirrored =
                self.tilted(theta, 1.0.into(), (-margin - variance).max(-0.5 * variance), variance);
            return Expansion {
                log: mirrored.log + margin + 0.5 * variance,
                slope: datum.y * (1.0 - mirrored.slope),
                ..mirrored
            };
        }
        tilted_about(self, theta, datum, [mean, variance], if margin < 0.0 { 0.0 } else { mean })
    }
}
