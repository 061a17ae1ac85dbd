//! Hyperparameters: their values, bounds, priors, ties, names and kinds.

mod digits;
mod kind;
mod named;
mod param;
mod prior;
mod table;
mod tabulated;
mod transform;

pub use kind::{Domain, Kind};
pub use named::NamedParam;
pub use param::{Param, ParamChange};
pub use prior::Prior;

pub(crate) use digits::significant;
pub(crate) use kind::{Role, Sphere};
#[cfg(feature = "serde")]
pub(crate) use prior::Family;
pub(crate) use table::{Table, UniqueNames};
pub(crate) use tabulated::Tabulated;
pub(crate) use transform::Transform;
