//! Adding and removing rows, against conditioning from scratch.

use crate::common::*;
use approx::assert_relative_eq;
use covary::prelude::*;
use nalgebra::DMatrix;
use rand::RngExt;

#[track_caller]
fn assert_is_as_afresh(posterior: &Posterior, afresh: &Posterior, tolerance: f64) {
    assert_eq!((posterior.inputs(), posterior.targets()), (afresh.inputs(), afresh.targets()));
    assert_eq!(posterior.jitter(), afresh.jitter());
    let queries = posterior.inputs().rows(0, posterior.inputs().nrows().min(5)).add_scalar(0.013);
    let [ours, theirs] = [posterior, afresh].map(|model| model.predict(&queries).unwrap());
    assert_relative_eq!(ours.mean(), theirs.mean(), epsilon = tolerance);
    assert_relative_eq!(ours.variance(), theirs.variance(), epsilon = tolerance);
}

fn heights(x: &DMatrix<f64>) -> Vec<f64> {
    observe(x.row_iter(), |point| point.sum().sin(), 0.1, 1)
}

#[test]
fn updates_of_any_size_equal_conditioning() {
    let x = scatter(330, 2, 1);
    let (y, known) = (heights(&x), grid(0.0, 0.2, 330));
    for mean in [Mean::from(0.3), Mean::linear(), Mean::function(|x| x[0] * x[1])] {
        for kernel in all_kernels(2).into_iter().step_by(3) {
            let gp = Gp::new(kernel).with_noise_variance(0.05).with_mean(mean.clone());
            let targets = |from: usize, to: usize| {
                Targets::new(&y[from..to]).with_noise_variances(&known[from..to])
            };
            let mut posterior = gp.condition(&x.rows(0, 5), &targets(0, 5)).unwrap();
            for (from, to) in [(5, 6), (6, 6), (6, 9), (9, 190), (190, 195), (195, 240), (240, 330)]
            {
                posterior.update(&x.rows(from, to - from), &targets(from, to)).unwrap();
                let afresh = gp.condition(&x.rows(0, to), &targets(0, to)).unwrap();
                assert_is_as_afresh(&posterior, &afresh, 1e-9);
                assert_relative_eq!(posterior.weights(), afresh.weights(), epsilon = 1e-8);
                assert_relative_eq!(
                    posterior.log_marginal_likelihood_gradient().unwrap(),
                    afresh.log_marginal_likelihood_gradient().unwrap(),
                    epsilon = 1e-7,
                    max_relative = 1e-8
                );
                assert_relative_eq!(
                    posterior.log_marginal_likelihood(),
                    afresh.log_marginal_likelihood(),
                    max_relative = 1e-10
                );
            }
        }
    }
}

#[test]
fn single_rows_join_a_factor_that_is_solved_in_several_blocks() {
    let x = scatter(903, 2, 1);
    let (y, gp) = (heights(&x), Gp::new(Matern::new(0.5)).with_noise_variance(0.05));
    let mut posterior = gp.condition(&x.rows(0, 900), &y[..900]).unwrap();
    for row in 900..903 {
        posterior.update(&x.rows(row, 1), &y[row..=row]).unwrap();
    }
    let afresh = gp.condition(&x, &y).unwrap();
    assert_is_as_afresh(&posterior, &afresh, 1e-9);
    assert_relative_eq!(posterior.weights(), afresh.weights(), epsilon = 1e-8);
}

#[test]
fn any_rows_can_be_removed_down_to_none_and_added_again() {
    let (mut x, mut rng) = (scatter(230, 2, 2), rng(2));
    let mut y = heights(&x);
    let gp = Gp::new(Matern::ard([1.0, 0.6])).with_noise_variance(0.01);
    let mut posterior = gp.condition(&x, &y).unwrap();
    while !y.is_empty() {
        let count = [1, 1, 3, 20][rng.random_range(0..4)].min(y.len());
        let mut rows = rand::seq::index::sample(&mut rng, y.len(), count).into_vec();
        posterior.remove(&rows).unwrap();
        rows.sort_unstable();
        x = x.remove_rows_at(&rows);
        rows.iter().rev().for_each(|&row| _ = y.remove(row));
        if !y.is_empty() {
            assert_is_as_afresh(&posterior, &gp.condition(&x, &y).unwrap(), 1e-11);
        }
    }
    assert_eq!(posterior.predict_at(&[0.0, 0.0]).unwrap(), (0.0, 1.0));
    posterior.update(&[[0.0, 0.0]], &[1.01]).unwrap();
    assert_relative_eq!(posterior.mean_at(&[0.0, 0.0]).unwrap(), 1.0, epsilon = 1e-14);
}

#[test]
fn a_sliding_window_does_not_drift() {
    const WINDOW: usize = 60;
    let times: Vec<f64> = (0..5000).map(|i| 1.7e9 + 0.1 * f64::from(i)).collect();
    let rough = Gp::new(Matern::new(1.0).with_nu(0.5));
    let smooth = Gp::new(Rbf::new(1.0));
    for (gp, std_dev, tolerance) in [
        (smooth.clone().with_noise_variance(1e-4), 0.01, 1e-10),
        (smooth.clone().with_noise_variance(1e-2).with_mean(Mean::linear()), 0.1, 1e-10),
        (rough, 0.1, 1e-11),
        // It is singular to rounding, and so has jitter.
        (smooth, 0.0, 1e-6),
    ] {
        let y = observe(&times, |t| (t - 1.7e9).sin(), std_dev, 3);
        let mut window = gp.condition(&times[..WINDOW], &y[..WINDOW]).unwrap();
        for next in WINDOW..times.len() {
            window.update(&times[next..=next], &y[next..=next]).unwrap();
            window.remove([0]).unwrap();
        }
        let last = times.len() - WINDOW..;
        let afresh = gp.condition(&times[last.clone()], &y[last]).unwrap();
        assert_is_as_afresh(&window, &afresh, tolerance);
    }
}

#[test]
fn jitter_comes_and_goes_with_a_duplicate() {
    let (x, y) = ([0.0, 1.0, 2.0], [1.0, 2.0, 0.0]);
    let mut posterior = Gp::new(Rbf::new(1.0)).condition(&x, &y).unwrap();
    let before = posterior.clone();
    posterior.update(&[1.0], &[2.0]).unwrap();
    assert!(posterior.jitter() > 0.0);
    posterior.remove([3]).unwrap();
    assert_is_as_afresh(&posterior, &before, 0.0);
}

#[test]
fn a_failed_change_leaves_the_model_as_it_was() {
    let x = grid(0.0, 9.0, 10);
    let y = observe(&x, |x| x.sin(), 0.0, 1);
    let gp = Gp::new(Matern::new(1.0)).with_noise_variance(Param::fixed(0.0));
    let mut posterior = gp.with_memory_limit(1 << 22).fit(&x, &y).unwrap();
    let state = |posterior: &Posterior| {
        (format!("{posterior}"), posterior.weights().clone(), posterior.predict(&[0.5, 9.5]))
    };
    let (before, many) = (state(&posterior), grid(20.0, 5000.0, 50_000));

    assert_says(posterior.update(&[10.0, 3.0], &[0.0, 7.0]), &["rows [3, 11]", "noise"]);
    assert_says(posterior.update(&[10.0, f64::NAN], &[0.0, 0.0]), &["NaN", "row 1"]);
    assert_says(posterior.update(&[[10.0, 1.0]], &[0.0]), &["expected 1", "found 2"]);
    assert_says(posterior.update(&[10.0], &[0.0, 1.0]), &["expected"]);
    assert_says(posterior.update(&[10.0], &[1e300]), &["not finite"]);
    assert_says(posterior.update(&many, &many), &["bytes", "limit"]);
    assert_says(posterior.remove([10]), &["no row 10"]);
    assert_says(posterior.remove([2, 2]), &["twice"]);
    assert_says(posterior.remove(0..), &["no row 10"]);
    assert_says(posterior.refit_with(FitOptions::local().with_max_evaluations(0)), &["0"]);
    assert_eq!(state(&posterior), before);

    posterior.update(&[10.0], &[10f64.sin()]).unwrap();
    let afresh = posterior.gp().condition(posterior.inputs(), posterior.targets()).unwrap();
    assert_is_as_afresh(&posterior.plug_in().unwrap(), &afresh, 1e-9);
    assert!(posterior.fit_report().is_none());
}

#[test]
fn what_was_taken_from_a_posterior_outlives_its_update() {
    let mut posterior = Gp::new(Rbf::new(1.0)).condition(&[0.0], &[1.0]).unwrap();
    let (part, copy) = (posterior.component("rbf").unwrap(), posterior.clone());
    posterior.update(&[1.0], &[5.0]).unwrap();
    assert_eq!(part.predict_at(&[1.0]), copy.predict_at(&[1.0]));
    assert_relative_eq!(copy.mean_at(&[1.0]).unwrap(), (-0.5f64).exp());
}

#[test]
fn refitting_a_stream_reaches_the_fit_of_all_its_rows() {
    for seed in 0..6 {
        let x = scatter(120, 2, seed);
        let y = observe(x.row_iter(), |x| (2.0 * x[0]).sin() + 0.3 * x[1].cos(), 0.1, seed);
        let gp = Gp::new(Rbf::ard([1.0, 1.0]));
        // So few rows drive the noise to zero, or a length scale to infinity.
        let mut posterior = gp.fit(&x.rows(0, 6), &y[..6]).unwrap();
        posterior.update(&x.rows(6, 114), &y[6..]).unwrap();
        posterior.refit().unwrap();
        let best = gp.fit(&x, &y).unwrap().log_marginal_likelihood();
        assert!(posterior.log_marginal_likelihood() > best - 1e-3, "{posterior}, not {best}");

        posterior.refit().unwrap();
        assert!(posterior.fit_report().unwrap().evaluations() <= 5, "{posterior}");
    }
}

#[test]
fn rows_count_as_in_the_users_own_table_whatever_was_skipped() {
    let (gp, mut rng) = (Gp::new(Matern::new(2.0)).with_noise_variance(0.01), rng(7));
    let gappy = |y: &[f64]| Targets::new(y).skip_missing();
    let (mut x, mut y) = (vec![0.0, 0.5, 1.0], vec![0.3, 0.1, f64::NAN]);
    let mut posterior = gp.condition(&x, &gappy(&y)).unwrap();
    for _ in 0..200 {
        for _ in 0..rng.random_range(0..3) {
            x.push(rng.random_range(0.0..9.0));
            y.push(if rng.random() { f64::NAN } else { rng.random() });
            posterior.update(&x[x.len() - 1..], &gappy(&y[y.len() - 1..])).unwrap();
        }
        assert_says(posterior.remove([x.len()]), &["there is no row"]);
        let gone = Vec::from_iter((1..x.len()).rev().filter(|_| rng.random_bool(0.1)));
        posterior.remove(&gone).unwrap();
        for &row in &gone {
            x.remove(row);
            y.remove(row);
        }
        let afresh = gp.condition(&x, &gappy(&y)).unwrap();
        assert_eq!(posterior.given_rows(), afresh.given_rows());
        assert_is_as_afresh(&posterior, &afresh, 1e-9);
    }
}
