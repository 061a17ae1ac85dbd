//! State-space forms of one or two states that are written out as formulas, and need not be stationary.

use crate::numeric::Dual;

/// Φ and Q over one gap, for unit variance. Over an infinite gap Φ is 0, and Q is the state's prior covariance.
#[derive(Clone, Copy)]
pub(crate) struct Step<const N: usize> {
    pub transition: [[Dual<N>; 2]; 2],
    pub disturbance: [[Dual<N>; 2]; 2],
}

impl<const N: usize> Step<N> {
    /// Given the upper triangle of Q.
    #[inline(always)]
    pub fn new(transition: [[Dual<N>; 2]; 2], [a, b, c]: [Dual<N>; 3]) -> Self {
        Self { transition, disturbance: [[a, b], [b, c]] }
    }

    /// One over which nothing is carried.
    #[inline(always)]
    pub fn afresh(covariance: [Dual<N>; 3]) -> Self {
        Self::new([[Dual::ZERO; 2]; 2], covariance)
    }
}

/// A process whose first state is the function, and that depends on two values.
pub(crate) trait PlanarFormula: Send + Sync {
    const STATES: usize = 2;
    const IS_STATIONARY: bool = false;

    /// Over the `gap` that ends at the time `end`.
    fn step<const N: usize>(values: [Dual<N>; 2], end: f64, gap: f64) -> Step<N>;

    /// The function's derivative, as a multiple of the second state.
    fn slope(_values: [f64; 2]) -> f64 {
        1.0
    }
}

/// The same, as an object.
pub(crate) trait PlanarProcess: Send + Sync {
    fn states(&self) -> usize;

    fn is_stationary(&self) -> bool;

    fn step(&self, values: [f64; 2], end: f64, gap: f64) -> Step<0>;

    /// With its derivatives by the values.
    fn differentiated_step(&self, values: [f64; 2], end: f64, gap: f64) -> Step<2>;

    fn slope(&self, values: [f64; 2]) -> f64;
}

impl<F: PlanarFormula> PlanarProcess for F {
    fn states(&self) -> usize {
        F::STATES
    }

    fn is_stationary(&self) -> bool {
        F::IS_STATIONARY
    }

    fn step(&self, values: [f64; 2], end: f64, gap: f64) -> Step<0> {
        F::step(Dual::variables(&values), end, gap)
    }

    fn differentiated_step(&self, values: [f64; 2], end: f64, gap: f64) -> Step<2> {
        F::step(Dual::variables(&values), end, gap)
    }

    fn slope(&self, values: [f64; 2]) -> f64 {
        F::slope(values)
    }
}
