//! What a forecaster found, in plain words.

use super::member::Model;
use super::posterior::ForecastPosterior;
use super::structure::Habit;
use crate::Result;
use crate::error::counted;
use crate::fit::{ParamTable, Warning, listed};
use crate::numeric::vector;
use crate::params::significant;
use nalgebra::DMatrix;
use std::fmt;

impl ForecastPosterior {
    /// Points at these times, with each covariate at its median.
    fn usual(&self, times: &[f64]) -> DMatrix<f64> {
        let medians = &self.structure.medians;
        DMatrix::from_fn(times.len(), medians.len() + 1, |i, j| {
            if j == 0 { times[i] } else { medians[j - 1] }
        })
    }

    fn findings(&self) -> Result<Vec<String>> {
        let (structure, three) = (&self.structure, |value: f64| significant(value, 3));
        let parts = self.later.iter().chain([&*self.fitted]).filter(|part| part.len() > 0);
        let end = parts.map(|part| part.x.column(0).max()).fold(f64::MIN, f64::max);
        let trend = self.components(&self.usual(&[end, end + structure.spacing]))?.trend().clone();
        let (level, slope) = (significant(trend[0], 5), (trend[1] - trend[0]) / structure.spacing);
        let has_trend = self.members[0].choice.habit != Habit::Level;
        let mut lines = vec![match (has_trend, slope < 0.0) {
            (false, _) => format!("trend: none to speak of; the level is now {level}"),
            (true, is_falling) => {
                let verb = if is_falling { "falling" } else { "rising" };
                format!(
                    "trend: now at {level}, and {verb} by {} in each unit of time",
                    three(slope.abs())
                )
            }
        }];

        let origin =
            if self.forecaster.periods.is_some() { "as given" } else { "found in the data" };
        for (index, period) in self.periods().into_iter().enumerate() {
            let steps = (period / structure.spacing).round().clamp(2.0, 200.0);
            let times = Vec::from_iter(
                (1..=steps as u32).map(|step| end + f64::from(step) / steps * period),
            );
            let season = &self.components(&self.usual(&times))?.seasons()[index].clone();
            let [period, low, high] =
                [significant(period, 5), three(season.min()), three(season.max())];
            lines.push(format!("season: a period of {period}, {origin}, which next runs from {low} to {high} about the trend"));
        }
        if structure.seasons.is_empty() {
            lines.push("season: none".into());
        }

        for (column, &median) in (1..).zip(&structure.medians) {
            if structure.ignored.contains(&column) {
                lines.push(format!(
                    "column {column}: ignored, since it is constant or follows from the others"
                ));
                continue;
            }
            // On logs the effect is not in proportion, so it is that of a usual step.
            let steps = Vec::from_iter(
                self.fitted
                    .points()
                    .column(column)
                    .iter()
                    .map(|own| own - median)
                    .filter(|&step| step != 0.0),
            );
            let [down, up] =
                if steps.is_empty() { [1.0; 2] } else { vector::quantiles(&steps, [0.25, 0.75]) };
            let (mut point, step) = (self.usual(&[end]), if up > 0.0 { up } else { down });
            point[column] += step;
            let [effect, from, to] = [
                three(self.components(&point)?.covariates()[0]),
                significant(median, 5),
                significant(point[column], 5),
            ];
            lines.push(format!("column {column}: adds {effect} as it goes from {from} to {to}"));
        }
        if let Some((time, factor)) = structure
            .noise_factors
            .recent
            .filter(|_| matches!(self.members[0].model, Model::Gaussian(_)))
        {
            lines.push(format!(
                "noise: larger since time {time}, so intervals are {} times as wide",
                significant(factor.sqrt(), 2)
            ));
        }
        for &time in &structure.shifts {
            let sides = self.components(&self.usual(&[time.next_down(), time]))?.trend().clone();
            lines.push(format!("level shift: by {} at time {time}", three(sides[1] - sides[0])));
        }
        if !self.outliers.is_empty() {
            lines.push(format!("outliers: rows {} are set aside", listed(&self.outliers)));
        }
        Ok(lines)
    }
}

/// What it found, and the parameters of its likeliest model.
impl fmt::Display for ForecastPosterior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [rows, given] = self.counts;
        let missing =
            if given > rows { format!(", with {} missing", given - rows) } else { String::new() };
        writeln!(f, "Forecast from {}{missing}", counted(rows, "value"))?;
        let shares = self
            .scales()
            .into_iter()
            .map(|(scale, weight)| format!("{scale} ({:.0}%)", 100.0 * weight));
        writeln!(f, "models: of {}", Vec::from_iter(shares).join(", "))?;
        match self.findings() {
            Ok(lines) => lines.iter().try_for_each(|line| writeln!(f, "{line}"))?,
            Err(error) => writeln!(f, "its parts cannot be shown: {error}")?,
        }
        write!(f, "\nThe likeliest model, of {}:", self.members[0].choice.transform.scale)?;
        let bare = Vec::from_iter(self.params().iter().cloned().map(|mut named| {
            named.param.prior = None;
            named
        }));
        ParamTable::new(&bare, None).fmt(f)?;
        // The other warnings come from its short searches, and say nothing about the forecast.
        match self
            .fit_report()
            .is_some_and(|own| own.warnings().contains(&Warning::ConstantTargets))
        {
            true => write!(f, "\n\nwarning: {}", Warning::ConstantTargets),
            false => Ok(()),
        }
    }
}
