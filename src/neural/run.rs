//! The training loop.

use super::adam::{Adam, schedule};
use super::baseline::Baseline;
use super::batch::Batch;
use super::design::Design;
use super::model::{NeuralProcess, Run, Variant};
use super::network::NetworkWeights;
use super::watch::{Snapshot, Watch};
use super::{Tasks, TrainingOptions, TrainingProgress, TrainingReport, file, saved};
use crate::{Error, Result};

/// A longer gradient is shortened to this.
const LONGEST_GRADIENT: f64 = 1.0;
const VALIDATION_BATCHES: usize = 16;

impl<V: Variant> NeuralProcess<V> {
    /// Trains the model, from the weights that it has and on fresh draws of the tasks.
    ///
    /// If its last run is unfinished, because it was stopped or loaded from a checkpoint, the same
    /// options resume that run as if it had never stopped. Other steps or another seed begin a new one.
    ///
    /// # Errors
    /// [`Error::Diverged`] if the loss stops being finite, or stays far above where it began.
    /// The model and its checkpoint then hold the last good weights.
    ///
    /// If a setting is out of range or differs from that of the run to be resumed, a task cannot be
    /// drawn or does not suit the model, a step would not fit in memory, or the checkpoint cannot be
    /// written or [holds something else](TrainingOptions::with_checkpoint). These leave the model as it was.
    pub fn train(
        &mut self,
        tasks: &Tasks<'_>,
        training: TrainingOptions<'_>,
    ) -> Result<TrainingReport> {
        training.check()?;
        let run = self.run_for(&training)?;
        let design = self.design_for(tasks)?;
        training.checkpoint.iter().try_for_each(|path| self.ensure_own_checkpoint(path))?;
        let Ending { weights, earlier_steps, unfinished, outcome } =
            Trainer::new(&design, self.earlier_steps, tasks, training, run)?.train()?;
        self.design = design;
        (self.weights, self.earlier_steps, self.unfinished) = (weights, earlier_steps, unfinished);
        outcome
    }

    fn design_for(&self, tasks: &Tasks<'_>) -> Result<Design> {
        let survey = tasks.survey(self.design.is_labelled())?;
        self.design.ensure_all_suit(&survey)?;
        let has_trained = self.earlier_steps > 0 || self.unfinished.is_some();
        Ok(self.design.covering(&survey, self.design.support.as_ref().filter(|_| has_trained)))
    }

    fn run_for(&self, training: &TrainingOptions<'_>) -> Result<Run> {
        let &TrainingOptions { steps, seed, learning_rate, .. } = training;
        let batch_size =
            training.batch_size.unwrap_or(if self.design.is_labelled() { 2 } else { 16 });
        let Some(run) =
            self.unfinished.as_ref().filter(|run| (run.steps, run.seed) == (steps, seed))
        else {
            let latest = Snapshot { step: 0, weights: self.weights.clone() };
            let adam = Adam::new(&self.weights);
            return Ok(Run { steps, seed, batch_size, learning_rate, latest, adam, best: None });
        };
        let settings = (batch_size, learning_rate, training.validation.is_some());
        if settings == (run.batch_size, run.learning_rate, run.best.is_some()) {
            return Ok(run.clone());
        }
        let reason = format!(
            "the unfinished run has batches of {}, a learning rate of {:?} and {} validation tasks; \
             give those to resume it, or another seed to begin a new one",
            run.batch_size,
            run.learning_rate,
            if run.best.is_some() { "some" } else { "no" }
        );
        Err(Error::argument("training options", reason))
    }
}

/// What becomes of the model, unless it is to be left as it was.
struct Ending {
    weights: NetworkWeights,
    earlier_steps: usize,
    unfinished: Option<Run>,
    outcome: Result<TrainingReport>,
}

struct Trainer<'a, 't> {
    design: &'a Design,
    earlier_steps: usize,
    tasks: &'a Tasks<'a>,
    training: TrainingOptions<'t>,
    run: Run,
    watch: Watch,
    validation: Vec<Batch<'a>>,
    /// That of `run.best`.
    best_loss: f64,
    losses: Vec<f64>,
    baseline: Baseline,
    validation_losses: Vec<(usize, f64)>,
}

impl<'a, 't> Trainer<'a, 't> {
    /// Finds at once whatever fault can be found at once.
    fn new(
        design: &'a Design,
        earlier_steps: usize,
        tasks: &'a Tasks<'a>,
        training: TrainingOptions<'t>,
        mut run: Run,
    ) -> Result<Self> {
        let mut validation = Vec::new();
        if let Some(tasks) = &training.validation {
            // A seed that no run is likely to have, and the same for all, so that runs compare.
            let draw = |index| Batch::draw(design, tasks, run.batch_size, (u64::MAX, index));
            validation = tasks
                .survey(design.is_labelled())
                .and_then(|survey| design.ensure_all_suit(&survey))
                .and_then(|()| (0..VALIDATION_BATCHES).map(draw).collect())
                .map_err(|error| Error::argument("validation tasks", error.to_string()))?;
        }
        let best = run.best.take().unwrap_or_else(|| run.latest.clone());
        let mut trainer = Self {
            design,
            earlier_steps,
            tasks,
            training,
            watch: Watch::new(run.latest.clone()),
            run,
            validation,
            best_loss: f64::INFINITY,
            losses: Vec::new(),
            baseline: Baseline::new(design),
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
            let progress = TrainingProgress {
                step,
                steps: self.run.steps,
                loss: self.watch.median() + self.design.loss_offset(),
                baseline_loss: self.baseline.loss(self.design),
                validation_loss: self.validation_losses.last().map(|&(_, loss)| loss),
            };
            if self.training.progress.as_mut().is_some_and(|tell| tell(&progress).is_break()) {
                break;
            }
        }
        self.finish()
    }

    /// Of this run and of those before it.
    fn all_steps(&self) -> usize {
        self.earlier_steps.wrapping_add(self.run.latest.step)
    }

    /// The next batch, or one further `ahead`.
    fn batch(&self, ahead: usize) -> Result<Batch<'a>> {
        let place = (self.run.seed, self.all_steps().wrapping_add(ahead));
        let done = self.run.latest.step as f64 / self.run.steps as f64;
        Ok(Batch::draw(self.design, self.tasks, self.run.batch_size, place)?.for_training(done))
    }

    /// Takes a step, unless the run has diverged.
    fn descend(&mut self) -> Result<bool> {
        let batch = self.batch(0)?;
        self.baseline.add(&batch.episodes);
        let (loss, sum) = batch.gradient(&self.run.latest.weights);
        let Run {
            latest: Snapshot { step, weights }, adam, steps, batch_size, learning_rate, ..
        } = &mut self.run;
        let length = sum.norm();
        if !(length.is_finite() && self.watch.accepts(loss, *step, weights, false)) {
            return Ok(false);
        }
        let scale = f64::min(1.0 / *batch_size as f64, LONGEST_GRADIENT / length);
        let rate = *learning_rate * schedule(*step, *steps);
        adam.descend(weights, (&sum, scale as f32), *step, rate);
        *step += 1;
        self.losses.push(loss + self.design.loss_offset());
        Ok(true)
    }

    fn validate(&self, weights: &NetworkWeights) -> Option<f64> {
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

    fn save(&self, weights: &NetworkWeights, unfinished: Option<&Run>) -> Result<()> {
        let Some(path) = &self.training.checkpoint else { return Ok(()) };
        let earlier_steps =
            if unfinished.is_some() { self.earlier_steps } else { self.all_steps() };
        file::write(path, &saved::encode(self.design, weights, earlier_steps, unfinished))
    }

    fn finish(mut self) -> Result<Ending> {
        // No loss has yet vouched for the last step. One odd batch is not to condemn it.
        let Snapshot { step, ref weights } = self.run.latest;
        let losses = (0..3).map(|ahead| Ok(self.batch(ahead)?.loss(weights)));
        let least = losses.collect::<Result<Vec<_>>>()?.into_iter().fold(f64::NAN, f64::min);
        if !self.watch.accepts(least, step, weights, true) {
            return self.diverged();
        }
        // `run.best` stays as it is, so that stopping changes nothing in a resumed run.
        let kept = self.best_with_latest().map_or_else(|| self.run.latest.clone(), |best| best.0);
        let steps = self.run.steps;
        self.save(&kept.weights, (step < steps).then_some(&self.run))?;
        let earlier_steps = if step < steps { self.earlier_steps } else { self.all_steps() };
        let baseline_loss = self.baseline.loss(self.design);
        let Self { losses, validation_losses, run, .. } = self;
        let report = TrainingReport {
            step,
            steps,
            kept_step: kept.step,
            losses,
            baseline_loss,
            validation_losses,
        };
        Ok(Ending {
            weights: kept.weights,
            earlier_steps,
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
        Ok(Ending {
            weights: kept.weights.clone(),
            earlier_steps: self.all_steps(),
            unfinished: None,
            outcome: Err(error),
        })
    }
}
