//! The one place where a solver is chosen.

use super::dense::{DenseSolver, FEWER_POINTS};
use super::inducing::{InducingPoints, InducingSolver};
use super::query::Deviations;
use super::state_space::StateSpace;
use super::{Plan, Query};
use crate::Result;
use crate::kernels::Term;
use crate::numeric::Points;

impl Plan {
    /// The quickest for a checked kernel on these points.
    pub fn new(kernel: Term<'_>, points: Points<'_>, memory_limit: u64) -> Self {
        match StateSpace::if_faster(kernel, points) {
            Some(solver) => Self::of(solver, memory_limit),
            None => Self::unstructured(points.len(), memory_limit),
        }
    }

    /// The same, or else through `inducing` points that have been chosen.
    pub fn through(
        inducing: Option<&InducingPoints>,
        kernel: Term<'_>,
        points: Points<'_>,
        memory_limit: u64,
    ) -> Self {
        match inducing.and_then(InducingPoints::chosen).filter(|_| !points.is_empty()) {
            Some(chosen) => Self::of(
                InducingSolver { rows: points.len(), points: chosen.clone() },
                memory_limit,
            ),
            None => {
                let mut plan = Self::new(kernel, points, memory_limit);
                if plan.cost.advice == FEWER_POINTS {
                    plan.cost.advice = "use `with_inducing_points`, or on one column a Matérn kernel, or a subset of the rows";
                }
                plan
            }
        }
    }

    /// For a covariance of which nothing is known but its order, or whose whole [`Precision`] is needed.
    pub fn unstructured(rows: usize, memory_limit: u64) -> Self {
        Self::of(DenseSolver { rows }, memory_limit)
    }

    /// If a plain regression on this many `columns` is too large for the dense solver, the error is to name the
    /// models that suit it.
    pub fn of_regression(mut self, columns: usize) -> Self {
        self.cost.advice = match (self.cost.advice, columns) {
            (FEWER_POINTS, 1) => {
                "on one column `Gp` is exact in linear time, if it is fitted by marginal likelihood and its kernel is a sum of a few terms such as Matérn ones with ν = ½, 3/2 or 5/2, `Seasonal`, `Sho` and `Linear`; for other kernels use `sparse::SparseGp`, or `forecast::Forecaster`"
            }
            (FEWER_POINTS, _) => {
                "for a smooth function use `sparse::SparseGp`, and for a detailed one `local::LocalGp`; or use a subset of the rows"
            }
            (advice, _) => advice,
        };
        self
    }
}

impl Query<'_> {
    /// As [`Predict::deviations`], for a prior, which has no solver yet.
    pub fn prior_deviations(&self, count: usize) -> Result<Option<Deviations<'_>>> {
        StateSpace::prior_deviations(*self, count)
    }
}
