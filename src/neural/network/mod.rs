//! The networks. Only this module names the tensor library.

mod attention;
mod classifier;
mod embedding;
mod layers;
mod regressor;
mod room;
mod tensors;
mod weights;
mod whole;

pub(super) use classifier::TaughtClassifier;
pub(super) use regressor::{Gaussians, InformedRegressor};
pub(super) use room::{ensure_room, ensure_room_to_read};
pub(super) use weights::{Entry, Loaded, NetworkWeights};

#[cfg(test)]
mod tests;
