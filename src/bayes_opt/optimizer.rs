//! The state of a search, and ask and tell.

use super::acquisition::Rule;
use super::estimates::Estimates;
use super::extremes::least_ordinary;
use super::history::Taken;
use super::proposal::Proposal;
use super::repeats::NoiseEvidence;
use super::space::UnitCube;
use super::surface::Surface;
use super::surrogate::{LEAST_RANGE, LastFit, Surrogate, Told};
use super::{Acquisition, Best, Outcome, SearchSpace, Trial, design};
use crate::data::{Inputs, Point};
use crate::distribution::Prediction;
use crate::gp::{Gp, Posterior};
use crate::{Error, Result};
use nalgebra::DVector;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use std::fmt;
use std::ops::ControlFlow;
use std::sync::OnceLock;

/// The best results, around which the search looks closely.
const LEADERS: usize = 4;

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
    /// 1 to maximise, and −1 to minimise.
    pub(super) sign: f64,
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
    /// Only `ask` moves it on, so looking at the model changes no later point.
    pub(super) fitted: Option<LastFit>,
    /// Follows from the above.
    surrogate: OnceLock<Surrogate>,
}

impl Optimizer {
    /// A search for the highest value.
    pub fn maximizing(space: impl Into<SearchSpace>) -> Self {
        Self {
            space: space.into(),
            sign: 1.0,
            acquisition: Acquisition::default(),
            gp: None,
            seed: 0,
            initial_points: None,
            is_noise_free: false,
            asked: 0,
            next_repeat: 0,
            trials: Vec::new(),
            pending: Vec::new(),
            fitted: None,
            surrogate: OnceLock::new(),
        }
    }

    /// A search for the lowest value.
    pub fn minimizing(space: impl Into<SearchSpace>) -> Self {
        Self { sign: -1.0, ..Self::maximizing(space) }
    }

    /// Sets the rule that chooses each point.
    #[must_use]
    pub fn with_acquisition(self, acquisition: Acquisition) -> Self {
        Self { acquisition, ..self }
    }

    /// Uses this model, whose free parameters are fitted again after each result. It sees the
    /// objective's values and the points as they are, but for the natural logarithm of each
    /// [logarithmic](super::Dimension::log) dimension. A fixed noise variance declares the noise, so
    /// no repeat has to show it.
    #[must_use]
    pub fn with_gp(self, gp: Gp) -> Self {
        Self { gp: Some(gp), fitted: None, surrogate: OnceLock::new(), ..self }
    }

    /// Sets the seed of every random choice, which is 0 by default.
    #[must_use]
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets how many points fill the space before the model takes over, which is 2d + 2 by default,
    /// within 5 to 30. Earlier results and pending points count. As many failures end it early.
    #[must_use]
    pub fn with_initial_points(self, count: usize) -> Self {
        Self { initial_points: Some(count), ..self }
    }

    /// Declares that a point always gives the same value. None is then proposed twice, which
    /// saves the evaluation that would show it.
    #[must_use]
    pub fn noise_free(self) -> Self {
        Self { is_noise_free: true, surrogate: OnceLock::new(), ..self }
    }

    /// Makes `budget` more evaluations, or fewer if a finite space has nothing left to try.
    ///
    /// # Errors
    /// As [`ask`](Self::ask) and [`best`](Self::best). The results so far are kept.
    pub fn run<O: Outcome>(
        &mut self,
        budget: usize,
        objective: impl FnMut(&[f64]) -> O,
    ) -> Result<Best> {
        self.run_with(budget, objective, |_| ControlFlow::Continue(()))
    }

    /// [`run`](Self::run), with a call of `progress` after each evaluation, which may report or save
    /// the search. `ControlFlow::Break` ends it.
    ///
    /// ```
    /// use covary::bayes_opt::{Dimension, Optimizer};
    /// use std::ops::ControlFlow;
    ///
    /// let mut optimizer = Optimizer::minimizing([Dimension::linear(-1.0, 2.0)]);
    /// optimizer.run_with(100, |x| x[0] * x[0], |so_far| match so_far.best() {
    ///     Ok(best) if best.observed() < 1e-3 => ControlFlow::Break(()),
    ///     _ => ControlFlow::Continue(()),
    /// })?;
    /// assert!(optimizer.trials().len() < 15);
    /// # Ok::<(), covary::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`run`](Self::run).
    pub fn run_with<O: Outcome>(
        &mut self,
        budget: usize,
        mut objective: impl FnMut(&[f64]) -> O,
        mut progress: impl FnMut(&Self) -> ControlFlow<()>,
    ) -> Result<Best> {
        for _ in 0..budget {
            let point = match self.ask() {
                Err(Error::Exhausted) if self.space.checked()?.count().is_some() => break,
                point => point?,
            };
            self.tell(&point, objective(&point))?;
            if progress(self).is_break() {
                break;
            }
        }
        self.best()
    }

    /// The next point to try. It is pending until it is told, and differs from the others that are.
    ///
    /// If the results could be either noisy or rough, it is the best point so far again, to find out.
    ///
    /// # Errors
    /// If the space, the acquisition or the model is invalid, if the model cannot be fitted, or if
    /// no point is left ([`Error::Exhausted`]).
    pub fn ask(&mut self) -> Result<Vec<f64>> {
        let space = self.checked()?;
        let (taken, mut rng) = (self.taken(space), self.rng());
        let to_point = |place: DVector<f64>| space.point(place.as_slice());
        let mut point = self.first_design(space, &taken, &mut rng).map(to_point);
        let (mut fitted, mut next_repeat) = (self.fitted.clone(), self.next_repeat);
        if point.is_none() && !taken.succeeded.is_empty() {
            let surrogate = self.surrogate()?;
            let surface = Surface::new(space, surrogate, &taken, &self.acquisition.0, &mut rng)?;
            if surrogate.needs_repeat() && self.asked >= next_repeat {
                point = self.repeat(space, &surface, &taken)?;
                // One may settle nothing, as when counts tie. Later ones come ever more seldom.
                next_repeat = self.asked.saturating_mul(2).max(self.asked.saturating_add(4));
            }
            let rows = surrogate.ranking.iter().take(LEADERS);
            let leaders =
                Vec::from_iter(rows.map(|&row| surrogate.posterior.inputs().row(row).transpose()));
            let mut choose = |may_repeat| {
                Proposal { space, surface: &surface, taken: &taken, may_repeat }
                    .choose(&leaders, &mut rng)
            };
            if point.is_none() {
                point = choose(surrogate.is_noisy())?.map(to_point);
            }
            // With nothing new left, a repeat shows whether the model is right to see no noise.
            if point.is_none() && surrogate.noise != NoiseEvidence::Absent {
                point = choose(true)?.map(to_point);
            }
            fitted = Some(surrogate.fitted.clone());
        }
        let point = point.ok_or(Error::Exhausted)?;
        (self.asked, self.fitted, self.next_repeat) =
            (self.asked.wrapping_add(1), fitted, next_repeat);
        self.pending.push(point.clone());
        Ok(point)
    }

    /// Records a result, or a failure, whether or not its point was asked for.
    ///
    /// It ends the wait for a pending point that is the same to within 0.5% of each dimension, or
    /// a candidate in single precision. So the point may have been rounded on its way.
    ///
    /// # Errors
    /// If the point is not in the box, or lacks the candidates' columns. Nothing is then recorded.
    pub fn tell(&mut self, point: &(impl Point + ?Sized), outcome: impl Outcome) -> Result<()> {
        let space = self.space.checked()?;
        let told = space.read_coordinates(point)?;
        let waiting = self.waiting_for(space, &told);
        // Rounding may have taken it past a bound, or off its candidate.
        let point = match waiting {
            Some(index) if space.dimensions.is_empty() => self.pending[index].clone(),
            Some(index) => space.inside(told).unwrap_or_else(|_| self.pending[index].clone()),
            None => space.inside(told)?,
        };
        let was_asked = waiting.map(|index| self.pending.remove(index)).is_some();
        let trial = Trial { point, value: outcome.value(), was_asked };
        if trial.value.is_some() {
            self.surrogate.take();
        }
        self.trials.push(trial);
        Ok(())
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

    /// The answer so far.
    ///
    /// # Errors
    /// If no evaluation has succeeded, or the model cannot be fitted.
    pub fn best(&self) -> Result<Best> {
        let gain = |result: &(&[f64], f64)| self.sign * result.1;
        // The first of any that tie.
        let observed = self.results().min_by(|a, b| gain(b).total_cmp(&gain(a)));
        if let Some((point, value)) = observed.filter(|_| self.noise() == NoiseEvidence::Absent) {
            return Ok(Best { point: point.into(), value, std_dev: 0.0, observed: value });
        }
        Ok(self.estimates()?.ranked().swap_remove(0))
    }

    /// The model that guides the search. The default one leaves out penalties, and draws in other
    /// values that are far worse than usual. [`predict`](Self::predict) puts both back.
    ///
    /// It takes the natural logarithm of each [logarithmic](super::Dimension::log) dimension, where
    /// `predict` takes points as they are. It may have no report of its fit.
    ///
    /// # Errors
    /// As [`best`](Self::best), and if the values are so tiny that their variance underflows.
    pub fn posterior(&self) -> Result<&Posterior> {
        self.surrogate()?.in_users_units()
    }

    /// The objective, without noise and in its own units, at some points of the space. At a point
    /// that was told it is the value told, unless repeats have shown noise.
    ///
    /// # Errors
    /// As [`scores`](Self::scores).
    pub fn predict(&self, x: &(impl Inputs + ?Sized)) -> Result<Prediction> {
        self.estimates()?.predict(&self.checked()?.read_all(x)?)
    }

    /// The acquisition at some points of the space, as the next [`ask`](Self::ask) sees it. Higher
    /// is better.
    ///
    /// # Errors
    /// As [`best`](Self::best), and if a point is not in the space.
    pub fn scores(&self, x: &(impl Inputs + ?Sized)) -> Result<DVector<f64>> {
        let (space, rule) = (self.checked()?, &self.acquisition.0);
        let surface =
            Surface::new(space, self.surrogate()?, &self.taken(space), rule, &mut self.rng())?;
        let places = space.places(space.read_all(x)?.iter().map(Vec::as_slice));
        Ok(surface.scores(&places)?.map(|score| surface.in_users_units(score)))
    }

    /// Finds any fault in the settings before an evaluation is spent.
    pub(super) fn checked(&self) -> Result<&UnitCube> {
        let space = self.space.checked()?;
        self.acquisition.0.check()?;
        if let Some(gp) = &self.gp {
            gp.check(space.columns())?;
            if let Rule::Thompson = self.acquisition.0 {
                gp.check_features(space.columns())?;
            }
        }
        Ok(space)
    }

    /// Each ask has a stream of its own, so that no generator has to be saved.
    fn rng(&self) -> Xoshiro256PlusPlus {
        let stream = self.asked.wrapping_mul(0xd134_2543_de82_ef95);
        Xoshiro256PlusPlus::seed_from_u64(self.seed ^ stream)
    }

    pub(super) fn results(&self) -> impl Iterator<Item = (&[f64], f64)> {
        self.trials.iter().filter_map(|trial| Some((trial.point(), trial.value?)))
    }

    /// The next place of the first design, while that lasts.
    fn first_design(
        &self,
        space: &UnitCube,
        taken: &Taken<'_>,
        rng: &mut Xoshiro256PlusPlus,
    ) -> Option<DVector<f64>> {
        let wanted = self.initial_points.unwrap_or(design::default_size(space.columns()));
        let is_mostly_failing = taken.failed.len() >= wanted.max(taken.succeeded.len());
        // The default model takes its scale from the values, so it needs two that differ.
        let can_model = self.results().next().is_some_and(|(_, first)| {
            self.gp.is_some()
                || self.results().any(|(_, other)| (other - first).abs() >= LEAST_RANGE)
        });
        if can_model && (is_mostly_failing || taken.succeeded.len() + taken.pending.len() >= wanted)
        {
            return None;
        }
        let near_a_success = is_mostly_failing
            .then(|| design::next(space, taken, |place| taken.favours(place), rng));
        near_a_success.flatten().or_else(|| design::next(space, taken, |_| true, rng))
    }

    /// The best point told that may be tried again.
    fn repeat(
        &self,
        space: &UnitCube,
        surface: &Surface<'_>,
        taken: &Taken<'_>,
    ) -> Result<Option<Vec<f64>>> {
        let ranked = self.estimates()?.ranked().into_iter();
        for point in ranked.filter_map(|best| space.proposable(best.point)) {
            let place = space.place(&point);
            if taken.allows(&place, true)
                && taken.favours(&place)
                && surface.scores(&space.places([&point[..]]))?[0] > f64::NEG_INFINITY
            {
                return Ok(Some(point));
            }
        }
        Ok(None)
    }

    pub(super) fn noise(&self) -> NoiseEvidence {
        let is_fixed = |gp: &Gp| gp.noise_variance.is_fixed && gp.noise_variance.value > 0.0;
        match NoiseEvidence::from_repeats(&self.trials) {
            _ if self.is_noise_free => NoiseEvidence::Absent,
            NoiseEvidence::Absent => NoiseEvidence::Absent,
            _ if self.gp.as_ref().is_some_and(is_fixed) => NoiseEvidence::AtMost(f64::INFINITY),
            shown => shown,
        }
    }

    /// Whether a value is no penalty. A model of the user's own takes every value.
    pub(super) fn is_ordinary(&self, space: &UnitCube) -> impl Fn(f64) -> bool {
        let gains = Vec::from_iter(self.results().map(|(_, value)| self.sign * value));
        let least = least_ordinary(&gains, space.columns());
        move |value| self.gp.is_some() || self.sign * value >= least
    }

    fn taken<'a>(&self, space: &'a UnitCube) -> Taken<'a> {
        Taken::new(space, &self.trials, &self.pending, self.is_ordinary(space))
    }

    fn estimates(&self) -> Result<Estimates<'_>> {
        Estimates::new(self.checked()?, self.surrogate()?, &self.trials)
    }

    fn surrogate(&self) -> Result<&Surrogate> {
        if let Some(surrogate) = self.surrogate.get() {
            return Ok(surrogate);
        }
        let space = self.checked()?;
        if self.results().next().is_none() {
            let reason = match self.trials.len() {
                0 => "there are none yet; run or tell at least one evaluation".into(),
                count => format!(
                    "all {count} evaluations failed; check the objective, or narrow the space"
                ),
            };
            return Err(Error::argument("results", reason));
        }
        let (trials, gp, fitted, is_ordinary) =
            (&self.trials, self.gp.as_ref(), self.fitted.as_ref(), &self.is_ordinary(space));
        let surrogate = Surrogate::new(
            space,
            &Told { trials, sign: self.sign, noise: self.noise(), gp, fitted, is_ordinary },
        )?;
        Ok(self.surrogate.get_or_init(|| surrogate))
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

/// The counts so far, and the answer if there is one.
impl fmt::Display for Optimizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (told, failed) = (self.trials.len(), self.trials.len() - self.results().count());
        write!(f, "{told} tried, {failed} failed, {} pending", self.pending.len())?;
        self.best().map_or(Ok(()), |best| write!(f, "; best {best}"))
    }
}
