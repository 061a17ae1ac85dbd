//! Predictions of any process: a prior, a posterior, a component or a derivative.

mod component;
mod derivative;
mod doubt;
mod gradients;
mod joint;
mod latent;
mod predictor;
mod process;
mod uncertain;

pub use component::Component;
pub use derivative::Derivative;
pub use latent::LatentFunction;
pub use process::Process;

pub(crate) use gradients::Moment;
pub(crate) use latent::PriorAt;
pub(crate) use predictor::{Members, Predictor};
pub(crate) use process::sealed;
pub(super) use uncertain::at_uncertain;
