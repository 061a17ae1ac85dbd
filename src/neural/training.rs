//! The settings of a training run.

use super::architecture::ensure_positive;
use super::{Tasks, TrainingProgress};
use crate::Result;
use crate::error::ensure_within;
use std::fmt;
use std::ops::ControlFlow;
use std::path::PathBuf;

/// The settings of [`train`](super::NeuralProcess::train).
///
/// ```
/// use covary::neural::{Tasks, TrainingOptions};
/// use covary::prelude::*;
///
/// let held_out = Tasks::from_gp(Gp::new(Matern::new(1.0)), &[(0.0, 5.0)]);
/// let training = TrainingOptions::new(20_000)
///     .with_seed(7)
///     .with_validation(&held_out)
///     .with_checkpoint("model.safetensors");
/// ```
pub struct TrainingOptions<'a> {
    pub(super) steps: usize,
    pub(super) batch_size: Option<usize>,
    pub(super) learning_rate: f64,
    pub(super) seed: u64,
    pub(super) interval: usize,
    pub(super) validation: Option<Tasks<'a>>,
    pub(super) checkpoint: Option<PathBuf>,
    pub(super) progress: Option<Box<TrainingCallback<'a>>>,
}

type TrainingCallback<'a> = dyn FnMut(&TrainingProgress) -> ControlFlow<()> + Send + 'a;

impl fmt::Debug for TrainingOptions<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("TrainingOptions");
        fields.field("steps", &self.steps).field("learning_rate", &self.learning_rate);
        fields.field("seed", &self.seed).finish_non_exhaustive()
    }
}

impl<'a> TrainingOptions<'a> {
    /// A run of 1 to 10⁹ steps of Adam. Some thousands give a fair model, and more a better one.
    pub fn new(steps: usize) -> Self {
        Self {
            steps,
            batch_size: None,
            learning_rate: 2e-3,
            seed: 0,
            interval: steps.div_ceil(20),
            validation: None,
            checkpoint: None,
            progress: None,
        }
    }

    /// Sets the tasks in a step: 1 to 4,096. By default it is 16, or 2 for labelled tasks. Threads
    /// share a step's tasks, so many cores need a larger batch.
    #[must_use]
    pub fn with_batch_size(self, tasks: usize) -> Self {
        Self { batch_size: Some(tasks), ..self }
    }

    /// Sets the highest learning rate, which is 0.002 by default. The rate climbs to it over at
    /// most 200 steps, and falls to 0 along a cosine.
    #[must_use]
    pub fn with_learning_rate(self, learning_rate: f64) -> Self {
        Self { learning_rate, ..self }
    }

    /// Sets the seed of the tasks and their splits, which is 0 by default. On one machine, a seed
    /// gives the same weights with any number of threads.
    #[must_use]
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Scores the same 16 batches of these tasks at each [interval](Self::with_interval), and ends
    /// with the weights that did best. Use it whenever the training tasks are few.
    #[must_use]
    pub fn with_validation(self, tasks: &Tasks<'a>) -> Self {
        Self { validation: Some(tasks.clone()), ..self }
    }

    /// [Saves](super::NeuralProcess::save) the model here at each [interval](Self::with_interval),
    /// and at the end. To resume, load it and train it with the same options.
    ///
    /// Nothing is lost unasked: `train` refuses a file that holds anything but the model as it is
    /// when the run begins. To start afresh, remove the file.
    #[must_use]
    pub fn with_checkpoint(self, path: impl Into<PathBuf>) -> Self {
        Self { checkpoint: Some(path.into()), ..self }
    }

    /// Sets the steps between validations and checkpoints: by default a twentieth of the run.
    #[must_use]
    pub fn with_interval(self, steps: usize) -> Self {
        Self { interval: steps, ..self }
    }

    /// Calls `callback` after each step, on the caller's thread. `ControlFlow::Break` stops the
    /// run, which can be resumed.
    #[must_use]
    pub fn with_progress(
        self,
        callback: impl FnMut(&TrainingProgress) -> ControlFlow<()> + Send + 'a,
    ) -> Self {
        Self { progress: Some(Box::new(callback)), ..self }
    }

    pub(super) fn check(&self) -> Result<()> {
        ensure_within("number of steps", self.steps, 1..=1_000_000_000)?;
        ensure_within("interval", self.interval, 1..=1_000_000_000)?;
        ensure_within("batch size", self.batch_size.unwrap_or(1), 1..=4096)?;
        ensure_positive("learning rate", self.learning_rate)
    }
}
