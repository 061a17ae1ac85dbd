//! The filter at the end of a series that gains rows there and loses its oldest, each in constant time.
//!
//! A sliding window is a queue of two stacks. The rows that were there at first are joined from the last segment back, once,
//! and newer ones make one run. Rows are never subtracted, so no error builds up.

use super::dynamics::Dynamics;
use super::filtered::{Filtered, Readings};
use super::kalman::Kalman;
use super::states::vectors;
use super::timeline::SEGMENT;
use crate::numeric::blocks;
use crate::solver::Solved;
use nalgebra::{DMatrix, DVector};
use std::any::Any;
use std::sync::Arc;

#[derive(Clone)]
pub(crate) struct Frontier {
    pub(super) dynamics: Arc<Dynamics>,
    /// Of all the rows held.
    pub(super) whole: Filtered,
    window: Option<Window>,
}

#[derive(Clone)]
struct Window {
    old: Arc<Readings>,
    /// For each segment of the old rows, the run of those after it. The last segment's comes first.
    suffixes: Arc<[Filtered]>,
    new: Filtered,
}

impl Solved {
    fn kalman(&self) -> Option<&Kalman> {
        (&*self.factor as &dyn Any).downcast_ref()
    }

    /// Whether its solver can have a [`Frontier`].
    pub fn can_stream(&self) -> bool {
        self.kalman().is_some()
    }

    /// For some `values`, in the order given, at the cost of a pass. Without them it is for the targets that were
    /// whitened as it was factored, and is free.
    pub fn frontier(&self, values: Option<&DMatrix<f64>>) -> Option<Frontier> {
        let kalman = self.kalman()?;
        let (width, (covariance, mean)) = (kalman.dynamics.width, &kalman.last);
        let mut whole = Filtered::empty(width, values.map_or(1, DMatrix::ncols), None);
        whole.time = kalman.timeline.times.last().copied();
        whole.covariance.copy_from_slice(covariance);
        match values {
            Some(values) => sized!(width, N => kalman.filter_means::<N>(values, &mut whole)),
            None => whole.means.copy_from_slice(mean),
        }
        Some(Frontier { dynamics: kalman.dynamics.clone().into(), whole, window: None })
    }
}

impl Kalman {
    fn filter_means<const N: usize>(&self, values: &DMatrix<f64>, whole: &mut Filtered) {
        let (h, mut errors) = (self.dynamics.observer::<N>(), DVector::zeros(values.ncols()));
        self.each_row(false, |row, _, phi| {
            let (given, gain) = (self.timeline.order.given(row), &vectors(&self.gains)[row]);
            whole.observe(&mut errors, values, given, self.variances[row], [&h, gain], phi);
        });
    }
}

impl Frontier {
    /// The column of the points that is time.
    pub fn column(&self) -> usize {
        self.dynamics.column
    }

    /// On fewer rows another solver would be chosen.
    pub fn least_rows(&self) -> usize {
        self.dynamics.least_rows()
    }

    /// `None` if the rows are better conditioned on afresh, here and below.
    pub fn followed_by(&self, more: &Readings) -> Option<Self> {
        let extended =
            |run: &Filtered| run.clone().followed_by(&self.dynamics, more, 0..more.times.len());
        let window = match &self.window {
            Some(window) => Some(Window { new: extended(&window.new)?, ..window.clone() }),
            None => None,
        };
        Some(Self { dynamics: self.dynamics.clone(), whole: extended(&self.whole)?, window })
    }

    /// The numbers that a factorization holds for each row.
    pub fn row_size(&self) -> f64 {
        self.dynamics.row_size()
    }

    pub fn has_window(&self) -> bool {
        self.window.is_some()
    }

    /// The numbers that a window holds for each old row.
    pub fn window_size(&self) -> f64 {
        let (width, vectors) = self.whole.means.shape();
        (2 + vectors) as f64 + (3 * (width + vectors).pow(2) + 24) as f64 / SEGMENT as f64
    }

    /// Ready to drop any of the `old` rows, given those and the `new` ones. It takes linear time.
    pub fn with_window(&self, old: Readings, new: &Readings) -> Option<Self> {
        let (dynamics, n) = (&self.dynamics, old.times.len());
        let after = |row: usize| {
            Filtered::empty(dynamics.width, old.values.ncols(), Some(old.times[row - 1]))
        };
        old.times.is_sorted().then_some(())?;
        let mut suffixes = vec![after(n)];
        for rows in blocks(SEGMENT..n, SEGMENT).rev() {
            let run = after(rows.start).followed_by(dynamics, &old, rows)?;
            suffixes.push(run.joined(suffixes.last()?)?);
        }
        let new = after(n).followed_by(dynamics, new, 0..new.times.len())?;
        let window = Some(Window { old: old.into(), suffixes: suffixes.into(), new });
        Some(Self { window, ..self.clone() })
    }

    /// Without the old rows before the `first`.
    pub fn starting_at(&self, first: usize) -> Option<Self> {
        let Window { old, suffixes, new } = self.window.as_ref()?;
        let head = first..old.times.len().min((first / SEGMENT + 1) * SEGMENT);
        let suffix = suffixes.iter().nth_back(first / SEGMENT).filter(|_| !head.is_empty())?;
        let start = Filtered::empty(self.dynamics.width, old.values.ncols(), None);
        let whole = start.followed_by(&self.dynamics, old, head)?.joined(suffix)?.joined(new)?;
        Some(Self { dynamics: self.dynamics.clone(), whole, window: self.window.clone() })
    }
}
