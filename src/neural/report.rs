//! What training tells its caller.

use std::fmt;

/// Where training stands, as [`TrainingOptions::with_progress`](super::TrainingOptions::with_progress) sees it.
///
/// A loss is the negative log likelihood per target value, in nats and in the data's own units.
/// A latent model's is an upper bound on that, except for its batches in the first half of a run,
/// while the weight of the bound's KL term climbs to 1. A few-shot model's has a small further term,
/// which teaches it to doubt strangers.
///
/// ```
/// use covary::neural::{TrainingProgress, TrainingOptions};
/// use std::ops::ControlFlow;
///
/// let training = TrainingOptions::new(1000).with_progress(|progress: &TrainingProgress| {
///     println!("{} of {}: {:.3}", progress.step(), progress.steps(), progress.loss());
///     ControlFlow::Continue(())
/// });
/// ```
#[derive(Clone, Copy, Debug)]
pub struct TrainingProgress {
    pub(super) step: usize,
    pub(super) steps: usize,
    pub(super) loss: f64,
    pub(super) baseline_loss: f64,
    pub(super) validation_loss: Option<f64>,
}

impl TrainingProgress {
    /// The steps taken, counting those before the run was resumed.
    pub fn step(&self) -> usize {
        self.step
    }

    /// The steps in the whole run.
    pub fn steps(&self) -> usize {
        self.steps
    }

    /// The median loss of the last 25 batches.
    pub fn loss(&self) -> f64 {
        self.loss
    }

    /// The loss of a model that has learned nothing, on the batches of this call. It predicts each output by its overall mean
    /// and spread, or gives the classes equal odds. Each nat below it makes a target e times as likely.
    pub fn baseline_loss(&self) -> f64 {
        self.baseline_loss
    }

    /// The latest loss on the validation tasks, if there are any.
    pub fn validation_loss(&self) -> Option<f64> {
        self.validation_loss
    }
}

/// How a call of [`train`](super::NeuralProcess::train) went. Losses are as in [`TrainingProgress`].
///
/// ```
/// use covary::neural::{Architecture, NeuralProcess, Tasks, TrainingOptions};
/// use covary::prelude::*;
///
/// let tasks = Tasks::from_gp(Gp::new(Rbf::new(1.0)), &[(0.0, 3.0)]);
/// let mut model = NeuralProcess::conditional(Architecture::new().with_width(16), &tasks)?;
/// let report = model.train(&tasks, TrainingOptions::new(10))?;
/// println!("{report}");
/// assert!(report.finished() && report.losses().len() == 10);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct TrainingReport {
    pub(super) step: usize,
    pub(super) steps: usize,
    pub(super) kept_step: usize,
    pub(super) losses: Vec<f64>,
    pub(super) baseline_loss: f64,
    pub(super) validation_losses: Vec<(usize, f64)>,
}

impl TrainingReport {
    /// Whether the run took all its steps, and was not stopped by the callback.
    pub fn finished(&self) -> bool {
        self.step == self.steps
    }

    /// The step whose weights the model holds: the best on the validation tasks, or else the last.
    /// If it is far from the end, the model has overfitted, and needs more tasks.
    pub fn kept_step(&self) -> usize {
        self.kept_step
    }

    /// The loss of each batch in this call.
    pub fn losses(&self) -> &[f64] {
        &self.losses
    }

    /// What to compare those with, as in [`TrainingProgress::baseline_loss`].
    pub fn baseline_loss(&self) -> f64 {
        self.baseline_loss
    }

    /// Each step that was validated in this call, with its loss.
    pub fn validation_losses(&self) -> &[(usize, f64)] {
        &self.validation_losses
    }
}

impl fmt::Display for TrainingReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let last = &self.losses[self.losses.len().saturating_sub(100)..];
        let loss = last.iter().sum::<f64>() / last.len() as f64;
        write!(f, "{} of {} steps, ending at a loss of {loss:.3}", self.step, self.steps)?;
        write!(f, ", against {:.3} for a model that has learned nothing", self.baseline_loss)?;
        match self.validation_losses.iter().find(|(step, _)| *step == self.kept_step) {
            Some((step, loss)) => {
                write!(f, "; kept step {step}, with a validation loss of {loss:.3}")
            }
            None => Ok(()),
        }
    }
}
