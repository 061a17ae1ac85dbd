//! Finds the periods of a series, one at a time.
//!
//! Candidates come from periodograms and the calendar. They are screened under a model with no season, and the best is
//! kept if a fit with it gains enough. Its season is then taken from the targets.

use super::harmonics::{CLEAR, gains};
use super::member::Trial;
use super::prior::Scale;
use super::structure::{Habit, Season, Structure, period_name, season_name};
use super::transform::Transform;
use crate::Result;
use crate::data::Observations;
use crate::fit::{FitOptions, Periodogram};
use crate::gp::{Posterior, ProcessExt};
use crate::numeric::{parallel, vector};

const MOST_SEASONS: usize = 3;
const PEAKS: usize = 5;
/// The harmonics with which a period is tried.
const TRIAL_HARMONICS: usize = 8;
/// The recent rows whose residuals are searched.
const RECENT: usize = 1500;

/// The steps in a year, a week or a day, for data from quarters down to minutes.
const CALENDAR: [f64; 19] = [
    4.0, 5.0, 7.0, 12.0, 24.0, 48.0, 52.1775, 60.0, 96.0, 144.0, 168.0, 288.0, 336.0, 365.2425,
    672.0, 1008.0, 1440.0, 2016.0, 8765.82,
];

/// The nats that a season of the calendar must gain. Any other must also pay for the search, ln n. A further season needs
/// twice as many.
const LEAST_GAIN: f64 = 3.5;
/// The nats in favour of a whole number of steps.
const WHOLE_ODDS: f64 = 2.0;

#[derive(Clone, Copy)]
struct Candidate {
    period: f64,
    is_calendar: bool,
}

impl Candidate {
    fn free(period: f64) -> Self {
        Self { period, is_calendar: false }
    }
}

/// The step of the grid on which sorted times lie, with gaps or as months do, if there is one.
fn grid_step(times: &[f64]) -> Option<f64> {
    let gaps =
        Vec::from_iter(times.windows(2).map(|pair| pair[1] - pair[0]).filter(|&gap| gap > 0.0));
    let [shortest] = vector::quantiles(&gaps, [0.05]);
    let single = Vec::from_iter(gaps.iter().copied().filter(|&gap| gap < 1.4 * shortest));
    let rough = vector::average(&single);
    let on_grid = gaps
        .iter()
        .filter(|&&gap| (gap / rough - (gap / rough).round()).abs() < 0.15 && gap > 0.5 * rough);
    let (count, length, steps) = on_grid.fold((0, 0.0, 0.0), |(count, length, steps), gap| {
        (count + 1, length + gap, steps + (gap / rough).round())
    });
    (10 * count >= 9 * gaps.len()).then_some(length / steps)
}

/// Times that are counted in the period itself, such as years, lie on their grid only roughly.
fn rounded(period: f64) -> f64 {
    if (period - 1.0).abs() < 2e-3 { 1.0 } else { period }
}

/// The periods of the calendar on the grid of these times, with the months and quarters of daily data.
pub(super) fn of_calendar(times: &[f64]) -> Vec<f64> {
    let steps = CALENDAR.into_iter().chain([365.2425 / 12.0, 365.2425 / 4.0]);
    grid_step(times).map_or(Vec::new(), |step| steps.map(|steps| rounded(steps * step)).collect())
}

fn peaks(times: &[f64], y: &[f64], spacing: f64) -> Vec<f64> {
    let size = y.iter().fold(f64::MIN_POSITIVE, |size, y| y.abs().max(size));
    let y = Vec::from_iter(y.iter().map(|y| y / size));
    let spacing = spacing.max((times[times.len() - 1] - times[0]) / (4 * times.len()) as f64);
    match times[0] < times[times.len() - 1] {
        true => {
            Periodogram::new(times, &y, spacing).peaks.iter().map(|&(period, _)| period).collect()
        }
        false => Vec::new(),
    }
}

/// The log of the odds for a season, if each of its first few harmonics is as likely there as not.
fn screened(structure: &Structure, base: &Posterior, period: f64) -> f64 {
    let orders = structure.orders(period).take(TRIAL_HARMONICS.min(base.data().len() / 6).max(1));
    let gains = gains(base, orders.map(|order| period / f64::from(order)));
    let odds = gains
        .iter()
        .map(|gain| (gain - 2.5).max(0.0) + (-(gain - 2.5).abs()).exp().ln_1p() - 2f64.ln());
    odds.scan(0.0, |sum, odds| Some(*sum + odds).inspect(|next| *sum = *next))
        .fold(f64::NEG_INFINITY, f64::max)
}

/// A season that was fitted, with the nats that it gained less its price.
struct Attempt {
    gain: f64,
    season: Season,
    trial: Trial,
}

/// The search for one more season.
struct Round<'a> {
    /// With no seasons.
    structure: &'a Structure,
    step: Option<f64>,
    /// Less the seasons that have been `found`.
    data: &'a Observations,
    found: &'a [Season],
    base: Trial,
    options: &'a FitOptions<'static>,
}

fn fitted(structure: &Structure, data: &Observations, options: &FitOptions<'_>) -> Result<Trial> {
    Trial::new(structure, data, (Transform::new(Scale::Linear, &[]), Habit::Wandering), options)
}

impl Round<'_> {
    /// Whether two periods drift apart by fewer than these `cycles` over all the times.
    fn are_near(&self, a: f64, b: f64, cycles: f64) -> bool {
        (self.structure.span / a - self.structure.span / b).abs() < cycles
    }

    fn is_possible(&self, period: f64) -> bool {
        let Structure { span, spacing, .. } = *self.structure;
        let is_harmonic = |own: &Season| {
            let order = (own.period / period).round().max(1.0);
            let is_close = order <= 12.0 && (own.period / order / period - 1.0).abs() < 0.02;
            is_close
                || self.are_near(own.period / order, period, (span / own.period / 6.0).min(1.5))
        };
        period > 1.98 * spacing && period < 0.501 * span && !self.found.iter().any(is_harmonic)
    }

    fn calendar(&self) -> impl Iterator<Item = f64> + use<> {
        self.step.into_iter().flat_map(|step| CALENDAR.map(|steps| rounded(steps * step)))
    }

    fn price(&self, candidate: Candidate) -> f64 {
        if candidate.is_calendar { 0.0 } else { (self.data.len() as f64).ln() }
    }

    /// Given the periods of the peaks in the targets' spectrum.
    fn candidates(&self, of_targets: &[f64]) -> Vec<Candidate> {
        let recent = self.data.len().saturating_sub(RECENT)..;
        let (times, residuals) =
            (self.data.points().column(0), self.base.posterior.weights().as_slice());
        let of_residuals =
            peaks(&times[recent.clone()], &residuals[recent], self.structure.spacing);
        let weeks = self.found.iter().filter(|day| !day.is_learned).map(|day| 7.0 * day.period);
        let calendar = self.calendar().chain(weeks);
        let mut candidates =
            Vec::from_iter(calendar.map(|period| Candidate { period, is_calendar: true }));
        for peaks in [of_targets, &of_residuals] {
            for (rank, peak) in
                peaks.iter().filter(|&&own| self.is_possible(own)).take(PEAKS).enumerate()
            {
                // The strongest may be harmonics.
                for period in
                    (1..=if rank < 2 { 4 } else { 1 }).map(|order| f64::from(order) * peak)
                {
                    let is_new =
                        !candidates.iter().any(|own| self.are_near(own.period, period, 0.1));
                    candidates.extend(
                        (is_new && period < self.structure.span / 3.0)
                            .then_some(Candidate::free(period)),
                    );
                }
            }
        }
        candidates.retain(|own| self.is_possible(own.period));
        candidates
    }

    /// The likeliest, and the likeliest of the calendar's if that is another.
    fn shortlist(&self, candidates: Vec<Candidate>) -> Vec<Candidate> {
        let score = |own: Candidate| {
            (screened(self.structure, &self.base.posterior, own.period) - self.price(own), own)
        };
        let mut ranked = parallel::map(candidates, 1e6 * self.data.len() as f64, score);
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked.retain(|&(score, _)| score > -1.0);
        // A week's harmonics include the day's, which is a season of its own. So may those of any multiple of a day.
        let is_day = |&&(score, day): &&(f64, Candidate)| {
            let (top, longest) = ranked[0];
            let days = (longest.period / day.period).round();
            let is_divisor = days >= 5.0 && self.are_near(longest.period / days, day.period, 0.5);
            let least = if days == 7.0 { 20.0 } else { (0.5 * top).max(20.0) };
            is_divisor && score > least && day.period > 4.5 * self.structure.spacing
        };
        let Some(&(_, best)) = ranked.iter().find(is_day).or(ranked.first()) else {
            return Vec::new();
        };
        let rival =
            ranked.iter().map(|&(_, own)| own).find(|own| own.is_calendar && !best.is_calendar);
        [best].into_iter().chain(rival).collect()
    }

    fn attempt(&self, candidate: Candidate, is_learned: bool) -> Result<Attempt> {
        let harmonics = self.structure.orders(candidate.period).take(TRIAL_HARMONICS).collect();
        let mut season = Season { harmonics, ..Season::new(candidate.period, is_learned) };
        let structure = Structure { seasons: vec![season.clone()], ..self.structure.clone() };
        let trial = fitted(&structure, self.data, self.options)?;
        season.period = trial.posterior.gp().param(&period_name(0))?;
        Ok(Attempt {
            gain: trial.evidence - self.base.evidence - self.price(candidate),
            season,
            trial,
        })
    }

    /// A multiple of the true period fits as well as it does, but its first harmonics gain nothing. This is the true one,
    /// if that does about as well. One of the calendar gives way only to another, at its strongest harmonic.
    fn divided(&self, best: Attempt) -> Result<Attempt> {
        let Season { period, is_learned, .. } = best.season;
        let orders =
            self.structure.orders(period).take(if is_learned { 4 } else { TRIAL_HARMONICS });
        let gains = gains(&self.base.posterior, orders.map(|order| period / f64::from(order)));
        let least = if is_learned { CLEAR } else { gains.iter().copied().fold(CLEAR, f64::max) };
        let Some(index @ 1..) = gains.iter().position(|&gain| gain >= least) else {
            return Ok(best);
        };
        let period = period / (index + 1) as f64;
        let candidate = match self.calendar().find(|&own| self.are_near(own, period, 0.1)) {
            _ if is_learned => Candidate::free(period),
            Some(period) => Candidate { period, is_calendar: true },
            None => return Ok(best),
        };
        let shorter = self.attempt(candidate, is_learned)?;
        Ok(if shorter.gain + LEAST_GAIN > best.gain { shorter } else { best })
    }

    /// With a simpler period in place of one that was learned, if that does about as well.
    fn simplified(&self, best: Attempt) -> Result<Attempt> {
        // A whole number of steps is likelier than any fraction near it.
        let period = best.season.period;
        let whole = self
            .step
            .filter(|step| period < 64.0 * step)
            .map(|step| (period / step).round() * step);
        let Some(whole) = whole.filter(|&whole| self.are_near(whole, period, 0.3)) else {
            return Ok(best);
        };
        let mut fixed = self.attempt(Candidate::free(whole), false)?;
        fixed.gain += WHOLE_ODDS;
        Ok(if fixed.gain > best.gain { fixed } else { best })
    }

    fn best(&self, of_targets: &[f64]) -> Result<Option<Attempt>> {
        let mut least = LEAST_GAIN * if self.found.is_empty() { 1.0 } else { 2.0 };
        let mut best = None;
        for candidate in self.shortlist(self.candidates(of_targets)) {
            let attempt = self.divided(self.attempt(candidate, !candidate.is_calendar)?)?;
            let attempt = if candidate.is_calendar { attempt } else { self.simplified(attempt)? };
            if attempt.gain > least && self.is_possible(attempt.season.period) {
                (least, best) = (attempt.gain, Some(attempt));
            }
        }
        Ok(best)
    }
}

/// Given `all` the sorted rows on the scale to search, and a `sample` of them to fit.
pub(super) fn find(
    structure: &Structure,
    all: &Observations,
    sample: &[usize],
    options: &FitOptions<'static>,
) -> Result<Vec<Season>> {
    let (times, mut data) = (all.points().column(0), all.select(sample));
    if data.len() < 8 {
        return Ok(Vec::new());
    }
    let step = grid_step(times);
    let structure = &Structure {
        seasons: Vec::new(),
        spacing: step.unwrap_or(structure.spacing),
        ..structure.clone()
    };
    let (of_targets, mut found) = (peaks(times, all.y.as_slice(), structure.spacing), Vec::new());
    for _ in 0..MOST_SEASONS {
        let round = Round {
            structure,
            step,
            data: &data,
            found: &found,
            base: fitted(structure, &data, options)?,
            options,
        };
        let Some(Attempt { season, trial, .. }) = round.best(&of_targets)? else { break };
        data.y -= trial.posterior.component(&season_name(0))?.predict_mean(&data.x)?;
        // One that was found earlier may have been only a harmonic of this one. A whole number of steps, such as a day, is more.
        found.retain(|own: &Season| {
            let (order, steps) =
                (season.period / own.period, own.period / step.unwrap_or(own.period));
            let is_harmonic =
                order > 1.5 && (order - order.round()).abs() * structure.span < 0.1 * season.period;
            !is_harmonic || (steps - steps.round()).abs() < 0.05
        });
        found.push(season);
        // What is left of a series with no noise is rounding, and the pull of the priors.
        if trial.posterior.gp().values().noise_variance < 1e-7 * trial.choice.spread.powi(2) {
            break;
        }
    }
    Ok(found)
}
