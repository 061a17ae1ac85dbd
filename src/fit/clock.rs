//! The time that a search has taken.

use crate::{Error, Result};
use std::time::{Duration, Instant};

/// WebAssembly by itself has no clock, and the standard library panics when asked for one.
const HAS_CLOCK: bool = !cfg!(all(target_family = "wasm", target_os = "unknown"));

/// Without a clock it stays at zero.
#[derive(Clone, Copy)]
pub(crate) struct Stopwatch(Option<Instant>);

impl Stopwatch {
    pub fn start() -> Self {
        Self(HAS_CLOCK.then(Instant::now))
    }

    pub fn elapsed(self) -> Duration {
        self.0.map_or(Duration::ZERO, |began| began.elapsed())
    }

    /// Refuses a user's time `limit` that could not be kept.
    pub fn ensure_keeps(limit: Option<Duration>) -> Result<()> {
        let reason = "this target has no clock; limit the evaluations or the terms instead";
        if limit.is_some() && !HAS_CLOCK {
            Err(Error::argument("time limit", reason))
        } else {
            Ok(())
        }
    }

    /// A limit that the user did not ask for, unless it could not be kept.
    pub fn if_keeps(limit: Duration) -> Option<Duration> {
        HAS_CLOCK.then_some(limit)
    }
}
