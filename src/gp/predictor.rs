//! The predictive equations: Rasmussen & Williams (2.25) and (2.26), with v = L⁻¹k*.
//!
//! A mean with unknown coefficients adds uᵀu to the variance, their (2.42), for the *loadings*
//! u = Sᵀh − Gᵀk*. A prior is the case with no data, a component the case with part of the kernel,
//! and a derivative the case with k* and h differentiated.
//!
//! Variances come from solves, never from a stored inverse, which would lose twice as many digits.

use super::covariance::lower_triangle;
use super::dense::triangle;
use super::solver::Solver;
use super::trend::Trend;
use super::{Gp, JointPrediction, Prediction};
use crate::data::{Points, ensure_columns};
use crate::error::ensure_finite;
use crate::kernels::{FLOPS_PER_ENTRY, Slope, Term};
use crate::linalg::{
    BAND, Band, EDGE, Panels, PivotedFactor, Scratch, blocks, memory, parallel, vector,
};
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};
use std::borrow::Cow;

pub(crate) const QUERY: &str = "the query";
const FEWER_QUERIES: &str = "use fewer points, use `predict` if each point's own variance will do, or raise the limit with `Gp::with_memory_limit`";

/// A process that has been checked against a query.
pub struct Predictor<'a> {
    /// Of the points, or 0 if no point has shown them.
    pub(super) columns: usize,
    pub(super) kernel: Term<'a>,
    /// Where its slots start in the kernel of the evidence, of which it may be one term.
    pub(super) first_slot: usize,
    pub(super) offset: f64,
    pub(super) trend: Option<Cow<'a, Trend>>,
    /// The column by which the process is differentiated, if it is.
    pub(super) by: Option<usize>,
    /// `None` for a process that is never observed.
    pub(super) noise_variance: Option<f64>,
    pub(super) evidence: Option<Evidence<'a>>,
    pub(super) memory_limit: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Evidence<'a> {
    pub points: Points<'a>,
    pub weights: &'a [f64],
    /// Only variances need it.
    pub solver: Option<&'a Solver>,
}

/// One point's mean, v and u.
pub(super) struct Projection {
    pub mean: f64,
    pub solved: Scratch,
    pub loadings: Scratch,
}

impl<'a> Predictor<'a> {
    /// Checks the query `x`. `trend` is the posterior of a basis, if the mean has one.
    pub(super) fn of_gp(
        gp: &'a Gp,
        x: Points<'_>,
        evidence: Option<Evidence<'a>>,
        trend: Option<&'a Trend>,
    ) -> Result<Self> {
        let evidence = evidence.filter(|evidence| !evidence.points.is_empty());
        let columns = evidence.map_or(x.columns(), |evidence| evidence.points.columns());
        ensure_columns("columns in the query", columns, x.columns())?;
        if evidence.is_none() {
            gp.check_proper(columns)?;
        }
        gp.kernel().check_places(x, QUERY, |row| row)?;
        let values = gp.values();
        Ok(Self {
            columns,
            kernel: values.kernel,
            first_slot: 0,
            offset: values.mean,
            trend: trend.or(gp.mean.known_function()).map(Cow::Borrowed),
            by: None,
            noise_variance: Some(values.noise_variance),
            evidence,
            memory_limit: gp.memory_limit,
        })
    }

    /// A process with no kernel. It needs no `trend` if there are no `columns`, and so no queries.
    pub(crate) fn of_trend(
        trend: Option<Cow<'a, Trend>>,
        columns: usize,
        noise_variance: f64,
        memory_limit: u64,
    ) -> Self {
        let noise_variance = Some(noise_variance);
        Self {
            columns,
            kernel: Term::ZERO,
            first_slot: 0,
            offset: 0.0,
            trend,
            by: None,
            noise_variance,
            evidence: None,
            memory_limit,
        }
    }

    /// The same for a process that is observed with this noise.
    pub(crate) fn with_noise_variance(self, variance: f64) -> Self {
        Self { noise_variance: Some(variance), ..self }
    }

    pub(super) fn training_len(&self) -> usize {
        self.evidence.map_or(0, |evidence| evidence.points.len())
    }

    pub(super) fn solver(&self) -> Option<&'a Solver> {
        self.evidence?.solver
    }

    /// The length of u.
    pub(super) fn rank(&self) -> usize {
        let of_solver = self.solver().map_or(0, |solver| solver.solution.corrections.ncols());
        self.trend.as_ref().map_or(0, |trend| trend.spread.ncols()).max(of_solver)
    }

    /// The cost of the means at `queries` points, with their solves if `is_solved`.
    pub(super) fn flops(&self, queries: usize, is_solved: bool) -> f64 {
        let n = (self.training_len() + self.rank()) as f64;
        queries as f64 * n * (FLOPS_PER_ENTRY + if is_solved { n } else { 0.0 })
    }

    /// The prior covariances of the process at `x` with itself at `others`, if `is_own`, or else with
    /// the function there.
    fn fill(&self, x: Points<'_>, others: Points<'_>, is_own: bool, block: &mut [f64]) {
        match self.by {
            None => self.kernel.fill(x, others, block),
            Some(column) => Slope { kernel: self.kernel, column }.fill(x, others, is_own, block),
        }
    }

    /// The same for one point.
    fn fill_one(&self, point: Points<'_>, others: Points<'_>, is_own: bool) -> Scratch {
        let mut covariances = Scratch::new(others.len());
        for rows in blocks(0..others.len(), BAND * EDGE) {
            let (others, out) = (others.rows(rows.clone()), &mut covariances[rows]);
            // Kernels vectorise over their first argument.
            if self.by.is_none() {
                self.kernel.fill(others, point, out)
            } else {
                self.fill(point, others, is_own, out)
            }
        }
        covariances
    }

    pub(super) fn prior_covariances(&self, others: Points<'_>, point: Points<'_>) -> Scratch {
        self.fill_one(point, others, true)
    }

    /// Each point's variance before vᵀv is taken from it: k** + uᵀu.
    fn ceilings(&self, x: Points<'_>, loadings: &[f64]) -> Scratch {
        let mut ceilings = Scratch::new(x.len());
        match self.by {
            None => self.kernel.diagonal(x, &mut ceilings),
            Some(_) => {
                (0..x.len()).for_each(|i| self.fill(x.row(i), x.row(i), true, &mut ceilings[i..=i]))
            }
        }
        for loadings in loadings.chunks_exact(x.len()) {
            vector::zip_map(&mut ceilings, loadings, |sum, u| sum + u * u);
        }
        ceilings
    }

    /// Sets the `means` at a band of queries that starts at `first_row`. If `solved` is given, sets
    /// its rows to their v, and returns their u as the rows of a column-major block.
    fn project(
        &self,
        x: Points<'_>,
        first_row: usize,
        means: &mut [f64],
        mut solved: Option<&mut Band<'_>>,
    ) -> Result<Scratch> {
        means.fill(0.0);
        let mut loadings =
            Scratch::filled(if solved.is_some() { x.len() * self.rank() } else { 0 }, 0.0);
        if let Some(Evidence { points, weights, .. }) = self.evidence {
            for columns in blocks(0..points.len(), EDGE) {
                let mut block = Scratch::new(x.len() * columns.len());
                self.fill(x, points.rows(columns.clone()), false, &mut block);
                vector::add_product(means, &block, &weights[columns.clone()]);
                if let Some((solved, solver)) = solved.as_mut().zip(self.solver()) {
                    for (loadings, correction) in
                        loadings.chunks_exact_mut(x.len()).zip(solver.corrections())
                    {
                        vector::add_product(loadings, &block, &correction[columns.clone()]);
                    }
                    let first = solved.rows().start;
                    solved.write_block(first..first + x.len(), columns, &block);
                }
            }
        }
        if let Some((solved, solver)) = solved.zip(self.solver().and_then(Solver::dense)) {
            solver.factor.solve_rows(solved);
        }
        loadings.iter_mut().for_each(|loading| *loading = -*loading);
        self.add_prior_mean(x, first_row, means, &mut loadings)?;
        Ok(loadings)
    }

    fn add_prior_mean(
        &self,
        x: Points<'_>,
        first_row: usize,
        means: &mut [f64],
        loadings: &mut [f64],
    ) -> Result<()> {
        if let Some(trend) = &self.trend {
            trend.add(x, self.by, first_row, means, loadings)?;
        }
        means.iter_mut().for_each(|mean| *mean += self.offset);
        match means.iter().position(|mean| !mean.is_finite()) {
            None => Ok(()),
            Some(row) => Err(Error::Overflow { what: "the mean", row: Some(first_row + row) }),
        }
    }

    pub(super) fn means(&self, x: Points<'_>) -> Result<DVector<f64>> {
        let mut means = memory::zeros(x.len())?;
        if let Some(line) = self.on_line() {
            return line.moments(x, &mut means, &mut []).map(|_| means.into());
        }
        let bands = blocks(0..x.len(), BAND).zip(means.chunks_mut(BAND));
        let outcomes = parallel::map(bands, self.flops(x.len(), false), |(rows, means)| {
            self.project(x.rows(rows.clone()), rows.start, means, None).map(drop)
        });
        outcomes.into_iter().collect::<Result<()>>()?;
        Ok(means.into())
    }

    pub(super) fn marginals(&self, x: Points<'_>, with_noise: bool) -> Result<Prediction> {
        let Some(noise_variance) = (if with_noise { self.noise_variance } else { Some(0.0) })
        else {
            let reason = "a component, a derivative or a latent function is never observed, so it has no noise; use `predict`";
            return Err(Error::argument("process", reason));
        };
        let (mut means, mut variances) = (memory::zeros(x.len())?, memory::zeros(x.len())?);
        match self.on_line() {
            Some(line) => drop(line.moments(x, &mut means, &mut variances)?),
            None => self.dense_moments(x, &mut means, &mut variances)?,
        }
        if with_noise {
            variances.iter_mut().for_each(|variance| *variance += noise_variance);
            ensure_finite("the variance", &variances)?;
        }
        Ok(Prediction { mean: means.into(), variance: variances.into() })
    }

    fn dense_moments(&self, x: Points<'_>, means: &mut [f64], variances: &mut [f64]) -> Result<()> {
        let flops = self.flops(x.len(), true);
        let height = band_height(x.len(), parallel::threads(flops));
        let bands = blocks(0..x.len(), height)
            .zip(means.chunks_mut(height).zip(variances.chunks_mut(height)));
        let outcomes = parallel::map(bands, flops, |(rows, (means, variances))| {
            let (x, mut solved) =
                (x.rows(rows.clone()), Panels::full(0..rows.len(), 0..self.training_len())?);
            let loadings = self.project(x, rows.start, means, Some(&mut solved.band()))?;
            solved.row_squares(variances);
            subtract_from(&self.ceilings(x, &loadings), rows.start, variances)
        });
        outcomes.into_iter().collect()
    }

    /// The means, the lower triangle of K** − VVᵀ + UUᵀ, and the [`ceilings`](Self::ceilings). The
    /// caller will need `more` numbers.
    fn joint_lower(
        &self,
        x: Points<'_>,
        what: &'static str,
        more: f64,
    ) -> Result<(Vec<f64>, Panels, Vec<f64>)> {
        let (m, rank) = (x.len(), self.rank());
        let n = if self.on_line().is_some() { 0 } else { self.training_len() };
        memory::check(
            what,
            triangle(m) + m as f64 * (n + 4 * rank) as f64 + more,
            self.memory_limit,
            FEWER_QUERIES,
        )?;
        let (mut means, mut variances) = (vec![0.0; m], vec![0.0; m]);
        let (mut lower, loadings, ceilings) = match self.on_line().filter(|_| m > 0) {
            Some(line) => {
                let loadings = line.moments(x, &mut means, &mut variances)?;
                (
                    line.joint(x)?,
                    DMatrix::from_column_slice(m, rank, &loadings),
                    self.ceilings(x, &loadings).to_vec(),
                )
            }
            None => self.dense_joint(x, &mut means, &mut variances)?,
        };
        lower.add_square(&loadings)?;
        variances.iter().enumerate().for_each(|(i, variance)| *lower.get_mut(i, i) = *variance);
        match lower.is_finite() {
            true => Ok((means, lower, ceilings)),
            false => Err(Error::Overflow { what: "the covariance of the query", row: None }),
        }
    }

    /// Sets the moments, and returns the lower triangle of K** − VVᵀ, then U and the ceilings.
    fn dense_joint(
        &self,
        x: Points<'_>,
        means: &mut [f64],
        variances: &mut [f64],
    ) -> Result<(Panels, DMatrix<f64>, Vec<f64>)> {
        let (m, n, rank) = (x.len(), self.training_len(), self.rank());
        let mut solved = Panels::full(0..m, 0..n)?;
        let bands = blocks(0..m, BAND).zip(means.chunks_mut(BAND)).zip(solved.bands(BAND));
        let bands = parallel::map(bands, self.flops(m, true), |((rows, means), mut band)| {
            self.project(x.rows(rows.clone()), rows.start, means, Some(&mut band))
        });
        let (mut ceilings, mut loadings) = (Vec::new(), memory::zero_matrix(m, rank)?);
        for (rows, band) in blocks(0..m, BAND).zip(bands) {
            let band = band?;
            ceilings.extend_from_slice(&self.ceilings(x.rows(rows.clone()), &band));
            loadings.rows_range_mut(rows).copy_from_slice(&band);
        }
        solved.row_squares(variances);
        subtract_from(&ceilings, 0, variances)?;

        let mut lower = lower_triangle(m, &|rows, columns, block| {
            self.fill(x.rows(rows), x.rows(columns), true, block)
        })?;
        parallel::map(
            lower.bands(BAND).into_iter().rev(),
            (m as f64).powi(2) * n as f64,
            |mut band| {
                band.subtract_product(&solved, &solved);
            },
        );
        Ok((lower, loadings, ceilings))
    }

    pub(super) fn joint(&self, x: Points<'_>) -> Result<JointPrediction> {
        let m = x.len();
        let (means, lower, _) = self.joint_lower(x, "the joint covariance", (m as f64).powi(2))?;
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
        if let Some(trend) = self.trend.as_ref().filter(|_| self.kernel.is_zero()) {
            return trend.sample(x, self.by, count, normal);
        }
        if let Some(draws) = self.sample_on_line(x, count, normal)? {
            return Ok(draws);
        }
        let (means, lower, scales) = self.joint_lower(x, "sampling", m * (m + count as f64))?;
        let mut draws = PivotedFactor::new(lower, &scales, QUERY)?.times_draws(count, normal)?;
        for draw in draws.as_mut_slice().chunks_mut(x.len().max(1)) {
            vector::add_scaled(draw, 1.0, &means);
        }
        Ok(draws)
    }

    /// The mean at one point, and its covariance with each training point. `loadings` may be empty.
    fn mean_and_cross(
        &self,
        point: Points<'_>,
        row: usize,
        loadings: &mut [f64],
    ) -> Result<(f64, Scratch)> {
        let (points, weights) = self
            .evidence
            .map_or((Points::NONE, &[][..]), |evidence| (evidence.points, evidence.weights));
        let cross = self.fill_one(point, points, false);
        let mut mean = [vector::dot(&cross, weights)];
        for (loading, correction) in loadings
            .iter_mut()
            .zip(self.solver().into_iter().flat_map(|solver| solver.corrections()))
        {
            *loading = -vector::dot(&cross, correction);
        }
        self.add_prior_mean(point, row, &mut mean, loadings)?;
        Ok((mean[0], cross))
    }

    pub(super) fn mean_at(&self, point: Points<'_>) -> Result<f64> {
        let Some(line) = self.on_line() else {
            return Ok(self.mean_and_cross(point, 0, &mut [])?.0);
        };
        let mut mean = [0.0];
        line.moments(point, &mut mean, &mut []).map(|_| mean[0])
    }

    pub(super) fn project_one(&self, point: Points<'_>, row: usize) -> Result<Projection> {
        let mut loadings = Scratch::filled(self.rank(), 0.0);
        let (mean, mut solved) = self.mean_and_cross(point, row, &mut loadings)?;
        if let Some(solver) = self.solver() {
            solver.factor.solve_lower(&mut solved);
        }
        Ok(Projection { mean, solved, loadings })
    }

    /// One point's variance, and its ceiling.
    pub(super) fn variance_of(
        &self,
        point: Points<'_>,
        row: usize,
        projection: &Projection,
    ) -> Result<(f64, f64)> {
        let ceiling = self.ceilings(point, &projection.loadings);
        let mut variance = [vector::dot(&projection.solved, &projection.solved)];
        subtract_from(&ceiling, row, &mut variance)?;
        Ok((variance[0], ceiling[0]))
    }

    pub(super) fn moments_at(&self, point: Points<'_>) -> Result<(f64, f64)> {
        if let Some(line) = self.on_line() {
            let (mut mean, mut variance) = ([0.0], [0.0]);
            return line.moments(point, &mut mean, &mut variance).map(|_| (mean[0], variance[0]));
        }
        let projection = self.project_one(point, 0)?;
        Ok((projection.mean, self.variance_of(point, 0, &projection)?.0))
    }
}

/// Turns each vᵀv into a variance. The points start at row `first` of the query.
fn subtract_from(ceilings: &[f64], first: usize, variances: &mut [f64]) -> Result<()> {
    for ((row, variance), ceiling) in (first..).zip(variances).zip(ceilings) {
        let left = ceiling - *variance;
        if !left.is_finite() {
            return Err(Error::Overflow { what: "the variance", row: Some(row) });
        }
        // Rounding can take a variance a little below zero; only a faulty kernel, this far.
        if left < -1e-4 * ceiling.abs() {
            return Err(Error::NotPositiveDefinite { what: QUERY, row });
        }
        *variance = left.max(0.0);
    }
    Ok(())
}

/// The queries in one task. Each task reads the whole factor, so they are as few as keeps a band in
/// cache, and as many for each thread. No query's result depends on which band it is in.
fn band_height(queries: usize, threads: usize) -> usize {
    let tasks = queries.div_ceil(2 * BAND).max(1).next_multiple_of(threads);
    queries.div_ceil(tasks).max(1).next_multiple_of(EDGE)
}
