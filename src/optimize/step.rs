//! The best step within a ball and a box, for a quadratic model.

use nalgebra::{DMatrix, DVector};

/// The model gᵀs − ½·sᵀBs of the gain from a step s. B is positive semi-definite.
#[derive(Clone, Debug)]
pub(super) struct Quadratic {
    pub gradient: DVector<f64>,
    pub curvature: DMatrix<f64>,
}

impl Quadratic {
    pub fn gain(&self, step: &DVector<f64>) -> f64 {
        self.gradient.dot(step) - 0.5 * step.dot(&(&self.curvature * step))
    }

    /// A step of at most `radius` between `lower` ≤ 0 and `upper` ≥ 0.
    ///
    /// It heads for the best point in the ball. At a bound it pins that coordinate and solves for
    /// the rest again, so the gain never falls.
    pub fn best_step(
        &self,
        radius: f64,
        lower: &DVector<f64>,
        upper: &DVector<f64>,
    ) -> DVector<f64> {
        let limit = |i: usize, direction: f64| if direction > 0.0 { upper[i] } else { lower[i] };
        let mut step = DVector::zeros(self.gradient.len());
        let mut free: Vec<usize> =
            (0..step.len()).filter(|&i| limit(i, self.gradient[i]) != 0.0).collect();
        while !free.is_empty() {
            let mut pinned = step.clone();
            free.iter().for_each(|&i| pinned[i] = 0.0);
            let gradient = (&self.gradient - &self.curvature * &pinned).select_rows(&free);
            let curvature = self.curvature.select_rows(&free).select_columns(&free);
            let room = (radius * radius - pinned.norm_squared()).max(0.0).sqrt();
            let direction = best_in_ball(&gradient, &curvature, room) - step.select_rows(&free);

            let reach =
                |k: usize| ((limit(free[k], direction[k]) - step[free[k]]) / direction[k]).abs();
            let blocked = (0..free.len()).map(|k| (reach(k), k)).filter(|&(reach, _)| reach < 1.0);
            let blocked = blocked.min_by(|a, b| a.0.total_cmp(&b.0));
            let fraction = blocked.map_or(1.0, |(reach, _)| reach);
            free.iter().zip(&direction).for_each(|(&i, direction)| step[i] += fraction * direction);
            let Some((_, k)) = blocked else { break };
            let i = free.remove(k);
            step[i] = limit(i, direction[k]);
        }
        step
    }
}

/// (B + λI)⁻¹g for about the least λ ≥ 0 that keeps it within `radius`, by the iteration of Moré
/// and Sorensen. Cholesky factors, unlike eigenvalues, stay accurate when a period's curvature is
/// many orders above the others'.
fn best_in_ball(gradient: &DVector<f64>, curvature: &DMatrix<f64>, radius: f64) -> DVector<f64> {
    let mut step = DVector::zeros(gradient.len());
    // A little damping keeps rounding error from choosing the step along a flat direction.
    let mut damping = 1e-9;
    for _ in 0..40 {
        let mut damped = curvature.clone();
        (0..gradient.len()).for_each(|i| damped[(i, i)] += damping + 1e-13 * curvature[(i, i)]);
        let Some(factor) = damped.cholesky() else {
            damping = 100.0 * damping + 1e-16 * curvature.amax();
            continue;
        };
        step = factor.solve(gradient);
        let length = step.norm();
        if length <= 1.01 * radius || radius == 0.0 {
            break;
        }
        damping += length * length / step.dot(&factor.solve(&step)) * (length - radius) / radius;
    }
    step.cap_magnitude(radius)
}
