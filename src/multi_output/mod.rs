//! Regression on several outputs at once, each in its own units and with its own error bars.
//!
//! | [`MultiGp`] | The outputs | For n points and m outputs |
//! |---|---|---|
//! | [`independent`](MultiGp::independent) | each have parameters of their own | m fits, in parallel |
//! | [`shared`](MultiGp::shared) | have one kernel and one ratio of noise to signal | one factorisation |
//! | [`coregionalized`](MultiGp::coregionalized) | are correlated, so each informs the others | m factorisations of order n, or with gaps one of all the targets |
//! | [`coregionalized_sum`](MultiGp::coregionalized_sum) | are correlated in one way on each of several scales | one factorisation of all the targets |
//! | [`multi_fidelity`](MultiGp::multi_fidelity) | are ever better versions of one thing | likewise |

mod coregion;
mod coupled;
mod doubt;
mod fidelity;
mod fitting;
mod independent;
mod kronecker;
mod latents;
mod likelihood;
mod noise;
mod posterior;
mod prior;
#[cfg(feature = "serde")]
mod saved;
mod search;
mod shared;
mod solution;
mod stacked;
mod starts;
mod terms;

pub use crate::data::MultiTargets;
pub use posterior::MultiPosterior;
pub use prior::MultiGp;
