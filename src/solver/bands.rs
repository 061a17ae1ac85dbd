//! The textbook's predictions for many points, in bands that share the threads.

use super::covariance::lower_triangle;
use super::query::Predict;
use super::{Evidence, Moments, Query, Root, Solution};
use crate::Result;
use crate::kernels::FLOPS_PER_ENTRY;
use crate::numeric::{BAND, EDGE, Panels, Points, blocks, parallel};
use nalgebra::DVector;
use std::ops::Range;
use std::sync::LazyLock;

/// The root of a solution that has no variances, or no points.
pub(super) struct Identity;

impl Root for Identity {
    fn whiten(&self, _: &mut [f64]) {}

    fn weigh(&self, _: &mut [f64]) {}
}

impl Evidence<'_> {
    /// That of a prior.
    pub fn none() -> Self {
        static EMPTY: LazyLock<Solution> =
            LazyLock::new(|| Solution::of_weights(DVector::zeros(0)));
        Self { points: Points::NONE, root: &Identity, solution: &EMPTY }
    }

    /// The solver's own way to predict, or else the textbook's.
    pub fn method(&self) -> &dyn Predict {
        self.root.predictions().unwrap_or(self)
    }

    /// What `work` makes of each band of a query's rows, with those rows.
    pub fn each_band<R: Send>(
        &self,
        query: Query<'_>,
        with_variances: bool,
        work: impl Fn(Range<usize>) -> Result<R> + Sync,
    ) -> Result<Vec<(Range<usize>, R)>> {
        let (height, flops) =
            if query.x.is_empty() { (1, 0.0) } else { self.method().bands(query, with_variances) };
        parallel::map(blocks(0..query.x.len(), height), flops, |rows| {
            Ok((rows.clone(), work(rows)?))
        })
        .into_iter()
        .collect()
    }

    /// The cost of the means at this many points, and of their variances if those are wanted.
    pub fn flops(self, points: usize, with_variances: bool) -> f64 {
        let n = (self.points.len() + self.solution.corrections.rank()) as f64;
        let products = 8.0 * (self.solution.columns - 1) as f64;
        points as f64 * n * (FLOPS_PER_ENTRY + products + if with_variances { n } else { 0.0 })
    }
}

impl Predict for Evidence<'_> {
    /// Each band of variances reads the whole factor, so they are as few as keeps one in cache, and as
    /// many for each thread. No point's result depends on which band it is in.
    fn bands(&self, query: Query<'_>, with_variances: bool) -> (usize, f64) {
        let (count, flops) = (query.x.len(), self.flops(query.x.len(), with_variances));
        let tasks = count.div_ceil(2 * BAND).next_multiple_of(parallel::threads(flops));
        (if with_variances { count.div_ceil(tasks).next_multiple_of(EDGE) } else { BAND }, flops)
    }

    fn moments(&self, query: Query<'_>, out: Moments<'_>) -> Result<()> {
        let v = (!out.variances.is_empty())
            .then(|| Panels::full(0..query.x.len(), 0..self.points.len()));
        self.predict(query, out, v.transpose()?.as_mut().map(Panels::band).as_mut());
        Ok(())
    }

    fn moments_at(&self, query: Query<'_>, out: Moments<'_>) -> Result<()> {
        self.predict_one(query, out);
        Ok(())
    }

    fn joint_size(&self, _: usize) -> f64 {
        self.points.len() as f64
    }

    /// K** − VVᵀ.
    fn joint(&self, query: Query<'_>, out: Moments<'_>) -> Result<Panels> {
        let (m, n) = (query.x.len(), self.points.len());
        let (mut v, rank) = (Panels::full(0..m, 0..n)?, out.loadings.len() / m);
        let moments = out.means.chunks_mut(BAND).zip(out.variances.chunks_mut(BAND));
        let bands = blocks(0..m, BAND).zip(moments).zip(v.bands(BAND));
        let bands =
            parallel::map(bands, self.flops(m, true), |((rows, (means, variances)), mut v)| {
                let mut loadings = vec![0.0; rows.len() * rank];
                self.predict(
                    query.rows(rows),
                    Moments { means, variances, loadings: &mut loadings },
                    Some(&mut v),
                );
                loadings
            });
        for (rows, band) in blocks(0..m, BAND).zip(bands) {
            for (all, own) in out.loadings.chunks_mut(m).zip(band.chunks(rows.len())) {
                all[rows.clone()].copy_from_slice(own);
            }
        }
        let mut lower = lower_triangle(m, &|rows, columns, block| {
            query.rows(rows).fill(query.x.rows(columns), true, block)
        })?;
        let flops = (m as f64).powi(2) * n as f64;
        parallel::map(lower.bands(BAND).into_iter().rev(), flops, |mut band| {
            band.subtract_product(&v, &v)
        });
        Ok(lower)
    }
}
