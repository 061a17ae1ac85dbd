//! What a user can tell the forecaster.

use crate::fit::model_methods;
use crate::numeric::memory;
use crate::{Error, Result};
use std::borrow::Borrow;
use std::fmt;

const MOST_PERIODS: usize = 8;

/// A model of a time series that needs no kernel.
///
/// Its points are times, in any unit and order, evenly spaced or not. In a table, column 0 is the time and the others are
/// covariates, each with a linear effect. Targets that are NaN are missing.
///
/// ```
/// use covary::forecast::Forecaster;
///
/// let on_offer = |day: f64| f64::from(day % 10.0 == 3.0);
/// let days = Vec::from_iter((0..60).map(f64::from).map(|day| [day, on_offer(day)]));
/// let sold = Vec::from_iter(days.iter().map(|[day, offer]| 90.0 + 3.0 * (day % 7.0) + 40.0 * offer + (day * day).sin()));
///
/// let posterior = Forecaster::new().with_periods([7.0]).fit(&days, &sold)?;
/// let next = posterior.predict_observed(&[[60.0, 0.0], [60.0, 1.0]])?;
/// assert!((next.mean()[1] - next.mean()[0] - 40.0).abs() < 3.0);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Forecaster {
    pub(super) periods: Option<Vec<f64>>,
    pub(super) scale: Option<Scale>,
    pub(super) memory_limit: u64,
}

/// The scale on which a series' trend, seasons and noise add up.
///
/// ```
/// use covary::forecast::{Forecaster, Scale};
///
/// let doubling = Forecaster::new().with_scale(Scale::Log).fit(&[0, 1, 2, 3, 4, 5], &[1.0, 2.1, 3.9, 8.2, 15.8, 32.0])?;
/// assert_eq!(doubling.scales(), [(Scale::Log, 1.0)]);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
#[non_exhaustive]
pub enum Scale {
    /// The values as they are.
    Linear,
    /// Their square roots, for values that are not negative and whose swings grow somewhat with the level.
    SquareRoot,
    /// Their logarithms, for positive values whose swings are in proportion to the level.
    Log,
    /// Whole numbers: negative binomial ones about a level, or with a trend, the scales above rounded.
    Counts,
}

impl Scale {
    /// What it needs of a target, if that is not so of `y`.
    pub(super) fn fault(self, y: f64) -> Option<&'static str> {
        match self {
            Self::SquareRoot if y < 0.0 => Some("not negative"),
            Self::Log if y <= 0.0 => Some("positive"),
            Self::Counts if y < 0.0 || y.fract() != 0.0 => Some("whole and not negative"),
            _ => None,
        }
    }
}

impl Forecaster {
    /// One that finds its own periods and scale.
    pub fn new() -> Self {
        Self { periods: None, scale: None, memory_limit: memory::DEFAULT_LIMIT }
    }

    /// Sets the periods of the seasons, in the times' unit, so that it looks for no others. There may be up to eight, or none.
    #[must_use]
    pub fn with_periods(self, periods: impl IntoIterator<Item: Borrow<f64>>) -> Self {
        let periods = periods.into_iter().take(MOST_PERIODS + 1).map(|period| *period.borrow());
        Self { periods: Some(periods.collect()), ..self }
    }

    /// Sets the one scale that it uses.
    #[must_use]
    pub fn with_scale(self, scale: Scale) -> Self {
        Self { scale: Some(scale), ..self }
    }

    model_methods!(with_memory_limit);

    pub(super) fn check(&self) -> Result<()> {
        let periods = self.periods.as_deref().unwrap_or_default();
        let reason = match periods.iter().find(|period| !(period.is_normal() && **period > 0.0)) {
            Some(period) => format!("one is {period:?}, but each must be positive and finite"),
            None if periods.len() > MOST_PERIODS => {
                format!("there are more than {MOST_PERIODS}; give fewer")
            }
            None => return Ok(()),
        };
        Err(Error::argument("periods", reason))
    }
}

impl Default for Forecaster {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Display for Scale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Linear => "the values",
            Self::SquareRoot => "square roots",
            Self::Log => "logs",
            Self::Counts => "counts",
        })
    }
}

impl fmt::Display for Forecaster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let periods = self.periods.as_ref().map_or("to be found".into(), |own| format!("{own:?}"));
        let scale = self.scale.map_or("to be chosen".into(), |own| own.to_string());
        write!(f, "Forecaster\nperiods: {periods}\nscale: {scale}")
    }
}
