//! Adding and removing rows in O(n²) each. With any other solver, a model is conditioned afresh.

use super::DenseSolver;
use super::cholesky::as_cholesky;
use crate::Result;
use crate::numeric::Cholesky;
use crate::solver::{Covariance, Plan, Solved, System};
use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

impl Solved {
    /// A copy whose next update will not have to copy its factor.
    pub fn unshared(self: &Arc<Self>) -> Arc<Self> {
        match as_cholesky(&*self.factor) {
            Some(factor) => {
                Self { factor: Arc::new(factor.clone()), solution: self.solution.clone() }.into()
            }
            None => self.clone(),
        }
    }

    /// Whether a `plan` for some more or fewer rows is this solver's too, so that they can be updated.
    pub fn can_update(&self, plan: &Plan) -> bool {
        as_cholesky(&*self.factor).is_some() && (&*plan.solver as &dyn Any).is::<DenseSolver>()
    }

    /// Whether a component, a derivative or a draw keeps the factor, which an update must then copy.
    pub fn is_shared(self: &Arc<Self>) -> bool {
        Arc::strong_count(self) > 1 || Arc::strong_count(&self.factor) > 1
    }

    /// Grows to the solution of `system`, or stays as it was and returns false.
    pub fn extend(self: &mut Arc<Self>, system: &System<'_>, jitter: f64) -> Result<bool> {
        if self.is_shared() {
            *self = self.unshared();
        }
        let mut attempt = Rollback { solved: Arc::make_mut(self), is_kept: false };
        let (held, Some(factor)) = (attempt.solved.solution.rows(), factor_mut(attempt.solved))
        else {
            return Ok(false);
        };
        let column = |rows: Range<usize>, j: usize, entries: &mut [f64]| {
            system.covariance.fill(rows.clone(), j..j + 1, entries);
            if rows.contains(&j) {
                entries[j - rows.start] += system.noise(j) + jitter;
            }
        };
        if !factor.extend(system.targets.len(), &column)? {
            return Ok(false);
        }
        let Self { factor, solution } = &*attempt.solved;
        // A basis's fit changes what was taken from every target.
        let (done, mut whitened) =
            (if system.basis.is_some() { 0 } else { held }, system.targets.clone());
        whitened.rows_mut(0, done).copy_from(&solution.whitened.rows(0, done));
        as_cholesky(&**factor)
            .into_iter()
            .for_each(|factor| factor.solve_lower_from(done, whitened.as_mut_slice()));
        let Some(grown) = system.accepted(Self::new(factor.clone(), whitened, 1), jitter) else {
            return Ok(false);
        };
        (*attempt.solved, attempt.is_kept) = (grown, true);
        Ok(true)
    }

    /// The solution of `system`, which lacks the rows that are `gone`, in ascending order.
    pub fn without(
        &self,
        gone: &[usize],
        system: &System<'_>,
        jitter: f64,
    ) -> Result<Option<Self>> {
        let (Some(factor), Some((&last, others))) = (as_cholesky(&*self.factor), gone.split_last())
        else {
            return Ok(None);
        };
        let factor = others
            .iter()
            .rev()
            .try_fold(factor.without(last)?, |factor, &row| factor.without(row))?;
        let mut whitened = system.targets.clone();
        factor.solve_lower(whitened.as_mut_slice());
        Ok(system.accepted(Self::new(Arc::new(factor), whitened, 1), jitter))
    }
}

fn factor_mut(solved: &mut Solved) -> Option<&mut Cholesky> {
    (Arc::get_mut(&mut solved.factor)? as &mut dyn Any).downcast_mut()
}

/// Cuts a factor back to the rows of its solution, on any way out.
struct Rollback<'a> {
    solved: &'a mut Solved,
    is_kept: bool,
}

impl Drop for Rollback<'_> {
    fn drop(&mut self) {
        let rows = self.solved.solution.rows();
        factor_mut(self.solved)
            .into_iter()
            .filter(|_| !self.is_kept)
            .for_each(|factor| factor.truncate(rows));
    }
}
