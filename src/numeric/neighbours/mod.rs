//! Nearest neighbours, and the ordering of points from coarse to fine.

mod forest;
mod maximin;
mod tree;

pub use forest::KdForest;
pub use tree::{KdTree, squared_distance};
