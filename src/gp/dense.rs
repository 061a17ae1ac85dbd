//! The Cholesky solver: Rasmussen & Williams, algorithm 2.1.

use super::LikelihoodTerms;
use super::covariance::Covariance;
use super::gradient::{Contracted, Weights, contract, stripes};
use crate::Result;
use crate::linalg::{BAND, Cholesky, InverseFactor, Panels, memory, vector};
use nalgebra::{DMatrix, DVector};
use std::f64::consts::TAU;

/// The factor of A = K + diag(noise), and what follows from it for one vector of targets.
#[derive(Clone)]
pub(super) struct Dense {
    pub factor: Cholesky,
    /// α = A⁻¹(y − m).
    pub weights: DVector<f64>,
    pub terms: LikelihoodTerms,
}

/// The log marginal likelihood's derivatives.
pub(super) struct Derivatives {
    /// By each of the covariance's slots, then by the noise variance, then by the mean.
    pub gradient: Vec<f64>,
    /// Σ |∂/∂ log Aᵢᵢ|, term by term: what a relative error in the diagonal is multiplied by.
    pub sensitivity: f64,
    /// (∂K/∂θ)·α for each of the covariance's slots, if they were asked for.
    products: Vec<f64>,
}

impl Dense {
    /// Refuses to condition on `n` points beyond the memory limit.
    pub fn check_memory(n: usize, limit: u64) -> Result<()> {
        memory::check("conditioning", triangle(n), limit, FEWER_POINTS)
    }

    /// Likewise for the gradient, with the products for `slots` parameters. Returns the bytes
    /// that it needs.
    pub fn check_gradient_memory(n: usize, slots: usize, limit: u64) -> Result<f64> {
        let numbers = 2.0 * triangle(n) + (stripes(n, slots) + 2) as f64 * n as f64 * slots as f64;
        memory::check("the likelihood's gradient", numbers, limit, FEWER_POINTS)?;
        Ok(numbers * size_of::<f64>() as f64)
    }

    /// Factors K + diag(`noise`), or gives the row at which it is not positive definite.
    pub fn new(
        covariance: &dyn Covariance,
        noise: &[f64],
        centred: &DVector<f64>,
    ) -> Result<Result<Self, usize>> {
        let n = covariance.order();
        let mut lower = covariance.lower()?;
        noise.iter().enumerate().for_each(|(i, noise)| *lower.get_mut(i, i) += noise);
        Ok(Cholesky::new(lower, n).map(|factor| {
            let terms = LikelihoodTerms {
                data_fit: 0.0,
                complexity: -0.5 * factor.log_determinant(),
                constant: -0.5 * n as f64 * TAU.ln(),
            };
            let mut dense = Self { factor, weights: DVector::zeros(0), terms };
            dense.set_targets(centred.clone());
            dense
        }))
    }

    fn set_targets(&mut self, mut centred: DVector<f64>) {
        self.factor.solve_lower(centred.as_mut_slice());
        self.terms.data_fit = -0.5 * centred.norm_squared();
        self.factor.solve_upper(centred.as_mut_slice());
        self.weights = centred;
    }

    /// Moves the mean to its generalised least-squares estimate, and says by how much:
    /// 1ᵀα / 1ᵀA⁻¹1.
    pub fn fit_mean(&mut self, centred: &DVector<f64>) -> f64 {
        let mut ones = DVector::repeat(centred.len(), 1.0);
        self.factor.solve_lower(ones.as_mut_slice());
        let shift = self.weights.sum() / ones.norm_squared();
        self.set_targets(centred.add_scalar(-shift));
        shift
    }

    pub fn is_finite(&self) -> bool {
        self.terms.total().is_finite() && self.weights.iter().all(|weight| weight.is_finite())
    }

    /// ∂/∂θ = ½ tr((ααᵀ − A⁻¹)·∂K/∂θ), equation (5.9).
    ///
    /// `nugget` is the fraction of K's diagonal that was counted among the noise.
    pub fn derivatives(
        &self,
        covariance: &dyn Covariance,
        nugget: f64,
        with_products: bool,
    ) -> Result<Derivatives> {
        let alpha = self.weights.as_slice();
        let inverse = InverseFactor::new(&self.factor)?;
        let weights = Weights {
            outer: alpha,
            block: &|rows, columns| inverse.negated_inverse(rows, columns),
            flops: (alpha.len() as f64).powi(3) / 3.0,
        };
        let Contracted { sums, products, diagonal } =
            contract(covariance, &weights, nugget, with_products)?;
        let mut gradient: Vec<f64> = sums.iter().map(|sum| 0.5 * sum).collect();
        gradient.extend([0.5 * diagonal.iter().sum::<f64>(), alpha.iter().sum()]);

        let variances = covariance.diagonal();
        let sensitivity = (0..alpha.len())
            .map(|i| (alpha[i] * alpha[i] - 0.5 * diagonal[i]) * variances[i])
            .sum();
        Ok(Derivatives { gradient, sensitivity, products })
    }

    /// The average of the observed and the expected information, ½·VᵀA⁻¹V with Vᵢ = (∂A/∂θᵢ)·α,
    /// which needs no further cubic work. The mean's is 1ᵀA⁻¹1.
    ///
    /// `directions` gives, for each slot that moves, the index of its coordinate (one of `count`)
    /// and its rate of change.
    pub fn average_information(
        &self,
        derivatives: &Derivatives,
        directions: &[Option<(usize, f64)>],
        count: usize,
    ) -> Result<DMatrix<f64>> {
        let n = self.weights.len();
        let ones = vec![1.0; n];
        let vectors = derivatives.products.chunks_exact(n).chain([self.weights.as_slice(), &ones]);
        let mut columns = memory::zero_matrix(n, count)?;
        for (vector, (coordinate, rate)) in
            vectors.zip(directions).filter_map(|(vector, direction)| Some((vector, (*direction)?)))
        {
            vector::add_scaled(&mut columns.as_mut_slice()[coordinate * n..][..n], rate, vector);
        }
        let mut rows = Panels::full(0..count, 0..n)?;
        rows.write_block(0..count, 0..n, columns.transpose().as_slice());
        self.factor.solve_rows(&mut rows);
        let mut negated = Panels::lower(count)?;
        negated.subtract_product(&rows, &rows);
        let mut information =
            DMatrix::from_fn(count, count, |i, j| -0.5 * negated.get(i.max(j), i.min(j)));
        if let Some(&Some((mean, _))) = directions.last() {
            information[(mean, mean)] *= 2.0;
        }
        Ok(information)
    }
}

const FEWER_POINTS: &str = "use a subset of the rows, average rows that lie close together, or raise the limit with `Gp::with_memory_limit`";

/// The numbers stored for a triangular matrix.
pub(super) fn triangle(n: usize) -> f64 {
    0.5 * n as f64 * (n + BAND) as f64
}
