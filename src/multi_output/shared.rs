//! Uncorrelated outputs with one kernel: a factor for each pattern of gaps.

use super::coupled::Coupled;
use super::fitting::{Likelihood, Trial};
use super::latents::{Group, Latents, Loading};
use super::posterior::Solution;
use crate::data::{MultiObservations, Observations, Points};
use crate::fit::Request;
use crate::gp::{Covariance, Dense, Gram, Several, nugget};
use crate::optimize::Slopes;
use crate::{Gp, Posterior, Result};
use nalgebra::{DMatrix, DVector};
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
) -> Result<Solution> {
    let layout = coupled.layout();
    let noise = slots[layout.noises.start];
    let scales = &slots[layout.variances];
    let means = &slots[layout.means];
    let gp = Gp::new(coupled.kernel.with_slots_fixed(slots))
        .with_noise_variance(noise)
        .with_memory_limit(limit);
    let patterns = patterns(data, |_| true);
    Dense::check_memory(
        "a factor for each pattern of gaps",
        patterns.len() as f64,
        data.len(),
        limit,
    )?;
    let (mut groups, mut log_likelihood) = (Vec::new(), 0.0);
    for (part, outputs) in patterns {
        let posterior = Posterior::dense(gp.clone(), part.with_targets(vec![0.0; part.len()]))?;
        let targets =
            part.y.map_with_location(|_, j, y| (y - means[outputs[j]]) / scales[outputs[j]].sqrt());
        let solved = posterior.solve_several(&targets)?;
        let (weights, own) = solved.map_err(|(j, error)| {
            error.in_units(scales[outputs[j]].sqrt()).within("output", outputs[j])
        })?;
        log_likelihood +=
            own - 0.5 * part.len() as f64 * outputs.iter().map(|&j| scales[j].ln()).sum::<f64>();
        let loadings =
            outputs.iter().map(|&output| Loading::sole(output, scales[output].sqrt())).collect();
        groups.push(Group { posterior, weights: Some(weights), loadings });
    }
    let solver = Arc::new(Latents { outputs: coupled.outputs, groups });
    let noise_variances = scales.iter().map(|scale| scale * noise).collect();
    Solution { solver, means: means.into(), noise_variances, log_likelihood }.checked()
}

/// The likelihood of the outputs that are not constant. Plain scales and means are solved for.
pub(super) struct Shared<'a> {
    coupled: &'a Coupled,
    data: MultiObservations,
    is_constant: &'a [bool],
    patterns: Vec<(MultiObservations, Vec<usize>)>,
}

impl<'a> Shared<'a> {
    pub fn new(coupled: &'a Coupled, data: MultiObservations, is_constant: &'a [bool]) -> Self {
        let mut patterns = patterns(&data, |output| !is_constant[output]);
        patterns.retain(|(part, _)| part.len() > 1);
        Self { coupled, data, is_constant, patterns }
    }
}

impl Likelihood for Shared<'_> {
    fn triangles(&self) -> f64 {
        2.0
    }

    fn subset(&self, rows: &[usize]) -> Self {
        Self::new(self.coupled, self.data.select(rows), self.is_constant)
    }

    fn proxy(&self, standard: &dyn Fn(usize, f64) -> f64) -> Observations {
        super::fitting::leading_output(&self.data, standard)
    }

    fn evaluate(&self, request: &Request<'_>) -> Result<Option<Trial>> {
        let (layout, mut slots) = (self.coupled.layout(), request.slots.to_vec());
        let is_plain = |slot: usize| self.coupled.own(slot..slot + 1)[0].is_plain();
        let (noise, mut level) = (request.slots[layout.noises.start], 0.0f64);
        let (mut value, mut slopes) = (0.0, Slopes::zero(request.coordinates));
        for (index, (part, outputs)) in self.patterns.iter().enumerate() {
            let n = part.len();
            let gram = Gram {
                kernel: self.coupled.kernel.term(request.slots),
                points: Points::of(&part.x),
            };
            let nuggets = DVector::from(gram.diagonal()) * nugget(self.data.len());
            level = level.max(nuggets.mean());
            let Ok(dense) =
                Dense::new(&gram, nuggets.add_scalar(noise).as_slice(), &DVector::zeros(n), None)?
            else {
                return Ok(None);
            };
            let scale_slot = |j: usize| layout.variances.start + outputs[j];
            let mean_slot = |j: usize| layout.means.start + outputs[j];
            let centred = part.y.map_with_location(|_, j, y| {
                (y - slots[mean_slot(j)]) / slots[scale_slot(j)].sqrt()
            });
            let mut several = Several::new(&dense, centred)?;
            let shifts = several.remove_means(|j| is_plain(mean_slot(j)));
            for (j, mut column) in several.whitened.column_iter_mut().enumerate() {
                slots[mean_slot(j)] += shifts[j] * slots[scale_slot(j)].sqrt();
                // A subset may leave an output constant.
                if is_plain(scale_slot(j)) && column.norm_squared() > 0.0 {
                    let ratio = column.norm_squared() / n as f64;
                    column /= ratio.sqrt();
                    slots[scale_slot(j)] *= ratio;
                }
                value -= 0.5 * n as f64 * slots[scale_slot(j)].ln();
            }
            value += several.log_likelihood();
            if request.worth_above == f64::INFINITY
                || (index + 1 == self.patterns.len() && value < request.worth_above)
            {
                continue;
            }

            let is_scale_solved = (0..outputs.len()).all(|j| is_plain(scale_slot(j)));
            slopes += several.slopes(&gram, nugget(self.data.len()), request, is_scale_solved)?;
            let mut ones = DVector::repeat(n, 1.0);
            dense.factor.solve_lower(ones.as_mut_slice());
            for (j, column) in several.whitened.column_iter().enumerate() {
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
        Ok(evaluation.map(|evaluation| Trial { evaluation, slots, nuggets: vec![level] }))
    }
}
