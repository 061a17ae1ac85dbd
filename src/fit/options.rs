//! How far to search, and how to watch.

use super::Stopwatch;
use crate::{Error, Result};
use std::fmt;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

type Callback<'a> = Arc<Mutex<dyn FnMut(&Progress) -> ControlFlow<()> + Send + 'a>>;

/// Options for [`Gp::fit_with`](crate::Gp::fit_with). The default is what
/// [`Gp::fit`](crate::Gp::fit) does.
///
/// A fit that a limit or the callback cuts short still gives the best model that it found, with a
/// warning in its report. Choosing that model and examining it costs about four conditionings more.
///
/// ```
/// use covary::prelude::*;
/// use std::time::Duration;
///
/// let options = FitOptions::new().with_max_starts(4).with_time_limit(Duration::from_secs(10));
/// let posterior = Gp::new(Rbf::new(1.0)).fit_with(&[0.0, 1.0, 2.0, 3.0], &[0.0, 0.8, 0.9, 0.1], options)?;
/// assert!(posterior.fit_report().unwrap().starts() <= 4);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct FitOptions<'a> {
    pub(super) is_local: bool,
    /// Whether the values come from an earlier fit, which may have left some with no slope.
    pub(super) revives: bool,
    pub(super) plugs_in: bool,
    pub(super) objective: Objective,
    pub(super) max_starts: Option<usize>,
    pub(super) max_evaluations: Option<usize>,
    pub(super) time_limit: Option<Duration>,
    /// When the whole fit began, if this is one part of it.
    pub(super) began: Option<Stopwatch>,
    pub(super) progress: Option<Callback<'a>>,
}

impl<'a> FitOptions<'a> {
    /// The global search, with no limits.
    pub fn new() -> Self {
        Self::default()
    }

    /// One search, from the values as written. A value that was never set starts from the data, as
    /// does a variance of 0.
    ///
    /// Use it when those values are known to be good, such as from an earlier fit.
    pub fn local() -> Self {
        Self { is_local: true, ..Self::default() }
    }

    /// Sets what the search maximises.
    #[must_use]
    pub fn with_objective(self, objective: Objective) -> Self {
        Self { objective, ..self }
    }

    /// Begins at most this many local searches. The first start comes from the data, and the
    /// second is the values as written.
    #[must_use]
    pub fn with_max_starts(self, starts: usize) -> Self {
        Self { max_starts: Some(starts), ..self }
    }

    /// Lets the search evaluate the likelihood at most this many times, on all the rows or on a
    /// subset.
    #[must_use]
    pub fn with_max_evaluations(self, evaluations: usize) -> Self {
        Self { max_evaluations: Some(evaluations), ..self }
    }

    /// Begins no evaluation after this long, except the first. Those under way finish, and the
    /// model is then conditioned. This is the one option whose result can differ from run to run.
    /// On `wasm32-unknown-unknown`, which has no clock, it makes the fit an error.
    #[must_use]
    pub fn with_time_limit(self, limit: Duration) -> Self {
        Self { time_limit: Some(limit), ..self }
    }

    /// Calls `callback` after each evaluation: on the caller's thread, unless the model has parts
    /// that are fitted in parallel. `ControlFlow::Break` stops the fit, which keeps the best so far.
    #[must_use]
    pub fn with_progress(
        self,
        callback: impl FnMut(&Progress) -> ControlFlow<()> + Send + 'a,
    ) -> Self {
        Self { progress: Some(Arc::new(Mutex::new(callback))), ..self }
    }

    pub(crate) fn objective(&self) -> Objective {
        self.objective
    }

    /// The same, for a fit whose clock starts now unless it is already running.
    pub(crate) fn timed(&self) -> Self {
        Self { began: Some(self.began.unwrap_or_else(Stopwatch::start)), ..self.clone() }
    }

    pub(super) fn is_late(&self) -> bool {
        self.began.zip(self.time_limit).is_some_and(|(began, limit)| began.elapsed() >= limit)
    }

    /// Takes the fitted values as known, which gives the posterior's [`plug_in`](crate::Posterior::plug_in).
    /// With few rows that saves about 250 evaluations, and leaves the error bars too narrow. Nor is a series
    /// fitted again to see whether its kernel lacks a rough term.
    #[must_use]
    pub fn plug_in(self) -> Self {
        Self { plugs_in: true, ..self }
    }

    pub(crate) fn localised(self) -> Self {
        Self { is_local: true, ..self }
    }

    pub(crate) fn carries_doubt(&self) -> bool {
        !self.plugs_in
    }

    pub(crate) fn reviving(self) -> Self {
        Self { revives: true, ..self }
    }

    /// Refuses any objective but the default, for a `model` that has no other.
    pub(crate) fn ensure_likelihood(&self, model: &str) -> Result<()> {
        let reason = format!("{model} is fitted by its marginal likelihood; leave the default");
        if self.objective == Objective::default() {
            Ok(())
        } else {
            Err(Error::argument("objective", reason))
        }
    }

    /// Options for each of several fits that make up one. They share the clock and the callback,
    /// which hears of their progress together and stops them all.
    pub(crate) fn parts(&self, count: usize) -> Vec<Self> {
        let whole = self.timed();
        let state =
            Arc::new(Mutex::new((vec![None::<Progress>; count], ControlFlow::Continue(()))));
        let part = |index: usize| {
            let (whole, state) = (whole.clone(), Arc::clone(&state));
            if whole.progress.is_none() {
                return whole;
            }
            whole.clone().with_progress(move |progress| {
                let (parts, verdict) = &mut *state.lock().unwrap_or_else(PoisonError::into_inner);
                parts[index] = Some(progress.clone());
                let begun = || parts.iter().flatten();
                if verdict.is_continue() {
                    *verdict = whole.tell(&Progress {
                        evaluations: begun().map(|part| part.evaluations).sum(),
                        fraction: begun().map(|part| part.fraction).sum::<f64>() / count as f64,
                        best: parts.iter().map(|part| part.as_ref()?.best).sum(),
                        elapsed: progress.elapsed,
                    });
                }
                *verdict
            })
        };
        (0..count).map(part).collect()
    }

    /// With a limit of this many `evaluations`, unless it has one.
    pub(crate) fn within(self, evaluations: usize) -> Self {
        Self { max_evaluations: self.max_evaluations.or(Some(evaluations)), ..self }
    }

    pub(crate) fn is_watched(&self) -> bool {
        self.progress.is_some()
    }

    /// For a search that the user does not see.
    pub(crate) fn unwatched(&self) -> FitOptions<'static> {
        let Self {
            is_local,
            revives,
            plugs_in,
            objective,
            max_starts,
            max_evaluations,
            time_limit,
            began,
            ..
        } = *self;
        FitOptions {
            is_local,
            revives,
            plugs_in,
            objective,
            max_starts,
            max_evaluations,
            time_limit,
            began,
            progress: None,
        }
    }

    /// With this limit on starts, unless the user has set one.
    pub(crate) fn with_usual_starts(self, starts: usize) -> Self {
        Self { max_starts: self.max_starts.or(Some(starts)), ..self }
    }

    pub(crate) fn check(&self) -> Result<()> {
        Stopwatch::ensure_keeps(self.time_limit)?;
        match (self.max_starts, self.max_evaluations) {
            (Some(0), _) => Err(Error::argument("limit on starts", "it is 0; allow at least 1")),
            (_, Some(0)) => {
                Err(Error::argument("limit on evaluations", "it is 0; allow at least 1"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn tell(&self, progress: &Progress) -> ControlFlow<()> {
        match &self.progress {
            Some(callback) => callback.lock().unwrap_or_else(PoisonError::into_inner)(progress),
            None => ControlFlow::Continue(()),
        }
    }
}

impl fmt::Debug for FitOptions<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FitOptions")
            .field("is_local", &self.is_local)
            .field("plugs_in", &self.plugs_in)
            .field("objective", &self.objective)
            .field("max_starts", &self.max_starts)
            .field("max_evaluations", &self.max_evaluations)
            .field("time_limit", &self.time_limit)
            .finish_non_exhaustive()
    }
}

/// What a fit maximises, with the log priors added.
///
/// ```
/// use covary::{fit::Objective, prelude::*};
///
/// let x: Vec<f64> = (0..40).map(|i| f64::from(i) / 4.0).collect();
/// let y: Vec<f64> = x.iter().map(|x| x.sin().signum() + 0.1 * (1e3 * x * x).sin()).collect();
/// let score = |objective| {
///     let options = FitOptions::new().with_objective(objective);
///     Gp::new(Rbf::new(1.0)).fit_with(&x, &y, options)?.leave_one_out()?.mean_log_density(&y)
/// };
/// assert!(score(Objective::LeaveOneOut)? > score(Objective::MarginalLikelihood)?);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
#[non_exhaustive]
pub enum Objective {
    /// The log marginal likelihood.
    #[default]
    MarginalLikelihood,
    /// The sum of each row's log density given the others. It can predict better when the kernel is
    /// wrong, but says little about long scales. A step takes about three times as long, and the
    /// standard errors are still the likelihood's.
    LeaveOneOut,
}

/// How far a fit has come.
///
/// ```
/// use covary::{fit::Stop, prelude::*};
/// use std::ops::ControlFlow;
///
/// let options = FitOptions::new().with_progress(|progress| {
///     println!("{:.0}%: {:?}", 100.0 * progress.fraction(), progress.best());
///     if progress.evaluations() < 10 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
/// });
/// let posterior = Gp::new(Rbf::new(1.0)).fit_with(&[0.0, 1.0, 2.0, 3.0], &[0.0, 0.8, 0.9, 0.1], options)?;
/// assert_eq!(posterior.fit_report().unwrap().stop(), Stop::Cancelled);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Progress {
    pub(super) evaluations: usize,
    pub(super) fraction: f64,
    pub(super) best: Option<f64>,
    pub(super) elapsed: Duration,
}

impl Progress {
    /// The evaluations so far.
    pub fn evaluations(&self) -> usize {
        self.evaluations
    }

    /// A rough share of the work that is done, from 0 to 1. It never falls, and an easy fit ends
    /// well before it reaches 1.
    pub fn fraction(&self) -> f64 {
        self.fraction
    }

    /// The highest objective plus log prior so far, or `None` while the search has
    /// seen only a subset of the rows.
    pub fn best(&self) -> Option<f64> {
        self.best
    }

    /// The time since the search began, or zero on a target with no clock.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }
}
