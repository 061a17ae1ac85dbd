//! What has been tried, and what came of it.

use super::dimension::{is_same, is_same_point};
use super::space::UnitCube;
use crate::Result;
use crate::params::significant;
use nalgebra::DVector;
use std::fmt;

/// Beyond this a value's square overflows. It can only be a marker, such as `f64::MAX`.
const LARGEST_VALUE: f64 = 1e140;

/// What an evaluation gives: an `f64`, an `f32`, an `Option<f64>`, or a `Result` of one of those.
///
/// `None`, `Err`, NaN and any size above 1e140 mean that the evaluation failed.
pub trait Outcome: sealed::Outcome {}

impl<T: sealed::Outcome> Outcome for T {}

pub(super) mod sealed {
    pub trait Outcome {
        fn value(self) -> Option<f64>;
    }
}

impl sealed::Outcome for f64 {
    fn value(self) -> Option<f64> {
        (self.abs() <= LARGEST_VALUE).then_some(self)
    }
}

impl sealed::Outcome for f32 {
    fn value(self) -> Option<f64> {
        f64::from(self).value()
    }
}

// Not generic, so that a bare `None` needs no type.
impl sealed::Outcome for Option<f64> {
    fn value(self) -> Option<f64> {
        self?.value()
    }
}

impl<T: Outcome, E> sealed::Outcome for Result<T, E> {
    fn value(self) -> Option<f64> {
        self.ok()?.value()
    }
}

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
    pub(super) value: Option<f64>,
    pub(super) was_asked: bool,
}

impl Trial {
    /// The settings that were tried.
    pub fn point(&self) -> &[f64] {
        &self.point
    }

    /// What was observed, or `None` if the evaluation failed.
    pub fn value(&self) -> Option<f64> {
        self.value
    }

    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        self.value.zip(other.value).is_some_and(|(a, b)| is_same(a, b))
    }

    pub(super) fn is_at(&self, point: &[f64]) -> bool {
        is_same_point(&self.point, point)
    }
}

/// The answer so far: of the points that were told, the one with the best value.
///
/// If repeats of a point have shown noise, or the [model](super::Optimizer::with_gp) has a fixed
/// noise variance, it is the one with the best posterior mean.
///
/// ```
/// use covary::bayes_opt::{Dimension, maximize};
///
/// let best = maximize([Dimension::linear(0.0, 3.0)], 12, |x| x[0].sin())?;
/// println!("{best}");
/// assert!(best.value() > 0.999 && best.std_dev() < 0.01);
/// assert_eq!(best.observed(), best.point()[0].sin());
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Best {
    pub(super) point: Vec<f64>,
    pub(super) value: f64,
    pub(super) std_dev: f64,
    pub(super) observed: f64,
}

impl Best {
    /// The settings.
    pub fn point(&self) -> &[f64] {
        &self.point
    }

    /// The objective there, without its noise. Unless noise has been shown, it is what was observed.
    pub fn value(&self) -> f64 {
        self.value
    }

    /// The standard deviation of that [`value`](Self::value). Until repeats show whether there is
    /// noise, it is that of the noise that there may be.
    pub fn std_dev(&self) -> f64 {
        self.std_dev
    }

    /// The average of what was observed there.
    pub fn observed(&self) -> f64 {
        self.observed
    }
}

impl fmt::Display for Best {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} ± {} at {:?}",
            significant(self.value, 6),
            significant(self.std_dev, 2),
            self.point
        )
    }
}

/// The places that are taken, and what that rules out.
pub(super) struct Taken<'a> {
    space: &'a UnitCube,
    pub succeeded: Vec<DVector<f64>>,
    pub failed: Vec<DVector<f64>>,
    pub pending: Vec<DVector<f64>>,
}

/// A share of each width within which two places are one.
const SAME: f64 = 1e-9;

impl<'a> Taken<'a> {
    /// A share of each width. Pending points are twice this far apart, so a result that is told
    /// with its point rounded still finds the right one.
    pub const ROUNDING: f64 = 5e-3;

    /// A trial whose value `is_ordinary` has succeeded. A penalty counts as a failure.
    pub fn new(
        space: &'a UnitCube,
        trials: &[Trial],
        pending: &[Vec<f64>],
        is_ordinary: impl Fn(f64) -> bool,
    ) -> Self {
        let places = |has_succeeded| {
            let trials = trials
                .iter()
                .filter(|trial| trial.value.is_some_and(&is_ordinary) == has_succeeded);
            trials.map(|trial| space.place(&trial.point)).collect()
        };
        let pending = pending.iter().map(|point| space.place(point)).collect();
        Self { space, succeeded: places(true), failed: places(false), pending }
    }

    pub fn all(&self) -> impl Iterator<Item = &DVector<f64>> {
        self.succeeded.iter().chain(&self.failed).chain(&self.pending)
    }

    /// Whether a place may be proposed at all.
    pub fn allows(&self, place: &DVector<f64>, may_repeat: bool) -> bool {
        let is_clear = |others: &[DVector<f64>]| {
            !others.iter().any(|other| self.space.is_near(place, other, SAME))
        };
        is_clear(&self.failed)
            && is_clear(&self.pending)
            && (may_repeat || is_clear(&self.succeeded))
    }

    /// Whether it is also clear of pending points, and nearer to a success than to any failure.
    ///
    /// So a region that fails is soon ruled out, and its edge is found by bisection. The cell of a
    /// chance failure shrinks as the points around it succeed.
    pub fn favours(&self, place: &DVector<f64>) -> bool {
        let nearest = |others: &[DVector<f64>]| {
            let distances = others.iter().map(|other| self.space.squared_distance(place, other));
            distances.fold(f64::INFINITY, f64::min)
        };
        !self.pending.iter().any(|other| self.space.is_near(place, other, 2.0 * Self::ROUNDING))
            && (self.failed.is_empty() || nearest(&self.succeeded) <= nearest(&self.failed))
    }
}
