//! The same observations taken as exact, and as noisy.

mod plot;

use covary::prelude::*;
use plot::{INK, Outcome, Panel, grid};
use rand::{SeedableRng, rngs::StdRng};

fn main() -> Outcome {
    let x = [-4.2, -3.1, -2.4, -0.6, 0.1, 0.7, 3.2];
    let y = [0.9, -0.1, -0.8, -0.4, 0.2, 0.8, -0.3];
    let queries = grid(-5.0, 5.0, 300);
    let mut rng = StdRng::seed_from_u64(1);

    let mut panels = Vec::new();
    for (title, noise_variance) in [("No noise", 0.0), ("Noise variance 0.1", 0.1)] {
        let posterior =
            Gp::new(Rbf::new(0.8)).with_noise_variance(noise_variance).condition(&x, &y)?;
        println!("{posterior}\n");
        let panel = Panel::new(title, "x", "f(x)")
            .prediction(&queries, &posterior.predict(&queries)?)?
            .draws(&queries, &posterior.sample(&queries, 3, &mut rng)?)
            .dots("observations", INK, &x, &y);
        panels.push(panel);
    }
    plot::save("posterior_samples", &panels, 2, (550, 420))
}
