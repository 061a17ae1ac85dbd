//! What a single kernel implements, and the parts that several of them are made from.

mod contraction;
mod frame;
pub(crate) mod hyper_dual;
mod markov;
mod phases;
mod radial;
#[cfg_attr(not(feature = "serde"), allow(dead_code))]
mod spec;
mod spectrum;
mod traits;

pub(crate) use contraction::{Contraction, Products};
pub(crate) use frame::{Frame, Placement};
pub(crate) use hyper_dual::{HyperDual, HyperDuals, Moving, unit_tangents};
pub(crate) use markov::{Cascade, FORGOTTEN, MarkovProcess, MarkovTerm};
pub(crate) use phases::{Phases, fold_squared_sines, reduced_turns};
pub(crate) use radial::{DrawPrecision, MOST_COLUMNS, Radial, Scales, Shape};
pub(crate) use spec::{KernelSpec, KeyType, KeyValue, Settings};
pub(crate) use spectrum::{FeatureFactor, FeatureSampler, HighFrequencies};
pub(crate) use traits::{
    BuiltIn, FLOPS_PER_ENTRY, Framed, InputDerivatives, Leaf, Spectrum, provides,
};
