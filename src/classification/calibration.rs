//! Turns regression on ±1 into probabilities.
//!
//! If a target is predicted as N(μ, s²), Bayes' rule gives class c the logit μ_c/s². The true
//! residuals are not Gaussian, so the logit is a·μ_c/s^2γ + b·log(c's share), with a, b and γ fitted to
//! the leave-one-out predictions.

use super::Examples;
use super::softmax::Softmax;
use nalgebra::{DMatrix, DVector};

#[derive(Clone, Debug)]
pub(crate) struct Calibration {
    softmax: Softmax,
    power: f64,
    /// The least held-out variance and the median, which is the unit of s².
    bounds: [f64; 2],
}

impl Calibration {
    /// `means` has a column for each class that is modelled.
    pub fn fit(means: &DMatrix<f64>, variances: &DVector<f64>, examples: &Examples) -> Self {
        let mut sorted = variances.as_slice().to_vec();
        sorted.sort_by(f64::total_cmp);
        let bounds = [sorted[0], sorted[sorted.len() / 2]];
        let [first, others @ ..] = [0.5, 0.0, 1.0].map(|power| Self {
            softmax: Softmax::fit(&scores(means, variances, bounds, power), examples, 2.0, 9.0),
            power,
            bounds,
        });
        // A power that the data does not prefer by a nat is not worth a change.
        others.into_iter().fold(first.clone(), |best, other| {
            if other.score() > best.score().max(first.score() + 1.0) { other } else { best }
        })
    }

    /// The log probability of the held-out labels.
    pub fn score(&self) -> f64 {
        self.softmax.score
    }

    pub fn logits(&self, means: &DMatrix<f64>, variances: &DVector<f64>) -> DMatrix<f64> {
        self.softmax.logits(&scores(means, variances, self.bounds, self.power))
    }
}

/// μ_c/s^2γ, with a column for every class.
fn scores(
    means: &DMatrix<f64>,
    variances: &DVector<f64>,
    [least, unit]: [f64; 2],
    power: f64,
) -> DMatrix<f64> {
    DMatrix::from_fn(means.nrows(), means.ncols().max(2), |i, class| {
        let mean =
            if means.ncols() == 1 { [-means[i], means[i]][class] } else { means[(i, class)] };
        mean / (variances[i].max(least) / unit).powf(power)
    })
}
