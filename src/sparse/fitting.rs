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
use crate::solver::{Effort, INDUCING, InducingPoints};
use nalgebra::{DMatrix, DVector};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{SeedableRng, seq::index};
use std::borrow::Cow;

/// The times that the points are chosen, each for the kernel that the last ones led to.
const MOST_CHOICES: usize = 3;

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
    let mut rows =
        index::sample(&mut Xoshiro256PlusPlus::seed_from_u64(0), data.len(), size).into_vec();
    rows.sort_unstable();
    let (sample, mut exact, mut points) = (data.select(&rows), None, None);
    let pilot = |options: &FitOptions<'_>| {
        gp::search(gp, &sample, options).inspect(|found| exact = Some(found.values.clone()))
    };
    // Until points are chosen, only their number matters, for the cost.
    let model = Bound {
        gp,
        data: Cow::Borrowed(&centred),
        basis: basis.as_ref().map(Cow::Borrowed),
        points: DMatrix::zeros(count, 0),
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

/// Its extra coordinates, if it is given any, move the points in units of each column's spread.
struct Bound<'a> {
    gp: &'a Gp,
    data: Cow<'a, Observations>,
    basis: Option<Cow<'a, DMatrix<f64>>>,
    points: DMatrix<f64>,
}

impl Bound<'_> {
    fn climbs(
        &self,
        sparse: &SparseGp,
        candidates: &DMatrix<f64>,
        climber: &mut Climber<'_, '_>,
        starts: &[Vec<f64>],
    ) -> Result<(LocalOptimum, DMatrix<f64>)> {
        let chosen_for = |values: &[f64]| {
            let points = sparse.choose(&self.gp.with_values(values), candidates);
            points.map(|points| Bound {
                gp: self.gp,
                data: Cow::Borrowed(&self.data),
                basis: self.basis.as_deref().map(Cow::Borrowed),
                points,
            })
        };
        let mut runs = Vec::new();
        for start in starts {
            let model = chosen_for(start)?;
            runs.push((climber.stay(&model, start)?, model, start));
        }
        runs.sort_by(|a, b| b.0.objective.total_cmp(&a.0.objective));
        for (optimum, model, _) in &mut runs {
            climber.improve(optimum, model, &optimum.values.clone(), 0)?;
        }
        runs.sort_by(|a, b| b.0.objective.total_cmp(&a.0.objective));
        let (mut best, mut model, start) = runs.swap_remove(0);

        if sparse.optimizes_points {
            // With fixed inducing points the search drifts to long length scales, where the gradient vanishes.
            let (held, extra) = (best.values.clone(), model.points.len());
            if !climber.improve(&mut best, &model, start, extra)? {
                climber.improve(&mut best, &model, &held, extra)?;
            }
            let points = model.moved(&best.extra).0;
            return Ok((best, points));
        }
        for _ in (1..MOST_CHOICES).take_while(|_| matches!(sparse.points, InducingPoints::Count(_)))
        {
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
        let Ok(solved) = sums.solve() else { return Ok(None) };
        request.answer(solved.lower_bound, || {
            let mut gradient = Gradient::new(inducing, &sums, &solved, !rates.is_empty())?;
            gradient.add(rows)?;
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
