//! The crate's one error type.

use std::fmt::Display;
use std::ops::RangeInclusive;

/// The result of every call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, where, and what to do about it.
///
/// Rows and columns count from 0, in the order in which the caller gave them.
///
/// ```
/// use covary::{Error, prelude::*};
///
/// let result = Gp::new(Rbf::new(1.0)).condition(&[0.0, f64::NAN], &[1.0, 2.0]);
/// assert!(matches!(result, Err(Error::NotFinite { row: 1, .. })));
/// ```
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The data holds a NaN or an infinity.
    #[error("{what} has {value} at row {row}, column {column}; {advice}")]
    #[non_exhaustive]
    NotFinite {
        /// Which array.
        what: &'static str,
        /// The value's row.
        row: usize,
        /// The value's column.
        column: usize,
        /// The value.
        value: f64,
        /// What to do about it.
        advice: &'static str,
    },

    /// An integer would change on its way to `f64`.
    #[error(
        "the integer at row {row}, column {column} of {what} has no exact f64 value; \
         subtract an offset or use a coarser unit"
    )]
    #[non_exhaustive]
    Inexact {
        /// Which array.
        what: &'static str,
        /// The integer's row.
        row: usize,
        /// The integer's column.
        column: usize,
    },

    /// Points differ in their number of columns.
    #[error(
        "row {row} of {what} has {} but row 0 has {expected}; give every point the same columns",
        counted(*.found, "column")
    )]
    #[non_exhaustive]
    Ragged {
        /// Which array.
        what: &'static str,
        /// The first row that differs.
        row: usize,
        /// The length of row 0.
        expected: usize,
        /// The length of that row.
        found: usize,
    },

    /// Two sizes that must agree do not.
    #[error("wrong number of {what}: expected {expected} but found {found}; {advice}")]
    #[non_exhaustive]
    Mismatch {
        /// What was counted.
        what: &'static str,
        /// The count that the rest of the call implies.
        expected: usize,
        /// The count that was given.
        found: usize,
        /// What to do about it.
        advice: &'static str,
    },

    /// An argument is outside what the call accepts.
    #[error("invalid {what}: {reason}")]
    #[non_exhaustive]
    InvalidArgument {
        /// Which argument.
        what: &'static str,
        /// What is wrong, and what is accepted.
        reason: String,
    },

    /// A parameter's value, bounds or prior cannot be used.
    #[error("parameter {name:?}: {reason}")]
    #[non_exhaustive]
    InvalidParam {
        /// The parameter's full name.
        name: String,
        /// What is wrong, and what is accepted.
        reason: String,
    },

    /// No parameter has this name.
    #[error("no parameter is named {name:?}; use one of {known:?}")]
    #[non_exhaustive]
    UnknownParam {
        /// The name that was asked for.
        name: String,
        /// The names that exist.
        known: Vec<String>,
    },

    /// A kernel is malformed, does not suit the data's columns, or fails
    /// [`check_kernel`](crate::kernels::check_kernel).
    #[error("kernel {name:?}: {reason}")]
    #[non_exhaustive]
    InvalidKernel {
        /// The term at fault.
        name: String,
        /// What is wrong, and what to do.
        reason: String,
    },

    /// The model has too little noise to pass through all of the targets.
    #[error(
        "the model cannot pass through the targets at rows {rows:?}: it misses by up to \
         {miss:.3e}, since to this kernel their inputs are alike but their targets are not; \
         add noise with `with_noise_variance`, or let `fit` learn it"
    )]
    #[non_exhaustive]
    NeedsNoise {
        /// The rows that are missed by most, in ascending order.
        rows: Vec<usize>,
        /// The largest miss, in the targets' units.
        miss: f64,
    },

    /// A covariance matrix is singular or indefinite beyond what rounding explains.
    #[error(
        "the covariance is not positive definite at row {row} of {what}; add noise with \
         `with_noise_variance`, and test any kernel of your own with `check_kernel`"
    )]
    #[non_exhaustive]
    NotPositiveDefinite {
        /// Which points.
        what: &'static str,
        /// The row at which it showed.
        row: usize,
    },

    /// A result is NaN or beyond the range of `f64`.
    #[error(
        "{what} is not finite{}; use units in which the data and the parameters are nearer to 1, \
         and test any kernel of your own with `check_kernel`",
        row.map(|row| format!(" at row {row}")).unwrap_or_default()
    )]
    #[non_exhaustive]
    Overflow {
        /// Which result.
        what: &'static str,
        /// The first point affected, if the result has one entry per point.
        row: Option<usize>,
    },

    /// A search has no point left to propose.
    #[error(
        "no point is left to try: each is pending, has failed or has a known value; \
         tell the pending results, widen the space, or take the best so far"
    )]
    Exhausted,

    /// No point that an optimiser has been told of meets its constraints.
    #[error(
        "no point tried so far is known to meet the constraints, and the nearest is {nearest:?}, \
         with the measured excesses {excesses:?}; \
         go on with the search, or loosen them"
    )]
    #[non_exhaustive]
    NoneFeasible {
        /// The point that misses by the least.
        nearest: Vec<f64>,
        /// What was measured there.
        excesses: Vec<f64>,
    },

    /// A neural process's loss ran away in training.
    #[error(
        "training diverged at step {step}, and the model keeps the weights of step {kept_step}; \
         train again with a lower learning rate or a larger batch"
    )]
    #[non_exhaustive]
    Diverged {
        /// The steps that had been taken.
        step: usize,
        /// The step of the last good weights.
        kept_step: usize,
    },

    /// A file cannot be read or written.
    #[error("the file {path:?} {reason}; check the path, and that its folder exists and has room")]
    #[non_exhaustive]
    File {
        /// The file.
        path: std::path::PathBuf,
        /// The kind of failure.
        kind: std::io::ErrorKind,
        /// What the system said.
        reason: String,
    },

    /// One of several outputs, tracks, tasks or views is at fault.
    #[error("{what} {index}: {cause}")]
    #[non_exhaustive]
    Within {
        /// What kind of thing it is.
        what: &'static str,
        /// Its place among those given.
        index: usize,
        /// The fault.
        cause: Box<Error>,
    },

    /// The work would need more memory than the limit allows, or than the system gave.
    #[error(
        "{what} needs {bytes} bytes ({:.1} GiB), {}; {advice}",
        *bytes as f64 / (1u64 << 30) as f64,
        limit.map_or("which the system refused".into(), |limit| format!("over the limit of {limit} bytes, which is what is free unless `with_memory_limit` is lower"))
    )]
    #[non_exhaustive]
    TooLarge {
        /// The work that was refused.
        what: &'static str,
        /// The memory that it needs.
        bytes: u64,
        /// The user's limit or the free memory that it passes, or `None` if an allocation failed.
        limit: Option<u64>,
        /// The alternatives.
        advice: &'static str,
    },
}

/// "1 column", or "2 columns".
pub(crate) fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

impl Error {
    pub(crate) fn argument(what: &'static str, reason: impl Into<String>) -> Self {
        Self::InvalidArgument {
            what: what.strip_prefix("the ").unwrap_or(what),
            reason: reason.into(),
        }
    }

    pub(crate) fn within(self, what: &'static str, index: usize) -> Self {
        Self::Within { what, index, cause: self.into() }
    }

    /// Whether it is for want of noise, in the model or in one of its parts.
    pub(crate) fn needs_noise(&self) -> bool {
        match self {
            Self::Within { cause, .. } => cause.needs_noise(),
            error => matches!(error, Self::NeedsNoise { .. }),
        }
    }

    pub(crate) fn is_about_memory(&self) -> bool {
        match self {
            Self::Within { cause, .. } => cause.is_about_memory(),
            error => matches!(error, Self::TooLarge { .. }),
        }
    }

    /// The same error for targets that were divided by `unit`, in their own units.
    pub(crate) fn in_units(mut self, unit: f64) -> Self {
        if let Self::NeedsNoise { rows, miss } = &mut self {
            rows.dedup();
            *miss *= unit;
        }
        self
    }

    /// The system refused memory for this many numbers.
    pub(crate) fn allocation(numbers: usize) -> Self {
        let bytes = (numbers as u64).saturating_mul(size_of::<f64>() as u64);
        Self::TooLarge {
            what: "a matrix",
            bytes,
            limit: None,
            advice: "free some memory, or use fewer points",
        }
    }

    pub(crate) fn param(name: &str, reason: impl Into<String>) -> Self {
        let (name, reason) = (name.into(), reason.into());
        Self::InvalidParam { name, reason }
    }

    pub(crate) fn kernel(name: &str, reason: impl Into<String>) -> Self {
        let (name, reason) = (name.into(), reason.into());
        Self::InvalidKernel { name, reason }
    }
}

/// Refuses a result, with one entry per point, that holds a NaN or an infinity.
pub(crate) fn ensure_finite(what: &'static str, values: &[f64]) -> Result<()> {
    match values.iter().position(|value| !value.is_finite()) {
        None => Ok(()),
        row => Err(Error::Overflow { what, row }),
    }
}

/// Refuses a setting outside its range.
pub(crate) fn ensure_within<T: PartialOrd + Display>(
    what: &'static str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<()> {
    if range.contains(&value) {
        return Ok(());
    }
    let (least, most) = range.into_inner();
    Err(Error::argument(what, format!("it is {value}, but must be from {least} to {most}")))
}

pub(crate) fn ensure_count(
    what: &'static str,
    expected: usize,
    found: usize,
    advice: &'static str,
) -> Result<()> {
    if expected == found { Ok(()) } else { Err(Error::Mismatch { what, expected, found, advice }) }
}
