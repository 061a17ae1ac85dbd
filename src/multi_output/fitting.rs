//! Outputs that share a kernel, as a model for `fit`.

use super::coupled::{Coupled, Coupling};
use super::kronecker::{self, Kronecker};
use super::prior::Form;
use super::shared::Shared;
use super::stacked::Stacked;
use super::{MultiGp, MultiPosterior, starts};
use crate::Result;
use crate::data::{MultiObservations, Observations, Points, other_rows};
use crate::fit::{self, FitOptions, Found, Model, OutputScales, Request, TargetScale, Warning};
use crate::gp::Dense;
use crate::kernels::BoxedKernel;
use crate::linalg::memory;
use crate::optimize::Evaluation;
use crate::params::{NamedParam, Param, Table};

/// One way to evaluate the likelihood, on the slots of a [`Coupled`].
pub(super) trait Likelihood: Sync {
    /// How many triangular matrices an evaluation holds.
    fn triangles(&self) -> f64;

    /// One vector of targets from which the search takes its scales and periods, given a function that
    /// standardises an output's target.
    fn proxy(&self, standard: &dyn Fn(usize, f64) -> f64) -> Observations;

    /// The same on some rows of the proxy.
    fn subset(&self, rows: &[usize]) -> Self;

    fn evaluate(&self, request: &Request<'_>) -> Result<Option<Trial>>;
}

pub(super) struct Trial {
    pub evaluation: Evaluation,
    /// With the values that were solved for.
    pub slots: Vec<f64>,
    /// What was added to each noise variance.
    pub nuggets: Vec<f64>,
}

/// At each row, the first output that was observed and is not constant.
pub(super) fn leading_output(
    data: &MultiObservations,
    standard: &dyn Fn(usize, f64) -> f64,
) -> Observations {
    let first = |row| {
        (0..data.outputs())
            .map(|j| standard(j, data.y[(row, j)]))
            .find(|y| y.abs() > 0.0)
            .unwrap_or(0.0)
    };
    data.with_targets((0..data.len()).map(first).collect())
}

pub(super) fn fit(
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
    let scale =
        |j: usize| TargetScale::new(&data.output(j), means[j].is_fixed.then_some(means[j].value));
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
    let task = Task {
        coupled,
        table: &table,
        outputs: &outputs,
        is_constant: &is_constant,
        limit: model.memory_limit,
    };
    let Found { values, mut report } = match coupled.coupling {
        Coupling::Shared => task.search(Shared::new(coupled, data.clone(), &is_constant), options),
        _ if kronecker::applies(&data) => {
            task.search(Kronecker::new(coupled, data.clone()), options)
        }
        _ => task.search(Stacked::new(coupled, &data)?, options),
    }?;
    for output in (0..data.outputs()).filter(|&output| is_constant[output]) {
        report.warn_about(output, Warning::ConstantTargets);
    }
    let mut fitted = coupled.clone();
    table.assign(&values, fitted.slots_mut());
    let fitted = model.with_form(Form::Coupled(fitted));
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
struct Task<'a> {
    coupled: &'a Coupled,
    table: &'a Table,
    outputs: &'a OutputScales,
    is_constant: &'a [bool],
    limit: u64,
}

impl Task<'_> {
    fn search(self, likelihood: impl Likelihood, options: &FitOptions<'_>) -> Result<Found> {
        // The size that the kernel is to have.
        let size = match pinned_output(self.coupled) {
            Some((output, variance)) => self
                .outputs
                .scales
                .get(output)
                .map_or(10.0 * variance.sqrt(), |scale| scale.size / variance.sqrt()),
            None => 1.0,
        };
        let proxy = likelihood.proxy(&|output, y| {
            let scale = self.outputs.scales[output];
            let mean = &self.coupled.own(self.coupled.layout().means)[output];
            let centre = if scale.has_free_mean { scale.average } else { mean.value };
            if self.is_constant[output] { 0.0 } else { size * (y - centre) / scale.size }
        });
        let slots = self.coupled.layout().noises.start;
        let bytes =
            Dense::check_fit_memory(likelihood.triangles(), &proxy, slots, 0.0, self.limit)?;
        fit::search(
            &Search {
                task: self,
                likelihood,
                proxy,
                most_at_once: memory::most_at_once(bytes, self.limit),
            },
            options,
        )
    }
}

struct Search<'a, L> {
    task: Task<'a>,
    likelihood: L,
    proxy: Observations,
    most_at_once: usize,
}

impl<L: Likelihood> Model for Search<'_, L> {
    fn table(&self) -> &Table {
        self.task.table
    }

    fn kernel(&self) -> &BoxedKernel {
        &self.task.coupled.kernel
    }

    fn data(&self) -> &Observations {
        &self.proxy
    }

    fn outputs(&self) -> Option<&OutputScales> {
        Some(self.task.outputs)
    }

    fn most_at_once(&self) -> usize {
        self.most_at_once
    }

    fn subset(&self, rows: &[usize]) -> Self {
        Self { likelihood: self.likelihood.subset(rows), proxy: self.proxy.select(rows), ..*self }
    }

    /// Fills in what the likelihood solves for, and moves the nugget into each noise that is free.
    fn settle(&self, values: &mut [f64]) {
        let (table, noises) = (self.task.table, self.task.coupled.layout().noises);
        let Ok(Some(Trial { slots, nuggets, .. })) =
            self.likelihood.evaluate(&Request::value_at(&table.spread(values)))
        else {
            return;
        };
        table.owners().iter().zip(slots).for_each(|(&owner, value)| values[owner] = value);
        noises.zip(nuggets).for_each(|(slot, nugget)| table.raise(values, slot, nugget));
    }

    fn evaluate(&self, request: &Request<'_>) -> Result<Option<Evaluation>> {
        Ok(self.likelihood.evaluate(request)?.map(|trial| trial.evaluation))
    }
}
