//! Covariance functions, and the ways to combine them.
//!
//! Below, Δ = x − x′, r² = Σ (Δ_d / l_d)², and v is the variance.
//!
//! | Kernel | k(x, x′) | For functions that are |
//! |---|---|---|
//! | [`Rbf`] | v·exp(−r²/2) | very smooth |
//! | [`Matern`] | v·2^(1−ν)/Γ(ν)·(√(2ν)·r)^ν·K_ν(√(2ν)·r) | rough, to a chosen degree |
//! | [`RationalQuadratic`] | v·(1 + r²/2α)^−α | smooth, on several scales |
//! | [`Periodic`] | v·exp(−2 Σ sin²(π Δ_d / p) / l²) | repeating, in any shape |
//! | [`Cosine`] | v·Π cos(2π Δ_d / p) | sinusoids |
//! | [`Linear`] | v·xᵀx′ | planes through the origin |
//! | [`Polynomial`] | v·(xᵀx′ + c)^degree | polynomials |
//! | [`Constant`] | v | constant |
//!
//! `a + b`, `a * b`, [`on`](Kernel::on), [`on_sphere`](Kernel::on_sphere) and
//! [`named`](Kernel::named) nest freely and give a [`BoxedKernel`].
//! Implement [`Kernel`] for one of your own, and test it with [`check_kernel`].
//!
//! There is no white-noise kernel. Noise belongs to the model
//! ([`Gp::with_noise_variance`](crate::Gp::with_noise_variance)), so predictions of the function
//! and of observations cannot be confused.

mod boxed;
mod check;
mod constant;
mod contraction;
mod coregion;
mod cosine;
mod custom;
mod difference;
mod evaluate;
mod features;
mod gate;
mod jet;
mod kernel;
mod leaf;
mod linear;
mod matern;
mod modes;
mod origin;
mod periodic;
mod phases;
mod polynomial;
mod precomputed;
mod radial;
mod rational_quadratic;
mod rbf;
#[cfg(feature = "serde")]
mod saved;
mod slopes;
mod sphere;
mod terms;
mod tree;

pub use boxed::BoxedKernel;
pub use check::check_kernel;
pub use constant::Constant;
pub use cosine::Cosine;
pub use kernel::Kernel;
pub use linear::Linear;
pub use matern::Matern;
pub use periodic::Periodic;
pub use polynomial::Polynomial;
pub use rational_quadratic::RationalQuadratic;
pub use rbf::Rbf;

pub(crate) use contraction::{Contraction, Products};
pub(crate) use coregion::Coregion;
pub(crate) use difference::finite_difference;
pub(crate) use evaluate::Term;
pub(crate) use features::RandomFeatures;
pub(crate) use gate::Gate;
pub(crate) use kernel::FLOPS_PER_ENTRY;
pub(crate) use leaf::row_major;
pub(crate) use modes::{MOST_STATES, Mode};
pub(crate) use phases::reduced_turns;
pub(crate) use precomputed::Precomputed;
#[cfg(feature = "serde")]
pub(crate) use saved::SavedKernel;
pub(crate) use slopes::Slope;
pub(crate) use sphere::cartesian;
pub(crate) use tree::{Node, Tree};
