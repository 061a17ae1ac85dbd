//! Observation models: p(y | f) for one row, a file each.

mod beta;
mod binomial;
mod family;
mod link;
mod log_normal;
mod logistic;
mod model;
mod negative_binomial;
mod poisson;
mod probit;
mod student_t;
#[cfg(test)]
mod tests;
mod varying_noise;
mod warped;

pub(crate) use beta::BETA;
pub(crate) use binomial::BINOMIAL;
pub(crate) use family::{Conditional, Description, Scatter, Support};
pub(crate) use link::Link;
pub(crate) use log_normal::LOG_NORMAL;
pub(crate) use logistic::Logistic;
pub(crate) use model::{Datum, Expansion, ObservationModel};
pub(crate) use negative_binomial::NEGATIVE_BINOMIAL;
pub(crate) use poisson::POISSON;
pub(crate) use probit::Probit;
pub(crate) use student_t::{STUDENT_T, row_weight};
pub(crate) use varying_noise::{VARYING_NOISE, default_noise_kernel, noise_mixture};
pub(crate) use warped::WARPED;

#[cfg(feature = "serde")]
pub(crate) static FAMILIES: [&Description; 8] = [
    &STUDENT_T,
    &POISSON,
    &NEGATIVE_BINOMIAL,
    &BINOMIAL,
    &BETA,
    &LOG_NORMAL,
    &WARPED,
    &VARYING_NOISE,
];
