//! The predictive equations: Rasmussen & Williams (2.25) and (2.26), with v = L⁻¹k*.
//!
//! A prior is the case with no data. Variances come from solves, never from a stored inverse,
//! which would lose twice as many digits.

use super::covariance::{Covariance, Gram};
use super::dense::{Dense, triangle};
use super::prior::Values;
use super::{Gp, JointPrediction, Prediction};
use crate::data::Points;
use crate::error::ensure_finite;
use crate::kernels::FLOPS_PER_ENTRY;
use crate::linalg::{
    BAND, Band, EDGE, Panels, PivotedFactor, Scratch, blocks, memory, parallel, vector,
};
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};

const QUERY: &str = "the query";
const FEWER_QUERIES: &str = "use fewer points, use `predict` if each point's own variance will do, or raise the limit with `Gp::with_memory_limit`";

/// A process that has been checked against the columns of a query.
pub struct Predictor<'a> {
    prior: Values<'a>,
    evidence: Option<(Points<'a>, &'a Dense)>,
    memory_limit: u64,
}

impl<'a> Predictor<'a> {
    pub(super) fn new(gp: &'a Gp, evidence: Option<(Points<'a>, &'a Dense)>) -> Self {
        Self { prior: gp.values(), evidence, memory_limit: gp.memory_limit }
    }

    fn training_len(&self) -> usize {
        self.evidence.map_or(0, |(points, _)| points.len())
    }

    /// The cost of the means at `queries` points, with their solves if `is_solved`.
    fn flops(&self, queries: usize, is_solved: bool) -> f64 {
        let n = self.training_len() as f64;
        queries as f64 * n * (FLOPS_PER_ENTRY + if is_solved { n } else { 0.0 })
    }

    /// Sets the `means` at a band of queries, and the rows of `solved` to their v.
    fn project(&self, x: Points<'_>, means: &mut [f64], mut solved: Option<&mut Band<'_>>) {
        means.fill(0.0);
        if let Some((points, solver)) = self.evidence {
            for columns in blocks(0..points.len(), EDGE) {
                let mut block = Scratch::new(x.len() * columns.len());
                self.prior.kernel.fill(x, points.rows(columns.clone()), &mut block);
                vector::add_product(means, &block, &solver.weights.as_slice()[columns.clone()]);
                if let Some(solved) = &mut solved {
                    let first = solved.rows().start;
                    solved.write_block(first..first + x.len(), columns, &block);
                }
            }
            if let Some(solved) = solved {
                solver.factor.solve_rows(solved);
            }
        }
        means.iter_mut().for_each(|mean| *mean += self.prior.mean);
    }

    pub(super) fn means(&self, x: Points<'_>) -> Result<DVector<f64>> {
        let mut means = memory::zeros(x.len())?;
        let bands = blocks(0..x.len(), BAND).zip(means.chunks_mut(BAND));
        parallel::map(bands, self.flops(x.len(), false), |(rows, means)| {
            self.project(x.rows(rows), means, None)
        });
        ensure_finite("the mean", &means)?;
        Ok(means.into())
    }

    pub(super) fn marginals(&self, x: Points<'_>, with_noise: bool) -> Result<Prediction> {
        let (mut means, mut variances) = (memory::zeros(x.len())?, memory::zeros(x.len())?);
        let flops = self.flops(x.len(), true);
        let height = band_height(x.len(), parallel::threads(flops));
        let bands = blocks(0..x.len(), height)
            .zip(means.chunks_mut(height).zip(variances.chunks_mut(height)));
        let outcomes = parallel::map(bands, flops, |(rows, (means, variances))| {
            let mut solved = Panels::full(0..rows.len(), 0..self.training_len())?;
            self.project(x.rows(rows.clone()), means, Some(&mut solved.band()));
            solved.row_squares(variances);
            self.subtract_from_prior(x.rows(rows.clone()), rows.start, variances)
        });
        outcomes.into_iter().collect::<Result<()>>()?;
        if with_noise {
            variances.iter_mut().for_each(|variance| *variance += self.prior.noise_variance);
            ensure_finite("the variance", &variances)?;
        }
        ensure_finite("the mean", &means)?;
        Ok(Prediction { mean: means.into(), variance: variances.into() })
    }

    /// Turns each vᵀv into the variance k(x, x) − vᵀv. The points start at row `first` of the query.
    fn subtract_from_prior(
        &self,
        x: Points<'_>,
        first: usize,
        variances: &mut [f64],
    ) -> Result<()> {
        let mut priors = Scratch::new(x.len());
        self.prior.kernel.diagonal(x, &mut priors);
        for ((row, variance), prior) in (first..).zip(variances).zip(&*priors) {
            let left = prior - *variance;
            if !left.is_finite() {
                return Err(Error::Overflow { what: "the variance", row: Some(row) });
            }
            // Rounding can take a variance a little below zero; only a faulty kernel, this far.
            if left < -1e-4 * prior.abs() {
                return Err(Error::NotPositiveDefinite { what: QUERY, row });
            }
            *variance = left.max(0.0);
        }
        Ok(())
    }

    /// The means, and the lower triangle of K** − VVᵀ. The caller will need `more` numbers.
    fn joint_lower(
        &self,
        x: Points<'_>,
        what: &'static str,
        more: f64,
    ) -> Result<(Vec<f64>, Panels)> {
        let (m, n) = (x.len(), self.training_len());
        memory::check(
            what,
            triangle(m) + m as f64 * n as f64 + more,
            self.memory_limit,
            FEWER_QUERIES,
        )?;
        let (mut means, mut variances) = (vec![0.0; m], vec![0.0; m]);
        let mut solved = Panels::full(0..m, 0..n)?;
        let bands = blocks(0..m, BAND).zip(means.chunks_mut(BAND)).zip(solved.bands(BAND));
        parallel::map(bands, self.flops(m, true), |((rows, means), mut band)| {
            self.project(x.rows(rows), means, Some(&mut band));
        });
        ensure_finite("the mean", &means)?;
        solved.row_squares(&mut variances);
        for rows in blocks(0..m, BAND) {
            self.subtract_from_prior(x.rows(rows.clone()), rows.start, &mut variances[rows])?;
        }

        let mut lower = Gram { kernel: self.prior.kernel, points: x }.lower()?;
        parallel::map(
            lower.bands(BAND).into_iter().rev(),
            (m as f64).powi(2) * n as f64,
            |mut band| {
                band.subtract_product(&solved, &solved);
            },
        );
        variances.iter().enumerate().for_each(|(i, variance)| *lower.get_mut(i, i) = *variance);
        match lower.is_finite() {
            true => Ok((means, lower)),
            false => Err(Error::Overflow { what: "the covariance of the query", row: None }),
        }
    }

    pub(super) fn joint(&self, x: Points<'_>) -> Result<JointPrediction> {
        let m = x.len();
        let (means, lower) = self.joint_lower(x, "the joint covariance", (m as f64).powi(2))?;
        let mut covariance = memory::zero_matrix(m, m)?;
        lower.read_block(0..m, 0..m, covariance.as_mut_slice());
        covariance.fill_upper_triangle_with_lower_triangle();
        Ok(JointPrediction { mean: means.into(), covariance })
    }

    pub(super) fn sample(
        &self,
        x: Points<'_>,
        count: usize,
        normal: &mut dyn FnMut() -> f64,
    ) -> Result<DMatrix<f64>> {
        let m = x.len() as f64;
        memory::check("the samples", m * count as f64, self.memory_limit, "draw fewer at a time")?;
        let (means, lower) = self.joint_lower(x, "sampling", m * (m + count as f64))?;
        let scales = Gram { kernel: self.prior.kernel, points: x }.diagonal();
        let mut draws = PivotedFactor::new(lower, &scales, QUERY)?.times_draws(count, normal)?;
        for draw in draws.as_mut_slice().chunks_mut(x.len().max(1)) {
            vector::add_scaled(draw, 1.0, &means);
        }
        Ok(draws)
    }

    /// The mean at one point, and its covariance with each training point.
    fn project_one(&self, point: Points<'_>) -> Result<(f64, Scratch)> {
        let mut cross = Scratch::new(self.training_len());
        let mut mean = self.prior.mean;
        if let Some((points, solver)) = self.evidence {
            for rows in blocks(0..points.len(), BAND * EDGE) {
                self.prior.kernel.fill(points.rows(rows.clone()), point, &mut cross[rows]);
            }
            mean += vector::dot(&cross, solver.weights.as_slice());
        }
        ensure_finite("the mean", &[mean])?;
        Ok((mean, cross))
    }

    pub(super) fn mean_at(&self, point: Points<'_>) -> Result<f64> {
        Ok(self.project_one(point)?.0)
    }

    pub(super) fn moments_at(&self, point: Points<'_>) -> Result<(f64, f64)> {
        let (mean, mut cross) = self.project_one(point)?;
        if let Some((_, solver)) = self.evidence {
            solver.factor.solve_lower(&mut cross);
        }
        let mut variance = [vector::dot(&cross, &cross)];
        self.subtract_from_prior(point, 0, &mut variance)?;
        Ok((mean, variance[0]))
    }
}

/// The queries in one task. Each task reads the whole factor, so they are as few as keeps a band in
/// cache, and as many for each thread. No query's result depends on which band it is in.
fn band_height(queries: usize, threads: usize) -> usize {
    let tasks = queries.div_ceil(2 * BAND).max(1).next_multiple_of(threads);
    queries.div_ceil(tasks).max(1).next_multiple_of(EDGE)
}
