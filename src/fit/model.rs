//! What a model gives the search.

use crate::Result;
use crate::data::Observations;
use crate::kernels::BoxedKernel;
use crate::optimize::Evaluation;
use crate::params::Table;
use nalgebra::DVector;

/// A model with its data. The search adds the priors.
pub(crate) trait Model: Sync + Sized {
    /// The parameters. The first slots are the kernel's.
    fn table(&self) -> &Table;

    fn kernel(&self) -> &BoxedKernel;

    fn data(&self) -> &Observations;

    /// How many evaluations fit in memory together.
    fn most_at_once(&self) -> usize;

    /// The same model on these rows alone.
    fn subset(&self, rows: &[usize]) -> Self;

    /// What the model leaves unexplained in each row, given a value for each parameter.
    fn residuals(&self, values: &[f64]) -> Result<DVector<f64>> {
        let _ = values;
        Ok(self.data().y.clone())
    }

    /// Turns values that the search found into those that give the same model outside it.
    fn settle(&self, _values: &mut [f64]) {}

    /// The objective, or `None` where it has no value.
    fn evaluate(&self, request: &Request<'_>) -> Result<Option<Evaluation>>;
}

/// Where to evaluate the objective, and in which coordinates to give its slopes.
pub(crate) struct Request<'a> {
    /// The value in each slot.
    pub slots: &'a [f64],
    /// For each slot that moves, the coordinate that moves it and the rate at which it does.
    pub directions: &'a [Option<(usize, f64)>],
    pub coordinates: usize,
    /// Slopes are not needed where the objective is below this.
    pub worth_above: f64,
}

impl Request<'_> {
    /// The gradient by the coordinates, from that by the slots.
    pub fn project(&self, by_slot: &[f64]) -> DVector<f64> {
        let mut gradient = DVector::zeros(self.coordinates);
        for (direction, slope) in self.directions.iter().zip(by_slot) {
            if let Some((coordinate, rate)) = *direction {
                gradient[coordinate] += rate * slope;
            }
        }
        gradient
    }
}
