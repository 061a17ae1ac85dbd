//! Tells a diverging run from a noisy one, and keeps the last weights that were good.

use super::network::NetworkWeights;
use std::collections::VecDeque;

/// Losses are judged by the median of this many, since one odd batch can score very badly.
const WINDOW: usize = 25;

/// The multiple of the starting loss that is divergence.
const DIVERGED: f64 = 3.0;
/// The excess over the lowest loss so far that is still good, in nats per target value.
const STILL_GOOD: f64 = 0.25;

/// Weights as they were after some steps.
#[derive(Clone)]
pub(super) struct Snapshot {
    pub step: usize,
    pub weights: NetworkWeights,
}

pub(super) struct Watch {
    recent: VecDeque<f64>,
    ceiling: Option<f64>,
    lowest: f64,
    /// It becomes `good` if the losses of the window that follows it are.
    candidate: Snapshot,
    pub good: Snapshot,
}

impl Watch {
    pub fn new(start: Snapshot) -> Self {
        let (recent, candidate) = (VecDeque::new(), start.clone());
        Self { recent, ceiling: None, lowest: f64::INFINITY, candidate, good: start }
    }

    pub fn median(&self) -> f64 {
        let mut losses = Vec::from(self.recent.clone());
        *losses.select_nth_unstable_by(self.recent.len() / 2, f64::total_cmp).1
    }

    /// Takes the loss, in standard units, of the weights after `step` steps. Says whether all is well.
    pub fn accepts(
        &mut self,
        loss: f64,
        step: usize,
        weights: &NetworkWeights,
        is_last: bool,
    ) -> bool {
        if self.recent.len() == WINDOW {
            self.recent.pop_front();
        }
        self.recent.push_back(loss);
        // Standard normal targets cost 1.4 with no knowledge. Many classes, or other tasks than before, cost more.
        let ceiling = *self.ceiling.get_or_insert(DIVERGED * loss.max(1.4));
        let (median, can_judge) = (self.median(), self.recent.len() == WINDOW || is_last);
        if !loss.is_finite() || (can_judge && median > ceiling) || (is_last && loss > ceiling) {
            return false;
        }
        if step == self.candidate.step + WINDOW {
            let next = Snapshot { step, weights: weights.clone() };
            let vouched_for = std::mem::replace(&mut self.candidate, next);
            self.lowest = self.lowest.min(median);
            if median <= self.lowest + STILL_GOOD {
                self.good = vouched_for;
            }
        }
        true
    }
}
