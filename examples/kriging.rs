//! Kriges a map across the date line, from simulated stations.

mod plot;

use covary::prelude::*;
use plot::{ORANGE, Outcome, Panel, grid, mesh};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use rand_distr::StandardNormal;

const EARTH_RADIUS_KM: f64 = 6371.0;

fn main() -> Outcome {
    // Longitudes are as instruments report them, and jump from 180 to −180.
    let mut rng = StdRng::seed_from_u64(2);
    let mut station = |_| {
        let (north, east): (f64, f64) =
            (rng.random_range(-34.0..-6.0), rng.random_range(161.0..199.0));
        [north, if east > 180.0 { east - 360.0 } else { east }]
    };
    let stations: Vec<[f64; 2]> = (0..90).map(&mut station).collect();
    let weather = Gp::new(Matern::new(900.0).on_sphere(EARTH_RADIUS_KM))
        .with_mean(Mean::function(|place| 30.0 + 0.25 * place[0]));
    let readings = weather.sample(&stations, 1, &mut rng)?;
    let readings = readings.map(|truth| truth + 0.15 * rng.sample::<f64, _>(StandardNormal));

    // Universal kriging, with an unknown trend in latitude.
    let gp = Gp::new(Matern::new(1.0).on_sphere(EARTH_RADIUS_KM))
        .with_mean(Basis::polynomial(1).on([0]).with_names(["latitude"]));
    let posterior = gp.fit(&stations, readings.as_slice())?;
    println!("{posterior}\n");
    println!("leave-one-out RMSE: {:.2} °C", posterior.leave_one_out()?.rmse(posterior.targets())?);

    let (east, north) = (grid(160.0, 200.0, 160), grid(-35.0, -5.0, 120));
    let places: Vec<_> = mesh(&east, &north).iter().map(|&[east, north]| [north, east]).collect();
    let map = posterior.predict(&places)?;
    let (x, y): (Vec<f64>, Vec<f64>) =
        stations.iter().map(|[north, east]| (east.rem_euclid(360.0), north)).unzip();
    let mut panels = Vec::new();
    for (title, values, levels) in [
        ("Temperature (°C)", map.mean().clone(), grid(19.0, 29.0, 11)),
        ("Its standard deviation (°C)", map.std_dev(), vec![0.0, 0.15, 0.2, 0.3, 0.4, 0.6]),
    ] {
        let panel = Panel::new(title, "longitude (° east)", "latitude (° north)").contours(
            [&east, &north],
            values.as_slice(),
            &levels,
        )?;
        panels.push(panel.dots("stations", ORANGE, &x, &y));
    }
    plot::save("kriging", &panels, 2, (640, 460))
}
