//! A kernel chosen from the data.
//!
//! [`Gp::auto`](crate::Gp::auto) is one quick call for any table. A [`KernelSearch`] takes longer, and says what structure it found.

mod default;
mod description;
mod expression;
mod moves;
mod search;

pub use default::default_kernel;
pub use search::{KernelSearch, SearchResult};
