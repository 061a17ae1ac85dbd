//! Sobol indices and main effects, with the doubt that is left in the process.

use super::runs::ensure_dimensions;
use crate::bayes_opt::SearchSpace;
use crate::data::{Inputs, read_points};
use crate::distribution::Prediction;
use crate::error::{ensure_finite, ensure_within};
use crate::fit::write_table;
use crate::gp::{Process, ProcessExt};
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};
use rand::{Rng, RngExt};
use std::fmt;

/// The independent scramblings of Sobol's points on which the mean is analysed, and the rows in each.
const REPLICATES: (usize, usize) = (8, 1024);
/// The draws of the function, and the points at which they are drawn together.
const DRAWS: (usize, usize) = (256, 2048);
/// The points over which a main effect's covariance is averaged.
const AVERAGED: usize = 256;

/// The shares of a function's variance that are due to each input, from [`sensitivity`]. It prints as a table.
///
/// ```
/// use covary::rand::{SeedableRng, rngs::StdRng};
/// use covary::{bayes_opt::{Dimension, SearchSpace}, prelude::*, surrogate};
///
/// let (space, mut rng) = (SearchSpace::new([Dimension::linear(0.0, 1.0); 2]), StdRng::seed_from_u64(1));
/// let x = space.design(15, &mut rng)?;
/// let posterior = Gp::new(Rbf::new(1.0)).fit(&x, &(x.column(0) + x.column(1) * 2.0))?;
///
/// let indices = surrogate::sensitivity(&posterior, space, &mut rng)?;
/// println!("{indices}");
/// assert!((indices.first_order().mean()[1] - 0.8).abs() < 0.01);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Sensitivity {
    first_order: Prediction,
    total: Prediction,
    names: Vec<String>,
}

impl Sensitivity {
    /// For each input, the share that it explains by itself: Var E[f | xᵢ] / Var f.
    pub fn first_order(&self) -> &Prediction {
        &self.first_order
    }

    /// For each input, the share with all its interactions. One whose total is near 0 can be held anywhere.
    pub fn total(&self) -> &Prediction {
        &self.total
    }
}

impl fmt::Display for Sensitivity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cell =
            |of: &Prediction, i: usize| format!("{:.3} ± {:.3}", of.mean[i], of.variance[i].sqrt());
        let row = |(i, name): (usize, &String)| {
            [
                name.escape_debug().to_string(),
                cell(&self.first_order, i),
                cell(&self.total, i),
                String::new(),
            ]
        };
        write_table(
            f,
            ["input", "first order", "total", ""],
            self.names.iter().enumerate().map(row),
        )
    }
}

/// Two independent samples A and B of `rows` points, and then A with each column in turn taken from B.
fn pick_and_freeze(space: &SearchSpace, rows: usize, seed: u32) -> Result<DMatrix<f64>> {
    let both = space.independent_samples(rows, 2, seed)?;
    let d = both.ncols() / 2;
    Ok(DMatrix::from_fn(rows * (d + 2), d, |row, column| {
        let is_from_b = row / rows == 1 || row / rows == column + 2;
        both[(row % rows, column + d * usize::from(is_from_b))]
    }))
}

/// From a function's `values` there: its variance, each input's part of that by Saltelli's estimator, and each one's total by Jansen's.
fn variances(values: &[f64], rows: usize) -> DVector<f64> {
    let mut values = DMatrix::from_column_slice(rows, values.len() / rows, values);
    values.add_scalar_mut(-values.columns(0, 2).mean());
    let changes = || (2..values.ncols()).map(|i| values.column(i) - values.column(0));
    let own = changes().map(|change| change.dot(&values.column(1)));
    let totals = changes().map(|change| 0.5 * change.norm_squared());
    let all = [0.5 * values.columns(0, 2).norm_squared()].into_iter().chain(own).chain(totals);
    DVector::from(Vec::from_iter(all)) / rows as f64
}

/// The Sobol indices of a process whose inputs are independent, and uniform over the `space`.
///
/// A logarithmic dimension is uniform in its logarithm. For any other distributions give a sample as
/// [candidates](SearchSpace::candidates), each of whose columns is then drawn from by itself. The indices are those of the
/// process's mean. Their error bars come from draws of the function, and include the error of the integrals. A function that does not vary gets indices of 0.
///
/// # Errors
/// If the space is invalid or has known constraints, and as [`ProcessExt::sample`].
pub fn sensitivity(
    process: &(impl Process + ?Sized),
    space: impl Into<SearchSpace>,
    rng: &mut (impl Rng + ?Sized),
) -> Result<Sensitivity> {
    let (space, (replicates, rows)) = (space.into(), REPLICATES);
    let names = space.names()?;
    let d = names.len();
    ensure_dimensions(process, d)?;
    // The points hold rows·d² numbers.
    let rows = if d > 64 { rows / 8 } else { rows };
    let of_mean = |_| {
        let points = pick_and_freeze(&space, rows, rng.random())?;
        Ok(variances(process.predict_mean(&points)?.as_slice(), rows))
    };
    let of_means =
        DMatrix::from_columns(&(0..replicates).map(of_mean).collect::<Result<Vec<_>>>()?);
    let of_mean = of_means.column_mean();

    // Draws can be made on few points only, so the mean on the same points serves as a control variate.
    let few = (DRAWS.1 / (d + 2)).max(16);
    let points = pick_and_freeze(&space, few, rng.random())?;
    let control = &of_mean - variances(process.predict_mean(&points)?.as_slice(), few);
    let draws = process.sample(&points, DRAWS.0, rng)?;
    let draws = draws.as_slice().chunks(points.nrows()).map(|draw| variances(draw, few) + &control);
    let draws = DMatrix::from_columns(&Vec::from_iter(draws));
    ensure_finite("the variance", draws.as_slice())?;
    let shares = |all: &DMatrix<f64>| {
        all.map_with_location(|_, j, part| part / all[(0, j)].max(f64::MIN_POSITIVE))
    };
    let (estimates, draws) = (
        of_mean.map(|part| (part / of_mean[0].max(f64::MIN_POSITIVE)).clamp(0.0, 1.0)),
        shares(&draws),
    );
    let of_means = shares(&of_means);
    // Draws are rougher than the mean, which shows as interactions. So the error is taken about the estimate, bias and all.
    let square_error = |i: usize| {
        let errors = draws.row(i).map(|share| (share.clamp(0.0, 1.0) - estimates[i]).powi(2));
        errors.mean() + (of_means.row(i).variance() / (replicates - 1) as f64).min(1.0)
    };
    let indices = |first: usize| {
        Prediction::new(
            estimates.rows(first, d).into(),
            DVector::from_fn(d, |i, _| square_error(first + i)),
        )
    };
    Ok(Sensitivity { first_order: indices(1), total: indices(1 + d), names })
}

/// The function's average over all the other inputs, at each of these `values` of one `column`: E[f | xᵢ], or its partial
/// dependence. The others are distributed as in [`sensitivity`].
///
/// ```
/// use covary::{bayes_opt::Dimension, prelude::*, surrogate};
///
/// let x: Vec<[f64; 2]> = (0..25).map(|i| [f64::from(i % 5) / 4.0, f64::from(i / 5) / 4.0]).collect();
/// let y: Vec<f64> = x.iter().map(|[a, b]| a * b).collect();
/// let posterior = Gp::new(Rbf::new(1.0)).fit(&x, &y)?;
/// let effect = surrogate::main_effect(&posterior, [Dimension::linear(0.0, 1.0); 2], 0, &[0.2, 0.9])?;
/// assert!((effect.mean()[1] - 0.45).abs() < 1e-3);
/// # Ok::<(), covary::Error>(())
/// ```
///
/// # Errors
/// If the space is invalid, has known constraints or has no such column, if `values` is not one list, and as
/// [`ProcessExt::predict_joint`].
pub fn main_effect(
    process: &(impl Process + ?Sized),
    space: impl Into<SearchSpace>,
    column: usize,
    values: &(impl Inputs + ?Sized),
) -> Result<Prediction> {
    let (space, values, (replicates, rows)) =
        (space.into(), read_points(values, "the values")?, REPLICATES);
    let samples = (0..replicates).map(|seed| space.independent_samples(rows, 1, seed as u32));
    let mut samples = samples.collect::<Result<Vec<_>>>()?;
    ensure_dimensions(process, samples[0].ncols())?;
    ensure_within("column", column, 0..=samples[0].ncols() - 1)?;
    if values.ncols() > 1 {
        return Err(Error::argument(
            "values",
            "they are a table; give one list, of that column's values",
        ));
    }
    let mut effect = Prediction::new(DVector::zeros(values.len()), DVector::zeros(values.len()));
    for (row, &value) in values.iter().enumerate() {
        let average = |points: &mut DMatrix<f64>| {
            points.fill_column(column, value);
            Ok(process.predict_mean(points).map_err(|error| error.within("value", row))?.mean())
        };
        let averages = DVector::from(samples.iter_mut().map(average).collect::<Result<Vec<_>>>()?);
        // The scatter between replicates is the error of the integral.
        let of_integral = averages.add_scalar(-averages[0]).variance() / (replicates - 1) as f64;
        effect.mean[row] = averages.mean();
        effect.variance[row] =
            process.predict_average(&samples[0].rows(0, AVERAGED))?.1 + of_integral;
    }
    Ok(effect)
}
