//! Adam (Kingma and Ba's method), and its schedule.

use super::network::NetworkWeights;
use std::f64::consts::PI;

const DECAYS: [f32; 2] = [0.9, 0.99];

/// Running means of the gradient and of its square.
#[derive(Clone)]
pub(super) struct Adam {
    pub first: NetworkWeights,
    pub second: NetworkWeights,
}

impl Adam {
    pub fn new(weights: &NetworkWeights) -> Self {
        Self { first: weights.zeros_like(), second: weights.zeros_like() }
    }

    /// Takes a step, counted from 0, along `gradient` times `scale`.
    pub fn descend(
        &mut self,
        weights: &mut NetworkWeights,
        (gradient, scale): (&NetworkWeights, f32),
        step: usize,
        rate: f64,
    ) {
        let [first_bias, second_bias] = DECAYS.map(|decay| 1.0 - decay.powf(step as f32 + 1.0));
        let rate = rate as f32 * second_bias.sqrt() / first_bias;
        let moments = self.first.0.iter_mut().zip(&mut self.second.0);
        for ((weights, slopes), (first, second)) in
            weights.0.iter_mut().zip(&gradient.0).zip(moments)
        {
            for ((weight, slope), (m, v)) in
                weights.iter_mut().zip(slopes).zip(first.iter_mut().zip(second))
            {
                // The tiny terms keep a dead unit's moments from decaying into slow subnormals.
                let g = scale * slope;
                *m = DECAYS[0] * *m + (1.0 - DECAYS[0]) * g + 1e-25;
                *v = DECAYS[1] * *v + (1.0 - DECAYS[1]) * g * g + 1e-25;
                *weight -= rate * *m / (v.sqrt() + 1e-8);
            }
        }
    }
}

/// The share of the learning rate at a step: a short ramp up, and half a cosine down to 0.
pub(super) fn schedule(step: usize, steps: usize) -> f64 {
    let ramp = (step + 1) as f64 / (steps / 20).clamp(1, 200) as f64;
    ramp.min(1.0) * 0.5 * (1.0 + (PI * step as f64 / steps as f64).cos())
}
