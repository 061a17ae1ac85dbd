//! Forecasts of a time series, from raw times and values.
//!
//! A [`Forecaster`] averages a few Gaussian processes that each have a trend, seasons, short-lived changes and noise. It finds the
//! periods, the scale on which the parts add up, and any outliers and level shifts.
//!
//! ```
//! use covary::forecast::Forecaster;
//!
//! let months = Vec::from_iter((0..72).map(f64::from));
//! let sales = Vec::from_iter(months.iter().map(|t| 200.0 + 2.0 * t + 30.0 * (t % 12.0 - 6.0).abs() + 5.0 * (t * t).sin()));
//! let posterior = Forecaster::new().fit(&months, &sales)?;
//! assert_eq!(posterior.periods(), [12.0]);
//!
//! let (lower, upper) = posterior.predict_observed(&[72.0, 73.0])?.interval(0.95)?;
//! assert!(lower[0] < 524.0 && 524.0 < upper[0]);
//! # Ok::<(), covary::Error>(())
//! ```

mod anomalies;
mod averaging;
mod backtest;
mod components;
mod description;
mod fitting;
mod harmonics;
mod member;
mod noise;
mod periods;
mod pilot;
mod posterior;
mod prediction;
mod prior;
mod profile;
#[cfg(feature = "serde")]
mod saved;
mod series;
mod structure;
mod transform;
mod update;

pub use backtest::Backtest;
pub use components::Components;
pub use posterior::ForecastPosterior;
pub use prediction::Forecast;
pub use prior::{Forecaster, Scale};
