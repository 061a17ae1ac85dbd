//! Vecchia's approximation: each target depends on only the nearest of those before it, so that W is sparse.
//!
//! It is made of the targets and not of the function, so no factor fills in, and the noise may differ by row.

mod blocks;
mod checks;
mod draws;
mod factor;
mod gradient;
mod graph;
mod kriging;
mod metric;
mod repeats;
mod solver;

pub(super) use solver::Vecchia;
