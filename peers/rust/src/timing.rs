//! Times a task, and answers with its seconds and its numbers.

use std::time::Instant;

pub type Task = Box<dyn FnMut() -> Vec<f64>>;

/// The best of as many runs as start within a second, and of two unless the first is long.
pub fn measure(mut task: Task, calls_per_run: usize) {
    let (mut runs, mut total, mut best, mut numbers) = (0, 0.0, f64::INFINITY, Vec::new());
    while total < 1.0 || (runs < 2 && total < 2.0) {
        let began = Instant::now();
        numbers = task();
        let seconds = began.elapsed().as_secs_f64();
        (runs, total, best) = (runs + 1, total + seconds, best.min(seconds));
    }
    println!("[{}, {numbers:?}]", best / calls_per_run as f64);
}
