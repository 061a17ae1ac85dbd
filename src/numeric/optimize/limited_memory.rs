//! A local search for an objective with no curvature, or too many coordinates to hold one: L-BFGS.

use super::{Bounds, State};
use nalgebra::DVector;
use std::collections::VecDeque;

const SECANTS: usize = 40;

/// Each step, and the fall in the gradient over it, the latest first.
pub type Secants = VecDeque<(DVector<f64>, DVector<f64>)>;

/// A search ends when so many `steps` together gain less than this.
#[derive(Clone, Copy)]
pub struct Tolerance {
    pub steps: usize,
    pub gain: f64,
}

/// It advances as a [`Search`](super::Search) does, in coordinates where a step of 1 is a large one.
pub struct LimitedMemory {
    bounds: Bounds,
    tolerance: Tolerance,
    point: DVector<f64>,
    gradient: DVector<f64>,
    /// The value after each accepted step.
    values: Vec<f64>,
    secants: Secants,
    step: DVector<f64>,
    /// It doubles while the objective curves upwards, where secants would say nothing.
    stretch: f64,
    state: State,
}

impl LimitedMemory {
    /// Any `secants` are those of a search on a like objective, nearby.
    pub fn new(
        point: DVector<f64>,
        (value, gradient): (f64, DVector<f64>),
        bounds: Bounds,
        tolerance: Tolerance,
        secants: Secants,
    ) -> Self {
        let values = vec![value];
        let step = DVector::zeros(0);
        let state = State::Climbing;
        let mut search =
            Self { bounds, tolerance, point, gradient, values, secants, step, stretch: 1.0, state };
        search.replan();
        search
    }

    pub fn point(&self) -> &DVector<f64> {
        &self.point
    }

    pub fn value(&self) -> f64 {
        self.values[self.values.len() - 1]
    }

    pub fn state(&self) -> State {
        self.state
    }

    pub fn secants(&self) -> &Secants {
        &self.secants
    }

    pub fn trial(&self) -> DVector<f64> {
        (&self.point + &self.step).sup(&self.bounds.lower).inf(&self.bounds.upper)
    }

    /// Takes the value and the gradient at [`trial`](Self::trial), or `None` if there are none.
    pub fn advance(&mut self, evaluation: Option<(f64, DVector<f64>)>) {
        let (trial, before) = (self.trial(), self.value());
        let Some((value, gradient)) = evaluation.filter(|(value, _)| *value > before) else {
            self.step *= 0.3;
            if self.gradient.dot(&self.step) < 1e-6 * self.tolerance.gain {
                // Stale secants are the usual cause. Without any, what is left is rounding error.
                if self.secants.is_empty() {
                    self.state = State::Converged;
                } else {
                    self.secants.clear();
                    self.replan();
                }
            }
            return;
        };
        let (step, fall) = (&trial - &self.point, &self.gradient - &gradient);
        let curves_down = step.dot(&fall) > 1e-10 * step.norm() * fall.norm();
        self.stretch = if curves_down { 1.0 } else { 2.0 * self.stretch };
        if curves_down {
            self.secants.push_front((step, fall));
            self.secants.truncate(SECANTS);
        }
        (self.point, self.gradient) = (trial, gradient);
        self.values.push(value);
        self.replan();
    }

    /// Nocedal's two loops, on the coordinates that no bound holds.
    fn replan(&mut self) {
        let Bounds { lower, upper } = &self.bounds;
        let free = DVector::from_fn(self.point.len(), |i, _| {
            f64::from(self.point[i] != if self.gradient[i] > 0.0 { upper[i] } else { lower[i] })
        });
        let mut step = self.gradient.component_mul(&free);
        let shares = Vec::from_iter(self.secants.iter().map(|(past, fall)| {
            let share = past.dot(&step) / past.dot(fall);
            step.axpy(-share, fall, 1.0);
            share
        }));
        step *=
            self.secants.front().map_or(1.0, |(past, fall)| past.dot(fall) / fall.norm_squared());
        for ((past, fall), share) in self.secants.iter().zip(shares).rev() {
            step.axpy(share - fall.dot(&step) / past.dot(fall), past, 1.0);
        }
        step.component_mul_assign(&free);
        let longest = step.iter().fold(0.0, |longest, entry| entry.abs().max(longest));
        self.step = step * self.stretch.min(longest.recip());

        let recent = self
            .values
            .iter()
            .rev()
            .nth(self.tolerance.steps)
            .map_or(f64::INFINITY, |then| self.value() - then);
        // Written so that a NaN ends the search.
        let goes_on = recent > self.tolerance.gain
            && self.gradient.dot(&self.step) > 1e-6 * self.tolerance.gain;
        self.state = if goes_on { State::Climbing } else { State::Converged };
    }
}
