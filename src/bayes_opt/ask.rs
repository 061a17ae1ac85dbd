//! The choice of the next point, and the loop that makes it again and again.

use super::history::Taken;
use super::known::none_admitted;
use super::proposal::Proposal;
use super::repeats::NoiseEvidence;
use super::space::UnitCube;
use super::surface::Surface;
use super::surrogate::{LEAST_RANGE, Surrogate};
use super::{Best, Optimizer, Outcome, design};
use crate::data::Inputs;
use crate::error::counted;
use crate::{Error, Result};
use nalgebra::DVector;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use std::fmt;
use std::ops::ControlFlow;

impl Optimizer {
    /// Makes `budget` more evaluations, or fewer if a finite space has nothing left to try.
    ///
    /// # Errors
    /// As [`ask`](Self::ask), [`tell`](Self::tell) and [`best`](Self::best). The results so far are kept.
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
        let mut point = self.first_design(space, &taken, &mut rng)?.map(to_point);
        let (mut fitted, mut next_repeat) = (self.fitted.clone(), self.next_repeat);
        if point.is_none() && taken.measured().next().is_some() {
            let models = self.models()?;
            let (surrogates, count) =
                (Vec::from_iter(models.surrogates()), models.objectives.len());
            let surface = Surface::new(&self.situation()?, &taken, &mut rng)?;
            let needs_repeat = |(m, own): (usize, &&Surrogate)| own.needs_repeat(m >= count);
            if count > 0
                && self.asked >= next_repeat
                && surrogates.iter().enumerate().any(needs_repeat)
            {
                point = self.repeat(space, &surface, &taken)?;
                // One may settle nothing, as when counts tie. Later ones come ever more seldom.
                next_repeat = self.asked.saturating_mul(2).max(self.asked.saturating_add(4));
            }
            let mut choose = |may_repeat| {
                Proposal { space, surface: &surface, taken: &taken, may_repeat }.choose(&mut rng)
            };
            if point.is_none() {
                point = choose(surrogates.iter().any(|own| own.is_noisy()))?.map(to_point);
            }
            // With nothing new left, a repeat shows whether the models are right to see no noise.
            if point.is_none() && surrogates.iter().all(|own| own.noise != NoiseEvidence::Absent) {
                point = choose(true)?.map(to_point);
            }
            fitted =
                surrogates.iter().filter(|_| count > 0).map(|own| own.fitted.clone()).collect();
        }
        let point = point.ok_or_else(|| match &space.listed {
            Some(all) if !all.row_iter().any(|row| space.admits_place(&row.transpose())) => {
                none_admitted()
            }
            _ => Error::Exhausted,
        })?;
        (self.asked, self.fitted, self.next_repeat) =
            (self.asked.wrapping_add(1), fitted, next_repeat);
        self.pending.push(point.clone());
        Ok(point)
    }

    /// The acquisition at some points of the space, as the next [`ask`](Self::ask) sees it. Higher
    /// is better.
    ///
    /// # Errors
    /// As [`predict`](Self::predict).
    pub fn scores(&self, x: &(impl Inputs + ?Sized)) -> Result<DVector<f64>> {
        let (situation, space) = (self.situation()?, self.checked()?);
        let surface = Surface::new(&situation, &self.taken(space), &mut self.rng())?;
        let places = space.places(space.read_all(x)?.iter().map(Vec::as_slice));
        Ok(surface.scores(&places)?.map(|score| surface.in_users_units(score)))
    }

    /// Each ask has a stream of its own, so that no generator has to be saved.
    fn rng(&self) -> Xoshiro256PlusPlus {
        let stream = self.asked.wrapping_mul(0xd134_2543_de82_ef95);
        Xoshiro256PlusPlus::seed_from_u64(self.seed ^ stream)
    }

    /// The next place of the first design, while that lasts.
    fn first_design(
        &self,
        space: &UnitCube,
        taken: &Taken<'_>,
        rng: &mut Xoshiro256PlusPlus,
    ) -> Result<Option<DVector<f64>>> {
        // The acquisition tries new categories by itself, and tries them where they could win.
        let wanted = self.initial_points.unwrap_or(design::default_size(space.numbers().len()));
        let is_mostly_failing = taken.failed.len() >= wanted.max(taken.measured().count());
        // The default model takes its scale from the values, so it needs two that differ.
        let varies = |output: usize| {
            let values = DVector::from(Vec::from_iter(
                self.readings(output).iter().filter_map(|own| own.value),
            ));
            !values.is_empty()
                && (self.gp_of(output).is_some() || values.max() - values.min() >= LEAST_RANGE)
        };
        let can_model = (0..self.outputs()).any(varies);
        // Results that break a known constraint leave nothing to improve on.
        let has_start = || taken.measured().any(|place| space.admits_place(place));
        if can_model
            && (is_mostly_failing || taken.measured().count() + taken.pending.len() >= wanted)
            && has_start()
        {
            return Ok(None);
        }
        if is_mostly_failing
            && let Some(place) = design::next(space, taken, |place| taken.favours(place), rng)?
        {
            return Ok(Some(place));
        }
        design::next(space, taken, |_| true, rng)
    }

    /// The best point told that may be tried again.
    fn repeat(
        &self,
        space: &UnitCube,
        surface: &Surface<'_>,
        taken: &Taken<'_>,
    ) -> Result<Option<Vec<f64>>> {
        for point in self.ranked()?.into_iter().filter_map(|(best, _)| space.proposable(best.point))
        {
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
}

/// The counts so far, and the answer if there is one.
impl fmt::Display for Optimizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let failed = self.trials.iter().filter(|trial| trial.value().is_none()).count();
        write!(f, "{} tried, {failed} failed, {} pending", self.trials.len(), self.pending.len())?;
        match self.front() {
            Ok(front) if self.goals.len() == 1 => write!(f, "; best {}", front.points[0]),
            Ok(front) => write!(f, "; {} on the front", counted(front.points.len(), "point")),
            Err(Error::NoneFeasible { .. }) => f.write_str("; none is feasible yet"),
            Err(_) => Ok(()),
        }
    }
}
