//! What is learned before any query: the distance between points, and each region's parameters.

use super::experts::{Neighbourhood, Region};
use super::screening::relevances;
use super::store::{Store, scaled};
use super::{LocalGp, LocalPosterior};
use crate::data::{Inputs, MultiObservations, MultiOutputs, other_rows};
use crate::fit::{self, FitOptions, Warning};
use crate::gp::{self, Gp};
use crate::kernels::Matern;
use crate::numeric::{KdForest, memory, parallel, vector};
use crate::params::Tabulated;
use crate::solver::Effort;
use crate::{Error, Result};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{SeedableRng, seq::index};

/// The rows, from all over, on which the columns' relevance is judged.
const PILOT_ROWS: usize = 600;
/// More columns than this share one length scale, in units of their spreads and relevances. `fit` takes few more parameters.
const MOST_LENGTHS: usize = 1000;
const MOST_REGIONS: usize = 24;
/// A mode with fewer rows is too small to learn parameters from.
const LEAST_ROWS: usize = 20;

impl LocalGp {
    /// Indexes the rows, and learns the parameters of up to 24 regions and their modes. `y` is a list,
    /// or a table with a column for each output.
    ///
    /// # Errors
    /// As [`Gp::fit`]. Also if a setting is out of range, or a row has only some of its outputs.
    pub fn fit(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl MultiOutputs + ?Sized),
    ) -> Result<LocalPosterior> {
        self.check()?;
        let data = MultiObservations::of_any_outputs(x, y)?;
        if data.len() == 0 {
            return Err(Error::argument(
                "data",
                "there are no points to fit; give some dozens, or `refit` once `update` has added more",
            ));
        }
        self.check_points(&data)?;
        fit(self, data)
    }

    /// The rows from which a region learns its parameters.
    pub(super) fn region_size(&self) -> usize {
        self.neighbours.saturating_mul(2).clamp(200, 1000)
    }
}

impl LocalPosterior {
    /// Learns the distances and the regions again, for when the rows have multiplied or spread to new places.
    ///
    /// # Errors
    /// As [`LocalGp::fit`]. The model is then as it was.
    pub fn refit(&mut self) -> Result<()> {
        fit(&self.model, self.store.rows()).map(|learned| *self = learned)
    }
}

fn fit(model: &LocalGp, mut data: MultiObservations) -> Result<LocalPosterior> {
    let numbers = 6.0 * (data.x.len() + 2 * data.y.len() + data.len()) as f64;
    let limit = model.gp.as_ref().map_or(memory::DEFAULT_LIMIT, |gp| gp.memory_limit);
    memory::check("the local experts", numbers, limit, "use fewer rows")?;
    data.ensure_no_gaps()?;
    let sentinels = (0..data.outputs()).flat_map(|output| fit::sentinels(&data.output(output)));
    let mut warnings = Vec::from_iter(fit::about_outliers(sentinels.map(|row| data.rows[row])));
    let copies = data.copies();
    // Only a few rows see each copy, so it always matters.
    if !copies.is_empty() {
        warnings
            .push(Warning::Copies { rows: copies.iter().map(|&copy| data.rows[copy]).collect() });
        data = data.select(&other_rows(data.len(), &copies));
    }
    Ok(LocalPosterior { warnings, ..learn(model, Store::new(&data)?)? })
}

fn learn(model: &LocalGp, mut store: Store) -> Result<LocalPosterior> {
    let (n, mut rng) = (store.len(), Xoshiro256PlusPlus::seed_from_u64(0));
    let sample = index::sample(&mut rng, n, n.min(PILOT_ROWS)).into_vec();
    let mut input_scales = inverse_spreads(&store.x, store.columns);
    let output_scales = inverse_spreads(&store.y, store.outputs);
    let lengths = input_scales.iter().map(|&scale| if scale > 0.0 { scale.recip() } else { 1.0 });
    let is_wide = model.gp.is_none() && store.columns > MOST_LENGTHS;
    let kernel =
        if is_wide { Matern::new((store.columns as f64).sqrt()) } else { Matern::ard(lengths) };
    let gp = model.gp.clone().unwrap_or_else(|| Gp::new(kernel));
    let options = FitOptions::new().with_max_starts(6);
    if is_wide {
        store.kernel_scales = Some(input_scales.clone());
        let mut weights = vec![0.0f64; store.columns];
        for output in 0..store.outputs {
            let own = relevances(&store.observations(&sample, output), &gp, &options);
            let own = own.map_err(|error| error.within("output", output))?;
            weights.iter_mut().zip(own).for_each(|(weight, own)| *weight = weight.max(own));
        }
        vector::multiply(&mut input_scales, &weights);
        store.kernel_scales = Some(input_scales.clone());
    }
    // The fitted model, and whether the targets are constant.
    let search = |gp: &Gp, rows: &[usize], output| {
        let data = store.observations(rows, output);
        let data = data.select(&other_rows(data.len(), &data.copies()));
        let gp = gp.centred_on(data.points());
        let found =
            gp::search(&gp, &data, &options).map_err(|error| error.within("output", output))?;
        let is_flat = found.report.warnings().contains(&Warning::ConstantTargets);
        Ok((gp.with_values(&found.values), is_flat))
    };
    let overall = (0..store.outputs)
        .map(|output| Ok(search(&gp, &sample, output)?.0))
        .collect::<Result<Vec<_>>>()?;
    if model.gp.is_none() && !is_wide {
        weigh_by_relevance(&mut input_scales, &overall);
    }
    crate::error::ensure_finite(
        "the inverse of a column's spread",
        &[&input_scales[..], &output_scales].concat(),
    )?;
    let mut index = KdForest::new(store.columns);
    index.add(scaled(&store.x, &input_scales));

    let region_of = |rows: &[usize]| {
        let mut centre = vec![0.0; store.columns + store.outputs];
        for &row in rows {
            let place = [
                scaled(store.point(row), &input_scales),
                scaled(store.targets(row), &output_scales),
            ]
            .concat();
            centre
                .iter_mut()
                .zip(place)
                .for_each(|(centre, value)| *centre += value / rows.len() as f64);
        }
        let gps = overall.iter().enumerate().map(|(output, pilot)| {
            let (fitted, is_flat) = search(pilot, rows, output)?;
            Ok(if is_flat { pilot.clone() } else { fitted })
        });
        gps.collect::<Result<_>>().map(|gps| Region { centre, gps })
    };
    let size = model.region_size();
    let centres = &sample[..(2 * n).div_ceil(size).min(if n <= size { 1 } else { MOST_REGIONS })];
    let regions = parallel::map(
        centres,
        100.0 * centres.len() as f64 * Effort::cubic(size).flops,
        |&centre| {
            let point = scaled(store.point(centre), &input_scales);
            let rows = Vec::from_iter(index.nearest(&point, size).into_iter().map(|(row, _)| row));
            let whole = vec![region_of(&rows)?];
            let around = Neighbourhood {
                store: &store,
                output_scales: &output_scales,
                point: &point,
                rows: &rows,
            };
            let mut modes = around.experts(&whole, model.most_experts)?;
            modes.retain(|mode| mode.members.len() >= LEAST_ROWS);
            if modes.first().is_none_or(|mode| mode.members.len() == rows.len()) {
                return Ok(whole);
            }
            modes
                .iter()
                .map(|mode| {
                    region_of(&Vec::from_iter(mode.members.iter().map(|&member| rows[member])))
                })
                .collect()
        },
    );
    let regions = regions.into_iter().collect::<Result<Vec<Vec<Region>>>>()?.concat();
    Ok(LocalPosterior {
        model: model.clone(),
        store,
        index,
        input_scales,
        output_scales,
        regions,
        overall,
        warnings: Vec::new(),
        carries_doubt: true,
    })
}

/// For each column of some rows, 1 over about its standard deviation, or 0 if it is constant. The
/// outer twentieths do not count, unless the rest is constant.
fn inverse_spreads(rows: &[f64], columns: usize) -> Vec<f64> {
    let inverse = |column: usize| {
        let mut values = Vec::from_iter(rows[column..].iter().step_by(columns).copied());
        let last = values.len() - 1;
        let mut ranked = |rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1 / 3.0;
        let mut spreads = [last / 20, 0].into_iter().map(|rank| ranked(last - rank) - ranked(rank));
        spreads.find(|&spread| spread > 0.0).map_or(0.0, f64::recip)
    };
    (0..columns).map(inverse).collect()
}

/// Shortens distances along the columns that have long length scales. It is by at most ten times,
/// since a sample from all over may miss fine detail.
fn weigh_by_relevance(scales: &mut [f64], pilots: &[Gp]) {
    let mut weights = vec![0.1f64; scales.len()];
    for pilot in pilots {
        let values = pilot.values();
        // The default kernel's parameters are its variance, and then its length scales.
        let (variance, lengths) = (values.kernel.theta[0], &values.kernel.theta[1..]);
        let rate = |(scale, length): (&f64, &f64)| {
            if *scale > 0.0 { (scale * length).recip() } else { 0.0 }
        };
        let rates = Vec::from_iter(scales.iter().zip(lengths).map(rate));
        let most = rates.iter().copied().fold(0.0, f64::max);
        let is_informative = variance > values.noise_variance;
        for (weight, rate) in weights.iter_mut().zip(rates) {
            *weight = weight.max(if is_informative { rate / most } else { 1.0 });
        }
    }
    scales.iter_mut().zip(weights).for_each(|(scale, weight)| *scale *= weight);
}
