//! Numerical methods that know no model. The only place for `unsafe` or a backend's name.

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
    BAND, Band, Cholesky, EDGE, InverseFactor, LEAST_EXPONENT, LeastSquares, Panels, PivotedFactor,
    blocks, cos_pi, differences, exp, ln_1p, log_sum_exp, row_major, select_columns, sin_pi, tiles,
    upper_inverse, vector,
};
pub(crate) use neighbours::{KdForest, squared_distance};
pub(crate) use optimize::{Bounds, Evaluation, GradientAndCurvature, LimitedMemory, Search, State};
pub(crate) use quadrature::Bend;
pub(crate) use scratch::Scratch;
