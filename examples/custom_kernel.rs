//! A kernel of your own: write it, check it, combine it, fit it.

mod plot;

use covary::prelude::*;
use plot::{INK, Outcome, Panel, grid};
use rand::{SeedableRng, rngs::StdRng};
use rand_distr::{Distribution, Normal};

/// v·s(x)·s(x′), where s rises from 0 to 1 around some time: a step of unknown height.
struct Step;

impl Kernel for Step {
    fn params(&self) -> Vec<NamedParam> {
        vec![
            NamedParam::new("variance", 1.0, Kind::variance()),
            NamedParam::new("time", 1.0, Kind::location()),
            NamedParam::new("width", 1.0, Kind::length_scale()),
        ]
    }

    fn value(&self, theta: &[f64], a: &[f64], b: &[f64]) -> f64 {
        let (variance, time, width) = (theta[0], theta[1], theta[2]);
        let rise = |x: f64| 1.0 / (1.0 + ((time - x) / width).exp());
        variance * rise(a[0]) * rise(b[0])
    }
}

fn main() -> Outcome {
    check_kernel(Step, &grid(-3.0, 3.0, 30))?;

    // A slow swing, and a jump of 3 on day 62.
    let (mut rng, noise) = (StdRng::seed_from_u64(2), Normal::new(0.0, 0.2)?);
    let days = grid(0.0, 100.0, 80);
    let level = |day: f64| (day / 9.0).sin() + 3.0 / (1.0 + (62.0 - day).exp());
    let readings: Vec<f64> = days.iter().map(|&day| level(day) + noise.sample(&mut rng)).collect();

    let queries = grid(0.0, 120.0, 400);
    let mut panels = Vec::new();
    for (title, kernel) in
        [("RBF alone", Rbf::new(1.0).boxed()), ("RBF + step", Rbf::new(1.0) + Step)]
    {
        let posterior = Gp::new(kernel).fit(&days, &readings)?;
        println!("{posterior}\n");
        let panel = Panel::new(title, "day", "level")
            .prediction(&queries, &posterior.predict(&queries)?)?;
        panels.push(panel.dots("readings", INK, &days, &readings));
    }
    plot::save("custom_kernel", &panels, 2, (550, 420))
}
