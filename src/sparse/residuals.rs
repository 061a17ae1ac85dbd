//! What the residuals of a sparse fit say about it.

use super::SparsePosterior;
use crate::data::Observations;
use crate::fit::{HeldOut, Likeness, Neighbours};
use crate::{ProcessExt, Result};
use nalgebra::DVector;

/// At the training rows. With far more rows than points, no row moves its own prediction much.
pub(super) struct SparseResiduals {
    values: DVector<f64>,
    variances: DVector<f64>,
    noises: DVector<f64>,
}

impl SparseResiduals {
    pub fn new(posterior: &SparsePosterior, data: &Observations) -> Result<Self> {
        let prediction =
            posterior.predict_observed(&data.x)?.with_noise_variances(&data.known_noise)?;
        let noises = DVector::from(data.known_noise.clone())
            .add_scalar(posterior.gp().values().noise_variance);
        Ok(Self { values: &data.y - prediction.mean, variances: prediction.variance, noises })
    }

    /// Whether they pass a hundredth of the targets' deviation. Without noise, any residuals have structure.
    pub fn are_large(&self, data: &Observations) -> bool {
        self.values.variance() > 1e-4 * data.y.variance()
    }

    /// Whether a tenth of their variance is shared by neighbours.
    pub fn have_structure(&self, data: &Observations) -> bool {
        let scores =
            self.values.zip_map(&self.variances, |value, variance| value / variance.sqrt());
        // A pair can come twice, so this is at least 3.5 standard errors.
        let is_like = |own: Likeness| own.correlation.abs() > 0.1 && own.score.abs() > 5.0;
        Neighbours { x: &data.x, residuals: &scores, is_like }.are_like()
    }

    /// Their variances are those of rows that were not held out, which differ little.
    pub fn held_out(&self) -> HeldOut {
        let precisions = self.variances.map(f64::recip);
        HeldOut {
            weights: self.values.component_mul(&precisions),
            precisions,
            noises: self.noises.clone(),
        }
    }
}
