//! Predictions, each exact given some of the sites.
//!
//! A point in a gap has all its nearest sites on one edge. So it also gets the nearest of the first quarter of the order, of
//! the first sixteenth and so on, which lie around it at every scale. If some sites are far more precise than most, it
//! gets the nearest of those too. No point's prediction depends on the other queries.

use super::factor::SparseFactor;
use crate::Result;
use crate::data::QUERY;
use crate::kernels::FLOPS_PER_ENTRY;
use crate::numeric::{Cholesky, KdTree, Panels, Points, Scratch, vector};
use crate::solver::query::Neighbourhood;
use crate::solver::solution::Corrections;
use crate::solver::{Covariance, Gram, Moments, Query, Solution};
use nalgebra::{DMatrix, DVector};
use std::sync::Arc;

/// The sites that a prediction takes for each neighbour of the likelihood: of them all, and of each coarser level.
const NEAR: usize = 3;
const FAR: f64 = 0.34;
/// A site is far more precise than another that has so many times its noise.
const PRECISE: f64 = 10.0;

/// The targets less their trend at the sites, and then each correction before it was whitened.
pub(super) struct Residuals(pub Vec<Vec<f64>>);

/// Factors a `lower` triangle with this noise, or with the least that rounding allows.
pub(super) fn factored(lower: impl Fn() -> Result<Panels>, noise: &[f64]) -> Result<Cholesky> {
    for jitter in [1e1, 1e3, 1e5].map(|rung| rung * noise.len() as f64 * f64::EPSILON) {
        let mut lower = lower()?;
        for (i, noise) in noise.iter().enumerate() {
            let entry = lower.get_mut(i, i);
            *entry += noise.max(jitter * *entry).max(f64::MIN_POSITIVE);
        }
        if let Ok(factor) = Cholesky::new(lower, noise.len()) {
            return Ok(factor);
        }
    }
    Err(crate::Error::argument(
        QUERY,
        "the covariance around it is not positive definite; test the kernel with `check_kernel`",
    ))
}

impl SparseFactor {
    /// How many sites to take from each of the first so many, if the likelihood had this `count` of neighbours.
    fn levels(&self, count: usize) -> impl Iterator<Item = (usize, usize)> {
        let (n, far) = (self.graph.len(), (FAR * count as f64).ceil() as usize);
        let coarser = std::iter::successors(Some(n / 4), |size| Some(size / 4));
        [(NEAR * count + 1, n)]
            .into_iter()
            .chain(coarser.take_while(move |&size| 2 * size > far).map(move |size| (far, size)))
    }

    /// The most sites that a prediction takes, if they are alike in their noise.
    pub fn most_sites(&self) -> usize {
        self.levels(self.graph.width - 1)
            .map(|(count, _)| count)
            .chain((!self.graph.metric.terms.is_empty()).then_some(2 * (self.graph.width - 1)))
            .sum::<usize>()
            .min(self.graph.len())
    }

    pub fn prediction_flops(&self) -> f64 {
        let size = self.most_sites() as f64;
        size * size * (size + FLOPS_PER_ENTRY)
    }

    /// Those that are far more precise than the median site, and so on among them.
    fn precise_sites(&self) -> &[KdTree] {
        self.precise.get_or_init(|| {
            let (metric, noise) = (&self.graph.metric, &self.pooling.noise);
            let better = |sites: &Vec<usize>| {
                let [median] = vector::quantiles(&self.noise_at(sites), [0.5]);
                Some(Vec::from_iter(
                    sites.iter().copied().filter(|&site| PRECISE * noise[site] < median),
                ))
                .filter(|own| !own.is_empty())
            };
            let tree = |sites: Vec<usize>| metric.tree(self.points(), &sites);
            std::iter::successors(better(&(0..noise.len()).collect()), better)
                .take(2)
                .map(tree)
                .collect()
        })
    }

    pub fn sites_around(&self, point: Points<'_>, count: usize) -> Vec<usize> {
        let mut place = Scratch::new(self.graph.metric.dimensions());
        self.graph.metric.embed(point, 0, &mut place);
        let found = self
            .levels(count)
            .flat_map(|(count, before)| self.graph.tree.nearest(&place, count, before));
        let mut sites = Vec::from_iter(found.map(|(site, _)| site));
        sites.extend(
            self.precise_sites()
                .iter()
                .flat_map(|tree| tree.nearest(&place, 2 * count, usize::MAX))
                .map(|(site, _)| site),
        );
        sites.extend(self.graph.nearest_by_terms(point, 2 * count));
        sites.sort_unstable();
        sites.dedup();
        sites
    }

    fn noise_at(&self, sites: &[usize]) -> Vec<f64> {
        sites.iter().map(|&site| self.pooling.noise[site]).collect()
    }

    /// The points of some `sites`, and the factor of their covariance.
    pub fn factor_at(&self, sites: &[usize]) -> Result<(DMatrix<f64>, Cholesky)> {
        let points = self.graph.points.select_rows(sites);
        let gram = Gram { kernel: self.kernel(), points: Points::of(&points) };
        factored(|| gram.lower(), &self.noise_at(sites)).map(|factor| (points, factor))
    }

    pub fn residuals<'a>(&self, solution: &'a Solution) -> &'a Residuals {
        let found =
            || Residuals(self.unwhitened(solution).into_iter().map(|(_, own)| own).collect());
        solution
            .cache
            .get_or_init(|| Arc::new(found()))
            .downcast_ref()
            .expect("only this solver sets it")
    }

    /// Sets the moments of one `row` of a query, given the weights of some `sites`.
    pub fn set_moments(
        &self,
        query: Query<'_>,
        row: usize,
        sites: &[usize],
        weights: &[f64],
        out: &mut Moments<'_>,
    ) {
        let Residuals(vectors) = self.residuals(query.solution);
        let sum = |values: &Vec<f64>| {
            sites.iter().zip(weights).map(|(&site, weight)| weight * values[site]).sum::<f64>()
        };
        out.means[row] = sum(&vectors[0]);
        let loadings = out.loadings.iter_mut().skip(row).step_by(query.x.len());
        loadings.zip(&vectors[1..]).for_each(|(loading, values)| *loading = -sum(values));
    }

    pub fn krige(&self, query: Query<'_>, mut out: Moments<'_>) -> Result<()> {
        for row in 0..query.x.len() {
            let one = query.rows(row..row + 1);
            let sites = self.sites_around(one.x, self.graph.width - 1);
            let (points, factor) = self.factor_at(&sites)?;
            let mut weights = one.covariances(Points::of(&points), false);
            factor.solve_lower(&mut weights);
            if let Some(variance) = out.variances.get_mut(row) {
                *variance = one.prior_variances()[0] - vector::dot(&weights, &weights);
            }
            factor.solve_upper(&mut weights);
            self.set_moments(query, row, &sites, &weights, &mut out);
        }
        Ok(())
    }

    /// The exact model from which one point is predicted.
    pub fn exact_around(&self, query: Query<'_>) -> Result<Neighbourhood> {
        let sites = self.sites_around(query.x, self.graph.width - 1);
        let ((points, factor), Residuals(vectors)) =
            (self.factor_at(&sites)?, self.residuals(query.solution));
        let mut solved = DMatrix::from_fn(sites.len(), vectors.len(), |i, j| vectors[j][sites[i]]);
        factor.solve_columns(solved.as_mut_slice());
        let weights = DVector::from(solved.column(0));
        let corrections =
            Corrections { matrix: solved.remove_column(0), ..Corrections::none(sites.len()) }
                .into();
        Ok((points, factor, Solution { corrections, ..Solution::of_weights(weights) }))
    }
}
