//! Outputs that share a kernel, as a model for `fit`.

use super::coupled::{Coupled, Coupling, prefix};
use super::kronecker::{self, Kronecker};
use super::likelihood::{OutputLikelihood, OutputTrial};
use super::prior::MultiForm;
use super::shared::Shared;
use super::stacked::Stacked;
use super::{MultiGp, MultiPosterior, independent, starts};
use crate::data::{Inputs, MultiObservations, MultiOutputs, other_rows};
use crate::fit::{
    self, FitOptions, FitReport, Found, Hints, Model, OutputScales, Request, TargetScale, Warning,
};
use crate::gp::{Gp, MultipleTargets, Posterior};
use crate::numeric::{Evaluation, Points};
use crate::params::{NamedParam, Param, Table};
use crate::solver::Effort;
use crate::{Error, Result};
use std::borrow::Cow;

impl MultiGp {
    /// The posterior given the table `y` at `x`, with every parameter as written. With no points it is
    /// the prior.
    ///
    /// # Errors
    /// As [`Gp::condition`], and if `y` does not have a column for each output, or a shared kernel is
    /// given known noise.
    pub fn condition(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl MultiOutputs + ?Sized),
    ) -> Result<MultiPosterior> {
        self.form()?;
        MultiPosterior::new(self.clone(), MultiObservations::new(x, y, self.outputs())?)
    }

    /// The posterior at the parameters that maximise the marginal likelihood, times any priors. Each
    /// output can be in its own units.
    ///
    /// The outputs' own variances carry the scale of a kernel that they share, so one of its
    /// variances is held as written.
    ///
    /// # Errors
    /// As [`condition`](Self::condition) and [`Gp::fit`], and if an output has no observation.
    pub fn fit(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl MultiOutputs + ?Sized),
    ) -> Result<MultiPosterior> {
        self.fit_with(x, y, FitOptions::new())
    }

    /// [`fit`](Self::fit), with options. For independent outputs, limits on starts and evaluations
    /// apply to each, and the time limit to all together.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), if a limit is 0, and if outputs that are not independent are to be
    /// fitted by leave-one-out.
    pub fn fit_with(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl MultiOutputs + ?Sized),
        options: FitOptions<'_>,
    ) -> Result<MultiPosterior> {
        self.form()?;
        self.fit_to(MultiObservations::new(x, y, self.outputs())?, &options)
    }

    fn fit_to(&self, data: MultiObservations, options: &FitOptions<'_>) -> Result<MultiPosterior> {
        options.check()?;
        if let Some(output) = (0..data.outputs()).find(|&output| data.observed(output).is_empty()) {
            let reason = "there are no targets to fit; give some, or leave the output out";
            return Err(Error::argument("data", reason).within("output", output));
        }
        match self.form()? {
            MultiForm::Independent(gps) => fit_each(self, gps, data, options),
            MultiForm::Coupled(coupled) => fit_together(self, coupled, data, options),
        }
    }
}

fn fit_each(
    model: &MultiGp,
    gps: &[Gp],
    mut data: MultiObservations,
    options: &FitOptions<'_>,
) -> Result<MultiPosterior> {
    let options = options.parts(gps.len());
    let posteriors = independent::each_output(gps, &data, 1.0, model.memory_limit, |output| {
        gps[output].fit_to(data.output(output), &options[output])
    })?;
    // Copies that a posterior skips are gaps in the table, so that it loads as it was saved.
    for (output, posterior) in posteriors.iter().enumerate() {
        for row in 0..data.len() {
            if posterior.given_rows().binary_search(&data.rows[row]).is_err() {
                (data.y[(row, output)], data.known_noise[(row, output)]) = (f64::NAN, 0.0);
            }
        }
    }
    let data = data.without_empty_rows();
    let reports: Vec<&FitReport> = posteriors.iter().filter_map(Posterior::fit_report).collect();
    let report = Some(FitReport::joined(&reports, prefix));
    let model = model.with_form(MultiForm::Independent(
        posteriors.iter().map(|posterior| posterior.gp().clone()).collect(),
    ));
    Ok(MultiPosterior { model, data, solution: independent::joined(posteriors)?, report })
}

fn fit_together(
    model: &MultiGp,
    coupled: &Coupled,
    data: MultiObservations,
    options: &FitOptions<'_>,
) -> Result<MultiPosterior> {
    options.ensure_likelihood("a model whose outputs share a kernel")?;
    coupled.check(&model.table, &data)?;
    let (copies, given) = (data.copies(), data);
    let data = given.select(&other_rows(given.len(), &copies));
    let coupled = &coupled.centred_on(Points::of(&data.x));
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
    let outputs = OutputScales {
        carry_the_scale: pinned_output(coupled).is_none(),
        starts: starts::mixing(coupled, &table, &data, &scales),
        scales,
    };
    let task = OutputTask {
        coupled,
        table: &table,
        outputs: &outputs,
        is_constant: &is_constant,
        columns: data.x.ncols(),
        targets: data.y.len(),
    };
    let limit = model.memory_limit;
    let Found { values, mut report } = match coupled.coupling {
        Coupling::Shared => {
            task.search(Shared::new(coupled, data.clone(), &is_constant, limit), options)
        }
        _ if kronecker::applies(&data) => {
            task.search(Kronecker::new(coupled, data.clone(), limit), options)
        }
        _ => task.search(Stacked::new(coupled, &data, limit)?, options),
    }?;
    for output in (0..data.outputs()).filter(|&output| is_constant[output]) {
        report.warn_about(output, Warning::ConstantTargets);
    }
    let mut fitted = coupled.clone();
    table.assign(&values, fitted.slots_mut());
    let fitted = model.with_form(MultiForm::Coupled(fitted));
    let are_skipped =
        report.name_copies(&copies, &given.rows, fitted.params(), given.has_known_noise());
    let data = if are_skipped { data } else { given };
    let values = fitted.params().iter().map(NamedParam::value).collect();
    let posterior =
        fit::conditioned(&fitted, values, |model| MultiPosterior::new(model, data.clone()))?;
    for (output, warning) in posterior.solution.solver.outliers(&data)? {
        report.warn_about(output, warning);
    }
    Ok(MultiPosterior { report: Some(report), ..posterior })
}

/// The model as the search sees it, with those values fixed that the likelihood solves for, and
/// those of constant outputs, which would otherwise run off to zero.
fn without_closed_forms(
    coupled: &Coupled,
    scales: &[TargetScale],
    is_constant: &[bool],
) -> Coupled {
    let (mut searched, layout, rank) = (coupled.clone(), coupled.layout(), coupled.rank());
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
            (0..rank).for_each(|r| fix(layout.loadings.start + j * rank + r, 0.0));
            fix(layout.variances.start + j, 0.0);
            fix(layout.noises.start + j, least);
        }
    }
    searched
}

/// An output whose variance the user has tied down, with that variance. With none, the outputs can
/// take up any scale of the kernel.
fn pinned_output(coupled: &Coupled) -> Option<(usize, f64)> {
    let (layout, rank) = (coupled.layout(), coupled.rank());
    let pinned = |param: &Param| {
        if param.is_fixed || param.prior.is_some() || param.bounds.is_some() {
            param.value
        } else {
            0.0
        }
    };
    let variance = |j: usize| {
        let loadings = &coupled.own(layout.loadings.clone())[j * rank..][..rank];
        pinned(&coupled.own(layout.variances.clone())[j])
            + loadings.iter().map(|loading| pinned(loading).powi(2)).sum::<f64>()
    };
    let by_output =
        (0..coupled.outputs).map(|j| (j, variance(j))).find(|&(_, variance)| variance > 0.0);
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
    columns: usize,
    targets: usize,
}

impl<'a> OutputTask<'a> {
    fn search(self, likelihood: impl OutputLikelihood, options: &FitOptions<'_>) -> Result<Found> {
        let more = 3.0 * (self.columns + 3) as f64 * likelihood.plan().cost.effort.rows as f64
            + MultipleTargets::COPIES * self.targets as f64;
        let most_at_once = likelihood.plan().check_search_memory(
            likelihood.factors(),
            self.coupled.layout().noises.start,
            more,
        )?;
        fit::search(&OutputSearch { task: self, likelihood, most_at_once }, options)
    }

    fn hints<'b>(self, likelihood: &'b impl OutputLikelihood, most_at_once: usize) -> Hints<'b>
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
            most_at_once,
        }
    }
}

struct OutputSearch<'a, L> {
    task: OutputTask<'a>,
    likelihood: L,
    most_at_once: usize,
}

impl<L: OutputLikelihood> Model for OutputSearch<'_, L> {
    fn hints(&self) -> Hints<'_> {
        self.task.hints(&self.likelihood, self.most_at_once)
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
