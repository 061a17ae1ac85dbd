//! Several vectors of targets that share one factor.

use super::gradient::Weights;
use super::jitter::System;
use super::{Covariance, Dense, Derivatives, Posterior};
use crate::Result;
use crate::data::Points;
use crate::error::ensure_finite;
use crate::fit::Request;
use crate::kernels::FLOPS_PER_ENTRY;
use crate::linalg::{BAND, EDGE, InverseFactor, Scratch, blocks, memory, parallel, vector};
use crate::optimize::Slopes;
use nalgebra::{DMatrix, DVector};

/// Targets with mean zero, a column each, that are independent and have the covariance of `dense`.
pub(crate) struct Several<'a> {
    dense: &'a Dense,
    /// L⁻¹ times the targets.
    pub whitened: DMatrix<f64>,
}

impl<'a> Several<'a> {
    pub fn new(dense: &'a Dense, mut targets: DMatrix<f64>) -> Result<Self> {
        dense.factor.solve_lower_columns(&mut targets)?;
        Ok(Self { dense, whitened: targets })
    }

    /// Takes from each `chosen` column its generalised least-squares mean, and returns those.
    pub fn remove_means(&mut self, chosen: impl Fn(usize) -> bool) -> Vec<f64> {
        let mut ones = DVector::repeat(self.whitened.nrows(), 1.0);
        self.dense.factor.solve_lower(ones.as_mut_slice());
        let columns = self.whitened.column_iter_mut().enumerate();
        let remove = columns.map(|(index, mut column)| {
            let mean = if chosen(index) { column.dot(&ones) / ones.norm_squared() } else { 0.0 };
            column.axpy(-mean, &ones, 1.0);
            mean
        });
        remove.collect()
    }

    pub fn log_likelihood(&self) -> f64 {
        let terms = self.dense.solution.terms;
        self.whitened.ncols() as f64 * (terms.complexity + terms.constant)
            - 0.5 * self.whitened.norm_squared()
    }

    /// α for each column.
    pub fn weights(&self) -> Result<DMatrix<f64>> {
        let mut weights = self.whitened.clone();
        self.dense.factor.solve_upper_columns(&mut weights)?;
        Ok(weights)
    }

    /// α for one column that stands for them all, and its yᵀα, which is their average.
    pub fn typical_weights(&self) -> (DVector<f64>, f64) {
        let mut typical = DVector::zeros(self.whitened.nrows());
        for column in self.whitened.column_iter() {
            typical.axpy(column.dot(&typical).signum(), &column, 1.0);
        }
        let size = self.whitened.norm_squared() / self.whitened.ncols() as f64;
        typical *= size.sqrt() / typical.norm().max(f64::MIN_POSITIVE);
        self.dense.factor.solve_upper(typical.as_mut_slice());
        (typical, size)
    }

    /// The slopes of the log likelihood by the covariance's slots and then by the noise variance.
    /// With `is_scale_solved`, each column's scale follows them to its best value.
    ///
    /// The curvature is that of one typical column, times their number.
    pub fn slopes(
        &self,
        covariance: &dyn Covariance,
        nugget: f64,
        request: &Request<'_>,
        is_scale_solved: bool,
    ) -> Result<Slopes> {
        let (n, count) = (self.whitened.nrows(), self.whitened.ncols() as f64);
        let (typical, size) = self.typical_weights();

        let alphas = self.weights()? / count.sqrt();
        let inverse = InverseFactor::new(&self.dense.factor)?;
        let weights = Weights {
            outer: alphas.as_slice().chunks_exact(n).map(|alpha| [alpha; 2]).collect(),
            root: inverse.upper(),
            flops: (n as f64).powi(2) * (n as f64 / 3.0 + 4.0 * count),
            multiplicand: Some(typical.as_slice()),
        };
        let mut each = Derivatives::new(covariance, &weights, nugget, 0.0)?;
        each.gradient.pop();
        let vectors = each.products.chunks_exact(n).chain([typical.as_slice()]);
        let columns = request.project_vectors(n, vectors)?;
        let mut curvature = self.dense.information(&columns)?;
        if is_scale_solved && size > 0.0 {
            let with_scale = columns.tr_mul(&typical);
            curvature.ger(-0.5 / size, &with_scale, &with_scale, 1.0);
        }
        Ok(Slopes {
            gradient: request.project(&each.gradient) * count,
            curvature: curvature * count,
            resolution: count * each.resolution(self.log_likelihood() / count),
        })
    }
}

/// An error, after the column of targets that it is about.
type ColumnError = (usize, crate::Error);

impl Posterior {
    /// The weights and the log likelihood of other `targets` at the same points, a column each,
    /// under a mean of zero.
    pub(crate) fn solve_several(
        &self,
        targets: &DMatrix<f64>,
    ) -> Result<Result<(DMatrix<f64>, f64), ColumnError>> {
        let Some(dense) = self.solver.dense() else {
            unreachable!("it comes from `Posterior::dense`")
        };
        let several = Several::new(dense, targets.clone())?;
        let (weights, system) = (several.weights()?, System::new(&self.gp, &self.data)?);
        for (index, (weights, targets)) in
            weights.column_iter().zip(targets.column_iter()).enumerate()
        {
            let checked = ensure_finite("the solution", weights.as_slice()).and_then(|()| {
                system.check_weights(&weights.into(), &targets.into(), self.jitter, targets.amax())
            });
            if let Err(error) = checked {
                return Ok(Err((index, error)));
            }
        }
        Ok(Ok((weights, several.log_likelihood())))
    }

    /// K(x, X)·`weights`, for points that the posterior accepts.
    pub(crate) fn means_for(&self, x: Points<'_>, weights: &DMatrix<f64>) -> Result<DMatrix<f64>> {
        let kernel = self.gp.values().kernel;
        let training = self.data.points();
        let count = weights.ncols();
        let mut by_band = memory::zeros(x.len() * count)?;
        let flops = x.len() as f64 * training.len() as f64 * (FLOPS_PER_ENTRY + 8.0 * count as f64);
        parallel::map(
            blocks(0..x.len(), BAND).zip(by_band.chunks_mut(BAND * count)),
            flops,
            |(rows, means)| {
                for columns in blocks(0..training.len(), EDGE) {
                    let mut block = Scratch::new(rows.len() * columns.len());
                    kernel.fill(x.rows(rows.clone()), training.rows(columns.clone()), &mut block);
                    for (means, weights) in
                        means.chunks_exact_mut(rows.len()).zip(weights.column_iter())
                    {
                        vector::add_product(means, &block, &weights.as_slice()[columns.clone()]);
                    }
                }
            },
        );
        let mut means = memory::zero_matrix(x.len(), count)?;
        for (rows, band) in blocks(0..x.len(), BAND).zip(by_band.chunks(BAND * count)) {
            means.rows_range_mut(rows).copy_from_slice(band);
        }
        Ok(means)
    }
}
