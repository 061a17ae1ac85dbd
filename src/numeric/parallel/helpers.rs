//! Lends borrowed work to whichever threads of the caller's rayon pool are free to take it.
//!
//! A rayon scope will not do. It waits for every job that it spawned, even if the pool is occupied,
//! and meanwhile runs other jobs, which may want a lock that the caller holds. So the work is
//! offered on a board, and the pool gets only invitations to look there, which borrow nothing.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{Receiver, Sender, TryRecvError, channel};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::{ptr, thread};

type Work<'a> = &'a (dyn Fn() + Sync);

/// Calls `work` on this thread, and on up to `helpers` others that come before that call returns.
///
/// Waits for those alone, and runs nothing else. A panic on any of them is resumed here.
#[allow(unsafe_code)]
pub fn share(helpers: usize, work: Work<'_>) {
    let board = Board::of_this_thread();
    // A fork copies the pool's locks, perhaps while they are held, and none of its threads.
    if board.process != process() {
        return work();
    }
    // SAFETY: only the lifetime changes. The reference is copied into offers alone, and a helper
    // has finished with it before it reports and drops its offer's sender. This function cannot
    // return or unwind until `wait` has seen every sender dropped: panics up to there are caught,
    // or kept in `outcomes`, and `withdraw` and `wait` do not panic.
    let lent = unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(work) };
    let (report, reports) = channel();
    let own = catch_unwind(AssertUnwindSafe(|| {
        board.post(std::iter::repeat_n(Offer { work: lent, report }, helpers));
        work();
    }));
    board.withdraw(work);
    let outcomes = Vec::from_iter(std::iter::from_fn(|| wait(&reports)));
    if let Some(panic) = [own].into_iter().chain(outcomes).find_map(Result::err) {
        resume_unwind(panic);
    }
}

/// The next helper's outcome, or `None` once all have ended.
fn wait(reports: &Receiver<thread::Result<()>>) -> Option<thread::Result<()>> {
    // A helper is on its last item, which may well end before a sleeping thread could wake.
    const YIELDS: usize = 32;
    for _ in 0..YIELDS {
        match reports.try_recv() {
            Err(TryRecvError::Empty) => thread::yield_now(),
            outcome => return outcome.ok(),
        }
    }
    reports.recv().ok()
}

/// Only Unix forks, and WebAssembly has no process ids.
fn process() -> Option<u32> {
    cfg!(unix).then(std::process::id)
}

/// A place for one helper.
#[derive(Clone)]
struct Offer {
    work: Work<'static>,
    report: Sender<thread::Result<()>>,
}

/// Offers to one pool.
struct Board {
    process: Option<u32>,
    open: Mutex<Open>,
}

#[derive(Default)]
struct Open {
    offers: VecDeque<Offer>,
    /// Jobs in the pool that have yet to start. One that comes too late for its own offer serves
    /// the next, so there are never more than the most offers that were open at once.
    invitations: usize,
}

impl Board {
    fn new() -> Arc<Self> {
        Arc::new(Self { process: process(), open: Mutex::default() })
    }

    /// Rayon does not say which pool a thread is in, so each of its threads has a board. All other
    /// threads, which may come and go, use the global pool and share one.
    fn of_this_thread() -> Arc<Self> {
        static GLOBAL: LazyLock<Arc<Board>> = LazyLock::new(Board::new);
        thread_local!(static OWN: Arc<Board> = Board::new());
        match rayon::current_thread_index() {
            Some(_) => OWN.with(Arc::clone),
            None => Arc::clone(&GLOBAL),
        }
    }

    fn lock(&self) -> MutexGuard<'_, Open> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn post(self: &Arc<Self>, offers: impl Iterator<Item = Offer>) {
        let mut open = self.lock();
        open.offers.extend(offers);
        let lacking = open.offers.len().saturating_sub(open.invitations);
        open.invitations += lacking;
        drop(open);
        for _ in 0..lacking {
            let board = Arc::clone(self);
            rayon::spawn(move || board.help());
        }
    }

    fn help(&self) {
        let mut open = self.lock();
        open.invitations -= 1;
        let Some(Offer { work, report }) = open.offers.pop_front() else { return };
        drop(open);
        // This cannot fail: the caller listens until every sender is dropped.
        let _ = report.send(catch_unwind(AssertUnwindSafe(work)));
    }

    fn withdraw(&self, work: Work<'_>) {
        self.lock().offers.retain(|offer| !ptr::addr_eq(offer.work, work));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    use std::time::Duration;

    const WATCHDOG: Duration = Duration::from_secs(120);

    #[test]
    fn invitations_to_an_occupied_pool_do_not_pile_up_and_serve_later_work() {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
        let ((occupy, occupied), (release, released)) = (channel(), channel::<()>());
        pool.spawn(move || {
            occupy.send(()).unwrap();
            let _ = released.recv_timeout(WATCHDOG);
        });
        occupied.recv().unwrap();
        pool.install(|| {
            (0..1000).for_each(|_| share(1, &|| ()));
            let board = Board::of_this_thread();
            assert_eq!(board.lock().invitations, 1);
            assert!(board.lock().offers.is_empty());

            let (caller, (arrive, arrived)) = (thread::current().id(), channel());
            let arrived = Mutex::new(arrived);
            share(1, &|| {
                if thread::current().id() == caller {
                    release.send(()).unwrap();
                    arrived.lock().unwrap().recv_timeout(WATCHDOG).expect("no helper came");
                } else {
                    arrive.send(()).unwrap();
                }
            });
        });
    }

    #[test]
    fn threads_outside_any_pool_share_their_invitations() {
        let theirs = thread::spawn(Board::of_this_thread).join().unwrap();
        assert!(Arc::ptr_eq(&theirs, &Board::of_this_thread()));
    }

    #[test]
    #[cfg(target_os = "linux")]
    #[allow(unsafe_code)]
    fn a_forked_child_works_alone() {
        share(1, &|| ());
        // As if a late helper were at the board when the process forks.
        let board = Board::of_this_thread();
        let held = board.lock();
        let (calls, mut status) = (AtomicUsize::new(0), -1);
        // SAFETY: the child takes no lock and runs no destructor, and `status` outlives its use.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::alarm(WATCHDOG.as_secs() as u32);
                share(3, &|| _ = calls.fetch_add(1, Relaxed));
                libc::_exit(i32::from(calls.load(Relaxed) != 1));
            }
            drop(held);
            assert_eq!(libc::waitpid(child, &raw mut status, 0), child);
        }
        assert_eq!(status, 0);
    }
}
