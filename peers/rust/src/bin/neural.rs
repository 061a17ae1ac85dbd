//! covary as a worker for the table of `docs/neural.md`. The tasks are those of `neural.py`.

#[path = "../timing.rs"]
mod timing;

use covary::neural::{Architecture, NeuralProcess, Task, Tasks, TrainingOptions};

const STEPS: usize = 50;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = std::env::args().nth(2).ok_or("name a folder for the models")?;
    println!("\"from this checkout\"");
    for line in std::io::stdin().lines() {
        let line = line?;
        let (name, n) = line.split_once(' ').ok_or("expected TASK N")?;
        let n: u32 = n.parse()?;
        let x = Vec::from_iter((0..2 * n).map(|i| f64::from(i).sin()));
        let y = Vec::from_iter(x.iter().map(|x| (5.0 * x).sin()));
        let ((x, queries), (y, truth)) = (x.split_at(n as usize), y.split_at(n as usize));
        let tasks = Tasks::new([Task::split((x, y), (queries, truth))?]);

        let plain = Architecture::new();
        let architecture = if name == "plain" { plain } else { plain.with_attention() };
        let model = NeuralProcess::conditional(architecture, &tasks)?;
        model.save(format!("{folder}/{name}-{n}.safetensors"))?;
        let loss = -model.condition(x, y)?.predict(queries)?[0].log_density(truth)?.mean();
        let train = move || {
            model
                .clone()
                .train(&tasks, TrainingOptions::new(STEPS).with_learning_rate(1e-3))
                .unwrap();
            vec![loss]
        };
        timing::measure(Box::new(train), 1);
    }
    Ok(())
}
