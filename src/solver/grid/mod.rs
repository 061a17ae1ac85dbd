//! Exact inference on a complete grid, for a kernel that is a product over its axes and noise that is the same in every row.
//!
//! K = v·⊗Cₐ, so its eigenvectors are the products of those of each axis's Cₐ, and W = (Λ + σ²)^−½·Qᵀ.

mod axes;
mod eigenbasis;
mod gradient;
mod predictions;
mod solver;

pub(super) use solver::Grid;
