//! Positive targets whose logarithm is f plus Gaussian noise.

use super::link::Log;
use super::{Description, Scatter, Support};
use crate::data::Known;

pub(crate) static LOG_NORMAL: Description = Description {
    name: "log_normal",
    support: Support::Positive,
    accepts: Known::Nothing,
    link: &Log,
    scatter: Scatter::Gaussian,
    params: |_| Vec::new(),
};
