//! Follows a simulated sensor with a sliding window, and learns again as its rhythm changes.

mod plot;

use covary::prelude::*;
use plot::{INK, ORANGE, Outcome, Panel, grid};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use rand_distr::StandardNormal;

const WINDOW: usize = 80;
const REFIT_EVERY: usize = 20;

fn main() -> Outcome {
    let mut rng = StdRng::seed_from_u64(1);
    let seconds = grid(0.0, 599.0, 600);
    let signal = |t: f64| 20.0 + (t / 25.0 + (t / 130.0).powi(2)).sin();
    let readings: Vec<f64> =
        seconds.iter().map(|&t| signal(t) + 0.1 * rng.sample::<f64, _>(StandardNormal)).collect();

    let mut window = Gp::new(Matern::new(10.0)).fit(&seconds[..WINDOW], &readings[..WINDOW])?;
    let (mut panels, mut covered) = (Vec::new(), 0.0);
    for now in WINDOW..seconds.len() {
        let (time, reading) = ([seconds[now]], [readings[now]]);
        covered += window.predict_observed(&time)?.coverage(&reading, 0.95)?;
        window.update(&time, &reading)?;
        window.remove([0])?;
        if now % REFIT_EVERY == 0 {
            window.refit()?;
        }

        if now % 140 == 0 {
            let length = window.gp().param("matern.length_scale")?;
            let title = format!("At {now} s: length scale {length:.0} s");
            let (queries, next) =
                (grid(window.inputs()[0], time[0] + 20.0, 200), now + 1..now + 21);
            let panel = Panel::new(&title, "time (s)", "temperature (°C)")
                .prediction(&queries, &window.predict_observed(&queries)?)?
                .dots("window", INK, window.inputs().as_slice(), window.targets().as_slice())
                .dots("still to come", ORANGE, &seconds[next.clone()], &readings[next]);
            panels.push(panel);
        }
    }
    let steps = seconds.len() - WINDOW;
    println!("{covered} of {steps} readings fell within the 95% interval of the step before");
    plot::save("streaming", &panels, 2, (550, 420))
}
