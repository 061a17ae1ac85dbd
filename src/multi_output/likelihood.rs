//! What the search asks of outputs that share a kernel.

use crate::Result;
use crate::data::MultiObservations;
use crate::fit::Request;
use crate::numeric::Evaluation;
use crate::solver::Plan;
use nalgebra::{DMatrix, DVector};
use std::borrow::Cow;

/// Standardises a target, given its output.
pub(super) type Standard<'a> = dyn Fn(usize, f64) -> f64 + Sync + 'a;

/// One way to evaluate the likelihood, on the slots of a [`Coupled`](super::coupled::Coupled).
pub(super) trait OutputLikelihood<'a>: Sync {
    fn plan(&self) -> &Plan;

    /// How many factorizations an evaluation holds.
    fn factors(&self) -> f64 {
        1.0
    }

    /// The points of its rows, and the [signal](crate::fit::Hints::signal) there.
    fn signal(&self, standard: &Standard<'_>) -> (Cow<'_, DMatrix<f64>>, DVector<f64>);

    fn subset(&self, rows: &[usize]) -> Box<dyn OutputLikelihood<'a> + 'a>;

    fn evaluate(&self, request: &Request<'_>) -> Result<Option<OutputTrial>>;
}

pub(super) struct OutputTrial {
    pub evaluation: Evaluation,
    /// With the values that were solved for.
    pub slots: Vec<f64>,
    /// What was added to each noise variance.
    pub jitters: Vec<f64>,
}

/// At each row, the first output that was observed and is not constant.
pub(super) fn leading_output<'a>(
    data: &'a MultiObservations,
    standard: &Standard<'_>,
) -> (Cow<'a, DMatrix<f64>>, DVector<f64>) {
    let first =
        |row| (0..data.outputs()).map(|j| standard(j, data.y[(row, j)])).find(|y| y.abs() > 0.0);
    (Cow::Borrowed(&data.x), DVector::from_fn(data.len(), |row, _| first(row).unwrap_or(0.0)))
}
