//! A separate Gaussian process for each output.

use super::latents::{Group, Latents, Loading};
use super::solution::MultiSolution;
use crate::data::MultiObservations;
use crate::numeric::{memory, parallel};
use crate::{Gp, Posterior, Result};
use std::sync::Arc;

/// Makes each output's posterior, which holds one factorization and needs `working` more on the way.
pub(super) fn each_output(
    gps: &[Gp],
    data: &MultiObservations,
    working: f64,
    limit: u64,
    make: impl Fn(usize) -> Result<Posterior> + Sync,
) -> Result<Vec<Posterior>> {
    let costs = Vec::from_iter(
        gps.iter().enumerate().map(|(output, gp)| gp.plan(&data.output(output)).cost),
    );
    let largest = costs
        .iter()
        .fold(costs[0], |largest, &cost| if cost.size > largest.size { cost } else { largest });
    let (n, held) = (largest.effort.rows, costs.iter().map(|cost| cost.size).sum::<f64>());
    let check = |at_once: usize| {
        memory::check(
            "a factor for each output",
            held + working * at_once as f64 * largest.size,
            limit,
            largest.advice,
        )
    };
    check(1)?;
    // A few large outputs keep every thread busy by themselves.
    let flops = largest.effort.flops * gps.len() as f64 * (1.0 + 50.0 * working);
    let threads = parallel::threads(flops);
    let is_parallel = (gps.len() >= threads || n <= 200) && check(threads).is_ok();
    let make = |output| make(output).map_err(|error| error.within("output", output));
    parallel::map(0..gps.len(), if is_parallel { flops } else { 0.0 }, make).into_iter().collect()
}

pub(super) fn joined(posteriors: Vec<Posterior>) -> Result<MultiSolution> {
    let outputs = posteriors.len();
    let noise_variances = posteriors.iter().map(Posterior::expected_noise_variance).collect();
    let log_likelihood = posteriors.iter().map(Posterior::log_marginal_likelihood).sum();
    let groups = posteriors
        .into_iter()
        .zip(0..)
        .map(|(posterior, output)| Group::single(posterior, Loading::sole(output, 1.0)));
    let solver = Arc::new(Latents { outputs, groups: groups.collect() });
    MultiSolution { solver, means: vec![0.0; outputs], noise_variances, log_likelihood }.checked()
}

pub(super) fn condition(gps: &[Gp], data: &MultiObservations, limit: u64) -> Result<MultiSolution> {
    joined(each_output(gps, data, 0.0, limit, |output| {
        Posterior::new(gps[output].clone(), data.output(output))
    })?)
}
