//! The number of threads leaves no trace in any result, and the pool's other work cannot stall a call.

use crate::common::*;
use covary::prelude::*;
use rayon::prelude::*;
use std::collections::HashSet;
use std::panic::catch_unwind;
use std::sync::mpsc::channel;
use std::sync::{Arc, Barrier, Condvar, Mutex};
use std::time::Duration;

const WATCHDOG: Duration = Duration::from_secs(120);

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
fn so_are_those_of_maps() {
    let scattered = scatter(6000, 2, 0);
    let gridded = scattered.map_with_location(|i, j, _| scattered[([i % 200, i / 200][j], j)]);
    let y = observe(scattered.row_iter(), |x| (3.0 * x[0]).sin() * x[1], 0.1, 0);
    let gp = Gp::new(Matern::new(1.0).on([0]) * Matern::new(1.0).on([1])).with_mean(Mean::linear());
    let run = || {
        let options = || FitOptions::local().with_max_evaluations(3);
        let near =
            covary::vecchia::VecchiaGp::new(gp.clone(), 10).fit_with(&scattered, &y, options());
        [near, gp.fit_with(&gridded, &y, options())].map(Result::unwrap).map(|posterior| {
            let at = gridded.rows(0, 600);
            (
                posterior.fit_report().cloned(),
                posterior.predict(&at).unwrap(),
                posterior.sample(&at, 2, &mut rng(0)).unwrap(),
            )
        })
    };
    assert!(on_threads(1, run) == on_threads(3, run));
}

#[test]
fn so_are_those_of_families() {
    for source in ["student_t", "warped, sinh"] {
        let rows = crate::family_data::draw(source, 5000, 2, 0);
        let model = crate::family_data::model(source, 2).with_inducing_points(40);
        let run = || {
            let posterior = model
                .fit_with(&rows.x, &rows.targets, FitOptions::local().with_max_evaluations(3))
                .unwrap();
            (
                posterior.to_string(),
                posterior.leave_one_out().unwrap().log_density(&rows.y).unwrap(),
            )
        };
        assert!(on_threads(1, run) == on_threads(3, run), "{source}");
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

/// The result of `work`, or `None` if it hangs.
fn watched<R: Send + 'static>(work: impl FnOnce() -> R + Send + 'static) -> Option<R> {
    let (send, result) = channel();
    std::thread::spawn(move || send.send(work()));
    result.recv_timeout(WATCHDOG).ok()
}

/// A flag that one thread raises and others wait for.
struct Signal(Mutex<bool>, Condvar);

impl Signal {
    const fn new() -> Self {
        Self(Mutex::new(false), Condvar::new())
    }

    fn raise(&self) {
        *self.0.lock().unwrap() = true;
        self.1.notify_all();
    }

    fn is_raised_within(&self, limit: Duration) -> bool {
        *self.1.wait_timeout_while(self.0.lock().unwrap(), limit, |is_up| !*is_up).unwrap().0
    }
}

/// A model and queries whose prediction is worth several threads.
fn sizeable() -> (Posterior, Vec<f64>) {
    let x = Vec::from_iter((0..300).map(f64::from));
    let y = Vec::from_iter(x.iter().map(|x| (x / 9.0).sin()));
    (Gp::new(Rbf::new(5.0)).with_noise_variance(0.1).condition(&x, &y).unwrap(), x)
}

#[test]
fn a_call_does_not_wait_for_an_occupied_pool() {
    let (posterior, query) = sizeable();
    let expected = posterior.predict(&query).unwrap();
    let gate = Arc::new(Barrier::new(rayon::current_num_threads() + 1));
    let theirs = Arc::clone(&gate);
    rayon::spawn_broadcast(move |_| _ = (theirs.wait(), theirs.wait()));
    gate.wait();
    let prediction = watched(move || posterior.predict(&query).unwrap());
    gate.wait();
    assert_eq!(prediction, Some(expected));
}

#[test]
fn jobs_may_lock_a_shared_posterior() {
    let (posterior, query) = sizeable();
    let expected = posterior.predict(&query).unwrap();
    let shared = Mutex::new(posterior);
    let agrees = move |_| shared.lock().unwrap().predict(&query).unwrap() == expected;
    let all_agree = watched(|| on_threads(6, || (0..200).into_par_iter().all(agrees)));
    assert_eq!(all_agree, Some(true));
}

thread_local!(static IS_CALLER: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });

/// Conditions on a pool of two, with a kernel that can tell the caller from its helper.
fn condition_with(value: fn(&[f64], &[f64], &[f64]) -> f64) {
    on_threads(2, || {
        IS_CALLER.set(true);
        let x = grid(0.0, 1.0, 1000);
        Gp::new(Formula { params: Vec::new(), value }).condition(&x, &x).unwrap();
        IS_CALLER.set(false);
    });
}

/// White noise, but the caller stops at its first pair of distinct points until `helping` is raised.
fn once_helped(helping: &Signal, a: &[f64], b: &[f64]) -> f64 {
    if !IS_CALLER.get() {
        helping.raise();
    }
    assert!(a == b || helping.is_raised_within(WATCHDOG), "no helper came");
    f64::from(a == b)
}

#[test]
fn a_waiting_caller_runs_no_foreign_job() {
    static HELPING: Signal = Signal::new();
    static RAN: Signal = Signal::new();
    static RAN_IN_THE_CALL: Signal = Signal::new();
    static SPAWN: std::sync::Once = std::sync::Once::new();
    condition_with(|_, a, b| {
        let value = once_helped(&HELPING, a, b);
        if !IS_CALLER.get() {
            SPAWN.call_once(|| {
                rayon::spawn(|| {
                    if IS_CALLER.get() {
                        RAN_IN_THE_CALL.raise();
                    }
                    RAN.raise();
                });
                // The helper lingers, so the caller runs out of work with that job there to take.
                RAN.is_raised_within(Duration::from_secs(1));
            });
        }
        value
    });
    assert!(RAN.is_raised_within(WATCHDOG));
    assert!(!RAN_IN_THE_CALL.is_raised_within(Duration::ZERO));
}

#[test]
fn a_kernels_panic_reaches_the_caller_from_either_thread() {
    static HELPING: [Signal; 2] = [Signal::new(), Signal::new()];
    let message = |value| *catch_unwind(|| condition_with(value)).unwrap_err().downcast().unwrap();
    let on_the_helper: &str = message(|_, a, b| {
        let value = once_helped(&HELPING[0], a, b);
        assert!(IS_CALLER.get(), "helper");
        value
    });
    let on_the_caller: &str = message(|_, a, b| {
        let value = once_helped(&HELPING[1], a, b);
        assert!(a == b || !IS_CALLER.get(), "caller");
        value
    });
    assert_eq!([on_the_helper, on_the_caller], ["helper", "caller"]);
}
