//! A = FᵀF + D, for a diagonal D, in O(nm²).
//!
//! With U = D^−½·Fᵀ and I + UᵀU = ZZᵀ, a root of A⁻¹ is W = (I − U·(Z + I)⁻ᵀZ⁻¹·Uᵀ)·D^−½, as in Andrews'
//! square-root filter.

use super::features::{Features, STRIPES, WithFeatures};
use super::gradient;
use crate::Result;
use crate::kernels::FLOPS_PER_ENTRY;
use crate::numeric::{memory, upper_inverse, vector};
use crate::solver::factorization::{Condensed, Cost, Differentiation, Factorization, Solver};
use crate::solver::solution::Corrections;
use crate::solver::{Covariance, Derivatives, Effort, Gram, Root, Solution, Workspace};
use nalgebra::{DMatrix, DVector};
use std::sync::Arc;

const ADVICE: &str = "use fewer inducing points, or a subset of the rows";

pub(crate) struct InducingSolver {
    pub rows: usize,
    pub points: Arc<DMatrix<f64>>,
}

impl Solver for InducingSolver {
    fn cost(&self) -> Cost {
        let (n, m) = (self.rows as f64, self.points.nrows() as f64);
        Cost {
            effort: Effort::linear(self.rows, m * (8.0 * m + 4.0 * FLOPS_PER_ENTRY)),
            // The factorizations of one iteration share their features.
            size: n * (0.5 * m + 2.0) + (STRIPES as f64 / 2.0) * m * m,
            rounding_rows: self.points.nrows(),
            jitter_rows: self.points.nrows(),
            cancellation: 0.0,
            advice: ADVICE,
        }
    }

    fn gradient_size(&self, slots: usize) -> f64 {
        (self.rows * (3 * slots + 6) + STRIPES * self.points.nrows().pow(2)) as f64
    }

    fn factor(
        &self,
        covariance: &dyn Covariance,
        noise: Vec<f64>,
        targets: &mut [f64],
    ) -> Result<Result<Arc<dyn Factorization>, usize>> {
        let features = match covariance.kept().and_then(|kept| kept.downcast_ref()) {
            Some(features) => Option::clone(features),
            None => Features::new(
                *covariance.gram().expect("it was chosen for a kernel"),
                &self.points,
            )?,
        };
        let factor = features.and_then(|features| LowRank::new(features, noise)).ok_or(0);
        Ok(factor.inspect(|factor| factor.whiten(targets)).map(|factor| Arc::new(factor) as _))
    }

    fn cached<'a>(&self, gram: Gram<'a>) -> Result<Box<dyn Covariance + 'a>> {
        Ok(Box::new(WithFeatures { gram, features: Features::new(gram, &self.points)? }))
    }
}

struct LowRank {
    features: Arc<Features>,
    /// D^−½.
    scales: Vec<f64>,
    /// Z⁻¹, and Z + I.
    inverse: DMatrix<f64>,
    raised: DMatrix<f64>,
    log_determinant: f64,
}

impl LowRank {
    fn new(features: Arc<Features>, mut scales: Vec<f64>) -> Option<Self> {
        vector::zip_map(&mut scales, &features.left_out, |noise, left| {
            (noise + left).sqrt().recip()
        });
        let m = features.matrix.nrows();
        let squares = features.fold(
            || DMatrix::zeros(m, m),
            |sum, rows, own| {
                let scaled =
                    own.map_with_location(|_, j, feature| feature * scales[rows.start + j]);
                sum.gemm(1.0, &scaled, &scaled.transpose(), 1.0);
            },
        );
        let z = squares
            .into_iter()
            .fold(DMatrix::identity(m, m), |sum, own| sum + own)
            .cholesky()?
            .unpack();
        let log_determinant = 2.0
            * (z.diagonal().map(f64::ln).sum()
                - scales.iter().map(|scale| scale.ln()).sum::<f64>());
        let (inverse, raised) =
            (upper_inverse(&z.transpose()).transpose(), z + DMatrix::identity(m, m));
        log_determinant.is_finite().then_some(Self {
            features,
            scales,
            inverse,
            raised,
            log_determinant,
        })
    }

    /// `b = (I − U·middle(Uᵀ))·b`.
    fn reflect(&self, b: &mut [f64], middle: impl Fn(DVector<f64>) -> DVector<f64>) {
        let mut scaled = b.to_vec();
        vector::multiply(&mut scaled, &self.scales);
        let mut change = self.features.transpose_times(&middle(self.features.times(&scaled)));
        vector::multiply(change.as_mut_slice(), &self.scales);
        vector::add_scaled(b, -1.0, change.as_slice());
    }

    /// The diagonal of A⁻¹ = D⁻¹ − D⁻¹·FᵀZ⁻ᵀZ⁻¹F·D⁻¹.
    fn precisions(&self) -> Vec<f64> {
        let stripes = self.features.fold(Vec::new, |diagonal, rows, own| {
            let explained = &self.inverse * own;
            let each = explained.column_iter().zip(&self.scales[rows]);
            diagonal.extend(
                each.map(|(v, scale)| scale * scale * (1.0 - scale * scale * v.norm_squared())),
            );
        });
        stripes.concat()
    }
}

impl Root for LowRank {
    fn whiten(&self, b: &mut [f64]) {
        for b in b.chunks_mut(self.scales.len()) {
            vector::multiply(b, &self.scales);
            self.reflect(b, |u| {
                self.raised.tr_solve_lower_triangular_unchecked(&(&self.inverse * u))
            });
        }
    }

    fn weigh(&self, b: &mut [f64]) {
        for b in b.chunks_mut(self.scales.len()) {
            self.reflect(b, |u| {
                self.inverse.tr_mul(&self.raised.solve_lower_triangular_unchecked(&u))
            });
            vector::multiply(b, &self.scales);
        }
    }
}

impl Factorization for LowRank {
    fn log_determinant(&self) -> f64 {
        self.log_determinant
    }

    fn least_scaled_eigenvalue(&self) -> Option<f64> {
        None
    }

    fn check_inverse_memory(&self, what: &'static str, _: &Solution, limit: u64) -> Result<()> {
        memory::check(what, 2.0 * self.scales.len() as f64, limit, ADVICE)
    }

    fn inverse_diagonal(&self, Workspace { kept, .. }: &mut Workspace) -> Result<Vec<f64>> {
        let known = kept.as_ref().and_then(|kept| kept.downcast_ref::<Vec<f64>>()).cloned();
        let diagonal = known.unwrap_or_else(|| self.precisions());
        *kept = Some(Box::new(diagonal.clone()));
        Ok(diagonal)
    }

    fn derivatives(
        &self,
        request: Differentiation<'_>,
        workspace: &mut Workspace,
    ) -> Result<Derivatives> {
        let (precisions, covariance) =
            (self.inverse_diagonal(workspace)?, self.inverse.transpose() * &self.inverse);
        gradient::derivatives(&self.features, &covariance, &self.scales, &precisions, request)
    }

    fn fitted(&self, _: &dyn Covariance, _: &Solution, weights: &[f64]) -> DVector<f64> {
        let shared = self.features.transpose_times(&self.features.times(weights));
        shared.map_with_location(|i, _, mean| mean + self.features.left_out[i] * weights[i])
    }

    /// A query meets the rows through q* = Fᵀ·L⁻¹k*, and its variance gains k*ᵀL⁻ᵀZ⁻ᵀZ⁻¹L⁻¹k* for the doubt about u.
    fn condensed(&self, solution: &Solution, weights: &[f64]) -> Option<Condensed> {
        let Features { points, factor, .. } = &*self.features;
        let of_rows = solution.corrections.iter().map(|column| self.features.times(column));
        let columns =
            Vec::from_iter(of_rows.chain(self.inverse.row_iter().map(|row| row.transpose())));
        let (mut matrix, mut weights) =
            (DMatrix::from_columns(&columns), self.features.times(weights));
        factor.solve_upper_columns(matrix.as_mut_slice());
        factor.solve_upper(weights.as_mut_slice());
        let corrections = Corrections { matrix, ..Corrections::none(points.nrows()) }.into();
        Some((
            points.clone(),
            Arc::new(factor.clone()),
            Solution { corrections, ..Solution::of_weights(weights) },
        ))
    }
}
