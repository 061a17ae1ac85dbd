//! Regression on a function's values and its gradients, as an adjoint solver or automatic differentiation gives them.
//!
//! A derivative of a Gaussian process is jointly Gaussian with it, so each entry of a gradient is one more observation:
//! Rasmussen & Williams, section 9.4. With n points in d columns the matrix has up to n·(d + 1) rows.

mod fitting;
mod posterior;
mod prior;
#[cfg(feature = "serde")]
mod saved;
mod search;
mod stack;

pub use posterior::GradientPosterior;
pub use prior::GradientGp;
