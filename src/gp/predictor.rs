//! The predictive equations: Rasmussen & Williams (2.25) and (2.26), with v = L⁻¹k*.
//!
//! A mean with unknown coefficients adds uᵀu to the variance, their (2.42), for the *loadings*
//! u = Sᵀh − Gᵀk*. A prior is the case with no data, a component the case with part of the kernel,
//! and a derivative the case with k* and h differentiated.
//!
//! Variances come from solves, never from a stored inverse, which would lose twice as many digits.

use super::solver::Solver;
use super::trend::Trend;
use super::{Gp, Prediction};
use crate::data::{Points, QUERY, ensure_columns, typical_noise};
use crate::kernels::{FLOPS_PER_ENTRY, Slope, Term};
use crate::linalg::{BAND, Band, EDGE, Panels, Scratch, blocks, memory, parallel, vector};
use crate::{Error, Result};
use nalgebra::DVector;
use std::borrow::Cow;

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
    /// That of the training rows, which new ones are taken to be like.
    pub(super) known_noise: &'a [f64],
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
            known_noise: &[],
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
            known_noise: &[],
            evidence: None,
            memory_limit,
        }
    }

    /// The same for a process that is observed with this noise.
    pub(crate) fn with_noise_variance(self, variance: f64) -> Self {
        Self { noise_variance: Some(variance), ..self }
    }

    /// The same for rows that had this known noise too.
    pub(crate) fn with_known_noise(self, known_noise: &'a [f64]) -> Self {
        Self { known_noise, ..self }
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
    pub(super) fn fill(&self, x: Points<'_>, others: Points<'_>, is_own: bool, block: &mut [f64]) {
        match self.by {
            None => self.kernel.fill(x, others, block),
            Some(column) => Slope { kernel: self.kernel, column }.fill(x, others, is_own, block),
        }
    }

    /// The same for one point.
    pub(super) fn fill_one(&self, point: Points<'_>, others: Points<'_>, is_own: bool) -> Scratch {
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
    pub(super) fn ceilings(&self, x: Points<'_>, loadings: &[f64]) -> Scratch {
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
    pub(super) fn project(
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

    pub(super) fn add_prior_mean(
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
        let prediction = Prediction::new(means.into(), variances.into());
        match with_noise {
            true => {
                prediction.observed(noise_variance, typical_noise(self.known_noise, noise_variance))
            }
            false => Ok(prediction),
        }
    }

    fn dense_moments(&self, x: Points<'_>, means: &mut [f64], variances: &mut [f64]) -> Result<()> {
        let flops = self.flops(x.len(), true);
        let height = band_height(x.len(), parallel::threads(flops));
        let bands = blocks(0..x.len(), height)
            .zip(means.chunks_mut(height).zip(variances.chunks_mut(height)));
        let outcomes = parallel::map(bands, flops, |(rows, (means, variances))| {
            let x = x.rows(rows.clone());
            let mut solved = Panels::full(0..rows.len(), 0..self.training_len())?;
            let loadings = self.project(x, rows.start, means, Some(&mut solved.band()))?;
            solved.row_squares(variances);
            subtract_from(&self.ceilings(x, &loadings), rows.start, variances)
        });
        outcomes.into_iter().collect()
    }
}

/// Turns each vᵀv into a variance. The points start at row `first` of the query.
pub(super) fn subtract_from(ceilings: &[f64], first: usize, variances: &mut [f64]) -> Result<()> {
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
