//! What each kernel believes before it has seen any data.

mod plot;

use covary::prelude::*;
use plot::{Outcome, Panel, grid};
use rand::{SeedableRng, rngs::StdRng};

fn main() -> Outcome {
    let kernels = [
        ("RBF", Rbf::new(1.0).boxed()),
        ("Matérn, ν = 1/2", Matern::new(1.0).with_nu(0.5).boxed()),
        ("Matérn, ν = 3/2", Matern::new(1.0).with_nu(1.5).boxed()),
        ("Matérn, ν = 5/2", Matern::new(1.0).boxed()),
        ("Rational quadratic, α = 0.3", RationalQuadratic::new(1.0).with_alpha(0.3).boxed()),
        ("Periodic, period 3", Periodic::new(3.0).boxed()),
        ("Cosine, period 3", Cosine::new(3.0).boxed()),
        ("Linear", Linear::new().boxed()),
        ("Polynomial, degree 3", Polynomial::new(3).with_offset(9.0).with_variance(1e-3).boxed()),
        ("Constant", Constant::new(1.0).boxed()),
        ("Periodic × RBF", Periodic::new(1.5) * Rbf::new(3.0)),
        ("Linear + periodic", Linear::new() + Periodic::new(1.5)),
    ];

    let x = grid(-5.0, 5.0, 250);
    let mut rng = StdRng::seed_from_u64(3);
    let mut panels = Vec::new();
    for (title, kernel) in kernels {
        let prior = Gp::new(kernel);
        let panel = Panel::new(title, "x", "f(x)").prediction(&x, &prior.predict(&x)?)?;
        panels.push(panel.draws(&x, &prior.sample(&x, 3, &mut rng)?));
    }
    plot::save("prior_samples", &panels, 3, (400, 360))
}
