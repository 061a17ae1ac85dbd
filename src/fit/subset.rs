//! A subset of the rows on which to try many starts cheaply.

use super::space::Space;
use crate::numeric::Points;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

const CLUSTERS: usize = 4;

/// `count` rows. Half are spread at random, to show the long scales. The rest are the nearest
/// neighbours of a few of those, to show the short ones, which thinning would turn into noise.
pub(super) fn choose(space: &Space<'_>, count: usize) -> Vec<usize> {
    let points = Points::of(&space.points);
    let mut rows: Vec<usize> = (0..points.len()).collect();
    rows.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(0));
    let mut taken = count / 2;
    for cluster in 0..CLUSTERS {
        let centre = rows[cluster];
        let distance = |&row: &usize| {
            let varying = space.extents.iter().enumerate().filter(|(_, extent)| extent.span > 0.0);
            let squares = varying.map(|(column, extent)| {
                ((points.column(column)[row] - points.column(column)[centre]) / extent.width)
                    .powi(2)
            });
            // Single precision, so that rows which tie do so in any units.
            (squares.sum::<f64>() as f32).to_bits()
        };
        rows[taken..].sort_by_cached_key(distance);
        taken += (count - taken) / (CLUSTERS - cluster);
    }
    rows.truncate(count);
    rows
}
