//! The saved form of training data.

use crate::Result;
use crate::data::{Known, Observations, Targets};
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedData {
    inputs: Vec<Vec<f64>>,
    targets: Vec<f64>,
    #[serde(default, deserialize_with = "super::given", skip_serializing_if = "Option::is_none")]
    pub noise_variances: Option<Vec<f64>>,
    /// Left out unless some were skipped.
    #[serde(default, deserialize_with = "super::given", skip_serializing_if = "Option::is_none")]
    given_rows: Option<Vec<usize>>,
    #[serde(default, deserialize_with = "super::given", skip_serializing_if = "Option::is_none")]
    skipped_at_end: Option<usize>,
}

pub(crate) fn rows(matrix: &DMatrix<f64>) -> Vec<Vec<f64>> {
    matrix.row_iter().map(|row| row.iter().copied().collect()).collect()
}

/// The [`size`](super::Saved::size) of [`rows`]. Each row's own `Vec` counts as one more number.
pub(crate) fn size_of_rows((rows, columns): (usize, usize)) -> f64 {
    rows as f64 * (columns + 1) as f64
}

impl SavedData {
    pub fn size(data: &Observations) -> f64 {
        let has_skipped = data.rows.last().is_some_and(|&last| last >= data.len());
        let lists = 1 + usize::from(data.has_known_noise()) + usize::from(has_skipped);
        size_of_rows(data.x.shape()) + (lists * data.len()) as f64
    }

    pub fn of(data: &Observations) -> Self {
        Self {
            inputs: rows(&data.x),
            targets: data.y.as_slice().into(),
            noise_variances: data.has_known_noise().then(|| data.known_noise.clone()),
            given_rows: data.rows.iter().copied().ne(0..data.len()).then(|| data.rows.clone()),
            skipped_at_end: Some(data.skipped_at_end).filter(|&count| count > 0),
        }
    }

    pub fn restore(self) -> Result<Observations> {
        self.restore_knowing(Known::Noise, |targets| targets)
    }

    /// For a model that `accepts` what `attach` adds to the targets.
    pub fn restore_knowing(
        self,
        accepts: Known,
        attach: impl FnOnce(Targets) -> Targets,
    ) -> Result<Observations> {
        let targets = self
            .noise_variances
            .iter()
            .fold(Targets::new(&self.targets), Targets::with_noise_variances);
        let (data, _) = Observations::knowing(&self.inputs, &attach(targets), accepts)?;
        let rows = self.given_rows.unwrap_or_else(|| data.rows.clone());
        if rows.len() != data.len() || !rows.is_sorted_by(|a, b| a < b) {
            return Err(super::damaged("its `given_rows` must rise, and be one for each target"));
        }
        let skipped_at_end = self.skipped_at_end.unwrap_or(0);
        if rows.last().into_iter().chain([&skipped_at_end]).any(|&count| count > usize::MAX / 4) {
            return Err(super::damaged("it counts more skipped rows than there can have been"));
        }
        Ok(Observations { rows, skipped_at_end, ..data })
    }
}
