//! What a model gives the search.

use super::TargetScale;
use crate::Result;
use crate::data::Observations;
use crate::kernels::Tree;
use crate::numeric::{Evaluation, GradientAndCurvature, memory, vector};
use crate::params::Table;
use crate::solver::{Effort, Gram, Plan};
use nalgebra::{DMatrix, DVector};
use std::borrow::Cow;
use std::collections::HashMap;

pub(crate) type Replan = fn(&Plan, Gram<'_>) -> Option<Plan>;

/// A model with its data. The search adds the priors.
pub(crate) trait Model: Sync + Sized {
    fn hints(&self) -> Hints<'_>;

    fn effort(&self) -> Effort;

    /// The same model on these rows alone.
    fn subset(&self, rows: &[usize]) -> Self;

    /// Its solver, if that may call for a search [in stages](super::stages).
    fn plan(&self) -> Option<&Plan> {
        None
    }

    /// The same with the plan that `change` gives for its kernel, at a value for each parameter.
    fn replanned(&self, _values: &[f64], _change: Replan) -> Option<Self> {
        None
    }

    /// The same with a [sketched](Plan::sketched) plan, on which a search can do all but its last steps.
    fn sketched(&self) -> Option<Self> {
        None
    }

    /// What the model leaves unexplained in each row, if it can say, given a value for each parameter and the
    /// [`Evaluation::warm`] there.
    fn residuals(&self, _values: &[f64], _warm: &[f64]) -> Result<Option<DVector<f64>>> {
        Ok(None)
    }

    /// Turns values that the search found into those that give the same model outside it.
    fn fold_jitter_into_noise(&self, _values: &mut [f64]) {}

    /// The objective, or `None` where it has no value.
    fn evaluate(&self, request: &Request<'_>) -> Result<Option<Evaluation>>;
}

/// What the search takes its units and its starts from.
pub(crate) struct Hints<'a> {
    /// The parameters. The first slots are the kernel's.
    pub table: &'a Table,
    pub kernel: &'a Tree,
    /// A row for each of the model's.
    pub x: Cow<'a, DMatrix<f64>>,
    /// A number for each row that rises and falls with the function, in which to look for periods.
    pub signal: Cow<'a, DVector<f64>>,
    /// What the kernel has to account for.
    pub scale: TargetScale,
    pub outputs: Option<&'a OutputScales>,
    /// An amplitude that is no kernel's, with its likely value.
    pub amplitude: Option<(usize, f64)>,
    /// Whether the data is too scant to go on alone, so that parameters with no prior are to be kept near
    /// their likely values.
    pub is_restrained: bool,
    /// What a row tells of the function, as a share of what a row of a regression usually does. It is at most 1.
    pub row_worth: f64,
    /// How many evaluations fit in memory together.
    pub most_at_once: usize,
}

impl<'a> Hints<'a> {
    pub fn new(
        table: &'a Table,
        kernel: &'a Tree,
        x: &'a DMatrix<f64>,
        signal: Cow<'a, DVector<f64>>,
        scale: TargetScale,
        most_at_once: usize,
    ) -> Self {
        Self {
            table,
            kernel,
            x: Cow::Borrowed(x),
            signal,
            scale,
            outputs: None,
            amplitude: None,
            is_restrained: false,
            row_worth: 1.0,
            most_at_once,
        }
    }

    /// For targets that are the function plus noise.
    pub fn of_regression(
        table: &'a Table,
        kernel: &'a Tree,
        data: &'a Observations,
        most_at_once: usize,
    ) -> Self {
        let scale = TargetScale::new(data.y.as_slice(), &data.known_noise, table.fixed_mean());
        Self::new(table, kernel, &data.x, Cow::Borrowed(&data.y), scale, most_at_once)
    }
}

/// What the search needs to know about a model's several outputs.
pub(crate) struct OutputScales {
    /// The scale of each output, for the parameters whose kind names it.
    pub scales: Vec<TargetScale>,
    /// If it is more than 1, the kernel is a sum of so many terms, each with its own covariance of the outputs.
    pub terms: usize,
    /// Whether the outputs' own amplitudes make the scale of each of those redundant.
    pub carry_the_scale: bool,
    /// For some parameters, where to start, in units of their output's size.
    pub starts: HashMap<usize, f64>,
    /// The least share of an output's variance that its own noise may have.
    pub least_noise: f64,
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
        slopes: impl FnOnce() -> Result<GradientAndCurvature>,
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
