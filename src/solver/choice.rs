//! The one place where a solver is chosen.

use super::dense::{DenseSolver, FEWER_POINTS};
use super::factorization::Solver;
use super::grid::Grid;
use super::inducing::{InducingPoints, InducingSolver};
use super::query::Deviations;
use super::state_space::StateSpace;
use super::vecchia::Vecchia;
use super::{Gram, Plan, Probes, Query};
use crate::kernels::Term;
use crate::numeric::Points;
use crate::{Error, Result};
use std::any::Any;

pub(crate) fn check_neighbors(count: Option<usize>) -> Result<Option<usize>> {
    match count {
        Some(0) => Err(Error::argument(
            "neighbours",
            "there are none; give at least 1, or 30 for most maps",
        )),
        _ => Ok(count),
    }
}

impl Plan {
    /// The quickest for a checked kernel on these points.
    pub fn new(kernel: Term<'_>, points: Points<'_>, memory_limit: u64) -> Self {
        match StateSpace::if_faster(kernel, points) {
            Some(solver) => Self::of(solver, memory_limit),
            None => Self::unstructured(points.len(), memory_limit),
        }
    }

    /// The same, but if so many `neighbors` are not all the rows, Vecchia's approximation takes the dense solver's place.
    pub fn near(
        neighbors: Option<usize>,
        kernel: Term<'_>,
        points: Points<'_>,
        memory_limit: u64,
    ) -> Self {
        let plan = Self::new(kernel, points, memory_limit);
        // So many neighbours are asked for only to be near exact, and may cost more than being so.
        let n = points.len();
        let is_worthwhile = |&count: &usize| {
            count < n.saturating_sub(1)
                && (count < 100 || (count as f64).powi(3) < (n as f64).powi(2))
        };
        match neighbors.filter(is_worthwhile).filter(|_| plan.is::<DenseSolver>()) {
            Some(count) => Self::of(Vecchia::new(Gram { kernel, points }, count), memory_limit),
            None => plan,
        }
    }

    /// The same, for rows that all have one noise, which may be a grid.
    pub fn with_one_noise(kernel: Term<'_>, points: Points<'_>, memory_limit: u64) -> Self {
        let plan = Self::new(kernel, points, memory_limit);
        let grid = plan
            .is::<DenseSolver>()
            .then(|| Grid::if_faster(Gram { kernel, points }, memory_limit))
            .flatten();
        grid.map_or(plan, |grid| Self::of(grid, memory_limit))
    }

    /// The same as [`near`](Self::near), or else through `inducing` points that have been chosen.
    pub fn through(
        (inducing, neighbors): (Option<&InducingPoints>, Option<usize>),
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
                let mut plan = Self::near(neighbors, kernel, points, memory_limit);
                if plan.cost.advice == FEWER_POINTS {
                    plan.cost.advice = "use `with_neighbors` for a map, `with_inducing_points` for a smooth function, or on one column a Matérn kernel";
                }
                plan
            }
        }
    }

    fn is<S: Solver>(&self) -> bool {
        (&*self.solver as &dyn Any).is::<S>()
    }

    /// Whether the matrix that stands for K changes a little with the noise.
    pub fn is_local(&self) -> bool {
        self.is::<Vecchia>()
    }

    /// An exact plan in place of a local one.
    pub fn exact(&self, gram: Gram<'_>) -> Option<Self> {
        self.is_local().then(|| Self::new(gram.kernel, gram.points, self.memory_limit))
    }

    /// A dense plan whose likelihood is exact, but whose gradient by so many `parameters` is an estimate, if that is quicker.
    pub fn sketched(&self, parameters: usize) -> Option<Self> {
        let rows = self.cost.effort.rows;
        let probes = Probes::new(rows, parameters).filter(|_| self.is::<DenseSolver>())?;
        Some(Self { probes: Some(probes), ..Self::unstructured(rows, self.memory_limit) })
    }

    /// The plan for its kernel at other values, if those call for another.
    pub fn renewed(&self, gram: Gram<'_>) -> Option<Self> {
        let solver = (&*self.solver as &dyn Any).downcast_ref::<Vecchia>()?.renewed(gram)?;
        Some(Self::of(solver, self.memory_limit))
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
                "on one column `Gp` is exact in linear time, if it is fitted by marginal likelihood and its kernel is a sum of a few terms such as Matérn ones with ν = ½, 3/2 or 5/2, `Seasonal`, `Sho` and `Linear`; for other kernels use `vecchia::VecchiaGp`, `sparse::SparseGp` or `forecast::Forecaster`"
            }
            (FEWER_POINTS, _) => {
                "for a map or a detailed function use `vecchia::VecchiaGp`, and for a smooth one `sparse::SparseGp`; `Gp` is exact on a complete grid of any size, if no cell is missing, all have one noise, and its kernel is a product over the axes"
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
