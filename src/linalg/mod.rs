//! Dense linear algebra and vector maths.
//!
//! Large matrices are stored as [`Panels`], the form that the matrix product's inner loop reads.
//! Factoring, solving and inverting are all that one product, so none of them repacks anything.
//! The order of every sum depends on the sizes alone, never on the number of threads.

mod cholesky;
pub mod differences;
pub mod elementary;
mod inverse;
mod least_squares;
pub mod memory;
pub mod normal;
mod panels;
pub mod parallel;
mod pivoted;
mod points;
mod product;
mod scratch;
mod solve;
mod tile;
mod update;
pub mod vector;

pub use cholesky::Cholesky;
pub use elementary::log_sum_exp;
pub use inverse::InverseFactor;
pub use least_squares::{LeastSquares, upper_inverse};
pub use panels::{BAND, Band, EDGE, Panels, blocks};
pub use pivoted::PivotedFactor;
pub use points::Points;
pub use scratch::Scratch;

#[cfg(test)]
mod tests;
