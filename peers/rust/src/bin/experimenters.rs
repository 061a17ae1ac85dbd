//! covary as a worker for `experiments.py`, which describes the tasks.

use covary::bayes_opt::{Dimension, Goal, Optimizer};
use peers::timing::{self, timed};
use std::time::Instant;

const TIMED_SUGGESTIONS: usize = 8;

/// The seed, the dimensions, the constraints, the reference point and the steps.
type Setting = (u64, usize, usize, Vec<f64>, Vec<u32>);

/// A search whose points are on the unit cube.
struct Search {
    optimizer: Optimizer,
    units: Vec<f64>,
    objectives: usize,
}

impl Search {
    fn new((seed, d, constraints, reference, steps): Setting) -> Self {
        let mut space = vec![Dimension::linear(0.0, 1.0); d];
        let mut units = vec![1.0; d];
        for (column, &count) in steps.iter().enumerate() {
            (space[column], units[column]) = (Dimension::integer(0, count.into()), count.into());
        }
        let objectives = reference.len().max(1);
        let mut optimizer = Optimizer::pareto(space, vec![Goal::Minimize; objectives]);
        if objectives > 1 {
            optimizer = optimizer.with_reference_point(reference);
        }
        let optimizer = optimizer.with_constraints(constraints).with_seed(seed).noise_free();
        Self { optimizer, units, objectives }
    }

    fn tell(&mut self, point: &[f64], values: &[f64]) {
        let point = Vec::from_iter(point.iter().zip(&self.units).map(|(x, unit)| x * unit));
        self.optimizer.tell(&point, values.split_at(self.objectives)).unwrap();
    }

    /// Returns the seconds that the suggestion took.
    fn step(&mut self) -> f64 {
        let began = Instant::now();
        let point = self.optimizer.ask().unwrap();
        let seconds = began.elapsed().as_secs_f64();
        let point = Vec::from_iter(point.iter().zip(&self.units).map(|(x, unit)| x / unit));
        println!("{{\"point\": {point:?}}}");
        self.tell(&point, &serde_json::from_str::<Vec<f64>>(&timing::read_line()).unwrap());
        seconds
    }
}

fn main() {
    timing::serve(|task, n, _| {
        let (kind, setting) = task.split_once('/')?;
        let setting: Setting = serde_json::from_str(setting).ok()?;
        if kind == "search" {
            return Some(timed(move || {
                let mut search = Search::new(setting.clone());
                (0..n).map(|_| search.step()).collect()
            }));
        }
        let history = std::fs::read(format!("{}/history.json", timing::data_path())).unwrap();
        let history: Vec<[Vec<f64>; 2]> = serde_json::from_slice(&history).unwrap();
        Some(Box::new(move || {
            let mut search = Search::new(setting.clone());
            let told = &history[..n - TIMED_SUGGESTIONS - 1];
            told.iter().for_each(|[point, values]| search.tell(point, values));
            search.step();
            let seconds: f64 = (0..TIMED_SUGGESTIONS).map(|_| search.step()).sum();
            (seconds / TIMED_SUGGESTIONS as f64, Vec::new())
        }))
    });
}
