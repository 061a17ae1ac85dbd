//! Draws of a whole function.

mod pathwise;
mod sequential;

pub use pathwise::ApproximateFunction;
pub use sequential::SampledFunction;
