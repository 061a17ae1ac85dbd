//! The trade-off between a beam's mass and its sag, with a choice of metal and a limit on its stress.

mod plot;

use covary::bayes_opt::{Dimension, Goal, Optimizer, SearchSpace};
use plot::{GREY, INK, NAVY, ORANGE, Outcome, Panel, grid};

/// Density in kg/m³, Young's modulus and the stress allowed in Pa.
const METALS: [[f64; 3]; 2] = [[7850.0, 200e9, 250e6], [2700.0, 69e9, 45e6]];
/// The most mass in kg and sag in mm that are of use.
const WORST: [f64; 2] = [16.0, 12.0];

/// A cantilever of 1 m with 1 kN at its tip: its mass and sag, and how far its stress is over the limit.
fn beam(x: &[f64]) -> ([f64; 2], [f64; 1]) {
    let ([density, modulus, allowed], width, height) =
        (METALS[x[0] as usize], x[1] / 1e3, x[2] / 1e3);
    let (sag, stress) = (4e3 / (modulus * width * height.powi(3)), 6e3 / (width * height * height));
    ([density * width * height, 1e3 * sag], [stress / allowed - 1.0])
}

/// A beam may be no more than three times as high as wide.
fn slenderness(x: &[f64]) -> f64 {
    x[2] - 3.0 * x[1]
}

fn main() -> Outcome {
    let space = SearchSpace::new([
        Dimension::categorical(2),
        Dimension::log(8.0, 50.0),
        Dimension::log(25.0, 90.0),
    ])
    .with_names(["metal", "width", "height"])
    .with_labels(0, ["steel", "aluminium"])
    .subject_to(slenderness);
    let search = Optimizer::pareto(space, [Goal::Minimize; 2]).with_reference_point(WORST);
    let mut search = search.with_constraints(1).noise_free();
    search.run(40, beam)?;
    let front = search.front()?;
    println!("{front}");

    let mut panel = Panel::new("40 tries at a beam", "mass, kg", "sag, mm");
    for metal in [0.0, 1.0] {
        // For any mass the stiffest beam is the highest that is allowed.
        let best = grid(8.0, 50.0, 2000)
            .into_iter()
            .map(|width| beam(&[metal, width, f64::min(3.0 * width, 90.0)]));
        let best = best.filter(|(values, [excess])| *excess <= 0.0 && is_of_use(values));
        let (mass, sag): (Vec<f64>, Vec<f64>) = best.map(|([mass, sag], _)| (mass, sag)).unzip();
        panel = panel
            .line((metal == 0.0).then_some("each metal's true front"), GREY, &mass, &sag)
            .thick();
    }
    for (label, colour, is_feasible) in [("overstressed", ORANGE, false), ("feasible", INK, true)] {
        let tried = search.trials().iter().filter(|own| (own.excesses()[0] <= 0.0) == is_feasible);
        let tried = tried.map(|own| own.values()).filter(|values| is_of_use(values));
        let (mass, sag): (Vec<f64>, Vec<f64>) = tried.map(|own| (own[0], own[1])).unzip();
        panel = panel.dots(label, colour, &mass, &sag);
    }
    let found = front.points().iter().map(|own| own.values()).filter(|values| is_of_use(values));
    let (mass, sag): (Vec<f64>, Vec<f64>) = found.map(|own| (own[0], own[1])).unzip();
    plot::save("pareto_front", &[panel.dots("front found", NAVY, &mass, &sag)], 1, (800, 560))
}

fn is_of_use(values: &[f64]) -> bool {
    values[0] < WORST[0] && values[1] < WORST[1]
}
