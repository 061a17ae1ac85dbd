//! The linear kernel.

use super::Contraction;
use super::features::{Factor, Source};
use super::jet::{self, Jet, Moving};
use super::leaf::{Leaf, built_in};
use super::origin::Frame;
use crate::data::Points;
use crate::linalg::{Scratch, vector};
use crate::params::{Domain, Kind, NamedParam, Param, Role};

/// The linear kernel: v·xᵀx′, where v is the variance of each slope.
///
/// Its functions are planes through the origin; the model's mean or a
/// [`Constant`](super::Constant) gives them an intercept. Where `fit` learns the mean, it moves the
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
    pub(super) variance: Param,
    /// It has a slot only if there is a frame.
    pub(super) offset: Param,
    pub(super) frame: Frame,
}

impl Linear {
    /// A kernel with variance 1.
    pub fn new() -> Self {
        Self { variance: Param::default_of(1.0), offset: Param::new(0.0), frame: Frame::default() }
    }

    /// Sets the variance v.
    #[must_use]
    pub fn with_variance(self, variance: impl Into<Param>) -> Self {
        Self { variance: variance.into(), ..self }
    }

    fn declare(&self) -> Vec<NamedParam> {
        let mut own = vec![NamedParam::new("variance", &self.variance, Kind::slope_variance())];
        if !self.frame.is_empty() {
            let kind = Kind::new(0.0, 2.0, Domain::NonNegative).with_role(Role::Origin);
            own.push(NamedParam::new("offset", &self.offset, kind));
        }
        self.frame.declare(own)
    }

    /// The variance, the offset and the frame.
    fn split<'a>(&self, theta: &'a [f64]) -> (f64, f64, &'a [f64]) {
        if self.frame.is_empty() { (theta[0], 0.0, &[]) } else { (theta[0], theta[1], &theta[2..]) }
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
pub(super) fn dot_jets(a: Moving<'_>, b: Moving<'_>, block: &mut [Jet]) {
    block.fill(jet::ZERO);
    for column in 0..a.at.columns() {
        jet::map_pairs(block, a, b, column, |sum, a, b| jet::add(sum, jet::multiply(a, b)));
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
    fn label(&self) -> String {
        "linear".into()
    }

    fn fill(&self, theta: &[f64], a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
        let (variance, offset, frame) = self.split(theta);
        self.frame.around(frame, [a, b], |[a, b]| dot_products(a, b, block));
        vector::map(block, move |dot| variance * (dot + offset));
    }

    fn diagonal(&self, theta: &[f64], x: Points<'_>, diagonal: &mut [f64]) {
        let (variance, offset, frame) = self.split(theta);
        self.frame.around(frame, [x], |[x]| squared_norms(x, diagonal));
        vector::map(diagonal, move |norm| variance * (norm + offset));
    }

    fn differentiate(
        &self,
        theta: &[f64],
        a: Points<'_>,
        b: Points<'_>,
        sink: &mut Contraction<'_>,
    ) {
        let (variance, offset, frame) = self.split(theta);
        self.frame.around(frame, [a, b], |[a, b]| {
            let mut block = Scratch::new(sink.len());
            dot_products(a, b, &mut block);
            vector::map(&mut block, move |dot| dot + offset);
            sink.add(0, &mut block);
            if !frame.is_empty() {
                block.fill(variance);
                self.frame.differentiate(frame, &block, [a, b], &mut sink.starting_at(2));
                sink.add(1, &mut block);
            }
        });
    }

    fn jets(&self, theta: &[f64], a: Moving<'_>, b: Moving<'_>, block: &mut [Jet]) {
        let (variance, offset, frame) = self.split(theta);
        self.frame.around_moving(frame, [a, b], |[a, b]| dot_jets(a, b, block));
        block
            .iter_mut()
            .for_each(|dot| *dot = jet::scale(variance, jet::add(*dot, jet::constant(offset))));
    }

    fn features(&self, theta: &[f64], source: &mut Source<'_>) -> Result<Vec<Factor>, String> {
        let (variance, offset, frame) = self.split(theta);
        Ok(vec![source.planes(variance, variance * offset).about(self.frame.values(frame))])
    }
}

built_in!(Linear);
