//! What a model gives the search.

use super::scales::TargetScale;
use crate::Result;
use crate::data::Observations;
use crate::kernels::BoxedKernel;
use crate::linalg::{memory, vector};
use crate::optimize::{Evaluation, Slopes};
use crate::params::Table;
use nalgebra::{DMatrix, DVector};
use std::collections::HashMap;

/// A model with its data. The search adds the priors.
pub(crate) trait Model: Sync + Sized {
    /// The parameters. The first slots are the kernel's.
    fn table(&self) -> &Table;

    fn kernel(&self) -> &BoxedKernel;

    fn data(&self) -> &Observations;

    /// With several outputs, their targets. Those of [`data`](Self::data) then only stand for them.
    fn outputs(&self) -> Option<&OutputScales> {
        None
    }

    /// Whether its data is too scant to go on alone, so that parameters with no prior are to be kept
    /// near their likely values.
    fn is_restrained(&self) -> bool {
        false
    }

    /// How many evaluations fit in memory together.
    fn most_at_once(&self) -> usize;

    /// The operations of an evaluation for each row, if its cost is linear and not cubic.
    fn flops_per_row(&self) -> Option<f64> {
        None
    }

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

/// What the search needs to know about a model's several outputs.
pub(crate) struct OutputScales {
    /// The scale of each output, for the parameters whose kind names it.
    pub scales: Vec<TargetScale>,
    /// Whether the outputs' own amplitudes make the kernel's overall scale redundant.
    pub carry_the_scale: bool,
    /// For some parameters, where to start, in units of their output's size.
    pub starts: HashMap<usize, f64>,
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
    /// The [`Evaluation::warm`] of a point nearby, or nothing.
    pub warm: &'a [f64],
    /// Coordinates of the model's own, whose slopes are to follow the others in the gradient.
    pub extra: &'a [f64],
}

impl<'a> Request<'a> {
    /// For the objective with no slopes.
    pub fn value_at(slots: &'a [f64]) -> Self {
        Self {
            slots,
            directions: &[],
            coordinates: 0,
            worth_above: f64::INFINITY,
            warm: &[],
            extra: &[],
        }
    }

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

    /// The same for a vector of length `n` for each slot: a column for each coordinate.
    pub fn project_vectors<V: AsRef<[f64]>>(
        &self,
        n: usize,
        by_slot: impl IntoIterator<Item = V>,
    ) -> Result<DMatrix<f64>> {
        let mut columns = memory::zero_matrix(n, self.coordinates)?;
        for (direction, vector) in self.directions.iter().zip(by_slot) {
            if let Some((coordinate, rate)) = *direction {
                vector::add_scaled(
                    &mut columns.as_mut_slice()[coordinate * n..][..n],
                    rate,
                    vector.as_ref(),
                );
            }
        }
        Ok(columns)
    }

    /// An evaluation of this `value`, if it is finite, whose `slopes` are found only if they are of use.
    pub fn answer(
        &self,
        value: f64,
        slopes: impl FnOnce() -> Result<Slopes>,
    ) -> Result<Option<Evaluation>> {
        if !value.is_finite() {
            return Ok(None);
        }
        let slopes = (value >= self.worth_above).then(slopes).transpose()?;
        Ok(Some(Evaluation {
            value,
            shift: DVector::zeros(self.coordinates),
            slopes,
            warm: Vec::new(),
        }))
    }
}
