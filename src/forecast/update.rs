//! New rows for a fitted forecaster.

use super::anomalies::{RUN, outlier_score};
use super::member::Member;
use super::posterior::ForecastPosterior;
use crate::Result;
use crate::data::{Inputs, Observations, Outputs, ensure_columns};
use crate::distribution::scores::Marginals;
use crate::distribution::{Marginal, Tail};
use crate::fit::FitOptions;
use crate::numeric::normal;

/// A larger batch is fitted afresh.
const MOST_ROWS: usize = 256;
/// So is a series with so many new outliers among so many rows.
const CROWD: (usize, usize) = (4, 20);

impl ForecastPosterior {
    /// Takes in more of the series. On a long one, each row at its end takes constant time, unless they are counts.
    ///
    /// A row that is far from its forecast is set aside as an outlier. It [fits afresh](Self::refit) after three of those in a
    /// row or four in twenty, for an event that is new or surprises it, for a value that its scale cannot take, for a batch of over 256 rows,
    /// and each time that the series has grown by half.
    ///
    /// ```
    /// use covary::forecast::Forecaster;
    ///
    /// let days = Vec::from_iter((0..40).map(f64::from));
    /// let mut posterior = Forecaster::new().fit(&days, &Vec::from_iter(days.iter().map(|day| 50.0 + (day * day).sin())))?;
    /// posterior.update(&[40, 41, 42, 43], &[80.3, 79.5, 80.1, 80.6])?;
    /// assert_eq!(posterior.level_shifts(), [40.0]);
    /// # Ok::<(), covary::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`Forecaster::fit`](super::Forecaster::fit), and if the columns differ from those held. The model is then as it was.
    pub fn update(
        &mut self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
    ) -> Result<()> {
        let more = self.forecaster.read(x, y)?;
        if more.len() > 0 {
            ensure_columns("columns in x", self.fitted.x.ncols(), more.x.ncols())?;
        }
        let is_due =
            more.len() > MOST_ROWS || 2 * (self.counts[0] + more.len()) > 3 * self.fitted.len();
        match if is_due { None } else { self.followed_by(&more)? } {
            Some((members, outliers)) => {
                self.members = members;
                self.outliers.extend(outliers);
                self.counts = [self.counts[0] + more.len(), self.counts[1] + more.given_len()];
                self.later.push(more);
            }
            None => {
                *self =
                    self.forecaster.fit_to(self.data()?.followed_by(&more)?, &FitOptions::new())?
            }
        }
        Ok(())
    }

    /// Chooses and fits its models again, from all the rows that it has been given.
    ///
    /// # Errors
    /// As [`Forecaster::fit`](super::Forecaster::fit). The model is then as it was.
    pub fn refit(&mut self) -> Result<()> {
        self.forecaster.fit_to(self.data()?, &FitOptions::new()).map(|fitted| *self = fitted)
    }

    /// Whether the `latest` of its outliers are too many: a run of them, or several among a few rows since the fit.
    fn are_news(&self, latest: &[usize]) -> bool {
        let mut back = latest.iter().rev().chain(self.outliers.iter().rev());
        let last = back.next().copied().unwrap_or_default();
        let is_run = back.clone().nth(RUN - 2).is_some_and(|&row| last - row == RUN - 1);
        is_run
            || back
                .nth(CROWD.0 - 2)
                .is_some_and(|&row| last - row < CROWD.1 && row >= self.fitted.given_len())
    }

    /// The members with `more` rows, and the outliers among those. `None` if they call for a new fit.
    fn followed_by(&self, more: &Observations) -> Result<Option<(Vec<Member>, Vec<usize>)>> {
        let (mut members, mut outliers, structure) =
            (None::<Vec<Member>>, Vec::new(), &self.structure);
        let least = normal::cdf(-outlier_score(self.fitted.len()));
        for index in 0..more.len() {
            let (row, held) = (
                Observations { rows: vec![0], ..more.select(&[index]) },
                members.as_ref().unwrap_or(&self.members),
            );
            let forecast = self.forecast_by(held, &row.x, true)?;
            let (marginal, y) = (forecast.at(0, None), row.y[0]);
            let is_first = |&column: &usize| {
                structure.ignored.contains(&column)
                    && row.x[column] != structure.medians[column - 1]
            };
            let is_far = marginal.tail(Tail::Lower, y).min(marginal.tail(Tail::Upper, y)) < least;
            let is_marked = structure.marks(row.points(), 0);
            if is_far && !is_marked {
                outliers.push(self.counts[1] + more.rows[index]);
                if self.are_news(&outliers) {
                    return Ok(None);
                }
            } else if is_far
                || structure.events.iter().any(is_first)
                || !held.iter().all(|member| member.choice.transform.takes(y))
            {
                return Ok(None);
            } else {
                members = Some(
                    held.iter().map(|member| member.followed_by(&row)).collect::<Result<_>>()?,
                );
            }
        }
        Ok(Some((members.unwrap_or_else(|| self.members.clone()), outliers)))
    }
}
