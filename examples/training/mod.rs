//! Training for the examples, with a progress bar and a checkpoint.

use crate::plot::Outcome;
use covary::neural::{NeuralProcess, Tasks, TrainingOptions, Variant};
use indicatif::{ProgressBar, ProgressStyle};
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Instant;

/// Trains `model`, and keeps it in `plots/<name>.safetensors`. An earlier run's file gains a number.
pub fn train<V: Variant>(
    name: &str,
    model: &mut NeuralProcess<V>,
    tasks: &Tasks<'_>,
    training: TrainingOptions<'_>,
) -> Outcome {
    let style = ProgressStyle::with_template("{prefix} {wide_bar} {pos}/{len} {msg} {eta:>4}")?;
    let bar = ProgressBar::no_length().with_style(style).with_prefix(name.to_owned());
    let shown = bar.clone();
    std::fs::create_dir_all("plots")?;
    set_aside(name)?;
    let training = training.with_checkpoint(path(name)).with_progress(move |progress| {
        shown.set_length(progress.steps() as u64);
        shown.set_position(progress.step() as u64);
        shown.set_message(format!("loss {:.3}", progress.loss()));
        ControlFlow::Continue(())
    });
    let start = Instant::now();
    let report = model.train(tasks, training)?;
    bar.finish_and_clear();
    println!("{name}: {report}, in {:.0} s", start.elapsed().as_secs_f64());
    Ok(())
}

fn set_aside(name: &str) -> Outcome {
    let is_free = |path: &String| !Path::new(path).exists();
    let mut numbered = (1..).map(|number| path(&format!("{name}.{number}")));
    if let (false, Some(aside)) = (is_free(&path(name)), numbered.find(is_free)) {
        std::fs::rename(path(name), &aside)?;
        println!("moved the last run's model to {aside}");
    }
    Ok(())
}

pub fn path(name: &str) -> String {
    format!("plots/{name}.safetensors")
}

/// Refuses an option that no one asked for, which is likely misspelt.
pub fn ensure_all_used(arguments: pico_args::Arguments) -> Outcome {
    match &arguments.finish()[..] {
        [] => Ok(()),
        left => {
            Err(format!("unknown arguments {left:?}; the example's first lines list its own")
                .into())
        }
    }
}
