//! Runs independent tasks on the caller's rayon pool, or in turn without the `parallel` feature.

#[cfg(feature = "parallel")]
mod helpers;

/// Applies `task` to each item and returns the results in order.
///
/// Items are started in order, so the longest should come first. `flops` is the rough cost of
/// them all: small jobs finish before another thread could wake.
pub fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T, IntoIter: Send>,
    flops: f64,
    task: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    match threads(flops) {
        #[cfg(feature = "parallel")]
        threads @ 2.. => map_on_pool(items.into_iter(), threads, task),
        _ => items.into_iter().map(task).collect(),
    }
}

/// The number of threads that are worth waking for a job of this cost.
#[cfg(feature = "parallel")]
pub fn threads(flops: f64) -> usize {
    const FLOPS_PER_THREAD: f64 = 2e6;
    match (flops / FLOPS_PER_THREAD) as usize {
        0 | 1 => 1,
        _ if IS_SHARING_WORK.get() => 1,
        worthwhile => worthwhile.min(rayon::current_num_threads()),
    }
}

/// The number of threads that are worth waking for a job of this cost.
#[cfg(not(feature = "parallel"))]
pub fn threads(_flops: f64) -> usize {
    1
}

#[cfg(feature = "parallel")]
thread_local! {
    /// Set while a thread works on a job that already keeps the others busy.
    static IS_SHARING_WORK: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// The caller takes items too, so work begins while the pool is waking, and ends if it never does.
#[cfg(feature = "parallel")]
fn map_on_pool<T: Send, R: Send>(
    items: impl Iterator<Item = T> + Send,
    threads: usize,
    task: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    use std::sync::{Mutex, PoisonError};

    let helpers = threads.min(items.size_hint().1.unwrap_or(threads)).saturating_sub(1);
    if helpers == 0 {
        return items.map(task).collect();
    }
    let queue = Mutex::new(items.enumerate());
    let results = Mutex::new(Vec::new());
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let work = || {
        // Restored on drop, in case a user's kernel panics.
        struct Restore(bool);
        impl Drop for Restore {
            fn drop(&mut self) {
                IS_SHARING_WORK.set(self.0);
            }
        }
        let _restore = Restore(IS_SHARING_WORK.replace(true));
        let done = std::iter::from_fn(next).map(|(index, item)| (index, task(item)));
        let done: Vec<_> = done.collect();
        results.lock().unwrap_or_else(PoisonError::into_inner).extend(done);
    };
    helpers::share(helpers, &work);
    let mut results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
    results.sort_unstable_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}
