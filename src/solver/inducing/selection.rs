//! Chooses inducing points from the data, by a pivoted Cholesky factorisation on a sample of it.

use crate::Result;
use crate::data::Observations;
use crate::kernels::{FLOPS_PER_ENTRY, Term};
use crate::numeric::{BAND, Panels, Points, Scratch, memory, parallel, row_major, vector};
use crate::solver::{Covariance, Gram, search_jitter};
use nalgebra::{DMatrix, DVector};
use rand::distr::{Distribution, weighted::WeightedIndex};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use std::borrow::Borrow;

/// The rows that are tried for each point.
const TRIALS: usize = 24;

/// The rows among which to choose this many points.
pub(super) fn sample_size(count: usize) -> usize {
    count.saturating_mul(4).max(2048)
}

/// Up to `size` rows, each as likely as any other, in one pass.
pub(super) fn sample(
    chunks: impl Iterator<Item = Result<impl Borrow<Observations>>>,
    size: usize,
) -> Result<DMatrix<f64>> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut kept = Vec::<Vec<f64>>::new();
    let mut seen = 0;
    for chunk in chunks {
        let chunk = chunk?;
        let points = chunk.borrow().points();
        for row in 0..points.len() {
            seen += 1;
            let point = || row_major(points.row(row)).to_vec();
            if kept.len() < size {
                kept.push(point());
            } else if let Some(place) = kept.get_mut(rng.random_range(0..seen)) {
                *place = point();
            }
        }
    }
    Ok(DMatrix::from_fn(kept.len(), kept.first().map_or(0, Vec::len), |row, column| {
        kept[row][column]
    }))
}

/// Up to `count` of the `sample`'s rows, and fewer if those leave nothing of the kernel but rounding.
///
/// Each is the one that takes most from the variance that is left, of a few that are drawn in
/// proportion to their own. Taking the largest variance instead would spend them on outliers.
pub(super) fn choose(kernel: Term<'_>, sample: &DMatrix<f64>, count: usize) -> Result<Vec<usize>> {
    choose_with(kernel, sample, None, count)
}

/// The same, where what a point takes from the squared residuals counts too, and each row by its precision under this further
/// `noise`. That is about what the point adds to Titsias's bound.
pub(crate) fn choose_for_bound(
    kernel: Term<'_>,
    sample: &Observations,
    noise: f64,
    count: usize,
) -> Result<DMatrix<f64>> {
    let residuals = Residuals::new(sample, noise, count)?;
    Ok(sample.x.select_rows(&choose_with(kernel, &sample.x, Some(residuals), count)?))
}

fn choose_with(
    kernel: Term<'_>,
    sample: &DMatrix<f64>,
    mut residuals: Option<Residuals>,
    count: usize,
) -> Result<Vec<usize>> {
    let (gram, n) = (Gram { kernel, points: Points::of(sample) }, sample.nrows());
    let (count, prior) = (count.min(n), gram.diagonal());
    crate::error::ensure_finite("the covariance of x", &prior)?;
    let (mut left, mut factor, mut chosen) =
        (prior.clone(), Panels::full(0..n, 0..count)?, Vec::new());
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    while let Some(shares) = WeightedIndex::new(&left).ok().filter(|_| chosen.len() < count) {
        let rows = Vec::from_iter(shares.sample_iter(&mut rng).take(TRIALS));
        let (place, mut column) =
            strongest(gram, (&factor, chosen.len()), &rows, &left, residuals.as_ref())?;
        let (row, scale) = (rows[place], left[rows[place]].sqrt().recip());
        vector::map(&mut column, |entry| entry * scale);
        for (i, (left, entry)) in left.iter_mut().zip(&column).enumerate() {
            let rest = *left - entry * entry;
            *left = if i != row && rest > search_jitter(count) * prior[i] { rest } else { 0.0 };
        }
        factor.write_block(0..n, chosen.len()..chosen.len() + 1, &column);
        residuals.iter_mut().for_each(|own| own.take_out(column.clone(), chosen.len()));
        chosen.push(row);
    }
    // A kernel that is zero everywhere still needs a point.
    Ok(if chosen.is_empty() { vec![0] } else { chosen })
}

/// What least squares on the columns so far leaves of some targets.
struct Residuals {
    values: Vec<f64>,
    /// What each row has been multiplied by: the root of its precision, as a share of the greatest.
    scales: Vec<f64>,
    /// Those columns, made orthonormal.
    basis: Vec<f64>,
}

impl Residuals {
    fn new(
        Observations { y, known_noise, .. }: &Observations,
        noise: f64,
        count: usize,
    ) -> Result<Self> {
        let least = known_noise.iter().copied().fold(f64::INFINITY, f64::min);
        let scale = |&known: &f64| {
            if known > least { ((least + noise) / (known + noise)).sqrt() } else { 1.0 }
        };
        let scales = DVector::from_iterator(y.len(), known_noise.iter().map(scale));
        let mean = y.component_mul(&scales).dot(&scales) / scales.norm_squared();
        let values = y.add_scalar(-mean).component_mul(&scales).data.into();
        Ok(Self { values, scales: scales.data.into(), basis: memory::zeros(y.len() * count)? })
    }

    /// Adds a `column` after this many.
    fn take_out(&mut self, mut column: Vec<f64>, rank: usize) {
        vector::multiply(&mut column, &self.scales);
        let (earlier, rest) = self.basis.split_at_mut(rank * column.len());
        for other in earlier.chunks(column.len()) {
            let along = vector::dot(&column, other);
            vector::add_scaled(&mut column, -along, other);
        }
        let scale = vector::dot(&column, &column).sqrt().recip();
        if scale.is_finite() {
            let own = &mut rest[..column.len()];
            vector::add_scaled(own, scale, &column);
            let along = vector::dot(&self.values, own);
            vector::add_scaled(&mut self.values, -along, own);
        }
    }
}

/// Which of some `rows` would take most from the variance that is `left` and any `residuals`, and its column of K − FFᵀ, for a `factor` F of this `rank`.
fn strongest(
    Gram { kernel, points }: Gram<'_>,
    (factor, rank): (&Panels, usize),
    rows: &[usize],
    left: &[f64],
    residuals: Option<&Residuals>,
) -> Result<(usize, Vec<f64>)> {
    let (n, all) = (points.len(), 0..rows.len());
    let trials = DMatrix::from_fn(rows.len(), points.columns(), |i, j| points.column(j)[rows[i]]);
    let known =
        Panels::of(&DMatrix::from_fn(rows.len(), rank.max(1), |i, j| factor.get(rows[i], j)))?;
    let mut columns = Panels::full(0..n, all.clone())?;
    let flops = (n * rows.len()) as f64 * (2.0 * rank as f64 + FLOPS_PER_ENTRY);
    let squares = parallel::map(columns.bands(BAND), flops, |mut band| {
        let own = band.rows().start..band.rows().end.min(n);
        let mut block = Scratch::new(own.len() * rows.len());
        kernel.fill(points.rows(own.clone()), Points::of(&trials), &mut block);
        band.write_block(own.clone(), all.clone(), &block);
        band.subtract_product(factor, &known);
        band.read_block(own.clone(), all.clone(), &mut block);
        let square = |(column, &row): (&mut [f64], &usize)| {
            // Scaled first, so that no square overflows.
            let scale = left[row].sqrt().recip();
            vector::map(column, |entry| entry * scale);
            residuals.iter().for_each(|all| vector::multiply(column, &all.scales[own.clone()]));
            let along = residuals.map_or(0.0, |all| vector::dot(column, &all.values[own.clone()]));
            [vector::dot(column, column), along]
        };
        Vec::from_iter(block.chunks_exact_mut(own.len()).zip(rows).map(square))
    });
    let taken = Vec::from_iter(all.map(|place| {
        let [square, along] =
            [0, 1].map(|sum| squares.iter().map(|band| band[place][sum]).sum::<f64>());
        // The column would be shorter with the earlier ones taken from it, so this understates its fit. The 2 is a rough allowance.
        square + 2.0 * along * (along / square)
    }));
    let (place, mut column) = (DVector::from(taken).imax(), vec![0.0; n]);
    columns.read_block(0..n, place..place + 1, &mut column);
    Ok((place, column))
}
