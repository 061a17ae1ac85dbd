//! The state-space solver against the dense one, which a kernel that sees a second, unused column brings back.

use crate::common::*;
use approx::assert_relative_eq;
use covary::prelude::*;
use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use rand::seq::SliceRandom;

fn matern(nu: f64, length: f64) -> Matern {
    Matern::new(length).with_nu(nu).with_variance(1.3)
}

/// One for each size of state. Those after the first two have a derivative.
fn kernels() -> Vec<BoxedKernel> {
    let season = |nu, period| matern(nu, 9.0) * Cosine::new(period).with_variance(0.6);
    vec![
        matern(0.5, 2.0).boxed(),
        season(0.5, 1.7) + matern(0.5, 0.01),
        matern(1.5, 2.0).boxed(),
        matern(2.5, 0.7).boxed(),
        Cosine::new(3.0) + Constant::new(2.0) + matern(2.5, 3.0),
        matern(1.5, 5.0).named("trend") + season(2.5, 2.1).named("season"),
        (matern(2.5, 4.0) + matern(1.5, 1.0))
            * (Cosine::new(5.0) + Constant::new(0.5))
            * Constant::new(0.7),
    ]
}

/// Shuffled, with repeats, tight clusters, a long gap and a far origin.
fn awkward_times(count: usize, seed: u64) -> Vec<f64> {
    let (mut rng, mut time) = (rng(seed), 1000.0);
    let mut times = Vec::from_iter((0..count).map(|i| {
        time += match i % 11 {
            _ if i == count / 2 => 4000.0,
            3 => 0.0,
            7 => 1e-9,
            _ => 10f64.powf(rng.random_range(-3.0..0.0)),
        };
        time
    }));
    times.shuffle(&mut rng);
    times
}

/// The prior's variance is up to 10¹¹ times the noise's, and the kernel suits the data badly, so the
/// weights α are huge and their sums with it cancel.
#[test]
fn hard_series_agree_with_80_digits() {
    let cases: serde_json::Value =
        serde_json::from_str(include_str!("../fixtures/state_space.json")).unwrap();
    for case in cases.as_array().unwrap() {
        let number = |key: &str| case[key].as_f64().unwrap();
        let list = |key: &str| {
            DVector::from(Vec::from_iter(
                case[key].as_array().unwrap().iter().map(|v| v.as_f64().unwrap()),
            ))
        };
        let x = Vec::from_iter((0..number("n") as u32).map(|i| f64::from(i) * number("step")));
        let y =
            Vec::from_iter(x.iter().map(|x| if case["name"] == "sine" { x.sin() } else { x * x }));
        let (variance, length) = (number("variance"), number("length_scale"));
        let gp = Gp::new(Matern::new(length).with_variance(variance));
        let posterior = gp.with_noise_variance(number("noise_variance")).condition(&x, &y).unwrap();

        let (at, means) = (list("rows") * number("step"), list("mean"));
        let prediction = posterior.predict(&at).unwrap();
        let errors = (prediction.mean() - &means).component_div(&prediction.std_dev());
        assert!(errors.amax() < 0.01, "{errors}");
        assert_relative_eq!(posterior.mean_at(&[at[3]]).unwrap(), prediction.mean()[3]);
        assert_relative_eq!(
            posterior.mean_gradient(&at).unwrap().column(0).into_owned(),
            list("slope"),
            epsilon = 1e-5
        );
        assert_relative_eq!(
            posterior.log_marginal_likelihood(),
            number("likelihood"),
            max_relative = 1e-6
        );
        let gradient = posterior.log_marginal_likelihood_gradient().unwrap();
        assert_relative_eq!(gradient[0] * variance, list("by_logs")[0], max_relative = 1e-4);
        assert_relative_eq!(gradient[1] * length, list("by_logs")[1], max_relative = 1e-4);

        for draws in [
            posterior.sample(&at, 1, &mut rng(0)).unwrap().column(0).into_owned(),
            posterior.sample_function(&mut rng(0)).unwrap().values(&at).unwrap(),
            posterior.sample_approximate_function(256, &mut rng(0)).unwrap().values(&at).unwrap(),
        ] {
            assert!((&draws - &means).component_div(&prediction.std_dev()).amax() < 6.0, "{draws}");
        }
    }
}

#[test]
fn a_nearly_clean_parabola_is_fitted_within_its_error_bars() {
    for (n, std_dev) in [(20_000, 1e-3), (20_000, 1e-5)] {
        let x = grid(0.0, 10.0, n);
        let posterior =
            Gp::new(Matern::new(1.0)).fit(&x, &observe(&x, |x| x * x, std_dev, 0)).unwrap();
        let at = grid(0.0, 10.0, 301);
        let truth = Vec::from_iter(at.iter().map(|x| x * x));
        let prediction = posterior.predict(&at).unwrap();
        assert!(prediction.rmse(&truth).unwrap() < 0.5 * std_dev, "{posterior}");
        assert!(prediction.coverage(&truth, 0.95).unwrap() > 0.9, "{posterior}");
    }
}

pub fn dense(kernel: &BoxedKernel) -> BoxedKernel {
    kernel.clone().on([0]).on([0, 1])
}

pub fn widened(times: &[f64]) -> Vec<[f64; 2]> {
    times.iter().map(|&time| [time, 0.0]).collect()
}

/// The same posterior from both solvers. The limit on memory leaves no room for a matrix.
fn both(kernel: &BoxedKernel, has_trend: bool, times: &[f64]) -> [Posterior; 2] {
    let y = observe(times, |t| (t / 2.0).sin() + 1e-3 * t, 0.2, 1);
    let y = Targets::new(&y).with_noise_variances(&grid(0.0, 0.05, times.len()));
    let gp = |kernel: BoxedKernel| {
        let mean =
            if has_trend { Mean::basis(Basis::new(|x| vec![1.0, x[0] / 1e3])) } else { 0.4.into() };
        Gp::new(kernel).with_noise_variance(0.03).with_mean(mean)
    };
    let line = gp(kernel.clone()).with_memory_limit(1 << 20).condition(times, &y).unwrap();
    [line, gp(dense(kernel)).condition(&widened(times), &y).unwrap()]
}

/// Before, among, at and after the training times.
fn queries(times: &[f64]) -> Vec<f64> {
    let near = times.iter().take(40).flat_map(|&time| [time, time + 0.013]);
    near.chain([990.0, 999.9, 3000.0, 1e5, times[0]]).collect()
}

#[track_caller]
pub fn assert_same(a: &[f64], b: &[f64]) {
    assert_relative_eq!(a, b, epsilon = 1e-8, max_relative = 1e-8);
}

#[track_caller]
pub fn assert_same_predictions(a: covary::Result<Prediction>, b: covary::Result<Prediction>) {
    let (a, b) = (a.unwrap(), b.unwrap());
    assert_same(a.mean().as_slice(), b.mean().as_slice());
    assert_same(a.variance().as_slice(), b.variance().as_slice());
}

#[track_caller]
pub fn assert_same_processes(line: &impl Process, dense: &impl Process, x: &[f64]) {
    assert_same_predictions(line.predict(x), dense.predict(&widened(x)));
    let (a, b) = (line.predict_joint(x).unwrap(), dense.predict_joint(&widened(x)).unwrap());
    assert_same(a.covariance().as_slice(), b.covariance().as_slice());
    assert_same(line.predict_mean(x).unwrap().as_slice(), b.mean().as_slice());
    let (mean, variance) = line.predict_at(&[x[1]]).unwrap();
    assert_same(
        &[mean, line.mean_at(&[x[1]]).unwrap(), variance],
        &[b.mean()[1], b.mean()[1], b.covariance()[(1, 1)]],
    );
}

#[test]
fn both_solvers_agree_on_everything() {
    for (index, kernel) in kernels().iter().enumerate() {
        // With a whole number of segments, and without.
        for (has_trend, count) in [(false, 640), (true, 661)] {
            let times = awkward_times(count, index as u64);
            let ([line, dense], x) = (both(kernel, has_trend, &times), queries(&times));
            assert_eq!((line.jitter(), line.inputs().as_slice()), (0.0, &times[..]));
            assert_same(&[line.log_marginal_likelihood()], &[dense.log_marginal_likelihood()]);
            assert_same(line.weights().as_slice(), dense.weights().as_slice());
            let gradients =
                [&line, &dense].map(|model| model.log_marginal_likelihood_gradient().unwrap());
            assert_same(gradients[0].as_slice(), gradients[1].as_slice());
            assert_same_processes(&line, &dense, &x);
            assert_same_predictions(line.leave_one_out(), dense.leave_one_out());
            let folds = || (0..count).map(|row| row % 7);
            assert_same_predictions(line.cross_validate(folds()), dense.cross_validate(folds()));

            let between = Vec::from_iter(x.iter().map(|x| x + 1e-4));
            let first =
                |gradient: covary::Result<DMatrix<f64>>| DVector::from(gradient.unwrap().column(0));
            assert_same(
                first(line.mean_gradient(&between)).as_slice(),
                first(dense.mean_gradient(&widened(&between))).as_slice(),
            );
            assert_same(
                first(line.variance_gradient(&between)).as_slice(),
                first(dense.variance_gradient(&widened(&between))).as_slice(),
            );
            if index >= 2 {
                assert_same_processes(
                    &line.derivative(0).unwrap(),
                    &dense.derivative(0).unwrap(),
                    &x,
                );
            }
            for name in ["trend", "season", "mean"].into_iter().filter(|_| index == 5) {
                assert_same_processes(
                    &line.component(name).unwrap(),
                    &dense.component(name).unwrap(),
                    &x,
                );
            }
            assert!(line.predict_joint(&[0.0; 0]).unwrap().mean().is_empty());
        }
    }
}

#[test]
fn both_solvers_draw_the_same_functions() {
    let times = awkward_times(400, 1);
    let ([line, dense], x) = (both(&kernels()[5], true, &times), [1003.0, 1001.5, 2000.0]);
    let exact = |model: &Posterior| model.sample_function(&mut rng(1)).unwrap();
    let (a, b) = (exact(&line).values(&x).unwrap(), exact(&dense).values(&widened(&x)).unwrap());
    assert_same(a.as_slice(), b.as_slice());
    let (a, b) = (
        line.sample(&x, 2, &mut rng(1)).unwrap(),
        dense.sample(&widened(&x), 2, &mut rng(1)).unwrap(),
    );
    assert_same(a.as_slice(), b.as_slice());
    let f = line.sample_approximate_function(512, &mut rng(1)).unwrap();
    let (mean, variance) = line.predict_at(&[times[0]]).unwrap();
    assert!((f.value_at(&[times[0]]).unwrap() - mean).abs() < 4.0 * variance.sqrt());
}

#[test]
fn draws_at_many_points_have_the_right_mean_and_covariance() {
    let times = awkward_times(350, 2);
    let y = observe(&times, |t| t.sin(), 0.2, 1);
    let prior = Gp::new(kernels()[5].clone()).with_noise_variance(0.04);
    let posterior = prior.clone().with_mean(Mean::linear()).condition(&times, &y).unwrap();
    let processes: [Box<dyn Process>; 4] = [
        Box::new(posterior.component("season").unwrap()),
        Box::new(posterior.derivative(0).unwrap()),
        Box::new(posterior),
        Box::new(prior),
    ];
    let (watched, count) = ([1004.0, 995.0, 1004.3, 996.0, 9000.0, times[0]], 300);
    let x = [&watched[..], &grid(1000.0, 1040.0, 4200)].concat();
    for process in processes {
        let (joint, draws) = (
            process.predict_joint(&watched).unwrap(),
            process.sample(&x, count, &mut rng(3)).unwrap(),
        );
        let deviations = draws.rows(0, 6) - joint.mean() * DMatrix::repeat(1, count, 1.0);
        let whitened = joint
            .covariance()
            .clone()
            .cholesky()
            .unwrap()
            .l()
            .solve_lower_triangular(&deviations)
            .unwrap();
        let moments = &whitened * whitened.transpose() / count as f64;
        assert!(
            whitened.column_mean().amax() < 0.22
                && (moments - DMatrix::identity(6, 6)).amax() < 0.3
        );
    }
}

#[test]
fn updates_cross_between_the_solvers() {
    let (times, gp) = (awkward_times(170, 3), Gp::new(matern(1.5, 2.0)).with_noise_variance(0.1));
    let y = observe(&times, |t| t.sin(), 0.3, 1);
    let mut posterior = gp.condition(&times[..150], &y[..150]).unwrap();
    (150..170).for_each(|row| posterior.update(&[times[row]], &[y[row]]).unwrap());
    assert_same_predictions(
        posterior.predict(&times),
        gp.condition(&times, &y).unwrap().predict(&times),
    );
    assert_says(posterior.update(&[f64::NAN], &[0.0]), &["NaN"]);
    (0..20).for_each(|_| posterior.remove([0]).unwrap());
    assert_same_predictions(
        posterior.predict(&times),
        gp.condition(&times[20..], &y[20..]).unwrap().predict(&times),
    );
}

#[test]
fn both_solvers_fit_the_same_values() {
    let times = Vec::from_iter(scatter(500, 1, 4).iter().map(|x| 1.7e9 + 1e6 * x));
    let y = observe(
        &times,
        |t| 50.0 + (t / 6e5).sin() + 0.5 * (t / 13_751.0).sin() * (t / 9e5).cos(),
        0.1,
        1,
    );
    let kernel = Matern::new(1e6).with_nu(1.5) + Matern::new(1e6) * Cosine::new(1e5);
    let line = Gp::new(kernel.clone()).fit(&times, &y).unwrap();
    let dense = Gp::new(dense(&kernel)).fit(&widened(&times), &y).unwrap();
    assert!(line.fit_report().unwrap().converged());
    assert_relative_eq!(
        line.log_marginal_likelihood(),
        dense.log_marginal_likelihood(),
        epsilon = 1e-3
    );
    let errors = [line, dense].map(|model| {
        model.fit_report().unwrap().standard_error("noise_variance").unwrap().unwrap()
    });
    assert_relative_eq!(errors[0], errors[1], max_relative = 0.01);
}

#[test]
fn exact_targets_are_interpolated_and_conflicts_are_refused() {
    let mut times = grid(0.0, 10.0, 20_000);
    times.push(times[77]);
    let mut y = Vec::from_iter(times.iter().map(|t| t.sin()));
    for nu in [0.5, 1.5, 2.5] {
        let posterior = Gp::new(matern(nu, 1.0)).condition(&times, &y).unwrap();
        let (mean, variance) = posterior.predict_at(&[4.00001]).unwrap();
        assert!(posterior.jitter() < 1e-11 && variance < 4e-4);
        assert_relative_eq!(mean, 4.00001f64.sin(), epsilon = 1e-6);
    }
    y[20_000] += 0.5;
    assert_says(Gp::new(matern(1.5, 1.0)).condition(&times, &y), &["77, ", "20000]", "add noise"]);
    assert_says(Gp::new(matern(1.5, -1.0)).condition(&times, &y), &["length_scale"]);
    assert_says(
        Gp::new(matern(1.5, 1.0)).with_memory_limit(1000).condition(&times, &y),
        &["bytes"],
    );
}

#[test]
fn a_fit_to_many_points_finds_the_values_that_made_them() {
    let times = Vec::from_iter(scatter(100_000, 1, 5).iter().map(|x| 1000.0 * x));
    let signal = Gp::new(matern(1.5, 2.0)).with_mean(7.0).sample(&times, 1, &mut rng(1)).unwrap();
    let posterior = Gp::new(Matern::new(100.0).with_nu(1.5))
        .fit(&times, &observe(&signal, |f| *f, 0.3, 1))
        .unwrap();
    let report = posterior.fit_report().unwrap();
    assert!(report.converged() && report.warnings().is_empty(), "{posterior}");
    for (name, truth) in [
        ("matern.length_scale", 2.0),
        ("matern.variance", 1.3),
        ("noise_variance", 0.09),
        ("mean", 7.0),
    ] {
        let (value, error) =
            (posterior.gp().param(name).unwrap(), report.standard_error(name).unwrap().unwrap());
        assert!((value - truth).abs() < 4.0 * error && error < 0.06 * truth, "{posterior}");
    }
}

#[test]
fn a_faint_period_is_found_in_a_long_series() {
    let times = Vec::from_iter(scatter(50_000, 1, 6).iter().map(|x| 12_500.0 * x));
    let y = observe(&times, |t| 0.1 * (std::f64::consts::TAU * t / 23.7).sin(), 1.0, 1);
    let posterior = Gp::new(Cosine::new(1.0)).fit(&times, &y).unwrap();
    assert_relative_eq!(posterior.gp().param("cosine.period").unwrap(), 23.7, epsilon = 2e-3);
}

#[test]
fn a_model_that_is_too_large_is_told_what_suits_its_data() {
    let (times, gp) = (grid(0.0, 1.0, 100_000), Gp::new(Rbf::new(1.0)));
    assert_says(gp.fit(&times, &times), &["bytes", "on one column", "Matérn"]);
    assert_says(gp.condition(&widened(&times), &times), &["bytes", "SparseGp", "VecchiaGp"]);
}

#[test]
fn held_out_variances_include_the_jitter() {
    let times = Vec::from_iter((0..800).map(|row| f64::from(row / 2)));
    let y = Vec::from_iter(times.iter().map(|t| t.sin()));
    let posterior = Gp::new(matern(0.5, 1.0)).condition(&times, &y).unwrap();
    assert!(posterior.jitter() > 0.0);
    // Each row is predicted from its twin, and each of the two has the jitter.
    let held_out = posterior.cross_validate((0..800).map(|row| row % 2)).unwrap();
    assert_relative_eq!(held_out.variance().mean() / posterior.jitter(), 2.0, epsilon = 0.1);
}

#[test]
fn the_likelihood_follows_any_unit_of_the_targets() {
    let times = grid(0.0, 50.0, 1000);
    let y = DVector::from(observe(&times, |t| t.sin(), 0.1, 1));
    let [usual, tiny, huge] = [1.0f64, 1e-40, 1e40].map(|unit| {
        let gp = Gp::new(Matern::new(2.0).with_variance(unit * unit))
            .with_noise_variance(0.01 * unit * unit);
        gp.condition(&times, &(&y * unit)).unwrap().log_marginal_likelihood() + 1000.0 * unit.ln()
    });
    assert_same(&[tiny, huge], &[usual; 2]);
}

/// With many states, like gaps share their matrices. A walk's differ before and after its origin.
#[test]
fn regular_times_agree_with_the_dense_solver() {
    let x = Vec::from_iter((-300..400).filter(|t| t % 17 != 0).map(f64::from));
    let y = observe(&x, |t| (t / 3.0).sin() + t / 100.0, 0.1, 0);
    let walks = Brownian::new().with_variance(0.01) + IntegratedBrownian::new().with_variance(1e-6);
    let kernel = walks + Seasonal::new(19.0).with_harmonics(7) * matern(0.5, 90.0);
    let gp = Gp::new(kernel.clone()).with_noise_variance(0.01);
    // An RBF has no state-space form, even with no variance.
    let dense = Gp::new(kernel + Rbf::new(1.0).with_variance(0.0)).with_noise_variance(0.01);
    let [ours, dense] = [gp, dense].map(|gp| gp.condition(&x, &y).unwrap());
    assert_relative_eq!(
        ours.log_marginal_likelihood(),
        dense.log_marginal_likelihood(),
        max_relative = 1e-8
    );
    let queries = grid(-310.0, 410.0, 145);
    let [a, b] = [&ours, &dense].map(|own| own.predict(&queries).unwrap());
    assert_relative_eq!(a.mean(), b.mean(), epsilon = 1e-7);
    assert_relative_eq!(a.variance(), b.variance(), epsilon = 1e-7);
    let [a, b] = [ours, dense].map(|own| own.log_marginal_likelihood_gradient().unwrap());
    assert_relative_eq!(a.rows(0, 5), b.rows(0, 5), max_relative = 1e-6);
}
