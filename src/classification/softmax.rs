//! Probabilities from scores that rank the classes well but are on no known scale.

use super::Examples;
use crate::numeric::log_sum_exp;
use nalgebra::{DMatrix, Matrix2, Vector2};

/// With no signal, leaving a row out turns its class's score against it. That is no reason to reverse
/// the classes.
const LEAST_SHARPNESS: f64 = 0.01;

/// The logit of class c is a·(its score) + b·log(its share), with a and b fitted to held-out scores.
#[derive(Clone, Debug)]
pub(super) struct Softmax {
    coefficients: Vector2<f64>,
    /// The mean and the variance of a normal prior, which keeps them finite when no held-out row is mistaken.
    prior: (Vector2<f64>, f64),
    log_shares: Vec<f64>,
    /// The log probability of the held-out labels.
    pub score: f64,
}

impl Softmax {
    /// `scores` has a column for every class. The prior has a near `sharpness` and b near 0, with this `variance`.
    pub fn fit(scores: &DMatrix<f64>, examples: &Examples, sharpness: f64, variance: f64) -> Self {
        let (coefficients, log_shares) = (
            Vector2::new(sharpness, 0.0),
            examples.shares.iter().map(|share| share.ln()).collect(),
        );
        Self { coefficients, prior: (coefficients, variance), log_shares, score: 0.0 }
            .maximised(scores, &examples.of_row)
    }

    pub fn logits(&self, scores: &DMatrix<f64>) -> DMatrix<f64> {
        scores.map_with_location(|_, class, score| {
            self.coefficients.dot(&self.features(class, score))
        })
    }

    fn log_prior(&self, coefficients: Vector2<f64>) -> f64 {
        -0.5 * (coefficients - self.prior.0).norm_squared() / self.prior.1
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
        Self { score: value - self.log_prior(self.coefficients), ..self }
    }

    /// The log posterior of some coefficients, and Newton's step from them.
    fn objective(
        &self,
        at: Vector2<f64>,
        scores: &DMatrix<f64>,
        classes: &[usize],
    ) -> (f64, Vector2<f64>) {
        let mut value = self.log_prior(at);
        let mut gradient = (self.prior.0 - at) / self.prior.1;
        let mut curvature = Matrix2::identity() / self.prior.1;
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
