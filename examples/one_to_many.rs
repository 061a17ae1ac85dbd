//! A mapping with up to three answers. One GP averages them, and local experts find them.

mod plot;

use covary::rand::{SeedableRng, rngs::StdRng};
use covary::{local::LocalGp, prelude::*};
use plot::{GREY, NAVY, ORANGE, Outcome, Panel, grid};
use rand_distr::{Distribution, Normal};
use std::f64::consts::TAU;

fn main() -> Outcome {
    let (mut rng, noise) = (StdRng::seed_from_u64(1), Normal::new(0.0, 0.02)?);
    let y = grid(0.0, 1.0, 1500);
    let x = Vec::from_iter(y.iter().map(|y| y + 0.3 * (TAU * y).sin() + noise.sample(&mut rng)));
    let queries = grid(0.0, 1.0, 101);

    let single = Gp::new(Matern::new(1.0)).fit(&x, &y)?.predict_observed(&queries)?;
    let mixture = LocalGp::new().fit(&x, &y)?.predict(&queries)?.remove(0);
    let [mut heaviest, mut others] = [(); 2].map(|()| (Vec::new(), Vec::new()));
    for (&query, experts) in queries.iter().zip(mixture.gaussians()) {
        for (rank, expert) in experts.iter().enumerate() {
            let (weight, mean, std_dev) = (expert.weight(), expert.mean(), expert.std_dev());
            if rank == 0 { &mut heaviest } else { &mut others }.extend([(query, mean)]);
            if query == 0.5 {
                println!("at x = 0.5: y = {mean:.3} ± {std_dev:.3}, with weight {weight:.2}");
            }
        }
    }

    let panel = |title| Panel::new(title, "x", "y").dots("data", GREY, &x, &y);
    let experts = panel("Local experts")
        .dots("heaviest expert", NAVY, &heaviest.0, &heaviest.1)
        .dots("other experts", ORANGE, &others.0, &others.1);
    plot::save(
        "one_to_many",
        &[panel("One GP").prediction(&queries, &single)?, experts],
        2,
        (550, 500),
    )
}
