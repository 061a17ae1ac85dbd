//! GP-UCB on a function with jumps, step by step: the posterior, the acquisition and the next point.

mod plot;

use covary::bayes_opt::{Acquisition, Dimension, Optimizer};
use plot::{INK, NAVY, ORANGE, Outcome, Panel, grid};

fn objective(x: f64) -> f64 {
    let step = match x {
        ..3.0 => 0.0,
        ..6.0 => -1.0,
        ..8.5 => 1.0,
        _ => -0.5,
    };
    step + (1.1 * x).sin() - 0.02 * (x - 5.0).powi(2)
}

fn main() -> Outcome {
    let search = Optimizer::maximizing([Dimension::linear(0.0, 10.0)]).noise_free();
    let mut search =
        search.with_acquisition(Acquisition::scheduled_ucb(0.1, 0.2)).with_initial_points(3);
    let x = grid(0.0, 10.0, 500);
    let truth = Vec::from_iter(x.iter().map(|&x| objective(x)));

    let mut panels = Vec::new();
    for tried in 0..15 {
        // Once a point is pending, the scores are those for the point after it.
        let scores = [3, 5, 8, 14].contains(&tried).then(|| search.scores(&x)).transpose()?;
        let next = search.ask()?;
        if let Some(scores) = scores {
            let (posterior, prediction) = (search.posterior()?, search.predict(&x)?);
            let (points, values) = (posterior.inputs().as_slice(), posterior.targets().as_slice());
            panels.extend([
                Panel::new(&format!("After {tried} evaluations"), "x", "objective")
                    .prediction(&x, &prediction)?
                    .line(Some("truth"), ORANGE, &x, &truth)
                    .dots("tried", INK, points, values),
                Panel::new("What to try next", "x", "μ + √βₜ·σ")
                    .line(Some("acquisition"), NAVY, &x, scores.as_slice())
                    .line(Some("next point"), ORANGE, &[next[0]; 2], &[scores.min(), scores.max()])
                    .thick(),
            ]);
        }
        search.tell(&next, objective(next[0]))?;
    }
    println!("{search}");
    println!(
        "the highest of {} even points is {:.5}",
        x.len(),
        truth.into_iter().fold(f64::MIN, f64::max)
    );
    plot::save("optimisation", &panels, 2, (550, 380))
}
