//! The linear kernel.

use crate::Result;
use crate::kernels::leaf::{
    BuiltIn, FeatureFactor, FeatureSampler, Frame, Framed, HyperDual, InputDerivatives, KernelSpec,
    KeyType, Moving, Placement, PlanarFormula, Spectrum, Step, hyper_dual, provides,
};
use crate::kernels::{Contraction, Leaf, MarkovTerm};
use crate::numeric::{Dual, Points, Scratch, vector};
use crate::params::{NamedParam, Param};
use std::sync::Arc;

/// The linear kernel: v·xᵀx′, where v is the variance of each slope.
///
/// Its functions are planes through the origin; the model's mean or a
/// [`Constant`](crate::Constant) gives them an intercept. Where `fit` learns the mean, it moves the
/// origin to the average of the points, so years and timestamps need no care. The fitted model lists
/// that as `origin[0]`, `origin[1]` and so on, and its `mean` is the level there. It also adds an `offset` to
/// xᵀx′, the points' mean square distance from there, so that the level has an error bar too. A column
/// that is tiny beside another is divided by a `unit[j]`, so that it is not lost. In a product such as
/// `Linear * Periodic` the origin is part of the model, and stays at 0.
///
/// ```
/// use covary::prelude::*;
///
/// let k = Linear::new().with_variance(2.0).matrix(&[[1.0, 2.0]], &[[3.0, 4.0]])?;
/// assert_eq!(k[(0, 0)], 22.0);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Linear {
    variance: Param,
    placement: Placement,
}

impl Linear {
    /// A kernel with variance 1.
    pub fn new() -> Self {
        Self { variance: Param::default_of(1.0), placement: Placement::none() }
    }

    /// Sets the variance v.
    #[must_use]
    pub fn with_variance(self, variance: impl Into<Param>) -> Self {
        Self { variance: variance.into(), ..self }
    }
}

impl Default for Linear {
    fn default() -> Self {
        Self::new()
    }
}

/// xᵀx′ for each pair.
pub(super) fn dot_products(a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
    block.fill(0.0);
    for column in 0..a.columns() {
        vector::outer_map(block, a.column(column), b.column(column), |sum, a, b| sum + a * b);
    }
}

/// The same as the points move.
pub(super) fn dot_hyper_duals(a: Moving<'_>, b: Moving<'_>, block: &mut [HyperDual]) {
    block.fill(hyper_dual::ZERO);
    for column in 0..a.at.columns() {
        hyper_dual::map_pairs(block, a, b, column, |sum, a, b| {
            hyper_dual::add(sum, hyper_dual::multiply(a, b))
        });
    }
}

/// xᵀx for each point.
pub(super) fn squared_norms(x: Points<'_>, norms: &mut [f64]) {
    norms.fill(0.0);
    for column in 0..x.columns() {
        vector::zip_map(norms, x.column(column), |sum, x| sum + x * x);
    }
}

impl Leaf for Linear {
    provides!(input_derivatives: InputDerivatives, spectrum: Spectrum);

    fn is_polynomial(&self) -> bool {
        true
    }

    fn label(&self) -> String {
        "linear".into()
    }

    fn fill(&self, theta: &[f64], a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
        let (variance, offset, frame) = self.placement.split(theta);
        self.placement.frame.around(frame, [a, b], |[a, b]| dot_products(a, b, block));
        vector::map(block, move |dot| variance * (dot + offset));
    }

    fn diagonal(&self, theta: &[f64], x: Points<'_>, diagonal: &mut [f64]) {
        let (variance, offset, frame) = self.placement.split(theta);
        self.placement.frame.around(frame, [x], |[x]| squared_norms(x, diagonal));
        vector::map(diagonal, move |norm| variance * (norm + offset));
    }

    fn differentiate(
        &self,
        theta: &[f64],
        a: Points<'_>,
        b: Points<'_>,
        sink: &mut Contraction<'_>,
    ) {
        let (variance, offset, frame) = self.placement.split(theta);
        self.placement.frame.around(frame, [a, b], |[a, b]| {
            let mut block = Scratch::new(sink.len());
            dot_products(a, b, &mut block);
            vector::map(&mut block, move |dot| dot + offset);
            sink.add(0, &mut block);
            if !frame.is_empty() {
                block.fill(variance);
                self.placement.frame.differentiate(frame, &block, [a, b], &mut sink.starting_at(2));
                sink.add(1, &mut block);
            }
        });
    }

    fn framed(&self) -> Option<&dyn Framed> {
        Some(self)
    }

    fn markov_terms(&self, theta: &[f64]) -> Option<Vec<MarkovTerm>> {
        self.placement.markov_terms(&Line, theta)
    }
}

/// Its states are the function and its slope, and its first value is the origin.
struct Line;

impl PlanarFormula for Line {
    fn step<const N: usize>([origin, _]: [Dual<N>; 2], end: f64, gap: f64) -> Step<N> {
        let (t, zero, one) = (-origin + end, Dual::ZERO, Dual::ONE);
        match gap {
            f64::INFINITY => Step::afresh([t * t, t, one]),
            _ => Step::new([[one, Dual::constant(gap)], [zero, one]], [zero; 3]),
        }
    }
}

impl InputDerivatives for Linear {
    fn hyper_duals(&self, theta: &[f64], a: Moving<'_>, b: Moving<'_>, block: &mut [HyperDual]) {
        let (variance, offset, frame) = self.placement.split(theta);
        self.placement.frame.around_moving(frame, [a, b], |[a, b]| dot_hyper_duals(a, b, block));
        block.iter_mut().for_each(|dot| {
            *dot = hyper_dual::scale(variance, hyper_dual::add(*dot, hyper_dual::constant(offset)))
        });
    }
}

impl Spectrum for Linear {
    fn features(
        &self,
        theta: &[f64],
        source: &mut FeatureSampler<'_>,
    ) -> Result<Vec<FeatureFactor>, String> {
        let (variance, offset, frame) = self.placement.split(theta);
        Ok(vec![
            source.planes(variance, variance * offset).about(self.placement.frame.values(frame)),
        ])
    }
}

impl BuiltIn for Linear {
    const KEYS: &[(&str, KeyType)] = Placement::KEYS;

    fn declare(&self) -> Vec<NamedParam> {
        self.placement.declare(&self.variance, 2.0)
    }

    fn restore(spec: &KernelSpec) -> Result<Self, String> {
        Ok(Self { variance: spec.param("variance"), placement: Placement::restore(spec)? })
    }
}

impl Framed for Linear {
    fn placement(
        &self,
        slots: &[NamedParam],
        x: Points<'_>,
        has_intercept: bool,
    ) -> Option<Placement> {
        has_intercept.then(|| Frame::of_points(x, &slots[0].param))
    }

    fn placed(&self, placement: Placement) -> (Vec<NamedParam>, Arc<dyn Leaf>) {
        let moved = Self { placement, ..self.clone() };
        (moved.declare(), Arc::new(moved))
    }
}
