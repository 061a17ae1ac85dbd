//! A minute-by-minute signal with gaps, fitted exactly in linear time, and the gaps filled.

mod plot;

use covary::prelude::*;
use covary::rand::{SeedableRng, rngs::StdRng};
use plot::{GREY, INK, ORANGE, Outcome, Panel, grid};
use rand_distr::{Distribution, Normal};

const DAYS: f64 = 150.0;
const GAPS: [(f64, f64); 3] = [(31.0, 39.0), (84.0, 86.5), (118.0, 123.0)];

fn kernel(trend: f64, season: f64) -> BoxedKernel {
    let daily = Matern::new(season).with_nu(1.5) * Cosine::new(Param::fixed(1.0));
    Matern::new(trend).named("weather") + daily.named("daily")
}

fn main() -> Outcome {
    let (mut rng, noise) = (StdRng::seed_from_u64(3), Normal::new(0.0, 0.4)?);
    let times = grid(0.0, DAYS, DAYS as usize * 24 * 60 + 1);
    let truth = Gp::new(kernel(6.0, 12.0)).with_mean(15.0).sample(&times, 1, &mut rng)?;
    let readings = Vec::from_iter(times.iter().zip(&truth).map(|(time, value)| {
        let is_lost = GAPS.iter().any(|(from, to)| (from..to).contains(&time));
        if is_lost { f64::NAN } else { value + noise.sample(&mut rng) }
    }));

    let posterior =
        Gp::new(kernel(1.0, 1.0)).fit(&times, &Targets::new(&readings).skip_missing())?;
    println!("{posterior}");

    // Every so many readings between two days, with the truth there.
    let thinned = |from: usize, to: usize, step: usize| {
        let rows = || (from * 1440..=to * 1440).step_by(step);
        let seen = || rows().filter(|&row| !readings[row].is_nan());
        [
            Vec::from_iter(rows().map(|row| times[row])),
            rows().map(|row| truth[row]).collect(),
            seen().map(|row| times[row]).collect(),
            seen().map(|row| readings[row]).collect(),
        ]
    };
    let [x, _, seen_x, seen_y] = thinned(0, DAYS as usize, 250);
    let title = format!(
        "The slow component of {} readings, a few of them shown",
        posterior.targets().len()
    );
    let (slow, mean) =
        (posterior.component("weather")?.predict(&x)?, posterior.gp().param("mean")?);
    let (lower, upper) = slow.interval(0.95)?;
    let whole = Panel::new(&title, "day", "°C").dots("readings", GREY, &seen_x, &seen_y).band(
        &x,
        &slow.mean().add_scalar(mean),
        (lower.add_scalar(mean), upper.add_scalar(mean)),
    );
    let [x, actual, seen_x, seen_y] = thinned(114, 127, 25);
    let gap = Panel::new("The last gap, filled", "day", "°C")
        .dots("readings", INK, &seen_x, &seen_y)
        .prediction(&x, &posterior.predict(&x)?)?
        .line(Some("truth"), ORANGE, &x, &actual);
    plot::save("long_signal", &[whole, gap], 1, (1000, 400))
}
