//! Forecasts the CO₂ in the air at Mauna Loa with a kernel composed by hand from a trend, a season and
//! irregularities, and plots each of those alone.
//!
//! The kernel has the structure of Rasmussen & Williams, section 5.4.3. The data and its credit
//! are in `examples/data`.

mod plot;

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
        + (RationalQuadratic::new(1.0) + Rbf::new(0.1)).named("remainder");

    let bar =
        ProgressBar::new(100).with_style(ProgressStyle::with_template("fitting {bar:40} {msg}")?);
    let options = FitOptions::new().with_progress(|progress| {
        bar.set_position((100.0 * progress.fraction()) as u64);
        bar.set_message(format!("{} evaluations", progress.evaluations()));
        ControlFlow::Continue(())
    });
    let posterior = Gp::new(kernel).fit_with(past_years, past_ppm, options)?;
    bar.finish_and_clear();
    println!("{posterior}\n");

    let forecast = posterior.predict_observed(later_years)?;
    println!(
        "held out from {FIRST_HELD_OUT_YEAR}: RMSE {:.2} ppm; {:.0}% of months within the 95% interval",
        forecast.rmse(later_ppm)?,
        100.0 * forecast.coverage(later_ppm, 0.95)?
    );

    let queries = grid(years[0], 2015.0, 1400);
    let panel = Panel::new("Mauna Loa: monthly CO₂ and a 20-year forecast", "year", "CO₂ (ppm)")
        .prediction(&queries, &posterior.predict_observed(&queries)?)?
        .dots("fitted months", INK, past_years, past_ppm)
        .dots("held-out months", ORANGE, later_years, later_ppm);
    plot::save("mauna_loa_by_hand", &[panel], 1, (1100, 560))?;

    // The data cannot tell which term holds a constant, so the first two have wide bands. With the
    // mean taken as known they are at least no wider than the trend's rise.
    let (posterior, mut panels) = (posterior.plug_in()?, Vec::new());
    let queries = grid(years[0], 2005.0, 1200);
    for name in ["trend", "season", "remainder"] {
        let part = posterior.component(name)?.predict(&queries)?;
        panels.push(Panel::new(name, "year", "CO₂ (ppm)").prediction(&queries, &part)?);
    }
    plot::save("mauna_loa_by_hand_components", &panels, 1, (1100, 330))
}
