//! The density of a track under a field.
//!
//! Steps count as independent. A track that runs fast does stay fast, but a likelihood that allows for
//! that forgives any steady departure, even a track that runs backwards. Their spread comes from
//! holding each training track out in turn.

use super::field::Layout;
use super::prior::stacked;
use super::track::{Steps, Track, length};
use super::{FlowField, quantile, sorted};
use crate::linalg::log_sum_exp;
use crate::multi_output::MultiPosterior;
use crate::{Error, Prediction, Result};
use nalgebra::DMatrix;
use std::f64::consts::TAU;

/// The share of normal steps whose surprise counts as none.
const USUAL: f64 = 0.9;

/// The lengths that a whole track is allowed.
const READINGS: usize = 5;

/// A beginning is read for at most this many times the usual extent.
const LONGEST: usize = 4;

/// How tracks scatter about the field.
#[derive(Clone, Debug)]
pub(super) struct Scatter {
    /// For each component, how much wider held-out tracks fall than the GP expects.
    inflations: Vec<f64>,
    /// Of one step's residual with the next. Only predicted paths use them.
    pub correlations: Vec<f64>,
    least_deviation: f64,
    /// The surprise, or minus the log density, that a usual step stays under.
    pub allowance: f64,
}

/// Some steps' distance from the field. Each table has a column for each component.
pub(super) struct Residuals {
    pub standardised: DMatrix<f64>,
    deviations: DMatrix<f64>,
}

impl Scatter {
    pub fn new(layout: &Layout, components: &MultiPosterior) -> Result<Self> {
        let ((n, d), count) = (components.targets().shape(), layout.steps);
        let held_out =
            (0..d).map(|j| components.output(j)?.cross_validate((0..n).map(|row| row / count)));
        let held_out = held_out.collect::<Result<Vec<_>>>()?;
        let mut scatter = Self {
            inflations: vec![1.0; d],
            correlations: vec![0.0; d],
            least_deviation: layout.least_deviation,
            allowance: 0.0,
        };
        for (j, z) in scatter
            .residuals(&held_out, components.targets())
            .standardised
            .column_iter()
            .enumerate()
        {
            let pairs = || (1..n).filter(|row| row % count != 0).map(|row| (z[row - 1], z[row]));
            let squares: f64 = pairs().map(|(a, b)| 0.5 * (a * a + b * b)).sum();
            // One more pair, with no correlation, settles the case of residuals that are all but 0.
            scatter.correlations[j] =
                (pairs().map(|(a, b)| a * b).sum::<f64>() / (squares + 1.0)).clamp(0.0, 0.95);
            scatter.inflations[j] = (z.norm_squared() / n as f64).sqrt().max(1.0);
        }
        let surprises = scatter.residuals(&held_out, components.targets()).surprises();
        Ok(Self { allowance: quantile(&sorted(surprises), USUAL), ..scatter })
    }

    /// The standard deviation of a track's velocity, given the GP's predictions of observations.
    pub fn deviations(&self, predictions: &[Prediction]) -> DMatrix<f64> {
        DMatrix::from_fn(predictions[0].mean.len(), predictions.len(), |k, j| {
            self.inflations[j] * predictions[j].variance[k].sqrt().hypot(self.least_deviation)
        })
    }

    fn residuals(&self, predictions: &[Prediction], velocities: &DMatrix<f64>) -> Residuals {
        let deviations = self.deviations(predictions);
        let standardised = velocities
            .map_with_location(|k, j, v| (v - predictions[j].mean[k]) / deviations[(k, j)]);
        Residuals { standardised, deviations }
    }
}

impl Residuals {
    /// Minus each step's log density.
    fn surprises(&self) -> Vec<f64> {
        let each = self
            .standardised
            .zip_map(&self.deviations, |z, deviation| 0.5 * (z * z + TAU.ln()) + deviation.ln());
        each.column_sum().data.into()
    }
}

/// A kernel density estimate of where tracks begin.
#[derive(Clone, Debug)]
pub(super) struct Starts {
    pub places: Vec<Vec<f64>>,
    bandwidths: Vec<f64>,
    /// The surprise that a usual start stays under.
    pub allowance: f64,
}

impl Starts {
    pub fn new(places: Vec<Vec<f64>>, least_bandwidth: f64) -> Self {
        let (n, d) = (places.len() as f64, places[0].len());
        let bandwidth = |j: usize| {
            let centre: f64 = places.iter().map(|place| place[j] / n).sum();
            let deviation = length(places.iter().map(|place| place[j] - centre)) / n.sqrt();
            // Scott's rule.
            (deviation * n.powf(-1.0 / (d as f64 + 4.0))).max(least_bandwidth)
        };
        let starts = Self { bandwidths: (0..d).map(bandwidth).collect(), places, allowance: 0.0 };
        let held_out = starts
            .places
            .iter()
            .enumerate()
            .map(|(i, place)| starts.surprise(place, (n > 1.0).then_some(i)));
        Self { allowance: quantile(&sorted(held_out), USUAL), ..starts }
    }

    /// Minus the log density of a start, with one of the training tracks perhaps `left_out`.
    pub fn surprise(&self, place: &[f64], left_out: Option<usize>) -> f64 {
        let others = self.places.iter().enumerate().filter(|&(i, _)| Some(i) != left_out);
        let logs = others.clone().map(|(_, other)| {
            -0.5 * self
                .bandwidths
                .iter()
                .enumerate()
                .map(|(j, width)| ((place[j] - other[j]) / width).powi(2))
                .sum::<f64>()
        });
        let normaliser: f64 = self.bandwidths.iter().map(|width| width.ln() + 0.5 * TAU.ln()).sum();
        normaliser + (others.count() as f64).ln() - log_sum_exp(logs)
    }
}

impl FlowField {
    /// The residuals of some steps, for each of the `shares` of a whole track that they may be.
    pub(super) fn residuals(&self, steps: &Steps, shares: &[f64]) -> Result<Residuals> {
        let points = stacked(shares.iter().map(|&share| steps.inputs(share)));
        self.residuals_at(&points, &stacked(shares.iter().map(|_| steps.velocities.clone())))
    }

    fn residuals_at(&self, points: &DMatrix<f64>, velocities: &DMatrix<f64>) -> Result<Residuals> {
        Ok(self.scatter.residuals(&self.components.predict_observed(points)?, velocities))
    }

    /// Likewise the steps' surprises, share after share.
    pub(super) fn surprises(&self, steps: &Steps, shares: &[f64]) -> Result<Vec<f64>> {
        Ok(self.residuals(steps, shares)?.surprises())
    }

    /// Likewise their log density under each share.
    pub(super) fn step_logs(&self, steps: &Steps, shares: &[f64]) -> Result<Vec<f64>> {
        let surprises = self.surprises(steps, shares)?;
        Ok(surprises.chunks(steps.len()).map(|own| -own.iter().sum::<f64>()).collect())
    }

    /// The share of a whole track that this `extent` is, if it lasts as a short, a middling or a long
    /// training track does.
    pub(super) fn shares(&self, extent: f64) -> [f64; READINGS] {
        [0.1, 0.3, 0.5, 0.7, 0.9].map(|fraction| extent / quantile(&self.extents, fraction))
    }

    /// Cuts a beginning into steps of about the usual size. Less than half of one is mostly noise, and
    /// counts as none.
    pub(super) fn first_steps(&self, beginning: &Track) -> Result<Steps> {
        let Layout { steps, usual_extent, .. } = self.layout;
        let count = (steps as f64 * beginning.extent() / usual_extent).round().min(steps as f64);
        beginning.steps(count as usize)
    }

    /// The log density of a whole track.
    pub(super) fn log_likelihood(&self, track: &Track) -> Result<f64> {
        track.ensure_whole()?;
        let of_steps = self.step_logs(&track.steps(self.steps())?, &[1.0])?[0];
        finite(of_steps - self.starts.surprise(&track.start(), None))
    }

    /// The log density of each beginning of a track, averaged over how long it may go on: of its start
    /// alone, of half a usual step, of one, and so on.
    ///
    /// All tracks are cut at the same lengths, since the size of a step changes its noise, and with
    /// that which field it favours.
    pub(super) fn logs_of_beginnings(&self, track: &Track) -> Result<Vec<f64>> {
        let half = 0.5 * self.layout.usual_extent / self.steps() as f64;
        let count = ((track.extent() / half + 1e-6) as usize).min(2 * LONGEST * self.steps());
        let of_start = finite(-self.starts.surprise(&track.start(), None))?;
        if count == 0 {
            return Ok(vec![of_start]);
        }
        // The last step of each beginning, and the shares that put its middle at the right phase.
        let last = (0..count).map(|i| {
            let (from, size) = (half * (i - i % 2) as f64, half * (1 + i % 2) as f64);
            Ok((track.steps_of(from, size, 1)?, self.shares(2.0 * from + size)))
        });
        let last = last.collect::<Result<Vec<_>>>()?;
        let each = || last.iter().flat_map(|(step, shares)| shares.map(|share| (step, share)));
        let points = stacked(each().map(|(step, share)| step.inputs(share)));
        let velocities = stacked(each().map(|(step, _)| step.velocities.clone()));
        let (mut logs, mut before) = (vec![of_start], [of_start; READINGS]);
        for (i, own) in
            self.residuals_at(&points, &velocities)?.surprises().chunks(READINGS).enumerate()
        {
            let sums = std::array::from_fn(|reading| before[reading] - own[reading]);
            logs.push(finite(log_sum_exp(sums.into_iter()) - (READINGS as f64).ln())?);
            if i % 2 == 1 {
                before = sums;
            }
        }
        Ok(logs)
    }
}

fn finite(log: f64) -> Result<f64> {
    Some(log)
        .filter(|log| log.is_finite())
        .ok_or(Error::Overflow { what: "the likelihood", row: None })
}
