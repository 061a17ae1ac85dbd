//! Runs the library's calls without the GIL, and turns their errors into Python's.

use covary::Error;
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;
use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

const BETWEEN_SIGNAL_CHECKS: Duration = Duration::from_millis(50);
/// As a main thread's usually is.
const STACK: usize = 8 << 20;

/// An error that can be made without the GIL.
pub enum Failure {
    Value(String),
    Memory(String),
}

pub type Outcome<T> = Result<T, Failure>;

pub fn refuse<T>(reason: impl Into<String>) -> Outcome<T> {
    Err(Failure::Value(reason.into()))
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let mut cause = &error;
        while let Error::Within { cause: inner, .. } = cause {
            cause = inner;
        }
        match cause {
            Error::TooLarge { .. } => Self::Memory(error.to_string()),
            _ => Self::Value(error.to_string()),
        }
    }
}

impl From<serde_json::Error> for Failure {
    /// serde keeps only the text of an error. Its place is in JSON that the user never saw.
    fn from(error: serde_json::Error) -> Self {
        let place = format!(" at line {} column {}", error.line(), error.column());
        let text = error.to_string().trim_end_matches(&place).to_owned();
        if text.contains(" GiB), ") { Self::Memory(text) } else { Self::Value(text) }
    }
}

/// Reads settings, and names the one that is at fault.
pub fn settings<T: DeserializeOwned>(text: &str) -> Outcome<T> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text)).map_err(
        |error| {
            let key = error.path().iter().rev().find_map(|segment| match segment {
                Segment::Map { key } if key != "prior" => Some(format!("`{key}`: ")),
                _ => None,
            });
            match error.into_inner().into() {
                Failure::Value(text) => Failure::Value(key.unwrap_or_default() + &text),
                other => other,
            }
        },
    )
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Value(text) => PyValueError::new_err(text),
            Failure::Memory(text) => PyMemoryError::new_err(text),
        }
    }
}

/// Tells a job that nobody waits for it any more.
#[derive(Clone, Default)]
pub struct Interruption(Arc<AtomicBool>);

impl Interruption {
    /// Unwinds the job if so. Merely to end a search would still condition on its best values.
    pub fn leave_if_set(&self) {
        if self.0.load(Relaxed) {
            resume_unwind(Box::new(()));
        }
    }
}

/// Runs a `job` on a thread of its own while this one attends to signals, so that Ctrl-C is
/// answered at once even within a factorisation. The job owns its data, and so can be left to end.
pub fn run<T: Send + 'static>(
    py: Python<'_>,
    job: impl FnOnce(Interruption) -> Outcome<T> + Send + 'static,
) -> PyResult<T> {
    let (interruption, (finish, finished)) = (Interruption::default(), channel());
    let (own, finished) = (interruption.clone(), Mutex::new(finished));
    let worker = thread::Builder::new().stack_size(STACK).spawn(move || _ = finish.send(job(own)));
    let worker =
        worker.map_err(|error| PyMemoryError::new_err(format!("no thread can start: {error}")))?;
    loop {
        let wait = || finished.lock().expect("it has one user").recv_timeout(BETWEEN_SIGNAL_CHECKS);
        match py.detach(wait) {
            Ok(outcome) => return Ok(outcome?),
            Err(RecvTimeoutError::Timeout) => {
                py.check_signals().inspect_err(|_| interruption.0.store(true, Relaxed))?
            }
            Err(RecvTimeoutError::Disconnected) => {
                resume_unwind(worker.join().expect_err("only a panic sends nothing"))
            }
        }
    }
}
