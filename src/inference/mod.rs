//! Marginal likelihoods, exact and approximate, with their derivatives, on any solver.

mod approximate;
mod exact;
mod laplace;
mod propagation;
mod sites;
#[cfg(test)]
mod tests;

pub(crate) use approximate::Method;
pub(crate) use exact::GaussianLikelihood;
pub(crate) use sites::{Approximation, LatentModel, Sites};
