//! Neural processes: symmetries, learning, units and bad input.

use crate::common::*;
use approx::assert_relative_eq;
use covary::nalgebra::{DMatrix, DVector};
use covary::neural::{
    Architecture, Conditional, FewShot, NeuralProcess, Task, Tasks, TrainingOptions,
};
use covary::prelude::*;
use covary::rand::seq::SliceRandom;
use covary::rand::{RngExt, rngs::StdRng};

const NONE: [f64; 0] = [];

pub fn small() -> Architecture {
    Architecture::new().with_width(32).with_latent_size(4)
}

fn both() -> [Architecture; 2] {
    [small(), small().with_attention()]
}

fn smooth() -> Gp {
    Gp::new(Rbf::new(0.4)).with_mean(5.0).with_noise_variance(1e-3)
}

pub fn curves() -> Tasks<'static> {
    Tasks::from_gp(smooth(), &[(0.0, 1.0)]).with_context(1..=12).with_targets(12)
}

/// Two outputs on a plane, from two numbers that vary by task.
fn planes(unit: f64, origin: f64) -> Tasks<'static> {
    Tasks::from_fn(move |rng| {
        let (a, b): (f64, f64) = rng.random();
        let x: Vec<[f64; 2]> = (0..rng.random_range(4..20)).map(|_| rng.random()).collect();
        let y = Vec::from_iter(x.iter().map(|[u, v]| [unit * (a + b * u), a * v / unit]));
        Task::new(&Vec::from_iter(x.iter().map(|[u, v]| [origin + unit * u, *v])), &y)
    })
}

/// A class is a place in the first two columns. The other two are louder, and mean nothing.
fn clusters(classes: usize, each: usize, rng: &mut StdRng) -> (Vec<[f64; 4]>, Vec<usize>) {
    let centres: Vec<[f64; 2]> = (0..classes).map(|_| rng.random()).collect();
    let example = |row: usize| {
        let ([a, b], [c, d, e, f]) = (centres[row / each], rng.random::<[f64; 4]>());
        ([a + 0.05 * c, b + 0.05 * d, 9.0 * e, 9.0 * f], row / each)
    };
    (0..classes * each).map(example).unzip()
}

pub fn cluster_tasks() -> Tasks<'static> {
    let (x, labels) = clusters(1100, 6, &mut rng(1));
    Tasks::new([Task::labeled(&x, &labels).unwrap()]).with_classes(10)
}

fn shuffled(count: usize, seed: u64) -> Vec<usize> {
    let mut order = Vec::from_iter(0..count);
    order.shuffle(&mut rng(seed));
    order
}

#[test]
fn the_order_of_context_and_targets_does_not_matter() {
    // More points than pass through the network at once.
    let among_the_tasks = |count, seed| scatter(count, 2, seed).map(|x| 0.5 + x / 4.0);
    let (x, y, queries) = (among_the_tasks(300, 1), scatter(300, 2, 2), among_the_tasks(270, 3));
    let (context, targets) = (shuffled(300, 4), shuffled(270, 5));
    let (mixed_x, mixed_y) = (x.select_rows(&context), y.select_rows(&context));
    for architecture in both() {
        macro_rules! check {
            ($model:ident) => {
                let mut model = NeuralProcess::$model(architecture, &planes(1.0, 0.0)).unwrap();
                model.train(&planes(1.0, 0.0), TrainingOptions::new(30)).unwrap();
                let predict = |x, y, at| model.condition(x, y).unwrap().predict(at).unwrap();
                let (mixed_queries, alone) =
                    (queries.select_rows(&targets), queries.select_rows(&[269]));
                let plain = &predict(&x, &y, &queries)[1];
                let mixed = &predict(&mixed_x, &mixed_y, &mixed_queries)[1];
                assert_relative_eq!(
                    plain.mean().select_rows(&targets),
                    mixed.mean(),
                    epsilon = 1e-5
                );
                assert_relative_eq!(
                    plain.std_dev().select_rows(&targets),
                    mixed.std_dev(),
                    epsilon = 1e-5
                );
                assert_relative_eq!(
                    plain.mean()[269],
                    predict(&x, &y, &alone)[1].mean()[0],
                    epsilon = 1e-5
                );
                // It is not that the context is ignored.
                let halved = &y * 0.5;
                assert!((plain.mean() - predict(&x, &halved, &queries)[1].mean()).amax() > 1e-3);
            };
        }
        check!(conditional);
        check!(latent);
    }
}

/// Mean log densities on fresh curves, for the model and for the exact GP's prior and posterior.
fn scores(log_density: impl Fn(&[f64], &[f64], &[f64], &[f64]) -> DVector<f64>) -> [f64; 3] {
    let (mut rng, mut totals) = (rng(9), [0.0; 3]);
    for case in 0..100 {
        let x: Vec<f64> = (0..16).map(|_| rng.random()).collect();
        let f = smooth().sample(&x, 1, &mut rng).unwrap();
        let y = observe(f.iter(), |f| *f, 1e-3f64.sqrt(), case);
        let ((x, queries), (y, truth)) = (x.split_at(8), y.split_at(8));
        let exact = |n| {
            let posterior = smooth().condition(&x[..n], &y[..n]).unwrap();
            posterior.predict_observed(queries).unwrap().log_density(truth).unwrap()
        };
        for (total, densities) in
            totals.iter_mut().zip([log_density(x, y, queries, truth), exact(0), exact(8)])
        {
            *total += densities.mean() / 100.0;
        }
    }
    totals
}

#[test]
fn a_short_run_learns_and_an_empty_context_gives_the_prior() {
    for architecture in both() {
        macro_rules! check {
            ($model:ident) => {
                let mut model = NeuralProcess::$model(architecture, &curves()).unwrap();
                let tasks = curves().with_context(0..=8).with_targets(8);
                model.train(&tasks, TrainingOptions::new(400).with_learning_rate(5e-3)).unwrap();
                let predict = |x: &[f64], y: &[f64], at: &[f64]| {
                    model.condition(x, y).unwrap().predict(at).unwrap().remove(0)
                };
                let [learned, prior, exact] =
                    scores(|x, y, at, truth| predict(x, y, at).log_density(truth).unwrap());
                assert!(
                    learned > prior + 0.25 * (exact - prior) && learned < exact,
                    "{learned} in {prior} to {exact}"
                );
                let prior = predict(&NONE, &NONE, &grid(0.1, 0.9, 5));
                assert_relative_eq!(prior.mean(), &DVector::repeat(5, 5.0), epsilon = 0.5);
                assert_relative_eq!(prior.std_dev().mean(), 1.0, epsilon = 0.45);
            };
        }
        check!(conditional);
        check!(latent);
    }
}

/// Each task is a line through the origin, so one draw must keep one slope throughout.
#[test]
fn a_latent_draw_is_one_function() {
    let x = grid(1.0, 2.0, 40);
    let lines = Tasks::from_fn(|rng| {
        let slope = rng.random_range(-1.0..1.0);
        Task::new(&x, &Vec::from_iter(x.iter().map(|x| slope * x)))
    });
    let lines = lines.with_context(0..=2).with_targets(6);
    for architecture in both() {
        let mut model = NeuralProcess::latent(architecture, &lines).unwrap();
        model.train(&lines, TrainingOptions::new(600).with_learning_rate(5e-3)).unwrap();
        let draw = |x: &[f64], y: &[f64], at: &[f64]| {
            model.condition(x, y).unwrap().sample(at, 300, &mut rng(1)).unwrap().remove(0)
        };
        let prior = draw(&NONE, &NONE, &[1.05, 1.9]);
        let (first, last) = (prior.row(0) / 1.05, prior.row(1) / 1.9);
        assert_relative_eq!(first.variance().sqrt(), 3f64.sqrt().recip(), epsilon = 0.2);
        assert!((first - last).variance().sqrt() < 0.15);
        assert_relative_eq!(draw(&NONE, &NONE, &[1.9]).row(0), prior.row(1), epsilon = 1e-5);

        let informed = draw(&[1.2], &[0.6], &[1.8]);
        assert_relative_eq!(informed.mean(), 0.9, epsilon = 0.25);
        assert!(informed.variance().sqrt() < 0.2);
    }
}

fn kelvins(rate: f64, minute: f64) -> f64 {
    293.0 + 70.0 * (-rate * minute).exp()
}

/// Cooling curves at these minutes, and the mean and the standard deviation of all their values.
fn cooling(minutes: &[f64]) -> (Tasks<'static>, f64, f64) {
    let curves =
        DMatrix::from_fn(minutes.len(), 180, |i, j| kelvins((j + 20) as f64 / 1e3, minutes[i]));
    let tasks = curves.column_iter().map(|curve| Task::new(minutes, &curve).unwrap());
    (
        Tasks::new(tasks).with_context(0..=5).with_targets(10),
        curves.mean(),
        curves.variance().sqrt(),
    )
}

#[test]
fn beyond_the_training_inputs_predictions_return_to_the_tasks_mean_and_spread() {
    let (tasks, mean, spread) = cooling(&grid(0.0, 29.0, 30));
    let (x, y) = ([5.0, 10.0], [kelvins(0.05, 5.0), kelvins(0.05, 10.0)]);
    let (far, later) = ([300.0, -100.0, 5e4], grid(31.0, 90.0, 60));
    for architecture in both() {
        macro_rules! check {
            ($model:ident) => {{
                let mut model = NeuralProcess::$model(architecture, &tasks).unwrap();
                model.train(&tasks, TrainingOptions::new(150)).unwrap();
                let posterior = model.condition(&x, &y).unwrap();
                let predict = |at: &[f64]| posterior.predict(at).unwrap().remove(0);
                assert_relative_eq!(
                    predict(&far).mean(),
                    &DVector::repeat(3, mean),
                    epsilon = 1e-4
                );
                assert_relative_eq!(
                    predict(&far).std_dev(),
                    DVector::repeat(3, spread),
                    epsilon = 1e-4
                );
                let edge = predict(&[29.499, 29.501]);
                assert_relative_eq!(edge.mean()[0], edge.mean()[1], epsilon = 0.01);
                let (lower, upper) = predict(&later).interval(0.95).unwrap();
                for (row, &minute) in later.iter().enumerate() {
                    assert!((lower[row]..upper[row]).contains(&kelvins(0.05, minute)), "{minute}");
                }
                // An observation out there does not spoil what the others say.
                let more = model.condition(&[5.0, 300.0, 10.0], &[y[0], 293.0, y[1]]).unwrap();
                assert_eq!(more.predict(&[20.0]).unwrap()[0], predict(&[20.0]));
                posterior
            }};
        }
        check!(conditional);
        let posterior = check!(latent);
        let draw = |at: &[f64]| posterior.sample(at, 1000, &mut rng(1)).unwrap().remove(0);
        let draws = draw(&[20.0, 300.0, 300.1]);
        assert_relative_eq!(draws.row(1).mean(), mean, epsilon = 0.1 * spread);
        assert_relative_eq!(draws.row(1).variance().sqrt(), spread, max_relative = 0.1);
        assert!((draws.row(1) - draws.row(2)).variance().sqrt() < 0.1 * spread);
        assert_relative_eq!(draw(&[300.0]).row(0), draws.row(1), epsilon = 1e-9);
    }
}

#[test]
fn gaps_and_empty_corners_are_beyond_the_training_inputs() {
    // Outputs that change quickly, so that the tasks say nothing about a point some way off.
    let is_prior = |place: fn(&mut StdRng) -> [f64; 2], queries: [[f64; 2]; 2]| {
        let mut rng = rng(1);
        let x = Vec::from_iter((0..8000).map(|_| place(&mut rng)));
        let y = DVector::from_iterator(8000, x.iter().map(|[u, v]| (40.0 * (u + v)).sin()));
        let tasks = Tasks::new([Task::new(&x, &y).unwrap()]);
        let model = NeuralProcess::conditional(small(), &tasks).unwrap();
        let found = model.condition(&NONE, &NONE).unwrap().predict(&queries).unwrap().remove(0);
        [0, 1].map(|row| (found.variance()[row] - y.variance()).abs() < 1e-4)
    };
    let two_bands = |rng: &mut StdRng| {
        [rng.random::<f64>() + if rng.random_bool(0.8) { 0.0 } else { 3.0 }, rng.random()]
    };
    assert_eq!(is_prior(two_bands, [[2.0, 0.5], [3.5, 0.5]]), [true, false]);
    let diagonal = |rng: &mut StdRng| {
        let (along, across): (f64, f64) = rng.random();
        [along, along + 0.1 * across]
    };
    assert_eq!(is_prior(diagonal, [[0.9, 0.1], [0.9, 0.95]]), [true, false]);
}

/// So a picture can be predicted finer than it was trained, right up to its edges.
#[test]
fn a_grid_covers_its_outermost_cells() {
    let centres = |count| grid(0.5 / count as f64, 1.0 - 0.5 / count as f64, count);
    let noise = observe(0..28, |_| 0.0, 1.0, 1);
    let tasks = Tasks::new([Task::new(&centres(28), &noise).unwrap()]);
    // The same columns and weights, in a model that has seen inputs on either side as well.
    let model = NeuralProcess::conditional(small(), &tasks).unwrap();
    let mut wider = model.clone();
    let more = Tasks::new([Task::new(&grid(-1.0, 2.0, 28), &noise).unwrap()]);
    wider.train(&more, TrainingOptions::new(1).with_learning_rate(1e-30)).unwrap();
    let predict = |model: &NeuralProcess<Conditional>, x: &[f64]| {
        model.condition(&NONE, &NONE).unwrap().predict(x).unwrap()
    };
    assert_eq!(predict(&model, &centres(84)), predict(&wider, &centres(84)));
    assert_ne!(predict(&model, &[1.1]), predict(&wider, &[1.1]));
}

#[test]
fn the_training_inputs_are_those_of_every_run() {
    let [(all, ..), (early, ..), (late, mean, _)] =
        [(0.0, 300.0), (0.0, 9.0), (150.0, 159.0)].map(|(from, to)| cooling(&grid(from, to, 10)));
    let predict = |model: &NeuralProcess<Conditional>, minute: f64| {
        model.condition(&NONE, &NONE).unwrap().predict(&[minute]).unwrap()[0].mean()[0]
    };
    // The weights stay as they are, so any change is from where the model has been trained.
    let idle = || TrainingOptions::new(1).with_learning_rate(1e-30);
    let mut model = NeuralProcess::conditional(small(), &all).unwrap();
    let network = [5.0, 155.0].map(|minute| predict(&model, minute));
    model.train(&early, idle()).unwrap();
    assert!((predict(&model, 155.0) - network[1]).abs() > 1.0);
    model.train(&late, idle()).unwrap();
    let model = NeuralProcess::from_bytes(&model.to_bytes()).unwrap();
    assert_eq!([5.0, 155.0].map(|minute| predict(&model, minute)), network);
    assert_relative_eq!(predict(&model, 5e3), mean, epsilon = 1e-6);
}

#[test]
fn the_loss_is_the_targets_log_density_or_bounds_it() {
    let (x, y) =
        (scatter(9, 2, 1), scatter(9, 2, 2) * DMatrix::from_diagonal(&vec![3.0, 0.01].into()));
    let (context, targets) = ((&x.rows(0, 4), &y.rows(0, 4)), (&x.rows(4, 5), &y.rows(4, 5)));
    let one = Tasks::new([Task::split(context, targets).unwrap()]);
    for architecture in both() {
        macro_rules! gap {
            ($model:ident) => {{
                let mut model = NeuralProcess::$model(architecture, &one).unwrap();
                let outputs =
                    model.condition(context.0, context.1).unwrap().predict(targets.0).unwrap();
                let density =
                    |k: usize| outputs[k].log_density(&targets.1.column(k)).unwrap().mean();
                let report =
                    model.train(&one, TrainingOptions::new(1).with_validation(&one)).unwrap();
                report.validation_losses()[0].1 + (density(0) + density(1)) / 2.0
            }};
        }
        assert!(gap!(conditional).abs() < 1e-5);
        let gap = gap!(latent);
        assert!(gap > 0.0 && gap < 1.0, "{gap}");
    }
}

#[test]
fn units_change_nothing() {
    let in_units = |unit: f64, origin: f64| {
        let tasks = planes(unit, origin);
        let mut model = NeuralProcess::conditional(small().with_attention(), &tasks).unwrap();
        model.train(&tasks, TrainingOptions::new(20)).unwrap();
        let posterior =
            model.condition(&[[origin + 0.25 * unit, 0.5]], &[[0.7 * unit, 0.2 / unit]]);
        let outputs = posterior.unwrap().predict(&[[origin + 0.5 * unit, 0.1]]).unwrap();
        [outputs[0].mean()[0] / unit, outputs[0].std_dev()[0] / unit, outputs[1].mean()[0] * unit]
    };
    for (unit, origin) in [(3600.0, 1.7e9), (1e-100, 0.0)] {
        assert_relative_eq!(in_units(unit, origin)[..], in_units(1.0, 0.0)[..], epsilon = 1e-3);
    }
}

#[test]
fn constant_columns_and_single_points_train() {
    let tasks =
        Tasks::new((0..4).map(|i| Task::new(&[[7.0, 0.0]], &[[f64::from(i), 0.1]]).unwrap()));
    let mut model = NeuralProcess::conditional(small().with_min_std_dev(0.05), &tasks).unwrap();
    model.train(&tasks, TrainingOptions::new(200)).unwrap();
    let outputs = model.condition(&NONE, &NONE).unwrap().predict(&[[7.0, 0.0]]).unwrap();
    assert_relative_eq!(outputs[0].mean()[0], 1.5, epsilon = 0.15);
    assert_relative_eq!(outputs[0].std_dev()[0], 1.25f64.sqrt(), epsilon = 0.15);
    assert_relative_eq!(outputs[1].mean()[0], 0.1, epsilon = 0.01);
    assert!((0.05..0.06).contains(&outputs[1].std_dev()[0]));
}

#[test]
fn a_classifier_learns_which_columns_matter_and_doubts_strangers() {
    for architecture in both() {
        let tasks = cluster_tasks();
        let mut model = NeuralProcess::few_shot(architecture, &tasks).unwrap();
        // The accuracy, and the confidence for known classes and for a stranger.
        let test = |model: &NeuralProcess<FewShot>| {
            let (mut rng, mut totals) = (rng(2), DVector::zeros(3));
            for _ in 0..100 {
                let (x, labels) = clusters(6, 2, &mut rng);
                let every_other = |first| Vec::from_iter(x.iter().copied().skip(first).step_by(2));
                let posterior = model.condition(&every_other(0)[..5], &[0, 1, 2, 3, 4]).unwrap();
                let answers = posterior.predict(&every_other(1)).unwrap();
                let confidence = |row| answers.probabilities().row(row).max();
                let is_right = answers.labels()[2] == labels[5];
                totals += DVector::from(vec![f64::from(is_right), confidence(2), confidence(5)]);
            }
            totals / 100.0
        };
        let before = test(&model);
        // Attention is slow here, so it trains only enough to tell the order's effect.
        let is_plain = architecture == small();
        model.train(&tasks, TrainingOptions::new(if is_plain { 1000 } else { 20 })).unwrap();
        if is_plain {
            let after = test(&model);
            assert!(
                before[0] < 0.7 && after[0] > 0.88 && after[2] < after[1] - 0.03,
                "{before} {after}"
            );
        }

        let (x, labels) = clusters(7, 6, &mut rng(3));
        let (order, queries) = (shuffled(40, 1), clusters(40, 1, &mut rng(4)).0);
        let plain = model.condition(&x[..40], &labels[..40]).unwrap().predict(&queries).unwrap();
        let (x, names): (Vec<_>, Vec<_>) =
            order.iter().map(|&row| (x[row], format!("class {}", 6 - labels[row]))).unzip();
        let queries = Vec::from_iter(order.iter().map(|&row| queries[row]));
        let mixed = model.condition(&x, &names).unwrap().predict(&queries).unwrap();
        let expected =
            plain.probabilities().select_rows(&order).select_columns(&[6, 5, 4, 3, 2, 1, 0]);
        assert_relative_eq!(mixed.probabilities(), expected, epsilon = 1e-4);
    }
}

#[test]
fn pictures_of_any_shape_are_inputs() {
    for (height, width, channels) in [(4, 4, 1), (4, 30, 3), (13, 7, 2)] {
        let x = scatter(8, height * width * channels, 1);
        let labels = [0, 0, 1, 1, 2, 2, 3, 3];
        let architecture = small().with_image_inputs(height, width, channels).with_attention();
        let tasks = Tasks::new([Task::labeled(&x, &labels).unwrap()]);
        let mut model = NeuralProcess::few_shot(architecture, &tasks).unwrap();
        model.train(&tasks, TrainingOptions::new(60)).unwrap();
        let posterior = model.condition(&x.select_rows(&[0, 2, 4, 6]), &[0, 1, 2, 3]).unwrap();
        assert_eq!(posterior.predict(&x).unwrap().labels(), labels);
    }
}

#[test]
fn no_queries_or_draws_give_empty_answers() {
    let posterior = NeuralProcess::latent(small().with_attention(), &curves()).unwrap();
    let posterior = posterior.condition(&NONE, &NONE).unwrap();
    assert_eq!(posterior.predict(&NONE).unwrap()[0].mean().len(), 0);
    assert_eq!(posterior.sample(&[0.5], 0, &mut rng(1)).unwrap()[0].shape(), (1, 0));
    let model = NeuralProcess::few_shot(small(), &cluster_tasks()).unwrap();
    let posterior = model.condition(&[[0.0; 4], [1.0; 4]], &[true, false]).unwrap();
    assert_eq!(posterior.predict(&NONE).unwrap().probabilities().shape(), (0, 2));
}

#[test]
fn bad_settings_and_tasks_are_named() {
    let build = |architecture, tasks: &Tasks<'_>| {
        NeuralProcess::<Conditional>::conditional(architecture, tasks)
    };
    for (architecture, says) in [
        (small().with_width(12), "multiple of 8"),
        (small().with_width(usize::MAX), "8 to 1024"),
        (small().with_depth(0), "depth"),
        (small().with_latent_size(0), "latent size"),
        (small().with_min_std_dev(f64::NAN), "least standard deviation"),
        (small().with_min_std_dev(1e300), "dwarfs output 0"),
        (small().with_image_inputs(4, 4, 1), "height × width × channels"),
        (small().with_image_inputs(usize::MAX, 4, 1), "image height"),
    ] {
        assert_says(build(architecture, &curves()), &[says]);
    }
    let line = || Task::new(&[0.0, 1.0], &[0.0, 1.0]).unwrap();
    let (from, to) = (5, 2);
    for (tasks, says) in [
        (Tasks::new([]), "there are none"),
        (
            Tasks::new([line(), Task::new(&[[0.0, 1.0]], &[0.0]).unwrap()]),
            "task 1: wrong number of columns in x: expected 1",
        ),
        (
            Tasks::new([line(), Task::new(&[0.0], &[[0.0, 1.0]]).unwrap()]),
            "task 1: wrong number of columns in y: expected 1",
        ),
        (cluster_tasks(), "few_shot"),
        (curves().with_context(from..=to), "smallest context"),
        (curves().with_context(0..=usize::MAX), "largest context"),
        (curves().with_targets(0), "targets"),
        (Tasks::from_gp(smooth(), &[(1.0, 1.0)]), "bounds"),
        (Tasks::from_gp(smooth(), &[]), "bounds"),
        (Tasks::from_gp(smooth().with_noise_variance(-1.0), &[(0.0, 1.0)]), "noise_variance"),
    ] {
        assert_says(build(small(), &tasks), &[says]);
    }
    assert_says(NeuralProcess::few_shot(small(), &curves()), &["Task::labeled"]);
    assert_says(
        NeuralProcess::few_shot(small(), &cluster_tasks().with_context(0..=3)),
        &["smallest"],
    );
    assert_says(Task::new(&NONE, &NONE), &["no points"]);
    assert_says(Task::split((&[[0.0, 1.0]], &[0.0]), (&[0.0], &[0.0])), &["columns in x"]);
    assert_says(Task::labeled(&[0.0, 1.0, 2.0], &["a", "a", "b"]), &["\"b\"", "row 2"]);
}

#[test]
fn bad_contexts_and_queries_are_named() {
    let model = NeuralProcess::latent(small(), &planes(1.0, 0.0)).unwrap();
    let (x, y) = ([[0.0, 0.0], [0.5, 0.5]], [[0.1, 0.2], [0.3, 0.4]]);
    assert_says(model.condition(&[0.0, 1.0], &y), &["columns in x: expected 2"]);
    assert_says(model.condition(&x, &[0.0, 1.0]), &["columns in y: expected 2"]);
    assert_says(model.condition(&x, &y[..1]), &["rows in y"]);
    assert_says(model.condition(&x, &[[0.0, 0.0], [0.0, 1e30]]), &["row 1, column 1", "units"]);
    let gappy = covary::data::MultiTargets::new(&[[0.0, 0.0], [f64::NAN, 0.0]]).skip_missing();
    assert_says(model.condition(&x, &gappy), &["row 1, column 0", "drop the row"]);
    let noisy = covary::data::MultiTargets::new(&y).with_noise_variances(&y);
    assert_says(model.condition(&x, &noisy), &["known noise"]);

    let posterior = model.condition(&x, &y).unwrap();
    assert_says(posterior.predict(&[[0.0, f64::NAN]]), &["row 0, column 1"]);
    assert_says(posterior.predict(&[[0.0, 0.0], [-f64::MAX, 0.0]]), &["row 1, column 0"]);
    assert_says(posterior.sample(&x, usize::MAX, &mut rng(1)), &["bytes"]);

    let model = NeuralProcess::few_shot(small(), &cluster_tasks()).unwrap();
    assert_says(model.condition(&[[0.0; 4]; 2], &[1, 1]), &["only one class"]);
    assert_says(model.condition(&NONE, &[0; 0]), &["none"]);
}
