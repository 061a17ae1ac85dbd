//! Forecasts the CO₂ in the air at Mauna Loa from a trend, a season and irregularities.
//!
//! The kernel has the structure of Rasmussen & Williams, section 5.4.3. The data and its credit
//! are in `examples/data`.

mod plot;

use covary::nalgebra::DVector;
use covary::prelude::*;
use indicatif::{ProgressBar, ProgressStyle};
use plot::{INK, ORANGE, Outcome, Panel, grid};
use std::ops::ControlFlow;

const FIRST_HELD_OUT_YEAR: f64 = 1995.0;

fn main() -> Outcome {
    let mut reader = csv::Reader::from_reader(&include_bytes!("data/co2.csv")[..]);
    let (years, ppm): (Vec<f64>, Vec<f64>) =
        reader.deserialize::<(f64, f64)>().collect::<Result<_, _>>()?;
    let split = years.partition_point(|&year| year < FIRST_HELD_OUT_YEAR);
    let ((past_years, later_years), (past_ppm, later_ppm)) =
        (years.split_at(split), ppm.split_at(split));

    let kernel = Rbf::new(50.0).named("trend")
        + (Periodic::new(Param::fixed(1.0)) * Rbf::new(90.0)).named("season")
        + RationalQuadratic::new(1.0).named("irregular")
        + Rbf::new(0.1).named("weather");

    let bar =
        ProgressBar::new(100).with_style(ProgressStyle::with_template("fitting {bar:40} {msg}")?);
    let options = FitOptions::default().with_progress(|progress| {
        bar.set_position((100.0 * progress.fraction()) as u64);
        bar.set_message(format!("{} evaluations", progress.evaluations()));
        ControlFlow::Continue(())
    });
    let posterior = Gp::new(kernel).fit_with(past_years, past_ppm, options)?;
    bar.finish_and_clear();
    println!("{posterior}\n");

    let forecast = posterior.predict_observed(later_years)?;
    let count = later_ppm.len();
    let rmse =
        (forecast.mean() - DVector::from_column_slice(later_ppm)).norm() / (count as f64).sqrt();
    let (lower, upper) = forecast.interval(0.95)?;
    let inside = (0..count).filter(|&i| (lower[i]..=upper[i]).contains(&later_ppm[i])).count();
    println!(
        "held out from {FIRST_HELD_OUT_YEAR}: RMSE {rmse:.2} ppm; {inside} of {count} months within the 95% interval"
    );

    let queries = grid(years[0], 2015.0, 1400);
    let panel = Panel::new("Mauna Loa: monthly CO₂ and a 20-year forecast", "year", "CO₂ (ppm)")
        .prediction(&queries, &posterior.predict_observed(&queries)?)?
        .dots("fitted months", INK, past_years, past_ppm)
        .dots("held-out months", ORANGE, later_years, later_ppm);
    plot::save("mauna_loa", &[panel], 1, (1100, 560))
}
