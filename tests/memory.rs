//! Memory stays bounded. This is a program of its own, with one test, since it counts every
//! allocation in the process.

use covary::prelude::*;
use nalgebra::DMatrix;
use peak_alloc::PeakAlloc;
use rand::{SeedableRng, rngs::StdRng};

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

/// The most numbers that `work` holds at once.
fn peak<R>(work: impl FnOnce() -> R) -> f64 {
    HEAP.reset_peak_usage();
    let before = HEAP.current_usage();
    drop(work());
    (HEAP.peak_usage() - before) as f64 / 8.0
}

fn points(count: usize, columns: usize) -> DMatrix<f64> {
    DMatrix::from_fn(count, columns, |i, j| (((i + 1) * (j + 2)) as f64).powi(2).sin())
}

#[test]
fn memory_is_bounded() {
    rayon::ThreadPoolBuilder::new().num_threads(2).build_global().unwrap();
    one_point_allocates_nothing();
    queries_go_through_in_chunks();
    a_pathwise_draw_goes_through_in_chunks();
    matrices_are_triangles_whatever_the_number_of_parameters();
    a_sparse_model_needs_no_more_for_more_rows();
}

fn a_sparse_model_needs_no_more_for_more_rows() {
    let model = covary::sparse::SparseGp::new(Gp::new(Rbf::new(1.0)).with_noise_variance(0.1), 20);
    let [few, many] = [50_000, 1_000_000].map(|count| {
        let x = points(count, 4);
        peak(|| model.condition(&x, &x.column(0)).unwrap())
    });
    assert!(many < 1.2 * few && many < 1e6, "{few}, {many}");
}

fn one_point_allocates_nothing() {
    let kernel = Matern::ard([1.0; 3]) + Periodic::new(2.0).on([1]) * Rbf::new(3.0);
    let x = points(100, 3);
    let prior = Gp::new(kernel).with_noise_variance(0.1);
    let posterior = prior.condition(&x, &x.column(0)).unwrap();
    let line = Gp::new(Matern::new(1.0)).with_mean(Mean::linear()).with_noise_variance(0.1);
    let line = line.condition(&points(1000, 1), &points(1000, 1).map(f64::sin)).unwrap();
    let ask = || {
        (
            line.predict_at(&[0.1]).unwrap(),
            posterior.predict_at(&[0.1; 3]).unwrap(),
            posterior.mean_at(&[0.2; 3]).unwrap(),
            prior.predict_at(&[0.3; 3]).unwrap(),
        )
    };
    for _ in 0..8 {
        ask();
    }
    assert_eq!(peak(ask), 0.0);
}

fn queries_go_through_in_chunks() {
    let (x, queries) = (points(100, 2), points(1_000_000, 2));
    let posterior =
        Gp::new(Rbf::new(1.0)).with_noise_variance(0.1).condition(&x, &x.column(0)).unwrap();
    // A copy of the queries and the answer are 4 million numbers.
    assert!(peak(|| posterior.predict(&queries).unwrap()) < 4.6e6);
}

fn a_pathwise_draw_goes_through_in_chunks() {
    let (x, queries) = (points(1000, 2), points(100_000, 2));
    let numbers = peak(|| {
        let gp = Gp::new(Matern::new(1.0)).with_noise_variance(0.1);
        let posterior = gp.condition(&x, &x.column(0)).unwrap();
        let f = posterior.sample_approximate_function(1024, &mut StdRng::seed_from_u64(1));
        f.unwrap().values(&queries).unwrap()
    });
    assert!(8.0 * numbers < 10e6);
}

fn matrices_are_triangles_whatever_the_number_of_parameters() {
    const N: usize = 2500;
    let matrix = (N * N) as f64;
    for columns in [2, 20] {
        let x = points(N, columns);
        let (gp, y) = (Gp::new(Rbf::ard(vec![1.0; columns])).with_noise_variance(0.1), x.column(0));
        assert!(peak(|| gp.condition(&x, &y).unwrap()) < 0.6 * matrix);
        assert!(
            peak(|| gp.condition(&x, &y).unwrap().log_marginal_likelihood_gradient().unwrap())
                < 1.2 * matrix
        );
        assert!(
            peak(|| gp.fit_with(&x, &y, FitOptions::local().with_max_evaluations(2)).unwrap())
                < 1.4 * matrix
        );
    }
}
