//! Maximises a smooth function within bounds, by a trust-region method. It knows no model.

mod search;
mod step;

pub use search::{Bounds, Search, State};

use nalgebra::{DMatrix, DVector};

/// The objective at one point.
#[derive(Clone, Debug)]
pub struct Evaluation {
    pub value: f64,
    /// Left out where the value was too low to be of use.
    pub slopes: Option<Slopes>,
}

#[derive(Clone, Debug)]
pub struct Slopes {
    pub gradient: DVector<f64>,
    /// A positive semi-definite stand-in for minus the Hessian. Without one the method is
    /// quasi-Newton.
    pub curvature: Option<DMatrix<f64>>,
    /// The rounding error in the value.
    pub resolution: f64,
}

impl Slopes {
    fn is_finite(&self) -> bool {
        let mut numbers = self.gradient.iter().chain(self.curvature.iter().flatten());
        self.resolution.is_finite() && numbers.all(|number| number.is_finite())
    }
}

#[cfg(test)]
mod tests;
