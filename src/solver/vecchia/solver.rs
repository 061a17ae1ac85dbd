//! The approximation as a solver.

use super::factor::{ENTRY_FLOPS, SparseFactor, block_flops};
use super::gradient::WAVE;
use super::graph::Graph;
use super::metric::Metric;
use crate::Result;
use crate::numeric::lanes::{LANES, triangle};
use crate::numeric::{EDGE, Panels, memory, parallel};
use crate::solver::factorization::{
    Cost, Differentiation, Factorization, MOST_ROWS_TOGETHER, Solver,
};
use crate::solver::query::{Deviations, Neighbourhood, Predict};
use crate::solver::{
    Covariance, Derivatives, Effort, Gram, Moments, Query, Root, Solution, Workspace,
};
use nalgebra::DVector;
use std::sync::{Arc, OnceLock};

const ADVICE: &str = "use fewer neighbours, or a subset of the rows";
/// The rows on which a search looks for optima, with the exact model.
const PILOT_ROWS: usize = 800;
/// Draws at fewer points come from their covariance, which has each point's own variance exactly.
const LEAST_SIMULATED: usize = 500;

pub(crate) struct Vecchia {
    rows: usize,
    columns: usize,
    slots: usize,
    count: usize,
    metric: Metric,
    /// It waits until it is needed, since many plans are made only for their cost.
    graph: OnceLock<Result<Arc<Graph>>>,
}

impl Vecchia {
    /// With `count` neighbours, by the distance of this kernel at its present values.
    pub fn new(gram: Gram<'_>, count: usize) -> Self {
        let (rows, columns, metric) =
            (gram.order(), gram.points.columns(), Metric::new(gram, count));
        Self { rows, columns, slots: gram.slots(), count, metric, graph: OnceLock::new() }
    }

    /// For the kernel at other values, if those would change its neighbours.
    pub fn renewed(&self, gram: Gram<'_>) -> Option<Self> {
        Some(Self::new(gram, self.count)).filter(|other| !other.metric.is_like(&self.metric))
    }

    /// The numbers in this many matrices of a batch, on every thread.
    fn blocks_size(&self, matrices: usize) -> f64 {
        (parallel::threads(f64::INFINITY) * LANES * matrices) as f64
            * triangle(self.count + 1) as f64
    }
}

impl Solver for Vecchia {
    fn cost(&self) -> Cost {
        let (rows, width) = (self.rows, self.count + 1);
        let effort = Effort::linear(rows, (3 + self.slots / 4) as f64 * block_flops(width));
        let row_size = Graph::row_size(&self.metric, self.columns, self.count) + (width + 8) as f64;
        Cost {
            effort: Effort { is_threaded: rows > MOST_ROWS_TOGETHER, ..effort },
            size: rows as f64 * row_size + self.blocks_size(3),
            rounding_rows: width,
            jitter_rows: width,
            cancellation: 0.0,
            advice: ADVICE,
        }
    }

    fn gradient_size(&self, slots: usize) -> f64 {
        (self.rows * (4 * slots + 16) + WAVE + 16 * LANES * (2 * slots + self.count + 3)) as f64
            + self.blocks_size(2 * self.slots)
    }

    fn factor(
        &self,
        covariance: &dyn Covariance,
        noise: Vec<f64>,
        targets: &mut [f64],
    ) -> Result<Result<Arc<dyn Factorization>, usize>> {
        let gram = *covariance.gram().expect("it was chosen for a kernel");
        let graph = self
            .graph
            .get_or_init(|| Graph::new(self.metric.clone(), gram.points, self.count).map(Arc::new));
        let factor = SparseFactor::new(graph.clone()?, gram, &noise)?;
        Ok(factor.inspect(|factor| factor.whiten(targets)).map(|factor| Arc::new(factor) as _))
    }

    fn pilot_rows(&self) -> Option<usize> {
        Some(PILOT_ROWS)
    }
}

/// A whitened vector has the sites in their order, and then the contrasts of the repeats.
impl Root for SparseFactor {
    fn whiten(&self, b: &mut [f64]) {
        let sites = self.graph.len();
        for b in b.chunks_mut(sites + self.graph.repeats.len()) {
            let pooled = self.pooling.pool(&self.graph, b);
            self.multiply(&pooled, &mut b[..sites]);
            b[sites..].copy_from_slice(&pooled[sites..]);
        }
    }

    fn weigh(&self, b: &mut [f64]) {
        let (sites, flops) = (self.graph.len(), ENTRY_FLOPS * (b.len() * self.graph.width) as f64);
        parallel::map(b.chunks_mut(sites + self.graph.repeats.len()), flops, |b| {
            let (means, contrasts) = (self.transposed_product(&b[..sites]), b[sites..].to_vec());
            self.pooling.unpool(&self.graph, means, &contrasts, b);
        });
    }

    fn predictions(&self) -> Option<&dyn Predict> {
        Some(self)
    }
}

impl Factorization for SparseFactor {
    fn log_determinant(&self) -> f64 {
        self.log_determinant_of_sites() + self.pooling.log_determinant()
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
        let (each, slots) = (16 + solution.corrections.rank(), self.kernel().theta.len());
        let blocks =
            parallel::threads(f64::INFINITY) * LANES * (slots + 2) * triangle(self.graph.width + 6);
        memory::check(what, (each * solution.rows() + WAVE + blocks) as f64, limit, ADVICE)
    }

    fn inverse_diagonal(&self, _: &mut Workspace) -> Result<Vec<f64>> {
        Ok(self.pooling.precisions(&self.graph, &self.precisions()))
    }

    fn precision_limits(&self) -> Option<Vec<f64>> {
        Some(self.pooling.precisions(&self.graph, &self.most_precisions()))
    }

    fn derivatives(&self, request: Differentiation<'_>, _: &mut Workspace) -> Result<Derivatives> {
        self.differentiate(request)
    }

    fn fitted(&self, _: &dyn Covariance, solution: &Solution, weights: &[f64]) -> DVector<f64> {
        let mut means = DVector::zeros(weights.len());
        self.graph.spread(&self.fitted_sites(solution.whitened.as_slice()), means.as_mut_slice());
        means
    }
}

impl Predict for SparseFactor {
    fn bands(&self, query: Query<'_>, _: bool) -> (usize, f64) {
        (EDGE, query.x.len() as f64 * self.prediction_flops())
    }

    fn moments(&self, query: Query<'_>, out: Moments<'_>) -> Result<()> {
        self.check_prediction(query).and_then(|()| self.krige(query, out))
    }

    fn joint_size(&self, queries: usize) -> f64 {
        queries as f64
    }

    fn joint(&self, query: Query<'_>, out: Moments<'_>) -> Result<Panels> {
        self.check_prediction(query).and_then(|()| self.joint_errors(query, out))
    }

    fn deviations<'a>(&'a self, query: Query<'a>, _: usize) -> Result<Option<Deviations<'a>>> {
        self.check_prediction(query)?;
        (query.x.len() >= LEAST_SIMULATED).then(|| self.simulation(query)).transpose()
    }

    fn is_local(&self) -> bool {
        true
    }

    fn neighbourhood(&self, query: Query<'_>) -> Result<Option<Neighbourhood>> {
        self.check_prediction(query).and_then(|()| self.exact_around(query)).map(Some)
    }

    fn held_out_scores(&self, solution: &Solution) -> Result<Vec<f64>> {
        self.scores(solution)
    }

    fn neighbour_gain(&self) -> Result<Option<f64>> {
        self.narrowing().map(Some)
    }
}

impl SparseFactor {
    fn check_prediction(&self, Query { solution, memory_limit, .. }: Query<'_>) -> Result<()> {
        let residuals =
            solution.cache.get().map_or(6 + solution.corrections.rank(), |_| 0) * self.graph.len();
        memory::check(
            "the prediction",
            residuals as f64 + Panels::triangle_size(self.most_sites()),
            memory_limit,
            ADVICE,
        )
    }
}
