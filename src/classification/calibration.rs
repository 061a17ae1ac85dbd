//! Turns regression on ±1 into probabilities.
//!
//! If a target is predicted as N(μ, s²), Bayes' rule gives class c the logit μ_c/s². The true
//! residuals are not Gaussian, so the logit is a·μ_c/s^2γ + b·log(c's share), with a, b and γ fitted to
//! the leave-one-out predictions.

use super::Examples;
use crate::numeric::log_sum_exp;
use nalgebra::{DMatrix, DVector, Matrix2, Vector2};

/// A vague normal prior on a and b, which keeps them finite when no held-out row is mistaken.
const PRIOR_MEAN: Vector2<f64> = Vector2::new(2.0, 0.0);
const PRIOR_VARIANCE: f64 = 9.0;
/// With no signal, leaving a row out turns its class's mean against it. That is no reason to reverse
/// the classes.
const LEAST_SHARPNESS: f64 = 0.01;

#[derive(Clone, Debug)]
pub(crate) struct Calibration {
    coefficients: Vector2<f64>,
    power: f64,
    /// The least held-out variance and the median, which is the unit of s².
    variances: [f64; 2],
    log_shares: Vec<f64>,
    /// The log probability of the held-out labels.
    pub score: f64,
}

impl Calibration {
    /// `means` has a column for each class that is modelled.
    pub fn fit(means: &DMatrix<f64>, variances: &DVector<f64>, examples: &Examples) -> Self {
        let mut sorted = variances.as_slice().to_vec();
        sorted.sort_by(f64::total_cmp);
        let log_shares: Vec<f64> = examples.shares.iter().map(|share| share.ln()).collect();
        let [first, others @ ..] = [0.5, 0.0, 1.0].map(|power| {
            let start = Self {
                coefficients: PRIOR_MEAN,
                power,
                variances: [sorted[0], sorted[sorted.len() / 2]],
                log_shares: log_shares.clone(),
                score: 0.0,
            };
            start.clone().maximised(&start.scores(means, variances), &examples.of_row)
        });
        // A power that the data does not prefer by a nat is not worth a change.
        others.into_iter().fold(first.clone(), |best, other| {
            if other.score > best.score.max(first.score + 1.0) { other } else { best }
        })
    }

    pub fn logits(&self, means: &DMatrix<f64>, variances: &DVector<f64>) -> DMatrix<f64> {
        self.scores(means, variances).map_with_location(|_, class, score| {
            self.coefficients.dot(&self.features(class, score))
        })
    }

    /// μ_c/s^2γ, with a column for every class.
    fn scores(&self, means: &DMatrix<f64>, variances: &DVector<f64>) -> DMatrix<f64> {
        let [least, unit] = self.variances;
        DMatrix::from_fn(means.nrows(), self.log_shares.len(), |i, class| {
            let mean =
                if means.ncols() == 1 { [-means[i], means[i]][class] } else { means[(i, class)] };
            mean / (variances[i].max(least) / unit).powf(self.power)
        })
    }

    fn features(&self, class: usize, score: f64) -> Vector2<f64> {
        Vector2::new(score, self.log_shares[class])
    }

    /// Newton's method, with steps halved until they gain.
    fn maximised(mut self, scores: &DMatrix<f64>, classes: &[usize]) -> Self {
        let (mut value, mut step) = self.objective(self.coefficients, scores, classes);
        for _ in 0..100 {
            let trial = self.coefficients + step;
            match self.objective(trial, scores, classes) {
                better if better.0 > value => (self.coefficients, (value, step)) = (trial, better),
                _ if step.norm() < 1e-7 => break,
                _ => step *= 0.5,
            }
        }
        Self { score: value - log_prior(self.coefficients), ..self }
    }

    /// The log posterior of some coefficients, and Newton's step from them.
    fn objective(
        &self,
        at: Vector2<f64>,
        scores: &DMatrix<f64>,
        classes: &[usize],
    ) -> (f64, Vector2<f64>) {
        let mut value = log_prior(at);
        let mut gradient = (PRIOR_MEAN - at) / PRIOR_VARIANCE;
        let mut curvature = Matrix2::identity() / PRIOR_VARIANCE;
        for (row, &own) in classes.iter().enumerate() {
            // Each class's features, less those of the true one.
            let gaps = (0..scores.ncols()).map(|class| {
                self.features(class, scores[(row, class)]) - self.features(own, scores[(row, own)])
            });
            let normaliser = log_sum_exp(gaps.clone().map(|gap| at.dot(&gap)));
            let weighted = gaps.map(|gap| ((at.dot(&gap) - normaliser).exp(), gap));
            let average: Vector2<f64> =
                weighted.clone().map(|(probability, gap)| gap * probability).sum();
            weighted.for_each(|(probability, gap)| {
                curvature.ger(probability, &(gap - average), &(gap - average), 1.0)
            });
            (value, gradient) = (value - normaliser, gradient - average);
        }
        let mut step =
            curvature.try_inverse().map_or(Vector2::zeros(), |inverse| inverse * gradient);
        if at.x + step.x < LEAST_SHARPNESS {
            step.x = LEAST_SHARPNESS - at.x;
            step.y = (gradient.y - curvature.m12 * step.x) / curvature.m22;
        }
        (value, step)
    }
}

fn log_prior(coefficients: Vector2<f64>) -> f64 {
    -0.5 * (coefficients - PRIOR_MEAN).norm_squared() / PRIOR_VARIANCE
}
