//! The probabilities that each method of inference gives two interlocking moons.

mod plot;

use covary::classification::{Classifier, Inference};
use covary::prelude::*;
use plot::{INK, ORANGE, Outcome, Panel, grid, mesh};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use rand_distr::StandardNormal;

fn main() -> Outcome {
    let mut rng = StdRng::seed_from_u64(2);
    let labels = ["upper", "lower"].repeat(50);
    let point = |&label: &&str| {
        let (sin, cos) = rng.random_range(0.0..std::f64::consts::PI).sin_cos();
        let centre = if label == "upper" { [cos, sin] } else { [1.0 - cos, 0.5 - sin] };
        centre.map(|at| at + 0.22 * rng.sample::<f64, _>(StandardNormal))
    };
    let x: Vec<[f64; 2]> = labels.iter().map(point).collect();

    let (across, up) = (grid(-2.5, 3.5, 121), grid(-2.0, 2.5, 91));
    let mut panels = Vec::new();
    for (title, inference) in [
        ("Expectation propagation", Inference::ExpectationPropagation),
        ("Laplace", Inference::Laplace),
        ("Variational", Inference::Variational),
        ("Least squares", Inference::LeastSquares),
    ] {
        let posterior =
            Classifier::new(Rbf::new(1.0)).with_inference(inference).fit(&x, &labels)?;
        println!("{posterior}\n");
        let chances = posterior.predict(&mesh(&across, &up))?.probability_of(&"upper")?;
        let levels = [0.0, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98];
        let mut panel = Panel::new(&format!("{title}: p(upper)"), "u", "v").contours(
            [&across, &up],
            chances.as_slice(),
            &levels,
        )?;
        for (class, colour) in [("upper", ORANGE), ("lower", INK)] {
            let own = x.iter().zip(&labels).filter(|&(_, &label)| label == class);
            let (u, v): (Vec<f64>, Vec<f64>) = own.map(|(&[u, v], _)| (u, v)).unzip();
            panel = panel.dots(class, colour, &u, &v);
        }
        panels.push(panel);
    }
    plot::save("decision_surface", &panels, 2, (600, 420))
}
