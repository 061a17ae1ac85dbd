//! What has been tried, and what came of it.

use super::dimension::{is_same, is_same_point};
use super::space::UnitCube;
use nalgebra::DVector;

/// One evaluation, from [`Optimizer::trials`](super::Optimizer::trials).
///
/// ```
/// use covary::bayes_opt::{Dimension, Optimizer};
///
/// let mut optimizer = Optimizer::minimizing([Dimension::linear(0.0, 1.0)]);
/// optimizer.tell(&[0.5], f64::NAN)?;
/// let trial = &optimizer.trials()[0];
/// assert_eq!((trial.point(), trial.value()), (&[0.5][..], None));
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Trial {
    pub(super) point: Vec<f64>,
    pub(super) values: Vec<f64>,
    pub(super) excesses: Vec<f64>,
    pub(super) was_asked: bool,
}

impl Trial {
    /// The settings that were tried.
    pub fn point(&self) -> &[f64] {
        &self.point
    }

    /// What was observed of the objective, or of the first of several. It is `None` if the evaluation failed.
    pub fn value(&self) -> Option<f64> {
        self.values.first().copied()
    }

    /// What was observed of each objective. There are none if the evaluation failed.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// What was observed of each measured constraint. An evaluation that failed may have none.
    pub fn excesses(&self) -> &[f64] {
        &self.excesses
    }

    pub(super) fn is_violated(&self) -> bool {
        self.excesses.iter().any(|&excess| excess > 0.0)
    }
}

/// What a trial says of one output: an objective or a measured constraint.
#[derive(Clone, Debug)]
pub(super) struct Reading {
    pub point: Vec<f64>,
    pub value: Option<f64>,
    pub was_asked: bool,
}

impl Reading {
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.value.zip(other.value).is_some_and(|(a, b)| is_same(a, b))
    }

    pub fn is_at(&self, point: &[f64]) -> bool {
        is_same_point(&self.point, point)
    }
}

/// The places that are taken, and what that rules out.
pub(super) struct Taken<'a> {
    space: &'a UnitCube,
    pub succeeded: Vec<DVector<f64>>,
    pub failed: Vec<DVector<f64>>,
    /// Where the objective failed, but a measured constraint accounts for that.
    pub violated: Vec<DVector<f64>>,
    pub pending: Vec<DVector<f64>>,
}

/// A share of each width within which two places are one.
const SAME: f64 = 1e-9;

impl<'a> Taken<'a> {
    /// A share of each width. Pending points are twice this far apart, so a result that is told
    /// with its point rounded still finds the right one.
    pub const ROUNDING: f64 = 5e-3;

    /// A trial whose values `are_ordinary` has succeeded. A penalty counts as a failure.
    pub fn new(
        space: &'a UnitCube,
        trials: &[Trial],
        pending: &[Vec<f64>],
        are_ordinary: impl Fn(&[f64]) -> bool,
    ) -> Self {
        let pending = pending.iter().map(|point| space.place(point)).collect();
        let mut taken = Self {
            space,
            succeeded: Vec::new(),
            failed: Vec::new(),
            violated: Vec::new(),
            pending,
        };
        for trial in trials {
            let list = match trial.value() {
                Some(_) if are_ordinary(&trial.values) => &mut taken.succeeded,
                _ if trial.is_violated() => &mut taken.violated,
                _ => &mut taken.failed,
            };
            list.push(space.place(&trial.point));
        }
        taken
    }

    /// The places that a model has learned from.
    pub fn measured(&self) -> impl Iterator<Item = &DVector<f64>> {
        self.succeeded.iter().chain(&self.violated)
    }

    pub fn all(&self) -> impl Iterator<Item = &DVector<f64>> {
        self.succeeded.iter().chain(&self.failed).chain(&self.violated).chain(&self.pending)
    }

    /// Whether a place may be proposed at all.
    pub fn allows(&self, place: &DVector<f64>, may_repeat: bool) -> bool {
        let is_clear = |others: &[DVector<f64>]| {
            !others.iter().any(|other| self.space.is_near(place, other, SAME))
        };
        is_clear(&self.failed)
            && is_clear(&self.violated)
            && is_clear(&self.pending)
            && (may_repeat || is_clear(&self.succeeded))
            && self.space.admits_place(place)
    }

    /// Whether it is also clear of pending points, and nearer to a result than to any failure.
    ///
    /// So a region that fails is soon ruled out, and its edge is found by bisection. The cell of a
    /// chance failure shrinks as the points around it succeed.
    pub fn favours(&self, place: &DVector<f64>) -> bool {
        let nearest = |others: &[DVector<f64>]| {
            let distances = others.iter().map(|other| self.space.squared_distance(place, other));
            distances.fold(f64::INFINITY, f64::min)
        };
        !self.pending.iter().any(|other| self.space.is_near(place, other, 2.0 * Self::ROUNDING))
            && (self.failed.is_empty()
                || nearest(&self.succeeded).min(nearest(&self.violated)) <= nearest(&self.failed))
    }
}
