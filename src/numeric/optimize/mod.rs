//! Maximises a smooth function within bounds, by a trust-region method. It knows no model.

mod limited_memory;
mod search;
mod step;

pub use limited_memory::{LimitedMemory, Secants, Tolerance};
pub use search::{Bounds, Search, State};

use nalgebra::{DMatrix, DVector};

/// The objective at one point.
#[derive(Clone, Debug)]
pub struct Evaluation {
    pub value: f64,
    /// The objective may maximise over some coordinates itself. This is how far it moved them.
    pub shift: DVector<f64>,
    /// Left out where the value was too low to be of use.
    pub slopes: Option<GradientAndCurvature>,
    /// Where an inner iteration ended, for evaluations nearby to begin.
    pub warm: Vec<f64>,
}

#[derive(Clone, Debug)]
pub struct GradientAndCurvature {
    pub gradient: DVector<f64>,
    /// A positive semi-definite stand-in for minus the Hessian. With the identity, the method
    /// is quasi-Newton.
    pub curvature: DMatrix<f64>,
    /// The least gain that is worth a step: at least the rounding error in the value.
    pub resolution: f64,
}

impl GradientAndCurvature {
    pub fn zero(coordinates: usize) -> Self {
        Self {
            gradient: DVector::zeros(coordinates),
            curvature: DMatrix::zeros(coordinates, coordinates),
            resolution: 0.0,
        }
    }
}

/// The slopes of a sum.
impl std::ops::AddAssign for GradientAndCurvature {
    fn add_assign(&mut self, other: Self) {
        self.gradient += other.gradient;
        self.curvature += other.curvature;
        self.resolution += other.resolution;
    }
}

/// Those of a multiple.
impl std::ops::Mul<f64> for GradientAndCurvature {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self {
            gradient: self.gradient * factor,
            curvature: self.curvature * factor,
            resolution: self.resolution * factor,
        }
    }
}

impl Evaluation {
    /// The value, the shift and the slopes, if all are there and finite.
    pub fn finite(self) -> Option<(f64, DVector<f64>, GradientAndCurvature, Vec<f64>)> {
        let slopes = self.slopes?;
        let scalars = [self.value, slopes.resolution];
        let mut numbers =
            slopes.gradient.iter().chain(&slopes.curvature).chain(&self.shift).chain(&scalars);
        numbers
            .all(|number| number.is_finite())
            .then_some((self.value, self.shift, slopes, self.warm))
    }
}

#[cfg(test)]
mod tests;
