//! Forecasts the CO₂ in the air at Mauna Loa with one call, and plots its trend and season.
//!
//! The data and its credit are in `examples/data`.

mod plot;

use covary::forecast::Forecaster;
use plot::{INK, NAVY, ORANGE, Outcome, Panel, grid};

const FIRST_HELD_OUT_YEAR: f64 = 1995.0;

fn main() -> Outcome {
    let mut reader = csv::Reader::from_reader(&include_bytes!("data/co2.csv")[..]);
    let (years, ppm): (Vec<f64>, Vec<f64>) =
        reader.deserialize::<(f64, f64)>().collect::<Result<_, _>>()?;
    let split = years.partition_point(|&year| year < FIRST_HELD_OUT_YEAR);
    let ((past_years, later_years), (past_ppm, later_ppm)) =
        (years.split_at(split), ppm.split_at(split));

    let posterior = Forecaster::new().fit(past_years, past_ppm)?;
    println!("{posterior}\n");

    let forecast = posterior.predict_observed(later_years)?;
    println!(
        "held out from {FIRST_HELD_OUT_YEAR}: RMSE {:.2} ppm; {:.0}% of months within the 95% interval",
        forecast.rmse(later_ppm)?,
        100.0 * forecast.coverage(later_ppm, 0.95)?
    );

    let ahead = grid(FIRST_HELD_OUT_YEAR, 2009.75, 178);
    let forecast = posterior.predict_observed(&ahead)?;
    let panel = Panel::new("Mauna Loa: monthly CO₂ and a 15-year forecast", "year", "CO₂ (ppm)")
        .band(&ahead, forecast.mean(), forecast.interval(0.95)?)
        .dots("fitted months", INK, past_years, past_ppm)
        .dots("held-out months", ORANGE, later_years, later_ppm);
    plot::save("mauna_loa", &[panel], 1, (1100, 560))?;

    let months = grid(1958.25, 2004.5, 556);
    let parts = posterior.components(&months)?;
    let panels = [
        ("trend", parts.trend()),
        ("season", &parts.seasons()[0]),
        ("remainder", parts.remainder()),
    ]
    .map(|(name, part)| {
        Panel::new(name, "year", "CO₂ (ppm)").line(None, NAVY, &months, part.as_slice())
    });
    plot::save("mauna_loa_components", &panels, 1, (1100, 300))
}
