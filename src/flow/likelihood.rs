//! The density of a track under a field.
//!
//! Steps count as independent. A track that runs fast does stay fast, but a likelihood that allows for
//! that forgives any steady departure, even a track that runs backwards. Their spread comes from
//! holding each training track out in turn.

use super::FlowField;
use super::scatter::Residuals;
use super::track::{StepLayout, Steps, Track, each_at_once, quantile, stacked};
use crate::data::Inputs;
use crate::numeric::log_sum_exp;
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};

/// The lengths that a whole track is allowed.
const READINGS: usize = 5;

/// A beginning is read for at most this many times the usual extent.
const LONGEST: usize = 4;

impl FlowField {
    /// The log density of each whole track: of its start, and of the velocity in each step.
    ///
    /// # Errors
    /// If a track is invalid, has other columns than the training tracks, has a single time, or has
    /// no direction. The error names it.
    pub fn log_likelihoods(&self, tracks: &[impl Inputs]) -> Result<DVector<f64>> {
        Ok(each_at_once(&self.read(tracks)?, |track| self.log_likelihood(track))?.into())
    }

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
        let StepLayout { steps, usual_extent, .. } = self.layout;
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
