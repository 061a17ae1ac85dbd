//! Predictions beyond the last row, from the filter's state there alone.

use super::dynamics::{Dynamics, narrowed};
use super::frontier::Frontier;
use super::states::*;
use super::timeline::{SEGMENT, TimeOrder, gap};
use crate::Result;
use crate::numeric::{Panels, Points, blocks, upper_inverse};
use crate::solver::query::Predict;
use crate::solver::{Evidence, Moments, Query, Root, Solution};
use nalgebra::{DMatrix, DVector};
use std::sync::Arc;

/// A basis function is known well enough if this share of its sum of squares is its own.
const LEAST_SHARE: f64 = 1e-7;

/// It stands for a prior that starts at that state, and so has no rows.
pub(crate) struct Ahead {
    dynamics: Arc<Dynamics>,
    time: f64,
    covariance: DMatrix<f64>,
    /// The state's mean, and then its loading on each column of `spread`.
    means: DMatrix<f64>,
    /// The basis's coefficients by generalised least squares, and R⁻¹ for HᵀA⁻¹H = RᵀR.
    pub coefficients: DVector<f64>,
    pub spread: DMatrix<f64>,
    /// It has no rows, and a correction for each basis function.
    solution: Solution,
}

impl Frontier {
    /// With its first few basis `functions`, whose coefficients are 0 unless they `are_learned`. `None` if the rows hardly
    /// determine them.
    pub fn ahead(&self, functions: usize, are_learned: bool) -> Option<Ahead> {
        let (gram, means) = (&self.whole.gram, &self.whole.means);
        let upper = gram.view((1, 1), (functions, functions)).cholesky()?.unpack().transpose();
        (0..functions)
            .all(|j| upper[(j, j)].powi(2) > LEAST_SHARE * gram[(j + 1, j + 1)])
            .then_some(())?;
        let (spread, of_basis) = (upper_inverse(&upper), means.columns(1, functions));
        let along = spread.tr_mul(&gram.column(0).rows(1, functions));
        let coefficients = &spread * along * f64::from(are_learned);
        let mut own = (of_basis * -&spread).insert_column(0, 0.0);
        own.set_column(0, &(means.column(0) - of_basis * &coefficients));
        Some(Ahead {
            dynamics: self.dynamics.clone(),
            time: self.whole.time?,
            covariance: self.whole.covariance.clone(),
            means: own,
            solution: Solution::without_rows(functions),
            coefficients,
            spread,
        })
    }
}

impl Ahead {
    /// With a point that shows how many columns there are.
    pub fn at<'a>(&'a self, example: Points<'a>) -> Evidence<'a> {
        Evidence { points: example, root: self, solution: &self.solution }
    }

    /// Whether it is the way to predict at these points. For very many, walks are quicker than their covariance.
    pub fn serves(&self, x: Points<'_>) -> bool {
        x.is_empty()
            || x.len() <= 4096
                && x.column(self.dynamics.column).iter().all(|&time| time >= self.time)
    }

    /// Sets the moments at each query, and visits it with the state's covariance with it.
    fn read<const N: usize>(
        &self,
        query: Query<'_>,
        out: Moments<'_>,
        visit: &mut dyn FnMut(usize, &[f64]),
    ) {
        let (queries, reader) =
            (query.x.column(self.dynamics.column), narrowed::<N>(&self.dynamics.reader_for(query)));
        for rows in blocks(0..queries.len(), SEGMENT) {
            let ends = &queries[rows.clone()];
            let gaps = Vec::from_iter(ends.iter().map(|time| gap(Some(&self.time), Some(time))));
            let steps = self.dynamics.steps(&gaps, ends, true);
            let (phis, qs) = steps.get::<N>();
            for (j, row) in rows.enumerate() {
                let (phi, q) = (&phis[j], &qs[j]);
                let columns = out
                    .means
                    .chunks_mut(queries.len())
                    .chain(out.loadings.chunks_mut(queries.len()));
                let back = backward(phi, &reader);
                columns
                    .zip(vectors(self.means.as_slice()))
                    .for_each(|(column, mean)| column[row] = dot(&back, mean));
                let with_state = self.dynamics.predicted_times(
                    phi,
                    q,
                    &squares(self.covariance.as_slice())[0],
                    &reader,
                );
                out.variances
                    .get_mut(row)
                    .into_iter()
                    .for_each(|variance| *variance = dot(&reader, &with_state));
                visit(row, &with_state);
            }
        }
    }

    /// An earlier query's covariance with the state is carried to a later one by Φ.
    fn join<const N: usize>(&self, query: Query<'_>, out: Moments<'_>, lower: &mut Panels) {
        let (queries, reader) =
            (query.x.column(self.dynamics.column), narrowed::<N>(&self.dynamics.reader_for(query)));
        let (order, mut carried) = (TimeOrder::of(queries), vec![[0.0; N]; queries.len()]);
        self.read::<N>(query, out, &mut |row, with_state| carried[row].copy_from_slice(with_state));
        for (place, pair) in order
            .sorted(queries)
            .iter()
            .scan(self.time, |last, &time| Some([std::mem::replace(last, time), time]))
            .enumerate()
        {
            let steps = self.dynamics.steps(&[gap(pair.first(), pair.last())], &pair[1..], false);
            let i = order.given(place);
            for j in (0..=place).map(|earlier| order.given(earlier)) {
                if j != i {
                    carried[j] = forward(&steps.get::<N>().0[0], &carried[j]);
                }
                *lower.get_mut(i.max(j), i.min(j)) = dot(&reader, &carried[j]);
            }
        }
    }
}

impl Root for Ahead {
    fn whiten(&self, _: &mut [f64]) {}

    fn weigh(&self, _: &mut [f64]) {}

    fn predictions(&self) -> Option<&dyn Predict> {
        Some(self)
    }
}

impl Predict for Ahead {
    fn bands(&self, query: Query<'_>, _: bool) -> (usize, f64) {
        (query.x.len(), 0.0)
    }

    fn moments(&self, query: Query<'_>, out: Moments<'_>) -> Result<()> {
        sized!(self.dynamics.width, N => self.read::<N>(query, out, &mut |_, _| {}));
        Ok(())
    }

    fn joint_size(&self, _: usize) -> f64 {
        self.dynamics.width as f64
    }

    fn joint(&self, query: Query<'_>, out: Moments<'_>) -> Result<Panels> {
        let mut lower = Panels::lower(query.x.len())?;
        sized!(self.dynamics.width, N => self.join::<N>(query, out, &mut lower));
        Ok(lower)
    }
}
