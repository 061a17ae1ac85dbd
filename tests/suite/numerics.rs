//! Inputs on which Gaussian process code is known to go wrong.

use crate::common::*;
use approx::{assert_abs_diff_eq, assert_relative_eq};
use covary::Error;
use covary::prelude::*;
use nalgebra::{DMatrix, DVector};

const NO_POINTS: [f64; 0] = [];

#[test]
fn one_point_gives_the_textbook_numbers() {
    let posterior =
        Gp::new(Rbf::new(1.0)).with_noise_variance(0.25).condition(&[0.0], &[1.0]).unwrap();
    let (latent, observed) =
        (posterior.predict(&[0.0]).unwrap(), posterior.predict_observed(&[0.0]).unwrap());
    assert_relative_eq!(latent.mean()[0], 0.8, epsilon = 1e-15);
    assert_relative_eq!(latent.std_dev()[0], 0.2f64.sqrt(), epsilon = 1e-15);
    assert_relative_eq!(observed.std_dev()[0], 0.45f64.sqrt(), epsilon = 1e-15);
    let terms = posterior.log_marginal_likelihood_terms();
    assert_relative_eq!(terms.data_fit(), -0.4, epsilon = 1e-15);
    assert_relative_eq!(terms.complexity(), -0.5 * 1.25f64.ln(), epsilon = 1e-15);
    assert_relative_eq!(terms.constant(), -0.918_938_533_204_672_7, epsilon = 1e-15);
    assert_relative_eq!(
        observed.log_density(&[0.8]).unwrap()[0],
        terms.constant() - 0.5 * 0.45f64.ln(),
        epsilon = 1e-15
    );
    let with_known_noise =
        latent.log_density(&Targets::new(&[2.0]).with_noise_std_devs(&[0.5])).unwrap();
    assert_relative_eq!(with_known_noise, observed.log_density(&[2.0]).unwrap(), epsilon = 1e-14);
}

#[test]
fn intervals_use_the_normal_quantiles() {
    let standard = Gp::new(Rbf::new(1.0)).predict(&[0.0]).unwrap();
    for (level, z) in [
        (0.95, 1.959_963_984_540_054),
        (0.5, 0.674_489_750_196_081_7),
        (1e-9, 1.253_314_137_315_5e-9),
    ] {
        assert_relative_eq!(
            standard.interval(level).unwrap().1[0],
            z,
            epsilon = 0.0,
            max_relative = 1e-13
        );
    }
}

#[test]
fn no_points_give_the_prior_back() {
    let gp = Gp::new(Rbf::ard([1.0, 2.0]).with_variance(3.0)).with_mean(5.0);
    let (posterior, query) = (gp.condition(&NO_POINTS, &NO_POINTS).unwrap(), scatter(4, 2, 0));
    assert_eq!(posterior.predict_joint(&query), gp.predict_joint(&query));
    assert_eq!(posterior.predict_at(&[0.0, 1.0]), Ok((5.0, 3.0)));
    assert_eq!(posterior.log_marginal_likelihood(), 0.0);
    assert_eq!(posterior.log_marginal_likelihood_gradient().unwrap(), DVector::zeros(5));
    assert_says(gp.fit(&NO_POINTS, &NO_POINTS), &["no points"]);
    let all_missing = Targets::new(&[f64::NAN]).skip_missing();
    assert_eq!(
        gp.condition(&[[0.0, 0.0]], &all_missing).unwrap().predict(&query),
        gp.predict(&query)
    );
}

#[test]
fn no_queries_give_empty_answers() {
    let posterior = Gp::new(Rbf::new(1.0).on([1])).condition(&[[0.0, 1.0]], &[1.0]).unwrap();
    assert!(posterior.predict(&NO_POINTS).unwrap().mean().is_empty());
    assert!(posterior.predict_joint(&NO_POINTS).unwrap().covariance().is_empty());
    assert_eq!(posterior.sample(&NO_POINTS, 3, &mut rng(0)).unwrap().shape(), (0, 3));
    assert_eq!(posterior.sample(&[[0.0, 0.0]], 0, &mut rng(0)).unwrap().shape(), (1, 0));
}

#[test]
fn repeated_points_need_only_relative_jitter() {
    let (x, y) = ([0.0, 1.0, 1.0, 2.0], [0.0, 1.0, 1.0, 0.0]);
    for variance in [1e-150, 1e-8, 1.0, 1e8, 1e150] {
        let gp = Gp::new(Rbf::new(1.0).with_variance(variance));
        let posterior = gp.condition(&x, &y).unwrap();
        assert!(posterior.jitter() > 0.0 && posterior.jitter() < 1e-13 * variance);
        let without_repeat = gp.condition(&[0.0, 1.0, 2.0], &[0.0, 1.0, 0.0]).unwrap();
        assert_eq!(without_repeat.jitter(), 0.0);
        let query = grid(-1.0, 3.0, 9);
        assert_abs_diff_eq!(
            posterior.predict_mean(&query).unwrap(),
            without_repeat.predict_mean(&query).unwrap(),
            epsilon = 1e-10
        );
    }
}

#[test]
fn conflicting_targets_are_named_as_they_were_given() {
    let gp = Gp::new(Rbf::new(1.0));
    let result = gp.condition(&[0.0, 1.0, 1.0, 2.0], &[0.0, 1.0, 1.2, 0.0]);
    assert_says(result, &["rows [1, 2]", "noise"]);
    let with_gap = Targets::new(&[f64::NAN, 0.0, 1.0, 1.2, 0.0]).skip_missing();
    assert_says(gp.condition(&[9.0, 0.0, 1.0, 1.0, 2.0], &with_gap), &["rows [2, 3]"]);
}

#[test]
fn without_noise_the_targets_are_met_or_the_call_fails() {
    let mut outcomes = [0, 0];
    for (seed, n) in (0..200).map(|seed| (seed, 3 + seed as usize % 40)) {
        let x = scatter(n, 1, seed);
        let y = DVector::from(observe(&x, |x| x.sin(), [0.0, 1e-6, 0.1][seed as usize % 3], seed));
        match Gp::new(Rbf::new(1.0)).condition(&x, &y) {
            Ok(posterior) => {
                assert_abs_diff_eq!(
                    posterior.predict_mean(&x).unwrap(),
                    y,
                    epsilon = 1.1e-4 * y.amax()
                );
                assert!(posterior.sample(&grid(-6.0, 6.0, 60), 1, &mut rng(0)).is_ok());
                outcomes[0] += 1;
            }
            Err(error) => {
                assert!(matches!(error, Error::NeedsNoise { .. }) && seed % 3 == 2, "{error}");
                outcomes[1] += 1;
            }
        }
    }
    assert!(outcomes.iter().all(|&count| count > 30), "{outcomes:?}");
}

#[test]
fn no_absolute_floor_hides_anywhere() {
    let (x, query) = (grid(0.0, 6.0, 10), grid(0.0, 6.0, 23));
    let predict = |x_unit: f64, y_unit: f64| {
        let scaled = |x: &[f64]| x.iter().map(|x| x * x_unit).collect::<Vec<_>>();
        let gp = Gp::new(Rbf::new(x_unit).with_variance(y_unit * y_unit));
        let posterior =
            gp.condition(&scaled(&x), &observe(&x, |x| y_unit * x.sin(), 0.0, 0)).unwrap();
        let prediction = posterior.predict(&scaled(&query)).unwrap();
        (prediction.mean() / y_unit, prediction.variance() / (y_unit * y_unit))
    };
    let (mean, variance) = predict(1.0, 1.0);
    assert_abs_diff_eq!(mean[22], 6f64.sin(), epsilon = 1e-12);
    for (x_unit, y_unit) in [(1.0, 1e-6), (1e-200, 1e-140), (1e200, 1e140), (1e9, 1e-49)] {
        assert_abs_diff_eq!(predict(x_unit, y_unit).0, mean, epsilon = 1e-11);
        assert_abs_diff_eq!(predict(x_unit, y_unit).1, variance, epsilon = 1e-11);
    }
}

#[test]
fn stationary_kernels_lose_nothing_to_a_shift() {
    for kernel in stationary_kernels(1) {
        let gp = Gp::new(kernel).with_noise_variance(0.1);
        let [near, far] = [0.0, 1.7e9].map(|shift| {
            let posterior = gp
                .condition(&[0.0, 1.0, 2.0, 3.0].map(|x| x + shift), &[0.0, 1.0, 0.5, -1.0])
                .unwrap();
            let (mean, variance) = posterior.predict_at(&[shift + 1.5]).unwrap();
            posterior.log_marginal_likelihood_gradient().unwrap().push(mean).push(variance)
        });
        assert_relative_eq!(near, far, epsilon = 1e-13, max_relative = 1e-13);
    }
}

#[test]
fn derivatives_are_finite_and_continuous_at_distance_zero() {
    for kernel in all_kernels(3) {
        let gp = Gp::new(kernel).with_noise_variance(0.1);
        let gradients = [0.0, 1e-8].map(|gap| {
            let posterior = gp.condition(&[[0.5; 3], [0.5, 0.5, 0.5 + gap]], &[1.0, 1.1]).unwrap();
            let far = gp.condition(&[[40.0; 3], [40.0, 40.0, 40.0 + gap]], &[1.0, 1.1]).unwrap();
            assert!(far.log_marginal_likelihood_gradient().is_ok());
            posterior.log_marginal_likelihood_gradient().unwrap()
        });
        assert_abs_diff_eq!(gradients[0], gradients[1], epsilon = 5e-3);
    }
}

#[test]
fn extreme_shapes_approach_their_limits() {
    let x = [0.0, 0.01, 1.0, 3.0, 1e7, 1e200];
    let rbf = Rbf::new(1.0).matrix(&x, &x).unwrap();
    for (shape, tolerance) in [(200.0, 2e-3), (1e6, 1e-6), (1e15, 1e-14), (1e300, 1e-14)] {
        for kernel in [
            RationalQuadratic::new(1.0).with_alpha(shape).boxed(),
            Matern::new(1.0).with_nu(shape).boxed(),
        ] {
            assert_abs_diff_eq!(kernel.matrix(&x, &x).unwrap(), rbf, epsilon = tolerance);
            let posterior =
                Gp::new(kernel).with_noise_variance(0.1).condition(&x, &[1.0; 6]).unwrap();
            assert!(posterior.log_marginal_likelihood_gradient().is_ok());
        }
    }
    assert_abs_diff_eq!(
        Matern::new(1.0).with_nu(1e-300).matrix(&x, &x).unwrap(),
        DMatrix::identity(6, 6),
        epsilon = 1e-200
    );
}

#[test]
fn variances_are_not_negative_and_equal_the_joint_diagonal() {
    let (x, query) = (grid(0.0, 1.0, 20), grid(-0.5, 1.5, 201));
    let posterior = Gp::new(Rbf::new(1.0)).with_noise_variance(1e-10).condition(&x, &x).unwrap();
    let (marginal, joint) =
        (posterior.predict(&query).unwrap(), posterior.predict_joint(&query).unwrap());
    assert!(marginal.variance().min() > 0.0 && marginal.variance()[100] < 1e-10);
    assert_eq!(*marginal.variance(), joint.covariance().diagonal());
    assert_eq!(*joint.covariance(), joint.covariance().transpose());
}

#[test]
fn every_built_in_kernel_passes_the_check_in_one_to_five_dimensions() {
    let lattice: Vec<[f64; 2]> =
        (0..25).map(|i| [f64::from(i / 5) / 2.0, f64::from(i % 5) / 2.0]).collect();
    check_kernel(Periodic::new(1.0), &lattice).unwrap();
    check_kernel(Cosine::new(1.0), &lattice).unwrap();
    for columns in 1..=5 {
        for kernel in all_kernels(columns) {
            check_kernel(kernel, &scatter(25, columns, 1)).unwrap();
        }
    }
}

#[test]
fn large_problems_match_the_plain_formulas() {
    // The sizes lie on either side of the edges of blocks, and of the switch to threads.
    for n in [95, 96, 97, 193, 800, 801] {
        let (x, query) = (scatter(n, 2, 2), scatter(101, 2, 3));
        let y = DVector::from(observe(x.row_iter(), |x| x.sum().sin(), 0.1, 0));
        let k = |a: &DMatrix<f64>, b: &DMatrix<f64>| {
            DMatrix::from_fn(a.nrows(), b.nrows(), |i, j| {
                (-(a.row(i) - b.row(j)).norm_squared() / 2.0).exp()
            })
        };
        let posterior = Gp::new(Rbf::new(1.0)).with_noise_variance(0.01).condition(&x, &y).unwrap();

        let (gram, cross) = (k(&x, &x), k(&query, &x));
        let factor = (&gram + DMatrix::identity(n, n) * 0.01).cholesky().unwrap();
        let (alpha, joint) = (factor.solve(&y), posterior.predict_joint(&query).unwrap());
        assert_abs_diff_eq!(*joint.mean(), &cross * &alpha, epsilon = 1e-9);
        assert_abs_diff_eq!(
            *joint.covariance(),
            k(&query, &query) - &cross * factor.solve(&cross.transpose()),
            epsilon = 1e-10
        );
        let w = (&alpha * alpha.transpose() - factor.inverse()) / 2.0;
        let expected =
            [w.dot(&gram), w.dot(&gram.map(|k| -2.0 * k * k.ln())), w.trace(), alpha.sum()];
        assert_relative_eq!(
            posterior.log_marginal_likelihood_gradient().unwrap().as_slice(),
            &expected[..],
            max_relative = 1e-8
        );
    }
}

#[test]
fn rows_keep_their_order() {
    let posterior =
        Gp::new(Matern::new(1.0)).condition(&[2.0, 0.0, 1.0], &[4.0, 0.0, 1.0]).unwrap();
    assert_eq!(posterior.inputs().as_slice(), [2.0, 0.0, 1.0]);
    assert_eq!(posterior.targets().as_slice(), [4.0, 0.0, 1.0]);
    assert_abs_diff_eq!(
        posterior.predict_mean(&[1.0, 2.0, 0.0]).unwrap().as_slice(),
        &[1.0, 4.0, 0.0][..],
        epsilon = 1e-14
    );
}

#[test]
fn every_query_gets_the_typical_known_noise() {
    let targets =
        Targets::new(&[0.0, 1.0, 0.0, 1.0, 0.0]).with_noise_variances(&[0.1, 0.2, 0.3, 0.4, 1e30]);
    let posterior = Gp::new(Rbf::new(1.0))
        .with_noise_variance(0.5)
        .condition(&grid(0.0, 4.0, 5), &targets)
        .unwrap();
    assert_eq!(posterior.jitter(), 0.0);
    for query in [grid(0.0, 4.0, 5), grid(0.0, 4.0, 6)] {
        let latent = posterior.predict(&query).unwrap();
        assert_relative_eq!(
            *posterior.predict_observed(&query).unwrap().variance(),
            latent.variance().add_scalar(0.5 + 0.25),
            epsilon = 1e-15
        );
    }
}

#[test]
fn a_batch_equals_its_queries_one_at_a_time() {
    let (x, query) = (scatter(130, 2, 4), scatter(100, 2, 5));
    for kernel in all_kernels(2) {
        let posterior = Gp::new(kernel)
            .with_noise_variance(0.1)
            .with_mean(1.0)
            .condition(&x, &x.column(0))
            .unwrap();
        let batch = posterior.predict(&query).unwrap();
        assert_eq!(posterior.predict_mean(&query).unwrap(), *batch.mean());
        for i in [0, 50, 99] {
            let alone = posterior.predict(&query.row(i)).unwrap();
            assert_eq!(
                (alone.mean()[0], alone.variance()[0]),
                (batch.mean()[i], batch.variance()[i])
            );
            let (mean, variance) = posterior.predict_at(&query.row(i)).unwrap();
            assert_eq!(posterior.mean_at(&query.row(i)), Ok(mean));
            assert_abs_diff_eq!(
                [mean, variance][..],
                [alone.mean()[0], alone.variance()[0]][..],
                epsilon = 1e-10
            );
        }
    }
}
