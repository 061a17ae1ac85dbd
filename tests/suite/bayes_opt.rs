//! Bayesian optimisation: the formulas, the spaces, awkward objectives, and runs that are resumed.

mod awkward;
mod constraints;
mod objectives;

use crate::common::*;
use approx::assert_relative_eq;
use covary::Error;
use covary::bayes_opt::{Acquisition, Dimension, Optimizer, SearchSpace, maximize, minimize};
use covary::prelude::*;
use rand::RngExt;
use rand_distr::StandardNormal;
use std::f64::consts::PI;
use std::ops::ControlFlow;

fn square() -> [Dimension; 2] {
    [Dimension::linear(0.0, 1.0); 2]
}

fn bowl(x: &[f64]) -> f64 {
    (x[0] - 0.3).powi(2) + 2.0 * (x[1] - 0.6).powi(2)
}

fn acquisitions() -> [Acquisition; 5] {
    [
        Acquisition::expected_improvement(),
        Acquisition::ucb(4.0),
        Acquisition::scheduled_ucb(0.1, 0.2),
        Acquisition::thompson(),
        Acquisition::custom(|at| at.improvement() + at.std_dev()),
    ]
}

fn assert_all_differ<'a>(points: impl IntoIterator<Item = &'a [f64]>) {
    let points = Vec::from_iter(points);
    (0..points.len()).for_each(|i| assert!(!points[..i].contains(&points[i]), "{points:?}"));
}

/// A search whose model has nothing to fit, and the same model's posterior.
fn with_known_model(optimizer: Optimizer) -> (Optimizer, Posterior) {
    let kernel = Rbf::new(Param::fixed(0.25)).with_variance(Param::fixed(1.0));
    let gp = Gp::new(kernel).with_noise_variance(Param::fixed(0.01)).with_mean(Param::fixed(0.0));
    let x = scatter(9, 2, 1).map(|x| 0.5 + x / 4.0);
    let y = observe(x.row_iter(), |x| (5.0 * x[0]).sin() * x[1], 0.1, 1);
    let mut optimizer = optimizer.with_gp(gp.clone());
    x.row_iter().zip(&y).for_each(|(x, &y)| optimizer.tell(&x, y).unwrap());
    (optimizer, gp.condition(&x, &y).unwrap())
}

fn mesh() -> Vec<[f64; 2]> {
    grid(0.0, 1.0, 61)
        .into_iter()
        .flat_map(|a| grid(0.0, 1.0, 61).into_iter().map(move |b| [a, b]))
        .collect()
}

#[test]
fn scores_follow_the_formulas() {
    let (optimizer, posterior) = with_known_model(Optimizer::minimizing(square()));
    let (finite, _) = with_known_model(Optimizer::minimizing(SearchSpace::candidates(&mesh())));
    let (mean, variance) = posterior.predict_at(&[0.9, 0.2]).unwrap();
    let score = |optimizer: &Optimizer, acquisition| {
        optimizer.clone().with_acquisition(acquisition).scores(&[[0.9, 0.2]]).unwrap()[0]
    };
    let (t, delta) = (10.0, 0.1);
    let of_box = 2.0 * f64::ln(2.0 * t * t * PI * PI / (3.0 * delta))
        + 4.0 * f64::ln(t * t * 2.0 * f64::ln(8.0 / delta).sqrt());
    let of_set = 2.0 * f64::ln(3721.0 * t * t * PI * PI / (6.0 * delta));
    for (optimizer, acquisition, beta) in [
        (&optimizer, Acquisition::ucb(3.0), 3.0),
        (&optimizer, Acquisition::scheduled_ucb(delta, 0.5), 0.5 * of_box),
        (&finite, Acquisition::scheduled_ucb(delta, 1.0), of_set),
    ] {
        assert_relative_eq!(
            score(optimizer, acquisition),
            (beta * variance).sqrt() - mean,
            epsilon = 1e-9
        );
    }
    let best = posterior.predict_mean(posterior.inputs()).unwrap().min();
    let gains = grid(-8.0, 8.0, 160_001).into_iter().map(|z| {
        (best - mean - variance.sqrt() * z).max(0.0) * (-0.5 * z * z).exp() * 1e-4
            / (2.0 * PI).sqrt()
    });
    assert_relative_eq!(
        score(&optimizer, Acquisition::default()),
        gains.sum::<f64>().ln(),
        epsilon = 1e-6
    );
}

#[test]
fn a_proposal_scores_as_high_as_any_point_of_a_mesh() {
    for (acquisition, seed) in acquisitions().into_iter().zip(0..) {
        let (optimizer, _) = with_known_model(Optimizer::maximizing(square()));
        let optimizer = optimizer.with_acquisition(acquisition).with_seed(seed);
        let next = optimizer.clone().ask().unwrap();
        assert!(
            optimizer.scores(&[next]).unwrap()[0]
                >= optimizer.scores(&mesh()).unwrap().max() - 1e-6
        );
    }
}

#[test]
fn every_acquisition_finds_the_bottom_of_a_bowl_and_the_top_of_a_dome() {
    for acquisition in acquisitions() {
        let low =
            Optimizer::minimizing(square()).with_acquisition(acquisition.clone()).run(25, bowl);
        let high = Optimizer::maximizing(square())
            .with_acquisition(acquisition)
            .run(25, |x| 7.0 - bowl(x));
        let (low, high) = (low.unwrap(), high.unwrap());
        assert!(bowl(low.point()) < 1e-3 && bowl(high.point()) < 1e-3, "{low}, {high}");
        assert_relative_eq!(high.value(), 7.0, epsilon = 2e-3);
    }
}

#[test]
fn units_change_no_point() {
    let points = |length: f64, origin: f64, height: f64| {
        let space = [Dimension::linear(origin, origin + length), Dimension::linear(0.0, 1.0)];
        let (mut optimizer, unit) =
            (Optimizer::minimizing(space), |x: &[f64]| [(x[0] - origin) / length, x[1]]);
        optimizer.run(9, |x| height * (3.0 + (6.0 * bowl(&unit(x))).sin())).unwrap();
        Vec::from_iter(optimizer.trials().iter().flat_map(|trial| unit(trial.point())))
    };
    for (length, origin, height) in [(1e6, 0.0, 1.0), (1e-6, 0.0, 1e6), (1e3, 1.7e9, 1e-6)] {
        assert_relative_eq!(
            points(length, origin, height)[..],
            points(1.0, 0.0, 1.0)[..],
            epsilon = 5e-3
        );
    }
}

#[test]
fn mixed_dimensions_stay_in_range_and_whole() {
    let space =
        [Dimension::log(1e-9, 1e3), Dimension::integer(-20, 300), Dimension::linear(2.0, 2.0)];
    let best = minimize(space, 30, |x| {
        assert!((1e-9..=1e3).contains(&x[0]) && (-20.0..=300.0).contains(&x[1]));
        assert!(x[1].fract() == 0.0 && x[2] == 2.0);
        (x[0].log10() + 9.5).abs() + ((x[1] - 77.0) / 20.0).powi(2)
    });
    let best = best.unwrap();
    assert!(best.point()[0] == 1e-9 && (best.point()[1] - 77.0).abs() <= 1.0, "{best}");
}

#[test]
fn a_finite_space_is_tried_once_and_ends() {
    let spaces = [
        SearchSpace::new([Dimension::integer(0, 2), Dimension::integer(5, 7)]),
        SearchSpace::candidates(&Vec::from_iter(
            (0..9).map(|i| [f64::from(i % 3), f64::from(5 + i / 3)]),
        )),
    ];
    for space in spaces {
        let mut optimizer = Optimizer::maximizing(space).noise_free();
        assert_eq!(optimizer.run(50, |x| x[0] * x[1]).unwrap().point(), [2.0, 7.0]);
        assert_eq!((optimizer.trials().len(), optimizer.ask()), (9, Err(Error::Exhausted)));
        assert_all_differ(optimizer.trials().iter().map(|trial| trial.point()));
    }
}

#[test]
fn pending_points_differ_and_are_found_when_rounded() {
    for acquisition in acquisitions() {
        let mut optimizer = Optimizer::minimizing(square()).with_acquisition(acquisition);
        for _ in 0..3 {
            let batch = Vec::from_iter((0..8).map(|_| optimizer.ask().unwrap()));
            let rounded = batch.iter().map(|x| [0, 1].map(|d| (x[d] * 200.0).round() / 200.0));
            let rounded = Vec::from_iter(rounded);
            assert_all_differ(rounded.iter().map(|x| &x[..]));
            optimizer.withdraw(&batch[0]).unwrap();
            rounded[1..].iter().rev().for_each(|x| optimizer.tell(x, bowl(x)).unwrap());
            assert!(optimizer.pending().is_empty());
        }
        assert!(bowl(optimizer.best().unwrap().point()) < 5e-3);
    }
}

#[test]
fn earlier_results_take_the_place_of_the_design() {
    let mut optimizer = Optimizer::minimizing(square());
    for x in scatter(20, 2, 3).map(|x| 0.5 + x / 4.0).row_iter() {
        optimizer.tell(&x, bowl(&[x[0], x[1]])).unwrap();
    }
    assert!(bowl(&optimizer.ask().unwrap()) < 1e-3);
}

#[test]
fn failures_are_avoided_and_never_tried_again() {
    let mut optimizer = Optimizer::minimizing(square());
    let best = optimizer.run(40, |x| match x[0] {
        ..0.25 => Err("out of memory"),
        0.9.. => Ok(f64::NAN),
        _ if x[1] > 0.9 => Ok(f64::MAX),
        _ => Ok(bowl(x)),
    });
    assert!(bowl(best.unwrap().point()) < 1e-4);
    let failed = Vec::from_iter(optimizer.trials().iter().filter(|trial| trial.value().is_none()));
    assert!((1..20).contains(&failed.len()));
    assert_all_differ(failed.iter().map(|trial| trial.point()));
    assert_says(minimize(square(), 12, |_| None), &["all 12 evaluations failed"]);
}

#[test]
fn flat_objectives_and_huge_penalties_do_no_harm() {
    assert_relative_eq!(maximize(square(), 12, |_| 5.0).unwrap().value(), 5.0, epsilon = 1e-6);
    let best = minimize(square(), 40, |x| if x[0] > 0.7 { 1e30 } else { bowl(x) }).unwrap();
    assert!(bowl(best.point()) < 1e-3, "{best}");
}

#[test]
fn once_a_repeat_shows_noise_the_answer_is_the_best_mean_and_not_the_luckiest_draw() {
    let (mut optimizer, mut rng) = (Optimizer::maximizing([Dimension::linear(0.0, 1.0)]), rng(1));
    for x in grid(0.0, 1.0, 80) {
        let noise = 0.1 * rng.sample::<f64, _>(StandardNormal);
        optimizer.tell(&[x], noise - 2.0 * (x - 0.7f64).powi(2)).unwrap();
    }
    optimizer.tell(&[0.3], 0.35).unwrap();
    assert_eq!(optimizer.best().unwrap().point(), [0.3]);
    assert_eq!(optimizer.ask().unwrap(), [0.3]);
    optimizer.tell(&[0.3], -0.3).unwrap();
    let best = optimizer.best().unwrap();
    assert!(
        (best.point()[0] - 0.7).abs() < 0.1 && best.value().abs() < 3.0 * best.std_dev(),
        "{best}"
    );
    assert_eq!(optimizer.noise_free().best().unwrap().point(), [0.3]);
}

#[test]
fn a_few_noisy_values_are_not_taken_as_exact() {
    let (mut right, mut covered) = (0, 0);
    for seed in 0..10 {
        let mut rng = rng(seed);
        let mut noise = || rng.sample::<f64, _>(StandardNormal);
        let mut finite = Optimizer::maximizing([Dimension::integer(0, 7)]).with_seed(seed);
        let best = finite.run(40, |x| noise() - 0.5 * (x[0] - 2.0).abs()).unwrap();
        assert_eq!(finite.trials().len(), 40);
        right += usize::from((best.point()[0] - 2.0).abs() <= 1.0);

        let best = Optimizer::minimizing(square())
            .with_seed(seed)
            .run(12, |x| bowl(x) + 0.2 * noise())
            .unwrap();
        covered += usize::from((best.value() - bowl(best.point())).abs() < 4.0 * best.std_dev());
    }
    assert!(right >= 9 && covered >= 8, "{right}, {covered}");
}

#[test]
fn only_a_repeat_that_was_asked_for_shows_that_there_is_no_noise() {
    let (mut optimizer, x) =
        (Optimizer::maximizing([Dimension::linear(0.0, 1.0)]), grid(0.0, 1.0, 40));
    let y = observe(&x, |x| -2.0 * (x - 0.7).powi(2), 0.3, 1);
    (0..40).chain([3]).for_each(|i| optimizer.tell(&[x[i]], y[i]).unwrap());
    assert!(optimizer.best().unwrap().std_dev() > 0.03);

    let mut optimizer = Optimizer::maximizing([Dimension::integer(0, 7)]);
    assert_eq!(optimizer.run(40, |x| x[0].sin()).unwrap().std_dev(), 0.0);
    assert_eq!(optimizer.trials().len(), 9);
}

#[test]
fn values_whose_squares_underflow_are_searched_like_any_others() {
    let best = minimize(square(), 12, |x| 1e-160 * bowl(x)).unwrap();
    assert!(bowl(best.point()) < 0.2, "{best}");
    for seed in 0..4 {
        let mut optimizer =
            Optimizer::maximizing([Dimension::linear(0.0, 100.0); 2]).with_seed(seed);
        assert!(
            optimizer.run(15, |x| f64::exp(-(x[0] - 30.0).powi(2) - (x[1] - 60.0).powi(2))).is_ok()
        );
    }
}

#[test]
fn a_small_region_that_works_is_searched_once_it_is_found() {
    let is_inside = |x: &[f64]| (x[0] - 0.35).abs() < 0.15 && (x[1] - 0.55).abs() < 0.15;
    for outside in [1e9, f64::NAN] {
        let best =
            minimize(square(), 50, |x| if is_inside(x) { bowl(x) } else { outside }).unwrap();
        assert!(bowl(best.point()) < 5e-3 && best.std_dev() < 0.1, "{outside}: {best}");
    }
}

#[test]
fn points_survive_single_precision_and_batches_spread_over_wide_integers() {
    for space in [
        SearchSpace::new([Dimension::log(1e-4, 0.1)]),
        SearchSpace::candidates(&grid(0.01, 0.1, 10)),
    ] {
        let mut optimizer = Optimizer::maximizing(space).noise_free();
        for _ in 0..9 {
            let x = optimizer.ask().unwrap()[0] as f32;
            optimizer.tell(&[x], x.ln()).unwrap();
        }
        assert!(optimizer.pending().is_empty());
        assert_relative_eq!(optimizer.best().unwrap().point()[0], 0.1, epsilon = 1e-15);
        assert_relative_eq!(
            optimizer.predict(&[0.1]).unwrap().mean()[0],
            0.1f64.ln(),
            epsilon = 0.01
        );
    }
    let mut optimizer = Optimizer::minimizing([Dimension::integer(0, 1_000_000)]);
    optimizer.run(10, |x| (x[0] / 1e6 - 0.3).powi(2)).unwrap();
    let [a, b] = [(); 2].map(|()| optimizer.ask().unwrap()[0]);
    assert!((a - b).abs() > 9e3);
    let mut undefined = optimizer.with_acquisition(Acquisition::custom(|_| f64::NAN));
    assert_says(undefined.run(5, |x| x[0]), &["acquisition", "NaN"]);
}

#[test]
fn watching_a_run_changes_nothing_and_can_end_it() {
    let (mut watched, mut plain) =
        (Optimizer::minimizing(square()), Optimizer::minimizing(square()));
    let best = watched.run_with(50, bowl, |so_far| {
        assert!(so_far.to_string().contains("; best"));
        if so_far.trials().len() < 12 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    assert_eq!((best, watched.trials()), (plain.run(12, bowl), plain.trials()));
}

#[test]
fn bad_settings_cost_no_evaluation_and_bad_results_change_nothing() {
    let run =
        |mut optimizer: Optimizer| optimizer.run(5, |_| -> f64 { panic!("it was evaluated") });
    let second = |dimension| Optimizer::minimizing([Dimension::linear(0.0, 1.0), dimension]);
    assert_says(run(second(Dimension::linear(2.0, 1.0))), &["dimension 1", "lower first"]);
    assert_says(run(second(Dimension::linear(0.0, f64::NAN))), &["dimension 1", "finite"]);
    assert_says(run(second(Dimension::log(0.0, 1.0))), &["positive"]);
    assert_says(run(second(Dimension::integer(0, i64::MAX))), &["1e15"]);
    assert_says(run(Optimizer::minimizing([])), &["empty"]);
    assert_says(run(Optimizer::minimizing(SearchSpace::candidates(&[0.0; 0]))), &["empty"]);
    assert_says(
        run(Optimizer::minimizing(SearchSpace::new(std::iter::repeat(square()[0])))),
        &["256"],
    );

    let mut optimizer = second(Dimension::integer(0, 9));
    assert_says(run(optimizer.clone().with_acquisition(Acquisition::ucb(-1.0))), &["β"]);
    assert_says(run(optimizer.clone().with_gp(Gp::new(Rbf::ard([1.0; 3])))), &["3 length scales"]);
    let own = Gp::new(Formula { params: Vec::new(), value: |_, a, b| a[0] * b[0] });
    assert_says(
        run(optimizer.clone().with_gp(own).with_acquisition(Acquisition::thompson())),
        &["features"],
    );

    let asked = optimizer.ask().unwrap();
    assert_says(optimizer.tell(&[0.5], 1.0), &["expected 2"]);
    assert_says(optimizer.tell(&[1.5, 1.0], 1.0), &["dimension 0", "outside"]);
    assert_says(optimizer.tell(&[0.5, 1.5], 1.0), &["dimension 1", "whole"]);
    assert_says(optimizer.tell(&[f64::NAN, 1.0], 1.0), &["NaN"]);
    assert_says(optimizer.withdraw(&[asked[0], (asked[1] + 1.0) % 10.0]), &["not waiting"]);
    assert_says(optimizer.best(), &["none yet"]);
    assert_eq!((optimizer.trials().len(), optimizer.pending()), (0, &[asked][..]));
}

#[cfg(feature = "serde")]
mod saved {
    use super::*;
    use crate::saving::{assert_still_opens, reloaded};
    use serde_json::Value;

    fn under_way(mut optimizer: Optimizer) -> Optimizer {
        optimizer.run(8, |x| (x[0] < 0.8).then(|| bowl(x))).unwrap();
        optimizer.ask().unwrap();
        optimizer
    }

    fn mixed() -> Optimizer {
        let space =
            [Dimension::linear(0.0, 1.0), Dimension::log(0.1, 1.0), Dimension::integer(1, 3)];
        Optimizer::minimizing(space).with_seed(u64::MAX).with_initial_points(4)
    }

    #[test]
    fn a_loaded_search_goes_on_as_if_it_had_never_stopped() {
        let listed = Optimizer::maximizing(SearchSpace::candidates(&mesh()[..200])).noise_free();
        let drawn =
            mixed().with_acquisition(Acquisition::thompson()).with_gp(Gp::new(Rbf::new(1.0)));
        for mut optimizer in [mixed(), listed, drawn].map(under_way) {
            let (copies, best) = (reloaded(&optimizer), optimizer.run(4, bowl));
            for mut copy in copies {
                assert_eq!(copy.run(4, bowl), best);
                assert_eq!(
                    (copy.trials(), copy.pending()),
                    (optimizer.trials(), optimizer.pending())
                );
            }
        }
        let own = mixed().with_acquisition(Acquisition::custom(|at| at.mean()));
        assert!(serde_json::to_string(&own).unwrap_err().to_string().contains("with_acquisition"));
    }

    /// A copy in which every number is off by its last bit, as a careless reader may leave it. The
    /// direction alternates.
    fn misread(optimizer: &Optimizer, mut is_up: bool) -> Optimizer {
        fn nudge(value: &mut Value, is_up: &mut bool) {
            match value {
                Value::Array(items) => items.iter_mut().for_each(|item| nudge(item, is_up)),
                Value::Object(map) => {
                    let own = map.iter_mut().filter(|(key, _)| *key != "gp");
                    own.for_each(|(_, item)| nudge(item, is_up));
                }
                Value::Number(number) if number.is_f64() && number.as_f64() != Some(0.0) => {
                    let exact = number.as_f64().unwrap();
                    *is_up = !*is_up;
                    *value = if *is_up { exact.next_up() } else { exact.next_down() }.into();
                }
                _ => {}
            }
        }
        let mut form = serde_json::to_value(optimizer).unwrap();
        nudge(&mut form, &mut is_up);
        serde_json::from_value(form).unwrap()
    }

    #[test]
    fn a_search_that_was_read_inexactly_goes_on() {
        let bounded = Gp::new(Rbf::new(Param::new(0.2).with_bounds(0.1, 0.3)));
        let corners = [[0.1, 0.1], [0.7, 0.7]];
        let sides =
            || Optimizer::minimizing([Dimension::linear(0.1, 0.7), Dimension::log(0.1, 0.7)]);
        let listed = Optimizer::minimizing(SearchSpace::candidates(&mesh()[1000..1400]));
        for mut optimizer in [sides(), sides().with_gp(bounded), listed, mixed()] {
            optimizer.run(12, |x| bowl(x) + 0.1 * (90.0 * x[1]).sin()).unwrap();
            let batch = [(); 3].map(|()| optimizer.ask().unwrap());
            for is_up in [false, true] {
                let mut copy = misread(&optimizer, is_up);
                assert_eq!(copy.best().unwrap().std_dev(), optimizer.best().unwrap().std_dev());
                copy.withdraw(&batch[0]).unwrap();
                batch[1..].iter().for_each(|x| copy.tell(x, bowl(x)).unwrap());
                assert!(copy.pending().is_empty());
                if batch[0].len() == 2 {
                    corners.iter().for_each(|x| copy.tell(x, bowl(x)).unwrap());
                    copy.predict(&corners).unwrap();
                }
                copy.run(2, bowl).unwrap();
            }
        }
    }

    #[test]
    fn a_kept_search_still_opens() {
        let search = || under_way(mixed().with_acquisition(Acquisition::scheduled_ucb(0.1, 0.2)));
        assert_still_opens("1-optimizer", search, |optimizer| {
            // A later release may choose other points, but it must have all that was told.
            assert!(optimizer.clone().ask().iter().flatten().all(|x| x.is_finite()));
            let trials = optimizer.trials().iter();
            let told = trials.flat_map(|trial| trial.point().iter().copied().chain(trial.value()));
            told.chain(optimizer.pending().concat()).collect()
        });
    }
}
