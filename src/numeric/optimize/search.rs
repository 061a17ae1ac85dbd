//! One local search, which advances an evaluation at a time so that many can be raced.

use super::step::Quadratic;
use super::{Evaluation, GradientAndCurvature};
use nalgebra::{DMatrix, DVector};

/// The search ends when its next step promises less than this.
const TOLERANCE: f64 = 1e-6;
/// A step that changes the value by less than this is near an optimum.
const NEAR: f64 = 1.0;
const FIRST_RADIUS: f64 = 1.5;
const LARGEST_RADIUS: f64 = 4.0;

#[derive(Clone, Debug)]
pub struct Bounds {
    pub lower: DVector<f64>,
    pub upper: DVector<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Climbing,
    Converged,
    /// The model still promises a gain, but no step delivers it.
    Stalled,
}

/// A trust-region search, in coordinates where a step of 1 is a large one.
///
/// Its model's curvature is the objective's own plus a correction, which it learns from secants.
/// Far from an optimum the correction goes stale at each step and is dropped. Near one it supplies
/// what the objective's stand-in for the Hessian leaves out, and so convergence is superlinear.
#[derive(Clone, Debug)]
pub struct Search {
    bounds: Bounds,
    point: DVector<f64>,
    value: f64,
    slopes: GradientAndCurvature,
    warm: Vec<f64>,
    correction: DMatrix<f64>,
    radius: f64,
    steps: usize,
    plan: PlannedStep,
}

/// The next step, and what the model expects of it.
#[derive(Clone, Debug, Default)]
struct PlannedStep {
    step: DVector<f64>,
    gain: f64,
    /// The gain of a step that is not cramped by a small radius.
    predicted_gain: f64,
}

impl Search {
    /// Starts from an evaluated point, unless its numbers are not finite.
    pub fn new(point: DVector<f64>, start: Evaluation, bounds: Bounds) -> Option<Self> {
        let (value, shift, slopes, warm) = start.finite()?;
        let point = point + shift;
        let correction = DMatrix::zeros(point.len(), point.len());
        let (radius, plan) = (FIRST_RADIUS, PlannedStep::default());
        let mut search =
            Self { bounds, point, value, slopes, warm, correction, radius, steps: 0, plan };
        search.replan();
        Some(search)
    }

    /// Puts `finer` slopes in place of those at the best point, and makes it ready to climb again. Returns the gradient's change.
    pub fn refine(&mut self, finer: GradientAndCurvature) -> DVector<f64> {
        let change = &finer.gradient - &self.slopes.gradient;
        (self.slopes, self.radius) = (finer, FIRST_RADIUS);
        self.correction.fill(0.0);
        self.replan();
        change
    }

    /// Ends the search if less than `enough` is left to gain, both with what secants have taught it and without. One
    /// ill-judged secant can hide much more than that.
    pub fn settle_for(&mut self, enough: f64) {
        let model = Quadratic::new(&self.slopes.gradient, self.slopes.curvature.clone());
        let (lower, upper) = (&self.bounds.lower - &self.point, &self.bounds.upper - &self.point);
        if self.predicted_gain().max(model.gain(&model.best_step(1.0, &lower, &upper))) < enough {
            self.slopes.resolution = self.slopes.resolution.max(enough);
        }
    }

    /// The least gain that is worth a step.
    pub fn resolution(&self) -> f64 {
        self.slopes.resolution
    }

    /// The best point so far.
    pub fn point(&self) -> &DVector<f64> {
        &self.point
    }

    pub fn value(&self) -> f64 {
        self.value
    }

    /// The objective's own curvature at the best point.
    pub fn curvature(&self) -> &DMatrix<f64> {
        &self.slopes.curvature
    }

    /// Where the objective's inner iteration ended at the best point.
    pub fn warm(&self) -> &[f64] {
        &self.warm
    }

    /// The trials so far, accepted or not.
    pub fn steps(&self) -> usize {
        self.steps
    }

    /// The gain that the model expects from a step of ordinary length.
    pub fn predicted_gain(&self) -> f64 {
        self.plan.predicted_gain
    }

    pub fn state(&self) -> State {
        let tolerance = TOLERANCE.max(self.slopes.resolution);
        let is_settled = self.plan.predicted_gain <= 1e3 * tolerance;
        // Written so that a NaN ends the search.
        match (self.plan.gain > if is_settled { tolerance } else { 1e-3 * tolerance }, is_settled) {
            (true, _) => State::Climbing,
            (false, true) => State::Converged,
            (false, false) => State::Stalled,
        }
    }

    /// The point to evaluate next.
    pub fn trial(&self) -> DVector<f64> {
        (&self.point + &self.plan.step).sup(&self.bounds.lower).inf(&self.bounds.upper)
    }

    /// The trial's slopes are of no use if its value is below this.
    pub fn worth_above(&self) -> f64 {
        self.value - NEAR
    }

    /// Takes the evaluation at [`trial`](Self::trial), or `None` if there is none there.
    pub fn advance(&mut self, evaluation: Option<Evaluation>) {
        let length = self.plan.step.norm();
        let mut radius = 0.3 * length;
        if let Some((value, shift, slopes, warm)) = evaluation.and_then(Evaluation::finite) {
            let gain = value - self.value;
            if gain > NEAR {
                self.correction.fill(0.0);
            } else {
                self.learn_secant(&slopes);
            }
            if gain > 0.0 {
                radius = match gain / self.plan.gain {
                    ..0.25 => 0.5 * length,
                    ..0.6 => self.radius,
                    _ => self.radius.max(2.0 * length).min(LARGEST_RADIUS),
                };
                (self.point, self.value, self.slopes) = (self.trial() + shift, value, slopes);
                self.warm = warm;
            }
        }
        self.radius = radius;
        self.steps += 1;
        self.replan();
    }

    /// The symmetric rank-one update, which makes the model give the gradient at the trial. Unlike
    /// BFGS it can learn a correction of either sign.
    fn learn_secant(&mut self, at_trial: &GradientAndCurvature) {
        let step = &self.plan.step;
        let modelled =
            ((&self.slopes.curvature + &at_trial.curvature) / 2.0 + &self.correction) * step;
        let error = &self.slopes.gradient - &at_trial.gradient - modelled;
        if error.dot(step).abs() > 1e-8 * error.norm() * step.norm() {
            self.correction.ger(error.dot(step).recip(), &error, &error, 1.0);
        }
    }

    fn replan(&mut self) {
        let model =
            Quadratic::new(&self.slopes.gradient, &self.slopes.curvature + &self.correction);
        let (lower, upper) = (&self.bounds.lower - &self.point, &self.bounds.upper - &self.point);
        let step = model.best_step(self.radius, &lower, &upper);
        let gain = model.gain(&step);
        let is_cramped = self.radius < 1.0 && step.norm() > 0.99 * self.radius;
        let predicted_gain =
            if is_cramped { model.gain(&model.best_step(1.0, &lower, &upper)) } else { gain };
        self.plan = PlannedStep { step, gain, predicted_gain };
    }
}
