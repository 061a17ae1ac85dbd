//! How a track goes on.

use super::track::{Track, length, quantile};
use super::{FlowField, Motion};
use crate::data::{Inputs, read_points};
use crate::numeric::{BAND, log_sum_exp, memory, parallel};
use crate::{Error, Result};
use nalgebra::DMatrix;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

/// The extents that a whole track may have, in ascending order.
struct Outlook {
    extents: Vec<f64>,
    probabilities: Vec<f64>,
}

impl Outlook {
    fn quantile(&self, mut fraction: f64) -> f64 {
        let reached = self.probabilities.iter().position(|probability| {
            fraction -= probability;
            fraction < 0.0
        });
        self.extents[reached.unwrap_or(self.extents.len() - 1)]
    }
}

impl FlowField {
    /// How a track is expected to continue: rows (u, v, t) from its last point, for as long as the
    /// training tracks that got so far and its own beginning suggest. If none did, it is one step more.
    ///
    /// The beginning may be a single point. One that runs off the mean flow returns to it as
    /// quickly as the training tracks did.
    ///
    /// # Errors
    /// If the beginning is invalid, or has other columns than the training tracks.
    pub fn predict_path(&self, beginning: &(impl Inputs + ?Sized)) -> Result<DMatrix<f64>> {
        let beginning = self.read_beginning(beginning)?;
        let outlook = self.outlook(&beginning)?;
        Ok(self.follow(&beginning, &outlook, &[0.5], &mut || 0.0)?.remove(0))
    }

    /// `count` ways in which it may continue, in the manner of [`predict_path`](Self::predict_path).
    /// They scatter as held-out tracks do, and each lasts as some training track did.
    ///
    /// # Errors
    /// As [`predict_path`](Self::predict_path), and if the paths would pass the memory limit.
    pub fn sample_paths(
        &self,
        beginning: &(impl Inputs + ?Sized),
        count: usize,
        rng: &mut (impl Rng + ?Sized),
    ) -> Result<Vec<DMatrix<f64>>> {
        let beginning = self.read_beginning(beginning)?;
        let limit = self.components.model().memory_limit;
        memory::check("the paths", self.peak_numbers(count), limit, "draw fewer at a time")?;
        let fractions: Vec<f64> = (0..count).map(|_| rng.random()).collect();
        self.follow(&beginning, &self.outlook(&beginning)?, &fractions, &mut || {
            rng.sample(StandardNormal)
        })
    }

    /// The most numbers that following `count` paths holds at once.
    fn peak_numbers(&self, count: usize) -> f64 {
        let (columns, rows) = (self.dimensions() + 1, self.components.inputs().nrows());
        // Each path has its table and that table's header, and some rows of the step in progress.
        let of_path = (self.steps() + 1) * columns + 12 + 8 * columns;
        // Each thread predicts a band of the paths at a time.
        let at_once = count.min(parallel::threads(f64::INFINITY) * BAND);
        count as f64 * of_path as f64 + (at_once * rows) as f64
    }

    fn read_beginning(&self, beginning: &(impl Inputs + ?Sized)) -> Result<Track> {
        Track::new(&read_points(beginning, "the track")?, self.motion(), Some(self.dimensions()))
    }

    /// Some of the extents of the training tracks that got so far, weighed by how well the phases
    /// that each implies explain the beginning.
    fn outlook(&self, beginning: &Track) -> Result<Outlook> {
        const CANDIDATES: usize = 15;
        let done = beginning.extent();
        let extents = match &self.extents[self.extents.partition_point(|&extent| extent <= done)..]
        {
            [] => vec![done * (1.0 + 1.0 / self.steps() as f64)],
            longer => Vec::from_iter(
                (0..CANDIDATES).map(|k| quantile(longer, (k as f64 + 0.5) / CANDIDATES as f64)),
            ),
        };
        let (steps, mut logs) = (self.first_steps(beginning)?, vec![0.0; extents.len()]);
        if steps.len() > 0 {
            logs = self
                .step_logs(&steps, &Vec::from_iter(extents.iter().map(|extent| done / extent)))?;
        }
        let total = log_sum_exp(logs.iter().copied());
        Ok(Outlook { extents, probabilities: logs.iter().map(|log| (log - total).exp()).collect() })
    }

    /// A path to each of these `fractions` of the `outlook`, by the midpoint rule, with residuals
    /// driven by `normal`.
    fn follow(
        &self,
        beginning: &Track,
        outlook: &Outlook,
        fractions: &[f64],
        normal: &mut dyn FnMut() -> f64,
    ) -> Result<Vec<DMatrix<f64>>> {
        let extents: Vec<f64> =
            fractions.iter().map(|&fraction| outlook.quantile(fraction)).collect();
        let (d, done, n) = (self.dimensions(), beginning.extent(), extents.len());
        let share = done / outlook.quantile(0.5);
        let count = (self.steps() as f64 * (1.0 - share)).round().max(1.0) as usize;
        // A track's own pace counts in full once it has gone a quarter of the way.
        let pace = self.pace
            + (4.0 * share).min(1.0) * (beginning.pace().unwrap_or(self.pace) - self.pace);
        let sizes: Vec<f64> = extents.iter().map(|extent| (extent - done) / count as f64).collect();

        let before = self.first_steps(beginning)?;
        let last = (before.len() > 0).then(|| self.residuals(&before, &[share])).transpose()?;
        let mut z = DMatrix::from_fn(n, d, |_, j| match &last {
            // A field that has seen nothing like this track cannot say that its residual will last.
            Some(last) => last.standardised[(before.len() - 1, j)].clamp(-4.0, 4.0),
            None => normal(),
        });
        let mut paths = vec![DMatrix::from_rows(&vec![beginning.end(); count + 1]); n];
        for k in 0..count {
            z = z.map_with_location(|_, j, z| {
                let rho = self.scatter.correlations[j];
                rho * z + (1.0 - rho * rho).sqrt() * normal()
            });
            let mut velocities = DMatrix::zeros(n, d);
            // The field holds each step's velocity at its middle, which takes a few passes to find.
            for _ in 0..3 {
                let middles = DMatrix::from_fn(n, d + 1, |i, j| match j < d {
                    true => paths[i][(k, j)] + 0.5 * sizes[i] * velocities[(i, j)],
                    false => (done + (k as f64 + 0.5) * sizes[i]) / extents[i],
                });
                velocities = self.velocities(&middles, &z)?;
            }
            for (i, path) in paths.iter_mut().enumerate() {
                for j in 0..=d {
                    path[(k + 1, j)] =
                        path[(k, j)] + sizes[i] * if j < d { velocities[(i, j)] } else { pace };
                }
            }
        }
        match paths.iter().all(|path| path.iter().all(|value| value.is_finite())) {
            true => Ok(paths),
            false => Err(Error::Overflow { what: "the path", row: None }),
        }
    }

    /// The velocities at some points of tracks whose standardised residuals are `z`.
    fn velocities(&self, points: &DMatrix<f64>, z: &DMatrix<f64>) -> Result<DMatrix<f64>> {
        let flow = self.components.predict_observed(points)?;
        let mut velocities = self
            .scatter
            .deviations(&flow)
            .map_with_location(|i, j, deviation| flow[j].mean[i] + deviation * z[(i, j)]);
        for mut velocity in velocities.row_iter_mut().filter(|_| self.motion() == Motion::Direction)
        {
            velocity /= length(velocity.iter().copied()).max(f64::MIN_POSITIVE);
        }
        Ok(velocities)
    }
}
