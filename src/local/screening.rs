//! Among very many columns, finds whether a few explain the targets.

use crate::Result;
use crate::data::Observations;
use crate::fit::FitOptions;
use crate::gp::{self, Gp, Posterior};
use crate::kernels::Matern;
use crate::params::Tabulated;
use nalgebra::DVector;

/// Each round adds the columns that say most about what the last left unexplained.
const ROUNDS: usize = 3;
const PER_ROUND: usize = 6;
/// The groups into which a column sorts the rows.
const BINS: usize = 5;

/// For columns of like spread, each one's relevance as a share of the greatest. All are 1 unless a length scale for each of a few
/// beats one for them all, by the Bayesian information criterion.
pub(super) fn relevances(
    data: &Observations,
    shared: &Gp,
    options: &FitOptions<'_>,
) -> Result<Vec<f64>> {
    let fit = |gp: &Gp, data: Observations| {
        Posterior::new(gp.with_values(&gp::search(gp, &data, options)?.values), data)
    };
    let to_beat = fit(shared, data.clone())?.log_marginal_likelihood()
        + 0.5 * (ROUNDS * PER_ROUND) as f64 * (data.len() as f64).ln();
    let (mut chosen, mut residuals, mut weights) =
        (Vec::new(), data.y.clone(), vec![1.0; data.x.ncols()]);
    for _ in 0..ROUNDS {
        let others = (0..data.x.ncols()).filter(|column| !chosen.contains(column));
        let mut others = Vec::from_iter(
            others.map(|column| (explained(data.points().column(column), &residuals), column)),
        );
        others.sort_by(|a, b| b.0.total_cmp(&a.0));
        chosen.extend(others.iter().take(PER_ROUND).map(|&(_, column)| column));
        let few = Observations { x: data.x.select_columns(&chosen), ..data.clone() };
        let posterior = fit(&Gp::new(Matern::ard(vec![1.0; chosen.len()])), few)?;
        residuals.clone_from(posterior.weights());
        if posterior.log_marginal_likelihood() > to_beat {
            let lengths = &posterior.gp().values().kernel.theta[1..];
            let shortest = lengths.iter().copied().fold(f64::INFINITY, f64::min);
            weights.fill(0.0);
            chosen
                .iter()
                .zip(lengths)
                .for_each(|(&column, length)| weights[column] = shortest / length);
        }
    }
    Ok(weights)
}

/// The sum of squares between the bins of a `column`, in units of the largest residual. Equal values share a bin.
fn explained(column: &[f64], residuals: &DVector<f64>) -> f64 {
    let (mut sorted, mut bins, mean, unit) =
        (column.to_vec(), [(0.0, 0.0); BINS], residuals.mean(), residuals.amax());
    sorted.sort_by(f64::total_cmp);
    for (value, residual) in column.iter().zip(residuals) {
        let below = [
            sorted.partition_point(|other| other < value),
            sorted.partition_point(|other| other <= value) - 1,
        ];
        let (sum, count) = &mut bins[BINS * below[0].midpoint(below[1]) / sorted.len()];
        (*sum, *count) = (*sum + (residual - mean) / unit, *count + 1.0);
    }
    bins.iter().map(|&(sum, count)| sum * sum / f64::max(count, 1.0)).sum()
}
