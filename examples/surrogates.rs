//! Six runs of a dear simulator: alone, with their gradients, and beside a cheap version.

mod plot;

use covary::gradients::GradientGp;
use covary::multi_output::{MultiGp, MultiTargets};
use covary::prelude::*;
use plot::{GREY, INK, ORANGE, Outcome, Panel, grid};

/// The test function of Forrester et al.
fn dear(x: f64) -> f64 {
    (6.0 * x - 2.0).powi(2) * (12.0 * x - 4.0).sin()
}

fn slope(x: f64) -> f64 {
    let u = 6.0 * x - 2.0;
    12.0 * u * ((2.0 * u).sin() + u * (2.0 * u).cos())
}

fn cheap(x: f64) -> f64 {
    0.5 * dear(x) + 10.0 * (x - 0.5) - 5.0
}

fn main() -> Outcome {
    let each = |x: &[f64], f: fn(f64) -> f64| Vec::from_iter(x.iter().map(|&x| f(x)));
    let (runs, many, x) = (grid(0.0, 1.0, 6), grid(0.0, 1.0, 15), grid(0.0, 1.0, 300));
    let (values, of_cheap, kernel) = (each(&runs, dear), each(&many, cheap), Matern::new(1.0));

    // The simulator has no noise, which so few runs could not show.
    let exact = || Param::fixed(0.0);
    let gp = Gp::new(kernel.clone()).with_noise_variance(exact());
    let alone = gp.fit(&runs, &values)?;
    let enhanced = GradientGp::new(gp, 1).with_gradient_noise_variance(exact());
    let enhanced = enhanced.fit(&runs, &values, &each(&runs, slope))?;
    let (sites, table) = MultiTargets::stack([(&many, &of_cheap), (&runs, &values)])?;
    let fused = MultiGp::multi_fidelity([kernel.clone(), kernel]).with_noise_variance(exact());
    let fused = fused.fit(&sites, &table)?;
    println!("{enhanced}\n\n{fused}");

    let panel = |title: &str, prediction: &Prediction| -> Outcome<Panel> {
        println!("{title}: RMSE {:.3}", prediction.rmse(&each(&x, dear))?);
        let panel = Panel::new(title, "x", "output").prediction(&x, prediction)?;
        Ok(panel.line(Some("truth"), ORANGE, &x, &each(&x, dear)).dots("runs", INK, &runs, &values))
    };
    let panels = [
        panel("Values alone", &alone.predict(&x)?)?,
        panel("With gradients", &enhanced.predict(&x)?)?,
        panel("With a cheap version", &fused.predict(&x)?[1])?.dots(
            "cheap runs",
            GREY,
            &many,
            &of_cheap,
        ),
    ];
    plot::save("surrogates", &panels, 3, (420, 440))
}
