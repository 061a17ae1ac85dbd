//! Marginal likelihoods, exact and approximate, with their derivatives, on any solver.

mod approximate;
mod exact;
mod laplace;
mod prior;
mod propagation;
mod regression;
mod sites;
mod thinning;
mod varying_noise;
mod warped;

pub(crate) use approximate::Method;
pub(crate) use exact::GaussianLikelihood;
pub(crate) use prior::LatentPrior;
pub(crate) use regression::Cavities;
pub(crate) use sites::{Approximation, LatentModel, Sites};
pub(crate) use thinning::Thinned;
pub(crate) use varying_noise::{Replicates, VaryingNoiseModel};
pub(crate) use warped::WarpedModel;
