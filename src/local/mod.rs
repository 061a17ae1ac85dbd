//! A mixture of local experts, for huge data and for mappings with several valid answers.
//!
//! The method is Urtasun and Darrell's (2008). For each query it finds the nearest rows, splits them
//! by the modes among their outputs, and conditions a small GP on each mode, with parameters that were
//! learned beforehand for that region. A query takes O(log n) time. Predictions are not continuous,
//! since the neighbours change from one query to the next.
//!
//! ```
//! use covary::local::LocalGp;
//!
//! // Each x has two square roots.
//! let y: Vec<f64> = (0..600).map(|i| f64::from(i) / 100.0 - 3.0).collect();
//! let x: Vec<f64> = y.iter().map(|y| y * y).collect();
//! let roots = &LocalGp::new().fit(&x, &y)?.predict(&[4.0])?[0];
//! let experts = roots.gaussians().next().unwrap();
//! assert!(experts.len() == 2 && experts.iter().all(|expert| (expert.mean().abs() - 2.0).abs() < 0.01));
//! # Ok::<(), covary::Error>(())
//! ```

mod experts;

mod learning;
mod modes;
mod posterior;
mod prior;
#[cfg(feature = "serde")]
mod saved;
mod screening;
mod store;

pub use posterior::LocalPosterior;
pub use prior::LocalGp;
