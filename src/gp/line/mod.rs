//! The exact solver for points on a line, in linear time.
//!
//! A sum of [modes](crate::kernels::Mode) is read from the state of a Markov process, so a Kalman
//! filter factors its covariance. Rows are sorted by time and cut into *segments*. Matrices are kept
//! only at the ends of those, and are found again within one when a query falls there.

/// Evaluates `$work` with `$n` as a constant that is equal to `$width`, one of `WIDTHS`.
macro_rules! sized {
    ($width:expr, $n:ident => $work:expr) => {
        sized!(@ $width, $n, $work, 2 3 6 12)
    };
    (@ $width:expr, $n:ident, $work:expr, $($size:literal)*) => {
        match $width {
            $($size => {
                const $n: usize = $size;
                $work
            })*
            _ => {
                const $n: usize = crate::kernels::MOST_STATES;
                $work
            }
        }
    };
}

mod dynamics;
mod gradient;
mod joint;
mod kalman;
mod means;
mod predictor;
mod smoother;
mod states;
mod timeline;

pub(super) use dynamics::Dynamics;
pub(super) use timeline::Timeline;

use super::Gp;
use super::factored::{Factored, Singular, Solution};
use super::jitter::{LADDER, LARGEST_MISS, check_misses};
use super::mean::{Centred, undetermined};
use crate::data::Observations;
use crate::linalg::memory;
use crate::{Error, Result};
use kalman::Kalman;
use means::StateMeans;
use nalgebra::{DMatrix, DVector};
use std::sync::{Arc, OnceLock};
use timeline::SEGMENT;

/// The sizes to which a state is padded, so that loops over it have a constant length.
const WIDTHS: [usize; 5] = [2, 3, 6, 12, crate::kernels::MOST_STATES];

/// The filter forgets its rounding errors, so they are those of a dense matrix of about this order.
pub(super) const ROUNDING_ROWS: usize = 128;

#[derive(Clone)]
pub(crate) struct Line {
    pub(super) factored: Factored<Kalman>,
    /// Of the targets, and then of each column of G. They wait until they are needed.
    means: OnceLock<Vec<StateMeans>>,
}

impl Line {
    /// Factors K + diag(`noise`).
    pub(super) fn new(
        dynamics: Dynamics,
        timeline: Arc<Timeline>,
        noise: Vec<f64>,
        centred: &DVector<f64>,
        basis: Option<&DMatrix<f64>>,
    ) -> Result<Result<Self, Singular>> {
        let filtered = Kalman::new(dynamics, timeline, noise, centred.as_slice())?;
        Ok(filtered.map_err(Singular::Row).and_then(|(factor, whitened)| {
            let solution = Solution::with_basis(&factor, whitened.into(), basis)?;
            Ok(Self { factored: Factored { solution, factor }, means: OnceLock::new() })
        }))
    }

    /// The same for the targets that L turns `whitened` into, with no basis.
    pub(super) fn with_whitened(&self, whitened: DVector<f64>) -> Self {
        let factor = self.factored.factor.clone();
        let solution = Solution::of_whitened(&factor, whitened);
        Self { factored: Factored { solution, factor }, means: OnceLock::new() }
    }

    /// The numbers that it holds, with no basis.
    pub(super) fn size(&self) -> f64 {
        self.factored.factor.dynamics.size(self.factored.factor.noise.len())
    }

    /// Refuses work on `more` numbers, beside what the solver itself may yet have to find.
    pub(super) fn check_memory(&self, what: &'static str, more: f64, limit: u64) -> Result<()> {
        let Factored { solution, factor } = &self.factored;
        let (vectors, width) = (1 + solution.corrections.ncols(), factor.dynamics.width);
        // α, a vector of innovations for each set of means, and the states at the ends of segments.
        let each_row =
            2.0 + vectors as f64 + (width * (width + 2 * vectors)) as f64 / SEGMENT as f64;
        let waiting =
            if self.means.get().is_some() { 0.0 } else { each_row * factor.noise.len() as f64 };
        memory::check(what, waiting + more, limit, "use fewer rows or fewer queries")
    }

    fn means(&self) -> &[StateMeans] {
        self.means.get_or_init(|| {
            let Factored { solution, factor } = &self.factored;
            // G = L⁻ᵀQ.
            let of_basis =
                solution.basis.iter().flat_map(|(fit, _)| fit.q.as_slice().chunks(fit.q.nrows()));
            let whitened = [solution.whitened.as_slice()].into_iter().chain(of_basis);
            whitened.map(|whitened| factor.state_means(whitened)).collect()
        })
    }

    /// The solver, and the jitter that it needed, on the terms of [`System`](super::jitter::System).
    pub(super) fn solve(
        gp: &Gp,
        data: &Observations,
        dynamics: &Dynamics,
        centred: &Centred,
    ) -> Result<(Self, f64)> {
        let timeline = Arc::new(Timeline::new(data.x.as_slice()));
        let (noise, mut failed_row) = (gp.values().noise_variance, 0);
        if !(dynamics.variance() + noise).is_finite() {
            return Err(Error::Overflow { what: "the covariance of x", row: Some(data.rows[0]) });
        }
        for jitter in [0.0].into_iter().chain(LADDER.map(|rung| rung * dynamics.rounding())) {
            let noise =
                memory::collect(data.known_noise.iter().map(|known| known + noise + jitter))?;
            match Self::new(
                dynamics.clone(),
                timeline.clone(),
                noise,
                &centred.targets,
                centred.basis(),
            )? {
                Err(Singular::Function(function)) => return Err(undetermined(function)),
                Err(Singular::Row(row)) => failed_row = row,
                Ok(line) if !line.factored.solution.terms.total().is_finite() => {
                    return Err(Error::Overflow { what: "the log marginal likelihood", row: None });
                }
                Ok(line) => {
                    if jitter > 0.0 {
                        let misses = line.factored.weights().abs() * jitter;
                        check_misses(
                            misses.as_slice(),
                            LARGEST_MISS * centred.targets.amax(),
                            &data.rows,
                        )?;
                    }
                    return Ok((line, jitter));
                }
            }
        }
        Err(Error::NotPositiveDefinite { what: "x", row: data.rows[failed_row] })
    }
}
