//! The search's gradient against differences, for every family on every solver.

use super::evidence::Observed;
use super::{Family, GeneralizedGp};
use crate::fit::{Model, Request};
use crate::inference::Thinned;
use crate::params::Tabulated;
use crate::prelude::*;

#[test]
fn every_family_has_the_right_gradient_on_every_solver() {
    let x = Vec::from_iter((0..200).map(|i| f64::from(i * 37 % 180) / 20.0));
    let scatter = |i: usize| (i as f64).powi(2).sin() * if i % 29 == 3 { 1.5 } else { 0.3 };
    type Target = fn(f64) -> f64;
    let families: [(Family, Target); 8] = [
        (Family::student_t(), |f| f),
        (Family::poisson(), |f| (2.0 * f).exp().floor()),
        (Family::negative_binomial(), |f| (2.0 * f).exp().floor()),
        (Family::binomial(), |f| f64::from(f > 0.2)),
        (Family::beta(), |f| 1.0 / (1.0 + (-3.0 * f).exp())),
        (Family::log_normal(), f64::exp),
        (Family::warped(), f64::exp),
        (Family::varying_noise(), |f| f),
    ];
    for (family, target) in families {
        let y = Vec::from_iter(x.iter().enumerate().map(|(i, x)| target(x.sin() + scatter(i))));
        let with = |kernel: BoxedKernel, mean: Mean| {
            GeneralizedGp::new(
                Gp::new(kernel).with_noise_variance(0.04).with_mean(mean),
                family.clone(),
            )
        };
        let (markov, smooth) = (
            || Matern::new(1.5).with_variance(0.8).boxed(),
            || Rbf::new(1.2).with_variance(0.8).boxed(),
        );
        let models = [
            with(smooth(), 0.1.into()),
            with(markov(), Mean::linear()),
            with(markov(), 0.1.into()).with_inducing_points(9),
            with(smooth(), Mean::linear()).with_inducing_points(7),
        ];
        for (case, model) in models.into_iter().enumerate() {
            let data = model.read(&x, &y, Some(1.0)).unwrap();
            let model = model.suited_to(&data).thinned(&data).unwrap();
            let values = Vec::from_iter(
                model
                    .params()
                    .iter()
                    .map(|param| param.value() + if param.is_free() { 0.02 } else { 0.0 }),
            );
            let (observed, count) = (Observed::new(&model, &data, false).unwrap(), values.len());
            assert_eq!(
                model.with_values(&values).plan(&data.x).cost.rounding_rows == 200,
                case == 0
            );
            let directions = &Vec::from_iter(
                (0..count).map(|i| model.params()[i].is_free().then_some((i, 0.1))),
            );
            let at = |slots: &[f64]| {
                let request = Request {
                    directions,
                    coordinates: count,
                    worth_above: f64::NEG_INFINITY,
                    ..Request::value_at(slots)
                };
                observed.evaluate(&request).unwrap().unwrap()
            };
            let gradient = at(&values).slopes.unwrap().gradient;
            for slot in (0..count).filter(|&slot| directions[slot].is_some()) {
                let [up, down] = [2e-3, -2e-3].map(|step| {
                    let mut moved = values.clone();
                    moved[slot] *= 1.0 + step;
                    at(&moved).value
                });
                // Both are by the logarithm.
                let (found, expected) = (10.0 * gradient[slot] * values[slot], (up - down) / 4e-3);
                let name = model.params()[slot].name();
                assert!(
                    (found - expected).abs() < 0.01 + 2e-3 * expected.abs(),
                    "{family} {case} {name}: {found} {expected}"
                );
            }
        }
    }
}
