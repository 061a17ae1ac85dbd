//! The likelihood over two hyperparameters, with MCMC draws on top, and what they do to a prediction.
//!
//! Run it with `--features mcmc`.

mod plot;

use covary::prelude::*;
use plot::{INK, ORANGE, Outcome, Panel, grid, mesh};
use rand::{SeedableRng, rngs::StdRng};

const NAMES: [&str; 2] = ["rbf.length_scale", "noise_variance"];

fn main() -> Outcome {
    let x = [-4.4, -3.5, -2.9, -1.6, -1.2, 0.3, 0.8, 1.9, 2.3, 3.8];
    let y = [1.1, 0.2, 0.0, -1.3, -1.0, 0.6, 0.5, 1.4, 0.9, -0.7];
    let about = |value: f64| Param::new(value).with_prior(Prior::log_normal(value.ln(), 1.5));
    let gp = Gp::new(Rbf::new(about(1.0)).with_variance(Param::fixed(1.0)))
        .with_noise_variance(about(0.1))
        .with_mean(Param::fixed(0.0));
    let posterior = gp.mcmc(&x, &y, &mut StdRng::seed_from_u64(1))?;
    println!("{posterior}");

    let axes = [grid(-1.5, 1.5, 120), grid(-3.0, 1.0, 120)];
    let mut heights = Vec::new();
    for logs in mesh(&axes[0], &axes[1]) {
        let mut trial = gp.clone();
        for (name, log) in NAMES.into_iter().zip(logs) {
            trial.set_param(name, 10f64.powf(log))?;
        }
        heights.push(trial.condition(&x, &y)?.log_marginal_likelihood());
    }
    let few = posterior.thin(5)?;
    let logs = |name| few.param(name).map(|draws| draws.map(f64::log10));
    let levels = [-24.0, -18.0, -15.0, -13.5, -12.0, -11.0, -10.5];
    let surface =
        Panel::new("Log marginal likelihood", "log₁₀ length scale", "log₁₀ noise variance")
            .contours([&axes[0], &axes[1]], &heights, &levels)?
            .dots("draws", ORANGE, logs(NAMES[0])?.as_slice(), logs(NAMES[1])?.as_slice());

    let queries = grid(-5.0, 5.0, 200);
    let (mixture, mode) = (few.predict(&queries)?, gp.fit(&x, &y)?.plug_in()?.predict(&queries)?);
    let (lower, upper) = mode.interval(0.95)?;
    let prediction = Panel::new("The mixture over the draws", "x", "f(x)")
        .band(&queries, mixture.mean(), mixture.interval(0.95)?)
        .line(Some("interval at the mode alone"), ORANGE, &queries, lower.as_slice())
        .line(None, ORANGE, &queries, upper.as_slice())
        .dots("observations", INK, &x, &y);
    plot::save("hyperparameters", &[surface, prediction], 2, (600, 480))
}
