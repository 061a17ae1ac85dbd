//! The bound as a model for `fit`.

use super::bound::{self, Inducing, Rows, Sums};
use super::gradient::Gradient;
use super::prior::{Choice, INDUCING};
use super::residuals::Residuals;
use super::{SparseGp, SparsePosterior, Summary};
use crate::Result;
use crate::data::{Observations, Points, ensure_columns};
use crate::fit::{self, Climber, FitOptions, Found, Model, Request, Summit, Warning};
use crate::gp::{self, Gp, Posterior};
use crate::kernels::{BoxedKernel, FLOPS_PER_ENTRY};
use crate::linalg::memory;
use crate::optimize::{Evaluation, Slopes};
use crate::params::{Table, Tabulated};
use nalgebra::DMatrix;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{SeedableRng, seq::index};
use std::borrow::Cow;

/// The times that the points are chosen, each for the kernel that the last ones led to.
const MOST_CHOICES: usize = 3;

pub(super) fn fit(
    sparse: &SparseGp,
    data: Observations,
    options: &FitOptions<'_>,
) -> Result<SparsePosterior> {
    options.ensure_likelihood("a sparse model")?;
    fit::ensure_points(&data)?;
    let advice = "fit on a sample, and condition the result's `model()` on all the rows";
    let numbers = 4.0 * data.size() + 10.0 * data.len() as f64;
    memory::check("the sparse fit", numbers, sparse.gp.memory_limit, advice)?;
    let (copies, given) = (data.copies(), data);
    let data = given.skipping(&copies);
    let candidates = sparse.candidates([Ok(&*data)].into_iter())?;
    ensure_columns("columns in x", candidates.ncols(), data.x.ncols())?;
    sparse.gp.check_data(&data)?;
    let gp = &*sparse.gp.centred_on(data.points());
    let centred =
        Observations { y: gp.mean.without_function(&data)?, ..Observations::clone(&data) };
    let count = match sparse.points {
        Choice::Count(count) => count.min(data.len()),
        Choice::Given(_) => candidates.nrows(),
    };

    // Twice as many rows as inducing points show every strong scale that those can follow.
    let size = (2 * count).clamp(600, 3000).min(data.len());
    let mut rows =
        index::sample(&mut Xoshiro256PlusPlus::seed_from_u64(0), data.len(), size).into_vec();
    rows.sort_unstable();
    let (sample, mut exact, mut points) = (data.select(&rows), None, None);
    let pilot = |options: &FitOptions<'_>| {
        gp::search(gp, &sample, options).inspect(|found| exact = Some(found.values.clone()))
    };
    // Until points are chosen, only their number matters, for the cost.
    let model = Bound { gp, data: Cow::Borrowed(&centred), points: DMatrix::zeros(count, 0) };
    let Found { values, mut report } =
        fit::refine(&model, count, options, pilot, |climber, starts| {
            let (summit, found) = model.climbs(sparse, &candidates, climber, starts)?;
            points = Some(found);
            Ok(summit)
        })?;

    // Too few points drive the fit to a kernel that they can describe, where the two bounds agree.
    // The exact model on the sample then fits those values far worse than its own.
    let likelihood = |values: &[f64]| {
        Posterior::new(gp.with_values(values), sample.clone())
            .map_or(f64::NAN, |exact| exact.log_marginal_likelihood())
    };
    let margin = 10.0 + values.len() as f64 + 0.1 * size as f64;
    let is_too_smooth = report.converged()
        && exact.is_some_and(|exact| likelihood(&exact) > likelihood(&values) + margin);
    let fitted = gp.with_values(&values);
    let are_skipped =
        report.name_copies(&copies, &given.rows, fitted.params(), given.has_known_noise());
    let mut summary = Summary::empty(fitted, points.unwrap_or(candidates))?;
    summary.add_chunks(
        &mut [Ok(if are_skipped { Observations::clone(&data) } else { given.clone() })].into_iter(),
    )?;
    let mut posterior = SparsePosterior::new(summary)?;
    if !report.warnings().contains(&Warning::ConstantTargets) {
        let residuals = Residuals::new(&posterior, &data)?;
        // The gap passes a nat for each row once the points leave out more variance than the noise has.
        let is_loose = posterior.upper_bound() - posterior.lower_bound() > given.len() as f64;
        if is_too_smooth
            || (residuals.are_large(&centred) && (is_loose || residuals.have_structure(&data)))
        {
            report.warn(Warning::FewInducingPoints);
        }
        residuals.outliers(&centred)?.into_iter().for_each(|warning| report.warn(warning));
    }
    posterior.report = Some(report);
    Ok(posterior)
}

/// Its extra coordinates, if it is given any, move the points in units of each column's spread.
struct Bound<'a> {
    gp: &'a Gp,
    data: Cow<'a, Observations>,
    points: DMatrix<f64>,
}

impl Bound<'_> {
    fn climbs(
        &self,
        sparse: &SparseGp,
        candidates: &DMatrix<f64>,
        climber: &mut Climber<'_, '_>,
        starts: &[Vec<f64>],
    ) -> Result<(Summit, DMatrix<f64>)> {
        let chosen_for = |values: &[f64]| {
            let points = sparse.choose(&self.gp.with_values(values), candidates);
            points.map(|points| Bound { gp: self.gp, data: Cow::Borrowed(&self.data), points })
        };
        let mut runs = Vec::new();
        for start in starts {
            let model = chosen_for(start)?;
            runs.push((climber.stay(&model, start)?, model, start));
        }
        runs.sort_by(|a, b| b.0.objective.total_cmp(&a.0.objective));
        for (summit, model, _) in &mut runs {
            climber.improve(summit, model, &summit.values.clone(), 0)?;
        }
        runs.sort_by(|a, b| b.0.objective.total_cmp(&a.0.objective));
        let (mut best, mut model, start) = runs.swap_remove(0);

        if sparse.optimizes_points {
            // Points that are held lead to long length scales, which have no slope to return by.
            let (held, extra) = (best.values.clone(), model.points.len());
            if !climber.improve(&mut best, &model, start, extra)? {
                climber.improve(&mut best, &model, &held, extra)?;
            }
            let points = model.moved(&best.extra).0;
            return Ok((best, points));
        }
        for _ in (1..MOST_CHOICES).take_while(|_| matches!(sparse.points, Choice::Count(_))) {
            let (values, other) = (best.values.clone(), chosen_for(&best.values)?);
            if !climber.improve(&mut best, &other, &values, 0)? {
                break;
            }
            model = other;
        }
        Ok((best, model.points))
    }

    /// The points for these extra coordinates, and the rate at which each coordinate moves them.
    fn moved(&self, extra: &[f64]) -> (DMatrix<f64>, Vec<f64>) {
        let mut points = self.points.clone();
        let spreads = self.points.row_variance().map(f64::sqrt);
        let spread = |column: usize| {
            if spreads[column] > 0.0 {
                spreads[column]
            } else {
                self.data.x.column(column).variance().sqrt()
            }
        };
        let rates = (0..points.ncols())
            .flat_map(|column| std::iter::repeat_n(spread(column), points.nrows()));
        let rates = Vec::from_iter(rates.take(extra.len()));
        points
            .iter_mut()
            .zip(extra.iter().zip(&rates))
            .for_each(|(point, (steps, rate))| *point += steps * rate);
        (points, rates)
    }
}

impl Model for Bound<'_> {
    fn table(&self) -> &Table {
        &self.gp.table
    }

    fn kernel(&self) -> &BoxedKernel {
        self.gp.kernel()
    }

    fn data(&self) -> &Observations {
        &self.data
    }

    fn most_at_once(&self) -> usize {
        1
    }

    fn flops_per_row(&self) -> Option<f64> {
        let m = self.points.nrows() as f64;
        Some(m * (5.0 * m + 4.0 * FLOPS_PER_ENTRY))
    }

    fn subset(&self, rows: &[usize]) -> Self {
        Self { gp: self.gp, data: Cow::Owned(self.data.select(rows)), points: self.points.clone() }
    }

    fn evaluate(&self, request: &Request<'_>) -> Result<Option<Evaluation>> {
        let (points, rates) = self.moved(request.extra);
        let values = self.gp.values_from(request.slots);
        let points = Points::of(&points);
        let placed = self.gp.kernel().check_places(points, INDUCING, |row| row);
        let Ok(factor) = placed.and(bound::factor(values, points)?) else { return Ok(None) };
        let inducing = Inducing { values, points, factor: &factor };
        let mut sums = Sums::empty(points.len())?;
        let rows = Rows {
            x: self.data.points(),
            y: self.data.y.as_slice(),
            known_noise: &self.data.known_noise,
        };
        sums.add(inducing, rows)?;
        let Ok(solved) = sums.solve() else { return Ok(None) };
        request.answer(solved.lower_bound, || {
            let mut gradient = Gradient::new(inducing, &sums, &solved, !rates.is_empty())?;
            gradient.add(rows)?;
            let by_points =
                gradient.slopes.points.iter().zip(&rates).map(|(slope, rate)| slope * rate);
            let all = Vec::from_iter(
                request.project(&gradient.slopes.slots).iter().copied().chain(by_points),
            );
            Ok(Slopes { gradient: all.into(), ..Slopes::zero(request.coordinates) })
        })
    }
}
