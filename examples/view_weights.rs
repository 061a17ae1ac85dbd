//! The weights that good and useless views get, as the L1 penalty grows.

mod plot;

use covary::multi_view::{MultiView, View};
use covary::prelude::*;
use plot::{INK, NAVY, ORANGE, Outcome, Panel, grid};
use plotters::style::RGBColor;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use rand_distr::StandardNormal;

fn main() -> Outcome {
    let mut rng = StdRng::seed_from_u64(1);
    let labels = [0, 1, 2].repeat(50);
    // In each view the three classes are clusters, this many deviations apart.
    let grey = RGBColor(140, 140, 140);
    let kinds = [
        ("clear", 3.0, NAVY),
        ("blurred", 1.8, ORANGE),
        ("noise 1", 0.0, grey),
        ("noise 2", 0.0, INK),
    ];
    let views = kinds.map(|(name, gap, _)| {
        let point = |&class: &i32| {
            [0, 1].map(|axis| gap * f64::from(class == axis) + rng.sample::<f64, _>(StandardNormal))
        };
        View::new(Rbf::new(1.0), &Vec::from_iter(labels.iter().map(point))).named(name)
    });
    println!("{}", MultiView::weighted().fit(&views, &labels)?);

    let powers = grid(0.0, 4.0, 17);
    let fit = |&power: &f64| {
        Ok(MultiView::weighted().with_l1_penalty(10f64.powf(power)).fit(&views, &labels)?.weights())
    };
    let weights = powers.iter().map(fit).collect::<Outcome<Vec<_>>>()?;
    let mut panel = Panel::new("The weight of each view", "log₁₀ of the L1 penalty", "weight");
    for (view, (name, _, colour)) in kinds.into_iter().enumerate() {
        let own: Vec<f64> = weights.iter().map(|weights| weights[view]).collect();
        panel = panel.line(Some(name), colour, &powers, &own).thick();
    }
    plot::save("view_weights", &[panel], 1, (800, 460))
}
