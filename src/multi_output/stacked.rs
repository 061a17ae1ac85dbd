//! Correlated outputs with gaps, known noise or several terms, as one process with two more inputs: the row's number and
//! the output's index.

use super::coregion::Coregion;
use super::coupled::Coupled;
use super::likelihood::{OutputLikelihood, OutputTrial, Standard};
use super::solution::{MultiSolution, OutputProcesses};
use super::terms::{Placed, fixed_leaf};
use crate::data::{MultiObservations, Observations, QUERY, ensure_columns};
use crate::fit::Request;
use crate::gp::Basis;
use crate::inference::GaussianLikelihood;
use crate::kernels::Kernel;
use crate::numeric::{Points, memory};
use crate::params::Param;
use crate::solver::{Covariance, Gram, Plan, Solved};
use crate::{Error, Gp, Posterior, ProcessExt, Result, gp};
use nalgebra::{DMatrix, DVector};
use rand::Rng;
use std::borrow::Cow;
use std::sync::Arc;

/// Every target as a row of its own, output after output.
fn stack(data: &MultiObservations) -> Observations {
    let cells: Vec<(usize, usize)> = (0..data.outputs())
        .flat_map(|output| data.observed(output).into_iter().map(move |row| (row, output)))
        .collect();
    let columns = data.x.ncols();
    Observations {
        x: DMatrix::from_fn(cells.len(), columns + 2, |i, j| match j.checked_sub(columns) {
            None => data.x[(cells[i].0, j)],
            Some(0) => cells[i].0 as f64,
            Some(_) => cells[i].1 as f64,
        }),
        y: DVector::from_iterator(cells.len(), cells.iter().map(|&cell| data.y[cell])),
        known_noise: cells.iter().map(|&cell| data.known_noise[cell]).collect(),
        rows: cells.iter().map(|&(row, _)| data.rows[row]).collect(),
        skipped_at_end: 0,
    }
}

/// Each row's output.
fn outputs(stacked: &Observations) -> Vec<usize> {
    stacked.x.column(stacked.x.ncols() - 1).iter().map(|&output| output as usize).collect()
}

/// One output's rows among those that were stacked.
fn rows_of(posterior: &Posterior, output: usize) -> std::ops::Range<usize> {
    let outputs = outputs(posterior.data());
    outputs.partition_point(|&own| own < output)..outputs.partition_point(|&own| own <= output)
}

pub(super) fn condition(
    coupled: &Coupled,
    slots: &[f64],
    data: &MultiObservations,
    limit: u64,
    has_levels: bool,
) -> Result<MultiSolution> {
    let layout = coupled.layout();
    let (noises, means) = (&slots[layout.noises.clone()], &slots[layout.means.clone()]);
    // Jitter and its checks are relative to the largest variance, so the outputs are made alike.
    let variances = coupled.signal_covariance(slots, &data.x).diagonal();
    let size =
        |variance: &f64| Some(variance.sqrt()).filter(|size| size.is_normal()).unwrap_or(1.0);
    let sizes: Vec<f64> = variances.iter().map(size).collect();
    let mut stacked = stack(data);
    let mut log_likelihood = 0.0;
    for (i, j) in outputs(&stacked).into_iter().enumerate() {
        stacked.y[i] = (stacked.y[i] - means[j]) / sizes[j];
        stacked.known_noise[i] = (stacked.known_noise[i] + noises[j]) / sizes[j].powi(2);
        log_likelihood -= sizes[j].ln();
    }
    let largest = sizes.iter().copied().fold(0.0, f64::max);
    let mut solver =
        Stack { coupled: coupled.clone(), slots: slots.into(), sizes, limit, posterior: None };
    if stacked.len() > 0 {
        let levels =
            Vec::from_iter((0..coupled.outputs).filter(|&j| {
                has_levels && coupled.has_plain_mean(j) && !data.observed(j).is_empty()
            }));
        let indicators = (!levels.is_empty()).then(|| {
            Basis::new(move |point| {
                Vec::from_iter(
                    levels.iter().map(|&j| f64::from(point[point.len() - 1] == j as f64)),
                )
            })
        });
        let posterior = Posterior::new(solver.prior(data.x.ncols()), stacked)
            .map_err(|error| error.in_units(largest))?;
        log_likelihood += posterior.log_marginal_likelihood();
        solver.posterior = Some(posterior.with_level(indicators));
    }
    MultiSolution {
        solver: Arc::new(solver),
        means: means.into(),
        noise_variances: (0..coupled.outputs)
            .map(|j| coupled.noise_covariance(slots, j, j))
            .collect(),
        log_likelihood,
    }
    .checked()
}

struct Stack {
    coupled: Coupled,
    slots: Vec<f64>,
    /// By which the process's outputs are divided.
    sizes: Vec<f64>,
    limit: u64,
    /// `None` with no points, when only a query shows the number of columns.
    posterior: Option<Posterior>,
}

impl Stack {
    fn prior(&self, columns: usize) -> Gp {
        let (columns, outputs) = (columns.max(1), self.sizes.len());
        let placed = self.coupled.stacked(columns);
        let inverses = Vec::from_iter(self.sizes.iter().map(|size| size.recip()));
        let shrink = fixed_leaf(Coregion { outputs, rank: 1, has_diagonal: false }, &inverses);
        let kernel = placed.kernel.with_slots_fixed(&placed.select(&self.slots));
        Gp::new(kernel * shrink.on([columns + 1])).with_memory_limit(self.limit)
    }

    /// Asks the process about every output at `x`, output after output.
    fn ask<R>(
        &self,
        x: &DMatrix<f64>,
        question: impl FnOnce(&dyn gp::Process, &DMatrix<f64>) -> Result<R>,
    ) -> Result<R> {
        let (q, columns) = x.shape();
        let mut indexed = memory::zero_matrix(q * self.sizes.len(), columns + 2)?;
        indexed.column_mut(columns).fill(-1.0);
        for output in 0..self.sizes.len() {
            indexed.view_mut((output * q, 0), (q, columns)).copy_from(x);
            indexed.view_mut((output * q, columns + 1), (q, 1)).fill(output as f64);
        }
        let held = self.posterior.as_ref().map_or(columns, |own| own.inputs().ncols() - 2);
        ensure_columns("columns in the query", held, columns)?;
        self.coupled.kernel.check_columns(columns)?;
        self.coupled.kernel.check_points(Points::of(x), QUERY, |row| row)?;
        match &self.posterior {
            Some(posterior) => question(posterior, &indexed),
            None => question(&self.prior(columns), &indexed),
        }
    }

    /// Values, output after output, as a table in the outputs' units to this `power`.
    fn table(&self, values: &DVector<f64>, power: i32) -> DMatrix<f64> {
        let q = values.len() / self.sizes.len();
        DMatrix::from_fn(q, self.sizes.len(), |i, j| values[j * q + i] * self.sizes[j].powi(power))
    }
}

impl OutputProcesses for Stack {
    fn posteriors(&self) -> Vec<&Posterior> {
        self.posterior.iter().collect()
    }

    fn weights_and_precisions(&self, _: &MultiObservations) -> Result<Vec<[DVector<f64>; 2]>> {
        let Some(posterior) = &self.posterior else { return Ok(Vec::new()) };
        let precisions = posterior.precision_diagonal()?;
        let own = |(output, size): (usize, &f64)| {
            let rows = rows_of(posterior, output);
            [
                posterior.weights().rows_range(rows.clone()) / *size,
                precisions.rows_range(rows) / (size * size),
            ]
        };
        Ok(self.sizes.iter().enumerate().map(own).collect())
    }

    fn precision_times(&self, output: usize, vector: &DVector<f64>) -> DVector<f64> {
        let Some(posterior) = &self.posterior else { return vector.clone() };
        let (rows, mut all) =
            (rows_of(posterior, output), DVector::zeros(posterior.targets().len()));
        all.rows_range_mut(rows.clone()).copy_from(vector);
        posterior.precision_times(all).rows_range(rows) / self.sizes[output].powi(2)
    }

    fn means(&self, x: &DMatrix<f64>) -> Result<DMatrix<f64>> {
        Ok(self.table(&self.ask(x, |process, x| process.predict_mean(x))?, 1))
    }

    fn marginals(&self, x: &DMatrix<f64>) -> Result<[DMatrix<f64>; 2]> {
        let all = self.ask(x, |process, x| process.predict(x))?;
        Ok([self.table(all.mean(), 1), self.table(all.variance(), 2)])
    }

    fn covariance(&self, x: &DMatrix<f64>) -> Result<DMatrix<f64>> {
        let all = self.ask(x, |process, x| process.predict_joint(x))?;
        let size = |i: usize| self.sizes[i / x.nrows()];
        Ok(all.covariance.map_with_location(|a, b, entry| entry * (size(a) * size(b))))
    }

    fn sample(
        &self,
        x: &DMatrix<f64>,
        count: usize,
        rng: &mut dyn Rng,
    ) -> Result<Vec<DMatrix<f64>>> {
        let (all, q) = (self.ask(x, |process, x| process.sample(x, count, rng))?, x.nrows());
        Ok(self
            .sizes
            .iter()
            .enumerate()
            .map(|(output, &size)| all.rows(output * q, q) * size)
            .collect())
    }
}

pub(super) struct Stacked<'a> {
    coupled: &'a Coupled,
    kernel: Placed,
    data: Observations,
    plan: Plan,
}

impl<'a> Stacked<'a> {
    pub fn new(coupled: &'a Coupled, data: &MultiObservations, limit: u64) -> Result<Self> {
        let kernel = coupled.stacked(data.x.ncols());
        kernel.kernel.check_columns(data.x.ncols() + 2).map_err(|_| {
            Error::kernel(&coupled.kernel.name(), "it is too large to be coregionalised")
        })?;
        let data = stack(data);
        Ok(Self { coupled, kernel, plan: Plan::unstructured(data.len(), limit), data })
    }
}

impl<'a> OutputLikelihood<'a> for Stacked<'a> {
    fn subset(&self, rows: &[usize]) -> Box<dyn OutputLikelihood<'a> + 'a> {
        let mut rows = rows.to_vec();
        rows.sort_unstable();
        Box::new(Self {
            coupled: self.coupled,
            kernel: self.kernel.clone(),
            data: self.data.select(&rows),
            plan: Plan::unstructured(rows.len(), self.plan.memory_limit),
        })
    }

    fn plan(&self) -> &Plan {
        &self.plan
    }

    fn signal(&self, standard: &Standard<'_>) -> (Cow<'_, DMatrix<f64>>, DVector<f64>) {
        let (outputs, x) =
            (outputs(&self.data), self.data.x.columns(0, self.data.x.ncols() - 2).into_owned());
        (Cow::Owned(x), self.data.y.map_with_location(|i, _, y| standard(outputs[i], y)))
    }

    fn evaluate(&self, request: &Request<'_>) -> Result<Option<OutputTrial>> {
        let (layout, mut slots) = (self.coupled.layout(), request.slots.to_vec());
        let (n, m, outputs) = (self.data.len(), self.coupled.outputs, outputs(&self.data));
        let theta = self.kernel.select(request.slots);
        let gram =
            Gram { kernel: self.kernel.kernel.term(&theta), points: Points::of(&self.data.x) };
        let of_output = |values: &[f64], j: usize| -> Vec<f64> {
            (0..n).map(|i| f64::from(outputs[i] == j) * values[i]).collect()
        };
        let total = |values: &[f64], j: usize| of_output(values, j).iter().sum::<f64>();
        let noise = |i: usize| slots[layout.noises.start + outputs[i]] + self.data.known_noise[i];
        let centred =
            self.data.y.map_with_location(|i, _, y| y - slots[layout.means.start + outputs[i]]);
        let fraction = self.plan.search_jitter();
        let Some(mut likelihood) =
            GaussianLikelihood::new(&self.plan, &gram, fraction, noise, centred.data.into(), None)?
        else {
            return Ok(None);
        };

        let means = self.coupled.own(layout.means.clone());
        let solved = Vec::from_iter(
            (0..m).filter(|&j| means.iter().all(Param::is_plain) && outputs.contains(&j)),
        );
        if !solved.is_empty() {
            let indicators =
                DMatrix::from_fn(n, solved.len(), |i, k| f64::from(outputs[i] == solved[k]));
            let Ok(Solved { solution: best, .. }) =
                likelihood.solved.clone().with_basis(Some(&indicators))
            else {
                return Ok(None);
            };
            solved
                .iter()
                .zip(best.coefficients.iter().flatten())
                .for_each(|(j, shift)| slots[layout.means.start + j] += shift);
            likelihood
                .change_targets(|_, targets| targets.copy_from_slice(best.whitened.as_slice()));
        }
        let evaluation = request.answer(likelihood.value(), || {
            let all = likelihood.derivatives(likelihood.solved.weights())?;
            let alpha = likelihood.solved.weights().as_slice();
            let mut gradient = all.gradient[..theta.len()].to_vec();
            gradient.extend(
                (0..m).map(|j| total(&all.by_noise, j)).chain((0..m).map(|j| total(alpha, j))),
            );
            let root_two = vec![2f64.sqrt(); n];
            let own = [alpha, &root_two]
                .into_iter()
                .flat_map(|values| (0..m).map(move |j| of_output(values, j)));
            // The kernel's slots are in an order of its own, and a multiple fills several.
            let own_slots = &request.directions[layout.noises.start..];
            let directions = [&self.kernel.select(request.directions), own_slots].concat();
            let request = Request { directions: &directions, ..*request };
            let columns = request
                .project_vectors(n, all.products.chunks_exact(n).map(Vec::from).chain(own))?;
            Ok(request.slopes(
                &likelihood.solved,
                &gradient,
                columns,
                all.resolution(likelihood.value()),
            ))
        })?;
        let (variances, ones) = (gram.diagonal(), vec![1.0; n]);
        let jitters =
            (0..m).map(|j| fraction * total(&variances, j) / total(&ones, j).max(1.0)).collect();
        Ok(evaluation.map(|evaluation| OutputTrial { evaluation, slots, jitters }))
    }
}
