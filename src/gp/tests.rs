//! What the public API does not show.

use super::Gp;
use crate::data::Targets;
use crate::kernels::*;
use crate::solver::Gram;

/// `fit` is robust enough to hide a wrong power.
#[test]
fn parameters_have_the_units_that_they_declare() {
    let (x, x_unit, y_unit) = (nalgebra::dvector![0.3, 0.7, 1.9], 7.0f64, 3.0f64);
    for kernel in [
        Rbf::new(1.0) + Matern::ard([2.0]) + RationalQuadratic::new(1.0),
        Periodic::new(1.0) + Cosine::new(2.0) + Constant::new(1.0),
        Linear::new() + Polynomial::new(3),
    ] {
        let mut gp = Gp::new(kernel.clone());
        for param in Gp::new(kernel.clone()).params() {
            let unit = x_unit.powf(param.kind.x_power) * y_unit.powf(param.kind.y_power);
            gp.set_param(param.name(), param.value() * unit).unwrap();
        }
        approx::assert_relative_eq!(
            gp.kernel().matrix(&(&x * x_unit), &(&x * x_unit)).unwrap(),
            kernel.matrix(&x, &x).unwrap() * y_unit.powi(2),
            max_relative = 1e-12
        );
    }
}

#[test]
fn slopes_by_each_rows_noise_match_differences() {
    let (gp, step) = (Gp::new(Rbf::new(1.0)), 1e-6);
    let with_more = |row: usize, more: f64| {
        let mut noise = [0.1, 0.2, 0.3];
        noise[row] += more;
        let y = Targets::new(&[0.5, -1.0, 2.0]).with_noise_variances(&noise);
        gp.condition(&[0.0, 0.7, 2.0], &y).unwrap()
    };
    let posterior = with_more(0, 0.0);
    let gram = Gram { kernel: gp.values().kernel, points: posterior.data().points() };
    let slopes =
        posterior.solved().derivatives(&gram, 0.0, None, &mut Default::default()).unwrap().by_noise;
    for (row, slope) in slopes.into_iter().enumerate() {
        let [up, down] = [step, -step].map(|more| with_more(row, more).log_marginal_likelihood());
        approx::assert_relative_eq!(slope, (up - down) / (2.0 * step), max_relative = 1e-6);
    }
}
