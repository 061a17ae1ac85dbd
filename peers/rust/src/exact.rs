//! The problem that covary and gprx both solve. The tasks, and the numbers that they return, are
//! those of `worker.py`.

use crate::timing::{self, Task};
use nalgebra::{DMatrix, DVector};
use std::time::Instant;

pub const LENGTHS: [f64; 8] = [2.0; 8];
pub const VARIANCE: f64 = 1.0;
pub const NOISE: f64 = 0.1;
/// So many single predictions are timed together.
pub const SINGLE_QUERIES: usize = 100;

/// The tasks that change a model: a row is added, also with a prediction after it, or the oldest goes.
const ONLINE: [&str; 3] = ["add", "add_and_predict", "remove"];

/// A model that takes its new rows from the queries.
pub trait Online {
    fn add(&mut self, row: usize);
    fn remove_oldest(&mut self);
    fn predict(&mut self) -> Vec<f64>;
}

pub struct Problem {
    pub x: DMatrix<f64>,
    pub y: DVector<f64>,
    pub query: DMatrix<f64>,
    /// A fit stops at its first log marginal likelihood that is this high.
    pub target: f64,
}

pub fn serve<M: Online + 'static>(
    task: fn(&str, Problem) -> Option<Task>,
    online: fn(Problem) -> M,
) {
    let numbers = timing::read_doubles(&timing::data_path());
    let table = DMatrix::from_row_iterator(numbers.len() / 9, 9, numbers);
    timing::serve(|name, n, target| {
        let problem = Problem {
            x: table.view((0, 0), (n, 8)).into(),
            y: table.column(8).rows(0, n).into(),
            query: table.view((table.nrows() - 1000, 0), (1000, 8)).into(),
            target,
        };
        match ONLINE.iter().position(|&part| part == name) {
            Some(part) => Some(sliding_window(online(problem), part)),
            None => task(name, problem),
        }
    });
}

/// The median over the steps of a sliding window, of which only one part is timed.
fn sliding_window(mut model: impl Online + 'static, part: usize) -> Task {
    const STEPS: usize = 11;
    let mut rows = (0..1000).cycle();
    Box::new(move || {
        let step = |row| {
            let began = Instant::now();
            model.add(row);
            let add = began.elapsed();
            model.predict();
            let add_and_predict = began.elapsed();
            model.remove_oldest();
            [add, add_and_predict, began.elapsed() - add_and_predict][part]
        };
        let mut times = Vec::from_iter(rows.by_ref().take(STEPS).map(step));
        times.sort();
        (times[STEPS / 2].as_secs_f64(), model.predict())
    })
}
