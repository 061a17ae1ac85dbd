//! Correlated outputs with gaps or known noise, as one process whose last input is the output's index.

use super::coupled::Coupled;
use super::fitting::{Likelihood, Trial};
use super::posterior::{Solution, Solver};
use crate::data::{MultiObservations, Observations, Points, ensure_columns};
use crate::fit::{self, Request, Warning};
use crate::gp::{self, Covariance, Dense, Derivatives, Gram, nugget};
use crate::kernels::{BoxedKernel, Kernel};
use crate::linalg::memory;
use crate::optimize::Slopes;
use crate::params::{Domain, Kind, NamedParam, Param};
use crate::{Error, Gp, Posterior, ProcessExt, Result};
use nalgebra::{DMatrix, DVector};
use rand::Rng;
use std::sync::Arc;

/// Every target as a row of its own, output after output.
fn stack(data: &MultiObservations) -> Observations {
    let cells: Vec<(usize, usize)> = (0..data.outputs())
        .flat_map(|output| data.observed(output).into_iter().map(move |row| (row, output)))
        .collect();
    let columns = data.x.ncols();
    Observations {
        x: DMatrix::from_fn(cells.len(), columns + 1, |i, j| {
            if j < columns { data.x[(cells[i].0, j)] } else { cells[i].1 as f64 }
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

/// k·B, for points of this many `columns` and an index. Its slots are the first of the model's.
fn product(coupled: &Coupled, slots: &[f64], columns: usize) -> BoxedKernel {
    let slot = |slot: usize| {
        NamedParam::new(
            slot.to_string(),
            Param::fixed(slots[slot]),
            Kind::new(0.0, 0.0, Domain::Real),
        )
    };
    let coregion = coupled.coregion().with_slots(coupled.layout().coregion().map(slot).collect());
    coupled.kernel.with_slots_fixed(slots).on(0..columns) * coregion.on([columns])
}

pub(super) fn condition(
    coupled: &Coupled,
    slots: &[f64],
    data: &MultiObservations,
    limit: u64,
) -> Result<Solution> {
    let layout = coupled.layout();
    let (noises, means) = (&slots[layout.noises], &slots[layout.means]);
    // Jitter and its checks are relative to the largest variance, so the outputs are made alike.
    let theta = &slots[coupled.layout().coregion()];
    let size = |j| {
        Some(coupled.coregion().covariance(theta, j, j).sqrt())
            .filter(|size| size.is_normal())
            .unwrap_or(1.0)
    };
    let sizes: Vec<f64> = (0..coupled.outputs).map(size).collect();
    let mut unit = slots.to_vec();
    for (j, size) in sizes.iter().enumerate() {
        unit[layout.loadings.start + j * coupled.rank()..][..coupled.rank()]
            .iter_mut()
            .for_each(|loading| *loading /= size);
        unit[layout.variances.start + j] /= size * size;
    }
    let mut stacked = stack(data);
    let mut log_likelihood = 0.0;
    for (i, j) in outputs(&stacked).into_iter().enumerate() {
        stacked.y[i] = (stacked.y[i] - means[j]) / sizes[j];
        stacked.known_noise[i] = (stacked.known_noise[i] + noises[j]) / sizes[j].powi(2);
        log_likelihood -= sizes[j].ln();
    }
    let largest = sizes.iter().copied().fold(0.0, f64::max);
    let mut solver = Stack { coupled: coupled.clone(), unit, sizes, limit, posterior: None };
    if stacked.len() > 0 {
        let posterior = Posterior::new(solver.prior(data.x.ncols()), stacked)
            .map_err(|error| error.in_units(largest))?;
        log_likelihood += posterior.log_marginal_likelihood();
        solver.posterior = Some(posterior);
    }
    Solution {
        solver: Arc::new(solver),
        means: means.into(),
        noise_variances: noises.into(),
        log_likelihood,
    }
    .checked()
}

struct Stack {
    coupled: Coupled,
    /// The slots for outputs that are divided by their `sizes`.
    unit: Vec<f64>,
    sizes: Vec<f64>,
    limit: u64,
    /// `None` with no points, when only a query shows the number of columns.
    posterior: Option<Posterior>,
}

impl Stack {
    fn prior(&self, columns: usize) -> Gp {
        Gp::new(product(&self.coupled, &self.unit, columns.max(1))).with_memory_limit(self.limit)
    }

    /// Asks the process about every output at `x`, output after output.
    fn ask<R>(
        &self,
        x: &DMatrix<f64>,
        question: impl FnOnce(&dyn gp::Process, &DMatrix<f64>) -> Result<R>,
    ) -> Result<R> {
        let (q, columns) = x.shape();
        let mut indexed = memory::zero_matrix(q * self.sizes.len(), columns + 1)?;
        for output in 0..self.sizes.len() {
            indexed.view_mut((output * q, 0), (q, columns)).copy_from(x);
            indexed.view_mut((output * q, columns), (q, 1)).fill(output as f64);
        }
        let Some(posterior) = &self.posterior else {
            return question(&self.prior(columns), &indexed);
        };
        ensure_columns("columns in the query", posterior.inputs().ncols() - 1, columns)?;
        question(posterior, &indexed)
    }

    /// Values, output after output, as a table in the outputs' units to this `power`.
    fn table(&self, values: &DVector<f64>, power: i32) -> DMatrix<f64> {
        let q = values.len() / self.sizes.len();
        DMatrix::from_fn(q, self.sizes.len(), |i, j| values[j * q + i] * self.sizes[j].powi(power))
    }
}

impl Solver for Stack {
    fn posteriors(&self) -> Vec<&Posterior> {
        self.posterior.iter().collect()
    }

    fn outliers(&self, data: &MultiObservations) -> Result<Vec<(usize, Warning)>> {
        let Some(posterior) = &self.posterior else { return Ok(Vec::new()) };
        let (precisions, mut first, mut found) = (posterior.precision_diagonal()?, 0, Vec::new());
        for (output, size) in self.sizes.iter().enumerate() {
            let own = data.output(output);
            let part = |all: &DVector<f64>, power| all.rows(first, own.len()) / size.powi(power);
            let column = |row| Ok(part(&posterior.precision_column(first + row), 2));
            let warning =
                fit::outliers(&own, part(posterior.weights(), 1), part(&precisions, 2), &column)?;
            found.extend(warning.map(|warning| (output, warning)));
            first += own.len();
        }
        Ok(found)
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
    kernel: BoxedKernel,
    data: Observations,
}

impl<'a> Stacked<'a> {
    pub fn new(coupled: &'a Coupled, data: &MultiObservations) -> Result<Self> {
        let kernel = product(coupled, &vec![1.0; coupled.layout().means.end], data.x.ncols());
        kernel.check_columns(data.x.ncols() + 1).map_err(|_| {
            Error::kernel(&coupled.kernel.name(), "it is too large to be coregionalised")
        })?;
        Ok(Self { coupled, kernel, data: stack(data) })
    }
}

impl Likelihood for Stacked<'_> {
    fn triangles(&self) -> f64 {
        2.0
    }

    fn subset(&self, rows: &[usize]) -> Self {
        let mut rows = rows.to_vec();
        rows.sort_unstable();
        Self { coupled: self.coupled, kernel: self.kernel.clone(), data: self.data.select(&rows) }
    }

    fn proxy(&self, standard: &dyn Fn(usize, f64) -> f64) -> Observations {
        let outputs = outputs(&self.data);
        Observations {
            x: self.data.x.clone().remove_column(self.data.x.ncols() - 1),
            y: self.data.y.map_with_location(|i, _, y| standard(outputs[i], y)),
            known_noise: vec![0.0; outputs.len()],
            rows: self.data.rows.clone(),
            skipped_at_end: 0,
        }
    }

    fn evaluate(&self, request: &Request<'_>) -> Result<Option<Trial>> {
        let (layout, mut slots) = (self.coupled.layout(), request.slots.to_vec());
        let (n, m, outputs) = (self.data.len(), self.coupled.outputs, outputs(&self.data));
        let gram =
            Gram { kernel: self.kernel.term(request.slots), points: Points::of(&self.data.x) };
        let of_output = |values: &[f64], j: usize| -> Vec<f64> {
            (0..n).map(|i| f64::from(outputs[i] == j) * values[i]).collect()
        };
        let (ones, each_nugget) = (vec![1.0; n], DVector::from(gram.diagonal()) * nugget(n));
        let total = |values: &[f64], j: usize| of_output(values, j).iter().sum::<f64>();
        let noise: Vec<f64> = (0..n)
            .map(|i| {
                slots[layout.noises.start + outputs[i]] + self.data.known_noise[i] + each_nugget[i]
            })
            .collect();
        let centred = |slots: &[f64]| {
            self.data.y.map_with_location(|i, _, y| y - slots[layout.means.start + outputs[i]])
        };
        let Ok(mut dense) = Dense::new(&gram, &noise, &centred(&slots), None)? else {
            return Ok(None);
        };

        let means = self.coupled.own(layout.means.clone());
        let solved: Vec<usize> =
            (0..m).filter(|&j| means.iter().all(Param::is_plain) && outputs.contains(&j)).collect();
        if !solved.is_empty() {
            let indicators =
                DMatrix::from_fn(n, solved.len(), |i, k| f64::from(outputs[i] == solved[k]));
            let best = gp::Solution::new(&dense.factor, &centred(&slots), Some(&indicators))
                .ok()
                .and_then(|best| best.basis);
            let Some((_, shifts)) = best else { return Ok(None) };
            solved
                .iter()
                .zip(&shifts)
                .for_each(|(j, shift)| slots[layout.means.start + j] += shift);
            dense.set_targets(centred(&slots));
        }
        let value = dense.solution.terms.total();
        let evaluation = request.answer(value, || {
            let all = Derivatives::of_likelihood(&dense, &gram, nugget(n), true)?;
            let alpha = dense.weights().as_slice();
            let mut gradient = all.gradient[..layout.noises.start].to_vec();
            gradient.extend(
                (0..m).map(|j| total(&all.by_noise, j)).chain((0..m).map(|j| total(alpha, j))),
            );
            let (of_noises, root_two) = ((0..m).map(|j| of_output(alpha, j)), vec![2f64.sqrt(); n]);
            let vectors = all
                .products
                .chunks_exact(n)
                .map(Vec::from)
                .chain(of_noises)
                .chain((0..m).map(|j| of_output(&root_two, j)));
            let curvature = dense.information(&request.project_vectors(n, vectors)?)?;
            Ok(Slopes {
                gradient: request.project(&gradient),
                curvature,
                resolution: all.resolution(value),
            })
        })?;
        let nuggets =
            (0..m).map(|j| total(each_nugget.as_slice(), j) / total(&ones, j).max(1.0)).collect();
        Ok(evaluation.map(|evaluation| Trial { evaluation, slots, nuggets }))
    }
}
