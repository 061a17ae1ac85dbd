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
mod scatter;
mod track;

pub use anomaly::{Anomaly, AnomalyDetector};
pub use classifier::FlowClassifier;
pub use field::FlowField;
pub use prior::Flow;
pub use track::Motion;
