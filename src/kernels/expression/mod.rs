//! Sums, products, column selections and names of kernels, as one tree.

mod boxed;
mod centring;
mod columns;
mod evaluate;
mod features;
mod input_derivatives;
mod markov_terms;
mod sets;
mod sphere;
mod terms;
mod tree;
mod with_slopes;

pub use boxed::BoxedKernel;

pub(crate) use boxed::MOST_TERMS;
pub(crate) use evaluate::Term;
pub(crate) use features::RandomFeatures;
pub(crate) use input_derivatives::DerivativeKernel;
pub(crate) use markov_terms::MOST_STATES;
pub(crate) use sphere::{cartesian, jacobian};
pub(crate) use tree::{Node, Tree, placed};
