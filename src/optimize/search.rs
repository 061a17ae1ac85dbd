//! One local search, which advances an evaluation at a time so that many can be raced.

use super::step::Quadratic;
use super::{Evaluation, Slopes};
use nalgebra::{DMatrix, DVector};

/// The search ends when a step of length 1 promises less than this.
const TOLERANCE: f64 = 1e-6;
/// A step that gains less than this is near an optimum, where secants are worth keeping.
const NEAR: f64 = 1.0;
const SECANTS: usize = 8;
const FIRST_RADIUS: f64 = 1.5;
const LARGEST_RADIUS: f64 = 4.0;

#[derive(Clone, Debug)]
pub struct Bounds {
    pub lower: DVector<f64>,
    pub upper: DVector<f64>,
}

impl Bounds {
    pub fn clamp(&self, point: &DVector<f64>) -> DVector<f64> {
        point.sup(&self.lower).inf(&self.upper)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Climbing,
    Converged,
    /// The model still promises a gain, but no step delivers it.
    Stalled,
}

/// A trust-region search, in coordinates where a step of 1 is a large one.
#[derive(Clone, Debug)]
pub struct Search {
    bounds: Bounds,
    point: DVector<f64>,
    value: f64,
    slopes: Slopes,
    model: Quadratic,
    /// Recent steps, each with the fall in the gradient along it.
    secants: Vec<(DVector<f64>, DVector<f64>)>,
    radius: f64,
    step: DVector<f64>,
    promise: f64,
    steps: usize,
    state: State,
}

impl Search {
    /// Starts from an evaluated point, unless its numbers are not finite.
    pub fn new(point: DVector<f64>, start: Evaluation, bounds: Bounds) -> Option<Self> {
        let slopes = start.slopes.filter(|slopes| start.value.is_finite() && slopes.is_finite())?;
        let (model, step) = (quadratic(&slopes, &[]), DVector::zeros(point.len()));
        let mut search = Self {
            bounds,
            point,
            value: start.value,
            slopes,
            model,
            secants: Vec::new(),
            radius: FIRST_RADIUS,
            step,
            promise: 0.0,
            steps: 0,
            state: State::Climbing,
        };
        search.plan();
        Some(search)
    }

    /// The best point so far.
    pub fn point(&self) -> &DVector<f64> {
        &self.point
    }

    pub fn value(&self) -> f64 {
        self.value
    }

    /// The objective's own curvature at the best point, or else the quasi-Newton estimate.
    pub fn curvature(&self) -> &DMatrix<f64> {
        self.slopes.curvature.as_ref().unwrap_or(&self.model.curvature)
    }

    /// The trials so far, accepted or not.
    pub fn steps(&self) -> usize {
        self.steps
    }

    pub fn state(&self) -> State {
        self.state
    }

    /// The gain that the model expects from a step of ordinary length.
    pub fn promise(&self) -> f64 {
        self.promise
    }

    /// The point to evaluate next.
    pub fn trial(&self) -> DVector<f64> {
        self.bounds.clamp(&(&self.point + &self.step))
    }

    /// Takes the evaluation at [`trial`](Self::trial), or `None` if there is none there.
    pub fn advance(&mut self, evaluation: Option<Evaluation>) {
        let length = self.step.norm();
        self.steps += 1;
        match evaluation {
            Some(Evaluation { value, slopes: Some(slopes) })
                if value > self.value && value.is_finite() && slopes.is_finite() =>
            {
                let gain = value - self.value;
                let agreement = gain / self.model.gain(&self.step);
                if agreement < 0.25 {
                    self.radius = 0.5 * length;
                } else if agreement > 0.6 {
                    self.radius = self.radius.max(2.0 * length).min(LARGEST_RADIUS);
                }
                self.remember(&slopes, gain);
                (self.point, self.value, self.slopes) = (self.trial(), value, slopes);
                self.model = quadratic(&self.slopes, &self.secants);
            }
            _ => self.radius = 0.3 * length,
        }
        self.plan();
    }

    fn remember(&mut self, next: &Slopes, gain: f64) {
        if gain > NEAR && next.curvature.is_some() {
            return self.secants.clear();
        }
        if self.secants.len() == SECANTS {
            self.secants.remove(0);
        }
        self.secants.push((self.step.clone(), &self.slopes.gradient - &next.gradient));
    }

    fn plan(&mut self) {
        let (lower, upper) = (&self.bounds.lower - &self.point, &self.bounds.upper - &self.point);
        self.step = self.model.best_step(self.radius, &lower, &upper);
        let gain = self.model.gain(&self.step);
        let is_cramped = self.radius < 1.0 && self.step.norm() > 0.99 * self.radius;
        self.promise = if is_cramped {
            self.model.gain(&self.model.best_step(1.0, &lower, &upper))
        } else {
            gain
        };
        let tolerance = TOLERANCE.max(self.slopes.resolution);
        // Written so that a NaN ends the search.
        let is_worthwhile =
            gain > tolerance || (self.promise > 1e3 * tolerance && gain > 1e-3 * tolerance);
        self.state = match is_worthwhile {
            true => State::Climbing,
            false if self.promise <= 1e3 * tolerance => State::Converged,
            false => State::Stalled,
        };
    }
}

/// The objective's curvature, corrected by a BFGS update for each secant.
fn quadratic(slopes: &Slopes, secants: &[(DVector<f64>, DVector<f64>)]) -> Quadratic {
    let mut curvature = slopes.curvature.clone().unwrap_or_else(|| {
        let latest = secants.last().map(|(step, fall)| fall.norm_squared() / step.dot(fall));
        let scale = latest.filter(|&scale| scale > 0.0 && scale.is_finite()).unwrap_or(1.0);
        DMatrix::from_diagonal_element(slopes.gradient.len(), slopes.gradient.len(), scale)
    });
    for (step, fall) in secants {
        let expected = &curvature * step;
        let (modelled, observed) = (step.dot(&expected), step.dot(fall));
        if modelled <= 1e-12 * step.norm_squared() {
            continue;
        }
        // Powell's damping keeps the matrix positive where the objective is not concave.
        let trust =
            if observed < 0.2 * modelled { 0.8 * modelled / (modelled - observed) } else { 1.0 };
        let fall = fall * trust + &expected * (1.0 - trust);
        curvature.ger(-modelled.recip(), &expected, &expected, 1.0);
        curvature.ger(step.dot(&fall).recip(), &fall, &fall, 1.0);
    }
    Quadratic { gradient: slopes.gradient.clone(), curvature }
}
