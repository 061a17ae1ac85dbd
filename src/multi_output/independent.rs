//! A separate Gaussian process for each output.

use super::latents::{Group, Latents, Loading};
use super::posterior::Solution;
use super::prior::Form;
use super::{MultiGp, MultiPosterior, prefix};
use crate::data::MultiObservations;
use crate::fit::{FitOptions, FitReport, cost};
use crate::gp::{Dense, triangle};
use crate::linalg::parallel;
use crate::{Gp, Posterior, Result};
use std::sync::Arc;

/// Makes each output's posterior, which holds one triangle and needs `working` more on the way.
fn each(
    data: &MultiObservations,
    working: f64,
    limit: u64,
    make: impl Fn(usize) -> Result<Posterior> + Sync,
) -> Result<Vec<Posterior>> {
    let sizes: Vec<usize> = (0..data.outputs()).map(|output| data.observed(output).len()).collect();
    let n = sizes.iter().copied().max().unwrap_or(0);
    let held = sizes.iter().map(|&size| triangle(size)).sum::<f64>() / triangle(n).max(1.0);
    let check = |at_once: usize| {
        Dense::check_memory("a factor for each output", held + working * at_once as f64, n, limit)
    };
    check(1)?;
    // A few large outputs keep every thread busy by themselves.
    let flops = cost(n) * sizes.len() as f64 * (1.0 + 50.0 * working);
    let threads = parallel::threads(flops);
    let is_parallel = (sizes.len() >= threads || n <= 200) && check(threads).is_ok();
    let make = |output| make(output).map_err(|error| error.within("output", output));
    parallel::map(0..sizes.len(), if is_parallel { flops } else { 0.0 }, make).into_iter().collect()
}

fn solution(posteriors: Vec<Posterior>) -> Result<Solution> {
    let outputs = posteriors.len();
    let noise_variances =
        posteriors.iter().map(|posterior| posterior.gp().noise_variance.value).collect();
    let log_likelihood = posteriors.iter().map(Posterior::log_marginal_likelihood).sum();
    let groups = posteriors
        .into_iter()
        .zip(0..)
        .map(|(posterior, output)| Group::single(posterior, Loading::sole(output, 1.0)));
    let solver = Arc::new(Latents { outputs, groups: groups.collect() });
    Solution { solver, means: vec![0.0; outputs], noise_variances, log_likelihood }.checked()
}

pub(super) fn condition(gps: &[Gp], data: &MultiObservations, limit: u64) -> Result<Solution> {
    solution(each(data, 0.0, limit, |output| {
        Posterior::new(gps[output].clone(), data.output(output))
    })?)
}

pub(super) fn fit(
    model: &MultiGp,
    gps: &[Gp],
    mut data: MultiObservations,
    options: &FitOptions<'_>,
) -> Result<MultiPosterior> {
    let options = options.parts(gps.len());
    let posteriors = each(&data, 1.0, model.memory_limit, |output| {
        gps[output].fit_to(data.output(output), &options[output])
    })?;
    // Copies that a posterior skips are gaps in the table, so that it loads as it was saved.
    for (output, posterior) in posteriors.iter().enumerate() {
        for row in 0..data.len() {
            if posterior.given_rows().binary_search(&data.rows[row]).is_err() {
                (data.y[(row, output)], data.known_noise[(row, output)]) = (f64::NAN, 0.0);
            }
        }
    }
    let data = data.without_empty_rows();
    let reports: Vec<&FitReport> = posteriors.iter().filter_map(Posterior::fit_report).collect();
    let report = Some(FitReport::joined(&reports, prefix));
    let model = model.with_form(Form::Independent(
        posteriors.iter().map(|posterior| posterior.gp().clone()).collect(),
    ));
    Ok(MultiPosterior { model, data, solution: solution(posteriors)?, report })
}
