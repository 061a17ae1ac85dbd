//! Each row as the others predict it, at one set of values: Rasmussen & Williams (5.12).

use nalgebra::DVector;

/// Row i's residual is αᵢ/Pᵢᵢ, with variance 1/Pᵢᵢ.
#[derive(Clone)]
pub(crate) struct HeldOut {
    /// α = P(y − m).
    pub weights: DVector<f64>,
    /// P's diagonal, which is 0 in a row that cannot be spared.
    pub precisions: DVector<f64>,
    /// Each row's noise variance, known or not.
    pub noises: DVector<f64>,
}

impl HeldOut {
    pub fn new(
        weights: DVector<f64>,
        precisions: DVector<f64>,
        noise: f64,
        known_noise: &[f64],
    ) -> Self {
        Self {
            weights,
            precisions,
            noises: DVector::from_column_slice(known_noise).add_scalar(noise),
        }
    }

    pub fn len(&self) -> usize {
        self.weights.len()
    }

    /// Those that can be held out.
    pub fn rows(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.len()).filter(|&row| self.precisions[row] > 0.0)
    }

    pub fn residual(&self, row: usize) -> f64 {
        self.weights[row] / self.precisions[row]
    }

    /// The residual in standard deviations.
    pub fn score(&self, row: usize) -> f64 {
        self.weights[row] / self.precisions[row].sqrt()
    }

    /// Less a constant.
    pub fn log_density(&self, row: usize) -> f64 {
        0.5 * (self.precisions[row].ln() - self.score(row).powi(2))
    }

    /// That of the function, without the noise.
    pub fn function_variance(&self, row: usize) -> f64 {
        (self.precisions[row].recip() - self.noises[row]).max(0.0)
    }

    /// The function's degrees of freedom: the trace of the smoother, I − noise·P.
    pub fn freedom(&self) -> f64 {
        self.len() as f64 - self.noises.dot(&self.precisions)
    }
}
