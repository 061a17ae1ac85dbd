//! Advances many local searches together, within the user's limits.

use super::model::Model;
use super::space::Space;
use super::{FitOptions, Progress, Stop};
use crate::Result;
use crate::kernels::FLOPS_PER_ENTRY;
use crate::linalg::parallel;
use crate::optimize::{Evaluation, Search, State};
use nalgebra::DVector;
use std::time::Instant;

/// The most evaluations that one search may take.
const MOST_STEPS: usize = 500;

/// Dense evaluations on more rows keep every thread busy by themselves, so go one at a time.
pub(crate) const MOST_ROWS_TOGETHER: usize = 1500;

/// The operations in one evaluation on `n` rows.
pub(crate) fn cost(n: usize) -> f64 {
    let n = n as f64;
    n * n * (n + 4.0 * FLOPS_PER_ENTRY) + 1e6
}

/// The same for a model that may be cheaper.
pub(super) fn cost_of(model: &impl Model) -> f64 {
    let n = model.data().len();
    model.flops_per_row().map_or(cost(n), |flops| n as f64 * flops + 1e6)
}

/// A point, the value above which it needs slopes, and where any inner iteration is to begin.
type Trial<'a> = (DVector<f64>, f64, &'a [f64]);

pub(super) struct Race<'a, 'o> {
    space: &'a Space<'a>,
    pub options: &'a FitOptions<'o>,
    began: Instant,
    starts: usize,
    progress: Progress,
    /// The operations so far, and the number that the progress bar stands for.
    spent: f64,
    expected: f64,
    interruption: Option<Stop>,
}

impl<'a, 'o> Race<'a, 'o> {
    pub fn new(model: &impl Model, space: &'a Space<'a>, options: &'a FitOptions<'o>) -> Self {
        let progress =
            Progress { evaluations: 0, fraction: 0.0, best: None, elapsed: Default::default() };
        let expected = 20.0 * cost_of(model);
        Self {
            space,
            options,
            began: options.began.unwrap_or_else(Instant::now),
            starts: 0,
            progress,
            spent: 0.0,
            expected,
            interruption: None,
        }
    }

    pub fn expect(&mut self, operations: f64) {
        self.expected = operations;
    }

    /// Counts the work of an earlier search as its own.
    pub fn follow(&mut self, evaluations: usize, starts: usize) {
        (self.progress.evaluations, self.starts) = (evaluations, starts);
    }

    /// Why the race ended, given the state of its best search.
    pub fn stop(&self, best: Option<State>) -> Stop {
        self.interruption.unwrap_or(match best {
            Some(State::Converged) => Stop::Converged,
            Some(State::Climbing) => Stop::EvaluationLimit,
            Some(State::Stalled) | None => Stop::Stalled,
        })
    }

    pub fn spent(&self) -> f64 {
        self.spent
    }

    pub fn evaluations(&self) -> usize {
        self.progress.evaluations
    }

    pub fn starts(&self) -> usize {
        self.starts
    }

    pub fn starts_left(&self) -> usize {
        self.options.max_starts.unwrap_or(usize::MAX) - self.starts
    }

    pub fn evaluations_left(&self) -> usize {
        self.options.max_evaluations.unwrap_or(usize::MAX) - self.evaluations()
    }

    /// What cut the race short, if anything did. After that, nothing more is evaluated.
    pub fn interruption(&self) -> Option<Stop> {
        self.interruption
    }

    /// Begins a search at each new start that the limits allow and that has a value.
    pub fn enter(
        &mut self,
        model: &impl Model,
        mut starts: Vec<DVector<f64>>,
    ) -> Result<Vec<Search>> {
        starts.truncate(self.starts_left());
        let before = self.evaluations();
        let searches = self.resume(model, starts)?;
        self.starts += self.evaluations() - before;
        Ok(searches)
    }

    /// Carries searches on from these points, on other rows than before.
    pub fn resume(&mut self, model: &impl Model, points: Vec<DVector<f64>>) -> Result<Vec<Search>> {
        self.resume_above(model, points, None)
    }

    /// The same, with other `lower` bounds if any are given.
    pub fn resume_above(
        &mut self,
        model: &impl Model,
        points: Vec<DVector<f64>>,
        lower: Option<&DVector<f64>>,
    ) -> Result<Vec<Search>> {
        let trials: Vec<_> =
            points.into_iter().map(|point| (point, f64::NEG_INFINITY, &[][..])).collect();
        let evaluations = self.evaluate(model, &trials)?;
        let begin = |((point, ..), evaluation): (Trial<'_>, Option<Evaluation>)| {
            let mut bounds = self.space.bounds(&point);
            lower.into_iter().for_each(|lower| bounds.lower = lower.inf(&point));
            Search::new(point, evaluation?, bounds)
        };
        Ok(trials.into_iter().zip(evaluations).filter_map(begin).collect())
    }

    /// Takes one step in each search that is still climbing, and says whether any was.
    fn step(&mut self, model: &impl Model, searches: &mut [Search]) -> Result<bool> {
        let is_active =
            |search: &&mut Search| search.state() == State::Climbing && search.steps() < MOST_STEPS;
        let active: Vec<&mut Search> = searches.iter_mut().filter(is_active).collect();
        let trials: Vec<_> = active
            .iter()
            .map(|search| (search.trial(), search.worth_above(), search.warm()))
            .collect();
        let evaluations = self.evaluate(model, &trials)?;
        let has_moved = !evaluations.is_empty();
        active
            .into_iter()
            .zip(evaluations)
            .for_each(|(search, evaluation)| search.advance(evaluation));
        Ok(has_moved)
    }

    /// One new search, taken to its end unless it joins one of the `finished`.
    pub fn climb(
        &mut self,
        model: &impl Model,
        start: DVector<f64>,
        finished: &[Search],
    ) -> Result<Vec<Search>> {
        let mut searches = self.enter(model, vec![start])?;
        while self.step(model, &mut searches)? {
            searches.retain(|search| !finished.iter().any(|other| is_bound_for(search, other)));
        }
        Ok(searches)
    }

    /// Races the `entered` against each other and the `finished`, and ranks all that last.
    ///
    /// A search drops out when it joins a better one, or when ten times its promise would not bring
    /// it near the leader. Every few steps the worse half go too, down to the `finalists`.
    pub fn run(
        &mut self,
        model: &impl Model,
        finished: Vec<Search>,
        mut entered: Vec<Search>,
        finalists: usize,
    ) -> Result<Vec<Search>> {
        const HEAT: usize = 4;
        let outlook = |search: &Search| search.value() + search.promise();
        let mut steps = 0;
        while self.step(model, &mut entered)? {
            steps += 1;
            sort_best_first(&mut entered);
            let mut kept: Vec<Search> = Vec::new();
            for search in entered {
                let hope = search.value() + 10.0 * search.promise() + 3.0;
                let rules_out = |other: &Search| {
                    is_bound_for(&search, other) || (steps >= HEAT && hope < other.value())
                };
                if search.state() != State::Climbing || !finished.iter().chain(&kept).any(rules_out)
                {
                    kept.push(search);
                }
            }
            let mut climbing: Vec<_> =
                kept.extract_if(.., |search| search.state() == State::Climbing).collect();
            if steps % HEAT == 0 {
                climbing.sort_by(|a, b| outlook(b).total_cmp(&outlook(a)));
                climbing.truncate(climbing.len().div_ceil(2).max(finalists));
            }
            kept.extend(climbing);
            entered = kept;
        }
        sort_best_first(&mut entered);
        Ok(ranked(finished, entered))
    }

    /// Evaluates trials until the race is interrupted.
    ///
    /// Several may run at once, but they are counted and reported one by one, and any after an
    /// interruption are discarded. So the number of threads leaves no trace.
    pub fn evaluate(
        &mut self,
        model: &impl Model,
        trials: &[Trial<'_>],
    ) -> Result<Vec<Option<Evaluation>>> {
        let (space, n, cost) = (self.space, model.data().len(), cost_of(model));
        let mut evaluations = Vec::new();
        while evaluations.len() < trials.len() && self.may_continue() {
            let rest = &trials[evaluations.len()..];
            let threads = parallel::threads(cost * rest.len() as f64);

            let together = match n {
                ..=200 => 16 * threads,
                _ if rest.len() >= threads
                    && (n <= MOST_ROWS_TOGETHER || model.flops_per_row().is_some()) =>
                {
                    threads
                }
                _ => 1,
            };
            let together = if threads > model.most_at_once() { 1 } else { together };
            let batch = &rest[..together.min(rest.len()).min(self.evaluations_left())];
            let flops = cost * batch.len() as f64;
            for evaluation in parallel::map(batch, flops, |(point, worth_above, warm)| {
                space.evaluate(model, point, *worth_above, warm)
            }) {
                if self.may_continue() {
                    let evaluation = evaluation?;
                    self.record(n, cost, evaluation.as_ref());
                    evaluations.push(evaluation);
                }
            }
        }
        Ok(evaluations)
    }

    fn may_continue(&mut self) -> bool {
        let is_late = self.evaluations() > 0
            && self.options.time_limit.is_some_and(|limit| self.began.elapsed() >= limit);
        let limit = (self.evaluations_left() == 0)
            .then_some(Stop::EvaluationLimit)
            .or(is_late.then_some(Stop::TimeLimit));
        self.interruption = self.interruption.or(limit);
        self.interruption.is_none()
    }

    fn record(&mut self, n: usize, cost: f64, evaluation: Option<&Evaluation>) {
        self.spent += cost;
        let progress = &mut self.progress;
        progress.evaluations += 1;
        progress.elapsed = self.began.elapsed();
        let of_evaluations = self
            .options
            .max_evaluations
            .map_or(0.0, |most| progress.evaluations as f64 / most as f64);
        let of_time =
            self.options.time_limit.map_or(0.0, |limit| progress.elapsed.div_duration_f64(limit));
        progress.fraction =
            (self.spent / self.expected).tanh().max(of_evaluations).max(of_time).min(1.0);
        if let Some(&Evaluation { value, .. }) = evaluation.filter(|_| n == self.space.data.len()) {
            progress.best = Some(progress.best.map_or(value, |best| best.max(value)));
        }
        if self.options.tell(progress).is_break() {
            self.interruption = Some(Stop::Cancelled);
        }
    }
}

/// Whether `search` is behind `other` and so near it, by both their curvatures, that they will end
/// together.
fn is_bound_for(search: &Search, other: &Search) -> bool {
    let gap: DVector<f64> = search.trial() - other.point();
    let distance = |search: &Search| 0.5 * gap.dot(&(search.curvature() * &gap));
    search.value() <= other.value()
        && search.value() + search.promise() <= other.value() + other.promise() + 0.5
        && distance(search).max(distance(other)) < 3.0
}

fn sort_best_first(searches: &mut [Search]) {
    searches.sort_by(|a, b| b.value().total_cmp(&a.value()));
}

/// One search for each optimum, best first. Values within 0.01 count as one optimum, and of two
/// that differ by no more than the tolerance leaves, the `earlier` stays.
pub(super) fn ranked(mut earlier: Vec<Search>, later: Vec<Search>) -> Vec<Search> {
    for search in later {
        match earlier.iter_mut().find(|other| (other.value() - search.value()).abs() < 0.01) {
            Some(same) if search.value() > same.value() + 1e-4 => *same = search,
            Some(_) => {}
            None => earlier.push(search),
        }
    }
    sort_best_first(&mut earlier);
    earlier
}
