//! Classification, with probabilities that take in the model's own doubt.
//!
//! A [`Classifier`] has a latent GP that is high where a class is likely. Two classes take one, and
//! more take one each, against all the others and with the same hyperparameters.
//!
//! | [`Inference`] | Probabilities | Cost |
//! |---|---|---|
//! | `ExpectationPropagation` (default) | nearest to exact | ten or twenty factorisations and inverses a class |
//! | `Laplace` | too near ½ where classes separate | about five factorisations a class |
//! | `Variational` | between those two; its evidence is a lower bound | more than expectation propagation |
//! | `LeastSquares` | calibrated by leave-one-out | one factorisation for all classes |

mod calibration;
mod evidence;
mod examples;
mod fitting;
mod least_squares;
mod likelihood;
mod posterior;
mod prediction;
mod prior;
#[cfg(feature = "serde")]
mod saved;
mod softmax;
mod solution;

pub use crate::gp::predict::LatentFunction;
pub use likelihood::Likelihood;
pub use posterior::ClassPosterior;
pub use prediction::ClassPrediction;
pub use prior::{Classifier, Inference};

pub(crate) use examples::Examples;
pub(crate) use least_squares::{LeastSquaresModel, Regressed};
#[cfg(feature = "serde")]
pub(crate) use saved::restore_labels;
