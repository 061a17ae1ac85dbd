//! With little memory left, a call gives an error and does not end the program. This is a program of
//! its own, with one test, since it caps every allocation in the process.

use cap::Cap;
use covary::classification::Classifier;
use covary::forecast::Forecaster;
use covary::generalized::{Family, GeneralizedGp};
use covary::linear::LinearModel;
use covary::local::LocalGp;
use covary::multi_output::MultiGp;
use covary::multi_view::{CoTraining, MultiView, View};
use covary::prelude::*;
use covary::sparse::SparseGp;
use covary::vecchia::VecchiaGp;

use nalgebra::DMatrix;
use rand::{SeedableRng, rngs::StdRng};
use std::alloc::System;
use std::fmt::Display;

#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);

/// Gives `work` ever more room, from too little until it has enough.
fn squeeze<T, E: Display>(name: &str, mut work: impl FnMut() -> Result<T, E>) {
    eprintln!("{name}"); // an abort says nothing of where it was
    let rooms = std::iter::successors(Some(2 << 20), |room| Some(room + room / 4));
    for (attempt, room) in rooms.take_while(|&room| room < 1 << 30).enumerate() {
        HEAP.set_limit(HEAP.allocated() + room).unwrap();
        let outcome = work();
        HEAP.set_limit(usize::MAX).unwrap();
        match outcome {
            Ok(_) => return assert!(attempt > 0, "{name} is too small to be refused"),

            Err(error) => assert!(error.to_string().contains("bytes"), "{name}: {error}"),
        }
    }
    panic!("{name} never had enough");
}

fn points(count: usize, columns: usize) -> (DMatrix<f64>, Vec<f64>) {
    let x = DMatrix::from_fn(count, columns, |i, j| (((i + 1) * (j + 2)) as f64).powi(2).sin());
    let y = (0..count).map(|i| x.row(i).sum().sin() + 0.1 * (i as f64).powi(3).sin()).collect();
    (x, y)
}

fn brief() -> FitOptions<'static> {
    FitOptions::new().with_max_evaluations(3)
}

#[test]
fn calls_are_refused_and_never_abort() {
    rayon::ThreadPoolBuilder::new().num_threads(2).build_global().unwrap();
    dense();
    on_a_line();
    series();
    maps();
    other_models();
    simulators();
    flow();
    #[cfg(feature = "serde")]
    saving();
    #[cfg(feature = "neural")]
    neural();
}

fn dense() {
    let ((x, y), gp) = (points(1500, 2), Gp::new(Rbf::new(1.0)).with_noise_variance(0.1));
    squeeze("condition", || gp.condition(&x, &y));
    squeeze("fit", || gp.fit_with(&x, &y, brief()));
    let wide = Basis::new(|x| {
        Vec::from_iter((0..400).map(|k| (1e3 * f64::from(k) * (x[0] + 3.0 * x[1])).cos()))
    });
    squeeze("a wide basis", || gp.clone().with_mean(wide.clone()).condition(&x, &y));

    let mut posterior = gp.condition(&x, &y).unwrap();
    let (derivative, likelihood) =
        (posterior.derivative(0).unwrap(), posterior.log_marginal_likelihood());
    squeeze("update while a derivative is held", || {
        posterior
            .update(&[[0.1, 0.2]], &[0.3])
            .inspect_err(|_| assert_eq!(posterior.log_marginal_likelihood(), likelihood))
    });
    drop(derivative);
    squeeze("remove", || posterior.remove([0]));
    squeeze("gradient", || posterior.log_marginal_likelihood_gradient());
    squeeze("cross-validation", || posterior.cross_validate((0..1500).map(|row| row % 3)));
    squeeze("joint", || posterior.predict_joint(&x.rows(0, 700)));
    squeeze("sample", || posterior.sample(&x.rows(0, 700), 300, &mut StdRng::seed_from_u64(0)));
}

fn on_a_line() {
    let (x, y) = points(300_000, 1);
    let gp = Gp::new(Matern::new(1.0)).with_noise_variance(0.1);
    for gp in [gp.clone(), gp.with_mean(Basis::polynomial(3))] {
        squeeze("line: condition", || gp.condition(&x, &y));
        squeeze("line: fit", || gp.fit_with(&x, &y, brief()));
        let mut posterior = gp.condition(&x, &y).unwrap();
        squeeze("line: one point", || posterior.predict_at(&[0.1]));
        squeeze("line: predict", || posterior.predict_observed(&x));
        squeeze("line: slopes", || posterior.variance_gradient(&x));
        squeeze("line: sample", || posterior.sample(&x, 1, &mut StdRng::seed_from_u64(0)));
        squeeze("line: pathwise", || {
            posterior.sample_approximate_function(4, &mut StdRng::seed_from_u64(0))
        });
        squeeze("line: exact draw", || {
            posterior.sample_function(&mut StdRng::seed_from_u64(0))?.value_at(&[0.1])
        });
        squeeze("line: update", || posterior.update(&[0.5], &[0.5]));
        squeeze("line: gradient", || posterior.log_marginal_likelihood_gradient());
        squeeze("line: remove", || posterior.remove([0]));
        squeeze("line: leave-one-out", || posterior.leave_one_out());
        squeeze("line: cross-validation", || {
            posterior.cross_validate((0..300_000).map(|row| row % 2))
        });
    }
}

fn series() {
    let (times, (_, y)) = (Vec::from_iter((0..200_000).map(f64::from)), points(200_000, 1));
    let gp = Gp::new(Matern::new(9.0)).with_noise_variance(0.1).with_mean(Mean::linear());
    let mut window = gp.condition(&times, &y).unwrap();
    squeeze("stream: update", || window.update(&[2e5], &[0.5]));
    squeeze("stream: remove", || window.remove([0]));
    squeeze("stream: a point among the rows", || window.predict_at(&[7.5]));
    squeeze("forecaster", || Forecaster::new().with_periods([3.0]).fit_with(&times, &y, brief()));
}

fn maps() {
    let ((x, y), gp) = (
        points(40_000, 2),
        Gp::new(Rbf::new(0.1)).with_noise_variance(0.1).with_mean(Mean::linear()),
    );
    let (model, cells) = (
        VecchiaGp::new(gp.clone(), 8),
        x.map_with_location(|i, j, _| [i % 200, i / 200][j] as f64),
    );
    squeeze("neighbours: fit", || model.fit_with(&x, &y, brief()));
    let counts = Vec::from_iter(y.iter().map(|&y| u8::from(y > 0.0)));
    let poisson = GeneralizedGp::new(Gp::new(Rbf::new(0.1)), Family::poisson()).with_neighbors(4);
    squeeze("neighbours: counts", || poisson.condition(&x, &counts));
    let classifier = Classifier::new(Rbf::new(0.1)).with_neighbors(4);
    squeeze("neighbours: labels", || classifier.condition(&x, &counts));
    squeeze("grid: fit", || gp.fit_with(&cells, &y, brief()));
    for (posterior, x) in
        [(model.condition(&x, &y).unwrap(), &x), (gp.condition(&cells, &y).unwrap(), &cells)]
    {
        squeeze("map: gradient", || posterior.log_marginal_likelihood_gradient());
        squeeze("map: leave-one-out", || posterior.leave_one_out());
        squeeze("map: sample", || posterior.sample(x, 1, &mut StdRng::seed_from_u64(0)));
    }
}

fn other_models() {
    let ((x, y), gp) = (points(200_000, 2), Gp::new(Rbf::new(1.0)).with_noise_variance(0.1));
    squeeze("sparse", || SparseGp::new(gp.clone(), 10).fit_with(&x, &y, brief()));
    squeeze("linear", || LinearModel::new(Basis::polynomial(2)).fit_with(&x, &y, brief()));
    squeeze("local", || LocalGp::new().with_neighbors(10).with_max_experts(1).fit(&x, &y));

    let (x, y) = points(700, 2);
    let (table, labels) = (
        DMatrix::from_fn(700, 2, |i, j| y[(i + j) % 700]),
        Vec::from_iter(y.iter().map(|&y| y > 0.0)),
    );
    for model in [
        MultiGp::independent(Rbf::new(1.0), 2),
        MultiGp::shared(Rbf::new(1.0), 2),
        MultiGp::coregionalized(Rbf::new(1.0), 2, 1),
    ] {
        squeeze("several outputs", || model.fit_with(&x, &table, brief()));
    }
    let counts = Vec::from_iter(labels.iter().map(|&label| label as u8));
    for family in [Family::poisson(), Family::varying_noise()] {
        let model = GeneralizedGp::new(Gp::new(Rbf::new(1.0)).with_noise_variance(0.1), family);
        squeeze("a family", || model.condition(&x, &counts));
        let model = model.with_inducing_points(150);
        squeeze("a family through inducing points", || model.fit_with(&x, &counts, brief()));
    }
    squeeze("classifier", || Classifier::new(Rbf::new(1.0)).condition(&x, &labels));
    let views = [View::new(Rbf::new(1.0), &x), View::new(Rbf::new(1.0), &y)];
    squeeze("localized", || MultiView::localized().fit_with(&views, &labels, brief()));
    let some = Vec::from_iter((0..700).map(|row| (row < 100).then(|| labels[row])));
    squeeze("co-training", || CoTraining::heteroscedastic().fit_with(&views, &some, brief()));
}

fn simulators() {
    use covary::bayes_opt::{Dimension, Goal, Optimizer, SearchSpace};
    use covary::{gradients::GradientGp, kernel_search::KernelSearch, surrogate};

    let ((x, y), gp) = (points(400, 2), Gp::new(Matern::new(1.0)).with_noise_variance(0.1));
    squeeze("gradients", || GradientGp::new(gp.clone(), 2).fit_with(&x, &y, &x, brief()));
    let kernels = [Rbf::new(1.0), Rbf::new(2.0)];
    for model in
        [MultiGp::multi_fidelity(kernels.clone()), MultiGp::coregionalized_sum(kernels, 2, 1)]
    {
        squeeze("several kernels", || model.fit_with(&x, &x, brief()));
    }
    let (space, rng) = (SearchSpace::new([Dimension::linear(-1.0, 1.0); 2]), StdRng::seed_from_u64);
    let posterior = gp.condition(&x, &y).unwrap();
    squeeze("next runs", || surrogate::next_runs(&posterior, &space, 3, &mut rng(0)));
    squeeze("sensitivity", || surrogate::sensitivity(&posterior, &space, &mut rng(0)));

    let (x, y) = points(1000, 2);
    squeeze("no kernel", || Gp::auto_with(&x, &y, brief()));
    let hasty = KernelSearch::new().with_time_limit(std::time::Duration::from_millis(50));
    squeeze("kernel search", || hasty.fit(&x, &y));
    let mut search = Optimizer::pareto(space, [Goal::Minimize; 2]).with_constraints(1);
    for (x, &y) in x.row_iter().zip(&y).take(500) {
        search.tell_constrained(&[x[0], x[1]], [y, x[0]], &[x[1]]).unwrap();
    }
    squeeze("a suggestion", || search.ask());
}

fn flow() {
    use covary::flow::{Flow, Motion};

    let lane = |i: u8| {
        Vec::from_iter((0..=10).map(f64::from).map(|t| [t, (f64::from(i) + t).sin() / 9.0, t]))
    };
    let field = Flow::new(Motion::Velocity).fit(&Vec::from_iter((0..4).map(lane))).unwrap();
    squeeze("paths", || field.sample_paths(&lane(9)[..3], 12_000, &mut StdRng::seed_from_u64(0)));
}

#[cfg(feature = "serde")]
fn saving() {
    let (x, y) = points(200_000, 1);
    let posterior = Gp::new(Matern::new(1.0)).with_noise_variance(0.1).condition(&x, &y).unwrap();
    squeeze("saving", || serde_json::to_writer(std::io::sink(), &posterior));

    // A file's own limit gains it nothing.
    let (x, y) = points(1500, 2);
    let gp = Gp::new(Rbf::new(1.0)).with_noise_variance(0.1).with_memory_limit(1 << 50);
    let text = serde_json::to_string(&gp.condition(&x, &y).unwrap()).unwrap();
    squeeze("loading", || serde_json::from_str::<Posterior>(&text));
}

#[cfg(feature = "neural")]
fn neural() {
    use covary::neural::{Architecture, NeuralProcess, Task, Tasks};

    let (x, y) = points(8000, 1);
    let tasks = Tasks::new([Task::new(&x.rows(0, 50), &y[..50]).unwrap()]);
    let model = NeuralProcess::latent(Architecture::new().with_width(16), &tasks).unwrap();
    let posterior = model.condition(&x.rows(0, 10), &y[..10]).unwrap();
    squeeze("latent predictions", || posterior.predict(&x));
    squeeze("latent draws", || posterior.sample(&x, 64, &mut StdRng::seed_from_u64(0)));
}
