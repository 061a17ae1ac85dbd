//! A solver's moments, with the mean and the noise added.
//!
//! A mean with unknown coefficients adds uᵀu to the variance, Rasmussen & Williams (2.42), for the
//! *loadings* u = Sᵀh − Gᵀk*. A prior is the case with no data, a component the case with part of the
//! kernel, and a derivative the case with k* and h differentiated.

use crate::data::{KnownNoise, QUERY, ensure_columns};
use crate::fit::Doubt;
use crate::gp::{Gp, Trend};
use crate::kernels::{Term, Tree};
use crate::numeric::{Points, Scratch, blocks, memory, parallel, vector};
use crate::solver::{Evidence, Moments, Query};
use crate::{Error, Result};
use nalgebra::DVector;
use std::borrow::Cow;
use std::sync::OnceLock;

/// A process that has been checked against a query.
#[derive(Clone)]
pub struct Predictor<'a> {
    /// Of the points, or 0 if no point has shown them.
    pub(crate) columns: usize,
    pub(crate) kernel: Term<'a>,
    /// Where its slots start in the kernel of the evidence, of which it may be one term.
    pub(crate) first_slot: usize,
    pub(crate) offset: f64,
    pub(crate) trend: Option<Cow<'a, Trend>>,
    /// The column by which the process is differentiated, if it is.
    pub(crate) by: Option<usize>,
    /// `None` for a process that is never observed.
    pub(crate) noise_variance: Option<f64>,
    /// That of the training rows, and where its typical value is kept for new ones.
    pub(crate) known_noise: Option<(&'a dyn KnownNoise, &'a OnceLock<f64>)>,
    pub(crate) evidence: Evidence<'a>,
    pub(crate) memory_limit: u64,
    /// Of a fitted process. The methods in this file leave them out.
    pub(crate) members: Option<&'a dyn Members>,
    /// Which part of its process it is, unless the whole.
    pub(crate) part: Option<Part<'a>>,
    /// Whether it serves only points that lie beyond the end of a stream.
    pub(crate) is_ahead: bool,
}

/// The same process at other values of its parameters.
pub(crate) trait Members: Sync {
    fn doubt(&self) -> &Doubt;

    /// For a query that the fitted process has checked.
    fn predictor(&self, index: usize, is_ahead: bool) -> Result<Predictor<'_>>;
}

#[derive(Clone, Copy)]
pub(crate) enum Part<'a> {
    Term { tree: &'a Tree, first_slot: usize },
    Mean,
}

impl<'a> Predictor<'a> {
    /// Checks the query `x`. `trend` is the posterior of a basis, if the mean has one.
    pub(crate) fn of_gp(
        gp: &'a Gp,
        x: Points<'_>,
        evidence: Evidence<'a>,
        trend: Option<&'a Trend>,
    ) -> Result<Self> {
        let is_prior = evidence.points.is_empty();
        let columns = if is_prior { x.columns() } else { evidence.points.columns() };
        ensure_columns("columns in the query", columns, x.columns())?;
        if is_prior {
            gp.check_proper(columns)?;
        }
        gp.kernel().check_points(x, QUERY, |row| row)?;
        let values = gp.values();
        Ok(Self {
            columns,
            kernel: values.kernel,
            first_slot: 0,
            offset: values.mean,
            trend: trend.or(gp.mean.known_function()).map(Cow::Borrowed),
            by: None,
            noise_variance: Some(values.noise_variance),
            known_noise: None,
            evidence,
            memory_limit: gp.memory_limit,
            members: None,
            part: None,
            is_ahead: false,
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
            known_noise: None,
            evidence: Evidence::none(),
            memory_limit,
            members: None,
            part: None,
            is_ahead: false,
        }
    }

    pub(crate) fn query<'b>(&'b self, x: Points<'b>) -> Query<'b> {
        let Self { kernel, first_slot, by, memory_limit, .. } = *self;
        Query { x, kernel, first_slot, by, solution: self.evidence.solution, memory_limit }
    }

    /// Refuses the draw of a whole function, which is a sum over all the rows, if the solver's sums are not accurate.
    pub(crate) fn check_global(&self) -> Result<()> {
        let reason = "Vecchia's approximation has no draws of whole functions; use `sample` on all the points at once, which takes linear time";
        if self.evidence.method().is_local() {
            Err(Error::argument("process", reason))
        } else {
            Ok(())
        }
    }

    /// The length of u.
    pub(crate) fn rank(&self) -> usize {
        self.trend
            .as_ref()
            .map_or(0, |trend| trend.spread.ncols())
            .max(self.evidence.solution.corrections.rank())
    }

    /// Runs `predict` on points that start at row `first` of the query, and adds the mean's part to what it
    /// sets. Those `variances` may be empty. Returns its result, and u as the rows of a column-major block.
    pub(crate) fn project<R>(
        &self,
        x: Points<'_>,
        first: usize,
        [means, variances]: [&mut [f64]; 2],
        predict: impl FnOnce(Query<'_>, Moments<'_>) -> Result<R>,
    ) -> Result<(R, Scratch)> {
        let rank = if variances.is_empty() { 0 } else { self.rank() };
        let of_trend = self.trend.as_ref().map_or(0, |trend| trend.features.count);
        memory::check(
            "the prediction",
            (rank + of_trend) as f64 * x.len() as f64,
            self.memory_limit,
            "use fewer queries",
        )?;
        let mut loadings = Scratch::filled(x.len() * rank, 0.0);
        let result = predict(self.query(x), Moments { means, variances, loadings: &mut loadings })?;
        if let Some(trend) = &self.trend {
            trend.add(x, self.by, first, means, &mut loadings)?;
        }
        means.iter_mut().for_each(|mean| *mean += self.offset);
        if let Some(row) = means.iter().position(|mean| !mean.is_finite()) {
            return Err(Error::Overflow { what: "the mean", row: Some(first + row) });
        }
        loadings
            .chunks_exact(x.len())
            .for_each(|u| vector::zip_map(variances, u, |sum, u| sum + u * u));
        for (i, variance) in variances.iter_mut().enumerate() {
            // Rounding can take a variance a little below zero; only a faulty kernel, this far.
            let is_faulty = || *variance < -1e-4 * self.prior_variance(x, &loadings, i).abs();
            match *variance {
                0.0..f64::INFINITY => {}
                _ if !variance.is_finite() => {
                    return Err(Error::Overflow { what: "the variance", row: Some(first + i) });
                }
                _ if is_faulty() => {
                    return Err(Error::NotPositiveDefinite { what: QUERY, row: first + i });
                }
                _ => *variance = 0.0,
            }
        }
        Ok((result, loadings))
    }

    /// One point's variance before the data takes from it, k** + uᵀu, which is the scale of its rounding.
    pub(crate) fn prior_variance(&self, x: Points<'_>, loadings: &[f64], row: usize) -> f64 {
        let squares = loadings.iter().skip(row).step_by(x.len()).map(|u| u * u);
        self.query(x.row(row)).prior_variances()[0] + squares.sum::<f64>()
    }

    /// The means, and the variances if they are wanted.
    pub(super) fn moments(&self, x: Points<'_>, with_variances: bool) -> Result<[DVector<f64>; 2]> {
        let (mut means, mut variances) =
            (memory::zeros(x.len())?, memory::zeros(x.len() * usize::from(with_variances))?);
        if !x.is_empty() {
            let method = self.evidence.method();
            let (height, flops) = method.bands(self.query(x), with_variances);
            let mut parts = variances.chunks_mut(height);
            let bands = blocks(0..x.len(), height).zip(means.chunks_mut(height));
            let bands = Vec::from_iter(
                bands.map(|(rows, means)| (rows, [means, parts.next().unwrap_or_default()])),
            );
            let outcomes = parallel::map(bands, flops, |(rows, out)| {
                self.project(x.rows(rows.clone()), rows.start, out, |query, out| {
                    method.moments(query, out)
                })
                .map(drop)
            });
            outcomes.into_iter().collect::<Result<()>>()?;
        }
        Ok([means.into(), variances.into()])
    }

    pub(crate) fn means(&self, x: Points<'_>) -> Result<DVector<f64>> {
        self.moments(x, false).map(|[means, _]| means)
    }

    /// The mean at one point, and the variance or else 0.
    pub(crate) fn moments_at(&self, point: Points<'_>, with_variance: bool) -> Result<(f64, f64)> {
        let (mut mean, mut variance) = ([0.0], [0.0]);
        let out = [&mut mean[..], &mut variance[..usize::from(with_variance)]];
        self.project(point, 0, out, |query, out| self.evidence.method().moments_at(query, out))?;
        Ok((mean[0], variance[0]))
    }

    /// One point's moments, with its v and u.
    pub(crate) fn project_one(&self, point: Points<'_>, row: usize) -> Result<Projection> {
        let (mut mean, mut variance) = ([0.0], [0.0]);
        let (solved, loadings) = self.project(
            point,
            row,
            [&mut mean, &mut variance],
            |query, Moments { means, variances, loadings }| {
                let v = self.evidence.predict_one(query, Moments { means, variances, loadings });
                // A solver's own means may have more digits than the sum.
                let own = self.evidence.root.predictions();
                own.map_or(Ok(()), |own| {
                    own.moments_at(query, Moments { means, variances: &mut [], loadings })
                })
                .map(|()| v)
            },
        )?;
        Ok(Projection { mean: mean[0], variance: variance[0], solved, loadings })
    }
}

pub(crate) struct Projection {
    pub mean: f64,
    pub variance: f64,
    pub solved: Scratch,
    pub loadings: Scratch,
}
