//! covary as a worker for `optimise.py`, which describes the tasks.

use covary::bayes_opt::{Dimension, Optimizer};
use peers::timing::{self, Task, timed};
use std::time::Instant;

fn main() {
    timing::serve(|task, n, _| {
        let [name, seed, d] = Vec::from_iter(task.split('/'))[..] else { return None };
        let (seed, d) = (seed.parse().ok()?, d.parse().ok()?);
        let new =
            move || Optimizer::minimizing(vec![Dimension::linear(0.0, 1.0); d]).with_seed(seed);
        if name == "search" {
            return Some(timed(move || new().run(n, evaluate).unwrap().point().to_vec()));
        }
        let rows = timing::read_doubles(&format!("{}/results-{seed}", timing::data_path()));
        let suggest = move |count| {
            let mut optimizer = new();
            for row in rows.chunks(d + 1).take(count) {
                optimizer.tell(&row[..d], row[d]).unwrap();
            }
            let point = ask_for_a_new_point(&mut optimizer);
            (optimizer, point)
        };
        Some(match name {
            "cold" => timed(move || suggest(n).1),
            _ => running(move || suggest(n - 1)),
        })
    });
}

/// Times the suggestion that follows `earlier`'s.
fn running(earlier: impl Fn() -> (Optimizer, Vec<f64>) + 'static) -> Task {
    Box::new(move || {
        let (mut optimizer, point) = earlier();
        let value = evaluate(&point);
        let began = Instant::now();
        optimizer.tell(&point, value).unwrap();
        let point = ask_for_a_new_point(&mut optimizer);
        (began.elapsed().as_secs_f64(), point)
    })
}

/// A request to repeat a point needs no search, so it is answered, and the time goes on.
fn ask_for_a_new_point(optimizer: &mut Optimizer) -> Vec<f64> {
    loop {
        let point = optimizer.ask().unwrap();
        let earlier = optimizer.trials().iter().find(|trial| trial.point() == point);
        let Some(value) = earlier.map(|trial| trial.value()) else { return point };
        optimizer.tell(&point, value).unwrap();
    }
}

fn evaluate(point: &[f64]) -> f64 {
    println!("{{\"point\": {point:?}}}");
    timing::read_line().parse().unwrap()
}
