//! The predictive equations on a line. No query costs more for there being more rows.

use super::Line;
use super::dynamics::{Dynamics, PerState};
use super::kalman::Kalman;
use super::means::StateMeans;
use super::timeline::{Order, SEGMENT, Timeline};
use crate::Result;
use crate::data::Points;
use crate::error::ensure_finite;
use crate::gp::predictor::Predictor;
use crate::gp::slopes::Moment;
use crate::linalg::{Panels, Scratch, memory, parallel, vector};
use nalgebra::{DMatrix, DVector};

/// A predictor whose solver is a [`Line`].
pub(in crate::gp) struct OnLine<'a> {
    predictor: &'a Predictor<'a>,
    line: &'a Line,
    kalman: &'a Kalman,
    is_slope: bool,
}

impl Predictor<'_> {
    pub(in crate::gp) fn on_line(&self) -> Option<OnLine<'_>> {
        let line = self.evidence?.solver?.line()?;
        Some(OnLine {
            predictor: self,
            line,
            kalman: &line.factored.factor,
            is_slope: self.by.is_some(),
        })
    }

    /// Draws in time that is linear in the rows and the queries, if that is possible and quicker
    /// than factoring the queries' covariance.
    pub(in crate::gp) fn sample_on_line(
        &self,
        x: Points<'_>,
        count: usize,
        normal: &mut dyn FnMut() -> f64,
    ) -> Result<Option<DMatrix<f64>>> {
        let (m, n, draws) = (x.len() as f64, self.training_len() as f64, count as f64);
        let is_quicker = |dynamics: &Dynamics| {
            let row = dynamics.flops_per_row();
            m > 4096.0
                || 4.0 * draws * (n + m) * row
                    < m * m * (m / 3.0 + 2.0 * draws + 0.1 * row) + n * row
        };
        if let Some(on_line) = self.on_line().filter(|_| !x.is_empty()) {
            return is_quicker(&on_line.kalman.dynamics)
                .then(|| on_line.sample(x, count, normal))
                .transpose();
        }
        let is_prior = self.evidence.is_none() && self.rank() == 0;
        let Some(dynamics) =
            Dynamics::if_faster(self.kernel, x).filter(|dynamics| is_prior && is_quicker(dynamics))
        else {
            return Ok(None);
        };
        let reader = dynamics.reader(0..usize::MAX, self.by.is_some());
        let Ok((kalman, _)) = Kalman::new(dynamics, Timeline::new(&[]).into(), Vec::new(), &[])?
        else {
            return Ok(None);
        };
        let draws = self.add_means(x, count, &mut |times, order, draw| {
            kalman.draw(&reader, times, draw, normal);
            order.unsort(draw);
            Ok(())
        });
        draws.map(Some)
    }

    /// The means plus each of `count` deviations, which `deviate` sets given the sorted times.
    fn add_means(
        &self,
        x: Points<'_>,
        count: usize,
        deviate: &mut Deviate<'_>,
    ) -> Result<DMatrix<f64>> {
        let (means, order) = (self.means(x)?, Order::of(x.column(0)));
        let (times, mut draws) = (order.sorted(x.column(0)), memory::zero_matrix(x.len(), count)?);
        for draw in draws.as_mut_slice().chunks_mut(x.len()) {
            deviate(&times, &order, draw)?;
            vector::add_scaled(draw, 1.0, means.as_slice());
            ensure_finite("the draw", draw)?;
        }
        Ok(draws)
    }
}

type Deviate<'a> = dyn FnMut(&[f64], &Order, &mut [f64]) -> Result<()> + 'a;

/// Sets a value for each of some sorted times.
type Work<'a> = dyn Fn(&[f64], &mut [f64]) + Sync + 'a;

impl OnLine<'_> {
    fn reader(&self) -> PerState {
        let first = self.predictor.first_slot;
        self.kalman.dynamics.reader(first..first + self.predictor.kernel.theta.len(), self.is_slope)
    }

    /// Sets `values`, in the order given, by `work` on runs of the sorted `times`.
    fn in_order(&self, (times, order): (&[f64], &Order), values: &mut [f64], work: &Work<'_>) {
        const RUN: usize = 16 * SEGMENT;
        let rows = self.kalman.noise.len().min(SEGMENT * times.len()) + times.len();
        let runs = times.chunks(RUN).zip(values.chunks_mut(RUN));
        let flops = if times.len() > RUN {
            rows as f64 * self.kalman.dynamics.flops_per_row()
        } else {
            0.0
        };
        parallel::map(runs, flops, |(times, values)| work(times, values));
        order.unsort(values);
    }

    fn read(&self, means: &StateMeans, queries: (&[f64], &Order), values: &mut [f64]) {
        let reader = self.reader();
        self.in_order(queries, values, &|times, values| {
            self.kalman.read(means, &reader, times, values)
        });
    }

    /// Sets the `means`, and returns each point's u as a row of a column-major block, or nothing.
    fn project(
        &self,
        x: Points<'_>,
        queries: (&[f64], &Order),
        means: &mut [f64],
        with_loadings: bool,
    ) -> Result<Scratch> {
        let state_means = self.line.means();
        self.read(&state_means[0], queries, means);
        let mut loadings =
            Scratch::filled(x.len() * self.predictor.rank() * usize::from(with_loadings), 0.0);
        loadings
            .chunks_mut(x.len())
            .zip(&state_means[1..])
            .for_each(|(loadings, means)| self.read(means, queries, loadings));
        loadings.iter_mut().for_each(|loading| *loading = -*loading);
        let by = self.is_slope.then_some(0);
        let offset = if self.is_slope { 0.0 } else { self.predictor.offset };
        if let Some(trend) = &self.predictor.trend {
            trend.add(x, by, 0, means, &mut loadings)?;
        }
        means.iter_mut().for_each(|mean| *mean += offset);
        ensure_finite("the mean", means).map(|()| loadings)
    }

    /// Sets the `means`, and the `covariances` at each point with an `other` process, unless they are
    /// empty. Returns the loadings.
    fn covariances(
        &self,
        other: Option<&Self>,
        x: Points<'_>,
        means: &mut [f64],
        covariances: &mut [f64],
    ) -> Result<Scratch> {
        if x.is_empty() {
            return Ok(Scratch::new(0));
        }
        // The order and a sorted copy, and for each process the basis and its loadings.
        let of_trend = self.predictor.trend.as_ref().map_or(0, |trend| trend.features.count);
        let each = 5 + of_trend + self.predictor.rank() * (1 + other.iter().count());
        self.line.check_memory(
            "the prediction",
            each as f64 * x.len() as f64,
            self.predictor.memory_limit,
        )?;
        let order = Order::of(x.column(0));
        let queries = (&*order.sorted(x.column(0)), &order);
        let theirs = other.map(|other| other.project(x, queries, means, true)).transpose()?;
        let loadings = self.project(x, queries, means, !covariances.is_empty())?;
        if !covariances.is_empty() {
            let readers = [self.reader(), other.unwrap_or(self).reader()];
            self.in_order(queries, covariances, &|times, values| {
                self.kalman.each_query(times, readers.each_ref(), &mut |i, a, b| {
                    values[i] = a.iter().zip(b).map(|(a, b)| a * b).sum()
                });
            });
            for (k, (ours, theirs)) in
                loadings.iter().zip(&**theirs.as_ref().unwrap_or(&loadings)).enumerate()
            {
                covariances[k % x.len()] += ours * theirs;
            }
            ensure_finite("the variance", covariances)?;
        }
        Ok(loadings)
    }

    /// Sets the `means`, and the `variances` unless they are empty. Returns the loadings.
    pub fn moments(
        &self,
        x: Points<'_>,
        means: &mut [f64],
        variances: &mut [f64],
    ) -> Result<Scratch> {
        let loadings = self.covariances(None, x, means, variances)?;
        variances.iter_mut().for_each(|variance| *variance = variance.max(0.0));
        Ok(loadings)
    }

    /// The slope of a moment, for a kernel with a derivative. The variance's is 2·cov(f, f′).
    pub fn slopes(self, x: Points<'_>, moment: Moment) -> Result<DMatrix<f64>> {
        let (slope, mut means) = (Self { is_slope: true, ..self }, memory::zeros(x.len())?);
        if moment == Moment::Mean {
            slope.moments(x, &mut means, &mut [])?;
            return Ok(DMatrix::from_vec(x.len(), 1, means));
        }
        let mut covariances = memory::zero_matrix(x.len(), 1)?;
        self.covariances(Some(&slope), x, &mut means, covariances.as_mut_slice())?;
        Ok(covariances * 2.0)
    }

    /// The lower triangle of K** − k*ᵀA⁻¹k*.
    pub fn joint(&self, x: Points<'_>) -> Result<Panels> {
        self.kalman.joint(&self.reader(), x.column(0))
    }

    /// Matheron's rule: a draw of the prior, less the posterior mean for its own observations.
    fn sample(
        &self,
        x: Points<'_>,
        count: usize,
        normal: &mut dyn FnMut() -> f64,
    ) -> Result<DMatrix<f64>> {
        let of_trend = self.predictor.trend.as_ref().map_or(0, |trend| trend.features.count);
        let numbers =
            (7 + of_trend + count) as f64 * x.len() as f64 + 4.0 * self.kalman.noise.len() as f64;
        self.line.check_memory("the samples", numbers, self.predictor.memory_limit)?;
        let mut explained = memory::zeros(x.len())?;
        self.predictor.add_means(x, count, &mut |times, order, draw| {
            let mut observed = DVector::from(self.kalman.draw(&self.reader(), times, draw, normal));
            order.unsort(draw);
            let coefficients = self.line.factored.whiten(&mut observed);
            self.read(
                &self.kalman.state_means(observed.as_slice()),
                (times, order),
                &mut explained,
            );
            if let Some((trend, coefficients)) = self.predictor.trend.as_deref().zip(coefficients) {
                let trend = crate::gp::Trend { coefficients, ..trend.clone() };
                trend.add(x, self.predictor.by, 0, &mut explained, &mut [])?;
            }
            vector::add_scaled(draw, -1.0, &explained);
            Ok(())
        })
    }
}
