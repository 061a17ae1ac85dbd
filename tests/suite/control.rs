//! Limits, progress and repeatability.

use crate::common::*;
use covary::fit::{Progress, Stop, Warning};
use covary::prelude::*;
use std::ops::ControlFlow;
use std::time::Duration;

fn fit(n: usize, options: FitOptions<'_>) -> covary::Result<Posterior> {
    let x = grid(0.0, 3e4, n);
    let y = observe(&x, |x| (x / 1e3).sin() + (x / 300.0).cos(), 0.1, 0);
    Gp::new(Rbf::new(1.0) + Matern::new(1.0)).fit_with(&x, &y, options)
}

#[test]
fn the_same_call_gives_the_same_result() {
    let [a, b] = [(); 2].map(|()| fit(100, FitOptions::new()).unwrap());
    assert_eq!((a.fit_report(), a.weights()), (b.fit_report(), b.weights()));
}

#[test]
fn progress_is_told_of_every_evaluation() {
    let mut seen: Vec<Progress> = Vec::new();
    let options = FitOptions::new().with_progress(|progress| {
        seen.push(progress.clone());
        ControlFlow::Continue(())
    });
    let posterior = fit(500, options).unwrap();
    assert!(
        seen.iter()
            .map(Progress::evaluations)
            .eq(1..=posterior.fit_report().unwrap().evaluations())
    );
    assert!(seen.is_sorted_by_key(Progress::fraction) && seen.is_sorted_by_key(Progress::best));
    let last = seen.last().unwrap();
    assert!(seen[0].best().is_none() && last.fraction() <= 1.0);
    assert!((last.best().unwrap() - posterior.log_marginal_likelihood()).abs() < 1e-3);
}

#[test]
fn a_cancelled_fit_keeps_the_best_so_far() {
    for (n, stop_at) in [(100, 1), (100, 7), (100, 90), (500, 30)] {
        let mut best = None;
        let options = FitOptions::new().with_progress(|progress| {
            best = progress.best();
            if progress.evaluations() < stop_at {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        });
        let posterior = fit(n, options).unwrap();
        let report = posterior.fit_report().unwrap();
        assert_eq!((report.stop(), report.evaluations()), (Stop::Cancelled, stop_at));
        assert!(!report.converged() && report.warnings().contains(&Warning::NotConverged));
        assert!(posterior.log_marginal_likelihood() > best.unwrap_or(0.0) - 1e-6, "{posterior}");
    }
}

#[test]
fn limits_hold_and_are_reported() {
    for limit in [1, 2, 5, 45] {
        for options in [FitOptions::new(), FitOptions::local()] {
            let posterior = fit(100, options.with_max_evaluations(limit)).unwrap();
            let report = posterior.fit_report().unwrap();
            assert!(report.evaluations() <= limit);
            assert_eq!(
                report.stop() == Stop::EvaluationLimit,
                report.warnings().contains(&Warning::BudgetSpent)
            );
            assert!(report.converged() || report.evaluations() == limit);
        }
        let posterior = fit(100, FitOptions::new().with_max_starts(limit)).unwrap();
        assert!(
            posterior.fit_report().unwrap().starts() <= limit
                && posterior.fit_report().unwrap().converged()
        );
    }
    let hurried = fit(500, FitOptions::new().with_time_limit(Duration::ZERO)).unwrap();
    let report = hurried.fit_report().unwrap();
    assert_eq!((report.stop(), report.evaluations()), (Stop::TimeLimit, 1));
    assert!(report.warnings().contains(&Warning::BudgetSpent));

    assert_says(fit(10, FitOptions::new().with_max_starts(0)), &["starts", "at least 1"]);
    assert_says(
        fit(10, FitOptions::local().with_max_evaluations(0)),
        &["evaluations", "at least 1"],
    );
}

#[test]
fn a_fit_that_is_cut_short_is_no_worse_than_the_written_values() {
    let good = fit(500, FitOptions::new()).unwrap();
    let again = good
        .gp()
        .fit_with(good.inputs(), good.targets(), FitOptions::new().with_max_evaluations(3))
        .unwrap();
    assert!(again.log_marginal_likelihood() > good.log_marginal_likelihood() - 1e-6);
}
