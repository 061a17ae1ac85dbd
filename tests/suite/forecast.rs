//! The forecaster, on series whose truth is known.

use crate::common::*;
use approx::assert_relative_eq;
use covary::forecast::{ForecastPosterior, Forecaster, Scale};
use covary::prelude::*;
use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::Poisson;
use std::f64::consts::TAU;

fn steps(count: usize) -> Vec<f64> {
    grid(0.0, count as f64 - 1.0, count)
}

fn sales(t: &f64) -> f64 {
    50.0 + 0.1 * t + 3.0 * (TAU * t / 12.0).sin() + (TAU * t / 4.0).cos()
}

fn monthly() -> Forecaster {
    Forecaster::new().with_periods([12.0])
}

/// The error of the mean against the `truth`, in the year from step 96.
fn error(posterior: &ForecastPosterior, truth: impl Fn(&f64) -> f64) -> f64 {
    let later = grid(96.0, 107.0, 12);
    posterior.predict(&later).unwrap().rmse(&observe(&later, truth, 0.0, 0)).unwrap()
}

#[test]
fn intervals_hold_on_walks_and_on_ten_points() {
    for (count, horizon) in [(10, 3), (60, 8)] {
        let (times, mut held) = (steps(count + horizon), [0.0; 2]);
        for seed in 0..60 {
            let gp = Gp::new(Brownian::new()).with_mean(100.0);
            let y = observe(&gp.sample(&times, 1, &mut rng(seed)).unwrap(), |f| *f, 0.5, seed);
            let posterior =
                Forecaster::new().with_periods([0.0; 0]).fit(&times[..count], &y[..count]).unwrap();
            let forecast = posterior.predict_observed(&times[count..]).unwrap();
            held.iter_mut().zip([0.8, 0.95]).for_each(|(held, level)| {
                *held += forecast.coverage(&y[count..], level).unwrap() / 60.0
            });
        }
        assert!((0.7..0.9).contains(&held[0]) && held[1] > 0.9, "{count}: {held:?}");
    }
}

#[test]
fn a_period_of_the_calendar_is_not_taken_for_its_multiple() {
    for (seed, (period, count)) in
        (0..32).zip([(12.0, 72), (12.0, 130), (4.0, 40), (4.0, 80)].into_iter().cycle())
    {
        let y = observe(&steps(count), |t| 100.0 + 10.0 * (TAU * t / period).sin(), 1.0, seed);
        assert_eq!(Forecaster::new().fit(&steps(count), &y).unwrap().periods(), [period], "{seed}");
    }
}

#[test]
fn periods_are_found_where_there_are_any() {
    let found = |times: &[f64], f: &dyn Fn(&f64) -> f64, seed| {
        Forecaster::new().fit(times, &observe(times, f, 0.5, seed)).unwrap().periods()
    };
    assert_eq!(found(&steps(96), &sales, 0), [12.0]);
    assert_eq!(found(&steps(72), &|t| if t % 12.0 == 11.0 { 30.0 } else { 0.0 }, 0), [12.0]);
    let irregular = Vec::from_iter(scatter(90, 1, 0).iter().map(|x| 25.0 * x));
    assert_relative_eq!(
        found(&irregular, &|t| 2.0 * (TAU * t / 7.3).sin(), 0)[..],
        [7.3][..],
        epsilon = 0.08
    );
    let hours = Vec::from_iter(steps(252).iter().map(|t| 1.7e9 + 7200.0 * t));
    let load = |t: &f64| {
        10.0 * (TAU * t / 86_400.0).sin() + if t % 604_800.0 < 172_800.0 { -6.0 } else { 0.0 }
    };
    assert_eq!(found(&hours, &load, 0), [86_400.0, 604_800.0]);
    assert!((0..20).filter(|&seed| !found(&steps(60), &|t| 0.1 * t, seed).is_empty()).count() <= 2);
}

#[test]
fn outliers_shifts_and_gaps_do_no_harm() {
    let (times, shifted) = (steps(96), |t: &f64| sales(t) + if *t >= 70.0 { 12.0 } else { 0.0 });
    let mut y = observe(&times, shifted, 0.5, 0);
    (y[0], y[30], y[31], y[50], y[95]) = (80.0, -9999.0, -9999.0, 44.0, 0.0);
    y[10..20].fill(f64::NAN);
    let posterior = Forecaster::new().fit(&times, &y).unwrap();
    assert_eq!(
        (posterior.outliers(), posterior.level_shifts()),
        (&[0, 30, 31, 50, 95][..], &[70.0][..])
    );
    assert!(error(&posterior, shifted) < 0.6, "{posterior}");
    let text = posterior.to_string();
    for words in [
        "10 missing",
        "rising by 0.",
        "a period of 12",
        "level shift: by 1",
        "rows [0, 30, 31, 50, 95]",
    ] {
        assert!(text.contains(words), "{text}");
    }
}

#[test]
fn the_order_and_the_units_do_not_matter() {
    let (times, later) = (steps(60), grid(60.0, 70.0, 5));
    let y = observe(&times, sales, 0.5, 0);
    let usual = monthly().fit(&times, &y).unwrap().predict_observed(&later).unwrap();
    let mut rows =
        Vec::from_iter(times.iter().zip(&y).map(|(t, y)| (1.7e9 + 3600.0 * t, 1e-9 * y)));
    rows.shuffle(&mut rng(0));
    let (times, y): (Vec<f64>, Vec<f64>) = rows.into_iter().unzip();
    let posterior = Forecaster::new().with_periods([43_200.0]).fit(&times, &y).unwrap();
    let other = posterior
        .predict_observed(&Vec::from_iter(later.iter().map(|t| 1.7e9 + 3600.0 * t)))
        .unwrap();
    assert_relative_eq!(other.mean() * 1e9, usual.mean(), max_relative = 1e-4);
    assert_relative_eq!(other.std_dev() * 1e9, usual.std_dev(), max_relative = 1e-2);
}

#[test]
fn the_scale_follows_the_data() {
    let times = steps(96);
    let growth = |t: &f64| (0.04 * t + 0.3 * (TAU * t / 12.0).sin()).exp();
    let y = Vec::from_iter(observe(&times, |t| growth(t).ln(), 0.03, 0).into_iter().map(f64::exp));
    let posterior = monthly().fit(&times, &y).unwrap();
    assert!(
        posterior.scales()[0].0 == Scale::Log && error(&posterior, growth) < 3.0,
        "{posterior}"
    );

    let rate = |t: &f64| 1.5 * (TAU * t / 12.0).sin().exp();
    let mut rng = rng(0);
    let counts = Vec::from_iter(times.iter().map(|t| rng.sample(Poisson::new(rate(t)).unwrap())));
    let posterior = Forecaster::new().fit(&times, &counts).unwrap();
    assert!(
        posterior.scales() == [(Scale::Counts, 1.0)] && error(&posterior, rate) < 0.7,
        "{posterior}"
    );
    let (lower, upper) = posterior.predict_observed(&[99.0, 105.0]).unwrap().interval(0.9).unwrap();
    assert!(lower[1] == 0.0 && upper[0] > upper[1] && upper[0].fract() == 0.0);

    // Whole numbers that are too regular for counts, a constant, and amounts that stop at 0.
    let next = |y: &[f64]| {
        Forecaster::new()
            .fit(&steps(y.len()), y)
            .unwrap()
            .predict_observed(&[y.len() as f64])
            .unwrap()
    };
    assert_relative_eq!(next(&steps(10)).mean()[0], 10.0, epsilon = 0.1);
    assert_relative_eq!(next(&[7.5; 10]).interval(0.95).unwrap().1[0], 7.5, epsilon = 1e-3);
    let rain = next(&Vec::from_iter(observe(&times, |_| 0.0, 4.0, 0).iter().map(|y| y.max(0.0))));
    assert!(rain.quantile(0.01).unwrap()[0] == 0.0 && rain.coverage(&[0.0], 0.9).unwrap() == 1.0);
}

#[test]
fn paths_follow_the_forecast() {
    let times = steps(40);
    let y = Vec::from_iter(
        observe(&times, |t| 0.03 * t + (0.4 * t).sin() * 0.3, 0.2, 0).into_iter().map(f64::exp),
    );
    let posterior = Forecaster::new().with_periods([0.0; 0]).fit(&times, &y).unwrap();
    let (later, count) = ([41.0, 50.0], 20_000);
    let (forecast, paths) = (
        posterior.predict_observed(&later).unwrap(),
        posterior.sample_observed(&later, count, &mut rng(0)).unwrap(),
    );
    assert!(posterior.scales().len() > 1);
    assert_relative_eq!(paths.column_mean(), forecast.mean(), max_relative = 0.015);
    for share in [0.05, 0.5, 0.9] {
        let end = forecast.quantile(share).unwrap()[1];
        assert_relative_eq!(
            paths.row(1).iter().filter(|&&y| y < end).count() as f64 / count as f64,
            share,
            epsilon = 0.012
        );
    }
    // E|X − y| − ½·E|X − X′|, and a density that adds up to 1.
    let far = paths.row(1);
    let crps =
        (1..count).map(|i| (far[i] - 3.0).abs() - 0.5 * (far[i] - far[i - 1]).abs()).sum::<f64>()
            / count as f64;
    let one = posterior.predict_observed(&[50.0]).unwrap();
    assert_relative_eq!(one.crps(&[3.0]).unwrap(), crps, max_relative = 0.03);
    let mass: f64 = (0..2000)
        .map(|i| one.log_density(&[f64::from(i) * 0.05 - 20.025]).unwrap()[0].exp() * 0.05)
        .sum();
    assert_relative_eq!(mass, 1.0, epsilon = 2e-3);
}

#[test]
fn covariates_and_components() {
    let x = Vec::from_iter(
        steps(96).iter().map(|&t| [t, f64::from(t % 11.0 == 3.0), 5.0, 10.0 + (t * t).sin()]),
    );
    let y = observe(&x, |x| sales(&x[0]) - 70.0 + 6.0 * x[1] - 2.0 * (x[3] - 10.0), 0.3, 0);
    let posterior = monthly().fit(&x, &y).unwrap();
    let at = [[51.0, 1.0, 5.0, 11.0]];
    let parts = posterior.components(&at).unwrap();
    let values =
        [parts.trend()[0], parts.seasons()[0][0], parts.covariates()[0], parts.remainder()[0]];
    assert_relative_eq!(values[..], [-14.9, 3.0, 4.0, 0.0][..], epsilon = 0.4);
    assert_relative_eq!(
        values.iter().sum::<f64>(),
        posterior.predict(&at).unwrap().mean()[0],
        epsilon = 1e-9
    );
    assert!(posterior.to_string().contains("column 2: ignored"));
    assert_says(posterior.predict_observed(&[97.0]), &["columns"]);
}

#[test]
fn updates_set_outliers_aside_and_follow_a_shift() {
    let times = steps(96);
    let mut y = observe(&times, sales, 0.5, 0);
    (y[80], y[82]) = (500.0, f64::NAN);
    let mut posterior = monthly().fit(&times[..72], &y[..72]).unwrap();
    (72..90).for_each(|row| posterior.update(&[times[row]], &[y[row]]).unwrap());
    assert!(
        posterior.outliers() == [80]
            && posterior.fit_report().is_none()
            && error(&posterior, sales) < 0.7
    );
    assert_says(posterior.update(&[f64::INFINITY], &[1.0]), &["finite"]);
    #[cfg(feature = "serde")]
    {
        let loaded: ForecastPosterior =
            serde_json::from_str(&serde_json::to_string(&posterior).unwrap()).unwrap();
        assert_relative_eq!(error(&loaded, sales), error(&posterior, sales), epsilon = 1e-9);
        posterior = loaded;
    }
    (90..96).for_each(|row| posterior.update(&[times[row]], &[y[row] - 100.0]).unwrap());
    assert!(
        posterior.level_shifts() == [90.0] && error(&posterior, |t| sales(t) - 100.0) < 1.0,
        "{posterior}"
    );
}

#[test]
fn a_backtest_scores_fits_that_have_not_seen_the_future() {
    let times = steps(40);
    let (y, forecaster) = (observe(&times, sales, 0.5, 0), monthly());
    let backtest = forecaster.backtest(&times, &y, 3, 2).unwrap();
    assert_eq!(backtest.origins(), [19.0, 36.0]);
    let misses = [20, 37].map(|cut| {
        let forecast = forecaster
            .fit(&times[..cut], &y[..cut])
            .unwrap()
            .predict_observed(&[times[cut + 2]])
            .unwrap();
        [
            (forecast.mean()[0] - y[cut + 2]).abs(),
            forecast.crps(&[y[cut + 2]]).unwrap(),
            forecast.coverage(&[y[cut + 2]], 0.3).unwrap(),
        ]
    });
    let scores = [backtest.mae()[2], backtest.crps()[2], backtest.coverage(0.3).unwrap()[2]];
    assert_relative_eq!(
        scores[..],
        [0, 1, 2].map(|k| misses[0][k].midpoint(misses[1][k]))[..],
        epsilon = 1e-12
    );
    assert_says(forecaster.backtest(&times, &y, 30, 2), &["horizon of 30"]);
}

#[test]
fn a_long_series_is_learned_from_a_sample_and_streams() {
    let (times, truth) =
        (steps(8000), |t: &f64| [4.0, 0.0, -1.0, -3.0][*t as usize % 4] + (t / 300.0).sin());
    let mut y = observe(&times, truth, 0.3, 0);
    (y[100], y[201], y[302]) = (1e4, 1e4, 1e4);
    let forecaster = Forecaster::new().with_periods([4.0]).with_memory_limit(30 << 20);
    let mut posterior = forecaster.fit(&times[..7900], &y[..7900]).unwrap();
    posterior.update(&times[7900..7990], &y[7900..7990]).unwrap();
    assert_eq!(posterior.outliers(), [100, 201, 302]);
    assert!(
        posterior
            .predict(&times[7990..])
            .unwrap()
            .rmse(&observe(&times[7990..], truth, 0.0, 0))
            .unwrap()
            < 0.15
    );
}

#[test]
fn bad_input_is_named() {
    let (times, y) = (steps(5), [3.0, 0.0, 4.5, 1.0, 5.0]);
    assert_says(Forecaster::new().fit(&times[..2], &y[..2]), &["needs 3 values"]);
    assert_says(Forecaster::new().fit(&[1.0; 5], &y), &["one time"]);
    assert_says(Forecaster::new().with_periods([-1.0]).fit(&times, &y), &["periods", "-1"]);
    assert_says(
        Forecaster::new().with_periods(std::iter::repeat(2.0)).fit(&times, &y),
        &["more than 8"],
    );
    assert_says(Forecaster::new().with_scale(Scale::Log).fit(&times, &y), &["row 1", "positive"]);
    assert_says(Forecaster::new().with_scale(Scale::Counts).fit(&times, &y), &["row 2", "whole"]);
    assert_says(
        Forecaster::new().fit(&times, &Targets::new(&y).with_noise_variances(&y)),
        &["known noise"],
    );
    assert_says(Forecaster::new().with_memory_limit(100).fit(&times, &y), &["bytes"]);
}

#[cfg(feature = "serde")]
#[test]
fn kept_files_still_open() {
    use crate::saving::assert_still_opens;

    let probe = |posterior: &ForecastPosterior| {
        let forecast = posterior.predict_observed(&[[30.0, 1.0]]);
        let numbers = |own: covary::forecast::Forecast| {
            vec![own.mean()[0], own.quantile(0.8).unwrap()[0].min(f64::MAX)]
        };
        forecast.map_or(Vec::new(), numbers)
    };
    let x = Vec::from_iter(steps(20).iter().map(|&t| [t, (t * t).sin()]));
    let mut y =
        observe(&x, |x| 9.0 + x[0] % 3.0 + x[1] + if x[0] < 12.0 { 0.0 } else { 9.0 }, 0.2, 0);
    (y[3], y[6]) = (f64::NAN, 60.0);
    let forecaster = Forecaster::new().with_periods([3.0]);
    let fitted = |forecaster: &Forecaster, y: &[f64]| {
        let mut posterior = forecaster.fit(&x[..18], &y[..18]).unwrap();
        posterior.update(&x[18..], &y[18..]).unwrap();
        posterior
    };
    assert_still_opens(
        "2-forecast-posterior",
        || fitted(&forecaster.clone().with_scale(Scale::Log), &y),
        probe,
    );
    let (counts, of_counts) = (
        Vec::from_iter((0..20).map(|t| f64::from(t * t % 7))),
        forecaster.with_scale(Scale::Counts),
    );
    assert_still_opens("2-forecast-counts", || fitted(&of_counts, &counts), probe);
    let (times, jagged) = (steps(200), |t: &f64| (t % 92.0).powi(2).sin());
    assert_still_opens(
        "2-forecast-profile",
        || {
            Forecaster::new()
                .with_periods([92.0])
                .with_scale(Scale::Linear)
                .fit(&times, &observe(&times, jagged, 1e-3, 0))
                .unwrap()
        },
        |own| {
            own.predict(&[230.0]).map_or(Vec::new(), |own| vec![own.mean()[0], own.variance()[0]])
        },
    );
    assert_still_opens(
        "2-forecaster",
        || of_counts.clone(),
        |own| vec![own.to_string().len() as f64],
    );
}

#[test]
fn counts_neither_explode_on_few_events_nor_on_a_trend() {
    for (count, at) in [(24, 11), (12, 11), (12, 0)] {
        let y = Vec::from_iter((0..count).map(|row| if row == at { 150.0 } else { 0.0 }));
        let posterior = Forecaster::new().fit(&steps(count), &y).unwrap();
        assert!(
            posterior.predict_observed(&[count as f64]).unwrap().mean()[0] < 100.0,
            "{posterior}"
        );
    }
    let mut rng = rng(0);
    let y =
        Vec::from_iter(steps(60).iter().map(|t| rng.sample(Poisson::new(0.3 + 0.3 * t).unwrap())));
    let posterior = Forecaster::new().fit(&steps(60), &y).unwrap();
    let forecast = posterior.predict_observed(&[89.0]).unwrap();
    let (lower, upper) = forecast.interval(0.95).unwrap();
    assert!(
        (20.0..36.0).contains(&forecast.mean()[0]) && lower[0].fract() == 0.0 && upper[0] > 27.0,
        "{posterior}"
    );
    let mass: f64 = (0..150).map(|count| forecast.log_density(&[count]).unwrap()[0].exp()).sum();
    assert_relative_eq!(mass, 1.0, epsilon = 1e-6);
}

#[test]
fn events_and_yearly_peaks_are_no_outliers() {
    let x = Vec::from_iter(steps(140).iter().map(|&t| [t, f64::from(t % 50.0 == 49.0)]));
    let y = observe(&x, |x| 50.0 + x[1] * (40.0 + 0.8 * x[0]), 1.0, 0);
    let posterior = Forecaster::new().fit(&x, &y).unwrap();
    let next = posterior.predict_observed(&[[140.0, 1.0], [140.0, 1.0]]).unwrap();
    assert!(
        (next.mean()[0] - 150.0).abs() < 10.0
            && next.coverage(&[130.0, 170.0], 0.8).unwrap() == 1.0,
        "{posterior}"
    );

    // An event that first comes after the fit.
    let mut posterior = Forecaster::new().fit(&x[..45], &y[..45]).unwrap();
    (45..52).for_each(|row| posterior.update(&x[row..=row], &y[row..=row]).unwrap());
    assert!(posterior.predict(&[[52.0, 1.0]]).unwrap().mean()[0] > 120.0, "{posterior}");

    let y = observe(&steps(156), |t| if t % 52.0 == 50.0 { 160.0 } else { 100.0 }, 2.0, 0);
    let posterior = Forecaster::new().fit(&steps(156), &y).unwrap();
    assert!(
        posterior.outliers().is_empty() && posterior.predict(&[206.0]).unwrap().mean()[0] > 135.0,
        "{posterior}"
    );
}

#[test]
fn quiet_series_that_wake_get_wide_intervals() {
    for (quiet, loud) in [(0.0, 10), (0.4, 15), (1.0, 40)] {
        let mut held = 0.0;
        for seed in 0..4 {
            let z = observe(0..140, |_| 0.0, 1.0, seed);
            let y = Vec::from_iter(
                (0..140).map(|row| 50.0 + z[row] * if row < 120 - loud { quiet } else { 3.0 }),
            );
            let posterior = Forecaster::new().fit(&steps(120), &y[..120]).unwrap();
            held += posterior
                .predict_observed(&steps(140)[120..])
                .unwrap()
                .coverage(&y[120..], 0.95)
                .unwrap()
                / 4.0;
        }
        assert!(held > 0.87, "{quiet}: {held}");
    }
    let mut posterior = Forecaster::new().fit(&steps(60), &[0.0; 60]).unwrap();
    (60..75)
        .for_each(|day| posterior.update(&[day], &[if day % 3 == 0 { 2.0 } else { 0.0 }]).unwrap());
    assert!(
        posterior.predict_observed(&[75]).unwrap().quantile(0.99).unwrap()[0] >= 1.0,
        "{posterior}"
    );
    let line =
        Forecaster::new().fit(&steps(20), &observe(&steps(20), |t| 5.0 + 2.0 * t, 0.0, 0)).unwrap();
    assert!(line.level_shifts().is_empty() && line.outliers().is_empty());
}

#[test]
fn a_season_keeps_detail_that_it_has_no_states_for() {
    // Each of a week's hours has a level of its own, which takes 84 harmonics.
    let (times, truth) = (steps(1512), |t: &f64| 20.0 + (t % 168.0).powi(2).sin());
    let y = observe(&times, truth, 0.1, 0);
    let forecaster = Forecaster::new().with_periods([168.0]).with_scale(Scale::Linear);
    let posterior = forecaster.fit(&times[..1344], &y[..1344]).unwrap();
    let (later, fresh) = (&times[1344..], &y[1344..]);
    let forecast = posterior.predict_observed(later).unwrap();
    assert!(forecast.rmse(fresh).unwrap() < 0.15, "{:?}", forecast.rmse(fresh));
    assert!(forecast.coverage(fresh, 0.95).unwrap() > 0.9);

    let parts = posterior.components(later).unwrap();
    assert!(parts.trend().add_scalar(-20.0).amax() < 0.2);
    assert_relative_eq!(
        parts.trend() + &parts.seasons()[0] + parts.remainder(),
        forecast.mean(),
        epsilon = 1e-6
    );
}

#[test]
fn holidays_that_end_a_series_do_not_widen_its_forecast() {
    let is_holiday = |t: &f64| t % 60.0 >= 54.0;
    let times = steps(360);
    let y = observe(&times, |t| if is_holiday(t) { 4.0 * (t * t).sin() } else { 0.0 }, 1.0, 0);
    let std_dev = |y: &[f64]| {
        let posterior = Forecaster::new().with_periods([0.0; 0]).fit(&times, y).unwrap();
        posterior.predict_observed(&[370.0]).unwrap().std_dev()[0]
    };
    assert!(std_dev(&y) < 1.6, "{}", std_dev(&y));
    // With no precedent, the same is news.
    let news = observe(&times, |&t| if t >= 340.0 { 4.0 * (t * t).sin() } else { 0.0 }, 1.0, 0);
    assert!(std_dev(&news) > 2.0, "{}", std_dev(&news));
}

#[test]
fn a_floor_at_zero_does_not_raise_the_mean() {
    // Rain on two days in five, and 3 mm a day on average. Cut off at 0, a Gaussian with its moments would give 4.
    let mean = |seed| {
        let mut rng = rng(seed);
        let mut day = |_| if rng.random_bool(0.4) { -7.5 * rng.random::<f64>().ln() } else { 0.0 };
        let rain = Vec::from_iter((0..500).map(&mut day));
        let posterior =
            Forecaster::new().with_scale(Scale::Linear).fit(&steps(500), &rain).unwrap();
        posterior.predict_observed(&grid(500.0, 599.0, 100)).unwrap().mean().mean()
    };
    assert_relative_eq!((0..4).map(mean).sum::<f64>() / 4.0, 3.0, max_relative = 0.15);
}

#[test]
fn a_harmonic_of_the_year_is_no_season_of_its_own() {
    // The seventh, whose period in days is the number of weeks in a year.
    let wave = |t: &f64| 3.0 * (7.0 * TAU * t / 365.2425).sin() + 2.0 * (TAU * t / 365.2425).cos();
    let times = Vec::from_iter(steps(3000).into_iter().filter(|t| t % 24.0 < 3.0));
    let posterior = Forecaster::new().fit(&times, &observe(&times, wave, 0.3, 0)).unwrap();
    assert_relative_eq!(posterior.periods()[..], [365.2425], max_relative = 1e-3);
}

#[test]
fn detail_is_found_in_opening_hours_and_beside_a_covariate_that_follows_it() {
    let shape = |t: f64| (t % 96.0).powi(2).sin() * 2f64.sqrt();
    let forecaster = Forecaster::new().with_periods([96.0]).with_scale(Scale::Linear);
    let open = Vec::from_iter(steps(96 * 24).into_iter().filter(|t| t % 96.0 < 40.0));
    let y = observe(&open, |&t| 100.0 + 5.0 * shape(t), 1.0, 0);
    let forecast = forecaster.fit(&open[..840], &y[..840]).unwrap().predict_observed(&open[840..]);
    assert!(forecast.unwrap().rmse(&y[840..]).unwrap() < 1.5);

    let times = steps(800);
    let x = Vec::from_iter(
        times.iter().zip(observe(&times, |&t| shape(t), 0.3, 1)).map(|(&t, own)| [t, own]),
    );
    let y = observe(&x, |&[t, own]| 5.0 * shape(t) + 2.0 * own, 1.0, 2);
    let means = forecaster.fit(&x, &y).unwrap().predict(&[[800.0, 0.0], [800.0, 1.0]]).unwrap();
    assert_relative_eq!(means.mean()[1] - means.mean()[0], 2.0, epsilon = 0.5);
}
