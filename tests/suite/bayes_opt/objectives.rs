//! Several objectives, alone and with everything else.

use super::*;
use covary::bayes_opt::Goal;

/// On the front x₁ = 0.5 it is a quarter circle.
fn arc(x: &[f64]) -> [f64; 2] {
    let radius = 1.0 + (x[1] - 0.5).powi(2);
    [radius * (0.5 * PI * x[0]).cos(), radius * (0.5 * PI * x[0]).sin()]
}

#[test]
fn a_front_is_filled_whatever_the_goals_and_units() {
    for (goal, unit) in [(Goal::Minimize, 1.0), (Goal::Maximize, -1e6)] {
        let search = Optimizer::pareto(square(), [Goal::Minimize, goal]);
        let mut search = search.with_reference_point([1.1, 1.1 * unit]);
        let best = search.run(30, |x| [arc(x)[0], unit * arc(x)[1]]).unwrap();
        let front = search.front().unwrap();
        let share = front.hypervolume() / unit.abs() / (1.21 - PI / 4.0);
        assert!((0.9..1.0).contains(&share) && front.points().contains(&best), "{front}");
        for pair in front.points().windows(2) {
            let [a, b] = [0, 1].map(|i| arc(pair[i].point()));
            assert!(a[0] < b[0] && a[1] > b[1]);
        }
        let each = search.predict_each(&[[0.5, 0.5]]).unwrap();
        assert_relative_eq!(each[1].mean()[0] / unit, 0.5f64.sqrt(), epsilon = 1e-2);
    }
}

#[test]
fn with_no_reference_point_the_front_grows_to_its_ends() {
    let centres = [[0.2, 0.2], [0.8, 0.2], [0.2, 0.8], [0.8, 0.8]];
    for count in 2..=4 {
        let mut search = Optimizer::pareto(square(), vec![Goal::Minimize; count]);
        let distance = |x: &[f64], c: &[f64; 2]| (x[0] - c[0]).powi(2) + (x[1] - c[1]).powi(2);
        search
            .run(30, |x| Vec::from_iter(centres[..count].iter().map(|c| distance(x, c))))
            .unwrap();
        let front = search.front().unwrap();
        for m in 0..count {
            assert!(front.points().iter().any(|own| own.values()[m] < 0.02), "{front}");
        }
    }
}

#[test]
fn a_proposal_has_the_most_expected_hypervolume_of_a_mesh() {
    let mut search = Optimizer::pareto(square(), [Goal::Minimize; 2]).noise_free();
    search.run(8, arc).unwrap();
    let next = search.clone().ask().unwrap();
    assert!(search.scores(&[next]).unwrap()[0] >= search.scores(&mesh()).unwrap().max() - 1e-6);
}

/// Category 1 is the best, the first objective may be no more than 0.8, and a corner fails.
fn everything() -> Optimizer {
    let sides = [square()[0], square()[1], Dimension::categorical(3), Dimension::log_integer(1, 1)];
    let space = SearchSpace::new(sides)
        .with_names(["angle", "depth", "kind", "one"])
        .with_labels(2, ["a", "b", "c"]);
    let search = Optimizer::pareto(space, [Goal::Minimize; 2]).with_constraints(1);
    search.with_reference_point([1.2, 1.2]).subject_to(|x| x[1] - 0.9)
}

fn batches(search: &mut Optimizer, count: usize, noise: f64) {
    for _ in 0..count {
        let mut rng = rng(search.trials().len() as u64);
        for x in [(); 4].map(|()| search.ask().unwrap()) {
            let mut value = |own| {
                own + 0.2 * f64::from(x[2] != 1.0) + noise * rng.sample::<f64, _>(StandardNormal)
            };
            let values = arc(&x).map(&mut value);
            let outcome =
                if x[0] + x[1] > 0.25 { Ok((values, [arc(&x)[0] - 0.8])) } else { Err(()) };
            search.tell(&x, outcome).unwrap();
        }
    }
}

#[test]
fn objectives_combine_with_constraints_categories_noise_and_batches() {
    let mut search = everything();
    batches(&mut search, 14, 0.01);
    let front = search.front().unwrap();
    assert!(front.points().len() >= 8, "{front}");
    for own in front.points() {
        let truth = arc(own.point());
        assert!(own.point()[2] == 1.0 || own.values()[0] > 0.8 || truth[0] < 0.1, "{front}");
        assert!(truth[0] <= 0.8 && own.std_devs()[1] > 0.0, "{front}");
    }
}

#[test]
fn a_reference_point_that_nothing_reaches_is_named_and_the_best_is_still_a_compromise() {
    let mut search =
        Optimizer::pareto(square(), [Goal::Minimize; 2]).with_reference_point([-1.0, -1.0]);
    for (x, values) in [(0.0, [0.0, 1.0]), (0.5, [0.3, 0.3]), (1.0, [1.0, 0.0])] {
        search.tell(&[x, x], values).unwrap();
    }
    assert_eq!(search.best().unwrap().values(), [0.3, 0.3]);
    assert!(search.front().unwrap().to_string().contains("than the reference point"));
}

#[test]
fn faults_in_objectives_are_named() {
    let two = || Optimizer::pareto(square(), [Goal::Minimize; 2]);
    assert_says(Optimizer::pareto(square(), []).ask(), &["number of objectives"]);
    assert_says(
        Optimizer::pareto(square(), std::iter::repeat(Goal::Maximize)).ask(),
        &["objectives", "4"],
    );
    assert_says(two().with_acquisition(Acquisition::thompson()).ask(), &["one objective"]);
    assert_says(two().with_reference_point([1.0]).ask(), &["reference point", "expected 2"]);
    assert_says(two().with_reference_point([1.0, f64::NAN]).ask(), &["reference point"]);
    assert_says(two().run(3, bowl), &["values in a result", "expected 2"]);
    assert_says(two().run(3, |_| [1.0, f64::NAN]), &["all 3 evaluations failed"]);
}

#[cfg(feature = "serde")]
#[test]
fn a_loaded_search_needs_its_known_constraints_and_then_goes_on() {
    use crate::saving::{assert_still_opens, reloaded};
    let mut search = everything();
    batches(&mut search, 3, 0.0);
    search.ask().unwrap();
    let (copies, small) = (reloaded(&search), search.clone());
    batches(&mut search, 1, 0.0);
    for mut copy in copies {
        assert_says(copy.ask(), &["1 known constraint", "subject_to"]);
        let mut copy = reloaded(&copy)[0].clone().subject_to(|x| x[1] - 0.9);
        batches(&mut copy, 1, 0.0);
        assert_eq!((copy.trials(), copy.front()), (search.trials(), search.front()));
    }
    assert_still_opens(
        "2-pareto",
        || small,
        |own| {
            let told =
                own.trials().iter().map(|own| [own.point(), own.values(), own.excesses()].concat());
            told.chain(own.pending().to_vec()).flatten().collect()
        },
    );
}
