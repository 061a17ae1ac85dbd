//! What the Rust workers share.

pub mod exact;
pub mod timing;
