//! covary as a worker for the tables of `docs/large.md`. The tasks are those of `large.py`.

#[path = "../timing.rs"]
mod timing;

use covary::rand::{RngExt, SeedableRng, rngs::StdRng};
use covary::{local::LocalGp, prelude::*, sparse::SparseGp};
use timing::{Task, measure};

const QUERIES: usize = 500;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("\"from this checkout\"");
    for line in std::io::stdin().lines() {
        let line = line?;
        let (name, n) = line.split_once(' ').ok_or("expected TASK N")?;
        let n = n.parse()?;
        match name {
            "bound" => measure(bound(n)?, 1),
            "sparse" => measure(sparse(n), 1),
            "query" => measure(query(n), QUERIES),
            _ => measure(on_a_line(name.into(), n as u32), 1),
        }
    }
    Ok(())
}

fn on_a_line(name: String, n: u32) -> Task {
    let times = Vec::from_iter((0..n).map(f64::from).map(|i| 0.01 * i + 0.004 * i.sin()));
    let y = Vec::from_iter(times.iter().map(|t| t.sin() + 0.3 * (1e3 * t).sin()));
    let gp = Gp::new(Matern::new(2.0).with_nu(1.5)).with_noise_variance(0.1);
    Box::new(move || {
        let posterior = if name == "fit" { gp.fit(&times, &y) } else { gp.condition(&times, &y) };
        let posterior = posterior.unwrap();
        let more = match name.as_str() {
            "gradient" => Some(2.0 * posterior.log_marginal_likelihood_gradient().unwrap()[1]),
            "predict" => Some(posterior.predict(&times).unwrap().variance().sum()),
            "sample" => Some(posterior.sample(&times, 1, &mut covary::rand::rng()).unwrap().sum()),
            "leave_one_out" => Some(posterior.leave_one_out().unwrap().variance().sum()),
            _ => None,
        };
        [posterior.log_marginal_likelihood()].into_iter().chain(more).collect()
    })
}

/// The table that is named on the command line has 8 inputs and a target.
fn bound(n: usize) -> std::io::Result<Task> {
    let bytes = std::fs::read(std::env::args().nth(2).unwrap_or_default())?;
    let table = Vec::from_iter(bytes.as_chunks().0.iter().copied().map(f64::from_le_bytes));
    let (x, y): (Vec<_>, Vec<_>) =
        table.chunks(9).take(n).map(|row| (row[..8].to_vec(), row[8])).unzip();
    let model = SparseGp::at(Gp::new(Rbf::ard([2.0; 8])).with_noise_variance(0.1), &x[..512]);
    Ok(Box::new(move || {
        let (bound, gradient) = model.lower_bound_and_gradient(&x, &y).unwrap();
        vec![bound, 2.0 * gradient[1]]
    }))
}

fn scatter<const D: usize>(n: usize, seed: u64) -> (Vec<[f64; D]>, Vec<f64>) {
    let mut rng = StdRng::seed_from_u64(seed);
    let x = Vec::from_iter((0..n).map(|_| [(); D].map(|()| rng.random_range(-2.0..2.0))));
    let y = x
        .iter()
        .map(|x: &[f64; D]| x.iter().sum::<f64>().sin() + rng.random_range(-0.2..0.2))
        .collect();
    (x, y)
}

fn sparse(n: usize) -> Task {
    let (x, y) = scatter::<8>(n, 1);
    let model = SparseGp::new(Gp::new(Rbf::ard([2.0; 8])).with_noise_variance(0.1), 512);
    Box::new(move || vec![model.condition(&x, &y).unwrap().lower_bound()])
}

/// Each query is a call of its own, at a new point.
fn query(n: usize) -> Task {
    let ((x, y), mut seed) = (scatter::<3>(n, 1), 1);
    let experts = LocalGp::new().fit(&x, &y).unwrap();
    Box::new(move || {
        seed += 1;
        let points = scatter::<3>(QUERIES, seed).0;
        vec![points.iter().map(|point| experts.predict(&[*point]).unwrap()[0].mean()[0]).sum()]
    })
}
