//! covary as a worker for `optimise.py`, which describes the tasks.

use covary::bayes_opt::{Dimension, Optimizer};
use std::time::Instant;

fn main() -> covary::Result<()> {
    let new = |d: f64| Optimizer::minimizing(vec![Dimension::linear(0.0, 1.0); d as usize]);
    println!("\"from this checkout\"");
    loop {
        match read_numbers()[..] {
            [seed, budget, d] => {
                let best = new(d).with_seed(seed as u64).run(budget as usize, |point| {
                    println!("[\"point\", {point:?}]");
                    read_numbers()[0]
                })?;
                println!("[\"answer\", {:?}]", best.point());
            }
            [n, d] => {
                let rows = Vec::from_iter((0..n as usize).map(|_| read_numbers()));
                let (earlier, last) = rows.split_at(rows.len() - 1);
                let mut running = new(d);
                suggest(&mut running, earlier)?;
                println!("{:?}", [suggest(&mut new(d), &rows)?, suggest(&mut running, last)?]);
            }
            _ => return Ok(()),
        }
    }
}

/// The seconds to tell these results and ask for a point.
fn suggest(optimizer: &mut Optimizer, rows: &[Vec<f64>]) -> covary::Result<f64> {
    let began = Instant::now();
    for (value, point) in rows.iter().filter_map(|row| row.split_last()) {
        optimizer.tell(point, *value)?;
    }
    let point = optimizer.ask()?;
    optimizer.withdraw(&point)?;
    Ok(began.elapsed().as_secs_f64())
}

/// The numbers on the next line.
fn read_numbers() -> Vec<f64> {
    let line = std::io::stdin().lines().next().and_then(Result::ok).unwrap_or_default();
    line.split(' ').filter_map(|word| word.parse().ok()).collect()
}
