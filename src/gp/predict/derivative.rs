//! The derivative of a process by one column.

use super::{Predictor, Process, sealed};
use crate::Result;
use crate::kernels::DerivativeKernel;
use crate::numeric::Points;
use std::sync::Arc;

/// The derivative of a process by one column, from [`derivative`](crate::gp::ProcessExt::derivative).
///
/// It is a [`Process`], so it has error bars and draws. Its variance is the uncertainty in the
/// slope, which is not [the slope of the variance](crate::gp::ProcessExt::variance_gradient).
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
    pub(crate) fn new(of: Arc<dyn Process>, column: usize) -> Result<Self> {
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
            DerivativeKernel { kernel: function.kernel, column: self.column }
                .check(function.columns)?;
        }
        Ok(function.differentiated(self.column))
    }

    fn shared(&self) -> Arc<dyn Process> {
        Arc::new(self.clone())
    }
}
