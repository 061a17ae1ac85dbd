//! Conditioning on a matrix that may be singular to rounding.
//!
//! Jitter is the least noise that lets the matrix factor. It is only ever a cure for rounding: if
//! it changes the answer, the model needs real noise, and that is the user's choice.

use super::solution::Singular;
use super::{Covariance, Gram, Plan, Solved};
use crate::data::Observations;
use crate::kernels::Term;
use crate::numeric::{BAND, EDGE, Scratch, blocks, memory};
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};
use std::cell::OnceCell;

/// How far jitter and rounding may move a training mean, as a fraction of the targets' size.
pub(crate) const LARGEST_MISS: f64 = 1e-4;

/// The jitters to try, in units of about n·ε times the largest prior variance.
const LADDER: [f64; 5] = [0.0, 1e1, 1e2, 1e3, 1e4];

/// The equations of one posterior.
pub(crate) struct System<'a> {
    plan: &'a Plan,
    pub(super) covariance: Gram<'a>,
    data: &'a Observations,
    noise_variance: f64,
    /// Less their mean.
    pub(super) targets: &'a DVector<f64>,
    pub(super) basis: Option<&'a DMatrix<f64>>,
    largest_variance: OnceCell<f64>,
}

impl<'a> System<'a> {
    pub fn new(
        plan: &'a Plan,
        kernel: Term<'a>,
        noise_variance: f64,
        data: &'a Observations,
        targets: &'a DVector<f64>,
        basis: Option<&'a DMatrix<f64>>,
    ) -> Self {
        let covariance = Gram { kernel, points: data.points() };
        Self {
            plan,
            covariance,
            data,
            noise_variance,
            targets,
            basis,
            largest_variance: OnceCell::new(),
        }
    }

    /// The solution, and the jitter that it needed.
    pub fn solve(&self) -> Result<(Solved, f64)> {
        let mut failed_row = 0;
        for jitter in self.jitters() {
            let noise = memory::collect(
                self.data.known_noise.iter().map(|known| known + self.noise_variance + jitter),
            )?;
            match self.plan.solve(
                &self.covariance,
                noise,
                memory::copy(self.targets.as_slice()),
                self.basis,
            )? {
                Ok(solved) if jitter > 0.0 || self.is_regular(&solved) => {
                    return self.check(&solved, jitter).map(|()| (solved, jitter));
                }
                Ok(_) => {}
                Err(Singular::Function(function)) => return Err(undetermined(function)),
                Err(Singular::Row(row)) if self.has_finite_row(row, jitter) => failed_row = row,
                Err(Singular::Row(row)) => {
                    return Err(Error::Overflow {
                        what: "the covariance of x",
                        row: Some(self.data.rows[row]),
                    });
                }
            }
        }
        Err(Error::NotPositiveDefinite { what: "x", row: self.data.rows[failed_row] })
    }

    /// Whether [`solve`](Self::solve) could choose this jitter.
    pub fn allows(&self, jitter: f64) -> bool {
        self.jitters().any(|rung| rung == jitter)
    }

    /// A solution that was updated to this system, with its basis, if it is what [`solve`](Self::solve)
    /// would give.
    pub(super) fn accepted(&self, solved: Solved, jitter: f64) -> Option<Solved> {
        let solved = solved.with_basis(self.basis).ok()?;
        let is_least = match jitter {
            0.0 => self.is_regular(&solved),
            _ => solved.factor.least_scaled_eigenvalue()? * self.largest_variance() < 2.0 * jitter,
        };
        (is_least && self.check(&solved, jitter).is_ok()).then_some(solved)
    }

    pub(super) fn noise(&self, row: usize) -> f64 {
        self.data.known_noise[row] + self.noise_variance
    }

    fn largest_variance(&self) -> f64 {
        *self
            .largest_variance
            .get_or_init(|| self.covariance.diagonal().into_iter().fold(0.0, f64::max))
    }

    fn jitters(&self) -> impl Iterator<Item = f64> {
        let unit = || self.plan.cost.jitter_rows as f64 * f64::EPSILON * self.largest_variance();
        LADDER.into_iter().map(move |rung| if rung == 0.0 { 0.0 } else { rung * unit() })
    }

    fn least_noise(&self) -> f64 {
        self.data.known_noise.iter().copied().fold(f64::INFINITY, f64::min) + self.noise_variance
    }

    /// Whether a matrix that has factored is also clear of singularity.
    fn is_regular(&self, solved: &Solved) -> bool {
        let precision = self.plan.cost.rounding_rows as f64 * f64::EPSILON;
        self.plan.cost.cancellation == 0.0
            || self.least_noise() > LADDER[1] * precision * self.largest_variance()
            || solved.factor.least_scaled_eigenvalue().is_none_or(|least| least >= precision)
    }

    /// Checks that jitter and rounding leave the training means where they should be.
    fn check(&self, solved: &Solved, jitter: f64) -> Result<()> {
        let is_surely_met = || {
            // ‖α‖ ≤ ‖W(y − m)‖/σ, so with enough noise α itself is not needed.
            let most_weight = solved.solution.whitened.norm() / self.least_noise().sqrt();
            let most_miss =
                (jitter + self.rounding() * (self.data.len() as f64).sqrt()) * most_weight;
            most_miss < LARGEST_MISS * self.targets.amax()
        };
        if solved.log_likelihood().is_finite()
            && (jitter + self.plan.cost.cancellation == 0.0 || is_surely_met())
        {
            return Ok(());
        } else if !solved.is_finite() {
            return Err(Error::Overflow { what: "the log marginal likelihood", row: None });
        }
        let mut targets = self.targets.clone();
        if let Some((basis, coefficients)) = self.basis.zip(solved.solution.coefficients.as_ref()) {
            targets -= basis * coefficients;
        }
        self.check_weights(solved, &targets, jitter, self.targets.amax())
    }

    /// Checks that a solution reaches its `targets`, which are of this `size`.
    pub fn check_weights(
        &self,
        solved: &Solved,
        targets: &DVector<f64>,
        jitter: f64,
        size: f64,
    ) -> Result<()> {
        let (weights, tolerance) = (solved.weights(), LARGEST_MISS * size);
        if jitter * weights.amax() + self.rounding() * weights.lp_norm(1) > tolerance {
            let fitted = solved.fitted(&self.covariance);
            let misses = fitted.map_with_location(|i, _, mean| {
                (mean + self.noise(i) * weights[i] - targets[i]).abs()
            });
            check_misses(misses.as_slice(), tolerance, &self.data.rows)?;
        }
        Ok(())
    }

    fn rounding(&self) -> f64 {
        self.plan.cost.cancellation * self.largest_variance()
    }

    fn has_finite_row(&self, row: usize, jitter: f64) -> bool {
        blocks(0..row + 1, BAND * EDGE).all(|others| {
            let mut entries = Scratch::new(others.len());
            self.covariance.fill(others, row..row + 1, &mut entries);
            entries.iter().all(|entry| (entry + self.noise(row) + jitter).is_finite())
        })
    }
}

fn check_misses(misses: &[f64], tolerance: f64, rows: &[usize]) -> Result<()> {
    let mut worst: Vec<usize> = (0..misses.len()).filter(|&i| misses[i] > tolerance).collect();
    worst.sort_by(|&i, &j| misses[j].total_cmp(&misses[i]));
    let Some(miss) = worst.first().map(|&i| misses[i]) else { return Ok(()) };
    let worst = worst.iter().take(5).filter(|&&i| misses[i] > 0.1 * miss);
    let mut rows: Vec<usize> = worst.map(|&i| rows[i]).collect();
    rows.sort_unstable();
    Err(Error::NeedsNoise { rows, miss })
}

pub(crate) fn undetermined(function: usize) -> Error {
    let reason = format!(
        "at these points basis function {function} is a combination of those before it, so its coefficient is unknown; drop it or any constant column, or add points"
    );
    Error::argument("mean", reason)
}
