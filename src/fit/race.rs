//! Advances many local searches together, within the user's limits.

use super::space::Space;
use super::{FitOptions, Model, Progress, Stop, Stopwatch};
use crate::Result;
use crate::numeric::{Evaluation, Search, State, parallel};
use crate::solver::Effort;
use nalgebra::DVector;

/// The most evaluations that one search may take.
pub(super) const MOST_STEPS: usize = 500;
/// The evaluations that a local search is expected to take, for the progress bar.
const USUAL_STEPS: f64 = 20.0;
/// The steps between two cuts. The quadratic model needs a few before its predicted gain means much.
const HEAT: usize = 4;
/// On a flat ridge that model sees only a small part of what is left to gain, so a search stays in the race
/// while this multiple of its prediction, and this many nats, would bring it level with the leader.
const OPTIMISM: (f64, f64) = (10.0, 3.0);
/// Two searches are in one basin if, by their curvatures, under this many nats lie between them…
const SAME_BASIN: f64 = 3.0;
/// …and the one behind does not expect to end this many nats higher.
const SAME_OUTLOOK: f64 = 0.5;
/// Optima whose values are this near count as one: no prediction would tell them apart.
const SAME_OPTIMUM: f64 = 0.01;
/// What the tolerance leaves of a converged value.
const TOLERANCE: f64 = 1e-4;
/// Evaluations on so few rows take about as long as waking a thread, so each thread gets a batch.
const FEW_ROWS: usize = 200;
const BATCH: usize = 16;

/// A point, the value above which it needs slopes, and where any inner iteration is to begin.
type Attempt<'a> = (DVector<f64>, f64, &'a [f64]);

pub(super) struct Race<'a, 'o> {
    space: &'a Space<'a>,
    pub options: &'a FitOptions<'o>,
    began: Stopwatch,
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
        let expected = USUAL_STEPS * model.effort().flops;
        Self {
            space,
            options,
            began: options.began.unwrap_or_else(Stopwatch::start),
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

    pub fn interrupt(&mut self, stop: Stop) {
        self.interruption = Some(stop);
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
        let begin = |((point, ..), evaluation): (Attempt<'_>, Option<Evaluation>)| {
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
    /// A search drops out when it joins a better one, or when it has no hope of reaching
    /// the leader. Every few steps the worse half go too, down to the `finalists`.
    pub fn run(
        &mut self,
        model: &impl Model,
        finished: Vec<Search>,
        mut entered: Vec<Search>,
        finalists: usize,
    ) -> Result<Vec<Search>> {
        let outlook = |search: &Search| search.value() + search.predicted_gain();
        let mut steps = 0;
        while self.step(model, &mut entered)? {
            steps += 1;
            sort_best_first(&mut entered);
            let mut kept: Vec<Search> = Vec::new();
            for search in entered {
                let hope = search.value() + OPTIMISM.0 * search.predicted_gain() + OPTIMISM.1;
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
        trials: &[Attempt<'_>],
    ) -> Result<Vec<Option<Evaluation>>> {
        let (space, Effort { rows: n, flops: cost, is_threaded }) = (self.space, model.effort());
        let mut evaluations = Vec::new();
        while evaluations.len() < trials.len() && self.may_continue() {
            let rest = &trials[evaluations.len()..];
            let threads = parallel::threads(cost * rest.len() as f64);

            let together = match n {
                ..=FEW_ROWS => BATCH * threads,
                _ if rest.len() >= threads && !is_threaded => threads,
                _ => 1,
            };
            let together = if threads > space.most_at_once { 1 } else { together };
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
        if let Some(&Evaluation { value, .. }) = evaluation.filter(|_| n == self.space.rows()) {
            progress.best = Some(progress.best.map_or(value, |best| best.max(value)));
        }
        if self.options.tell(progress).is_break() {
            self.interruption = Some(Stop::Cancelled);
        }
    }
}

/// Whether `search` is behind `other` and so near it, by both their curvatures, that they will end
/// together.
pub(super) fn is_bound_for(search: &Search, other: &Search) -> bool {
    let gap: DVector<f64> = search.trial() - other.point();
    let distance = |search: &Search| 0.5 * gap.dot(&(search.curvature() * &gap));
    search.value() <= other.value()
        && search.value() + search.predicted_gain()
            <= other.value() + other.predicted_gain() + SAME_OUTLOOK
        && distance(search).max(distance(other)) < SAME_BASIN
}

fn sort_best_first(searches: &mut [Search]) {
    searches.sort_by(|a, b| b.value().total_cmp(&a.value()));
}

/// One search for each optimum, best first. Of two
/// that differ by no more than the tolerance leaves, the `earlier` stays.
pub(super) fn ranked(mut earlier: Vec<Search>, later: Vec<Search>) -> Vec<Search> {
    for search in later {
        let near = SAME_OPTIMUM.max(search.resolution());
        match earlier.iter_mut().find(|other| (other.value() - search.value()).abs() < near) {
            Some(same) if search.value() > same.value() + TOLERANCE => *same = search,
            Some(_) => {}
            None => earlier.push(search),
        }
    }
    sort_best_first(&mut earlier);
    earlier
}
