//! The loss of a model that has learned nothing, against which training's can be read.

use super::design::Design;
use super::set::{Episode, members};
use std::f64::consts::TAU;

/// Sums over the targets that training has met. As in the loss, each episode counts once.
pub(super) struct Baseline {
    episodes: f64,
    /// Of each output and its square, in standard units.
    moments: Vec<[f64; 2]>,
    /// Of the log of the number of classes.
    guesses: f64,
}

impl Baseline {
    pub fn new(design: &Design) -> Self {
        Self { episodes: 0.0, moments: vec![[0.0; 2]; design.outputs()], guesses: 0.0 }
    }

    pub fn add(&mut self, episodes: &[Episode]) {
        let outputs = self.moments.len();
        for Episode { context, targets } in episodes {
            self.episodes += 1.0;
            self.guesses += (members(&context.classes).len().max(1) as f64).ln();
            for (index, y) in targets.y.iter().map(|&y| f64::from(y)).enumerate() {
                let [sum, squares] = &mut self.moments[index % outputs];
                *sum += y / targets.len as f64;
                *squares += y * y / targets.len as f64;
            }
        }
    }

    /// That of one Gaussian for each output, whatever the point and the context, or of equal odds on the classes.
    pub fn loss(&self, design: &Design) -> f64 {
        let of_output = |(sums, floor): (&[f64; 2], f32)| {
            let [mean, square] = sums.map(|sum| sum / self.episodes);
            let spread = square - mean * mean;
            let variance = spread.max(f64::from(floor).powi(2));
            0.5 * ((TAU * variance).ln() + spread / variance) / self.moments.len() as f64
        };
        let gaussian: f64 = self.moments.iter().zip(design.floors()).map(of_output).sum();
        gaussian + design.loss_offset() + self.guesses / self.episodes
    }
}
