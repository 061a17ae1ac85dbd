//! Short chains of Hamiltonian Monte Carlo, for a density that is roughly standard normal.

use crate::Result;
use nalgebra::DVector;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

/// The leapfrog steps of a trajectory, and their length. Together they make a quarter turn, which takes a
/// standard normal to an independent draw.
pub const LEAPFROGS: usize = 4;
const STEP: f64 = 0.4;

/// A log density and its gradient.
type Sloped = (f64, DVector<f64>);

/// Where a chain from the origin stands after each of some `trajectories`. `density` is `None` where it is zero.
///
/// The step is halved after a rejection and grows back, so the draws are not exact.
pub fn chain(
    density: impl Fn(&DVector<f64>) -> Result<Option<Sloped>>,
    dimensions: usize,
    trajectories: usize,
    rng: &mut impl Rng,
) -> Result<Vec<DVector<f64>>> {
    let (mut position, mut step, mut visited) = (DVector::zeros(dimensions), STEP, Vec::new());
    let Some(mut here) = density(&position)? else { return Ok(visited) };
    for _ in 0..trajectories {
        let mut momentum =
            DVector::from_fn(dimensions, |_, _| rng.sample::<f64, _>(StandardNormal));
        let threshold = here.0 - 0.5 * momentum.norm_squared() + rng.random::<f64>().ln();
        let (mut moved, mut there) = (position.clone(), Some(here.clone()));
        for _ in 0..LEAPFROGS {
            let Some((_, gradient)) = &there else { break };
            momentum.axpy(0.5 * step, gradient, 1.0);
            moved.axpy(step, &momentum, 1.0);
            there = density(&moved)?;
            there.iter().for_each(|(_, gradient)| momentum.axpy(0.5 * step, gradient, 1.0));
        }
        match there.filter(|(value, _)| value - 0.5 * momentum.norm_squared() > threshold) {
            Some(there) => (position, here, step) = (moved, there, STEP.min(1.3 * step)),
            None => step *= 0.5,
        }
        visited.push(position.clone());
    }
    Ok(visited)
}

#[cfg(test)]
mod tests {
    use rand::{SeedableRng, rngs::StdRng};

    /// The logarithm of a gamma variable of shape 4 has mean ψ(4) and variance ψ′(4).
    #[test]
    fn a_chain_has_the_moments_of_a_skewed_density() {
        let density = |u: &nalgebra::DVector<f64>| {
            let value = (4f64.ln() + 0.5 * u[0]).exp();
            Ok(Some((4.0 * value.ln() - value, nalgebra::dvector![0.5 * (4.0 - value)])))
        };
        let draws = super::chain(density, 1, 20_000, &mut StdRng::seed_from_u64(0)).unwrap();
        let logs = nalgebra::DVector::from_fn(draws.len(), |i, _| 4f64.ln() + 0.5 * draws[i][0]);
        assert!((logs.mean() - 1.2561).abs() < 0.02 && (logs.variance() - 0.2838).abs() < 0.02);
    }
}
