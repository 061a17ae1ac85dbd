//! Fills a gap in one output from another that is correlated with it.

mod plot;

use covary::multi_output::{MultiGp, MultiTargets};
use covary::prelude::*;
use plot::{INK, ORANGE, Outcome, Panel, grid};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use rand_distr::StandardNormal;

fn main() -> Outcome {
    let mut rng = StdRng::seed_from_u64(1);
    let mut noise = |std_dev: f64| std_dev * rng.sample::<f64, _>(StandardNormal);
    let level = |day: f64| 2.0 + 0.5 * (day / 1.6).sin() + 0.3 * (day / 0.7).cos();
    let salinity = |day: f64| 41.0 - 9.0 * level(day) + 0.5 * (day / 1.1).sin();

    // The two gauges are read at different times, and the second fails for nine days.
    let level_days = grid(0.0, 30.0, 70);
    let mut salinity_days = grid(0.2, 29.7, 45);
    salinity_days.retain(|day| !(13.0..22.0).contains(day));
    let levels: Vec<f64> = level_days.iter().map(|&day| level(day) + noise(0.04)).collect();
    let salinities: Vec<f64> =
        salinity_days.iter().map(|&day| salinity(day) + noise(0.3)).collect();
    let (x, y) = MultiTargets::stack([(&level_days, &levels), (&salinity_days, &salinities)])?;

    let apart = MultiGp::independent(Rbf::new(1.0), 2).fit(&x, &y)?;
    let together = MultiGp::coregionalized(Rbf::new(1.0), 2, 1).fit(&x, &y)?;
    println!("{together}\n\ncorrelation: {:.3}", together.correlations()[(0, 1)]);

    let days = grid(0.0, 30.0, 400);
    let truth: Vec<f64> = days.iter().map(|&day| salinity(day)).collect();
    let river =
        Panel::new("River level", "day", "m").prediction(&days, &together.predict(&days)?[0])?;
    let mut panels = vec![river.dots("readings", ORANGE, &level_days, &levels)];
    for (title, posterior) in
        [("Salinity by itself", apart), ("Salinity, coregionalised", together)]
    {
        let prediction = &posterior.predict(&days)?[1];
        println!("{title}: RMSE {:.2} g/l", prediction.rmse(&truth)?);
        let panel = Panel::new(title, "day", "g/l").prediction(&days, prediction)?;
        panels.push(panel.line(Some("truth"), INK, &days, &truth).dots(
            "readings",
            ORANGE,
            &salinity_days,
            &salinities,
        ));
    }
    plot::save("missing_output", &panels, 1, (900, 380))
}
