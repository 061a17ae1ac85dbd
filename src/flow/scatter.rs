//! How tracks and their starts scatter about a field.

use super::track::{StepLayout, length, quantile, sorted};
use crate::Result;
use crate::distribution::Prediction;
use crate::multi_output::MultiPosterior;
use crate::numeric::log_sum_exp;
use nalgebra::DMatrix;
use std::f64::consts::TAU;

/// The share of normal steps whose surprise counts as none.
const USUAL: f64 = 0.9;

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
    pub fn new(layout: &StepLayout, components: &MultiPosterior) -> Result<Self> {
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

    pub fn residuals(&self, predictions: &[Prediction], velocities: &DMatrix<f64>) -> Residuals {
        let deviations = self.deviations(predictions);
        let standardised = velocities
            .map_with_location(|k, j, v| (v - predictions[j].mean[k]) / deviations[(k, j)]);
        Residuals { standardised, deviations }
    }
}

impl Residuals {
    /// Minus each step's log density.
    pub fn surprises(&self) -> Vec<f64> {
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
