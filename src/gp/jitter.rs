//! Conditioning on a matrix that may be singular to rounding.
//!
//! Jitter is the least noise that lets the matrix factor. It is only ever a cure for rounding: if
//! it changes the answer, the model needs real noise, and that is the user's choice.

use super::Gp;
use super::covariance::{Covariance, Gram};
use super::dense::{Dense, triangle};
use super::factored::Singular;
use super::mean::{Centred, undetermined};
use crate::data::Observations;
use crate::linalg::{BAND, EDGE, Scratch, blocks, vector};
use crate::{Error, Result};
use nalgebra::DVector;

/// How far jitter and rounding may move a training mean, as a fraction of the targets' size.
pub(super) const LARGEST_MISS: f64 = 1e-4;

/// The jitters to try after none, in units of about n·ε times the largest prior variance.
pub(super) const LADDER: [f64; 4] = [1e1, 1e2, 1e3, 1e4];

/// The equations of one posterior.
pub(super) struct System<'a> {
    pub covariance: Gram<'a>,
    pub noise: Vec<f64>,
    pub centred: Centred,
    /// The numbers that errors give the points.
    rows: &'a [usize],
    largest_variance: f64,
}

impl<'a> System<'a> {
    /// Refuses to solve for `data` with some new `triangles`, beside those `held`, if there is no room.
    pub fn check_memory(
        what: &'static str,
        [held, triangles]: [f64; 2],
        gp: &Gp,
        data: &Observations,
    ) -> Result<()> {
        gp.check_data(data)?;
        let of_basis = gp.mean.working_size(data)? / triangle(data.len()).max(1.0);
        Dense::check_beside(what, held, triangles + of_basis, data.len(), gp.memory_limit)
    }

    /// For a model and data that have been [checked](Self::check_memory).
    pub fn new(gp: &'a Gp, data: &'a Observations) -> Result<Self> {
        let values = gp.values();
        let covariance = Gram { kernel: values.kernel, points: data.points() };
        Ok(Self {
            noise: data.known_noise.iter().map(|known| known + values.noise_variance).collect(),
            centred: gp.mean.centre(data, gp.memory_limit)?,
            rows: &data.rows,
            largest_variance: covariance.diagonal().into_iter().fold(0.0, f64::max),
            covariance,
        })
    }

    /// The solver and the jitter that it needed.
    pub fn solve(&self) -> Result<(Dense, f64)> {
        let mut failed_row = 0;
        for jitter in self.jitters() {
            let jittered: Vec<f64> = self.noise.iter().map(|noise| noise + jitter).collect();
            let dense = match Dense::new(
                &self.covariance,
                &jittered,
                &self.centred.targets,
                self.centred.basis(),
            )? {
                Ok(dense) => dense,
                Err(Singular::Function(function)) => return Err(undetermined(function)),
                Err(Singular::Row(row)) if self.has_finite_row(row, jittered[row]) => {
                    failed_row = row;
                    continue;
                }
                Err(Singular::Row(row)) => {
                    return Err(Error::Overflow {
                        what: "the covariance of x",
                        row: Some(self.rows[row]),
                    });
                }
            };
            if jitter > 0.0 || self.is_regular(&dense) {
                self.check(&dense, jitter)?;
                return Ok((dense, jitter));
            }
        }
        Err(Error::NotPositiveDefinite { what: "x", row: self.rows[failed_row] })
    }

    /// Whether [`solve`](Self::solve) could choose this jitter.
    pub fn allows(&self, jitter: f64) -> bool {
        self.jitters().any(|rung| rung == jitter)
    }

    /// Whether a solver that was updated to this system is what [`solve`](Self::solve) would give.
    pub fn accepts(&self, dense: &Dense, jitter: f64) -> bool {
        let is_least = match jitter {
            0.0 => self.is_regular(dense),
            _ => dense.factor.least_scaled_eigenvalue() * self.largest_variance < 2.0 * jitter,
        };
        is_least && self.check(dense, jitter).is_ok()
    }

    fn precision(&self) -> f64 {
        self.noise.len() as f64 * f64::EPSILON
    }

    /// n is rounded to a step, so that most updates leave the jitter, and so the factor, as it is.
    /// The steps fall at 7·2ᵏ, away from the usual sizes of a window.
    fn jitters(&self) -> impl Iterator<Item = f64> {
        let rounded = 5 * self.noise.len().div_ceil(7).next_power_of_two();
        let unit = rounded as f64 * f64::EPSILON * self.largest_variance;
        [0.0].into_iter().chain(LADDER.map(|rung| rung * unit))
    }

    fn least_noise(&self) -> f64 {
        self.noise.iter().copied().fold(f64::INFINITY, f64::min)
    }

    /// Whether a matrix that has factored is also clear of singularity.
    fn is_regular(&self, dense: &Dense) -> bool {
        self.least_noise() > LADDER[0] * self.precision() * self.largest_variance
            || dense.factor.least_scaled_eigenvalue() >= self.precision()
    }

    /// Checks that jitter and rounding leave the training means where they should be.
    fn check(&self, dense: &Dense, jitter: f64) -> Result<()> {
        let tolerance = LARGEST_MISS * self.centred.targets.amax();
        // ‖α‖ ≤ ‖L⁻¹(y − m)‖/σ, so with enough noise α itself is not needed.
        let most_weight = dense.solution.whitened.norm() / self.least_noise().sqrt();
        let most_miss = (jitter + self.rounding() * (self.noise.len() as f64).sqrt()) * most_weight;
        if most_miss < tolerance && dense.solution.terms.total().is_finite() {
            return Ok(());
        }
        if !dense.is_finite() {
            return Err(Error::Overflow { what: "the log marginal likelihood", row: None });
        }
        let mut targets = self.centred.targets.clone();
        if let (Some(basis), Some((_, coefficients))) =
            (self.centred.basis(), &dense.solution.basis)
        {
            targets -= basis * coefficients;
        }
        self.check_weights(dense.weights(), &targets, jitter, self.centred.targets.amax())
    }

    /// Checks that `weights` reach their `targets`, which are of this `size`.
    pub fn check_weights(
        &self,
        weights: &DVector<f64>,
        targets: &DVector<f64>,
        jitter: f64,
        size: f64,
    ) -> Result<()> {
        let tolerance = LARGEST_MISS * size;
        if jitter * weights.amax() + self.rounding() * weights.lp_norm(1) > tolerance {
            check_misses((self.reached(weights) - targets).abs().as_slice(), tolerance, self.rows)?;
        }
        Ok(())
    }

    fn rounding(&self) -> f64 {
        4.0 * f64::EPSILON * self.largest_variance
    }

    fn has_finite_row(&self, row: usize, noise: f64) -> bool {
        blocks(0..row + 1, BAND * EDGE).all(|others| {
            let mut entries = Scratch::new(others.len());
            self.covariance.fill(others, row..row + 1, &mut entries);
            entries.iter().all(|entry| (entry + noise).is_finite())
        })
    }

    /// (K + diag(noise))·α, which for exact weights is y − m.
    fn reached(&self, weights: &DVector<f64>) -> DVector<f64> {
        let n = self.noise.len();
        let mut reached = DVector::from_fn(n, |i, _| self.noise[i] * weights[i]);
        for rows in blocks(0..n, BAND) {
            for columns in blocks(0..n, EDGE) {
                let mut block = Scratch::new(rows.len() * columns.len());
                self.covariance.fill(rows.clone(), columns.clone(), &mut block);
                vector::add_product(
                    &mut reached.as_mut_slice()[rows.clone()],
                    &block,
                    &weights.as_slice()[columns],
                );
            }
        }
        reached
    }
}

pub(super) fn check_misses(misses: &[f64], tolerance: f64, rows: &[usize]) -> Result<()> {
    let mut worst: Vec<usize> = (0..misses.len()).filter(|&i| misses[i] > tolerance).collect();
    worst.sort_by(|&i, &j| misses[j].total_cmp(&misses[i]));
    let Some(miss) = worst.first().map(|&i| misses[i]) else { return Ok(()) };
    let worst = worst.iter().take(5).filter(|&&i| misses[i] > 0.1 * miss);
    let mut rows: Vec<usize> = worst.map(|&i| rows[i]).collect();
    rows.sort_unstable();
    Err(Error::NeedsNoise { rows, miss })
}
