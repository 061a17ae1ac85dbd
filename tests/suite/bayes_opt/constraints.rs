//! Known and measured constraints, regions that fail, and categories.

use super::*;

pub fn gramacy(x: &[f64]) -> (f64, [f64; 2]) {
    let wave = 1.5 - x[0] - 2.0 * x[1] - 0.5 * (2.0 * PI * (x[0] * x[0] - 2.0 * x[1])).sin();
    (x[0] + x[1], [wave, x[0] * x[0] + x[1] * x[1] - 1.5])
}

#[test]
fn a_constrained_optimum_is_found_in_any_units() {
    for (unit, seed) in [1.0, 1e9, 1e-100].into_iter().zip(0..) {
        let mut search = Optimizer::minimizing(square()).with_constraints(2).with_seed(seed);
        let best =
            search.run(50, |x| (gramacy(x).0, gramacy(x).1.map(|excess| unit * excess))).unwrap();
        assert!((0.599788..0.6).contains(&best.value()), "{best}");
        assert_eq!(best.excesses(), gramacy(best.point()).1.map(|excess| unit * excess));
        let chances = search.feasibility(&[[0.05, 0.05], [0.2, 0.41]]).unwrap();
        assert!(chances[0] < 0.01 && chances[1] > 0.99, "{chances}");
    }
}

#[test]
fn every_acquisition_heeds_a_constraint_in_batches() {
    let own = Acquisition::custom(|at| at.log_expected_improvement());
    for acquisition in acquisitions().into_iter().take(4).chain([own]) {
        let mut search =
            Optimizer::minimizing(square()).with_constraints(1).with_acquisition(acquisition);
        for _ in 0..10 {
            for x in [(); 3].map(|()| search.ask().unwrap()) {
                search.tell_constrained(&x, bowl(&x), &[0.5 - x[0]]).unwrap();
            }
        }
        assert!((0.04..0.045).contains(&search.best().unwrap().value()), "{search}");
    }
}

#[test]
fn the_score_is_the_improvement_on_the_best_feasible_value_times_the_chance() {
    let (plain, posterior) = with_known_model(Optimizer::minimizing(square()));
    let mut search = Optimizer::minimizing(square())
        .with_gp(posterior.gp().clone())
        .with_constraints(1)
        .noise_free();
    let excess = |x: &[f64]| (7.0 * x[0]).sin() * (5.0 * x[1]).cos();
    let mut best = f64::MAX;
    for trial in plain.trials() {
        search.tell_constrained(trial.point(), trial.value(), &[excess(trial.point())]).unwrap();
        if excess(trial.point()) <= 0.0 {
            best = best.min(posterior.mean_at(trial.point()).unwrap());
        }
    }
    let (mean, variance) = posterior.predict_at(&[0.9, 0.2]).unwrap();
    let gain = |z: f64| (best - mean - variance.sqrt() * z).max(0.0) * (-0.5 * z * z).exp();
    let improvement =
        grid(-8.0, 8.0, 160_001).into_iter().map(gain).sum::<f64>() * 1e-4 / (2.0 * PI).sqrt();
    let chance = search.feasibility(&[[0.9, 0.2]]).unwrap()[0];
    assert!((1e-6..0.999).contains(&chance));
    assert_relative_eq!(
        search.scores(&[[0.9, 0.2]]).unwrap()[0],
        (improvement * chance).ln(),
        epsilon = 1e-6
    );
    let next = search.clone().ask().unwrap();
    assert!(search.scores(&[next]).unwrap()[0] >= search.scores(&mesh()).unwrap().max() - 1e-6);
}

#[test]
fn the_answer_says_when_none_is_feasible_and_a_small_region_is_found() {
    let mut search = Optimizer::maximizing(square()).with_constraints(1);
    let result = |x: &[f64]| (x[0], [bowl(x) - 1e-4]);
    let Err(Error::NoneFeasible { nearest, .. }) = search.run(5, result) else { panic!() };
    assert!(search.trials().iter().all(|trial| bowl(trial.point()) >= bowl(&nearest)));
    assert!(search.to_string().ends_with("none is feasible yet"));
    assert_relative_eq!(search.run(30, result).unwrap().value(), 0.31, epsilon = 1e-3);
}

#[test]
fn a_noisy_constraint_is_met_by_the_answer() {
    let met = (0..10).filter(|&seed| {
        let (mut rng, search) = (rng(seed), Optimizer::minimizing(square()).with_constraints(1));
        let noisy =
            |x: &[f64]| (bowl(x), [0.5 - x[0] + 0.05 * rng.sample::<f64, _>(StandardNormal)]);
        let best = search.with_seed(seed).run(40, noisy).unwrap();
        assert!(bowl(best.point()) < 0.15, "{best}");
        best.point()[0] >= 0.5
    });
    assert!(met.count() >= 8);
}

#[test]
fn excesses_guide_a_search_whose_objective_fails_where_they_are_violated() {
    for seed in 0..3 {
        let mut search = Optimizer::maximizing(square()).with_constraints(1).with_seed(seed);
        let result = |x: &[f64]| ((bowl(x) <= 1e-3).then_some(x[0]), [bowl(x) - 1e-3]);
        assert!(matches!(search.run(3, result), Err(Error::NoneFeasible { .. })));
        assert_says(search.predict(&[[0.0; 2]]), &["all 3 evaluations failed"]);
        assert!(search.run(27, result).unwrap().value() > 0.325, "{search}");
    }
}

#[test]
fn a_constraint_that_is_clamped_or_a_flag_is_learned_as_a_region() {
    let forms: [fn(f64, f64) -> f64; 4] = [
        |g, _| g.max(0.0),
        |g, _| f64::from(g > 0.0),
        |g, _| g.signum(),
        |g, noise| (g + 0.03 * noise).max(0.0),
    ];
    for (form, seed) in forms.into_iter().zip(0..) {
        let (mut search, mut rng) =
            (Optimizer::maximizing(square()).with_constraints(1), rng(seed));
        let excess = |x: &[f64]| x[0] * x[0] + x[1] * x[1] - 0.5;
        let best = search
            .run(35, |x| (x[0] + x[1], [form(excess(x), rng.sample(StandardNormal))]))
            .unwrap();
        assert!(
            best.value() > 0.9 && excess(best.point()) <= if seed < 3 { 0.0 } else { 0.03 },
            "{best}"
        );
        let chances = search.feasibility(&[best.point(), &[0.35, 0.35], &[0.7, 0.7]]).unwrap();
        assert!(chances[0] > 0.9 && chances[1] > 0.8 && chances[2] < 0.2, "{chances}");
    }
}

#[test]
fn known_constraints_are_never_violated() {
    // The simplex is 1/40,320 of its box, so draws alone would miss it.
    let simplex = SearchSpace::new([Dimension::linear(0.0, 1.0); 8])
        .subject_to(|x| x.iter().sum::<f64>() - 1.0);
    let whole = SearchSpace::new([Dimension::integer(0, 40); 2]).subject_to(|x| x[0] + x[1] - 1.0);
    let mixed = SearchSpace::new([Dimension::log_integer(1, 9999), Dimension::linear(0.0, 1.0)])
        .subject_to(|x| if x[0] > 1.0 { f64::NAN } else { x[0] + x[1] - 1.0 - 1e-300 });
    for (space, least) in [(simplex, 0.95), (whole, 1.0), (mixed, 1.0)] {
        let best = maximize(space, 26, |x| {
            assert!(x.iter().sum::<f64>() <= 1.0, "{x:?}");
            x[0]
        });
        assert!(best.unwrap().value() >= least);
    }
    let mut search =
        Optimizer::minimizing(square()).subject_to(|x| 0.5 - x[0]).subject_to(|x| 0.7 - x[1]);
    search.tell(&[0.3, 0.6], 0.0).unwrap();
    assert!(matches!(search.best(), Err(Error::NoneFeasible { .. })));
    assert!((0.06..0.061).contains(&search.run(20, bowl).unwrap().value()));
    let flagged = SearchSpace::new(square()).subject_to(|x| f64::from(x[0] > 0.9));
    assert!(minimize(flagged, 25, bowl).unwrap().value() < 1e-6);
    for space in [SearchSpace::new(square()), SearchSpace::candidates(&[0.0, 1.0])] {
        assert_says(
            Optimizer::minimizing(space).subject_to(|x| 2.0 - x[0]).ask(),
            &["known constraints"],
        );
    }
}

#[test]
fn an_edge_that_fails_is_approached_from_inside() {
    let mut failures = 0;
    for seed in 0..4 {
        let mut search = Optimizer::minimizing(square()).with_seed(seed);
        let best = search.run(40, |x| (x[0] >= 0.5).then(|| bowl(x))).unwrap();
        assert!(best.value() < 0.041, "{best}");
        failures += search.trials().iter().filter(|trial| trial.value().is_none()).count();
        let chances = search.feasibility(&[[0.4, 0.6], [0.6, 0.6]]).unwrap();
        assert!(chances[0] < 0.1 && chances[1] > 0.9, "{chances}");
    }
    assert!(failures <= 80, "{failures}");
}

#[test]
fn categories_and_logarithmic_integers_are_searched() {
    let levels = [0.9, 0.2, 1.5, 0.0, 0.7, 1.1];
    let loss = |x: &[f64]| {
        assert!(x[0].fract() == 0.0 && x[1].fract() == 0.0 && (1.0..=4096.0).contains(&x[1]));
        levels[x[0] as usize] + (x[1] / 20.0).ln().powi(2) / 8.0 + (x[2] - 0.1 * x[0]).powi(2)
    };
    let space =
        [Dimension::categorical(6), Dimension::log_integer(1, 4096), Dimension::linear(0.0, 1.0)];
    for acquisition in [Acquisition::default(), Acquisition::thompson()] {
        let mut search = Optimizer::minimizing(space).with_acquisition(acquisition);
        // Thompson sampling settles on the second best category in about one seed of twenty.
        let found =
            (0..4).map(|seed| search.clone().with_seed(seed).run(45, loss).unwrap().value());
        assert!(found.filter(|&value| value < 0.01).count() >= 3);
        assert_says(search.tell(&[6.0, 1.0, 0.0], 0.0), &["dimension 0", "6 categories"]);
    }
    let mut listed =
        Optimizer::minimizing([Dimension::categorical(3), Dimension::log_integer(2, 4)])
            .noise_free();
    assert_eq!(listed.run(20, |x| x[0] + x[1]).unwrap().point(), [0.0, 2.0]);
    assert_eq!(listed.trials().len(), 9);
    // Neighbours among many categories are no nearer than any others.
    let mut many = Optimizer::minimizing([Dimension::categorical(1000)]);
    let asked = many.ask().unwrap()[0];
    many.tell(&[(asked + 1.0) % 1000.0], 0.0).unwrap();
    assert_eq!(many.pending().len(), 1);
}

#[test]
fn a_few_dimensions_are_found_among_many() {
    let best =
        minimize(vec![Dimension::linear(0.0, 1.0); 40], 50, |x| bowl(&[x[7], x[31]])).unwrap();
    assert!(best.value() < 1e-3, "{best}");
}

#[test]
fn faults_in_names_and_results_are_named_and_record_nothing() {
    let ask = |space: SearchSpace| Optimizer::minimizing(space).ask();
    let space = || SearchSpace::new([Dimension::categorical(2), Dimension::linear(0.0, 1.0)]);
    assert_says(ask(space().with_names(["one"])), &["names", "expected 2"]);
    assert_says(ask(space().with_labels(0, std::iter::repeat("a"))), &["labels", "expected 2"]);
    let mut named = Optimizer::minimizing(space().with_names(["base", "share"]));
    assert_says(named.tell(&[0.0, 2.0], 1.0), &["dimension 1", "\"share\"", "bounds"]);
    assert_says(ask(space().with_names(["a", "a"])), &["twice"]);
    assert_says(ask(space().with_labels(1, ["a"])), &["not categorical"]);
    assert_says(ask([Dimension::categorical(0)].into()), &["1 to 1024"]);
    assert_says(ask([Dimension::log_integer(0, 5)].into()), &["positive"]);
    assert_says(Optimizer::minimizing(space()).with_constraints(usize::MAX).ask(), &["64"]);

    let named = space().with_names(["a\nb", "c"]).with_labels(0, ["x", "\u{1b}[0m"]);
    let mut search = Optimizer::minimizing(named).with_constraints(1);
    assert_says(search.tell(&[0.0, 0.0], 1.0), &["excesses", "tell_constrained"]);
    assert_says(search.tell_constrained(&[0.0, 0.0], 1.0, &[0.0, 0.0]), &["expected 1"]);
    assert_says(search.tell(&[0.0, 0.0], ([1.0, 2.0], [0.0])), &["pareto"]);
    assert!(search.trials().is_empty());
    search.tell(&[0.0, 0.0], None).unwrap();
    search.tell_constrained(&[0.0, 0.1], None, &[2.0]).unwrap();
    search.tell_constrained(&[0.0, 0.2], 1.0, &[f64::NAN]).unwrap();
    search.tell_constrained(&[1.0, 0.25], 3.0, &[0.0]).unwrap();
    let kept =
        Vec::from_iter(search.trials().iter().map(|own| (own.value(), own.excesses().len())));
    assert_eq!(kept, [(None, 0), (None, 1), (None, 0), (Some(3.0), 1)]);
    assert!(search.to_string().ends_with(r"at a\nb = \u{1b}[0m, c = 0.25"), "{search}");
    assert_says(search.with_constraints(2).ask(), &["trial 1", "expected 2"]);
}
