//! The acquisitions side by side, GP-UCB's regret, and changes of units. It needs no data.

use crate::common::hartmann;
use crate::common::{grid, rng};
use crate::{Marks, Outcome};
use covary::bayes_opt::{Acquisition, Dimension, Optimizer, SearchSpace};
use covary::prelude::*;
use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;
use std::f64::consts::{E, PI};

const SEEDS: u64 = 20;

/// A function on the unit cube whose least value is 0.
struct Problem {
    name: &'static str,
    function: fn(&[f64]) -> f64,
    dimensions: usize,
    noise: f64,
    budget: usize,
}

const PROBLEMS: [Problem; 6] = [
    Problem { name: "Branin", function: branin, dimensions: 2, noise: 0.0, budget: 50 },
    Problem { name: "Hartmann-6", function: hartmann, dimensions: 6, noise: 0.0, budget: 100 },
    Problem { name: "noisy Branin", function: branin, dimensions: 2, noise: 2.0, budget: 50 },
    Problem { name: "Rosenbrock", function: rosenbrock, dimensions: 4, noise: 0.0, budget: 60 },
    Problem { name: "Ackley", function: ackley, dimensions: 4, noise: 0.0, budget: 60 },
    Problem { name: "bowl with a cliff", function: cliff, dimensions: 2, noise: 0.0, budget: 40 },
];

fn branin(u: &[f64]) -> f64 {
    let (x, y) = (15.0 * u[0] - 5.0, 15.0 * u[1]);
    let valley = y - 5.1 / (4.0 * PI * PI) * x * x + 5.0 / PI * x - 6.0;
    valley * valley + 10.0 * (1.0 - 1.0 / (8.0 * PI)) * (x.cos() + 1.0)
}

fn rosenbrock(u: &[f64]) -> f64 {
    let pairs = u.windows(2).map(|pair| (4.0 * pair[0] - 2.0, 4.0 * pair[1] - 2.0));
    pairs.map(|(x, y)| 100.0 * (y - x * x).powi(2) + (1.0 - x).powi(2)).sum()
}

fn ackley(u: &[f64]) -> f64 {
    let mean =
        |f: fn(f64) -> f64| u.iter().map(|u| f(25.0 * u - 9.0)).sum::<f64>() / u.len() as f64;
    20.0 + E - 20.0 * (-0.2 * mean(|x| x * x).sqrt()).exp() - mean(|x| (2.0 * PI * x).cos()).exp()
}

fn cliff(u: &[f64]) -> f64 {
    (u[0] - 0.62).powi(2) + (u[1] - 0.3).powi(2) + 0.5 * f64::from(u[0] + u[1] < 0.85)
}

/// The median regret, with the objective and the first dimension multiplied by these `units`.
fn regret(problem: &Problem, acquisition: &Acquisition, units: [f64; 2]) -> Outcome<f64> {
    let mut space = vec![Dimension::linear(0.0, 1.0); problem.dimensions];
    space[0] = Dimension::linear(0.0, units[1]);
    let function = |x: &[f64]| (problem.function)(&[&[x[0] / units[1]], &x[1..]].concat());
    let regret = |seed| {
        let mut rng = rng(seed);
        let optimizer = Optimizer::minimizing(&space).with_acquisition(acquisition.clone());
        let best = optimizer.with_seed(seed).run(problem.budget, |x| {
            units[0] * (function(x) + problem.noise * rng.sample::<f64, _>(StandardNormal))
        });
        best.map(|best| function(best.point()))
    };
    let mut regrets: Vec<f64> = (0..SEEDS).into_par_iter().map(regret).collect::<Result<_, _>>()?;
    regrets.sort_by(f64::total_cmp);
    Ok(0.5 * (regrets[(regrets.len() - 1) / 2] + regrets[regrets.len() / 2]))
}

/// The regret of each round in the setting of Srinivas et al.: 1,000 points on a line, and a function
/// and noise from the model itself.
fn regrets_on_a_draw(seed: u64, rounds: usize) -> Outcome<Vec<f64>> {
    let (x, mut rng, noise) = (grid(0.0, 1.0, 1000), rng(seed), 0.025);
    let kernel = Rbf::new(Param::fixed(0.2)).with_variance(Param::fixed(1.0));
    let gp = Gp::new(kernel).with_noise_variance(Param::fixed(noise)).with_mean(Param::fixed(0.0));
    let draw = gp.sample(&x, 1, &mut rng)?;
    let function = |x: &[f64]| draw[(x[0] * 999.0).round() as usize];
    let optimizer = Optimizer::maximizing(SearchSpace::candidates(&x)).with_gp(gp).with_seed(seed);
    let mut optimizer =
        optimizer.with_initial_points(1).with_acquisition(Acquisition::scheduled_ucb(0.1, 1.0));
    optimizer.run(rounds, |x| function(x) + noise.sqrt() * rng.sample::<f64, _>(StandardNormal))?;
    Ok(optimizer.trials().iter().map(|trial| draw.max() - function(trial.point())).collect())
}

pub fn run(marks: &mut Marks) -> Outcome {
    let acquisitions = [
        ("expected improvement", Acquisition::expected_improvement()),
        ("UCB, β = 4", Acquisition::ucb(4.0)),
        ("UCB, βₜ/5", Acquisition::scheduled_ucb(0.1, 0.2)),
        ("UCB, βₜ", Acquisition::scheduled_ucb(0.1, 1.0)),
        ("Thompson", Acquisition::thompson()),
    ];
    for problem in &PROBLEMS {
        for (name, acquisition) in &acquisitions {
            let figure = regret(problem, acquisition, [1.0; 2])?.log10();
            marks.show(&format!("{}, {name}: log₁₀ regret", problem.name), figure);
        }
    }
    for (problem, mark) in PROBLEMS.iter().zip([0.01f64, 0.2]) {
        for (scaled, units) in
            [("nothing", [1.0; 2]), ("objective", [1e6, 1.0]), ("a dimension", [1.0, 1e6])]
        {
            let figure = regret(problem, &Acquisition::default(), units)?.log10();
            let what = format!("{}, {scaled} times 1e6: log₁₀ regret", problem.name);
            marks.at_most(&what, figure, mark.log10());
        }
    }
    let draws = (0..SEEDS).map(|seed| regrets_on_a_draw(seed, 320)).collect::<Outcome<Vec<_>>>()?;
    let mut last = None;
    for rounds in [10, 20, 40, 80, 160, 320] {
        let total: f64 = draws.iter().flat_map(|regrets| &regrets[..rounds]).sum();
        let average = total / (rounds * draws.len()) as f64;
        let what = format!("GP-UCB on prior draws: average regret of {rounds} rounds");
        match last.replace(average) {
            None => marks.show(&what, average),
            Some(last) => marks.at_most(&what, average, 0.8 * last),
        }
    }
    Ok(())
}
