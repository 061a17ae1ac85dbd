//! The number of threads leaves no trace in any result.

use crate::common::*;
use covary::prelude::*;
use std::collections::HashSet;
use std::sync::Mutex;

fn on_threads<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

#[test]
fn results_are_the_same_to_the_last_bit() {
    let (x, query) = (scatter(500, 2, 0), scatter(333, 2, 1));
    let y = observe(x.row_iter(), |x| (3.0 * x[0]).sin() * x[1], 0.1, 0);
    let run = || {
        let gp = Gp::new(Matern::ard([1.0, 1.0]) * Periodic::new(1.0).on([0]));
        let posterior = gp.fit_with(&x, &y, FitOptions::new().with_max_starts(6)).unwrap();
        (
            posterior.fit_report().cloned(),
            posterior.log_marginal_likelihood_gradient().unwrap(),
            posterior.predict(&query).unwrap(),
            posterior.predict_joint(&query).unwrap(),
            posterior.sample(&query, 100, &mut rng(0)).unwrap(),
        )
    };
    let alone = on_threads(1, run);
    for threads in [2, 3, 7] {
        assert!(on_threads(threads, run) == alone, "{threads} threads");
    }
}

#[test]
fn work_stays_on_the_callers_pool() {
    static SEEN: Mutex<Vec<std::thread::ThreadId>> = Mutex::new(Vec::new());
    let spy = Formula {
        params: Vec::new(),
        value: |_, a, b| {
            if a == b {
                SEEN.lock().unwrap().push(std::thread::current().id());
            }
            f64::from(a == b)
        },
    };
    let x = grid(0.0, 1.0, 1000);
    let pool: HashSet<_> = on_threads(3, || {
        Gp::new(spy).condition(&x, &x).unwrap();
        rayon::broadcast(|_| std::thread::current().id()).into_iter().collect()
    });
    let seen = SEEN.lock().unwrap();
    assert!(seen.len() >= 1000 && seen.iter().all(|thread| pool.contains(thread)));
}
