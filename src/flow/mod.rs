//! Flow fields from tracks: Gaussian process regression flow, the method of Kim, Lee and Essa (2011).
//!
//! A *track* is any [`Inputs`](crate::data::Inputs) whose rows are (u, v, t): two or more coordinates
//! in one unit, and then a time. Tracks may differ in length and sampling rate. Rows are sorted by
//! time, and those with the same time are averaged.
//!
//! Each track is cut into the same number of steps. A step's *phase* is how far along the track it
//! lies, from 0 to 1. Each component of the velocity is then a GP on (u, v, phase).
//!
//! | To | Use |
//! |---|---|
//! | Learn a field | [`Flow::fit`] |
//! | Read it, or continue a track | [`FlowField`] |
//! | Classify tracks, or their beginnings | [`Flow::fit_classes`], [`FlowClassifier`] |
//! | Flag unusual tracks | [`FlowField::calibrate`], [`AnomalyDetector`] |

mod anomaly;
mod classifier;
mod corridor;
mod field;
mod likelihood;
mod paths;
mod prior;
#[cfg(feature = "serde")]
mod saved;
mod scaling;
mod track;

pub use anomaly::{Anomaly, AnomalyDetector};
pub use classifier::FlowClassifier;
pub use field::FlowField;
pub use prior::Flow;
pub use track::Motion;

/// The value that this `fraction` of some `sorted` values lie at or below.
fn quantile(sorted: &[f64], fraction: f64) -> f64 {
    sorted[((fraction * sorted.len() as f64) as usize).min(sorted.len() - 1)]
}

fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values
}
