//! Linear systems in A = K + diag(noise), and predictions from their solutions.
//!
//! A model asks for a [`Plan`], and never learns which solver is behind it. `conditioning.rs` is the
//! textbook's algorithm, which holds for every solver. A solver may replace its parts by quicker ones.

mod bands;
mod cached;
mod choice;
mod conditioning;
mod covariance;
mod dense;
mod factorization;
mod grid;
mod inducing;
mod jitter;
mod plan;
mod query;
mod solution;
mod solved;
mod state_space;
#[cfg(test)]
mod tests;
mod vecchia;

pub use solution::LikelihoodTerms;

pub(crate) use cached::CachedCovariance;
pub(crate) use choice::check_neighbors;
pub(crate) use conditioning::Evidence;
pub(crate) use covariance::{Covariance, Gram};
pub(crate) use dense::{Precision, Probes, Weights};
pub(crate) use factorization::{Derivatives, Effort, Root, Workspace};
#[cfg(feature = "serde")]
pub(crate) use inducing::SavedInducing;
pub(crate) use inducing::{INDUCING, InducingPoints, choose_for_bound};
pub(crate) use jitter::{LARGEST_MISS, System, undetermined};
pub(crate) use plan::{Plan, search_jitter};
pub(crate) use query::{Moments, PredictSlopes, Query};
pub(crate) use solution::Solution;
pub(crate) use solved::Solved;
pub(crate) use state_space::{Ahead, Frontier, Readings};
