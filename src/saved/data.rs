//! The saved form of training data.

use crate::Result;
use crate::data::{Observations, Targets};
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedData {
    inputs: Vec<Vec<f64>>,
    targets: Vec<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    noise_variances: Option<Vec<f64>>,
}

pub(crate) fn rows(matrix: &DMatrix<f64>) -> Vec<Vec<f64>> {
    matrix.row_iter().map(|row| row.iter().copied().collect()).collect()
}

impl SavedData {
    pub fn of(data: &Observations) -> Self {
        let has_noise = data.known_noise.iter().any(|&noise| noise > 0.0);
        Self {
            inputs: rows(&data.x),
            targets: data.y.as_slice().into(),
            noise_variances: has_noise.then(|| data.known_noise.clone()),
        }
    }

    pub fn restore(self) -> Result<Observations> {
        let targets = self
            .noise_variances
            .iter()
            .fold(Targets::new(&self.targets), Targets::with_noise_variances);
        Observations::new(&self.inputs, &targets)
    }
}
