//! Predictions from the smoother. No query costs more for there being more rows.

use super::dynamics::PerState;
use super::kalman::Kalman;
use super::means::StateMeans;
use super::timeline::{SEGMENT, TimeOrder};
use crate::Result;
use crate::numeric::{Panels, memory, parallel, vector};
use crate::solver::query::{Deviations, Predict};
use crate::solver::{Moments, PredictSlopes, Query, Root, Solution};
use nalgebra::DVector;

/// Sorted times, and where each was given.
type Sorted<'a> = (&'a [f64], &'a TimeOrder);

impl Kalman {
    /// Refuses work on `more` numbers, beside what a solution may yet have to find.
    pub(super) fn check_memory(
        &self,
        what: &'static str,
        solution: &Solution,
        more: f64,
        limit: u64,
    ) -> Result<()> {
        let (vectors, width) =
            (solution.columns + solution.corrections.rank(), self.dynamics.width);
        // α, a vector of innovations for each set of means, and the states at the ends of segments.
        let each_row =
            2.0 + vectors as f64 + (width * (width + 2 * vectors)) as f64 / SEGMENT as f64;
        let waiting =
            if solution.cache.get().is_some() { 0.0 } else { each_row * self.noise.len() as f64 };
        memory::check(what, waiting + more, limit, "use fewer rows or fewer queries")
    }

    /// Sets some `columns`, in the order given, by `work` on runs of the sorted times.
    fn in_order(
        &self,
        (times, order): Sorted<'_>,
        columns: &mut [&mut [f64]],
        work: impl Fn(&[f64], &mut [&mut [f64]]) + Sync,
    ) {
        const RUN: usize = 16 * SEGMENT;
        if times.len() <= RUN {
            work(times, columns);
        } else {
            let rows = self.noise.len().min(SEGMENT * times.len()) + times.len();
            let mut parts = Vec::from_iter(columns.iter_mut().map(|column| column.chunks_mut(RUN)));
            let runs =
                Vec::from_iter(times.chunks(RUN).map(|times| {
                    (times, Vec::from_iter(parts.iter_mut().filter_map(Iterator::next)))
                }));
            let flops = rows as f64 * self.dynamics.flops_per_row();
            parallel::map(runs, flops, |(times, mut columns)| work(times, &mut columns));
        }
        columns.iter_mut().for_each(|column| order.unsort(column));
    }

    /// [`read`](Self::read), in the order given.
    pub(super) fn read_all(
        &self,
        means: &[StateMeans],
        reader: &PerState,
        times: Sorted<'_>,
        columns: &mut [&mut [f64]],
    ) {
        self.in_order(times, columns, |times, columns| self.read(means, reader, times, columns));
    }

    /// The covariance of what two `readers` see at each time.
    fn read_covariances(&self, readers: [PerState; 2], times: Sorted<'_>, values: &mut [f64]) {
        self.in_order(times, &mut [values], |times, columns| {
            self.each_query(times, readers.each_ref(), &mut |i, a, b| {
                columns[0][i] = a.iter().zip(b).map(|(a, b)| a * b).sum()
            });
        });
    }
}

impl Predict for Kalman {
    /// It sorts them all, and shares them among the threads itself.
    fn bands(&self, query: Query<'_>, _: bool) -> (usize, f64) {
        (query.x.len(), 0.0)
    }

    fn moments(&self, query: Query<'_>, out: Moments<'_>) -> Result<()> {
        let Query { x, solution, memory_limit, .. } = query;
        // The order, and a sorted copy.
        self.check_memory("the prediction", solution, 5.0 * x.len() as f64, memory_limit)?;
        let (order, reader) =
            (TimeOrder::of(x.column(self.dynamics.column)), self.dynamics.reader_for(query));
        let times = (&*order.sorted(x.column(self.dynamics.column)), &order);
        let mut wanted = out.means.chunks_mut(x.len()).chain(out.loadings.chunks_mut(x.len()));
        let mut variances = out.variances.chunks_mut(x.len());
        // A few at a time, so that one point needs no allocation.
        const GROUP: usize = 8;
        for means in self.all_state_means(solution).chunks(GROUP) {
            let mut columns: [&mut [f64]; GROUP + 1] = Default::default();
            let mut places = columns.iter_mut();
            let mut fill = |next: &mut dyn Iterator<Item = _>| {
                next.zip(&mut places).map(|(column, place)| *place = column).count()
            };
            let count = fill(&mut wanted.by_ref().take(means.len()));
            let all = count + fill(&mut variances);
            if all > 0 {
                self.read_all(&means[..count], &reader, times, &mut columns[..all]);
            }
        }
        vector::map(out.loadings, |loading| -loading);
        Ok(())
    }

    fn joint_size(&self, _: usize) -> f64 {
        2.0 * self.dynamics.width as f64
    }

    fn joint(&self, query: Query<'_>, out: Moments<'_>) -> Result<Panels> {
        self.moments(query, out).and_then(|()| {
            self.joint_lower(&self.dynamics.reader_for(query), query.x.column(self.dynamics.column))
        })
    }

    fn slopes(&self) -> Option<&dyn PredictSlopes> {
        Some(self)
    }

    /// Matheron's rule: a draw of the prior, less the posterior mean for its own observations.
    fn deviations<'a>(&'a self, query: Query<'a>, count: usize) -> Result<Option<Deviations<'a>>> {
        let (Query { x, solution, .. }, n) = (query, self.noise.len());
        if !self.dynamics.walks_quicker(n, x.len(), count) {
            return Ok(None);
        }
        let numbers = (7 + count) as f64 * x.len() as f64 + 4.0 * n as f64;
        self.check_memory("sampling", solution, numbers, query.memory_limit)?;
        let (order, reader) =
            (TimeOrder::of(x.column(self.dynamics.column)), self.dynamics.reader_for(query));
        let (times, mut explained) =
            (order.sorted(x.column(self.dynamics.column)), memory::zeros(x.len())?);
        Ok(Some(Box::new(move |normal, draw| {
            let mut observed = DVector::from(self.draw(&reader, &times, draw, normal));
            order.unsort(draw);
            self.whiten(observed.as_mut_slice());
            let coefficients = solution.take_basis_from(&mut observed);
            self.read_all(
                &[self.state_means(observed.as_slice())],
                &reader,
                (&times, &order),
                &mut [&mut explained],
            );
            vector::add_scaled(draw, -1.0, &explained);
            coefficients
        })))
    }
}

impl PredictSlopes for Kalman {
    fn covariances(&self, query: Query<'_>, by: usize, covariances: &mut [f64]) {
        let order = TimeOrder::of(query.x.column(self.dynamics.column));
        let readers =
            [query, Query { by: Some(by), ..query }].map(|query| self.dynamics.reader_for(query));
        self.read_covariances(
            readers,
            (&order.sorted(query.x.column(self.dynamics.column)), &order),
            covariances,
        );
    }
}
