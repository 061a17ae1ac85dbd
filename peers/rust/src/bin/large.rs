//! covary as a worker for the tables of `docs/performance.md`. The tasks are those of `large.py`.

use covary::generalized::{Family, GeneralizedGp};
use covary::rand::{RngExt, SeedableRng, rngs::StdRng};
use covary::{local::LocalGp, prelude::*, sparse::SparseGp};
use peers::timing::{self, Task, per_call, timed};

const QUERIES: usize = 500;

fn main() {
    timing::serve(|name, n, _| {
        Some(match name {
            "bound" => bound(n),
            "sparse_fit" => sparse_fit(n),
            "sparse" => sparse(n),
            "query" => query(n),
            "family/gaussian" | "family/poisson" => counts(n, name.ends_with("poisson")),
            _ => on_a_line(name.into(), n as u32),
        })
    });
}

fn on_a_line(name: String, n: u32) -> Task {
    let times = Vec::from_iter((0..n).map(f64::from).map(|i| 0.01 * i + 0.004 * i.sin()));
    let y = Vec::from_iter(times.iter().map(|t| t.sin() + 0.3 * (1e3 * t).sin()));
    let gp = Gp::new(Matern::new(2.0).with_nu(1.5)).with_noise_variance(0.1);
    timed(move || {
        let posterior = gp.condition(&times, &y).unwrap();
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

/// The default fit to counts on a line, as counts or as Gaussian targets.
fn counts(n: usize, is_poisson: bool) -> Task {
    let mut rng = StdRng::seed_from_u64(1);
    let times = Vec::from_iter((0..n).map(|i| i as f64 + rng.random_range(0.0..0.5)));
    // A count is the number of arrivals, with exponential gaps, within its mean.
    let mut count = |time: &f64| {
        let mut left = (1.0 + (time / 300.0).sin() + 0.5 * (time / 1700.0).cos()).exp();
        let arrivals = std::iter::repeat_with(|| {
            left += rng.random::<f64>().ln();
            left
        });
        arrivals.take_while(|&left| left > 0.0).count() as f64
    };
    let (y, gp) =
        (Vec::from_iter(times.iter().map(&mut count)), Gp::new(Matern::new(1.0).with_nu(1.5)));
    let model = GeneralizedGp::new(gp.clone(), Family::poisson());
    timed(move || match is_poisson {
        true => vec![model.fit(&times, &y).unwrap().log_marginal_likelihood()],
        false => vec![gp.fit(&times, &y).unwrap().log_marginal_likelihood()],
    })
}

/// The table that is named on the command line has 8 inputs and a target.
fn table(n: usize) -> (Vec<Vec<f64>>, Vec<f64>) {
    let table = timing::read_doubles(&timing::data_path());
    table.chunks(9).take(n).map(|row| (row[..8].to_vec(), row[8])).unzip()
}

fn sparse_fit(n: usize) -> Task {
    let ((x, y), model) = (table(n), SparseGp::new(Gp::new(Rbf::ard([1.0; 8])), 200));
    timed(move || vec![model.fit(&x, &y).unwrap().lower_bound()])
}

fn bound(n: usize) -> Task {
    let (x, y) = table(n);
    let model = SparseGp::at(Gp::new(Rbf::ard([2.0; 8])).with_noise_variance(0.1), &x[..512]);
    timed(move || {
        let (bound, gradient) = model.lower_bound_and_gradient(&x, &y).unwrap();
        vec![bound, 2.0 * gradient[1]]
    })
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
    timed(move || vec![model.condition(&x, &y).unwrap().lower_bound()])
}

/// Each query is a call of its own, at a new point.
fn query(n: usize) -> Task {
    let ((x, y), mut seed) = (scatter::<3>(n, 1), 1);
    let experts = LocalGp::new().fit(&x, &y).unwrap();
    per_call(QUERIES, move || {
        seed += 1;
        let points = scatter::<3>(QUERIES, seed).0;
        vec![points.iter().map(|point| experts.predict(&[*point]).unwrap()[0].mean()[0]).sum()]
    })
}
