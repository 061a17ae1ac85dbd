//! Quantiles and the continuous ranked probability score, against closed forms and brute force.

use crate::common::*;
use approx::assert_relative_eq;
use covary::prelude::*;

fn normal(mean: f64, variance: f64) -> Prediction {
    Gp::new(Rbf::new(1.0).with_variance(variance)).with_mean(mean).predict(&[0.0]).unwrap()
}

#[test]
fn a_gaussians_quantiles_are_the_tables_and_its_mixtures() {
    let (gaussian, mixture) = (normal(3.0, 4.0), Mixture::new([(1.0, normal(3.0, 4.0))]).unwrap());
    for (probability, z) in [
        (0.5, 0.0),
        (0.975, 1.959963984540054),
        (0.1, -1.2815515655446004),
        (1e-100, -21.273453560965322),
    ] {
        assert_relative_eq!(
            gaussian.quantile(probability).unwrap()[0],
            3.0 + 2.0 * z,
            max_relative = 1e-13
        );
        assert_relative_eq!(
            mixture.quantile(probability).unwrap()[0],
            3.0 + 2.0 * z,
            max_relative = 1e-13
        );
    }
    assert_says(gaussian.quantile(1.0), &["probability", "between 0 and 1"]);
}

#[test]
fn crps_is_the_integral_of_the_squared_gap() {
    // At the mean it is σ(√2 − 1)/√π. With no variance it is the absolute error.
    let at_mean = 2.0 * (2f64.sqrt() - 1.0) / std::f64::consts::PI.sqrt();
    assert_relative_eq!(normal(3.0, 4.0).crps(&[3.0]).unwrap(), at_mean, max_relative = 1e-14);
    assert_eq!([3.0, -1.0].map(|y| normal(3.0, 0.0).crps(&[y]).unwrap()), [0.0, 4.0]);
    let noisy = Targets::new(&[3.0]).with_noise_variances(&[3.0]);
    assert_relative_eq!(normal(3.0, 1.0).crps(&noisy).unwrap(), at_mean, max_relative = 1e-14);

    // Few parts have a closed form, and many take quadrature. Both are twice the mean pinball loss.
    let parts = [(3.0, normal(0.0, 1.0)), (1.0, normal(20.0, 0.01)), (0.5, normal(5.0, 0.0))];
    let [few, many] =
        [1, 50].map(|copies| Mixture::new(parts.iter().cycle().take(3 * copies).cloned()).unwrap());
    let quantiles = Vec::from_iter(
        (0..4500).map(|i| (f64::from(i) + 0.5) / 4500.0).map(|p| (p, few.quantile(p).unwrap()[0])),
    );
    for y in [-1e3, 0.3, 5.0, 12.0, 20.1] {
        let pinball =
            quantiles.iter().map(|(p, q)| (f64::from(y < *q) - p) * (q - y)).sum::<f64>() / 4500.0;
        assert_relative_eq!(few.crps(&[y]).unwrap(), 2.0 * pinball, max_relative = 1e-4);
        assert_relative_eq!(many.crps(&[y]).unwrap(), few.crps(&[y]).unwrap(), max_relative = 1e-9);
    }
}

#[test]
fn a_faint_far_part_does_not_blur_a_large_mixtures_crps() {
    for far in [normal(0.0, 1e20), normal(0.0, 1e30), normal(1e12, 1.0)] {
        let [few, many] = [1, 200].map(|copies| {
            let usual = vec![(1.0 / copies as f64, normal(0.0, 1.0)); copies];
            Mixture::new(usual.into_iter().chain([(1e-12, far.clone())]))
                .unwrap()
                .crps(&[0.5])
                .unwrap()
        });
        assert_relative_eq!(many, few, max_relative = 1e-8);
    }
}
