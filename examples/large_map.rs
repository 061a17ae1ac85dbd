//! Maps 200,000 simulated readings that have gaps in them, with error bars, a conditional simulation and the variogram.

mod plot;

use covary::prelude::*;
use covary::variogram::{Lags, Variogram};
use covary::vecchia::VecchiaGp;
use plot::{INK, NAVY, ORANGE, Outcome, Panel, grid, mesh};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use rand_distr::StandardNormal;

/// Each cloud's centre and radius, in kilometres.
const CLOUDS: [[f64; 3]; 4] =
    [[35.0, 60.0, 22.0], [105.0, 30.0, 17.0], [115.0, 80.0, 11.0], [70.0, 15.0, 7.0]];

fn main() -> Outcome {
    let mut rng = StdRng::seed_from_u64(3);
    let weather =
        Gp::new(Matern::ard([40.0, 14.0]).with_nu(1.5).with_angle(30.0).with_variance(9.0))
            .with_mean(20.0);
    // The truth is the mean given a draw at a few thousand places.
    let mut places = |count| {
        Vec::from_iter(
            (0..count).map(|_| [rng.random_range(0.0..150.0), rng.random_range(0.0..100.0)]),
        )
    };
    let (knots, all): (Vec<[f64; 2]>, Vec<[f64; 2]>) = (places(4000), places(250_000));
    let truth = weather.condition(&knots, weather.sample(&knots, 1, &mut rng)?.as_slice())?;
    let is_clear =
        |[x, y]: &[f64; 2]| CLOUDS.iter().all(|[a, b, radius]| (x - a).hypot(y - b) > *radius);
    let (mut sites, hidden): (Vec<_>, Vec<_>) = all.into_iter().partition(is_clear);
    sites.truncate(200_000);
    let mut read = |at: &[[f64; 2]]| {
        truth
            .predict_mean(at)
            .map(|all| all.map(|own| own + 0.2 * rng.sample::<f64, _>(StandardNormal)))
    };
    let (readings, under_clouds) = (read(&sites)?, read(&hidden)?);

    let kernel = Matern::ard([1.0, 1.0]).with_nu(1.5).with_angle(0.0);
    let posterior = VecchiaGp::new(Gp::new(kernel), 30).fit(&sites, &readings)?;
    let guess = posterior.predict_observed(&hidden)?;
    println!("{posterior}\n");
    println!(
        "under the clouds: RMSE {:.2} °C; {:.0}% within the 95% interval",
        guess.rmse(&under_clouds)?,
        100.0 * guess.coverage(&under_clouds, 0.95)?
    );

    let (east, north) = (grid(0.0, 150.0, 181), grid(0.0, 100.0, 121));
    let pixels = mesh(&east, &north);
    let (map, simulation) = (posterior.predict(&pixels)?, posterior.sample(&pixels, 1, &mut rng)?);
    let mut panels = Vec::new();
    for (title, values, levels) in [
        ("Temperature (°C)", map.mean().as_slice(), grid(10.0, 28.0, 10)),
        (
            "Its standard deviation (°C)",
            map.std_dev().as_slice(),
            vec![0.0, 0.1, 0.25, 0.5, 1.0, 1.5],
        ),
        ("One map that it may be (°C)", simulation.as_slice(), grid(10.0, 28.0, 10)),
    ] {
        panels.push(Panel::new(title, "east (km)", "north (km)").contours(
            [&east, &north],
            values,
            &levels,
        )?);
    }
    let mut panel =
        Panel::new("The variogram, and the model's", "distance (km)", "semivariance (°C²)");
    for (name, angle, colour) in [("along the grain", 30.0, INK), ("across it", 120.0, ORANGE)] {
        let variogram = Variogram::new(
            &sites,
            &readings,
            &Lags::new(15).with_max_distance(30.0).with_direction(angle, 15.0),
        )?;
        let distances = variogram.distances().as_slice();
        panel = panel.line(None, NAVY, distances, variogram.expected(posterior.gp())?.as_slice());
        panel = panel.dots(name, colour, distances, variogram.semivariances().as_slice());
    }
    panels.push(panel);
    plot::save("large_map", &panels, 2, (640, 420))
}
