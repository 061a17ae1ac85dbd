//! Inducing points: their choice, the posterior at them, and the solver that works through them.

mod factoring;
mod features;
mod gradient;
mod points;
mod posterior;
mod selection;

#[cfg(feature = "serde")]
pub(crate) use points::SavedInducing;
pub(crate) use points::{INDUCING, InducingPoints};

pub(super) use factoring::InducingSolver;
pub(crate) use selection::choose_for_bound;
