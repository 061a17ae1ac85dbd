//! The co-training kernel C = (Σ Aᵢ⁻¹)⁻¹, with Aᵢ = Kᵢ + diag(σᵢ²), as a model for `fit`.
//!
//! Only C's labelled columns are formed. With Mᵢ = Aᵢ⁻¹·those, their labelled rows change by
//! Σ Mᵢᵀ·dAᵢ·Mᵢ, so each view's derivatives are contracted with Mᵢ·W·Mᵢᵀ for the usual W.

use super::assembly::Assembly;
use crate::classification::Examples;
use crate::data::Observations;
use crate::fit::{Model, Request};
use crate::gp::{Covariance, Dense, Derivatives, Several, Stored, Weights};
use crate::kernels::BoxedKernel;
use crate::linalg::{BAND, Cholesky, InverseFactor, Panels, memory, parallel};
use crate::optimize::{Evaluation, Slopes};
use crate::params::Table;
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};

/// The share of a view's variance that the search adds to its noise. C takes two inverses in a row, so
/// it needs a larger one than regression does.
const NUGGET: f64 = 1e-7;

/// Its slots are the kernels', each view's noise, the factors of those where views fail, and the labels' noise.
pub(super) struct Consensus<'a> {
    assembly: &'a Assembly,
    /// The labelled rows and then the others. Its targets only stand in for labels.
    data: Observations,
    pub labelled: Examples,
    most_at_once: usize,
}

pub(super) struct Solved {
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
        let triangles = assembly.terms.len() as f64 + 2.0 + 12.0 * count as f64 / n as f64;

        let x = assembly.x.select_rows(&order);
        let labelled = Examples::new(x.rows(0, count).into(), classes);
        let y = labelled.data.y.add_scalar(-labelled.data.y.mean());
        let data = Observations {
            x,
            y: DVector::from_fn(n, |i, _| y[i % count]),
            known_noise: vec![0.0; n],
            rows: order,
            skipped_at_end: 0,
        };
        let bytes =
            Dense::check_fit_memory(triangles, &data, assembly.table.owners().len(), 0.0, limit)?;
        Ok(Self {
            assembly,
            data,
            labelled,
            most_at_once: crate::linalg::memory::most_at_once(bytes, limit),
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
        self.data.rows.iter().map(|&row| has_failed(row).then_some(slot)).collect()
    }

    /// A view's σ² at each row.
    pub fn noises(&self, slots: &[f64], view: usize) -> Vec<f64> {
        let factors =
            self.factor_slots(view).into_iter().map(|slot| slot.map_or(1.0, |slot| slots[slot]));
        factors.map(|factor| factor * slots[self.noise_slot(view)]).collect()
    }

    /// The inner error is that of a matrix which is singular.
    pub fn solve(&self, slots: &[f64], nugget: f64) -> Result<Result<Solved>> {
        let (n, mut views) = (self.data.len(), Vec::new());
        let singular = |row: usize| Error::NotPositiveDefinite {
            what: "x",
            row: self.data.rows[row.min(n - 1)],
        };
        let mut sum = Panels::lower(n)?;
        for (view, gram) in self.assembly.grams(slots, &self.data.x).enumerate() {
            let noises =
                DVector::from(self.noises(slots, view)) + DVector::from(gram.diagonal()) * nugget;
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
        precision.solve_columns(&mut columns)?;
        Ok(Ok(Solved { views, precision, columns }))
    }

    fn slopes(
        &self,
        request: &Request<'_>,
        solved: &Solved,
        dense: &Dense,
        several: &Several<'_>,
    ) -> Result<Slopes> {
        let (slots, (n, labels)) = (request.slots, solved.columns.shape());
        let (alphas, typical) = (several.weights()?, several.typical_weights().0);
        let classes = alphas.ncols() as f64;
        // Both are for one class, as are the weights below.
        let (mut gradient, mut vectors) =
            (vec![0.0; slots.len()], DMatrix::zeros(labels, slots.len()));
        let mut resolution = 0.0;
        for (view, gram) in self.assembly.grams(slots, &self.data.x).enumerate() {
            let mut spread = solved.columns.clone();
            solved.views[view].solve_columns(&mut spread)?;
            let outer = &spread * &alphas / classes.sqrt();
            let multiplicand = &spread * &typical;
            let mut root = Panels::of(&spread)?;
            dense.factor.solve_rows(&mut root);
            let weights = Weights {
                outer: outer.as_slice().chunks_exact(n).map(|vector| [vector; 2]).collect(),
                root: &root,
                flops: (n as f64).powi(2) * labels as f64,
                multiplicand: Some(multiplicand.as_slice()),
            };
            let own = Derivatives::new(&gram, &weights, NUGGET, 0.0)?;
            resolution += classes * own.resolution(several.log_likelihood() / classes);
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
        let trace: f64 = InverseFactor::new(&dense.factor)?.inverse_diagonal().iter().sum();
        gradient[slots.len() - 1] = 0.5 * (alphas.norm_squared() / classes - trace);
        vectors.set_column(slots.len() - 1, &typical);
        let curvature = dense.information(
            &request.project_vectors(labels, vectors.as_slice().chunks_exact(labels))?,
        )? * classes;
        Ok(Slopes {
            gradient: request.project(&gradient) * classes,
            curvature,
            resolution: resolution + 1e-3,
        })
    }
}

impl Model for Consensus<'_> {
    fn table(&self) -> &Table {
        &self.assembly.table
    }

    fn kernel(&self) -> &BoxedKernel {
        &self.assembly.kernel
    }

    fn data(&self) -> &Observations {
        &self.data
    }

    fn is_restrained(&self) -> bool {
        true
    }

    fn most_at_once(&self) -> usize {
        self.most_at_once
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
        Self { data: self.data.select(&all), labelled: self.labelled.select(&labelled), ..*self }
    }

    fn settle(&self, values: &mut [f64]) {
        let slots = self.table().spread(values);
        for (view, weight) in self.assembly.weights(&slots, &self.data.x).iter().enumerate() {
            self.table().raise(values, self.noise_slot(view), NUGGET * weight);
        }
    }

    fn evaluate(&self, request: &Request<'_>) -> Result<Option<Evaluation>> {
        let Ok(solved) = self.solve(request.slots, NUGGET)? else { return Ok(None) };
        let count = self.labelled.data.len();
        let (covariance, noise) = (
            Stored::from_lower(solved.columns.rows(0, count).into()),
            vec![request.slots[request.slots.len() - 1]; count],
        );
        let Ok(dense) = Dense::new(&covariance, &noise, &DVector::zeros(count), None)? else {
            return Ok(None);
        };
        let several = Several::new(&dense, self.labelled.centred_targets())?;
        request.answer(several.log_likelihood(), || self.slopes(request, &solved, &dense, &several))
    }
}
