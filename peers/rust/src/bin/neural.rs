//! covary as a worker for the table of `docs/performance.md`. The tasks are those of `neural.py`.

use covary::neural::{Architecture, NeuralProcess, Task, Tasks, TrainingOptions};
use peers::timing;

const STEPS: usize = 25;

fn main() {
    timing::serve(|name, n, _| Some(training(name, n).unwrap()));
}

fn training(name: &str, n: usize) -> covary::Result<timing::Task> {
    let x = Vec::from_iter((0..2 * n).map(|i| (i as f64).sin()));
    let y = Vec::from_iter(x.iter().map(|x| (5.0 * x).sin()));
    let ((x, queries), (y, truth)) = (x.split_at(n), y.split_at(n));
    let tasks = Tasks::new([Task::split((x, y), (queries, truth))?]);

    let plain = Architecture::new();
    let architecture = if name == "plain" { plain } else { plain.with_attention() };
    let model = NeuralProcess::conditional(architecture, &tasks)?;
    model.save(format!("{}/{name}-{n}.safetensors", timing::data_path()))?;
    let loss = -model.condition(x, y)?.predict(queries)?[0].log_density(truth)?.mean();
    Ok(timing::per_call(STEPS, move || {
        let options = TrainingOptions::new(STEPS).with_learning_rate(1e-3);
        model.clone().train(&tasks, options).unwrap();
        vec![loss]
    }))
}
