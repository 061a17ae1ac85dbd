//! Each worker of a timely dataflow summarises its own shard, and all end with the whole posterior.
//!
//! The arguments are timely's. For two processes on the loopback address, run this twice at once,
//! with `-n 2 -p 0` and with `-n 2 -p 1`. `-h FILE` lists other hosts and ports.

use covary::prelude::*;
use covary::sparse::{SparseGp, SparsePosterior, Summary};
use std::error::Error;
use std::ops::Range;
use timely::dataflow::operators::ToStream;
use timely::dataflow::operators::capture::{Capture, Event};
use timely::dataflow::operators::vec::{Broadcast, Map};
use timely::worker::Worker;

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

const ROWS: usize = 20_000;

/// Stands for reading a shard from a disk. Each has its own part of the line.
fn read(rows: Range<usize>) -> (Vec<f64>, Vec<f64>) {
    let x = rows.map(|row| 10.0 * row as f64 / ROWS as f64);
    x.map(|x| (x, x.sin() + 0.2 * (1e4 * x * x).sin())).unzip()
}

/// Every shard needs the same values and inducing points. To learn them, `fit` on a sample of the
/// rows, and send its `model()` to the workers.
fn model() -> SparseGp {
    let points = Vec::from_iter((0..=20).map(|i| 0.5 * f64::from(i)));
    SparseGp::at(Gp::new(Matern::new(2.0)).with_noise_variance(0.02), &points)
}

fn posterior(worker: &mut Worker) -> Outcome<SparsePosterior> {
    let (index, peers) = (worker.index(), worker.peers());
    let (x, y) = read(ROWS * index / peers..ROWS * (index + 1) / peers);
    let own = model().summarize(&x, &y)?;

    let received = worker.dataflow::<u64, _, _>(|scope| {
        [own]
            .to_stream(scope)
            .container::<Vec<_>>()
            .map(move |summary| (index, summary))
            .broadcast()
            .capture()
    });
    while worker.has_dataflows() {
        worker.step_or_park(None);
    }
    // In the workers' order, so that all round alike.
    let mut all = Vec::<(usize, Summary)>::new();
    for event in received {
        if let Event::Messages(_, summaries) = event {
            all.extend(summaries);
        }
    }
    all.sort_by_key(|(index, _)| *index);
    let (_, mut total) = all.remove(0);
    all.iter().try_for_each(|(_, summary)| total.merge(summary))?;
    println!("worker {index} read {} rows, and has the posterior of {}", x.len(), total.rows());
    Ok(total.posterior()?)
}

fn main() -> Outcome {
    let workers = timely::execute_from_args(std::env::args(), posterior)?;
    let (x, y) = read(0..ROWS);
    let alone = model().condition(&x, &y)?;
    for merged in workers.join() {
        let merged = merged??;
        let (a, b) = (merged.predict(&x)?, alone.predict(&x)?);
        let gaps = [
            (a.mean() - b.mean()).amax(),
            (a.variance() - b.variance()).amax(),
            (merged.lower_bound() / alone.lower_bound() - 1.0).abs(),
        ];
        let report = format!(
            "its mean, variance and bound differ from one process's by {:.0e}, {:.0e} and {:.0e}",
            gaps[0], gaps[1], gaps[2]
        );
        if !gaps.iter().all(|gap| *gap < 1e-9) {
            return Err(report.into());
        }
        println!("{report}");
    }
    Ok(())
}
