//! The Kalman filter as a solver.

use super::dynamics::{Dynamics, ROUNDING_ROWS};
use super::kalman::Kalman;
use super::timeline::{TimeOrder, Timeline};
use crate::Result;
use crate::kernels::Term;
use crate::numeric::{Points, memory, parallel};
use crate::solver::factorization::{Cost, Differentiation, Factorization, Solver};
use crate::solver::query::{Deviations, Predict};
use crate::solver::{Covariance, Derivatives, Effort, Query, Root, Solution, Workspace};
use nalgebra::DVector;
use std::sync::{Arc, OnceLock};

pub(crate) struct StateSpace {
    rows: usize,
    /// For the values as they were when it was chosen. Only its sizes are used.
    dynamics: Dynamics,
    /// It waits until there is known to be room for it.
    timeline: OnceLock<Arc<Timeline>>,
}

impl StateSpace {
    /// For a checked kernel, if it has a state-space form that beats a dense matrix on these points.
    pub fn if_faster(kernel: Term<'_>, points: Points<'_>) -> Option<Self> {
        let rows = points.len();
        let dynamics = (rows > 128).then(|| Dynamics::of(kernel, points.columns()))??;
        (rows >= dynamics.least_rows()).then_some(Self {
            rows,
            dynamics,
            timeline: OnceLock::new(),
        })
    }

    /// Draws of a prior, by a walk through the points.
    pub fn prior_deviations(query: Query<'_>, count: usize) -> Result<Option<Deviations<'_>>> {
        let solver = Self::if_faster(query.kernel, query.x);
        let Some(Self { dynamics, .. }) =
            solver.filter(|solver| solver.dynamics.walks_quicker(0, query.x.len(), count))
        else {
            return Ok(None);
        };
        let times = query.x.column(dynamics.column);
        let (reader, order) = (dynamics.reader(0..usize::MAX, query.by), TimeOrder::of(times));
        let Ok(kalman) = Kalman::new(dynamics, Timeline::new(&[]).into(), Vec::new(), &mut [])?
        else {
            return Ok(None);
        };
        let times = order.sorted(times);
        Ok(Some(Box::new(move |normal, draw| {
            kalman.draw(&reader, &times, draw, normal);
            order.unsort(draw);
            None
        })))
    }
}

impl Solver for StateSpace {
    fn cost(&self) -> Cost {
        Cost {
            // The gradient and its curvature take several passes.
            effort: Effort::linear(self.rows, 8.0 * self.dynamics.flops_per_row()),
            size: self.rows as f64 * self.dynamics.row_size(),
            rounding_rows: ROUNDING_ROWS,
            jitter_rows: ROUNDING_ROWS,
            cancellation: 0.0,
            advice: "use fewer rows, or fewer terms for the state-space solver",
        }
    }

    fn gradient_size(&self, slots: usize) -> f64 {
        self.rows as f64 * (10 + 3 * slots) as f64
    }

    fn factor(
        &self,
        covariance: &dyn Covariance,
        noise: Vec<f64>,
        targets: &mut [f64],
    ) -> Result<Result<Arc<dyn Factorization>, usize>> {
        let gram = covariance.gram().expect("it was chosen for a kernel");
        let dynamics = Dynamics::of(gram.kernel, gram.points.columns())
            .expect("it was chosen for this kernel");
        let timeline =
            self.timeline.get_or_init(|| Timeline::new(gram.points.column(dynamics.column)).into());
        let (first, others) = targets.split_at_mut(self.rows);
        let kalman = Kalman::new(dynamics, timeline.clone(), noise, first)?;
        Ok(kalman.inspect(|kalman| kalman.whiten(others)).map(|kalman| Arc::new(kalman) as _))
    }
}

impl Kalman {
    fn each_column(&self, columns: &mut [f64], work: impl Fn(&mut [f64]) + Sync) {
        let flops = columns.len() as f64 * self.dynamics.flops_per_row();
        parallel::map(columns.chunks_mut(self.noise.len()), flops, work);
    }
}

impl Root for Kalman {
    fn whiten(&self, b: &mut [f64]) {
        self.each_column(b, |b| {
            self.timeline.order.sort(b);
            sized!(self.dynamics.width, N => self.whiten_sorted::<N>(b));
        });
    }

    fn weigh(&self, b: &mut [f64]) {
        self.each_column(b, |b| {
            sized!(self.dynamics.width, N => self.weigh_sorted::<N>(b));
            self.timeline.order.unsort(b);
        });
    }

    fn predictions(&self) -> Option<&dyn Predict> {
        Some(self)
    }
}

impl Factorization for Kalman {
    fn log_determinant(&self) -> f64 {
        self.log_determinant
    }

    fn least_scaled_eigenvalue(&self) -> Option<f64> {
        None
    }

    fn check_inverse_memory(
        &self,
        what: &'static str,
        solution: &Solution,
        limit: u64,
    ) -> Result<()> {
        self.check_memory(what, solution, 4.0 * self.noise.len() as f64, limit)
    }

    fn inverse_diagonal(&self, _: &mut Workspace) -> Result<Vec<f64>> {
        let mut diagonal = memory::zeros(self.noise.len())?;
        self.sweep(&mut |smoothed| {
            diagonal[smoothed.rows.clone()].copy_from_slice(&smoothed.precisions)
        });
        self.timeline.order.unsort(&mut diagonal);
        Ok(diagonal)
    }

    fn derivatives(&self, request: Differentiation<'_>, _: &mut Workspace) -> Result<Derivatives> {
        Ok(self.likelihood_derivatives(request)?.partnered(request.partner))
    }

    fn fitted(&self, _: &dyn Covariance, solution: &Solution, _: &[f64]) -> DVector<f64> {
        let (timeline, mut fitted) = (&self.timeline, DVector::zeros(self.noise.len()));
        let reader = self.dynamics.reader(0..usize::MAX, None);
        self.read_all(
            &self.all_state_means(solution)[..1],
            &reader,
            (&timeline.times, &timeline.order),
            &mut [fitted.as_mut_slice()],
        );
        fitted
    }
}
