//! Bayesian linear regression on any basis functions: the weight-space view.
//!
//! With m functions φ and weights w ~ N(w₀, Σ), f(x) = φ(x)ᵀw is the Gaussian process with the
//! kernel φ(x)ᵀΣφ(x′). Working with the weights takes O(nm²) time, and O(m²) memory beyond the data.

mod fitting;
mod posterior;
mod prior;
#[cfg(feature = "serde")]
mod saved;
mod scan;
mod solver;
mod wide;

pub use posterior::LinearPosterior;
pub use prior::LinearModel;
