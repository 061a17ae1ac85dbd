//! The saved forms of models of several outputs.

use super::coupled::Coupling;
use super::prior::MultiForm;
use super::{MultiGp, MultiPosterior, independent};
use crate::data::{MultiObservations, MultiTargets};
use crate::fit::{Doubt, FitReport};
use crate::kernels::{BoxedKernel, Node, SavedKernel};
use crate::numeric::memory;
use crate::saved::{self, Limit, Saved, SavedParam, Version, saved_type};
use crate::{Error, Gp, Result};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedMultiGp {
    #[serde(default)]
    covary_format: Version,
    outputs: usize,
    /// Either this, or `kernel`, which is coregionalised if it has a `rank`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    independent: Vec<<Gp as Saved>::Form>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kernel: Option<SavedKernel>,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    rank: Option<usize>,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    noise_rank: Option<usize>,
    /// The terms of the kernel's sum, if each has its own covariance of the outputs.
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    terms: Option<usize>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    multi_fidelity: bool,
    /// Those that are not the kernel's, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    params: BTreeMap<String, SavedParam>,
    #[serde(default, skip_serializing_if = "Limit::is_default")]
    memory_limit: Limit,
}

impl Saved for MultiGp {
    type Form = SavedMultiGp;

    fn size(&self) -> f64 {
        // With its name, a parameter is as long as some numbers.
        4.0 * self.params().len() as f64
    }

    fn to_form(&self) -> Result<SavedMultiGp> {
        let memory_limit = Limit(self.memory_limit);
        let (outputs, params) = (self.outputs(), BTreeMap::new());
        let mut form = SavedMultiGp {
            covary_format: Version,
            outputs,
            independent: Vec::new(),
            kernel: None,
            rank: None,
            noise_rank: None,
            terms: None,
            multi_fidelity: false,
            params,
            memory_limit,
        };
        match self.form()? {
            MultiForm::Independent(gps) => {
                form.independent = gps.iter().map(Gp::to_form).collect::<Result<_>>()?
            }
            MultiForm::Coupled(coupled) => {
                self.table.check()?;
                form.kernel = Some(coupled.kernel.to_form()?);
                form.multi_fidelity = coupled.coupling == Coupling::Fidelities;
                form.rank =
                    matches!(coupled.coupling, Coupling::Correlated { .. }).then(|| coupled.rank());
                form.terms = Some(coupled.terms).filter(|&terms| terms > 1);
                form.noise_rank = Some(coupled.noise_rank).filter(|&rank| rank > 0);
                let own = coupled.named_slots().into_iter().skip(coupled.layout().kernel.end);
                form.params = own
                    .filter_map(|slot| Some((slot.name, SavedParam::if_written(&slot.param)?)))
                    .collect();
            }
        }
        Ok(form)
    }

    fn from_form(mut form: SavedMultiGp) -> Result<Self> {
        let mut model = match (form.kernel, form.rank, form.independent.len()) {
            (Some(kernel), rank, 0) => {
                let (kernel, terms) = (BoxedKernel::from_form(kernel)?, form.terms.unwrap_or(1));
                let is_sum = matches!(&kernel.tree().node, Node::Sum(all) if all.len() == terms);
                match (rank, form.multi_fidelity) {
                    _ if terms != 1 && !is_sum => {
                        return Err(saved::damaged("its kernel is not a sum of so many `terms`"));
                    }
                    (None, false) if terms == 1 => Self::shared(kernel, form.outputs),
                    (Some(rank), false) => {
                        Self::of_terms(kernel, terms, Coupling::Correlated { rank }, form.outputs)
                    }
                    (None, true) if terms == form.outputs => {
                        Self::of_terms(kernel, terms, Coupling::Fidelities, terms)
                    }
                    _ => {
                        return Err(saved::damaged(
                            "its `terms` need either a `rank`, or `multi_fidelity` and an output each",
                        ));
                    }
                }
            }
            (None, None, count) if count == form.outputs => Self::from_gps(
                form.independent.into_iter().map(Gp::from_form).collect::<Result<Vec<_>>>()?,
            ),
            _ => {
                return Err(Error::argument(
                    "saved model",
                    "give either a `kernel`, or a prior for each of the `outputs` in `independent`",
                ));
            }
        };
        if let Ok(MultiForm::Coupled(coupled)) = &mut model.form {
            if let Some(noise_rank) =
                form.noise_rank.filter(|_| coupled.coupling != Coupling::Shared)
            {
                crate::error::ensure_within("noise rank", noise_rank, 0..=coupled.outputs)?;
                *coupled = coupled.with_noise_rank(noise_rank);
            }
            let names = coupled.named_slots().into_iter().skip(coupled.layout().kernel.end);
            for (slot, named) in coupled.own.iter_mut().zip(names) {
                *slot = SavedParam::or_default(form.params.remove(&named.name), slot.value);
            }
        }
        model.form()?;
        if let Some(name) = form.params.keys().next() {
            model.param(name)?;
            return Err(Error::param(
                name,
                "it belongs under `kernel` or `independent`, not under `params`",
            ));
        }
        let model = model.with_memory_limit(form.memory_limit.0);
        model.table.check().map(|()| model)
    }
}

/// One output's targets. Formats such as JSON and TOML have no way to write a gap.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedOutput {
    /// Left out if the output was observed at every row.
    #[serde(skip_serializing_if = "Option::is_none")]
    rows: Option<Vec<usize>>,
    targets: Vec<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    noise_variances: Option<Vec<f64>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedMultiPosterior {
    covary_format: Version,
    prior: SavedMultiGp,
    inputs: Vec<Vec<f64>>,
    outputs: Vec<SavedOutput>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fit_report: Option<FitReport>,
    /// One for each independent output, or one for them all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    doubt: Vec<Doubt>,
}

impl Saved for MultiPosterior {
    type Form = SavedMultiPosterior;

    fn size(&self) -> f64 {
        let has_gaps = self.data.y.iter().any(|y| y.is_nan());
        let lists = 1 + usize::from(self.data.has_known_noise()) + usize::from(has_gaps);
        self.model.size()
            + saved::size_of_rows(self.data.x.shape())
            + (lists * self.data.y.len()) as f64
    }

    fn to_form(&self) -> Result<SavedMultiPosterior> {
        let output = |output: usize| {
            let own = self.data.output(output);
            SavedOutput {
                rows: (own.len() < self.data.len()).then(|| self.data.observed(output)),
                noise_variances: own
                    .known_noise
                    .iter()
                    .any(|&noise| noise > 0.0)
                    .then_some(own.known_noise),
                targets: own.y.data.into(),
            }
        };
        let of_outputs =
            self.solution.solver.posteriors().into_iter().filter_map(|own| own.doubt.as_deref());
        Ok(SavedMultiPosterior {
            covary_format: Version,
            prior: self.model.to_form()?,
            inputs: saved::rows(&self.data.x),
            outputs: (0..self.data.outputs()).map(output).collect(),
            fit_report: self.report.clone().filter(|report| report.suits(self.model.params())),
            doubt: self
                .doubt
                .iter()
                .chain(of_outputs.map(|ensemble| &ensemble.doubt))
                .cloned()
                .collect(),
        })
    }

    fn from_form(form: SavedMultiPosterior) -> Result<Self> {
        let (model, n) = (MultiGp::from_form(form.prior)?, form.inputs.len());
        let damaged =
            || saved::damaged("its rows, targets and noise do not match its inputs and outputs");
        if form.outputs.len() != model.outputs() {
            return Err(damaged());
        }
        // A file leaves out the gaps, so these tables, each copied twice, can be far larger than it.
        let numbers = 6.0 * n as f64 * (model.outputs() + 2) as f64;
        memory::check("the targets", numbers, memory::DEFAULT_LIMIT, "free some memory first")?;
        let (mut y, mut noise) =
            (vec![vec![f64::NAN; model.outputs()]; n], vec![vec![0.0; model.outputs()]; n]);
        for (j, SavedOutput { rows, targets, noise_variances }) in
            form.outputs.into_iter().enumerate()
        {
            let (rows, known) = (
                rows.unwrap_or_else(|| (0..n).collect()),
                noise_variances.unwrap_or(vec![0.0; targets.len()]),
            );
            let is_ordered =
                rows.is_sorted_by(|a, b| a < b) && rows.last().is_none_or(|&last| last < n);
            if !is_ordered
                || [targets.len(), known.len()] != [rows.len(); 2]
                || targets.iter().any(|y| y.is_nan())
            {
                return Err(damaged().within("output", j));
            }
            rows.into_iter()
                .enumerate()
                .for_each(|(i, row)| (y[row][j], noise[row][j]) = (targets[i], known[i]));
        }
        let targets = MultiTargets::new(&y).with_noise_variances(&noise).skip_missing();
        let data = MultiObservations::new(&form.inputs, &targets, model.outputs())?;
        let report = form.fit_report.map(|report| report.checked(model.params())).transpose()?;
        let mut posterior = Self { report, ..Self::new(model, data, !form.doubt.is_empty())? };
        match (posterior.model.form()?, &form.doubt[..]) {
            (_, []) => {}
            (MultiForm::Coupled(_), [doubt]) => {
                let doubt =
                    doubt.clone().checked(posterior.model.params(), posterior.model.outputs())?;
                let ensemble = posterior.ensemble(doubt)?;
                posterior = posterior.with_doubt(ensemble);
            }
            (MultiForm::Independent(gps), doubts) if doubts.len() == gps.len() => {
                let each = posterior.solution.solver.posteriors().into_iter().zip(doubts);
                let each = each.map(|(own, doubt)| {
                    own.share()
                        .with_doubt(doubt.clone().checked(own.gp.without_level().params(), 1)?)
                });
                posterior.solution = independent::joined(each.collect::<Result<_>>()?)?;
            }
            _ => return Err(saved::damaged("its doubt does not match its outputs")),
        }
        Ok(posterior)
    }
}

saved_type!(MultiGp, MultiPosterior);
