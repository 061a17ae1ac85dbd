//! The prior's mean, and the posterior of its coefficients.

mod basis;
mod form;
mod trend;
mod variables;

pub use basis::Basis;
pub use form::Mean;

pub(crate) use basis::Features;
pub(crate) use form::DesignMatrix;
pub(crate) use form::{Centred, Direction, MeanForm};
pub(crate) use trend::Trend;
#[cfg(feature = "serde")]
pub(crate) use variables::Selection;
