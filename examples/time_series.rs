//! Forecasts three simulated series of the kinds that people have, each with the same call.

mod plot;

use covary::forecast::Forecaster;
use plot::{INK, ORANGE, Outcome, Panel, grid};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use rand_distr::{Poisson, StandardNormal};
use std::f64::consts::TAU;

/// Fits all but the last few rows, and draws the forecast of those.
fn panel(title: &str, unit: &str, y: &[f64], held_out: usize) -> Outcome<Panel> {
    let (times, split) = (grid(0.0, y.len() as f64 - 1.0, y.len()), y.len() - held_out);
    let posterior = Forecaster::new().fit(&times[..split], &y[..split])?;
    println!("{title}\n{posterior}\n");

    let forecast = posterior.predict_observed(&times[split..])?;
    let (seen, values): (Vec<f64>, Vec<f64>) =
        (0..split).map(|row| (times[row], y[row])).filter(|(_, y)| !y.is_nan()).unzip();
    Ok(Panel::new(title, unit, "")
        .band(&times[split..], forecast.mean(), forecast.interval(0.95)?)
        .dots("fitted", INK, &seen, &values)
        .dots("held out", ORANGE, &times[split..], &y[split..]))
}

fn main() -> Outcome {
    let mut rng = StdRng::seed_from_u64(1);
    let steps = |count: u32| (0..count).map(f64::from);

    let load = Vec::from_iter(steps(672).map(|hour| {
        let swing = if hour % 168.0 < 120.0 { 12.0 } else { 5.0 };
        60.0 + swing * (1.0 - (TAU * hour / 24.0).cos())
            + 1.5 * rng.sample::<f64, _>(StandardNormal)
    }));
    let mut sales = Vec::from_iter(steps(132).map(|month| {
        let log = 0.008 * month + 0.15 * (TAU * month / 12.0).sin()
            - if month < 84.0 { 0.0 } else { 0.5 };
        100.0 * (log + 0.03 * rng.sample::<f64, _>(StandardNormal)).exp()
    }));
    sales[40..52].fill(f64::NAN);
    (sales[20], sales[100]) = (260.0, 30.0);
    let rates = steps(140).map(|day| Poisson::new(if day % 7.0 < 5.0 { 1.2 } else { 6.0 }));
    let calls = rates.map(|rate| Ok(rng.sample(rate?))).collect::<Outcome<Vec<f64>>>()?;

    let panels = [
        panel("A day and a week", "hour", &load, 168)?,
        panel("Growth, a gap, two outliers and a level shift", "month", &sales, 24)?,
        panel("Small counts", "day", &calls, 28)?,
    ];
    println!("{}", Forecaster::new().backtest(&Vec::from_iter(steps(140)), &calls, 7, 20)?);
    plot::save("time_series", &panels, 1, (1100, 400))
}
