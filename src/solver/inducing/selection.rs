//! Chooses inducing points from the data, by a pivoted Cholesky factorisation on a sample of it.

use crate::Result;
use crate::data::Observations;
use crate::kernels::Term;
use crate::numeric::{BAND, EDGE, Points, blocks, memory, parallel, row_major, vector};
use crate::solver::{Covariance, Gram, search_jitter};
use nalgebra::DMatrix;
use rand::distr::{Distribution, weighted::WeightedIndex};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use std::borrow::Borrow;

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
    let (gram, n) = (Gram { kernel, points: Points::of(sample) }, sample.nrows());
    let (count, prior) = (count.min(n), gram.diagonal());
    crate::error::ensure_finite("the covariance of x", &prior)?;
    let (mut left, mut factor, mut chosen) = (prior.clone(), memory::zeros(n * count)?, Vec::new());
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    while let Some(shares) = WeightedIndex::new(&left).ok().filter(|_| chosen.len() < count) {
        let earlier = &factor[..n * chosen.len()];
        let rows = Vec::from_iter(shares.sample_iter(&mut rng).take((2048 / count).clamp(2, 8)));
        let columns = parallel::map(&rows, 20.0 * (rows.len() * earlier.len()) as f64, |&row| {
            let mut column = vec![0.0; n];
            blocks(0..n, BAND * EDGE)
                .for_each(|rows| gram.fill(rows.clone(), row..row + 1, &mut column[rows]));
            vector::add_product(
                &mut column,
                earlier,
                &Vec::from_iter(earlier.chunks(n).map(|earlier| -earlier[row])),
            );
            let scale = left[row].sqrt().recip();
            vector::map(&mut column, |entry| entry * scale);
            (vector::dot(&column, &column), row, column)
        });
        let Some((_, row, column)) = columns.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)) else {
            break;
        };
        for (i, (left, entry)) in left.iter_mut().zip(&column).enumerate() {
            let rest = *left - entry * entry;
            *left = if i != row && rest > search_jitter(count) * prior[i] { rest } else { 0.0 };
        }
        factor[n * chosen.len()..][..n].copy_from_slice(&column);
        chosen.push(row);
    }
    // A kernel that is zero everywhere still needs a point.
    Ok(if chosen.is_empty() { vec![0] } else { chosen })
}
