//! The errors at many points together, by sequential Gaussian simulation.
//!
//! The queries are ordered as the sites are. Each one's error depends on those of its nearest predecessors, given the sites
//! around it.

use super::factor::{SparseFactor, gathered};
use super::graph::Graph;
use super::kriging::factored;
use crate::Result;
use crate::numeric::{Panels, Points, memory, parallel, vector};
use crate::solver::query::Deviations;
use crate::solver::{Moments, Query};
use nalgebra::{DMatrix, DVector};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

/// The share of a query's variance that is taken for its own. Without it, the weights of a smooth function's close neighbours
/// would multiply the approximation's errors.
const INDEPENDENT: f64 = 1e-6;
/// The draws by which variances are tested, and the ratio that passes, which is two standard errors.
const TRIALS: usize = 100;
const TOLERATED: f64 = 1.3;

struct Chain {
    graph: Graph,
    /// For each distinct query, its neighbours' weights, and last the deviation of what they leave.
    rows: Vec<f64>,
    /// Each one's variance, mean and loadings, a column each.
    moments: DMatrix<f64>,
}

impl SparseFactor {
    fn chain(&self, query: Query<'_>) -> Result<Chain> {
        let (count, numbers) = (self.graph.width - 1, 2 + query.solution.corrections.rank());
        let size = Graph::row_size(&self.graph.metric, query.x.columns(), count)
            + (count + 3 * numbers) as f64;
        memory::check(
            "the joint prediction",
            size * query.x.len() as f64,
            query.memory_limit,
            "use fewer points",
        )?;
        let graph = Graph::new(self.graph.metric.clone(), query.x, count.max(1))?;
        let (mut rows, mut moments) =
            (memory::zeros(graph.len() * graph.width)?, memory::zero_matrix(numbers, graph.len())?);
        let query = Query { x: Points::of(&graph.points), ..query };
        let tasks = rows
            .chunks_mut(graph.width)
            .zip(moments.as_mut_slice().chunks_mut(numbers))
            .enumerate();
        let outcomes = parallel::map(
            tasks,
            2.0 * graph.len() as f64 * self.prediction_flops(),
            |(index, (row, moments))| {
                let own = Vec::from_iter(
                    graph.neighbours(index).iter().map(|&other| other as usize).chain([index]),
                );
                self.link(
                    Query { x: Points::of(&graph.points.select_rows(&own)), ..query },
                    row,
                    moments,
                )
            },
        );
        outcomes.into_iter().collect::<Result<()>>()?;
        Ok(Chain { graph, rows, moments: moments.transpose() })
    }

    /// For the last point of a `query` whose others are its neighbours.
    fn link(&self, query: Query<'_>, row: &mut [f64], moments: &mut [f64]) -> Result<()> {
        let (count, last) = (query.x.len(), query.rows(query.x.len() - 1..query.x.len()));
        let sites = self.sites_around(last.x, self.graph.width - 1);
        let (points, factor) = self.factor_at(&sites)?;
        let (mut block, mut v) =
            (vec![0.0; count * sites.len()], Panels::full(0..count, 0..sites.len())?);
        query.fill(Points::of(&points), false, &mut block);
        v.write_block(0..count, 0..sites.len(), &block);
        factor.solve_rows(&mut v);

        let mut weights = Vec::from_iter((0..sites.len()).map(|j| v.get(count - 1, j)));
        let (priors, (variance, rest)) = (query.prior_variances(), moments.split_at_mut(1));
        variance[0] = priors[count - 1] - vector::dot(&weights, &weights);
        factor.solve_upper(&mut weights);
        let (means, loadings) = rest.split_at_mut(1);
        self.set_moments(
            last,
            0,
            &sites,
            &weights,
            &mut Moments { means, variances: &mut [], loadings },
        );

        let given_the_sites = || {
            let (mut block, mut lower) = (vec![0.0; count * count], Panels::lower(count)?);
            query.fill(query.x, true, &mut block);
            lower.write_block(0..count, 0..count, &block);
            lower.subtract_product(&v, &v);
            Ok(lower)
        };
        let rounding = 64.0 * (sites.len() + count) as f64 * f64::EPSILON;
        let own = Vec::from_iter(
            priors.iter().map(|prior| INDEPENDENT * variance[0].max(0.0) + rounding * prior),
        );
        let mut u = vec![0.0; count];
        u[count - 1] = 1.0;
        factored(given_the_sites, &own)?.solve_upper(&mut u);
        row.iter_mut()
            .zip(&u[..count - 1])
            .for_each(|(weight, entry)| *weight = -entry / u[count - 1]);
        row[row.len() - 1] = u[count - 1].recip();
        Ok(())
    }

    /// The chain's correlations, with each point's own variance.
    pub fn joint_errors(&self, query: Query<'_>, out: Moments<'_>) -> Result<Panels> {
        let (Chain { graph, rows, moments }, m) = (self.chain(query)?, query.x.len());
        let outs = [&mut *out.variances, out.means].into_iter().chain(out.loadings.chunks_mut(m));
        outs.zip(moments.column_iter()).for_each(|(out, own)| graph.spread(own.as_slice(), out));

        let mut covariance = memory::zero_matrix(graph.len(), graph.len())?;
        for (i, row) in rows.chunks(graph.width).enumerate() {
            let (terms, mut own) = (|| graph.neighbours(i).iter().zip(row), DVector::zeros(i + 1));
            terms().for_each(|(&other, &weight)| {
                own.axpy(weight, &covariance.column(other as usize).rows(0, i + 1), 1.0)
            });
            own[i] = terms().map(|(&other, weight)| weight * own[other as usize]).sum::<f64>()
                + row[row.len() - 1].powi(2);
            covariance.view_mut((0, i), (i + 1, 1)).copy_from(&own);
            covariance.view_mut((i, 0), (1, i + 1)).tr_copy_from(&own);
        }
        let (mut places, mut lower) = (vec![0.0; m], Panels::lower(m)?);
        graph.spread(&Vec::from_iter((0..graph.len()).map(|index| index as f64)), &mut places);
        let places = Vec::from_iter(places.iter().map(|&index| index as usize));
        let scales = Vec::from_iter(
            places.iter().map(|&i| moments[(i, 0)].max(0.0).sqrt() / covariance[(i, i)].sqrt()),
        );
        for (i, j) in (0..m).flat_map(|i| (0..=i).map(move |j| (i, j))) {
            *lower.get_mut(i, j) = scales[i] * covariance[(places[j], places[i])] * scales[j];
        }
        Ok(lower)
    }

    pub fn simulation<'a>(&self, query: Query<'a>) -> Result<Deviations<'a>> {
        let chain = self.chain(query)?;
        let scales = chain.corrections();
        Ok(Box::new(move |normal, draw| {
            let mut errors = chain.draw(normal).component_mul(&scales);
            let lacking = query.solution.draw_corrections(normal, |index, size| {
                errors.axpy(size, &chain.moments.column(2 + index), 1.0)
            });
            chain.graph.spread(errors.as_slice(), draw);
            lacking
        }))
    }
}

impl Chain {
    fn draw(&self, normal: &mut dyn FnMut() -> f64) -> DVector<f64> {
        let mut errors = vec![0.0; self.graph.len()];
        for (i, row) in self.rows.chunks(self.graph.width).enumerate() {
            let set = self.graph.neighbours(i);
            errors[i] = gathered(set, &row[..set.len()], &errors) + row[row.len() - 1] * normal();
        }
        errors.into()
    }

    /// Neighbours have sites of their own, which under a very smooth kernel can leave a few points far from their variance. These
    /// multiples bring back whichever some trial draws show to be so.
    fn corrections(&self) -> DVector<f64> {
        let (mut rng, mut squares) =
            (Xoshiro256PlusPlus::seed_from_u64(0), DVector::<f64>::zeros(self.graph.len()));
        for _ in 0..TRIALS {
            squares.zip_apply(&self.draw(&mut || rng.sample(StandardNormal)), |sum, error| {
                *sum += error * error
            });
        }
        squares.zip_map(&self.moments.column(0), |sum, variance| {
            let ratio = (sum / TRIALS as f64 / variance.max(0.0)).max(f64::MIN_POSITIVE);
            (ratio.clamp(TOLERATED.recip(), TOLERATED) / ratio).sqrt()
        })
    }
}
