//! What a single kernel implements, and the parts that several of them are made from.

mod contraction;
mod frame;
pub(crate) mod hyper_dual;
pub(crate) mod lag;
mod markov;
mod markov_term;
pub(crate) mod oscillator;
mod phases;
mod planar;
mod radial;
mod scales;
#[cfg_attr(not(feature = "serde"), allow(dead_code))]
mod spec;
mod spectrum;
mod traits;

pub(crate) use contraction::{Contraction, Products};
pub(crate) use frame::{Frame, Placement};
pub(crate) use hyper_dual::{HyperDual, HyperDualSink, HyperDuals, Moving, unit_tangents};
pub(crate) use markov::{Cascade, FORGOTTEN, MarkovProcess};
pub(crate) use markov_term::MarkovTerm;
pub(crate) use oscillator::Oscillator;
pub(crate) use phases::{Phases, fold_squared_sines, reduced_turns};
pub(crate) use planar::{PlanarFormula, PlanarProcess, Step};
pub(crate) use radial::{DrawPrecision, Radial, Shape};
pub(crate) use scales::{MOST_COLUMNS, Scales, with_angle};
pub(crate) use spec::{KernelSpec, KeyType, KeyValue, Settings};
pub(crate) use spectrum::{FeatureFactor, FeatureSampler, HighFrequencies};
pub(crate) use traits::{
    BuiltIn, FLOPS_PER_ENTRY, Framed, InputDerivatives, Leaf, Spectrum, one_column, provides,
};
