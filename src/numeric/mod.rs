//! Numerical methods that know no model. The only place for `unsafe` or a backend's name.

pub mod cubature;
mod dual;
pub mod hamiltonian;
pub mod kmeans;
mod linalg;
pub mod memory;
mod neighbours;
pub mod normal;
mod optimize;
pub mod parallel;
pub mod quadrature;
mod scratch;
pub mod special;

pub use linalg::Points;

pub(crate) use dual::Dual;
pub(crate) use linalg::{
    BAND, Band, Cholesky, EDGE, EIGEN_SIZE, InverseFactor, LEAST_EXPONENT, LeastSquares, Panels,
    PivotedFactor, blocks, cos_pi, differences, exp, lanes, ln_1p, log_sum_exp,
    product_with_transpose, row_major, select_columns, sin_pi, symmetric_eigen, tiles,
    upper_inverse, vector,
};
pub(crate) use neighbours::{KdForest, KdTree, squared_distance};
pub(crate) use optimize::{
    Bounds, Evaluation, GradientAndCurvature, LimitedMemory, Search, Secants, State, Tolerance,
};
pub(crate) use quadrature::Bend;
pub(crate) use scratch::Scratch;
