//! Neural processes: seeds, validation, divergence, checkpoints and saved files.

use crate::common::*;
use crate::neural::{cluster_tasks, curves, small};
use approx::assert_relative_eq;
use covary::Error;
use covary::neural::{
    Conditional, FewShot, Latent, NeuralProcess, Task, Tasks, TrainingOptions, Variant,
};
use covary::rand::RngExt;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};

fn stopping_at(training: TrainingOptions<'_>, step: usize) -> TrainingOptions<'_> {
    training.with_progress(move |progress| match progress.step() == step {
        true => ControlFlow::Break(()),
        false => ControlFlow::Continue(()),
    })
}

/// The validation loss of a model's own weights.
fn loss<V: Variant>(model: &NeuralProcess<V>, tasks: &Tasks<'_>) -> f64 {
    let report = model.clone().train(tasks, TrainingOptions::new(1).with_validation(tasks));
    report.unwrap().validation_losses()[0].1
}

#[test]
fn a_seed_gives_the_same_weights_on_any_number_of_threads() {
    let tasks = curves().with_context(40..=60).with_targets(80);
    let train = |threads, seed| {
        let mut model = NeuralProcess::latent(small().with_attention(), &tasks).unwrap();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| model.train(&tasks, TrainingOptions::new(8).with_seed(seed))).unwrap();
        model.to_bytes()
    };
    assert!(train(1, 1) == train(3, 1) && train(3, 1) != train(3, 2));
}

#[test]
fn a_run_resumes_as_if_never_stopped() {
    let folder = tempfile::tempdir().unwrap();
    let (path, tasks) = (folder.path().join("model.safetensors"), curves());
    let fresh = NeuralProcess::latent(small(), &tasks).unwrap();
    for validates in [false, true] {
        let training = || {
            let training =
                TrainingOptions::new(40).with_seed(3).with_interval(10).with_checkpoint(&path);
            if validates { training.with_validation(&tasks) } else { training }
        };
        // What a crash just after step 27 would have left.
        let (mut whole, mut left) = (fresh.clone(), Vec::new());
        let spy = training().with_progress(|progress| {
            if progress.step() == 27 {
                left = std::fs::read(&path).unwrap();
            }
            ControlFlow::Continue(())
        });
        assert!(whole.train(&tasks, spy).unwrap().finished());
        assert!(std::fs::read(&path).unwrap() == whole.to_bytes());

        let mut stopped = fresh.clone();
        assert!(!stopped.train(&tasks, stopping_at(training(), 13)).unwrap().finished());
        let faster = training().with_learning_rate(0.1);
        assert_says(stopped.train(&tasks, faster), &["learning rate of 0.002", "another seed"]);
        for (mut model, left) in [(NeuralProcess::from_bytes(&left).unwrap(), 20), (stopped, 27)] {
            assert_eq!(model.train(&tasks, training()).unwrap().losses().len(), left);
            assert!(model.to_bytes() == whole.to_bytes());
        }
    }
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn each_run_draws_fresh_tasks() {
    let mut model = NeuralProcess::conditional(small(), &curves()).unwrap();
    let idle = |steps| TrainingOptions::new(steps).with_learning_rate(1e-30);
    let whole = model.clone().train(&curves(), idle(4)).unwrap();
    model.train(&curves(), idle(2)).unwrap();
    let mut model = NeuralProcess::<Conditional>::from_bytes(&model.to_bytes()).unwrap();
    assert_eq!(model.train(&curves(), idle(2)).unwrap().losses(), &whole.losses()[2..]);
}

/// A reader that opened the old file still sees all of it, so it was never written in place.
#[cfg(unix)]
#[test]
fn saving_replaces_a_file_without_touching_the_old_one() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.safetensors");
    let [old, new] =
        [1, 2].map(|seed| NeuralProcess::conditional(small().with_seed(seed), &curves()).unwrap());
    old.save(&path).unwrap();
    let (mut reader, mut seen) = (std::fs::File::open(&path).unwrap(), Vec::new());
    new.save(&path).unwrap();
    std::io::Read::read_to_end(&mut reader, &mut seen).unwrap();
    assert!(seen == old.to_bytes() && seen != new.to_bytes());
    assert!(NeuralProcess::<Conditional>::load(&path).unwrap().to_bytes() == new.to_bytes());
}

#[test]
fn validation_keeps_the_weights_from_before_overfitting() {
    let x = grid(0.0, 1.0, 12);
    let noise = |seed| Task::new(&x, &observe(x.iter(), |_| 0.0, 1.0, seed)).unwrap();
    let (few, others) = (Tasks::new((0..3).map(noise)), Tasks::new((3..50).map(noise)));
    let mut model = NeuralProcess::conditional(small(), &few).unwrap();
    let report = model.train(&few, TrainingOptions::new(300).with_validation(&others)).unwrap();
    let scores = report.validation_losses();
    let best = scores.iter().min_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
    assert!(scores.len() == 21 && scores[20].1 > best.1 + 1.0, "{scores:?}");
    assert_eq!((report.kept_step(), loss(&model, &others)), *best);
}

#[test]
fn divergence_is_an_error_that_keeps_good_weights() {
    let folder = tempfile::tempdir().unwrap();
    let (path, tasks) = (folder.path().join("model.safetensors"), curves());
    let mut trained = NeuralProcess::conditional(small(), &tasks).unwrap();
    trained.train(&tasks, TrainingOptions::new(150)).unwrap();
    let good = loss(&trained, &tasks);
    for (steps, rate) in [(1, 1e6), (5, 10.0), (200, 1e300), (4000, 3.0)] {
        let mut model = trained.clone();
        let training = TrainingOptions::new(steps)
            .with_learning_rate(rate)
            .with_interval(1)
            .with_checkpoint(&path);
        let result = model.train(&tasks, training);
        assert!(matches!(result, Err(Error::Diverged { .. })), "{result:?} at {rate}");
        assert!(loss(&model, &tasks) < good + 0.5, "at {rate}");
        assert!(std::fs::read(&path).unwrap() == model.to_bytes());
    }
}

#[test]
fn other_failures_leave_the_model_as_it_was() {
    let mut model = NeuralProcess::conditional(small(), &curves()).unwrap();
    let before = model.to_bytes();
    let calls = AtomicUsize::new(0);
    let spoiling = Tasks::from_fn(|_| {
        let is_late = calls.fetch_add(1, Ordering::Relaxed) > 400;
        Task::new(&[0.1, 0.2], &[5.0, if is_late { f64::NAN } else { 6.0 }])
    });
    assert_says(model.train(&spoiling, TrainingOptions::new(50)), &["NaN", "row 1"]);
    let folder = tempfile::tempdir().unwrap();
    for (training, says) in [
        (TrainingOptions::new(0), "steps"),
        (TrainingOptions::new(5).with_batch_size(0), "batch size"),
        (TrainingOptions::new(5).with_interval(0), "interval"),
        (TrainingOptions::new(5).with_learning_rate(-1.0), "learning rate"),
        (TrainingOptions::new(5).with_validation(&cluster_tasks()), "validation tasks"),
        (
            TrainingOptions::new(5).with_checkpoint(folder.path().join("no/such")),
            "cannot be written",
        ),
        (TrainingOptions::new(5).with_checkpoint(folder.path()), "cannot be written"),
    ] {
        assert_says(model.train(&curves(), training), &[says]);
    }
    assert!(model.to_bytes() == before);

    let x = grid(0.0, 1.0, 40_000);
    let huge = Tasks::new([Task::split((&x, &x), (&x, &x)).unwrap()]);
    let mut model = NeuralProcess::conditional(small().with_attention(), &huge).unwrap();
    assert_says(model.train(&huge, TrainingOptions::new(1)), &["bytes", "smaller contexts"]);
}

/// The bytes of a saved model, with one change to its JSON header.
fn edited(bytes: &[u8], from: &str, to: &str) -> Vec<u8> {
    let len = u64::from_le_bytes(bytes[..8].try_into().unwrap()) as usize;
    let header = str::from_utf8(&bytes[8..8 + len]).unwrap();
    let [from, to] = [from, to].map(|text| text.replace('\'', "\\\""));
    assert!(header.contains(&from), "{from} is not in {header}");
    let header = header.replacen(&from, &to, 1);
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &bytes[8 + len..]].concat()
}

#[test]
fn damaged_files_are_refused() {
    let mut model =
        NeuralProcess::conditional(small().with_width(8).with_attention(), &curves()).unwrap();
    model.train(&curves(), stopping_at(TrainingOptions::new(9), 4)).unwrap();
    let (bytes, load) = (model.to_bytes(), NeuralProcess::<Conditional>::from_bytes);
    for (from, to, says) in [
        ("'covary_format':2", "'covary_format':3,'more':0", "upgrade"),
        ("'width':8", "'width':16", "of shape"),
        ("'width':8", "'width':99999999999", "width"),
        ("'attention':true", "'attention':false", "does not use"),
        ("'depth'", "'deep'", "deep"),
        ("'spreads':[", "'spreads':[-", "units"),
        ("'spreads':[", "'spreads':[1,", "units"),
        ("'step':4", "'step':9", "run"),
        ("\"covary\"", "\"other\"", "metadata"),
    ] {
        assert_says(load(&edited(&bytes, from, to)), &[says]);
    }
    assert_says(load(&bytes[..bytes.len() - 1]), &["not a whole"]);
    assert_says(load(&[]), &["not a whole"]);
    assert_says(load(&[&bytes[..bytes.len() - 4], &f32::NAN.to_le_bytes()].concat()), &["NaN"]);
    assert_says(NeuralProcess::<Latent>::from_bytes(&bytes), &["NeuralProcess::<Conditional>"]);
    assert_says(NeuralProcess::<Latent>::load("no such file"), &["no such file", "cannot be read"]);

    let mut rng = rng(1);
    for _ in 0..1000 {
        let mut bytes = bytes.clone();
        let end = if rng.random() { 400 } else { bytes.len() };
        let place = rng.random_range(0..end);
        bytes[place] = rng.random();
        let prediction =
            load(&bytes).and_then(|model| model.condition(&[0.1], &[5.0])?.predict(&[0.5]));
        assert!(
            prediction
                .iter()
                .flatten()
                .all(|p| p.mean()[0].is_finite() && p.variance()[0].is_finite())
        );
    }
}

/// The files are never rewritten.
#[test]
fn files_of_format_1_still_open() {
    fn open<V: Variant>(name: &str) -> (NeuralProcess<V>, Vec<f64>) {
        let stem = format!("{}/tests/saved/1-neural-{name}", env!("CARGO_MANIFEST_DIR"));
        let expected = std::fs::read_to_string(format!("{stem}.expected.json")).unwrap();
        (
            NeuralProcess::load(format!("{stem}.safetensors")).unwrap(),
            serde_json::from_str(&expected).unwrap(),
        )
    }
    let (x, y) = ([0.1, 0.6], [4.5, 5.5]);

    let (mut model, expected) = open::<Conditional>("conditional");
    let found = &model.condition(&x, &y).unwrap().predict(&[0.3]).unwrap()[0];
    assert_relative_eq!(
        [found.mean()[0], found.variance()[0]][..],
        expected[..],
        max_relative = 1e-4
    );
    assert_eq!(model.train(&curves(), TrainingOptions::new(60)).unwrap().losses().len(), 20);

    // Its draws of z are rand's to change, so it has a wider tolerance.
    let (model, expected) = open::<Latent>("latent");
    let found = &model.condition(&x, &y).unwrap().predict(&[0.3]).unwrap()[0];
    assert_relative_eq!(
        [found.mean()[0], found.variance()[0]][..],
        expected[..],
        max_relative = 0.02
    );

    let (model, expected) = open::<FewShot>("few-shot");
    let pictures =
        [1.0, 2.0, 3.0].map(|k: f64| Vec::from_iter((0..72).map(|i| (k * f64::from(i)).sin())));
    let found = model.condition(&pictures[..2], &[1, 2]).unwrap().predict(&pictures[2..]).unwrap();
    assert_relative_eq!(found.probabilities().as_slice(), &expected[..], max_relative = 1e-4);
}
