//! The bound as a model for `fit`.

use super::bound::{self, Inducing, Rows, Sums};
use super::gradient::Gradient;
use super::prior::{Choice, INDUCING};
use super::{SparseGp, SparsePosterior, Summary};
use crate::Result;
use crate::data::{Observations, Points, ensure_columns};
use crate::fit::{self, Climber, FitOptions, Found, Model, Request, Summit};
use crate::gp::{self, Gp};
use crate::kernels::{BoxedKernel, FLOPS_PER_ENTRY};
use crate::optimize::{Evaluation, Slopes};
use crate::params::Table;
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
    let (gp, candidates) = (&sparse.gp, sparse.candidates([Ok(&data)].into_iter())?);
    ensure_columns("columns in x", candidates.ncols(), data.x.ncols())?;
    gp.check_data(&data)?;
    let centred = Observations { y: gp.mean.without_function(&data)?, ..data.clone() };
    let count = if let Choice::Count(count) = sparse.points {
        count.min(data.len())
    } else {
        candidates.nrows()
    };

    // Twice as many rows as inducing points show every scale that those can follow.
    let pilot = |options: &FitOptions<'_>| {
        let size = (2 * count).clamp(600, 3000).min(data.len());
        let mut rows =
            index::sample(&mut Xoshiro256PlusPlus::seed_from_u64(0), data.len(), size).into_vec();
        rows.sort_unstable();
        gp::search(gp, &data.select(&rows), options)
    };
    let (model, mut points) =
        (Bound { gp, data: Cow::Borrowed(&centred), points: DMatrix::zeros(count, 0) }, None);
    let Found { values, report } = fit::refine(&model, options, pilot, |climber, start| {
        let (summit, found) = model.climbs(sparse, &candidates, climber, start)?;
        points = Some(found);
        Ok(summit)
    })?;
    let mut summary = Summary::empty(gp.with_values(&values), points.unwrap_or(candidates))?;
    summary.add_chunks(&mut [Ok(data)].into_iter())?;
    let mut posterior = SparsePosterior::new(summary)?;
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
        start: Summit,
    ) -> Result<(Summit, DMatrix<f64>)> {
        let chosen_for = |summit: &Summit| {
            let points = sparse.choose(&self.gp.with_values(&summit.values), candidates);
            points.map(|points| Bound { gp: self.gp, data: Cow::Borrowed(&self.data), points })
        };
        let mut model = chosen_for(&start)?;
        // Points that are held at first lead to long length scales, which have no slope to return by.
        if sparse.optimizes_points {
            let best = climber.climb(&model, &start.values, model.points.len())?.unwrap_or(start);
            let points = model.moved(&best.extra).0;
            return Ok((best, points));
        }
        let mut best = climber.climb(&model, &start.values, 0)?.unwrap_or(start);
        for _ in (1..MOST_CHOICES).take_while(|_| matches!(sparse.points, Choice::Count(_))) {
            let other = chosen_for(&best)?;
            match climber.climb(&other, &best.values, 0)? {
                Some(summit) if summit.objective > best.objective => {
                    (model, best) = (other, summit)
                }
                _ => break,
            }
        }
        Ok((best, model.points))
    }

    /// The points for these extra coordinates, and the rate at which each coordinate moves them.
    fn moved(&self, extra: &[f64]) -> (DMatrix<f64>, Vec<f64>) {
        let (mut points, spreads) =
            (self.points.clone(), self.points.row_variance().map(f64::sqrt));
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
        let ((points, rates), values) =
            (self.moved(request.extra), self.gp.values_from(request.slots));
        let points = Points::of(&points);
        let placed = self.gp.kernel().check_places(points, INDUCING, |row| row);
        let Ok(factor) = placed.and(bound::factor(values, points)?) else { return Ok(None) };
        let (inducing, mut sums) =
            (Inducing { values, points, factor: &factor }, Sums::empty(points.len())?);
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
