//! Derivatives by the input: of the function, and of its mean and variance.

use super::Process;
use super::predictor::Predictor;
use super::process::sealed;
use crate::data::Points;
use crate::error::ensure_finite;
use crate::kernels::Slope;
use crate::linalg::{BAND, EDGE, Scratch, blocks, memory, parallel, vector};
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};
use std::sync::Arc;

/// The derivative of a process by one column, from [`derivative`](super::ProcessExt::derivative).
///
/// It is a [`Process`], so it has error bars and draws. Its variance is the uncertainty in the
/// slope, which is not [the slope of the variance](super::ProcessExt::variance_gradient).
///
/// ```
/// use covary::prelude::*;
///
/// let times: Vec<f64> = (0..30).map(|i| f64::from(i) / 5.0).collect();
/// let places: Vec<f64> = times.iter().map(|t| t.sin()).collect();
/// let velocity = Gp::new(Rbf::new(1.0)).fit(&times, &places)?.derivative(0)?;
///
/// let (mean, variance) = velocity.predict_at(&[2.0])?;
/// assert!((mean - 2f64.cos()).abs() < 1e-4 && variance < 1e-8);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Derivative {
    of: Arc<dyn Process>,
    column: usize,
}

impl Derivative {
    pub(super) fn new(of: Arc<dyn Process>, column: usize) -> Result<Self> {
        let derivative = Self { of, column };
        sealed::Process::predictor(&derivative, Points::NONE)?;
        Ok(derivative)
    }
}

impl sealed::Process for Derivative {
    fn predictor(&self, x: Points<'_>) -> Result<Predictor<'_>> {
        let function = self.of.predictor(x)?;
        function.check_undifferentiated()?;
        if function.columns > 0 {
            Slope { kernel: function.kernel, column: self.column }.check(function.columns)?;
        }
        Ok(Predictor { by: Some(self.column), offset: 0.0, noise_variance: None, ..function })
    }

    fn shared(&self) -> Arc<dyn Process> {
        Arc::new(self.clone())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Moment {
    Mean,
    Variance,
}

impl Predictor<'_> {
    fn check_undifferentiated(&self) -> Result<()> {
        match self.by {
            None => Ok(()),
            Some(_) => Err(Error::argument(
                "process",
                "it is a derivative already, and second derivatives are not available; take differences of its mean or its draws",
            )),
        }
    }

    /// A row for each point.
    pub(super) fn gradients(&self, x: Points<'_>, moment: Moment) -> Result<DMatrix<f64>> {
        self.check_undifferentiated()?;
        let is_smooth = || Slope { kernel: self.kernel, column: 0 }.check(1).is_ok();
        if let Some(line) = self.on_line().filter(|_| !x.is_empty() && is_smooth()) {
            return line.slopes(x, moment);
        }
        let columns = x.columns();
        let mut rows = memory::zeros(x.len() * columns)?;
        let bands = blocks(0..x.len(), EDGE).zip(rows.chunks_mut(EDGE * columns.max(1)));
        let flops = 4.0 * self.flops(x.len(), moment == Moment::Variance);
        let outcomes = parallel::map(bands, flops, |(rows, gradients)| {
            let mut rows = rows.zip(gradients.chunks_exact_mut(columns));
            rows.try_for_each(|(row, gradient)| {
                self.add_gradient(x.row(row), row, moment, gradient)
            })
        });
        outcomes.into_iter().collect::<Result<()>>()?;
        let gradients = DMatrix::from_row_slice(x.len(), columns, &rows);
        gradients
            .column_iter()
            .try_for_each(|column| ensure_finite("the gradient", column.as_slice()))?;
        Ok(gradients)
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
        let mut weights = Scratch::copy_of(self.evidence.map_or(&[], |evidence| evidence.weights));
        let mut coefficients = self.trend.as_ref().map(|trend| trend.coefficients.clone());
        if moment == Moment::Variance {
            let projection = self.project_one(point, row)?;
            weights = projection.solved;
            if let Some(solver) = self.solver() {
                solver.factor.solve_upper(&mut weights);
                for (correction, &loading) in solver.corrections().zip(&*projection.loadings) {
                    vector::add_scaled(&mut weights, loading, correction);
                }
            }
            vector::map(&mut weights, |weight| -2.0 * weight);
            let loadings = DVector::from_column_slice(&projection.loadings);
            coefficients = self.trend.as_ref().map(|trend| &trend.spread * loadings * 2.0);
            self.kernel.pull_back([point, point], &[2.0], gradient);
        }
        if let Some(evidence) = self.evidence {
            for rows in blocks(0..evidence.points.len(), BAND * EDGE) {
                let training = evidence.points.rows(rows.clone());
                self.kernel.check_no_corner(training, point, row)?;
                self.kernel.pull_back([training, point], &weights[rows], gradient);
            }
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
