//! Neural processes: seeds, validation, divergence, checkpoints and saved files.

use crate::common::*;
use crate::neural::{cluster_tasks, curves, small};
use crate::saving::{FORMAT, keeps_new_files, kept, last_kept_format};
use approx::assert_relative_eq;
use covary::Error;
use covary::neural::{
    Conditional, FewShot, Latent, NeuralProcess, Task, Tasks, TrainingOptions, Variant,
};
use covary::rand::RngExt;
use std::io::ErrorKind;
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
        std::fs::write(&path, []).unwrap();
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
        std::fs::remove_file(&path).unwrap();
        assert!(!stopped.train(&tasks, stopping_at(training(), 13)).unwrap().finished());
        let faster = training().with_learning_rate(0.1);
        assert_says(stopped.train(&tasks, faster), &["learning rate of 0.002", "another seed"]);
        for (mut model, left) in [(NeuralProcess::from_bytes(&left).unwrap(), 20), (stopped, 27)] {
            model.save(&path).unwrap();
            assert_eq!(model.train(&tasks, training()).unwrap().losses().len(), left);
            assert!(model.to_bytes() == whole.to_bytes());
        }
    }
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_checkpoint_replaces_only_the_model_that_is_training() {
    let folder = tempfile::tempdir().unwrap();
    let (path, tasks) = (folder.path().join("model.safetensors"), curves());
    let training = || TrainingOptions::new(6).with_checkpoint(&path);
    let fresh = NeuralProcess::conditional(small(), &tasks).unwrap();
    let [mut finished, mut stopped] = [fresh.clone(), fresh.clone()];
    finished.train(&tasks, TrainingOptions::new(6)).unwrap();
    stopped.train(&tasks, stopping_at(TrainingOptions::new(6), 3)).unwrap();
    let latent = NeuralProcess::latent(small(), &tasks).unwrap();
    for held in [finished.to_bytes(), stopped.to_bytes(), latent.to_bytes(), b"notes".into()] {
        std::fs::write(&path, &held).unwrap();
        let mut model = fresh.clone();
        let result = model.train(&tasks, training());
        assert!(matches!(result, Err(Error::File { kind: ErrorKind::AlreadyExists, .. })));
        assert_says(result, &["model.safetensors", "`load` it", "remove it"]);
        assert!(std::fs::read(&path).unwrap() == held && model.to_bytes() == fresh.to_bytes());
    }

    // A model goes on in its own file, of any format, run after run.
    std::fs::copy(kept(1, "neural-conditional", "safetensors"), &path).unwrap();
    let mut model = NeuralProcess::<Conditional>::load(&path).unwrap();
    for _ in 0..2 {
        model.train(&tasks, training()).unwrap();
        assert!(std::fs::read(&path).unwrap() == model.to_bytes());
    }
}

#[cfg(unix)]
#[test]
fn saving_through_a_symbolic_link_writes_its_target() {
    use std::os::unix::fs::symlink;
    let folder = tempfile::tempdir().unwrap();
    let [latest, current, target, circle] =
        ["latest", "runs/current", "runs/7", "circle"].map(|name| folder.path().join(name));
    std::fs::create_dir(folder.path().join("runs")).unwrap();
    symlink(&current, &latest).unwrap();
    symlink("7", &current).unwrap();
    symlink("circle", &circle).unwrap();

    // The target does not exist at first.
    let mut model = NeuralProcess::conditional(small(), &curves()).unwrap();
    model.save(&latest).unwrap();
    assert!(std::fs::read(&target).unwrap() == model.to_bytes());
    model.train(&curves(), TrainingOptions::new(2).with_checkpoint(&latest)).unwrap();
    assert!(std::fs::read(&target).unwrap() == model.to_bytes());
    assert_says(model.save(&circle), &["circle", "cannot be written"]);
    assert!([latest, current, circle].iter().all(|link| link.is_symlink()));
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
        model.save(&path).unwrap();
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
        ("'boxes':[[[-", "'boxes':[[[9", "units"),
        ("'boxes':[[", "'boxes':[[[0,1],", "units"),
        ("'length_scale':", "'length_scale':-", "units"),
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

/// Opens the kept file of each format, which is never rewritten, and checks what it predicts.
fn assert_still_opens<V: Variant>(
    name: &str,
    model: impl FnOnce() -> NeuralProcess<V>,
    predict: impl Fn(&NeuralProcess<V>) -> Vec<f64>,
    max_relative: f64,
) {
    let paths = |format| ["safetensors", "expected.json"].map(|end| kept(format, name, end));
    let [file, expected] = paths(FORMAT);
    if keeps_new_files() && !file.exists() {
        let model = model();
        model.save(file).unwrap();
        std::fs::write(expected, serde_json::to_vec(&predict(&model)).unwrap()).unwrap();
    }
    for [file, expected] in (1..=last_kept_format()).map(paths) {
        let expected: Vec<f64> = serde_json::from_slice(&std::fs::read(expected).unwrap()).unwrap();
        let found = predict(&NeuralProcess::load(file).unwrap());
        // Format 1 has no numbers for the queries that were added later.
        assert_relative_eq!(found[..expected.len()], expected[..], max_relative = max_relative);
    }
}

#[test]
fn kept_files_still_open() {
    let (x, y, tiny) = ([0.1, 0.6], [4.5, 5.5], small().with_width(8).with_attention());
    macro_rules! check {
        ($name:literal, $model:ident, $tolerance:literal) => {
            let model = || {
                let mut model = NeuralProcess::$model(tiny, &curves()).unwrap();
                model.train(&curves(), stopping_at(TrainingOptions::new(60), 40)).unwrap();
                model
            };
            assert_still_opens(
                $name,
                model,
                |model| {
                    let found = &model.condition(&x, &y).unwrap().predict(&[0.3, 1.2]).unwrap()[0];
                    (0..2).flat_map(|row| [found.mean()[row], found.variance()[row]]).collect()
                },
                $tolerance,
            );
        };
    }
    check!("neural-conditional", conditional, 1e-4);
    // Its draws of z are rand's to change, so it has a wider tolerance.
    check!("neural-latent", latent, 0.02);

    let pictures = [1.0, 2.0, 3.0, 4.0]
        .map(|k: f64| Vec::from_iter((0..72).map(|i| (k * f64::from(i)).sin())));
    let few_shot = || {
        let tasks = Tasks::new([Task::labeled(&pictures, &[1, 2, 1, 2]).unwrap()]);
        let mut model = NeuralProcess::few_shot(tiny.with_image_inputs(6, 6, 2), &tasks).unwrap();
        model.train(&tasks, TrainingOptions::new(5)).unwrap();
        model
    };
    let predict = |model: &NeuralProcess<FewShot>| {
        let found = model.condition(&pictures[..2], &[1, 2]).unwrap().predict(&pictures[2..3]);
        found.unwrap().probabilities().as_slice().into()
    };
    assert_still_opens("neural-few-shot", few_shot, predict, 1e-4);
}

#[test]
fn a_file_of_format_1_resumes_and_returns_to_its_prior() {
    let path = kept(1, "neural-conditional", "safetensors");
    let mut model = NeuralProcess::<Conditional>::load(path).unwrap();
    // Its tasks have the mean 5 and the variance 1.
    let far = model.condition(&[0.1], &[4.5]).unwrap().predict(&[30.0]).unwrap().remove(0);
    assert_relative_eq!([far.mean()[0], far.variance()[0]][..], [5.0, 1.0][..], epsilon = 0.15);
    assert_eq!(model.train(&curves(), TrainingOptions::new(60)).unwrap().losses().len(), 20);
}

#[test]
fn the_baseline_is_the_loss_of_knowing_nothing() {
    // The curves' values have a variance of 1.001, whatever tasks set the model's units.
    let wider =
        Tasks::from_gp(covary::Gp::new(covary::Rbf::new(0.4).with_variance(9.0)), &[(0.0, 1.0)]);
    let mut model = NeuralProcess::conditional(small(), &wider).unwrap();
    let report = model.train(&curves(), TrainingOptions::new(200)).unwrap();
    let entropy = 0.5 * (std::f64::consts::TAU * std::f64::consts::E * 1.001).ln();
    assert_relative_eq!(report.baseline_loss(), entropy, epsilon = 0.04);
    assert!(report.to_string().contains(&format!("against {:.3}", report.baseline_loss())));

    let tasks = cluster_tasks().with_classes(7);
    let mut model = NeuralProcess::few_shot(small(), &tasks).unwrap();
    let report = model.train(&tasks, TrainingOptions::new(3)).unwrap();
    assert_relative_eq!(report.baseline_loss(), 7f64.ln(), epsilon = 1e-12);
}
