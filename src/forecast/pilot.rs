//! Trial fits that settle a series' seasons, outliers and level shifts.

use super::anomalies::{self, Anomaly, RUN};
use super::member::{Trial, transformed};
use super::periods;
use super::prior::{Forecaster, Scale};
use super::series::{SAMPLE, check_rows, sample};
use super::structure::{Habit, Season, Structure};
use super::transform::Transform;
use crate::Result;
use crate::data::{Observations, other_rows};
use crate::fit::FitOptions;
use crate::numeric::parallel;

const MOST_SHIFTS: usize = 6;
const MOST_ROUNDS: usize = 10;
/// The rounds in which anomalies are sought on every scale.
const SETTLING_ROUNDS: usize = 2;

pub(super) struct Pilot<'a> {
    pub forecaster: &'a Forecaster,
    pub structure: Structure,
    pub options: FitOptions<'static>,
    /// Sorted, and less the outliers, which go by their numbers as given.
    pub data: Observations,
    pub outliers: Vec<usize>,
}

impl<'a> Pilot<'a> {
    pub fn new(
        forecaster: &'a Forecaster,
        data: Observations,
        options: FitOptions<'static>,
    ) -> Self {
        let structure = Structure::new(&data, forecaster.memory_limit);
        Self { forecaster, structure, options, data, outliers: Vec::new() }
    }

    /// Returns the last trials, if they are of the structure and the rows that it ended with.
    pub fn choose_structure(&mut self) -> Result<Option<Vec<Trial>>> {
        let whole = self.data.clone();
        self.choose_seasons()?;
        let mut trials = self.remove_anomalies()?;
        if self.forecaster.periods.is_none() && self.finds_hidden_seasons(whole.clone())? {
            trials = self.remove_anomalies()?;
        }
        Ok(if self.restores_peaks(whole)? { None } else { trials })
    }

    pub fn sampled(&self) -> Observations {
        self.data.select(&sample(self.data.len()))
    }

    /// Those that the targets allow, and that would differ.
    fn transforms(&self) -> Vec<Transform> {
        let y = &self.data.y;
        let scales = match self.forecaster.scale {
            Some(Scale::Counts) => vec![Scale::Linear, Scale::SquareRoot],
            Some(scale) => vec![scale],
            None if y.min() < 0.0 || y.max() <= 1.02 * y.min() => vec![Scale::Linear],
            None if y.min() == 0.0 => vec![Scale::Linear, Scale::SquareRoot],
            None => vec![Scale::Linear, Scale::SquareRoot, Scale::Log],
        };
        scales.into_iter().map(|scale| Transform::new(scale, y.as_slice())).collect()
    }

    /// A fit on each scale, the likeliest first.
    pub fn trials(
        &self,
        structure: &Structure,
        data: &Observations,
        options: &FitOptions<'_>,
    ) -> Result<Vec<Trial>> {
        fitted_on(&self.transforms(), structure, data, options)
    }

    /// The fit on the likeliest scale.
    fn likeliest(&self, structure: &Structure, data: &Observations) -> Result<Trial> {
        Ok(self.trials(structure, data, &self.options)?.swap_remove(0))
    }

    fn choose_seasons(&mut self) -> Result<()> {
        let plain = Structure { seasons: Vec::new(), ..self.structure.clone() };
        let (n, rows) = (self.data.len(), sample(self.data.len()));
        let tamed = || Observations {
            y: anomalies::winsorised(self.data.y.as_slice()),
            ..self.data.clone()
        };
        let mut base = None;
        let seasons = match &self.forecaster.periods {
            Some(periods) => {
                // On a grid, a season of one step is a constant.
                let shown =
                    periods.iter().filter(|&&period| (period / plain.spacing - 1.0).abs() > 0.1);
                shown.map(|&period| Season::new(period, false)).collect()
            }
            None => {
                let tamed = tamed();
                let transform =
                    base.insert(self.likeliest(&plain, &tamed.select(&rows))?).choice.transform;
                periods::find(&plain, &transformed(&tamed, transform), &rows, &self.options)?
            }
        };
        let mut structure = Structure { seasons, ..plain.clone() };
        if !structure.give_all_harmonics(n) {
            let base = base.map_or_else(|| self.likeliest(&plain, &tamed().select(&rows)), Ok)?;
            structure.thin_harmonics(&base.posterior, n);
        }
        self.structure = structure;
        Ok(())
    }

    /// Outliers and shifts can hide a season, whose peaks may in turn have passed for outliers. If there is one, it goes back to
    /// the `whole` of the rows.
    fn finds_hidden_seasons(&mut self, whole: Observations) -> Result<bool> {
        let (before, has_shifts) = (self.structure.clone(), !self.structure.shifts.is_empty());
        if !has_shifts && (self.outliers.is_empty() || whole.len() > SAMPLE) {
            return Ok(false);
        }
        self.choose_seasons()?;
        let cleaned = std::mem::replace(&mut self.data, whole);
        if self.structure.seasons.is_empty() && has_shifts {
            self.choose_seasons()?;
        }
        let is_found = self.structure.seasons.len() > before.seasons.len();
        match is_found {
            true => (self.outliers, self.structure.shifts) = Default::default(),
            false => (self.data, self.structure) = (cleaned, before),
        }
        Ok(is_found)
    }

    pub fn drop_rows(&mut self, rows: &[usize]) {
        self.outliers.extend(rows.iter().map(|&row| self.data.rows[row]));
        self.data = self.data.select(&other_rows(self.data.len(), rows));
    }

    /// Outliers that come once in each season, or each turn of the calendar, are peaks. If there are such it goes back to the `whole`
    /// of the rows, with a season for them if it may choose one and can afford their harmonics.
    fn restores_peaks(&mut self, whole: Observations) -> Result<bool> {
        let mut dropped = self.outliers.clone();
        dropped.sort_unstable();
        let rows = Vec::from_iter(
            (0..whole.len()).filter(|&row| dropped.binary_search(&whole.rows[row]).is_ok()),
        );
        let (times, may_choose) = (whole.points().column(0), self.forecaster.periods.is_none());
        // The calendar has many periods to try, so a coincidence there must be rarer.
        let mut periods =
            Vec::from_iter(self.structure.seasons.iter().map(|own| (own.period, 0.05)));
        periods.extend(
            periods::of_calendar(times)
                .into_iter()
                .filter(|_| may_choose)
                .map(|period| (period, 0.005)),
        );
        let recurring = |&(period, chance): &(f64, f64)| {
            Some((
                period,
                anomalies::recurring(times, &rows, period, self.structure.spacing, chance)?,
            ))
        };
        let Some((period, peaks)) = periods.iter().find_map(recurring) else { return Ok(false) };
        let others =
            Vec::from_iter(rows.into_iter().filter(|row| peaks.binary_search(row).is_err()));
        (self.data, self.outliers) = (whole, Vec::new());
        self.drop_rows(&others);

        let mut richer = self.structure.clone();
        richer.seasons.push(Season::new(period, false));
        if may_choose && richer.give_all_harmonics(self.data.len()) {
            self.structure = richer;
        }
        Ok(true)
    }

    /// Whether the rows can do without these: most of the `whole` must stay, and a run at its end is news.
    fn can_spare(&self, rows: &[usize], whole: &Observations) -> bool {
        let kept = self.data.select(&other_rows(self.data.len(), rows));
        let is_later = |time: &&f64| **time > kept.x[kept.len() - 1];
        6 * (self.outliers.len() + rows.len()) <= whole.len()
            && check_rows(&kept).is_ok()
            && whole.points().column(0).iter().rev().take_while(is_later).count() < RUN
    }

    /// Returns the trials that showed no more, if they were on every scale.
    fn remove_anomalies(&mut self) -> Result<Option<Vec<Trial>>> {
        let (whole, mut scale) = (self.data.clone(), None);
        for round in 0..MOST_ROUNDS {
            let rows = sample(self.data.len());
            let mut transforms = self.transforms();
            // Once the grossest are gone, the likeliest scale is settled.
            if round >= SETTLING_ROUNDS && transforms.iter().any(|own| Some(own.scale) == scale) {
                transforms.retain(|own| Some(own.scale) == scale);
            }
            let trials =
                fitted_on(&transforms, &self.structure, &self.data.select(&rows), &self.options)?;
            scale = Some(trials[0].choice.transform.scale);
            let is_of_all = round < SETTLING_ROUNDS;
            let shifts = self.structure.shifts.len();
            let may_shift =
                shifts < MOST_SHIFTS && shifts + self.structure.medians.len() + 6 < self.data.len();
            match anomalies::plainest(&trials[0], &self.structure, may_shift)? {
                Some(Anomaly::Shift(time)) => {
                    self.structure.shifts.push(time);
                    self.structure.shifts.sort_by(f64::total_cmp);
                    // Rows beside it may have passed for outliers.
                    (self.data, self.outliers) = (whole.clone(), Vec::new());
                }
                Some(Anomaly::Outliers(found)) => {
                    let found = Vec::from_iter(found.into_iter().map(|index| rows[index]));
                    if !self.can_spare(&found, &whole) {
                        return Ok(is_of_all.then_some(trials));
                    }
                    self.drop_rows(&found);
                }
                None => return Ok(is_of_all.then_some(trials)),
            }
        }
        Ok(None)
    }
}

/// The likeliest first.
fn fitted_on(
    transforms: &[Transform],
    structure: &Structure,
    data: &Observations,
    options: &FitOptions<'_>,
) -> Result<Vec<Trial>> {
    let flops = 1e6 * data.len() as f64;
    let trials = parallel::map(
        transforms.iter().zip(options.parts(transforms.len())),
        flops,
        |(&transform, options)| {
            Trial::new(structure, data, (transform, Habit::Wandering), &options)
        },
    );
    let mut trials = trials.into_iter().collect::<Result<Vec<_>>>()?;
    if data.y.iter().filter(|&&y| y == 0.0).count() > 1 {
        // Densities on different scales say nothing of a value that has a probability of its own.
        trials.iter_mut().for_each(|trial| trial.evidence = 0.0);
    }
    trials.sort_by(|a, b| b.evidence.total_cmp(&a.evidence));
    Ok(trials)
}
