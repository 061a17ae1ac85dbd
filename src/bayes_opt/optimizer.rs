//! The state of a search, its options, and what it is told.

use super::acquisition::Rule;
use super::constraint::Constraint;
use super::edge::Edge;
use super::history::{Reading, Taken};
use super::hypervolume::MOST_OBJECTIVES;
use super::outcome::{Measured, are_numbers};
use super::space::UnitCube;
use super::surrogate::{LastFit, Surrogate};
use super::{Acquisition, Outcome, SearchSpace, Trial};
use crate::data::Point;
use crate::error::{counted, ensure_count, ensure_within};
use crate::gp::Gp;
use crate::{Error, Result};
use std::sync::OnceLock;

const MOST_CONSTRAINTS: usize = 64;

/// Which way an objective is better, for [`Optimizer::pareto`].
///
/// ```
/// use covary::bayes_opt::{Dimension, Goal, Optimizer};
///
/// let yield_and_cost = Optimizer::pareto([Dimension::linear(0.0, 1.0)], [Goal::Maximize, Goal::Minimize]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
#[non_exhaustive]
pub enum Goal {
    /// Higher is better.
    Maximize,
    /// Lower is better.
    Minimize,
}

impl Goal {
    pub(super) fn sign(self) -> f64 {
        if self == Self::Maximize { 1.0 } else { -1.0 }
    }
}

/// A search that proposes points and learns from their results.
///
/// The same seed and results give the same points. With the feature `serde` it can be saved at any
/// moment, and goes on as if it had never stopped. If serde_json lacks its feature `float_roundtrip`,
/// it still goes on, but its points may drift from those.
///
/// ```
/// use covary::bayes_opt::{Dimension, Optimizer};
///
/// let experiment = |x: &[f64]| 90.0 - (x[0] - 340.0).powi(2) / 100.0;
/// let mut optimizer = Optimizer::maximizing([Dimension::linear(250.0, 400.0)]).with_seed(7);
/// optimizer.tell(&[300.0], 74.0)?; // an earlier result
/// for _ in 0..4 {
///     let batch = [optimizer.ask()?, optimizer.ask()?, optimizer.ask()?];
///     for point in &batch {
///         optimizer.tell(point, experiment(point))?;
///     }
/// }
/// assert!((optimizer.best()?.point()[0] - 340.0).abs() < 2.0);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Optimizer {
    pub(super) space: SearchSpace,
    pub(super) goals: Vec<Goal>,
    pub(super) constraints: usize,
    /// How many known constraints it had when it was saved.
    pub(super) known_constraints: usize,
    pub(super) reference_point: Option<Vec<f64>>,
    pub(super) acquisition: Acquisition,
    pub(super) gp: Option<Gp>,
    pub(super) seed: u64,
    pub(super) initial_points: Option<usize>,
    pub(super) is_noise_free: bool,
    pub(super) asked: u64,
    /// The number of asks before which none is spent on a test for noise.
    pub(super) next_repeat: u64,
    pub(super) trials: Vec<Trial>,
    pub(super) pending: Vec<Vec<f64>>,
    /// For each output, or none. Only `ask` moves them on, so looking at a model changes no later point.
    pub(super) fitted: Vec<LastFit>,
    /// They follow from the above.
    pub(super) models: OnceLock<Models>,
}

#[derive(Clone, Debug)]
pub(super) struct Models {
    /// There are none until an evaluation has succeeded.
    pub objectives: Vec<Surrogate>,
    pub constraints: Vec<Constraint>,
    pub failures: Option<Edge>,
    /// What stands in for a single objective's while the search looks for another optimum.
    pub levelled: Option<Surrogate>,
}

impl Models {
    /// Each output's.
    pub fn surrogates(&self) -> impl Iterator<Item = &Surrogate> {
        self.objectives.iter().chain(self.constraints.iter().map(|own| &own.surrogate))
    }
}

impl Optimizer {
    /// A search for the highest value.
    pub fn maximizing(space: impl Into<SearchSpace>) -> Self {
        Self::pareto(space, [Goal::Maximize])
    }

    /// A search for the lowest value.
    pub fn minimizing(space: impl Into<SearchSpace>) -> Self {
        Self::pareto(space, [Goal::Minimize])
    }

    /// A search for the best trade-offs between up to four objectives, by expected hypervolume improvement. A result has
    /// a value for each, and the answer is the [`front`](Self::front).
    ///
    /// ```
    /// use covary::bayes_opt::{Dimension, Goal, Optimizer};
    ///
    /// let mut optimizer = Optimizer::pareto([Dimension::linear(-2.0, 3.0)], [Goal::Minimize; 2]);
    /// optimizer.run(15, |x| [x[0].powi(2), (x[0] - 1.0).powi(2)])?;
    /// let front = optimizer.front()?;
    /// assert!(front.points().len() > 7 && front.points().iter().all(|at| (at.point()[0] - 0.5).abs() < 0.7));
    /// # Ok::<(), covary::Error>(())
    /// ```
    pub fn pareto(space: impl Into<SearchSpace>, goals: impl IntoIterator<Item = Goal>) -> Self {
        Self {
            space: space.into(),
            goals: goals.into_iter().take(1024).collect(),
            constraints: 0,
            known_constraints: 0,
            reference_point: None,
            acquisition: Acquisition::default(),
            gp: None,
            seed: 0,
            initial_points: None,
            is_noise_free: false,
            asked: 0,
            next_repeat: 0,
            trials: Vec::new(),
            pending: Vec::new(),
            fitted: Vec::new(),
            models: OnceLock::new(),
        }
    }

    /// Declares up to 64 constraints that each evaluation measures, as excesses that are to be at most 0. Each has a model
    /// of its own. Points that violate them may be tried, but the answer meets them all.
    ///
    /// ```
    /// use covary::bayes_opt::{Dimension, Optimizer};
    ///
    /// let mut optimizer = Optimizer::minimizing([Dimension::linear(1.0, 9.0)]).with_constraints(1);
    /// for _ in 0..15 {
    ///     let thickness = optimizer.ask()?;
    ///     let (mass, stress) = (7.8 * thickness[0], 1600.0 / thickness[0].powi(2));
    ///     optimizer.tell_constrained(&thickness, mass, &[stress - 100.0])?;
    /// }
    /// assert!((4.0..4.01).contains(&optimizer.best()?.point()[0]));
    /// # Ok::<(), covary::Error>(())
    /// ```
    #[must_use]
    pub fn with_constraints(self, count: usize) -> Self {
        if count == self.constraints {
            return self;
        }
        Self { constraints: count, fitted: Vec::new(), models: OnceLock::new(), ..self }
    }

    /// Adds a known constraint, as [`SearchSpace::subject_to`]. Code cannot be saved, so a search that is loaded proposes
    /// nothing, and has no answer, until it has been given each of its known constraints again.
    #[must_use]
    pub fn subject_to(self, excess: impl Fn(&[f64]) -> f64 + Send + Sync + 'static) -> Self {
        Self { space: self.space.subject_to(excess), ..self }
    }

    /// Sets the worst value of each objective that is of any use, so that the search fills the front only within those.
    /// By default they lie half the front's range beyond its ends, and move with it.
    #[must_use]
    pub fn with_reference_point(self, values: impl AsRef<[f64]>) -> Self {
        Self { reference_point: Some(values.as_ref().into()), ..self }
    }

    /// Sets the rule that chooses each point.
    #[must_use]
    pub fn with_acquisition(self, acquisition: Acquisition) -> Self {
        Self { acquisition, models: OnceLock::new(), ..self }
    }

    /// Uses this model for each objective. Its free parameters are fitted again after each result. It sees the
    /// objective's values and the points as they are, but for the natural logarithm of each
    /// [logarithmic](super::Dimension::log) dimension. A fixed noise variance declares the noise, so
    /// no repeat has to show it.
    #[must_use]
    pub fn with_gp(self, gp: Gp) -> Self {
        Self { gp: Some(gp), fitted: Vec::new(), models: OnceLock::new(), ..self }
    }

    /// Sets the seed of every random choice, which is 0 by default.
    #[must_use]
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets how many points fill the space before the model takes over, which is 2d + 2 by default for d
    /// dimensions that are not categorical, within 5 to 30. Earlier results and pending points count. As many failures end it early.
    #[must_use]
    pub fn with_initial_points(self, count: usize) -> Self {
        Self { initial_points: Some(count), ..self }
    }

    /// Declares that a point always gives the same value. None is then proposed twice, which
    /// saves the evaluation that would show it.
    #[must_use]
    pub fn noise_free(self) -> Self {
        Self { is_noise_free: true, models: OnceLock::new(), ..self }
    }

    /// Records a result, or a failure, whether or not its point was asked for.
    ///
    /// It ends the wait for a pending point that is the same to within 0.5% of each dimension, or
    /// a candidate in single precision. So the point may have been rounded on its way.
    ///
    /// # Errors
    /// If the point is not in the box or lacks the candidates' columns, or if a result does not have a number for each
    /// objective and each measured constraint. Nothing is then recorded.
    pub fn tell(&mut self, point: &(impl Point + ?Sized), outcome: impl Outcome) -> Result<()> {
        let space = self.space.checked()?;
        let (values, excesses) = self.read(outcome.measured())?;
        let told = space.read_coordinates(point)?;
        let waiting = self.waiting_for(space, &told);
        // Rounding may have taken it past a bound, or off its candidate.
        let point = match waiting {
            Some(index) if space.dimensions.is_empty() => self.pending[index].clone(),
            Some(index) => space.inside(told).unwrap_or_else(|_| self.pending[index].clone()),
            None => space.inside(told)?,
        };
        let was_asked = waiting.map(|index| self.pending.remove(index)).is_some();
        self.models.take();
        self.trials.push(Trial { point, values, excesses, was_asked });
        Ok(())
    }

    /// [`tell`](Self::tell), with the excess of each [measured constraint](Self::with_constraints). If only the objective
    /// failed, they are still learned from.
    ///
    /// # Errors
    /// As [`tell`](Self::tell).
    pub fn tell_constrained(
        &mut self,
        point: &(impl Point + ?Sized),
        outcome: impl Outcome,
        excesses: &[f64],
    ) -> Result<()> {
        self.tell(point, (outcome, excesses))
    }

    /// A trial's values and excesses.
    fn read(&self, Measured { values, excesses }: Measured) -> Result<(Vec<f64>, Vec<f64>)> {
        let has_failed = values.as_ref().is_none_or(|values| !are_numbers(values));
        if let Some(values) = &values {
            self.ensure_objectives("values in a result", values)?;
        }
        let excesses = excesses.unwrap_or_default();
        if !(has_failed && excesses.is_empty()) {
            self.ensure_excesses(&excesses)?;
        }
        Ok(match are_numbers(&excesses) {
            true => (values.filter(|_| !has_failed).unwrap_or_default(), excesses),
            false => (Vec::new(), Vec::new()),
        })
    }

    fn ensure_objectives(&self, what: &'static str, values: &[f64]) -> Result<()> {
        let advice = "give one for each objective; `Optimizer::pareto` makes a search with several";
        ensure_count(what, self.goals.len(), values.len(), advice)
    }

    fn ensure_excesses(&self, excesses: &[f64]) -> Result<()> {
        let advice = "give `tell_constrained` as many as `with_constraints` declares, before the first result";
        ensure_count("excesses in a result", self.constraints, excesses.len(), advice)
    }

    /// Gives up a pending point that will not be tried, so that it may be proposed again.
    ///
    /// # Errors
    /// If it is not pending.
    pub fn withdraw(&mut self, point: &(impl Point + ?Sized)) -> Result<()> {
        let space = self.space.checked()?;
        let point = space.read_coordinates(point)?;
        let reason = format!("{point:?} is not waiting for a result; give one of `pending()`");
        let index =
            self.waiting_for(space, &point).ok_or_else(|| Error::argument("point", reason))?;
        self.pending.remove(index);
        Ok(())
    }

    /// Every evaluation, in the order told.
    pub fn trials(&self) -> &[Trial] {
        &self.trials
    }

    /// The points that were asked for and are not yet told.
    pub fn pending(&self) -> &[Vec<f64>] {
        &self.pending
    }

    /// Finds any fault in the settings before an evaluation is spent.
    pub(super) fn checked(&self) -> Result<&UnitCube> {
        let space = self.checked_as_loaded()?;
        if space.known.len() < self.known_constraints {
            let reason = format!(
                "it was saved with {}, and code cannot be saved; give each again with `subject_to`",
                counted(self.known_constraints, "known constraint")
            );
            return Err(Error::argument("optimizer", reason));
        }
        Ok(space)
    }

    /// The same but for known constraints that are still to be given.
    pub(super) fn checked_as_loaded(&self) -> Result<&UnitCube> {
        let space = self.space.checked()?;
        ensure_within("number of objectives", self.goals.len(), 1..=MOST_OBJECTIVES)?;
        ensure_within("number of constraints", self.constraints, 0..=MOST_CONSTRAINTS)?;
        self.acquisition.0.check(self.goals.len())?;
        if let Some(reference) = &self.reference_point {
            self.ensure_objectives("values in the reference point", reference)?;
            if !are_numbers(reference) {
                let reason = format!(
                    "it is {reference:?}; give the worst value of each objective that is of use"
                );
                return Err(Error::argument("reference point", reason));
            }
        }
        for (index, trial) in self.trials.iter().enumerate() {
            if !(trial.values.is_empty() && trial.excesses.is_empty()) {
                self.ensure_excesses(&trial.excesses)
                    .map_err(|error| error.within("trial", index))?;
            }
        }
        if let Some(gp) = &self.gp {
            gp.check(space.columns())?;
            if let Rule::Thompson = self.acquisition.0 {
                gp.check_features(space.columns())?;
            }
        }
        Ok(space)
    }

    pub(super) fn ensure_results(&self) -> Result<()> {
        let reason = match self.trials.len() {
            _ if self.trials.iter().any(|trial| trial.value().is_some()) => return Ok(()),
            0 => "there are none yet; run or tell at least one evaluation".into(),
            count => {
                format!("all {count} evaluations failed; check the objective, or narrow the space")
            }
        };
        Err(Error::argument("results", reason))
    }

    /// The objectives and the measured constraints, which are numbered in that order.
    pub(super) fn outputs(&self) -> usize {
        self.goals.len() + self.constraints
    }

    pub(super) fn readings(&self, output: usize) -> Vec<Reading> {
        let reading = |trial: &Trial| {
            let value = match output.checked_sub(self.goals.len()) {
                Some(constraint) => trial.excesses.get(constraint),
                None => trial.values.get(output),
            };
            Reading {
                point: trial.point.clone(),
                value: value.copied(),
                was_asked: trial.was_asked,
            }
        };
        self.trials.iter().map(reading).collect()
    }

    /// Values as gains, in which higher is better, or the reverse.
    pub(super) fn signed(&self, values: &[f64]) -> Vec<f64> {
        values.iter().zip(&self.goals).map(|(value, goal)| goal.sign() * value).collect()
    }

    /// Which pending point this one stands for, if any.
    fn waiting_for(&self, space: &UnitCube, point: &[f64]) -> Option<usize> {
        let place = space.place(point);
        let pending = self.pending.iter().map(|point| space.place(point));
        let near =
            pending.enumerate().filter(|(_, other)| space.is_near(&place, other, Taken::ROUNDING));
        let distances = near.map(|(index, other)| (space.squared_distance(&place, &other), index));
        distances.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, index)| index)
    }
}
