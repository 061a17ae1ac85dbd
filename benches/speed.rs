//! The main operations at three sizes. `peers/run` times them beside other libraries.

use covary::classification::{Classifier, Inference};
use covary::forecast::Forecaster;
use covary::multi_output::MultiGp;
use covary::prelude::*;
use covary::sparse::SparseGp;
use criterion::{BenchmarkId, Criterion, SamplingMode, criterion_group, criterion_main};
use nalgebra::{DMatrix, DVector};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use std::hint::black_box;

fn points(count: usize, columns: usize, seed: u64) -> DMatrix<f64> {
    let mut rng = StdRng::seed_from_u64(seed);
    DMatrix::from_fn(count, columns, |_, _| rng.random_range(-1.7..1.7))
}

fn data(count: usize, columns: usize) -> (DMatrix<f64>, DVector<f64>) {
    let x = points(count, columns, 0);
    let y =
        x.map(f64::sin).column_mean().map(|mean| (3.0 * mean).sin()) + points(count, 1, 1) * 0.2;
    (x, y)
}

fn model(kernel: impl Kernel) -> Gp {
    Gp::new(kernel).with_noise_variance(0.1).with_mean(Param::fixed(0.0))
}

fn operations(criterion: &mut Criterion) {
    let (gp, queries) = (model(Rbf::ard([2.0; 8])), points(1000, 8, 2));
    for n in [100, 1000, 4000] {
        let (x, y) = data(n, 8);
        let posterior = gp.condition(&x, &y).unwrap();
        let mut rng = StdRng::seed_from_u64(3);
        let mut bench = |name: &str, work: &mut dyn FnMut()| {
            let mut group = criterion.benchmark_group(name);
            group.sample_size(10).sampling_mode(SamplingMode::Flat);
            group
                .bench_function(BenchmarkId::from_parameter(n), |bencher| bencher.iter(&mut *work));
        };
        bench("kernel_matrix", &mut || drop(black_box(gp.kernel().matrix(&x, &x).unwrap())));
        bench("condition", &mut || drop(black_box(gp.condition(&x, &y).unwrap())));
        bench("gradient", &mut || drop(black_box(gradient(&gp, &x, &y))));
        bench("predict", &mut || drop(black_box(posterior.predict(&queries).unwrap())));
        bench("predict_at", &mut || _ = black_box(posterior.predict_at(&[0.1; 8]).unwrap()));
        bench("sample", &mut || drop(black_box(posterior.sample(&queries, 10, &mut rng).unwrap())));
        bench("fit_local", &mut || {
            drop(black_box(gp.fit_with(&x, &y, FitOptions::local()).unwrap()))
        });
        bench("fit", &mut || drop(black_box(gp.fit(&x, &y).unwrap())));
    }
}

/// The likelihood and its gradient, from scratch.
fn gradient(gp: &Gp, x: &DMatrix<f64>, y: &DVector<f64>) -> DVector<f64> {
    gp.condition(x, y).unwrap().log_marginal_likelihood_gradient().unwrap()
}

/// With a shared kernel, many outputs should cost little more than one.
fn outputs(criterion: &mut Criterion) {
    let (x, mut group) = (points(2000, 8, 0), criterion.benchmark_group("shared_outputs"));
    for outputs in [1, 50] {
        let y = points(2000, outputs, 1);
        let model = MultiGp::shared(Rbf::ard([2.0; 8]), outputs).with_noise_variance(0.1);
        group.bench_function(BenchmarkId::from_parameter(outputs), |bencher| {
            bencher.iter(|| model.condition(&x, &y).unwrap())
        });
    }
}

/// The other solvers, and the models that are built on them.
fn models(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("models");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    let mut bench = |name: &str, work: &mut dyn FnMut()| {
        group.bench_function(name, |bencher| bencher.iter(&mut *work));
    };
    let t = DMatrix::from_fn(200_000, 1, |i, _| 0.1 * i as f64);
    let (y, gp) =
        (t.column(0).map(f64::sin) + points(t.len(), 1, 1) * 0.2, model(Matern::new(2.0)));
    let series = gp.condition(&t, &y).unwrap();
    bench("series_condition", &mut || drop(black_box(gp.condition(&t, &y).unwrap())));
    bench("series_gradient", &mut || drop(black_box(gradient(&gp, &t, &y))));
    bench("series_predict", &mut || drop(black_box(series.predict(&t).unwrap())));
    bench("series_fit", &mut || drop(black_box(gp.fit_with(&t, &y, FitOptions::local()).unwrap())));

    let ((x, y), kernel) = (data(10_000, 8), Rbf::ard([2.0; 8]));
    let sparse = SparseGp::new(model(kernel.clone()), 200).condition(&x, &y).unwrap();
    bench("sparse_condition", &mut || drop(black_box(sparse.model().condition(&x, &y).unwrap())));
    bench("sparse_predict", &mut || drop(black_box(sparse.predict(&x).unwrap())));

    let (x, y) = data(400, 8);
    let labels = Vec::from_iter(y.iter().map(|&y| y > 0.0));
    for inference in
        [Inference::ExpectationPropagation, Inference::Laplace, Inference::LeastSquares]
    {
        let classifier = Classifier::new(Rbf::new(2.0)).with_inference(inference);
        bench(&format!("{inference:?}"), &mut || {
            drop(black_box(classifier.fit(&x, &labels).unwrap()))
        });
    }
    let table = DMatrix::from_columns(&[y.clone(), y.map(f64::sin) + points(400, 1, 5) * 0.1]);
    let coregionalized = MultiGp::coregionalized(kernel, 2, 1);
    bench("coregionalized", &mut || drop(black_box(coregionalized.fit(&x, &table).unwrap())));
}

/// Hourly readings with a day and a week in them.
fn series(criterion: &mut Criterion) {
    let reading = |hour: f64| {
        let swing = if hour % 168.0 < 120.0 { 10.0 } else { 5.0 };
        100.0 + swing * (std::f64::consts::TAU * hour / 24.0).sin() + (hour * hour).sin()
    };
    let hours =
        |n: u32| -> (Vec<f64>, Vec<f64>) { (0..n).map(f64::from).map(|t| (t, reading(t))).unzip() };
    let mut group = criterion.benchmark_group("series");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    for (name, gone, n) in
        [1000, 1_000_000].into_iter().flat_map(|n| [("append", 0, n), ("slide", 1, n)])
    {
        group.bench_function(BenchmarkId::new(name, n), |bencher| {
            let ((t, y), mut hour) = (hours(n), f64::from(n));
            let start = model(Matern::new(10.0)).condition(&t, &y).unwrap();
            let mut posterior = start.clone();
            bencher.iter(|| {
                // A growing series starts again, so that it stays near its size.
                if gone == 0 && hour == f64::from(n + 200) {
                    (posterior, hour) = (start.clone(), f64::from(n));
                }
                posterior.update(&[hour], &[reading(hour)]).unwrap();
                posterior.remove(0..gone).unwrap();
                hour += 1.0;
                posterior.predict_observed(&[hour]).unwrap()
            })
        });
    }
    for n in [250_000, 1_000_000] {
        group.bench_function(BenchmarkId::new("forecaster", n), |bencher| {
            let (t, y) = hours(n);
            bencher.iter(|| Forecaster::new().with_periods([24.0, 168.0]).fit(&t, &y).unwrap())
        });
    }
}

/// Without attention, the time for each point should not grow with their number. Training changes
/// no timing, so the models have none.
#[cfg(feature = "neural")]
fn neural(criterion: &mut Criterion) {
    use covary::neural::{Architecture, NeuralProcess, Tasks};

    let tasks = Tasks::from_gp(model(Rbf::new(1.0)), &[(-1.7, 1.7)]);
    let conditional = NeuralProcess::conditional(Architecture::new(), &tasks).unwrap();
    let latent = NeuralProcess::latent(Architecture::new(), &tasks).unwrap();
    let mut group = criterion.benchmark_group("neural");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    for n in [1000, 10_000, 100_000] {
        let ((x, y), queries) = (data(n, 1), points(n, 1, 2));
        let mut rng = StdRng::seed_from_u64(3);
        group.throughput(criterion::Throughput::Elements(2 * n as u64));
        group.bench_function(BenchmarkId::new("conditional", n), |bencher| {
            bencher.iter(|| conditional.condition(&x, &y).unwrap().predict(&queries).unwrap())
        });
        group.bench_function(BenchmarkId::new("latent", n), |bencher| {
            bencher
                .iter(|| latent.condition(&x, &y).unwrap().sample(&queries, 1, &mut rng).unwrap())
        });
    }
}

#[cfg(feature = "neural")]
criterion_group!(benches, operations, outputs, models, series, neural);
#[cfg(not(feature = "neural"))]
criterion_group!(benches, operations, outputs, models, series);
criterion_main!(benches);
