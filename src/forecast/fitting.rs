//! From raw rows to a fitted forecaster.

use super::pilot::Pilot;
use super::posterior::ForecastPosterior;
use super::prior::Forecaster;
use super::series::{check_rows, sorted};
use crate::data::{Inputs, Observations, Outputs};
use crate::fit::FitOptions;
use crate::numeric::memory;
use crate::{Error, Result};

const EVALUATIONS: usize = 30;

impl Forecaster {
    /// Chooses and fits the models of the values `y` at the times in `x`.
    ///
    /// # Errors
    /// If the data or a period is invalid, if there are under three values more than there are covariates, if all are at one
    /// time, if one does not suit a scale that was set, if they carry known noise, or if the work would pass the memory limit.
    pub fn fit(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
    ) -> Result<ForecastPosterior> {
        self.fit_with(x, y, FitOptions::new())
    }

    /// [`fit`](Self::fit), with options. Every search is local, and a limit on evaluations is for each.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), and if a limit in the options is 0 or the objective is not the default.
    pub fn fit_with(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
        options: FitOptions<'_>,
    ) -> Result<ForecastPosterior> {
        self.fit_to(self.read(x, y)?, &options)
    }

    pub(super) fn read(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
    ) -> Result<Observations> {
        let data = Observations::with_gaps(x, y)?;
        if data.has_known_noise() {
            return Err(Error::argument(
                "known noise",
                "a forecaster learns its noise; leave it out, or use a `Gp`",
            ));
        }
        let fault = |(y, row): (&f64, &usize)| {
            let (scale, needed) = self.scale.and_then(|scale| Some((scale, scale.fault(*y)?)))?;
            Some(format!(
                "row {row} is {y}, but for {scale} each must be {needed}; set another scale, or none"
            ))
        };
        match data.y.iter().zip(&data.rows).find_map(fault) {
            Some(reason) => Err(Error::argument("y", reason)),
            None => Ok(data),
        }
    }

    pub(super) fn fit_to(
        &self,
        given: Observations,
        options: &FitOptions<'_>,
    ) -> Result<ForecastPosterior> {
        self.check()?;
        options.ensure_likelihood("a forecaster")?;
        options.check()?;
        memory::check(
            "the forecaster",
            9.0 * given.size(),
            self.memory_limit,
            "use fewer rows or covariates",
        )?;
        let data = sorted(&given);
        check_rows(&data)?;
        let options = options.timed().localised().plug_in().within(EVALUATIONS);
        let mut pilot = Pilot::new(self, data, options.unwatched());
        // Its last fits are made again only for a user who is watching.
        let trials = pilot.choose_structure()?.filter(|_| !options.is_watched());
        let trials = trials
            .map_or_else(|| pilot.trials(&pilot.structure, &pilot.sampled(), &options), Ok)?;
        let members = pilot.members(trials)?;
        pilot.outliers.sort_unstable();
        Ok(ForecastPosterior::new(self.clone(), pilot.structure, members, given, pilot.outliers))
    }
}
