//! The bound as a model for `fit`.

use super::bound::{self, Inducing, RowChunk, Sums};
use super::gradient::Gradient;
use super::residuals::SparseResiduals;
use super::{SparseGp, SparsePosterior, Summary};
use crate::Result;
use crate::data::{Inputs, Observations, Outputs, ensure_columns};
use crate::fit::{
    self, Climber, Doubt, Ensemble, FitOptions, Found, Hints, Learned, LocalOptimum, Model,
    Request, Residuals, Warning,
};
use crate::gp::{self, Gp, Posterior};
use crate::kernels::FLOPS_PER_ENTRY;
use crate::numeric::{Evaluation, GradientAndCurvature, Points, memory};
use crate::params::Tabulated;
use crate::solver::{Effort, INDUCING, InducingPoints, choose_for_bound};
use nalgebra::{DMatrix, DVector};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{SeedableRng, seq::index};
use std::borrow::Cow;

/// The times that the points are chosen, each for the kernel that the last ones led to.
const MOST_CHOICES: usize = 3;
/// They are chosen among this many rows at least.
const POOL: usize = 4096;
/// Most of the climbing is done on a sample, which has at least so many rows, so many for each point, and one in so many.
const LEAST_SAMPLE: usize = 2000;
const ROWS_PER_POINT: usize = 10;
const MOST_THINNING: usize = 20;

impl SparseGp {
    /// Learns every value that is not fixed, by the lower bound, and conditions.
    ///
    /// The global search is that of the exact model, on up to a few thousand rows. Then the bound on all
    /// the rows is climbed, and the points are chosen again as the kernel changes. The report has no
    /// standard errors, and no warning of pure noise. Unlike `condition`, it holds copies of the data.
    ///
    /// # Errors
    /// As [`condition`](Self::condition) and [`Gp::fit`].
    pub fn fit(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
    ) -> Result<SparsePosterior> {
        self.fit_with(x, y, FitOptions::new())
    }

    /// [`fit`](Self::fit), with options. Limits count the exact search too, and progress is reported
    /// once that is over.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), and if the objective is not the default.
    pub fn fit_with(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
        options: FitOptions<'_>,
    ) -> Result<SparsePosterior> {
        fit(self, Observations::new(x, y)?, &options)
    }
}

fn fit(sparse: &SparseGp, data: Observations, options: &FitOptions<'_>) -> Result<SparsePosterior> {
    options.ensure_likelihood("a sparse model")?;
    fit::ensure_points(data.len())?;
    let advice = "fit on a sample, and condition the result's `model()` on all the rows";
    let numbers = 4.0 * data.size() + 10.0 * data.len() as f64;
    memory::check("the sparse fit", numbers, sparse.gp.memory_limit, advice)?;
    let (copies, given) = (data.copies(), data);
    let data = given.skipping(&copies);
    let candidates = sparse.candidates([Ok(&*data)].into_iter())?;
    ensure_columns("columns in x", candidates.ncols(), data.x.ncols())?;
    sparse.gp.check_data(&data)?;
    let gp = &*sparse.gp.centred_on(data.points());
    let (y, basis) = match gp.mean.constant() {
        Some(_) => (data.y.clone(), None),
        None => gp
            .mean
            .centre(&data, gp.memory_limit)
            .map(|own| (own.targets, own.design.map(|design| design.values)))?,
    };
    let centred = Observations { y, ..Observations::clone(&data) };
    let count = match sparse.points {
        InducingPoints::Count(count) => count.min(data.len()),
        _ => candidates.nrows(),
    };

    // Twice as many rows as inducing points show every strong scale that those can follow.
    let size = (2 * count).clamp(600, 3000).min(data.len());
    let (sample, mut exact, mut points) =
        (data.select(&some_rows(data.len(), size, 0)), None, None);
    let pilot = |options: &FitOptions<'_>| {
        gp::search(gp, &sample, options).inspect(|found| exact = Some(found.values.clone()))
    };
    // Until points are chosen, only their number matters, for the cost.
    let model = Bound {
        gp,
        data: Cow::Borrowed(&centred),
        basis: basis.as_ref().map(Cow::Borrowed),
        points: DMatrix::zeros(count, 0),
        rows: data.len(),
    };
    let Found { values, mut report } =
        fit::refine(&model, count, options, pilot, |climber, starts| {
            let (optimum, found) = model.climbs(sparse, &candidates, climber, starts)?;
            points = Some(found);
            Ok(optimum)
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
        let residuals = SparseResiduals::new(&posterior, &data)?;
        // The gap passes a nat for each row once the points leave out more variance than the noise has.
        let is_loose = posterior.upper_bound() - posterior.lower_bound() > given.len() as f64;
        if is_too_smooth
            || (residuals.are_large(&centred) && (is_loose || residuals.have_structure(&data)))
        {
            report.warn(Warning::FewInducingPoints);
        }
        let held_out = residuals.held_out();
        let solve = |vector: DVector<f64>| Ok(vector.component_mul(&held_out.precisions));
        let residuals = Residuals { data: &centred, held_out: &held_out, solve: &solve };
        residuals.warnings(&report, || false)?.into_iter().for_each(|warning| report.warn(warning));
        let mut learned = Learned::new(gp.params(), &report);
        // It has no sums from which to find the doubt about its mean, which so counts as one more parameter.
        learned.others += usize::from(gp.level().is_some());
        posterior.doubt = options.carries_doubt().then(|| Ensemble {
            doubt: Doubt::of_many_rows(&[held_out], learned),
            members: Vec::new(),
        });
    }
    posterior.report = Some(report);
    Ok(posterior)
}

fn some_rows(rows: usize, count: usize, seed: u64) -> Vec<usize> {
    let mut chosen =
        index::sample(&mut Xoshiro256PlusPlus::seed_from_u64(seed), rows, count).into_vec();
    chosen.sort_unstable();
    chosen
}

/// Its extra coordinates, if it is given any, move the points in units of each column's spread.
struct Bound<'a> {
    gp: &'a Gp,
    data: Cow<'a, Observations>,
    basis: Option<Cow<'a, DMatrix<f64>>>,
    points: DMatrix<f64>,
    /// The rows that the data stands for, of which it may be a sample.
    rows: usize,
}

impl Bound<'_> {
    fn climbs(
        &self,
        sparse: &SparseGp,
        candidates: &DMatrix<f64>,
        climber: &mut Climber<'_, '_>,
        starts: &[Vec<f64>],
    ) -> Result<(LocalOptimum, DMatrix<f64>)> {
        let size = (4 * self.points.nrows()).max(POOL);
        let pool = self.data.select(&some_rows(self.rows, size.min(self.rows), 1));
        let are_chosen = matches!(sparse.points, InducingPoints::Count(_));
        let chosen_for = |values: &[f64], sees_targets: bool| {
            let gp = self.gp.with_values(values);
            let points = match are_chosen && sees_targets {
                true => choose_for_bound(
                    gp.values().kernel,
                    &pool,
                    gp.values().noise_variance,
                    self.points.nrows(),
                ),
                false => sparse.choose(&gp, candidates),
            };
            points.map(|points| Bound {
                gp: self.gp,
                data: Cow::Borrowed(&self.data),
                basis: self.basis.as_deref().map(Cow::Borrowed),
                points,
                rows: self.rows,
            })
        };
        // A sample whose rows each count many times has about the same optima and curvature as the whole.
        let size =
            (ROWS_PER_POINT * self.points.nrows()).max(LEAST_SAMPLE).max(self.rows / MOST_THINNING);
        let sample = (3 * size <= self.rows).then(|| some_rows(self.rows, size, 0));
        let advance =
            |climber: &mut Climber<'_, '_>, best: &mut LocalOptimum, model: &Bound<'_>| {
                let start = best.clone();
                let Some(sample) = &sample else { return climber.improve(best, model, &start, 0) };
                let end = climber.approach([model, &model.subset(sample)], &start)?;
                Ok((end.objective > best.objective).then(|| *best = end).is_some())
            };
        let mut runs = Vec::new();
        for (index, start) in starts.iter().enumerate() {
            // The values as written have the points that `condition` would give them, so that no fit ends below it.
            let model = chosen_for(start, index > 0)?;
            let start = climber.stay(&model, start)?;
            runs.push((start.clone(), model, start));
        }
        runs.sort_by(|a, b| b.0.objective.total_cmp(&a.0.objective));
        for (optimum, model, _) in &mut runs {
            advance(climber, optimum, model)?;
        }
        runs.sort_by(|a, b| b.0.objective.total_cmp(&a.0.objective));
        let (mut best, mut model, start) = runs.swap_remove(0);

        if sparse.optimizes_points {
            // With fixed inducing points the search drifts to long length scales, where the gradient vanishes.
            let (held, extra) = (best.clone(), model.points.len());
            if !climber.improve(&mut best, &model, &start, extra)? {
                climber.improve(&mut best, &model, &held, extra)?;
            }
            let points = model.moved(&best.extra).0;
            return Ok((best, points));
        }
        for _ in (1..MOST_CHOICES).take_while(|_| are_chosen) {
            let other = chosen_for(&best.values, true)?;
            if !advance(climber, &mut best, &other)? {
                break;
            }
            model = other;
        }
        if sample.is_some() && are_chosen {
            climber.settle(&mut best, &model)?;
        } else if sample.is_some() {
            let start = best.clone();
            climber.improve(&mut best, &model, &start, 0)?;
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
    fn hints(&self) -> Hints<'_> {
        Hints::of_regression(&self.gp.table, self.gp.kernel().tree(), &self.data, 1)
    }

    fn effort(&self) -> Effort {
        let m = self.points.nrows() as f64;
        Effort::linear(self.data.len(), m * (5.0 * m + 4.0 * FLOPS_PER_ENTRY))
    }

    fn subset(&self, rows: &[usize]) -> Self {
        Self {
            gp: self.gp,
            data: Cow::Owned(self.data.select(rows)),
            basis: self.basis.as_ref().map(|basis| Cow::Owned(basis.select_rows(rows))),
            points: self.points.clone(),
            rows: self.rows,
        }
    }

    fn evaluate(&self, request: &Request<'_>) -> Result<Option<Evaluation>> {
        let (points, rates) = self.moved(request.extra);
        let values = self.gp.values_from(request.slots);
        let points = Points::of(&points);
        let placed = self.gp.kernel().check_points(points, INDUCING, |row| row);
        let Ok(factor) = placed.and(bound::factor(values, points)?) else { return Ok(None) };
        let inducing = Inducing { values, points, factor: &factor };
        let mut sums =
            Sums::empty(points.len(), self.basis.as_ref().map_or(0, |basis| basis.ncols()))?;
        let rows = RowChunk {
            basis: self.basis.as_deref().map(Points::of),
            x: self.data.points(),
            y: self.data.y.as_slice(),
            known_noise: &self.data.known_noise,
        };
        sums.add(inducing, rows)?;
        let weight = sums.stand_for(self.rows);
        let Ok(solved) = sums.solve() else { return Ok(None) };
        request.answer(solved.lower_bound, || {
            let mut gradient = Gradient::new(inducing, &sums, &solved, !rates.is_empty())?;
            gradient.add(rows, weight)?;
            let by_points =
                gradient.slopes.points.iter().zip(&rates).map(|(slope, rate)| slope * rate);
            let all = Vec::from_iter(
                request.project(&gradient.slopes.slots).iter().copied().chain(by_points),
            );
            Ok(GradientAndCurvature {
                gradient: all.into(),
                ..GradientAndCurvature::zero(request.coordinates)
            })
        })
    }
}
