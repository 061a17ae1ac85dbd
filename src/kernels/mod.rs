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
//! | [`Wendland`] | v·(1 − r)₊ᵏ·a polynomial in r | unrelated beyond a distance |
//! | [`Brownian`] | v·min(x, x′) | random walks |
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

pub(crate) mod builtin;
mod check;
mod custom;
mod difference;
mod expression;
mod kernel;
mod leaf;
mod operators;
#[cfg(feature = "serde")]
mod saved;

pub use builtin::public::*;
pub use check::check_kernel;
pub use expression::BoxedKernel;
pub use kernel::Kernel;

pub(crate) use difference::finite_difference;
pub(crate) use expression::{
    DerivativeKernel, MOST_STATES, Node, RandomFeatures, Term, Tree, cartesian,
};
pub(crate) use leaf::{
    Contraction, FLOPS_PER_ENTRY, FORGOTTEN, Leaf, MarkovTerm, Products, reduced_turns,
};
#[cfg(feature = "serde")]
pub(crate) use saved::SavedKernel;
