//! Outputs that share a kernel, as a model for `fit`.

use super::coupled::{Coupled, Coupling};
use super::kronecker::{self, Kronecker};
use super::likelihood::{OutputLikelihood, OutputTrial};
use super::shared::Shared;
use super::stacked::Stacked;
use super::starts;
use crate::Result;
use crate::data::MultiObservations;
use crate::fit::{Found, Hints, Model, OutputScales, Request, TargetScale};
use crate::gp::MultipleTargets;
use crate::numeric::Evaluation;
use crate::params::{NamedParam, Param, Table};
use crate::solver::Effort;
use std::borrow::Cow;

/// Lends that model to some `work`. Every output must have a target.
///
/// Where one output is an exact multiple of another, noise and all, the likelihood grows without limit as their
/// own noises vanish. Only the jitter would then hold it, which the search could shrink by giving up the signal.
/// So outputs that share noise, or `may_share` it, keep some of their own, far above the jitter.
pub(super) fn with_search<R>(
    coupled: &Coupled,
    data: &MultiObservations,
    limit: u64,
    may_share: bool,
    work: impl FnOnce(&OutputSearch<'_>) -> Result<R>,
) -> Result<R> {
    let means = coupled.own(coupled.layout().means);
    let scale = |j: usize| {
        let own = data.output(j);
        TargetScale::new(
            own.y.as_slice(),
            &own.known_noise,
            means[j].is_fixed.then_some(means[j].value),
        )
    };
    let scales: Vec<TargetScale> = (0..data.outputs()).map(scale).collect();
    let is_constant: Vec<bool> =
        scales.iter().map(|scale| scale.is_constant && scale.size == scale.spread).collect();

    let searched = without_closed_forms(coupled, &scales, &is_constant);
    let table = Table::new(searched.named_slots());
    let mut outputs = OutputScales {
        terms: coupled.terms,
        carry_the_scale: pinned_output(coupled).is_none(),
        starts: starts::mixing(coupled, &table, data, &scales),
        scales,
        least_noise: 0.0,
    };
    let likelihood: Box<dyn OutputLikelihood<'_>> = match coupled.coupling {
        Coupling::Shared => Box::new(Shared::new(coupled, data.clone(), &is_constant, limit)),
        _ if kronecker::applies(coupled, data) => {
            Box::new(Kronecker::new(coupled, data.clone(), limit))
        }
        _ => Box::new(Stacked::new(coupled, data, limit)?),
    };
    let plan = likelihood.plan();
    if may_share || coupled.noise_rank > 0 {
        outputs.least_noise = (10.0 * data.y.len() as f64 * plan.search_jitter()).clamp(1e-8, 1e-4);
    }
    let task = OutputTask { coupled, table: &table, outputs: &outputs, is_constant: &is_constant };
    let more = 3.0 * ((data.x.ncols() + 4) * plan.cost.effort.rows) as f64
        + MultipleTargets::COPIES * data.y.len() as f64;
    let most_at_once =
        plan.check_search_memory(likelihood.factors(), coupled.layout().noises.start, more)?;
    work(&OutputSearch { task, likelihood, most_at_once })
}

/// The model as the search sees it, with those values fixed that the likelihood solves for, and
/// those of constant outputs, which would otherwise run off to zero.
fn without_closed_forms(
    coupled: &Coupled,
    scales: &[TargetScale],
    is_constant: &[bool],
) -> Coupled {
    let (mut searched, layout, named) = (coupled.clone(), coupled.layout(), coupled.named_slots());
    let is_shared = coupled.coupling == Coupling::Shared;
    let are_means_solved =
        is_shared || coupled.own(layout.means.clone()).iter().all(Param::is_plain);
    for (j, scale) in scales.iter().enumerate() {
        let mut fix = |slot: usize, value: f64| {
            let param = &mut searched.own_mut(slot..slot + 1)[0];
            if param.is_plain() {
                *param = Param::fixed(value);
            }
        };
        let least = ((1e-9 * scale.spread).powi(2)).max(f64::MIN_POSITIVE);
        if are_means_solved || is_constant[j] {
            fix(layout.means.start + j, scale.average);
        }
        if is_shared {
            fix(
                layout.variances.start + j,
                if is_constant[j] { least } else { scale.size.powi(2) },
            );
        } else if is_constant[j] {
            let amplitudes = layout.loadings.start..layout.noise_loadings.end;
            amplitudes
                .filter(|&slot| named[slot].kind.output == Some(j))
                .for_each(|slot| fix(slot, 0.0));
            fix(layout.noises.start + j, least);
        }
    }
    searched
}

/// An output whose variance the user has tied down, with that variance. With none, the outputs can
/// take up any scale of the kernel.
fn pinned_output(coupled: &Coupled) -> Option<(usize, f64)> {
    let (layout, named) = (coupled.layout(), coupled.named_slots());
    let pinned = |param: &Param| {
        if param.is_fixed || param.prior.is_some() || param.bounds.is_some() {
            param.value
        } else {
            0.0
        }
    };
    let mut variances = vec![0.0; coupled.outputs];
    for NamedParam { param, kind, .. } in
        layout.loadings.clone().chain(layout.variances.clone()).map(|slot| &named[slot])
    {
        if let (Some(output), None) = (kind.output, kind.per_output) {
            variances[output] += pinned(param).powf(2.0 / kind.y_power);
        }
    }
    let by_output = variances.into_iter().enumerate().find(|&(_, variance)| variance > 0.0);
    // A shared kernel's noise is relative, so tying that down leaves the kernel's own scale to be found.
    let noise = coupled
        .own(layout.noises.clone())
        .first()
        .map(pinned)
        .filter(|&noise| noise > 0.0 && coupled.coupling == Coupling::Shared);
    by_output.or(noise.map(|noise| (usize::MAX, noise)))
}

#[derive(Clone, Copy)]
struct OutputTask<'a> {
    coupled: &'a Coupled,
    table: &'a Table,
    outputs: &'a OutputScales,
    is_constant: &'a [bool],
}

impl<'a> OutputTask<'a> {
    fn hints<'b>(self, likelihood: &'b dyn OutputLikelihood<'a>, most_at_once: usize) -> Hints<'b>
    where
        'a: 'b,
    {
        // The size that the kernel is to have.
        let size = match pinned_output(self.coupled) {
            Some((output, variance)) => self
                .outputs
                .scales
                .get(output)
                .map_or(10.0 * variance.sqrt(), |scale| scale.size / variance.sqrt()),
            None => 1.0,
        };
        let (x, signal) = likelihood.signal(&|output, y| {
            let scale = self.outputs.scales[output];
            let mean = &self.coupled.own(self.coupled.layout().means)[output];
            let centre = if scale.has_free_mean { scale.average } else { mean.value };
            if self.is_constant[output] { 0.0 } else { size * (y - centre) / scale.size }
        });
        let has_free_means = self.outputs.scales.iter().all(|scale| scale.has_free_mean);
        let scale = TargetScale::new(signal.as_slice(), &[], (!has_free_means).then_some(0.0));
        let (table, kernel, signal, outputs) =
            (self.table, self.coupled.kernel.tree(), Cow::Owned(signal), Some(self.outputs));
        Hints {
            table,
            kernel,
            x,
            signal,
            scale,
            outputs,
            amplitude: None,
            is_restrained: false,
            row_worth: 1.0,
            most_at_once,
        }
    }
}

pub(super) struct OutputSearch<'a> {
    task: OutputTask<'a>,
    likelihood: Box<dyn OutputLikelihood<'a> + 'a>,
    most_at_once: usize,
}

impl OutputSearch<'_> {
    /// The model's, with those fixed that the search does not move.
    pub fn params(&self) -> &[NamedParam] {
        self.task.table.params()
    }

    /// The log of the likelihood times the priors, at what was `found`. It is NaN if a noise there is less than
    /// this search allows.
    pub fn height(&self, found: &Found) -> Result<f64> {
        let (slots, all) = (self.task.table.spread(&found.values), self.task.outputs);
        let noises = slots[self.task.coupled.layout().noises].iter().zip(&all.scales);
        let is_allowed = noises.zip(self.task.is_constant).all(|((noise, scale), is_constant)| {
            *is_constant || *noise > 0.99 * all.least_noise * scale.spread.powi(2)
        });
        let evaluation = self.evaluate(&Request::value_at(&slots))?.filter(|_| is_allowed);
        Ok(evaluation.map_or(f64::NAN, |at| at.value + found.report.log_prior()))
    }

    pub fn constant_outputs(&self) -> impl Iterator<Item = usize> {
        (0..self.task.coupled.outputs).filter(|&output| self.task.is_constant[output])
    }
}

impl Model for OutputSearch<'_> {
    fn hints(&self) -> Hints<'_> {
        self.task.hints(&*self.likelihood, self.most_at_once)
    }

    fn effort(&self) -> Effort {
        self.likelihood.plan().cost.effort
    }

    fn subset(&self, rows: &[usize]) -> Self {
        Self { likelihood: self.likelihood.subset(rows), ..*self }
    }

    /// Fills in what the likelihood solves for, and moves the jitter into each noise that is free.
    fn fold_jitter_into_noise(&self, values: &mut [f64]) {
        let (table, noises) = (self.task.table, self.task.coupled.layout().noises);
        let Ok(Some(OutputTrial { slots, jitters, .. })) =
            self.likelihood.evaluate(&Request::value_at(&table.spread(values)))
        else {
            return;
        };
        table.owners().iter().zip(slots).for_each(|(&owner, value)| values[owner] = value);
        noises.zip(jitters).for_each(|(slot, jitter)| table.raise(values, slot, jitter));
    }

    fn evaluate(&self, request: &Request<'_>) -> Result<Option<Evaluation>> {
        Ok(self.likelihood.evaluate(request)?.map(|trial| trial.evaluation))
    }
}
