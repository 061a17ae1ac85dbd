//! The best step within a ball and a box, for a quadratic model.

use nalgebra::{Cholesky, DMatrix, DVector, Dyn};

/// Keeps rounding error from choosing the step along a flat direction.
const LEAST_DAMPING: f64 = 1e-9;

/// The model gᵀs − ½·sᵀBs of the gain from a step s. B is positive semi-definite.
pub(super) struct Quadratic<'a> {
    gradient: &'a DVector<f64>,
    curvature: DMatrix<f64>,
}

impl<'a> Quadratic<'a> {
    /// Any negative eigenvalue of `curvature` is replaced by its size, since secants measure how
    /// fast a slope changes more reliably than which way.
    pub fn new(gradient: &'a DVector<f64>, mut curvature: DMatrix<f64>) -> Self {
        if damped(&curvature, LEAST_DAMPING).is_none() {
            // Scaled, or a period's huge curvature would leave the others no correct digit.
            let scales = curvature.map_diagonal(|entry| (1.0 + entry.abs()).sqrt());
            let scales = &scales * scales.transpose();
            let sweeps = 100 * gradient.len();
            if let Some(mut eigen) =
                curvature.component_div(&scales).try_symmetric_eigen(f64::EPSILON, sweeps)
            {
                eigen.eigenvalues.apply(|value| *value = value.abs());
                curvature = eigen.recompose().component_mul(&scales);
            }
        }
        Self { gradient, curvature }
    }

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
            let gradient = (self.gradient - &self.curvature * &pinned).select_rows(&free);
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
/// and Sorensen.
fn best_in_ball(gradient: &DVector<f64>, curvature: &DMatrix<f64>, radius: f64) -> DVector<f64> {
    let mut step = DVector::zeros(gradient.len());
    let mut damping = LEAST_DAMPING;
    for _ in 0..40 {
        let Some(factor) = damped(curvature, damping) else {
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

fn damped(curvature: &DMatrix<f64>, damping: f64) -> Option<Cholesky<f64, Dyn>> {
    let mut damped = curvature.clone();
    damped.set_diagonal(&curvature.map_diagonal(|entry| entry + damping + 1e-13 * entry.abs()));
    damped.cholesky()
}
