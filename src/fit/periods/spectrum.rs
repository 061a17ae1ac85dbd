//! Candidate periods, from a least-squares periodogram that works on irregular points.

use super::fourier;
use crate::numeric::{blocks, parallel, sin_pi, vector};
use std::ops::Range;

/// Frequencies for each width of a peak.
const OVERSAMPLING: f64 = 5.0;
/// The first frequency, in those steps.
const FIRST: usize = 3;
/// How far to look past the Nyquist frequency of the typical gap. Irregular points have no
/// aliases, so a period below their spacing can be real.
const BEYOND_NYQUIST: f64 = 4.0;
/// Enough that some lie within any bounds that the user has set.
const PEAKS: usize = 100;

pub(crate) struct Periodogram {
    /// Likely periods with their power, which runs from 0 to 1, strongest first.
    pub peaks: Vec<(f64, f64)>,
    /// The step of the grid that the points lie on or near, if they do.
    grid: Option<f64>,
    /// On a grid aliases tie. Near one, the data may tell them apart.
    is_exact_grid: bool,
}

impl Periodogram {
    /// `x` must not be constant. `spacing` is its typical gap.
    pub fn new(x: &[f64], y: &[f64], spacing: f64) -> Self {
        let mut pairs: Vec<(f64, f64)> = x.iter().copied().zip(y.iter().copied()).collect();
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (n, first) = (pairs.len(), pairs[0]);
        let span = pairs[n - 1].0 - first.0;
        // Times run from 0 to 1, so a frequency is a number of cycles in the span.
        let (times, y): (Vec<f64>, Vec<f64>) =
            pairs.iter().map(|(x, y)| ((x - first.0) / span, y - first.1)).unzip();
        // A trend leaks into every frequency, so one series keeps only what is faster than it.
        let series = [residuals(&times, &y, n), residuals(&times, &y, (n / 16).max(4))];

        let wanted = OVERSAMPLING * BEYOND_NYQUIST * 0.5 * span / spacing;
        let affordable = (2e7 / n as f64).max(OVERSAMPLING * 1.1 * n as f64);
        // Among too many frequencies, some fit a few points by chance.
        let meaningful = 200.0 * (n as f64).powi(2);
        let count = wanted.min(affordable).min(meaningful) as usize;
        let frequency = |index: f64| (index + FIRST as f64) / OVERSAMPLING;
        let bands = blocks(FIRST..FIRST + count, (n.next_power_of_two() / 2).max(1 << 12));
        let powers =
            parallel::map(bands, 2e4 * count as f64, |steps| Powers::at(steps, &times, &series));
        let powers: Vec<Powers> = powers.into_iter().flatten().collect();

        // Points on a grid are all in phase at its frequency. Past half of that lie only aliases.
        let beyond_lobe = |&(index, _): &(f64, f64)| frequency(index) > 0.4 * span / spacing;
        let in_phase = peaks(&powers, |powers| powers.window)
            .into_iter()
            .filter(beyond_lobe)
            .find(|&(_, window)| window > 0.7);
        let grid_frequency = in_phase.map(|(index, _)| frequency(index));
        // Unless the grid is loose enough that the data can tell them apart.
        let tight = grid_frequency.filter(|_| in_phase.is_some_and(|(_, window)| window > 0.95));
        let end = tight.map_or(count, |grid| count.min((0.5 * grid * OVERSAMPLING) as usize + 1));

        let mut found: Vec<(f64, f64)> = Vec::new();
        let ranked = [0, 1].map(|which| {
            let mut ranked = peaks(&powers[..end], |powers| powers.explained[which]);
            ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
            ranked
        });
        for &(index, power) in
            (0..PEAKS).flat_map(|rank| ranked.iter().filter_map(move |ranked| ranked.get(rank)))
        {
            let cycles = frequency(index);
            if found.iter().all(|(period, _)| (span / period - cycles).abs() > 0.5) {
                found.push((span / cycles, power));
            }
        }
        let step = grid_frequency.map(|cycles| grid_step(&times, cycles));
        let is_on = |step: f64| times.iter().all(|time| sin_pi(time / step).abs() < 0.01);
        Self {
            peaks: found,
            grid: step.map(|step| step * span),
            is_exact_grid: step.is_some_and(is_on),
        }
    }

    /// Puts a period first if it is stronger than any peak.
    pub fn offer(&mut self, period: f64, power: f64) {
        if power > self.peaks.first().map_or(0.0, |&(_, strongest)| strongest) {
            self.peaks.insert(0, (period, power));
        }
    }

    /// The shorter periods that look most like `period` on these points.
    pub fn shorter_aliases(&self, period: f64) -> impl Iterator<Item = f64> {
        let aliases = move |step: f64| {
            (1..=4).flat_map(move |k| {
                [-1.0, 1.0].map(|sign| (f64::from(k) / step + sign / period).recip())
            })
        };
        self.grid.filter(|_| !self.is_exact_grid).into_iter().flat_map(aliases)
    }

    /// The longest period that looks the same as `period` on these points.
    pub fn longest_alias(&self, period: f64) -> f64 {
        match self.grid {
            Some(step) if period < 2.0 * step => {
                step / (step / period - (step / period).round()).abs()
            }
            _ => period,
        }
    }
}

/// The step that best fits times which lie near a grid of about `cycles` steps.
fn grid_step(times: &[f64], cycles: f64) -> f64 {
    let steps: f64 = times.windows(2).map(|pair| ((pair[1] - pair[0]) * cycles).round()).sum();
    if (steps - cycles).abs() < 0.5 { steps.recip() } else { cycles.recip() }
}

/// What a sinusoid of one frequency makes of the data.
struct Powers {
    /// The share of each series' sum of squares that it explains.
    explained: [f64; 2],
    /// How nearly the points are all in phase, from 0 to 1.
    window: f64,
}

impl Powers {
    /// Regresses each series, which has mean 0 and norm 1, on a constant, a cosine and a sine.
    fn at(steps: Range<usize>, times: &[f64], series: &[Vec<f64>; 2]) -> Vec<Self> {
        let (n, times) = (times.len() as f64, || times.iter().map(|time| time / OVERSAMPLING));
        let [waves, doubled] = [1.0, 2.0]
            .map(|rate| fourier::sums(times().map(|time| (rate * time, 1.0)), steps.clone()));
        let with_series =
            series.each_ref().map(|y| fourier::sums(times().zip(y.iter().copied()), steps.clone()));
        let at = |k: usize| {
            let (cos_sum, sin_sum) = (waves[k].re, waves[k].im);
            // The ridge keeps the fit finite where a wave vanishes at every point.
            let cc = 0.5 * (n + doubled[k].re) - cos_sum * cos_sum / n + 2e-3 * n;
            let ss = 0.5 * (n - doubled[k].re) - sin_sum * sin_sum / n + 2e-3 * n;
            let cs = 0.5 * doubled[k].im - cos_sum * sin_sum / n;
            let explained = with_series.each_ref().map(|sums| {
                let (yc, ys) = (sums[k].re, sums[k].im);
                (ss * yc * yc - 2.0 * cs * yc * ys + cc * ys * ys) / (cc * ss - cs * cs)
            });
            Self { explained, window: waves[k].norm() / n }
        };
        (0..steps.len()).map(at).collect()
    }
}

/// The local maxima in order, each at the fractional index where a parabola puts it.
fn peaks(powers: &[Powers], height: impl Fn(&Powers) -> f64) -> Vec<(f64, f64)> {
    let peak = |(index, three): (usize, &[Powers])| {
        let (before, top, after) = (height(&three[0]), height(&three[1]), height(&three[2]));
        let offset = 0.5 * (before - after) / (before - 2.0 * top + after);
        (top > before && top >= after).then_some(((index + 1) as f64 + offset, top))
    };
    powers.windows(3).enumerate().filter_map(peak).collect()
}

/// Each y less the straight line through the `reach` points on either side, with mean 0 and norm 1.
fn residuals(times: &[f64], y: &[f64], reach: usize) -> Vec<f64> {
    // Rows whose windows all but coincide share a line, which keeps the time linear.
    let mut residuals: Vec<f64> = blocks(0..y.len(), (reach / 32).max(1))
        .flat_map(|rows| {
            let near = rows.start.saturating_sub(reach)..y.len().min(rows.end + reach);
            let (t, count) = (&times[near.clone()], near.len() as f64);
            let (t_mean, y_mean) = (vector::sum(t) / count, vector::sum(&y[near.clone()]) / count);
            let moments = t.iter().zip(&y[near]).map(|(t, y)| (t - t_mean, y - y_mean));
            let (tt, ty) =
                moments.fold((f64::MIN_POSITIVE, 0.0), |(tt, ty), (t, y)| (tt + t * t, ty + t * y));
            rows.map(move |i| y[i] - y_mean - ty / tt * (times[i] - t_mean))
        })
        .collect();
    let mean = vector::sum(&residuals) / y.len() as f64;
    residuals.iter_mut().for_each(|residual| *residual -= mean);
    let norm = vector::dot(&residuals, &residuals).sqrt().max(f64::MIN_POSITIVE);
    residuals.iter_mut().for_each(|residual| *residual /= norm);
    residuals
}
