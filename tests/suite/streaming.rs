//! A series that gains and loses rows, against conditioning afresh.

use crate::common::*;
use crate::state_space::{assert_same, assert_same_predictions};
use covary::prelude::*;
use rand::RngExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

fn series(count: usize) -> (Vec<f64>, Vec<f64>) {
    let (mut rng, mut time) = (rng(0), 1.7e9f64);
    let times = Vec::from_iter((0..count).map(|row| {
        time += if row % 9 == 4 { 0.0 } else { rng.random_range(0.2..2.0) };
        time
    }));
    let y = observe(&times, |t| 40.0 + (t / 4.0).sin() + 0.01 * (t - 1.7e9), 0.2, 1);
    (times, y)
}

#[track_caller]
fn assert_same_forecasts(stream: &Posterior, afresh: &Posterior, last: f64) {
    let x = [last + 3.0, last, last + 0.5, last + 400.0];
    assert_same_predictions(stream.predict_observed(&x), afresh.predict_observed(&x));
    let [a, b] = [stream, afresh].map(|own| own.predict_joint(&x).unwrap());
    assert_same(a.covariance().as_slice(), b.covariance().as_slice());
    let [a, b] = [stream, afresh].map(|own| own.component("matern").unwrap().predict(&x));
    assert_same_predictions(a, b);
}

#[test]
fn a_window_agrees_with_conditioning_afresh() {
    let (times, mut y) = series(1100);
    (y[5], y[400], y[700]) = (f64::NAN, f64::NAN, f64::NAN);
    let noise =
        Vec::from_iter((0..1100).map(|row| f64::from(row % 4) * 0.01 * f64::from(1 + row / 500)));
    let rows = |rows: std::ops::Range<usize>| {
        Targets::new(&y[rows.clone()]).with_noise_variances(&noise[rows]).skip_missing()
    };
    let mut trend = Gp::new(
        Matern::new(5.0) + Brownian::new().with_variance(0.01) + Linear::new().with_variance(1e-4),
    );
    trend.set_param("brownian.origin[0]", 1.7e9).unwrap();
    trend.set_param("linear.origin[0]", 1.7e9).unwrap();
    for gp in [
        Gp::new(Matern::new(5.0)).with_mean(40.0),
        Gp::new(Matern::new(50.0).with_nu(0.5) + Sho::new(25.0).with_quality(9.0))
            .with_mean(Mean::linear()),
        trend.with_mean(Basis::polynomial(0)),
    ] {
        let gp = gp.with_noise_variance(0.04);
        let (mut window, mut first) = (gp.condition(&times[..350], &rows(0..350)).unwrap(), 0);
        for end in 351..=1100 {
            window.update(&times[end - 1..end], &rows(end - 1..end)).unwrap();
            let gone = if end < 380 { 0 } else { [1, 0, 2][end % 3] };
            window.remove(0..gone).unwrap();
            first += gone;
            if end % 53 == 0 || end == 1100 {
                let afresh = gp.condition(&times[first..end], &rows(first..end)).unwrap();
                assert_same_forecasts(&window, &afresh, times[end - 1]);
                assert_eq!(
                    (window.inputs(), window.given_rows()),
                    (afresh.inputs(), afresh.given_rows())
                );
                assert_same_predictions(window.predict(&times[..3]), afresh.predict(&times[..3]));
            }
        }
    }
}

#[test]
fn a_fitted_stream_keeps_its_doubt_and_its_copies_part_ways() {
    let (times, y) = series(1300);
    let kernel = Matern::new(50.0) + Cosine::new(25.0);
    let fitted = Gp::new(kernel).fit_with(&times[..1100], &y[..1100], FitOptions::local()).unwrap();
    let mut stream = fitted.clone();
    stream.update(&times[1100..1200], &y[1100..1200]).unwrap();
    let mut other = stream.clone();
    other.update(&[times[1200]], &[0.0]).unwrap();
    (1200..1300).for_each(|row| stream.update(&[times[row]], &[y[row]]).unwrap());
    assert_eq!((stream.targets().as_slice(), other.targets()[1200]), (&y[..], 0.0));

    // Rows that come out of order are conditioned on afresh.
    let mut afresh = fitted;
    let backwards = |all: &[f64]| Vec::from_iter(all[1100..].iter().rev().copied());
    afresh.update(&backwards(&times), &backwards(&y)).unwrap();
    assert_same_forecasts(&stream, &afresh, times[1299]);
    assert_same_forecasts(&stream.plug_in().unwrap(), &afresh.plug_in().unwrap(), times[1299]);
    assert_same(&[stream.log_marginal_likelihood()], &[afresh.log_marginal_likelihood()]);
}

/// The mean function is called once for each row that any work touches.
#[test]
fn a_step_touches_a_few_rows_however_many_there_are() {
    let (calls, (times, y)) = (Arc::new(AtomicUsize::new(0)), series(9000));
    let counter = calls.clone();
    let mean = Mean::function(move |_| 40.0 + 0.0 * counter.fetch_add(1, Relaxed) as f64);
    let gp = Gp::new(Matern::new(5.0)).with_noise_variance(0.04).with_mean(mean);
    let mut window = gp.condition(&times[..2000], &y[..2000]).unwrap();
    for (rows, slides, most) in [(2000..2100, false, 2), (2100..9000, true, 6)] {
        calls.store(0, Relaxed);
        for row in rows.clone() {
            window.update(&[times[row]], &[y[row]]).unwrap();
            window.remove(0..usize::from(slides)).unwrap();
            window.predict_observed(&[times[row] + 1.0]).unwrap();
        }
        assert!(calls.load(Relaxed) <= most * rows.len(), "{calls:?}");
    }
}

#[test]
fn a_bad_row_leaves_a_stream_as_it_was() {
    let times = grid(0.0, 100.0, 300);
    let y = observe(&times, |t| t.sin(), 0.0, 0);
    let gp = Gp::new(Matern::new(2.0).with_nu(1.5)).with_memory_limit(100_000);
    let mut stream = gp.condition(&times, &y).unwrap();
    stream.update(&[101.0], &[0.5]).unwrap();
    let before = stream.predict(&[102.0]);
    assert_says(stream.update(&[101.0], &[0.9]), &["add noise"]);
    assert_says(stream.update(&[102.0], &[1e200]), &["likelihood"]);
    assert_says(stream.update(&[[102.0, 0.0]], &[0.0]), &["columns"]);
    assert_says(stream.update(&grid(102.0, 900.0, 900), &[0.0; 900]), &["bytes"]);
    assert_eq!(stream.inputs().nrows(), 301);
    assert_same_predictions(stream.predict(&[102.0]), before);
}
