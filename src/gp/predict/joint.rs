//! The predictive equations for all the queries together, and draws from them.

use super::Predictor;
use crate::data::QUERY;
use crate::distribution::JointPrediction;
use crate::error::ensure_finite;
use crate::gp::Trend;
use crate::numeric::{Panels, PivotedFactor, Points, Scratch, memory, vector};
use crate::{Error, Result};
use nalgebra::DMatrix;

const FEWER_QUERIES: &str = "use fewer points, or `predict` if each point's own variance will do";

impl Predictor<'_> {
    /// The means, the lower triangle of K** − VVᵀ + UUᵀ, and U. The caller will need `more` numbers.
    fn joint_lower(
        &self,
        x: Points<'_>,
        what: &'static str,
        more: f64,
    ) -> Result<(Vec<f64>, Panels, Scratch)> {
        let (m, rank, method) = (x.len(), self.rank(), self.evidence.method());
        let numbers =
            Panels::triangle_size(m) + m as f64 * (method.joint_size(m) + 4.0 * rank as f64);
        memory::check(what, numbers + more, self.memory_limit, FEWER_QUERIES)?;
        let (mut means, mut variances) = (vec![0.0; m], vec![0.0; m]);
        if m == 0 {
            return Ok((means, Panels::lower(0)?, Scratch::new(0)));
        }
        let (mut lower, loadings) =
            self.project(x, 0, [&mut means, &mut variances], |query, out| {
                method.joint(query, out)
            })?;
        lower.add_square(&DMatrix::from_column_slice(m, rank, &loadings))?;
        variances.iter().enumerate().for_each(|(i, variance)| *lower.get_mut(i, i) = *variance);
        match lower.is_finite() {
            true => Ok((means, lower, loadings)),
            false => Err(Error::Overflow { what: "the covariance of the query", row: None }),
        }
    }

    /// The means, the lower triangle with the doubt added, and the scale of each point's rounding.
    fn joint_with_doubt(
        &self,
        x: Points<'_>,
        what: &'static str,
        more: f64,
    ) -> Result<(Vec<f64>, Panels, Vec<f64>)> {
        let [scale, a, _] = self.doubt_weights();
        let more = more + if a > 0.0 { Panels::triangle_size(x.len()) } else { 0.0 };
        let (means, mut lower, loadings) = self.joint_lower(x, what, more)?;
        let rows = || 0..x.len();
        let mut scales =
            Vec::from_iter(rows().map(|row| scale * self.prior_variance(x, &loadings, row)));
        if self.members.is_none() || x.is_empty() {
            return Ok((means, lower, scales));
        }
        lower.scale(scale);
        for member in self.each_member().filter(|_| a > 0.0) {
            let member = member?;
            let (_, own, loadings) = member.joint_lower(x, what, 0.0)?;
            lower.add_scaled(a, &own);
            rows().for_each(|row| scales[row] += a * member.prior_variance(x, &loadings, row));
        }
        let disagreements = self.disagreements(x, &means)?;
        lower.add_square(&disagreements)?;
        rows().for_each(|row| scales[row] += disagreements.row(row).norm_squared());
        ensure_finite("the variance", &scales).map(|()| (means, lower, scales))
    }

    pub(crate) fn joint(&self, x: Points<'_>) -> Result<JointPrediction> {
        let m = x.len();
        let (means, lower, _) =
            self.joint_with_doubt(x, "the joint covariance", (m as f64).powi(2))?;
        let mut covariance = memory::zero_matrix(m, m)?;
        lower.read_block(0..m, 0..m, covariance.as_mut_slice());
        covariance.fill_upper_triangle_with_lower_triangle();
        Ok(JointPrediction { mean: means.into(), covariance })
    }

    pub(crate) fn sample(
        &self,
        x: Points<'_>,
        count: usize,
        normal: &mut dyn FnMut() -> f64,
    ) -> Result<DMatrix<f64>> {
        let m = x.len() as f64;
        memory::check(
            "sampling",
            m * (count as f64 + 5.0),
            self.memory_limit,
            "draw fewer at a time",
        )?;
        let Some(mut draws) = self.sample_in_linear_time(x, count, normal)? else {
            return self.sample_by_factoring(x, count, normal);
        };
        if self.members.is_none() || x.is_empty() {
            return Ok(draws);
        }
        // Each term of the covariance is an independent draw.
        memory::check("sampling", m * count as f64, self.memory_limit, "draw fewer at a time")?;
        let ([scale, a, _], means) = (self.doubt_weights(), self.means(x)?);
        let disagreements = self.disagreements(x, means.as_slice())?;
        for mut draw in draws.column_iter_mut() {
            draw.zip_apply(&means, |value, mean| *value = mean + scale.sqrt() * (*value - mean));
            disagreements.column_iter().for_each(|column| draw.axpy(normal(), &column, 1.0));
        }
        for member in self.each_member().filter(|_| a > 0.0) {
            let member = member?;
            let (own, means) = (member.sample(x, count, normal)?, member.means(x)?);
            for (mut draw, own) in draws.column_iter_mut().zip(own.column_iter()) {
                draw.axpy(a.sqrt(), &(own - &means), 1.0);
            }
        }
        Ok(draws)
    }

    /// Draws without the doubt, if there is a way that is quicker than factoring their covariance.
    fn sample_in_linear_time(
        &self,
        x: Points<'_>,
        count: usize,
        normal: &mut dyn FnMut() -> f64,
    ) -> Result<Option<DMatrix<f64>>> {
        if let Some(trend) = self.trend.as_ref().filter(|_| self.kernel.is_zero()) {
            let mut draws = trend.sample(x, self.by, count, normal)?;
            draws.add_scalar_mut(self.offset);
            return Ok(Some(draws));
        }
        let query = self.query(x);
        let deviations = match self.evidence.points.is_empty() && self.rank() == 0 {
            _ if x.is_empty() => None,
            true => query.prior_deviations(count)?,
            false => self.evidence.method().deviations(query, count)?,
        };
        let Some(mut deviate) = deviations else { return Ok(None) };
        let (means, mut draws) = (self.means(x)?, memory::zero_matrix(x.len(), count)?);
        for draw in draws.as_mut_slice().chunks_mut(x.len()) {
            if let Some((coefficients, trend)) = deviate(normal, draw).zip(self.trend.as_deref()) {
                let lacking = Trend { coefficients: -coefficients, ..trend.clone() };
                lacking.add(x, self.by, 0, draw, &mut [])?;
            }
            vector::add_scaled(draw, 1.0, means.as_slice());
            ensure_finite("the draw", draw)?;
        }
        Ok(Some(draws))
    }

    fn sample_by_factoring(
        &self,
        x: Points<'_>,
        count: usize,
        normal: &mut dyn FnMut() -> f64,
    ) -> Result<DMatrix<f64>> {
        let more = x.len() as f64 * (x.len() as f64 + count as f64);
        let (means, lower, scales) = self.joint_with_doubt(x, "sampling", more)?;
        let mut draws = PivotedFactor::new(lower, &scales, QUERY)?.times_draws(count, normal)?;
        for draw in draws.as_mut_slice().chunks_mut(x.len().max(1)) {
            vector::add_scaled(draw, 1.0, &means);
        }
        Ok(draws)
    }
}
