//! The search among kernels and the default model, on functions whose structure is known.

use crate::common::*;
use covary::kernel_search::KernelSearch;
use covary::prelude::*;
use std::f64::consts::TAU;
use std::time::Duration;

#[test]
fn a_series_too_long_for_the_dense_solver_gets_a_kernel_that_suits_it() {
    let (x, truth) = (grid(0.0, 10.0, 100_000), |x: &f64| (0.1 * x * x).sin() + (6.0 * x).sin());
    let found = KernelSearch::new().with_max_terms(2).fit(&x, &observe(&x, truth, 0.2, 1)).unwrap();
    let fresh = grid(0.1, 9.9, 50);
    let error = found.posterior().predict(&fresh).unwrap().rmse(&observe(&fresh, truth, 0.0, 0));
    assert!(error.unwrap() < 0.01, "{found}");
}

#[test]
fn a_growing_season_is_found_and_described() {
    let (years, later) = (grid(1950.0, 1957.0, 85), grid(1957.0, 1959.0, 25));
    let truth = |t: &f64| 5.0 * (t - 1950.0) + (t - 1948.0) * (TAU * t).sin();
    let found =
        KernelSearch::new().with_max_terms(2).fit(&years, &observe(&years, truth, 0.3, 0)).unwrap();
    let text = found.description().join("\n");
    assert!(
        text.contains("whose amplitude grows") && text.contains("a line that rises"),
        "{found}"
    );
    assert!(
        found.posterior().predict(&later).unwrap().rmse(&observe(&later, truth, 0.0, 0)).unwrap()
            < 0.5
    );
    let period = found.posterior().gp().params().iter().find(|own| own.name().ends_with("period"));
    assert!((period.unwrap().value() - 1.0).abs() < 0.01);
    assert!(found.is_complete() && found.ranking().is_sorted_by(|a, b| a.1 >= b.1));
}

#[test]
fn noise_and_columns_are_told_apart() {
    let x = scatter(60, 3, 0);
    let found = KernelSearch::new().fit(&x, &observe(x.row_iter(), |_| 3.0, 1.0, 0)).unwrap();
    assert_eq!(found.description().len(), 1, "{found}");
    let y = observe(x.row_iter(), |x| -2.0 * x[0] + (x[2] * x[2]).sin(), 0.1, 0);
    let text = KernelSearch::new().with_max_terms(2).fit(&x, &y).unwrap().description().join("\n");
    assert!(
        text.contains("a line that falls along column 0")
            && text.contains("column 2")
            && !text.contains("column 1"),
        "{text}"
    );
}

#[test]
fn a_search_with_no_time_still_gives_a_model() {
    let x = grid(0.0, 5.0, 30);
    let found = KernelSearch::new().with_time_limit(Duration::ZERO).fit(&x, &x).unwrap();
    assert!(!found.is_complete() && found.to_string().contains("time ran out"));
    assert_says(KernelSearch::new().with_max_terms(0).fit(&x, &x), &["from 1 to 20"]);
}

#[test]
fn the_default_model_suits_any_width() {
    for (columns, most) in [(1, 0.15), (12, 0.25), (1100, 0.4)] {
        // Two factors, seen through columns of very unequal units.
        let (factors, mixing) =
            (scatter(260, columns.min(2), 0), scatter(columns.min(2), columns, 1));
        let x = (&factors * mixing + scatter(260, columns, 2) * 0.02)
            .map_with_location(|_, j, x| x * 10f64.powi(j as i32 % 7 - 3));
        let y = observe(factors.row_iter(), |f| f[0].sin() + f[f.len() - 1].powi(2) / 2.0, 0.1, 0);
        let posterior = Gp::auto(&x.rows(0, 60), &y[..60]).unwrap();
        let prediction = posterior.predict_observed(&x.rows(60, 200)).unwrap();
        let scores =
            [prediction.rmse(&y[60..]).unwrap(), prediction.coverage(&y[60..], 0.95).unwrap()];
        assert!(scores[0] < most && scores[1] > 0.88, "{columns}: {scores:?}");
    }
}

#[test]
fn a_default_model_that_learns_from_a_sample_still_warns() {
    let x = scatter(1600, 5, 0);
    let mut y = observe(x.row_iter(), |x| x[0].sin(), 0.1, 0);
    (0..1600).step_by(200).for_each(|row| y[row] = -9999.0);
    let posterior = Gp::auto_with(&x, &y, FitOptions::local().with_max_evaluations(3)).unwrap();
    let named =
        posterior.fit_report().unwrap().warnings().iter().find_map(|warning| match warning {
            Warning::Outliers { rows, .. } => Some(rows),
            _ => None,
        });
    assert!(named.unwrap().iter().all(|row| row % 200 == 0), "{posterior}");
}
