//! Rough objectives, penalties, and values of extreme size.

use super::*;

fn goldstein_price(u: &[f64]) -> f64 {
    let (x, y) = (4.0 * u[0] - 2.0, 4.0 * u[1] - 2.0);
    let first = 19.0 - 14.0 * x + 3.0 * x * x - 14.0 * y + 6.0 * x * y + 3.0 * y * y;
    let second = 18.0 - 32.0 * x + 12.0 * x * x + 48.0 * y - 36.0 * x * y + 27.0 * y * y;
    (1.0 + (x + y + 1.0).powi(2) * first) * (30.0 + (2.0 * x - 3.0 * y).powi(2) * second)
}

fn rastrigin(u: &[f64]) -> f64 {
    u.iter().map(|u| 10.24 * u - 5.12).map(|x| 10.0 + x * x - 10.0 * (2.0 * PI * x).cos()).sum()
}

fn in_batches(seed: u64, mut objective: impl FnMut(&[f64]) -> f64) -> Optimizer {
    let mut optimizer = Optimizer::minimizing(square()).with_seed(seed);
    for _ in 0..6 {
        for point in [(); 8].map(|()| optimizer.ask().unwrap()) {
            optimizer.tell(&point, objective(&point)).unwrap();
        }
    }
    optimizer
}

fn repeats(optimizer: &Optimizer) -> usize {
    let points = Vec::from_iter(optimizer.trials().iter().map(|trial| trial.point()));
    (0..points.len()).filter(|&i| points[..i].contains(&points[i])).count()
}

fn least(optimizer: &Optimizer, objective: impl Fn(&[f64]) -> f64) -> f64 {
    optimizer.trials().iter().map(|trial| objective(trial.point())).fold(f64::INFINITY, f64::min)
}

#[test]
fn one_repeat_shows_that_roughness_is_not_noise() {
    for (objective, seed) in [goldstein_price, rastrigin].into_iter().cycle().zip(0..6) {
        let optimizer = in_batches(seed, objective);
        let (best, least) = (optimizer.best().unwrap(), least(&optimizer, objective));
        assert_eq!((best.value(), objective(best.point()), best.std_dev()), (least, least, 0.0));
        assert_eq!(repeats(&optimizer), 1);

        // The same results, with no repeat among them.
        let mut told = Optimizer::maximizing(square());
        for trial in optimizer.trials() {
            if told.trials().iter().all(|other| other.point() != trial.point()) {
                told.tell(trial.point(), -objective(trial.point())).unwrap();
            }
        }
        assert_eq!(
            (told.best().unwrap().point(), told.best().unwrap().value()),
            (best.point(), -least)
        );
    }
}

#[test]
fn slight_noise_does_not_turn_roughness_into_noise() {
    for (size, seed) in [1e-9, 0.01, 0.1].into_iter().zip(0..) {
        let mut rng = rng(seed);
        let optimizer =
            in_batches(seed, |x| goldstein_price(x) + size * rng.sample::<f64, _>(StandardNormal));
        let (best, least) = (optimizer.best().unwrap(), least(&optimizer, goldstein_price));
        assert_relative_eq!(best.value(), least, epsilon = 5.0 * size);
        assert_relative_eq!(goldstein_price(best.point()), least, epsilon = 5.0 * size);
    }
}

#[test]
fn a_repeat_that_settles_nothing_is_not_asked_for_at_once_again() {
    let mut optimizer = Optimizer::minimizing(square());
    for _ in 0..30 {
        // The settings are never met exactly.
        let point = Vec::from_iter(optimizer.ask().unwrap().iter().map(|x| 0.999 * x));
        optimizer.tell(&point, rastrigin(&point)).unwrap();
    }
    let points = Vec::from_iter(optimizer.trials().iter().map(|trial| trial.point()));
    let is_again =
        |i: usize| points[..i].iter().any(|old| (0..2).all(|d| 0.999 * old[d] == points[i][d]));
    assert!((1..=4).contains(&(0..30).filter(|&i| is_again(i)).count()));
}

#[test]
fn only_a_candidate_is_repeated() {
    let candidates = grid(0.0, 1.0, 30);
    let mut optimizer = Optimizer::minimizing(SearchSpace::candidates(&candidates));
    optimizer.tell(&[0.501], -1.0).unwrap();
    optimizer
        .run(12, |x| {
            assert!(candidates.contains(&x[0]));
            rastrigin(x)
        })
        .unwrap();
    assert!(repeats(&optimizer) > 0);
}

/// The least value is 0.08, at (0.5, 0.5). Random search has a median of 0.123.
#[test]
fn an_optimum_at_the_edge_of_a_penalty_is_found() {
    let penalties: [fn(f64) -> f64; 4] =
        [|_| 1e6, |_| 3.0, |beyond| 1e30 * (1.0 + beyond), |beyond| 1.0 + 1e6 * beyond];
    for (penalty, sign) in penalties.into_iter().zip([1.0, -1.0, 1.0, -1.0]) {
        let mut found = Vec::from_iter((0..5).map(|seed| {
            let search = if sign > 0.0 { Optimizer::minimizing } else { Optimizer::maximizing };
            let best = search(square()).with_seed(seed).run(40, |x| match x[0] + x[1] - 1.0 {
                ..=0.0 => sign * ((x[0] - 0.7).powi(2) + (x[1] - 0.7).powi(2)),
                beyond => sign * penalty(beyond),
            });
            sign * best.unwrap().value()
        }));
        found.sort_by(f64::total_cmp);
        assert!(found[2] < 0.09, "{found:?}");
    }
}

#[test]
fn predictions_are_in_the_users_units() {
    let x = [0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 10.0];
    for (unit, worst) in
        [(1.0, 81.0), (1.0, 9.0), (1.0, 1e9), (1e-150, 81.0), (1e-150, 2.0), (1e100, 81.0)]
    {
        let objective =
            |x: f64| unit * if x < 10.0 { 1.0 + 0.1 * (x - 1.2).powi(2) } else { worst };
        let mut optimizer = Optimizer::minimizing([Dimension::linear(0.0, 10.0)]);
        x.iter().for_each(|&x| optimizer.tell(&[x], objective(x)).unwrap());
        let prediction = optimizer.predict(&[10.0, 9.99, 1.25, 6.0]).unwrap();
        let (mean, std_dev) = (prediction.mean() / unit, prediction.std_dev() / unit);
        assert_relative_eq!(mean[0], worst, max_relative = 1e-12);
        assert_relative_eq!(mean[1], worst, max_relative = 0.05);
        assert_relative_eq!(mean[2], 1.0, epsilon = 0.05);
        assert!(std_dev[2] > 0.0 && std_dev[2] < 0.2 && std_dev[3] > 0.05 * worst, "{std_dev}");
        let of_model = optimizer.posterior().unwrap().mean_at(&[1.25]).unwrap();
        assert_relative_eq!(of_model / unit, 1.0, epsilon = 0.05);
    }
}

#[test]
fn tiny_values_are_searched_like_any_others() {
    for (acquisition, unit) in
        acquisitions().into_iter().zip([1e-150, 1e-100, 1e-300, 1e-160, 1e-150])
    {
        let mut optimizer = Optimizer::minimizing(square()).with_acquisition(acquisition);
        let best = optimizer.run(25, |x| unit * bowl(x)).unwrap();
        assert!(bowl(best.point()) < 1e-3, "{best}");
        let predicted = optimizer.predict(&[[0.4, 0.5]]).unwrap().mean()[0];
        assert_relative_eq!(predicted / unit, bowl(&[0.4, 0.5]), epsilon = 0.01);
    }
}

#[test]
fn a_search_leaves_the_second_best_optimum() {
    // Plain expected improvement stays there in over a third of its searches.
    let regrets = Vec::from_iter((0..8).map(|seed| {
        let optimizer = Optimizer::minimizing([Dimension::linear(0.0, 1.0); 6]);
        optimizer.with_seed(seed).noise_free().run(110, hartmann).unwrap().value()
    }));
    assert!(regrets.iter().filter(|&&regret| regret < 0.05).count() >= 7, "{regrets:?}");
}
