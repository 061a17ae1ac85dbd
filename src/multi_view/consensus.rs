//! The co-training kernel C = (Σ Aᵢ⁻¹)⁻¹, with Aᵢ = Kᵢ + diag(σᵢ²), as a model for `fit`.
//!
//! Only C's labelled columns are formed. With Mᵢ = Aᵢ⁻¹·those, their labelled rows change by
//! Σ Mᵢᵀ·dAᵢ·Mᵢ, so each view's derivatives are contracted with Mᵢ·W·Mᵢᵀ for the usual W.

use super::assembly::Assembly;
use crate::classification::Examples;
use crate::fit::{Hints, Model, Request};
use crate::inference::GaussianLikelihood;
use crate::numeric::{
    BAND, Cholesky, Evaluation, GradientAndCurvature, InverseFactor, Panels, memory, parallel,
};
use crate::solver::{CachedCovariance, Covariance, Effort, Plan, Weights, Workspace};
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};
use std::borrow::Cow;

/// The share of a view's variance that the search adds to its noise. C takes two inverses in a row, so
/// it needs a larger one than regression does.
const JITTER: f64 = 1e-7;

/// Its slots are the kernels', each view's noise, the factors of those where views fail, and the labels' noise.
pub(super) struct Consensus<'a> {
    assembly: &'a Assembly,
    /// The labelled rows and then the others, and where each was given.
    x: DMatrix<f64>,
    rows: Vec<usize>,
    pub labelled: Examples,
    most_at_once: usize,
}

pub(super) struct ConsensusFactors {
    views: Vec<Cholesky>,
    /// The factor of C⁻¹.
    pub precision: Cholesky,
    pub columns: DMatrix<f64>,
}

impl<'a> Consensus<'a> {
    /// `classes` has one for each of the first rows in `order`.
    pub fn new(
        assembly: &'a Assembly,
        order: Vec<usize>,
        classes: Vec<usize>,
        limit: u64,
    ) -> Result<Self> {
        let (n, count) = (order.len(), classes.len());
        let factors = assembly.terms.len() as f64 + 1.0 + 12.0 * count as f64 / n as f64;
        let (plan, slots) = (Plan::unstructured(n, limit), assembly.table.owners().len());
        let most_at_once =
            plan.check_search_memory(factors, slots, 3.0 * (assembly.x.len() + 3 * n) as f64)?;
        let x = assembly.x.select_rows(&order);
        Ok(Self {
            assembly,
            labelled: Examples::new(x.rows(0, count).into(), classes),
            x,
            rows: order,
            most_at_once,
        })
    }

    fn noise_slot(&self, view: usize) -> usize {
        self.assembly.kernel.tree().slots + view
    }

    /// The slot of the factor of a view's noise at each row, where it has failed.
    fn factor_slots(&self, view: usize) -> Vec<Option<usize>> {
        let failures = &self.assembly.views.failures;
        let slot = self.noise_slot(failures.len()) + failures[..view].iter().flatten().count();
        let has_failed =
            |row| failures[view].as_ref().is_some_and(|failures| failures.includes(row));
        self.rows.iter().map(|&row| has_failed(row).then_some(slot)).collect()
    }

    /// A view's σ² at each row.
    pub fn noises(&self, slots: &[f64], view: usize) -> Vec<f64> {
        let factors =
            self.factor_slots(view).into_iter().map(|slot| slot.map_or(1.0, |slot| slots[slot]));
        factors.map(|factor| factor * slots[self.noise_slot(view)]).collect()
    }

    /// The inner error is that of a matrix which is singular.
    pub fn solve(&self, slots: &[f64], jitter: f64) -> Result<Result<ConsensusFactors>> {
        let (n, mut views) = (self.rows.len(), Vec::new());
        let singular =
            |row: usize| Error::NotPositiveDefinite { what: "x", row: self.rows[row.min(n - 1)] };
        let mut sum = Panels::lower(n)?;
        for (view, gram) in self.assembly.grams(slots, &self.x).enumerate() {
            let noises =
                DVector::from(self.noises(slots, view)) + DVector::from(gram.diagonal()) * jitter;
            let mut lower = gram.lower()?;
            (0..n).for_each(|i| *lower.get_mut(i, i) += noises[i]);
            views.push(match Cholesky::new(lower, n) {
                Ok(factor) => factor,
                Err(row) => return Ok(Err(singular(row).within("view", view))),
            });
            let inverse = InverseFactor::new(&views[view])?;
            parallel::map(sum.bands(BAND), (n as f64).powi(3) / 3.0, |mut band| {
                band.subtract_product(inverse.upper(), inverse.upper())
            });
        }
        sum.negate();
        let precision = match Cholesky::new(sum, n) {
            Ok(factor) => factor,
            Err(row) => return Ok(Err(singular(row))),
        };
        let mut columns = memory::zero_matrix(n, self.labelled.data.len())?;
        columns.fill_diagonal(1.0);
        precision.solve_columns(columns.as_mut_slice());
        Ok(Ok(ConsensusFactors { views, precision, columns }))
    }

    fn slopes(
        &self,
        request: &Request<'_>,
        solved: &ConsensusFactors,
        likelihood: &GaussianLikelihood<'_>,
    ) -> Result<GradientAndCurvature> {
        let (slots, (n, labels), regression) =
            (request.slots, solved.columns.shape(), &likelihood.solved);
        let alphas = DMatrix::from_column_slice(
            labels,
            regression.solution.columns,
            regression.weights().as_slice(),
        );
        let (typical, classes) = (&*likelihood.typical_weights(), alphas.ncols() as f64);
        // Both are for one class, as are the weights below.
        let (mut gradient, mut vectors) =
            (vec![0.0; slots.len()], DMatrix::zeros(labels, slots.len()));
        let mut resolution = 0.0;
        for (view, gram) in self.assembly.grams(slots, &self.x).enumerate() {
            let mut spread = solved.columns.clone();
            solved.views[view].solve_columns(spread.as_mut_slice());
            let outer = &spread * &alphas / classes.sqrt();
            let multiplicand = &spread * typical;
            let mut root = Panels::of(&spread)?;
            regression.factor.whiten_rows(&mut root.band(), labels);
            let weights = Weights {
                outer: outer.as_slice().chunks_exact(n).map(|vector| [vector; 2]).collect(),
                root: &root,
                flops: (n as f64).powi(2) * labels as f64,
                multiplicand: Some(multiplicand.as_slice()),
            };
            let own = weights.contract(&gram, JITTER, 0.0)?;
            resolution += own.resolution(likelihood.value() / classes);
            for ((slot, slope), product) in self.assembly.terms[view]
                .1
                .clone()
                .zip(&own.gradient)
                .zip(own.products.chunks_exact(n))
            {
                gradient[slot] = *slope;
                vectors.set_column(slot, &spread.tr_mul(&DVector::from_column_slice(product)));
            }
            let (noise, factors) = (self.noise_slot(view), self.factor_slots(view));
            for (i, factor) in factors.into_iter().enumerate() {
                let rates = factor
                    .map(|slot| (slot, slots[noise]))
                    .into_iter()
                    .chain([(noise, factor.map_or(1.0, |slot| slots[slot]))]);
                for (slot, rate) in rates {
                    gradient[slot] += rate * own.by_noise[i];
                    vectors.column_mut(slot).axpy(
                        rate * multiplicand[i],
                        &spread.row(i).transpose(),
                        1.0,
                    );
                }
            }
        }
        let trace: f64 =
            regression.factor.inverse_diagonal(&mut Workspace::default())?.iter().sum();
        gradient[slots.len() - 1] = 0.5 * (alphas.norm_squared() / classes - trace);
        vectors.set_column(slots.len() - 1, typical);
        let columns = request.project_vectors(labels, vectors.as_slice().chunks_exact(labels))?;
        Ok(request.slopes(regression, &gradient, columns, resolution + 1e-3 / classes) * classes)
    }
}

impl Model for Consensus<'_> {
    fn hints(&self) -> Hints<'_> {
        let hints = self.labelled.hints(
            &self.assembly.table,
            &self.assembly.kernel,
            1.0,
            true,
            self.most_at_once,
        );
        // Rows with no label show nothing of a period.
        let signal =
            Cow::Owned(hints.signal.as_ref().clone().resize_vertically(self.rows.len(), 0.0));
        Hints { x: Cow::Borrowed(&self.x), signal, is_restrained: true, ..hints }
    }

    fn effort(&self) -> Effort {
        Effort::cubic(self.rows.len())
    }

    /// Labels are scarce, so up to half of the rows are labelled ones, whether chosen or not.
    fn subset(&self, rows: &[usize]) -> Self {
        let count = self.labelled.data.len();
        let (mut labelled, others): (Vec<usize>, Vec<usize>) =
            rows.iter().partition(|&&row| row < count);
        let more = Vec::from_iter(
            (0..count)
                .filter(|row| !labelled.contains(row))
                .take((rows.len() / 2).saturating_sub(labelled.len())),
        );
        labelled.extend(more);
        let all = Vec::from_iter(labelled.iter().copied().chain(others).take(rows.len()));
        Self {
            x: self.x.select_rows(&all),
            rows: all.iter().map(|&row| self.rows[row]).collect(),
            labelled: self.labelled.select(&labelled),
            ..*self
        }
    }

    fn fold_jitter_into_noise(&self, values: &mut [f64]) {
        let slots = self.assembly.table.spread(values);
        for (view, weight) in self.assembly.weights(&slots, &self.x).iter().enumerate() {
            self.assembly.table.raise(values, self.noise_slot(view), JITTER * weight);
        }
    }

    fn evaluate(&self, request: &Request<'_>) -> Result<Option<Evaluation>> {
        let Ok(solved) = self.solve(request.slots, JITTER)? else { return Ok(None) };
        let count = self.labelled.data.len();
        let covariance = CachedCovariance::from_lower(solved.columns.rows(0, count).into());
        let (plan, noise) = (Plan::unstructured(count, memory::DEFAULT_LIMIT), |_| {
            request.slots[request.slots.len() - 1]
        });
        let targets = self.labelled.centred_targets().data.into();
        let Some(likelihood) =
            GaussianLikelihood::new(&plan, &covariance, 0.0, noise, targets, None)?
        else {
            return Ok(None);
        };
        request.answer(likelihood.value(), || self.slopes(request, &solved, &likelihood))
    }
}
