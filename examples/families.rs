//! Each kind of data that is not Gaussian, simulated, and fitted with its family.

mod plot;

use covary::generalized::{Family, GeneralizedGp, GeneralizedPosterior};
use covary::prelude::*;
use plot::{INK, ORANGE, Outcome, Panel, grid};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use rand_distr::{Beta, Binomial, Gamma, Poisson, StandardNormal, StudentT};

/// Draws a target, given its point and the latent function there.
type Simulator = fn(f64, f64, &mut StdRng) -> Outcome<f64>;

fn normal(rng: &mut StdRng) -> f64 {
    rng.sample(StandardNormal)
}

fn share(f: f64) -> f64 {
    1.0 / (1.0 + (-f).exp())
}

fn noise_deviation(x: f64) -> f64 {
    0.03 + 0.7 * share(2.0 * (x - 5.0))
}

fn main() -> Outcome {
    let kinds: [(&str, Family, Simulator); 8] = [
        ("Outliers", Family::student_t(), |_, f, rng| {
            Ok(f + 0.12 * rng.sample(StudentT::new(1.8)?))
        }),
        ("Counts", Family::poisson(), |_, f, rng| {
            Ok(rng.sample(Poisson::new(2.0 * (1.3 * f).exp())?))
        }),
        ("Scattered counts", Family::negative_binomial(), |_, f, rng| {
            let rate = 40.0 * f.exp() * rng.sample(Gamma::new(5.0, 0.2)?);
            Ok(rng.sample(Poisson::new(rate)?))
        }),
        ("Successes in 12", Family::binomial(), |_, f, rng| {
            Ok(rng.sample(Binomial::new(12, share(2.5 * f))?) as f64)
        }),
        ("Proportions", Family::beta(), |_, f, rng| {
            Ok(rng.sample(Beta::new(20.0 * share(2.0 * f), 20.0 * share(-2.0 * f))?))
        }),
        ("Positive", Family::log_normal(), |_, f, rng| Ok(100.0 * (f + 0.35 * normal(rng)).exp())),
        ("Skewed", Family::warped(), |_, f, rng| Ok(5.0 - (1.6 + f + 0.3 * normal(rng)).sinh())),
        ("Noise that varies", Family::varying_noise(), |x, f, rng| {
            Ok(f + noise_deviation(x) * normal(rng))
        }),
    ];
    let (mut rng, queries, mut panels) =
        (StdRng::seed_from_u64(3), grid(0.0, 10.0, 300), Vec::new());
    for (kind, family, simulate) in kinds {
        let x: Vec<f64> = (0..150).map(|_| rng.random_range(0.0..10.0)).collect();
        let y = x
            .iter()
            .map(|&x| simulate(x, x.sin() + 0.4 * (0.4 * x).cos(), &mut rng))
            .collect::<Outcome<Vec<f64>>>()?;
        let (title, mut targets) = (format!("{kind}: {family}"), Targets::new(&y));
        if kind.starts_with("Successes") {
            targets = targets.with_trials(&[12.0; 150]);
        }

        let posterior = GeneralizedGp::new(Gp::new(Matern::new(1.0)), family).fit(&x, &targets)?;
        println!("{posterior}\n");
        let next = posterior.predict_observed(&queries)?;
        panels.push(
            Panel::new(&title, "x", "y").band(&queries, next.mean(), next.interval(0.95)?).dots(
                "observations",
                INK,
                &x,
                &y,
            ),
        );
        panels.extend(noise_panel(&posterior, &queries)?);
    }
    plot::save("families", &panels, 3, (430, 380))
}

/// The process of the log noise, if the family has one.
fn noise_panel(posterior: &GeneralizedPosterior, queries: &[f64]) -> Outcome<Option<Panel>> {
    let Ok(process) = posterior.log_noise() else { return Ok(None) };
    let logs = process.predict(queries)?;
    let truth = Vec::from_iter(queries.iter().map(|&x| 2.0 * noise_deviation(x).ln()));
    let panel = Panel::new("Its second process", "x", "log of the noise variance")
        .prediction(queries, &logs)?;
    Ok(Some(panel.line(Some("truth"), ORANGE, queries, &truth)))
}
