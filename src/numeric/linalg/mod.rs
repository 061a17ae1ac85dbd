//! Dense linear algebra and vector maths.
//!
//! Large matrices are stored as [`Panels`], the form that the matrix product's inner loop reads.
//! Factoring, solving and inverting are all that one product, so none of them repacks anything.
//! The order of every sum depends on the sizes alone, never on the number of threads.

mod cholesky;
pub mod differences;
mod eigen;
pub mod elementary;
mod inverse;
pub mod lanes;
mod least_squares;
mod panels;
mod pivoted;
mod points;
mod product;
mod solve;
mod tile;
mod update;
pub mod vector;

pub use cholesky::Cholesky;
pub use eigen::{EIGEN_SIZE, symmetric_eigen};
pub use elementary::log_sum_exp;
pub use inverse::InverseFactor;
pub use least_squares::{LeastSquares, upper_inverse};
pub use panels::{BAND, Band, EDGE, Panels, blocks, tiles};
pub use pivoted::PivotedFactor;
pub use points::Points;
pub use product::product_with_transpose;

#[cfg(test)]
mod tests;

pub(crate) use elementary::{LEAST_EXPONENT, cos_pi, exp, ln_1p, sin_pi};
pub(crate) use points::{row_major, select_columns};
