//! Regression on millions of rows, through a few hundred inducing points (Titsias 2009).
//!
//! With m points it takes O(n·m²) time and O(m²) memory, for any kernel. It suits data whose
//! function m points can describe: smooth, or in few dimensions. [`SparsePosterior`] bounds the exact
//! likelihood from both sides, which shows whether they do.
//!
//! ```
//! use covary::{prelude::*, sparse::SparseGp};
//!
//! let x: Vec<f64> = (0..5000).map(|i| f64::from(i) / 500.0).collect();
//! let y: Vec<f64> = x.iter().map(|x| x.sin() + 0.1 * (1e4 * x * x).sin()).collect();
//! let posterior = SparseGp::new(Gp::new(Rbf::new(1.0)), 30).fit(&x, &y)?;
//! assert!((posterior.mean_at(&[4.0])? - 4f64.sin()).abs() < 0.01);
//! assert!(posterior.upper_bound() - posterior.lower_bound() < 1.0);
//! # Ok::<(), covary::Error>(())
//! ```

mod bound;
mod fitting;
mod gradient;
mod posterior;
mod prior;
mod residuals;
#[cfg(feature = "serde")]
mod saved;
mod summary;

pub use posterior::SparsePosterior;
pub use prior::SparseGp;
pub use summary::Summary;
