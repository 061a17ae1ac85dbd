//! A = LLᵀ, so that W = L⁻¹.

use super::Weights;
use super::contract::stripes;
use crate::Result;
use crate::numeric::{Band, Cholesky, InverseFactor, Panels, memory};
use crate::solver::factorization::{Cost, Differentiation, Factorization, Solver};
use crate::solver::{
    CachedCovariance, Covariance, Derivatives, Effort, Gram, Root, Solution, Workspace,
};
use std::any::Any;
use std::sync::Arc;

pub(crate) const FEWER_POINTS: &str = "use a subset of the rows";

pub(crate) struct DenseSolver {
    pub rows: usize,
}

impl Solver for DenseSolver {
    fn cost(&self) -> Cost {
        let rows = self.rows;
        Cost {
            effort: Effort::cubic(rows),
            size: Panels::triangle_size(rows),
            rounding_rows: rows,
            // The steps fall at 7·2ᵏ, away from the usual sizes of a window.
            jitter_rows: 5 * rows.div_ceil(7).next_power_of_two(),
            cancellation: 4.0 * f64::EPSILON,
            advice: FEWER_POINTS,
        }
    }

    fn gradient_size(&self, slots: usize) -> f64 {
        let products = (stripes(self.rows, slots) + 2) as f64 * self.rows as f64 * slots as f64;
        Panels::triangle_size(self.rows) + products
    }

    fn factor(
        &self,
        covariance: &dyn Covariance,
        noise: Vec<f64>,
        targets: &mut [f64],
    ) -> Result<Result<Arc<dyn Factorization>, usize>> {
        let mut lower = covariance.lower()?;
        noise.iter().enumerate().for_each(|(i, noise)| *lower.get_mut(i, i) += noise);
        Ok(Cholesky::new(lower, self.rows)
            .inspect(|factor| factor.whiten(targets))
            .map(|factor| Arc::new(factor) as _))
    }

    fn cached<'a>(&self, gram: Gram<'a>) -> Result<Box<dyn Covariance + 'a>> {
        Ok(Box::new(CachedCovariance::of(&gram)?))
    }
}

impl Root for Cholesky {
    fn whiten(&self, b: &mut [f64]) {
        self.solve_lower_columns(b);
    }

    fn weigh(&self, b: &mut [f64]) {
        self.solve_upper_columns(b);
    }

    fn whiten_rows(&self, rows: &mut Band<'_>, _: usize) {
        self.solve_rows(rows);
    }
}

impl Factorization for Cholesky {
    fn log_determinant(&self) -> f64 {
        self.log_determinant()
    }

    fn least_scaled_eigenvalue(&self) -> Option<f64> {
        Some(self.least_scaled_eigenvalue())
    }

    fn check_inverse_memory(&self, what: &'static str, _: &Solution, limit: u64) -> Result<()> {
        let size = Panels::triangle_size(self.order());
        memory::check_beside(what, size, size, limit, FEWER_POINTS)
    }

    fn inverse_diagonal(&self, workspace: &mut Workspace) -> Result<Vec<f64>> {
        Ok(inverse(self, workspace)?.inverse_diagonal())
    }

    fn derivatives(
        &self,
        request: Differentiation<'_>,
        workspace: &mut Workspace,
    ) -> Result<Derivatives> {
        let (
            n,
            Differentiation {
                covariance,
                solution,
                weights: alphas,
                jitter,
                multiplicand,
                partner,
            },
        ) = (self.order(), request);
        let outer = alphas.chunks_exact(n.max(1)).chain(solution.corrections.iter());
        let sketch = workspace.probes.map(|probes| probes.root(self)).transpose()?;
        let depth = workspace.probes.map_or(n / 3, |probes| probes.0);
        let weights = Weights {
            outer: outer.map(|vector| [vector; 2]).collect(),
            root: match &sketch {
                Some(sketch) => sketch,
                None => inverse(self, workspace)?.upper(),
            },
            flops: (n as f64).powi(2) * (depth + 4 * (solution.columns - 1)) as f64,
            multiplicand,
        };
        Ok(weights.contract(covariance, jitter, alphas.iter().sum())?.partnered(partner))
    }
}

fn inverse<'a>(
    factor: &Cholesky,
    Workspace { kept, .. }: &'a mut Workspace,
) -> Result<&'a InverseFactor> {
    let inverse = kept.take().and_then(|kept| kept.downcast().ok());
    let inverse = inverse.map_or_else(|| InverseFactor::new(factor).map(Box::new), Ok)?;
    Ok(kept.insert(inverse).downcast_ref().expect("it was just put there"))
}

/// The factor, if it is this solver's.
pub(super) fn as_cholesky(factor: &dyn Factorization) -> Option<&Cholesky> {
    (factor as &dyn Any).downcast_ref()
}
