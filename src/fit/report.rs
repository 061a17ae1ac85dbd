//! What a fit says about itself.

use super::{Objective, Warning};
use crate::data::FEW_COPIES;
use crate::params::{NamedParam, Role};
use crate::solver::Root;
use crate::{Error, Result};
use std::fmt;

/// How a fit went: why it stopped, what else it found, and how well each parameter is known.
///
/// ```
/// use covary::prelude::*;
///
/// let x: Vec<f64> = (0..40).map(|i| f64::from(i) / 4.0).collect();
/// let y: Vec<f64> = x.iter().map(|x| x.sin() + 0.1 * (1e3 * x * x).sin()).collect();
/// let posterior = Gp::new(Rbf::new(1.0)).fit(&x, &y)?;
///
/// let report = posterior.fit_report().unwrap();
/// assert!(report.converged() && report.warnings().is_empty());
/// assert!(report.standard_error("rbf.length_scale")?.unwrap() < 1.0);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(deny_unknown_fields)
)]
pub struct FitReport {
    pub(super) objective: Objective,
    pub(super) stop: Stop,
    pub(super) evaluations: usize,
    pub(super) starts: usize,
    pub(super) log_prior: f64,
    pub(super) optima: Vec<Optimum>,
    /// One for each parameter.
    pub(super) estimates: Vec<Estimate>,
    pub(super) warnings: Vec<Warning>,
    /// The output that each of the first warnings is about.
    #[cfg_attr(feature = "serde", serde(default))]
    pub(super) warning_outputs: Vec<usize>,
    /// A posterior finds it again when it is loaded. A report that is saved alone has a fixed list of fields.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(super) neighbor_gain: Option<f64>,
}

#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(deny_unknown_fields)
)]
pub(super) struct Estimate {
    pub name: String,
    pub standard_error: Option<f64>,
    pub finding: Option<Finding>,
}

impl FitReport {
    /// Whether the search ran its course.
    pub(crate) fn is_complete(&self) -> bool {
        matches!(self.stop, Stop::Converged | Stop::Stalled)
    }

    /// Whether the search ran its course and ended at an optimum.
    pub fn converged(&self) -> bool {
        self.stop == Stop::Converged
    }

    /// Why the search ended.
    pub fn stop(&self) -> Stop {
        self.stop
    }

    /// How many times the likelihood was evaluated, on all the rows or on a subset.
    pub fn evaluations(&self) -> usize {
        self.evaluations
    }

    /// How many local searches were begun.
    pub fn starts(&self) -> usize {
        self.starts
    }

    /// The sum of the free parameters' log prior densities, or 0 if none has a prior. The search
    /// maximised this plus its [`Objective`].
    pub fn log_prior(&self) -> f64 {
        self.log_prior
    }

    /// The distinct optima that were reached on all the rows, best first. A close second is another
    /// reading of the data, and worth a look.
    pub fn optima(&self) -> &[Optimum] {
        &self.optima
    }

    /// Doubts about the fit. An ordinary good fit has none.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// In a model of several outputs, those [`warnings`](Self::warnings) that are about one alone.
    pub fn warnings_about(&self, output: usize) -> impl Iterator<Item = &Warning> {
        let pairs = self.warnings.iter().zip(&self.warning_outputs);
        pairs.filter(move |(_, about)| **about == output).map(|(warning, _)| warning)
    }

    /// A rough standard error for the parameter of this name, in its own units, from the curvature
    /// at the optimum.
    ///
    /// It is `None` if the parameter is fixed, or has a [`finding`](Self::finding).
    ///
    /// # Errors
    /// If no parameter has this name.
    pub fn standard_error(&self, name: &str) -> Result<Option<f64>> {
        Ok(self.estimate(name)?.standard_error)
    }

    /// What is special about the fitted value of the parameter of this name, if anything.
    ///
    /// # Errors
    /// If no parameter has this name.
    pub fn finding(&self, name: &str) -> Result<Option<Finding>> {
        Ok(self.estimate(name)?.finding)
    }

    /// Under [Vecchia's approximation](crate::vecchia), the share by which twice as many neighbours would narrow the function's error
    /// bars at a typical row. Above 0.1 there is a warning.
    pub fn neighbor_gain(&self) -> Option<f64> {
        self.neighbor_gain
    }

    /// With that found again, for a report that was loaded.
    #[cfg(feature = "serde")]
    pub(crate) fn restored(mut self, root: &dyn Root) -> Result<Self> {
        self.weigh_neighbors(root).map(|()| self)
    }

    /// Finds that, if the `root` has one.
    pub(crate) fn weigh_neighbors(&mut self, root: &dyn Root) -> Result<()> {
        self.neighbor_gain = root.predictions().map_or(Ok(None), |own| own.neighbour_gain())?;
        if self.neighbor_gain.is_some_and(|gain| gain > 0.1)
            && !self
                .warnings
                .iter()
                .any(|own| matches!(own, Warning::ConstantTargets | Warning::FewNeighbors))
        {
            self.warn(Warning::FewNeighbors);
        }
        Ok(())
    }

    fn estimate(&self, name: &str) -> Result<&Estimate> {
        let unknown = || Error::UnknownParam {
            name: name.into(),
            known: self.estimates.iter().map(|estimate| estimate.name.clone()).collect(),
        };
        self.estimates.iter().find(|estimate| estimate.name == name).ok_or_else(unknown)
    }

    /// Whether it could be the report of a model with these parameters.
    #[cfg(feature = "serde")]
    pub(crate) fn suits(&self, params: &[NamedParam]) -> bool {
        let names = self.estimates.iter().map(|estimate| estimate.name.as_str());
        let errors = self.estimates.iter().filter_map(|estimate| estimate.standard_error);
        let optima = self.optima.iter().flat_map(|optimum| {
            optimum.values.iter().chain([&optimum.objective, &optimum.log_prior])
        });
        names.eq(params.iter().map(|param| param.name()))
            && self.optima.iter().all(|optimum| optimum.values.len() == params.len())
            && errors.chain(optima.copied()).chain([self.log_prior]).all(f64::is_finite)
    }

    /// Checks a report that was loaded.
    #[cfg(feature = "serde")]
    pub(crate) fn checked(self, params: &[NamedParam]) -> Result<Self> {
        let reason =
            "it does not match the model's parameters; remove `fit_report` from the saved model";
        Some(self)
            .filter(|report| report.suits(params))
            .ok_or_else(|| Error::argument("fit report", reason))
    }

    /// Warns that rounding has set the `noise`, which is then no finding about the data.
    pub(crate) fn blame_precision(&mut self, noise: Option<usize>) {
        noise.into_iter().for_each(|noise| self.set_finding(noise, None));
        self.warn(Warning::LowPrecision);
    }

    /// Replaces what the curvature said about a parameter whose value has another explanation.
    pub(crate) fn set_finding(&mut self, param: usize, finding: Option<Finding>) {
        let estimate = &mut self.estimates[param];
        (estimate.finding, estimate.standard_error) = (finding, None);
        self.warnings
            .retain(|warning| *warning != Warning::Undetermined { name: estimate.name.clone() });
    }

    /// Withdraws any warning that a parameter ended at a bound which was not the user's. The finding stays.
    pub(crate) fn excuse_bound(&mut self, param: usize) {
        let own = &self.estimates[param].name;
        self.warnings
            .retain(|warning| !matches!(warning, Warning::AtBound { name, .. } if name == own));
    }

    /// Counts the work of an `earlier` search as its own.
    pub(crate) fn follow(&mut self, earlier: &Self) {
        self.evaluations += earlier.evaluations;
        self.starts += earlier.starts;
    }

    /// Adds a warning about the data, ahead of those about parameters that it may explain.
    pub(crate) fn warn(&mut self, warning: Warning) {
        self.warnings.insert(self.warning_outputs.len(), warning);
    }

    /// Names the `copies` among these given `rows`, and says whether they are so many that the posterior
    /// must skip them too. With no noise in the fitted `params` or the rows, they do no harm.
    pub(crate) fn name_copies(
        &mut self,
        copies: &[usize],
        rows: &[usize],
        params: &[NamedParam],
        has_known_noise: bool,
    ) -> bool {
        let is_noise = |(param, estimate): (&NamedParam, &Estimate)| {
            param.kind.role == Role::Noise
                && param.value() > 0.0
                && estimate.finding != Some(Finding::Negligible)
        };
        let is_noisy = has_known_noise || params.iter().zip(&self.estimates).any(is_noise);
        if copies.is_empty() || !is_noisy || self.warnings.contains(&Warning::ConstantTargets) {
            return false;
        }
        self.warn(Warning::Copies { rows: copies.iter().map(|&copy| rows[copy]).collect() });
        FEW_COPIES * copies.len() > rows.len()
    }

    /// Adds a warning about one output.
    pub(crate) fn warn_about(&mut self, output: usize, warning: Warning) {
        self.warn(warning);
        self.warning_outputs.push(output);
    }

    /// One report of separate fits, one for each output, whose parameters go by a `prefix` for it.
    pub(crate) fn joined(parts: &[&Self], prefix: impl Fn(usize) -> String) -> Self {
        let mut whole = Self {
            objective: parts[0].objective,
            stop: parts
                .iter()
                .map(|part| part.stop)
                .find(|&stop| stop != Stop::Converged)
                .unwrap_or(Stop::Converged),
            evaluations: parts.iter().map(|part| part.evaluations).sum(),
            starts: parts.iter().map(|part| part.starts).sum(),
            log_prior: parts.iter().map(|part| part.log_prior).sum(),
            optima: Vec::new(),
            estimates: Vec::new(),
            warnings: Vec::new(),
            warning_outputs: Vec::new(),
            neighbor_gain: None,
        };
        if let Some(best) = parts.iter().map(|part| part.optima.first()).collect::<Option<Vec<_>>>()
        {
            whole.optima.push(Optimum {
                objective: best.iter().map(|optimum| optimum.objective).sum(),
                log_prior: best.iter().map(|optimum| optimum.log_prior).sum(),
                values: best.iter().flat_map(|optimum| &optimum.values).copied().collect(),
            });
        }
        for (output, part) in parts.iter().enumerate() {
            for estimate in &part.estimates {
                whole
                    .estimates
                    .push(Estimate { name: prefix(output) + &estimate.name, ..estimate.clone() });
            }
            for mut warning in part.warnings.iter().cloned() {
                if let Warning::AtBound { name, .. }
                | Warning::Undetermined { name }
                | Warning::UnequalColumns { name }
                | Warning::ConstantColumn { name, .. } = &mut warning
                {
                    name.insert_str(0, &prefix(output));
                }
                whole.warn_about(output, warning);
            }
        }
        whole
    }
}

/// Why a search ended. See [`Progress`](super::Progress) for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(deny_unknown_fields, rename_all = "snake_case")
)]
#[non_exhaustive]
pub enum Stop {
    /// No step promises a gain of more than 1e-6 in the objective, or 2e-8 for each row, or its
    /// rounding error.
    Converged,
    /// The slope promises a gain that no step delivers.
    Stalled,
    /// The limit on evaluations was reached: the user's, or 500 for one start.
    EvaluationLimit,
    /// The time limit was reached.
    TimeLimit,
    /// The progress callback asked to stop.
    Cancelled,
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Converged => "converged",
            Self::Stalled => "stalled",
            Self::EvaluationLimit => "reached the limit on evaluations",
            Self::TimeLimit => "reached the time limit",
            Self::Cancelled => "was cancelled",
        })
    }
}

/// Something special about a fitted value. Only some findings are also a [`Warning`].
///
/// ```
/// use covary::{fit::Finding, prelude::*};
///
/// let x: Vec<f64> = (0..20).map(|i| f64::from(i) / 3.0).collect();
/// let y: Vec<f64> = x.iter().map(|x| x.sin()).collect();
/// let posterior = Gp::new(Rbf::new(1.0)).fit(&x, &y)?;
/// assert_eq!(posterior.fit_report().unwrap().finding("noise_variance")?, Some(Finding::Negligible));
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(deny_unknown_fields, rename_all = "snake_case")
)]
#[non_exhaustive]
pub enum Finding {
    /// It keeps its written value, since the likelihood cannot depend on it: another factor's
    /// variance does its work, or its column is constant. An origin is held at the middle of the points.
    Held,
    /// It is as good as zero: the data has no noise, or no use for this term.
    Negligible,
    /// It is as good as infinite. For a column's length scale, the column is irrelevant.
    Unbounded,
    /// It belongs to a term that is negligible.
    Unused,
    /// It is at a bound.
    AtBound,
    /// The data does not determine it. It is a warning only if no length scale or period is determined.
    Undetermined,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Held => "held",
            Self::Negligible => "as good as zero",
            Self::Unbounded => "as good as infinite",
            Self::Unused => "unused",
            Self::AtBound => "at a bound",
            Self::Undetermined => "not determined",
        })
    }
}

/// A local optimum that the search reached.
///
/// ```
/// use covary::prelude::*;
///
/// let (x, y) = ([0.0, 1.0, 2.0, 3.0, 4.0], [0.0, 0.8, 0.9, 0.1, -0.8]);
/// let posterior = Gp::new(Rbf::new(1.0)).fit(&x, &y)?;
/// let last = posterior.fit_report().unwrap().optima().last().unwrap();
///
/// let mut other = posterior.gp().clone();
/// for (param, &value) in posterior.gp().params().iter().zip(last.values()) {
///     other.set_param(param.name(), value)?;
/// }
/// println!("{}", other.condition(&x, &y)?);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(deny_unknown_fields)
)]
pub struct Optimum {
    objective: f64,
    log_prior: f64,
    values: Vec<f64>,
}

impl Optimum {
    pub(super) fn new(objective: f64, log_prior: f64, values: Vec<f64>) -> Self {
        Self { objective: objective - log_prior, log_prior, values }
    }

    /// The [`Objective`] there: by default, the log marginal likelihood.
    pub fn objective(&self) -> f64 {
        self.objective
    }

    /// The log prior there.
    pub fn log_prior(&self) -> f64 {
        self.log_prior
    }

    /// A value for each item of [`Gp::params`](crate::Gp::params).
    pub fn values(&self) -> &[f64] {
        &self.values
    }
}
