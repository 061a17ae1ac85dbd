//! Draws have the right distribution.

use crate::common::*;
use approx::assert_abs_diff_eq;
use covary::prelude::*;

#[test]
fn draws_have_the_predicted_mean_and_covariance() {
    const DRAWS: usize = 40_000;
    let prior = Gp::new(Matern::new(1.0).with_variance(2.0) + Linear::new())
        .with_mean(3.0)
        .with_noise_variance(0.2);
    let posterior = prior.condition(&[0.0, 1.0, 2.5], &[1.0, 2.0, 0.0]).unwrap();
    let query = [-1.0, 0.0, 0.4, 0.4, 2.0, 30.0];
    for process in [&prior as &dyn Process, &posterior] {
        let (joint, draws) = (
            process.predict_joint(&query).unwrap(),
            process.sample(&query, DRAWS, &mut rng(1)).unwrap(),
        );
        let (mean, covariance) = (joint.mean(), joint.covariance());
        let centred = |i: usize| draws.row(i).add_scalar(-mean[i]);
        // Each statistic must lie within four of its own standard errors.
        let limit = |variance: f64| 4.0 * (variance / DRAWS as f64).sqrt();
        for i in 0..query.len() {
            assert_abs_diff_eq!(centred(i).mean(), 0.0, epsilon = limit(covariance[(i, i)]));
            for j in 0..=i {
                let variance = covariance[(i, i)] * covariance[(j, j)] + covariance[(i, j)].powi(2);
                assert_abs_diff_eq!(
                    centred(i).dot(&centred(j)) / DRAWS as f64,
                    covariance[(i, j)],
                    epsilon = limit(variance)
                );
            }
        }
    }
}

#[test]
fn draws_of_full_rank_whiten_to_unit_variance() {
    let (prior, query) = (Gp::new(Matern::new(1.0).with_nu(0.5)), grid(0.0, 10.0, 250));
    let factor = prior.predict_joint(&query).unwrap().covariance().clone().cholesky().unwrap();
    let white = factor
        .l()
        .solve_lower_triangular(&prior.sample(&query, 400, &mut rng(2)).unwrap())
        .unwrap();
    assert_abs_diff_eq!(white.norm_squared() / white.len() as f64, 1.0, epsilon = 0.02);
}

#[test]
fn draws_on_a_dense_grid_are_smooth_and_pass_through_exact_data() {
    let query = grid(0.0, 1.0, 500);
    let (rows, y) = ([0, 150, 330, 499], [0.5, -0.2, 0.1, 0.9]);
    let prior = Gp::new(Rbf::new(1.0));
    let posterior = prior.condition(&rows.map(|row| query[row]), &y).unwrap();
    let draws = [
        prior.sample(&query, 5, &mut rng(3)).unwrap(),
        posterior.sample(&query, 5, &mut rng(3)).unwrap(),
    ];
    for draw in draws.iter().flat_map(|draws| draws.column_iter()) {
        let roughness =
            draw.as_slice().windows(4).map(|f| (f[3] - 3.0 * f[2] + 3.0 * f[1] - f[0]).abs());
        assert!(roughness.fold(0.0, f64::max) < 1e-6);
    }
    for (row, y) in rows.into_iter().zip(y) {
        assert!(draws[1].row(row).add_scalar(-y).amax() < 1e-6);
    }
    assert!(draws[1].row(70).variance() > 1e-8);
}

#[test]
fn draws_differ_and_a_seed_repeats_them() {
    let (prior, query) = (Gp::new(Rbf::new(1.0)), grid(0.0, 5.0, 10));
    let mut generator = rng(4);
    let first = prior.sample(&query, 2, &mut generator).unwrap();
    assert_ne!(first.column(0), first.column(1));
    assert_ne!(first, prior.sample(&query, 2, &mut generator).unwrap());
    assert_eq!(first, prior.sample(&query, 2, &mut rng(4) as &mut dyn rand::Rng).unwrap());
}

#[test]
fn a_process_with_no_variance_draws_its_mean() {
    let draws = Gp::new(Linear::new()).with_mean(2.0).sample(&[0.0, 0.0], 3, &mut rng(0)).unwrap();
    assert_eq!(draws.as_slice(), [2.0; 6]);
}
