//! covary or gprx as a worker for `compare.py`: `worker NAME TABLE`. The tasks, and the numbers
//! that they return, are those of `worker.py`.

mod ours;
mod theirs;
mod timing;

use covary::nalgebra::{DMatrix, DVector};
use std::time::Instant;
use timing::{Task, measure};

const LENGTHS: [f64; 8] = [2.0; 8];
const VARIANCE: f64 = 1.0;
const NOISE: f64 = 0.1;
/// One prediction is too quick for the clock, so this many are timed together.
const SINGLE_QUERIES: usize = 100;

/// The tasks that change a model: a row is added, also with a prediction after it, or the oldest goes.
const ONLINE: [&str; 3] = ["add", "add_and_predict", "remove"];

/// A model that takes its new rows from the queries.
trait Online {
    fn add(&mut self, row: usize);
    fn remove_oldest(&mut self);
    fn predict(&mut self) -> Vec<f64>;
}

struct Problem {
    x: DMatrix<f64>,
    y: DVector<f64>,
    query: DMatrix<f64>,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let is_ours = arguments[1] == "covary";
    let bytes = std::fs::read(&arguments[2])?;
    let numbers = bytes.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes));
    let table = DMatrix::from_row_iterator(bytes.len() / 72, 9, numbers);
    println!("{:?}", if is_ours { "from this checkout" } else { "0.2.0" });

    for line in std::io::stdin().lines() {
        let line = line?;
        let (name, n) = line.split_once(' ').ok_or("expected TASK N")?;
        let n = n.parse()?;
        let problem = Problem {
            x: table.view((0, 0), (n, 8)).into(),
            y: table.column(8).rows(0, n).into(),
            query: table.view((table.nrows() - 1000, 0), (1000, 8)).into(),
        };
        if let Some(&step) = ONLINE.iter().find(|&&step| step == name) {
            let online = if is_ours { ours::online(problem) } else { theirs::online(problem) };
            measure_online(online, step);
            continue;
        }
        match if is_ours { ours::task(name, problem) } else { theirs::task(name, problem) } {
            Some(task) => measure(task, if name == "predict_at" { SINGLE_QUERIES } else { 1 }),
            None => println!("null"),
        }
    }
    Ok(())
}

/// The median over the steps of a sliding window, of which only the named part is timed.
fn measure_online(mut model: Box<dyn Online>, timed: &str) {
    let step = |row| {
        let began = Instant::now();
        model.add(row);
        let add = began.elapsed();
        model.predict();
        let add_and_predict = began.elapsed();
        model.remove_oldest();
        let times = [add, add_and_predict, began.elapsed() - add_and_predict];
        ONLINE.into_iter().zip(times).find(|(name, _)| *name == timed).unwrap().1
    };
    let mut times: Vec<_> = (0..21).map(step).collect();
    times.sort();
    println!("[{}, {:?}]", times[10].as_secs_f64(), model.predict());
}
