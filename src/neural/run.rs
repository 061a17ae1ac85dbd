//! The training loop.

use super::adam::{Adam, schedule};
use super::batch::Batch;
use super::design::Design;
use super::network::Weights;
use super::saved;
use super::watch::{Snapshot, Watch};
use super::{NeuralProcess, Progress, Tasks, Training, TrainingReport, Variant};
use crate::{Error, Result};

/// A longer gradient is shortened to this.
const LONGEST_GRADIENT: f64 = 1.0;
const VALIDATION_BATCHES: usize = 16;

/// All that a run needs in order to go on.
#[derive(Clone)]
pub(super) struct Run {
    pub steps: usize,
    pub seed: u64,
    pub latest: Snapshot,
    pub adam: Adam,
    /// The best so far on the validation tasks.
    pub best: Option<Snapshot>,
}

impl<V: Variant> NeuralProcess<V> {
    /// Trains the model, from the weights that it has.
    ///
    /// If its last run was stopped, or it was loaded from a checkpoint, the same steps and seed
    /// resume that run as if it had never stopped. Any others begin a new one.
    ///
    /// # Errors
    /// [`Error::Diverged`] if the loss stops being finite, or stays far above an untrained model's.
    /// The model and its checkpoint then hold the last good weights.
    ///
    /// If a setting is out of range, a task cannot be drawn or does not suit the model, a step
    /// would take over 16 GiB, or the checkpoint cannot be written. These leave the model as it was.
    pub fn train(&mut self, tasks: &Tasks<'_>, training: Training<'_>) -> Result<TrainingReport> {
        let resumable = self.unfinished.as_ref();
        let run = match resumable
            .filter(|run| (run.steps, run.seed) == (training.steps, training.seed))
        {
            Some(run) => run.clone(),
            None => Run {
                steps: training.steps,
                seed: training.seed,
                latest: Snapshot { step: 0, weights: self.weights.clone() },
                adam: Adam::new(&self.weights),
                best: None,
            },
        };
        let Ending { weights, unfinished, outcome } =
            Trainer::new(&self.design, tasks, training, run)?.train()?;
        (self.weights, self.unfinished) = (weights, unfinished);
        outcome
    }
}

/// What becomes of the model, unless it is to be left as it was.
struct Ending {
    weights: Weights,
    unfinished: Option<Run>,
    outcome: Result<TrainingReport>,
}

struct Trainer<'a, 't> {
    design: &'a Design,
    tasks: &'a Tasks<'a>,
    training: Training<'t>,
    batch_size: usize,
    run: Run,
    watch: Watch,
    validation: Vec<Batch<'a>>,
    /// That of `run.best`.
    best_loss: f64,
    losses: Vec<f64>,
    validation_losses: Vec<(usize, f64)>,
}

impl<'a, 't> Trainer<'a, 't> {
    /// Finds at once whatever fault can be found at once.
    fn new(
        design: &'a Design,
        tasks: &'a Tasks<'a>,
        training: Training<'t>,
        mut run: Run,
    ) -> Result<Self> {
        training.check()?;
        let batch_size = training.batch_size.unwrap_or(if design.is_labelled() { 2 } else { 16 });
        let check =
            |tasks: &Tasks<'_>| design.ensure_all_suit(&tasks.survey(design.is_labelled())?);
        check(tasks)?;
        training.checkpoint.as_deref().map_or(Ok(()), saved::ensure_writable)?;
        let mut validation = Vec::new();
        if let Some(tasks) = &training.validation {
            // A seed that no run is likely to have, and the same for all, so that runs compare.
            let draw = |index| Batch::draw(design, tasks, batch_size, (u64::MAX, index));
            validation = check(tasks)
                .and_then(|()| (0..VALIDATION_BATCHES).map(draw).collect())
                .map_err(|error| Error::argument("validation tasks", error.to_string()))?;
        }
        let best = run.best.take().unwrap_or_else(|| run.latest.clone());
        let mut trainer = Self {
            design,
            tasks,
            training,
            batch_size,
            watch: Watch::new(run.latest.clone()),
            run,
            validation,
            best_loss: f64::INFINITY,
            losses: Vec::new(),
            validation_losses: Vec::new(),
        };
        if let Some(loss) = trainer.validate(&best.weights) {
            trainer.validation_losses.push((best.step, loss));
            (trainer.run.best, trainer.best_loss) = (Some(best), loss);
        }
        Ok(trainer)
    }

    fn train(mut self) -> Result<Ending> {
        while self.run.latest.step < self.run.steps {
            if !self.descend()? {
                return self.diverged();
            }
            let step = self.run.latest.step;
            if step.is_multiple_of(self.training.interval) && step < self.run.steps {
                self.run.best = self.best_with_latest().map(|(best, loss)| {
                    self.best_loss = loss;
                    best
                });
                let kept = self.run.best.as_ref().unwrap_or(&self.run.latest);
                self.save(&kept.weights, Some(&self.run))?;
            }
            let progress = Progress {
                step,
                steps: self.run.steps,
                loss: self.watch.median() + self.design.loss_offset(),
                validation_loss: self.validation_losses.last().map(|&(_, loss)| loss),
            };
            if self.training.progress.as_mut().is_some_and(|tell| tell(&progress).is_break()) {
                break;
            }
        }
        self.finish()
    }

    fn next_batch(&self) -> Result<Batch<'a>> {
        let place = (self.run.seed, self.run.latest.step);
        let done = self.run.latest.step as f64 / self.run.steps as f64;
        Ok(Batch::draw(self.design, self.tasks, self.batch_size, place)?.for_training(done))
    }

    /// Takes a step, unless the run has diverged.
    fn descend(&mut self) -> Result<bool> {
        let (loss, sum) = self.next_batch()?.gradient(&self.run.latest.weights);
        let Run { latest: Snapshot { step, weights }, adam, steps, .. } = &mut self.run;
        let length = sum.norm();
        if !(length.is_finite() && self.watch.accepts(loss, *step, weights, false)) {
            return Ok(false);
        }
        let scale = f64::min(1.0 / self.batch_size as f64, LONGEST_GRADIENT / length);
        let rate = self.training.learning_rate * schedule(*step, *steps);
        adam.descend(weights, (&sum, scale as f32), *step, rate);
        *step += 1;
        self.losses.push(loss + self.design.loss_offset());
        Ok(true)
    }

    fn validate(&self, weights: &Weights) -> Option<f64> {
        let total = self.validation.iter().map(|batch| batch.loss(weights)).reduce(|a, b| a + b)?;
        Some(total / VALIDATION_BATCHES as f64 + self.design.loss_offset())
    }

    /// Validates the latest weights, and gives the better of them and the best, with its loss.
    fn best_with_latest(&mut self) -> Option<(Snapshot, f64)> {
        let (latest, best) = (&self.run.latest, self.run.best.as_ref()?);
        let loss = self.validate(&latest.weights)?;
        if loss.is_finite() && self.validation_losses.last() != Some(&(latest.step, loss)) {
            self.validation_losses.push((latest.step, loss));
        }
        Some(if loss < self.best_loss {
            (latest.clone(), loss)
        } else {
            (best.clone(), self.best_loss)
        })
    }

    fn save(&self, weights: &Weights, unfinished: Option<&Run>) -> Result<()> {
        let Some(path) = &self.training.checkpoint else { return Ok(()) };
        saved::write(path, &saved::encode(self.design, weights, unfinished))
    }

    fn finish(mut self) -> Result<Ending> {
        // No loss has yet vouched for the last step.
        let Snapshot { step, ref weights } = self.run.latest;
        if !self.watch.accepts(self.next_batch()?.loss(weights), step, weights, true) {
            return self.diverged();
        }
        // `run.best` stays as it is, so that stopping changes nothing in a resumed run.
        let kept = self.best_with_latest().map_or_else(|| self.run.latest.clone(), |best| best.0);
        let steps = self.run.steps;
        self.save(&kept.weights, (step < steps).then_some(&self.run))?;
        let Self { losses, validation_losses, run, .. } = self;
        let report =
            TrainingReport { step, steps, kept_step: kept.step, losses, validation_losses };
        Ok(Ending {
            weights: kept.weights,
            unfinished: (step < steps).then_some(run),
            outcome: Ok(report),
        })
    }

    fn diverged(self) -> Result<Ending> {
        let good = &self.watch.good;
        let is_good_better = self.validate(&good.weights).is_some_and(|loss| loss < self.best_loss);
        let kept = self.run.best.as_ref().filter(|_| !is_good_better).unwrap_or(good);
        self.save(&kept.weights, None)?;
        let error = Error::Diverged { step: self.run.latest.step, kept_step: kept.step };
        Ok(Ending { weights: kept.weights.clone(), unfinished: None, outcome: Err(error) })
    }
}
