//! Labels and their probabilities.

mod labels;
mod prediction;

pub use labels::Label;
pub use prediction::ClassPrediction;

pub(crate) use labels::Classes;
