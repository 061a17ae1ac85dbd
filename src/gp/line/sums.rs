//! Σ wᵢ·k(t, tᵢ) at any time, as one state that carries the earlier rows and one for the later.

use super::dynamics::{PerState, narrowed};
use super::kalman::Kalman;
use super::states::*;
use super::timeline::SEGMENT;

#[derive(Clone)]
pub(super) struct Sums {
    /// In order of time.
    weights: Vec<f64>,
    /// For each segment, the state at the row before it, and the other state at the row after it.
    states: [Vec<f64>; 2],
}

impl Kalman {
    /// P∞·h.
    fn loadings<const N: usize>(&self) -> Vector<N> {
        let loadings = self.dynamics.loadings();
        std::array::from_fn(|i| loadings[i] * self.dynamics.variances[i])
    }

    pub(super) fn sums(&self, weights: &[f64]) -> Sums {
        let weights = self.timeline.order.sorted(weights).into_owned();
        let states = [false, true].map(
            |is_backward| sized!(self.dynamics.width, N => self.carry::<N>(&weights, is_backward)),
        );
        Sums { weights, states }
    }

    fn carry<const N: usize>(&self, weights: &[f64], is_backward: bool) -> Vec<f64> {
        let mut kept = vec![[0.0; N]; weights.len().div_ceil(SEGMENT)];
        let (loadings, mut state) = (self.loadings(), [0.0; N]);
        self.each_row(is_backward, |row, _, phi| {
            if row % SEGMENT == if is_backward { SEGMENT - 1 } else { 0 } {
                kept[row / SEGMENT] = state;
            }
            state = plus(times(phi, &state), weights[row], &loadings);
        });
        kept.into_flattened()
    }

    /// Sets `values` to what a `reader` of the function, or of its slope, sees at sorted `times`.
    pub(super) fn read(
        &self,
        sums: &Sums,
        (reader, is_slope): (&PerState, bool),
        times: &[f64],
        values: &mut [f64],
    ) {
        // For the later rows time runs backwards.
        let sign = if is_slope { -1.0 } else { 1.0 };
        sized!(self.dynamics.width, N => self.read_sized::<N>(sums, narrowed(reader), sign, times, values));
    }

    fn read_sized<const N: usize>(
        &self,
        sums: &Sums,
        reader: Vector<N>,
        sign: f64,
        queries: &[f64],
        values: &mut [f64],
    ) {
        let (loadings, mut earlier, mut later) =
            (self.loadings(), [[0.0; N]; SEGMENT + 1], [[0.0; N]; SEGMENT + 1]);
        self.timeline.each_batch(queries, &mut |batch| {
            let weights = &sums.weights[batch.rows.clone()];
            let steps = self.dynamics.steps(&self.timeline.gaps(&batch.rows), false);
            let (len, phis) = (weights.len(), steps.get::<N>().0);
            [earlier[0], later[len]] =
                sums.states.each_ref().map(|kept| vectors(kept)[batch.segment]);
            for (j, k) in (0..len).zip((0..len).rev()) {
                earlier[j + 1] = plus(times(&phis[j], &earlier[j]), weights[j], &loadings);
                later[k] = plus(times(&phis[k + 1], &later[k + 1]), weights[k], &loadings);
            }
            let steps = self.dynamics.steps(batch.gaps, false);
            let around = steps.get::<N>().0.chunks_exact(2).zip(batch.places);
            for (value, (phis, &place)) in values[batch.queries].iter_mut().zip(around) {
                *value = dot(
                    &reader,
                    &plus(times(&phis[0], &earlier[place]), sign, &times(&phis[1], &later[place])),
                );
            }
        });
    }
}
