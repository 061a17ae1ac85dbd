//! Names the ways in which a regression's residuals are not what its model says they are.
//!
//! Each test raises a false alarm in about 3 fits in 1,000. Each also asks for an effect that is large enough
//! to matter, since among many rows every model is wrong.

use super::outliers::outliers;
use super::{FitReport, HeldOut, Warning};
use crate::Result;
use crate::data::Observations;
use crate::numeric::parallel;
use nalgebra::DVector;
use std::f64::consts::PI;
use std::ops::Range;

const FALSE_ALARMS: f64 = 0.003;
/// Fewer rows cannot show any of these.
const LEAST_ROWS: usize = 30;
/// The rows on which the shape of the noise is judged.
const MOST_ROWS: usize = 5000;
/// The longest run of outliers. Anything longer is two shifts.
const LONGEST_RUN: usize = 40;
/// A table with more columns is no series or map, and is not searched for shifts.
const MOST_COLUMNS: usize = 3;

/// A regression's residuals at its fitted values.
pub(crate) struct Residuals<'a> {
    pub data: &'a Observations,
    pub held_out: &'a HeldOut,
    /// Multiplies a vector by the targets' precision P.
    pub solve: &'a dyn Fn(DVector<f64>) -> Result<DVector<f64>>,
}

/// Some rows that are next to each other along a column, and the evidence for an offset in them.
struct Offset {
    column: usize,
    rows: Vec<usize>,
    /// Twice the gain in log likelihood, beyond what chance would find.
    gain: f64,
    is_lasting: bool,
}

impl Residuals<'_> {
    /// All that is wrong with them. A gross fault spoils the tests for lesser ones, which are then left out.
    pub fn warnings(
        &self,
        report: &FitReport,
        is_correlated: impl FnOnce() -> bool,
    ) -> Result<Vec<Warning>> {
        let (n, mut cleaned) = (self.data.len(), self.held_out.clone());
        let column = |row| (self.solve)(DVector::from_fn(n, |i, _| f64::from(i == row)));
        let outliers = outliers(self.data, &mut cleaned, &column)?;
        let has_sentinels =
            outliers.is_some() && cleaned.rows().count() == self.held_out.rows().count();
        if has_sentinels
            || report.warnings().iter().any(explains_any_misfit)
            || !self.can_show_misfit()
        {
            return Ok(Vec::from_iter(outliers));
        }
        match self.shift_or_run()? {
            // The rows on either side of it only look like outliers.
            Some(shift @ Warning::LevelShift { .. }) => return Ok(vec![shift]),
            Some(run) => return Ok(outliers.into_iter().chain([run]).collect()),
            None => {}
        }
        // If outliers made most of the fitted noise, the other rows' residuals come from smoothing too much.
        let squares = |all: &HeldOut| all.rows().map(|row| all.score(row).powi(2)).sum::<f64>();
        if squares(&cleaned) < 0.2 * squares(self.held_out) {
            return Ok(Vec::from_iter(outliers));
        }
        let mut warnings = Residuals { held_out: &cleaned, ..*self }.shape();
        if warnings.is_empty() && outliers.is_none() && self.is_noisy(0.02) && is_correlated() {
            warnings.push(Warning::CorrelatedResiduals);
        }
        Ok(warnings.into_iter().chain(outliers).collect())
    }

    /// Whether noise is at least this `share` of their variance. Without it they are errors of interpolation,
    /// which are never alike, independent or Gaussian.
    fn is_noisy(&self, share: f64) -> bool {
        self.held_out.freedom() < (1.0 - share) * self.held_out.len() as f64
    }

    /// The targets' variance about a line along any one column, since a steep trend makes no misfit harmless.
    fn variation(&self) -> f64 {
        let standard = |values: DVector<f64>| values.add_scalar(-values.mean()).normalize();
        let y = standard(self.data.y.clone());
        let explained = self.data.x.column_iter().map(|x| standard(x.into()).dot(&y).powi(2));
        self.data.y.variance() * (1.0 - explained.fold(0.0, f64::max)).max(1e-4)
    }

    /// Whether they are enough, and pass a fiftieth of that deviation.
    fn can_show_misfit(&self) -> bool {
        let squares = self.held_out.rows().map(|row| self.held_out.residual(row).powi(2));
        self.data.len() >= LEAST_ROWS
            && squares.sum::<f64>() > 4e-4 * self.variation() * self.data.len() as f64
    }

    /// A lasting shift in level or a run of outliers, if one explains more than any single row does.
    fn shift_or_run(&self) -> Result<Option<Warning>> {
        let (data, mut best) = (self.data, None::<Offset>);
        for column in (0..data.x.ncols()).filter(|_| data.x.ncols() <= MOST_COLUMNS) {
            for offset in self.offsets_along(column)? {
                if offset.gain > best.as_ref().map_or(0.0, |best| best.gain) {
                    best = Some(offset);
                }
            }
        }
        Ok(best.map(|Offset { column, rows, is_lasting, .. }| match is_lasting {
            true => Warning::LevelShift { column, row: data.rows[rows[0]] },
            false => {
                let mut rows = Vec::from_iter(rows.into_iter().map(|row| data.rows[row]));
                rows.sort_unstable();
                Warning::RunOfOutliers { rows }
            }
        }))
    }

    /// The likeliest step and the likeliest run. For their indicator h, the offset's estimate is hᵀα/hᵀPh and
    /// twice its gain (hᵀα)²/hᵀPh. Running sums give every hᵀα, and only the best get a solve.
    fn offsets_along(&self, column: usize) -> Result<Vec<Offset>> {
        let (n, x, held_out) = (self.data.len(), self.data.points().column(column), self.held_out);
        let order = ordered(x);
        let mut sums = vec![0.0];
        order.iter().for_each(|&row| sums.push(sums[sums.len() - 1] + held_out.weights[row]));
        let is_edge =
            |place: usize| place == 0 || place == n || x[order[place - 1]] < x[order[place]];
        let largest = |spans: &mut dyn Iterator<Item = (usize, usize)>| {
            let (mut best, mut total, mut count) = ((0.0, 0..0), 0.0, 0.0);
            for (from, to) in spans.filter(|&(from, to)| is_edge(from) && is_edge(to)) {
                let square = (sums[to] - sums[from]).powi(2);
                (total, count) = (total + square, count + 1.0);
                if square > best.0 {
                    best = (square, from..to);
                }
            }
            (best.0 * count / total, best.1)
        };
        let longest = LONGEST_RUN.min(n / 8);
        let step = largest(&mut (longest / 2..=n - longest / 2).map(|from| (from, n)));
        let run_of = |length| largest(&mut (0..=n - length).map(|from| (from, from + length)));
        let mut runs = parallel::map(
            3..=if self.data.x.ncols() == 1 { longest } else { 0 },
            20.0 * (n * longest) as f64,
            run_of,
        );
        runs.retain(|(score, _)| score.is_finite());
        runs.sort_by(|a, b| b.0.total_cmp(&a.0));

        let single = held_out.rows().map(|row| held_out.score(row).powi(2)).fold(0.0, f64::max);
        let least = (0.1 * self.variation().sqrt()).max(1.5 * held_out.noises.mean().sqrt());
        let spans = runs.into_iter().take(3).map(|run| (run, false)).chain([(step, true)]);
        let mut offsets = Vec::new();
        // One that does not stand out by three deviations from others of its length is not worth a solve.
        for ((_, mut span), mut is_lasting) in spans.filter(|((score, _), _)| *score > 9.0) {
            if let Some(edge) = self.sole_jump(&order, &span).filter(|_| !is_lasting) {
                (span, is_lasting) = (edge..n, true);
            }
            let (rows, mut indicator) = (order[span.clone()].to_vec(), DVector::zeros(n));
            rows.iter().for_each(|&row| indicator[row] = 1.0);
            let (sum, information) = (
                sums[span.end] - sums[span.start],
                (self.solve)(indicator.clone())?.dot(&indicator),
            );
            // The largest of this many χ²₁ passes about 2·log(tries / p) − 3 with probability p.
            let tries = (n * self.data.x.ncols() * if is_lasting { 1 } else { longest }) as f64;
            let chance = (2.0 * (tries / FALSE_ALARMS).ln() - 3.0).max(single + 2.0);
            if information > 0.0 && sum.abs() > least * information {
                offsets.push(Offset {
                    column,
                    rows,
                    gain: sum * sum / information - chance,
                    is_lasting,
                });
            }
        }
        Ok(offsets)
    }

    /// The end of a `span` of rows in some `order` at which the targets jump, if they plainly do not at the other.
    /// A kernel rounds a shift off, which leaves the rows beside it looking like a run.
    fn sole_jump(&self, order: &[usize], span: &Range<usize>) -> Option<usize> {
        let total = |from: usize| {
            Some(order.get(from..from + 3)?.iter().map(|&row| self.data.y[row]).sum::<f64>())
        };
        let slope = (total(order.len() - 3)? - total(0)?) / (order.len() - 3) as f64;
        let jump =
            |edge: usize| Some(((total(edge)? - total(edge.checked_sub(3)?)?) / 3.0 - slope).abs());
        let (first, last) = (jump(span.start)?, jump(span.end)?);
        let margin = (3.0 * self.held_out.noises.mean().sqrt()).max(0.5 * first.max(last));
        ((first - last).abs() > margin).then_some(if first > last { span.start } else { span.end })
    }

    /// Counts, noise that varies, skew and heavy tails.
    fn shape(&self) -> Vec<Warning> {
        let (data, held_out) = (self.data, self.held_out);
        // A row whose noise another output gives away shows nothing of it.
        let shows_noise = |row: &usize| held_out.precisions[*row] * held_out.noises[*row] < 1e4;
        let rows = held_out.rows().filter(shows_noise);
        let rows = Vec::from_iter(rows.step_by(data.len().div_ceil(MOST_ROWS)));
        let of_rows =
            |value: &dyn Fn(usize) -> f64| Vec::from_iter(rows.iter().map(|&row| value(row)));
        let mut scores = of_rows(&|row| held_out.score(row));
        if rows.len() < LEAST_ROWS || !self.can_show_misfit() || !self.is_noisy(0.2) {
            return Vec::new();
        }
        let means = of_rows(&|row| data.y[row] - held_out.residual(row));
        let columns =
            (0..data.x.ncols()).map(|column| (Some(column), of_rows(&|row| data.x[(row, column)])));
        let varying = level_out(&mut scores, columns.chain([(None, means.clone())]).collect());

        let n = rows.len() as f64;
        let moment = |power| scores.iter().map(|score| score.powi(power)).sum::<f64>() / n;
        let has_wild_rows =
            moment(4) / moment(2).powi(2) > 3.0 + (4.5 * (24.0 / n).sqrt()).max(1.0);
        let [skewness, kurtosis] = l_moment_ratios(scores);
        // Their variances for a normal sample are 0.1866/n and 0.0883/n, about 0 and 0.1226: Hosking (1990).
        let excess = kurtosis - 0.1226;
        let is_skewed = skewness.abs() > (3.1 * (0.1866 / n).sqrt()).max(0.08).max(1.25 * excess);
        let is_heavy = has_wild_rows || excess > (2.75 * (0.0883 / n).sqrt()).max(0.05);

        // Large whole numbers are as often rounded measurements, and as good as continuous.
        if data.y.iter().all(|&y| y >= 0.0 && y.fract() == 0.0) && data.y.mean() < 200.0 {
            let variances = of_rows(&|row| held_out.precisions[row].recip());
            let below_zero = means
                .iter()
                .zip(&variances)
                .filter(|(mean, variance)| **mean < 2.0 * variance.sqrt());
            let (mean, variance) =
                (means.iter().sum::<f64>() / n, variances.iter().sum::<f64>() / n);
            // A variance in proportion to the mean must be likelier than a constant one, too.
            let deviance = |power: i32| {
                let sizes = means.iter().map(|mean| mean.max(0.5).powi(power));
                let squares = rows.iter().map(|&row| held_out.residual(row).powi(2));
                let total = squares.zip(sizes.clone()).map(|(square, size)| square / size);
                n * total.sum::<f64>().ln() + sizes.map(f64::ln).sum::<f64>()
            };
            let is_poisson = (0.75..1.5).contains(&(variance / mean)) && deviance(1) < deviance(0);
            // Whole numbers that scatter far less than any counts are rounded measurements.
            let follows_mean = varying == Some(None) && variance > 0.05 * mean;
            if below_zero.count() as f64 > 0.1 * n || is_poisson || follows_mean {
                return vec![Warning::Counts];
            }
        }
        let tails =
            if is_skewed { Some(Warning::Skew) } else { is_heavy.then_some(Warning::HeavyTails) };
        varying.map(|column| Warning::VaryingNoise { column }).into_iter().chain(tails).collect()
    }
}

/// Whether the fit is already known to be held back.
fn explains_any_misfit(warning: &Warning) -> bool {
    use Warning::*;
    matches!(
        warning,
        AtBound { .. }
            | UnequalColumns { .. }
            | LowPrecision
            | BudgetSpent
            | NotConverged
            | FewInducingPoints
    )
}

/// The rows in order of their `keys`. Ties are scattered, so that they do not pass the rows' own order on.
fn ordered(keys: &[f64]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..keys.len());
    let scattered = |row: usize| (row as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    order.sort_unstable_by(|&a, &b| {
        keys[a].total_cmp(&keys[b]).then(scattered(a).cmp(&scattered(b)))
    });
    order
}

/// If the size of the `scores` varies along one of the named `keys`, divides them by it and gives that name.
///
/// It is Neyman's smooth test, on the ranks of the sizes so that heavy tails do not set it off.
fn level_out(scores: &mut [f64], keys: Vec<(Option<usize>, Vec<f64>)>) -> Option<Option<usize>> {
    let (n, tries) = (scores.len(), keys.len() as f64);
    let sizes = Vec::from_iter(scores.iter().map(|score| score.abs()));
    let mut ranks = vec![0.0; n];
    let place = |i: usize| (i as f64 + 0.5) / n as f64;
    // Squared, as in Conover's test, and standardised.
    ordered(&sizes)
        .into_iter()
        .enumerate()
        .for_each(|(i, row)| ranks[row] = (place(i).powi(2) - 1.0 / 3.0) * 11.25f64.sqrt());
    let cosines =
        [1.0, 2.0, 3.0, 4.0].map(|k| Vec::from_iter((0..n).map(|i| (PI * k * place(i)).cos())));
    let statistic = |order: &[usize]| {
        let along = |cosine: &Vec<f64>| {
            order.iter().zip(cosine).map(|(&row, c)| ranks[row] * c).sum::<f64>()
        };
        cosines.iter().map(|cosine| 2.0 * along(cosine).powi(2) / n as f64).sum::<f64>()
    };
    let each = keys.into_iter().map(|(name, keys)| (name, ordered(&keys)));
    let (chi_square, name, order) = each
        .map(|(name, order)| (statistic(&order), name, order))
        .max_by(|a, b| a.0.total_cmp(&b.0))?;
    if tries * (-0.5 * chi_square).exp() * (1.0 + 0.5 * chi_square) > FALSE_ALARMS {
        return None;
    }
    let mut sums = vec![0.0];
    order.iter().for_each(|&row| sums.push(sums[sums.len() - 1] + sizes[row]));
    let local = DVector::from_fn(n, |i, _| {
        let (from, to) = (i.saturating_sub(n / 12), (i + n / 12 + 1).min(n));
        (sums[to] - sums[from]) / (to - from) as f64
    });
    (local.max() > 1.6 * local.min()).then(|| {
        order
            .iter()
            .zip(&local)
            .for_each(|(&row, size)| scores[row] /= size.max(f64::MIN_POSITIVE));
        name
    })
}

/// Hosking's L-skewness and L-kurtosis, which one wild value does not rule as it does the usual ones.
fn l_moment_ratios(mut values: Vec<f64>) -> [f64; 2] {
    values.sort_by(f64::total_cmp);
    let (n, mut b) = (values.len() as f64, [0.0; 4]);
    for (i, value) in values.iter().enumerate() {
        let mut weight = 1.0;
        for (r, moment) in b.iter_mut().enumerate() {
            *moment += weight * value;
            weight *= (i as f64 - r as f64) / (n - 1.0 - r as f64);
        }
    }
    let scale = 2.0 * b[1] - b[0];
    [
        (6.0 * b[2] - 6.0 * b[1] + b[0]) / scale,
        (20.0 * b[3] - 30.0 * b[2] + 12.0 * b[1] - b[0]) / scale,
    ]
}

/// Whether `innovations`, which should be independent, are correlated with one of the 24 before them.
pub(crate) fn are_correlated(innovations: &[f64]) -> bool {
    let n = innovations.len();
    (1..=(n / 8).min(24)).any(|lag| {
        let products = innovations.iter().zip(&innovations[lag..]).map(|(a, b)| a * b);
        let (sum, scatter) =
            products.fold((0.0, 0.0), |(sum, scatter), p| (sum + p, scatter + p * p));
        // The first lag is the likeliest, and gets half of the false alarms.
        let errors = if lag == 1 { 3.1 } else { 3.9 };
        sum.abs()
            > f64::max(
                errors * scatter.sqrt(),
                0.15 * innovations.iter().map(|z| z * z).sum::<f64>(),
            )
    })
}
