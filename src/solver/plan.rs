//! The solver that was chosen for some points, with its costs.

use super::factorization::{Cost, MOST_ROWS_TOGETHER, Solver};
use super::solution::Singular;
use super::{Covariance, Effort, Gram, Probes, Solved};
use crate::Result;
use crate::numeric::memory;
use nalgebra::DMatrix;

pub(crate) struct Plan {
    pub(super) solver: Box<dyn Solver>,
    pub cost: Cost,
    pub memory_limit: u64,
    /// Those with which it estimates a gradient, if it is [`sketched`](Self::sketched).
    pub probes: Option<Probes>,
}

/// The fraction of the prior variance that a search adds to the noise, where rounding is that of `rows`.
///
/// Noise-free targets drive the noise to zero and the matrix to singularity. This keeps every
/// trial far enough from it that the likelihood is smooth, and not a staircase of rounding.
pub(crate) fn search_jitter(rows: usize) -> f64 {
    64.0 * rows as f64 * f64::EPSILON
}

impl Plan {
    pub(super) fn of(solver: impl Solver, memory_limit: u64) -> Self {
        Self { cost: solver.cost(), solver: Box::new(solver), memory_limit, probes: None }
    }

    pub fn search_jitter(&self) -> f64 {
        search_jitter(self.cost.rounding_rows)
    }

    /// Refuses work that makes `new` factorizations, and holds `more` numbers beside them, if there is no room.
    /// Factorizations that are `held` already count only against the user's own limit.
    pub fn check_memory(&self, what: &'static str, [held, new]: [f64; 2], more: f64) -> Result<()> {
        let Cost { size, advice, .. } = self.cost;
        memory::check_beside(what, held * size, new * size + more, self.memory_limit, advice)
    }

    /// The same for a search, whose evaluations each hold some `factors` and a gradient by this many
    /// `slots`. Returns how many of them may run at once.
    pub fn check_search_memory(&self, factors: f64, slots: usize, more: f64) -> Result<usize> {
        let more = more + self.solver.gradient_size(slots);
        self.check_memory("the likelihood's gradient", [0.0, factors], more)?;
        // Of evaluations that are threaded, only those on small subsets run together.
        let Effort { rows, is_threaded, .. } = self.cost.effort;
        let share =
            if is_threaded { (MOST_ROWS_TOGETHER as f64 / rows as f64).powi(2) } else { 1.0 };
        Ok(memory::most_at_once(
            share * (factors * self.cost.size + more) * size_of::<f64>() as f64,
            self.memory_limit,
        ))
    }

    /// See [`Solver::pilot_rows`].
    pub fn pilot_rows(&self) -> Option<usize> {
        self.solver.pilot_rows()
    }

    /// See [`Solver::subset`].
    pub fn subset(&self, count: usize) -> Option<Vec<usize>> {
        self.solver.subset(count)
    }

    /// See [`Solver::cached`].
    pub fn cached<'a>(&self, gram: Gram<'a>) -> Result<Box<dyn Covariance + 'a>> {
        self.solver.cached(gram)
    }

    /// Solves with K + diag(`noise`) for `targets` less their mean, whose columns follow one another.
    pub fn solve(
        &self,
        covariance: &dyn Covariance,
        noise: Vec<f64>,
        mut targets: Vec<f64>,
        basis: Option<&DMatrix<f64>>,
    ) -> Result<Result<Solved, Singular>> {
        let columns = targets.len().checked_div(noise.len()).unwrap_or(1);
        let factor = self.solver.factor(covariance, noise, &mut targets)?.map_err(Singular::Row);
        Ok(factor.and_then(|factor| Solved::new(factor, targets.into(), columns).with_basis(basis)))
    }
}
