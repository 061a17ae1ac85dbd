//! Whole designs, and samples that stand for a space.

use super::SearchSpace;
use super::design::closeness;
use super::known::none_admitted;
use super::space::UnitCube;
use crate::error::{counted, ensure_within};
use crate::numeric::{cubature::sobol, log_sum_exp};
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{Rng, RngExt, SeedableRng};
use std::collections::HashSet;

const MOST_POINTS: usize = 10_000;
/// The exchanges that are tried for each entry of a design, and the gaps that they may measure in all.
const EXCHANGES: (usize, usize) = (50, 100_000_000);

impl SearchSpace {
    /// Up to 10,000 points that fill the space, a row each. They keep apart in every subset of the columns, by the maximum
    /// projection criterion of Joseph, Gul and Ba.
    ///
    /// In a box with a continuous dimension they are a Latin hypercube, so each category or whole number comes about
    /// equally often. In a finite space or under known constraints, each is chosen given those before, and none repeats.
    ///
    /// ```
    /// use covary::bayes_opt::{Dimension, SearchSpace};
    /// use covary::rand::{SeedableRng, rngs::StdRng};
    ///
    /// let space = SearchSpace::new([Dimension::log(1e3, 1e7), Dimension::categorical(3)]);
    /// let runs = space.design(12, &mut StdRng::seed_from_u64(1))?;
    /// assert_eq!(runs.column(0).iter().filter(|&&pascals| pascals < 1e4).count(), 3);
    /// assert_eq!(runs.column(1).iter().filter(|&&category| category == 2.0).count(), 4);
    /// # Ok::<(), covary::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the space is invalid, or fewer than `count` points are found in it.
    pub fn design(&self, count: usize, rng: &mut (impl Rng + ?Sized)) -> Result<DMatrix<f64>> {
        ensure_within("number of points", count, 0..=MOST_POINTS)?;
        let (space, rng) = (self.checked()?, &mut Xoshiro256PlusPlus::from_rng(rng));
        let places = match space.count().is_none() && space.known.is_empty() {
            true => exchanged(space, latin_hypercube(space, count, rng.random()), rng),
            false => greedy(space, pool(space, 4096 + count, count, rng)?, count),
        };
        Ok(points(space, &places))
    }

    /// About `wanted` points that differ, and stand for the space. Fewer than the `least` are an error.
    pub(crate) fn representatives(
        &self,
        wanted: usize,
        least: usize,
        rng: &mut (impl Rng + ?Sized),
    ) -> Result<DMatrix<f64>> {
        let space = self.checked()?;
        Ok(points(space, &pool(space, wanted, least, &mut Xoshiro256PlusPlus::from_rng(rng))?))
    }

    /// Some `samples` of Sobol's points side by side, in which every column is independent of the rest.
    pub(crate) fn independent_samples(
        &self,
        rows: usize,
        samples: usize,
        seed: u32,
    ) -> Result<DMatrix<f64>> {
        let space = self.checked()?;
        if !space.known.is_empty() {
            let reason = "its known constraints make the inputs depend on each other; use inputs that do not";
            return Err(Error::argument("search space", reason));
        }
        let mut all =
            DMatrix::from_fn(rows, samples * space.columns(), |row, k| sobol(row, k, seed));
        for (mut column, d) in all.column_iter_mut().zip((0..space.columns()).cycle()) {
            match space.listed.as_ref().filter(|_| space.dimensions.is_empty()) {
                None => column.apply(|share| *share = space.dimensions[d].at_share(*share)),
                Some(candidates) => {
                    let mut sorted = candidates.column(d).as_slice().to_vec();
                    sorted.sort_by(f64::total_cmp);
                    column.apply(|share| *share = sorted[(*share * sorted.len() as f64) as usize]);
                }
            }
        }
        Ok(all)
    }

    /// Each dimension's name, or else its number.
    pub(crate) fn names(&self) -> Result<Vec<String>> {
        let space = self.checked()?;
        let name =
            |d: usize| space.names.dimensions.get(d).cloned().unwrap_or_else(|| d.to_string());
        Ok((0..space.columns()).map(name).collect())
    }
}

fn points(space: &UnitCube, places: &[DVector<f64>]) -> DMatrix<f64> {
    let points = places.iter().flat_map(|place| space.point(place.as_slice()));
    DMatrix::from_row_iterator(places.len(), space.columns(), points)
}

/// The middles of equal parts of each dimension, in the order of Sobol's points.
fn latin_hypercube(space: &UnitCube, count: usize, seed: u32) -> Vec<DVector<f64>> {
    let mut places = vec![DVector::zeros(space.columns()); count];
    for (d, side) in space.dimensions.iter().enumerate() {
        let mut rows = Vec::from_iter((0..count).map(|row| (sobol(row, d, seed), row)));
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (rank, (_, row)) in rows.into_iter().enumerate() {
            places[row][d] = side.place(side.at_share((rank as f64 + 0.5) / count as f64));
        }
    }
    places
}

/// Exchanges two points' entries in a column wherever that leaves them less crowded.
fn exchanged(
    space: &UnitCube,
    mut places: Vec<DVector<f64>>,
    rng: &mut Xoshiro256PlusPlus,
) -> Vec<DVector<f64>> {
    let (n, entries) = (places.len(), places.len() * space.columns());
    // An exchange leaves the gaps between the two as they were.
    let crowding = |places: &[DVector<f64>], pair: [usize; 2]| {
        let others = (0..n).filter(|other| !pair.contains(other));
        let logs = others
            .flat_map(|other| pair.map(|own| closeness(space, &places[own], &places[other], n)));
        log_sum_exp(Vec::from_iter(logs).into_iter())
    };
    for _ in 0..(EXCHANGES.0 * entries).min(EXCHANGES.1 / (4 * entries).max(1)) {
        let ([a, b], d) =
            ([(); 2].map(|()| rng.random_range(0..n)), rng.random_range(0..space.columns()));
        let exchange = |places: &mut [DVector<f64>]| {
            (places[a][d], places[b][d]) = (places[b][d], places[a][d])
        };
        let before = crowding(&places, [a, b]);
        exchange(&mut places);
        if crowding(&places, [a, b]) > before {
            exchange(&mut places);
        }
    }
    places
}

/// Up to `wanted` places that differ and meet the known constraints, spread over the space.
fn pool(
    space: &UnitCube,
    wanted: usize,
    least: usize,
    rng: &mut Xoshiro256PlusPlus,
) -> Result<Vec<DVector<f64>>> {
    let mut places = match &space.listed {
        Some(listed) => {
            let mut rows = Vec::from_iter(listed.row_iter().map(|row| row.transpose()));
            rows.shuffle(rng);
            rows
        }
        None if space.count().is_none() && space.known.is_empty() => {
            latin_hypercube(space, wanted, rng.random())
        }
        None => space.draws(8 * wanted, [].iter(), rng)?,
    };
    let mut seen = HashSet::new();
    places.retain(|place| {
        let bits = place.iter().map(|at| (at + 0.0).to_bits());
        seen.len() < wanted && space.admits_place(place) && seen.insert(Vec::from_iter(bits))
    });
    match places.len() {
        0 => Err(none_admitted()),
        found if found < least => {
            let reason = format!(
                "it is {least}, but only {} of the space came to light; ask for fewer",
                counted(found, "point")
            );
            Err(Error::argument("number of points", reason))
        }
        _ => Ok(places),
    }
}

/// `count` of the `pool`, each the least crowded by those before.
fn greedy(space: &UnitCube, pool: Vec<DVector<f64>>, count: usize) -> Vec<DVector<f64>> {
    let mut open = Vec::from_iter(pool.into_iter().map(|place| (f64::NEG_INFINITY, place)));
    let next = |_| {
        let best = (0..open.len()).min_by(|&a, &b| open[a].0.total_cmp(&open[b].0)).unwrap_or(0);
        let chosen = open.swap_remove(best).1;
        for (crowding, place) in &mut open {
            let logs = [*crowding, closeness(space, place, &chosen, count)];
            *crowding = log_sum_exp(logs.into_iter());
        }
        chosen
    };
    (0..count).map(next).collect()
}
