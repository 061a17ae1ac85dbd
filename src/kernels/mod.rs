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
//! | [`Seasonal`] | v·Σ wⱼ·cos(2πj Δ / p) | repeating, with a few harmonics |
//! | [`Sho`] | that of a damped oscillator | cycles that lose their phase |
//! | [`Rotation`] | v·exp(−\|Δ\|/l)·(cos(2π Δ / p) + 1 + c)/(2 + c) | rough cycles that lose their phase |
//! | [`Wendland`] | v·(1 − r)₊ᵏ·a polynomial in r | unrelated beyond a distance |
//! | [`Spherical`] | v·(1 − r)₊²·(1 + r/2) | rough, and unrelated beyond a distance |
//! | [`Brownian`] | v·min(x, x′) | random walks |
//! | [`IntegratedBrownian`] | v·min²·(3·max − min)/6 | trends whose slope is a random walk |
//! | [`Linear`] | v·xᵀx′ | planes through the origin |
//! | [`Polynomial`] | v·(xᵀx′ + c)^degree | polynomials |
//! | [`Constant`] | v | constant |
//! | [`Categorical`] | v·exp(−r²/2), for a learned distance r between categories | of unordered categories |
//! | [`Gate`] | g(x)·g(x′), for a logistic step g | present on one side of a place |
//!
//! `a + b`, `a * b`, [`on`](Kernel::on), [`on_sphere`](Kernel::on_sphere) and
//! [`named`](Kernel::named) nest freely and give a [`BoxedKernel`].
//! [`spectral_mixture`], [`change_point`] and [`window`] build such expressions.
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
mod recipes;
#[cfg(feature = "serde")]
mod saved;

pub use builtin::public::*;
pub use check::check_kernel;
pub use expression::BoxedKernel;
pub use kernel::Kernel;
pub use recipes::{change_point, spectral_mixture, window};

pub(crate) use difference::finite_difference;
pub(crate) use expression::{
    DerivativeKernel, MOST_STATES, Node, RandomFeatures, Term, Tree, cartesian, jacobian,
};
pub(crate) use leaf::{
    Contraction, FLOPS_PER_ENTRY, FORGOTTEN, Leaf, MOST_COLUMNS, MarkovTerm, PlanarProcess,
    Products, reduced_turns,
};
#[cfg(feature = "serde")]
pub(crate) use saved::SavedKernel;
