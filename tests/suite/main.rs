//! The tests of the public API, as one program so that they build and link once.

mod api;
mod bad_input;
mod common;
mod control;
mod custom_kernels;
mod fitting;
mod numerics;
mod oracles;
mod properties;
mod raw_data;
mod sampling;
mod search;
mod threads;
mod trials;
mod units;
