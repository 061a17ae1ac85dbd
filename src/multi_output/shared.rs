//! Uncorrelated outputs with one kernel: a factor for each pattern of gaps.

use super::coupled::Coupled;
use super::latents::{Group, Latents, Loading};
use super::likelihood::{OutputLikelihood, OutputTrial, Standard, leading_output};
use super::solution::MultiSolution;
use crate::data::MultiObservations;
use crate::fit::Request;
use crate::gp::Basis;
use crate::inference::GaussianLikelihood;
use crate::numeric::{GradientAndCurvature, Points, vector};
use crate::solver::{Gram, Plan};
use crate::{Error, Gp, Posterior, Result};
use nalgebra::{DMatrix, DVector, DVectorView};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

/// The `chosen` outputs, in groups that were observed at the same rows, each with those rows' data.
fn patterns(
    data: &MultiObservations,
    chosen: impl Fn(usize) -> bool,
) -> Vec<(MultiObservations, Vec<usize>)> {
    let mut groups = BTreeMap::<Vec<usize>, Vec<usize>>::new();
    for output in (0..data.outputs()).filter(|&output| chosen(output)) {
        groups.entry(data.observed(output)).or_default().push(output);
    }
    let own = |(rows, outputs): (Vec<usize>, Vec<usize>)| {
        let x = data.x.select_rows(&rows);
        let y = DMatrix::from_fn(rows.len(), outputs.len(), |i, j| data.y[(rows[i], outputs[j])]);
        let known_noise = DMatrix::zeros(y.nrows(), y.ncols());
        let rows = rows.iter().map(|&row| data.rows[row]).collect();
        (MultiObservations { x, y, known_noise, rows }, outputs)
    };
    groups.into_iter().map(own).collect()
}

pub(super) fn condition(
    coupled: &Coupled,
    slots: &[f64],
    data: &MultiObservations,
    limit: u64,
    has_levels: bool,
) -> Result<MultiSolution> {
    let layout = coupled.layout();
    let noise = slots[layout.noises.start];
    let scales = &slots[layout.variances];
    let means = &slots[layout.means];
    let gp = Gp::new(coupled.kernel.with_slots_fixed(slots))
        .with_noise_variance(noise)
        .with_memory_limit(limit);
    let patterns = patterns(data, |_| true);
    coupled.plan(&data.x, limit).check_memory(
        "a factor for each pattern of gaps",
        [0.0, patterns.len() as f64],
        0.0,
    )?;
    let (mut groups, mut log_likelihood) = (Vec::new(), 0.0);
    for (part, outputs) in patterns {
        let targets =
            part.y.map_with_location(|_, j, y| (y - means[outputs[j]]) / scales[outputs[j]].sqrt());
        let blame = |j: usize, error: Error| {
            error.in_units(scales[outputs[j]].sqrt()).within("output", outputs[j])
        };
        let (posterior, targets) = Posterior::of_columns(
            gp.clone(),
            &part.with_targets(vec![0.0; part.len()]),
            &targets,
            blame,
        )?;
        log_likelihood += targets.log_likelihood()
            - 0.5 * part.len() as f64 * outputs.iter().map(|&j| scales[j].ln()).sum::<f64>();
        let loadings =
            outputs.iter().map(|&output| Loading::sole(output, scales[output].sqrt())).collect();
        let has_level = has_levels && outputs.iter().any(|&output| coupled.has_plain_mean(output));
        let posterior = posterior.with_level(has_level.then(|| Basis::polynomial(0)));
        groups.push(Group { posterior, targets: Some(targets), loadings });
    }
    let solver = Arc::new(Latents { outputs: coupled.outputs, groups });
    let noise_variances = scales.iter().map(|scale| scale * noise).collect();
    MultiSolution { solver, means: means.into(), noise_variances, log_likelihood }.checked()
}

/// The likelihood of the outputs that are not constant. Plain scales and means are solved for.
pub(super) struct Shared<'a> {
    coupled: &'a Coupled,
    data: MultiObservations,
    is_constant: &'a [bool],
    plan: Plan,
    patterns: Vec<(MultiObservations, Vec<usize>, Plan)>,
}

impl<'a> Shared<'a> {
    pub fn new(
        coupled: &'a Coupled,
        data: MultiObservations,
        is_constant: &'a [bool],
        limit: u64,
    ) -> Self {
        let patterns = patterns(&data, |output| !is_constant[output])
            .into_iter()
            .filter(|(part, _)| part.len() > 1);
        let patterns = patterns
            .map(|(part, outputs)| {
                let plan = coupled.plan(&part.x, limit);
                (part, outputs, plan)
            })
            .collect();
        Self { coupled, plan: coupled.plan(&data.x, limit), data, is_constant, patterns }
    }
}

impl<'a> OutputLikelihood<'a> for Shared<'a> {
    fn subset(&self, rows: &[usize]) -> Box<dyn OutputLikelihood<'a> + 'a> {
        Box::new(Self::new(
            self.coupled,
            self.data.select(rows),
            self.is_constant,
            self.plan.memory_limit,
        ))
    }

    fn plan(&self) -> &Plan {
        &self.plan
    }

    fn signal(&self, standard: &Standard<'_>) -> (Cow<'_, DMatrix<f64>>, DVector<f64>) {
        leading_output(&self.data, standard)
    }

    fn evaluate(&self, request: &Request<'_>) -> Result<Option<OutputTrial>> {
        let (layout, mut slots) = (self.coupled.layout(), request.slots.to_vec());
        let is_plain = |slot: usize| self.coupled.own(slot..slot + 1)[0].is_plain();
        let (noise, mut level) = (request.slots[layout.noises.start], 0.0f64);
        let (mut value, mut slopes) = (0.0, GradientAndCurvature::zero(request.coordinates));
        for (index, (part, outputs, plan)) in self.patterns.iter().enumerate() {
            let n = part.len();
            let gram = Gram {
                kernel: self.coupled.kernel.term(request.slots),
                points: Points::of(&part.x),
            };
            let scale_slot = |j: usize| layout.variances.start + outputs[j];
            let mean_slot = |j: usize| layout.means.start + outputs[j];
            let centred = part.y.map_with_location(|_, j, y| {
                (y - slots[mean_slot(j)]) / slots[scale_slot(j)].sqrt()
            });
            let fraction = self.plan.search_jitter().max(plan.search_jitter());
            let Some(mut likelihood) = GaussianLikelihood::new(
                plan,
                &gram,
                fraction,
                |_| noise,
                centred.data.into(),
                None,
            )?
            else {
                return Ok(None);
            };
            level = level.max(likelihood.mean_jitter);
            let shifts = likelihood.remove_means(|j| is_plain(mean_slot(j)));
            likelihood.change_targets(|j, column| {
                slots[mean_slot(j)] += shifts[j] * slots[scale_slot(j)].sqrt();
                // A subset may leave an output constant.
                let ratio = vector::dot(column, column) / n as f64;
                if is_plain(scale_slot(j)) && ratio > 0.0 {
                    vector::map(column, |z| z / ratio.sqrt());
                    slots[scale_slot(j)] *= ratio;
                }
                value -= 0.5 * n as f64 * slots[scale_slot(j)].ln();
            });
            value += likelihood.value();
            if request.worth_above == f64::INFINITY
                || (index + 1 == self.patterns.len() && value < request.worth_above)
            {
                continue;
            }

            let is_scale_solved = (0..outputs.len()).all(|j| is_plain(scale_slot(j)));
            slopes += likelihood.slopes(request, is_scale_solved)?;
            let ones = likelihood.whitened_ones();
            for (j, column) in likelihood
                .solved
                .solution
                .whitened
                .as_slice()
                .chunks(n)
                .map(DVectorView::<f64>::from)
                .enumerate()
            {
                let (scale, size) = (slots[scale_slot(j)], slots[scale_slot(j)].sqrt());
                // Each slot with the unit in which its slope and its information are given.
                for (slot, unit, slope, information) in [
                    (
                        scale_slot(j),
                        scale,
                        0.5 * (column.norm_squared() - n as f64),
                        0.5 * n as f64,
                    ),
                    (mean_slot(j), size, column.dot(&ones), ones.norm_squared()),
                ] {
                    let Some((coordinate, rate)) = request.directions[slot] else { continue };
                    slopes.gradient[coordinate] += slope * (rate / unit);
                    slopes.curvature[(coordinate, coordinate)] +=
                        information * (rate / unit).powi(2);
                }
            }
        }
        let evaluation = request.answer(value, || Ok(slopes))?;
        Ok(evaluation.map(|evaluation| OutputTrial { evaluation, slots, jitters: vec![level] }))
    }
}
