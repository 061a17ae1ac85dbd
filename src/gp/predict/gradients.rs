//! The gradients of a process's mean and variance, by the input.

use super::Predictor;
use crate::error::ensure_finite;
use crate::kernels::DerivativeKernel;
use crate::numeric::{BAND, EDGE, Points, Scratch, blocks, memory, parallel, vector};
use crate::solver::{Evidence, Moments, PredictSlopes};
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};
use std::borrow::Cow;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Moment {
    Mean,
    Variance,
}

impl Predictor<'_> {
    pub(super) fn differentiated(self, column: usize) -> Self {
        Self { by: Some(column), offset: 0.0, noise_variance: None, ..self }
    }

    pub(super) fn check_undifferentiated(&self) -> Result<()> {
        match self.by {
            None => Ok(()),
            Some(_) => Err(Error::argument(
                "process",
                "it is a derivative already, and second derivatives are not available; take differences of its mean or its draws",
            )),
        }
    }

    /// A row for each point.
    pub(crate) fn gradients(&self, x: Points<'_>, moment: Moment) -> Result<DMatrix<f64>> {
        self.check_undifferentiated()?;
        let columns = x.columns();
        let is_smooth =
            |column| DerivativeKernel { kernel: self.kernel, column }.check(columns).is_ok();
        if let Some(slopes) =
            self.evidence.method().slopes().filter(|_| !x.is_empty() && (0..columns).all(is_smooth))
        {
            let each = (0..columns).map(|column| self.slopes_by(column, slopes, x, moment));
            return Ok(DMatrix::from_columns(&each.collect::<Result<Vec<_>>>()?));
        }
        let mut rows = memory::zeros(x.len() * columns)?;
        let bands = blocks(0..x.len(), EDGE).zip(rows.chunks_mut(EDGE * columns.max(1)));
        let flops = 4.0 * self.evidence.flops(x.len(), moment == Moment::Variance);
        let outcomes = parallel::map(bands, flops, |(rows, gradients)| {
            let mut rows = rows.zip(gradients.chunks_exact_mut(columns));
            rows.try_for_each(|(row, gradient)| {
                let near = self.evidence.method().neighbourhood(self.query(x.row(row)))?;
                let evidence = near.as_ref().map_or(self.evidence, |(points, root, solution)| {
                    Evidence { points: Points::of(points), root, solution }
                });
                Predictor { evidence, trend: self.trend.as_deref().map(Cow::Borrowed), ..*self }
                    .add_gradient(x.row(row), row, moment, gradient)
            })
        });
        outcomes.into_iter().collect::<Result<()>>()?;
        let gradients = DMatrix::from_row_slice(x.len(), columns, &rows);
        gradients
            .column_iter()
            .try_for_each(|column| ensure_finite("the gradient", column.as_slice()))?;
        Ok(gradients)
    }

    /// From the derivative's own process. The variance's slope is 2·cov(f, f′).
    fn slopes_by(
        &self,
        column: usize,
        slopes: &dyn PredictSlopes,
        x: Points<'_>,
        moment: Moment,
    ) -> Result<DVector<f64>> {
        let derivative = self.clone().differentiated(column);
        if moment == Moment::Mean {
            return derivative.means(x);
        }
        let loadings = |of: &Self| {
            let (mut means, mut variances) = (memory::zeros(x.len())?, memory::zeros(x.len())?);
            let out = [&mut means[..], &mut variances[..]];
            Ok(of
                .project(x, 0, out, |query, out| {
                    self.evidence.method().moments(query, Moments { variances: &mut [], ..out })
                })?
                .1)
        };
        let (ours, theirs, mut covariances) =
            (loadings(self)?, loadings(&derivative)?, memory::zeros(x.len())?);
        slopes.covariances(self.query(x), column, &mut covariances);
        ours.iter()
            .zip(&*theirs)
            .enumerate()
            .for_each(|(k, (a, b))| covariances[k % x.len()] += a * b);
        ensure_finite("the variance", &covariances).map(|()| DVector::from(covariances) * 2.0)
    }

    /// Each moment's differential is a weighted sum of dk* and dh. For the variance, which is
    /// k** − vᵀv + uᵀu with u = Sᵀh − Gᵀk*, the weights are −2(A⁻¹k* + Gu) and 2Su.
    fn add_gradient(
        &self,
        point: Points<'_>,
        row: usize,
        moment: Moment,
        gradient: &mut [f64],
    ) -> Result<()> {
        let mut weights = Scratch::copy_of(self.evidence.weights().as_slice());
        let mut coefficients = self.trend.as_ref().map(|trend| trend.coefficients.clone());
        if moment == Moment::Variance {
            let projection = self.project_one(point, row)?;
            weights = projection.solved;
            self.evidence.root.weigh(&mut weights);
            for (correction, &loading) in
                self.evidence.solution.corrections.iter().zip(&*projection.loadings)
            {
                vector::add_scaled(&mut weights, loading, correction);
            }
            vector::map(&mut weights, |weight| -2.0 * weight);
            let loadings = DVector::from_column_slice(&projection.loadings);
            coefficients = self
                .trend
                .as_ref()
                .map(|trend| &trend.spread * loadings.rows(0, trend.spread.ncols()) * 2.0);
            self.kernel.pull_back([point, point], &[2.0], gradient);
        }
        for rows in blocks(0..self.evidence.points.len(), BAND * EDGE) {
            let training = self.evidence.points.rows(rows.clone());
            self.kernel.check_no_corner(training, point, row)?;
            self.kernel.pull_back([training, point], &weights[rows], gradient);
        }
        if let (Some(trend), Some(coefficients)) = (&self.trend, coefficients) {
            let mut slopes = Scratch::new(coefficients.len());
            for (column, entry) in gradient.iter_mut().enumerate() {
                trend.features.fill(point, Some(column), &|_| row, &mut slopes)?;
                *entry += vector::dot(&slopes, coefficients.as_slice());
            }
        }
        Ok(())
    }
}
