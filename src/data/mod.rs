//! The forms in which points, targets and labels can be passed.
//!
//! Users' arrays become checked points and targets here, and nowhere else.

mod copies;
mod inputs;
mod known_noise;
mod labels;
mod multi_targets;
#[cfg(feature = "ndarray")]
mod ndarray;
mod observations;
mod point;
mod rounding;
mod targets;

pub use crate::numeric::Points;
pub use inputs::{Inputs, Rows};
pub use labels::Label;
pub use multi_targets::{MultiOutputs, MultiTargets};
pub use point::{Number, Point};
pub use targets::{Outputs, Targets};

pub(crate) use copies::FEW_COPIES;
pub(crate) use inputs::{ensure_columns, read_points};
pub(crate) use known_noise::{KnownNoise, NoiseLevels, typical_noise};
pub(crate) use labels::{Classes, ensure_one_each};
pub(crate) use multi_targets::MultiObservations;
pub(crate) use observations::Observations;
pub(crate) use point::read_point;
pub(crate) use targets::{Known, read_targets};

use crate::numeric::memory;
use crate::{Error, Result};

/// What errors call the points at which a model is asked.
pub(crate) const QUERY: &str = "the query";

fn finite(what: &'static str, row: usize, column: usize, value: f64) -> Result<f64> {
    if value.is_finite() {
        return Ok(value);
    }
    let advice = match what {
        "y" if value.is_nan() => "drop the row, or pass `Targets::new(&y).skip_missing()`",
        _ => "drop the row or fill in a finite value",
    };
    Err(Error::NotFinite { what, row, column, value, advice })
}

/// The first `count` rows, less those `gone`, which are in ascending order.
pub(crate) fn other_rows(count: usize, gone: &[usize]) -> Vec<usize> {
    (0..count).filter(|row| gone.binary_search(row).is_err()).collect()
}

/// Refuses a copy of the user's data if there is no room for its `numbers`.
fn check_copy(numbers: f64) -> Result<()> {
    memory::check("a copy of the data", numbers, memory::DEFAULT_LIMIT, "use fewer rows")
}
