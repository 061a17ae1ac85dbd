//! The predictive equations for all the queries together, and draws from them.

use super::JointPrediction;
use super::covariance::lower_triangle;
use super::dense::triangle;
use super::predictor::{Predictor, subtract_from};
use crate::data::{Points, QUERY};
use crate::linalg::{BAND, Panels, PivotedFactor, blocks, memory, parallel, vector};
use crate::{Error, Result};
use nalgebra::DMatrix;

const FEWER_QUERIES: &str = "use fewer points, or `predict` if each point's own variance will do";

impl Predictor<'_> {
    /// The means, the lower triangle of K** − VVᵀ + UUᵀ, and the [`ceilings`](Self::ceilings). The
    /// caller will need `more` numbers.
    fn joint_lower(
        &self,
        x: Points<'_>,
        what: &'static str,
        more: f64,
    ) -> Result<(Vec<f64>, Panels, Vec<f64>)> {
        let (m, rank) = (x.len(), self.rank());
        let n = if self.on_line().is_some() { 0 } else { self.training_len() };
        memory::check(
            what,
            triangle(m) + m as f64 * (n + 4 * rank) as f64 + more,
            self.memory_limit,
            FEWER_QUERIES,
        )?;
        let (mut means, mut variances) = (vec![0.0; m], vec![0.0; m]);
        let (mut lower, loadings, ceilings) = match self.on_line().filter(|_| m > 0) {
            Some(line) => {
                let loadings = line.moments(x, &mut means, &mut variances)?;
                (
                    line.joint(x)?,
                    DMatrix::from_column_slice(m, rank, &loadings),
                    self.ceilings(x, &loadings).to_vec(),
                )
            }
            None => self.dense_joint(x, &mut means, &mut variances)?,
        };
        lower.add_square(&loadings)?;
        variances.iter().enumerate().for_each(|(i, variance)| *lower.get_mut(i, i) = *variance);
        match lower.is_finite() {
            true => Ok((means, lower, ceilings)),
            false => Err(Error::Overflow { what: "the covariance of the query", row: None }),
        }
    }

    /// Sets the moments, and returns the lower triangle of K** − VVᵀ, then U and the ceilings.
    fn dense_joint(
        &self,
        x: Points<'_>,
        means: &mut [f64],
        variances: &mut [f64],
    ) -> Result<(Panels, DMatrix<f64>, Vec<f64>)> {
        let (m, n, rank) = (x.len(), self.training_len(), self.rank());
        let mut solved = Panels::full(0..m, 0..n)?;
        let bands = blocks(0..m, BAND).zip(means.chunks_mut(BAND)).zip(solved.bands(BAND));
        let bands = parallel::map(bands, self.flops(m, true), |((rows, means), mut band)| {
            self.project(x.rows(rows.clone()), rows.start, means, Some(&mut band))
        });
        let (mut ceilings, mut loadings) = (Vec::new(), memory::zero_matrix(m, rank)?);
        for (rows, band) in blocks(0..m, BAND).zip(bands) {
            let band = band?;
            ceilings.extend_from_slice(&self.ceilings(x.rows(rows.clone()), &band));
            loadings.rows_range_mut(rows).copy_from_slice(&band);
        }
        solved.row_squares(variances);
        subtract_from(&ceilings, 0, variances)?;

        let mut lower = lower_triangle(m, &|rows, columns, block| {
            self.fill(x.rows(rows), x.rows(columns), true, block)
        })?;
        parallel::map(
            lower.bands(BAND).into_iter().rev(),
            (m as f64).powi(2) * n as f64,
            |mut band| {
                band.subtract_product(&solved, &solved);
            },
        );
        Ok((lower, loadings, ceilings))
    }

    pub(super) fn joint(&self, x: Points<'_>) -> Result<JointPrediction> {
        let m = x.len();
        let (means, lower, _) = self.joint_lower(x, "the joint covariance", (m as f64).powi(2))?;
        let mut covariance = memory::zero_matrix(m, m)?;
        lower.read_block(0..m, 0..m, covariance.as_mut_slice());
        covariance.fill_upper_triangle_with_lower_triangle();
        Ok(JointPrediction { mean: means.into(), covariance })
    }

    pub(super) fn sample(
        &self,
        x: Points<'_>,
        count: usize,
        normal: &mut dyn FnMut() -> f64,
    ) -> Result<DMatrix<f64>> {
        let m = x.len() as f64;
        memory::check(
            "the samples",
            m * (count as f64 + 5.0),
            self.memory_limit,
            "draw fewer at a time",
        )?;
        if let Some(trend) = self.trend.as_ref().filter(|_| self.kernel.is_zero()) {
            return trend.sample(x, self.by, count, normal);
        }
        if let Some(draws) = self.sample_on_line(x, count, normal)? {
            return Ok(draws);
        }
        let (means, lower, scales) = self.joint_lower(x, "sampling", m * (m + count as f64))?;
        let mut draws = PivotedFactor::new(lower, &scales, QUERY)?.times_draws(count, normal)?;
        for draw in draws.as_mut_slice().chunks_mut(x.len().max(1)) {
            vector::add_scaled(draw, 1.0, &means);
        }
        Ok(draws)
    }
}
