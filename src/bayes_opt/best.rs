//! The answer: the best point, or the Pareto front.

use super::names::Names;
use crate::params::significant;
use std::fmt;
use std::sync::Arc;

/// The answer so far: of the feasible points that were told, the one with the best value.
///
/// If repeats of a point have shown noise, or the [model](super::Optimizer::with_gp) has a fixed
/// noise variance, it is the one with the best posterior mean. It is also one point of a [`Front`].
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
    pub(super) values: Vec<f64>,
    pub(super) std_devs: Vec<f64>,
    pub(super) observed: f64,
    pub(super) excesses: Vec<f64>,
    pub(super) names: Arc<Names>,
}

impl Best {
    /// The settings.
    pub fn point(&self) -> &[f64] {
        &self.point
    }

    /// The objective there, or the first of several, without its noise. Unless noise has been shown, it is what
    /// was observed.
    pub fn value(&self) -> f64 {
        self.values[0]
    }

    /// The standard deviation of that [`value`](Self::value). Until repeats show whether there is
    /// noise, it is that of the noise that there may be.
    pub fn std_dev(&self) -> f64 {
        self.std_devs[0]
    }

    /// The average of what was observed of that objective there.
    pub fn observed(&self) -> f64 {
        self.observed
    }

    /// The [`value`](Self::value) of each objective.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The [`std_dev`](Self::std_dev) of each objective.
    pub fn std_devs(&self) -> &[f64] {
        &self.std_devs
    }

    /// Each measured constraint's excess there, without its noise.
    pub fn excesses(&self) -> &[f64] {
        &self.excesses
    }
}

impl fmt::Display for Best {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each = self.values.iter().zip(&self.std_devs).map(|(&value, &std_dev)| {
            format!("{} ± {}", significant(value, 6), significant(std_dev, 2))
        });
        write!(f, "{} at {}", Vec::from_iter(each).join(", "), self.names.describe(&self.point))
    }
}

/// The Pareto front so far: the feasible points told that no other beats in every objective. It prints as a line for each.
///
/// ```
/// use covary::bayes_opt::{Dimension, Goal, Optimizer};
///
/// let mut optimizer = Optimizer::pareto([Dimension::linear(0.0, 3.0)], [Goal::Minimize; 2]);
/// for (x, values) in [(0.0, [1.0, 3.0]), (1.0, [2.0, 1.0]), (2.0, [3.0, 2.0])] {
///     optimizer.tell(&[x], values)?;
/// }
/// let front = optimizer.with_reference_point([4.0, 4.0]).front()?;
/// assert_eq!((front.points().len(), front.hypervolume()), (2, 7.0));
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Front {
    pub(super) points: Vec<Best>,
    pub(super) reference_point: Vec<f64>,
    pub(super) hypervolume: f64,
}

impl Front {
    /// Its points, from the best in the first objective to the worst.
    pub fn points(&self) -> &[Best] {
        &self.points
    }

    /// The [reference point](super::Optimizer::with_reference_point), given or chosen.
    pub fn reference_point(&self) -> &[f64] {
        &self.reference_point
    }

    /// The volume of the values that are better than the reference point, but no better than some point of the front.
    pub fn hypervolume(&self) -> f64 {
        self.hypervolume
    }
}

impl fmt::Display for Front {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = crate::error::counted(self.points.len(), "point");
        write!(
            f,
            "Pareto front of {count}, with hypervolume {}",
            significant(self.hypervolume, 6)
        )?;
        if self.hypervolume == 0.0 && self.points.len() > 1 {
            write!(
                f,
                ": none is better in every objective than the reference point {:?}",
                self.reference_point
            )?;
        }
        self.points.iter().try_for_each(|point| write!(f, "\n{point}"))
    }
}
