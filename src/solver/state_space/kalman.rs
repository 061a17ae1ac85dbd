//! The Kalman filter, as a factor of the covariance: L⁻¹ turns targets into their innovations.

use super::dynamics::{Dynamics, Transitions};
use super::states::*;
use super::timeline::{SEGMENT, Timeline};
use crate::Result;
use crate::numeric::{Scratch, memory, vector};

use std::ops::Range;
use std::sync::{Arc, OnceLock};

/// Rows count in order of time, except in `noise`.
#[derive(Clone)]
pub(super) struct Kalman {
    pub(super) dynamics: Dynamics,
    pub(super) timeline: Arc<Timeline>,
    pub(super) noise: Vec<f64>,
    /// For each row, the variance S of its innovation, and the gain K = P⁻h/S.
    pub(super) variances: Vec<f64>,
    pub(super) gains: Vec<f64>,
    /// For each segment, the state's covariance P after the row before it.
    covariances: Vec<f64>,
    /// For each segment, the smoother's N at the row after it.
    pub(super) adjoints: OnceLock<Vec<f64>>,
    pub(super) log_determinant: f64,
    /// After the last row: P, and the mean for the targets that it was made with.
    pub(super) last: (Vec<f64>, Vec<f64>),
}

impl Kalman {
    /// Also multiplies one column of `targets` by L⁻¹, which costs little on the way. Fails with the first row, as given,
    /// whose innovation has a variance of rounding error.
    pub(super) fn new(
        dynamics: Dynamics,
        timeline: Arc<Timeline>,
        noise: Vec<f64>,
        targets: &mut [f64],
    ) -> Result<Result<Self, usize>> {
        let (n, width) = (noise.len(), dynamics.width);
        timeline.order.sort(targets);
        let mut kalman = Self {
            dynamics,
            timeline,
            noise,
            variances: memory::zeros(n)?,
            gains: memory::zeros(n * width)?,
            covariances: memory::zeros(n.div_ceil(SEGMENT) * width * width)?,
            adjoints: OnceLock::new(),
            log_determinant: 0.0,
            last: Default::default(),
        };
        let filtered = match (kalman.dynamics.blocks.len(), width) {
            (1, 2) => kalman.filter::<2, true>(targets),
            (1, 3) => kalman.filter::<3, true>(targets),
            _ => sized!(width, N => kalman.filter::<N, false>(targets)),
        };
        Ok(filtered.map(|()| kalman))
    }

    /// Each row waits for the last, so the time is that of the chain of operations on P. With
    /// `ONE_TERM`, h picks the first state, and its products drop out of that chain.
    fn filter<const N: usize, const ONE_TERM: bool>(
        &mut self,
        targets: &mut [f64],
    ) -> Result<(), usize> {
        let (dynamics, timeline) = (&self.dynamics, &self.timeline);
        let (h, mut p) = (dynamics.observer::<N>(), [[0.0; N]; N]);
        let (noise, mut mean) = (timeline.order.sorted(&self.noise), [0.0; N]);
        for (rows, kept) in timeline.segments().zip(squares_mut(&mut self.covariances)) {
            *kept = p;
            let steps = dynamics.steps(&timeline.gaps(&rows), timeline.ends(&rows), true);
            let (phis, qs) = steps.get::<N>();
            let variances = &mut self.variances[rows.clone()];
            let results = variances.iter_mut().zip(&mut vectors_mut(&mut self.gains)[rows.clone()]);
            let observed = targets[rows.clone()].iter_mut().zip(&noise[rows.clone()]);
            for (j, ((variance, gain), (target, noise))) in results.zip(observed).enumerate() {
                let (phi, q) = (&phis[j], &qs[j]);
                p = dynamics.predicted(phi, q, &p);
                let with_row = if ONE_TERM { p[0] } else { transpose_times(&p, &h) };
                *variance = if ONE_TERM { with_row[0] } else { dot(&h, &with_row) } + noise;
                *gain = with_row.map(|covariance| covariance / *variance);
                subtract_outer(&mut p, gain, &with_row);
                *target = innovation(&mut mean, phi, &h, gain, *target);
            }
            vector::zip_map(&mut targets[rows.clone()], variances, |error, variance| {
                error / variance.sqrt()
            });
            let least = dynamics.rounding(&timeline.times[rows.clone()]);
            if let Some(row) = variances.iter().position(|&variance| variance <= least) {
                return Err(timeline.order.given(rows.start + row));
            }
            self.log_determinant += vector::log_product(variances);
        }
        self.last = (p.as_flattened().into(), mean.into());
        Ok(())
    }

    /// P before a segment's first row, and then after each of its rows.
    pub(super) fn covariances_in<const N: usize>(
        &self,
        rows: &Range<usize>,
        steps: &Transitions,
    ) -> Scratch {
        let mut flat = Scratch::new((rows.len() + 1) * N * N);
        let (covariances, (phis, qs)) = (squares_mut::<N>(&mut flat), steps.get());
        covariances[0] = squares(&self.covariances)[rows.start / SEGMENT];
        for (j, row) in rows.clone().enumerate() {
            let mut p = self.dynamics.predicted(&phis[j], &qs[j], &covariances[j]);
            let gain = &vectors(&self.gains)[row];
            subtract_outer(&mut p, gain, &scaled(self.variances[row], *gain));
            covariances[j + 1] = p;
        }
        flat
    }

    /// Visits every row, with the gap from the row visited before it, and Φ for that gap.
    #[inline(always)]
    pub(super) fn each_row<const N: usize>(
        &self,
        is_backward: bool,
        mut visit: impl FnMut(usize, f64, &Square<N>),
    ) {
        let mut segments = self.timeline.segments();
        while let Some(rows) = if is_backward { segments.next_back() } else { segments.next() } {
            let gaps = self.timeline.gaps(&rows);
            let steps = self.dynamics.steps(&gaps, self.timeline.ends(&rows), false);
            let phis = steps.get().0;
            for k in 0..rows.len() {
                let (row, step) = if is_backward {
                    (rows.end - 1 - k, rows.len() - k)
                } else {
                    (rows.start + k, k)
                };
                visit(row, gaps[step], &phis[step]);
            }
        }
    }

    pub(super) fn whiten_sorted<const N: usize>(&self, b: &mut [f64]) {
        let (h, gains, mut mean) = (self.dynamics.observer::<N>(), vectors(&self.gains), [0.0; N]);
        self.each_row(false, |row, _, phi| {
            b[row] =
                innovation(&mut mean, phi, &h, &gains[row], b[row]) / self.variances[row].sqrt();
        });
    }

    /// The transpose of that.
    pub(super) fn weigh_sorted<const N: usize>(&self, b: &mut [f64]) {
        let (h, gains, mut adjoint) =
            (self.dynamics.observer::<N>(), vectors(&self.gains), [0.0; N]);
        vector::zip_map(b, &self.variances, |whitened, variance| whitened / variance.sqrt());
        self.each_row(true, |row, _, phi| {
            adjoint = backward(phi, &adjoint);
            b[row] -= dot(&gains[row], &adjoint);
            adjoint = plus(adjoint, b[row], &h);
        });
    }
}
