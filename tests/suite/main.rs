//! The tests of the public API, as one program so that they build and link once.

mod api;
#[cfg(feature = "ndarray")]
mod arrays;
mod bad_input;
mod bayes_opt;
mod categories;
mod classification;
mod common;
mod compact_and_brownian;
mod components;
mod control;
mod custom_kernels;
#[allow(dead_code)]
mod emulation;
mod every_model;
mod family_data;
mod fidelities;
mod fitting;
mod flow;
mod forecast;
#[cfg(feature = "serde")]
mod formats;
mod functions;
mod generalized;
mod geostatistics;
mod gradients;
mod grids;
mod intervals;
mod kernel_search;
mod known_noise;
mod linear;
mod local;
mod maps;
#[cfg(feature = "mcmc")]
mod mcmc;
mod misfit_data;
mod misfits;
mod multi_output;
mod multi_view;
#[cfg(feature = "neural")]
mod neural;
#[cfg(feature = "neural")]
mod neural_training;
mod numerics;
mod oracles;
mod origins;
mod pitfalls;
mod properties;
mod raw_data;
mod sampling;
#[cfg(feature = "serde")]
mod saving;
#[allow(dead_code)]
mod scant;
mod scores;
mod search;
mod series_kernels;
mod shortcuts;
mod slopes;
mod sparse;
mod state_space;
mod state_space_models;
mod streaming;
mod surrogates;
mod suspect_rows;
mod threads;
mod trials;
mod units;
mod updates;
mod validation;
mod vecchia;
