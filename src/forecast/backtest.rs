//! Forecasts of a series' own past, from rolling origins.

use super::prior::Forecaster;
use super::series::sorted;
use crate::data::{Inputs, Outputs};
use crate::distribution::scores::Marginals;
use crate::distribution::{Marginal, Tail, check_probability};
use crate::error::counted;
use crate::fit::{FitOptions, write_table};
use crate::numeric::parallel;
use crate::params::significant;
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};
use std::fmt;

/// How a forecaster did on a series' own past. Each score has an entry for each horizon, from one row ahead on.
///
/// It prints as a table of them.
///
/// ```
/// use covary::forecast::Forecaster;
///
/// let weeks = Vec::from_iter((0..60).map(f64::from));
/// let y = Vec::from_iter(weeks.iter().map(|week| 100.0 + week + (week * week).sin()));
/// let backtest = Forecaster::new().with_periods([0.0; 0]).backtest(&weeks, &y, 4, 10)?;
/// println!("{backtest}");
/// assert!(backtest.rmse()[3] < 1.2 && backtest.coverage(0.95)?[3] >= 0.9);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Backtest {
    origins: Vec<f64>,
    /// A row for each horizon, and a column for each origin.
    errors: DMatrix<f64>,
    crps: DMatrix<f64>,
    /// The lesser of the forecast's two tails at the target.
    tails: DMatrix<f64>,
}

impl Forecaster {
    /// Forecasts the next `horizon` rows from each of some `origins`, which are spread over the later half of the series. Each
    /// has a fit of its own, to the rows before it alone. There are fewer origins if there is no room for so many.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), and if either number is 0 or the horizon is over half of the rows.
    pub fn backtest(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
        horizon: usize,
        origins: usize,
    ) -> Result<Backtest> {
        let data = sorted(&self.read(x, y)?);
        let (n, times) = (data.len(), data.x.as_slice());
        // Rows at one time stay together.
        let places = Vec::from_iter(
            (n.div_ceil(2).max(1)..=n.saturating_sub(horizon.max(1)))
                .filter(|&row| times[row - 1] < times[row]),
        );
        if horizon == 0 || origins == 0 || places.is_empty() {
            let reason = format!(
                "it has a horizon of {horizon} and {}, on {data}; give at least 1 of each, and a horizon of under half the rows",
                counted(origins, "origin")
            );
            return Err(Error::argument("backtest", reason));
        }
        let count = origins.min(places.len());
        let cuts =
            Vec::from_iter((0..count).rev().map(|back| {
                places[places.len() - 1 - back * (places.len() - 1) / (count - 1).max(1)]
            }));
        let scores = parallel::map(&cuts, 1e7 * (n * count) as f64, |&cut| {
            let mut past = data.select(&Vec::from_iter(0..cut));
            past.rows = (0..cut).collect();
            let next = data.select(&Vec::from_iter(cut..cut + horizon));
            let forecast = self.fit_to(past, &FitOptions::new())?.predict_observed(&next.x)?;
            Ok(Vec::from_iter(next.y.iter().enumerate().map(|(row, &y)| {
                let marginal = forecast.at(row, None);
                [
                    y - forecast.mean()[row],
                    marginal.crps(y),
                    marginal.tail(Tail::Lower, y).min(marginal.tail(Tail::Upper, y)),
                ]
            })))
        });
        let scores = scores.into_iter().collect::<Result<Vec<_>>>()?;
        let [errors, crps, tails] =
            [0, 1, 2].map(|k| DMatrix::from_fn(horizon, count, |i, j| scores[j][i][k]));
        Ok(Backtest {
            origins: cuts.iter().map(|cut| times[cut - 1]).collect(),
            errors,
            crps,
            tails,
        })
    }
}

impl Backtest {
    /// The last time that each forecast had seen.
    pub fn origins(&self) -> &[f64] {
        &self.origins
    }

    /// The mean absolute error of the forecast's mean.
    pub fn mae(&self) -> DVector<f64> {
        self.errors.abs().column_mean()
    }

    /// Its root mean square error.
    pub fn rmse(&self) -> DVector<f64> {
        self.errors.map(|error| error * error).column_mean().map(f64::sqrt)
    }

    /// The mean continuous ranked probability score.
    pub fn crps(&self) -> DVector<f64> {
        self.crps.column_mean()
    }

    /// The share of the targets that lay within the central interval for `level`.
    ///
    /// # Errors
    /// If `level` is not strictly between 0 and 1.
    pub fn coverage(&self, level: f64) -> Result<DVector<f64>> {
        check_probability("level", level).map(|()| self.within(level))
    }

    fn within(&self, level: f64) -> DVector<f64> {
        self.tails.map(|tail| f64::from(tail >= 0.5 * (1.0 - level))).column_sum()
            / self.origins.len() as f64
    }
}

impl fmt::Display for Backtest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Backtest from {}", counted(self.origins.len(), "origin"))?;
        let (scores, shares) =
            ([self.mae(), self.rmse(), self.crps()], [0.8, 0.95].map(|level| self.within(level)));
        let row = |i: usize| {
            let [mae, rmse, crps] = scores.each_ref().map(|score| significant(score[i], 4));
            let [narrow, wide] = shares.each_ref().map(|share| format!("{:.2}", share[i]));
            [(i + 1).to_string(), mae, rmse, crps, narrow, wide, String::new()]
        };
        write_table(
            f,
            ["rows ahead", "MAE", "RMSE", "CRPS", "in 80%", "in 95%", ""],
            (0..self.errors.nrows()).map(row),
        )
    }
}
