//! The objectives of regression, with their derivatives by the parameters.

use super::covariance::Covariance;
use super::dense::Dense;
use super::factored::Factored;
use super::gradient::{Contracted, Weights, contract};
use super::precision::Precision;
use crate::Result;
use crate::fit::Request;
use crate::linalg::InverseFactor;
use nalgebra::{DMatrix, DVector};
use std::f64::consts::TAU;

/// The derivatives of an objective whose differential is ½ tr(W·dA).
pub(crate) struct Derivatives {
    /// By each of the covariance's slots, then by the noise variance, then by a constant mean.
    pub gradient: Vec<f64>,
    /// Σ |∂/∂ log Aᵢᵢ|, term by term: what a relative error in the diagonal is multiplied by.
    pub(super) sensitivity: f64,
    /// The derivative by each row's own noise variance.
    pub by_noise: Vec<f64>,
    /// (∂K/∂θ)·α for each of the covariance's slots, if they were asked for.
    pub products: Vec<f64>,
}

impl Derivatives {
    pub fn new(
        covariance: &dyn Covariance,
        weights: &Weights<'_>,
        nugget: f64,
        by_mean: f64,
    ) -> Result<Self> {
        let Contracted { sums, products, diagonal } = contract(covariance, weights, nugget)?;
        let mut gradient: Vec<f64> = sums.iter().map(|sum| 0.5 * sum).collect();
        gradient.extend([0.5 * diagonal.iter().sum::<f64>(), by_mean]);

        let sizes = covariance.diagonal().into_iter().zip(&diagonal).enumerate().map(
            |(i, (variance, whole))| {
                let outer: f64 = weights.outer.iter().map(|[a, b]| a[i] * b[i]).sum();
                0.5 * (outer.abs() + (outer - whole)) * variance
            },
        );
        let by_noise = diagonal.iter().map(|entry| 0.5 * entry).collect();
        Ok(Self { gradient, sensitivity: sizes.sum(), by_noise, products })
    }

    /// The rounding error in an objective of this `value`.
    pub fn resolution(&self, value: f64) -> f64 {
        f64::EPSILON * (self.sensitivity + 16.0 * value.abs())
    }

    /// Of the log marginal likelihood: W = ααᵀ − P, Rasmussen & Williams (5.9).
    ///
    /// `nugget` is the fraction of K's diagonal that was counted among the noise.
    pub fn of_likelihood(
        dense: &Dense,
        covariance: &dyn Covariance,
        nugget: f64,
        with_products: bool,
    ) -> Result<Self> {
        let alpha = dense.weights().as_slice();
        let inverse = InverseFactor::new(&dense.factor)?;
        let weights = Weights {
            outer: [alpha]
                .into_iter()
                .chain(dense.corrections())
                .map(|vector| [vector; 2])
                .collect(),
            root: inverse.upper(),
            flops: (alpha.len() as f64).powi(3) / 3.0,
            multiplicand: with_products.then_some(alpha),
        };
        Self::new(covariance, &weights, nugget, alpha.iter().sum())
    }

    /// Of [`leave_one_out`]. With residuals rᵢ = αᵢ/Pᵢᵢ, u = Pr and C = diag(1/Pᵢᵢ + rᵢ²), the sum
    /// in their (5.13) is one contraction for all parameters, with W = uαᵀ + αuᵀ − PCP.
    pub(super) fn of_leave_one_out(
        dense: &Dense,
        precision: &Precision,
        covariance: &dyn Covariance,
        nugget: f64,
    ) -> Result<Self> {
        let mut u = dense.weights().component_div(&precision.diagonal);
        let scales =
            u.zip_map(&precision.diagonal, |residual, p| (p.recip() + residual * residual).sqrt());
        dense.solve(&mut u);
        let mut root = precision.negated()?;
        root.scale_columns(scales.as_slice());
        let (alpha, u) = (dense.weights().as_slice(), u.as_slice());
        let weights = Weights {
            outer: vec![[u, alpha], [alpha, u]],
            root: &root,
            flops: (alpha.len() as f64).powi(3),
            multiplicand: Some(alpha),
        };
        Self::new(covariance, &weights, nugget, u.iter().sum())
    }

    /// The average of the likelihood's observed and expected information, ½·VᵀPV with
    /// Vᵢ = (∂A/∂θᵢ)·α, which needs no further cubic work. A constant mean's is 1ᵀP1.
    pub fn average_information(
        &self,
        solver: &Factored,
        request: &Request<'_>,
    ) -> Result<DMatrix<f64>> {
        let (alpha, n) = (solver.weights().as_slice(), solver.weights().len());
        let ones = vec![1.0; n];
        let vectors = self.products.chunks_exact(n).chain([alpha, &ones]);
        let mut information = solver.information(&request.project_vectors(n, vectors)?)?;
        if let Some(&Some((mean, _))) = request.directions.get(self.gradient.len() - 1) {
            information[(mean, mean)] *= 2.0;
        }
        Ok(information)
    }
}

/// Σ log p(yᵢ | the other rows), Rasmussen & Williams (5.11).
pub(super) fn leave_one_out(solver: &Factored, precision: &Precision) -> f64 {
    solver
        .weights()
        .zip_map(&precision.diagonal, |alpha, p| 0.5 * ((p / TAU).ln() - alpha * (alpha / p)))
        .sum()
}

/// How far a constant mean lies from the value that maximises [`leave_one_out`], which is quadratic in it.
pub(super) fn leave_one_out_mean_shift(solver: &Factored, precision: &Precision) -> f64 {
    let mut rates = DVector::repeat(precision.diagonal.len(), 1.0);
    solver.solve(&mut rates);
    let weighted = rates.component_div(&precision.diagonal);
    weighted.dot(solver.weights()) / weighted.dot(&rates)
}
